#include "tool/target/loader/diagnosis.h"

#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/support/must.h"

enum { NAMES_SHOWN = 6 };

struct diagnosis *diagnosis_new(struct arena *arena, const char *path)
{
    struct diagnosis file = {.path = must(arena_strdup(arena, path)), .verdict = VERDICT_RUNS};
    return must(arena_copy(arena, &file, sizeof file));
}

struct problem *diagnosis_add_problem(struct arena *arena, struct diagnosis *diagnosis,
                                      const char *id, enum check_verdict verdict, const char *file,
                                      const struct message *summary)
{
    struct problem *problem = must(arena_new(arena, struct problem));
    *problem = (struct problem){.id = id, .verdict = verdict};
    problem->file = problem->culprit = must(arena_strdup(arena, file));
    problem->summary = message_uncertain_if(arena, summary, verdict == VERDICT_UNSURE);
    if (diagnosis->verdict != VERDICT_FAILS)
        diagnosis->verdict = verdict;

    must_push(arena, &diagnosis->problems, problem);
    struct problem **place = &diagnosis->problems.items[diagnosis->problems.count - 1];
    for (; place > diagnosis->problems.items && place[-1]->verdict < verdict; place--)
        place[0] = place[-1];
    return *place = problem;
}

void problem_add_evidence(struct arena *arena, struct problem *problem, const struct message *line)
{
    must_push(arena, &problem->evidence, line);
}

void diagnosis_add_note(struct arena *arena, struct diagnosis *diagnosis,
                        const struct message *note)
{
    vector_for_each (known, &diagnosis->notes)
        if (message_equal(*known, note))
            return;
    must_push(arena, &diagnosis->notes, message_copy(arena, note));
}

struct renaming {
    struct arena *arena;
    const char *prefix;
};

static void rename_text(const struct renaming *r, const char **text)
{
    for (const char *at; *text && (at = strstr(*text, r->prefix));)
        *text = arena_printf(r->arena, "%.*s%s", (int)(at - *text), *text, at + strlen(r->prefix));
}

static void rename_message(const struct renaming *r, const struct message **message)
{
    struct message_parameter parameters[MESSAGE_ARG_LIMIT];
    int count = *message ? message_parameters((*message)->kind, parameters) : 0;
    if (count <= 0)
        return;
    *message = message_copy(r->arena, *message); // which is ours to change
    struct message_arg *args = (struct message_arg *)(*message)->args;
    for (struct message_arg *arg = args; arg < args + count; arg++) {
        if (arg->form == FORM_TEXT)
            rename_text(r, &arg->text);
        else if (arg->form == FORM_MESSAGE)
            rename_message(r, &arg->message);
        for (size_t i = 0; arg->form == FORM_TEXTS && arg->texts && i < arg->texts->count; i++)
            rename_text(r, &arg->texts->items[i]);
        for (size_t i = 0; arg->form == FORM_MESSAGES && arg->messages && i < arg->messages->count;
             i++)
            rename_message(r, &arg->messages->items[i]);
    }
}

static void rename_messages(const struct renaming *r, message_list *messages)
{
    vector_for_each (message, messages)
        rename_message(r, message);
}

void results_drop_prefix(struct arena *arena, struct check_results *results, const char *prefix)
{
    const struct renaming r = {.arena = arena, .prefix = prefix};
    rename_messages(&r, &results->unreadable);
    vector_for_each (file, &results->files) {
        rename_text(&r, &(*file)->path);
        rename_text(&r, &(*file)->host);
        rename_messages(&r, &(*file)->notes);
        vector_for_each (problem, &(*file)->problems) {
            rename_text(&r, &(*problem)->file);
            rename_text(&r, &(*problem)->culprit);
            rename_message(&r, &(*problem)->summary);
            rename_message(&r, &(*problem)->remedy);
            rename_messages(&r, &(*problem)->evidence);
        }
    }
}

void names_push(struct arena *arena, text_list *list, const char *name, size_t length)
{
    const char *copy = must(arena_strndup(arena, name, length));
    must_push(arena, list, copy);
}

void names_add(struct arena *arena, text_list *list, const char *name)
{
    if (!text_list_contains(list, name))
        names_push(arena, list, name, SIZE_MAX);
}

text_list extension_names(struct arena *arena, isa_set extensions)
{
    text_list names = {0};
    for (; extensions; extensions &= extensions - 1)
        must_push(arena, &names, isa_feature_name(__builtin_ctzll(extensions)));
    return names;
}

static const message_list *list_of(struct arena *arena, const text_list *names, size_t most,
                                   size_t total,
                                   const struct message *(*name_one)(struct arena *, const char *))
{
    message_list *list = must(arena_new(arena, message_list));
    for (size_t i = 0; i < min_u64(names->count, most); i++)
        must_push(arena, list, name_one(arena, names->items[i]));
    size_t more = total - list->count;
    if (more)
        must_push(arena, list, MESSAGE(arena, "more-not-listed", "{count} more", more));
    return list;
}

static const struct message *file_message(struct arena *arena, const char *path)
{
    return MESSAGE(arena, "listed-file", "{file}", path);
}

const message_list *list_files(struct arena *arena, const text_list *files)
{
    return list_of(arena, files, NAMES_SHOWN, files->count, file_message);
}

static const struct message *symbol_message(struct arena *arena, const char *symbol)
{
    return MESSAGE(arena, "listed-symbol", "{name}", name_of_symbol(arena, symbol));
}

const message_list *list_symbols(struct arena *arena, const text_list *symbols, size_t total)
{
    return list_of(arena, symbols, NAMES_SHOWN, total, symbol_message);
}

// Redaction keeps only plain words, which "AVX-512 VBMI" and "3DNow!" are not.
static const struct message *extension_message(struct arena *arena, const char *name)
{
    if (text_starts_with(name, "AVX-512 "))
        return MESSAGE(arena, "avx512-extension", "AVX-512 {name:word}", strchr(name, ' ') + 1);
    return text_equal(name, "3DNow!") ? PHRASE("amd-3dnow-extension", "3DNow!")
                                      : MESSAGE(arena, "isa-extension", "{name:word}", name);
}

const message_list *list_extensions(struct arena *arena, text_list names)
{
    return list_of(arena, &names, SIZE_MAX, names.count, extension_message);
}

const struct message *version_message(struct arena *arena, const char *version)
{
    static const char *const families[] = {"GLIBC_", "GLIBCXX_", "CXXABI_", "GCC_", NULL};
    return text_starts_with_any(version, families)
               ? MESSAGE(arena, "toolchain-version", "{version:word}", version)
               : MESSAGE(arena, "library-version", "{version:name}", version);
}

const struct message *least_machine_message(struct arena *arena, const struct least_machine *least)
{
    bool by_level = least->level && (text_equal(least->arch, "x86_64") ||
                                     !text_equal(least->level, isa_level_name(1)));
    return MESSAGE(
        arena, "least-machine",
        "{processor:word}{? ({extensions:message})}{?, glibc {glibc:word}}{?{musl:flag}, musl}"
        "{?, Linux {kernel:word}}{?, {versions:message}}",
        by_level ? least->level : least->arch, list_extensions(arena, least->extensions),
        least->glibc, text_contains(least->interpreter, "musl"), least->kernel,
        list_of(arena, &least->versions, NAMES_SHOWN, least->versions.count, version_message));
}
