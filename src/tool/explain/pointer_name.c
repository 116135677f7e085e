#include "tool/explain/pointer_name.h"

#include "engine/base/text.h"
#include "engine/dwarf/expression.h"
#include "engine/module/names.h"
#include "engine/value/globals.h"
#include "engine/value/search.h"
#include "tool/explain/steps.h"

enum { SEARCHED_VISITS = 2000, SEARCHED_ELEMENTS = 32, VECTOR_REACH = 64, MAX_CALLEES = 4 };

struct tracer {
    struct recent_steps recent;
    frame_variables variables; // of the user's call; none in a library's frame
    const char *function;
};

// The register held the pointer's value plus `addend`.
struct origin {
    struct named_pointer pointer;
    uint64_t addend;
    bool is_argument; // nothing names it, but the function was entered with it in `number`
    unsigned number;
    bool is_result; // nothing names it, for a call returned it
};

bool pointer_value(struct object pointer, uint64_t *out)
{
    if (object_kind(pointer) == TYPE_POINTER || object_kind(pointer) == TYPE_REFERENCE)
        return object_integer(pointer, out);
    struct object_contents contents = contents_unwrapped(pointer);
    *out = contents.storage;
    if (contents.form == CONTENTS_SCALAR)
        return object_kind(contents.whole) == TYPE_POINTER && object_integer(contents.whole, out);
    return contents.is_presented && !contents.damage &&
           (contents.form == CONTENTS_POINTER ||
            (contents.form == CONTENTS_SEQUENCE && contents.count == 0 &&
             object_exists(contents.inner)));
}

// A number that is used as a pointer is not named, for it may as well be an index.
static struct origin origin_of(struct lvalue lvalue, bool is_in_memory)
{
    enum type_kind kind = object_kind(lvalue.object);
    if (kind != TYPE_POINTER && kind != TYPE_REFERENCE &&
        (kind != TYPE_RECORD || !type_is_standard(lvalue.object.type.die)))
        return (struct origin){0};
    return (struct origin){.pointer = {.name = path_text(lvalue.object.space->arena, lvalue.path),
                                       .lvalue = lvalue,
                                       .is_in_memory = is_in_memory}};
}

static struct lvalue lvalue_of(const struct tracer *t, const struct frame_variable *variable)
{
    return lvalue_of_variable(variable->name, variable->object, t->function);
}

static struct origin in_register(const struct tracer *t, unsigned number, uint64_t pc)
{
    vector_for_each (variable, &t->variables) {
        uint64_t held_in, valid_until;
        struct bytes location =
            attribute_location(die_attribute(variable->die, DW_AT_location),
                               pc - t->recent.frame->place->module->debug_bias, &valid_until);
        struct origin origin = expression_is_register(location, &held_in) && held_in == number
                                   ? origin_of(lvalue_of(t, variable), false)
                                   : (struct origin){0};
        if (origin.pointer.name)
            return origin;
    }
    return (struct origin){0};
}

static struct origin at_address(const struct tracer *t, uint64_t address)
{
    struct space *space = t->recent.space;
    struct value_search search = {
        .space = space, .visit_limit = SEARCHED_VISITS, .element_limit = SEARCHED_ELEMENTS};
    vector_for_each (variable, &t->variables)
        if (!variable->may_be_unborn || object_has_address(variable->object))
            search_add(&search, lvalue_of(t, variable));
    uint64_t word = space->arch->word_size, start;
    struct lvalue found = search_for_address(&search, address, word);
    if (object_exists(found.object) || !t->function)
        return origin_of(found, true);
    const char *name = NULL;
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    if (module && module_symbol_at(module, address, &symbol) && symbol.type == STT_OBJECT &&
        symbol.size == word) // which spares reading all of the debug info
        return (struct origin){.pointer.name = name_of_symbol(space->arena, symbol.name)};
    struct object global = global_at(space, address, &name, &start);
    return origin_of(lvalue_holding(lvalue_of_variable(name, global, NULL), address, word), true);
}

static struct origin trace(struct tracer *t, unsigned number, size_t before);

// Go keeps using a register that it has stored to a variable. Only the last store is sure to stand.
static struct origin trace_store(const struct tracer *t, unsigned number, size_t before)
{
    const struct recent_steps *recent = &t->recent;
    for (size_t i = recent->steps.count; i-- > steps_writer(recent, number, before);) {
        const struct instruction *in = &recent->steps.items[i].instruction;
        const struct access *store = in->accesses;
        uint64_t address;
        if (in->does == DOES_CALL || in->access_count > 1)
            break;
        if (!in->access_count || !store->writes)
            continue;
        if (i < before && in->does == DOES_OTHER && !store->reads && !in->written &&
            in->read == UINT64_C(1) << number && store->size == recent->space->arch->word_size &&
            steps_address_used(recent, i, &address))
            return at_address(t, address);
        break;
    }
    return (struct origin){0};
}

// Where the base's value is lost, its type still says which member was loaded.
static struct origin trace_load(struct tracer *t, size_t index)
{
    const struct access *load = &t->recent.steps.items[index].instruction.accesses[0];
    uint64_t address, word = t->recent.space->arch->word_size;
    bool is_known = steps_address_used(&t->recent, index, &address);
    struct origin base =
        load->base == NO_REGISTER || load->index != NO_REGISTER || load->is_thread_local
            ? (struct origin){0}
            : trace(t, load->base, index);
    if (!base.pointer.name && !is_known && load->base < MAX_REGISTERS &&
        load->index == NO_REGISTER && !load->is_thread_local) {
        base = trace_store(t, load->base, index);
        is_known = base.pointer.name && pointer_value(base.pointer.lvalue.object, &address);
        address += load->displacement;
    }
    struct object pointer = base.pointer.lvalue.object;
    struct value_type type = object_kind(pointer) == TYPE_RECORD ? contents_of(pointer).inner.type
                                                                 : type_inside(pointer.type);
    uint64_t offset = base.addend + load->displacement, start = is_known ? address - offset : 0;
    struct origin found = {0};
    if (object_exists(pointer) &&
        (object_kind(pointer) != TYPE_RECORD || contents_of(pointer).form == CONTENTS_POINTER))
        found = origin_of(
            lvalue_holding(lvalue_through(base.pointer.lvalue, object_at(pointer, type, start)),
                           start + offset, word),
            is_known);
    return found.pointer.name || !is_known ? found : at_address(t, address);
}

// Without optimisation, a smart pointer is read by a call.
static struct origin trace_result(struct tracer *t, size_t index)
{
    static const char *const accessors[] = {"::operator->", "::operator*", "::get", NULL};
    struct space *space = t->recent.space;
    uint64_t target = t->recent.steps.items[index].instruction.target, address;
    struct module *module = space_module_at(space, target);
    struct symbol symbol;
    const char *name = module && module_symbol_at(module, target, &symbol)
                           ? name_of_symbol(space->arena, symbol.name)
                           : NULL;
    bool is_accessor = false;
    for (size_t i = 0; accessors[i]; i++)
        is_accessor |= text_starts_with(name, "std::") && text_ends_with(name, accessors[i]);
    struct recent_steps trusting = t->recent;
    trusting.trusts_memory = true;
    return is_accessor &&
                   steps_value_before(&trusting, argument_register(space->arch, 0), index, &address)
               ? at_address(t, address)
               : (struct origin){.is_result = true};
}

// What a register held just before steps[before].
static struct origin trace(struct tracer *t, unsigned number, size_t before)
{
    const struct recent_steps *recent = &t->recent;
    uint64_t pc = before < recent->steps.count ? recent->steps.items[before].address
                                               : recent->frame->frame.pc;
    struct origin origin = in_register(t, number, pc);
    if (origin.pointer.name || number >= MAX_REGISTERS)
        return origin;
    if ((before = steps_writer(recent, number, before)) == 0)
        return (struct origin){.is_argument = recent->starts_at_entry, .number = number};
    const struct instruction *in = &recent->steps.items[--before].instruction;
    if (in->does == DOES_CALL)
        return number == 0 && recent->space->arch != &arch_i386 ? trace_result(t, before) : origin;
    if (in->does != DOES_COPY && in->does != DOES_ADD)
        return origin;
    if (in->source == NO_REGISTER)
        return in->access_count == 1 ? trace_load(t, before) : origin;
    origin = trace(t, in->source, before);
    origin.addend += in->constant;
    return origin;
}

static struct tracer tracer_for(struct space *space, const struct stack_frame *frame,
                                const struct source_call *call)
{
    struct tracer t = {.recent = steps_before(space, frame, frame->frame.pc, true)};
    if (call) {
        t.function = call->function ? call->function : "";
        frame_add_variables(space, frame, call, true, &t.variables);
    }
    return t;
}

// What is still in memory must agree with the register, or the trace has gone astray.
static struct named_pointer checked(struct origin origin, uint64_t held)
{
    uint64_t now;
    origin.pointer.value = held - origin.addend;
    bool is_smart = object_kind(origin.pointer.lvalue.object) == TYPE_RECORD;
    if (is_smart && origin.pointer.is_in_memory &&
        !(pointer_value(origin.pointer.lvalue.object, &now) && now == origin.pointer.value))
        return (struct named_pointer){0};
    if (is_smart && !origin.pointer.is_in_memory &&
        !type_is_named(origin.pointer.lvalue.object.type.die, "unique_ptr"))
        return (struct named_pointer){0};
    return origin.pointer;
}

// A library may read a little before the pointer that it is given, to align its vectors.
static bool could_reach(struct object pointer, uint64_t value, uint64_t address)
{
    uint64_t size = object_size(contents_of(pointer).inner) ?: object_size(object_target(pointer));
    return value == 0 ? address < NULL_PAGES && address < max_u64(size, PAGE)
                      : address - align_down(value, VECTOR_REACH) < max_u64(size, VECTOR_REACH) &&
                            !snapshot_mapping_at(pointer.space->snapshot, value);
}

// Of the arguments of the call that the frame is making, the only one that leads to the address.
static struct named_pointer guilty_argument(struct tracer *t, uint64_t address)
{
    struct named_pointer guilty = {0};
    size_t call = t->recent.steps.count - 1, last_call = call;
    while (last_call > 0 && t->recent.steps.items[last_call - 1].instruction.does != DOES_CALL)
        last_call--;
    t->recent.trusts_memory = true;
    for (unsigned i = 0; i < FIRST_ARGUMENTS; i++) {
        unsigned number = argument_register(t->recent.space->arch, i);
        // A register that was not set for this call may be none of its arguments.
        if (i && steps_writer(&t->recent, number, call) <= last_call)
            continue;
        struct origin origin = trace(t, number, call);
        if (origin.is_result) // whose value is lost, so it may as well be the one
            return (struct named_pointer){0};
        struct named_pointer each = origin.pointer;
        if (!each.name || !pointer_value(each.lvalue.object, &each.value) ||
            (!each.is_in_memory && each.lvalue.path->kind != STEP_VARIABLE) ||
            !could_reach(each.lvalue.object, each.value, address))
            continue;
        if (guilty.name && !text_equal(guilty.name, each.name))
            return (struct named_pointer){0};
        guilty = each;
    }
    return guilty;
}

struct named_pointer name_bad_pointer(struct analysis *analysis, unsigned number, uint64_t address)
{
    struct space *space = analysis->space;
    const struct stack_frame *frame = analysis_fault_frame(analysis), *own = frame;
    const struct source_call *call = analysis_own_call(analysis, &own);
    uint64_t held;
    if (!call || !registers_get(&frame->frame.registers, number, &held))
        return (struct named_pointer){0};
    // Up through the library's frames, for as long as the register is one that each was given.
    struct origin origin = {.is_argument = true, .number = number};
    for (int i = 0; i < MAX_CALLEES && frame && origin.is_argument; i++, frame = frame->caller) {
        struct tracer t = tracer_for(space, frame, frame == own ? call : NULL);
        if (i && t.recent.steps.count == 0)
            break;
        held -= origin.addend;
        origin = trace(&t, origin.number, t.recent.steps.count - (i > 0));
        if (frame == own && (i == 0 || origin.pointer.name))
            return checked(origin, held);
        origin.is_argument &= frame != own && frame->entered_by_caller | (i == 0);
    }
    struct tracer t = tracer_for(space, own, call);
    return space->arch != &arch_i386 && t.recent.steps.count ? guilty_argument(&t, address)
                                                             : (struct named_pointer){0};
}

void conclude_null_access(struct analysis *analysis, const char *verb, uint64_t size,
                          uint64_t address, const struct named_pointer *pointer)
{
    if (pointer->value == 0 && object_kind(pointer->lvalue.object) == TYPE_RECORD)
        CONCLUDE(
            analysis, CRASH_NULL_DEREFERENCE, "empty-access",
            "{access:word} of {size:count} byte{|s} at {address}: `{pointer:variable}` is empty",
            verb, size, address, pointer->name);
    else
        CONCLUDE(analysis, CRASH_NULL_DEREFERENCE, "null-access",
                 "{access:word} of {size:count} byte{|s} at {address}: `{pointer:variable}` is "
                 "{value:address=NULL}",
                 verb, size, address, pointer->name, pointer->value);
}
