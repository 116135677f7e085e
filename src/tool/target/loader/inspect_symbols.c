#include "tool/target/loader/file_check.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/near_symbols.h"
#include "tool/target/loader/remedies.h"

// What an unversioned symbol that is found nowhere means.
static enum version_presence when_not_found(const struct load *load)
{
    enum version_presence presence =
        load->missing.count || load->gave_up ? PRESENT : ABSENT; // that explains it
    vector_for_each (object, &load->objects) {
        if (!(*object)->binary)
            return PRESENT;
        if (presence == ABSENT && (*object)->stand_in &&
            !binary_defines_any_version((*object)->binary))
            presence = UNKNOWN;
    }
    return presence;
}

// The one that the real loader did not find, or NULL.
static const char *unbound_symbol(const struct file_check *in)
{
    const struct loader_complaint *complaint = &in->checker->complaint;
    return complaint->kind == COMPLAINT_SYMBOL ? complaint->detail : NULL;
}

// A library that the process opened shares its symbols only if it asked for RTLD_GLOBAL, which we
// cannot see. So it is taken to, unless the loader has shown otherwise.
static bool host_defines(const struct file_check *in, const struct symbol_query *query)
{
    bool is_unbound = text_equal(query->name, unbound_symbol(in));
    for (size_t i = 0; in->load.host && i < in->load.host->objects.count; i++) {
        const struct loaded *object = in->load.host->objects.items[i];
        if (object->binary && !(object->is_opened && is_unbound) &&
            binary_defines_symbol(object->binary, query))
            return true;
    }
    return false;
}

static bool is_unresolved(struct file_check *in, const struct loaded *object,
                          const struct relocation *relocation, const char *name)
{
    const struct version *version =
        in->load.musl ? NULL : binary_symbol_version(object->binary, relocation->symbol);
    if (version && version->library) {
        const struct loaded *library = load_find(&in->load, version->library);
        if (!library || library->stand_in || !library->binary)
            return false;
    }
    struct symbol_query query = symbol_query_for(name, version ? version->name : NULL);
    vector_for_each (other, &in->load.objects)
        if ((*other)->binary && *other != object && binary_defines_symbol((*other)->binary, &query))
            return false;
    if (host_defines(in, &query))
        return false;
    return version && version->library ? presence_of_version(in, version) == PRESENT
                                       : when_not_found(&in->load) != PRESENT;
}

struct unresolved {
    text_list symbols;
    size_t total;
    bool at_start, versioned;
};

// It takes the place of the last.
static void put_first(text_list *names, const char *name)
{
    names->items[names->count - 1] = names->items[0];
    names->items[0] = name;
}

static struct unresolved find_unresolved(struct file_check *in, const struct loaded *object)
{
    const struct elf_binary *binary = object->binary;
    struct unresolved found = {0};
    bool *seen = must(arena_array(in->scratch, bool, binary->symbols.count + 1));
    struct relocations all = binary_relocations(binary, true);
    for (struct relocation one; relocations_next(&all, &one);) {
        if (!one.symbol || one.symbol >= binary->symbols.count || seen[one.symbol])
            continue;
        seen[one.symbol] = true;
        struct symbol symbol = elf_symbol_at(&binary->symbols, one.symbol);
        if ((symbol.section != SHN_UNDEF && !one.copies) || symbol.binding != STB_GLOBAL ||
            !is_unresolved(in, object, &one, symbol.name))
            continue;
        if (found.total++ < SYMBOLS_KEPT)
            names_add(in->arena, &found.symbols, symbol.name);
        if (text_equal(symbol.name, unbound_symbol(in)))
            put_first(&found.symbols, must(arena_strdup(in->arena, symbol.name)));
        found.at_start |= !one.lazy || binary->binds_now || in->load.musl || in->target->bind_now;
        found.versioned |= binary_symbol_version(binary, one.symbol) != NULL;
    }
    return found;
}

static void report_unresolved(struct file_check *in, const struct loaded *object,
                              const struct unresolved *found)
{
    const message_list *list = list_symbols(in->scratch, &found->symbols, found->total);
    const struct load *host = in->load.host;
    struct near_symbol near = near_symbol_find(in, &found->symbols);
    if (in->diagnosis->kind == KIND_LIBRARY && !host && !found->versioned &&
        !near_symbol_is_of_other_abi(&near)) {
        ADD_NOTE(in, "loading-program-must-define",
                 "the program that loads it must define {symbols:message}", list);
        return;
    }
    bool sure = (found->at_start || !object->system || unbound_symbol(in)) &&
                (found->versioned || when_not_found(&in->load) == ABSENT);
    struct problem *problem =
        ADD_PROBLEM(in, "missing-symbol", sure ? VERDICT_FAILS : VERDICT_UNSURE, object->path,
                    "needs-undefined-symbols",
                    "{file=it} needs {symbols:message}, which no library that it loads defines{?, "
                    "nor does {host:file}}",
                    subject_for(object), list, in->diagnosis->host);
    problem->symbols = found->symbols;
    problem->after_start = !found->at_start;

    if (!found->at_start && !unbound_symbol(in))
        problem_add_evidence(
            in->arena, problem,
            host
                ? PHRASE("lookup-fails-by-mode",
                         "dlopen refuses it with RTLD_NOW; with RTLD_LAZY, the first call is fatal")
                : PHRASE("lookup-fails-at-call",
                         "it dies with \"symbol lookup error\" at the first call"));
    vector_for_each (name, &object->binary->needed)
        if (explain_copy(in, problem, object, *name, NULL, found->symbols.items[0]))
            return;
    if (near_symbol_explain(in, problem, object, &near))
        return;

    text_list suspects = {0};
    vector_for_each (name, &object->binary->needed) {
        const struct loaded *library = load_find(&in->load, *name);
        if (library && !library->system)
            names_add(in->scratch, &suspects, library->path);
    }
    if (suspects.count == 1)
        problem->culprit = must(arena_strdup(in->arena, suspects.items[0]));
    if (in->load.musl && text_list_contains(&object->binary->needed, "libc.so.6"))
        problem->remedy = MESSAGE(in->arena, "relink-with-musl",
                                  "{file} was linked with glibc; build it with musl", object->path);
    else if (suspects.count)
        problem->remedy = MESSAGE(in->arena, "link-with-same-library",
                                  "see that it was linked with this very {libraries:message}",
                                  list_files(in->scratch, &suspects));
    else if (host && !found->versioned)
        problem->remedy = MESSAGE(
            in->arena, "link-plugin-fully",
            "link it with the library that defines that, or build it for this very {host:file}",
            in->diagnosis->host);
    else
        problem->remedy = remedy_build_there(in->arena, in->target, "build");
}

// A profile does not give musl's version. These came with 1.2.2 and later.
static bool is_new_in_musl(const char *name)
{
    static const char *const names[] = {
        "_Fork",   "reallocarray",       "gettid", "tcgetwinsize", "tcsetwinsize",
        "qsort_r", "pthread_getname_np", "statx",  "preadv2",      "pwritev2",
        NULL};
    return text_is_one_of(name, names);
}

static bool is_musl(const struct file_check *in, const struct loaded *library)
{
    return in->load.musl &&
           text_list_contains(&library->aliases, path_base_name(in->load.interpreter));
}

// The libraries in which a symbol without a version cannot be looked up for the server. In one that
// has versions, such a symbol is among the oldest.
static bool *find_unseen_libraries(struct file_check *in)
{
    bool *unseen = must(arena_array(in->scratch, bool, in->load.objects.count));
    for (size_t i = 0; i < in->load.objects.count; i++) {
        const struct loaded *library = in->load.objects.items[i];
        unseen[i] = library->stand_in && library->listed && !is_musl(in, library) &&
                    !(library->binary && binary_defines_any_version(library->binary)) &&
                    !stand_in_is_faithful(in, library);
    }
    return unseen;
}

// The library that must be trusted for a symbol, or NULL if there is none.
static const struct loaded *unseen_supplier(const struct file_check *in, const bool *unseen,
                                            const char *name)
{
    struct symbol_query query = symbol_query_for(name, NULL);
    const struct loaded *likely = NULL, *absent_here = NULL;
    for (size_t i = 0; i < in->load.objects.count; i++) {
        const struct loaded *library = in->load.objects.items[i];
        bool defines = library->binary && binary_defines_symbol(library->binary, &query);
        bool may_lack = unseen[i] || (is_musl(in, library) && is_new_in_musl(name));
        if (defines && !may_lack)
            return NULL;
        if (defines && !likely)
            likely = library;
        else if (!library->binary && may_lack && !absent_here)
            absent_here = library;
    }
    return likely ? likely : absent_here;
}

static void inspect_stand_ins(struct file_check *in, const struct loaded *object,
                              const bool *unseen)
{
    const struct elf_binary *binary = object->binary;
    text_list symbols = {0}, libraries = {0};
    size_t total = 0;
    for (size_t i = 0; i < binary->symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&binary->symbols, i);
        if (symbol.section != SHN_UNDEF || symbol.binding != STB_GLOBAL ||
            (!in->load.musl && binary_symbol_version(binary, i)))
            continue;
        const struct loaded *library = unseen_supplier(in, unseen, symbol.name);
        if (library && total++ < SYMBOLS_KEPT)
            names_add(in->arena, &symbols, symbol.name);
        if (library)
            names_add(in->scratch, &libraries, path_base_name(library->path));
    }
    if (!total)
        return;
    struct problem *problem = ADD_PROBLEM(
        in, "unverified-symbols", VERDICT_UNSURE, object->path, "symbols-not-in-profile",
        "{file=it} needs {symbols:message}, and the profile does not tell whether "
        "{libraries:message} has it",
        subject_for(object), list_symbols(in->scratch, &symbols, total),
        list_files(in->scratch, &libraries));
    problem->symbols = symbols;
    problem->culprit = must(arena_strdup(in->arena, libraries.items[0]));
    problem->remedy = remedy_check_there();
}

void inspect_symbols(struct file_check *in)
{
    // A distribution's libraries fit each other, unless another has taken the place of one.
    bool mixed = in->target->root || in->load.host;
    vector_for_each (object, &in->load.objects)
        mixed |= (*object)->needed_by && !(*object)->system;
    const bool *unseen = in->target->profile ? find_unseen_libraries(in) : NULL;
    vector_for_each (object, &in->load.objects) {
        if (!in->load.dynamic || !(*object)->binary || (*object)->stand_in || (*object)->resident ||
            ((*object)->system && !mixed))
            continue;
        struct unresolved found = find_unresolved(in, *object);
        if (found.total)
            report_unresolved(in, *object, &found);
        if (unseen)
            inspect_stand_ins(in, *object, unseen);
    }
}
