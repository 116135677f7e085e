#include "tool/explain/used_globals.h"

#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/label.h"
#include "engine/module/names.h"
#include "engine/module/owner.h"
#include "engine/unwind/variable.h"
#include "tool/explain/bad_value.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/root_cause.h"
#include "tool/support/must.h"

enum { WRITTEN_FRAMES = 3, RECENT_USES = 32, SHORTLY_BEFORE = 64, ACCESSOR_BYTES = 512 };

struct use_search {
    struct space *space;
    const struct stack_frame *written;
    used_globals found;
};

bool global_symbol_at(struct space *space, uint64_t address, struct used_global *out)
{
    static const char *const made_up[] = {"_ZGV", "_ZT", "__dso_handle", NULL};
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    *out = (struct used_global){.module = space_module_at(space, address)};
    return out->module && mapping && mapping->access & (MAY_WRITE | ACCESS_UNKNOWN) &&
           !module_is_system(out->module) && module_symbol_at(out->module, address, &out->symbol) &&
           out->symbol.type == STT_OBJECT && !text_starts_with_any(out->symbol.name, made_up);
}

const char *global_name(struct arena *arena, const struct used_global *global)
{
    return label_of_name(arena, name_of_symbol(arena, global->symbol.name), LABEL_SHORT);
}

bool global_is_zero(struct space *space, const struct symbol *symbol)
{
    static const uint8_t zeros[PAGE];
    uint8_t bytes[PAGE];
    size_t size = min_u64(symbol->size, sizeof bytes);
    return memory_read(&space->memory, symbol->address, bytes, size) &&
           memcmp(bytes, zeros, size) == 0;
}

static void add(struct use_search *s, uint64_t address, bool is_unsure)
{
    struct used_global global;
    if (!global_symbol_at(s->space, address, &global))
        return;
    vector_for_each (known, &s->found)
        if (known->symbol.address == global.symbol.address) {
            known->is_unsure &= is_unsure;
            return;
        }
    global.frame = s->written;
    global.is_unsure = is_unsure;
    must_push(s->space->arena, &s->found, global);
}

static void add_arguments(struct use_search *s, const struct stack_frame *frame)
{
    vector_for_each (call, &frame->place->calls) {
        dies parameters = {0};
        if (call->scope_count && !module_is_system(frame->place->module))
            dwarf_add_parameters(s->space->arena, call->scopes[0], &parameters);
        vector_for_each (die, &parameters) {
            struct variable variable;
            uint64_t value;
            if (!type_is_pointer(type_resolve(die_type(*die))))
                continue;
            variable_locate(&variable, s->space, frame, *die);
            if (memory_read_uint(&variable.memory, 0, s->space->arch->word_size, &value))
                add(s, value, false);
        }
    }
}

static bool share_a_line(const struct place *a, const struct place *b)
{
    vector_for_each (ours, &a->calls)
        for (size_t i = 0; b && i < b->calls.count; i++) {
            const struct source_call *theirs = &b->calls.items[i];
            if (ours->position.line == theirs->position.line &&
                text_equal(ours->function, theirs->function) && call_is_written(a, ours))
                return true;
        }
    return false;
}

// A function with a static variable mostly hands it out, as a singleton's does.
static void add_statics_of(struct use_search *s, uint64_t function)
{
    struct used_global global;
    struct code_scan scan = code_scan_start(s->space, function);
    while (scan.end - scan.start <= ACCESSOR_BYTES && code_scan_next(&scan))
        if (scan.use == USE_TAKEN && global_symbol_at(s->space, scan.used, &global) &&
            text_starts_with(global.symbol.name, "_ZZ"))
            add(s, scan.used, false);
}

static void add_line(struct use_search *s, const struct stack_frame *frame)
{
    struct recent_use {
        uint64_t at, address, callee;
    } recent[RECENT_USES];
    size_t count = 0;
    uint64_t pc = frame_lookup_address(&frame->frame), value;
    struct used_global global;
    for (struct code_scan scan = code_scan_start(s->space, pc);
         code_scan_next(&scan) && scan.at <= pc;) {
        uint64_t callee = scan.at + scan.instruction.length <= pc ? code_scan_callee(&scan) : 0;
        const struct module *module = space_module_at(s->space, callee);
        callee = module && !module_is_system(module) ? callee : 0;
        if (callee || (scan.use != USE_NONE && global_symbol_at(s->space, scan.used, &global)))
            recent[count++ % RECENT_USES] =
                (struct recent_use){.at = scan.at, .address = scan.used, .callee = callee};
    }
    bool has_lines = frame_written_call(frame)->position.line;
    for (size_t i = count; i-- > count - min_u64(count, RECENT_USES);) {
        const struct recent_use *use = &recent[i % RECENT_USES];
        if (has_lines ? !share_a_line(frame->place, space_place(s->space, use->at))
                      : pc - use->at > SHORTLY_BEFORE)
            continue;
        add(s, use->address, !has_lines);
        if (has_lines && use->callee)
            add_statics_of(s, use->callee);
    }
    for (unsigned i = 0; !has_lines && i < s->space->arch->register_count; i++)
        if (!(frame->frame.clobbered >> i & 1) && registers_get(&frame->frame.registers, i, &value))
            add(s, value, true);
}

// A container's code reaches its nodes by loops, through which no value can be followed back.
static bool is_in_standard_library(const struct analysis *analysis,
                                   const struct stack_frame *written)
{
    for (const struct stack_frame *frame = analysis_fault_frame(analysis); frame != written->caller;
         frame = frame->caller)
        for (size_t i = 0; frame->place && i < frame->place->calls.count; i++) {
            const struct source_call *call = &frame->place->calls.items[i];
            if (call_is_written(frame->place, call))
                break;
            if (place_call_owner(frame->place, call) == OWNER_STANDARD ||
                text_starts_with(call->function, "std::"))
                return true;
        }
    return false;
}

// Where the code does not show which variable was NULL or empty, the source may have.
static const char *null_named_on_line(const struct message *summary)
{
    enum { POINTER_ARGUMENT = 3 };
    return message_is(summary, "null-access") || message_is(summary, "empty-access")
               ? summary->args[POINTER_ARGUMENT].text
               : NULL;
}

// A line may use a global and die of something else.
static void doubt_bystanders(struct analysis *analysis, const struct stack_frame *innermost,
                             used_globals *globals)
{
    struct bad_value value;
    if (!bad_value_trace(analysis, &value))
        return;
    struct named_pointer named = bad_value_name(analysis);
    const char *name = named.name ?: null_named_on_line(analysis->process->crash->summary);
    uint64_t home = named.is_in_memory ? named.lvalue.object.address : 0;
    bool is_plain_variable = named.lvalue.path && named.lvalue.path->kind == STEP_VARIABLE;
    used_globals sure = {0}, unsure = {0};
    vector_for_each (global, globals) {
        uint64_t start = global->symbol.address, size = global->symbol.size;
        bool is_source = home - start < size ||
                         text_equal(name, global_name(analysis->space->arena, global)) ||
                         value.access.pointer - start < size;
        vector_for_each (load, &value.loads)
            is_source |= (load->address ?: load->pointer) - start < size;
        // A caller's line has read this very pointer, and handed it down.
        uint64_t word;
        is_source |= is_plain_variable && global->frame != innermost &&
                     size == analysis->space->arch->word_size &&
                     space_read_word(analysis->space, start, &word) &&
                     word == value.guesses.items[0];
        global->is_unsure |= !is_source;
        used_globals *list = global->is_unsure ? &unsure : &sure;
        must_push(analysis->space->arena, list, *global);
    }
    vector_for_each (global, &unsure)
        must_push(analysis->space->arena, &sure, *global);
    *globals = sure;
}

used_globals globals_in_use(struct analysis *analysis)
{
    const struct stack_frame *written[WRITTEN_FRAMES], *frame = analysis_fault_frame(analysis);
    struct use_search s = {.space = analysis->space};
    for (size_t i = 0, count = written_frames(analysis, written, COUNT(written)); i < count; i++) {
        s.written = written[i];
        for (; frame != written[i]->caller; frame = frame->caller)
            if (frame->place && frame->frame.trust != TRUST_SCAN)
                add_arguments(&s, frame);
        add_line(&s, written[i]);
    }
    if (s.found.count && !is_in_standard_library(analysis, written[0]))
        doubt_bystanders(analysis, written[0], &s.found);
    return s.found;
}
