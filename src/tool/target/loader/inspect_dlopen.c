// What a program may be linked with, but dlopen refuses.
#include "tool/target/loader/file_check.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/target/loader/identify.h"

// glibc's default, and what the alignment of the program's own block can add to it.
enum { STATIC_TLS_RESERVE = 1664, STATIC_TLS_SLACK = 64, OPTIONAL_STATIC_TLS = 512 };
enum { TLS_USERS_SHOWN = 4 };

bool inspect_host(struct file_check *in, const struct load *host, const struct elf_binary *plugin)
{
    const struct loaded *program = host->objects.items[0];
    in->diagnosis->host = program->path;
    if (architecture_of(plugin->elf) == host->architecture)
        return true;
    ADD_PROBLEM(in, "wrong-architecture", VERDICT_FAILS, in->diagnosis->path,
                "host-of-other-architecture", "{plugin:message}, and {host:message}",
                identify_architecture(in->scratch, NULL, plugin->elf),
                identify_architecture(in->scratch, program->path, program->binary->elf))
        ->remedy = MESSAGE(in->arena, "get-build-for-host", "get its {arch:word} build",
                           host->architecture->name);
    return false;
}

// On x86 a file that does not say is taken to want it.
static bool wants_executable_stack(const struct elf *elf)
{
    const struct elf_segment *stack = elf_find_segment(elf, PT_GNU_STACK);
    return stack ? stack->flags & PF_X : architecture_is_x86(architecture_of(elf));
}

static bool host_has_executable_stack(const struct load *host)
{
    for (size_t i = 0; host && i < host->objects.count; i++) {
        const struct loaded *object = host->objects.items[i];
        if (object->binary && wants_executable_stack(object->binary->elf))
            return true;
    }
    return false;
}

static struct problem *report_executable_stack(struct file_check *in, const char *path,
                                               const char *subject, enum check_verdict verdict)
{
    const struct load *load = &in->load;
    struct problem *problem = diagnosis_add_problem(
        in->arena, in->diagnosis, "executable-stack", verdict, path,
        load_glibc_since(load, "2.41")
            ? MESSAGE(
                  in->arena, "needs-executable-stack",
                  "{file=it} needs an executable stack, which dlopen refuses from glibc 2.41 on",
                  subject)
            : MESSAGE(in->arena, "executable-stack-denied",
                      "{file=it} needs an executable stack, which the system would not grant",
                      subject));
    problem->remedy = PHRASE("link-noexecstack",
                             "link it with -Wl,-z,noexecstack, unless it runs code on the stack");
    return problem;
}

// Names the libraries that have drawn on the reserve, and returns how much they took.
static uint64_t explain_tls_users(struct file_check *in, struct problem *problem,
                                  const struct loaded *refused)
{
    const struct load *loads[] = {in->load.host, &in->load};
    uint64_t total = 0;
    for (size_t i = !in->load.host; i < COUNT(loads); i++) {
        vector_for_each (each, &loads[i]->objects) {
            const struct loaded *user = *each;
            bool came_late = loads[i] == &in->load ? !user->resident : user->is_opened;
            uint64_t size = came_late && user != refused && user->binary
                                ? binary_static_tls_size(user->binary)
                                : 0;
            total += size;
            if (size && problem->evidence.count < TLS_USERS_SHOWN)
                ADD_EVIDENCE(in->arena, problem, "static-tls-taken",
                             "{file} takes {size:count} byte{|s} of it", user->path, size);
        }
    }
    return total;
}

static void report_static_tls(struct file_check *in, const struct loaded *object,
                              enum check_verdict verdict)
{
    const struct elf_segment *tls = elf_find_segment(object->binary->elf, PT_TLS);
    uint64_t size = tls ? tls->memory_size : 0;
    struct problem *problem = ADD_PROBLEM(
        in, "static-tls", verdict, object->path, "needs-static-tls",
        "{file=it} needs {size:count} byte{|s} of static TLS, more than glibc has left for dlopen",
        subject_for(object), size);
    uint64_t wanted = size + explain_tls_users(in, problem, object) + OPTIONAL_STATIC_TLS;
    problem->remedy =
        MESSAGE(in->arena, "make-room-for-tls",
                "run with LD_PRELOAD={path:text}{?, or with "
                "GLIBC_TUNABLES=glibc.rtld.optional_static_tls={size:number}}; or build it without "
                "-ftls-model=initial-exec",
                shell_quote(in->scratch, object->path),
                load_glibc_since(&in->load, "2.32") ? align_up(wanted, 1024) : 0);
}

static bool is_refused(const struct file_check *in, const struct loaded *object,
                       enum complaint_kind kind)
{
    const struct loader_complaint *complaint = &in->checker->complaint;
    return complaint->kind == kind &&
           text_equal(path_base_name(complaint->object), path_base_name(object->path));
}

// Without a host it may be meant for a program that is linked with it. With one, a tunable may
// still have enlarged the reserve.
static void inspect_library(struct file_check *in, const struct loaded *object)
{
    const struct load *host = in->load.host;
    const struct message *if_linked =
        PHRASE("linked-program-starts", "a program that is linked with it still starts");
    if (is_refused(in, object, COMPLAINT_STACK) && wants_executable_stack(object->binary->elf)) {
        report_executable_stack(in, object->path, subject_for(object), VERDICT_FAILS);
        return;
    }
    if (is_refused(in, object, COMPLAINT_STATIC_TLS)) {
        report_static_tls(in, object, VERDICT_FAILS);
        return;
    }
    if (load_glibc_since(&in->load, "2.41") && wants_executable_stack(object->binary->elf) &&
        !host_has_executable_stack(host)) {
        struct problem *problem = report_executable_stack(in, object->path, subject_for(object),
                                                          host ? VERDICT_FAILS : VERDICT_UNSURE);
        if (!host)
            problem_add_evidence(in->arena, problem, if_linked);
    }
    if (in->load.musl ||
        binary_static_tls_size(object->binary) <= STATIC_TLS_RESERVE + STATIC_TLS_SLACK)
        return;
    if (host)
        report_static_tls(in, object, in->target->has_tunables ? VERDICT_UNSURE : VERDICT_FAILS);
    else
        ADD_NOTE(in, "too-much-static-tls",
                 "{file=it} has {size:count} bytes of static TLS, too many for dlopen; it must be "
                 "linked in or preloaded",
                 subject_for(object), binary_static_tls_size(object->binary));
}

void inspect_dlopen(struct file_check *in)
{
    if (in->diagnosis->kind != KIND_LIBRARY || !in->load.dynamic)
        return;
    vector_for_each (object, &in->load.objects)
        if ((*object)->binary && !(*object)->stand_in && !(*object)->resident)
            inspect_library(in, *object);
}
