#include "tool/target/loader/check_path.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/interrupt.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/loader/archive.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/package.h"
#include "tool/target/loader/plugins.h"
#include "tool/target/loader/script.h"
#include "tool/target/loader/system_files.h"

#include <errno.h>

static void check_folder(struct checker *checker, const char *folder, int depth,
                         struct check_results *out);

static void check_one(struct checker *checker, const char *path, struct check_results *out)
{
    const struct message *why;
    struct diagnosis *diagnosis = check_file(checker, path, &why);
    if (diagnosis)
        must_push(checker->arena, &out->files, diagnosis);
    else
        must_push(checker->arena, &out->unreadable, why);
}

static void hold_to_claim(struct arena *arena, const struct unpacked *package,
                          struct diagnosis *file)
{
    const char *needed = file->least.glibc;
    if (package->glibc && needed && strverscmp(needed, package->glibc) > 0)
        diagnosis_add_note(
            arena, file,
            MESSAGE(arena, "package-claims-older-glibc",
                    "its package claims to run with glibc {claimed:word}, but it needs "
                    "{needed:word}",
                    package->glibc, needed));
}

// Of a folder whose files belong together.
static void check_tree(struct checker *checker, const char *folder, struct check_results *out)
{
    struct check_results results = {0};
    check_folder(checker, folder, 0, &results);
    plugins_reconsider(checker, &results, false);
    if (checker->package) {
        vector_for_each (file, &results.files)
            hold_to_claim(checker->arena, checker->package, *file);
        results_drop_prefix(checker->arena, &results, checker->package->prefix);
    }
    vector_for_each (file, &results.files)
        must_push(checker->arena, &out->files, *file);
    vector_for_each (gap, &results.unreadable)
        must_push(checker->arena, &out->unreadable, *gap);
}

// The files get a checker of their own, since what one remembers goes by inodes and paths.
static void check_unpacked(const struct checker *outer, const struct unpacked *package,
                           struct check_results *out)
{
    struct target_machine target = *outer->target;
    struct checker checker = *outer;
    target.installed = package->is_installed ? package->folder : NULL;
    checker.target = &target;
    checker.package = package;
    checker.scanned = checker.interpreters = (struct map){0};
    check_tree(&checker, package->folder, out);
}

// False if the file is no package.
static bool check_package(struct checker *checker, const char *path, struct check_results *out)
{
    SCRATCH_ARENA(scratch);
    struct bytes file;
    if (!file_map(&scratch, NULL, path, &file, NULL) || !package_has_magic(file))
        return false;
    const struct unpacked *outer = checker->package;
    struct package_budget budget = {0};
    struct unpacked package = {.depth = outer ? outer->depth + 1 : 1,
                               .budget = outer ? outer->budget : &budget};
    const char *name = outer ? path + strlen(outer->prefix) : path;
    interrupt_catch();
    if (package_unpack(checker->arena, &package, name, file, &out->unreadable))
        check_unpacked(checker, &package, out);
    package_remove(&package);
    return true;
}

// A folder holds much else, which is passed over in silence; a damaged binary is not. A file that
// may not be executed is a module, whatever its first line says.
static bool is_meant_to_run(const char *path, const struct stat *status)
{
    SCRATCH_ARENA(scratch);
    struct bytes file;
    struct script_line line;
    if (!file_map(&scratch, NULL, path, &file, NULL))
        return true;
    if (script_line_read(&scratch, file, &line))
        return status->st_mode & 0111;
    archive_members members = {0};
    if (archive_has_magic(file) && !archive_read(&scratch, file, path, &members, NULL))
        return true;
    vector_for_each (member, &members)
        if (elf_has_magic(member->bytes))
            return true;
    const struct elf *elf = elf_has_magic(file) ? elf_parse(&scratch, file, path, NULL) : NULL;
    return elf ? elf->type != ET_CORE && !elf_is_debug_file(elf) : elf_has_magic(file);
}

static void check_folder(struct checker *checker, const char *folder, int depth,
                         struct check_results *out)
{
    SCRATCH_ARENA(scratch);
    struct error err;
    text_list entries;
    if (depth > FOLDER_DEPTH_LIMIT || !list_folder(&scratch, NULL, folder, &entries)) {
        FAIL_ERRNO(&err, depth > FOLDER_DEPTH_LIMIT ? ELOOP : errno, "cannot-list-checked-folder",
                   "cannot read {folder:text}", folder);
        must_push(checker->arena, &out->unreadable, message_copy(checker->arena, err.cause));
        return;
    }
    for (size_t i = 0; i < entries.count && !interrupt_signal(); i++) {
        const char *path = path_join(&scratch, folder, entries.items[i]);
        struct stat status;
        if (lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            check_folder(checker, path, depth + 1, out);
        else if (!S_ISREG(status.st_mode) ||
                 (package_has_name(path) && check_package(checker, path, out)))
            continue;
        else if (is_meant_to_run(path, &status))
            check_one(checker, path, out);
    }
}

void check_path(struct checker *checker, const char *path, struct check_results *out)
{
    struct stat status;
    size_t before = out->files.count + out->unreadable.count;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        check_tree(checker, path, out);
    else if (!check_package(checker, path, out))
        check_one(checker, path, out);
    interrupt_pass_on();
    if (out->files.count + out->unreadable.count == before)
        must_push(checker->arena, &out->unreadable,
                  MESSAGE(checker->arena, "folder-without-binaries",
                          "{folder:text} holds no program, script, library or object", path));
}
