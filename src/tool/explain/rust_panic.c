// A Rust panic's message. The standard library has no types in its debug info, but the frame that
// calls the panic hook begins with the payload: a &str, or a String that was formatted.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"

enum { PAYLOAD_WORDS = 3, MESSAGE_LIMIT = 2048, SEARCHED_FRAMES = 32 };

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

// The payload may follow a word of padding and, unoptimised, the closure's address.
static const char *read_payload(struct space *space, const struct frame *frame, bool may_be_string)
{
    uint64_t words[PAYLOAD_WORDS + 1] = {0}, size = space->arch->word_size;
    uint64_t at = frame->registers.value[space->arch->sp];
    for (size_t i = 0; i < COUNT(words) && at + size < frame->cfa; i++, at += size)
        space_read_word(space, at, &words[i]);

    const char *text = NULL;
    // A String is a pointer, a capacity and a length, in an order that has changed.
    for (const uint64_t *w = words; may_be_string && !text && w <= words + 1; w++) {
        uint64_t address = max_u64(w[0], w[1]), capacity = min_u64(w[0], w[1]);
        if (capacity >= w[2] && capacity <= 2 * w[2] + 1024)
            text = explain_text_at(space, address, w[2], false);
    }
    for (const uint64_t *w = words; !text && w <= words + 2; w++)
        text = explain_text_at(space, w[0], w[1], true);
    return text;
}

void explain_rust_panic(struct analysis *analysis)
{
    const struct snapshot *snapshot = analysis->space->snapshot;
    struct report_crash *crash = analysis->process->crash;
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
            message = read_payload(analysis->space, &frame->caller->frame, payload == PAYLOAD_TEXT);
        if (snapshot->is_panicking)
            break;
    }
    if (is_panic) {
        crash->kind = CRASH_PANIC;
        crash->summary = message ? arena_strdup(analysis->arena, message) : "it panicked";
    }
}
