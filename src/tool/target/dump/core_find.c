#include "tool/target/dump/core_find.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_input.h"

#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEEP_CORES_HERE "sudo sysctl kernel.core_pattern=core"

enum { PATTERN_LIMIT = 256 };

struct core_candidate {
    uint64_t nanoseconds; // since 1970
    const char *path, *place;
    bool in_store; // so it is known to be a crash's even if it cannot be read
};

struct core_finder {
    struct arena *arena;
    const char *root;         // "" for this machine
    const char *core_pattern; // NULL if it is not known
    VECTOR(struct core_candidate) candidates;
};

// Adds the files under `folder`, which is empty or ends with a slash, that match a shell pattern.
static void add_matches(struct core_finder *finder, const char *folder, const char *pattern,
                        struct core_candidate like)
{
    size_t length = strcspn(pattern, "/");
    const char *part = must(arena_strndup(finder->arena, pattern, length));
    if (pattern[length] && !strpbrk(part, "*\\")) { // such a folder need not be listable
        folder = arena_printf(finder->arena, "%s%s/", folder, part);
        add_matches(finder, folder, pattern + length + 1, like);
        return;
    }
    text_list names = {0};
    folder_list(finder->arena, *folder ? folder : ".", &names);
    vector_for_each (name, &names) {
        if (fnmatch(part, *name, FNM_PERIOD) != 0)
            continue;
        struct stat status;
        like.path = arena_printf(finder->arena, "%s%s%.1s", folder, *name, pattern + length);
        if (pattern[length]) {
            add_matches(finder, like.path, pattern + length + 1, like);
        } else if (stat(like.path, &status) == 0 && S_ISREG(status.st_mode)) {
            like.nanoseconds =
                (uint64_t)status.st_mtim.tv_sec * 1000000000U + status.st_mtim.tv_nsec;
            must_push(finder->arena, &finder->candidates, like);
        }
    }
}

// Ends with a star, for core_uses_pid and for a core that has been compressed since.
static const char *shell_pattern_for(struct arena *arena, const char *core_pattern)
{
    struct writer pattern = writer_to_arena(arena);
    for (const char *c = core_pattern; *c; c++) {
        if (*c == '%') {
            writer_puts(&pattern, "*");
            c += c[1] != '\0';
        } else {
            writer_printf(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
        }
    }
    writer_puts(&pattern, "*");
    return writer_text(&pattern);
}

// Whether the kernel writes the file itself, rather than handing it to a program or a socket.
static bool names_a_file(const char *core_pattern)
{
    return core_pattern && *core_pattern && *core_pattern != '|' && *core_pattern != '@' &&
           !text_starts_with(core_pattern, "/dev/null");
}

const char *core_pattern_store(struct arena *arena, const char *core_pattern)
{
    if (!text_starts_with(core_pattern, "|") ||
        !text_starts_with(strchr(core_pattern, ' '), " catch "))
        return NULL;
    const char *option = strstr(core_pattern, " " CATCH_STORE_OPTION);
    const char *store = option ? option + strlen(" " CATCH_STORE_OPTION) : CATCH_STORE;
    return must(arena_strndup(arena, store, strcspn(store, " ")));
}

// It has a folder for each user, and root may read them all.
static void add_own_store(struct core_finder *finder)
{
    const char *store = core_pattern_store(finder->arena, finder->core_pattern) ?: CATCH_STORE;
    add_matches(finder, arena_printf(finder->arena, "%s%s/", finder->root, store),
                geteuid() == 0 || *finder->root
                    ? "*/*.core"
                    : arena_printf(finder->arena, "%u/*.core", geteuid()),
                (struct core_candidate){.place = "in inquest's store", .in_store = true});
}

static void add_candidates(struct core_finder *finder)
{
    static const struct {
        const char *pattern, *place;
    } places[] = {
        {"*core*", "in this folder"},
        {"*.crash", "in this folder"},
        {"/var/lib/systemd/coredump/core.*", "in systemd's store"},
        {"/var/lib/apport/coredump/core.*", "in apport's store"},
        {"/var/crash/*.crash", "in apport's store"},
    };
    if (names_a_file(finder->core_pattern))
        add_matches(finder, finder->core_pattern[0] == '/' ? finder->root : "",
                    shell_pattern_for(finder->arena, finder->core_pattern),
                    (struct core_candidate){.place = "where kernel.core_pattern points"});
    for (size_t i = 0; i < COUNT(places); i++) { // of two finds of one file, the later is taken
        bool in_store = places[i].pattern[0] == '/';
        add_matches(finder, in_store ? finder->root : "", places[i].pattern,
                    (struct core_candidate){.place = places[i].place, .in_store = in_store});
    }
    add_own_store(finder);
}

static const struct message *explain_handler(const struct core_finder *finder)
{
    const char *pattern = finder->core_pattern + strspn(finder->core_pattern, "|@");
    const char *handler = must(arena_strndup(finder->arena, pattern, strcspn(pattern, " ")));
    if (access(arena_printf(finder->arena, "%s%s", finder->root, handler), F_OK) != 0)
        return MESSAGE(
            finder->arena, "core-handler-absent",
            "the kernel hands cores to {handler:file}, which is not here (in a container, look "
            "on the host); to keep them as files: " KEEP_CORES_HERE,
            handler);
    const char *store = core_pattern_store(finder->arena, finder->core_pattern);
    if (store)
        return MESSAGE(finder->arena, "cores-go-to-catch",
                       "'inquest catch' keeps them in {store:text}, and has none of yours; that of "
                       "a set-ID program is root's, if fs.suid_dumpable allows one",
                       store);
    if (text_contains(handler, "systemd"))
        return PHRASE("cores-go-to-systemd",
                      "systemd-coredump takes them, and deletes old ones; 'coredumpctl list' shows "
                      "what it has, and 'coredumpctl dump | inquest core -' reads the last");
    if (text_contains(handler, "apport"))
        return PHRASE("cores-go-to-apport",
                      "apport takes them, and drops those of programs from no package unless you "
                      "first run 'ulimit -c unlimited'");
    return MESSAGE(
        finder->arena, "cores-go-to-handler",
        "the kernel hands cores to {handler:file}; to keep them as files: " KEEP_CORES_HERE,
        handler);
}

static const struct message *explain_file_pattern(const struct core_finder *finder)
{
    const char *pattern = finder->core_pattern;
    struct rlimit limit;
    if (!*finder->root && getrlimit(RLIMIT_CORE, &limit) == 0 && limit.rlim_cur == 0)
        return limit.rlim_max
                   ? PHRASE("core-limit-zero",
                            "the core size limit is 0; run 'ulimit -c unlimited' in this shell and "
                            "crash the program again")
                   : PHRASE("core-hard-limit-zero",
                            "the hard limit on core size is 0; root can raise it in "
                            "/etc/security/limits.conf, or Docker with --ulimit core=-1");
    if (pattern[0] != '/')
        return MESSAGE(
            finder->arena, "core-in-working-folder",
            "the kernel writes '{pattern:text}' in the folder that the program ran in, if it "
            "may write there, so look in that folder",
            pattern);
    const char *folder =
        arena_printf(finder->arena, "%s%.*s", finder->root, path_folder_length(pattern), pattern);
    if (!strchr(folder, '%') && access(folder, W_OK) != 0)
        return MESSAGE(finder->arena, "core-folder-unwritable",
                       "the kernel writes them in {folder:text}, which is missing or not writable; "
                       "create it, or: " KEEP_CORES_HERE,
                       folder);
    return MESSAGE(finder->arena, "core-never-written",
                   "the kernel would have written one as {pattern:text}", pattern);
}

static const struct message *explain_absence(const struct core_finder *finder)
{
    const char *pattern = finder->core_pattern;
    if (!pattern)
        return PHRASE("core-pattern-unknown", "name one, as in 'inquest core FILE'");
    if (names_a_file(pattern))
        return explain_file_pattern(finder);
    if (*pattern == '|' || *pattern == '@')
        return explain_handler(finder);
    return PHRASE("cores-discarded",
                  "kernel.core_pattern discards them; to keep them: " KEEP_CORES_HERE);
}

bool core_find(struct arena *arena, const char *root, struct found_core *out, struct error *err)
{
    struct core_finder finder = {.arena = arena, .root = root ? root : ""};
    struct bytes setting;
    if (file_read(arena, root, "/proc/sys/kernel/core_pattern", PATTERN_LIMIT, &setting, NULL)) {
        const char *text = (const char *)setting.data;
        finder.core_pattern = must(arena_strndup(arena, text, strcspn(text, "\n")));
    }
    add_candidates(&finder);
    must(sort_by_key(finder.candidates.items, finder.candidates.count,
                     sizeof(struct core_candidate)));

    const char *unreadable = NULL;
    for (size_t i = finder.candidates.count; i-- > 0;) {
        const struct core_candidate *candidate = &finder.candidates.items[i];
        if (core_input_is_core(candidate->path)) {
            int64_t time = (int64_t)(candidate->nanoseconds / 1000000000U);
            *out = (struct found_core){.path = candidate->path,
                                       .place = candidate->place,
                                       .time = time,
                                       .unreadable = unreadable};
            return true;
        }
        if (!unreadable && candidate->in_store && access(candidate->path, R_OK) != 0)
            unreadable = candidate->path;
    }
    if (unreadable)
        return FAIL(
            err, "core-not-readable",
            "the newest core is not yours to read; try: sudo inquest core {quoted_path:text}",
            shell_quote(arena, unreadable));
    return FAIL(err, "no-core-found",
                "no core in this folder or in systemd's or apport's store: {why:message}. "
                "'inquest run -- COMMAND' needs no core",
                explain_absence(&finder));
}
