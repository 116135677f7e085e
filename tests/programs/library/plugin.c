// Builds with different values of FRAME have the same code but for the size of one frame.
#ifndef FRAME
#define FRAME 256
#endif

int plugin_call(int (*back)(void))
{
    volatile char locals[FRAME];
    locals[0] = 1;
    return back() + locals[0];
}

#ifdef CRASH
extern volatile int crashing;

__attribute__((constructor)) static void plugin_start(void)
{
    crashing = 1;
    *(volatile int *)0 = 0;
}
#endif
