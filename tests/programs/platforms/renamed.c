// Renames its main thread as Node does, and then jumps with a pc and a sp of 0.
#include <sys/prctl.h>

int main(void)
{
    prctl(PR_SET_NAME, "MainThread");
#ifdef __x86_64__
    __asm__("xor %eax, %eax; mov %rax, %rsp; jmp *%rax");
#else
    __asm__("mov x0, 0; mov sp, x0; br x0");
#endif
}
