// What the guard heap knows about a crash: the block, and who allocated and freed it.
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/guard_records.h"
#include "tool/explain/guard_words.h"
#include "tool/support/must.h"

#include <signal.h>

enum { LOW_ADDRESS_BITS = 24 }; // which an offset from a pointer may change

struct guard_crash {
    struct analysis *analysis;
    struct report_crash *crash;
    struct memory *memory;
    struct guard_heap heap;
};

static bool is_guards(const struct report_process *process, int module_index)
{
    return module_index != NO_MODULE &&
           text_starts_with(path_base_name(process->modules.items[module_index].path),
                            GUARD_LIBRARY);
}

// NULL if the library that made the call is gone, and another has taken its place.
static const struct place *place_of_call(struct space *space, uint64_t address, uint32_t stamp)
{
    const struct module *module = space_module_at(space, address);
    if (stamp == GUARD_UNLOADED)
        return NULL;
    if (stamp && stamp != GUARD_UNSTAMPED && module) {
        struct cursor id = cursor_over(module->build_id);
        if (stamp != (uint32_t)(cursor_u64(&id) + module->start) || id.failed)
            return NULL;
    }
    return space_place(space, address);
}

static struct report_heap_call *name_call(struct guard_crash *q, struct guard_call call, int thread)
{
    struct analysis *a = q->analysis;
    struct report_heap_call *named = must(arena_new(a->arena, struct report_heap_call));
    named->function = call.function;
    named->thread.id = thread > 0 ? thread : 0;
    // The process knows its threads by the numbers of its own namespace.
    vector_for_each (each, &a->space->snapshot->threads)
        if (each->inner_id && each->inner_id == thread)
            named->thread.id = each->id;
    a->names_only = true;
    for (size_t i = 0; i < call.depth; i++) {
        struct stack_frame frame = {
            .frame = {.pc = call.addresses[i], .is_return_address = true, .trust = TRUST_CFI},
            .place = place_of_call(a->space, call.addresses[i] - 1, call.stamps[i]),
        };
        must(analysis_add_frames(a, &frame, &named->thread));
        int index = frame.place ? space_module_index(a->space, frame.place->address) : NO_MODULE;
        if (index != NO_MODULE)
            a->process->modules.items[index].symbols = module_symbols_kind(frame.place->module);
    }
    a->names_only = false;
    return named;
}

static struct report_block *describe(struct guard_crash *q, const struct guard_finding *finding)
{
    const struct guard_block *found = &finding->block;
    struct report_block *block = must(arena_new(q->analysis->arena, struct report_block));
    uint64_t address = finding->address, end = found->address + found->size;
    *block = (struct report_block){
        .address = found->address,
        .size = min_u64(found->size, INT64_MAX),
        .has_size = !finding->size_is_lost,
        .offset = (int64_t)(address - found->address),
        .distance =
            address < found->address ? found->address - address : address - min_u64(address, end),
    };
    block->allocated =
        name_call(q,
                  finding->is_cell ? guard_read_caller(q->memory, &q->heap, finding->allocated_by)
                                   : guard_read_stack(q->memory, found->allocated),
                  found->allocating_thread);
    if (found->state == BLOCK_FREED)
        block->freed =
            name_call(q,
                      finding->is_cell ? guard_read_caller(q->memory, &q->heap, finding->freed_by)
                                       : guard_read_stack(q->memory, found->freed),
                      found->freeing_thread);
    return block;
}

static void conclude(struct guard_crash *q, enum crash_kind kind, struct report_block *block)
{
    q->crash->block = block;
    analysis_conclude(q->analysis, kind, guard_summary(q->analysis->arena, kind, block));
}

static enum crash_kind kind_of(enum guard_misuse misuse)
{
    static const enum crash_kind kinds[] = {
        [MISUSE_OVERFLOW] = CRASH_HEAP_OVERFLOW,          [MISUSE_UNDERFLOW] = CRASH_HEAP_UNDERFLOW,
        [MISUSE_WRITE_AFTER_FREE] = CRASH_USE_AFTER_FREE, [MISUSE_DOUBLE_FREE] = CRASH_DOUBLE_FREE,
        [MISUSE_INVALID_FREE] = CRASH_INVALID_FREE,
    };
    return (size_t)misuse < COUNT(kinds) ? kinds[misuse] : CRASH_OTHER;
}

// The access of the faulting instruction that covers the address, and where that one starts.
static bool decode_access(struct guard_crash *q, struct access *out, uint64_t *start)
{
    const struct frame *frame = &analysis_fault_frame(q->analysis)->frame;
    const struct arch *arch = q->analysis->space->arch;
    struct instruction instruction;
    if (!explain_decode(q->analysis->space, frame->pc, &instruction))
        return false;
    for (size_t i = 0; i < instruction.access_count; i++) {
        *out = instruction.accesses[i];
        if (access_address(arch, out, &frame->registers, start) &&
            access_covers(arch, out, *start, q->crash->address))
            return true;
    }
    return false;
}

static bool faulted_in_system_code(const struct guard_crash *q)
{
    const struct report_process *process = q->analysis->process;
    const struct report_thread *thread = process->threads.items;
    return (size_t)q->crash->frame < thread->frames.count &&
           report_frame_is_system(process, &thread->frames.items[q->crash->frame]);
}

static bool explain_closed_page(struct guard_crash *q)
{
    struct guard_span span;
    struct guard_finding finding = {0};
    struct guard_block *found = &finding.block;
    uint64_t address = q->crash->address, start, base = 0;
    if (!guard_read_span(q->memory, &q->heap, address, &span))
        return false;
    struct access access;
    bool is_decoded = decode_access(q, &access, &start);
    if (is_decoded)
        registers_get(&analysis_fault_frame(q->analysis)->frame.registers, access.base, &base);
    if (span.blocks ? !guard_read_nearest_block(q->memory, &span, address, base, found)
                    : !guard_diagnose_last_cell(q->memory, &span, &finding) ||
                          finding.misuse != MISUSE_OVERFLOW)
        return false;
    if (found->state == BLOCK_LIVE && address - found->address < found->size)
        return false; // the program has protected the page itself

    // memcpy and strlen work in aligned vectors, whose size and start the caller did not choose.
    bool is_callers = is_decoded && !faulted_in_system_code(q);
    finding.address = is_callers ? start : address;
    if (!is_callers && found->state == BLOCK_FREED && is_decoded &&
        found->address - start < access.size)
        finding.address = found->address;
    struct report_block *block = describe(q, &finding);
    block->found_at = "access";
    block->access = !is_decoded ? NULL : access.writes ? "write" : "read";
    block->access_size = is_callers ? access.size : 0;
    conclude(q,
             block->freed               ? CRASH_USE_AFTER_FREE
             : address < found->address ? CRASH_HEAP_UNDERFLOW
                                        : CRASH_HEAP_OVERFLOW,
             block);
    if (span.blocks && !guard_block_is_plainly_meant(&q->heap, found, address, base))
        ADD_DETAIL(q->analysis, "guard-nearest-block",
                   "that is only the nearest block: an access this far out "
                   "may have been meant for another");
    return true;
}

// The frame of the function that the program called, such as free; or NO_FRAME.
static int guard_entry_frame(const struct guard_crash *q)
{
    const struct report_process *process = q->analysis->process;
    const struct report_thread *thread = process->threads.items;
    int entry = NO_FRAME;
    for (size_t i = q->crash->frame > 0 ? (size_t)q->crash->frame : 0;
         i < thread->frames.count && report_frame_is_system(process, &thread->frames.items[i]); i++)
        if (is_guards(process, thread->frames.items[i].module_index))
            entry = (int)i;
    return entry;
}

static void advise_on_canary(struct guard_crash *q, const struct guard_finding *finding,
                             const struct report_block *block)
{
    const char *function = block->allocated->function;
    bool is_aligned = function && (strstr(function, "align") || strstr(function, "valloc"));
    const struct message *problem = NULL, *remedy = NULL;
    if (finding->is_cell) {
        problem =
            PHRASE("guard-all", "this block had only canaries, which tell of a write afterwards");
        remedy = q->heap.modes & GUARD_SAMPLE
                     ? PHRASE("run-without-sample",
                              "run it with --guard, without sample, to stop at the write itself")
                     : PHRASE("raise-guard-limit",
                              "raise the limit that was reached, or use a smaller input");
    } else if (finding->misuse == MISUSE_UNDERFLOW && !(q->heap.modes & GUARD_BEFORE)) {
        problem = PHRASE("guard-before", "a canary tells of the write only afterwards");
        remedy =
            PHRASE("run-guard-before", "run it with --guard=before to stop at the write itself");
    } else if (finding->misuse == MISUSE_OVERFLOW &&
               (q->heap.modes & GUARD_BEFORE || !is_aligned)) {
        problem = PHRASE("guard-exact", "a canary tells of the write only afterwards");
        remedy =
            q->heap.modes & GUARD_BEFORE
                ? PHRASE("run-guard-exact-without-before",
                         "run it with --guard=exact, without before, to stop at the write itself")
                : PHRASE("run-guard-exact", "run it with --guard=exact, which gives up alignment "
                                            "to stop at the write itself");
    }
    if (problem)
        analysis_advise(q->analysis, NO_MODULE, problem, remedy);
}

static const struct message *whose_address(struct guard_crash *q, uint64_t address)
{
    struct space *space = q->analysis->space;
    const struct module *module = space_module_at(space, address);
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    const struct thread_state *thread = space->snapshot->threads.items;
    if (module)
        return MESSAGE(q->analysis->arena, "lies-in-module", "lies in {file}",
                       path_base_name(module->path));
    if (mapping &&
        mapping == snapshot_mapping_at(space->snapshot, thread->registers.value[space->arch->sp]))
        return PHRASE("lies-on-stack", "lies on the stack");
    return PHRASE("never-allocated", "malloc never returned");
}

static bool explain_finding(struct guard_crash *q)
{
    static const char *const moments[] = {[MOMENT_FREE] = "free",
                                          [MOMENT_REUSE] = "reuse",
                                          [MOMENT_EXIT] = "exit",
                                          [MOMENT_EXEC] = "exec"};
    const struct guard_finding *finding = &q->heap.finding;
    enum crash_kind kind = kind_of(finding->misuse);
    int entry = guard_entry_frame(q);
    if (kind == CRASH_OTHER || finding->moment >= COUNT(moments) || entry == NO_FRAME)
        return false;
    q->crash->frame =
        entry + (finding->moment >= MOMENT_EXIT &&
                 (size_t)entry + 1 < q->analysis->process->threads.items->frames.count);
    if (finding->block.state == BLOCK_NONE) {
        CONCLUDE(q->analysis, kind, "guard-foreign-free",
                 "free of {address}, which {where:message}", finding->address,
                 whose_address(q, finding->address));
        return true;
    }
    bool is_free = kind == CRASH_DOUBLE_FREE || kind == CRASH_INVALID_FREE;
    struct report_block *block = describe(q, finding);
    block->access = is_free ? "free" : "write";
    block->found_at = is_free ? "access" : moments[finding->moment];
    conclude(q, kind, block);
    if (!is_free)
        advise_on_canary(q, finding, block);
    return true;
}

static void mention_damaged_cell(struct guard_crash *q)
{
    struct guard_finding finding;
    if (!guard_find_damaged_cell(q->memory, &q->heap, &finding))
        return;
    struct report_block *block = describe(q, &finding);
    block->access = "write";
    block->found_at = "access";
    const struct report_frame *site = block->allocated->thread.frames.items;
    site = site && site->function ? site : &(const struct report_frame){0};
    ADD_DETAIL(q->analysis, "guard-earlier-damage",
               "the heap was damaged before that: {damage:message}{? from {function:name}}{? "
               "({file}:{line})}",
               guard_summary(q->analysis->arena, kind_of(finding.misuse), block),
               report_frame_label(q->analysis->arena, site, LABEL_SHORT),
               site->file ? path_base_name(site->file) : NULL, site->line);
    advise_on_canary(q, &finding, block);
}

// Whether the address of a bad access was made from a word that was filled with this byte. No
// such word is a valid address.
static bool went_through(struct guard_crash *q, uint8_t byte)
{
    const uint64_t filled = UINT64_C(0x0101010101010101) * byte >> LOW_ADDRESS_BITS;
    if (q->crash->kind != CRASH_BAD_ACCESS)
        return false;
    const struct frame *frame = &analysis_fault_frame(q->analysis)->frame;
    struct instruction instruction;
    uint64_t address = q->crash->address;
    if (q->crash->has_address) // AArch64 drops the top byte
        return (address << 8 >> 8 | (uint64_t)byte << 56) >> LOW_ADDRESS_BITS == filled;
    if (!explain_decode(q->analysis->space, frame->pc, &instruction))
        return false;
    for (size_t i = 0; i < instruction.access_count; i++)
        if (access_address(q->analysis->space->arch, &instruction.accesses[i], &frame->registers,
                           &address) &&
            address >> LOW_ADDRESS_BITS == filled)
            return true;
    return false;
}

static bool died_of_the_guards_call(struct guard_crash *q)
{
    const struct report_process *process = q->analysis->process;
    const struct report_thread *thread = process->threads.items;
    size_t caller = (size_t)q->crash->frame + 1; // of libc's syscall
    return q->analysis->fault.signal == SIGSYS && caller < thread->frames.count &&
           text_equal(thread->frames.items[caller - 1].function, "syscall") &&
           is_guards(process, thread->frames.items[caller].module_index);
}

// For a crash that the guard did not stop, but may explain or have caused.
static void add_hints(struct guard_crash *q)
{
    mention_damaged_cell(q);
    if (died_of_the_guards_call(q))
        analysis_advise(
            q->analysis, NO_MODULE,
            PHRASE("guard-seccomp", "the guard made that call, not the program: it cannot see a "
                                    "filter that is installed without libc"),
            PHRASE("install-filter-through-libc",
                   "install the filter with prctl() or syscall(), or run it without --guard"));
    else if (went_through(q, GUARD_CANARY))
        ADD_DETAIL(q->analysis, "guard-canary-read",
                   "0xca is the guard's canary: that value was read from a "
                   "freed block, or from just outside a block");
    else if (went_through(q, GUARD_UNSET))
        ADD_DETAIL(q->analysis, "guard-unset-read",
                   "0xbe is what the guard fills a new block with: that "
                   "value was read from memory that was never set");
    else if (q->heap.modes & GUARD_EXACT && q->crash->kind == CRASH_BAD_ACCESS &&
             !q->crash->has_address)
        analysis_advise(q->analysis, NO_MODULE,
                        PHRASE("guard-alignment",
                               "--guard=exact misaligns blocks, which may be all that is wrong"),
                        PHRASE("run-plain-guard", "run it with plain --guard"));
}

// Nobody needs the guard's own debug info.
static void drop_advice_on_guard(struct report_process *process)
{
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (!is_guards(process, advice->module_index))
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}

static void explain_guard(struct analysis *analysis)
{
    struct report_process *process = analysis->process;
    struct guard_crash q = {
        .analysis = analysis, .crash = process->crash, .memory = &analysis->space->memory};
    enum guard_presence presence = guard_find_heap(analysis->space->snapshot, &q.heap);
    if (presence == GUARD_UNREADABLE)
        ADD_GAP(analysis, "guard-records-unreadable",
                "the guard heap's records are missing, damaged or of another version");
    if (presence != GUARD_FOUND)
        return;
    struct report_coverage coverage = guard_coverage(
        analysis->arena, &q.heap.tally, &(struct guard_settings){q.heap.modes, q.heap.budget});
    coverage.pid = process->pid;
    coverage.name = process->name;
    must_push(analysis->arena, &process->guard, coverage);
    drop_advice_on_guard(process);

    bool is_access = q.crash->kind == CRASH_BAD_ACCESS && q.crash->has_address;
    bool is_explained = analysis->fault.signal == SIGABRT ? explain_finding(&q)
                                                          : is_access && explain_closed_page(&q);
    if (!is_explained)
        add_hints(&q);
}

const struct explainer guard_explainer = {.order = 50, .explain = explain_guard};
