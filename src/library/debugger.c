#include "library/debugger.h"

#include "engine/base/text.h"
#include "engine/unwind/guess.h"

#include <sys/auxv.h>

enum {
    WORD = 8,
    DUMMY_FRAME = 64,
    SEARCHED_BYTES = 1 << 20,
    SEARCHED_FOR_FP = 32 << 10,
    CHECKED_CALLS = 3,
    ENOUGH_FRAMES = 1000,
    LARGEST_FUNCTION = 64 << 10,
};

static bool is_x86(const struct space *space)
{
    return space->arch->link_register == NO_REGISTER;
}

bool debugger_find_call(struct self *self, struct debugger_call *out)
{
    struct space *space = self->space;
    const struct arch *arch = space->arch;
    struct walk walk;
    walk_start(&walk, space, self->snapshot.threads.items);
    const struct frame *frame = walk_next(&walk) ? walk_next(&walk) : NULL;
    if (!frame)
        return false;
    uint64_t sp = frame->registers.value[arch->sp], fp = frame->registers.value[arch->fp];
    uint64_t entry = getauxval(AT_ENTRY), red_zone = is_x86(space) ? STACK_RED_ZONE : 0, above;
    *out = (struct debugger_call){sp + red_zone, frame->registers};
    out->intact.known &= arch->callee_saved;
    if (frame->pc - sp < DUMMY_FRAME) { // gdb returns to a breakpoint on the stack
        out->stopped_sp = frame->pc + 1 + red_zone;
        out->intact.known &= ~(UINT64_C(1) << arch->fp);
        return true;
    }
    if (frame->pc == entry)
        return true;
    // lldb compiles a function that makes the call, and lets that return to the program's entry.
    if (space_module_at(space, frame->pc) || !space_read_word(space, fp + WORD, &above) ||
        above != entry || !space_read_word(space, fp, &above))
        return false;
    *out = (struct debugger_call){fp + 2 * WORD + red_zone};
    registers_set(&out->intact, arch->fp, above);
    return true;
}

// The target of x86's `call *slot(%rip)` or `jmp *slot(%rip)` at an address, or 0.
static uint64_t through_slot(struct space *space, uint64_t address, uint8_t modrm)
{
    uint8_t code[6];
    uint64_t target;
    if (!is_x86(space) || !memory_read(&space->memory, address, code, sizeof code) ||
        code[0] != 0xff || code[1] != modrm)
        return 0;
    struct cursor distance = cursor_at((struct bytes){code, sizeof code}, 2);
    uint64_t slot = address + sizeof code + (uint64_t)cursor_int(&distance, 4);
    return space_read_word(space, slot, &target) ? target : 0;
}

// The target of AArch64's `adrp x16, page; ldr x17, [x16, #offset]` at an address, or 0.
static uint64_t through_page(struct space *space, uint64_t address)
{
    uint32_t code[2];
    uint64_t target;
    if (!memory_read(&space->memory, address, code, sizeof code) ||
        (code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    int64_t pages = (int32_t)((code[0] >> 5 << 2 | (code[0] >> 29 & 3)) << 11) >> 11;
    uint64_t slot = (address & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096) +
                    (uint64_t)(code[1] >> 10 & 0xfff) * WORD;
    return space_read_word(space, slot, &target) ? target : 0;
}

static uint64_t past_linker_stub(struct space *space, uint64_t target)
{
    static const uint8_t prefix_sizes[] = {0, 4, 5}; // none, endbr64 or bti, and with bnd
    for (size_t i = 0; i < COUNT(prefix_sizes); i++) {
        uint64_t at = target + prefix_sizes[i];
        uint64_t beyond = is_x86(space) ? through_slot(space, at, 0x25) : through_page(space, at);
        if (beyond)
            return beyond;
    }
    return target;
}

// What the call before a return address called, or 0 if that was in a register.
static uint64_t callee_before(struct space *space, uint64_t return_address)
{
    struct call call;
    if (call_before(space, return_address, &call) != CALL_PRESENT)
        return 0;
    return call.direct ? past_linker_stub(space, call.target)
                       : through_slot(space, return_address - 6, 0x15);
}

static bool jumps_to(struct self *self, uint64_t function, uint64_t target)
{
    uint64_t end = min_u64(jit_function_at(self->jit, function).end, function + LARGEST_FUNCTION);
    uint8_t code[5];
    for (uint64_t at = function; at < end && memory_read(&self->space->memory, at, code, 5); at++) {
        struct cursor distance = cursor_at((struct bytes){code, sizeof code}, 1);
        unsigned size = code[0] == 0xe9 ? 4 : code[0] == 0xeb;
        if (size &&
            past_linker_stub(self->space, at + 1 + size + (uint64_t)cursor_int(&distance, size)) ==
                target)
            return true;
    }
    return false;
}

static bool could_have_called(struct self *self, uint64_t return_address, uint64_t inner_pc)
{
    uint64_t called = callee_before(self->space, return_address);
    struct function_bounds inner = jit_function_at(self->jit, inner_pc - 1);
    return !called || !inner.start || called == inner.start || text_contains(inner.name, ".cold") ||
           jumps_to(self, called, inner.start);
}

// An earlier call leaves return addresses behind, but their chain ends at a call to something else.
static bool holds_together(struct self *self, const struct registers *registers)
{
    struct thread_state thread = {.registers = *registers};
    struct walk walk;
    uint64_t inner_pc = 0;
    walk_start(&walk, self->space, &thread);
    walk.frames[0].is_return_address = true;
    for (const struct frame *frame; walk.count < ENOUGH_FRAMES && (frame = walk_next(&walk));) {
        if (frame->is_broken || frame->trust == TRUST_SCAN ||
            (walk.stop == STOP_OUTERMOST && walk.count > 1 && frame->cfa) ||
            (inner_pc && walk.count <= CHECKED_CALLS + 1 && frame->is_return_address &&
             !could_have_called(self, frame->pc, inner_pc)))
            return false;
        inner_pc = frame->trampoline ? 0 : frame->pc;
    }
    return walk.stop == STOP_OUTERMOST || walk.stop == STOP_NOT_YET;
}

static bool is_return_address(struct space *space, uint64_t slot, uint64_t *out)
{
    struct call call;
    return space_read_word(space, slot, out) && space_is_executable(space, *out) &&
           (call_before(space, *out, &call) == CALL_PRESENT || signal_trampoline_at(space, *out));
}

// gdb overwrites the frame pointer. If a caller needs one, it points just under a return address.
static bool try_frame_pointers(struct self *self, struct registers *caller)
{
    const struct arch *arch = self->space->arch;
    uint64_t sp = caller->value[arch->sp], word;
    if (holds_together(self, caller))
        return true;
    for (uint64_t fp = sp; fp < sp + SEARCHED_FOR_FP; fp += WORD) {
        registers_set(caller, arch->fp, fp);
        if (is_return_address(self->space, fp + WORD, &word) && holds_together(self, caller))
            return true;
    }
    return false;
}

static bool find_by_return_addresses(struct self *self, const struct debugger_call *call,
                                     struct registers *out)
{
    struct space *space = self->space;
    const struct arch *arch = space->arch;
    uint64_t pc;
    for (uint64_t slot = call->stopped_sp;
         slot < call->stopped_sp + SEARCHED_BYTES && space_read_word(space, slot, &pc);
         slot += WORD) {
        if (!is_return_address(space, slot, &pc))
            continue;
        *out = (struct registers){0};
        registers_set(out, arch->pc, pc);
        registers_set(out, arch->sp, slot + WORD);
        if (!try_frame_pointers(self, out))
            continue;
        registers_set(out, arch->pc, callee_before(space, pc));
        registers_set(out, arch->sp, slot);
        return true;
    }
    return false;
}

// How far under its CFA a function keeps its frame record, or 0 if it has none.
static uint64_t record_depth(struct space *space, uint64_t function)
{
    struct module *module = space_module_at(space, function);
    struct cfi_row row;
    uint64_t bias;
    for (uint64_t at = function; module && at < function + LARGEST_FUNCTION; at += 4) {
        if (!module_cfi_row(module, at, &row, &bias) || row.function_start + bias != function)
            break;
        if (row.registers[space->arch->fp].kind == RULE_AT_OFFSET)
            return (uint64_t)-row.registers[space->arch->fp].offset;
    }
    return 0;
}

// Whether the unwind rules lead from a function's entry to the record that its own points at.
static bool agrees_with_records(struct space *space, const struct registers *entry)
{
    struct thread_state thread = {.registers = *entry};
    struct walk walk;
    const struct frame *frame = NULL;
    uint64_t record = entry->value[space->arch->fp], outer_fp, outer_pc;
    walk_start(&walk, space, &thread);
    for (int i = 0; i < 3; i++)
        frame = walk_next(&walk);
    return frame && space_read_word(space, record, &outer_fp) &&
           space_read_word(space, record + WORD, &outer_pc) &&
           frame->pc == (outer_pc & space->code_address_mask) &&
           frame->registers.value[space->arch->fp] == outer_fp;
}

// On AArch64 a return address lies anywhere in its frame, but the frame pointer is left alone. A
// function that has made no record, or that was reached by a pointer or a jump, is passed over.
static bool find_by_frame_records(struct self *self, const struct debugger_call *call,
                                  struct registers *out)
{
    struct space *space = self->space;
    const struct arch *arch = space->arch;
    uint64_t record, outer, pc, owner = 0;
    if (!registers_get(&call->intact, arch->fp, &record))
        return false;
    for (int i = 0; i < CHECKED_CALLS && space_read_word(space, record, &outer) &&
                    space_read_word(space, record + WORD, &pc);
         i++, record = outer) {
        pc &= space->code_address_mask;
        owner = i == 0 ? callee_before(space, pc) : owner;
        uint64_t depth = record_depth(space, owner);
        *out = (struct registers){0};
        registers_set(out, arch->pc, owner);
        registers_set(out, arch->sp, record + depth);
        registers_set(out, arch->fp, outer);
        registers_set(out, arch->link_register, pc);
        if (depth && agrees_with_records(space, out))
            return true;
        owner = jit_function_at(self->jit, pc - 1).start;
    }
    return false;
}

bool debugger_find_stopped_frame(struct self *self, const struct debugger_call *call,
                                 struct registers *out)
{
    return is_x86(self->space) ? find_by_return_addresses(self, call, out)
                               : find_by_frame_records(self, call, out);
}
