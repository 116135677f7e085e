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

static uint64_t past_linker_stub(struct space *space, uint64_t target)
{
    static const uint8_t prefix_sizes[] = {0, 4, 5}; // none, endbr64, and that with bnd
    for (size_t i = 0; i < COUNT(prefix_sizes); i++) {
        uint64_t beyond = through_slot(space, target + prefix_sizes[i], 0x25);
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

bool debugger_find_stopped_frame(struct self *self, const struct debugger_call *call,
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
        if (is_x86(space))
            registers_set(out, arch->sp, slot);
        else
            registers_set(out, arch->link_register, pc);
        return true;
    }
    return false;
}
