#include "engine/jit/jit.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/jit/announced.h"
#include "engine/jit/rules.h"
#include "engine/jit/tags.h"
#include "engine/unwind/guess.h"

struct jit {
    struct code_source source;
    struct space *space;
    struct announcements announcements;
    struct map code_by_address, stack_maps_by_module;
};

static bool is_file_code(const struct space *space, uint64_t address)
{
    const struct module *module = space_module_at(space, address);
    if (!module || !module->headers)
        return module != NULL;
    const struct elf_segment *segment =
        elf_load_segment_at(module->headers, address - module->bias);
    return segment && segment->flags & PF_X;
}

static struct announced_code *code_at(struct jit *jit, uint64_t address)
{
    struct announced_code *code = map_get(&jit->code_by_address, address);
    if (code || is_file_code(jit->space, address) || !address)
        return code;
    if ((code = announced_code_at(&jit->announcements, address)))
        map_put(jit->space->arena, &jit->code_by_address, address, code);
    return code;
}

struct function_bounds jit_function_at(struct jit *jit, uint64_t address)
{
    const struct announced_code *code = code_at(jit, address);
    if (code && !code->object)
        return (struct function_bounds){
            .start = code->start, .end = code->end, .cookie = code->cookie, .name = code->name};
    struct module *module = code ? code->object : space_module_at(jit->space, address);
    struct symbol symbol = {0};
    struct cfi_row row;
    uint64_t bias, cookie = code ? code->cookie : 0;
    if (module && module_symbol_at(module, address, &symbol) && symbol.size)
        return (struct function_bounds){.start = symbol.address,
                                        .end = symbol.address + symbol.size,
                                        .cookie = cookie,
                                        .name = symbol.name};
    if (module && module_cfi_row(module, address, &row, &bias))
        return (struct function_bounds){
            .start = row.function_start + bias, .end = row.function_end + bias, .cookie = cookie};
    return (struct function_bounds){
        .start = symbol.address, .end = 0, .cookie = cookie, .name = symbol.name};
}

static bool find(struct code_source *self, uint64_t address)
{
    return code_at(CONTAINER_OF(self, struct jit, source), address) != NULL;
}

static enum stop_reason step_by_prologue(struct jit *jit, struct frame *frame, struct frame *caller)
{
    struct space *space = jit->space;
    uint64_t start = jit_function_at(jit, frame_lookup_address(frame)).start;
    struct cfi_row row;
    if (!start ||
        !rules_from_prologue(space->arch, &space->memory, start, frame->pc,
                             space->options.instruction, &row) ||
        walk_step_by_row(space->arch, &space->memory, &row, frame, caller) != STOP_NOT_YET)
        return STOP_NO_RULES;
    uint64_t pc = caller->pc & space->code_address_mask;
    caller->trust = row.cfa.number == space->arch->fp ? TRUST_FRAME_POINTER : TRUST_PROLOGUE;
    return space_is_executable(space, pc) || code_at(jit, pc - 1) ? STOP_NOT_YET : STOP_NO_RULES;
}

static enum stop_reason step(struct code_source *self, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller)
{
    struct jit *jit = CONTAINER_OF(self, struct jit, source);
    uint64_t address = frame_lookup_address(frame), bias;
    struct announced_code *code = code_at(jit, address);
    struct cfi_row row;
    if (code && (code->object ? module_cfi_row(code->object, address, &row, &bias)
                              : cfi_find_row(&code->rules, address, &row)))
        return walk_step_by_row(jit->space->arch, &jit->space->memory, &row, frame, caller);
    return step_by_prologue(jit, frame, caller);
}

static unsigned line_at(const struct announced_code *code, uint64_t address)
{
    unsigned line = 0;
    for (struct cursor c = cursor_over(code->lines);
         cursor_left(&c) && cursor_u32(&c) <= address - code->start;)
        line = cursor_u32(&c);
    return line;
}

static void name(struct code_source *self, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out)
{
    struct jit *jit = CONTAINER_OF(self, struct jit, source);
    uint64_t address = frame_lookup_address(frame);
    const struct announced_code *code = code_at(jit, address);
    if (!code || code->object)
        return;
    struct source_frame call = {
        .function = code->name,
        .runtime = jit_runtime_of(jit, frame),
        .file = code->file,
        .line = line_at(code, address),
    };
    jit_add_arguments(jit, frame, &call);
    vector_push(jit->space->arena, out, call);
}

struct jit *jit_of(struct space *space, uint64_t registry)
{
    vector_for_each (source, &space->sources)
        if ((*source)->find == find)
            return CONTAINER_OF(*source, struct jit, source);
    struct jit *jit = arena_new(space->arena, struct jit);
    if (!jit ||
        (registry && !vector_push(space->arena, &jit->announcements.registries, registry)) ||
        !vector_push(space->arena, &space->sources, NULL))
        return NULL;
    jit->source = (struct code_source){.find = find, .step = step, .name = name};
    jit->space = jit->announcements.space = space;
    struct code_source **sources = space->sources.items;
    memmove(sources + 1, sources, (space->sources.count - 1) * sizeof *sources);
    sources[0] = &jit->source;
    return jit;
}

void jit_find_place(struct jit *jit, struct stack_frame *frame)
{
    uint64_t address = frame_lookup_address(&frame->frame);
    const struct announced_code *code =
        frame->frame.source == &jit->source ? code_at(jit, address) : NULL;
    if (code && code->object)
        frame->place = module_place(code->object, address);
}

// In a library the functions' addresses are right only in the process's copy of the section.
static const stack_maps *stack_maps_of(struct jit *jit, struct module *module)
{
    struct space *space = jit->space;
    stack_maps *maps = map_get(&jit->stack_maps_by_module, (uintptr_t)module);
    if (maps || !(maps = arena_new(space->arena, stack_maps)))
        return maps;
    map_put(space->arena, &jit->stack_maps_by_module, (uintptr_t)module, maps);
    const struct elf *file = module_file(module);
    const struct elf_section *section = file ? elf_find_section(file, ".llvm_stackmaps") : NULL;
    if (!section)
        return maps;
    bool is_loaded = section->flags & SHF_ALLOC;
    struct registry_span span = {section->address + module->bias, section->size};
    struct bytes bytes = is_loaded
                             ? announced_bytes(space, span, PHRASE("stack-map", "a stack map"))
                             : elf_section_bytes(file, section);
    if (!stack_maps_read(space->arena, bytes, is_loaded ? 0 : module->bias, maps))
        SPACE_NOTE(space, "stack-map-damaged",
                   "a stack map of {file} is damaged, or not of version 3",
                   path_base_name(module->path));
    return maps;
}

struct source_argument jit_argument(struct jit *jit, const char *name, size_t index,
                                    const uint64_t *word)
{
    struct space *space = jit->space;
    struct source_argument argument = {name ? name : arena_printf(space->arena, "arg%zu", index)};
    if (word) {
        argument.value =
            tags_spell(space->arena, &space->memory, announced_runtime(&jit->announcements), *word);
        argument.has_word = true;
        argument.word = *word;
    }
    return argument;
}

void jit_add_arguments(struct jit *jit, const struct frame *frame, struct source_frame *out)
{
    struct space *space = jit->space;
    uint64_t address = frame_lookup_address(frame);
    const struct announced_code *code = code_at(jit, address);
    struct module *module = space_module_at(space, address);
    const stack_maps *maps = code ? &code->stack_maps : module ? stack_maps_of(jit, module) : NULL;
    if (!maps || !maps->count || !frame->registers.known)
        return;
    const struct registry_runtime *runtime = announced_runtime(&jit->announcements);
    struct stack_map_query query = {.memory = &space->memory,
                                    .frame = frame,
                                    .function = jit_function_at(jit, address).start,
                                    .save_area_id = runtime->save_area_id,
                                    .save_area_mask = runtime->save_area_mask};
    struct stack_map_word words[STACK_MAP_WORD_LIMIT];
    space->read_stale = false;
    size_t count = stack_maps_words(maps, &query, words);
    bool is_uncertain = space->read_stale || frame->trust == TRUST_SCAN;
    for (size_t i = 0; i < count; i++) {
        struct source_argument argument =
            jit_argument(jit, NULL, i, words[i].is_known ? &words[i].value : NULL);
        argument.uncertain = argument.value && is_uncertain;
        vector_push(space->arena, &out->args, argument);
    }
}

const char *jit_runtime_of(struct jit *jit, const struct frame *frame)
{
    if (frame->source != &jit->source)
        return NULL;
    const char *name = announced_runtime(&jit->announcements)->name;
    return *name ? name : NULL;
}
