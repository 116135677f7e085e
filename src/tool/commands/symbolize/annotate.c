#include "tool/commands/symbolize/annotate.h"

#include "engine/base/text.h"
#include "engine/unwind/fold.h"
#include "tool/commands/symbolize/reader.h"
#include "tool/commands/symbolize/trace.h"
#include "tool/support/activity.h"
#include "tool/support/must.h"

#include <unistd.h>

enum {
    LONGEST_GAP = 8, // lines without a frame within one trace
    HELD_LINE_LIMIT = 1 << 19,
    HELD_BYTE_LIMIT = 64 << 20,
    TRACE_WAIT = 300, // milliseconds, for the rest of a trace to come down a pipe
    NO_FRAME = -1,
};

#define MARK "  => "
#define UNVERIFIED " (unverified build)"

struct held_line {
    struct log_line line;
    int frame;
};

struct annotator {
    struct writer *out;
    struct trace_context context;
    bool folds, follows_signal, on_terminal;

    struct arena held; // the current trace
    VECTOR(struct held_line) lines;
    VECTOR(struct log_frame) frames;
    size_t gap, held_bytes;
    struct writer names; // of one frame
};

static void write_names(struct writer *out, const struct log_frame *frame, struct log_line line)
{
    if (frame->is_signal_return) {
        writer_puts(out, "<signal handler called>");
        return;
    }
    const char *merged_with = frame->named.shared ? frame->named.shared->merged_with : NULL;
    for (size_t i = 0; i < frame->named.call_count; i++) {
        const struct source_call *call = &frame->named.calls[i];
        bool has_line = call->position.file && call->position.line;
        bool is_news = has_line || merged_with || frame->named.call_count > 1 ||
                       (call->function ? !memmem(line.text, line.length, call->function,
                                                 strlen(call->function))
                                       : frame->facts.offset_kind == OFFSET_NONE);
        if (!is_news)
            continue;
        writer_puts(out, i ? ", inlined in " : "");
        if (call->function)
            writer_printf(out, "%s", call->function);
        else
            writer_printf(out, "%s+%#lx", frame->binary->name, frame->address);
        if (has_line)
            writer_printf(out, " at %s:%u", call->position.file, call->position.line);
    }
    if (merged_with)
        writer_printf(out, " (same code as %s)", merged_with);
}

static void copy_text(struct annotator *a, const char *text, size_t size)
{
    if (a->on_terminal)
        log_text_show(a->out, text, size);
    else
        writer_put(a->out, text, size);
}

// Names from an earlier pass give way to fuller ones. What they alone say stays.
static void write_frame(struct annotator *a, const struct log_frame *frame, struct log_line line)
{
    const char *mark = frame->was_named ? memmem(line.text, line.length, MARK, strlen(MARK)) : NULL;
    size_t own = mark ? (size_t)(mark - line.text) : line.length, kept = line.length;
    a->names.length = 0;
    write_names(&a->names, frame, (struct log_line){line.text, own});
    const char *names = writer_text(&a->names);
    if (mark) {
        char *old =
            must(arena_strndup(&a->held, mark + strlen(MARK), line.length - own - strlen(MARK)));
        if (text_ends_with(old, UNVERIFIED))
            old[strlen(old) - strlen(UNVERIFIED)] = '\0';
        if (strstr(old, names))
            names = "";
        else if (strstr(names, old) ||
                 text_equal(old,
                            arena_printf(&a->held, "%s+%#lx", frame->binary->name, frame->address)))
            kept = own;
    }
    copy_text(a, line.text, kept);
    writer_puts(a->out, *names ? MARK : "");
    writer_puts(a->out, names);
    writer_puts(a->out,
                *names && !frame->is_verified && !frame->is_signal_return ? UNVERIFIED : "");
}

static void write_line(struct annotator *a, const struct held_line *held)
{
    size_t length = held->line.length - held->line.end_length;
    if (held->frame != NO_FRAME && a->frames.items[held->frame].named.calls)
        write_frame(a, &a->frames.items[held->frame], (struct log_line){held->line.text, length});
    else
        copy_text(a, held->line.text, length);
    writer_put(a->out, held->line.text + length, held->line.end_length);
}

// Frames are the same by their addresses, since their numbers differ; other lines by their text.
static cycles find_cycles(struct annotator *a)
{
    cycles found = {0};
    uint64_t *keys = must(arena_array(&a->held, uint64_t, a->lines.count));
    for (size_t i = 0; i < a->lines.count; i++) {
        const struct held_line *held = &a->lines.items[i];
        const struct log_facts *facts =
            held->frame == NO_FRAME ? NULL : &a->frames.items[held->frame].facts;
        keys[i] = facts ? facts->address ^ facts->offset << 32
                        : hash_bytes(HASH_START, held->line.text, held->line.length);
    }
    must(fold_find_cycles(&a->held, keys, a->lines.count, &found));
    return found;
}

static void end_trace(struct annotator *a)
{
    activity_begin("naming the frames of a trace");
    trace_resolve(&a->context, &a->held, a->frames.items, a->frames.count);
    activity_end();
    a->names = writer_to_arena(&a->held);
    a->names.escapes = true;
    cycles found = a->folds ? find_cycles(a) : (cycles){0};
    for (size_t i = 0, next = 0; i < a->lines.count; i++) {
        struct log_line line = a->lines.items[i].line;
        const struct cycle *cycle = next < found.count ? &found.items[next] : NULL;
        write_line(a, &a->lines.items[i]);
        if (!cycle || i + 1 != cycle->start + cycle->length)
            continue;
        if (cycle->length == 1)
            writer_printf(a->out, "    [the line above comes %'zu times]", cycle->count);
        else
            writer_printf(a->out, "    [the %zu lines above come %'zu times]", cycle->length,
                          cycle->count);
        writer_put(a->out, line.text + line.length - line.end_length, line.end_length);
        i += cycle->length * (cycle->count - 1);
        next++;
    }
    writer_flush(a->out);
    arena_release(&a->held);
    *a = (struct annotator){.folds = a->folds,
                            .out = a->out,
                            .context = a->context,
                            .follows_signal = a->follows_signal,
                            .on_terminal = a->on_terminal};
}

// gdb gives the kernel's frame no address. The next frame was interrupted, and made no call.
static void note_signal_frame(struct annotator *a, struct log_facts *facts, const char *plain)
{
    if (facts->meaning != MEANS_FRAME && !strchr(plain, '#'))
        return;
    facts->is_exact |= a->follows_signal;
    a->follows_signal = strstr(plain, "<signal handler called>");
}

// A frame's line is read without the names that an earlier pass gave it.
static struct log_frame read_frame(struct annotator *a, char *plain)
{
    struct log_frame frame = {0};
    char *mark = strstr(plain, MARK);
    if (mark) {
        *mark = '\0';
        frame.facts = log_read_facts(&a->held, plain);
        frame.was_named = frame.facts.meaning == MEANS_FRAME;
        *mark = frame.was_named ? '\0' : MARK[0];
    }
    if (!frame.was_named)
        frame.facts = log_read_facts(&a->held, plain);
    if (frame.facts.up_to_module)
        frame.facts.module =
            binaries_path_ending(a->context.binaries, frame.facts.up_to_module, frame.facts.module);
    return frame;
}

static void take_line(struct annotator *a, struct log_line line, char *plain)
{
    struct log_frame frame = read_frame(a, plain);
    struct log_facts facts = frame.facts;
    note_signal_frame(a, &facts, plain);
    if (facts.meaning != MEANS_NOTHING && facts.meaning != MEANS_FRAME) {
        end_trace(a);
        facts = log_read_facts(&a->held, plain);
        trace_learn(&a->context, &facts);
    }
    if (facts.meaning != MEANS_FRAME && a->lines.count == 0) {
        copy_text(a, line.text, line.length);
        return;
    }
    line.text = must(arena_copy(&a->held, line.text, line.length));
    must_push(
        &a->held, &a->lines,
        (struct held_line){line, facts.meaning == MEANS_FRAME ? (int)a->frames.count : NO_FRAME});
    if (facts.meaning == MEANS_FRAME)
        must_push(&a->held, &a->frames,
                  (struct log_frame){.facts = facts, .was_named = frame.was_named});
    a->gap = facts.meaning == MEANS_FRAME ? 0 : a->gap + 1;
    a->held_bytes += line.length;
    if (a->gap > LONGEST_GAP || a->lines.count == HELD_LINE_LIMIT ||
        a->held_bytes > HELD_BYTE_LIMIT)
        end_trace(a);
}

// The JVM and others list their libraries' paths after the trace, so a file's end is read first.
static void learn_paths(int fd, struct trace_context *context, char *plain)
{
    enum { SEARCHED_BYTES = 4 << 20 };
    SCRATCH_ARENA(scratch);
    off_t start = lseek(fd, 0, SEEK_CUR), end = start < 0 ? start : lseek(fd, 0, SEEK_END);
    if (end <= start ||
        lseek(fd, end - start > SEARCHED_BYTES ? end - SEARCHED_BYTES : start, SEEK_SET) < 0)
        return;
    struct log_reader reader;
    log_reader_start(&reader, &scratch, fd);
    for (struct log_line line; log_reader_next(&reader, &line);) {
        log_line_plain(line, plain);
        struct log_facts facts =
            strstr(plain, " r-xp ") ? log_read_facts(&scratch, plain) : (struct log_facts){0};
        if (facts.meaning == MEANS_MODULE)
            trace_learn(context, &facts);
    }
    lseek(fd, start, SEEK_SET);
}

bool log_annotate(int fd, const char *name, struct log_binaries *binaries, bool folds,
                  struct writer *out, struct error *err)
{
    struct annotator a = {
        .folds = folds, .out = out, .context.binaries = binaries, .on_terminal = isatty(out->fd)};
    char *plain = must(arena_alloc(binaries->arena, LOG_LINE_LIMIT + 1));
    struct log_reader reader;
    learn_paths(fd, &a.context, plain);
    log_reader_start(&reader, binaries->arena, fd);
    for (struct log_line line; !out->error && log_reader_next(&reader, &line);) {
        log_line_plain(line, plain);
        take_line(&a, line, plain);
        if (log_reader_is_idle(&reader, a.lines.count ? TRACE_WAIT : 0))
            end_trace(&a);
    }
    end_trace(&a);
    arena_release(&a.context.markup);
    return !reader.failed || FAIL(err, "log-not-read", "cannot read {file}: {cause:message}", name,
                                  reader.input.problem.cause);
}
