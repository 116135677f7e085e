#include "tool/target/loader/inspection.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/binfmt.h"
#include "tool/target/loader/remedies.h"
#include "tool/target/loader/system_files.h"

#include <unistd.h>

enum { NEARBY_LIMIT = 128 }; // of the folders to look in, and of the libraries to look for

static const char secure_search[] = "it gains privileges, so the loader ignores LD_LIBRARY_PATH, "
                                    "and $ORIGIN outside the system's folders";
static const char secure_remedy[] =
    "install the library in a folder of the system's, or link with an absolute -Wl,-rpath";

bool inspect_architecture(struct inspection *in, const struct elf *elf)
{
    const struct architecture *machine = in->target->processor.architecture;
    const char *name = in->finding->least.arch = architecture_name_of(in->arena, elf);
    if (architecture_runs(machine, architecture_of(elf)))
        return true;
    const struct target *target = in->target;
    const char *emulator = target->host_processor && target->host_kernel
                               ? binfmt_interpreter_for(in->scratch, elf->bytes)
                               : NULL;
    struct problem *problem = add_problem(
        in, "wrong-architecture", emulator ? VERDICT_UNSURE : VERDICT_FAILS, in->finding->path,
        "it is for %s, and %s is %s", name, target->noun, machine->name);
    if (emulator)
        problem_add_evidence(in->arena, problem, "binfmt_misc hands it to %s, which may run it",
                             emulator);
    problem->remedy = arena_printf(in->arena, "get its %s build, or make one with %s-gcc",
                                   machine->name, machine->triplet);
    return false;
}

static void report_other_libc(struct inspection *in)
{
    bool musl = in->load.musl;
    struct problem *problem = add_problem(
        in, "wrong-libc", VERDICT_FAILS, in->finding->path, "it is linked with %s, and %s has %s",
        musl ? "musl" : "glibc", in->target->noun, musl ? "glibc" : "musl");
    problem_add_evidence(in->arena, problem,
                         "its interpreter %s is missing; a shell says \"not found\"",
                         in->load.interpreter);
    problem->remedy =
        musl ? "install musl there (apt install musl), or link it with -static"
             : "build it with musl (musl-gcc, or in an alpine container), or link it with -static";
}

static void inspect_interpreter(struct inspection *in, const struct loaded *file)
{
    const struct load *load = &in->load;
    const struct target *target = in->target;
    const char *musl = musl_loader_path(in->scratch, load->architecture);
    const char *usual = load->musl ? musl : load->architecture->glibc_loader;
    const char *other = load->musl ? load->architecture->glibc_loader : musl;
    bool has_usual = target_has_interpreter(target, usual);
    if (!has_usual && target_has_interpreter(target, other)) {
        report_other_libc(in);
        return;
    }
    if (in->finding->kind == KIND_LIBRARY && (has_usual || !file->binary->needed.count))
        return;
    bool unseen = target->profile &&
                  (target->profile->cut_short || !text_starts_with(load->interpreter, "/lib"));
    struct problem *problem =
        add_problem(in, "missing-interpreter", unseen ? VERDICT_UNSURE : VERDICT_FAILS, file->path,
                    "its interpreter %s %s", load->interpreter,
                    unseen ? "is not among those in the profile" : load->interpreter_fault);
    problem->culprit = must(arena_strdup(in->arena, load->interpreter));
    problem_add_evidence(in->arena, problem,
                         "when a shell says \"not found\", that is the file it means");
    if (has_usual)
        problem->remedy = arena_printf(in->arena, "patchelf --set-interpreter %s %s", usual,
                                       shell_quote_path(in->scratch, file->path));
    else if (load->architecture != target->processor.architecture && !load->musl)
        problem->remedy = arena_printf(
            in->arena, "install the 32-bit C library (apt install libc6-i386), or build it for %s",
            target->processor.architecture->name);
    else
        problem->remedy = arena_printf(in->arena, "install %s there, or link it with -static",
                                       load->musl ? "musl" : "glibc");
}

static void inspect_kernel(struct inspection *in, const struct loaded *object)
{
    const struct target *target = in->target;
    const char *least = elf_least_kernel(in->arena, object->binary->elf),
               **known = &in->finding->least.kernel;
    if (least && !object->system && (!*known || strverscmp(least, *known) > 0))
        *known = least;
    if (!least || !target->kernel || strverscmp(target->kernel, least) >= 0)
        return;
    bool ignored = target->host_kernel && load_glibc_since(&in->load, "2.36");
    struct problem *problem =
        add_problem(in, "kernel-too-old", ignored ? VERDICT_UNSURE : VERDICT_FAILS, object->path,
                    "%s needs Linux %s, and %s has %s", subject_for(object), least, target->noun,
                    target->kernel);
    if (ignored)
        problem_add_evidence(in->arena, problem,
                             "this glibc starts it anyway, but system calls may be missing");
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

static void inspect_page_size(struct inspection *in, const struct loaded *object)
{
    unsigned long long size = in->target->page_size;
    if (!size || suits_page_size(object->binary->elf, size))
        return;
    add_problem(in, "page-size", VERDICT_FAILS, object->path,
                "%s is laid out for smaller pages than the %llu KiB of %s", subject_for(object),
                size >> 10, in->target->noun)
        ->remedy = arena_printf(in->arena, "link it with -Wl,-z,max-page-size=%llu", size);
}

// On x86 a file that does not say is taken to want it.
static bool wants_executable_stack(const struct elf *elf)
{
    const struct elf_segment *stack = elf_find_segment(elf, PT_GNU_STACK);
    return stack ? stack->flags & PF_X : architecture_is_x86(architecture_of(elf));
}

static void inspect_stack(struct inspection *in, const struct loaded *object)
{
    if (in->finding->kind != KIND_LIBRARY || !load_glibc_since(&in->load, "2.41") ||
        !wants_executable_stack(object->binary->elf))
        return;
    struct problem *problem =
        add_problem(in, "executable-stack", VERDICT_UNSURE, object->path,
                    "%s needs an executable stack, which dlopen refuses from glibc 2.41 on",
                    subject_for(object));
    problem_add_evidence(in->arena, problem, "a program that is linked with it still starts");
    problem->remedy = "link it with -Wl,-z,noexecstack, unless it runs code on the stack";
}

void inspect_platform(struct inspection *in)
{
    const struct loaded *file = in->load.objects.items[0];
    if (file->binary->interpreter && in->finding->kind == KIND_PROGRAM)
        in->finding->least.interpreter = must(arena_strdup(in->arena, file->binary->interpreter));
    if (in->load.interpreter_fault)
        inspect_interpreter(in, file);
    vector_for_each (object, &in->load.objects) {
        if (!(*object)->stand_in && (*object)->binary) {
            if (*object == file || !(*object)->system)
                inspect_kernel(in, *object);
            inspect_page_size(in, *object);
            inspect_stack(in, *object);
        }
    }
}

// The folder of a file of that name in or around the file's own, or NULL.
static const char *find_nearby(struct inspection *in, const char *name)
{
    static const char *const around[] = {"", "/..", "/../lib", "/../lib64"};
    const struct place *origin = &in->load.objects.items[0]->origin;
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

static void report_missing(struct inspection *in, const struct missing_library *missing)
{
    const char *nearby = missing->rejected || missing - in->load.missing.items >= NEARBY_LIMIT
                             ? NULL
                             : find_nearby(in, missing->name);
    if (nearby && in->finding->kind == KIND_LIBRARY) {
        add_note(in, "the program that loads it must find %s, which is in $ORIGIN%s", missing->name,
                 nearby);
        return;
    }
    const struct loaded *object = missing->needed_by;
    struct problem *problem =
        add_problem(in, "missing-library", missing->may_be_there ? VERDICT_UNSURE : VERDICT_FAILS,
                    object->path, "%s needs %s, which %s", subject_for(object), missing->name,
                    missing->may_be_there ? "the profile does not list"
                    : missing->rejected   ? "cannot be loaded"
                                        : arena_printf(in->scratch, "the loader cannot find on %s",
                                                       in->target->noun));
    problem->culprit = must(arena_strdup(in->arena, missing->name));
    const struct binary *binary = object->binary;
    if (in->load.is_secure)
        problem_add_evidence(in->arena, problem, "%s", secure_search);
    if (missing->rejected)
        problem_add_evidence(in->arena, problem, "%s", missing->rejected);
    else if (binary->runpath || binary->rpath)
        problem_add_evidence(in->arena, problem, "its %s is %s%s",
                             binary->runpath ? "RUNPATH" : "RPATH",
                             binary->runpath ? binary->runpath : binary->rpath,
                             missing->may_be_there ? ", where a profile does not look" : "");
    else if (object->needed_by && object->needed_by->binary->runpath && !in->load.musl)
        problem_add_evidence(in->arena, problem,
                             "the RUNPATH of %s serves only what that file itself needs",
                             object->needed_by->path);

    const struct loaded *file = in->load.objects.items[0];
    if (missing->damaged)
        problem->remedy = "replace that file with the library itself, or remove it: the loader "
                          "looks no further";
    else if (in->load.is_secure)
        problem->remedy = secure_remedy;
    else if (nearby)
        problem->remedy =
            arena_printf(in->arena, "it is close by: patchelf --force-rpath --set-rpath %s %s",
                         shell_quote(in->scratch, arena_printf(in->scratch, "$ORIGIN%s", nearby)),
                         shell_quote_path(in->scratch, file->path));
    else
        problem->remedy = arena_printf(
            in->arena,
            "install it there (%s), or ship it alongside and link with -Wl,-rpath,'$ORIGIN'",
            remedy_find_package(in->scratch, in->target, path_base_name(missing->name)));
}

static bool is_part_of_libc(const char *name)
{
    static const char *const parts[] = {"libc.so",  "libc.musl-", "libm.so", "libpthread.so",
                                        "libdl.so", "librt.so",   "ld-",     NULL};
    return text_starts_with_any(name, parts);
}

void inspect_libraries(struct inspection *in)
{
    if (in->load.gave_up)
        add_problem(in, "not-examined", VERDICT_UNSURE, in->finding->path,
                    "it has too many libraries or search folders to follow them all")
            ->remedy = "try it there under 'inquest run'";
    vector_for_each (missing, &in->load.missing)
        if (!(in->load.interpreter_fault && is_part_of_libc(missing->name)))
            report_missing(in, missing);
    vector_for_each (object, &in->load.objects) {
        if ((*object)->system)
            continue;
        vector_for_each (name, &(*object)->binary->needed) {
            const struct loaded *library = load_find(&in->load, *name);
            if (!library || library->system)
                names_add(in->arena, &in->finding->least.libraries, *name);
        }
    }
}

void inspect_secure_load(struct inspection *in, const struct load *secure)
{
    vector_for_each (missing, &secure->missing) {
        if (!load_find(&in->load, missing->name))
            continue;
        struct problem *problem =
            add_problem(in, "missing-library", VERDICT_UNSURE, missing->needed_by->path,
                        "%s needs %s, which the loader may not find for other users",
                        subject_for(missing->needed_by), missing->name);
        problem->culprit = must(arena_strdup(in->arena, missing->name));
        problem_add_evidence(in->arena, problem, "%s", secure_search);
        problem->remedy = secure_remedy;
    }
}
