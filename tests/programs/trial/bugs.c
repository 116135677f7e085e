/* usage: bugs NAME [deeper]
 * Bugs that end alike. Try N reaches its bug under 7N levels of recursion, or one more. -DUNRELATED
 * moves all code. */
#include <alloca.h>
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUG static __attribute__((noinline)) void

#ifdef UNRELATED
int unrelated(int n)
{
    return printf("%d %d\n", n, n * n);
}
#endif

static volatile int zero;
static char *volatile block;

BUG die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    abort();
}

BUG die_in_parser(void)
{
    die("parser");
    zero = 0;
}

BUG die_in_linker(void)
{
    die("linker");
    zero = 0;
}

static const char *name;

BUG check(void)
{
    assert(strcmp(name, "assert_size") != 0);
    assert(strcmp(name, "assert_owner") != 0);
}

// A compiler's way to stop is often several functions deep.
#define PASS_ON(caller, callee)                                                                    \
    BUG caller(void)                                                                               \
    {                                                                                              \
        callee();                                                                                  \
        zero = 0;                                                                                  \
    }
BUG abort_now(void)
{
    abort();
}
PASS_ON(exit_on_error, abort_now)
PASS_ON(handle_fatal_error, exit_on_error)
PASS_ON(report_fatal_error, handle_fatal_error)
PASS_ON(unreachable, report_fatal_error)
PASS_ON(lower_call, unreachable)
PASS_ON(lower_load, unreachable)
PASS_ON(doDie, abort_now)
PASS_ON(FATAL_LOG, doDie)
PASS_ON(flush_log, FATAL_LOG)
PASS_ON(write_log, flush_log)
PASS_ON(give_up, write_log)
PASS_ON(read_header, give_up)
PASS_ON(read_body, give_up)

BUG free_twice(void)
{
    block = malloc(24);
    free(block);
    free(block);
    zero = 0;
}

BUG free_twice_elsewhere(void)
{
    block = malloc(40);
    free(block);
    free(block);
    zero = 0;
}

BUG wreck_top(void)
{
    block = malloc(24);
    memset(block, 0xff, zero + 40);
}

BUG malloc_in_parser(void)
{
    wreck_top();
    block = malloc(4000);
}

BUG malloc_in_linker(void)
{
    wreck_top();
    block = malloc(5000);
}

BUG strlen_of_name(void)
{
    zero = (int)strlen(block);
}

BUG strlen_of_path(void)
{
    zero = (int)strlen(block) + 1;
}

// The stack may run out in any of these, or deep in the C library.
BUG describe(int n)
{
    char text[64];
    zero += snprintf(text, sizeof text, "%d", n) < 0;
}

BUG resolve(int n);

BUG visit(int n)
{
    resolve(n + 1);
    zero = 0;
}

BUG resolve(int n)
{
    if (!zero)
        visit(n + 1);
    zero = 0;
}

BUG expand(int n)
{
    describe(n);
    if (!zero)
        expand(n + 1);
    zero = 0;
}

// Recursion that follows the input has no period. Each try has another input.
static int levels_left;
BUG walk(void);
PASS_ON(walk_if, walk)
PASS_ON(walk_call, walk)
PASS_ON(walk_block, walk)

BUG walk(void)
{
    static void (*const kinds[])(void) = {walk_if, walk_call, walk_block};
    if (levels_left-- == 0)
        *block = 0;
    else
        kinds[rand() % 3]();
    zero = 0;
}

BUG fault_in_tree(void)
{
    levels_left = rand() % 7;
    walk();
    zero = 0;
}

BUG overflow_in_tree(void)
{
    levels_left = -1;
    walk();
    zero = 0;
}

BUG overflow_in_pair(void)
{
    visit(0);
    zero = 0;
}

BUG overflow_with_leaves(void)
{
    expand(0);
    zero = 0;
}

BUG descend(void (*bug)(void), int depth)
{
    volatile char *padding = alloca(16 + depth * 24 % 100);
    *padding = 0;
    if (depth > 0)
        descend(bug, depth - 1);
    else
        bug();
    zero = 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } bugs[] = {
        {"die_in_parser", die_in_parser},
        {"die_in_linker", die_in_linker},
        {"assert_size", check},
        {"assert_owner", check},
        {"lower_call", lower_call},
        {"lower_load", lower_load},
        {"read_header", read_header},
        {"read_body", read_body},
        {"fault_in_tree", fault_in_tree},
        {"overflow_in_tree", overflow_in_tree},
        {"free_twice", free_twice},
        {"free_twice_elsewhere", free_twice_elsewhere},
        {"malloc_in_parser", malloc_in_parser},
        {"malloc_in_linker", malloc_in_linker},
        {"strlen_of_name", strlen_of_name},
        {"strlen_of_path", strlen_of_path},
        {"overflow_in_pair", overflow_in_pair},
        {"overflow_with_leaves", overflow_with_leaves},
    };
    const char *depth = getenv("INQUEST_TRY");
    name = argv[1];
    srand(depth ? atoi(depth) + 1 : 0);
    for (size_t i = 0; i < sizeof bugs / sizeof *bugs; i++)
        if (strcmp(argv[1], bugs[i].name) == 0)
            descend(bugs[i].run, depth ? atoi(depth) * 7 + (argc > 2) : 0);
    return 0;
}
