#include "tool/target/managed/mono/mono.h"

#include "engine/base/text.h"
#include "engine/unwind/walk.h"
#include "tool/support/must.h"
#include "tool/target/managed/mono/aot.h"
#include "tool/target/managed/mono/arguments.h"
#include "tool/target/managed/mono/loaded.h"
#include "tool/target/managed/mono/redirect.h"

static const char root_accessor[] = "mono_get_root_domain";

struct mono_source {
    struct code_source source;
    struct mono mono;
    struct map sites; // by address
};

// What is the same for every frame at one address.
struct site {
    struct code code;
    struct cfi_row rules;
    bool has_rules, is_described;
    struct method method;
    struct source_frame call;
};

static struct mono_source *source_of(struct code_source *source)
{
    return CONTAINER_OF(source, struct mono_source, source);
}

static bool is_generated(struct space *space, uint64_t address)
{
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    return mapping && !mapping->path && space_is_executable(space, address);
}

static bool find(struct code_source *source, uint64_t address)
{
    struct mono *mono = &source_of(source)->mono;
    struct site site = {0};
    bool is_ours = space_module_at(mono->space, address) ? aot_find(mono, address, &site.code)
                                                         : jit_find(mono, address, &site.code);
    if (!is_ours && is_generated(mono->space, address))
        SPACE_NOTE(
            mono->space, "mono-code-unlisted",
            "Mono's tables do not list the code at {address}, so frames may be missing after it",
            address);
    if (!is_ours)
        return false;
    site.has_rules = code_unwind_row(mono->space->arch, &site.code, address, &site.rules);
    if (!site.has_rules && !site.code.aot_module)
        SPACE_NOTE(
            mono->space, "mono-no-unwind-rules",
            "Mono has no unwind rules for the code at {address}, so frames may be missing after it",
            address);
    struct site *kept = must(arena_copy(mono->arena, &site, sizeof site));
    return must(map_put(mono->arena, &source_of(source)->sites, address, kept));
}

static bool suffices(struct code_source *source, uint64_t address)
{
    const struct site *site = map_get(&source_of(source)->sites, address);
    return site && site->has_rules;
}

static enum stop_reason step(struct code_source *source, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller)
{
    struct space *space = source_of(source)->mono.space;
    const struct site *site = map_get(&source_of(source)->sites, frame_lookup_address(frame));
    if (!site || !site->has_rules)
        return STOP_NO_RULES;
    enum stop_reason stop =
        walk_step_by_row(space->arch, &space->memory, &site->rules, frame, caller);
    caller->trust = TRUST_RUNTIME;
    return stop;
}

static const char *trampoline_name(struct mono *mono, uint64_t info)
{
    uint64_t text = mono_word(mono, mono_word(mono, info) + 2 * mono->word);
    const char *name = assembly_string(mono, NULL, text);
    return name ? arena_printf(mono->arena, "(trampoline) %s", name) : "(trampoline)";
}

// The image's tables say the most, then the runtime, then the image's symbols.
static const char *identify(struct mono *mono, struct site *site, uint64_t address)
{
    const struct code *code = &site->code;
    struct method loaded;
    struct symbol symbol;
    type_budget_renew(mono);
    if (code->info && mono_is_trampoline(mono, code->info))
        return trampoline_name(mono, code->info);
    if (code->image && !aot_method(mono, code->image, code->index, &site->method))
        site->method = (struct method){0};
    type_budget_renew(mono);
    if (!site->method.name && loaded_method(mono, mono_word(mono, code->info), &loaded))
        site->method = loaded;
    if (!site->method.name && code->aot_module &&
        module_symbol_at(code->aot_module, address, &symbol))
        return symbol.name;
    return method_full_name(mono->arena, &site->method);
}

static bool names_a_function(const struct elf *file)
{
    struct elf_symbols symbols = elf_symbols_of(file, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.type == STT_FUNC && symbol.size)
            return true;
    }
    return false;
}

static void explain_missing_symbols(struct mono *mono, struct module *module)
{
    if (module->file_state != FILE_FOUND || names_a_function(module->file))
        return;
    const struct message *why =
        elf_find_section(module->file, ".symtab")
            ? PHRASE("aot-symbols-not-written",
                     "mono --aot ran without write-symbols, or they were stripped")
            : PHRASE("aot-symbols-stripped", "it was stripped after mono --aot wrote them");
    space_advise(
        mono->space,
        MESSAGE(mono->arena, "aot-no-symbols", "{file} has no symbols: {why:message}",
                path_base_name(module->path), why),
        PHRASE("write-aot-symbols",
               "only other tools need them; for those, use --aot=write-symbols and do not strip"));
}

// The class library is left out: its lines are seldom wanted, and are not the user's to build.
static void explain_missing_lines(struct mono *mono, const struct assembly *assembly)
{
    if (assembly->lacks_lines && assembly->path[0] == '/' &&
        !text_contains(assembly->path, "/lib/mono/"))
        space_advise(mono->space,
                     MESSAGE(mono->arena, "no-managed-lines", "no lines for {file}",
                             path_base_name(assembly->path)),
                     PHRASE("add-managed-lines", "put its .mdb or portable .pdb beside it (mcs "
                                                 "-debug or csc -debug:portable writes one)"));
}

static void describe(struct mono *mono, struct site *site, uint64_t address)
{
    const struct method *method = &site->method;
    uint32_t il_offset;
    site->is_described = true;
    site->call =
        (struct source_frame){.function = identify(mono, site, address), .runtime = "mono"};
    if (method->row &&
        sequence_points_find(site->code.points, address - site->code.start, &il_offset)) {
        struct source_line line = assembly_line(mono, method->assembly, method->row, il_offset);
        site->call.file = line.file;
        site->call.line = line.line;
        site->call.column = line.column;
        uint32_t last = sequence_points_last_covered(site->code.points, il_offset);
        site->call.line_uncertain =
            assembly_line(mono, method->assembly, method->row, last).line != line.line;
    }
    if (!site->call.function && method->assembly && !method->assembly->bytes.size)
        site->call.file = method->assembly->path;
    else if (!site->call.function && !site->code.aot_module)
        SPACE_NOTE(mono->space, "mono-method-damaged",
                   "Mono's record of the method at {address} is damaged", site->code.start);
}

static void name(struct code_source *source, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out)
{
    struct mono *mono = &source_of(source)->mono;
    const struct snapshot *snapshot = mono->space->snapshot;
    struct site *site = map_get(&source_of(source)->sites, frame_lookup_address(frame));
    if (!site)
        return;
    if (!site->is_described)
        describe(mono, site, frame_lookup_address(frame));
    struct source_frame call = site->call;
    if (site->method.row && site->code.start)
        arguments_add(mono, &site->code, &site->method, frame, &call);
    must_push(mono->arena, out, call);

    // After a crash, only what is on the crashed stack is worth the user's trouble.
    if (snapshot->fault.signal && thread != snapshot->threads.items)
        return;
    if (site->code.aot_module)
        explain_missing_symbols(mono, site->code.aot_module);
    if (site->method.row)
        explain_missing_lines(mono, site->method.assembly);
}

static void correct(struct code_source *source, const struct thread_state *thread,
                    const struct frame *frame, struct frame *caller)
{
    redirect_undo(&source_of(source)->mono, thread, frame, caller);
}

static bool mono_is_likely(const struct snapshot *snapshot)
{
    vector_for_each (mapping, &snapshot->mappings)
        if (text_contains(mapping->path, "/libmonosgen") ||
            text_contains(mapping->path, "/libmonob") ||
            (text_ends_with(mapping->path, "/mscorlib.dll") &&
             text_contains(mapping->path, "/mono/")))
            return true;
    return false;
}

// Most processes run no Mono, and must not pay for opening all of their files.
static struct module *find_runtime(struct space *space)
{
    vector_for_each (module, &space->modules)
        if ((*module == space->program ||
             text_starts_with(path_base_name((*module)->path), "libmono")) &&
            module_own_symbol(*module, SHT_DYNSYM, root_accessor))
            return *module;
    struct symbol symbol;
    if (mono_is_likely(space->snapshot))
        vector_for_each (module, &space->modules)
            if (module_symbol_named(*module, root_accessor, &symbol))
                return *module;
    return NULL;
}

void mono_read_tables(const struct snapshot *snapshot)
{
    if (!mono_is_likely(snapshot))
        return;
    SCRATCH_ARENA(scratch);
    struct space *space = space_open(&scratch, snapshot, &(struct space_options){0});
    struct module *module = space ? find_runtime(space) : NULL;
    if (module)
        mono_touch_tables(space, module);
}

void mono_add_source(struct space *space, const struct managed_options *options)
{
    struct module *module = find_runtime(space);
    if (!module && !mono_is_likely(space->snapshot))
        return;
    struct mono_source *self = must(arena_new(space->arena, struct mono_source));
    const struct message *problem =
        module ? mono_open(&self->mono, space, module)
               : PHRASE("mono-no-exports",
                        "no file that could be read exports the runtime's functions");
    if (problem) {
        SPACE_NOTE(space, "mono-not-read", "Mono's managed frames are not shown: {problem:message}",
                   problem);
        return;
    }
    if (mono_uint(&self->mono, module_own_symbol(module, SHT_DYNSYM, "mono_use_interpreter"), 4))
        space_note(space, PHRASE("mono-interpreter",
                                 "the methods that Mono's interpreter is running are not shown"));
    self->source = (struct code_source){
        .find = find, .suffices = suffices, .step = step, .name = name, .correct = correct};
    must_push(space->arena, &space->sources, &self->source);
}
