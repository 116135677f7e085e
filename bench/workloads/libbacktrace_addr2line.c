/* libbacktrace_addr2line FILE ADDRESS-LIST
 * Points libbacktrace at any file with DWARF. Link with -static -no-pie, so that it
 * takes FILE for the running program, at load bias 0, with no shared libraries. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// As in backtrace.h, which only GCC's own include folder has.
typedef void error_callback(void *data, const char *message, int number);
typedef int frame_callback(void *data, uintptr_t pc, const char *file, int line, const char *name);
void *backtrace_create_state(const char *file, int threaded, error_callback *error, void *data);
int backtrace_pcinfo(void *state, uintptr_t pc, frame_callback *frame, error_callback *error,
                     void *data);
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static void on_error(void *data, const char *message, int number)
{
    fprintf(stderr, "libbacktrace: %s (%d)\n", message, number);
}

static int on_frame(void *data, uintptr_t pc, const char *file, int line, const char *name)
{
    char *plain = name && !strncmp(name, "_Z", 2) ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    printf("%s\n%s:%d\n", plain ? plain : name ? name : "??", file ? file : "??", line);
    free(plain);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3 || !freopen(argv[2], "r", stdin))
        return fputs("usage: libbacktrace_addr2line FILE ADDRESS-LIST\n", stderr), 2;
    void *state = backtrace_create_state(argv[1], 0, on_error, NULL);
    for (uintptr_t pc; scanf("%" SCNxPTR, &pc) == 1;) {
        printf("0x%016" PRIxPTR "\n", pc);
        backtrace_pcinfo(state, pc, on_frame, on_error, NULL);
    }
    return 0;
}
