/* Every name in it holds a stand-in, which the tests overwrite with bytes that no compiler takes.
 * With "wait" it does not crash; with "assert" it aborts. */
#define _GNU_SOURCE
#include <assert.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum mood { e_STAND_IN_FOR_BAD_BYTES };
struct record {
    int m_STAND_IN_FOR_BAD_BYTES;
};

static void *t_STAND_IN_FOR_BAD_BYTES(void *unused)
{
    pause();
    return unused;
}

int f_STAND_IN_FOR_BAD_BYTES(const char *a_STAND_IN_FOR_BAD_BYTES, enum mood mood,
                             struct record *p_STAND_IN_FOR_BAD_BYTES, const char *how)
{
    void *frames[8];
    backtrace_symbols_fd(frames, backtrace(frames, 8), STDOUT_FILENO);
    puts(a_STAND_IN_FOR_BAD_BYTES);
    puts("ready");
    fflush(stdout);
    if (strcmp(how, "wait") == 0)
        pause();
    assert(strcmp(how, "assert") != 0 && "STAND_IN_FOR_BAD_BYTES");
    return p_STAND_IN_FOR_BAD_BYTES->m_STAND_IN_FOR_BAD_BYTES + mood;
}

int main(int argc, char **argv)
{
    static const char text[] = "STAND_IN_FOR_BAD_BYTES";
    char name[16] = "";
    pthread_t thread;
    pthread_setname_np(pthread_self(), memcpy(name, text, sizeof name - 1));
    pthread_create(&thread, NULL, t_STAND_IN_FOR_BAD_BYTES, NULL);
    return f_STAND_IN_FOR_BAD_BYTES(text, e_STAND_IN_FOR_BAD_BYTES, NULL, argc > 1 ? argv[1] : "");
}
