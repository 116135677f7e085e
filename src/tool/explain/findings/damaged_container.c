// A container that the user's frame can reach, and that does not hold together.
#include "engine/base/text.h"
#include "engine/value/search.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

enum { MOST_TOLD = 2, VISITS = 4000, ELEMENTS = 256, SEARCHED_CALLS = 64 };

struct damage_search {
    struct value_search search;
    struct analysis *analysis;
    frame_variables variables;
    VECTOR(struct object) unfinished; // whose constructor or destructor is on the stack
    uint64_t told[MOST_TOLD];
    size_t told_count;
    bool is_unsure;
};

// Whether another variable points to an earlier element, so that this may be the end of a range.
static bool may_end_range(const struct damage_search *s, struct object target)
{
    uint64_t size = object_size(target);
    vector_for_each (variable, &s->variables) {
        struct object other = object_target(variable->object);
        if (size && die_same(other.type.die, target.type.die) && other.address < target.address &&
            (target.address - other.address) % size == 0)
            return true;
    }
    return false;
}

static bool is_this(const struct path_step *path)
{
    return path->kind == STEP_VARIABLE && text_equal(path->name, "this");
}

// A union's members take turns, an iterator may be at the end, and a plain pointer in a struct may
// lead to room that is only reserved.
static bool must_be_alive(struct value_search *self, const struct lvalue *lvalue,
                          const struct object_contents *contents)
{
    const struct damage_search *s = CONTAINER_OF(self, struct damage_search, search);
    struct object object = lvalue->object;
    vector_for_each (whole, &s->unfinished)
        if (object_has_address(object) && object.address - whole->address < object_size(*whole))
            return false;
    if (contents->form == CONTENTS_SCALAR && object.language == LANGUAGE_CPP)
        return is_this(lvalue->path) ||
               (lvalue->path->kind == STEP_VARIABLE && !may_end_range(s, object_target(object)));
    return !contents->is_iterator && die_tag(object.type.die) != DW_TAG_union_type;
}

static bool tell_damage(struct value_search *self, const struct lvalue *object,
                        const struct object_contents *contents)
{
    struct damage_search *s = CONTAINER_OF(self, struct damage_search, search);
    struct arena *arena = s->analysis->arena;
    if (!contents->damage || (s->told_count && s->told[0] == contents->whole.address))
        return true;
    bool is_unsure = s->is_unsure || self->space->read_stale;
    analysis_add_detail(
        s->analysis,
        message_uncertain_if(arena,
                             MESSAGE(arena, "container-damaged",
                                     "`{container:variable}` {?is{sure:flag}}{?looks{unsure:flag}} "
                                     "damaged: {damage:message}",
                                     path_text(self->space->arena, object->path), !is_unsure,
                                     is_unsure, message_copy(arena, contents->damage)),
                             is_unsure));
    s->told[s->told_count++] = contents->whole.address;
    return s->told_count < MOST_TOLD;
}

// "Order::Order", "Order::~Order" and "std::vector<int>::vector".
static bool makes_or_destroys(const struct source_call *call)
{
    struct die scopes[16], method = call->scope_count ? call->scopes[0] : (struct die){0};
    const char *name = die_name(method);
    size_t count = name ? die_ancestors(die_declaration(method), scopes, COUNT(scopes)) : 0;
    const char *class = count ? die_name(scopes[count - 1]) : NULL;
    size_t length = name ? strcspn(name, "<") : 0;
    return text_starts_with(name, "~") ||
           (class && strcspn(class, "<") == length && strncmp(class, name, length) == 0);
}

// False if one of them is not known, so that it may be any.
static bool note_unfinished(struct damage_search *s, size_t own_index)
{
    bool are_known = true;
    for (size_t i = own_index; i < own_index + SEARCHED_CALLS; i++) {
        const struct stack_frame *frame;
        const struct source_call *call = analysis_call_at(s->analysis->stacks, i, &frame);
        if (!call || !makes_or_destroys(call))
            continue;
        frame_variables arguments = {0};
        frame_add_variables(s->search.space, frame, call, false, &arguments);
        const struct frame_variable *self = frame_variable_named(&arguments, "this");
        struct object whole = self ? object_target(self->object) : (struct object){0};
        are_known &= object_exists(whole);
        must_push(s->search.space->arena, &s->unfinished, whole);
    }
    return are_known;
}

// One that is not waiting in the C library may be in the middle of a change.
static bool is_another_thread_busy(const struct report_process *process)
{
    for (size_t i = 1; i < process->threads.count; i++) {
        const struct report_thread *thread = &process->threads.items[i];
        if (thread->frames.count &&
            report_frame_owner(process, thread->frames.items) != OWNER_RUNTIME)
            return true;
    }
    return false;
}

static bool begins_statement(const struct report_crash *crash, unsigned number)
{
    vector_for_each (line, &crash->source) {
        const char *code_end = strstr(line->text, "//") ?: strchr(line->text, '\0');
        while (code_end > line->text && code_end[-1] == ' ')
            code_end--;
        if (line->number + 1 == number)
            return code_end == line->text || strchr(";{}", code_end[-1]);
    }
    return false;
}

// A declaration may span lines, so the last may not be done though the call has left its first.
static void doubt_last_declared(frame_variables *variables)
{
    uint64_t last = 0;
    vector_for_each (variable, variables)
        if (!variable->is_argument && !variable->may_be_unborn)
            last = max_u64(last, die_inherited(variable->die, DW_AT_decl_line).number);
    vector_for_each (variable, variables)
        variable->may_be_unborn |=
            !variable->is_argument && die_inherited(variable->die, DW_AT_decl_line).number == last;
}

// Before its constructor, after its destructor, or in the middle of a change, a sound container
// looks damaged too. So does one that Rust has moved from, or that the optimiser keeps in
// registers.
static void explain_damage(struct analysis *analysis)
{
    const struct report_crash *crash = analysis->process->crash;
    const struct stack_frame *frame, *inner;
    const struct source_call *call = analysis_own_call(analysis, &frame), *each;
    if (!call || crash->kind == CRASH_STACK_OVERFLOW || crash->kind == CRASH_KILLED)
        return;
    struct damage_search s = {.search = {.space = analysis->space,
                                         .enters = must_be_alive,
                                         .presented = tell_damage,
                                         .visit_limit = VISITS,
                                         .element_limit = ELEMENTS,
                                         .hop_limit = 1},
                              .analysis = analysis};
    bool is_leaving = false;
    size_t index = 0;
    for (; (each = analysis_call_at(analysis->stacks, index, &inner)) != call && inner; index++)
        is_leaving |= each && each->scope_count && text_starts_with(die_name(each->scopes[0]), "~");
    frame_add_variables(analysis->space, frame, call, !is_leaving, &s.variables);
    if ((size_t)crash->source_frame != index || !begins_statement(crash, call->position.line))
        doubt_last_declared(&s.variables);
    bool is_in_doubt = !note_unfinished(&s, index) || is_another_thread_busy(analysis->process);
    for (int with_locals = 0; with_locals < 2 && !s.search.has_ended; with_locals++) {
        s.search.queue.count = 0;
        s.is_unsure = with_locals || is_in_doubt;
        vector_for_each (variable, &s.variables)
            if (variable->is_argument != with_locals && !variable->may_be_unborn &&
                !variable->may_be_stale &&
                (variable->object.language != LANGUAGE_RUST ||
                 object_kind(variable->object) == TYPE_POINTER))
                search_add(&s.search, lvalue_of_variable(variable->name, variable->object, NULL));
        analysis->space->read_stale = false;
        search_run(&s.search);
    }
}

const struct explainer damaged_container_explainer = {.order = 74, .explain = explain_damage};
