// The requests that the drop-ins for addr2line and llvm-symbolizer read, as input or as arguments.
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/drop_ins/addr2line.h"
#include "tool/commands/drop_ins/llvm_symbolizer.h"
#include "tool/commands/drop_ins/requests.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum choice { TOOL, AS_ARGUMENTS, NAMES, FLAGS };
enum { ADDR2LINE = LLVM_JSON + 1, TOOLS };

// Takes `fd`, and returns what was at `place`.
static int put_at(int place, int fd)
{
    int old = dup(place);
    require(old >= 0 && dup2(fd, place) == place, "cannot redirect a stream");
    close(fd);
    return old;
}

static void count_requests(void *count, struct request_batch batch)
{
    *(size_t *)count += batch.count;
    for (size_t i = 0; i < batch.count; i++) {
        uint64_t number;
        char *end;
        if (request_number(batch.lines[i], 0, &number))
            require(strtoull(batch.lines[i], &end, 0) == number && !*end,
                    "SUMMARY: a number is not read as C reads it");
    }
}

static void serve(const struct input *input, const char *subject, char **arguments, size_t count)
{
    unsigned tool = input_choice(input, TOOL, TOOLS), flags = input_choice(input, FLAGS, 256);
    struct symbolizer_options naming = {
        .names = input_choice(input, NAMES, NAMES_SHORT + 1), .no_cache = true, .threads = 1};
    if (tool == ADDR2LINE) {
        struct addr2line_style style = {true, flags & 1, flags & 2, flags & 4, flags & 8};
        addr2line_serve(must(symbolizer_open(input->arena, subject, &naming, NULL)), &style,
                        arguments, count);
        return;
    }
    struct llvm_options options = {
        .style = {tool, true, flags & 1, flags & 2, flags & 4, flags & 8, flags & 16},
        .symbolizer = naming,
        .file = flags & 32 ? subject : NULL,
        .relative = flags & 64,
    };
    llvm_symbolizer_serve(input->arena, &options, arguments, count);
}

static size_t count_json_replies(const char *text)
{
    size_t count = 0;
    for (json_error_t end; *text; text += end.position + strspn(text + end.position, "\n")) {
        json_t *reply = json_loads(text, JSON_DISABLE_EOF_CHECK, &end);
        require(reply, "SUMMARY: a reply is not valid JSON");
        count += json_is_array(reply) ? json_array_size(reply) : 1;
        json_decref(reply);
    }
    return count;
}

// Each starts with its address, as no other line does.
static size_t count_text_replies(const char *text)
{
    size_t count = text_starts_with(text, "0x");
    while ((text = strstr(text, "\n0x")))
        count++, text++;
    return count;
}

bool fuzz_drop_ins(const struct input *input, const char *subject)
{
    // They exit at input that is in no known encoding.
    if (!*subject || !encoding_decode(input->arena, input_bytes(input, "text:requests"),
                                      &(struct bytes){0}, NULL))
        return false;
    files_add("requests", input_bytes(input, "text:requests"));
    text_list arguments = {0};
    if (input_choice(input, AS_ARGUMENTS, 2))
        arguments = input_lines(input, "text:requests");
    char **words = (char **)arguments.items;

    int old_input = put_at(STDIN_FILENO, file_open(NULL, "requests", NULL));
    int old_output = put_at(STDOUT_FILENO, memfd_create("replies", 0));
    size_t asked = 0;
    requests_serve(words, arguments.count, count_requests, &asked);
    lseek(STDIN_FILENO, 0, SEEK_SET);
    serve(input, subject, words, arguments.count);
    size_t size = (size_t)lseek(STDOUT_FILENO, 0, SEEK_END);
    char *text = must(arena_alloc(input->arena, size + 1));
    file_read_at(STDOUT_FILENO, 0, text, size);
    close(put_at(STDIN_FILENO, old_input));
    close(put_at(STDOUT_FILENO, old_output));

    require_harmless(text, size);
    bool is_json = input_choice(input, TOOL, TOOLS) == LLVM_JSON;
    require(asked == (is_json ? count_json_replies(text) : count_text_replies(text)),
            "SUMMARY: the requests do not get one reply each");
    return strstr(text, "chain.c");
}
