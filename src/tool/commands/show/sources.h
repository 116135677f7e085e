/* sources.h: gives the reports in a saved document the source that --source-dir holds. */
#pragma once

#include "engine/base/vector.h"

#include <jansson.h>

void sources_add(json_t *document, text_list folders);
