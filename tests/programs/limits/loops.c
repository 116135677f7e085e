/* loops HOW: ties a knot in what a debugger follows, then crashes. Build it with -O0.
 *   frames   two frames are each other's callers
 *   crowd    100 threads whose unwind rules give a new caller for ever, from no memory
 *   costly   one such thread, with a rule that takes thousands of steps
 *   spin     an unwind rule whose expression never ends
 *   links    the dynamic linker's list is a ring */
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct node {
    struct node *next;
};

void costly(void), waiting(void), spin(void);
__asm__(".text\n.type costly, @function\ncostly: .cfi_startproc\n"
        ".cfi_register rip, rbx\n"
        /* r12 is: count down from 900 */
        ".cfi_escape 0x16, 12, 9, 0x0a, 0x84, 3, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff\n"
        "lea 1f(%rip), %rbx\n"
        "lea vast_stack(%rip), %rsp\n"
        "movl $0, 0\n"
        "1: ret\n"
        ".cfi_endproc\n.size costly, . - costly\n"
        ".type waiting, @function\nwaiting: .cfi_startproc\n"
        ".cfi_register rip, rbx\n"
        "lea 1f(%rip), %rbx\n"
        "lea vast_stack(%rip), %rsp\n"
        "lock incl arrived(%rip)\n"
        "2: mov $34, %eax\n" /* pause */
        "syscall\n"
        "1: jmp 2b\n"
        ".cfi_endproc\n.size waiting, . - waiting\n"
        ".type spin, @function\nspin: .cfi_startproc\n"
        ".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\n" /* the frame is at: skip back to this skip */
        "movl $0, 0\n"
        ".cfi_endproc\n.size spin, . - spin\n");

volatile int arrived;
char vast_stack[96 << 20]; // room for more frames than the limit
static int *volatile null;

static void *join_crowd(void *unused)
{
    waiting();
    return unused;
}

static void gather_crowd(int size)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    for (int i = 0; i < size; i++)
        pthread_create(&(pthread_t){0}, &attributes, join_crowd, NULL);
    while (arrived < size)
        usleep(1000);
}

static int inner(struct node list, int tie)
{
    void **frame = __builtin_frame_address(0), **caller = frame[0];
    if (tie) {
        caller[0] = frame;
        caller[1] = frame[1];
    }
    return *null + (list.next != NULL);
}

static int outer(int tie)
{
    struct node list = {&list};
    return inner(list, tie);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "costly") == 0 || strcmp(how, "crowd") == 0)
        vast_stack[sizeof vast_stack / 2] = 1; // or a core would leave it out
    if (strcmp(how, "costly") == 0)
        costly();
    if (strcmp(how, "crowd") == 0)
        gather_crowd(100);
    if (strcmp(how, "spin") == 0)
        spin();
    if (strcmp(how, "links") == 0) {
        struct link_map *last = _r_debug.r_map;
        while (last->l_next)
            last = last->l_next;
        last->l_next = _r_debug.r_map;
    }
    return outer(strcmp(how, "frames") == 0);
}
