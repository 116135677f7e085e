#include <string.h>
#include <sys/mman.h>
volatile int calls;
int *volatile target;

__attribute__((noipa)) void helper(void)
{
    *target = 42; //@ helper
}

__attribute__((noipa)) void run_generated(void)
{
#ifdef __aarch64__
    /* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
    static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#else
    /* push %rbp; mov %rsp,%rbp; sub $32,%rsp; call *%rdi; leave; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
                                         0xec, 0x20, 0xff, 0xd7, 0xc9, 0xc3};
#endif
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(helper); //@ run_generated
    calls++;
}

int main(void)
{
    run_generated(); //@ main
    return calls;
}
