// What a name means: a variable of a frame, a member of its `this`, or a global.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/line_program.h"
#include "tool/support/must.h"
#include "tool/target/expression/evaluator.h"

enum { SEARCHED_CALLS = 2000 };

static bool offer_part(void *names, const struct value_part *part)
{
    near_names_offer(names, part->name);
    return true;
}

static struct object among(struct evaluator *e, const frame_variables *variables, bool with_members,
                           const char *name, struct near_names *names)
{
    const struct frame_variable *found = frame_variable_named(variables, name);
    const struct frame_variable *self = frame_variable_named(variables, "this");
    vector_for_each (variable, variables)
        near_names_offer(names, variable->name);
    if (found) {
        e->result.may_be_stale |= found->may_be_stale;
        e->result.may_be_unborn |= found->may_be_unborn;
        return found->object;
    }
    if (!self || !with_members)
        return (struct object){0};
    // Where `this` is lost, its type still says that the name is no global's.
    struct object whole = object_target(self->object);
    if (!object_exists(whole))
        whole = object_unknown(self->object, type_inside(self->object.type));
    struct object_contents members = contents_of(whole);
    contents_walk(&members, offer_part, names);
    return object_member(whole, name);
}

static struct object in_frames(struct evaluator *e, const char *name, bool own,
                               struct near_names *names)
{
    size_t seen = 0;
    vector_for_each (call, &e->scope->calls) {
        frame_variables variables = {0};
        if (call->is_own != own || !call->call || seen++ > SEARCHED_CALLS)
            continue;
        frame_add_variables(e->space, call->frame, call->call, true, &variables);
        struct object found = among(e, &variables, own && seen == 1, name, names);
        if (object_exists(found)) {
            e->result.call = e->result.call && e->result.call > call ? e->result.call : call;
            return found;
        }
    }
    return (struct object){0};
}

struct scope_call nearest_call(const struct expression_scope *scope)
{
    vector_for_each (call, &scope->calls)
        if (call->is_own)
            return *call;
    return scope->calls.count ? scope->calls.items[0] : (struct scope_call){0};
}

struct object refuse_rivals(struct evaluator *e, const char *name, const globals *found)
{
    text_list rivals = {0};
    bool are_alike = text_equal(found->items[0].name, found->items[1].name);
    vector_for_each (global, found) {
        struct attribute number = die_inherited(global->die, DW_AT_decl_file);
        const char *file = number.form ? dwarf_file_path(number.unit, number.number) : NULL;
        must_push(e->arena, &rivals,
                  are_alike && file
                      ? arena_printf(e->arena, "'%s'::%s", path_base_name(file), global->name)
                      : global->name);
    }
    return REFUSE(e, "print-ambiguous", "`{name}` is ambiguous between {rivals:text}", name,
                  &rivals);
}

static bool has_debug_info(const struct expression_scope *scope)
{
    vector_for_each (call, &scope->calls)
        if (call->is_own && call->call && call->call->scope_count)
            return true;
    return scope->space->program && module_dwarf(scope->space->program);
}

static bool is_thread_local(struct die variable)
{
    struct bytes location = die_attribute(variable, DW_AT_location).block;
    uint8_t last = location.size ? location.data[location.size - 1] : 0;
    return last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
}

struct object evaluate_name(struct evaluator *e, const char *name, const char *file)
{
    struct near_names names = {.arena = e->arena, .typed = name}, unused = names;
    const struct expression_scope *scope = e->scope;
    bool is_plain = !file && !strpbrk(name, ":.");
    struct object found = {0};
    if (is_plain)
        found = scope->only ? among(e, scope->only, true, name, &names)
                            : in_frames(e, name, true, &names);
    if (object_exists(found) || e->error)
        return found;
    if (!scope->only) {
        names.wants_only_near = true;
        globals all =
            globals_find(e->space, &(struct global_query){.name = name,
                                                          .file = file,
                                                          .frame = nearest_call(scope).frame,
                                                          .call = nearest_call(scope).call,
                                                          .passed = near_names_offer,
                                                          .context = &names});
        if (all.count > 1)
            return refuse_rivals(e, name, &all);
        if (all.count && is_thread_local(all.items[0].die) &&
            !object_has_address(all.items[0].object))
            return REFUSE(e, "print-no-thread-block",
                          "`{name}` is thread-local, and this thread has not used it, or its C "
                          "library does not say where it is",
                          name);
        if (all.count && die_exists(all.items[0].die))
            return all.items[0].object;
        found = is_plain ? in_frames(e, name, false, &unused) : found;
        if (object_exists(found) || all.count)
            return object_exists(found) ? found : all.items[0].object;
    }
    return REFUSE(
        e, "print-no-such-name", "nothing is called `{name}`{?; {hint:message}}", name,
        scope->only || has_debug_info(scope)
            ? near_names_hint(&names)
            : PHRASE("print-needs-debug-info", "the program has no debug info: build it with -g"));
}

bool is_variable_name(struct evaluator *e, const char *name)
{
    struct evaluator trial = *e;
    struct near_names unused = {.arena = e->arena, .typed = name};
    return object_exists(e->scope->only ? among(&trial, e->scope->only, true, name, &unused)
                                        : in_frames(&trial, name, true, &unused));
}

struct object evaluate_register(struct evaluator *e, const char *name)
{
    const struct arch *arch = e->space->arch;
    const struct frame *frame = e->scope->calls.count ? &e->scope->calls.items->frame->frame : NULL;
    struct near_names names = {.arena = e->arena, .typed = name};
    for (unsigned i = 0; frame && i < arch->register_count; i++) {
        uint64_t value;
        near_names_offer(&names, arch->registers[i].name);
        if (!text_equal(arch->registers[i].name, name) && !text_equal(i == arch->pc   ? "pc"
                                                                      : i == arch->sp ? "sp"
                                                                                      : NULL,
                                                                      name))
            continue;
        if (!registers_get(&frame->registers, i, &value) || frame->clobbered >> i & 1)
            return REFUSE(e, "print-register-lost", "${register:name} is not known in that frame",
                          name);
        return integer_object(e,
                              i == arch->pc || i == arch->sp
                                  ? type_pointer_to(type_built_in(0, 0))
                                  : type_built_in(DW_ATE_signed, arch->word_size),
                              value);
    }
    return REFUSE(e, "print-no-such-register", "no register is called `{name}`{?; {hint:message}}",
                  name, near_names_hint(&names));
}
