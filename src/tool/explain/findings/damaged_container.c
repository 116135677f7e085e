// A container that the user's frame can reach, and that does not hold together.
#include "engine/base/text.h"
#include "engine/value/search.h"
#include "tool/explain/explain.h"

enum { MOST_TOLD = 2, VISITS = 4000, ELEMENTS = 256 };

struct damage_search {
    struct value_search search;
    struct analysis *analysis;
    uint64_t told[MOST_TOLD];
    size_t told_count;
    bool is_unsure;
};

static bool is_in_union(const struct lvalue *object)
{
    return die_tag(object->owner.type.die) == DW_TAG_union_type;
}

static bool tell_damage(struct value_search *self, const struct lvalue *object,
                        const struct object_contents *contents)
{
    struct damage_search *s = CONTAINER_OF(self, struct damage_search, search);
    struct arena *arena = s->analysis->arena;
    if (!contents->damage || is_in_union(object) ||
        (s->told_count && s->told[0] == contents->whole.address))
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
                                         .presented = tell_damage,
                                         .visit_limit = VISITS,
                                         .element_limit = ELEMENTS,
                                         .hop_limit = 1},
                              .analysis = analysis};
    bool is_leaving = false;
    for (size_t i = 0; (each = analysis_call_at(analysis->stacks, i, &inner)) != call && inner; i++)
        is_leaving |= each && each->scope_count && text_starts_with(die_name(each->scopes[0]), "~");
    frame_variables variables = {0};
    frame_add_variables(analysis->space, frame, call, !is_leaving, &variables);
    for (int with_locals = 0; with_locals < 2 && !s.search.has_ended; with_locals++) {
        s.search.queue.count = 0;
        s.is_unsure = with_locals || makes_or_destroys(call);
        vector_for_each (variable, &variables)
            if (variable->is_argument != with_locals && !variable->may_be_unborn &&
                !variable->may_be_stale && !(s.is_unsure && text_equal(variable->name, "this")) &&
                (variable->object.language != LANGUAGE_RUST ||
                 object_kind(variable->object) == TYPE_POINTER))
                search_add(&s.search, lvalue_of_variable(variable->name, variable->object, NULL));
        analysis->space->read_stale = false;
        search_run(&s.search);
    }
}

const struct explainer damaged_container_explainer = {.order = 74, .explain = explain_damage};
