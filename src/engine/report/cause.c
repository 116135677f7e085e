#include "engine/report/cause.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/unwind/guess.h"
#include "engine/unwind/probe.h"

#include <signal.h>

enum {
    STACK_PROBE = 64 << 10, // runtimes touch the stack this far ahead
    STACK_GAP = 1 << 20,
    GUARD_SIZE = 16 * PAGE,
    LARGEST_FRAME = 64 << 20,
    NAMED_IN_CYCLE = 4,
};

// Values of si_code that not every C library's headers have.
enum {
    CODE_PROTECTION_KEY = 4, // SEGV_PKUERR
    CODE_EARLIER_TAG = 8,    // SEGV_MTEAERR
    CODE_TAG = 9,            // SEGV_MTESERR
    CODE_CONTROL_FLOW = 10,  // SEGV_CPERR
    CODE_SECCOMP = 1,        // SYS_SECCOMP
};

// The fault is at the foot of the frame being built, in no usable memory, just under the stack.
static bool is_stack_overflow(const struct analysis *a, const struct frame *frame)
{
    const struct snapshot *snapshot = a->space->snapshot;
    uint64_t sp = frame->registers.value[a->space->arch->sp];
    // With no stack left to run a handler on, the kernel kills the process and gives no address.
    uint64_t address = a->fault.has_address ? a->fault.address : sp - STACK_RED_ZONE;
    const struct mapping *at = snapshot_mapping_at(snapshot, address);
    if ((!a->fault.has_address && at && at->access & MAY_WRITE) || address < NULL_PAGES ||
        address + STACK_PROBE + PAGE < sp || address >= max_u64(frame->cfa, sp + PAGE))
        return false;
    const struct mapping *above = snapshot_mapping_at(snapshot, frame->cfa);
    if (above && above->access & MAY_WRITE && above->start > address)
        return true;
    vector_for_each (mapping, &snapshot->mappings)
        if (mapping->end > address && mapping->access & MAY_WRITE)
            return mapping->start <= address ? address - mapping->start < GUARD_SIZE
                                             : mapping->start - address < STACK_GAP;
    return false;
}

// A large frame may step over the guard, into other memory. The fault then comes later, when it or
// a callee fills its variables up to the guard. Returns the frame that overflowed, or NULL.
static const struct stack_frame *overflowed_frame(const struct analysis *a,
                                                  const struct stack_frame *frame)
{
    enum { SEARCHED_FRAMES = 8 };
    if (is_stack_overflow(a, &frame->frame))
        return frame;
    uint64_t address = a->fault.address;
    for (int depth = 0; depth < SEARCHED_FRAMES && (frame = frame->caller); depth++) {
        const struct mapping *stack = snapshot_mapping_at(a->space->snapshot, frame->frame.cfa);
        uint64_t sp = frame->frame.registers.value[a->space->arch->sp];
        // From glibc 2.42 on, the guard may be a part of the stack's own mapping.
        bool is_guard = stack && (address < stack->start
                                      ? stack->start - address <= GUARD_SIZE || address % PAGE == 0
                                      : address < frame->frame.cfa && stack->access & MAY_WRITE &&
                                            !stack->path);
        if (a->fault.has_address && frame->caller && frame->caller->frame.trust == TRUST_CFI &&
            !frame->frame.trampoline && address >= sp && is_guard &&
            frame->frame.cfa - sp < LARGEST_FRAME)
            return frame;
    }
    return NULL;
}

static void describe_recursion(struct analysis *a, const struct report_thread *thread,
                               const struct report_cycle *cycle)
{
    const char *names[NAMED_IN_CYCLE + 1];
    size_t count = 0;
    bool all_named = true, has_own = false;
    for (size_t i = cycle->start; i < cycle->start + cycle->length; i++)
        has_own |= !report_frame_is_library(a->process, &thread->frames.items[i]);
    for (size_t i = cycle->start + cycle->length; i-- > cycle->start && count <= NAMED_IN_CYCLE;) {
        const struct report_frame *frame = &thread->frames.items[i];
        const char *name = report_frame_label(a->space->arena, frame, LABEL_SHORT);
        if (has_own && report_frame_owner(a->process, frame) == OWNER_STANDARD)
            continue; // such as std::function's
        size_t seen = 0;
        while (seen < count && !text_equal(names[seen], name))
            seen++;
        all_named &= name != NULL;
        if (name && seen == count)
            names[count++] = name;
    }
    const struct report_module *module =
        report_frame_module(a->process, &thread->frames.items[cycle->start]);
    const text_list functions = {.items = names, .count = count};
    if (all_named && count <= NAMED_IN_CYCLE)
        CONCLUDE(a, CRASH_STACK_OVERFLOW, "recursion",
                 "{functions:name} {calls itself|call each other} {times:count} times", &functions,
                 cycle->count);
    else
        CONCLUDE(a, CRASH_STACK_OVERFLOW, "recursion-in-module",
                 "a cycle of {frames:count} frame{|s} in {file=generated code} repeats "
                 "{times:count} times",
                 cycle->length, module ? path_base_name(module->path) : NULL, cycle->count);

    const struct report_frame *top = &thread->frames.items[a->process->crash->frame];
    const struct report_module *last = report_frame_module(a->process, top);
    for (size_t i = cycle->start; last && i < cycle->start + cycle->length; i++)
        last = thread->frames.items[i].module_index == top->module_index ? NULL : last;
    if (last)
        ADD_DETAIL(a, "stack-ran-out-in-library",
                   "{file} is not at fault: the stack only happened to run out there",
                   path_base_name(last->path));
}

// For a recursion that has no period: the function that recurs most, or NULL.
static const char *commonest_function(struct analysis *a, const struct report_thread *thread)
{
    struct map counts = {0};
    const struct report_frame *commonest = NULL;
    uintptr_t most = LEAST_FOLDED_FRAMES;
    vector_for_each (frame, &thread->frames) {
        uint64_t key = frame->function ? hash_text(HASH_START, frame->function) : 0;
        uintptr_t count = (uintptr_t)map_get(&counts, key) + 1;
        if (key && map_put(a->space->arena, &counts, key, (void *)count) && count > most) {
            most = count;
            commonest = frame;
        }
    }
    return commonest ? report_frame_label(a->space->arena, commonest, LABEL_SHORT) : NULL;
}

static void describe_stack_overflow(struct analysis *a, const struct stack_frame *frame)
{
    const struct report_thread *thread = &a->process->threads.items[0];
    const struct report_cycle *cycle = report_longest_cycle(thread);
    uint64_t size = frame->frame.cfa - probe_final_sp(a->space, &frame->frame);
    size_t depth = report_frame_number(thread, thread->frames.count);
    if (cycle && cycle->length * cycle->count * 4 >= depth)
        describe_recursion(a, thread, cycle);
    else if (frame->frame.cfa && size >= STACK_PROBE)
        CONCLUDE(
            a, CRASH_STACK_OVERFLOW, "frame-too-large",
            "{function:name=one function} needs {size:count} bytes of stack, more than is left",
            analysis_frame_label(a, frame), size);
    else
        CONCLUDE(a, CRASH_STACK_OVERFLOW, "stack-exhausted",
                 "the stack ran out at a depth of {depth:count} frames{?, in a recursion through "
                 "{function:name}}",
                 depth, commonest_function(a, thread));
}

// `needed` is MAY_WRITE or MAY_EXECUTE.
static const struct message *describe_address(struct analysis *a, uint64_t address, unsigned needed)
{
    const struct mapping *mapping = snapshot_mapping_at(a->space->snapshot, address);
    if (!mapping)
        return PHRASE("address-unmapped", "where nothing is mapped");
    const char *owner = mapping->path ? path_base_name(mapping->path) : NULL;
    bool is_module = space_module_at(a->space, address); // a data file's name is private
    // A page that MADV_GUARD_INSTALL has closed keeps the permissions of its mapping.
    bool is_closed = mapping->access == 0 || (a->fault.signal == SIGSEGV && a->fault.has_code &&
                                              a->fault.code == SEGV_MAPERR);
    const struct message *why =
        is_closed                           ? PHRASE("memory-inaccessible", "allows no access")
        : mapping->access == ACCESS_UNKNOWN ? PHRASE("memory-refused", "refused it")
        : mapping->access & needed          ? PHRASE("memory-refused-though-allowed",
                                                     "refused it, although its permissions allow it")
        : needed == MAY_WRITE               ? PHRASE("memory-read-only", "is read-only")
                                            : PHRASE("memory-not-executable", "is not executable");
    return MESSAGE(a->arena, "address-protected",
                   "in memory{? of {file}}{? of {mapping:text}} that {why:message}",
                   is_module ? owner : NULL, is_module ? NULL : owner, why);
}

const struct message *cause_why_refused(struct analysis *a)
{
    int code = a->fault.has_code ? a->fault.code : SEGV_MAPERR;
    return code == CODE_PROTECTION_KEY ? PHRASE("protection-key", "which a protection key forbids")
           : code == CODE_TAG
               ? PHRASE("wrong-memory-tag", "through a pointer with the wrong memory tag")
               : describe_address(a, a->fault.address, MAY_WRITE);
}

static void describe_bad_address(struct analysis *a)
{
    CONCLUDE(a, CRASH_BAD_ACCESS, "bad-address", "access at {address}, {why:message}",
             a->fault.address, cause_why_refused(a));
}

// The frame's caller, unless that made a direct call to a function which then jumped away.
static const struct message *jumper(struct analysis *a, const struct stack_frame *frame)
{
    struct call call;
    const char *name = analysis_frame_label(a, frame->caller);
    if (frame->caller && call_before(a->space, frame->caller->frame.pc, &call) == CALL_PRESENT &&
        call.direct && call.target != frame->frame.pc) {
        const struct place *called = space_place(a->space, call.target);
        const char *callee = called ? called->calls.items[called->calls.count - 1].function : NULL;
        if (!callee)
            return MESSAGE(a->arena, "unnamed-callee", "a function that {caller:name=it} called",
                           name);
        name = callee;
    }
    return MESSAGE(a->arena, "jumping-function", "{function:name=it}", name);
}

static void describe_bad_jump(struct analysis *a, const struct stack_frame *frame)
{
    uint64_t pc = frame->frame.pc;
    unsigned link = a->space->arch->link_register;
    if (frame_was_returned_to(a->space, &frame->frame))
        CONCLUDE(a, CRASH_STACK_SMASH, "bad-return",
                 "a function returned to {address}: its return address was overwritten",
                 link == NO_REGISTER ? pc : frame->frame.registers.value[link]);
    else if (pc == 0)
        CONCLUDE(a, CRASH_BAD_JUMP, "null-call",
                 "{who:message} called through a NULL function pointer", jumper(a, frame));
    else
        CONCLUDE(a, CRASH_BAD_JUMP, "bad-jump", "{who:message} jumped to {address}, {why:message}",
                 jumper(a, frame), pc,
                 space_is_executable(a->space, pc)
                     ? PHRASE("inside-instruction", "which is in the middle of an instruction")
                     : describe_address(a, pc, MAY_EXECUTE));
}

static bool is_at_return(struct space *space, uint64_t pc)
{
    uint8_t code[4];
    return space->arch->is_return(
        (struct bytes){code, space->memory.read(&space->memory, pc, code, sizeof code)});
}

static void describe_access(struct analysis *a, const struct stack_frame *frame)
{
    uint64_t address = a->fault.address;
    if (frame && !space_is_executable(a->space, frame->frame.pc) &&
        (!a->fault.has_address || address == frame->frame.pc))
        describe_bad_jump(a, frame);
    else if (frame && frame->caller && frame->caller->frame.is_broken &&
             is_at_return(a->space, frame->frame.pc))
        CONCLUDE(a, CRASH_STACK_SMASH, "return-address-overwritten",
                 "the return address of {function:name=a function} was overwritten with {address}",
                 analysis_frame_label(a, frame), frame->caller->frame.pc);
    else if (frame && overflowed_frame(a, frame))
        describe_stack_overflow(a, overflowed_frame(a, frame));
    else if (a->fault.has_address && address < NULL_PAGES)
        CONCLUDE(a, CRASH_NULL_DEREFERENCE, "null-address",
                 "access at {address}, through a NULL pointer", address);
    else if (a->fault.has_address)
        describe_bad_address(a);
    else if (a->fault_frame && !a->stacks[0].frames.items[a->fault_frame - 1]->frame.trampoline)
        CONCLUDE(a, CRASH_NULL_DEREFERENCE, "go-nil-dereference",
                 "nil pointer dereference, which became a panic");
    else if (!a->fault.has_code && !a->fault_frame)
        CONCLUDE(a, CRASH_BAD_ACCESS, "access-address-unrecorded",
                 "an access failed; this core does not record the address");
    else
        CONCLUDE(a, CRASH_BAD_ACCESS, "invalid-or-misaligned-address",
                 "access through an invalid or misaligned address");
}

// The mappings do not explain these. False for a fault that they may explain.
static bool describe_protection(struct analysis *a, struct report_crash *crash)
{
    int code = a->fault.has_code ? a->fault.code : SEGV_MAPERR;
    if (code == SEGV_MAPERR || code == SEGV_ACCERR || code == SI_KERNEL)
        return false;
    if (code == CODE_PROTECTION_KEY || code == CODE_TAG)
        describe_bad_address(a);
    else if (code == CODE_EARLIER_TAG)
        CONCLUDE(a, CRASH_BAD_ACCESS, "earlier-wrong-memory-tag",
                 "an earlier access had the wrong memory tag; the stack shows only where that was "
                 "noticed");
    else if (code == CODE_CONTROL_FLOW)
        CONCLUDE(a, CRASH_BAD_JUMP, "control-flow-protection",
                 "control-flow protection refused a return or a jump");
    else
        CONCLUDE(a, CRASH_OTHER, "unknown-segv-code",
                 "it got SIGSEGV with the code {code:number}, which is not known", code);
    crash->has_address = code == CODE_PROTECTION_KEY || code == CODE_TAG;
    return true;
}

static void describe_bus_error(struct analysis *a)
{
    uint64_t address = a->fault.address;
    const struct mapping *mapping =
        a->fault.has_address ? snapshot_mapping_at(a->space->snapshot, address) : NULL;
    const struct stack_frame *frame = analysis_fault_frame(a);
    bool is_misaligned = a->fault.has_code && a->fault.code == BUS_ADRALN;
    if (is_misaligned && frame && a->fault.has_address && address == frame->frame.pc)
        describe_bad_jump(a, frame); // AArch64 checks the pc's alignment before its mapping
    else if (is_misaligned)
        CONCLUDE(a, CRASH_BUS_ERROR, "misaligned-access", "misaligned access");
    else if (a->fault.has_code &&
             (a->fault.code == BUS_MCEERR_AR || a->fault.code == BUS_MCEERR_AO))
        CONCLUDE(a, CRASH_BUS_ERROR, "memory-failure", "the machine's memory failed at {address}",
                 address);
    else if (mapping && mapping->path)
        CONCLUDE(a, CRASH_BUS_ERROR, "mapped-file-too-short",
                 "byte {offset:text} of the mapped file {path:text} is not there: the file is "
                 "shorter, or its disk is full or failing",
                 mapping->file_offset + (address - mapping->start), mapping->path);
    else
        CONCLUDE(a, CRASH_BUS_ERROR, "invalid-address", "access through an invalid address");
}

static const struct message *arithmetic_problem(const struct fault *fault)
{
    const struct message *const problems[] = {
        [FPE_INTDIV] = PHRASE("bad-integer-division",
                              "integer division by zero, or with a result that is too large"),
        [FPE_INTOVF] = PHRASE("integer-overflow", "integer overflow"),
        [FPE_FLTDIV] = PHRASE("float-division-by-zero", "floating-point division by zero"),
        [FPE_FLTOVF] = PHRASE("float-overflow", "floating-point overflow"),
        [FPE_FLTUND] = PHRASE("float-underflow", "floating-point underflow"),
        [FPE_FLTRES] = PHRASE("float-inexact", "inexact floating-point result"),
        [FPE_FLTINV] = PHRASE("float-invalid", "invalid floating-point operation"),
    };
    bool is_known = fault->has_code && fault->code > 0 && (size_t)fault->code < COUNT(problems);
    return is_known ? problems[fault->code]
                    : PHRASE("arithmetic-trap", "division by zero, or a floating-point trap");
}

const char *cause_trap_message(struct analysis *a)
{
    const struct stack_frame *frame = analysis_fault_frame(a);
    const char *name = frame && frame->place ? frame->place->calls.items[0].function : NULL;
    if (!text_starts_with(name, TRAP_MESSAGE_PREFIX))
        return NULL;
    const char *category = name + strlen(TRAP_MESSAGE_PREFIX), *end = strchr(category, '$');
    return end && end > category
               ? arena_printf(a->arena, "%.*s: %s", (int)(end - category), category, end + 1)
               : category + (end != NULL);
}

// SIGILL or SIGTRAP: which of them a trap gives depends on the architecture.
static void describe_instruction(struct analysis *a)
{
    const struct fault *fault = &a->fault;
    enum crash_kind kind = fault->signal == SIGILL ? CRASH_ILLEGAL_INSTRUCTION : CRASH_OTHER;
    const char *message = cause_trap_message(a);
    if (message)
        CONCLUDE(a, kind, "verbose-trap", "it reached a trap: {text}", message);
    else if (fault->signal == SIGILL && a->space->arch == &arch_aarch64 && fault->has_code &&
             fault->code == ILL_ILLOPN)
        CONCLUDE(a, kind, "pointer-authentication",
                 "the processor refused an operand, most likely a pointer or return address that "
                 "failed authentication");
    else if (fault->signal == SIGILL)
        CONCLUDE(a, kind, "instruction-refused", "the processor refused an instruction");
    else if (!fault->has_code || fault->code == TRAP_BRKPT || fault->code == SI_KERNEL)
        CONCLUDE(a, kind, "breakpoint", "it hit a breakpoint or a trap instruction");
    else // a single step, a watchpoint or a performance counter
        CONCLUDE(a, kind, "signal-received", "it got {signal:word}", "SIGTRAP");
}

static void describe_signal(struct analysis *a, struct report_crash *crash)
{
    const struct fault *fault = &a->fault;
    bool was_raised = snapshot_is_sender(a->space->snapshot, fault);
    bool was_sent = fault->has_sender && !was_raised;
    // The kernel sends these two in the process's own name, just as kill() would.
    bool may_be_kernels = was_raised && fault->code == SI_USER;
    if (fault->signal == SIGKILL)
        CONCLUDE(a, CRASH_KILLED, "sigkill",
                 "SIGKILL, which comes from another process, a resource limit or "
                 "the kernel's out-of-memory killer");
    else if (was_sent)
        CONCLUDE(a, CRASH_KILLED, "signal-sent",
                 "{signal:word} was sent by process {pid:number} (user {user:text})", crash->signal,
                 fault->sender_pid, fault->sender_uid);
    else if (fault->signal == SIGABRT)
        cause_describe_abort(a, crash);
    else if (may_be_kernels && fault->signal == SIGXFSZ)
        CONCLUDE(a, CRASH_KILLED, "sigxfsz",
                 "SIGXFSZ, which comes from passing the limit on file size (ulimit -f)");
    else if (may_be_kernels && fault->signal == SIGPIPE)
        CONCLUDE(a, CRASH_OTHER, "sigpipe",
                 "SIGPIPE, which comes from a write to a pipe or socket that nobody reads");
    else if (was_raised)
        CONCLUDE(a, CRASH_OTHER, "signal-raised", "it sent {signal:word} to itself", crash->signal);
    else if (fault->has_code && fault->code < 0 && fault->code >= SI_SIGIO && !fault->has_sender)
        CONCLUDE(a, CRASH_OTHER, "signal-from-event",
                 "it got {signal:word} from a timer or another event that it had asked for",
                 crash->signal);
    else if (fault->signal == SIGSEGV && describe_protection(a, crash))
        return;
    else if (fault->signal == SIGSEGV)
        describe_access(a, analysis_fault_frame(a));
    else if (fault->signal == SIGBUS)
        describe_bus_error(a);
    else if (fault->signal == SIGFPE)
        analysis_conclude(a, CRASH_ARITHMETIC, arithmetic_problem(fault));
    else if (fault->signal == SIGILL || fault->signal == SIGTRAP)
        describe_instruction(a);
    else if (fault->signal == SIGSYS && (!fault->has_code || fault->code == CODE_SECCOMP))
        CONCLUDE(a, CRASH_OTHER, "seccomp-violation",
                 "it made a system call that its seccomp filter forbids");
    else if (fault->signal == SIGXCPU)
        CONCLUDE(a, CRASH_KILLED, "cpu-time-limit", "it passed its limit on CPU time (ulimit -t)");
    else if (fault->signal == SIGXFSZ)
        CONCLUDE(a, CRASH_KILLED, "file-size-limit",
                 "it passed its limit on file size (ulimit -f)");
    else
        CONCLUDE(a, CRASH_OTHER, "signal-received", "it got {signal:word}", crash->signal);
}

bool cause_describe(struct analysis *a)
{
    // A core that a debugger took of a running process has no fault, or only the debugger's stop.
    bool is_panicking = a->space->snapshot->is_panicking;
    if ((!a->fault.signal && !is_panicking) || a->fault.signal == SIGSTOP)
        return true;
    struct report_crash *crash = a->process->crash = report_crash_new(a->arena, CRASH_OTHER);
    if (!crash)
        return false;
    crash->signal = is_panicking ? NULL : signal_name(a->arena, a->fault.signal);
    crash->has_address = a->fault.has_address;
    crash->address = a->fault.address;
    if (analysis_fault_frame(a))
        crash->frame = (int)analysis_report_index(&a->stacks[0], a->fault_frame);
    if (is_panicking)
        CONCLUDE(a, CRASH_PANIC, "panicked", "it panicked");
    else
        describe_signal(a, crash);

    if (a->fault_frame && a->fault.signal != a->space->snapshot->fault.signal)
        ADD_DETAIL(a, "died-in-handler", "it was handling this when it died of {signal:word}",
                   signal_name(a->arena, a->space->snapshot->fault.signal));
    for (const struct stack_frame *frame = analysis_fault_frame(a);
         frame && frame->caller && crash->kind != CRASH_STACK_SMASH; frame = frame->caller) {
        if (frame->caller->frame.is_broken) {
            ADD_DETAIL(a, "stack-damaged",
                       "the stack is damaged: {function:name=a function} would return to {address}",
                       analysis_frame_label(a, frame), frame->caller->frame.pc);
            break;
        }
    }
    return true;
}
