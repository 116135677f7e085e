#include "tool/target/decode/instruction.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"
#include "tool/explain/load_failure.h"
#include "tool/target/decode/isa.h"

struct faulting {
    struct analysis *analysis;
    struct report_crash *crash;
    const struct arch *arch;
    const struct stack_frame *frame;
    struct instruction instruction;
};

static bool is_canonical(uint64_t address)
{
    return address >> 47 == 0 || address >> 47 == 0x1ffff;
}

// The processor gives no address for one that no memory could have, or that is misaligned.
static const struct access *guilty_access(const struct faulting *f, uint64_t *address)
{
    for (size_t i = 0; i < f->instruction.access_count; i++) {
        const struct access *access = &f->instruction.accesses[i];
        if (!access_address(f->arch, access, &f->frame->frame.registers, address))
            continue;
        if (f->crash->has_address
                ? f->crash->address - *address < access->size
                : !is_canonical(*address) ||
                      !snapshot_mapping_at(f->analysis->space->snapshot, *address) ||
                      (access->size >= 16 && *address % access->size))
            return access;
    }
    return NULL;
}

static const char *why_refused(const struct faulting *f, const struct access *access,
                               uint64_t address)
{
    const char *said = f->crash->has_address ? strstr(OLD_WORDS(f->crash->summary), ", ") : NULL;
    if (said)
        return said;
    if (!is_canonical(address))
        return ", which is no valid address";
    if (!snapshot_mapping_at(f->analysis->space->snapshot, address))
        return ", where nothing is mapped";
    return arena_printf(f->analysis->arena, ", which must be aligned to %u bytes", access->size);
}

static void explain_access(struct faulting *f)
{
    uint64_t address, base = 0;
    const struct access *access = guilty_access(f, &address);
    if (!access)
        return;
    struct report_crash *crash = f->crash;
    bool has_base = registers_get(&f->frame->frame.registers, access->base, &base);
    const char *name = has_base ? explain_register(f->analysis, f->frame, access->base) : NULL;
    // An instruction that does both is refused at its read, unless the memory may be read.
    const struct mapping *mapping = snapshot_mapping_at(f->analysis->space->snapshot, address);
    bool writes = access->writes && (!access->reads || mapping);
    struct writer w = writer_to_arena(f->analysis->arena);
    writer_printf(&w, "%s of %u byte%s at %#lx",
                  writes           ? "write"
                  : access->writes ? "update"
                                   : "read",
                  access->size, plural(access->size), address);

    if (address < NULL_PAGES || (name && base == 0))
        crash->kind = CRASH_NULL_DEREFERENCE;
    else
        writer_puts(&w, why_refused(f, access, address));
    if (name && base == 0)
        writer_printf(&w, ": `%s` is NULL", name);
    else if (name)
        writer_printf(&w, ": `%s` is %#lx", name, base);
    else if (address < NULL_PAGES)
        writer_puts(&w,
                    base ? ", through a pointer that is nearly NULL" : ", through a NULL pointer");
    crash->summary = OLD_SENTENCE(writer_text(&w));
}

// The value of the instruction's one operand that is not implied.
static bool read_source(const struct faulting *f, uint64_t *out)
{
    const struct instruction *in = &f->instruction;
    const struct registers *registers = &f->frame->frame.registers;
    uint64_t address;
    if (registers_get(registers, in->source, out)) {
        *out = zero_extend(*out, in->source_size);
        return true;
    }
    return !in->target && in->access_count &&
           access_address(f->arch, &in->accesses[0], registers, &address) &&
           memory_read_uint(&f->analysis->space->memory, address, in->accesses[0].size, out);
}

static void explain_protection_fault(struct faulting *f)
{
    struct arena *arena = f->analysis->arena;
    bool transfers = f->instruction.does == DOES_CALL || f->instruction.does == DOES_JUMP;
    uint64_t target;
    if (transfers && read_source(f, &target) && !is_canonical(target)) {
        f->crash->kind = CRASH_BAD_JUMP;
        f->crash->summary =
            message_printf(arena, "call to %#lx, which is no valid address", target);
    } else if (f->instruction.does == DOES_PRIVILEGED) {
        f->crash->kind = CRASH_ILLEGAL_INSTRUCTION;
        f->crash->summary =
            message_printf(arena, "`%s` is for the kernel only", f->crash->instruction);
    } else {
        explain_access(f);
    }
}

static void explain_division(struct faulting *f)
{
    uint64_t divisor;
    if (f->instruction.does != DOES_DIVIDE || !read_source(f, &divisor))
        return;
    f->crash->summary =
        OLD_SENTENCE(divisor ? "integer division whose result is too large for its type"
                             : "integer division by zero");
}

static void explain_illegal(struct faulting *f, struct bytes code)
{
    struct arena *arena = f->analysis->arena;
    const char *extension = isa_extension_needed(code, f->arch->word_size);
    const struct place *place = f->frame->place;
    if (cause_trap_message(f->analysis))
        return;
    if (f->instruction.does == DOES_TRAP) {
        f->crash->summary =
            OLD_SENTENCE("it reached a trap, which the compiler puts at __builtin_trap(), at "
                         "a failed check and in code that should never run");
    } else if (extension) {
        f->crash->summary = message_printf(arena, "`%s` needs %s, which the processor lacks",
                                           f->crash->instruction, extension);
        if (place && place->module->file_state == FILE_FOUND)
            check_explain_illegal_instruction(arena, f->analysis->process,
                                              place->module->file->path);
    }
}

void explain_instruction(struct analysis *analysis)
{
    struct space *space = analysis->space;
    struct faulting f = {analysis, analysis->process->crash, space->arch,
                         analysis_fault_frame(analysis)};
    enum crash_kind kind = f.crash->kind;
    bool is_access = kind == CRASH_NULL_DEREFERENCE || kind == CRASH_BAD_ACCESS;
    if (!is_access && kind != CRASH_ARITHMETIC && kind != CRASH_ILLEGAL_INSTRUCTION &&
        kind != CRASH_BUS_ERROR)
        return;
    if (analysis->fault.has_address && !f.crash->has_address) // it was an earlier instruction
        return;
    uint8_t bytes[LONGEST_INSTRUCTION];
    char text[160];
    uint64_t pc = f.frame->frame.pc;
    struct bytes code = {bytes, space->memory.read(&space->memory, pc, bytes, sizeof bytes)};
    if (!instruction_decode(f.arch, code, pc, &f.instruction) ||
        !instruction_format(f.arch, code, pc, text, sizeof text))
        return;
    f.crash->instruction = arena_strdup(analysis->arena, text);

    if (kind == CRASH_ARITHMETIC)
        explain_division(&f);
    else if (kind == CRASH_ILLEGAL_INSTRUCTION)
        explain_illegal(&f, code);
    else if (!f.crash->has_address)
        explain_protection_fault(&f);
    else if (is_access)
        explain_access(&f);
}
