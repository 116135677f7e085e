/* render.h: findings as text for a person, or as the `inquest-check` JSON document. */
#pragma once

#include "tool/target/loader/target.h"

// Among many files, those that start are only counted, unless `full`.
void findings_write_text(struct writer *out, const struct findings *findings,
                         const struct target *target, bool color, bool full);
void findings_write_json(struct writer *out, const struct findings *findings,
                         const struct target *target);

// "x86-64-v3 (AVX2 and FMA), glibc 2.34, Linux 3.2"
const char *least_machine_text(struct arena *arena, const struct least_machine *least);
