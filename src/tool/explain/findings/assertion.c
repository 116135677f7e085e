// The words of a failed check that its library printed and did not keep. They are worked out from
// the arguments of the call that reported it.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"

#include <signal.h>

enum { SEARCHED_FRAMES = 10, TEXT_LIMIT = 2048, FRAME_WORDS = 256, SHORTEST_CLUE = 4 };

// The registers of x86-64 that hold a call's arguments, in order.
static const uint8_t argument_registers[] = {5, 4, 1, 2, 8, 9};

static const char *text_at(struct analysis *a, uint64_t address)
{
    return memory_read_string(&a->space->memory, a->space->arena, address, TEXT_LIMIT);
}

static bool constant(struct analysis *a, const struct stack_frame *callee, size_t index,
                     uint64_t *out)
{
    return index < COUNT(argument_registers) &&
           explain_constant_argument(a, callee->caller, argument_registers[index], out);
}

static const char *constant_text(struct analysis *a, const struct stack_frame *callee, size_t index)
{
    uint64_t address;
    return constant(a, callee, index, &address) ? text_at(a, address) : NULL;
}

// libc++ gives one finished text, or a format with constant texts and a line number.
static const char *constant_printf(struct analysis *a, const struct stack_frame *callee)
{
    const char *format = constant_text(a, callee, 0);
    struct writer out = writer_to_arena(a->space->arena);
    uint64_t value;
    if (!format)
        return NULL;
    for (size_t index = 1; *format; format++) {
        if (*format != '%')
            writer_put(&out, format, 1);
        else if (!*++format || !strchr("sdu", *format) || !constant(a, callee, index++, &value))
            return NULL;
        else if (*format == 's')
            writer_puts(&out, text_at(a, value) ?: "?");
        else
            writer_printf(&out, "%lu", value);
    }
    const char *text = writer_text(&out);
    return arena_strndup(a->space->arena, text, out.length - text_ends_with(text, "\n"));
}

// Before version 15, the argument is a struct: a file, a line, a condition and a message.
static const char *old_libcxx_text(struct analysis *a, const struct stack_frame *callee)
{
    uint64_t info, file, line, condition, message;
    if (!explain_argument(a, callee->caller, 2, argument_registers[0], &info) ||
        !space_read_word(a->space, info, &file) ||
        !memory_read_uint(&a->space->memory, info + 8, 4, &line) ||
        !space_read_word(a->space, info + 16, &condition) ||
        !space_read_word(a->space, info + 24, &message) || !text_at(a, file) ||
        !text_at(a, condition) || !text_at(a, message))
        return NULL;
    return arena_printf(a->space->arena, "%s:%lu: assertion %s failed: %s", text_at(a, file), line,
                        text_at(a, condition), text_at(a, message));
}

static const struct message *assertion_of(struct analysis *a, const struct stack_frame *frame)
{
    const char *name = stack_frame_function(frame);
    const char *condition = text_equal(name, "__assert_fail") ? constant_text(a, frame, 0)
                            : text_equal(name, "std::__glibcxx_assert_fail")
                                ? constant_text(a, frame, 3)
                                : NULL;
    const char *words = text_ends_with(name, "::__libcpp_verbose_abort") ? constant_printf(a, frame)
                        : text_ends_with(name, "::__libcpp_abort_debug_function")
                            ? old_libcxx_text(a, frame)
                            : NULL;
    return condition ? cause_failed_assertion(a->arena, NULL, condition)
           : words   ? MESSAGE(a->arena, "libcxx-assertion-failed", "{text}", words)
                     : NULL;
}

// GLib stops inside the function that formatted the message, which still holds it. It is known by
// the words that it starts with.
static const char *formatted_in(struct analysis *a, const struct stack_frame *frame,
                                const char *format)
{
    size_t clue = strcspn(format, "%");
    uint64_t sp = frame->frame.registers.value[a->space->arch->sp], value;
    for (uint64_t i = 0; clue >= SHORTEST_CLUE && i < MAX_REGISTERS + FRAME_WORDS; i++) {
        uint64_t slot = sp + (i - MAX_REGISTERS) * 8;
        bool is_known = i < MAX_REGISTERS
                            ? registers_get(&frame->frame.registers, i, &value)
                            : slot < frame->frame.cfa && space_read_word(a->space, slot, &value);
        const char *text = is_known && !space_module_at(a->space, value) ? text_at(a, value) : NULL;
        if (text && strncmp(text, format, clue) == 0)
            return text;
    }
    return NULL;
}

// g_error, and a warning that G_DEBUG made fatal.
static const struct message *glib_error_of(struct analysis *a, const struct stack_frame *frame)
{
    const char *name = stack_frame_function(frame), *text = NULL;
    bool is_plain = text_equal(name, "g_log");
    if (!is_plain && !text_equal(name, "g_log_structured_standard"))
        return NULL;
    const char *format = constant_text(a, frame, is_plain ? 2 : 5);
    for (const struct stack_frame *inner = analysis_fault_frame(a);
         format && !text && inner != frame->caller; inner = inner->caller)
        text = strchr(format, '%') ? formatted_in(a, inner, format) : format;
    return MESSAGE(
        a->arena, "glib-fatal-message",
        "GLib stopped it at a fatal message{?: {text}}{?, whose format is {format:text}}", text,
        text ? NULL : format);
}

// Its faster modes of hardening keep no text.
static void explain_libcxx_trap(struct analysis *a, const struct place *place)
{
    const struct source_call *call = place ? place->calls.items : NULL;
    if (!call || !text_starts_with(call->function, "std::__1::") ||
        text_contains(call->function, "unreachable"))
        return;
    a->process->crash->summary =
        MESSAGE(a->arena, "libcxx-check-trapped", "a check of libc++ failed in {place:message}",
                call_place(a->arena, call));
    analysis_advise(a, NO_MODULE, PHRASE("to-see-check", "to see the check's own words"),
                    PHRASE("harden-for-debugging",
                           "build with -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_DEBUG"));
}

static void explain_assertion(struct analysis *a)
{
    struct report_crash *crash = a->process->crash;
    bool is_unworded = crash->kind == CRASH_ASSERTION && !text_contains(crash->abort_message, "`");
    bool is_stop = a->fault.signal == SIGTRAP || crash->kind == CRASH_ABORT;
    const struct stack_frame *frame = analysis_fault_frame(a);
    if (message_is(crash->summary, "compiler-trap"))
        explain_libcxx_trap(a, frame->place);
    if ((!is_unworded && !is_stop) || a->space->arch != &arch_x86_64)
        return;
    for (int depth = 0; frame->caller && depth < SEARCHED_FRAMES; depth++, frame = frame->caller)
        crash->summary =
            (is_unworded ? assertion_of(a, frame) : glib_error_of(a, frame)) ?: crash->summary;
}

const struct explainer assertion_explainer = {.order = 20, .explain = explain_assertion};
