// Stands in for the 32-bit C runtime's start files, which cannot be installed beside the
// AArch64 compiler.
__asm__(".globl _start\n"
        "_start: xor %ebp, %ebp\n"
        "pop %esi\n"
        "mov %esp, %ecx\n"
        "and $-16, %esp\n"
        "push %eax\n"
        "push %esp\n"
        "push %edx\n"
        "push $0\n"
        "push $0\n"
        "push %ecx\n"
        "push %esi\n"
        "push $main\n"
        "call __libc_start_main\n");
