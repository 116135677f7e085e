#include "tool/control/supervise/faults.h"

#include "tool/control/supervise/backtrace.h"
#include "tool/support/clock.h"
#include "tool/support/must.h"

#include <signal.h>
#include <stdlib.h>

enum {
    CALL_STOP_LIMIT = 2000,      // a handler that prints a long trace then runs at full speed
    CALLS_BEFORE_UNWINDING = 16, // of two stops each; few handlers that return make more
    HANDLER_FRAMES = 4096,
    HANDLER_STACK = 1 << 20,
    LARGEST_FRAME = 1 << 20,
    WITNESS_SIZE = 384, // of the interrupted stack, which a running handler leaves alone

    // A runtime may fault all day long, so the copies of the stack shrink as it goes.
    EARLY_FAULTS = 32,
    OVERFLOWED_STACK_COPY = 64 << 20,
    EARLY_STACK_COPY = 256 << 10,
    ROUTINE_STACK_COPY = 8 << 10,

    SPIN_SUSPECTED = 100,
    SPIN_CERTAIN = 1000,
};

static const double retry_time = 1; // seconds, from a handler's return to the same fault

bool is_fault_signal(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

void fault_record_free(struct fault_record *record)
{
    if (record) {
        free(record->stack);
        live_image_free(record->image);
    }
    free(record);
}

static void replace(struct fault_record **slot, struct fault_record *record)
{
    fault_record_free(*slot);
    *slot = record;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static size_t stack_copy_size(const struct fault_history *history, const struct fault *fault,
                              uint64_t sp)
{
    if (history->survived >= EARLY_FAULTS)
        return ROUTINE_STACK_COPY;
    bool overflowed =
        fault->has_address && !history->open_count && distance(fault->address, sp) < PAGE;
    return overflowed && !history->survived ? OVERFLOWED_STACK_COPY : EARLY_STACK_COPY;
}

static void copy_stack(struct fault_record *record, size_t size)
{
    uint8_t *copy = must(malloc(size));
    uint64_t address = record->sp - STACK_RED_ZONE;
    size_t got;
    while (!(got = live_read(record->thread.id, address, copy, size)) &&
           distance(address, record->sp) < LARGEST_FRAME)
        address = align_down(address, PAGE) + PAGE; // an overflow leaves sp below the stack
    record->stack_address = address;
    record->stack = must(realloc(copy, got + 1));
    record->stack_size = got;
}

struct fault_record *fault_record_take(const struct live_registers *registers, size_t stack_size)
{
    struct fault_record *record = must(calloc(1, sizeof *record));
    record->time = monotonic_seconds();
    record->pc = live_pc(registers);
    record->sp = live_sp(registers);
    live_thread_state(registers, &record->vectors, &record->thread);
    copy_stack(record, stack_size);
    return record;
}

static void close_innermost(struct fault_history *history, enum fault_fate fate)
{
    struct fault_record *record = history->open[--history->open_count];
    record->fate = fate;
    history->survived++;
    if (fate == FAULT_RETRIED) {
        history->retried_at = monotonic_seconds();
        replace(&history->retried, record);
        return;
    }
    if (!history->open_count && (fate == FAULT_ESCAPED || !record->fault.has_sender))
        replace(&history->diverted, record);
    else
        replace(&record, NULL);
}

struct handler_probe {
    bool is_running; // the kernel's frame for the handler is on the stack
    bool went_past;  // the stack leads past its place
    bool is_exact;   // a step without unwind rules can skip a frame
};

static struct handler_probe seek_handler(const struct fault_record *record,
                                         const struct live_registers *registers)
{
    const struct arch *arch = registers->arch;
    uint64_t top = record->frame + 2 * arch->word_size;
    struct handler_probe found = {.is_exact = true};
    struct backtrace trace;
    backtrace_open(&trace, registers, HANDLER_FRAMES);
    for (const struct frame *frame;
         !found.went_past && !found.is_running && (frame = backtrace_next(&trace));) {
        uint64_t sp = frame->registers.value[arch->sp];
        found.is_exact &= frame->trust == TRUST_CONTEXT || frame->trust == TRUST_CFI;
        found.went_past = sp > top;
        found.is_running = frame->trampoline && sp >= record->frame && sp <= top;
    }
    backtrace_close(&trace);
    return found;
}

static bool is_in_handler(const struct fault_record *record, const struct live_registers *registers)
{
    uint64_t sp = live_sp(registers), word = registers->arch->word_size;
    uint64_t base = record->alternate_stack;
    if (sp > record->frame + 2 * word) // returning pops up to two words
        return false;
    if (!base) // far below is another stack, unless the handler has a huge frame
        return sp + HANDLER_STACK >= record->frame || seek_handler(record, registers).is_running;
    // A handler may overflow its own stack, and the thread's may lie just below that.
    return sp >= base || base - sp < min_u64(HANDLER_STACK, distance(sp, record->sp));
}

static void close_escaped(struct fault_history *history, const struct live_registers *registers)
{
    while (history->open_count) {
        const struct fault_record *record = history->open[history->open_count - 1];
        if (!record->frame || is_in_handler(record, registers))
            return;
        close_innermost(history, FAULT_ESCAPED);
    }
}

static bool stack_has_changed(const struct fault_record *record)
{
    uint8_t now[WITNESS_SIZE];
    size_t size = min_u64(sizeof now, record->stack_size);
    return live_read(record->thread.id, record->stack_address, now, size) != size ||
           memcmp(now, record->stack, size) != 0;
}

// A running handler returns to the kernel's frame. If the stack leads past that place without one,
// the handler was left.
static bool was_left(const struct fault_history *history, const struct fault_record *record,
                     const struct live_registers *registers)
{
    struct handler_probe found = seek_handler(record, registers);
    if (found.is_running || (found.is_exact && found.went_past))
        return !found.is_running;
    return (found.went_past || !history->calls_to_follow) && !record->alternate_stack &&
           stack_has_changed(record);
}

void faults_settle(struct fault_history *history, const struct live_registers *registers)
{
    close_escaped(history, registers);
    // The thread may be in the handler of a later fault, which then stays open.
    while (history->open_count && history->open[0]->frame &&
           was_left(history, history->open[0], registers)) {
        struct fault_record *left = history->open[0];
        for (size_t i = 1; i < history->open_count; i++)
            history->open[i - 1] = history->open[i];
        left->fate = FAULT_ESCAPED;
        history->open_count--;
        history->survived++;
        replace(&history->diverted, left);
    }
}

// Compares a new fault with the one just retried.
static void notice_repeat(struct fault_history *history, struct fault_record *record)
{
    struct fault_record *last = history->retried;
    bool same = last && memcmp(&last->thread.registers, &record->thread.registers,
                               sizeof last->thread.registers) == 0;
    bool refaulted = same && !record->fault.has_sender && record->fault.signal != SIGTRAP &&
                     record->fault.signal != SIGSYS; // those two resume after the instruction
    history->repeats = refaulted ? history->repeats + 1 : 0;
    if (same && record->fault.has_sender) // raised by the handler, and held back until it returned
        record->fault = last->fault;
    // A handler often ends the process by resetting its signal and returning, so that this is the
    // same crash, seen later.
    record->is_retry = same && record->time - history->retried_at < retry_time;
    if (record->is_retry) {
        record->has_run_on = true;
        record->image = last->is_retry ? NULL : last->image;
        last->image = last->is_retry ? last->image : NULL;
    }
    replace(&history->retried, NULL);
}

struct fault_record *faults_at_signal(struct fault_history *history,
                                      const struct live_registers *registers)
{
    siginfo_t info;
    faults_settle(history, registers);
    if (history->open_count == NESTED_FAULT_LIMIT ||
        ptrace(PTRACE_GETSIGINFO, registers->tid, NULL, &info) != 0)
        return NULL;
    struct fault fault =
        fault_from_siginfo(arch_of_host(), (struct bytes){(const uint8_t *)&info, sizeof info});
    struct fault_record *record =
        fault_record_take(registers, stack_copy_size(history, &fault, live_sp(registers)));
    record->fault = fault;
    notice_repeat(history, record);
    history->open[history->open_count++] = record;
    history->calls_to_follow = CALL_STOP_LIMIT;
    history->entering_handler = true;
    return record;
}

// The kernel's frame tells where the alternate stack is.
static void find_alternate_stack(struct fault_record *record,
                                 const struct live_registers *registers)
{
    unsigned word = registers->arch->word_size;
    uint64_t stack = record->frame + registers->arch->syscalls.alternate_stack_offset; // a stack_t
    uint64_t base = live_read_word(registers, stack);
    uint64_t size = live_read_word(registers, stack + 2 * word);
    if (base < record->frame && record->frame - base < size)
        record->alternate_stack = base;
}

void faults_at_handler(struct fault_history *history, const struct live_registers *registers)
{
    history->entering_handler = false;
    struct fault_record *record = history->open[history->open_count - 1];
    if (live_sp(registers) != record->sp) {
        record->frame = live_sp(registers);
        record->has_run_on = true;
        find_alternate_stack(record, registers);
    } else if (record->fault.has_sender) { // ignored; otherwise there was no room for a frame
        close_innermost(history, FAULT_RETRIED);
    }
}

// Where sigreturn is about to take the thread.
static uint64_t resume_address(const struct live_registers *registers, enum call_kind call)
{
    const struct arch *arch = registers->arch;
    uint64_t context =
        live_sp(registers) + arch->signals.trampolines[call == CALL_OLD_SIGRETURN].context_offset;
    return live_read_word(registers,
                          context + arch->registers[arch->pc].context_slot * arch->word_size);
}

void faults_at_call(struct fault_history *history, const struct live_registers *registers)
{
    history->calls_to_follow -= history->calls_to_follow > 0;
    if (!live_call_is_ahead(registers) || live_call(registers) == CALL_NONE)
        return;
    if ((CALL_STOP_LIMIT - history->calls_to_follow) / 2 == CALLS_BEFORE_UNWINDING)
        faults_settle(history, registers);
    else
        close_escaped(history, registers);
    if (!history->open_count) {
        history->repeats = 0; // the thread got past the instruction
        return;
    }
    const struct fault_record *record = history->open[history->open_count - 1];
    enum call_kind call = live_call(registers);
    if ((call == CALL_SIGRETURN || call == CALL_OLD_SIGRETURN) &&
        live_sp(registers) >= record->frame) {
        uint64_t pc = resume_address(registers, call);
        close_innermost(history, !pc || pc == record->pc ? FAULT_RETRIED : FAULT_REDIRECTED);
    }
}

bool faults_need_calls(const struct fault_history *history)
{
    return (history->open_count && history->calls_to_follow) || history->repeats >= SPIN_SUSPECTED;
}

bool faults_are_spinning(const struct fault_history *history)
{
    return history->repeats >= SPIN_CERTAIN && history->open_count;
}

void faults_clear(struct fault_history *history)
{
    while (history->open_count)
        replace(&history->open[--history->open_count], NULL);
    replace(&history->retried, NULL);
    replace(&history->diverted, NULL);
    *history = (struct fault_history){0};
}
