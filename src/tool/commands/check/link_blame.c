#include "tool/commands/check/link_blame.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/archive.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/remedies.h"
#include "tool/target/loader/system_files.h"

static void blame_mark(struct checker *checker, const struct link_command *command,
                       const object_files *inputs, struct problem *problem)
{
    SCRATCH_ARENA(scratch);
    unsigned allowed = isa_level_reached(checker->target->processor.features);
    text_list marked = {0};
    size_t first = 0; // a start file, if one is marked, since no rebuilding gets around that
    vector_for_each (input, inputs) {
        if (elf_marked_level(input->elf) <= allowed)
            continue;
        if (marked.count && belongs_to_toolchain(input->member) &&
            !belongs_to_toolchain(marked.items[first]))
            first = marked.count;
        must_push(&scratch, &marked, input->member);
    }
    if (command->level_option &&
        (unsigned)(command->level_option[strlen("-z x86-64-v")] - '0') > allowed)
        must_push(&scratch, &marked, command->level_option);
    if (!marked.count) {
        infer_culprit_of_mark(checker, problem);
        return;
    }
    blame_mark_on(checker->arena, checker->target, problem, marked.items[first]);
    marked.items[first] = marked.items[--marked.count];
    if (marked.count)
        ADD_EVIDENCE(checker->arena, problem, "mark-also-comes-from",
                     "too high a mark also comes from {inputs:message}",
                     list_files(&scratch, &marked));
}

static bool has_symbol_of(const struct elf *elf, const struct problem *problem, bool defined)
{
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if ((symbol.section != SHN_UNDEF) == defined &&
            text_list_contains(&problem->symbols, symbol.name))
            return true;
    }
    return false;
}

static bool is_at_fault(const struct object_file *input, const struct problem *problem)
{
    if (!problem->lacking)
        return has_symbol_of(input->elf, problem, false);
    bool stripped = text_starts_with(problem->symbols.items[0], "0x");
    if (stripped ? belongs_to_toolchain(input->member) : !has_symbol_of(input->elf, problem, true))
        return false;
    SCRATCH_ARENA(scratch);
    struct code_needs code = code_needs_of_objects(&scratch, input, 1);
    return (code.needed | code.maybe_needed | (stripped ? 0 : code.chosen)) & problem->lacking;
}

static void blame_symbols(struct checker *checker, const object_files *inputs,
                          struct problem *problem)
{
    SCRATCH_ARENA(scratch);
    text_list at_fault = {0};
    vector_for_each (input, inputs)
        if (is_at_fault(input, problem))
            must_push(&scratch, &at_fault, input->member);
    if (!at_fault.count)
        return;
    problem->culprit = must(arena_strdup(checker->arena, at_fault.items[0]));
    ADD_EVIDENCE(checker->arena, problem, "comes-from-inputs", "that comes from {inputs:message}",
                 list_files(&scratch, &at_fault));
    // Rust and Crystal are built as a whole.
    if (problem->verdict == VERDICT_FAILS && message_is(problem->compile_option, "march-option"))
        problem->remedy =
            MESSAGE(checker->arena, "rebuild-inputs", "rebuild {file=those} with {option:message}",
                    at_fault.count == 1 ? problem->culprit : NULL, problem->compile_option);
}

void link_blame_inputs(struct checker *checker, const struct link_command *command,
                       struct diagnosis *output)
{
    SCRATCH_ARENA(scratch);
    object_files inputs = {0};
    vector_for_each (each, &output->problems) {
        struct problem *problem = *each;
        if (!text_equal(problem->file, output->path) ||
            (!problem->level && !problem->symbols.count))
            continue;
        if (!inputs.count)
            inputs = link_command_inputs(&scratch, command);
        if (problem->level)
            blame_mark(checker, command, &inputs, problem);
        else
            blame_symbols(checker, &inputs, problem);
    }
}

// What the search folders hold of one library.
struct library_files {
    const char *archive, *shared, *runtime;
    const struct message *foreign;
};

static text_list search_folders(struct arena *arena, const struct link_command *command,
                                const struct architecture *architecture)
{
    const char *sysroot = command->sysroot ? command->sysroot : "";
    text_list folders = {0};
    vector_for_each (folder, &command->search_folders)
        must_push(arena, &folders,
                  link_command_path(arena, command,
                                    **folder == '='
                                        ? arena_printf(arena, "%s%s", sysroot, *folder + 1)
                                        : *folder));
    const char *linker = path_base_name(command->linker);
    if (!architecture || text_contains(linker, "lld") || text_contains(linker, "mold") ||
        text_list_contains(&command->words, "-nostdlib"))
        return folders; // only GNU's linkers have folders of their own
    text_list own = glibc_default_folders(arena, NULL, architecture);
    must_push(arena, &own, "/usr/local/lib");
    must_push(arena, &own, arena_printf(arena, "/usr/local/lib/%s", architecture->triplet));
    vector_for_each (folder, &own)
        must_push(arena, &folders, arena_printf(arena, "%s%s", sysroot, *folder));
    return folders;
}

// Notes the file in *place if it is there and would do for this architecture.
static void look_at(struct arena *arena, const char *path, const struct architecture *architecture,
                    struct library_files *seen, const char **place)
{
    struct bytes file;
    archive_members members;
    if (*place || !file_map(arena, NULL, path, &file, NULL))
        return;
    if (archive_has_magic(file) && archive_read(arena, file, path, &members, NULL) && members.count)
        file = members.items[0].bytes;
    const struct elf *elf = elf_parse(arena, file, path, NULL);
    if (elf && architecture && architecture_of(elf) != architecture)
        seen->foreign = identify_architecture(arena, path, elf);
    else
        *place = path;
}

static struct library_files look_for(struct arena *arena, const text_list *folders,
                                     const char *name, const struct architecture *architecture)
{
    struct library_files seen = {0};
    vector_for_each (folder, folders) {
        if (name[0] == ':') {
            look_at(arena, arena_printf(arena, "%s/%s", *folder, name + 1), architecture, &seen,
                    &seen.archive);
            continue;
        }
        look_at(arena, arena_printf(arena, "%s/lib%s.a", *folder, name), architecture, &seen,
                &seen.archive);
        look_at(arena, arena_printf(arena, "%s/lib%s.so", *folder, name), architecture, &seen,
                &seen.shared);
    }
    const char *start = arena_printf(arena, "lib%s.so.", name);
    for (size_t i = 0; i < folders->count && !seen.archive && !seen.shared; i++) {
        text_list files;
        list_folder(arena, NULL, folders->items[i], &files);
        vector_for_each (file, &files)
            if (text_starts_with(*file, start))
                look_at(arena, arena_printf(arena, "%s/%s", folders->items[i], *file), architecture,
                        &seen, &seen.runtime);
    }
    return seen;
}

static void report_library(struct arena *arena, struct diagnosis *diagnosis,
                           const struct link_library *library, const struct library_files *seen)
{
    const char *name = library->name;
    const char *wanted =
        name[0] == ':' ? name + 1
                       : arena_printf(arena, "lib%s.%s", name, library->is_static ? "a" : "so");
    const struct message *search = remedy_find_package(arena, &(struct target_machine){0}, wanted);
    struct problem *problem;
    if (seen->shared) {
        problem = diagnosis_add_problem(
            arena, diagnosis, "static-library-missing", VERDICT_FAILS, diagnosis->path,
            MESSAGE(arena, "only-shared-library",
                    "cannot find -l{name:file}: only the shared library is here, and -static needs "
                    "{wanted:file}",
                    name, wanted));
        ADD_EVIDENCE(arena, problem, "shared-in-static-link", "{file} cannot go into a static link",
                     seen->shared);
        problem->remedy = MESSAGE(arena, "link-without-static",
                                  "link without -static, or build {file} from its source "
                                  "({search:message} tells if a package has it)",
                                  wanted, search);
    } else if (seen->runtime) {
        problem = diagnosis_add_problem(
            arena, diagnosis, "development-files-missing", VERDICT_FAILS, diagnosis->path,
            MESSAGE(arena, "only-runtime-library",
                    "cannot find -l{name:file}: only the run-time library is here, and linking "
                    "needs {wanted:file}",
                    name, wanted));
        ADD_EVIDENCE(arena, problem, "runtime-library-use",
                     "{file} serves programs that are linked already", seen->runtime);
        problem->remedy = MESSAGE(arena, "install-development-package",
                                  "install its development package: {search:message}", search);
    } else {
        problem = diagnosis_add_problem(
            arena, diagnosis, "library-not-installed", VERDICT_FAILS, diagnosis->path,
            MESSAGE(arena, "link-library-absent",
                    "cannot find -l{name:file}: it is not installed {how:message=in any form}",
                    name,
                    seen->foreign ? PHRASE("not-for-this-architecture", "for this architecture")
                                  : NULL));
        if (seen->foreign)
            problem_add_evidence(arena, problem, message_copy(arena, seen->foreign));
        problem->remedy =
            MESSAGE(arena, "install-or-add-folder",
                    "install it ({search:message}), or add its folder with -L", search);
    }
    problem->culprit = must(arena_strdup(arena, wanted));
}

struct diagnosis *link_find_missing_libraries(struct arena *arena,
                                              const struct link_command *command)
{
    SCRATCH_ARENA(scratch);
    const struct elf *object =
        command->first_object ? elf_open(&scratch, NULL, command->first_object, NULL) : NULL;
    const struct architecture *architecture = object ? architecture_of(object) : NULL;
    text_list folders = search_folders(&scratch, command, architecture), reported = {0};
    struct diagnosis *diagnosis = diagnosis_new(arena, command->output);
    diagnosis->kind = KIND_LINK;
    vector_for_each (library, &command->libraries) {
        struct library_files seen = look_for(&scratch, &folders, library->name, architecture);
        if (seen.archive || (seen.shared && !library->is_static) ||
            text_list_contains(&reported, library->name))
            continue;
        names_add(&scratch, &reported, library->name);
        report_library(arena, diagnosis, library, &seen);
    }
    return diagnosis->problems.count ? diagnosis : NULL;
}
