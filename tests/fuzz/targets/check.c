// What `check` reads: programs, libraries, objects, archives, the system's files, and profiles.
#include "tool/target/loader/check.h"
#include "engine/base/writer.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/check/render.h"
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
    struct target target;
    struct error err;
    if (!target_from_options(arena, &options, &target, &err))
        return false;

    const char *why;
    struct finding *finding =
        check_file(&(struct checker){arena, &target, .jobs = 1}, subject, &why);
    use_text(why);
    if (!finding)
        return false;
    struct findings findings = {0};
    must_push(arena, &findings.files, finding);
    struct writer out = writer_to_arena(arena);
    out.escapes = true;
    findings_write_text(&out, &findings, &target, false, true);
    findings_write_json(&out, &findings, &target);
    require_harmless(out.data, out.length);
    return true;
}
