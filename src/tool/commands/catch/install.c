#include "tool/commands/catch/install.h"

#include "engine/base/text.h"
#include "tool/commands/catch/dying.h"
#include "tool/commands/catch/rights.h"
#include "tool/commands/cli/destination.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/dump/core_find.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// The last in order of name wins at boot.
#define RECORD_FOLDER "/etc/sysctl.d"
#define RECORD_PATH RECORD_FOLDER "/zz-inquest-catch.conf"
#define RECORD_HEAD "# inquest-catch 1\n"

enum { PATTERN_LIMIT = 127, RECORD_LIMIT = 4096 };

static const char *const names[] = {
    [SETTING_PIPE_LIMIT] = "core_pipe_limit", [SETTING_PATTERN] = "core_pattern"};

static const char *first_line(struct arena *arena, const char *text)
{
    return must(arena_strndup(arena, text, strcspn(text, "\n")));
}

static const char *setting_path(struct arena *arena, size_t setting)
{
    return arena_printf(arena, "/proc/sys/kernel/%s", names[setting]);
}

static struct kernel_settings read_settings(struct arena *arena)
{
    struct kernel_settings now;
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        struct bytes text;
        bool is_read = file_read(arena, NULL, setting_path(arena, i), RECORD_LIMIT, &text, NULL);
        now.values[i] = first_line(arena, is_read ? (const char *)text.data : "");
    }
    return now;
}

static bool change_settings(struct arena *arena, const struct kernel_settings *wanted,
                            struct writer *out, struct error *err)
{
    struct kernel_settings now = read_settings(arena);
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        if (text_equal(now.values[i], wanted->values[i]))
            continue;
        const char *line = arena_printf(arena, "%s\n", wanted->values[i]);
        int fd = open(setting_path(arena, i), O_WRONLY | O_CLOEXEC);
        bool is_set =
            (fd >= 0 && write(fd, line, strlen(line)) >= 0) ||
            FAIL_ERRNO(err, errno, "cannot-set-kernel", "cannot set kernel.{name:word}", names[i]);
        close(fd);
        if (!is_set)
            return false;
        writer_printf(out, "kernel.%s was: %s\n%*s is: %s\n", names[i], now.values[i],
                      (int)strlen(names[i]) + 8, "now", wanted->values[i]);
    }
    return true;
}

bool catch_read_record(struct arena *arena, struct kernel_settings *replaced, struct error *err)
{
    *replaced = (struct kernel_settings){{[SETTING_PIPE_LIMIT] = "0", [SETTING_PATTERN] = "core"}};
    struct bytes text;
    if (!file_read(arena, NULL, RECORD_PATH, RECORD_LIMIT, &text, err))
        return err->code == ENOENT;
    if (!bytes_match(text, 0, RECORD_HEAD))
        return FAIL(err, "unknown-catch-record",
                    RECORD_PATH " was not written by this version of inquest; remove it by hand");
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const char *label = arena_printf(arena, "\n# replaced kernel.%s = ", names[i]);
        const char *line = strstr((const char *)text.data, label);
        replaced->values[i] = line ? first_line(arena, line + strlen(label)) : replaced->values[i];
    }
    return true;
}

static bool write_record(struct arena *arena, const struct kernel_settings *replaced,
                         const struct kernel_settings *wanted, struct error *err)
{
    struct writer text = writer_to_arena(arena);
    writer_puts(&text, RECORD_HEAD "# 'inquest catch --uninstall' removes this file, and puts back "
                                   "what it replaced.\n");
    for (size_t i = 0; i < SETTING_COUNT; i++)
        writer_printf(&text, "# replaced kernel.%s = %s\nkernel.%s = %s\n", names[i],
                      replaced->values[i], names[i], wanted->values[i]);
    mkdir(RECORD_FOLDER, 0755);
    struct destination to = {.path = RECORD_PATH};
    if (!destination_open(&to, err))
        return false;
    fchmod(to.fd, 0644);
    bool is_written = destination_put(&to, (struct bytes){(uint8_t *)text.data, text.length}, err);
    destination_close(&to);
    return is_written;
}

static bool check_may_change(struct arena *arena, struct error *err)
{
    if (geteuid() != 0)
        return FAIL(err, "catch-needs-root", "only root can change the kernel's handler; use sudo");
    return text_equal(proc_link(arena, getpid(), "ns/pid"), "pid:[4026531836]") ||
           FAIL(err, "catch-in-container",
                "the kernel has one handler, for all containers too; run this on the host");
}

// The kernel splits the pattern at blanks, and has no quoting.
static bool add_path(struct writer *pattern, const char *before, const char *path,
                     struct error *err)
{
    writer_printf(pattern, "%s%s", before, path);
    for (const char *c = path; *c; c++)
        if (*c <= ' ' || *c > '~' || *c == '%')
            return FAIL(err, "path-unfit-for-pattern",
                        "{path:text} holds a blank, a % or what is not ASCII, which the kernel "
                        "would not pass on",
                        path);
    return true;
}

// Root will run the program and write in the store, so no one else may be able to replace either.
static const char *make_pattern(struct arena *arena, const char *store, const text_list *debug_dirs,
                                struct error *err)
{
    struct writer pattern = writer_to_arena(arena);
    const char *program = proc_link(arena, getpid(), "exe") ?: "";
    if (!rights_check_path(program, err)) {
        FAIL(err, "catch-program-unsafe",
             "the kernel would run {program:text} as root, but {cause:message}; install inquest "
             "first",
             program, err->cause);
        return NULL;
    }
    bool is_fit = add_path(&pattern, "|", program, err);
    writer_puts(&pattern, " catch");
    if (!text_equal(store, CATCH_STORE))
        is_fit = is_fit && add_path(&pattern, " " CATCH_STORE_OPTION, store, err);
    vector_for_each (folder, debug_dirs)
        is_fit = is_fit &&
                 add_path(&pattern, " --debug-dir=", path_resolve(arena, *folder) ?: *folder, err);
    writer_puts(&pattern, " " DYING_SPECIFIERS);
    is_fit = is_fit && (pattern.length <= PATTERN_LIMIT ||
                        FAIL(err, "pattern-too-long",
                             "the kernel takes {limit:count} characters at most, not: {text}",
                             PATTERN_LIMIT, writer_text(&pattern)));
    return is_fit ? writer_text(&pattern) : NULL;
}

static bool make_store(const char *store, struct error *err)
{
    umask(022);
    bool is_new = mkdir(store, 0711) == 0;
    if (!is_new && errno != EEXIST)
        return FAIL_ERRNO(err, errno, "cannot-make-store", "cannot make {folder:text}", store);
    if (rights_check_path(store, err))
        return true;
    if (is_new)
        rmdir(store);
    return FAIL(err, "catch-store-unsafe", "cannot keep reports in {folder:text}: {cause:message}",
                store, err->cause);
}

static void describe_store(struct writer *out, const char *store)
{
    writer_printf(out, "each user's crashes go to %s/UID; 'inquest core' shows the newest\n",
                  store);
}

bool catch_install(struct arena *arena, const char *store, const text_list *debug_dirs,
                   struct writer *out, struct error *err)
{
    store = store ? path_resolve(arena, store) ?: store : CATCH_STORE;
    struct kernel_settings now = read_settings(arena), replaced,
                           wanted = {{[SETTING_PIPE_LIMIT] = "0"}};
    if (!check_may_change(arena, err) ||
        !(wanted.values[SETTING_PATTERN] = make_pattern(arena, store, debug_dirs, err)) ||
        !catch_read_record(arena, &replaced, err) || !make_store(store, err))
        return false;
    bool was_installed = core_pattern_store(arena, now.values[SETTING_PATTERN]);
    if (!write_record(arena, was_installed ? &replaced : &now, &wanted, err))
        return false;
    if (!change_settings(arena, &wanted, out, err)) {
        change_settings(arena, &now, out, NULL);
        if (!was_installed)
            unlink(RECORD_PATH);
        return false;
    }
    writer_puts(out,
                RECORD_PATH " sets that at each boot; 'inquest catch --uninstall' undoes it\n");
    describe_store(out, store);
    return true;
}

bool catch_uninstall(struct arena *arena, struct writer *out, struct error *err)
{
    struct kernel_settings now = read_settings(arena), replaced;
    const char *store = core_pattern_store(arena, now.values[SETTING_PATTERN]);
    if (!check_may_change(arena, err) || !catch_read_record(arena, &replaced, err) ||
        (store && !change_settings(arena, &replaced, out, err)))
        return false;
    if (!store)
        writer_printf(out, "kernel.core_pattern is not inquest's, and stays: %s\n",
                      now.values[SETTING_PATTERN]);
    if (unlink(RECORD_PATH) == 0)
        writer_puts(out, "removed " RECORD_PATH "\n");
    else if (errno != ENOENT)
        return FAIL_ERRNO(err, errno, "cannot-remove-record", "cannot remove " RECORD_PATH);
    if (store)
        writer_printf(out, "the reports stay in %s\n", store);
    return true;
}

bool catch_describe(struct arena *arena, struct writer *out)
{
    const char *pattern = read_settings(arena).values[SETTING_PATTERN];
    const char *store = core_pattern_store(arena, pattern);
    writer_printf(out, "kernel.core_pattern is: %s\n", pattern);
    if (store)
        describe_store(out, store);
    else
        writer_puts(out, "'sudo inquest catch --install' replaces that\n");
    return store;
}
