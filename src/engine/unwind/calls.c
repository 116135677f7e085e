#include "engine/unwind/calls.h"

#include "engine/base/text.h"
#include "engine/dwarf/expression.h"
#include "engine/unwind/guess.h"
#include "engine/unwind/variable.h"

enum { LONGEST_CHAIN = 8, SEARCH_BUDGET = 64 };

struct tail_call {
    uint64_t return_address;
    struct call_site site;
};

struct tail_calls {
    VECTOR(struct tail_call) all;
    bool may_be_more; // the compiler left out some, as it does those through a pointer
};

// Keyed by the function's entry, since merged functions share their addresses.
static const struct call_site *site_of(struct space *space, const struct stack_frame *caller)
{
    const struct place *place = caller->place;
    if (!place || !die_exists(place->function) || !caller->frame.is_return_address)
        return NULL;
    struct call_site *site = map_get(&space->calls, (uintptr_t)place);
    if (!site && (site = arena_new(space->arena, struct call_site))) {
        if (!dwarf_find_call_site(place->function, caller->frame.pc - place->module->debug_bias,
                                  site))
            *site = (struct call_site){0};
        map_put(space->arena, &space->calls, (uintptr_t)place, site);
    }
    return site && die_exists(site->die) ? site : NULL;
}

static const struct tail_calls *tail_calls_of(struct space *space, uint64_t entry)
{
    struct tail_calls *calls = map_get(&space->tail_calls, entry);
    if (calls || !(calls = arena_new(space->arena, struct tail_calls)))
        return calls;
    struct module *module = space_module_at(space, entry);
    struct die_walk walk = {.at = module ? module_function_at(module, entry) : (struct die){0}};
    calls->may_be_more =
        die_exists(walk.at) &&
        !die_either(walk.at, DW_AT_call_all_calls, DW_AT_GNU_all_call_sites).form &&
        !die_either(walk.at, DW_AT_call_all_tail_calls, DW_AT_GNU_all_tail_call_sites).form;
    for (struct call_site site; module && dwarf_next_call_site(&walk, &site);)
        if (site.is_tail_call)
            vector_push(space->arena, &calls->all,
                        (struct tail_call){site.return_address + module->debug_bias, site});
    map_put(space->arena, &space->tail_calls, entry, calls);
    return calls;
}

// Where a direct call from `home` arrives, or 0. `goal` is where the chain is known to end.
static uint64_t target_of(const struct call_site *site, struct module *home,
                          const struct place *goal)
{
    struct die callee = call_site_callee(site);
    uint64_t entry;
    if (die_entry_address(callee, &entry))
        return entry + home->debug_bias;
    const char *name = die_symbol_name(callee);
    if (!name)
        return 0;
    // An inlined copy's origin names the whole function, also where a split-off part was called.
    if (text_equal(name, goal->symbol))
        return goal->entry;
    struct symbol symbol;
    if (!module_symbol_named(home, name, &symbol) &&
        !module_symbol_named(goal->module, name, &symbol))
        return text_equal(name, die_symbol_name(goal->function)) ? goal->entry : 0;
    return symbol.type == STT_GNU_IFUNC ? 0 : symbol.address;
}

struct chain_search {
    struct space *space;
    const struct place *goal;
    const struct tail_call *path[LONGEST_CHAIN], *found[LONGEST_CHAIN];
    uint64_t entries[LONGEST_CHAIN];
    size_t found_length, chains, budget;
    bool is_open;       // some tail call leads where we cannot follow
    bool is_incomplete; // some function may have tail calls that are not recorded
};

static void search_chains(struct chain_search *search, uint64_t entry, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (search->entries[i] == entry)
            return;
    const struct tail_calls *calls = entry ? tail_calls_of(search->space, entry) : NULL;
    if (!calls || length == LONGEST_CHAIN || search->budget == 0) {
        search->is_open = true;
        return;
    }
    search->budget--;
    search->is_incomplete |= calls->may_be_more;
    search->entries[length] = entry;
    vector_for_each (call, &calls->all) {
        struct module *home = space_module_at(search->space, entry);
        uint64_t target = target_of(&call->site, home, search->goal);
        search->path[length] = call;
        if (target == search->goal->entry) {
            search->chains++;
            search->found_length = length + 1;
            memcpy(search->found, search->path, sizeof search->found);
        } else if (target || !die_exists(call_site_callee(&call->site))) {
            search_chains(search, target, length + 1); // a named one that is not found is in a
                                                       // third module, and cannot lead back
        }
        if (search->is_open || search->chains > 1)
            return;
    }
}

// At its jump a tail caller has restored the callee-saved registers and left only the return
// address on the stack.
static void insert_tail_caller(struct space *space, struct stack_frame *frame, uint64_t pc)
{
    const struct arch *arch = space->arch;
    struct stack_frame *tail = arena_new(space->arena, struct stack_frame);
    if (!tail)
        return;
    *tail = (struct stack_frame){
        .thread = frame->thread,
        .frame = frame->caller->frame,
        .place = space_place(space, pc - 1),
        .caller = frame->caller,
        .entered_by_caller = true,
    };
    tail->frame.pc = pc;
    tail->frame.cfa = frame->frame.cfa;
    tail->frame.trust = TRUST_CALL_SITE;
    tail->frame.registers.known &= arch->callee_saved;
    registers_set(&tail->frame.registers, arch->sp,
                  frame->frame.cfa - (arch->link_register == NO_REGISTER ? arch->word_size : 0));
    frame->caller = tail;
}

// The goal's entry if the call instruction itself goes there, whatever name the record has; or 0.
static uint64_t machine_target(struct space *space, const struct stack_frame *caller,
                               const struct place *goal)
{
    struct call call;
    return call_before(space, caller->frame.pc, &call) == CALL_PRESENT && call.direct &&
                   call.target == goal->entry
               ? goal->entry
               : 0;
}

void calls_link_to_caller(struct space *space, struct stack_frame *frame)
{
    const struct call_site *site = frame->caller ? site_of(space, frame->caller) : NULL;
    if (!site || !frame->place || !frame->place->entry || frame->caller->frame.trust == TRUST_SCAN)
        return;
    uint64_t target = machine_target(space, frame->caller, frame->place);
    target = target ? target : target_of(site, frame->caller->place->module, frame->place);
    if (!target &&
        !variable_evaluate(space, frame->caller,
                           die_either(site->die, DW_AT_call_target, DW_AT_GNU_call_site_target),
                           &target))
        return;

    if (target != frame->place->entry) {
        struct chain_search search = {
            .space = space, .goal = frame->place, .budget = SEARCH_BUDGET};
        search_chains(&search, target, 0);
        if (search.is_open || search.is_incomplete || search.chains != 1)
            return;
        for (size_t i = 0; i < search.found_length; i++)
            insert_tail_caller(space, frame, search.found[i]->return_address);
        site = &search.found[search.found_length - 1]->site;
    }
    frame->entered_by_caller = true;
    frame->place = place_called_as(frame->place, call_site_callee(site));
}

// A function that can reach itself by tail calls may be on a later entry than its caller's.
static bool may_reenter(struct space *space, const struct place *place)
{
    struct chain_search search = {.space = space, .goal = place, .budget = SEARCH_BUDGET};
    search_chains(&search, place->entry, 0);
    return search.is_open || search.chains;
}

static bool passes(struct die passed, uint64_t register_number, struct die parameter)
{
    uint64_t number;
    if (die_exists(parameter))
        return die_same(
            attribute_die(die_either(passed, DW_AT_call_parameter, DW_AT_abstract_origin)),
            parameter);
    return expression_is_register(die_attribute(passed, DW_AT_location).block, &number) &&
           number == register_number;
}

struct attribute calls_entry_value(struct space *space, const struct stack_frame *frame,
                                   uint64_t register_number, struct die parameter)
{
    const struct call_site *site = frame->entered_by_caller ? site_of(space, frame->caller) : NULL;
    if (site && frame->place)
        die_for_each_child (passed, site->die)
            if (passes(passed, register_number, parameter) && !may_reenter(space, frame->place))
                return die_either(passed, DW_AT_call_value, DW_AT_GNU_call_site_value);
    return (struct attribute){0};
}
