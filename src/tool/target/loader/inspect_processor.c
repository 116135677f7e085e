#include "tool/target/loader/inspection.h"

#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/decode/isa_sweep.h"
#include "tool/target/loader/askers.h"
#include "tool/target/loader/remedies.h"

// Code to judge: a loaded file, or a set of objects.
struct suspect {
    const char *path, *subject;
    const struct elf *elf;         // or NULL
    const struct code_needs *code; // NULL if it was not read
    bool system;
    bool may_be_chosen; // by the files that load it
};

static unsigned level_of(const struct target *target)
{
    return isa_level_reached(target->processor.features);
}

// The extensions of a function that make the verdict, where the target has `has`.
static isa_set at_issue(const struct holder *holder, enum verdict verdict, isa_set has)
{
    if (verdict == VERDICT_FAILS)
        return holder->needed;
    return holder->needed | holder->doubtful | (holder->tested & ~has ? 0 : holder->untested);
}

static void report_unknown_instructions(struct inspection *in, const struct suspect *suspect)
{
    text_list functions = {0};
    size_t total = 0;
    vector_for_each (holder, &suspect->code->holders)
        if ((holder->needed | holder->doubtful) & ISA_UNKNOWN && total++ < SYMBOLS_KEPT)
            must_push(in->arena, &functions, holder->name);
    struct problem *problem = add_problem(
        in, "unknown-instructions", VERDICT_UNSURE, suspect->path,
        "%s has instructions that inquest does not know, as those of APX or AVX10.2 are",
        suspect->subject);
    problem->symbols = functions;
    problem->passes_loader = true;
    problem_add_evidence(in->arena, problem, "that is in %s",
                         symbols_text(in->scratch, &functions, total));
    problem->remedy =
        arena_printf(in->arena, "try it there under 'inquest run', or rebuild %s with %s",
                     suspect->subject, remedy_compile_for(in->scratch, in->target, suspect->elf));
}

static void report_instructions(struct inspection *in, const struct suspect *suspect,
                                isa_set lacking, enum verdict verdict)
{
    const struct code_needs *code = suspect->code;
    unsigned level = isa_level_touched(lacking);
    bool silent = lacking == ISA(LZCNT), sure = verdict == VERDICT_FAILS;
    struct problem *problem = add_problem(
        in, silent ? "wrong-results" : "instructions", verdict, suspect->path,
        "%s %s %s%s, which %s lacks", suspect->subject, sure ? "uses" : "may use",
        isa_set_text(in->scratch, lacking),
        level > level_of(in->target) ? arena_printf(in->scratch, " (%s)", isa_level_name(level))
                                     : "",
        in->target->noun);
    problem->lacking = lacking;
    problem->starts_anyway = silent;
    problem->passes_loader = true;

    size_t total = 0;
    text_list members = {0};
    const char *doubt = "the test that chooses it seems to be for a lesser extension";
    vector_for_each (holder, &code->holders) {
        if (!(at_issue(holder, verdict, in->target->processor.features) & lacking))
            continue;
        if ((holder->needed | holder->doubtful) & lacking)
            doubt = "whether that is chosen at run time cannot be seen";
        if (total++ < SYMBOLS_KEPT)
            must_push(in->arena, &problem->symbols, holder->name);
        if (holder->member && members.count < SYMBOLS_KEPT)
            names_add(in->arena, &members, holder->member);
    }
    problem_add_evidence(in->arena, problem, "that is in %s; %s",
                         symbols_text(in->scratch, &problem->symbols, total),
                         sure ? code->reason : doubt);
    if (members.count) {
        problem->culprit = members.items[0];
        problem_add_evidence(in->arena, problem, "from %s",
                             names_text(in->scratch, &members, members.count));
    }
    if (code->flags)
        problem_add_evidence(in->arena, problem, "%s was compiled with %s", code->source,
                             code->flags);
    if (silent)
        problem_add_evidence(
            in->arena, problem,
            "there is no signal: LZCNT runs as BSR, and silently gives wrong results");
    problem->remedy = arena_printf(in->arena, "rebuild %s with %s", suspect->subject,
                                   remedy_compile_for(in->scratch, in->target, suspect->elf));
    if (!sure)
        problem->remedy =
            arena_printf(in->arena, "try it there under 'inquest run', or %s", problem->remedy);
}

static void judge_code(struct inspection *in, const struct suspect *suspect)
{
    const struct code_needs *code = suspect->code;
    isa_set has = in->target->processor.features;
    if (code->go_level > level_of(in->target)) {
        struct problem *problem = add_problem(
            in, "go-level", VERDICT_FAILS, suspect->path,
            "%s was built with GOAMD64=v%u, for %s, and %s is %s", suspect->subject, code->go_level,
            isa_level_name(code->go_level), in->target->noun, isa_level_name(level_of(in->target)));
        problem->remedy = arena_printf(in->arena, "GOAMD64=v%u go build", level_of(in->target));
        problem->passes_loader = true;
    }
    isa_set needed = suspect->may_be_chosen ? 0 : code->needed & ~ISA_UNKNOWN, all = 0;
    vector_for_each (holder, &code->holders)
        all |= at_issue(holder, VERDICT_UNSURE, has) & ~ISA_UNKNOWN;
    if (needed & ~has)
        report_instructions(in, suspect, needed & ~has, VERDICT_FAILS);
    else if (all & ~has && !suspect->system)
        report_instructions(in, suspect, all & ~has, VERDICT_UNSURE);
    if (suspect->system)
        return;
    if ((code->needed | code->doubtful) & ISA_UNKNOWN)
        report_unknown_instructions(in, suspect);
    struct least_machine *least = &in->finding->least;
    least->features |= needed;
    least->optional = (least->optional | code->chosen | all) & ~least->features & ~ISA_UNKNOWN;
    least->level = max_u64(least->level, max_u64(isa_level_touched(needed), code->go_level));
}

static struct problem *judge_mark(struct inspection *in, const struct suspect *suspect,
                                  unsigned level)
{
    const struct code_needs *code = suspect->code;
    if (!suspect->system)
        in->finding->least.level = max_u64(in->finding->least.level, level);
    if (level <= level_of(in->target))
        return NULL;
    struct problem *problem =
        add_problem(in, "isa-level", VERDICT_FAILS, suspect->path, "%s is marked %s, and %s is %s",
                    suspect->subject, isa_level_name(level), in->target->noun,
                    isa_level_name(level_of(in->target)));
    problem->level = level;
    problem->mark_is_false =
        code && !((code->needed | code->doubtful) & ~in->target->processor.features);
    problem->has_chosen_code =
        code && isa_level_touched(code->chosen | code->needed | code->doubtful) >= level;
    return problem;
}

static bool reads_code(struct inspection *in)
{
    if (in->checker->skip_instructions)
        add_note(in, "its instructions were not examined");
    else if (!isa_can_sweep() && level_of(in->target) < ISA_TOP_LEVEL)
        add_problem(in, "not-examined", VERDICT_UNSURE, in->finding->path,
                    "this build of inquest cannot read instructions")
            ->remedy =
            "use one that was built with Zydis, or pass --no-scan to go by the rest alone";
    else if (!isa_can_sweep())
        add_note(in, "its instructions were not examined, as this build of inquest has no Zydis");
    return isa_can_sweep() && !in->checker->skip_instructions;
}

// The libraries of this machine suit its own processor. glibc's choose their code at run time.
static bool is_worth_reading(const struct inspection *in, const struct loaded *object)
{
    static const char *const glibc[] = {"libc.so.", "libm.so.", "libmvec.so.", "ld-", NULL};
    if (!object->system)
        return true;
    return (!in->target->host_processor || in->target->root) &&
           !text_starts_with_any(path_base_name(object->path), glibc);
}

static const struct code_needs *code_of(struct checker *checker, const struct binary *binary)
{
    struct code_needs *code = map_get(&checker->scanned, binary->identity);
    if (!code) {
        code = must(arena_new(checker->arena, struct code_needs));
        *code = code_needs_of_binary(checker->arena, binary, checker->jobs);
        must(map_put(checker->arena, &checker->scanned, binary->identity, code));
    }
    return code;
}

static bool asks_processor(struct inspection *in, const struct binary *binary)
{
    for (size_t i = 0; i < binary->symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&binary->symbols, i);
        if (symbol.section == SHN_UNDEF && symbol_tells_of_processor(symbol.name))
            return true;
    }
    return code_of(in->checker, binary)->asks;
}

// A small library may be one variant of something, where a file that needs it does the asking.
static bool may_be_chosen_by_user(struct inspection *in, const struct loaded *library,
                                  const struct code_needs *code)
{
    if (!(code->needed & ~ISA_UNKNOWN) || code->whole)
        return false;
    vector_for_each (user, &in->load.objects) {
        const struct binary *binary = (*user)->binary;
        for (size_t i = 0; binary && i < binary->needed.count; i++)
            if (names_contain(&library->aliases, binary->needed.items[i]) &&
                asks_processor(in, binary))
                return true;
    }
    return false;
}

static void inspect_mark(struct inspection *in, const struct loaded *object,
                         const struct suspect *suspect)
{
    unsigned level = elf_marked_level(object->binary->elf);
    if (!load_glibc_since(&in->load, "2.33")) {
        if (level > level_of(in->target))
            add_note(in, "%s is marked %s, but %s", suspect->subject, isa_level_name(level),
                     in->load.dynamic ? "only glibc 2.33 and later check that"
                                      : "nothing checks the mark of a static program");
        return;
    }
    struct problem *problem = judge_mark(in, suspect, level);
    if (problem && object->needed_by) {
        problem_add_evidence(in->arena, problem, "%s loads it%s", object->needed_by->path,
                             elf_marked_level(object->needed_by->binary->elf) < level
                                 ? ", and does not have that mark itself"
                                 : "");
        problem->remedy = arena_printf(
            in->arena, "rebuild %s with %s; this build can stay in glibc-hwcaps/%s beside it",
            object->path, remedy_compile_for(in->scratch, in->target, NULL), isa_level_name(level));
    } else if (problem && !in->checker->link_is_known) {
        infer_culprit_of_mark(in->checker, problem);
    }
}

void inspect_processor(struct inspection *in)
{
    if (!architecture_is_x86(in->load.architecture)) {
        add_note(in, "instructions are examined only for x86");
        return;
    }
    bool reads = reads_code(in);
    in->finding->least.level = 1;
    vector_for_each (each, &in->load.objects) {
        const struct loaded *object = *each;
        if (!object->binary || object->stand_in)
            continue;
        struct suspect suspect = {object->path, subject_for(object), object->binary->elf,
                                  .system = object->system};
        if (reads && is_worth_reading(in, object)) {
            suspect.code = code_of(in->checker, object->binary);
            suspect.may_be_chosen = may_be_chosen_by_user(in, object, suspect.code);
        }
        inspect_mark(in, object, &suspect);
        if (suspect.code)
            judge_code(in, &suspect);
    }
}

static bool holds_only_bytecode(const struct elf *elf)
{
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++)
        if (text_equal(elf_symbol_at(&symbols, i).name, "__gnu_lto_slim"))
            return true;
    return false;
}

static void report_bytecode(struct inspection *in, const struct object_file *objects, size_t count)
{
    for (const struct object_file *object = objects; object < objects + count; object++) {
        if (!holds_only_bytecode(object->elf))
            continue;
        add_problem(in, "not-examined", VERDICT_UNSURE, in->finding->path,
                    "%s was compiled with -flto, and has no instructions until it is linked",
                    object->member ? object->member : "it")
            ->remedy = "check the linked program, or compile with -ffat-lto-objects";
        return;
    }
}

void inspect_objects(struct inspection *in, const struct object_file *objects, size_t count)
{
    if (!count || !inspect_architecture(in, objects[0].elf) ||
        !architecture_is_x86(architecture_of(objects[0].elf)))
        return;
    in->finding->least.level = 1;
    for (const struct object_file *object = objects; object < objects + count; object++) {
        struct suspect member = {in->finding->path, object->member ? object->member : "it"};
        struct problem *problem = judge_mark(in, &member, elf_marked_level(object->elf));
        if (problem) {
            problem->culprit = must(arena_strdup(in->arena, object->elf->path));
            problem_add_evidence(in->arena, problem,
                                 "a program that links it in takes on the mark");
            problem->remedy = arena_printf(in->arena, "rebuild it with %s",
                                           remedy_compile_for(in->scratch, in->target, NULL));
        }
    }
    if (reads_code(in)) {
        struct code_needs code = code_needs_of_objects(in->arena, objects, count);
        judge_code(in, &(struct suspect){in->finding->path, "it", objects[0].elf, &code});
        report_bytecode(in, objects, count);
    }
}
