#include "tool/commands/why/input.h"

#include "tool/support/must.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIECE = 64 << 10, MOST_KEPT = 256 << 20 };

// False once the run has ended.
static bool await_more(const struct kept_input *input)
{
    struct pollfd both[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = input->write_end}};
    return poll(both, COUNT(both), -1) > 0 && !both[1].revents;
}

static void *feed(void *argument)
{
    struct kept_input *input = argument;
    for (size_t sent = 0;;) {
        if (sent == MOST_KEPT) {
            sent = input->size = 0;
            input->has_overflowed = true;
        }
        ssize_t count = 0;
        if (sent < input->size) {
            count = write(input->write_end, input->bytes + sent, input->size - sent);
            sent += count > 0 ? (size_t)count : 0;
        } else if (await_more(input)) {
            input->bytes = must(realloc(input->bytes, input->size + PIECE));
            count = read(STDIN_FILENO, input->bytes + input->size,
                         min_u64(PIECE, MOST_KEPT - input->size));
            input->size += count > 0 ? (size_t)count : 0;
        }
        if (count <= 0)
            break;
    }
    close(input->write_end);
    return NULL;
}

static void start_feeding(struct kept_input *input)
{
    int ends[2];
    sigset_t all, old;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    input->read_end = ends[0];
    input->write_end = ends[1];
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    input->is_feeding = must(pthread_create(&input->feeder, NULL, feed, input) == 0);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

int kept_input_begin_run(struct kept_input *input)
{
    struct stat status;
    input->read_end = -1;
    if (isatty(STDIN_FILENO))
        input->read_end = open("/dev/null", O_RDONLY | O_CLOEXEC);
    else if (fstat(STDIN_FILENO, &status) == 0 &&
             (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        start_feeding(input);
    else if (input->has_begun)
        lseek(STDIN_FILENO, input->start, SEEK_SET);
    else
        input->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    input->has_begun = true;
    return input->read_end;
}

void kept_input_end_run(struct kept_input *input)
{
    if (input->read_end >= 0)
        close(input->read_end);
    if (input->is_feeding)
        pthread_join(input->feeder, NULL);
    input->is_feeding = false;
}

void kept_input_free(struct kept_input *input)
{
    free(input->bytes);
    input->bytes = NULL;
    input->size = 0;
}
