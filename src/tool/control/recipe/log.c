#include "tool/control/recipe/log.h"

#include "engine/report/report_fields.h"
#include "tool/support/must.h"

static void validate_survey(void *object)
{
    struct survey *survey = object;
    size_t kept = 0;
    vector_for_each (site, &survey->sites)
        if (site->module < survey->modules.count && survey->modules.items[site->module].module)
            survey->sites.items[kept++] = *site;
    survey->sites.count = kept;
}

static void validate_party(void *object)
{
    struct party *party = object;
    if (party->process && party->process->threads.count == 0)
        party->process = NULL;
}

static void validate_log(void *object)
{
    struct pause_log *log = object;
    size_t kept = 0;
    vector_for_each (hold, &log->holds)
        if (hold->pause < log->pauses.count)
            log->holds.items[kept++] = *hold;
    log->holds.count = kept;
}

static bool has_names(const void *record)
{
    return ((const struct pause_record *)record)->at.module != NULL;
}

// clang-format off
#define R struct surveyed_site
static const struct shape site_shape = SHAPE(NULL, R,
    {"module", AT(R, module)},
    {"offset", AT(R, offset)},
    {"watch", AT(R, watch)},
    {"start", AT(R, function_start)},
    {"end", AT(R, function_end)},
    {"function", AT(R, function)},
    {"promise", AT(R, promise), .presence = ALWAYS},
    {"word", AT(R, word)},
    {"arrivals", AT(R, arrivals)},
    {"hot", AT(R, is_hot)},
    {"writes", AT(R, writes)},
    {"alone", AT(R, is_alone)},
    {"exit", AT(R, ends_process)},
    {"threads", LIST(R, threads)});
#undef R

#define R struct survey
static const struct shape survey_shape = {.size = sizeof(R), .validate = validate_survey, .fields = FIELDS(
    {"modules", OBJECTS(R, modules, recipe_place_shape)},
    {"sites", OBJECTS(R, sites, site_shape)},
    {"compared", LIST(R, compared_bytes)},
    {"threads", AT(R, has_threads)},
    {"processes", AT(R, has_processes)},
    {"traps", AT(R, traps)},
    {"seconds", AT(R, seconds), .presence = ALWAYS},
    {"left_out", AT(R, left_code_out)},
    {"reserves_much", AT(R, reserves_much)})};
#undef R

#define R struct party
static const struct shape party_shape = {.size = sizeof(R), .validate = validate_party, .fields = FIELDS(
    {"place", OBJECT(R, place, recipe_place_shape)},
    {"process", POINTER(R, process, report_process_shape)},
    {"time", AT(R, time), .presence = ALWAYS},
    {"writes", AT(R, writes)})};
#undef R

#define R struct hold_record
static const struct shape hold_shape = SHAPE(NULL, R,
    {"pause", AT(R, pause)},
    {"arrival", AT(R, arrival)},
    {"tid", AT(R, tid)},
    {"began", AT(R, began), .presence = ALWAYS},
    {"ended", AT(R, ended), .presence = ALWAYS},
    {"end", AT(R, end), CHOICES("run", "word", "idle", "limit")},
    {"uses", AT(R, uses)},
    {"waiter", POINTER(R, waiter, party_shape)},
    {"other", POINTER(R, other, party_shape)},
    {"word", AT(R, word)});
#undef R

#define R struct pause_record
static const struct shape record_shape = SHAPE(NULL, R,
    {"found", AT(R, is_found)},
    {"holds", AT(R, holds)},
    {"at", OBJECT(R, at, recipe_place_shape), .when = has_names},
    {"watch", OBJECT(R, watch, recipe_place_shape), .when = has_names});
#undef R

#define R struct pause_log
const struct shape pause_log_shape = {.size = sizeof(R), .validate = validate_log, .fields = FIELDS(
    {"pauses", OBJECTS(R, pauses, record_shape)},
    {"holds", OBJECTS(R, holds, hold_shape)},
    {"seconds_paused", AT(R, seconds_paused), .presence = ALWAYS},
    {"end_time", AT(R, end_time), .presence = ALWAYS},
    {"stuck", AT(R, is_stuck)},
    {"no_memory_setup", AT(R, lacks_memory_setup)},
    {"cut_short", AT(R, cut_transfer_short)},
    {"impatient", LIST(R, impatient)},
    {"survey", POINTER(R, survey, survey_shape)},
    {"verdict", AT(R, verdict), CHOICES("none", "nothing", "slowed", "other", "sought", "spoilt")})};
#undef R
// clang-format on

// It is the last, unless that only held the other party, who runs the same code, to no purpose.
const struct hold_record *pause_log_key_hold(const struct pause_log *log, size_t pause)
{
    const struct hold_record *key = NULL;
    vector_for_each (hold, &log->holds)
        if (hold->pause == pause && (!key || !key->uses || hold->uses || hold->tid == key->tid ||
                                     hold->end == ENDED_WITH_RUN))
            key = hold;
    return key;
}

static size_t count_found(const struct pause_log *log)
{
    size_t count = 0;
    vector_for_each (pause, &log->pauses)
        count += pause->is_found;
    return count;
}

bool pause_log_is_fuller(const struct pause_log *log, const struct pause_log *other)
{
    return !other || log->holds.count > other->holds.count ||
           (!other->holds.count && count_found(log) >= count_found(other));
}

static const struct message *shortfall(struct arena *arena, const struct recipe *recipe,
                                       const struct pause_log *log)
{
    if (!log || log->pauses.count != recipe->pauses.count)
        return PHRASE("recipe-not-followed", "the recipe could not be followed");
    if (log->lacks_memory_setup)
        return PHRASE("recipe-memory-not-set", "the recipe's layout or fill could not be arranged");
    for (size_t i = 0; i < recipe->pauses.count; i++) {
        const struct message *place = recipe_place_words(arena, &recipe->pauses.items[i].at);
        if (!log->pauses.items[i].is_found)
            return MESSAGE(arena, "recipe-place-gone",
                           "the recipe pauses in {place:message}, which is not in this build",
                           place);
        if (!log->pauses.items[i].holds)
            return MESSAGE(arena, "recipe-place-unreached",
                           "the recipe's pause in {place:message} was never reached", place);
    }
    return NULL;
}

const struct report_advice *pause_log_shortfall(struct arena *arena, const struct recipe *recipe,
                                                const struct pause_log *log)
{
    const struct message *problem = shortfall(arena, recipe, log);
    if (!problem)
        return NULL;
    struct report_advice advice = advice_of(
        problem, PHRASE("provoke-afresh",
                        "such a pass is no sign of a fix; run `inquest provoke` on this build"));
    return must(arena_copy(arena, &advice, sizeof advice));
}
