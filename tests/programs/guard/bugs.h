/* A table of heap bugs, of which main runs the one that it is given.
 *
 * BUG gives the kind of crash, and the mode of --guard that stops it at the line marked "here".
 * Other marks tell where its block was allocated and freed. The tests' guard_bugs.py reads both.
 */
#pragma once

#include <stdio.h>
#include <string.h>

struct bug {
    const char *name;
    void (*run)(void);
};

#define BUG(name, kind, mode)                                                                      \
    static void name(void);                                                                        \
    __attribute__((section("bugs"), used)) static struct bug name##_row = {#name, name};           \
    static void name(void)

extern struct bug __start_bugs[], __stop_bugs[];
static volatile long sink;

static int run_bug(int argc, char **argv)
{
    for (struct bug *bug = __start_bugs; argc == 2 && bug < __stop_bugs; bug++) {
        if (strcmp(bug->name, argv[1]) == 0) {
            bug->run();
            puts("survived");
            return 0;
        }
    }
    return 2;
}
