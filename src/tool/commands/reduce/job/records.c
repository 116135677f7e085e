#include "tool/commands/reduce/job/records.h"

#include "engine/base/text.h"
#include "engine/report/report.h"
#include "tool/format/load.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

static const char *const purposes[] = {"original", "control", "candidate"};
static const char *const results[] = {"crashed", "passed", "failed"};

bool record_run(struct journal *journal, const struct run *run, double seconds, struct error *err)
{
    struct json *json = journal_begin(journal, "run");
    json_put_string(json, "purpose", purposes[run->purpose]);
    json_put_address(json, "tree", run->hash);
    json_put_integer(json, "bytes", run->size);
    json_put_string(json, "result", results[run->result]);
    json_put_string(json, "signature", run->signature);
    json_put_number(json, "seconds", seconds);
    return journal_commit(journal, err);
}

bool record_best(struct journal *journal, size_t runs, size_t size, struct error *err)
{
    struct json *json = journal_begin(journal, "best");
    json_put_integer(json, "runs", runs);
    json_put_integer(json, "bytes", size);
    return journal_commit(journal, err);
}

bool record_other(struct journal *journal, const struct other_crash *crash, struct error *err)
{
    fields_put_members(journal_begin(journal, "other"), &other_crash_shape, crash);
    return journal_commit(journal, err);
}

// One record for each count of runs.
void size_history_add(struct arena *arena, size_history *all, size_t runs, size_t bytes)
{
    if (all->count == 0 || runs > all->items[all->count - 1].runs)
        must_push(arena, all, (struct size_point){.runs = runs, .bytes = bytes});
    else if (runs == all->items[all->count - 1].runs)
        all->items[all->count - 1].bytes = bytes;
}

struct other_crash *other_crash_find(const other_crashes *others, const char *signature)
{
    vector_for_each (other, others)
        if (text_equal(other->signature, signature))
            return other;
    return NULL;
}

static int index_of(const json_t *record, const char *key, const char *const names[3])
{
    for (int i = 0; i < 3; i++)
        if (text_equal(field_string(record, key), names[i]))
            return i;
    return -1;
}

const char *run_note(struct arena *arena, const struct run *run)
{
    return arena_printf(arena, "{\"purpose\": \"%s\", \"tree\": \"0x%lx\", \"bytes\": %zu}",
                        purposes[run->purpose], run->hash, run->size);
}

bool run_from_note(const char *note, struct run *out)
{
    json_t *record = json_loads(note ? note : "", 0, NULL);
    int purpose = index_of(record, "purpose", purposes);
    *out = (struct run){.purpose = purpose,
                        .hash = field_address(record, "tree"),
                        .size = field_count(record, "bytes")};
    json_decref(record);
    return purpose >= 0;
}

static void recall_run(const json_t *record, struct reduction *reduction)
{
    int purpose = index_of(record, "purpose", purposes),
        result = index_of(record, "result", results);
    const char *signature = field_string(record, "signature");
    if (purpose >= 0 && result >= 0 && (result != RUN_CRASHED || signature))
        reduction_learn(reduction, &(struct run){.purpose = purpose,
                                                 .hash = field_address(record, "tree"),
                                                 .size = field_count(record, "bytes"),
                                                 .result = result,
                                                 .signature = signature});
}

void other_crash_put(struct arena *arena, other_crashes *others, const struct other_crash *crash)
{
    if (!*crash->signature || !crash->summary)
        return;
    struct other_crash *known = other_crash_find(others, crash->signature);
    if (known)
        *known = *crash;
    else
        must_push(arena, others, *crash);
}

// An earlier release's signature would equal no new run's, so the crash is learnt again.
static void forget_outdated_signatures(struct reduction *reduction)
{
    size_t kept = 0;
    vector_for_each (signature, &reduction->signatures)
        if (!signature_is_outdated(*signature))
            reduction->signatures.items[kept++] = *signature;
    if (kept == 0 && reduction->signatures.count > 0)
        reduction->original = (struct sample){0};
    reduction->signatures.count = kept;
}

void records_recall(struct journal *journal, struct arena *arena, struct reduction *reduction,
                    other_crashes *others, size_history *sizes, struct builds *builds)
{
    const char *type;
    for (const json_t *record; (record = journal_next(journal, &type));)
        if (text_equal(type, "run"))
            recall_run(record, reduction);
        else if (text_equal(type, "other"))
            other_crash_put(arena, others, fields_load(arena, &other_crash_shape, record));
        else if (text_equal(type, BUILDS_RECORD))
            builds_load(builds, record);
        else if (text_equal(type, "best"))
            size_history_add(arena, sizes, field_count(record, "runs"),
                             field_count(record, "bytes"));
    forget_outdated_signatures(reduction);
}
