// Prints the stack of its fault in the layout that is its argument, a format for printf. That is
// given a frame's number, its address, its file, its offset, and the offset less one.
#define _GNU_SOURCE
#include "chain.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>

static const char *layout;

static void on_fault(int signal)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    for (int i = 0; i < count; i++) {
        Dl_info module;
        dladdr(frames[i], &module);
        long offset = frames[i] - module.dli_fbase;
        printf(layout, i, frames[i], module.dli_fname, offset, offset - 1);
    }
    exit(0);
}

int main(int count, char **arguments)
{
    layout = arguments[1];
    signal(SIGSEGV, on_fault);
    return dispatch(NULL) + 1;
}
