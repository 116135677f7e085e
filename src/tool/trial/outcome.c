#include "tool/trial/outcome.h"

#include "engine/base/text.h"
#include "engine/report/render.h"
#include "tool/format/load.h"
#include "tool/support/json_field.h"
#include "tool/trial/observation.h"

static const char *const result_ids[] = {
    [TRY_PASSED] = "passed",
    [TRY_FAILED] = "failed",
    [TRY_TIMED_OUT] = "timed-out",
    [TRY_CRASHED] = "crashed",
};

const char *try_result_id(enum try_result result)
{
    return result_ids[result];
}

void outcome_put_fields(struct json *json, const struct try_outcome *outcome)
{
    json_put_integer(json, "tag", (int64_t)outcome->tag);
    json_put_string(json, "result", try_result_id(outcome->result));
    json_put_integer(json, "exit_status", outcome->exit_status);
    json_put_number(json, "seconds", outcome->seconds);
    json_put_string(json, "node", outcome->node);
    if (outcome->whole_seconds > 0)
        json_put_number(json, "whole_seconds", outcome->whole_seconds);
    if (outcome->is_doubtful)
        json_put_bool(json, "doubtful", true);
    json_put_string(json, "trouble", OLD_WORDS(outcome->trouble));
    json_put_string(json, "unguarded", OLD_WORDS(outcome->unguarded));
    json_put_string(json, "notice", OLD_WORDS(outcome->notice));
    json_put_string(json, "signature", outcome->signature);
    json_put_string(json, "summary", OLD_WORDS(outcome->summary));
    if (outcome->matched)
        json_put_bool(json, "matched", true);
    json_put_string(json, "core", outcome->core);
    json_put_string(json, "last_line", outcome->last_line);
    json_put_integer(json, "output_size", (int64_t)outcome->output_size);
    json_put_address(json, "output_hash", outcome->output_hash);
    if (outcome->output && *outcome->output)
        json_put_string(json, "output", outcome->output);
    if (outcome->report)
        fields_put(json, "report", &report_shape, outcome->report);
    if (outcome->observation)
        observation_put(json, "observation", outcome->observation);
}

static bool load_result(const json_t *object, enum try_result *out)
{
    for (size_t i = 0; i < COUNT(result_ids); i++) {
        if (text_equal(result_ids[i], json_string_value(json_object_get(object, "result")))) {
            *out = (enum try_result)i;
            return true;
        }
    }
    return false;
}

bool outcome_load(struct arena *arena, const json_t *object, struct try_outcome *out)
{
    const json_t *report = json_object_get(object, "report");
    const json_t *observation = json_object_get(object, "observation");
    const char *output = field_text(arena, object, "output");
    *out = (struct try_outcome){
        .tag = field_count(object, "tag"),
        .exit_status = (int)(field_count(object, "exit_status") & 0xff),
        .seconds = field_number(object, "seconds"),
        .node = field_text(arena, object, "node"),
        .whole_seconds = field_number(object, "whole_seconds"),
        .is_doubtful = field_flag(object, "doubtful"),
        .trouble = OLD_SENTENCE(field_text(arena, object, "trouble")),
        .unguarded = OLD_SENTENCE(field_text(arena, object, "unguarded")),
        .notice = OLD_SENTENCE(field_text(arena, object, "notice")),
        .signature = field_text(arena, object, "signature"),
        .summary = OLD_SENTENCE(field_text(arena, object, "summary")),
        .matched = field_flag(object, "matched"),
        .report = report ? document_load(arena, &report_shape, report, NULL) : NULL,
        .core = field_text(arena, object, "core"),
        .output = output ? output : "",
        .output_size = field_count(object, "output_size"),
        .output_hash = field_address(object, "output_hash"),
        .last_line = field_text(arena, object, "last_line"),
        .observation = observation ? observation_load(arena, observation) : NULL,
    };
    return load_result(object, &out->result) &&
           (out->result != TRY_CRASHED || (out->signature && out->summary));
}
