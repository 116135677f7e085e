#include "tool/trial/tally.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/shell_status.h"
#include "tool/trial/output_line.h"

enum { MOST_EXAMPLES = 100, MOST_TEXTS = 256, STARTS_TRIED = 3, TRIES_FOR_EACH_UNKNOWN = 10 };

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

static const char *summarize(struct arena *arena, const struct try_outcome *outcome)
{
    if (outcome->result == TRY_TIMED_OUT)
        return "timed out";
    const char *text =
        OLD_WORDS(outcome->result == TRY_CRASHED ? outcome->summary : outcome->trouble);
    return text ? must(arena_strdup(arena, text))
                : arena_printf(arena, "exit status %d", outcome->exit_status);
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
        must_push(arena, &tally->groups, group);
        tally->crash_groups += crashed;
    }
    return group;
}

static bool goes_before(const struct outcome_group *a, const struct outcome_group *b)
{
    return a->result != b->result ? a->result > b->result : a->count > b->count;
}

static void move_up(struct tally *tally, struct outcome_group *group)
{
    struct outcome_group **groups = tally->groups.items;
    size_t at = 0;
    while (groups[at] != group)
        at++;
    for (; at > 0 && goes_before(group, groups[at - 1]); at--)
        groups[at] = groups[at - 1];
    groups[at] = group;
}

static bool has_details(const struct try_outcome *outcome)
{
    return outcome->report || *outcome->output;
}

bool tally_add(struct tally *tally, struct arena *arena, const struct try_outcome *outcome)
{
    tally->runs++;
    tally->passes += outcome->result == TRY_PASSED;
    tally->failures += outcome->result == TRY_FAILED;
    tally->timeouts += outcome->result == TRY_TIMED_OUT;
    tally->crashes += outcome->result == TRY_CRASHED;
    tally->unstarted += outcome->result == TRY_FAILED &&
                        (outcome->trouble || outcome->exit_status == EXIT_CANNOT_RUN ||
                         outcome->exit_status == EXIT_NOT_FOUND);
    tally->doubtful_passes += outcome->is_doubtful && outcome->result == TRY_PASSED;
    tally->doubtful_crashes += outcome->is_doubtful && outcome->result == TRY_CRASHED;
    if (outcome->result == TRY_PASSED || outcome->result == TRY_CRASHED)
        nodes_add(&tally->nodes, arena, outcome->node, outcome->result == TRY_CRASHED);
    if (outcome->result == TRY_PASSED)
        return false;

    struct outcome_group *group = group_of(tally, arena, outcome);
    group->count++;
    move_up(tally, group);
    count_text(&group->last_lines, arena, outcome->last_line, same_shape);
    count_text(&group->nodes, arena, outcome->node, text_equal);
    if (outcome->core && !group->core)
        group->core = must(arena_strdup(arena, outcome->core));
    if (group->example || !has_details(outcome) || tally->groups.count > MOST_EXAMPLES)
        return false;
    group->example = must(arena_copy(arena, outcome, sizeof *outcome));
    return true;
}

struct interval tally_interval(const struct tally *tally, bool exact)
{
    struct interval (*interval)(size_t, size_t) = exact ? interval_exact : interval_anytime;
    size_t overtaken = tally_overtaken(tally), runs = tally_decisive(tally) + overtaken;
    return (struct interval){
        interval(tally->crashes - tally->doubtful_crashes, runs).low,
        interval(tally->crashes + tally->doubtful_passes + overtaken, runs).high};
}

bool tally_has_rate(const struct tally *tally)
{
    size_t unknown = tally_overtaken(tally) + tally_doubtful(tally);
    return tally_decisive(tally) > 0 && unknown * TRIES_FOR_EACH_UNKNOWN <= tally_decisive(tally);
}

bool tally_is_hopeless(const struct tally *tally)
{
    return tally->unstarted >= STARTS_TRIED && tally->unstarted == tally->runs;
}
