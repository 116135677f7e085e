#include "tool/commands/check/render.h"

#include "engine/base/json.h"
#include "engine/base/text.h"

enum { CHECK_VERSION = 1, LISTED_IN_FULL = 20 };

static const char *const verdict_ids[] = {"runs", "unsure", "fails"};
static const char *const kind_ids[] = {"program", "library", "object", "archive", "link"};

const char *least_machine_text(struct arena *arena, const struct least_machine *least)
{
    struct writer text = writer_to_arena(arena);
    bool by_level = least->level > 1 || (least->level && text_equal(least->arch, "x86_64"));
    writer_puts(&text, by_level ? isa_level_name(least->level) : least->arch);
    if (least->features)
        writer_printf(&text, " (%s)", isa_set_text(arena, least->features));
    if (least->glibc)
        writer_printf(&text, ", glibc %s", least->glibc);
    if (text_contains(least->interpreter, "musl"))
        writer_puts(&text, ", musl");
    if (least->kernel)
        writer_printf(&text, ", Linux %s", least->kernel);
    if (least->versions.count)
        writer_printf(&text, ", %s", names_text(arena, &least->versions, least->versions.count));
    return writer_text(&text);
}

static bool only_goes_wrong_later(const struct finding *finding)
{
    vector_for_each (problem, &finding->problems)
        if (!(*problem)->starts_anyway && (*problem)->verdict == finding_verdict(finding))
            return false;
    return true;
}

static void write_headline(struct writer *out, const struct finding *finding,
                           const struct target *target, bool color)
{
    static const char *const modals[] = {"will", "may not", "will not"};
    static const char *const colors[] = {"\033[1;32m", "\033[1;33m", "\033[1;31m"};
    static const char *const verbs[] = {"start", "load", "run", "run", "link"};
    enum verdict verdict = finding_verdict(finding);
    bool starts_anyway = verdict != VERDICT_RUNS && only_goes_wrong_later(finding);
    writer_puts(out, color ? colors[verdict] : "");
    writer_printf(out, "%s %s %s", finding->path, modals[verdict],
                  starts_anyway ? "work" : verbs[finding->kind]);
    if (finding->kind != KIND_LINK)
        writer_printf(out, " on %s", target->name);
    writer_puts(out, color ? "\033[0m" : "");
}

static void write_finding(struct writer *out, const struct finding *finding,
                          const struct target *target, bool color)
{
    SCRATCH_ARENA(scratch);
    write_headline(out, finding, target, color);
    vector_for_each (each, &finding->problems) {
        const struct problem *problem = *each;
        const char *lead = each == finding->problems.items     ? ""
                           : problem->verdict == VERDICT_FAILS ? "also"
                                                               : "perhaps also";
        writer_printf(out, "%s: %s\n", lead, problem->summary);
        vector_for_each (line, &problem->evidence)
            writer_printf(out, "  %s\n", *line);
        if (problem->remedy)
            writer_printf(out, "next: %s\n", problem->remedy);
    }
    if (!finding->problems.count)
        writer_puts(out, "\n");
    if (finding->least.arch)
        writer_printf(out, "needs at least: %s\n", least_machine_text(&scratch, &finding->least));
    isa_set skipped = finding->least.optional & ~target->processor.features;
    if (skipped && !finding->problems.count)
        writer_printf(
            out, "note: it also holds %s, in code that is chosen at run time or never reached\n",
            isa_set_text(&scratch, skipped));
    vector_for_each (note, &finding->notes)
        writer_printf(out, "note: %s\n", *note);
}

void findings_write_text(struct writer *out, const struct findings *findings,
                         const struct target *target, bool color, bool full)
{
    size_t counts[VERDICT_FAILS + 1] = {0}, total = findings->files.count;
    const char *gap = "";
    vector_for_each (finding, &findings->files) {
        enum verdict verdict = finding_verdict(*finding);
        counts[verdict]++;
        if (verdict != VERDICT_RUNS || full || total <= LISTED_IN_FULL) {
            writer_puts(out, gap);
            write_finding(out, *finding, target, color);
            gap = "\n";
        }
    }
    if (total > 1) {
        writer_puts(out, gap);
        writer_printf(out, "%'zu files on %s: %'zu will run, %'zu will not, %'zu unsure\n", total,
                      target->name, counts[VERDICT_RUNS], counts[VERDICT_FAILS],
                      counts[VERDICT_UNSURE]);
    }
    if (total && target->assumption)
        writer_printf(out, "note: %s\n", target->assumption);
}

static void put_features(struct json *json, const char *key, isa_set features)
{
    json_begin_array(json, key);
    for (; features; features &= features - 1)
        json_put_string(json, NULL, isa_feature_name(__builtin_ctzll(features)));
    json_end_array(json);
}

static void put_problem(struct json *json, const struct problem *problem)
{
    SCRATCH_ARENA(scratch);
    struct writer detail = writer_to_arena(&scratch);
    writer_puts(&detail, problem->summary);
    vector_for_each (line, &problem->evidence)
        writer_printf(&detail, "; %s", *line);
    json_begin_object(json, NULL);
    json_put_string(json, "id", problem->id);
    json_put_string(json, "verdict", verdict_ids[problem->verdict]);
    json_put_string(json, "file", problem->file);
    json_put_string(json, "culprit", problem->culprit);
    if (problem->inferred)
        json_put_bool(json, "inferred", true);
    json_put_string(json, "detail", writer_text(&detail));
    json_put_string(json, "remedy", problem->remedy);
    if (problem->symbols.count)
        json_put_strings(json, "symbols", problem->symbols.items, problem->symbols.count);
    if (problem->lacking)
        put_features(json, "extensions", problem->lacking);
    json_end_object(json);
}

static void put_least(struct json *json, const struct least_machine *least)
{
    json_begin_object(json, "needs");
    json_put_string(json, "arch", least->arch);
    json_put_string(json, "level", least->level ? isa_level_name(least->level) : NULL);
    put_features(json, "extensions", least->features);
    put_features(json, "optional_extensions", least->optional);
    json_put_string(json, "glibc", least->glibc);
    json_put_string(json, "kernel", least->kernel);
    json_put_string(json, "interpreter", least->interpreter);
    json_put_strings(json, "versions", least->versions.items, least->versions.count);
    json_put_strings(json, "libraries", least->libraries.items, least->libraries.count);
    json_end_object(json);
}

static void put_target(struct json *json, const struct target *target)
{
    const struct processor *processor = &target->processor;
    json_begin_object(json, "target");
    json_put_string(json, "name", target->name);
    json_put_string(json, "arch", processor->architecture->name);
    if (architecture_is_x86(processor->architecture))
        json_put_string(json, "level", isa_level_name(isa_level_reached(processor->features)));
    json_put_string(json, "glibc", target->glibc);
    json_put_string(json, "kernel", target->kernel);
    json_put_string(json, "assumption", target->assumption);
    json_end_object(json);
}

void findings_write_json(struct writer *out, const struct findings *findings,
                         const struct target *target)
{
    struct json json = {.out = out, .indented_levels = 4};
    json_begin_object(&json, NULL);
    json_put_string(&json, "format", "inquest-check");
    json_put_integer(&json, "version", CHECK_VERSION);
    put_target(&json, target);
    json_begin_array(&json, "files");
    vector_for_each (each, &findings->files) {
        const struct finding *finding = *each;
        json_begin_object(&json, NULL);
        json_put_string(&json, "path", finding->path);
        json_put_string(&json, "kind", kind_ids[finding->kind]);
        json_put_string(&json, "verdict", verdict_ids[finding_verdict(finding)]);
        json_begin_array(&json, "problems");
        vector_for_each (problem, &finding->problems)
            put_problem(&json, *problem);
        json_end_array(&json);
        if (finding->least.arch)
            put_least(&json, &finding->least);
        json_put_strings(&json, "notes", finding->notes.items, finding->notes.count);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_put_strings(&json, "unreadable", findings->unreadable.items, findings->unreadable.count);
    json_end_object(&json);
    writer_puts(out, "\n");
}
