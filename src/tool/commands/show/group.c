#include "tool/commands/show/group.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/support/must.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { GROUPS_WITH_REPORT = 100, COMPARED_FRAMES = 32, MOST_KNOWLEDGE = 8 };

struct sighting {
    const char *source;
    uint64_t stack; // or 0
    uint64_t place; // in the source of its program, or 0
};

struct example {
    uint64_t place, size; // in the file of examples
};

struct crash_group {
    size_t order;  // of its first sighting
    int knowledge; // how much its best signature was made from
    struct signature_group answer;
    time_t first_seen, last_seen;
    struct example example;
    VECTOR(struct sighting) sightings;
    size_t repeats; // that were only counted
};

// The group that knows the most among those with one stack.
struct stack_owner {
    struct crash_group *group;
    int knowledge;
    bool is_disputed;
};

// Made only of what is the same with or without symbols, and after redaction.
static uint64_t stack_key(const struct report_process *process)
{
    const struct report_thread *thread = process->threads.items;
    uint64_t key = hash_text(HASH_START, process->crash->signal ? process->crash->signal : "");
    size_t taken = 0;
    for (size_t i = 0; thread && i < thread->frames.count && taken < COMPARED_FRAMES; i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        const struct report_module *module = report_frame_module(process, frame);
        if (frame->runtime && !frame->function) // code that may be any at all
            return 0;
        if (frame->runtime)
            key = hash_text(key, frame->function);
        if (frame->inlined || frame->trust == TRUST_CALL_SITE || !module || !module->build_id)
            continue;
        key = hash_bytes(hash_text(key, module->build_id), &frame->offset, sizeof frame->offset);
        taken++;
    }
    return taken ? key : 0;
}

// Redaction takes the condition that tells one function's assertions apart, so their places must.
static uint64_t group_key(const struct report_process *process, bool is_redacted)
{
    const struct report_crash *crash = process->crash;
    const struct report_frame *own = report_own_frame(process);
    uint64_t key = hash_text(HASH_START, crash->signature ? crash->signature : "");
    if (is_redacted && own && crash->kind == CRASH_ASSERTION)
        key = hash_bytes(key, &own->line, sizeof own->line);
    return key;
}

static uint64_t place_key(const struct report_process *process)
{
    const struct report_frame *own = report_own_frame(process);
    if (!own || !own->file || !own->line || process->crash->kind == CRASH_STACK_OVERFLOW)
        return 0;
    return hash_bytes(hash_text(HASH_START, path_base_name(own->file)), &own->line,
                      sizeof own->line);
}

// Without room for it, a group goes without.
static struct example keep_example(struct grouping *g, struct arena *scratch, const json_t *report,
                                   const json_t *process)
{
    g->has_examples = g->has_examples || spill_open(&g->examples, NULL);
    struct writer text = writer_to_arena(scratch);
    json_t *alone = must(json_copy((json_t *)report));
    dom_set(alone, "processes", must(json_pack("[O]", process)));
    dom_write(&text, alone, 0);
    json_decref(alone);
    struct example example = {g->examples.size, text.length};
    struct bytes bytes = {(const uint8_t *)text.data, text.length};
    return g->has_examples && spill_append(&g->examples, bytes) == 0 ? example
                                                                     : (struct example){0};
}

static const struct report *read_example(const struct grouping *g, struct example example)
{
    SCRATCH_ARENA(scratch);
    char *text = must(arena_alloc(&scratch, example.size));
    size_t size = file_read_at(g->examples.fd, example.place, text, example.size);
    json_t *saved = json_loadb(text, size, 0, NULL);
    const struct report *report = document_load(g->arena, &report_shape, saved, NULL);
    json_decref(saved);
    return report;
}

static void describe(struct grouping *g, struct crash_group *group,
                     const struct report_process *process)
{
    const struct report_frame *own = report_own_frame(process);
    group->answer = (struct signature_group){
        .signature = must_copy_text(g->arena, process->crash->signature),
        .kind = process->crash->kind,
        .summary = message_copy(g->arena, process->crash->summary),
        .program = must_copy_text(g->arena, process->name),
        .function = own ? must_copy_text(g->arena, own->function) : NULL,
        .label = own ? must_copy_text(g->arena, own->label) : NULL,
    };
}

// Inquest writes UTC, but a store of logs may give a time back in another zone. 0 if unknown.
static time_t parse_time(const char *text)
{
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%F", &parts) : NULL;
    rest = rest && *rest ? strptime(rest + 1, "%T", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (!rest || !strptime(rest, "%z", &parts))
        return 0;
    long offset = parts.tm_gmtoff;
    return timegm(&parts) - offset;
}

static const char *spell_time(struct grouping *g, time_t time)
{
    char text[64];
    struct tm parts;
    bool is_known = time > 0 && strftime(text, sizeof text, "%FT%TZ", gmtime_r(&time, &parts));
    return is_known ? must_copy_text(g->arena, text) : NULL;
}

static void note_time(struct crash_group *group, time_t time)
{
    if (time > 0 && (!group->first_seen || time < group->first_seen))
        group->first_seen = time;
    if (time > group->last_seen)
        group->last_seen = time;
}

static void claim_stack(struct grouping *g, uint64_t stack, struct crash_group *group,
                        int knowledge)
{
    struct stack_owner *owner = map_get(&g->by_stack, stack);
    if (!owner) {
        owner = must(arena_new(g->arena, struct stack_owner));
        must(map_put(g->arena, &g->by_stack, stack, owner));
    }
    if (knowledge > owner->knowledge)
        *owner = (struct stack_owner){group, knowledge};
    else if (knowledge == owner->knowledge && group != owner->group)
        owner->is_disputed = true;
}

// The command, unlike the library, decodes the instruction and walks the heap, and so it may find
// a better kind.
static int knowledge_of(const struct report_crash *crash, bool is_redacted)
{
    return 1 + (crash->instruction || crash->details.count) + 2 * !is_redacted +
           4 * !text_equal(crash->signature_basis, "offsets");
}

static void add_crash(struct grouping *g, const json_t *report, const json_t *saved,
                      const char *source)
{
    struct arena *scratch = reused_arena_begin(&g->scratch);
    const struct report_process *process =
        signature_is_outdated(field_string(json_object_get(saved, "crash"), "signature"))
            ? dom_sign(scratch, (json_t *)saved)
            : fields_load(scratch, &report_process_shape, saved);
    bool is_redacted = json_object_get(report, "redacted");
    int knowledge = knowledge_of(process->crash, is_redacted);
    uint64_t key = group_key(process, is_redacted), stack = stack_key(process);
    struct crash_group *group = map_get(&g->by_signature, key);
    if (!group) {
        group = must(arena_new(g->arena, struct crash_group));
        group->order = g->groups.count;
        must(map_put(g->arena, &g->by_signature, key, group));
        must_push(g->arena, &g->groups, group);
    }
    if (knowledge > group->knowledge) {
        group->knowledge = knowledge;
        group->example = keep_example(g, scratch, report, saved);
        describe(g, group, process);
    }
    note_time(group, parse_time(field_string(report, "time")));
    must_push(g->arena, &group->sightings, (struct sighting){source, stack, place_key(process)});
    if (stack)
        claim_stack(g, stack, group, knowledge);
    g->crashes++;
    g->latest = group;
}

void grouping_add(struct grouping *g, const json_t *report, const char *source)
{
    size_t before = g->crashes;
    g->latest = NULL;
    source = must_copy_text(g->arena, source);
    for (struct elements each = field_elements(report, "processes"); elements_next(&each);)
        if (json_is_object(json_object_get(each.value, "crash")))
            add_crash(g, report, each.value, source);
    g->reports++;
    g->without_crash += g->crashes == before;
}

void grouping_add_repeats(struct grouping *g, uint64_t count, int64_t last_time)
{
    if (!g->latest)
        return;
    g->latest->repeats += count;
    g->crashes += count;
    note_time(g->latest, last_time);
}

static size_t size_of_group(const struct crash_group *group)
{
    return group->sightings.count + group->repeats;
}

static struct crash_group *better_twin(const struct grouping *g, const struct crash_group *group)
{
    vector_for_each (sighting, &group->sightings) {
        const struct stack_owner *owner = map_get(&g->by_stack, sighting->stack);
        if (owner && !owner->is_disputed && owner->knowledge > group->knowledge)
            return owner->group;
    }
    return NULL;
}

// Those that know the least go first, as a group that takes others in may then join one itself.
static void join_twins(struct grouping *g)
{
    for (int knowledge = 1; knowledge < MOST_KNOWLEDGE; knowledge++) {
        vector_for_each (each, &g->groups) {
            struct crash_group *group = *each;
            struct crash_group *twin = group->knowledge == knowledge ? better_twin(g, group) : NULL;
            if (!twin)
                continue;
            vector_for_each (sighting, &group->sightings)
                must_push(g->arena, &twin->sightings, *sighting);
            note_time(twin, group->first_seen);
            note_time(twin, group->last_seen);
            twin->repeats += group->repeats;
            group->sightings.count = group->repeats = 0;
        }
    }
}

static int most_frequent_first(const void *left, const void *right)
{
    const struct crash_group *a = *(struct crash_group *const *)left;
    const struct crash_group *b = *(struct crash_group *const *)right;
    if (size_of_group(a) != size_of_group(b))
        return size_of_group(a) > size_of_group(b) ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static size_t count_places(const struct crash_group *group)
{
    SCRATCH_ARENA(scratch);
    struct map places = {0};
    vector_for_each (sighting, &group->sightings)
        if (sighting->place)
            must(map_put(&scratch, &places, sighting->place, sighting));
    return places.count;
}

static struct signature_group answer_of(struct grouping *g, const struct crash_group *group,
                                        bool with_report)
{
    struct signature_group answer = group->answer;
    answer.count = size_of_group(group);
    answer.places = count_places(group);
    answer.first_seen = spell_time(g, group->first_seen);
    answer.last_seen = spell_time(g, group->last_seen);
    vector_for_each (sighting, &group->sightings)
        must_push(g->arena, &answer.sources, sighting->source);
    answer.report = with_report && group->example.size ? read_example(g, group->example) : NULL;
    return answer;
}

struct groups_answer grouping_end(struct grouping *g, bool full)
{
    join_twins(g);
    if (g->groups.count)
        qsort(g->groups.items, g->groups.count, sizeof *g->groups.items, most_frequent_first);
    struct groups_answer answer = {.tool_version = INQUEST_VERSION,
                                   .reports = g->reports,
                                   .crashes = g->crashes,
                                   .without_crash = g->without_crash};
    for (size_t i = 0; i < g->groups.count && g->groups.items[i]->sightings.count; i++)
        must_push(g->arena, &answer.groups,
                  answer_of(g, g->groups.items[i], full || i < GROUPS_WITH_REPORT));
    if (g->has_examples)
        close(g->examples.fd);
    reused_arena_release(&g->scratch);
    return answer;
}
