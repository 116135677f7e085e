#include "tool/trial/cut_offs.h"

#include "tool/support/clock.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"

void cut_offs_note_start(struct cut_offs *cut_offs, struct arena *arena, uint64_t tag)
{
    must_push(arena, &cut_offs->running, (struct running_try){tag, monotonic_seconds()});
}

double cut_offs_note_end(struct cut_offs *cut_offs, struct try_outcome *outcome)
{
    double seconds = outcome->whole_seconds;
    vector_for_each (running, &cut_offs->running) {
        if (running->tag == outcome->tag) {
            seconds = monotonic_seconds() - running->since;
            *running = cut_offs->running.items[--cut_offs->running.count];
            break;
        }
    }
    const double *earlier = map_get(&cut_offs->seconds, outcome->tag);
    outcome->is_censored |= earlier && seconds < *earlier;
    return seconds;
}

void cut_offs_draft(const struct cut_offs *cut_offs, struct journal *journal)
{
    struct json *json = journal_begin(journal, CUT_OFFS_RECORD);
    json_begin_array(json, "tries");
    vector_for_each (running, &cut_offs->running) {
        json_begin_object(json, NULL);
        json_put_integer(json, "tag", (int64_t)running->tag);
        json_put_number(json, "seconds", monotonic_seconds() - running->since);
        json_end_object(json);
    }
    json_end_array(json);
}

void cut_offs_load(struct cut_offs *cut_offs, struct arena *arena, const json_t *record)
{
    for (struct elements each = field_elements(record, "tries"); elements_next(&each);) {
        uint64_t tag = field_count(each.value, "tag");
        double seconds = field_number(each.value, "seconds");
        const double *longest = map_get(&cut_offs->seconds, tag);
        if (longest && *longest >= seconds)
            continue;
        double *kept = must(arena_copy(arena, &seconds, sizeof seconds));
        must(map_put(arena, &cut_offs->seconds, tag, kept));
    }
}
