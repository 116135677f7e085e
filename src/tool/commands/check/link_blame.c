#include "tool/commands/check/link_blame.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/archive.h"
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
        problem_add_evidence(checker->arena, problem, "too high a mark also comes from %s",
                             names_text(&scratch, &marked, marked.count));
}

static bool has_symbol_of(const struct elf *elf, const struct problem *problem, bool defined)
{
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if ((symbol.section != SHN_UNDEF) == defined &&
            names_contain(&problem->symbols, symbol.name))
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
    return (code.needed | code.doubtful | (stripped ? 0 : code.chosen)) & problem->lacking;
}

static void blame_symbols(struct checker *checker, const object_files *inputs,
                          struct problem *problem)
{
    SCRATCH_ARENA(scratch);
    text_list guilty = {0};
    vector_for_each (input, inputs)
        if (is_at_fault(input, problem))
            must_push(&scratch, &guilty, input->member);
    if (!guilty.count)
        return;
    problem->culprit = must(arena_strdup(checker->arena, guilty.items[0]));
    problem_add_evidence(checker->arena, problem, "that comes from %s",
                         names_text(&scratch, &guilty, guilty.count));
    if (problem->lacking && problem->verdict == VERDICT_FAILS &&
        text_starts_with(problem->remedy, "rebuild it with -march"))
        problem->remedy = arena_printf(checker->arena, "rebuild %s%s",
                                       guilty.count == 1 ? problem->culprit : "those",
                                       problem->remedy + strlen("rebuild it"));
}

void link_blame_inputs(struct checker *checker, const struct link_command *command,
                       struct finding *output)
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
struct sighting {
    const char *archive, *shared, *runtime, *foreign;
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
        names_contain(&command->words, "-nostdlib"))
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
                    struct sighting *seen, const char **place)
{
    struct bytes file;
    archive_members members;
    if (*place || !file_map(arena, NULL, path, &file, NULL))
        return;
    if (archive_has_magic(file) && archive_read(arena, file, path, &members, NULL) && members.count)
        file = members.items[0].bytes;
    const struct elf *elf = elf_parse(arena, file, path, NULL);
    if (elf && architecture && architecture_of(elf) != architecture)
        seen->foreign = arena_printf(arena, "%s is for %s", path, architecture_name_of(arena, elf));
    else
        *place = path;
}

static struct sighting look_for(struct arena *arena, const text_list *folders, const char *name,
                                const struct architecture *architecture)
{
    struct sighting seen = {0};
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

static void report_library(struct arena *arena, struct finding *finding,
                           const struct link_library *library, const struct sighting *seen)
{
    const char *name = library->name;
    const char *wanted =
        name[0] == ':' ? name + 1
                       : arena_printf(arena, "lib%s.%s", name, library->is_static ? "a" : "so");
    const char *search = remedy_find_package(arena, &(struct target){0}, wanted);
    struct problem *problem;
    if (seen->shared) {
        problem = finding_add_problem(
            arena, finding, "static-library-missing", VERDICT_FAILS, finding->path,
            "cannot find -l%s: only the shared library is here, and -static needs %s", name,
            wanted);
        problem_add_evidence(arena, problem, "%s cannot go into a static link", seen->shared);
        problem->remedy = arena_printf(
            arena,
            "link without -static, or build %s from its source (%s tells if a package has it)",
            wanted, search);
    } else if (seen->runtime) {
        problem = finding_add_problem(
            arena, finding, "development-files-missing", VERDICT_FAILS, finding->path,
            "cannot find -l%s: only the run-time library is here, and linking needs %s", name,
            wanted);
        problem_add_evidence(arena, problem, "%s serves programs that are linked already",
                             seen->runtime);
        problem->remedy = arena_printf(arena, "install its development package: %s", search);
    } else {
        problem =
            finding_add_problem(arena, finding, "library-not-installed", VERDICT_FAILS,
                                finding->path, "cannot find -l%s: it is not installed %s", name,
                                seen->foreign ? "for this architecture" : "in any form");
        if (seen->foreign)
            problem_add_evidence(arena, problem, "%s", seen->foreign);
        problem->remedy = arena_printf(arena, "install it (%s), or add its folder with -L", search);
    }
    problem->culprit = must(arena_strdup(arena, wanted));
}

struct finding *link_find_missing_libraries(struct arena *arena, const struct link_command *command)
{
    SCRATCH_ARENA(scratch);
    const struct elf *object =
        command->first_object ? elf_open(&scratch, NULL, command->first_object, NULL) : NULL;
    const struct architecture *architecture = object ? architecture_of(object) : NULL;
    text_list folders = search_folders(&scratch, command, architecture), reported = {0};
    struct finding *finding = must(arena_new(arena, struct finding));
    *finding = (struct finding){must(arena_strdup(arena, command->output)), KIND_LINK};
    vector_for_each (library, &command->libraries) {
        struct sighting seen = look_for(&scratch, &folders, library->name, architecture);
        if (seen.archive || (seen.shared && !library->is_static) ||
            names_contain(&reported, library->name))
            continue;
        names_add(&scratch, &reported, library->name);
        report_library(arena, finding, library, &seen);
    }
    return finding->problems.count ? finding : NULL;
}
