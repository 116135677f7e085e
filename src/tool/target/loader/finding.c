#include "tool/target/loader/finding.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/support/must.h"

enum { NAMES_SHOWN = 6 };

struct problem *finding_add_problem(struct arena *arena, struct finding *finding, const char *id,
                                    enum verdict verdict, const char *file, const char *format, ...)
{
    struct problem *problem = must(arena_new(arena, struct problem));
    *problem = (struct problem){.id = id, .verdict = verdict};
    problem->file = problem->culprit = must(arena_strdup(arena, file));
    va_list values;
    va_start(values, format);
    problem->summary = arena_vprintf(arena, format, values);
    va_end(values);

    must_push(arena, &finding->problems, problem);
    struct problem **place = &finding->problems.items[finding->problems.count - 1];
    for (; place > finding->problems.items && place[-1]->verdict < verdict; place--)
        place[0] = place[-1]; // what is certain comes first
    return *place = problem;
}

void problem_add_evidence(struct arena *arena, struct problem *problem, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    must_push(arena, &problem->evidence, arena_vprintf(arena, format, values));
    va_end(values);
}

enum verdict finding_verdict(const struct finding *finding)
{
    return finding->problems.count ? finding->problems.items[0]->verdict : VERDICT_RUNS;
}

bool names_contain(const text_list *list, const char *name)
{
    vector_for_each (known, list)
        if (text_equal(*known, name))
            return true;
    return false;
}

void names_push(struct arena *arena, text_list *list, const char *name, size_t length)
{
    const char *copy = must(arena_strndup(arena, name, length));
    must_push(arena, list, copy);
}

void names_add(struct arena *arena, text_list *list, const char *name)
{
    if (!names_contain(list, name))
        names_push(arena, list, name, SIZE_MAX);
}

const char *names_text(struct arena *arena, const text_list *list, size_t total)
{
    struct writer text = writer_to_arena(arena);
    size_t shown = min_u64(list->count, NAMES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        writer_printf(&text, "%s%s", i == 0 ? "" : i + 1 == total ? " and " : ", ", list->items[i]);
    if (total > shown)
        writer_printf(&text, " and %'zu more", total - shown);
    return writer_text(&text);
}

const char *symbols_text(struct arena *arena, const text_list *symbols, size_t total)
{
    text_list shown = {0};
    for (size_t i = 0; i < min_u64(symbols->count, NAMES_SHOWN); i++)
        must_push(arena, &shown, name_of_symbol(arena, symbols->items[i]));
    return names_text(arena, &shown, total);
}
