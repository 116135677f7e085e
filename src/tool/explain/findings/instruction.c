// The faulting instruction: what it read or wrote, and through which variable.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/cause.h"
#include "tool/explain/bad_value.h"
#include "tool/explain/explain.h"
#include "tool/explain/load_failure.h"
#include "tool/explain/pointer_name.h"
#include "tool/explain/shown_variables.h"
#include "tool/target/decode/isa.h"

struct faulting {
    struct analysis *analysis;
    struct report_crash *crash;
    const struct arch *arch;
    const struct stack_frame *frame;
    struct instruction instruction;
};

static const struct message *why_refused(const struct faulting *f, const struct access *access,
                                         uint64_t address)
{
    if (f->crash->has_address)
        return cause_why_refused(f->analysis);
    if (!is_canonical(address))
        return PHRASE("address-not-canonical", "which is no valid address");
    if (!snapshot_mapping_at(f->analysis->space->snapshot, address))
        return PHRASE("address-unmapped", "where nothing is mapped");
    return MESSAGE(f->analysis->arena, "address-misaligned",
                   "which must be aligned to {alignment:count} bytes", access->size);
}

static void show_owner(struct analysis *analysis, const struct lvalue *pointer)
{
    const struct path_step *path = pointer->path->parent;
    bool is_target = path->kind == STEP_TARGET;
    struct arena *arena = analysis->space->arena;
    const char *name = path_text(arena, is_target ? path->parent : path);
    show_variable(
        analysis,
        (struct frame_variable){.name = is_target ? arena_printf(arena, "*%s", name) : name,
                                .object = pointer->owner},
        2, false);
}

static void explain_access(struct faulting *f)
{
    uint64_t address, base = 0;
    const struct access *access = explain_guilty_access(f->analysis, &f->instruction, &address);
    if (!access)
        return;
    registers_get(&f->frame->frame.registers, access->base, &base);
    struct named_pointer pointer = name_bad_pointer(f->analysis, access->base, address);
    const char *name = pointer.name;
    base = name ? pointer.value : base;
    // An instruction that does both is refused at its read, unless the memory may be read.
    const struct mapping *mapping = snapshot_mapping_at(f->analysis->space->snapshot, address);
    bool writes = access->writes && (!access->reads || mapping);
    const char *verb = writes ? "write" : access->writes ? "update" : "read";
    if (name && pointer.is_in_memory && object_exists(pointer.lvalue.owner))
        show_owner(f->analysis, &pointer.lvalue);
    if (name && (address < NULL_PAGES || base == 0))
        conclude_null_access(f->analysis, verb, access->size, address, &pointer);
    else if (address < NULL_PAGES)
        CONCLUDE(f->analysis, CRASH_NULL_DEREFERENCE, "unnamed-null-access",
                 "{access:word} of {size:count} byte{|s} at {address}, through a "
                 "{pointer:message=NULL pointer}",
                 verb, access->size, address,
                 base ? PHRASE("nearly-null", "pointer that is nearly NULL") : NULL);
    else
        CONCLUDE(f->analysis, f->crash->kind, "bad-access",
                 "{access:word} of {size:count} byte{|s} at {address}, {why:message}{?: "
                 "`{pointer:variable}` is {value:address}}",
                 verb, access->size, address, why_refused(f, access, address), name,
                 name ? base : 0);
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
    bool transfers = f->instruction.does == DOES_CALL || f->instruction.does == DOES_JUMP;
    uint64_t target;
    if (transfers && read_source(f, &target) && !is_canonical(target))
        CONCLUDE(f->analysis, CRASH_BAD_JUMP, "call-to-invalid-address",
                 "call to {address}, which is no valid address", target);
    else if (f->instruction.does == DOES_PRIVILEGED)
        CONCLUDE(f->analysis, CRASH_ILLEGAL_INSTRUCTION, "privileged-instruction",
                 "`{instruction:text}` is for the kernel only", f->crash->instruction);
    else
        explain_access(f);
}

static void explain_division(struct faulting *f)
{
    uint64_t divisor;
    if (f->instruction.does != DOES_DIVIDE || !read_source(f, &divisor))
        return;
    f->crash->summary = divisor ? PHRASE("integer-division-overflow",
                                         "integer division whose result is too large for its type")
                                : PHRASE("integer-division-by-zero", "integer division by zero");
}

static void explain_illegal(struct faulting *f, struct bytes code)
{
    struct arena *arena = f->analysis->arena;
    const char *extension =
        f->arch == &arch_aarch64 ? NULL : isa_extension_needed(code, f->arch->word_size);
    const struct place *place = f->frame->place;
    if (cause_trap_message(f->analysis))
        return;
    if (f->instruction.does == DOES_TRAP) {
        f->crash->summary = PHRASE(
            "compiler-trap", "it reached a trap, which the compiler puts at __builtin_trap(), at "
                             "a failed check and in code that should never run");
    } else if (extension) {
        f->crash->summary =
            MESSAGE(arena, "instruction-needs-extension",
                    "`{instruction:text}` needs {extension:word}, which the processor lacks",
                    f->crash->instruction, extension);
        if (place && place->module->file_state == FILE_FOUND)
            check_explain_illegal_instruction(arena, f->analysis->process,
                                              place->module->file->path);
    }
}

static void explain_instruction(struct analysis *analysis)
{
    struct space *space = analysis->space;
    struct faulting f = {.analysis = analysis,
                         .crash = analysis->process->crash,
                         .arch = space->arch,
                         .frame = analysis_fault_frame(analysis)};
    enum crash_kind kind = f.crash->kind;
    bool is_access = kind == CRASH_NULL_DEREFERENCE || kind == CRASH_BAD_ACCESS;
    bool is_refused = kind == CRASH_ILLEGAL_INSTRUCTION ||
                      (f.arch == &arch_aarch64 && message_is(f.crash->summary, "breakpoint"));
    if (!is_access && !is_refused && kind != CRASH_ARITHMETIC && kind != CRASH_BUS_ERROR)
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
    else if (is_refused)
        explain_illegal(&f, code);
    else if (!f.crash->has_address && f.arch != &arch_aarch64) // which gives every address
        explain_protection_fault(&f);
    else if (is_access && f.crash->has_address)
        explain_access(&f);
}

const struct explainer instruction_explainer = {.order = 10, .explain = explain_instruction};
