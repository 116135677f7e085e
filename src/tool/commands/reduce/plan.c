#include "tool/commands/reduce/plan.h"

#include "tool/commands/reduce/passes/passes.h"
#include "tool/commands/reduce/text/declaration.h"
#include "tool/support/clock.h"

#include <math.h>

enum { FEWEST_FINAL_RUNS = 10, MOST_FINAL_RUNS = 60, MAX_STEPS_BACK = 6, LARGE_TREE = 2000 };

static size_t best_size(const struct reduction *reduction)
{
    return reduction_best(reduction)->size;
}

static void run_pass(struct reduction *reduction, const char *stage,
                     void (*pass)(struct reduction *))
{
    reduction->stage = stage;
    if (reduction_may_run(reduction))
        pass(reduction);
}

static void run_anonymize(const struct plan *plan, struct reduction *reduction, bool thorough)
{
    if (!plan->private_words)
        return;
    reduction->stage = "anonymizing";
    if (!reduction_may_run(reduction))
        return;
    if (thorough)
        blank_literals(reduction);
    rename_words(reduction, plan->private_words, thorough);
}

static size_t final_runs(const struct reduction *reduction)
{
    return fmin(fmax(8 / reduction->rate, FEWEST_FINAL_RUNS), MOST_FINAL_RUNS);
}

// Holds back up to `runs` runs for the stages that follow, but at most a `share` of the budget.
static void hold_back(const struct plan *plan, struct reduction *reduction, double runs,
                      double share)
{
    if (plan->max_runs)
        reduction->run_limit = plan->max_runs - (size_t)fmin(runs, share * plan->max_runs);
    if (plan->deadline)
        reduction->deadline = plan->deadline - share * (plan->deadline - monotonic_seconds());
}

// Each deletion can make the guesses about the rest better, so it repeats while that pays.
static void delete_in_bulk(struct reduction *reduction)
{
    size_t before;
    do {
        before = best_size(reduction);
        run_pass(reduction, "deleting", delete_units);
    } while (best_size(reduction) > LARGE_TREE && best_size(reduction) < before / 2);
    run_pass(reduction, "merging files", merge_files);
}

static bool is_one_c_file(const struct file_tree *tree)
{
    return tree->count == 1 && tree_has_c(tree);
}

static void slice_c(struct reduction *reduction)
{
    run_pass(reduction, "following the code", slice_code);
    run_pass(reduction, "finding what is unread", find_unread_text);
    run_pass(reduction, "following the declarations", slice_declarations);
    run_pass(reduction, "stripping attributes", strip_decorations);
    run_pass(reduction, "simplifying", sweep_declarations);
    run_pass(reduction, "tidying", tidy_layout);
}

static void shrink(const struct plan *plan, struct reduction *reduction)
{
    run_pass(reduction, "dropping built files", drop_built_files);
    run_pass(reduction, "dropping unused files", drop_unopened_files);
    run_pass(reduction, "disassembling bitcode", disassemble_bitcode);
    run_pass(reduction, "stripping line markers", strip_header_clutter);
    run_pass(reduction, "stripping comments", tidy_files);
    run_pass(reduction, "simplifying LLVM IR", simplify_llvm);
    run_pass(reduction, "deleting", delete_entry_statements);
    run_pass(reduction, "emptying functions", stub_functions);
    slice_c(reduction);
    if (!is_one_c_file(&reduction_best(reduction)->tree))
        delete_in_bulk(reduction);
    run_pass(reduction, "shrinking binary files", shrink_binary_files);
    run_anonymize(plan, reduction, false);
    reduction_control(reduction, 2);
    for (size_t steps_back = reduction->steps_back; steps_back == reduction->steps_back;) {
        size_t before = best_size(reduction);
        if (tree_has_c(&reduction_best(reduction)->tree))
            run_pass(reduction, "simplifying", simplify_declarations);
        run_pass(reduction, "deleting one by one", delete_units_singly);
        run_pass(reduction, "simplifying", simplify_declarations);
        run_pass(reduction, "finding what is unread", find_unread_text);
        run_pass(reduction, "deleting lines", delete_lines_and_characters);
        run_pass(reduction, "polishing", polish);
        run_pass(reduction, "gathering files", gather_files);
        // Another round tries mostly what has failed already.
        if (best_size(reduction) >= (before > LARGE_TREE ? 0.97 : 0.85) * before)
            break;
        if (best_size(reduction) > LARGE_TREE && best_size(reduction) < 0.7 * before)
            run_pass(reduction, "deleting", delete_units);
        run_pass(reduction, "merging files", merge_files);
        run_pass(reduction, "shrinking binary files", shrink_binary_files);
    }
    run_pass(reduction, "tidying", tidy_layout);
}

static void note_limits(const struct reduction *reduction, struct plan_result *result)
{
    result->is_complete &= reduction_may_run(reduction);
    result->ran_out_of_runs |= reduction->run_limit && reduction->runs >= reduction->run_limit;
}

struct plan_result plan_carry_out(const struct plan *plan, struct reduction *reduction)
{
    struct plan_result result = {0};
    for (size_t steps_back = SIZE_MAX; steps_back != reduction->steps_back;) {
        steps_back = reduction->steps_back;
        double closing_runs =
            final_runs(reduction) + (plan->private_words ? 20 / reduction->rate : 0);
        hold_back(plan, reduction, closing_runs, plan->private_words ? 0.2 : 0.05);
        if (steps_back < MAX_STEPS_BACK)
            shrink(plan, reduction);
        if (steps_back != reduction->steps_back)
            continue;
        result = (struct plan_result){.is_complete = true};
        note_limits(reduction, &result);
        hold_back(plan, reduction, final_runs(reduction), 0.05);
        run_anonymize(plan, reduction, true);
        result.is_anonymized = reduction_may_run(reduction);
        note_limits(reduction, &result);

        hold_back(plan, reduction, 0, 0);
        reduction->stage = "measuring the rate";
        size_t wanted = final_runs(reduction);
        result.final = reduction_measure(reduction, wanted);
        result.final_is_fixed = result.final.runs == wanted && result.final.crashes > 0;
        if (result.final.crashes == 0)
            reduction_control(reduction, 1);
        else if (result.final.crashes < result.final.runs)
            reduction_check_drift(reduction);
    }
    result.is_anonymized &= !reduction->lost;
    if (!result.final_is_fixed)
        result.final = reduction_record(reduction, reduction_best(reduction)->hash)->controls;
    return result;
}
