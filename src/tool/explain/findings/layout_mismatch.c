// A struct that two parts of the program lay out differently, because they were compiled from other
// versions of its header or with other options. The debug info of each says how.
#include "engine/base/text.h"
#include "engine/dwarf/type.h"
#include "engine/module/names.h"
#include "engine/value/lookup.h"
#include "engine/value/types.h"
#include "tool/explain/bad_value.h"
#include "tool/explain/code_scan.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"
#include "tool/support/must.h"

enum {
    WRITTEN_FRAMES = 5,
    USING_FRAMES = 3,
    MOST_TYPES = 24,
    TYPE_STEPS = 16,
    MOST_NESTING = 4,
    MOST_PAIRS = 1 << 20,
    RECENT_CALLS = 6,
    CALLED_UNIT_BYTES = 512 << 10, // no frame needs these units, so they must be cheap to read
    CALLED_FILE_BYTES = 4 << 20,
};

struct unit_side {
    struct module *module;
    struct dwarf_unit *unit;
    const struct stack_frame *frame; // NULL for a function that has returned
};

struct mismatch_search {
    struct analysis *analysis;
    struct space *space;
    struct unit_side user, peer;
    dies types; // that the user's frame works with
    bool is_explained;
};

struct layout_difference {
    const char *member;      // the first that lies elsewhere; or NULL
    uint64_t ours, theirs;   // its offsets
    const char *lone_member; // the first that only one has; or NULL
    bool is_lone_ours;
    size_t pairs; // of members, that were compared
};

static const struct dwarf_member *member_like(const struct dwarf_record *record,
                                              const struct dwarf_member *wanted)
{
    vector_for_each (member, &record->members)
        if (wanted->is_base ? member->is_base && text_equal(die_name(type_resolve(member->type)),
                                                            die_name(type_resolve(wanted->type)))
                            : text_equal(member->name, wanted->name))
            return member;
    return NULL;
}

static bool is_defined_record(struct die type)
{
    return type_is_record(type) && !type_is_declaration(type);
}

static void compare(struct die ours, struct die theirs, uint64_t base, int nesting,
                    struct layout_difference *out)
{
    const struct dwarf_record *a = dwarf_record_of(ours), *b = dwarf_record_of(theirs);
    if ((out->pairs += 1 + a->members.count * b->members.count) > MOST_PAIRS)
        return;
    vector_for_each (member, &a->members) {
        const struct dwarf_member *twin = member_like(b, member);
        if (!twin && member->name && !out->lone_member && !strchr(member->name, '.') &&
            !strchr(member->name, '$')) { // compilers name the vtable's pointer differently
            out->lone_member = member->name;
            out->is_lone_ours = true;
        }
        if (!twin || member->is_virtual || out->member)
            continue;
        struct die inner = type_resolve(member->type), other = type_resolve(twin->type);
        if (member->offset != twin->offset && member->name && !member->bit_size) {
            out->member = member->name;
            out->ours = base + member->offset;
            out->theirs = base + twin->offset;
        } else if (nesting < MOST_NESTING && is_defined_record(inner) && is_defined_record(other) &&
                   !type_is_standard(inner)) {
            compare(inner, other, base + member->offset, nesting + 1, out);
        }
    }
    vector_for_each (member, &b->members)
        if (!out->lone_member && member->name && !strpbrk(member->name, ".$") &&
            !member_like(a, member))
            out->lone_member = member->name;
}

static const char *name_of_record(struct arena *arena, struct die declared)
{
    struct die type = type_resolve(declared);
    return die_name(type) ? name_in_scope_of(arena, type, die_name(type)) : die_name(declared);
}

// Follows pointers and qualifiers to a struct, or to the typedef that names one. Else null.
static struct die record_behind(struct die type)
{
    struct die named = {0};
    for (int steps = 0; steps < TYPE_STEPS && die_exists(type); steps++, type = die_type(type)) {
        if (type_is_record(type))
            return !is_defined_record(type_resolve(type)) ? (struct die){0}
                   : die_name(type_resolve(type))         ? type_resolve(type)
                                                          : named;
        named = die_tag(type) == DW_TAG_typedef ? type : (struct die){0};
        if (die_tag(type) == DW_TAG_subroutine_type)
            break;
    }
    return (struct die){0};
}

static void add_type(struct mismatch_search *s, struct die type, bool with_members)
{
    type = record_behind(type);
    vector_for_each (known, &s->types)
        if (die_same(*known, type))
            return;
    if (!die_exists(type) || s->types.count == MOST_TYPES || !die_name(type) ||
        die_name(type)[0] == '_')
        return;
    must_push(s->space->arena, &s->types, type);
    const struct dwarf_record *record = dwarf_record_of(type_resolve(type));
    for (size_t i = 0; with_members && i < record->members.count; i++)
        if (record->members.items[i].is_base ||
            type_is_pointer(type_resolve(record->members.items[i].type)))
            add_type(s, record->members.items[i].type, record->members.items[i].is_base);
}

static dies variables_of(struct arena *arena, const struct stack_frame *frame, bool with_locals)
{
    dies variables = {0};
    vector_for_each (call, &frame->place->calls) {
        if (call->scope_count && call_is_written(frame->place, call))
            dwarf_add_parameters(arena, call->scopes[0], &variables);
        for (size_t i = 0; with_locals && i < call->scope_count; i++)
            dwarf_add_variables(arena, call->scopes[i], &variables);
    }
    return variables;
}

// Whether the frame's function has reached into a struct at an offset from `first` up to `size`.
static bool reaches(struct space *space, const struct stack_frame *frame, uint64_t first,
                    uint64_t size)
{
    uint64_t pc = frame_lookup_address(&frame->frame);
    struct code_scan scan = code_scan_start(space, pc);
    while (code_scan_next(&scan) && scan.at <= pc) {
        const struct instruction *in = &scan.instruction;
        bool is_access = in->access_count;
        uint8_t base = is_access ? in->accesses[0].base : in->source;
        uint64_t offset = is_access ? in->accesses[0].displacement : in->constant;
        if ((is_access || in->does == DOES_ADD) && base != NO_REGISTER && base != space->arch->sp &&
            offset >= first && offset < size)
            return true;
    }
    return scan.at <= pc; // what cannot be read may have
}

// Whether a frame keeps one of them on its stack, and so decided its size.
static bool holds_by_value(struct mismatch_search *s, const struct stack_frame *frame,
                           struct die type)
{
    dies variables = frame ? variables_of(s->space->arena, frame, true) : (dies){0};
    vector_for_each (variable, &variables)
        if (die_same(type_resolve(die_type(*variable)), type))
            return true;
    return false;
}

// In C, two files may give one name to unrelated structs.
static bool are_meant_as_one(struct die ours, struct die theirs, const char *name)
{
    const char *our_file = dwarf_declared_position(ours).file,
               *their_file = dwarf_declared_position(theirs).file;
    if (ours.unit->language == LANGUAGE_CPP && theirs.unit->language == LANGUAGE_CPP)
        return !text_contains(name, "(anonymous");
    return our_file && their_file &&
           text_equal(path_base_name(our_file), path_base_name(their_file));
}

static const char *side_name(const struct mismatch_search *s, const struct unit_side *side)
{
    const char *unit = die_name(die_root(side->unit));
    return s->user.module == s->peer.module && unit ? path_base_name(unit)
                                                    : module_base_name(side->module);
}

static const struct message *rebuild_alike(struct arena *arena, const char *name)
{
    return MESSAGE(
        arena, "rebuild-alike",
        "rebuild both from one definition of `{type:name}`, with the same -D options and "
        "packing; if they are two types, rename one",
        name);
}

static void say(struct mismatch_search *s, const char *name, const uint64_t sizes[2],
                const struct layout_difference *d, bool is_unsure)
{
    struct arena *arena = s->analysis->arena;
    const char *user = side_name(s, &s->user), *peer = side_name(s, &s->peer);
    const struct message *lone =
        d->lone_member ? MESSAGE(arena, "member-in-one", "only {side:file} has `{member:variable}`",
                                 d->is_lone_ours ? user : peer, d->lone_member)
                       : NULL;
    root_cause_add(
        s->analysis,
        (struct root_cause){
            .cause =
                MESSAGE(arena, "layout-mismatch",
                        "`{type:name}` has two layouts: {size:count} bytes in {user:file}, and "
                        "{other_size:count} in {other:file}" MAY_BE_THE_CAUSE,
                        name, sizes[0], user, sizes[1], peer, is_unsure),
            .evidence = d->member ? MESSAGE(arena, "member-moved",
                                            "  `{member:variable}` is at offset {offset:number} in "
                                            "the first and {other_offset:number} in the "
                                            "second{?; {lone:message}}",
                                            d->member, d->ours, d->theirs, lone)
                        : lone    ? MESSAGE(arena, "member-added", "  {lone:message}", lone)
                                  : NULL,
            .remedy = rebuild_alike(arena, name),
            .is_unsure = is_unsure});
    s->is_explained = true;
}

static struct bytes slot_of(struct die method)
{
    return die_inherited(method, DW_AT_vtable_elem_location).block;
}

static const char *method_in_slot(struct die record, struct bytes slot)
{
    die_for_each_child (method, record)
        if (die_tag(method) == DW_TAG_subprogram && bytes_equal(slot_of(method), slot) &&
            !text_starts_with(die_name(method), "~")) // Clang gives every destructor slot 0
            return die_name(method);
    return NULL;
}

// The running function is virtual, and its caller has another method in that slot of the vtable.
static void judge_vtable(struct mismatch_search *s, struct die ours, struct die theirs)
{
    struct arena *arena = s->analysis->arena;
    struct die function = s->user.frame->place->function;
    struct bytes slot = slot_of(function);
    if (!slot.size || !s->peer.frame || s->peer.frame != s->user.frame->caller ||
        callee_before(s->space, s->peer.frame->frame.pc))
        return;
    const char *ran = method_in_slot(ours, slot), *meant = method_in_slot(theirs, slot);
    const char *name = name_of_record(s->space->arena, ours);
    if (!text_equal(ran, die_name(function)) || !meant || text_equal(ran, meant) ||
        !text_equal(name, name_of_record(s->space->arena, theirs)) ||
        !are_meant_as_one(ours, theirs, name))
        return;
    root_cause_add(
        s->analysis,
        (struct root_cause){
            .cause = MESSAGE(arena, "vtable-mismatch",
                             "`{type:name}` has two layouts of its vtable: {caller:file} "
                             "called `{meant:name}`, and in {callee:file} that slot is "
                             "`{ran:name}`",
                             name, side_name(s, &s->peer), meant, side_name(s, &s->user), ran),
            .remedy = rebuild_alike(arena, name)});
    s->is_explained = true;
}

// Then the function did not get it by misreading the struct.
static bool was_given_bad_pointer(struct mismatch_search *s)
{
    const struct stack_frame *innermost;
    if (!written_frames(s->analysis, &innermost, 1) || innermost != s->user.frame)
        return false;
    const char *name = bad_value_name(s->analysis).name;
    dies parameters = {0};
    dwarf_add_parameters(s->space->arena, innermost->place->function, &parameters);
    vector_for_each (parameter, &parameters)
        if (name && text_equal(die_name(*parameter), name))
            return true;
    return false;
}

static void judge(struct mismatch_search *s, struct die our_entry, struct die their_entry)
{
    struct die ours = type_resolve(our_entry), theirs = type_resolve(their_entry);
    if (!is_defined_record(theirs) || die_same(ours, theirs))
        return;
    struct layout_difference d = {0};
    const uint64_t sizes[] = {type_size(ours), type_size(theirs)};
    judge_vtable(s, ours, theirs);
    compare(ours, theirs, 0, 0, &d);
    if (s->is_explained || (!d.member && sizes[0] == sizes[1]))
        return;
    const char *name = name_of_record(s->space->arena, our_entry);
    if (!text_equal(name, name_of_record(s->space->arena, their_entry)) ||
        !are_meant_as_one(ours, theirs, name) || type_is_standard(ours))
        return;
    // A library may keep members of its own at the end, as long as it alone makes the objects.
    if (d.member ? reaches(s->space, s->user.frame, min_u64(d.ours, d.theirs), sizes[0])
        : sizes[0] > sizes[1] ? holds_by_value(s, s->peer.frame, theirs) &&
                                    reaches(s->space, s->user.frame, sizes[1], sizes[0])
                              : sizes[0] < sizes[1] && holds_by_value(s, s->user.frame, ours))
        say(s, name, sizes, &d,
            !d.member || s->space->arch == &arch_aarch64 || !instruction_plain_size() ||
                was_given_bad_pointer(s));
}

static bool visit_entry(void *context, struct die entry)
{
    struct mismatch_search *s = context;
    const char *name =
        type_is_record(entry) || die_tag(entry) == DW_TAG_typedef ? die_name(entry) : NULL;
    for (size_t i = 0; name && i < s->types.count && !s->is_explained; i++)
        if (text_equal(die_name(s->types.items[i]), name))
            judge(s, s->types.items[i], entry);
    return s->is_explained;
}

static struct unit_side side_of(const struct stack_frame *frame)
{
    const struct place *place = frame->place;
    return (struct unit_side){
        .module = place->module, .unit = place->function.unit, .frame = frame};
}

static bool is_native(const struct dwarf_unit *unit)
{
    return unit && (unit->language == LANGUAGE_C || unit->language == LANGUAGE_CPP);
}

// Whether a function takes one of the types, if only by its name.
static bool passes_on(struct mismatch_search *s, const struct stack_frame *frame)
{
    dies parameters = variables_of(s->space->arena, frame, false);
    vector_for_each (parameter, &parameters) {
        struct die type = die_type(*parameter);
        for (int steps = 0; steps < TYPE_STEPS && die_exists(type); steps++, type = die_type(type))
            vector_for_each (known, &s->types)
                if (text_equal(die_name(type), die_name(*known)))
                    return true;
    }
    return false;
}

// The objects that a function was given come from one of its callers.
static void ask_callers(struct mismatch_search *s, const struct stack_frame **callers, size_t count)
{
    const struct dwarf_unit *asked = s->user.unit;
    for (size_t i = 0; i < count && !s->is_explained; i++) {
        s->peer = side_of(callers[i]);
        if (!is_native(s->peer.unit) || s->peer.unit == asked || s->peer.unit == s->user.unit)
            continue;
        asked = s->peer.unit;
        dies parameters = variables_of(s->space->arena, s->user.frame, false);
        s->types.count = 0;
        vector_for_each (parameter, &parameters)
            add_type(s, die_type(*parameter), true);
        if (s->types.count && (i == 0 || passes_on(s, callers[i - 1])))
            lookup_in_unit(s->space, s->peer.unit, false, visit_entry, s);
    }
}

// Or a function that it called has made them, or filled them in.
static void ask_callees(struct mismatch_search *s)
{
    struct space *space = s->space;
    uint64_t callees[RECENT_CALLS], pc = frame_lookup_address(&s->user.frame->frame);
    size_t count = 0, bytes = 0;
    dies variables = variables_of(space->arena, s->user.frame, true);
    s->types.count = 0;
    vector_for_each (variable, &variables)
        add_type(s, die_type(*variable), true);
    if (!s->types.count)
        return;
    for (struct code_scan scan = code_scan_start(space, pc);
         code_scan_next(&scan) && scan.at + scan.instruction.length <= pc;) {
        struct module *module = space_module_at(space, code_scan_callee(&scan));
        if (module && !module_is_system(module))
            callees[count++ % RECENT_CALLS] = code_scan_callee(&scan);
    }
    for (size_t i = count; i-- > count - min_u64(count, RECENT_CALLS) && !s->is_explained;) {
        uint64_t address = callees[i % RECENT_CALLS];
        struct module *module = space_module_at(space, address);
        const struct elf *file = module_file(module);
        const struct elf_section *info = file ? elf_find_section(file, ".debug_info") : NULL;
        s->peer = (struct unit_side){.module = module};
        if (!info || (info->flags & SHF_COMPRESSED && info->size > CALLED_FILE_BYTES / 16) ||
            !module_dwarf(module) ||
            (info->size > CALLED_FILE_BYTES && !dwarf_listed_ranges(module->dwarf)->count) ||
            !dwarf_units_for(module->dwarf, address - module->debug_bias, &s->peer.unit, 1) ||
            s->peer.unit == s->user.unit || (bytes += s->peer.unit->bytes.size) > CALLED_UNIT_BYTES)
            continue;
        struct die function = module_function_at(module, address);
        dies parameters = {0};
        dwarf_add_parameters(space->arena, function, &parameters);
        must_push(space->arena, &parameters, function); // for its result
        vector_for_each (parameter, &parameters)
            if (is_native(function.unit))
                visit_entry(s, record_behind(die_type(*parameter)));
    }
}

static void explain_layout_mismatch(struct analysis *a)
{
    const struct stack_frame *frames[WRITTEN_FRAMES];
    struct mismatch_search s = {.analysis = a, .space = a->space};
    size_t count = root_cause_is_wanted(a) ? written_frames(a, frames, COUNT(frames)) : 0;
    for (size_t i = 0; i < min_u64(count, USING_FRAMES) && !s.is_explained; i++) {
        s.user = side_of(frames[i]);
        if (!is_native(s.user.unit))
            continue;
        ask_callers(&s, frames + i + 1, count - i - 1);
        if (i == 0 && !s.is_explained)
            ask_callees(&s);
    }
}

const struct explainer layout_mismatch_explainer = {.order = 150,
                                                    .explain = explain_layout_mismatch};
