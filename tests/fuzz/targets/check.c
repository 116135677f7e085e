// What `check` reads: programs, libraries, objects, archives, the system's files, and profiles.
#include "tool/target/loader/check.h"
#include "engine/base/writer.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/check/answer.h"
#include "tool/support/must.h"

// CPUID is slow in a virtual machine, and the host's answer would differ from machine to machine.
WRAPPER(isa_set, isa_of_host, void)
{
    return (isa_set){0};
}

bool fuzz_check(const struct input *input, const char *subject)
{
    static const char *const processors[] = {"x86-64-v2", "haswell", NULL};
    static const char *const glibcs[] = {NULL, "2.17", NULL};
    struct arena *arena = input->arena;
    struct target_options options = {
        .profile = files_real_path("profile.txt"),
        .cpu = processors[input_choice(input, 0, COUNT(processors))],
        .glibc = glibcs[input_choice(input, 1, COUNT(glibcs))],
        .root = input_choice(input, 2, 2) ? "/proc/self/fdinfo" : NULL, // any folder will do
    };
    struct target_machine target;
    struct error err;
    if (!target_from_options(arena, &options, &target, &err))
        return false;

    const struct message *why;
    struct diagnosis *diagnosis =
        check_file(&(struct checker){.arena = arena, .target = &target, .jobs = 1}, subject, &why);
    use_text(message_text(arena, why));
    if (!diagnosis)
        return false;
    struct check_results results = {0};
    must_push(arena, &results.files, diagnosis);
    struct writer out = writer_to_arena(arena);
    out.escapes = true;
    struct check_answer answer = check_answer_of(arena, &target, results);
    check_answer.view(&(struct document){.form = &text_form, .out = &out, .arena = arena}, &answer);
    fields_put(&(struct json){.out = &out}, NULL, check_answer.shape, &answer);
    require_harmless(out.data, out.length);
    return true;
}
