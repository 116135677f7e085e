// One library, runtime or global that the process has twice, each copy with a state of its own. Two
// copies often live side by side, so the crash must be seen to involve both.
#include "engine/base/text.h"
#include "engine/module/variables.h"
#include "tool/explain/bindings.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/used_globals.h"

#include <ctype.h>

enum { SEARCHED_FRAMES = 32, SAMPLED_SYMBOLS = 64, OBJECT_WORDS = 4 };

// Those that allow only one of their kind in a process, under whatever name.
static const struct runtime_family {
    const char *stems, *symbol;
} families[] = {
    {"gomp omp iomp", "GOMP_parallel"},
    {"python", "Py_Initialize"},
    {"stdc++ c++abi", "__cxa_throw"},
};

// "ssl" of libssl.so.3, libssl3.so and libssl-6a1e5fb2.so.1.1.
static const char *stem_of(struct arena *arena, const struct module *module)
{
    const char *name = module_base_name(module);
    name += strncmp(name, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    size_t size = strcspn(name, ".");
    const char *dash = memrchr(name, '-', size);
    if (dash && dash + 1 + strspn(dash + 1, "0123456789abcdef") == name + size)
        size = (size_t)(dash - name);
    while (size && isdigit((uint8_t)name[size - 1]))
        size--;
    return arena_strndup(arena, name, size) ?: "";
}

static const struct runtime_family *family_of(const char *stem)
{
    for (size_t i = 0; i < COUNT(families); i++)
        if (*stem && word_is_listed(stem, families[i].stems))
            return &families[i];
    return NULL;
}

static bool shares_most_functions(const struct elf_binary *one, const struct elf_binary *other)
{
    size_t tried = 0, shared = 0;
    for (size_t i = one ? one->symbols.count : 0; i-- > 0 && tried < SAMPLED_SYMBOLS;) {
        struct symbol symbol = elf_symbol_at(&one->symbols, i);
        if (symbol.section == SHN_UNDEF || symbol.type != STT_FUNC || symbol.binding != STB_GLOBAL)
            continue;
        tried++;
        shared += binary_exports(other, symbol.name);
    }
    return shared * 2 > tried;
}

static struct module *other_copy(struct space *space, struct module *module)
{
    const char *stem = stem_of(space->arena, module);
    const struct runtime_family *family = family_of(stem);
    if (!family && !text_starts_with(module_base_name(module), "lib"))
        return NULL; // plugins share their names and their functions
    vector_for_each (other, &space->modules) {
        const char *others = *other == module ? "" : stem_of(space->arena, *other);
        if (!*others || (!text_equal(stem, others) && (!family || family != family_of(others))))
            continue;
        const struct elf_binary *ours = module_binary(space, module);
        const struct elf_binary *theirs = module_binary(space, *other);
        if (binary_needs(ours, theirs) || binary_needs(theirs, ours)) // one stands in front
            continue;
        if (family ? binary_exports(ours, family->symbol) && binary_exports(theirs, family->symbol)
                   : shares_most_functions(ours, theirs))
            return *other;
    }
    return NULL;
}

// Whether a register leads to the other copy's data, or to an object that begins with a pointer
// there.
static bool holds_object_of(struct space *space, const struct stack_frame *frame,
                            const struct module *other)
{
    const struct arch *arch = space->arch;
    uint64_t value, member;
    for (unsigned i = 0; i < arch->register_count; i++) {
        if (i == arch->pc || i == arch->sp || frame->frame.clobbered >> i & 1 ||
            !registers_get(&frame->frame.registers, i, &value))
            continue;
        if (space_module_at(space, value) == other)
            return true;
        bool is_heap = !space_module_at(space, value) &&
                       snapshot_mapping_at(space->snapshot, value) !=
                           snapshot_mapping_at(space->snapshot, frame->frame.cfa);
        for (uint64_t k = 0; is_heap && k < OBJECT_WORDS; k++)
            if (space_read_word(space, value + k * arch->word_size, &member) &&
                space_module_at(space, member) == other)
                return true;
    }
    return false;
}

// How the crash in one copy involves the other, or NULL.
static const struct message *link_between(struct analysis *a, const struct stack_frame *frame,
                                          struct module *other, bool *is_unsure)
{
    struct module *module = frame->place->module;
    const struct elf_binary *binary = module_binary(a->space, other);
    const struct stack_frame *outer = frame;
    while (outer && outer->place && outer->place->module == module)
        outer = outer->caller;
    *is_unsure = false;
    if (outer && outer->place && outer->place->module == other)
        return PHRASE("copy-called-copy", "the second called into the first");
    *is_unsure = true;
    if (holds_object_of(a->space, frame, other))
        return PHRASE("object-of-other-copy", "the first holds data of the second");
    if (module_is_system(module) && family_of(stem_of(a->space->arena, module)) != families)
        return NULL; // any C++ library may bring its own runtime
    for (int depth = 0; outer && depth < SEARCHED_FRAMES; depth++, outer = outer->caller)
        if (outer->place && !module_is_system(outer->place->module) &&
            binary_needs(module_binary(a->space, outer->place->module), binary))
            return MESSAGE(a->arena, "caller-uses-other-copy",
                           "{caller:file}, on the stack, was linked with the second",
                           module_base_name(outer->place->module));
    return family_of(stem_of(a->space->arena, module))
               ? PHRASE("runtime-allows-one", "that runtime allows only one of itself in a process")
               : NULL;
}

static void explain_library(struct analysis *a, const struct stack_frame *frame)
{
    struct module *module = frame->place->module, *other = other_copy(a->space, module);
    bool is_unsure;
    const struct message *link = other ? link_between(a, frame, other, &is_unsure) : NULL;
    if (!link)
        return;
    bool has_same_name = text_equal(module_base_name(module), module_base_name(other));
    root_cause_add(
        a, (struct root_cause){
               .cause = MESSAGE(a->arena, "library-loaded-twice",
                                "one library is loaded twice, as {first:file} and "
                                "{second:file}" MAY_BE_THE_CAUSE,
                                has_same_name ? module->path : module_base_name(module),
                                has_same_name ? other->path : module_base_name(other), is_unsure),
               .evidence = MESSAGE(a->arena, "copies-meet",
                                   "  the crash is in the first, and {link:message}", link),
               .remedy = PHRASE("use-one-copy", "build all of the program against one copy; "
                                                "LD_DEBUG=files shows who asks for each"),
               .is_unsure = is_unsure});
}

static bool starts_as_zero(struct module *module, uint64_t address)
{
    const struct elf *file = module_file(module);
    return file && !elf_bytes_at(file, address - module->bias).size;
}

// Two files may each have a static variable of one name. A copy comes from the same line, or
// without debug info, comes with the same function.
static bool is_copy(const struct used_global *global, struct module *other, uint64_t address)
{
    struct source_position ours = variable_declared_at(global->module, global->symbol.address);
    struct source_position theirs = variable_declared_at(other, address);
    if (ours.file && theirs.file)
        return ours.line == theirs.line &&
               text_equal(path_base_name(ours.file), path_base_name(theirs.file));
    const char *function = global->frame->place->symbol;
    return function && global->frame->place->module == global->module &&
           module_own_symbol(other, SHT_SYMTAB, function);
}

static bool explain_global(struct analysis *a, const struct used_global *global)
{
    struct space *space = a->space;
    if (!starts_as_zero(global->module, global->symbol.address) ||
        !global_is_zero(space, &global->symbol))
        return false;
    vector_for_each (module, &space->modules) {
        struct symbol copy = global->symbol;
        if (*module == global->module || module_is_system(*module))
            continue;
        copy.address = module_own_symbol(*module, SHT_SYMTAB, copy.name);
        if (!copy.address || !starts_as_zero(*module, copy.address) ||
            !memory_read(&space->memory, copy.address, &(uint8_t){0}, 1) ||
            global_is_zero(space, &copy) || !is_copy(global, *module, copy.address))
            continue;
        const char *name = global_name(space->arena, global);
        bool has_same_name =
            text_equal(module_base_name(*module), module_base_name(global->module));
        root_cause_add(
            a,
            (struct root_cause){
                .cause = MESSAGE(
                    a->arena, "global-has-two-copies",
                    "`{global:variable}` exists twice: the copy in {unset:file} is "
                    "not set, though that in {set:file} is" MAY_BE_THE_CAUSE,
                    name, has_same_name ? global->module->path : module_base_name(global->module),
                    has_same_name ? (*module)->path : module_base_name(*module), global->is_unsure),
                .remedy = MESSAGE(a->arena, "share-one-global",
                                  "define `{global:variable}` in one shared library that both "
                                  "use, with default visibility; or set it up in each",
                                  name),
                .is_unsure = global->is_unsure});
        return true;
    }
    return false;
}

static void explain_two_copies(struct analysis *a)
{
    const struct stack_frame *frame = analysis_fault_frame(a);
    if (!root_cause_is_wanted(a))
        return;
    enum crash_kind kind = a->process->crash->kind;
    bool may_be_unset = kind == CRASH_NULL_DEREFERENCE || kind == CRASH_ARITHMETIC ||
                        kind == CRASH_BAD_JUMP || kind == CRASH_ASSERTION;
    used_globals globals =
        may_be_unset && count_own_modules(a->space) > 1 ? globals_in_use(a) : (used_globals){0};
    vector_for_each (global, &globals)
        if (explain_global(a, global))
            return;
    // The crash belongs to the innermost module that is not the C library.
    for (int depth = 0; frame && depth < SEARCHED_FRAMES; depth++, frame = frame->caller)
        if (frame->place && !text_starts_with(module_base_name(frame->place->module), "libc.so")) {
            explain_library(a, frame);
            return;
        }
}

const struct explainer two_copies_explainer = {.order = 120, .explain = explain_two_copies};
