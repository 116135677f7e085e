/* statistics.h: what a count of crashes proves, at 95%. */
#pragma once

#include "engine/base/macros.h"

struct interval {
    double low, high;
};

// Clopper and Pearson's interval for a rate. It holds only if `runs` was fixed beforehand.
struct interval interval_exact(size_t crashes, size_t runs);

// A wider one that holds whenever and why ever the runs were stopped.
struct interval interval_anytime(size_t crashes, size_t runs);

// Of pairs of runs in which just one side crashed, A did in `only_a` and B in `only_b`. This is
// the logarithm of the evidence that B is better: if it is not, the chance that the evidence ever
// reaches x is at most 1/x, however often one looks.
double log_evidence_better(size_t only_a, size_t only_b);

// Likewise, the evidence that B does not cut the odds of a crash threefold.
double log_evidence_no_large_gain(size_t only_a, size_t only_b);
