// A reference that the loader bound to another module's symbol of the same name. That is also how a
// function is overridden on purpose, so the two definitions must be seen to disagree.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/value/types.h"
#include "tool/explain/bindings.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/used_globals.h"
#include "tool/support/must.h"

enum { WRITTEN_FRAMES = 6, MOST_COMPARED = 16 };

struct rival {
    struct module *module;
    struct symbol symbol;
    struct die function; // or the null die
};

struct clash_search {
    struct analysis *analysis;
    struct space *space;
    const struct stack_frame *frames[WRITTEN_FRAMES];
    uint64_t entries[WRITTEN_FRAMES]; // of their functions
    size_t frame_count, compared;
    bool takes_guesses, has_guess;
};

// Whether a caller of one could not be calling the other. Any pointer may stand for a void *.
static bool types_disagree(struct die a, struct die b)
{
    a = type_resolve(a);
    b = type_resolve(b);
    if (type_is_pointer(a) && type_is_pointer(b)) {
        a = type_resolve(die_type(a));
        b = type_resolve(die_type(b));
        bool are_records = type_is_record(a) && type_is_record(b);
        return die_exists(a) && die_exists(b) &&
               (are_records ? die_name(a) && die_name(b) && !text_equal(die_name(a), die_name(b))
                            : type_is_record(a) != type_is_record(b));
    }
    return type_kind(type_of(a)) != type_kind(type_of(b)) ||
           (type_is_record(a) && type_size(a) != type_size(b));
}

static dies parameters_of(struct arena *arena, struct die function)
{
    dies parameters = {0};
    dwarf_add_parameters(arena, function, &parameters);
    return parameters;
}

// An assembler describes a function, but not its parameters.
static bool is_described(struct die function)
{
    return die_inherited(function, DW_AT_decl_line).form;
}

enum prototype_fit { ALIKE, STANDS_IN, DISAGREES };

// A function may ignore its last arguments, and a result in a register may go unused.
static enum prototype_fit compare_prototypes(struct arena *arena, struct die meant,
                                             struct die taken)
{
    if (!is_described(meant) || !is_described(taken))
        return ALIKE;
    dies given = parameters_of(arena, meant), used = parameters_of(arena, taken);
    if (used.count > given.count)
        return DISAGREES;
    for (size_t i = 0; i < used.count; i++)
        if (types_disagree(die_type(given.items[i]), die_type(used.items[i])))
            return DISAGREES;
    struct die wanted = type_resolve(die_type(meant)), result = type_resolve(die_type(taken));
    if (!types_disagree(wanted, result))
        return used.count == given.count ? ALIKE : STANDS_IN;
    bool one_is_void = !die_exists(wanted) || !die_exists(result);
    return one_is_void && !type_is_record(wanted) && !type_is_record(result) ? STANDS_IN
                                                                             : DISAGREES;
}

static const struct message *describe(struct analysis *a, const struct rival *d)
{
    struct arena *arena = a->space->arena;
    struct source_position position = dwarf_declared_position(d->function);
    if (!is_described(d->function))
        return MESSAGE(a->arena, "definition-of-size", "{size:count} byte{|s} in {module:file}",
                       d->symbol.size, module_base_name(d->module));
    struct writer text = writer_to_arena(arena);
    dies parameters = parameters_of(arena, d->function);
    writer_printf(&text, "%s (", type_name(arena, type_of(die_type(d->function))));
    vector_for_each (parameter, &parameters)
        writer_printf(&text, "%s%s", parameter == parameters.items ? "" : ", ",
                      type_name(arena, type_of(die_type(*parameter))));
    writer_puts(&text, ")");
    return MESSAGE(
        a->arena, "definition-of-type", "`{type:name}` in {file}{?:{line}}", writer_text(&text),
        position.file ? path_base_name(position.file) : module_base_name(d->module), position.line);
}

static bool say(struct clash_search *s, struct module *user, const struct rival *meant,
                const struct rival *taken, bool is_unsure)
{
    struct analysis *a = s->analysis;
    const char *name = name_of_symbol(s->space->arena, meant->symbol.name);
    s->has_guess |= is_unsure;
    if (is_unsure && !s->takes_guesses)
        return false;
    root_cause_add(
        a,
        (struct root_cause){
            .cause = MESSAGE(a->arena, "symbol-clash",
                             "the loader bound `{symbol:name}` in {user:file} to that of "
                             "{taken:file}, not to that of {meant:file}" MAY_BE_THE_CAUSE,
                             name, module_base_name(user), module_base_name(taken->module),
                             module_base_name(meant->module), is_unsure),
            .evidence = MESSAGE(a->arena, "definitions-differ",
                                "  it got {taken:message}, instead of {meant:message}",
                                describe(a, taken), describe(a, meant)),
            .remedy = MESSAGE(a->arena, "hide-symbol",
                              "rename one `{symbol:name}`, or keep it private to its module with "
                              "`static` or -fvisibility=hidden{?, or link {library:file} with "
                              "-Wl,-Bsymbolic}",
                              name, meant->module == user ? module_base_name(user) : NULL),
            .is_unsure = is_unsure});
    return true;
}

// The module's own definition, or else that of a library which it was linked with.
static bool find_meant(struct clash_search *s, const struct bindings *all,
                       const struct binding *binding, struct rival *out)
{
    if (binding->symbol.section != SHN_UNDEF) {
        *out = (struct rival){.module = all->module, .symbol = binding->symbol};
        out->symbol.address += all->module->bias;
        return binding->symbol.binding == STB_GLOBAL;
    }
    if (binary_needs(all->binary, module_binary(s->space, binding->provider)))
        return false;
    vector_for_each (module, &s->space->modules) {
        const struct elf_binary *library = module_binary(s->space, *module);
        out->module = *module;
        if (*module != binding->provider && binary_needs(all->binary, library) &&
            binary_exports(library, binding->symbol.name))
            return module_symbol_named(*module, binding->symbol.name, &out->symbol) &&
                   out->symbol.type == STT_FUNC;
    }
    return false;
}

static bool is_running(const struct clash_search *s, uint64_t function)
{
    for (size_t i = 0; i < s->frame_count; i++)
        if (s->entries[i] == function)
            return true;
    return false;
}

// Whether a running function has gone through the binding: to call it, or for a variable's address.
static bool is_used(struct clash_search *s, const struct binding *binding)
{
    for (size_t i = 0; i < s->frame_count; i++) {
        uint64_t pc = frame_lookup_address(&s->frames[i]->frame);
        for (struct code_scan scan = code_scan_start(s->space, pc);
             code_scan_next(&scan) && scan.at <= pc;)
            if (scan.slot == binding->slot || code_scan_callee(&scan) == binding->target)
                return true;
    }
    return false;
}

// Whether a variable is where the fault was, or the faulting line has used it.
static bool is_at_fault(struct clash_search *s, uint64_t address, uint64_t size)
{
    used_globals globals = globals_in_use(s->analysis);
    vector_for_each (global, &globals)
        if (global->symbol.address == address)
            return true;
    return s->analysis->fault.has_address && s->analysis->fault.address - address < size;
}

// The global that the bypassed function would have set, and that the crash found still zero.
static bool leaves_global_unset(struct clash_search *s, const struct rival *meant)
{
    used_globals globals = globals_in_use(s->analysis);
    for (struct code_scan scan = code_scan_start(s->space, meant->symbol.address);
         globals.count && code_scan_next(&scan);)
        vector_for_each (global, &globals)
            if (scan.use == USE_WRITTEN &&
                scan.used - global->symbol.address < global->symbol.size &&
                global_is_zero(s->space, &global->symbol))
                return true;
    return false;
}

// A wrapper finds the function that it hides with dlsym, and a preloaded library means to override.
static bool overrides_on_purpose(struct clash_search *s, struct module *module)
{
    const struct elf_binary *binary = module_binary(s->space, module);
    if (module == s->space->program || !binary || bytes_contain(binary->symbols.names, "dlsym"))
        return true;
    vector_for_each (other, &s->space->modules)
        if (binary_needs(module_binary(s->space, *other), binary))
            return false;
    return true;
}

static bool are_one_source(const struct rival *a, const struct rival *b)
{
    struct source_position ours = dwarf_declared_position(a->function),
                           theirs = dwarf_declared_position(b->function);
    return ours.file && theirs.file ? text_equal(ours.file, theirs.file) && ours.line == theirs.line
                                    : a->symbol.size == b->symbol.size;
}

static bool explain_binding(struct clash_search *s, const struct bindings *all,
                            const struct binding *binding, const struct stack_frame *frame)
{
    bool is_own = binding->symbol.section != SHN_UNDEF, runs = is_running(s, binding->target);
    bool is_innermost = frame == s->frames[0];
    struct rival meant, taken = {.module = binding->provider};
    if (module_is_system(taken.module) && !is_own)
        return false;
    if ((!runs && !(is_own && is_innermost)) || !find_meant(s, all, binding, &meant) ||
        !module_symbol_at(taken.module, binding->target, &taken.symbol) ||
        taken.symbol.address != binding->target)
        return false;
    if (meant.symbol.type == STT_OBJECT)
        return (taken.symbol.size != meant.symbol.size || taken.symbol.type != STT_OBJECT) &&
               ++s->compared <= MOST_COMPARED &&
               is_at_fault(s, binding->target, meant.symbol.size) &&
               say(s, all->module, &meant, &taken, false);
    if (meant.symbol.type != STT_FUNC || ++s->compared > MOST_COMPARED)
        return false;
    meant.function = module_function_at(meant.module, meant.symbol.address);
    taken.function = module_function_at(taken.module, taken.symbol.address);
    if (are_one_source(&meant, &taken))
        return false;
    enum prototype_fit likeness =
        compare_prototypes(s->space->arena, meant.function, taken.function);
    if (!runs && leaves_global_unset(s, &meant))
        return say(s, all->module, &meant, &taken, !is_used(s, binding));
    if (likeness != DISAGREES && meant.symbol.binding == STB_WEAK) // it is there to be overridden
        return false;
    if (likeness != ALIKE)
        return (runs || is_used(s, binding)) &&
               say(s, all->module, &meant, &taken, !runs || likeness == STANDS_IN);
    return runs && !module_is_system(meant.module) && !overrides_on_purpose(s, taken.module) &&
           say(s, all->module, &meant, &taken, true);
}

static bool is_first_in_module(const struct clash_search *s, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (s->frames[i]->place->module == s->frames[index]->place->module)
            return false;
    return true;
}

static bool explain_module(struct clash_search *s, struct module *module,
                           const struct stack_frame *frame)
{
    struct bindings all = bindings_of(s->space, module);
    for (struct binding binding; bindings_next(&all, &binding);)
        if (explain_binding(s, &all, &binding, frame))
            return true;
    return false;
}

static bool explain_frames(struct clash_search *s)
{
    for (size_t i = 0; i < s->frame_count; i++) {
        struct module *module = s->frames[i]->place->module;
        struct module *inner = i ? s->frames[i - 1]->place->module : NULL;
        // A library that left by a tail call has no frame, but the call to it shows.
        struct module *called =
            i ? space_module_at(s->space, callee_before(s->space, s->frames[i]->frame.pc)) : NULL;
        // Nothing comes before the program's own definitions.
        bool may_clash =
            module != s->space->program ? is_first_in_module(s, i) : inner && inner != module;
        if ((called && called != inner && called != module && !module_is_system(called) &&
             explain_module(s, called, s->frames[i])) ||
            (may_clash && explain_module(s, module, s->frames[i])))
            return true;
    }
    return false;
}

static void explain_symbol_clash(struct analysis *a)
{
    struct clash_search s = {.analysis = a, .space = a->space};
    if (!root_cause_is_wanted(a) || count_own_modules(a->space) < 2)
        return;
    s.frame_count = written_frames(a, s.frames, WRITTEN_FRAMES);
    for (size_t i = 0; i < s.frame_count; i++) {
        const struct place *place = s.frames[i]->place;
        struct symbol symbol;
        s.entries[i] = !place->entry && module_symbol_at(place->module, place->address, &symbol)
                           ? symbol.address
                           : place->entry;
    }
    // Where all is bound at the start, an unused clash may come before the one that did the harm.
    if (!explain_frames(&s) && s.has_guess) {
        s.takes_guesses = true;
        s.compared = 0;
        explain_frames(&s);
    }
}

const struct explainer symbol_clash_explainer = {.order = 160, .explain = explain_symbol_clash};
