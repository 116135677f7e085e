#include "tool/commands/reduce/job/bug.h"

#include "tool/commands/reduce/job/difference.h"

static void conclude(struct run *run, const char *signature, bool has_passed)
{
    run->signature = signature;
    run->result = signature ? RUN_CRASHED : has_passed ? RUN_PASSED : RUN_FAILED;
}

// A hang elsewhere proves nothing, as this one may have been caught outside its usual place.
static void judge_hang(struct arena *arena, struct bug *bug, const struct try_outcome *outcome,
                       struct run *run)
{
    bool hangs = outcome->result == TRY_TIMED_OUT && outcome->report;
    if (hangs && run->purpose != PURPOSE_CANDIDATE)
        spin_learn(arena, &bug->spin, outcome->report);
    bool is_same = hangs && (bug->any_place || spin_matches(&bug->spin, outcome->report));
    conclude(run, is_same ? "hang" : NULL, hangs || outcome->result == TRY_PASSED);
}

// Maintainers turn away a report that comes with errors of its own making.
static void judge_errors(struct arena *arena, struct bug *bug, const char *output, struct run *run)
{
    SCRATCH_ARENA(scratch);
    error_kinds errors = errors_of(&scratch, output);
    if (run->purpose != PURPOSE_CANDIDATE)
        errors_allow(arena, &bug->errors, &errors);
    else if (errors_exceed(&errors, &bug->errors))
        conclude(run, NULL, false);
}

void bug_judge(struct arena *arena, struct bug *bug, const struct try_outcome *outcome,
               struct run *run)
{
    bool has_passed = outcome->result == TRY_PASSED;
    bool may_crash = bug->kind == BUG_CRASH || run->purpose != PURPOSE_ORIGINAL;
    if (bug->kind == BUG_TEST)
        conclude(run, outcome->exit_status == 0 && outcome->result != TRY_TIMED_OUT ? "test" : NULL,
                 true);
    else if (bug->kind == BUG_DIFFERENCE)
        conclude(run, has_passed ? "difference" : NULL, outcome->exit_status == DIFFERENCE_ABSENT);
    else if (bug->kind == BUG_HANG)
        judge_hang(arena, bug, outcome, run);
    else if (bug->kind == BUG_MATCH && outcome->matched)
        conclude(run, "match", false); // the line may hold names that change as the project shrinks
    else
        conclude(run, outcome->result == TRY_CRASHED && may_crash ? outcome->signature : NULL,
                 has_passed);
    if (run->result != RUN_CRASHED)
        return;
    bug->is_seen |= run->purpose != PURPOSE_CANDIDATE;
    if (bug->kind != BUG_TEST && !bug->any_error)
        judge_errors(arena, bug, outcome->error_lines ?: outcome->output, run);
}

const char *bug_verb(enum bug_kind kind)
{
    return kind == BUG_HANG ? "hung" : kind == BUG_DIFFERENCE ? "differed" : "crashed";
}
