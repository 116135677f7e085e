#include "tool/target/loader/file_check.h"

#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/decode/isa_sweep.h"
#include "tool/target/loader/cpu_probes.h"
#include "tool/target/loader/remedies.h"

// Code to judge: a loaded file, or a set of objects.
struct suspect {
    const char *path;
    const char *subject;           // NULL for "it"
    const struct elf *elf;         // or NULL
    const struct code_needs *code; // NULL if it was not read
    bool system;
    bool may_be_chosen; // by the files that load it
};

static unsigned level_of(const struct target_machine *target)
{
    return isa_level_reached(target->processor.features);
}

// The extensions of a function that make the verdict, where the target has `has`.
static isa_set at_issue(const struct extension_use *use, enum check_verdict verdict, isa_set has)
{
    if (verdict == VERDICT_FAILS)
        return use->needed;
    return use->needed | use->maybe_needed | (use->tested & ~has ? 0 : use->untested);
}

// NULL for one above all that are known.
static const char *known_level_name(unsigned level)
{
    return level > ISA_TOP_LEVEL ? NULL : isa_level_name(level);
}

static const struct message *try_or(struct file_check *in, const struct message *remedy)
{
    return MESSAGE(in->arena, "try-on-target-or",
                   "try it there under 'inquest run', or {remedy:message}", remedy);
}

static void report_unknown_instructions(struct file_check *in, const struct suspect *suspect)
{
    text_list functions = {0};
    size_t total = 0;
    vector_for_each (use, &suspect->code->uses)
        if ((use->needed | use->maybe_needed) & ISA_UNKNOWN && total++ < SYMBOLS_KEPT)
            must_push(in->arena, &functions, use->name);
    struct problem *problem = ADD_PROBLEM(
        in, "unknown-instructions", VERDICT_UNSURE, suspect->path, "has-unknown-instructions",
        "{file=it} has instructions that inquest does not know, as those of APX or AVX10.2 are",
        suspect->subject);
    problem->symbols = functions;
    problem->passes_loader = true;
    ADD_EVIDENCE(in->arena, problem, "instructions-are-in",
                 "that is in {functions:message}{?; {why:message}}",
                 list_symbols(in->scratch, &functions, total), NULL);
    problem->remedy =
        try_or(in, remedy_rebuild(in->arena, suspect->subject,
                                  remedy_compile_for(in->scratch, in->target, suspect->elf)));
}

static void report_instructions(struct file_check *in, const struct suspect *suspect,
                                isa_set lacking, enum check_verdict verdict)
{
    const struct code_needs *code = suspect->code;
    unsigned level = isa_level_touched(lacking);
    bool silent = lacking == ISA(LZCNT), sure = verdict == VERDICT_FAILS;
    text_list extensions = extension_names(in->arena, lacking);
    struct problem *problem =
        ADD_PROBLEM(in, silent ? "wrong-results" : "instructions", verdict, suspect->path,
                    "uses-lacking-extensions",
                    "{file=it} {?{unsure:flag}may use}{?{sure:flag}uses} {extensions:message}{? "
                    "({level:word})}, which {target:message} lacks",
                    suspect->subject ?: in->checker->file_name, !sure, sure,
                    list_extensions(in->scratch, extensions),
                    level > level_of(in->target) ? isa_level_name(level) : NULL, in->target->noun);
    problem->extensions = extensions;
    problem->lacking = lacking;
    problem->after_start = silent;
    problem->passes_loader = true;

    size_t total = 0;
    text_list members = {0};
    const struct message *why_unsure = PHRASE(
        "chosen-by-lesser-test", "the test that chooses it seems to be for a lesser extension");
    vector_for_each (use, &code->uses) {
        if (!(at_issue(use, verdict, in->target->processor.features) & lacking))
            continue;
        if ((use->needed | use->maybe_needed) & lacking)
            why_unsure =
                PHRASE("choice-not-visible", "whether that is chosen at run time cannot be seen");
        if (total++ < SYMBOLS_KEPT)
            must_push(in->arena, &problem->symbols, use->name);
        if (use->member && members.count < SYMBOLS_KEPT)
            names_add(in->arena, &members, use->member);
    }
    ADD_EVIDENCE(in->arena, problem, "instructions-are-in",
                 "that is in {functions:message}{?; {why:message}}",
                 list_symbols(in->scratch, &problem->symbols, total),
                 sure ? code->reason : why_unsure);
    if (members.count) {
        problem->culprit = members.items[0];
        ADD_EVIDENCE(in->arena, problem, "from-archive-members", "from {members:message}",
                     list_files(in->scratch, &members));
    }
    if (code->flags)
        ADD_EVIDENCE(in->arena, problem, "compiled-with-flags",
                     "{source:file} was compiled with {flags:text}", code->source, code->flags);
    if (silent)
        problem_add_evidence(
            in->arena, problem,
            PHRASE("lzcnt-runs-as-bsr",
                   "there is no signal: LZCNT runs as BSR, and silently gives wrong results"));
    problem->compile_option = remedy_compile_for(in->arena, in->target, suspect->elf);
    problem->remedy = remedy_rebuild(in->arena, suspect->subject, problem->compile_option);
    if (!sure)
        problem->remedy = try_or(in, problem->remedy);
}

static void judge_code(struct file_check *in, const struct suspect *suspect)
{
    const struct code_needs *code = suspect->code;
    isa_set has = in->target->processor.features;
    if (code->go_level > level_of(in->target)) {
        struct problem *problem =
            ADD_PROBLEM(in, "go-level", VERDICT_FAILS, suspect->path, "goamd64-too-high",
                        "{file=it} was built with GOAMD64=v{goamd64:number}, for {level:word=a "
                        "level above x86-64-v4}, and {target:message} is {has:word}",
                        suspect->subject, code->go_level, known_level_name(code->go_level),
                        in->target->noun, isa_level_name(level_of(in->target)));
        problem->remedy = MESSAGE(in->arena, "lower-goamd64", "GOAMD64=v{goamd64:number} go build",
                                  level_of(in->target));
        problem->passes_loader = true;
    }
    isa_set needed = suspect->may_be_chosen ? 0 : code->needed & ~ISA_UNKNOWN, all = 0;
    vector_for_each (use, &code->uses)
        all |= at_issue(use, VERDICT_UNSURE, has) & ~ISA_UNKNOWN;
    if (needed & ~has)
        report_instructions(in, suspect, needed & ~has, VERDICT_FAILS);
    else if (all & ~has && !suspect->system)
        report_instructions(in, suspect, all & ~has, VERDICT_UNSURE);
    if (suspect->system)
        return;
    if ((code->needed | code->maybe_needed) & ISA_UNKNOWN)
        report_unknown_instructions(in, suspect);
    in->needed |= needed;
    in->optional = (in->optional | code->chosen | all) & ~in->needed & ~ISA_UNKNOWN;
    in->level = max_u64(in->level, max_u64(isa_level_touched(needed), code->go_level));
}

static struct problem *judge_mark(struct file_check *in, const struct suspect *suspect,
                                  unsigned level)
{
    const struct code_needs *code = suspect->code;
    if (!suspect->system)
        in->level = max_u64(in->level, level);
    if (level <= level_of(in->target))
        return NULL;
    struct problem *problem =
        ADD_PROBLEM(in, "isa-level", VERDICT_FAILS, suspect->path, "marked-too-high",
                    "{file=it} is marked {level:word=a level above x86-64-v4}, and "
                    "{target:message} is {has:word}",
                    suspect->subject, known_level_name(level), in->target->noun,
                    isa_level_name(level_of(in->target)));
    problem->level = level;
    problem->mark_is_false =
        code && !((code->needed | code->maybe_needed) & ~in->target->processor.features);
    problem->has_chosen_code =
        code && isa_level_touched(code->chosen | code->needed | code->maybe_needed) >= level;
    return problem;
}

static bool reads_code(struct file_check *in, const struct architecture *architecture)
{
    bool is_x86 = architecture_is_x86(architecture);
    if (in->checker->skip_instructions)
        add_note(in, PHRASE("scan-skipped", "its instructions were not examined"));
    else if (!is_x86)
        add_problem(in, "not-examined", VERDICT_UNSURE,
                    PHRASE("scan-only-x86", "instructions are examined only for x86"))
            ->remedy = PHRASE("skip-scan", "pass --no-scan to go by the rest alone");
    else if (!isa_can_sweep())
        add_problem(in, "not-examined", VERDICT_UNSURE,
                    PHRASE("cannot-scan", "this build of inquest cannot read instructions"))
            ->remedy =
            PHRASE("scan-needs-zydis",
                   "use one that was built with Zydis, or pass --no-scan to go by the rest alone");
    return is_x86 && isa_can_sweep() && !in->checker->skip_instructions;
}

// The libraries of this machine suit its own processor. glibc's choose their code at run time.
static bool is_worth_reading(const struct file_check *in, const struct loaded *object)
{
    static const char *const glibc[] = {"libc.so.", "libm.so.", "libmvec.so.", "ld-", NULL};
    if (!object->system)
        return true;
    return (!in->target->host_processor || in->target->root) &&
           !text_starts_with_any(path_base_name(object->path), glibc);
}

static const struct code_needs *code_of(struct checker *checker, const struct elf_binary *binary)
{
    struct code_needs *code = map_get(&checker->scanned, binary->identity);
    if (!code) {
        code = must(arena_new(checker->arena, struct code_needs));
        *code = code_needs_of_binary(checker->arena, binary, checker->jobs);
        must(map_put(checker->arena, &checker->scanned, binary->identity, code));
    }
    return code;
}

static bool asks_processor(struct file_check *in, const struct elf_binary *binary)
{
    for (size_t i = 0; i < binary->symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&binary->symbols, i);
        if (symbol.section == SHN_UNDEF && symbol_tells_of_processor(symbol.name))
            return true;
    }
    return code_of(in->checker, binary)->asks;
}

// A small library may be one variant of something, where a file that needs it does the asking.
static bool may_be_chosen_by_user(struct file_check *in, const struct loaded *library,
                                  const struct code_needs *code)
{
    if (!(code->needed & ~ISA_UNKNOWN) || code->whole)
        return false;
    vector_for_each (user, &in->load.objects) {
        const struct elf_binary *binary = (*user)->binary;
        for (size_t i = 0; binary && i < binary->needed.count; i++)
            if (text_list_contains(&library->aliases, binary->needed.items[i]) &&
                asks_processor(in, binary))
                return true;
    }
    return false;
}

static void inspect_mark(struct file_check *in, const struct loaded *object,
                         const struct suspect *suspect)
{
    unsigned level = elf_marked_level(object->binary->elf);
    if (!load_glibc_since(&in->load, "2.33")) {
        if (level > level_of(in->target))
            ADD_NOTE(
                in, "mark-not-enforced",
                "{file=it} is marked {level:word=a level above x86-64-v4}, but {why:message}",
                suspect->subject, known_level_name(level),
                in->load.dynamic
                    ? PHRASE("old-glibc-ignores-mark", "only glibc 2.33 and later check that")
                    : PHRASE("static-ignores-mark", "nothing checks the mark of a static program"));
        return;
    }
    struct problem *problem = judge_mark(in, suspect, level);
    if (problem && object->needed_by) {
        ADD_EVIDENCE(in->arena, problem, "marked-library-loaded-by",
                     "{file} loads it{?{unmarked:flag}, and does not have that mark itself}",
                     object->needed_by->path,
                     elf_marked_level(object->needed_by->binary->elf) < level);
        problem->remedy = MESSAGE(in->arena, "rebuild-beside-hwcaps",
                                  "rebuild {file} with {option:message}{?; this build can stay in "
                                  "glibc-hwcaps/{level:word} beside it}",
                                  object->path, remedy_compile_for(in->scratch, in->target, NULL),
                                  known_level_name(level));
    } else if (problem && !in->checker->link_is_known) {
        infer_culprit_of_mark(in->checker, problem);
    }
}

void inspect_processor(struct file_check *in)
{
    if (!architecture_is_x86(in->load.architecture)) {
        bool has_own_code = false;
        vector_for_each (object, &in->load.objects)
            has_own_code |= (*object)->binary && !(*object)->stand_in && !(*object)->resident &&
                            is_worth_reading(in, *object);
        if (has_own_code)
            reads_code(in, in->load.architecture);
        return;
    }
    bool reads = reads_code(in, in->load.architecture);
    in->level = 1;
    vector_for_each (each, &in->load.objects) {
        const struct loaded *object = *each;
        if (!object->binary || object->stand_in || object->resident)
            continue;
        struct suspect suspect = {.path = object->path,
                                  .subject = subject_for(object),
                                  .elf = object->binary->elf,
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

static void report_bytecode(struct file_check *in, const struct object_file *objects, size_t count)
{
    for (const struct object_file *object = objects; object < objects + count; object++) {
        if (!holds_only_bytecode(object->elf))
            continue;
        ADD_PROBLEM(in, "not-examined", VERDICT_UNSURE, in->diagnosis->path, "only-lto-bytecode",
                    "{file=it} was compiled with -flto, and has no instructions until it is linked",
                    object->member)
            ->remedy = PHRASE("check-linked-program",
                              "check the linked program, or compile with -ffat-lto-objects");
        return;
    }
}

void inspect_objects(struct file_check *in, const struct object_file *objects, size_t count)
{
    if (!count || !inspect_architecture(in, objects[0].elf))
        return;
    const struct architecture *architecture = architecture_of(objects[0].elf);
    if (!architecture_is_x86(architecture)) {
        reads_code(in, architecture);
        return;
    }
    in->level = 1;
    for (const struct object_file *object = objects; object < objects + count; object++) {
        struct suspect member = {.path = in->diagnosis->path, .subject = object->member};
        struct problem *problem = judge_mark(in, &member, elf_marked_level(object->elf));
        if (problem) {
            problem->culprit = must(arena_strdup(in->arena, object->elf->path));
            problem_add_evidence(
                in->arena, problem,
                PHRASE("link-inherits-mark", "a program that links it in takes on the mark"));
            problem->remedy =
                remedy_rebuild(in->arena, NULL, remedy_compile_for(in->scratch, in->target, NULL));
        }
    }
    if (reads_code(in, architecture)) {
        struct code_needs code = code_needs_of_objects(in->arena, objects, count);
        judge_code(in, &(struct suspect){
                           .path = in->diagnosis->path, .elf = objects[0].elf, .code = &code});
        report_bytecode(in, objects, count);
    }
}
