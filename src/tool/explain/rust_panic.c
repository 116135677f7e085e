// A Rust panic's message. The standard library has no types in its debug info, but the frame that
// calls the panic hook holds little else than the payload: a &str, or a String that was formatted.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"

enum { PAYLOAD_WORDS = 6, MESSAGE_LIMIT = 2048, SEARCHED_FRAMES = 32 };

const char *explain_text_at(struct space *space, uint64_t address, uint64_t length,
                            bool is_constant)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    if (!mapping || length == 0 || length > mapping->end - address ||
        is_constant == (bool)(mapping->access & MAY_WRITE))
        return NULL;
    size_t wanted = min_u64(length, MESSAGE_LIMIT);
    const char *text = memory_read_string(&space->memory, space->arena, address, wanted);
    if (!text || strlen(text) != wanted)
        return NULL;
    uint32_t character;
    for (size_t i = 0, width; i + 4 < wanted; i += width)
        if (!(width = text_decode_utf8(text + i, wanted - i, &character)))
            return NULL;
    return text;
}

static const char *read_payload(struct space *space, const struct frame *frame)
{
    uint64_t words[PAYLOAD_WORDS + 2] = {0}, size = space->arch->word_size;
    uint64_t at = frame->registers.value[space->arch->sp];
    for (size_t i = 0; i < COUNT(words) && at + size < frame->cfa; i++, at += size)
        space_read_word(space, at, &words[i]);

    const char *text = NULL;
    for (const uint64_t *w = words; !text && w < words + PAYLOAD_WORDS; w++) {
        text = explain_text_at(space, w[0], w[1], true);
        // A String is a pointer, a capacity and a length, in an order that has changed.
        if (!text && w[1] >= w[2] && w[1] <= 2 * w[2] + 1024)
            text = explain_text_at(space, w[0], w[2], false);
        if (!text && w[0] >= w[2] && w[0] <= 2 * w[2] + 1024)
            text = explain_text_at(space, w[1], w[2], false);
    }
    return text;
}

void explain_rust_panic(struct analysis *analysis)
{
    struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    const char *message = NULL;
    // A panic that may not unwind raises a second one; the outermost is the cause.
    for (int depth = 0; frame && frame->caller && depth < SEARCHED_FRAMES; depth++) {
        if (text_ends_with(stack_frame_function(frame), "panic_with_hook") &&
            text_starts_with(stack_frame_function(frame), "std::panicking::")) {
            const char *found = read_payload(analysis->space, &frame->caller->frame);
            message = found ? found : message;
            crash->kind = CRASH_PANIC;
            crash->summary = message ? arena_strdup(analysis->arena, message) : "it panicked";
        }
        frame = frame->caller;
    }
}
