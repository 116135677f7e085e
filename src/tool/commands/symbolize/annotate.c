#include "tool/commands/symbolize/annotate.h"

#include "engine/base/text.h"
#include "engine/unwind/fold.h"
#include "tool/commands/symbolize/possible.h"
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
    POSSIBLE_GAP = 2, // the same as LONGEST_GAP, in a layout that is not known
    POSSIBLE_FRAME_LIMIT = 1024,
    SPENT_BYTE_LIMIT = 1 << 20,
};

#define MARK "  => "
#define UNVERIFIED " (unverified build)"

struct held_line {
    struct log_line line;
    unsigned frame, frame_count;
};

struct annotator {
    struct writer *out;
    struct trace_context context;
    bool folds, follows_signal, on_terminal;

    struct arena held; // the current trace
    VECTOR(struct held_line) lines;
    VECTOR(struct log_frame) frames;
    size_t gap, held_bytes;
    bool is_possible;    // its frames are only addresses in a layout that is not known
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

// A line that lists a whole trace gets an entry for each address, so that they can be counted off.
static void write_list(struct annotator *a, const struct log_frame *frames, size_t count)
{
    bool has_names = false, is_verified = true;
    a->names.length = 0;
    for (const struct log_frame *frame = frames; frame < frames + count; frame++) {
        writer_puts(&a->names, frame > frames ? "; " : "");
        if (frame->named.calls)
            write_names(&a->names, frame, (struct log_line){.text = ""});
        else
            writer_puts(&a->names, "??");
        has_names |= frame->named.calls != NULL;
        is_verified &= !frame->named.calls || frame->is_verified;
    }
    if (!has_names)
        return;
    writer_puts(a->out, MARK);
    writer_puts(a->out, writer_text(&a->names));
    writer_puts(a->out, is_verified ? "" : UNVERIFIED);
}

static void write_line(struct annotator *a, const struct held_line *held)
{
    size_t length = held->line.length - held->line.end_length;
    const struct log_frame *frame = held->frame_count ? &a->frames.items[held->frame] : NULL;
    if (held->frame_count == 1 && frame->named.calls && frame->facts.standing != FRAME_IS_SETTLED)
        write_frame(a, frame, (struct log_line){held->line.text, length});
    else
        copy_text(a, held->line.text, length);
    if (held->frame_count > 1 && !frame->was_named)
        write_list(a, frame, held->frame_count);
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
            held->frame_count == 1 ? &a->frames.items[held->frame].facts : NULL;
        keys[i] = facts && (facts->address || facts->offset)
                      ? facts->address ^ facts->offset << 32
                      : hash_bytes(HASH_START, held->line.text, held->line.length);
    }
    must(fold_find_cycles(&a->held, keys, a->lines.count, &found));
    return found;
}

static bool is_a_trace(const struct annotator *a)
{
    return a->is_possible ? possible_frames_look_real(a->frames.items, a->frames.count)
                          : a->frames.count > 0;
}

// Many a log has an address every few lines, so letting one go must cost no system call.
static void pass_lines_on(struct annotator *a)
{
    vector_for_each (held, &a->lines)
        copy_text(a, held->line.text, held->line.length);
    a->lines.count = a->frames.count = 0;
}

static void write_trace(struct annotator *a)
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
}

static void end_trace(struct annotator *a)
{
    if (is_a_trace(a)) {
        write_trace(a);
    } else {
        pass_lines_on(a);
        if (a->is_possible && a->held_bytes < SPENT_BYTE_LIMIT)
            return;
    }
    arena_release(&a->held);
    *a = (struct annotator){.folds = a->folds,
                            .out = a->out,
                            .context = a->context,
                            .follows_signal = a->follows_signal,
                            .on_terminal = a->on_terminal};
}

// gdb gives the kernel's frame no address, and Redis heads the faulting one with a line. The next
// frame was interrupted, and made no call.
static void note_signal_frame(struct annotator *a, struct log_facts *facts, const char *plain)
{
    size_t length = facts->meaning == MEANS_FRAME ? 0 : strlen(plain);
    a->follows_signal |= length >= 4 && memcmp(plain + length - 4, "EIP:", 4) == 0;
    if (facts->meaning != MEANS_FRAME && !memchr(plain, '#', length))
        return;
    facts->is_exact |= a->follows_signal;
    a->follows_signal = strstr(plain, "<signal handler called>");
}

// A frame's line is read without the names that an earlier pass gave it.
static struct log_frame read_frame(struct annotator *a, char *plain)
{
    struct log_frame frame = {0};
    char *mark = line_find(plain, '>', MARK);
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

static void hold_line(struct annotator *a, struct log_line line, size_t frame_count)
{
    line.text = must(arena_copy(&a->held, line.text, line.length));
    must_push(&a->held, &a->lines,
              (struct held_line){.line = line,
                                 .frame = (unsigned)(a->frames.count - frame_count),
                                 .frame_count = (unsigned)frame_count});
    a->gap = frame_count ? 0 : a->gap + 1;
    a->held_bytes += line.length;
    if (a->gap > (a->is_possible ? POSSIBLE_GAP : LONGEST_GAP) ||
        a->lines.count == HELD_LINE_LIMIT || a->held_bytes > HELD_BYTE_LIMIT ||
        (a->is_possible && (frame_count > 1 || a->frames.count >= POSSIBLE_FRAME_LIMIT)))
        end_trace(a);
}

// Only a file that the user gave can make sense of an address in a layout that is not known.
static size_t take_possible_frames(struct annotator *a, char *plain)
{
    if (!a->context.binaries->given.count || (a->lines.count && !a->is_possible))
        return 0;
    uint64_t addresses[LINE_ADDRESS_LIMIT];
    size_t count = possible_addresses(plain, addresses);
    char *mark = count ? strstr(plain, MARK) : NULL;
    if (mark) {
        *mark = '\0';
        count = possible_addresses(plain, addresses);
    }
    if (count > 1)
        end_trace(a);
    for (size_t i = 0; i < count; i++)
        must_push(&a->held, &a->frames,
                  (struct log_frame){.facts = {.meaning = MEANS_FRAME,
                                               .standing = FRAME_IS_POSSIBLE,
                                               .address = addresses[i]},
                                     .follows_gap = a->gap > 0,
                                     .was_named = mark});
    a->is_possible |= count > 0;
    return count;
}

static void take_line(struct annotator *a, struct log_line line, char *plain)
{
    struct log_frame frame = read_frame(a, plain);
    enum line_meaning meaning = frame.facts.meaning;
    if (meaning != MEANS_NOTHING && (meaning != MEANS_FRAME || a->is_possible)) {
        end_trace(a); // which frees what was read
        a->is_possible = false;
        bool was_named = frame.was_named;
        frame = read_frame(a, plain);
        frame.was_named = was_named;
    }
    note_signal_frame(a, &frame.facts, plain);
    size_t frame_count = meaning == MEANS_FRAME;
    frame.follows_gap = a->gap > 0;
    if (meaning == MEANS_FRAME)
        must_push(&a->held, &a->frames, frame);
    else if (meaning == MEANS_NOTHING)
        frame_count = take_possible_frames(a, plain);
    else
        trace_learn(&a->context, &frame.facts);
    if (frame_count || a->lines.count)
        hold_line(a, line, frame_count);
    else
        copy_text(a, line.text, line.length);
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
        struct log_facts facts = line_find(plain, 'x', " r-xp ") ? log_read_facts(&scratch, plain)
                                                                 : (struct log_facts){0};
        if (facts.meaning == MEANS_MODULE)
            trace_learn(context, &facts);
    }
    lseek(fd, start, SEEK_SET);
}

bool log_annotate(int fd, const char *name, struct log_binaries *binaries, bool folds,
                  struct writer *out, struct log_tally *tally, struct error *err)
{
    struct annotator a = {.folds = folds,
                          .out = out,
                          .context = {.binaries = binaries, .tally = tally},
                          .on_terminal = isatty(out->fd)};
    char *plain = must(arena_alloc(binaries->arena, LOG_LINE_LIMIT + 1));
    struct log_reader reader;
    bool may_wait = lseek(fd, 0, SEEK_CUR) < 0;
    learn_paths(fd, &a.context, plain);
    log_reader_start(&reader, binaries->arena, fd);
    for (struct log_line line; !out->error && log_reader_next(&reader, &line);) {
        log_line_plain(line, plain);
        take_line(&a, line, plain);
        if (may_wait && log_reader_is_idle(&reader, a.lines.count ? TRACE_WAIT : 0)) {
            end_trace(&a);
            writer_flush(out);
        }
    }
    end_trace(&a);
    writer_flush(out);
    arena_release(&a.held);
    arena_release(&a.context.markup);
    return !reader.failed || FAIL(err, "log-not-read", "cannot read {file}: {cause:message}", name,
                                  reader.input.problem.cause);
}
