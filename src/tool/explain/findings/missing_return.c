// A C++ function that should return a value, and reached its end without. The compiler may assume
// that this never happens: it drops the test of a last loop, or the function's last instructions.
#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/label.h"
#include "engine/module/names.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/function_body.h"
#include "tool/explain/root_cause.h"

#include <signal.h>

enum {
    WRITTEN_FRAMES = 3,
    SEARCHED_FRAMES = 16,
    SEARCHED_WORDS = 64,
    RECENT_CALLS = 8,
    SMALL_DEBUG_INFO = 4 << 20,
};

// How a function's code ends, if it has no way back to its caller.
struct code_ending {
    bool never_returns;
    bool has_trap;
    bool is_open; // its last instruction leads on to whatever follows
    uint64_t end;
};

static bool owes_value(struct die function)
{
    return die_exists(function) && function.unit->language == LANGUAGE_CPP &&
           die_exists(die_type(function)) && !text_equal(die_name(function), "main");
}

static bool is_cold_part(struct space *space, uint64_t address)
{
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    return module && module_symbol_at(module, address, &symbol) &&
           text_contains(symbol.name, ".cold");
}

static struct code_ending ending_of(struct space *space, uint64_t address)
{
    struct code_ending ending = {0};
    struct code_scan scan = code_scan_start(space, address);
    while (code_scan_next(&scan)) {
        const struct instruction *in = &scan.instruction;
        bool leaves = (in->does == DOES_JUMP || in->does == DOES_BRANCH) &&
                      (in->target < scan.start || in->target > scan.end) &&
                      !is_cold_part(space, in->target);
        if (in->does == DOES_RETURN || leaves)
            return (struct code_ending){0};
        ending.has_trap |= in->does == DOES_TRAP;
        ending.is_open |= in->does != DOES_CALL && in->target == scan.end;
        if (scan.at + in->length == scan.end)
            ending.is_open |= in->does != DOES_JUMP && in->does != DOES_TRAP;
    }
    ending.never_returns = code_scan_is_whole(&scan);
    ending.end = scan.end;
    return ending;
}

static bool say(struct analysis *a, struct die function, const struct message *evidence,
                bool is_unsure)
{
    struct source_position position = dwarf_declared_position(function);
    const char *name = name_of_die(a->space->arena, function);
    name = name ? label_of_name(a->space->arena, name, LABEL_SHORT) : NULL;
    root_cause_add(
        a, (struct root_cause){
               .cause = MESSAGE(a->arena, "missing-return",
                                "{function:name=a function}{? ({file}:{line})} should return a "
                                "value, but can reach its end without a return "
                                "statement" MAY_BE_THE_CAUSE,
                                name, position.file ? path_base_name(position.file) : NULL,
                                position.line, is_unsure),
               .evidence = evidence,
               .remedy = PHRASE("add-return", "return a value on every path, and build with "
                                              "-Werror=return-type to find the others"),
               .is_unsure = is_unsure});
    return true;
}

// A loop that never ends reads on until its memory does.
static bool ran_off_mapping(const struct analysis *a)
{
    enum { LONGEST_STRIDE = 256 };
    const struct snapshot *snapshot = a->space->snapshot;
    uint64_t page = align_down(a->fault.address, PAGE);
    const struct mapping *before = snapshot_mapping_at(snapshot, page - 1);
    return a->fault.signal == SIGSEGV && a->fault.has_address && before && before->end == page &&
           before->access && a->fault.address - page < LONGEST_STRIDE;
}

static bool explain_call(struct analysis *a, const struct stack_frame *frame,
                         const struct source_call *call)
{
    struct die function = call->scopes[0];
    struct code_ending ending = ending_of(a->space, frame->place->entry);
    bool is_innermost = frame == analysis_fault_frame(a) && call == frame->place->calls.items;
    struct instruction in;
    bool is_at_trap = is_innermost && a->fault.signal == SIGILL &&
                      explain_decode(a->space, frame->frame.pc, &in) && in.does == DOES_TRAP;
    bool has_no_exit = ending.never_returns && !ending.has_trap;
    bool ran_off = ran_off_mapping(a) && dwarf_is_optimised(frame->place->function);
    if (!is_at_trap && !has_no_exit && !ran_off)
        return false;
    const struct message *dropped =
        PHRASE("loop-test-dropped", "  the compiler took that to be impossible, and dropped the "
                                    "test that ends its last loop");
    struct function_body body;
    if (!function_body_read(a, function, frame->place->address, &body))
        return has_no_exit && ran_off && !ending.is_open && say(a, function, dropped, true);
    if (!body.can_run_off)
        return false;
    unsigned line = call->position.line;
    if (is_at_trap) // it gets the line of the last statement, the brace or the function's head
        return (line >= body.last_statement_line ||
                line <= dwarf_declared_position(function).line) &&
               (frame->frame.pc + in.length == ending.end || !dwarf_is_optimised(function) ||
                line == body.closing_line) &&
               say(a, function,
                   PHRASE("trap-at-end", "  the compiler put a trap there, which it reached"),
                   false);
    if (body.ends_with_loop && line >= body.last_statement_line)
        return say(a, function, dropped, !has_no_exit || body.tests_a_flag);
    // There it destroys its variables a second time, or resumes an exception that never was.
    enum crash_kind kind = a->process->crash->kind;
    bool resumes = kind != CRASH_UNCAUGHT_EXCEPTION &&
                   analysis_pass_through(a, (const char *const[]){"_Unwind_Resume", NULL});
    bool is_at_brace = line == body.closing_line && line > body.last_statement_line;
    return has_no_exit && (resumes || is_at_brace || kind == CRASH_DOUBLE_FREE) &&
           say(a, function,
               PHRASE("ran-into-cleanup",
                      "  it has no return instruction, and ran on into its code for exceptions"),
               !resumes && !(is_at_brace && kind == CRASH_DOUBLE_FREE));
}

// A direct call that went to a function with an open end, or the null die.
static struct die open_callee(struct space *space, uint64_t return_address, uint64_t *end)
{
    uint64_t callee = callee_before(space, return_address);
    struct module *module = space_module_at(space, callee);
    if (!module || module_is_system(module))
        return (struct die){0};
    struct code_ending ending = ending_of(space, callee);
    *end = ending.end;
    return ending.never_returns && ending.is_open ? module_function_at(module, callee)
                                                  : (struct die){0};
}

static bool is_on_stack(const struct analysis *a, struct die function)
{
    for (size_t i = 0; i < min_u64(a->stacks[0].frames.count, 4 * SEARCHED_FRAMES); i++) {
        const struct stack_frame *frame = a->stacks[0].frames.items[i];
        if (frame->place && die_same(frame->place->function, function) &&
            (i == 0 || frame->frame.trust == TRUST_CFI))
            return true;
    }
    return false;
}

// A function that was called and cannot return is still running, unless it ran into the next one.
static bool explain_return_address(struct analysis *a, uint64_t return_address)
{
    uint64_t end = 0;
    struct die function = open_callee(a->space, return_address, &end);
    struct function_body body;
    if (!owes_value(function) || is_on_stack(a, function))
        return false;
    bool has_source = function_body_read(a, function, end - 1, &body);
    return (!has_source || body.can_run_off) &&
           say(a, function,
               MESSAGE(a->arena, "ran-into-next-function",
                       "  it has no return instruction, so it ran on into the code at {address}",
                       end),
               !has_source);
}

// What such a function left on the stack makes the next one's caller wrong, or its return.
static bool explain_fall(struct analysis *a)
{
    const struct stack_frame *frame = analysis_fault_frame(a);
    const struct arch *arch = a->space->arch;
    for (int depth = 0; frame && depth < SEARCHED_FRAMES; depth++, frame = frame->caller) {
        const struct stack_frame *caller = frame->caller;
        bool is_lost = caller ? caller->frame.is_broken || caller->frame.trust >= TRUST_PROLOGUE ||
                                    !frame->place || !caller->place
                              : a->stacks[0].stop != STOP_OUTERMOST || frame_written_call(frame);
        uint64_t value, start = frame->frame.cfa && frame->place
                                    ? frame->frame.cfa - arch->word_size
                                    : frame->frame.registers.value[arch->sp];
        bool is_misled = !is_lost && caller && !frame->entered_by_caller && frame->place->entry &&
                         !module_is_system(caller->place->module) &&
                         callee_before(a->space, caller->frame.pc) != frame->place->entry;
        if (is_misled && explain_return_address(a, caller->frame.pc))
            return true;
        for (uint64_t i = 0; is_lost && i < SEARCHED_WORDS; i++)
            if (space_read_word(a->space, start + i * arch->word_size, &value) &&
                explain_return_address(a, value))
                return true;
        if (is_lost)
            break;
    }
    return false;
}

// Unoptimised, GCC before 13 returns all the same, with whatever lay in the result's place.
static void explain_junk_result(struct analysis *a, const struct stack_frame *frame)
{
    struct module *module = frame->place->module;
    struct die caller = frame->place->function;
    uint64_t callees[RECENT_CALLS], pc = frame_lookup_address(&frame->frame);
    size_t count = 0;
    if (!die_exists(caller) || caller.unit->language != LANGUAGE_CPP ||
        dwarf_is_optimised(caller) ||
        caller.unit->dwarf->sections[DEBUG_INFO].whole.size > SMALL_DEBUG_INFO)
        return;
    for (struct code_scan scan = code_scan_start(a->space, pc);
         code_scan_next(&scan) && scan.at + scan.instruction.length <= pc;)
        if (scan.instruction.does == DOES_CALL && scan.instruction.target)
            callees[count++ % RECENT_CALLS] = scan.instruction.target;
    for (size_t i = 0; i < min_u64(count, RECENT_CALLS); i++) {
        struct symbol symbol;
        if (!module_symbol_at(module, callees[i], &symbol) || symbol.binding == STB_WEAK)
            continue; // templates are many, and mostly a library's
        struct die function = module_function_at(module, callees[i]);
        struct die type = type_resolve(die_type(function));
        struct function_body body;
        if (owes_value(function) && (type_is_record(type) || type_is_pointer(type)) &&
            function_body_read(a, function, callees[i], &body) && body.can_run_off &&
            !body.has_return) {
            say(a, function,
                MESSAGE(a->arena, "result-never-set",
                        "  {caller:name=a function} called it, and got a result that was never set",
                        analysis_frame_label(a, frame)),
                true);
            return;
        }
    }
}

static void explain_missing_return(struct analysis *a)
{
    const struct stack_frame *frames[WRITTEN_FRAMES];
    if (!root_cause_is_wanted(a) || a->space->arch == &arch_aarch64 || explain_fall(a))
        return;
    size_t count = written_frames(a, frames, COUNT(frames));
    for (size_t i = 0; i < count; i++)
        vector_for_each (call, &frames[i]->place->calls)
            if (call->scope_count && owes_value(call->scopes[0]) &&
                call_is_written(frames[i]->place, call) && explain_call(a, frames[i], call))
                return;
    for (size_t i = 0; i < min_u64(count, 2) && a->process->crash->kind != CRASH_ASSERTION; i++)
        explain_junk_result(a, frames[i]);
}

const struct explainer missing_return_explainer = {.order = 110, .explain = explain_missing_return};
