// What the bad pointer is, for a fault in the program's own code.
#include "tool/explain/bad_pointer.h"

#include "tool/explain/explain.h"
#include "tool/explain/heap_call.h"
#include "tool/explain/heap_words.h"
#include "tool/explain/root_cause.h"
#include "tool/explain/unloaded_library.h"

struct chunk_map *bad_pointer_heap(struct bad_pointer *p)
{
    if (p->sought_heap)
        return p->heap;
    p->sought_heap = true;
    const struct snapshot *snapshot = p->space->snapshot;
    struct module *libc = heap_question_start(p->space, &p->question);
    if (!libc || p->analysis->process->guard.count ||
        (snapshot->may_be_stale && snapshot->may_be_stale(snapshot, p->question.data_end - 1)))
        return NULL;
    p->question.has_safe_linking = heap_has_safe_linking(libc);
    return p->heap = heap_lookup_open(p->space->arena, &p->question,
                                      p->is_null ? HEAP_GLANCE : HEAP_SEARCH);
}

struct heap_spot bad_pointer_look_up(struct bad_pointer *p, uint64_t address)
{
    const struct snapshot *snapshot = p->space->snapshot;
    const struct mapping *mapping = snapshot_mapping_at(snapshot, address);
    uint64_t sp = analysis_fault_frame(p->analysis)->frame.registers.value[p->space->arch->sp];
    if (address < NULL_PAGES || space_module_at(p->space, address) ||
        (mapping && mapping == snapshot_mapping_at(snapshot, sp)) ||
        (mapping && snapshot->may_be_stale && snapshot->may_be_stale(snapshot, address)) ||
        !bad_pointer_heap(p))
        return (struct heap_spot){0};
    return heap_lookup(p->heap, address);
}

void bad_pointer_blame_free(struct bad_pointer *p, const struct message *cause, bool is_unsure)
{
    struct analysis *a = p->analysis;
    analysis_add_detail(a, a->process->crash->summary);
    analysis_conclude(a, CRASH_USE_AFTER_FREE, message_uncertain_if(a->arena, cause, is_unsure));
    heap_advise_guard(a, CRASH_USE_AFTER_FREE,
                      PHRASE("to-see-free", "to see where it was allocated and freed"));
}

static bool explain_unloaded_library(struct bad_pointer *p)
{
    struct analysis *a = p->analysis;
    struct unloaded_library library;
    uint64_t address = p->value.access.address;
    if (!is_among_libraries(p->space, address) || !bad_pointer_heap(p) ||
        !unloaded_library_at(p->space, p->heap, address, &library))
        return false;
    // Another mapping may have come and gone there since, and a pointer to one starts a page.
    uint64_t pointer = p->value.access.pointer;
    bool is_unsure = library.is_one_of_several ||
                     (a->process->crash->kind != CRASH_BAD_JUMP && pointer && pointer % PAGE == 0);
    root_cause_add(
        a, (struct root_cause){
               .cause = MESSAGE(a->arena, "unloaded-library",
                                "{address} was {?`{symbol:name}` }in {file}, which dlclose has "
                                "unloaded" MAY_BE_THE_CAUSE,
                                address, library.symbol, library.name, is_unsure),
               .remedy = PHRASE("unregister-before-dlclose",
                                "before dlclose, drop each callback, destructor, object and string "
                                "that the library gave out; or link it with -Wl,-z,nodelete"),
               .is_unsure = is_unsure,
           });
    return true;
}

static void advise_guard_on_unset(struct analysis *a)
{
    heap_advise_guard(a, CRASH_USE_AFTER_FREE,
                      PHRASE("to-tell-unset-from-stale",
                             "to tell a member that was never set from a stale pointer"));
}

static bool explain_leftover_link(struct bad_pointer *p)
{
    struct analysis *a = p->analysis;
    uint64_t value = p->value.guesses.items[0], word;
    vector_for_each (load, &p->value.loads) {
        struct heap_spot spot = bad_pointer_look_up(p, load->address);
        if (spot.block.state != CHUNK_IN_USE || !spot.starts_block ||
            !space_read_word(p->space, load->address, &word) || word != value ||
            !heap_is_link(p->heap, load->address, value))
            continue;
        ADD_DETAIL(a, "leftover-link",
                   "that is a link which free() left in the block at {address}: it has been "
                   "allocated again, and nothing has set its first word since",
                   load->address);
        advise_guard_on_unset(a);
        return true;
    }
    return false;
}

// The pointer is good, so what was added to it is not.
static bool explain_wild_index(struct bad_pointer *p)
{
    struct pointer_use access = p->value.access;
    struct heap_spot spot = bad_pointer_look_up(p, access.pointer);
    if (spot.block.state != CHUNK_IN_USE || !spot.starts_block || !access.address ||
        access.address - access.pointer < spot.block.size ||
        p->analysis->process->crash->kind != CRASH_BAD_ACCESS)
        return false;
    bool is_before = (int64_t)(access.address - access.pointer) < 0;
    ADD_DETAIL(p->analysis, "index-out-of-block",
               "an index or offset is out of range: that is {distance:count} byte{|s} {where:word} "
               "the start of the live {size:count}-byte block at {address}",
               is_before ? access.pointer - access.address : access.address - access.pointer,
               is_before ? "before" : "after", spot.block.size, access.pointer);
    return true;
}

static void explain_bad_pointer(struct analysis *analysis)
{
    struct bad_pointer p = {.analysis = analysis, .space = analysis->space};
    const struct report_crash *crash = analysis->process->crash;
    if (crash->block || !bad_value_trace(analysis, &p.value))
        return;
    vector_for_each (advice, &analysis->process->advice)
        if (message_is(advice->problem, "use-guard")) // it died in the allocator
            return;
    uint64_t value = p.value.guesses.items[0];
    p.is_null = p.value.access.address < NULL_PAGES &&
                (value == 0 || (value < LEAST_LINK && !p.value.loads.count));
    if (!p.is_null)
        p.at_hand = values_at_hand(analysis);
    if (explain_freed_block(&p) || explain_dead_frame(&p) || explain_reused_block(&p) ||
        p.is_null || crash->kind == CRASH_ARITHMETIC)
        return;
    if (explain_wild_index(&p) || explain_unloaded_library(&p) || explain_leftover_link(&p) ||
        explain_halved_pointer(&p))
        return;
    explain_text_in_pointer(&p);
    if (p.doubt) {
        analysis_add_detail(analysis, p.doubt);
        advise_guard_on_unset(analysis);
    }
}

const struct explainer bad_pointer_explainer = {.order = 65, .explain = explain_bad_pointer};
