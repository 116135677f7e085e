#include "tool/target/loader/remedies.h"

#include "engine/base/file.h"
#include "engine/base/os_release.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/support/saved_text.h"
#include "tool/support/spawn.h"
#include "tool/target/loader/archive.h"

#include <stdlib.h>

enum { COMPILER_SECONDS = 60 };

// The newest common image whose glibc is no newer than the target's.
static const char *image_with_glibc(const char *version)
{
    static const char *const images[][2] = {
        {"2.41", "debian:13"},    {"2.39", "ubuntu:24.04"}, {"2.36", "debian:12"},
        {"2.35", "ubuntu:22.04"}, {"2.34", "rockylinux:9"}, {"2.31", "debian:11"},
        {"2.28", "rockylinux:8"}, {"2.27", "ubuntu:18.04"}, {"2.17", "centos:7"}};
    for (size_t i = 0; version && i < COUNT(images); i++)
        if (strverscmp(version, images[i][0]) >= 0)
            return images[i][1];
    return NULL;
}

const struct message *remedy_build_there(struct arena *arena, const struct target_machine *target,
                                         const char *verb)
{
    const char *image = target->image ? target->image : image_with_glibc(target->glibc);
    return MESSAGE(arena, "build-on-target",
                   "{verb:word} on {target:message}, or in a container of its distribution"
                   "{?: docker run -it --rm -v \"$PWD:/src\" -w /src {image:text}}",
                   verb, target->noun, image ? shell_quote(arena, image) : NULL);
}

const struct message *remedy_check_there(void)
{
    return PHRASE("check-on-server",
                  "check on the server itself, or on a copy of its files with --root");
}

const struct message *remedy_find_package(struct arena *arena, const struct target_machine *target,
                                          const char *file)
{
    static const char *const with_dnf[] = {"fedora", "centos", "rocky",  "rhel", "alma",
                                           "amazon", "amzn",   "oracle", NULL};
    const char *id = target->image || target->profile ? target->image
                                                      : os_release_value(arena, target->root, "ID");
    if (text_starts_with_any(id, with_dnf))
        return MESSAGE(arena, "dnf-provides", "dnf provides {pattern:text}",
                       shell_quote(arena, arena_printf(arena, "*/%s", file)));
    if (text_starts_with(id, "alpine"))
        return MESSAGE(arena, "apk-search", "apk search {pattern:text}",
                       shell_quote(arena, arena_printf(arena, "so:%s", file)));
    bool is_arch = text_equal(id, "arch");
    return MESSAGE(arena, "search-package-files",
                   "{tool:word} {verb:word} {?{dashes:flag}-- }{file:text}",
                   is_arch ? "pacman" : "apt-file", is_arch ? "-F" : "search", file[0] == '-',
                   shell_quote(arena, file));
}

static bool mentions(const struct elf *elf, const char *section, const char *text)
{
    return bytes_contain(elf_section_bytes(elf, elf_find_section(elf, section)), text);
}

const struct message *remedy_compile_for(struct arena *arena, const struct target_machine *target,
                                         const struct elf *elf)
{
    const char *level = isa_level_name(isa_level_reached(target->processor.features));
    if (elf && (mentions(elf, ".comment", "rustc") || mentions(elf, ".rodata", "/rustc/") ||
                mentions(elf, ".rodata", "RUST_BACKTRACE")))
        return MESSAGE(arena, "rust-target-cpu", "RUSTFLAGS=-Ctarget-cpu={level:word}", level);
    if (elf && mentions(elf, ".rodata", "Crystal::"))
        return MESSAGE(arena, "crystal-mcpu", "crystal build --mcpu {level:word}", level);
    return MESSAGE(arena, "march-option", "-march={level:word}", level);
}

const struct message *remedy_rebuild(struct arena *arena, const char *file,
                                     const struct message *option)
{
    return MESSAGE(arena, "rebuild-with-option", "rebuild {file=it} with {option:message}", file,
                   option);
}

bool belongs_to_toolchain(const char *path)
{
    static const char *const starts[] = {"crt",    "Scrt",   "gcrt",      "rcrt",
                                         "grcrt",  "Mcrt",   "clang_rt.", "libc_nonshared.a",
                                         "libc.a", "libgcc", NULL};
    return text_starts_with_any(path_base_name(path), starts);
}

// NULL unless the mark is false.
static const struct message *state_of_code(struct arena *arena, const struct problem *problem)
{
    if (!problem->mark_is_false)
        return NULL;
    if (problem->level > ISA_TOP_LEVEL)
        return PHRASE("code-lacks-nothing", "its code needs nothing that is lacking");
    return MESSAGE(arena, "code-below-mark", "its code {verb:word} no v{level:number} instruction",
                   problem->has_chosen_code ? "needs" : "has", problem->level);
}

static const struct message *or_drop_mark(struct arena *arena, const struct problem *problem,
                                          const struct message *remedy)
{
    if (!problem->mark_is_false)
        return remedy;
    return MESSAGE(arena, "or-drop-mark",
                   "{remedy:message}; or drop the mark: objcopy -R .note.gnu.property {path:text}",
                   remedy, shell_quote_path(arena, problem->file));
}

void blame_mark_on(struct arena *arena, const struct target_machine *target,
                   struct problem *problem, const char *culprit)
{
    bool option = culprit[0] == '-', toolchain = belongs_to_toolchain(culprit);
    problem->culprit = must(arena_strdup(arena, culprit));
    const struct message *line =
        MESSAGE(arena, "mark-comes-from",
                "{?{code:message}; }the mark comes from {culprit:file}{?{not_compiled:flag}, so "
                "-march and --mcpu cannot help}",
                state_of_code(arena, problem), culprit, toolchain || option);
    problem_add_evidence(arena, problem, message_uncertain_if(arena, line, problem->inferred));
    const struct message *remedy =
        option      ? MESSAGE(arena, "link-without-option", "link without {option:text}", culprit)
        : toolchain ? remedy_build_there(arena, target, "link")
                    : remedy_rebuild(arena, culprit, remedy_compile_for(arena, target, NULL));
    problem->remedy = or_drop_mark(arena, problem, remedy);
}

static void note_start_file(struct checker *checker, const char *path)
{
    SCRATCH_ARENA(scratch);
    char *real = path[0] == '/' || strchr(path, '/')
                     ? realpath(path, must(arena_alloc(&scratch, PATH_LIMIT)))
                     : NULL;
    struct bytes file;
    archive_members members = {0};
    if (!real || !file_map(&scratch, NULL, real, &file, NULL))
        return;
    if (!archive_has_magic(file) || !archive_read(&scratch, file, real, &members, NULL))
        must_push(&scratch, &members, (struct archive_member){NULL, file});
    vector_for_each (member, &members) {
        const struct elf *elf = elf_parse(&scratch, member->bytes, real, NULL);
        const char **known = &checker->marked_start_files[elf ? elf_marked_level(elf) : 0];
        *known = *known ? *known : must(arena_strdup(checker->arena, real));
    }
}

static void learn_toolchain(struct checker *checker)
{
    static const char script[] =
        "for file in Scrt1.o crt1.o crti.o crtn.o crtbeginS.o crtendS.o libc_nonshared.a; "
        "do ${CC:-cc} -print-file-name=$file; done";
    SCRATCH_ARENA(scratch);
    checker->knows_toolchain = true;
    struct spawn shell = {.argv = (const char *[]){"sh", "-c", script, NULL}, .program = "/bin/sh"};
    text_lines paths = saved_text_lines(
        &scratch,
        spawn_capture(&scratch, shell, (struct capture_options){.seconds = COMPILER_SECONDS})
            .output);
    vector_for_each (path, &paths)
        note_start_file(checker, *path);
}

void infer_culprit_of_mark(struct checker *checker, struct problem *problem)
{
    struct arena *arena = checker->arena;
    if (!checker->knows_toolchain)
        learn_toolchain(checker);
    const char *start_file = checker->marked_start_files[problem->level];
    if (start_file) {
        problem->inferred = true;
        blame_mark_on(arena, checker->target, problem, start_file);
        problem_add_evidence(arena, problem,
                             PHRASE("culprit-inferred",
                                    "that is an inference from this machine's toolchain; "
                                    "'inquest check --link -- BUILD-COMMAND' makes sure"));
        return;
    }
    ADD_EVIDENCE(arena, problem, "mark-of-unknown-input",
                 "{?{code:message}; }the mark comes from an input or an option of its link, and "
                 "this machine's start files do not have it",
                 state_of_code(arena, problem));
    problem->remedy = or_drop_mark(
        arena, problem,
        checker->link_is_known
            ? remedy_build_there(arena, checker->target, "build")
            : PHRASE("check-the-link",
                     "where it was built, name that input: inquest check --link -- BUILD-COMMAND"));
}
