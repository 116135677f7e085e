// What `check` reads: programs, scripts, libraries, objects, packages, the system's files, and
// profiles. And the output in which `run` looks for a failed dlopen.
#include "tool/target/loader/check.h"
#include "engine/base/writer.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/commands/check/answer.h"
#include "tool/control/supervise/last_words.h"
#include "tool/support/must.h"
#include "tool/target/loader/package.h"

// CPUID is slow in a virtual machine, and the host's answer would differ from machine to machine.
WRAPPER(isa_set, isa_of_host, void)
{
    return (isa_set){0};
}

static bool unpack(struct arena *arena, const char *name, struct bytes file)
{
    struct package_budget budget = {.entries = PACKAGE_ENTRY_LIMIT - 100,
                                    .bytes = ((uint64_t)PACKAGE_GIB_LIMIT << 30) - (1 << 20)};
    struct unpacked package = {.depth = 1, .budget = &budget};
    message_list gaps = {0};
    bool has_files = package_unpack(arena, &package, name, file, &gaps);
    package_remove(&package);
    vector_for_each (gap, &gaps)
        use_text(message_text(arena, *gap));
    return has_files;
}

// The first byte of each piece chooses its stream and its size.
static void read_as_output(struct bytes file)
{
    const struct failure_names failures[] = {{.file = "a.so", .detail = "cannot open"},
                                             {.other_file = "tool"}};
    struct last_words words = {0};
    for (struct cursor c = cursor_over(bytes_clip(file, 0, PAGE)); cursor_left(&c);) {
        uint8_t first = *c.pos;
        last_words_read(&words, failures, COUNT(failures), first % 3 + 1,
                        cursor_bytes(&c, min_u64(first + 1, cursor_left(&c))));
    }
    last_words_finish(&words, failures, COUNT(failures));
}

bool fuzz_check(const struct input *input, const char *subject)
{
    static const char *const processors[] = {"x86-64-v2", "haswell", NULL};
    static const char *const glibcs[] = {NULL, "2.17", NULL};
    struct arena *arena = input->arena;
    if (package_has_magic(files_bytes(subject)))
        return unpack(arena, subject, files_bytes(subject));
    if (!elf_has_magic(files_bytes(subject)))
        read_as_output(files_bytes(subject));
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
