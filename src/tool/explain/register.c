// What explainers read of a frame. A register is traced back to a variable through the copies and
// loads that surely led to the fault.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/unwind/calls.h"
#include "engine/unwind/variable.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

enum {
    LARGEST_FUNCTION = 256 << 10,
    MAX_STEPS_BACK = 24,
    MAX_MEMBER_DEPTH = 8,
    MESSAGE_LIMIT = 2048
};

struct step {
    uint64_t address;
    struct instruction instruction;
};

struct tracer {
    struct space *space;
    const struct stack_frame *frame;
    dies variables;            // innermost first
    VECTOR(struct step) steps; // that ran, in order, just before the fault
};

struct origin {
    const char *name; // NULL if there is none
    struct die type;
};

static void list_variables(struct tracer *t)
{
    vector_for_each (call, &t->frame->place->calls) {
        for (size_t i = call->scope_count; i-- > 0;)
            dwarf_add_variables(t->space->arena, call->scopes[i], &t->variables);
        if (call->scope_count)
            dwarf_add_parameters(t->space->arena, call->scopes[0], &t->variables);
    }
}

// Code can only be read forwards, so this reads the function and keeps what follows the last place
// that control may have come to from elsewhere.
static void list_steps(struct tracer *t, uint64_t pc)
{
    struct space *space = t->space;
    uint64_t joins_at = 0;
    struct symbol function;
    if (!module_symbol_at(t->frame->place->module, pc, &function) ||
        function.size > LARGEST_FUNCTION)
        return;
    uint8_t *bytes = must(arena_alloc(space->arena, function.size));
    struct bytes code = {
        bytes, space->memory.read(&space->memory, function.address, bytes, function.size)};
    struct step step = {.address = function.address}, recent[MAX_STEPS_BACK];
    size_t count = 0;
    bool lands_on_pc = pc == function.address;
    for (; instruction_decode(space->arch,
                              bytes_clip(code, step.address - function.address, UINT64_MAX),
                              step.address, &step.instruction);
         step.address += step.instruction.length) {
        const struct instruction *in = &step.instruction;
        if (in->target <= pc && in->does != DOES_CALL)
            joins_at = max_u64(joins_at, in->target);
        if (step.address >= pc)
            continue;
        if (in->does == DOES_CALL || in->does == DOES_JUMP || in->does == DOES_RETURN)
            joins_at = max_u64(joins_at, step.address + in->length);
        recent[count++ % MAX_STEPS_BACK] = step;
        lands_on_pc = step.address + in->length == pc;
    }
    for (size_t i = count - min_u64(count, MAX_STEPS_BACK); lands_on_pc && i < count; i++)
        if (recent[i % MAX_STEPS_BACK].address >= joins_at)
            must_push(space->arena, &t->steps, recent[i % MAX_STEPS_BACK]);
}

static struct origin in_register(const struct tracer *t, unsigned number, uint64_t address)
{
    vector_for_each (variable, &t->variables) {
        uint64_t held_in, valid_until;
        struct bytes location =
            attribute_location(die_attribute(*variable, DW_AT_location),
                               address - t->frame->place->module->debug_bias, &valid_until);
        if (expression_is_register(location, &held_in) && held_in == number &&
            type_is_pointer(type_resolve(die_type(*variable))))
            return (struct origin){die_name(*variable), die_type(*variable)};
    }
    return (struct origin){0};
}

// A union does not say which member is meant, and an empty base class holds nothing.
static struct die member_at(struct die record, uint64_t offset, uint64_t *start)
{
    if (type_is_record(record) && die_tag(record) != DW_TAG_union_type)
        die_for_each_child (member, record) {
            uint64_t size = type_size(die_type(member));
            if ((die_tag(member) == DW_TAG_member || die_tag(member) == DW_TAG_inheritance) &&
                size > 1 && member_offset(member, start) && offset - *start < size)
                return member;
        }
    *start = 0;
    return (struct die){0};
}

// The pointer that lies `offset` bytes into an object, as "object.member" or "object->member".
static struct origin pointer_within(struct arena *arena, struct origin object, const char *joint,
                                    uint64_t offset)
{
    for (int depth = 0; object.name && depth < MAX_MEMBER_DEPTH; depth++) {
        uint64_t start;
        struct die type = type_resolve(object.type), found = member_at(type, offset, &start);
        if (type_is_pointer(type) && offset == 0) {
            object.name = joint[0] == '-' ? arena_printf(arena, "(*%s)", object.name) : object.name;
            return object;
        }
        if (!die_exists(found))
            break;
        if (die_name(found)) {
            object.name = arena_printf(arena, "%s%s%s", object.name, joint, die_name(found));
            joint = ".";
        }
        object.type = die_type(found);
        offset -= start;
    }
    return (struct origin){0};
}

static struct origin at_address(const struct tracer *t, uint64_t address)
{
    vector_for_each (die, &t->variables) {
        struct variable variable;
        variable_locate(&variable, t->space, t->frame, *die);
        const struct piece *whole = &variable.location.pieces[0];
        if (variable.location.count == 1 && whole->kind == PIECE_MEMORY &&
            address - whole->value < type_size(variable.type))
            return pointer_within(t->space->arena, (struct origin){die_name(*die), variable.type},
                                  ".", address - whole->value);
    }
    struct module *module = space_module_at(t->space, address);
    struct symbol global;
    if (module && module_symbol_at(module, address, &global) && global.type == STT_OBJECT &&
        global.size == t->space->arch->word_size)
        return (struct origin){name_of_symbol(t->space->arena, global.name)};
    return (struct origin){0};
}

static bool is_unchanged_since(const struct tracer *t, unsigned number, size_t index)
{
    for (; index < t->steps.count; index++)
        if (number != NO_REGISTER && t->steps.items[index].instruction.written >> number & 1)
            return false;
    return true;
}

// What a register held just before steps[before].
static struct origin trace(const struct tracer *t, unsigned number, size_t before)
{
    uint64_t pc = before < t->steps.count ? t->steps.items[before].address : t->frame->frame.pc;
    struct origin origin = in_register(t, number, pc);
    while (before > 0 && !(t->steps.items[before - 1].instruction.written >> number & 1))
        before--;
    if (origin.name || before-- == 0 || t->steps.items[before].instruction.does != DOES_COPY)
        return origin;

    const struct instruction *copy = &t->steps.items[before].instruction;
    const struct access *load = &copy->accesses[0];
    if (copy->source != NO_REGISTER)
        return trace(t, copy->source, before);
    if (copy->access_count != 1 || load->index != NO_REGISTER || load->is_thread_local)
        return origin;
    uint64_t address;
    if (load->base != NO_REGISTER)
        origin = trace(t, load->base, before);
    if (origin.name) {
        struct die pointer = type_resolve(origin.type);
        origin.type = die_type(pointer);
        return pointer_within(t->space->arena, origin,
                              die_tag(pointer) == DW_TAG_pointer_type ? "->" : ".",
                              load->displacement);
    }
    if (is_unchanged_since(t, load->base, before) &&
        access_address(t->space->arch, load, &t->frame->frame.registers, &address))
        return at_address(t, address);
    return origin;
}

const char *explain_register(struct analysis *analysis, const struct stack_frame *frame,
                             unsigned number)
{
    struct tracer t = {.space = analysis->space, .frame = frame};
    if (!frame->place)
        return NULL;
    list_variables(&t);
    list_steps(&t, frame->frame.pc);
    return trace(&t, number, t.steps.count).name;
}

bool explain_constant_argument(struct analysis *analysis, const struct stack_frame *caller,
                               unsigned number, uint64_t *out)
{
    enum { DIRECT_CALL_SIZE = 5 };
    struct tracer t = {.space = analysis->space, .frame = caller};
    if (caller->place)
        list_steps(&t, caller->frame.pc - DIRECT_CALL_SIZE);
    for (size_t i = t.steps.count; i-- > 0;) {
        const struct instruction *in = &t.steps.items[i].instruction;
        if (!(in->written >> number & 1))
            continue;
        *out = in->constant;
        if (in->does != DOES_COPY || in->source == NO_REGISTER)
            return in->does == DOES_SET;
        number = in->source;
    }
    return false;
}

static bool stores_since(const struct tracer *t, size_t index)
{
    for (; index < t->steps.count; index++) {
        const struct instruction *in = &t->steps.items[index].instruction;
        for (size_t i = 0; i < in->access_count; i++)
            if (in->accesses[i].writes)
                return true;
    }
    return false;
}

// The number that a register held just before steps[before].
static bool value_before(const struct tracer *t, unsigned number, size_t before, uint64_t *out)
{
    const struct frame *frame = &t->frame->frame;
    if (number >= MAX_REGISTERS)
        return false;
    if (is_unchanged_since(t, number, before) && !(frame->clobbered >> number & 1))
        return registers_get(&frame->registers, number, out);
    while (before > 0 && !(t->steps.items[before - 1].instruction.written >> number & 1))
        before--;
    if (before-- == 0)
        return t->steps.count && t->steps.items[0].address == t->frame->place->entry &&
               variable_evaluate(t->space, t->frame->caller,
                                 calls_entry_value(t->space, t->frame, number, (struct die){0}),
                                 out);
    const struct instruction *in = &t->steps.items[before].instruction;
    const struct access *load = &in->accesses[0];
    uint64_t base = 0, index = 0;
    if (in->does == DOES_SET || in->does == DOES_ADD || in->source != NO_REGISTER) {
        bool is_known = in->does == DOES_SET || ((in->does == DOES_ADD || in->does == DOES_COPY) &&
                                                 value_before(t, in->source, before, &base));
        *out = base + in->constant;
        return is_known;
    }
    return in->does == DOES_COPY && in->access_count == 1 && !load->is_thread_local &&
           !stores_since(t, before) &&
           (load->base == NO_REGISTER || value_before(t, load->base, before, &base)) &&
           (load->index == NO_REGISTER || value_before(t, load->index, before, &index)) &&
           space_read_word(t->space, base + index * load->scale + load->displacement, out);
}

bool explain_argument(struct analysis *analysis, const struct stack_frame *caller,
                      unsigned call_size, unsigned number, uint64_t *out)
{
    struct tracer t = {.space = analysis->space, .frame = caller};
    if (caller->place)
        list_steps(&t, caller->frame.pc - call_size);
    return caller->place && value_before(&t, number, t.steps.count, out);
}

bool explain_decode(struct space *space, uint64_t address, struct instruction *out)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct bytes code = {bytes, space->memory.read(&space->memory, address, bytes, sizeof bytes)};
    return instruction_decode(space->arch, code, address, out);
}

bool explain_parameter(struct space *space, const struct stack_frame *frame,
                       const struct source_call *call, const char *name, uint64_t *out)
{
    dies parameters = {0};
    if (call->scope_count)
        dwarf_add_parameters(space->arena, call->scopes[0], &parameters);
    vector_for_each (die, &parameters) {
        struct variable variable;
        if (!text_equal(die_name(*die), name))
            continue;
        variable_locate(&variable, space, frame, *die);
        return memory_read_uint(&variable.memory, 0, space->arch->word_size, out);
    }
    return false;
}

const char *explain_text_at(struct space *space, uint64_t address, uint64_t length,
                            bool is_constant)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    if (!mapping || length == 0 || length > mapping->end - address ||
        is_constant == (bool)(mapping->access & MAY_WRITE))
        return NULL;
    size_t wanted = min_u64(length, MESSAGE_LIMIT);
    const char *text = memory_read_string(&space->memory, space->arena, address, wanted);
    if (!text || strlen(text) != wanted)
        return NULL;
    uint32_t character;
    for (size_t i = 0, width; i + 4 < wanted; i += width)
        if (!(width = text_decode_utf8(text + i, wanted - i, &character)))
            return NULL;
    return text;
}
