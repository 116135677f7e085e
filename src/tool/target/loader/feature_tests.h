/* feature_tests.h: finds wide code that is chosen by a test for something narrower, such as AVX-512
 * behind a test for AVX2.
 *
 * What a function asks about is told by the bits that it tests. That is exact enough for
 * __builtin_cpu_supports, so there each function answers for what it calls. After a CPUID of its
 * own the file is judged as a whole, and a library's answer may be about anything. */
#pragma once

#include "tool/target/loader/cpu_probes.h"

enum vector_tier { TIER_SSE, TIER_AVX, TIER_AVX2, TIER_AVX512, TIER_UNASKED };

// The extensions that a test for this tier does not vouch for.
isa_set tier_excess(enum vector_tier tier);
// What a processor that passes such a test has.
isa_set tier_features(enum vector_tier tier);

// For each function, the widest tier that may have been asked about on the way to it;
// TIER_UNASKED where no question is known to lead.
const uint8_t *feature_tests_before(struct arena *arena, const struct cpu_probes *probes);
