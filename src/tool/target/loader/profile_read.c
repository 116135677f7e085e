#include "tool/target/loader/profile.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <stdlib.h>

enum { LIBRARY_LIMIT = 20000, VERSIONED_LIMIT = 256 };

// The words of one fact.
struct profile_words {
    const char **items;
    size_t count;
};

static text_list split_words(struct arena *arena, char *text)
{
    text_list words = {0};
    for (char *at = text; (at = strstr(at, "\xc2\xa0"));) // a no-break space parts words too
        memset(at, ' ', 2);
    for (char *word; (word = strsep(&text, " \t\n\v\f"));) {
        word += strspn(word, ">|`"); // quoting in mail and in Markdown
        word[strcspn(word, "`")] = '\0';
        if (*word && !text_equal(word, "#") && !text_equal(word, "//"))
            must_push(arena, &words, word);
    }
    return words;
}

static const char *joined(struct arena *arena, struct profile_words words)
{
    struct writer text = writer_to_arena(arena);
    for (size_t i = 0; i < words.count; i++)
        writer_printf(&text, i ? " %s" : "%s", words.items[i]);
    return words.count ? writer_text(&text) : NULL;
}

static isa_set features_among(struct profile_words words)
{
    isa_set features = 0;
    for (size_t i = 0; i < words.count; i++)
        features |= isa_from_cpuinfo_flag(words.items[i]);
    return features;
}

struct profile_library *profile_find_library(const struct profile *profile, const char *name)
{
    vector_for_each (library, &profile->libraries)
        if (text_equal(library->name, name))
            return library;
    return NULL;
}

static void add_libraries(struct arena *arena, struct profile *profile, struct profile_words words)
{
    for (size_t i = 0; i < words.count; i++) {
        char *release = must(arena_strdup(arena, words.items[i]));
        const char *name = strsep(&release, "=");
        if (profile->libraries.count < LIBRARY_LIMIT)
            must_push(arena, &profile->libraries, (struct profile_library){name, release});
        else
            profile->cut_short = true;
    }
}

static void add_versions(struct arena *arena, struct profile *profile, struct profile_words words)
{
    struct profile_library *library = profile_find_library(profile, words.items[0]);
    for (size_t i = 1; library && i < words.count; i++)
        must_push(arena, &library->versions, words.items[i]);
}

struct profile_parser {
    struct profile *profile;
    const char *arch, *level;
    size_t versioned;
    bool has_flags, ended;
};

static void read_fact(struct arena *arena, struct profile_parser *reading, const char *key,
                      struct profile_words words)
{
    struct profile *profile = reading->profile;
    const char *first = words.count ? words.items[0] : NULL;
    reading->ended = text_equal(key, "end:");
    if (!first)
        return;
    if (text_equal(key, "host:"))
        profile->host = first;
    else if (text_equal(key, "os:"))
        profile->os = joined(arena, words);
    else if (text_equal(key, "image:"))
        profile->image =
            words.count == 2 ? arena_printf(arena, "%s:%s", first, words.items[1]) : first;
    else if (text_equal(key, "kernel:"))
        profile->kernel = first;
    else if (text_equal(key, "glibc:"))
        profile->glibc = first;
    else if (text_equal(key, "arch:"))
        reading->arch = first;
    else if (text_equal(key, "level:"))
        reading->level = first;
    else if (text_equal(key, "page-size:"))
        profile->page_size = strtoull(first, NULL, 10);
    else if (text_equal(key, "libraries:"))
        add_libraries(arena, profile, words);
    else if (text_equal(key, "versions:") && reading->versioned++ < VERSIONED_LIMIT)
        add_versions(arena, profile, words);
    else if (text_equal(key, "interpreters:"))
        for (size_t i = 0; i < words.count; i++)
            must_push(arena, &profile->interpreters, words.items[i]);
    if (text_equal(key, "flags:")) {
        reading->has_flags = true;
        profile->processor.features |= features_among(words);
    }
}

// The loader's word on the level counts for more than the flags, which under an emulator are those
// of its host.
static isa_set features_at_level(isa_set flagged, isa_set level)
{
    if (isa_level_reached(flagged) <= isa_level_reached(level))
        return flagged | level;
    isa_set beyond = level == ISA_V3 ? ISA_ANY_AVX512 : ISA_ANY_AVX;
    return level | (flagged & ~ISA_V4 & ~beyond);
}

static bool settle(struct profile_parser *reading, const char *name, struct error *err)
{
    struct profile *profile = reading->profile;
    struct processor *processor = &profile->processor, level;
    profile->cut_short |= !reading->ended;
    if (!reading->arch)
        return FAIL(err, "profile-lacks-arch",
                    "{file} is a profile that is cut short: it has no 'arch:'", name);
    processor->architecture = architecture_named(reading->arch);
    if (!processor->architecture)
        return FAIL(err, "profile-unknown-arch", "{file} is for an unknown architecture, '{text}'",
                    name, reading->arch);
    if (profile->page_size & (profile->page_size - 1))
        return FAIL(err, "profile-bad-page-size",
                    "{file} has a 'page-size:' that is no power of two", name);
    if (!architecture_is_x86(processor->architecture))
        return true;
    if (profile->cut_short && !profile->interpreters.count)
        return FAIL(err, "profile-cut-short",
                    "{file} is a profile that is cut short; copy it as far as 'end:'", name);
    if (reading->level && !processor_named(reading->level, &level, err))
        return FAIL(err, "profile-unknown-level", "{file} has an unknown 'level:', '{text}'", name,
                    reading->level);
    if (reading->level)
        processor->features = features_at_level(processor->features, level.features);
    return reading->level || reading->has_flags ||
           FAIL(err, "profile-lacks-flags",
                "{file} has neither 'flags:' nor 'level:'; was /proc mounted?", name);
}

static bool read_profile(struct arena *arena, struct profile *profile, struct profile_words words,
                         const char *name, struct error *err)
{
    if (words.count > 1 && strtol(words.items[1], NULL, 10) != PROFILE_VERSION)
        return FAIL(
            err, "profile-other-version",
            "{file} is a profile of version {text}, and this inquest reads version {known:number}",
            name, words.items[1], PROFILE_VERSION);
    struct profile_parser reading = {.profile = profile};
    for (size_t key = 0, next; key < words.count && !reading.ended; key = next) {
        for (next = key + 1; next < words.count && !text_ends_with(words.items[next], ":");)
            next++;
        read_fact(arena, &reading, words.items[key],
                  (struct profile_words){words.items + key + 1, next - key - 1});
    }
    return settle(&reading, name, err);
}

static bool has_any_word(struct profile_words words, const char *const *wanted)
{
    for (size_t i = 0; i < words.count; i++)
        if (text_is_one_of(words.items[i], wanted))
            return true;
    return false;
}

#define has_word(words, ...) has_any_word(words, (const char *const[]){__VA_ARGS__, NULL})

// As when a pager has clipped the line. The kernel lists flags in a fixed order, in which SSE3 to
// AVX come between these two groups, and every 64-bit processor has one of the later.
static bool flags_end_early(struct profile_words words)
{
    return has_word(words, "constant_tsc", "rep_good", "nopl") &&
           !has_word(words, "hypervisor", "lahf_lm", "cmp_legacy", "3dnowprefetch", "pti",
                     "vmmcall", "fsgsbase");
}

// Flags are known by their own names, since lscpu translates its headings and wraps its lines.
static bool read_cpuinfo(struct profile *profile, struct profile_words words, const char *name,
                         struct error *err)
{
    profile->only_processor = true;
    if (has_word(words, "sse2") && has_word(words, "fpu")) {
        profile->processor =
            (struct processor){architecture_named("x86_64"), features_among(words)};
        if (flags_end_early(words))
            return FAIL(err, "cpuinfo-flags-cut-short",
                        "{file} has its line of flags cut short; copy all of it", name);
        return has_word(words, "lm") ||
               FAIL(err, "cpuinfo-lacks-lm",
                    "{file} lists no 'lm' among its flags: the line is cut short, or the "
                    "processor is not 64-bit",
                    name);
    }
    profile->processor.architecture = architecture_named("aarch64");
    if (has_word(words, "asimd", "aarch64"))
        return true;
    if (has_word(words, "x86_64", "GenuineIntel", "AuthenticAMD"))
        return FAIL(err, "cpuinfo-lacks-flags",
                    "{file} lacks the processor's flags; copy all of /proc/cpuinfo or lscpu", name);
    return FAIL(err, "not-a-profile",
                "{file} is not a profile, /proc/cpuinfo or the output of lscpu; "
                "'inquest profile --script' makes a profile",
                name);
}

struct profile *profile_parse(struct arena *arena, char *text, const char *name, struct error *err)
{
    struct profile *profile = must(arena_new(arena, struct profile));
    if (text_contains(text, "put inquest-profile:") && !text_contains(text, "\ninquest-profile:")) {
        FAIL(err, "profile-script-not-run",
             "{file} is the script that writes a profile; run it there with sh", name);
        return NULL;
    }
    text_list all = split_words(arena, text);
    size_t start = all.count; // the last, since a terminal may have echoed the script before it
    while (start > 0 && !text_equal(all.items[start - 1], "inquest-profile:"))
        start--;
    bool read =
        start ? read_profile(arena, profile,
                             (struct profile_words){all.items + start - 1, all.count - start + 1},
                             name, err)
              : read_cpuinfo(profile, (struct profile_words){all.items, all.count}, name, err);
    return read ? profile : NULL;
}
