#include "tool/target/loader/check.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/loader/archive.h"
#include "tool/target/loader/file_check.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/script.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char *real_path(struct arena *arena, const char *path)
{
    return realpath(path, must(arena_alloc(arena, PATH_LIMIT)));
}

// The part of a real path that lies within the root, from its slash on; or NULL.
static const char *within(const char *root, const char *path)
{
    const char *rest = root && path ? path_within(root, path) : NULL;
    return rest && *rest ? rest - 1 : NULL;
}

// A file under the root is the target's own, and its links lead within the root. So is one that
// exists only there. Any other travels to the target.
static struct load_path locate(struct arena *arena, const char *root, const char *path)
{
    const char *folder =
        root ? real_path(arena, arena_printf(arena, "%.*s.", path_folder_length(path), path))
             : NULL;
    const char *inside =
        folder ? within(root, arena_printf(arena, "%s/%s", folder, path_base_name(path))) : NULL;
    if (root && !inside && access(path, F_OK) != 0)
        inside = path;
    int fd = inside ? file_open(root, inside, NULL) : -1;
    if (fd < 0)
        return (struct load_path){.path = path, .travels = true};
    const char *real = within(root, real_path(arena, arena_printf(arena, "/proc/self/fd/%d", fd)));
    close(fd);
    return (struct load_path){real ? real : inside};
}

// A copy on another machine may well have another mode.
static void inspect_mode(struct file_check *in, const char *path)
{
    const struct target_machine *target = in->target;
    struct stat file;
    struct statvfs mount;
    bool is_unpacked = in->checker->package; // so its mount is not the one that it will run from
    if (is_unpacked ? stat(path, &file) != 0 || file.st_mode & S_IXUSR : access(path, X_OK) == 0)
        return;
    bool by_mount = !is_unpacked && statvfs(path, &mount) == 0 && mount.f_flag & ST_NOEXEC;
    const struct message *remedy =
        by_mount ? PHRASE("move-off-noexec", "move it to a file system that is not mounted noexec")
                 : MESSAGE(in->arena, "chmod-executable", "chmod +x {path:text}",
                           shell_quote_path(in->scratch, path));
    if (!target->host_processor || target->root || target->glibc) {
        ADD_NOTE(in, "mode-forbids-execution", "it may not be executed as it is: {remedy:message}",
                 remedy);
        return;
    }
    struct problem *problem =
        add_problem(in, "not-executable", VERDICT_FAILS,
                    PHRASE("no-permission-to-execute", "you have no permission to execute it"));
    problem->remedy = remedy;
    problem->passes_loader = true; // which never gets to see it
}

enum privileges { GAINS_NONE, GAINS_FOR_OTHERS, GAINS_FOR_US };

// By set-user-ID, set-group-ID or capabilities.
static enum privileges privileges_of(const struct target_machine *target, struct load_path place)
{
    struct stat file = {0};
    struct statvfs mount = {0};
    int fd = file_open(place.travels ? NULL : target->root, place.path, NULL);
    if (fd < 0)
        return GAINS_NONE;
    fstat(fd, &file);
    fstatvfs(fd, &mount);
    bool has_capabilities = fgetxattr(fd, "security.capability", NULL, 0) > 0;
    close(fd);
    bool sets_user = file.st_mode & S_ISUID;
    bool sets_group = file.st_mode & S_ISGID && file.st_mode & S_IXGRP;
    if (!sets_user && !sets_group && !has_capabilities)
        return GAINS_NONE;
    if (target->root || target_has_other_libraries(target) || mount.f_flag & ST_NOSUID)
        return GAINS_FOR_OTHERS;
    return (sets_user && file.st_uid != getuid()) || (sets_group && file.st_gid != getgid()) ||
                   (has_capabilities && getuid() != 0)
               ? GAINS_FOR_US
               : GAINS_FOR_OTHERS;
}

static void inspect_binary(struct file_check *in, const struct elf_binary *binary,
                           struct load_path place)
{
    struct diagnosis *diagnosis = in->diagnosis;
    bool program = binary_is_program(binary);
    const char *real = place.travels && program ? real_path(in->scratch, place.path) : NULL;
    diagnosis->kind = program ? KIND_PROGRAM : KIND_LIBRARY;
    if (binary->elf->cut_short)
        ADD_PROBLEM(
            in, "cut-short", VERDICT_UNSURE, diagnosis->path, "unloaded-part-cut-short",
            "it is cut short after {size:count} bytes, though all that gets loaded is there",
            binary->elf->bytes.size)
            ->remedy = PHRASE("copy-binary-again", "copy it again");
    const struct load *host = program ? NULL : in->checker->host;
    if (!inspect_architecture(in, binary->elf) || (host && !inspect_host(in, host, binary)))
        return;
    // Some libraries can also be run, and are installed without the right to be.
    bool is_library = binary->soname || text_contains(path_base_name(place.path), ".so");
    if (program && !is_library && place.travels)
        inspect_mode(in, place.path);
    place.path = real ? real : place.path;
    enum privileges privileges = program ? privileges_of(in->target, place) : GAINS_NONE;
    in->load = host ? load_into_host(in->scratch, in->target, host, binary, diagnosis->path, place)
                    : load_on_target(in->scratch, in->target, binary, diagnosis->path, place,
                                     privileges == GAINS_FOR_US);
    inspect_platform(in);
    inspect_libraries(in);
    inspect_dlopen(in);
    if (privileges == GAINS_FOR_OTHERS) {
        struct load secure =
            load_on_target(in->scratch, in->target, binary, diagnosis->path, place, true);
        inspect_secure_load(in, &secure);
    }
    inspect_versions(in);
    inspect_symbols(in);
    inspect_processor(in);
}

// These return NULL, or why the file cannot be checked.
static const struct message *inspect_archive(struct file_check *in, struct bytes file)
{
    const char *path = in->diagnosis->path;
    struct error err;
    archive_members members;
    if (!archive_read(in->scratch, file, path, &members, &err))
        return message_copy(in->arena, err.cause);
    VECTOR(struct object_file) objects = {0};
    vector_for_each (member, &members) {
        const char *name = arena_printf(in->scratch, "%s(%s)", path, member->name);
        const struct elf *elf = elf_parse(in->scratch, member->bytes, name, NULL);
        if (elf)
            must_push(in->scratch, &objects, (struct object_file){elf, name});
    }
    if (members.count && !objects.count)
        return MESSAGE(in->arena, "archive-without-elf",
                       "{file} is an archive that holds no ELF object", path);
    if (objects.count < members.count)
        ADD_NOTE(in, "members-not-elf",
                 "{count} of its members are not ELF objects, and were not checked",
                 members.count - objects.count);
    in->diagnosis->kind = KIND_ARCHIVE;
    inspect_objects(in, objects.items, objects.count);
    return NULL;
}

static const struct message *inspect_file(struct file_check *in, struct load_path place)
{
    const char *root = place.travels ? NULL : in->target->root;
    const struct elf_binary *binary = binary_open(in->scratch, root, place.path, NULL);
    struct bytes file = {0};
    if (!binary && file_map(in->scratch, root, place.path, &file, NULL) && archive_has_magic(file))
        return inspect_archive(in, file);
    struct script_line line;
    if (script_line_read(in->scratch, file, &line)) {
        if (place.travels)
            inspect_mode(in, place.path);
        inspect_script(in, &line);
        return NULL;
    }
    if (!binary)
        return identify_file(in->arena, root, place.path);
    const struct message *fault = identify_unsound_elf(in->arena, binary->elf);
    if (fault)
        return fault;
    if (binary->elf->type == ET_REL) {
        in->diagnosis->kind = KIND_OBJECT;
        inspect_objects(in, &(struct object_file){binary->elf}, 1);
    } else {
        inspect_binary(in, binary, place);
    }
    return NULL;
}

static void record_processor_needs(struct file_check *in)
{
    struct least_machine *least = &in->diagnosis->least;
    least->level = in->level ? isa_level_name(in->level) : NULL;
    least->extensions = extension_names(in->arena, in->needed);
    least->optional = extension_names(in->arena, in->optional);
    isa_set skipped = in->optional & ~in->target->processor.features;
    if (skipped && !in->diagnosis->problems.count)
        ADD_NOTE(in, "optional-extensions",
                 "it also holds {extensions:message}, in code that is chosen at run time or never "
                 "reached",
                 list_extensions(in->scratch, extension_names(in->scratch, skipped)));
}

struct diagnosis *check_file(struct checker *checker, const char *path, const struct message **why)
{
    SCRATCH_ARENA(scratch);
    struct file_check in = {.checker = checker,
                            .target = checker->target,
                            .arena = checker->arena,
                            .scratch = &scratch,
                            .diagnosis = diagnosis_new(checker->arena, path)};
    *why = inspect_file(&in, locate(&scratch, checker->target->root, path));
    record_processor_needs(&in);
    return *why ? NULL : in.diagnosis;
}

struct load *check_load_host(const struct checker *checker, const char *path,
                             const struct message **why)
{
    struct arena *arena = checker->arena;
    struct load_path place = locate(arena, checker->target->root, path);
    const char *root = place.travels ? NULL : checker->target->root;
    const struct elf_binary *binary = binary_open(arena, root, place.path, NULL);
    if (!binary) {
        *why = identify_file(arena, root, place.path);
        return NULL;
    }
    *why = identify_unsound_elf(arena, binary->elf);
    if (!*why &&
        (!binary->interpreter || !binary_is_program(binary) || !architecture_of(binary->elf)))
        *why = MESSAGE(arena, "host-not-dynamic",
                       "{file} is not a dynamically linked program, so it is no host", path);
    if (*why)
        return NULL;
    place.path = (place.travels ? real_path(arena, place.path) : NULL) ?: place.path;
    struct load load = load_on_target(arena, checker->target, binary, path, place, false);
    return must(arena_copy(arena, &load, sizeof load));
}
