#include "tool/target/loader/file_check.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/binfmt.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/package.h"
#include "tool/target/loader/remedies.h"
#include "tool/target/loader/system_files.h"

enum { NEARBY_LIMIT = 128 }; // of the folders to look in, and of the libraries to look for

static void explain_secure_search(struct file_check *in, struct problem *problem)
{
    problem_add_evidence(in->arena, problem,
                         PHRASE("secure-library-search",
                                "it gains privileges, so the loader ignores LD_LIBRARY_PATH, and "
                                "$ORIGIN outside the system's folders"));
    problem->remedy = PHRASE(
        "install-for-secure-search",
        "install the library in a folder of the system's, or link with an absolute -Wl,-rpath");
}

bool inspect_architecture(struct file_check *in, const struct elf *elf)
{
    const struct architecture *machine = in->target->processor.architecture;
    in->diagnosis->least.arch = message_text(in->arena, architecture_name_of(in->scratch, elf));
    if (architecture_runs(machine, architecture_of(elf)))
        return true;
    const struct target_machine *target = in->target;
    const char *emulator = target->host_processor && target->host_kernel
                               ? binfmt_interpreter_for(in->scratch, elf->bytes)
                               : NULL;
    struct problem *problem = ADD_PROBLEM(
        in, "wrong-architecture", emulator ? VERDICT_UNSURE : VERDICT_FAILS, in->diagnosis->path,
        "target-of-other-architecture", "{built_for:message}, and {target:message} is {arch:word}",
        identify_architecture(in->scratch, NULL, elf), target->noun, machine->name);
    if (emulator)
        ADD_EVIDENCE(in->arena, problem, "binfmt-emulator",
                     "binfmt_misc hands it to {file}, which may run it", emulator);
    problem->remedy = MESSAGE(in->arena, "get-native-build",
                              "get its {arch:word} build, or make one with {triplet:word}-gcc",
                              machine->name, machine->triplet);
    return false;
}

static void report_other_libc(struct file_check *in)
{
    bool musl = in->load.musl;
    struct problem *problem =
        ADD_PROBLEM(in, "wrong-libc", VERDICT_FAILS, in->diagnosis->path, "target-of-other-libc",
                    "it is linked with {libc:word}, and {target:message} has {other:word}",
                    musl ? "musl" : "glibc", in->target->noun, musl ? "glibc" : "musl");
    ADD_EVIDENCE(in->arena, problem, "other-libc-interpreter",
                 "its interpreter {file} is missing; a shell says \"not found\"",
                 in->load.interpreter);
    problem->remedy = musl
                          ? PHRASE("install-musl",
                                   "install musl there (apt install musl), or link it with -static")
                          : PHRASE("build-with-musl", "build it with musl (musl-gcc, or in an "
                                                      "alpine container), or link it with -static");
}

static void inspect_interpreter(struct file_check *in, const struct loaded *file)
{
    const struct load *load = &in->load;
    const struct target_machine *target = in->target;
    const char *musl = musl_loader_path(in->scratch, load->architecture);
    const char *usual = load->musl ? musl : load->architecture->glibc_loader;
    const char *other = load->musl ? load->architecture->glibc_loader : musl;
    bool has_usual = target_has_interpreter(target, usual);
    if (!has_usual && target_has_interpreter(target, other)) {
        report_other_libc(in);
        return;
    }
    if (in->diagnosis->kind == KIND_LIBRARY && (has_usual || !file->binary->needed.count))
        return;
    bool unseen = target->profile &&
                  (target->profile->cut_short || !text_starts_with(load->interpreter, "/lib"));
    struct problem *problem =
        add_problem(in, "missing-interpreter", unseen ? VERDICT_UNSURE : VERDICT_FAILS,
                    unseen ? MESSAGE(in->arena, "interpreter-not-in-profile",
                                     "its interpreter {file} is not among those in the profile",
                                     load->interpreter)
                           : message_copy(in->arena, load->interpreter_fault));
    problem->culprit = must(arena_strdup(in->arena, load->interpreter));
    problem_add_evidence(in->arena, problem,
                         PHRASE("not-found-means-interpreter",
                                "when a shell says \"not found\", that is the file it means"));
    if (has_usual)
        problem->remedy = MESSAGE(in->arena, "patch-interpreter",
                                  "patchelf --set-interpreter {interpreter:file} {path:text}",
                                  usual, shell_quote_path(in->scratch, file->path));
    else if (load->architecture != target->processor.architecture && !load->musl)
        problem->remedy = MESSAGE(
            in->arena, "install-32-bit-libc",
            "install the 32-bit C library (apt install libc6-i386), or build it for {arch:word}",
            target->processor.architecture->name);
    else
        problem->remedy =
            MESSAGE(in->arena, "install-libc", "install {libc:word} there, or link it with -static",
                    load->musl ? "musl" : "glibc");
}

static void inspect_kernel(struct file_check *in, const struct loaded *object)
{
    const struct target_machine *target = in->target;
    const char *least = elf_least_kernel(in->arena, object->binary->elf),
               **known = &in->diagnosis->least.kernel;
    if (least && !object->system && (!*known || strverscmp(least, *known) > 0))
        *known = least;
    if (!least || !target->kernel || strverscmp(target->kernel, least) >= 0)
        return;
    bool ignored = target->host_kernel && load_glibc_since(&in->load, "2.36");
    size_t digits = strspn(target->kernel, "0123456789."); // the rest may name a firm or a host
    struct problem *problem = ADD_PROBLEM(
        in, "kernel-too-old", ignored ? VERDICT_UNSURE : VERDICT_FAILS, object->path,
        "needs-later-kernel",
        "{file=it} needs Linux {least:word}, and {target:message} has {kernel:word}{?{build:text}}",
        subject_for(object), least, target->noun,
        arena_printf(in->scratch, "%.*s", (int)digits, target->kernel),
        target->kernel[digits] ? target->kernel + digits : NULL);
    if (ignored)
        problem_add_evidence(
            in->arena, problem,
            PHRASE("glibc-ignores-kernel",
                   "this glibc starts it anyway, but system calls may be missing"));
    problem->remedy = remedy_build_there(in->arena, target, "build");
}

// A segment must map at its offset within a page, and must not share one with a different segment.
static bool suits_page_size(const struct elf *elf, uint64_t page_size)
{
    const struct elf_segment *previous = NULL;
    for (const struct elf_segment *segment = elf->segments;
         segment < elf->segments + elf->segment_count; segment++) {
        if (segment->type != PT_LOAD || !segment->memory_size)
            continue;
        bool shares =
            previous && segment->address >= previous->address &&
            align_down(segment->address, page_size) < previous->address + previous->memory_size;
        if ((segment->file_size && (segment->address - segment->offset) % page_size) ||
            (shares &&
             (previous->flags & ~segment->flags ||
              previous->address - previous->offset != segment->address - segment->offset)))
            return false;
        previous = segment;
    }
    return true;
}

// No linker writes a segment that breaks its own alignment.
static const struct elf_segment *find_misaligned(const struct elf *elf)
{
    for (const struct elf_segment *segment = elf->segments;
         segment < elf->segments + elf->segment_count; segment++)
        if (segment->type == PT_LOAD && segment->file_size && segment->alignment >= PAGE &&
            (segment->address - segment->offset) % PAGE)
            return segment;
    return NULL;
}

static void inspect_segments(struct file_check *in, const struct loaded *object)
{
    const struct elf_segment *misaligned = find_misaligned(object->binary->elf);
    if (misaligned) {
        struct problem *problem =
            ADD_PROBLEM(in, "misaligned-segment", VERDICT_FAILS, object->path, "segment-misaligned",
                        "{file=it} is damaged: the offset of a segment disagrees with its address",
                        subject_for(object));
        problem_add_evidence(
            in->arena, problem,
            PHRASE("changed-after-link",
                   "it was changed after it was linked, as when strip follows patchelf"));
        problem->remedy =
            PHRASE("relink-damaged", "get or link it anew, and run any strip before patchelf");
        return;
    }
    uint64_t size = in->target->page_size;
    if (!size || suits_page_size(object->binary->elf, size))
        return;
    ADD_PROBLEM(
        in, "page-size", VERDICT_FAILS, object->path, "pages-too-small",
        "{file=it} is laid out for smaller pages than the {kib:number} KiB of {target:message}",
        subject_for(object), size >> 10, in->target->noun)
        ->remedy = MESSAGE(in->arena, "link-for-page-size",
                           "link it with -Wl,-z,max-page-size={size:number}", size);
}

void inspect_platform(struct file_check *in)
{
    const struct loaded *file = in->load.objects.items[0];
    if (file->binary->interpreter && in->diagnosis->kind == KIND_PROGRAM)
        in->diagnosis->least.interpreter = must(arena_strdup(in->arena, file->binary->interpreter));
    if (in->load.interpreter_fault)
        inspect_interpreter(in, file);
    vector_for_each (object, &in->load.objects) {
        if (!(*object)->stand_in && !(*object)->resident && (*object)->binary) {
            if (*object == file || !(*object)->system)
                inspect_kernel(in, *object);
            inspect_segments(in, *object);
        }
    }
}

// The folder of a file of that name in or around the file's own, or NULL.
static const char *find_nearby(struct file_check *in, const char *name)
{
    static const char *const around[] = {"", "/..", "/../lib", "/../lib64"};
    const struct load_path *origin = &in->load.objects.items[0]->origin;
    const char *root = origin->travels ? NULL : in->target->root, *home = origin->path;
    text_list folders = {0}, inside;
    for (size_t i = 0; i < COUNT(around); i++)
        must_push(in->scratch, &folders, around[i]);
    list_folder(in->scratch, root, home, &inside);
    for (size_t i = 0; i < min_u64(inside.count, NEARBY_LIMIT); i++)
        must_push(in->scratch, &folders, arena_printf(in->scratch, "/%s", inside.items[i]));
    vector_for_each (folder, &folders) {
        const char *path = arena_printf(in->scratch, "%s%s/%s", home, *folder, name);
        const struct elf *elf = elf_open(in->scratch, root, path, NULL);
        if (elf && architecture_of(elf) == in->load.architecture)
            return *folder;
    }
    return NULL;
}

static void report_missing(struct file_check *in, const struct missing_library *missing)
{
    const char *nearby = missing->rejected || missing - in->load.missing.items >= NEARBY_LIMIT
                             ? NULL
                             : find_nearby(in, missing->name);
    if (nearby && in->diagnosis->kind == KIND_LIBRARY && !in->load.host) {
        ADD_NOTE(
            in, "loading-program-must-find",
            "the program that loads it must find {library:file}, which is in $ORIGIN{folder:text}",
            missing->name, nearby);
        return;
    }
    const struct loaded *object = missing->needed_by;
    const struct message *why =
        missing->may_be_there ? PHRASE("library-not-in-profile", "the profile does not list")
        : missing->rejected
            ? PHRASE("library-unloadable", "cannot be loaded")
            : MESSAGE(in->scratch, "library-not-found-on",
                      "the loader cannot find on {target:message}", in->target->noun);
    const struct unpacked *package = in->checker->package;
    bool may_come = package && package->has_dependencies && !missing->rejected && !nearby;
    struct problem *problem = ADD_PROBLEM(
        in, "missing-library", missing->may_be_there || may_come ? VERDICT_UNSURE : VERDICT_FAILS,
        object->path, "needs-library", "{file=it} needs {library:file}, which {why:message}",
        subject_for(object), missing->name, why);
    problem->culprit = must(arena_strdup(in->arena, missing->name));
    const struct elf_binary *binary = object->binary;
    if (may_come)
        problem_add_evidence(in->arena, problem, package_may_bring_it());
    if (in->load.is_secure)
        explain_secure_search(in, problem);
    if (missing->rejected)
        problem_add_evidence(in->arena, problem, message_copy(in->arena, missing->rejected));
    else if (binary->runpath || binary->rpath)
        ADD_EVIDENCE(in->arena, problem, "library-search-path",
                     "its {tag:word} is {path:text}{?{unseen:flag}, where a profile does not look}",
                     binary->runpath ? "RUNPATH" : "RPATH",
                     binary->runpath ? binary->runpath : binary->rpath, missing->may_be_there);
    else if (object->needed_by && object->needed_by->binary->runpath && !in->load.musl)
        ADD_EVIDENCE(in->arena, problem, "runpath-not-inherited",
                     "the RUNPATH of {file} serves only what that file itself needs",
                     object->needed_by->path);

    const struct loaded *file = in->load.objects.items[0];
    if (missing->damaged)
        problem->remedy = PHRASE(
            "replace-damaged-library",
            "replace that file with the library itself, or remove it: the loader looks no further");
    else if (nearby && !in->load.is_secure)
        problem->remedy =
            MESSAGE(in->arena, "patch-rpath",
                    "it is close by: patchelf --force-rpath --set-rpath {rpath:text} {path:text}",
                    shell_quote(in->scratch, arena_printf(in->scratch, "$ORIGIN%s", nearby)),
                    shell_quote_path(in->scratch, file->path));
    else if (!in->load.is_secure)
        problem->remedy =
            MESSAGE(in->arena, "install-or-ship-library",
                    "install it there ({search:message}), or ship it alongside and link with "
                    "-Wl,-rpath,'$ORIGIN'",
                    remedy_find_package(in->scratch, in->target, path_base_name(missing->name)));
}

static bool is_part_of_libc(const char *name)
{
    static const char *const parts[] = {"libc.so",  "libc.musl-", "libm.so", "libpthread.so",
                                        "libdl.so", "librt.so",   "ld-",     NULL};
    return text_starts_with_any(name, parts);
}

void inspect_libraries(struct file_check *in)
{
    if (in->load.gave_up)
        add_problem(in, "not-examined", VERDICT_UNSURE,
                    PHRASE("too-many-libraries",
                           "it has too many libraries or search folders to follow them all"))
            ->remedy = PHRASE("try-on-target", "try it there under 'inquest run'");
    vector_for_each (missing, &in->load.missing)
        if (!(in->load.interpreter_fault && is_part_of_libc(missing->name)))
            report_missing(in, missing);
    vector_for_each (object, &in->load.objects) {
        if ((*object)->system || (*object)->resident)
            continue;
        vector_for_each (name, &(*object)->binary->needed) {
            const struct loaded *library = load_find(&in->load, *name);
            if (!library || library->system)
                names_add(in->arena, &in->diagnosis->least.libraries, *name);
        }
    }
}

void inspect_secure_load(struct file_check *in, const struct load *secure)
{
    vector_for_each (missing, &secure->missing) {
        if (!load_find(&in->load, missing->name))
            continue;
        struct problem *problem = ADD_PROBLEM(
            in, "missing-library", VERDICT_UNSURE, missing->needed_by->path,
            "needs-library-for-others",
            "{file=it} needs {library:file}, which the loader may not find for other users",
            subject_for(missing->needed_by), missing->name);
        problem->culprit = must(arena_strdup(in->arena, missing->name));
        explain_secure_search(in, problem);
    }
}
