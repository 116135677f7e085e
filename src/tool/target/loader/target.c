#include "tool/target/loader/target.h"

#include "engine/base/file.h"
#include "engine/base/os_release.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/support/saved_text.h"
#include "tool/target/loader/system_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *variable(char *const *environment, const char *assignment)
{
    for (; *environment; environment++)
        if (text_starts_with(*environment, assignment))
            return *environment + strlen(assignment);
    return "";
}

struct target_machine target_of_host(struct arena *arena, char *const *environment,
                                     const char *folder)
{
    struct utsname system = {0};
    uname(&system);
    environment = environment ? environment : environ;
    return (struct target_machine){
        .name = HOST_NAME,
        .noun = PHRASE("target-is-host", HOST_NAME),
        .processor = {architecture_named(system.machine), isa_of_host()},
        .host_processor = true,
        .kernel = must(arena_strdup(arena, system.release)),
        .host_kernel = true,
        .page_size = (uint64_t)sysconf(_SC_PAGESIZE),
        .library_path = variable(environment, "LD_LIBRARY_PATH="),
        .preload = variable(environment, "LD_PRELOAD="),
        .program_path = *variable(environment, "PATH=") ? variable(environment, "PATH=") : NULL,
        .bind_now = *variable(environment, "LD_BIND_NOW="),
        .has_tunables = text_contains(variable(environment, "GLIBC_TUNABLES="), "glibc.rtld."),
        .folder = folder,
    };
}

// A distribution's ID is the name of its official image, with few exceptions.
static const char *image_for(struct arena *arena, const char *id_and_release)
{
    static const char *const same[] = {"debian", "ubuntu",    "alpine", "fedora",
                                       "centos", "almalinux", NULL};
    static const char *const renamed[][2] = {{"rocky", "rockylinux"},
                                             {"rhel", "rockylinux"},
                                             {"amzn", "amazonlinux"},
                                             {"ol", "oraclelinux"},
                                             {"opensuse-leap", "opensuse/leap"}};
    if (text_starts_with_any(id_and_release, same))
        return id_and_release;
    for (size_t i = 0; i < COUNT(renamed); i++)
        if (text_starts_with(id_and_release, arena_printf(arena, "%s:", renamed[i][0])))
            return arena_printf(arena, "%s%s", renamed[i][1], strchr(id_and_release, ':'));
    return NULL;
}

// The target is named after the profile's file.
static const char *name_for_profile(struct arena *arena, const char *path,
                                    const struct profile *profile)
{
    const char *name = path_base_name(path), *dot = strrchr(name, '.');
    if (text_equal(path, "-") || text_starts_with(path, "/dev/") ||
        text_starts_with(path, "/proc/"))
        return profile->host ? profile->host : "the server";
    return must(
        arena_strndup(arena, name, dot && dot > name ? (size_t)(dot - name) : strlen(name)));
}

static bool use_profile(struct arena *arena, const char *path, struct target_machine *target,
                        struct error *err)
{
    char *text = saved_text_read(arena, path, PROFILE_SIZE_LIMIT, err);
    const struct profile *profile =
        text ? profile_parse(arena, text, text_equal(path, "-") ? "standard input" : path, err)
             : NULL;
    if (!profile)
        return false;
    target->name = name_for_profile(arena, path, profile);
    target->noun = PHRASE("target-is-server", "the server");
    target->processor = profile->processor;
    target->host_processor = false;
    if (profile->only_processor)
        return true;
    *target = (struct target_machine){
        .name = target->name,
        .noun = target->noun,
        .processor = profile->processor,
        .kernel = profile->kernel,
        .page_size = profile->page_size,
        .glibc = profile->glibc,
        .image = image_for(arena, profile->image),
        .profile = profile,
    };
    return true;
}

static const struct architecture *architecture_in(const char *root)
{
    static const char *const usual[] = {"/bin/sh",
                                        "/usr/bin/env",
                                        "/lib64/ld-linux-x86-64.so.2",
                                        "/lib/ld-linux-aarch64.so.1",
                                        "/lib/ld-musl-x86_64.so.1",
                                        "/lib/ld-musl-aarch64.so.1"};
    SCRATCH_ARENA(scratch);
    for (size_t i = 0; i < COUNT(usual); i++) {
        const struct elf *elf = elf_open(&scratch, root, usual[i], NULL);
        if (elf)
            return architecture_of(elf);
    }
    return NULL;
}

static bool use_root(struct arena *arena, const char *folder, struct target_machine *target,
                     struct error *err)
{
    struct stat status;
    const char *root = realpath(folder, must(arena_alloc(arena, PATH_LIMIT)));
    if (!root || stat(root, &status) != 0)
        return FAIL_ERRNO(err, errno, "root-unusable", "cannot use {folder:text} as a root",
                          folder);
    if (!S_ISDIR(status.st_mode))
        return FAIL(err, "root-is-a-file",
                    "--root needs a folder, and {file} is a file; unpack it first", folder);
    target->root = text_equal(root, "/") ? NULL : root;
    target->profile = NULL; // the files themselves say more
    target->glibc = target->library_path = target->preload = target->program_path = NULL;
    const char *id = os_release_value(arena, root, "ID");
    const char *release = os_release_value(arena, root, "VERSION_ID");
    target->image =
        id && release ? image_for(arena, arena_printf(arena, "%s:%s", id, release)) : NULL;

    const struct architecture *own = architecture_in(root);
    if (own && target->host_processor &&
        !(target->processor.architecture &&
          architecture_runs(target->processor.architecture, own))) {
        target->processor = (struct processor){own};
        target->page_size = 0;
    }
    return true;
}

static bool use_glibc(const char *version, struct target_machine *target, struct error *err)
{
    version += text_starts_with(version, "GLIBC_") || text_starts_with(version, "glibc-") ? 6 : 0;
    if (!text_starts_with(version, "2.") || !version[2] || version[strspn(version, "0123456789.")])
        return FAIL(err, "bad-glibc-version",
                    "--glibc expects a version such as 2.31, not '{text}'", version);
    target->glibc = version;
    target->image = NULL;
    return true;
}

static bool use_cpu(const char *name, struct target_machine *target, struct error *err)
{
    if (text_equal(name, "native"))
        return true;
    target->host_processor = false;
    return processor_named(name, &target->processor, err);
}

static void describe(struct arena *arena, const struct target_options *options,
                     struct target_machine *target)
{
    const char *parts[] = {options->profile ? target->name : NULL, options->root, options->cpu,
                           options->glibc ? arena_printf(arena, "glibc %s", target->glibc) : NULL};
    struct writer name = writer_to_arena(arena);
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i])
            writer_printf(&name, name.length ? " with %s" : "%s", parts[i]);
    if (!name.length)
        return;
    target->name = writer_text(&name);
    target->noun = options->profile ? target->noun : PHRASE("target-by-options", "the target");
    if (target->foreign)
        target->assumption = PHRASE("libraries-assumed-present",
                                    "the target is taken to have the loader and libraries that are "
                                    "needed; --on with a profile checks them too");
    else if (!target->profile && !options->root)
        target->assumption =
            MESSAGE(arena, "libraries-assumed-same",
                    "the target's {?{glibc_given:flag}other }libraries{?{glibc_assumed:flag} and "
                    "glibc} are taken to be this machine's; --on with a profile checks them too",
                    target->glibc != NULL, !target->glibc);
}

bool target_from_options(struct arena *arena, const struct target_options *options,
                         struct target_machine *out, struct error *err)
{
    *out = target_of_host(arena, NULL, NULL);
    const struct architecture *host = out->processor.architecture;
    if ((options->profile && !use_profile(arena, options->profile, out, err)) ||
        (options->cpu && !use_cpu(options->cpu, out, err)) ||
        (options->root && !use_root(arena, options->root, out, err)) ||
        (options->glibc && !use_glibc(options->glibc, out, err)))
        return false;
    out->foreign = !out->profile && !options->root && out->processor.architecture != host;
    describe(arena, options, out);
    return out->processor.architecture ||
           FAIL(err, "host-not-checkable",
                "this machine's architecture is not supported; name a target with --on");
}

bool target_has_interpreter(const struct target_machine *target, const char *path)
{
    if (target->foreign)
        return text_starts_with(path, "/lib");
    if (target->profile)
        return text_list_contains(&target->profile->interpreters, path) ||
               (text_starts_with(path, "/usr/") &&
                text_list_contains(&target->profile->interpreters, path + 4));
    int fd = file_open(target->root, path, NULL);
    return fd >= 0 && close(fd) == 0;
}

const char *target_whole_path(struct arena *arena, const struct target_machine *target,
                              const char *path)
{
    char *whole = must(arena_strdup(
        arena, path_join(arena, path[0] != '/' && target->folder ? target->folder : "", path)));
    for (char *at = whole; (at = strstr(at, "/./"));)
        memmove(at, at + 2, strlen(at + 2) + 1);
    return whole;
}

const char *target_installed_file(struct arena *arena, const struct target_machine *target,
                                  const char *path)
{
    char resolved[PATH_LIMIT];
    if (!target->installed || path[0] != '/' ||
        !path_resolve_in_root(NULL, arena_printf(arena, "%s%s", target->installed, path), resolved))
        return NULL;
    return path_within(target->installed, resolved) && access(resolved, F_OK) == 0
               ? arena_printf(arena, "%s%s", target->installed, path)
               : NULL;
}

const char *target_path_beyond_package(struct arena *arena, const struct target_machine *target,
                                       const char *path)
{
    char resolved[PATH_LIMIT];
    if (!target->installed || access(path, F_OK) == 0 ||
        !path_resolve_in_root(NULL, path, resolved))
        return NULL;
    const char *rest = path_within(target->installed, resolved);
    return rest ? arena_printf(arena, "/%s", rest) : NULL;
}

const char *target_interpreter_for(struct arena *arena, const struct target_machine *target,
                                   const struct elf_binary *binary,
                                   const struct architecture *architecture)
{
    if (binary->interpreter)
        return binary->interpreter;
    const char *musl = musl_loader_path(arena, architecture);
    if (text_list_contains(&binary->needed, "libc.so.6"))
        return architecture->glibc_loader;
    vector_for_each (name, &binary->needed)
        if (text_equal(*name, "libc.so") || text_starts_with(*name, "libc.musl-"))
            return musl;
    return !target_has_interpreter(target, architecture->glibc_loader) &&
                   target_has_interpreter(target, musl)
               ? musl
               : architecture->glibc_loader;
}
