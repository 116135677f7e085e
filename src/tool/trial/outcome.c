#include "tool/trial/outcome.h"

#include "engine/base/text.h"
#include "engine/report/report_fields.h"
#include "tool/control/recipe/log.h"
#include "tool/format/load.h"
#include "tool/support/json_field.h"
#include "tool/trial/observation.h"

static const char *const result_ids[] = {"passed", "failed", "timed-out", "crashed", NULL};

const char *try_result_id(enum try_result result)
{
    return result_ids[result];
}

static bool has_output(const void *object)
{
    const struct try_outcome *outcome = object;
    return outcome->output && *outcome->output;
}

// They go when the output does.
static bool has_error_lines(const void *outcome)
{
    return has_output(outcome) && ((const struct try_outcome *)outcome)->error_lines;
}

static void validate_outcome(void *object)
{
    struct try_outcome *outcome = object;
    outcome->exit_status &= 0xff;
    outcome->output = outcome->output ? outcome->output : "";
    // An earlier release had only the notice.
    outcome->is_unwatched |=
        message_is_saved_text(outcome->notice) && outcome->result != TRY_CRASHED;
}

static bool has_outcome(const void *reply)
{
    return !((const struct try_reply *)reply)->failure;
}

// clang-format off
#define R struct try_request
const struct shape try_request_shape = SHAPE(NULL, R,
    {"tag", AT(R, tag)},
    {"folder", AT(R, folder)},
    {"core-prefix", AT(R, core_prefix)},
    {"try-recipe", AT(R, recipe)},
    {"try-timeout", AT(R, timeout)},
    {"observe", AT(R, observe)},
    {"env-values", AT(R, observe_values)});
#undef R

#define R struct try_outcome
const struct shape try_outcome_shape = {
    .name = "outcome", .size = sizeof(R), .validate = validate_outcome, .fields = FIELDS(
    {"tag", AT(R, tag), .presence = REQUIRED},
    {"result", AT(R, result), .choices = result_ids},
    {"exit_status", AT(R, exit_status), .presence = REQUIRED},
    {"seconds", AT(R, seconds), .presence = REQUIRED},
    {"node", AT(R, node)},
    {"whole_seconds", AT(R, whole_seconds)},
    {"doubtful", AT(R, is_censored)},
    {"unwatched", AT(R, is_unwatched)},
    {"unprovoked", AT(R, is_unprovoked)},
    {"trouble", AT(R, trouble)},
    {"unguarded", AT(R, unguarded)},
    {"notice", AT(R, notice)},
    {"signature", AT(R, signature)},
    {"summary", AT(R, summary)},
    {"matched", AT(R, matched)},
    {"hung", AT(R, is_hung)},
    {"core", AT(R, core)},
    {"last_line", AT(R, last_line)},
    {"output_size", AT(R, output_size), .presence = REQUIRED},
    {"output_hash", AS(R, output_hash, FIELD_ADDRESS), .presence = ALWAYS},
    {"output", AT(R, output), .when = has_output},
    {"error_lines", AT(R, error_lines), .when = has_error_lines},
    {"report", POINTER(R, report, report_shape)},
    {"observation", POINTER(R, observation, observation_shape)},
    {"recipe", AT(R, recipe)},
    {"pauses", POINTER(R, pauses, pause_log_shape)})};
#undef R

#define R struct try_reply
const struct shape try_reply_shape = SHAPE(NULL, R,
    {"version", AT(R, version)},
    {"unconfirmed", AT(R, is_unconfirmed)},
    {"error", AT(R, failure)},
    {OBJECT(R, outcome, try_outcome_shape), .when = has_outcome});
// clang-format on

// A result that is missing or unknown loads as a pass.
static bool is_whole(const struct try_outcome *outcome, const json_t *object)
{
    return text_equal(field_string(object, "result"), try_result_id(outcome->result)) &&
           (outcome->result != TRY_CRASHED || (outcome->signature && outcome->summary));
}

bool outcome_load(struct arena *arena, const json_t *object, struct try_outcome *out)
{
    *out = *(struct try_outcome *)fields_load(arena, &try_outcome_shape, object);
    return is_whole(out, object);
}

void outcome_renew_signature(struct arena *arena, struct try_outcome *outcome)
{
    if (!outcome->report || !signature_is_outdated(outcome->signature))
        return;
    vector_for_each (process, &outcome->report->processes) {
        if ((*process)->crash && text_equal((*process)->crash->signature, outcome->signature)) {
            report_sign(arena, *process);
            outcome->signature = (*process)->crash->signature ?: outcome->signature;
            return;
        }
    }
}

bool try_reply_load(struct arena *arena, const json_t *object, struct try_reply *out)
{
    *out = *(struct try_reply *)fields_load(arena, &try_reply_shape, object);
    return is_whole(&out->outcome, object);
}
