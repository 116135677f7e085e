/* outcome.h: a try's outcome as JSON, which is how it leaves a worker and enters a journal. */
#pragma once

#include "engine/base/json.h"
#include "tool/trial/try.h"

#include <jansson.h>

// Adds the outcome's fields to the open object. To save space, pass a copy without its report,
// output or observation.
void outcome_put_fields(struct json *json, const struct try_outcome *outcome);

// Copies what it needs into the arena. False if the object is no outcome.
bool outcome_load(struct arena *arena, const json_t *object, struct try_outcome *out);
