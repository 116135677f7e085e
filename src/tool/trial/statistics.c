#include "tool/trial/statistics.h"

#include <math.h>

static const double alpha = 0.05;

static double log_choose(size_t n, size_t k)
{
    return lgamma((double)n + 1) - lgamma((double)k + 1) - lgamma((double)(n - k) + 1);
}

// The chance of exactly k in n, for 0 < p < 1.
static double log_binomial(size_t k, size_t n, double p)
{
    return log_choose(n, k) + (double)k * log(p) + (double)(n - k) * log1p(-p);
}

// The chance of k or more in n, for p at most k/n, where the terms only shrink.
static double log_upper_tail(size_t k, size_t n, double p)
{
    double sum = 1, term = 1;
    for (size_t i = k; i < n && term > sum * 1e-17; i++) {
        term *= (double)(n - i) / (double)(i + 1) * p / (1 - p);
        sum += term;
    }
    return log_binomial(k, n, p) + log(sum);
}

static bool exact_test_rejects(size_t k, size_t n, double p)
{
    return log_upper_tail(k, n, p) < log(alpha / 2);
}

// The likelihood of p against that of a uniform prior, which is 1 / (n + 1) for every k.
static bool anytime_test_rejects(size_t k, size_t n, double p)
{
    return log((double)n + 1) + log_binomial(k, n, p) < log(alpha);
}

typedef bool rate_test(size_t k, size_t n, double p);

static double least_rate_not_rejected(rate_test *rejects, size_t k, size_t n)
{
    if (k == 0)
        return 0;
    double low = 0, high = (double)k / (double)n;
    for (int step = 0; step < 48; step++) {
        double middle = (low + high) / 2;
        *(rejects(k, n, middle) ? &low : &high) = middle;
    }
    return low;
}

static struct interval invert_test(rate_test *rejects, size_t k, size_t n)
{
    return (struct interval){least_rate_not_rejected(rejects, k, n),
                             1 - least_rate_not_rejected(rejects, n - k, n)};
}

struct interval interval_exact(size_t crashes, size_t runs)
{
    return invert_test(exact_test_rejects, crashes, runs);
}

struct interval interval_anytime(size_t crashes, size_t runs)
{
    return invert_test(anytime_test_rejects, crashes, runs);
}

static double log_add(double a, double b)
{
    return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

// A likelihood ratio against a fair coin. Half of the prior is on "B never crashes", and half is
// spread evenly over "B is better".
double log_evidence_better(size_t only_a, size_t only_b)
{
    size_t n = only_a + only_b;
    double log_sum = 0, log_term = 0; // of choose(n + 1, i)
    for (size_t i = 1; i <= only_a; i++) {
        log_term += log((double)(n + 2 - i) / (double)i);
        log_sum = log_add(log_sum, log_term);
    }
    double spread = log_sum - log((double)n + 1) - log_choose(n, only_a);
    return (only_b ? spread : log_add(spread, (double)only_a * M_LN2)) - M_LN2;
}

// A fair coin against one that gives A's side three times in four.
double log_evidence_no_large_gain(size_t only_a, size_t only_b)
{
    return (double)only_a * log(2.0 / 3) + (double)only_b * M_LN2;
}
