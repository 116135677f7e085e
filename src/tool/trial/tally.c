#include "tool/trial/tally.h"

#include "engine/base/text.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"
#include "tool/trial/output_line.h"
#include "tool/trial/statistics.h"

enum { MOST_EXAMPLES = 100, MOST_TEXTS = 256, STARTS_TRIED = 3, TRIES_FOR_EACH_UNKNOWN = 10 };

static bool did_not_crash(const void *group)
{
    return ((const struct outcome_group *)group)->result != TRY_CRASHED;
}

static void validate_tally(void *object)
{
    vector_for_each (group, &((struct tally *)object)->groups)
        (*group)->result = TRY_CRASHED;
}

// clang-format off
#define R struct text_count
static const struct shape line_count_shape = SHAPE(NULL, R,
    {"line", AT(R, text), .presence = REQUIRED},
    {"count", AT(R, count), .presence = REQUIRED});
static const struct shape node_count_shape = SHAPE(NULL, R,
    {"node", AT(R, text), .presence = REQUIRED, .keep = keep_node},
    {"count", AT(R, count), .presence = REQUIRED});
#undef R

#define R struct outcome_group
static const struct shape group_shape = SHAPE("outcomes", R,
    {"result", AT(R, result), CHOICES("passed", "failed", "timed-out", "crashed"),
     .when = did_not_crash, .about = "Left out for a crash"},
    {"signature", AT(R, signature), .keep = keep_signature},
    {"count", AT(R, count), .presence = REQUIRED},
    {"summary", AT(R, summary), .presence = REQUIRED},
    {"last_line", AT(R, last_line), .about = "The commonest of last_lines"},
    {"last_lines", OBJECTS(R, last_lines, line_count_shape), .privacy = PRIVATE},
    {"nodes", OBJECTS(R, nodes, node_count_shape)},
    {"core", AT(R, core)},
    {"node", AT(R, node), .keep = keep_node, .about = "Where the try of output and report ran"},
    {"output", AT(R, output)},
    {"report", POINTER(R, report, report_shape), .keep = keep_example});
#undef R

#define R struct tally
const struct shape interval_shape = SHAPE(NULL, R,
    {"interval", ARRAY(R, interval), .presence = REQUIRED, .about = "Low and high, at 95%"},
    {"interval_method", AT(R, interval_method), CHOICES("anytime", "exact"), .presence = REQUIRED});

const struct shape tally_shape = {.size = sizeof(R), .validate = validate_tally, .fields = FIELDS(
    {"runs", AT(R, runs), .presence = REQUIRED},
    {"crashes", AT(R, crashes), .presence = REQUIRED},
    {"passes", AT(R, passes), .presence = ALWAYS},
    {"failures", AT(R, failures), .presence = REQUIRED},
    {"timeouts", AT(R, timeouts), .presence = ALWAYS},
    {"hangs", AT(R, hangs), .about = "Those of the crashes that are hangs under a recipe"},
    {"overtaken", AT(R, overtaken)},
    {"doubtful", AT(R, censored)},
    {"unwatched", AT(R, unwatched), .about = "Passes in which a crash could have gone unseen"},
    {"unprovoked", AT(R, unprovoked), .about = "Those of them in which the recipe had no fair chance"},
    {"rate", AT(R, rate), HAS(R, has_rate)},
    {.type = FIELD_OBJECT, .shape = &interval_shape},
    {NULL, OBJECT(R, nodes, nodes_shape)},
    {"groups", POINTERS(R, groups, group_shape), .presence = REQUIRED, .keep = keep_group,
     .about = "Tries that crashed alike"},
    {"other_groups", POINTERS(R, other_groups, group_shape), .presence = ALWAYS,
     .keep = keep_group})};
#undef R
// clang-format on

static bool same_shape(const char *a, const char *b)
{
    return output_line_shape(a) == output_line_shape(b);
}

static void count_text(text_counts *counts, struct arena *arena, const char *text,
                       bool (*same)(const char *, const char *))
{
    if (!text)
        return;
    vector_for_each (known, counts) {
        if (same(known->text, text)) {
            known->count++;
            return;
        }
    }
    if (counts->count == MOST_TEXTS)
        return;
    struct text_count first = {must(arena_strdup(arena, text)), 1};
    must_push(arena, counts, first);
}

struct text_count most_frequent(const text_counts *counts)
{
    struct text_count best = {0};
    vector_for_each (each, counts)
        best = each->count > best.count ? *each : best;
    return best;
}

static const struct message *summarize(struct arena *arena, const struct try_outcome *outcome)
{
    if (outcome->result == TRY_TIMED_OUT)
        return PHRASE("try-timed-out", "timed out");
    return message_copy(arena, outcome->result == TRY_CRASHED ? outcome->summary : outcome->trouble)
               ?: MESSAGE(arena, "try-exit-status", "exit status {status:number}",
                          outcome->exit_status);
}

static struct outcome_group *group_of(struct tally *tally, struct arena *arena,
                                      const struct try_outcome *outcome)
{
    bool crashed = outcome->result == TRY_CRASHED;
    uint64_t key = hash_text(HASH_START, try_result_id(outcome->result));
    if (crashed)
        key = hash_text(key, outcome->signature);
    else if (outcome->result == TRY_FAILED)
        key = hash_text(key + (uint64_t)outcome->exit_status, outcome->trouble ? "unstarted" : "");

    struct outcome_group *group = map_get(&tally->groups_by_key, key);
    if (!group) {
        group = must(arena_new(arena, struct outcome_group));
        group->result = outcome->result;
        group->signature = crashed ? must(arena_strdup(arena, outcome->signature)) : NULL;
        group->summary = summarize(arena, outcome);
        must(map_put(arena, &tally->groups_by_key, key, group));
        must_push(arena, crashed ? &tally->groups : &tally->other_groups, group);
    }
    return group;
}

static bool goes_before(const struct outcome_group *a, const struct outcome_group *b)
{
    return a->result != b->result ? a->result > b->result : a->count > b->count;
}

static void move_up(struct tally *tally, struct outcome_group *group)
{
    struct outcome_group **groups =
        (group->result == TRY_CRASHED ? tally->groups : tally->other_groups).items;
    size_t at = 0;
    while (groups[at] != group)
        at++;
    for (; at > 0 && goes_before(group, groups[at - 1]); at--)
        groups[at] = groups[at - 1];
    groups[at] = group;
}

bool tally_add(struct tally *tally, struct arena *arena, const struct try_outcome *outcome)
{
    tally->runs++;
    tally->passes += outcome->result == TRY_PASSED;
    tally->failures += outcome->result == TRY_FAILED;
    tally->timeouts += outcome->result == TRY_TIMED_OUT;
    tally->crashes += outcome->result == TRY_CRASHED;
    tally->hangs += outcome->is_hung;
    tally->unstarted += outcome->result == TRY_FAILED &&
                        (outcome->trouble || outcome->exit_status == EXIT_CANNOT_RUN ||
                         outcome->exit_status == EXIT_NOT_FOUND);
    bool is_unwatched =
        (outcome->is_unwatched || outcome->is_unprovoked) && outcome->result == TRY_PASSED;
    tally->unprovoked += outcome->is_unprovoked;
    tally->unwatched += is_unwatched;
    tally->censored_passes +=
        outcome->is_censored && outcome->result == TRY_PASSED && !is_unwatched;
    tally->censored_crashes += outcome->is_censored && outcome->result == TRY_CRASHED;
    if (outcome->result == TRY_PASSED || outcome->result == TRY_CRASHED)
        nodes_add(&tally->nodes, arena, outcome->node, outcome->result == TRY_CRASHED);
    if (outcome->result == TRY_PASSED)
        return false;

    struct outcome_group *group = group_of(tally, arena, outcome);
    group->count++;
    move_up(tally, group);
    count_text(&group->last_lines, arena, outcome->last_line, same_shape);
    group->last_line = most_frequent(&group->last_lines).text;
    count_text(&group->nodes, arena, outcome->node, text_equal);
    if (outcome->core && !group->core)
        group->core = must(arena_strdup(arena, outcome->core));
    if (group->output || !(outcome->report || *outcome->output) ||
        tally->groups.count + tally->other_groups.count > MOST_EXAMPLES)
        return false;
    group->node = outcome->node;
    group->output = outcome->output;
    group->report = outcome->report;
    return true;
}

void tally_estimate(struct tally *tally, enum interval_method method)
{
    struct interval (*interval)(size_t, size_t) =
        method == INTERVAL_EXACT ? interval_exact : interval_anytime;
    size_t decisive = tally_decisive(tally);
    tally->overtaken = tally->reached > tally->runs ? tally->reached - tally->runs : 0;
    tally->censored = tally->censored_passes + tally->censored_crashes;
    size_t runs = decisive + tally->overtaken;
    size_t may_crash = tally->overtaken + tally->censored_passes + tally->unwatched;
    tally->has_rate =
        decisive > 0 && (may_crash + tally->censored_crashes) * TRIES_FOR_EACH_UNKNOWN <= decisive;
    tally->rate = tally->has_rate ? (double)tally->crashes / (double)decisive : 0;
    tally->interval[0] = interval(tally->crashes - tally->censored_crashes, runs).low;
    tally->interval[1] = interval(tally->crashes + may_crash, runs).high;
    tally->interval_method = method;
}

bool tally_is_hopeless(const struct tally *tally)
{
    return tally->unstarted >= STARTS_TRIED && tally->unstarted == tally->runs;
}

const struct message *tally_match_hint(void)
{
    return PHRASE("failure-may-be-the-bug", "if the failure is the bug, count it as a crash "
                                            "with --match REGEX, for a line of its output");
}
