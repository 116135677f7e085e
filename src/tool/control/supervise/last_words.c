#include "tool/control/supervise/last_words.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

// Paths and symbols are not words.
static bool has_word(const char *line, const char *const *starts)
{
    for (size_t length; *(line += strspn(line, " \t([*'\"")); line += length) {
        length = strcspn(line, " \t");
        if (memchr(line, '/', length) || memchr(line, '_', length) ||
            memmem(line, length, ".so", 3))
            continue;
        for (const char *const *start = starts; *start; start++)
            if (strncasecmp(line, *start, strlen(*start)) == 0)
                return true;
    }
    return false;
}

static bool tells_of_going_on(const char *line)
{
    static const char *const starts[] = {"warn",  "optional", "fall",   "using",   "continuing",
                                         "skip",  "ignor",    "disabl", "without", "instead",
                                         "retry", "trying",   "note:",  "info",    NULL};
    return has_word(line, starts) || text_contains(line, "Warning: ");
}

static bool tells_of_loading(const char *line)
{
    static const char *const failing[] = {"fail",   "cannot", "can't", "could",
                                          "unable", "error",  NULL};
    static const char *const things[] = {"plugin", "plug-in", "librar", NULL};
    return has_word(line, failing) &&
           (has_word(line, (const char *[]){"dlopen", NULL}) ||
            (has_word(line, (const char *[]){"load", NULL}) && has_word(line, things)));
}

// What runtimes print after an error that ends the program.
static bool is_trailer(const char *line)
{
    static const char *const starts[] = {"}",
                                         "Node.js v",
                                         "Emitted 'error' event",
                                         "Compilation failed in require",
                                         "BEGIN failed--",
                                         "stack traceback:",
                                         "stack backtrace:",
                                         "note: run with `RUST_BACKTRACE",
                                         "goroutine ",
                                         "\"load ",
                                         "\"package require ",
                                         "Execution halted",
                                         NULL};
    return !*line || isspace((unsigned char)*line) || text_starts_with_any(line, starts);
}

// Such lines come only if nothing has handled the error.
static bool tells_of_end(const char *line)
{
    static const char *const starts[] = {
        "Exception in thread \"main\"",   "Node.js v",  "BEGIN failed--",   "stack traceback:",
        "note: run with `RUST_BACKTRACE", "goroutine ", "Execution halted", NULL};
    return text_starts_with_any(line, starts);
}

static enum mention mention_in(const char *line, const struct failure_names *failure)
{
    if (!(failure->file && text_contains(line, failure->file)) &&
        !(failure->other_file && text_contains(line, failure->other_file)))
        return MENTION_NONE;
    return !failure->detail || text_contains(line, failure->detail) ? MENTION_EXACT : MENTION_VAGUE;
}

static void drop_colours(char *line, size_t length)
{
    size_t kept = 0;
    for (size_t at = 0, size; at < length; at += size) {
        size = control_sequence_size(line + at, length - at, NULL);
        if (!size)
            line[kept++] = line[at++];
    }
    line[kept] = '\0';
}

static void take_mention(struct last_words *words, enum mention mention, size_t failure)
{
    const char *line = words->line;
    bool is_tests_error = words->is_in_test_error || text_starts_with(line, "E   "); // as in pytest
    // Standard output may have waited in its buffer, behind a later error.
    if (!is_tests_error &&
        (tells_of_going_on(line) ||
         (words->line_fd == STDOUT_FILENO && words->has_complained && !words->mention))) {
        words->mention = MENTION_NONE;
        return;
    }
    if (mention >= words->mention) {
        words->mention = mention;
        words->failure = failure;
    }
    words->is_final = is_tests_error;
    words->fd = words->line_fd;
    words->mention_count++;
}

static void take_line(struct last_words *words, const struct failure_names *failures, size_t count)
{
    const char *line = words->line;
    bool is_shown = words->line_fd <= STDERR_FILENO || words->line_fd == words->fd;
    drop_colours(words->line, words->length);
    words->length = 0;
    if (words->is_final)
        return;
    enum mention best = MENTION_NONE;
    size_t meant = count - 1;
    for (size_t i = 0; i < count; i++) {
        enum mention mention = mention_in(line, &failures[i]);
        // Of two that fit, one that was found and then failed tells more than one that is absent.
        bool is_telling = !text_equal(failures[i].file, failures[i].other_file);
        if (mention > best ||
            (mention && mention == best &&
             (is_telling || text_equal(failures[meant].file, failures[meant].other_file))))
            meant = i;
        best = mention > best ? mention : best;
    }
    // A stack trace quotes the source, and so the file's name.
    if (best == MENTION_VAGUE && is_trailer(line))
        best = MENTION_NONE;
    if (!best && count && is_shown && (words->mention || !words->has_spoken) &&
        tells_of_loading(line))
        best = MENTION_VAGUE;

    if (best)
        take_mention(words, best, meant);
    else if (words->mention && text_starts_with(line, "The above exception was the direct cause"))
        words->is_final = true;
    else if (is_shown && !is_trailer(line))
        words->mention = MENTION_NONE;
    words->is_in_trace =
        words->mention && (words->is_in_trace || words->is_in_traceback || tells_of_end(line));
    words->is_in_traceback = text_starts_with(line, "Traceback (most recent call last)") ||
                             (words->is_in_traceback && is_trailer(line));
    words->is_in_test_error = text_starts_with(line, "ImportError: Failed to import test module") ||
                              (words->is_in_test_error && *line); // unittest's ends at a blank line
    words->has_spoken |= is_shown;
    words->has_complained |= words->line_fd == STDERR_FILENO;
}

void last_words_finish(struct last_words *words, const struct failure_names *failures, size_t count)
{
    if (words->length)
        take_line(words, failures, count);
}

void last_words_read(struct last_words *words, const struct failure_names *failures, size_t count,
                     int fd, struct bytes text)
{
    if (fd > STDERR_FILENO && text.size && memchr(text.data, '\0', text.size))
        return;
    if (fd != words->line_fd)
        last_words_finish(words, failures, count);
    words->line_fd = fd;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\n')
            take_line(words, failures, count);
        else if (words->length < sizeof words->line - 1)
            words->line[words->length++] = (char)text.data[i];
    }
}
