#include "tool/trial/capture.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    KEPT_AT_EACH_END = 32 << 10,
    LONGEST_LINE = 4096,
    LONGEST_SHOWN = 200,
    LONGEST_ERROR = 1000,
    READ_SIZE = 32 << 10,
    READS_TO_EMPTY_A_PIPE = 64, // a writer that never pauses must not hold us
};
// A program that prints after so long a silence has outlived what looked like its last words.
static const double longest_pause_in_last_words = 2;

struct output_reader {
    struct arena *arena;
    int input, output, stop;
    pthread_t reader;
    pthread_mutex_t lock; // for reading `output`, and all below

    uint64_t size, hash;
    size_t line_length, errors_length;
    bool has_pattern, has_match, crashed, in_last_words;
    double last_read_time;
    regex_t pattern;
    regmatch_t match;

    struct announcement announcement;
    char last_line[LONGEST_SHOWN + 1], first_error[LONGEST_SHOWN + 1];
    char line[LONGEST_LINE + 1], matched_line[LONGEST_LINE + 1];
    char head[KEPT_AT_EACH_END], tail[KEPT_AT_EACH_END]; // the tail is a ring
    char errors[KEPT_AT_EACH_END];
};

// A pattern is compiled and matched in this locale, so that "." is a character.
static locale_t utf8;

static bool compile_pattern(struct output_reader *capture, const char *pattern)
{
    utf8 = utf8 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t old = uselocale(utf8);
    bool ok = regcomp(&capture->pattern, pattern, REG_EXTENDED) == 0;
    uselocale(old);
    return ok;
}

// "." matches no byte that is not UTF-8, and one such byte must not hide a crash.
static bool matches(struct output_reader *capture, const char *line, size_t length)
{
    char valid[LONGEST_LINE + 1];
    memcpy(valid, line, length + 1);
    uint32_t character;
    for (size_t at = 0, size; at < length; at += size ?: 1)
        if (!(size = valid[at] & 0x80 ? text_decode_utf8(valid + at, length - at, &character) : 1))
            valid[at] = '?';
    locale_t old = uselocale(utf8);
    bool found = regexec(&capture->pattern, valid, 1, &capture->match, 0) == 0;
    uselocale(old);
    return found;
}

static void keep_error(struct output_reader *capture, const char *line, size_t length)
{
    if (!*capture->first_error)
        memcpy(capture->first_error, line, min_u64(length, LONGEST_SHOWN));
    length = min_u64(length, LONGEST_ERROR);
    if (capture->errors_length + length + 1 < sizeof capture->errors) {
        *(char *)mempcpy(capture->errors + capture->errors_length, line, length) = '\n';
        capture->errors_length += length + 1;
    }
}

static void end_line(struct output_reader *capture)
{
    char *line = capture->line;
    line[capture->line_length] = '\0';
    size_t length = output_line_clean(line);
    capture->line_length = 0;
    if (length == 0)
        return;
    if (capture->has_pattern && !capture->has_match && matches(capture, line, length)) {
        memcpy(capture->matched_line, line, length + 1);
        capture->has_match = capture->crashed = true;
    }
    if (!capture->has_pattern) // the user has said what counts
        announcement_read(&capture->announcement, line);
    if (output_line_error(line))
        keep_error(capture, line, length);
    if (capture->crashed || capture->in_last_words)
        return;
    capture->in_last_words = output_line_announces_crash(line);
    if (!capture->in_last_words) {
        length = min_u64(length, LONGEST_SHOWN);
        memcpy(capture->last_line, line, length);
        capture->last_line[length] = '\0';
    }
}

static void take(struct output_reader *capture, const char *bytes, size_t size)
{
    double now = monotonic_seconds();
    capture->in_last_words &= now - capture->last_read_time < longest_pause_in_last_words;
    capture->last_read_time = now;
    capture->hash = hash_bytes(capture->hash, bytes, size);
    for (size_t i = 0; i < size; i++, capture->size++) {
        char c = (char)(bytes[i] ? bytes[i] : '?');
        char *kept = capture->size < KEPT_AT_EACH_END ? capture->head : capture->tail;
        kept[capture->size % KEPT_AT_EACH_END] = c;
        bool ends = c == '\n' || c == '\r';
        if (!ends)
            capture->line[capture->line_length++] = c;
        if (ends || capture->line_length == LONGEST_LINE)
            end_line(capture);
    }
}

static void read_what_waits(struct output_reader *capture)
{
    char bytes[READ_SIZE];
    for (int reads = 0; reads < READS_TO_EMPTY_A_PIPE; reads++) {
        ssize_t size = read(capture->output, bytes, sizeof bytes);
        if (size <= 0)
            break;
        take(capture, bytes, (size_t)size);
    }
}

static void *read_until_stopped(void *argument)
{
    struct output_reader *capture = argument;
    struct pollfd sources[] = {{capture->output, POLLIN}, {capture->stop, POLLIN}};
    while (poll(sources, COUNT(sources), -1) < 0 || !sources[1].revents) {
        pthread_mutex_lock(&capture->lock);
        read_what_waits(capture);
        pthread_mutex_unlock(&capture->lock);
    }
    return NULL;
}

static bool open_terminal(struct output_reader *capture, struct error *err)
{
    char name[64];
    struct termios modes;
    capture->output = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (capture->output < 0 || unlockpt(capture->output) != 0 ||
        ptsname_r(capture->output, name, sizeof name) != 0 ||
        (capture->input = open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        tcgetattr(capture->input, &modes) != 0)
        return FAIL_ERRNO(err, errno, "no-terminal-for-try",
                          "cannot open a terminal for the command");
    cfmakeraw(&modes);
    tcsetattr(capture->input, TCSANOW, &modes);
    ioctl(capture->input, TIOCSWINSZ, &(struct winsize){.ws_row = 50, .ws_col = 200});
    return true;
}

static bool open_pipe(struct output_reader *capture, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, errno, "no-pipe-for-try", "cannot make a pipe for the command");
    capture->output = ends[0];
    capture->input = ends[1];
    return true;
}

// Signals are for the supervisor's thread.
static bool start_reader(struct output_reader *capture, struct error *err)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    capture->stop = eventfd(0, EFD_CLOEXEC);
    int code = capture->stop < 0
                   ? errno
                   : pthread_create(&capture->reader, NULL, read_until_stopped, capture);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code == 0 ||
           FAIL_ERRNO(err, code, "cannot-read-try-output", "cannot read the command's output");
}

static void release(struct output_reader *capture)
{
    const int descriptors[] = {capture->input, capture->output, capture->stop};
    for (size_t i = 0; i < COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (capture->has_pattern)
        regfree(&capture->pattern);
}

struct output_reader *capture_start(struct arena *arena, const char *pattern, bool terminal,
                                    struct error *err)
{
    struct output_reader *capture = must(arena_new(arena, struct output_reader));
    capture->arena = arena;
    capture->input = capture->output = capture->stop = -1;
    capture->hash = HASH_START;
    pthread_mutex_init(&capture->lock, NULL);
    capture->has_pattern = pattern && compile_pattern(capture, pattern);
    if (pattern && !capture->has_pattern) {
        FAIL(err, "bad-match-pattern", "'{pattern:text}' is not a regular expression", pattern);
    } else if (terminal ? open_terminal(capture, err) : open_pipe(capture, err)) {
        fcntl(capture->output, F_SETFL, O_NONBLOCK);
        if (start_reader(capture, err))
            return capture;
    }
    release(capture);
    return NULL;
}

int capture_input(const struct output_reader *capture)
{
    return capture->input;
}

void capture_note_crash(struct output_reader *capture)
{
    pthread_mutex_lock(&capture->lock);
    read_what_waits(capture);
    end_line(capture);
    capture->crashed = true;
    pthread_mutex_unlock(&capture->lock);
}

static const char *kept_text(const struct output_reader *capture)
{
    struct writer text = writer_to_arena(capture->arena);
    uint64_t head_size = min_u64(capture->size, KEPT_AT_EACH_END);
    uint64_t tail_start = capture->size - min_u64(capture->size - head_size, KEPT_AT_EACH_END);
    writer_put(&text, capture->head, head_size);
    if (tail_start > head_size)
        writer_printf(&text, "\n[%'lu bytes left out]\n", tail_start - head_size);
    for (uint64_t at = tail_start; at < capture->size; at++)
        writer_put(&text, &capture->tail[at % KEPT_AT_EACH_END], 1);
    return writer_text(&text);
}

struct try_output capture_finish(struct output_reader *capture)
{
    eventfd_write(capture->stop, 1);
    pthread_join(capture->reader, NULL);
    read_what_waits(capture);
    end_line(capture);
    release(capture);

    struct try_output captured = {
        .text = kept_text(capture),
        .size = capture->size,
        .hash = capture->hash,
        .announcement = &capture->announcement,
        .error_lines = capture->errors_length && capture->size > sizeof capture->head * 2
                           ? capture->errors
                           : NULL,
        .first_error = capture->first_error[0] ? capture->first_error : NULL,
        .last_line = capture->last_line[0] ? capture->last_line : NULL,
    };
    if (capture->has_match) {
        captured.matched_line = capture->matched_line;
        captured.matched_part =
            must(arena_strndup(capture->arena, capture->matched_line + capture->match.rm_so,
                               (size_t)(capture->match.rm_eo - capture->match.rm_so)));
    }
    return captured;
}
