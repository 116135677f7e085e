#include "library/capture.h"

#include "engine/unwind/walk.h"
#include "inquest.h"
#include "library/generated.h"
#include "library/host.h"
#include "library/peek.h"
#include "library/region.h"

enum { WORD = 8, MAX_STACK_SWITCHES = 256, CONTEXT_BYTES = 288 };

struct capture_position {
    uint64_t pc, sp, fp;
    bool is_return_address;
};

enum walk_status { GOING, ENDED, STUCK };

struct stack_capture {
    struct memory memory;
    struct capture_position at;
    const struct registers *interrupted; // all of them, if `at` is no return address
    struct registers restored;
    struct stack_bounds stack;
    uint64_t probed_page;
    struct region region;
    size_t switches;
};

static bool is_readable(struct stack_capture *c, uint64_t address)
{
    uint64_t page = align_down(address, PAGE);
    if ((address >= c->stack.low && address < c->stack.high) || (page && page == c->probed_page))
        return true;
    KEEP_ERRNO;
    if (!peek_is_readable(address))
        return false;
    c->probed_page = page;
    return true;
}

UNSANITIZED static size_t read_checked(struct memory *self, uint64_t address, void *out,
                                       size_t size)
{
    struct stack_capture *c = CONTAINER_OF(self, struct stack_capture, memory);
    size_t done = 0;
    while (done < size && is_readable(c, address + done))
        do
            ((uint8_t *)out)[done] = *(const volatile uint8_t *)(address + done);
        while (++done < size && (address + done) % PAGE);
    return done;
}

static enum walk_status arrive(struct stack_capture *c, struct capture_position caller)
{
    caller.pc &= arch_of_host()->code_address_mask;
    if ((!caller.pc && caller.is_return_address) ||
        (caller.sp <= c->at.sp && ++c->switches > MAX_STACK_SWITCHES))
        return ENDED;
    c->at = caller;
    return GOING;
}

static struct capture_position position_of(const struct registers *registers,
                                           bool is_return_address)
{
    const struct arch *arch = arch_of_host();
    const uint64_t *value = registers->value;
    return (struct capture_position){.pc = value[arch->pc],
                                     .sp = value[arch->sp],
                                     .fp = value[arch->fp],
                                     .is_return_address = is_return_address};
}

static enum walk_status step_over_signal(struct stack_capture *c, uint64_t context)
{
    uint8_t saved[CONTEXT_BYTES];
    if (!memory_read(&c->memory, context, saved, sizeof saved))
        return ENDED;
    registers_from_context(arch_of_host(), (struct bytes){saved, sizeof saved}, &c->restored);
    c->interrupted = &c->restored;
    struct capture_position caller = position_of(&c->restored, false);
    c->stack = peek_known_stack(caller.sp);
    return arrive(c, caller);
}

static enum walk_status step_by_packed_rule(struct stack_capture *c, union packed_rule step)
{
    if (step.kind == PACKED_END)
        return ENDED;
    if (step.kind == PACKED_SIGNAL)
        return step_over_signal(c, c->at.sp + step.cfa_offset);
    uint64_t cfa = (step.kind == PACKED_FROM_SP ? c->at.sp : c->at.fp) + step.cfa_offset;
    struct capture_position caller = {.sp = cfa, .fp = c->at.fp, .is_return_address = true};
    if (!memory_read(&c->memory, cfa + (uint64_t)step.pc_at, &caller.pc, WORD) ||
        (step.fp_at && !memory_read(&c->memory, cfa + (uint64_t)step.fp_at, &caller.fp, WORD)))
        return ENDED;
    return arrive(c, caller);
}

// Without a row, by the rules that the code was registered with.
static enum walk_status step_by_rules(struct stack_capture *c, const struct cfi_row *row)
{
    const struct arch *arch = arch_of_host();
    struct frame frame = {.pc = c->at.pc, .is_return_address = c->at.is_return_address}, caller;
    if (!frame.is_return_address)
        frame.registers = *c->interrupted;
    registers_set(&frame.registers, arch->pc, c->at.pc);
    registers_set(&frame.registers, arch->sp, c->at.sp);
    registers_set(&frame.registers, arch->fp, c->at.fp);
    union packed_rule step = {0};
    enum stop_reason stop = row ? walk_step_by_row(arch, &c->memory, row, &frame, &caller)
                                : generated_step(&c->memory, &frame, &caller, &step);
    if (!row && !c->region.object.end)
        region_remember(&c->region, c->at.pc, c->at.is_return_address, step);
    if (stop != STOP_NOT_YET)
        return stop == STOP_NO_RULES ? STUCK : ENDED;
    registers_set(&caller.registers, arch->pc, caller.pc);
    c->restored = caller.registers;
    c->interrupted = &c->restored;
    return arrive(c, position_of(&caller.registers, caller.is_return_address));
}

// The kernel and makecontext plant return addresses that no call left.
static union packed_rule planted_packed_rule(struct stack_capture *c)
{
    const struct arch *arch = arch_of_host();
    uint8_t code[16];
    size_t size = c->memory.read(&c->memory, c->at.pc, code, sizeof code);
    for (const struct signal_trampoline *t = arch->signals.trampolines; t->code; t++)
        if (size >= t->code_size && memcmp(code, t->code, t->code_size) == 0)
            return (union packed_rule){.kind = PACKED_SIGNAL,
                                       .cfa_offset = (uint32_t)t->context_offset};
    bool follows_no_call =
        c->at.is_return_address &&
        memory_read(&c->memory, c->at.pc - LONGEST_CALL, code, LONGEST_CALL) &&
        !arch->ends_with_call((struct bytes){code, LONGEST_CALL}, c->at.pc, &(struct call){0});
    struct cfi_row row;
    bool is_entry = follows_no_call && loaded_find_row(&c->region.object, c->at.pc, &row) &&
                    row.function_start == c->at.pc;
    return (union packed_rule){.kind = is_entry ? PACKED_END : PACKED_NONE};
}

static enum walk_status step_in_object(struct stack_capture *c)
{
    struct cfi_row row;
    union packed_rule step = planted_packed_rule(c);
    if (step.kind == PACKED_NONE) {
        if (!loaded_find_row(&c->region.object, c->at.pc - c->at.is_return_address, &row))
            return step_by_rules(c, NULL);
        step = packed_rule_from_row(&row);
    }
    region_remember(&c->region, c->at.pc, c->at.is_return_address, step);
    return step.kind == PACKED_NONE ? step_by_rules(c, &row) : step_by_packed_rule(c, step);
}

static enum walk_status step_in_generated_code(struct stack_capture *c)
{
    enum walk_status progress = step_by_rules(c, NULL);
    if (progress != STUCK)
        return progress;
    uint64_t stamp;
    if (!stamp_of_generated_code(&c->memory, c->at.pc, &stamp))
        return c->at.is_return_address ? ENDED : STUCK;
    union packed_rule step =
        unwind_cache_get(unwind_cache_key(c->at.pc, c->at.is_return_address, stamp));
    return step.kind == PACKED_NONE ? STUCK : step_by_packed_rule(c, step);
}

__attribute__((noinline)) static enum walk_status step_carefully(struct stack_capture *c,
                                                                 union packed_rule step)
{
    if (step.kind != PACKED_NONE)
        return step_by_packed_rule(c, step);
    return c->region.object.end ? step_in_object(c) : step_in_generated_code(c);
}

// The inner loop keeps to packed rules within the known stack, and to the processor's registers.
UNSANITIZED static enum walk_status walk_frames(struct stack_capture *c, struct capture_output out,
                                                size_t *stored)
{
    const uint64_t code_mask = arch_of_host()->code_address_mask;
    size_t index = 0 - out.skip;
    enum walk_status progress = GOING;
    while (progress == GOING) {
        uint64_t pc = c->at.pc, sp = c->at.sp, fp = c->at.fp;
        // Outside the known stack no CFA may pass, not even one that has wrapped around.
        uint64_t limit = sp >= c->stack.low && sp < c->stack.high ? c->stack.high + 1 : 0;
        bool is_return_address = c->at.is_return_address;
        union packed_rule step;
        if (out.is_interrupted && index < out.capacity)
            out.is_interrupted[index] = !is_return_address;
        for (;; is_return_address = true) {
            if (index < out.capacity)
                out.addresses[index] = pc;
            if (++index == out.capacity) {
                *stored = index;
                return ENDED;
            }
            step = region_recall(&c->region, pc, is_return_address);
            uint64_t cfa = sp + step.cfa_offset;
            if (__builtin_expect(step.kind != PACKED_FROM_SP, false)) {
                if (step.kind != PACKED_FROM_FP)
                    break;
                cfa = fp + step.cfa_offset;
            }
            if (cfa >= limit || (int64_t)(cfa - sp) < -step.pc_at ||
                (int64_t)(cfa - sp) < -step.fp_at)
                break;
            uint64_t caller = *(const uint64_t *)(cfa + (uint64_t)step.pc_at) & code_mask;
            if (!caller)
                break;
            if (step.fp_at)
                fp = *(const uint64_t *)(cfa + (uint64_t)step.fp_at);
            pc = caller;
            sp = cfa;
        }
        c->at = (struct capture_position){
            .pc = pc, .sp = sp, .fp = fp, .is_return_address = is_return_address};
        progress = step.kind == PACKED_END ? ENDED : step_carefully(c, step);
    }
    *stored = index <= out.capacity ? index : 0;
    return progress;
}

static enum walk_status capture_quickly(const struct registers *registers,
                                        struct capture_output out, size_t *stored)
{
    struct stack_capture c; // too large to clear on every call
    c.memory.read = read_checked;
    c.at = position_of(registers, false);
    c.interrupted = registers;
    c.stack = peek_known_stack(c.at.sp);
    c.probed_page = c.switches = 0;
    c.region = (struct region){0};
    *stored = 0;
    return out.capacity ? walk_frames(&c, out, stored) : ENDED;
}

static size_t capture(const struct registers *registers, struct capture_output out)
{
    size_t stored;
    out.capacity = min_u64(out.capacity, FRAME_LIMIT);
    if (capture_quickly(registers, out, &stored) == STUCK)
        capture_slowly(registers, out, &stored);
    return stored;
}

size_t capture_lightly(const struct registers *registers, uintptr_t *addresses,
                       bool *is_interrupted, size_t capacity)
{
    size_t stored;
    memset(is_interrupted, 0, capacity);
    capture_quickly(registers,
                    (struct capture_output){.addresses = addresses,
                                            .capacity = capacity,
                                            .is_interrupted = is_interrupted},
                    &stored);
    return stored;
}

__attribute__((noinline)) size_t inquest_capture(uintptr_t *addresses, size_t capacity, size_t skip)
{
    struct registers registers;
    registers_here(&registers);
    return capture(&registers, (struct capture_output){.addresses = addresses,
                                                       .capacity = capacity,
                                                       .skip = min_u64(skip, FRAME_LIMIT) + 1});
}

size_t inquest_capture_context(const void *context, uintptr_t *addresses, size_t capacity)
{
    struct thread_state thread;
    if (!context)
        return 0;
    thread_from_context(context, &thread, NULL);
    return capture(&thread.registers, (struct capture_output){addresses, capacity});
}
