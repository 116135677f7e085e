#include "tool/commands/check/answer.h"

#include "engine/base/text.h"
#include "engine/report/report_fields.h"
#include "tool/format/load.h"
#include "tool/format/redact/redactor.h"
#include "tool/support/must.h"

enum { LISTED_IN_FULL = 20 }; // among more files, those that start are only counted

static keeper keep_detail, keep_target_name;

#define VERDICT(record)                                                                            \
    AT(record, verdict), CHOICES("unsure", "runs", "fails"), .presence = REQUIRED
#define MACHINE PUBLIC_IF_LIKE("x86_64 x32 i686 aarch64 armv7l riscv64 ppc64le loongarch64 s390x")
#define EXTENSIONS PUBLIC_IF_LIKE("?(AVX-512?)+([A-Za-z0-9_.!-])")

// clang-format off
#define R struct problem
static const struct shape problem_shape = SHAPE("problem", R,
    {"id", AT(R, id), .presence = REQUIRED, STABLE_ID, .about = "Stable", .is_listed = true},
    {"verdict", VERDICT(R)},
    {"file", AT(R, file), .privacy = KEEP_FILE_NAME, .about = "Where it shows", .is_listed = true},
    {"culprit", AT(R, culprit), .privacy = KEEP_FILE_NAME, .about = "Where it comes from",
     .is_listed = true},
    {"inferred", AT(R, inferred), .is_listed = true},
    {"after_start", AT(R, after_start), .about = "The file starts, and goes wrong later"},
    {"detail", AT(R, detail), .keep = keep_detail, .about = "The summary and the evidence"},
    {"summary", AT(R, summary)},
    {"evidence", LIST(R, evidence)},
    {"remedy", AT(R, remedy)},
    {"symbols", LIST(R, symbols), .privacy = KEEP_NAME, .is_listed = true},
    {"extensions", LIST(R, extensions), EXTENSIONS, .is_listed = true});
#undef R

#define R struct least_machine
static const struct shape needs_shape = SHAPE("needs", R,
    {"arch", AT(R, arch), MACHINE},
    {"level", AT(R, level), ARCHITECTURE},
    {"extensions", LIST(R, extensions), .presence = ALWAYS, EXTENSIONS},
    {"optional_extensions", LIST(R, optional), .presence = ALWAYS, EXTENSIONS, .is_listed = true},
    {"glibc", AT(R, glibc), .privacy = KEEP_RELEASE},
    {"kernel", AT(R, kernel), .privacy = KEEP_RELEASE},
    {"interpreter", AT(R, interpreter), .privacy = KEEP_FILE_NAME, .is_listed = true},
    {"versions", LIST(R, versions), .presence = ALWAYS,
     PUBLIC_IF_LIKE("@(GLIBCXX|CXXABI|GCC)_+([0-9.])")},
    {"libraries", LIST(R, libraries), .presence = ALWAYS, .privacy = KEEP_FILE_NAME,
     .is_listed = true});
#undef R

static bool has_needs(const void *file)
{
    return ((const struct diagnosis *)file)->least.arch;
}

#define R struct diagnosis
static const struct shape file_shape = SHAPE("file", R,
    {"path", AT(R, path), .presence = REQUIRED, .privacy = KEEP_FILE_NAME},
    {"kind", AT(R, kind), CHOICES("program", "library", "object", "archive", "link", "script")},
    {"host", AT(R, host), .privacy = KEEP_FILE_NAME,
     .about = "The program that it was checked as a plugin of"},
    {"verdict", VERDICT(R)},
    {"problems", POINTERS(R, problems, problem_shape), .presence = REQUIRED},
    {"needs", OBJECT(R, least, needs_shape), .when = has_needs},
    {"notes", LIST(R, notes), .presence = ALWAYS});
#undef R

#define R struct check_answer
static const struct shape check_shape = {
    .name = "check", .format = "inquest-check", .version = 1, .size = sizeof(R), .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {"target", GROUP(
        {"name", AT(R, name), .presence = REQUIRED, .keep = keep_target_name},
        {"arch", AT(R, arch), MACHINE},
        {"level", AT(R, level), ARCHITECTURE},
        {"glibc", AT(R, glibc), .privacy = KEEP_RELEASE},
        {"kernel", AT(R, kernel), .privacy = KEEP_RELEASE},
        {"assumption", AT(R, assumption)})},
    {"files", POINTERS(R, results.files, file_shape), .presence = REQUIRED},
    {"unreadable", LIST(R, results.unreadable), .presence = ALWAYS},
    NEXT_STEP(R))};
#undef R
// clang-format on

static const char *detail_of(struct arena *arena, const struct problem *problem)
{
    struct writer detail = writer_to_arena(arena);
    message_write(&detail, problem->summary);
    vector_for_each (line, &problem->evidence) {
        writer_puts(&detail, "; ");
        message_write(&detail, *line);
    }
    return detail.length ? writer_text(&detail) : NULL;
}

static json_t *keep_detail(struct redactor *r, const json_t *value, const struct field *field)
{
    json_t *kept = must(json_object());
    keep_messages(r, r->object, &problem_shape, kept);
    const char *detail = detail_of(r->arena, fields_load(r->arena, &problem_shape, kept));
    json_decref(kept);
    return dom_text(detail);
}

// Any other name is made of the options, which name hosts and folders.
static json_t *keep_target_name(struct redactor *r, const json_t *value, const struct field *field)
{
    return dom_text(text_equal(json_string_value(value), HOST_NAME) ? HOST_NAME : "the target");
}

struct check_answer check_answer_of(struct arena *arena, const struct target_machine *target,
                                    struct check_results results)
{
    const struct processor *processor = &target->processor;
    const char *level = isa_level_name(isa_level_reached(processor->features));
    vector_for_each (file, &results.files)
        vector_for_each (problem, &(*file)->problems)
            (*problem)->detail = detail_of(arena, *problem);
    return (struct check_answer){
        .tool_version = INQUEST_VERSION,
        .name = target->name,
        .arch = processor->architecture->name,
        .level = architecture_is_x86(processor->architecture) ? level : NULL,
        .glibc = target->glibc,
        .kernel = target->kernel,
        .assumption = target->assumption,
        .results = results,
    };
}

static const enum tone tones[] = {
    [VERDICT_UNSURE] = TONE_UNSURE, [VERDICT_RUNS] = TONE_GOOD, [VERDICT_FAILS] = TONE_BAD};

static const char *verb_for(const struct diagnosis *file)
{
    static const char *const verbs[] = {"start", "load", "run", "run", "link", "start"};
    vector_for_each (problem, &file->problems) {
        if (!(*problem)->summary && file->kind != KIND_LINK)
            return "run"; // an earlier release did not save whether it starts
        if (!(*problem)->after_start && (*problem)->verdict == file->verdict)
            return verbs[file->kind];
    }
    return file->problems.count ? "work" : verbs[file->kind];
}

static const char *cause_of(struct document *d, const struct problem *problem)
{
    return text_or(view_words(d, problem->summary), text_or(problem->detail, problem->id));
}

static void view_file(struct document *d, const struct diagnosis *file, const char *target)
{
    static const char *const modals[] = {"may not", "will", "will not"};
    const char *where = file->kind == KIND_LINK ? "" : document_printf(d, " on %s", target);
    if (file->host)
        where = document_printf(d, " in %s%s", file->host, where);
    document_verdict(
        d, tones[file->verdict],
        document_printf(d, "%s %s %s%s", file->path, modals[file->verdict], verb_for(file), where),
        file->problems.count ? cause_of(d, file->problems.items[0]) : NULL);
    vector_for_each (each, &file->problems) {
        const struct problem *problem = *each;
        if (each != file->problems.items)
            document_line(d, 0, problem->verdict == VERDICT_FAILS ? "also" : "perhaps also",
                          cause_of(d, problem));
        vector_for_each (line, &problem->evidence)
            document_line(d, 2, NULL, view_words(d, *line));
        document_line(d, 0, "next", view_words(d, problem->remedy));
        if (d->form != &text_form || (!problem->summary && !problem->detail))
            view_listed_fields(d, &problem_shape, problem, NULL);
    }
    if (file->least.arch)
        document_line(d, 0, "needs at least",
                      view_words(d, least_machine_message(d->arena, &file->least)));
    if (d->form != &text_form)
        view_listed_fields(d, &needs_shape, &file->least, NULL);
    vector_for_each (note, &file->notes)
        document_line(d, 0, "note", view_words(d, *note));
}

static void view_totals(struct document *d, const struct check_results *results, const char *target)
{
    size_t counts[COUNT(tones)] = {0};
    vector_for_each (file, &results->files)
        counts[(*file)->verdict]++;
    size_t runs = counts[VERDICT_RUNS], fails = counts[VERDICT_FAILS];
    enum tone tone = runs && runs == results->files.count ? TONE_GOOD : TONE_UNSURE;
    document_headline(
        d, fails ? TONE_BAD : tone,
        document_printf(d, "%'zu files on %s: %'zu will run, %'zu will not, %'zu unsure",
                        results->files.count, target, runs, fails, counts[VERDICT_UNSURE]));
}

static void view_target(struct document *d, const struct check_answer *answer)
{
    struct table facts = table_of_facts();
    table_add_fact(d, &facts, "Architecture", answer->arch);
    table_add_fact(d, &facts, "Level", answer->level);
    table_add_fact(d, &facts, "glibc", answer->glibc);
    table_add_fact(d, &facts, "Kernel", answer->kernel);
    document_heading(d, "The target");
    document_table(d, &facts);
}

// A terminal is read from its end, so the totals come last. A page leads with them and the worst.
static void view_check(struct document *d, const void *object)
{
    const struct check_answer *answer = object;
    const struct check_results *results = &answer->results;
    const char *target = answer->name && *answer->name ? answer->name : "the target";
    bool is_page = d->form != &text_form;
    bool lists_all = d->style.full || results->files.count <= LISTED_IN_FULL;
    if (is_page && results->files.count != 1)
        view_totals(d, results, target);
    for (enum tone tone = TONE_BAD; tone >= (is_page ? TONE_GOOD : TONE_BAD); tone--)
        vector_for_each (file, &results->files)
            if ((!is_page || tones[(*file)->verdict] == tone) &&
                (lists_all || (*file)->verdict != VERDICT_RUNS))
                view_file(d, *file, target);
    if (!is_page && results->files.count != 1)
        view_totals(d, results, target);
    if (is_page)
        view_target(d, answer);
    document_line(d, 0, "note", view_words(d, answer->assumption));
    vector_for_each (gap, &results->unreadable)
        document_line(d, 0, "incomplete", view_words(d, *gap));
    view_next_step(d, answer->next_step);
}

const struct answer_kind check_answer = {
    .shape = &check_shape,
    .title = "The answer of inquest check",
    .indented_levels = 4,
    .view = view_check,
};
