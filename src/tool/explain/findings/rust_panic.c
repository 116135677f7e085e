// A Rust panic's message. The standard library has no types in its debug info, but the frame that
// calls the panic hook begins with the payload: a &str, or a String that was formatted.
#include "engine/base/text.h"
#include "tool/explain/explain.h"

enum { PAYLOAD_WORDS = 3, SEARCHED_FRAMES = 32 };

enum payload { PAYLOAD_UNKNOWN, PAYLOAD_STR, PAYLOAD_TEXT, PAYLOAD_OTHER };

// From the function that calls the hook. panic! leads to the panic handler, with text. Any other
// payload comes through begin_panic, whose name has its type only in debug info or a v0 symbol.
static enum payload payload_of(const struct stack_frame *frame)
{
    const char *name = frame->place ? frame->place->calls.items[0].function : NULL;
    if (text_contains(name, "panic_handler") || text_contains(name, "<alloc::string::String>"))
        return PAYLOAD_TEXT;
    if (text_contains(name, "<&str>"))
        return PAYLOAD_STR;
    return text_contains(name, "<") ? PAYLOAD_OTHER : PAYLOAD_UNKNOWN;
}

// The payload may follow one word of padding, and in unoptimised code a &str also a spilled
// argument. The frame holds nothing else that is text.
static const char *read_payload(struct space *space, const struct frame *frame,
                                enum payload payload)
{
    uint64_t words[PAYLOAD_WORDS + 1] = {0}, size = space->arch->word_size;
    uint64_t at = frame->registers.value[space->arch->sp];
    for (size_t i = 0; i < COUNT(words) && at + size < frame->cfa; i++, at += size)
        space_read_word(space, at, &words[i]);

    const char *text = NULL;
    // A String is a pointer, a capacity and a length, in an order that has changed.
    for (const uint64_t *w = words; payload == PAYLOAD_TEXT && !text && w <= words + 1; w++) {
        uint64_t address = max_u64(w[0], w[1]), capacity = min_u64(w[0], w[1]);
        if (capacity >= w[2] && capacity <= 2 * w[2] + 1024)
            text = explain_text_at(space, address, w[2], false);
    }
    for (const uint64_t *w = words; !text && w <= words + 1 + (payload == PAYLOAD_STR); w++)
        text = explain_text_at(space, w[0], w[1], true);
    return text;
}

static void explain_rust_panic(struct analysis *analysis)
{
    const struct snapshot *snapshot = analysis->space->snapshot;
    const struct stack_frame *frame = analysis_fault_frame(analysis);
    const char *message = snapshot->panic_message;
    bool is_panic = message != NULL;
    // A panic that may not unwind raises a second one; the outermost is the cause.
    for (int depth = 0; frame && frame->caller && depth < SEARCHED_FRAMES;
         depth++, frame = frame->caller) {
        if (!text_ends_with(stack_frame_function(frame), "panic_with_hook") ||
            !text_starts_with(stack_frame_function(frame), "std::panicking::"))
            continue;
        enum payload payload = payload_of(frame->caller);
        is_panic = true;
        if (payload == PAYLOAD_OTHER)
            message = NULL;
        else if (!snapshot->panic_message)
            message = read_payload(analysis->space, &frame->caller->frame, payload);
        if (snapshot->is_panicking)
            break;
    }
    if (is_panic && message)
        CONCLUDE(analysis, CRASH_PANIC, "rust-panic", "{text}", message);
    else if (is_panic)
        CONCLUDE(analysis, CRASH_PANIC, "panicked", "it panicked");
}

const struct explainer rust_panic_explainer = {.order = 30, .explain = explain_rust_panic};
