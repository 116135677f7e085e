#include "engine/report/cause.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/unwind/guess.h"

#include <signal.h>

enum {
    STACK_PROBE = 64 << 10, // runtimes touch the stack this far ahead
    STACK_GAP = 1 << 20,
    RED_ZONE = 128,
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

PRINTF_LIKE(3, 4)
static void conclude(struct analysis *a, enum crash_kind kind, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    a->process->crash->kind = kind;
    a->process->crash->summary = OLD_SENTENCE(arena_vprintf(a->arena, format, values));
    va_end(values);
}

static const char *function_or(const struct stack_frame *frame, const char *unknown)
{
    const char *name = stack_frame_function(frame);
    return name ? name : unknown;
}

// The fault is at the foot of the frame being built, in no usable memory, just under the stack.
static bool is_stack_overflow(const struct analysis *a, const struct frame *frame)
{
    const struct snapshot *snapshot = a->space->snapshot;
    uint64_t sp = frame->registers.value[a->space->arch->sp];
    // With no stack left to run a handler on, the kernel kills the process and gives no address.
    uint64_t address = a->fault.has_address ? a->fault.address : sp - RED_ZONE;
    const struct mapping *at = snapshot_mapping_at(snapshot, address);
    if ((!a->fault.has_address && at && at->access & MAY_WRITE) || address < NULL_PAGES ||
        address + STACK_PROBE + PAGE < sp || address >= max_u64(frame->cfa, sp + PAGE))
        return false;
    const struct mapping *above = snapshot_mapping_at(snapshot, frame->cfa);
    if (above && above->access & MAY_WRITE && above->start > address)
        return true;
    vector_for_each (mapping, &snapshot->mappings)
        if (mapping->end > address && mapping->access & MAY_WRITE)
            return mapping->start <= address
                       ? address - mapping->start < 16 * PAGE // a guard region
                       : mapping->start - address < STACK_GAP;
    return false;
}

static void describe_recursion(struct analysis *a, const struct report_thread *thread,
                               const struct report_cycle *cycle)
{
    const char *names[NAMED_IN_CYCLE + 1];
    size_t count = 0;
    bool all_named = true;
    for (size_t i = cycle->start + cycle->length; i-- > cycle->start && count <= NAMED_IN_CYCLE;) {
        const char *name = thread->frames.items[i].function;
        size_t seen = 0;
        while (seen < count && !text_equal(names[seen], name))
            seen++;
        all_named &= name != NULL;
        if (name && seen == count)
            names[count++] = name;
    }
    struct writer w = writer_to_arena(a->arena);
    if (all_named && count <= NAMED_IN_CYCLE) {
        for (size_t i = 0; i < count; i++)
            writer_printf(&w, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " and ", names[i]);
        writer_puts(&w, count == 1 ? " calls itself" : " call each other");
    } else {
        const struct report_module *module =
            report_frame_module(a->process, &thread->frames.items[cycle->start]);
        writer_printf(&w, "a cycle of %zu frame%s in %s repeats", cycle->length,
                      plural(cycle->length),
                      module ? path_base_name(module->path) : "generated code");
    }
    conclude(a, CRASH_STACK_OVERFLOW, "%s %'zu times", writer_text(&w), cycle->count);

    const struct report_frame *top = &thread->frames.items[a->process->crash->frame];
    const struct report_module *last = report_frame_module(a->process, top);
    if (last && top->module_index != thread->frames.items[cycle->start].module_index)
        analysis_add_detail(a, "%s is not at fault: the stack only happened to run out there",
                            path_base_name(last->path));
}

// For a recursion that has no period: a clause that names it, or "".
static const char *commonest_function(struct analysis *a, const struct report_thread *thread)
{
    struct map counts = {0};
    const char *commonest = NULL;
    uintptr_t most = LEAST_FOLDED_FRAMES;
    vector_for_each (frame, &thread->frames) {
        uint64_t key = frame->function ? hash_text(HASH_START, frame->function) : 0;
        uintptr_t count = (uintptr_t)map_get(&counts, key) + 1;
        if (key && map_put(a->space->arena, &counts, key, (void *)count) && count > most) {
            most = count;
            commonest = frame->function;
        }
    }
    return commonest ? arena_printf(a->arena, ", in a recursion through %s", commonest) : "";
}

static void describe_stack_overflow(struct analysis *a, const struct stack_frame *frame)
{
    const struct report_thread *thread = &a->process->threads.items[0];
    const struct report_cycle *cycle = report_longest_cycle(thread);
    uint64_t size = frame->frame.cfa - frame->frame.registers.value[a->space->arch->sp];
    size_t depth = report_frame_number(thread, thread->frames.count);
    if (cycle && cycle->length * cycle->count * 4 >= depth)
        describe_recursion(a, thread, cycle);
    else if (frame->frame.cfa && size >= STACK_PROBE)
        conclude(a, CRASH_STACK_OVERFLOW, "%s needs %'lu bytes of stack, more than is left",
                 function_or(frame, "one function"), size);
    else
        conclude(a, CRASH_STACK_OVERFLOW, "the stack ran out at a depth of %'zu frames%s", depth,
                 commonest_function(a, thread));
}

// `needed` is MAY_WRITE or MAY_EXECUTE.
static const char *describe_address(struct analysis *a, uint64_t address, unsigned needed)
{
    const struct mapping *mapping = snapshot_mapping_at(a->space->snapshot, address);
    if (!mapping)
        return "where nothing is mapped";
    const char *owner = mapping->path ? path_base_name(mapping->path) : NULL;
    // A page that MADV_GUARD_INSTALL has closed keeps the permissions of its mapping.
    bool is_closed = mapping->access == 0 || (a->fault.signal == SIGSEGV && a->fault.has_code &&
                                              a->fault.code == SEGV_MAPERR);
    const char *why = is_closed                           ? "allows no access"
                      : mapping->access == ACCESS_UNKNOWN ? "refused it"
                      : mapping->access & needed ? "refused it, although its permissions allow it"
                      : needed == MAY_WRITE      ? "is read-only"
                                                 : "is not executable";
    return arena_printf(a->arena, "in memory%s%s that %s", owner ? " of " : "", owner ? owner : "",
                        why);
}

// The frame's caller, unless that made a direct call to a function which then jumped away.
static const char *jumper(struct analysis *a, const struct stack_frame *frame)
{
    struct call call;
    if (!frame->caller || call_before(a->space, frame->caller->frame.pc, &call) != CALL_PRESENT ||
        !call.direct || call.target == frame->frame.pc)
        return function_or(frame->caller, "it");
    const struct place *called = space_place(a->space, call.target);
    const char *name = called ? called->calls.items[called->calls.count - 1].function : NULL;
    return name ? name
                : arena_printf(a->arena, "a function that %s called",
                               function_or(frame->caller, "it"));
}

static void describe_bad_jump(struct analysis *a, const struct stack_frame *frame)
{
    uint64_t pc = frame->frame.pc;
    if (frame_was_returned_to(a->space, &frame->frame))
        conclude(a, CRASH_STACK_SMASH,
                 "a function returned to %#lx: its return address was "
                 "overwritten",
                 pc);
    else if (pc == 0)
        conclude(a, CRASH_BAD_JUMP, "%s called through a NULL function pointer", jumper(a, frame));
    else
        conclude(a, CRASH_BAD_JUMP, "%s jumped to %#lx, %s", jumper(a, frame), pc,
                 describe_address(a, pc, MAY_EXECUTE));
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
        conclude(a, CRASH_STACK_SMASH, "the return address of %s was overwritten with %#lx",
                 function_or(frame, "a function"), frame->caller->frame.pc);
    else if (frame && is_stack_overflow(a, &frame->frame))
        describe_stack_overflow(a, frame);
    else if (a->fault.has_address && address < NULL_PAGES)
        conclude(a, CRASH_NULL_DEREFERENCE, "access at %#lx, through a NULL pointer", address);
    else if (a->fault.has_address)
        conclude(a, CRASH_BAD_ACCESS, "access at %#lx, %s", address,
                 describe_address(a, address, MAY_WRITE));
    else if (a->fault_frame && !a->stacks[0].frames.items[a->fault_frame - 1]->frame.trampoline)
        conclude(a, CRASH_NULL_DEREFERENCE, "nil pointer dereference, which became a panic");
    else if (!a->fault.has_code && !a->fault_frame)
        conclude(a, CRASH_BAD_ACCESS, "an access failed; this core does not record the address");
    else
        conclude(a, CRASH_BAD_ACCESS, "access through an invalid or misaligned address");
}

// The mappings do not explain these. False for a fault that they may explain.
static bool describe_protection(struct analysis *a, struct report_crash *crash)
{
    int code = a->fault.has_code ? a->fault.code : SEGV_MAPERR;
    if (code == SEGV_MAPERR || code == SEGV_ACCERR || code == SI_KERNEL)
        return false;
    if (code == CODE_PROTECTION_KEY)
        conclude(a, CRASH_BAD_ACCESS, "access at %#lx, which a protection key forbids",
                 crash->address);
    else if (code == CODE_TAG)
        conclude(a, CRASH_BAD_ACCESS, "access at %#lx, through a pointer with the wrong memory tag",
                 crash->address);
    else if (code == CODE_EARLIER_TAG)
        conclude(a, CRASH_BAD_ACCESS,
                 "an earlier access had the wrong memory tag; the stack shows only where that was "
                 "noticed");
    else if (code == CODE_CONTROL_FLOW)
        conclude(a, CRASH_BAD_JUMP, "control-flow protection refused a return or a jump");
    else
        conclude(a, CRASH_OTHER, "it got SIGSEGV with the code %d, which is not known", code);
    crash->has_address = code == CODE_PROTECTION_KEY || code == CODE_TAG;
    return true;
}

static void describe_bus_error(struct analysis *a)
{
    uint64_t address = a->fault.address;
    const struct mapping *mapping =
        a->fault.has_address ? snapshot_mapping_at(a->space->snapshot, address) : NULL;
    if (a->fault.has_code && a->fault.code == BUS_ADRALN)
        conclude(a, CRASH_BUS_ERROR, "misaligned access");
    else if (a->fault.has_code &&
             (a->fault.code == BUS_MCEERR_AR || a->fault.code == BUS_MCEERR_AO))
        conclude(a, CRASH_BUS_ERROR, "the machine's memory failed at %#lx", address);
    else if (mapping && mapping->path)
        conclude(a, CRASH_BUS_ERROR,
                 "byte %'lu of the mapped file %s is not there: the file is shorter, or its disk "
                 "is full or failing",
                 mapping->file_offset + (address - mapping->start), mapping->path);
    else
        conclude(a, CRASH_BUS_ERROR, "access through an invalid address");
}

static const char *arithmetic_problem(const struct fault *fault)
{
    static const char *const problems[] = {
        [FPE_INTDIV] = "integer division by zero, or with a result that is too large",
        [FPE_INTOVF] = "integer overflow",
        [FPE_FLTDIV] = "floating-point division by zero",
        [FPE_FLTOVF] = "floating-point overflow",
        [FPE_FLTUND] = "floating-point underflow",
        [FPE_FLTRES] = "inexact floating-point result",
        [FPE_FLTINV] = "invalid floating-point operation",
    };
    bool is_known = fault->has_code && fault->code > 0 && (size_t)fault->code < COUNT(problems);
    return is_known ? problems[fault->code] : "division by zero, or a floating-point trap";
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
        conclude(a, kind, "it reached a trap: %s", message);
    else if (fault->signal == SIGILL && a->space->arch == &arch_aarch64 && fault->has_code &&
             fault->code == ILL_ILLOPN)
        conclude(a, kind,
                 "the processor refused an operand, most likely a pointer or return address that "
                 "failed authentication");
    else if (fault->signal == SIGILL)
        conclude(a, kind, "the processor refused an instruction");
    else if (!fault->has_code || fault->code == TRAP_BRKPT || fault->code == SI_KERNEL)
        conclude(a, kind, "it hit a breakpoint or a trap instruction");
    else // a single step, a watchpoint or a performance counter
        conclude(a, kind, "it got SIGTRAP");
}

static void describe_signal(struct analysis *a, struct report_crash *crash)
{
    const struct fault *fault = &a->fault;
    bool was_raised = snapshot_is_sender(a->space->snapshot, fault);
    bool was_sent = fault->has_sender && !was_raised;
    // The kernel sends these two in the process's own name, just as kill() would.
    bool may_be_kernels = was_raised && fault->code == SI_USER;
    if (fault->signal == SIGKILL)
        conclude(a, CRASH_KILLED,
                 "SIGKILL, which comes from another process, a resource limit or "
                 "the kernel's out-of-memory killer");
    else if (was_sent)
        conclude(a, CRASH_KILLED, "%s was sent by process %d (user %u)", crash->signal,
                 fault->sender_pid, fault->sender_uid);
    else if (fault->signal == SIGABRT)
        cause_describe_abort(a, crash);
    else if (may_be_kernels && fault->signal == SIGXFSZ)
        conclude(a, CRASH_KILLED,
                 "SIGXFSZ, which comes from passing the limit on file size (ulimit -f)");
    else if (may_be_kernels && fault->signal == SIGPIPE)
        conclude(a, CRASH_OTHER,
                 "SIGPIPE, which comes from a write to a pipe or socket that nobody reads");
    else if (was_raised)
        conclude(a, CRASH_OTHER, "it sent %s to itself", crash->signal);
    else if (fault->has_code && fault->code < 0 && fault->code >= SI_SIGIO && !fault->has_sender)
        conclude(a, CRASH_OTHER, "it got %s from a timer or another event that it had asked for",
                 crash->signal);
    else if (fault->signal == SIGSEGV && describe_protection(a, crash))
        return;
    else if (fault->signal == SIGSEGV)
        describe_access(a, analysis_fault_frame(a));
    else if (fault->signal == SIGBUS)
        describe_bus_error(a);
    else if (fault->signal == SIGFPE)
        conclude(a, CRASH_ARITHMETIC, "%s", arithmetic_problem(fault));
    else if (fault->signal == SIGILL || fault->signal == SIGTRAP)
        describe_instruction(a);
    else if (fault->signal == SIGSYS && (!fault->has_code || fault->code == CODE_SECCOMP))
        conclude(a, CRASH_OTHER, "it made a system call that its seccomp filter forbids");
    else if (fault->signal == SIGXCPU || fault->signal == SIGXFSZ)
        conclude(a, CRASH_KILLED, "it passed its limit on %s",
                 fault->signal == SIGXCPU ? "CPU time (ulimit -t)" : "file size (ulimit -f)");
    else
        conclude(a, CRASH_OTHER, "it got %s", crash->signal);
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
        conclude(a, CRASH_PANIC, "it panicked");
    else
        describe_signal(a, crash);

    if (a->fault_frame && a->fault.signal != a->space->snapshot->fault.signal)
        analysis_add_detail(a, "it was handling this when it died of %s",
                            signal_name(a->arena, a->space->snapshot->fault.signal));
    for (const struct stack_frame *frame = analysis_fault_frame(a);
         frame && frame->caller && crash->kind != CRASH_STACK_SMASH; frame = frame->caller) {
        if (frame->caller->frame.is_broken) {
            analysis_add_detail(a, "the stack is damaged: %s would return to %#lx",
                                function_or(frame, "a function"), frame->caller->frame.pc);
            break;
        }
    }
    return true;
}
