// The answer of `inquest check`: will each file start, and if not, why not.
#include "engine/base/text.h"
#include "tool/share/view/view.h"

enum { LISTED_IN_FULL = 20 };

static enum tone tone_of(const json_t *object)
{
    const char *verdict = field_string(object, "verdict");
    return text_equal(verdict, "runs")    ? TONE_GOOD
           : text_equal(verdict, "fails") ? TONE_BAD
                                          : TONE_UNSURE;
}

static const char *sentence_of(struct document *d, const json_t *file, const char *target)
{
    static const char *const modals[] = {[TONE_GOOD] = "will", "may not", "will not"};
    const char *path = text_or(field_string(file, "path"), "a file");
    if (text_equal(field_string(file, "kind"), "link"))
        return document_printf(d, "%s %s link", path, modals[tone_of(file)]);
    return document_printf(d, "%s %s run on %s", path, modals[tone_of(file)], target);
}

static void view_problem(struct document *d, const json_t *problem, bool is_first)
{
    const char *detail = text_or(field_string(problem, "detail"), field_string(problem, "id"));
    if (is_first)
        document_lead(d, detail);
    else
        document_note(d, tone_of(problem) == TONE_BAD ? "Also" : "Perhaps also", detail);
    document_note(d, "Next", field_string(problem, "remedy"));
    view_other_fields(d, problem, "verdict detail remedy", NULL);
}

static void view_file(struct document *d, const json_t *file, const char *target, bool is_alone)
{
    document_headline(d, tone_of(file), sentence_of(d, file, target));
    for (struct elements each = field_elements(file, "problems"); elements_next(&each);)
        view_problem(d, each.value, each.taken == 1);
    view_notes(d, "Note", file, "notes");
    view_other_fields(d, file, "path kind verdict problems needs notes", NULL);
    if (json_object_get(file, "needs")) {
        document_fold(d, "It needs at least", is_alone);
        view_other_fields(d, json_object_get(file, "needs"), "", NULL);
        document_end_fold(d);
    }
}

static void view_totals(struct document *d, const json_t *files, const char *target)
{
    size_t counts[TONE_BAD + 1] = {0};
    for (struct elements each = {files}; elements_next(&each);)
        counts[tone_of(each.value)]++;
    document_headline(d,
                      counts[TONE_BAD]                            ? TONE_BAD
                      : counts[TONE_UNSURE] || !counts[TONE_GOOD] ? TONE_UNSURE
                                                                  : TONE_GOOD,
                      document_printf(d,
                                      "%'zu files on %s: %'zu will run, %'zu will not, %'zu unsure",
                                      json_array_size(files), target, counts[TONE_GOOD],
                                      counts[TONE_BAD], counts[TONE_UNSURE]));
}

void view_check(struct document *d, const json_t *document)
{
    const json_t *files = json_object_get(document, "files");
    const json_t *target = json_object_get(document, "target");
    const char *name = text_or(field_string(target, "name"), "the target");
    size_t count = json_array_size(files);
    if (count != 1)
        view_totals(d, files, name);
    for (enum tone tone = TONE_BAD; tone >= TONE_GOOD; tone--)
        for (struct elements each = {files}; elements_next(&each);)
            if (tone_of(each.value) == tone &&
                (tone != TONE_GOOD || count <= LISTED_IN_FULL || d->style.full))
                view_file(d, each.value, name, count == 1 || d->form == &text_form);
    document_fold(d, "The target", true);
    view_other_fields(d, target, "assumption", NULL);
    document_end_fold(d);
    document_note(d, "Note", field_string(target, "assumption"));
    view_notes(d, "Incomplete", document, "unreadable");
    view_ending(d, document, "target files unreadable");
}
