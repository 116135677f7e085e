#include "engine/value/frame_variables.h"

#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/unwind/variable.h"
#include "engine/value/presenter.h"

static struct object located(struct space *space, const struct stack_frame *frame, struct die die,
                             enum language language)
{
    struct variable variable;
    variable_locate(&variable, space, frame, die);
    const struct piece *whole = &variable.location.pieces[0];
    struct object object = {.space = space, .type = type_of(variable.type), .language = language};
    uint64_t size = type_size(variable.type);
    bool is_whole = variable.location.count == 1 && whole->size == 0;
    if (is_whole && whole->kind == PIECE_MEMORY) {
        object.memory = &space->memory;
        object.address = whole->value;
    } else if (is_whole && whole->kind == PIECE_UNKNOWN) {
        return object_unknown(object, object.type);
    } else if (size - 1 >= sizeof object.bits ||
               !memory_read(&variable.memory, 0, &object.bits, size)) {
        struct variable *kept = arena_copy(space->arena, &variable, sizeof variable);
        object.memory = kept ? &kept->memory : object_unknown(object, object.type).memory;
    }
    return object;
}

// Crystal describes a struct argument by the slot that holds the address of its copy. No argument
// can itself begin with an address in the frame that it is given to.
static struct object past_crystal_slot(const struct stack_frame *frame, struct object argument)
{
    uint64_t address, sp;
    bool is_slot = object_kind(argument) >= TYPE_ARRAY && object_kind(argument) <= TYPE_RECORD &&
                   object_has_address(argument) &&
                   space_read_word(argument.space, argument.address, &address) &&
                   registers_get(&frame->frame.registers, argument.space->arch->sp, &sp) &&
                   address >= sp - STACK_RED_ZONE && address < frame->frame.cfa;
    return is_slot ? object_at(argument, argument.type, address) : argument;
}

// GCC gives the last index of an array of variable length as an expression, and Clang its count as
// a variable.
static struct object with_length(const struct stack_frame *frame, struct object array)
{
    struct die range = die_first_child(array.type.die);
    struct attribute bound = die_either(range, DW_AT_count, DW_AT_upper_bound);
    struct die holder = attribute_die(bound);
    uint64_t length;
    if (die_exists(die_next_sibling(range)) || array.language > LANGUAGE_CPP ||
        !(die_exists(holder)
              ? object_integer(located(array.space, frame, holder, array.language), &length)
              : bound.block.data && variable_evaluate(array.space, frame, bound, &length)))
        return array;
    length += !die_attribute(range, DW_AT_count).form;
    if (length && length <= UINT32_MAX) {
        array.type = type_inside(array.type);
        array.type.length = (uint32_t)length;
    }
    return array;
}

struct object frame_object(struct space *space, const struct stack_frame *frame, struct die die)
{
    struct die function = frame->place->function;
    struct object object =
        located(space, frame, die, die_exists(function) ? function.unit->language : LANGUAGE_C);
    if (object_kind(object) == TYPE_ARRAY)
        object = with_length(frame, object);
    bool is_parameter = die_tag(die) == DW_TAG_formal_parameter;
    return object.language == LANGUAGE_CRYSTAL && is_parameter ? past_crystal_slot(frame, object)
                                                               : object;
}

struct object global_object(struct space *space, struct module *module,
                            const struct thread_state *thread, struct die die)
{
    struct stack_frame *frame = arena_new(space->arena, struct stack_frame);
    if (!frame || !(frame->place = module_bare_place(module, module->start)))
        return (struct object){0};
    frame->thread = thread;
    return located(space, frame, die, die_declaration(die).unit->language);
}

struct variable_gathering {
    struct space *space;
    const struct stack_frame *frame;
    const struct source_call *call;
    frame_variables *out;
    size_t first;
};

static struct frame_variable *find(const frame_variables *variables, size_t first, const char *name)
{
    for (size_t i = first; i < variables->count; i++)
        if (text_equal(variables->items[i].name, name))
            return &variables->items[i];
    return NULL;
}

static void add(struct variable_gathering *g, struct frame_variable variable)
{
    variable.may_be_stale = g->space->read_stale || g->frame->frame.trust == TRUST_SCAN;
    if (variable.name && g->out->count - g->first < FRAME_VARIABLE_LIMIT)
        vector_push(g->space->arena, g->out, variable);
}

static struct frame_variable variable_of(struct variable_gathering *g, struct die die)
{
    g->space->read_stale = false;
    return (struct frame_variable){
        .name = die_name(die), .object = frame_object(g->space, g->frame, die), .die = die};
}

static bool is_readable(struct object object)
{
    return object_read(object, &(char){0}, 1);
}

// A coroutine also has what each co_await waits for, and its temporaries.
static bool is_compilers_name(const char *name)
{
    size_t letters = strcspn(name, "0123456789");
    return text_starts_with(name, "__") || text_starts_with(name, "_Coro_") ||
           word_is_listed(name, "Is Fs") ||
           (name[letters] &&
            (strncmp(name, "Aw", letters) == 0 || strncmp(name, "Yd", letters) == 0 ||
             strncmp(name, "T", letters) == 0));
}

// GCC gives the captures and a coroutine's parameters entries of their own, marked as artificial.
// They may be known where the pointer to them all is not.
static void add_artificial(struct variable_gathering *g)
{
    for (size_t i = 0; i < g->call->scope_count; i++)
        die_for_each_child (child, g->call->scopes[i]) {
            const char *name = die_tag(child) == DW_TAG_variable ? die_name(child) : NULL;
            if (!name || !die_inherited(child, DW_AT_artificial).number || is_compilers_name(name))
                continue;
            struct frame_variable variable = variable_of(g, child);
            struct frame_variable *known = find(g->out, g->first, name);
            variable.is_argument = true;
            if (!known)
                add(g, variable);
            else if (!is_readable(known->object))
                *known = variable;
        }
}

static bool add_capture(void *context, const struct value_part *part)
{
    add(context,
        (struct frame_variable){.name = part->name, .object = part->value, .is_argument = true});
    return true;
}

// Returns whether the parameter only leads to the variables that the source names.
static bool add_hidden(struct variable_gathering *g, const struct frame_variable *parameter)
{
    struct object pointer = parameter->object;
    if (pointer.language != LANGUAGE_CPP || object_kind(pointer) != TYPE_POINTER)
        return false;
    struct value_type type = type_inside(pointer.type);
    if (text_equal(parameter->name, "frame_ptr") && text_ends_with(die_name(type.die), "Frame"))
        return true;
    if (!text_equal(parameter->name, "__closure") &&
        !(text_equal(parameter->name, "this") && !die_name(type.die) && type_is_lambda(type.die)))
        return false;
    struct object closure = object_target(pointer);
    if (!object_exists(closure))
        closure = object_unknown(pointer, type);
    struct object_contents captures = {.whole = closure};
    if (present_record(&captures, closure))
        contents_walk(&captures, add_capture, g);
    return true;
}

// Until a coroutine first suspends, Clang describes its parameters by the objects that they were
// moved from. The true ones are in its frame, where they may have no name.
static void take_from_coroutine_frame(struct variable_gathering *g)
{
    struct object state = {0};
    die_for_each_child (child, g->call->scopes[0])
        if (die_tag(child) == DW_TAG_variable && text_equal(die_name(child), "__coro_frame"))
            state = frame_object(g->space, g->frame, child);
    for (size_t i = g->first; object_exists(state) && i < g->out->count; i++) {
        struct object *object = &g->out->items[i].object;
        if (object_kind(*object) != TYPE_RECORD ||
            (object_has_address(*object) && object->address - state.address < object_size(state)))
            continue;
        struct object copy = object_member(state, g->out->items[i].name);
        *object = object_exists(copy) ? object_within(copy, 0, object->type)
                                      : object_unknown(*object, object->type);
    }
}

static void add_locals(struct variable_gathering *g)
{
    dies locals = {0};
    for (size_t i = g->call->scope_count; i-- > 0;)
        dwarf_add_variables(g->space->arena, g->call->scopes[i], &locals);
    vector_for_each (die, &locals) {
        if (text_starts_with(die_name(*die), "_Coro_"))
            continue;
        struct frame_variable local = variable_of(g, *die);
        uint64_t line = die_inherited(*die, DW_AT_decl_line).number;
        bool is_static =
            object_has_address(local.object) && space_module_at(g->space, local.object.address);
        // Rust begins a block after each `let`, so whatever is in scope has its value.
        local.may_be_unborn =
            line >= g->call->position.line && !is_static && local.object.language != LANGUAGE_RUST;
        local.is_ahead = local.may_be_unborn && line > g->call->position.line;
        add(g, local);
    }
}

void frame_add_variables(struct space *space, const struct stack_frame *frame,
                         const struct source_call *call, bool with_locals, frame_variables *out)
{
    struct variable_gathering g = {
        .space = space, .frame = frame, .call = call, .out = out, .first = out->count};
    if (call->scope_count == 0)
        return;
    dies parameters = {0};
    bool has_hidden = false;
    dwarf_add_parameters(space->arena, call->scopes[0], &parameters);
    vector_for_each (die, &parameters) {
        struct frame_variable parameter = variable_of(&g, *die);
        parameter.is_argument = true;
        if (die == parameters.items && add_hidden(&g, &parameter))
            has_hidden = true;
        else
            add(&g, parameter);
    }
    if (has_hidden)
        add_artificial(&g);
    bool has_record = false;
    for (size_t i = g.first; i < out->count; i++)
        has_record |= object_kind(out->items[i].object) == TYPE_RECORD;
    if (has_record && call->scopes[0].unit->language == LANGUAGE_CPP)
        take_from_coroutine_frame(&g);
    if (with_locals)
        add_locals(&g);
}

const struct frame_variable *frame_variable_named(const frame_variables *variables,
                                                  const char *name)
{
    // A local hides an argument, but not before its declaration.
    const struct frame_variable *best = NULL;
    vector_for_each (variable, variables)
        if (text_equal(variable->name, name) &&
            (!best || (!variable->is_ahead &&
                       (best->is_ahead || (best->is_argument && !variable->is_argument)))))
            best = variable;
    return best;
}
