/* usage.h: `inquest --help`, which groups the commands by the question that a user comes with. */
#pragma once

#include "engine/base/writer.h"

void write_usage(struct writer *out);
