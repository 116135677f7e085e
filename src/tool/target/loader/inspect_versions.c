#include "tool/target/loader/file_check.h"

#include "engine/base/os_release.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/remedies.h"
#include "tool/target/loader/system_files.h"

enum { RELR_TAG = 36 };

// The length of the "GLIBCXX_" in GLIBCXX_3.4.29; all of a name that has no number.
static size_t family_length(const char *version)
{
    size_t length = strlen(version);
    while (length > 0 && strchr("0123456789.", version[length - 1]))
        length--;
    return length;
}

static bool same_family(const char *a, const char *b)
{
    return family_length(a) == family_length(b) && strncmp(a, b, family_length(a)) == 0;
}

// The release of glibc that brought in one of its versions, or NULL.
static const char *glibc_release_of(const char *version)
{
    if (text_starts_with(version, "GLIBC_2."))
        return version + strlen("GLIBC_");
    if (text_equal(version, "GLIBC_ABI_DT_RELR"))
        return "2.36";
    return text_starts_with(version, "GLIBC_ABI_") ? "2.43" : NULL;
}

// The marks that came after DT_RELR's stand for mended bugs. They went into the release branches
// from 2.40 on, so a system with such a glibc has them only if it is up to date.
static enum version_presence presence_in_glibc(const struct file_check *in,
                                               const struct loaded *library, const char *version)
{
    static const char *const marks[] = {"GLIBC_ABI_GNU2_TLS", "GLIBC_ABI_GNU_TLS",
                                        "GLIBC_ABI_DT_X86_64_PLT", NULL};
    const char *release = glibc_release_of(version), *glibc = in->target->glibc;
    const struct profile_library *listed = library->listed;
    if (!release || (listed && text_list_contains(&listed->versions, version)))
        return PRESENT;
    if (text_starts_with(version, "GLIBC_2.") || text_equal(version, "GLIBC_ABI_DT_RELR"))
        return strverscmp(glibc, release) >= 0 ? PRESENT : ABSENT;
    if (strverscmp(glibc, release) >= 0 && text_is_one_of(version, marks))
        return PRESENT;
    bool is_told = listed && listed->versions.count && !in->target->profile->cut_short;
    return is_told || strverscmp(glibc, "2.40") < 0 ? ABSENT : UNKNOWN;
}

bool stand_in_is_faithful(struct file_check *in, const struct loaded *library)
{
    const struct profile *profile = in->target->profile;
    if (!library->binary || !library->listed)
        return false;
    const char *here = library_release(in->scratch, library->path),
               *there = library->listed->release;
    if (here && there)
        return strverscmp(there, here) >= 0;
    const char *id = os_release_value(in->scratch, NULL, "ID");
    const char *release = os_release_value(in->scratch, NULL, "VERSION_ID");
    return !here && !there && id && release &&
           text_equal(profile->image, arena_printf(in->scratch, "%s:%s", id, release));
}

static enum version_presence presence_in_profile(struct file_check *in,
                                                 const struct loaded *library, const char *version)
{
    const struct profile_library *listed = library->listed;
    if (listed && text_list_contains(&listed->versions, version))
        return PRESENT;
    for (size_t i = 0; listed && i < listed->versions.count; i++)
        if (same_family(listed->versions.items[i], version) && !in->target->profile->cut_short)
            return ABSENT;
    return stand_in_is_faithful(in, library) && binary_defines_version(library->binary, version)
               ? PRESENT
               : UNKNOWN;
}

// The loader only warns of a library that defines no versions. But if it uses none either, it has
// no table of them, and the lookup of a versioned symbol in it fails an assertion.
static enum version_presence presence_without_versions(struct file_check *in,
                                                       const struct loaded *library)
{
    if (!library->binary->versions.count && !load_glibc_since(&in->load, "2.41"))
        return ABSENT;
    ADD_NOTE(in, "no-version-information",
             "the loader will warn that {file} has no version information", library->path);
    return PRESENT;
}

enum version_presence presence_of_version(struct file_check *in, const struct version *need)
{
    const struct loaded *library = load_find(&in->load, need->library);
    if (!library || need->weak || in->load.musl)
        return PRESENT;
    if (library->stand_in && in->target->glibc && text_starts_with(need->name, "GLIBC_"))
        return presence_in_glibc(in, library, need->name);
    if (library->stand_in && in->target->profile)
        return presence_in_profile(in, library, need->name);
    if (library->binary && !binary_defines_any_version(library->binary))
        return presence_without_versions(in, library);
    return !library->binary || binary_defines_version(library->binary, need->name) ? PRESENT
                                                                                   : ABSENT;
}

static void note_least_version(struct file_check *in, const char *version)
{
    struct least_machine *least = &in->diagnosis->least;
    const char *release = glibc_release_of(version);
    if (release && (!least->glibc || strverscmp(release, least->glibc) > 0))
        least->glibc = must(arena_strdup(in->arena, release));
    if (release)
        return;
    vector_for_each (known, &least->versions) {
        if (same_family(*known, version)) {
            *known =
                strverscmp(version, *known) > 0 ? must(arena_strdup(in->arena, version)) : *known;
            return;
        }
    }
    names_add(in->arena, &least->versions, version);
}

static void explain_version(struct file_check *in, struct problem *problem,
                            const struct elf_binary *binary, const struct version *need)
{
    text_list symbols = {0};
    size_t total = 0, weak = 0;
    for (size_t i = 0; i < binary->symbols.count; i++) {
        if (binary_symbol_version(binary, i) != need)
            continue;
        struct symbol symbol = elf_symbol_at(&binary->symbols, i);
        weak += symbol.binding == STB_WEAK;
        if (total++ < SYMBOLS_KEPT)
            must_push(in->scratch, &symbols, symbol.name);
        if (problem->symbols.count < SYMBOLS_KEPT)
            names_add(in->arena, &problem->symbols, symbol.name);
    }
    if (text_equal(need->name, "GLIBC_ABI_DT_RELR")) {
        problem_add_evidence(
            in->arena, problem,
            PHRASE("relr-version", "GLIBC_ABI_DT_RELR (glibc 2.36) is for no symbol: it was linked "
                                   "with -z pack-relative-relocs"));
    } else if (total) {
        static const char renamed[] = "__isoc23_";
        const char *first = symbols.items[0];
        bool is_renamed = !weak && total == 1 && text_starts_with(first, renamed);
        ADD_EVIDENCE(in->arena, problem, "version-is-for",
                     "{version:message} is for {symbols:message}"
                     "{?{weak:flag} (weak, but the loader insists on the version all the same)}"
                     "{? (plain {plain:name}, built with newer headers)}",
                     version_message(in->scratch, need->name),
                     list_symbols(in->scratch, &symbols, total), weak == total,
                     is_renamed ? first + strlen(renamed) : NULL);
    }
}

static const struct message *what_target_has(struct file_check *in, const struct version *need)
{
    const struct loaded *library = load_find(&in->load, need->library);
    const char *glibc = in->load.glibc, *newest = NULL;
    if (glibc && library->system && text_starts_with(need->name, "GLIBC_"))
        return MESSAGE(in->scratch, "target-has-glibc", "{target:message} has glibc {glibc:word}",
                       in->target->noun, glibc);
    text_list defined = library->listed ? library->listed->versions : (text_list){0};
    if (!library->listed && library->binary)
        vector_for_each (version, &library->binary->versions)
            if (!version->library)
                must_push(in->scratch, &defined, version->name);
    vector_for_each (name, &defined)
        if (same_family(*name, need->name) && (!newest || strverscmp(*name, newest) > 0))
            newest = *name;
    const struct message *owner = library->listed ? in->target->noun : NULL;
    const char *name = library->listed ? need->library : library->path;
    if (newest && strverscmp(newest, need->name) < 0)
        return MESSAGE(in->scratch, "versions-go-up-to",
                       "{?{target:message}'s }{library:file} goes up to {version:message}", owner,
                       name, version_message(in->scratch, newest));
    return MESSAGE(in->scratch, "library-lacks-version",
                   "{?{target:message}'s }{library:file} does not have it", owner, name);
}

static const struct message *remedy_for_version(struct file_check *in, const struct version *need,
                                                size_t count)
{
    const struct loaded *library = load_find(&in->load, need->library);
    const struct message *rebuild = remedy_build_there(in->arena, in->target, "build");
    if (!library->system)
        return MESSAGE(in->arena, "restore-linked-library",
                       "replace {file} with the one that it was linked with", library->path);
    if (count == 1 && text_equal(need->name, "GLIBC_ABI_DT_RELR"))
        return PHRASE("link-without-relr-version", "link it with -Wl,-z,nopack-relative-relocs");
    if (text_starts_with(need->library, "libstdc++") || text_starts_with(need->library, "libgcc_s"))
        return MESSAGE(in->arena, "link-runtime-statically",
                       "link it with -static-libstdc++ -static-libgcc; or {remedy:message}",
                       rebuild);
    return rebuild;
}

typedef VECTOR(const struct version *) version_list;

// `needs` are of one library, the newest first.
static void report_versions(struct file_check *in, const struct loaded *object,
                            const version_list *needs, enum version_presence presence)
{
    const struct version *newest = needs->items[0];
    const struct message *has =
        presence == ABSENT ? what_target_has(in, newest)
        : in->target->profile
            ? MESSAGE(in->scratch, "version-not-in-profile",
                      "the profile does not tell whether {library:file} has it", newest->library)
            : MESSAGE(in->scratch, "version-in-some-builds",
                      "only some builds of glibc {glibc:word} have it", in->target->glibc);
    struct problem *problem = ADD_PROBLEM(
        in, "symbol-version", presence == ABSENT ? VERDICT_FAILS : VERDICT_UNSURE, object->path,
        "needs-version", "{file=it} needs {version:message}, and {has:message}",
        subject_for(object), version_message(in->scratch, newest->name), has);
    for (size_t i = 0; i < min_u64(needs->count, SYMBOLS_KEPT); i++)
        explain_version(in, problem, object->binary, needs->items[i]);
    if (presence == ABSENT &&
        explain_copy(in, problem, object, newest->library, newest->name, NULL))
        return;
    problem->remedy =
        presence == ABSENT ? remedy_for_version(in, newest, needs->count) : remedy_check_there();
}

static const char *sort_key(const struct version *version)
{
    const char *release = glibc_release_of(version->name);
    return release ? release : version->name;
}

static void inspect_versions_of(struct file_check *in, const struct loaded *object)
{
    const struct version *all = object->binary->versions.items;
    size_t count = object->binary->versions.count;
    for (size_t i = 0; i < count && all[i].library;) {
        version_list lacking[UNKNOWN + 1] = {0};
        for (const char *library = all[i].library; i < count && all[i].library == library; i++) {
            const struct loaded *supplier = load_find(&in->load, library);
            if (!object->system && !all[i].weak && (!supplier || supplier->system))
                note_least_version(in, all[i].name);
            enum version_presence presence = presence_of_version(in, &all[i]);
            version_list *list = &lacking[presence];
            if (presence == PRESENT)
                continue;
            must_push(in->scratch, list, &all[i]);
            size_t place = list->count - 1;
            for (; place > 0 && strverscmp(sort_key(list->items[place - 1]), sort_key(&all[i])) < 0;
                 place--)
                list->items[place] = list->items[place - 1];
            list->items[place] = &all[i];
        }
        for (enum version_presence presence = ABSENT; presence <= UNKNOWN; presence++)
            if (lacking[presence].count)
                report_versions(in, object, &lacking[presence], presence);
    }
}

// lld packs relocations without asking for the version that guards them.
static void inspect_packed_relocations(struct file_check *in, const struct loaded *object)
{
    uint64_t table;
    if (in->load.musl || !elf_dynamic_value(object->binary->elf, RELR_TAG, &table) ||
        object->system)
        return;
    note_least_version(in, "GLIBC_ABI_DT_RELR");
    vector_for_each (version, &object->binary->versions)
        if (text_equal(version->name, "GLIBC_ABI_DT_RELR"))
            return;
    if (!load_glibc_since(&in->load, "2.36"))
        ADD_PROBLEM(in, "packed-relocations", VERDICT_FAILS, object->path, "glibc-skips-relr",
                    "{file=it} has packed relocations (DT_RELR), which glibc {glibc:word} skips, "
                    "so that it crashes",
                    subject_for(object), in->load.glibc)
            ->remedy = PHRASE("link-without-relr", "link it with -Wl,--pack-dyn-relocs=none");
}

void inspect_versions(struct file_check *in)
{
    vector_for_each (object, &in->load.objects) {
        if (in->load.dynamic && (*object)->binary && !(*object)->stand_in && !(*object)->resident) {
            inspect_versions_of(in, *object);
            inspect_packed_relocations(in, *object);
        }
    }
}
