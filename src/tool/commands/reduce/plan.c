#include "tool/commands/reduce/plan.h"

#include "tool/commands/reduce/passes/passes.h"
#include "tool/support/clock.h"

#include <math.h>

enum { FEWEST_FINAL_RUNS = 10, MOST_FINAL_RUNS = 60, MAX_STEPS_BACK = 6, LARGE_TREE = 2000 };

static size_t best_size(const struct session *session)
{
    return session_best(session)->size;
}

static void run_pass(struct session *session, const char *stage, void (*pass)(struct session *))
{
    session->stage = stage;
    if (session_may_run(session))
        pass(session);
}

static void run_anonymize(const struct plan *plan, struct session *session, bool thorough)
{
    if (!plan->private_words)
        return;
    session->stage = "anonymizing";
    if (session_may_run(session))
        anonymize(session, plan->private_words, thorough);
}

static size_t final_runs(const struct session *session)
{
    return fmin(fmax(8 / session->rate, FEWEST_FINAL_RUNS), MOST_FINAL_RUNS);
}

// Holds back up to `runs` runs for the stages that follow, but at most a `share` of the budget.
static void hold_back(const struct plan *plan, struct session *session, double runs, double share)
{
    if (plan->max_runs)
        session->run_limit = plan->max_runs - (size_t)fmin(runs, share * plan->max_runs);
    if (plan->deadline)
        session->deadline = plan->deadline - share * (plan->deadline - monotonic_seconds());
}

// Each deletion can make the guesses about the rest better, so it repeats while that pays.
static void delete_in_bulk(struct session *session)
{
    size_t before;
    do {
        before = best_size(session);
        run_pass(session, "deleting", delete_units);
    } while (best_size(session) > LARGE_TREE && best_size(session) < before / 2);
    run_pass(session, "merging files", merge_files);
}

static void shrink(const struct plan *plan, struct session *session)
{
    run_pass(session, "dropping built files", drop_built_files);
    run_pass(session, "dropping unused files", drop_unopened_files);
    run_pass(session, "disassembling bitcode", disassemble_bitcode);
    run_pass(session, "stripping comments", tidy_files);
    run_pass(session, "simplifying LLVM IR", simplify_llvm);
    run_pass(session, "deleting", delete_entry_statements);
    delete_in_bulk(session);
    run_anonymize(plan, session, false);
    session_control(session, 2);
    for (size_t steps_back = session->steps_back; steps_back == session->steps_back;) {
        size_t before = best_size(session);
        run_pass(session, "deleting one by one", delete_units_singly);
        run_pass(session, "deleting lines", delete_lines_and_characters);
        run_pass(session, "polishing", polish);
        // Another round tries mostly what has failed already.
        if (best_size(session) >= (before > LARGE_TREE ? 0.97 : 0.85) * before)
            break;
        if (best_size(session) > LARGE_TREE && best_size(session) < 0.7 * before)
            run_pass(session, "deleting", delete_units);
        run_pass(session, "merging files", merge_files);
    }
}

static void note_limits(const struct session *session, struct plan_result *result)
{
    result->is_complete &= session_may_run(session);
    result->ran_out_of_runs |= session->run_limit && session->runs >= session->run_limit;
}

struct plan_result plan_carry_out(const struct plan *plan, struct session *session)
{
    struct plan_result result = {0};
    for (size_t steps_back = SIZE_MAX; steps_back != session->steps_back;) {
        steps_back = session->steps_back;
        double closing_runs = final_runs(session) + (plan->private_words ? 20 / session->rate : 0);
        hold_back(plan, session, closing_runs, plan->private_words ? 0.2 : 0.05);
        if (steps_back < MAX_STEPS_BACK)
            shrink(plan, session);
        if (steps_back != session->steps_back)
            continue;
        result = (struct plan_result){.is_complete = true};
        note_limits(session, &result);
        hold_back(plan, session, final_runs(session), 0.05);
        run_anonymize(plan, session, true);
        note_limits(session, &result);

        hold_back(plan, session, 0, 0);
        session->stage = "measuring the rate";
        size_t wanted = final_runs(session);
        result.final = session_measure(session, wanted);
        result.final_is_fixed = result.final.runs == wanted && result.final.crashes > 0;
        if (result.final.crashes == 0)
            session_control(session, 1);
    }
    if (!result.final_is_fixed)
        result.final = session_record(session, session_best(session)->hash)->controls;
    return result;
}

// A run that crashes at rate p tells at most log2(1 + p (1-p)^((1-p)/p)) bits, and naming a few
// causes among the lines takes a few times their logarithm.
size_t plan_estimate_runs(const struct session *session)
{
    double p = session->rate, bits = log2(1 + p * pow(1 - p, (1 - p) / p));
    return 5 * log2(best_size(session) / 30.0 + 2) / bits;
}
