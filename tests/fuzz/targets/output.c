// What a try prints: a compiler's or a sanitizer's report of a crash, and a compiler's errors.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/target.h"
#include "tool/commands/reduce/text/diagnostics.h"
#include "tool/support/must.h"
#include "tool/trial/capture.h"
#include "tool/trial/output_line.h"

#include <unistd.h>

enum { PAST_WHAT_IS_KEPT = 33 << 10 }; // at each end

static void print(struct output_reader *capture, struct bytes text)
{
    require(write(capture_input(capture), text.data, text.size) == (ssize_t)text.size,
            "cannot write to the capture");
}

static struct try_output captured(struct arena *arena, struct bytes text, bool is_buried)
{
    struct bytes filler = {0};
    if (is_buried) {
        uint8_t *lines = must(arena_alloc(arena, PAST_WHAT_IS_KEPT));
        filler = (struct bytes){memset(lines, '\n', PAST_WHAT_IS_KEPT), PAST_WHAT_IS_KEPT};
    }
    struct error err;
    struct output_reader *capture = must(capture_start(arena, NULL, false, &err));
    print(capture, filler);
    print(capture, text);
    print(capture, filler);
    return capture_finish(capture);
}

static size_t use_errors(struct arena *arena, const struct try_output *output)
{
    error_kinds errors = errors_of(arena, output->error_lines ?: output->text), known = {0};
    require(errors_exceed(&errors, &known) == (errors.count > 0), "SUMMARY: an error is let in");
    errors_allow(arena, &known, &errors);
    require(!errors_exceed(&errors, &known), "SUMMARY: an input's own error counts as new");
    quoted_words words = words_complained_of(arena, output->text);
    vector_for_each (word, &words)
        use_bytes(*word);
    return errors.count;
}

static bool use_announcement(struct arena *arena, const struct announcement *announcement)
{
    if (!announcement_counts(announcement, 1))
        return false;
    struct report report;
    report_init(arena, &report, 1);
    must_push(arena, &report.processes,
              announcement_report(arena, announcement, 1, (const char *const[]){"cc", NULL}));
    use_report(arena, &report, false);
    return true;
}

bool fuzz_output(const struct input *input, const char *subject)
{
    struct arena *arena = input->arena;
    struct bytes text = input_bytes(input, "text:output");
    struct try_output output = captured(arena, text, input_choice(input, 0, 256) == 1);
    use_text(output.first_error);
    output_line_shape(output.last_line ?: "");

    // A line in a block of its own size shows a read past its end, which the capture's would not.
    struct announcement exact = {0};
    text_list lines = input_lines(input, "text:output");
    vector_for_each (line, &lines) {
        announcement_read(&exact, *line);
        output_line_announces_crash(*line);
        use_text(output_line_error(*line));
    }
    bool has_errors = use_errors(arena, &output) > 0;
    return use_announcement(arena, output.announcement) || has_errors;
}
