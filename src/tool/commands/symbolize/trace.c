#include "tool/commands/symbolize/trace.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/symbolize/bare.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

enum { PRINTER_FRAMES = 4, FREE_TRIES = 64, TRY_INTERVAL = 256 };

// A markup module is opened only when a frame lies in it.
struct numbered_module {
    const char *name, *build_id;
    uint64_t bias, start, end;
};

void trace_learn(struct trace_context *context, const struct log_facts *facts)
{
    struct arena *arena = &context->markup;
    struct numbered_module *module = map_get(&context->numbered, facts->number);
    if (facts->meaning == MEANS_RESET) {
        context->placements.count = 0;
        context->numbered = (struct map){0};
        binaries_forget_build_ids(context->binaries);
        arena_release(arena);
    } else if (facts->meaning == MEANS_MODULE && !facts->has_number) {
        binaries_learn(context->binaries, facts->module, facts->build_id);
    } else if (facts->meaning == MEANS_MODULE && context->numbered.count < MAX_PLACEMENTS * 8) {
        module = must(arena_new(arena, struct numbered_module));
        module->name = must(arena_strdup(arena, facts->module));
        module->build_id = facts->build_id ? must(arena_strdup(arena, facts->build_id)) : NULL;
        module->start = UINT64_MAX;
        must(map_put(arena, &context->numbered, facts->number, module));
    } else if (facts->meaning == MEANS_SEGMENT && module) {
        module->bias = facts->start - facts->offset;
        module->start = min_u64(module->start, facts->start);
        module->end = max_u64(module->end, facts->start + facts->size);
    }
}

static void apply_markup(const struct trace_context *context, struct log_facts *facts)
{
    for (size_t i = 0; !facts->module && i < context->numbered.capacity; i++) {
        const struct numbered_module *module = context->numbered.slots[i].value;
        if (module && facts->address >= module->start && facts->address < module->end) {
            facts->module = module->name;
            facts->build_id = module->build_id;
            facts->offset_kind = OFFSET_ADDRESS;
            facts->offset = facts->address - module->bias;
        }
    }
}

// The kernel gives the size of the mapping, which another build seldom shares.
static bool address_from_kernel(const struct log_binary *binary, const struct log_facts *facts,
                                uint64_t *out)
{
    for (size_t i = 0; i < binary->elf->segment_count; i++) {
        const struct elf_segment *segment = &binary->elf->segments[i];
        uint64_t start = align_down(segment->address, PAGE);
        *out = start + (facts->address - facts->start);
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            align_up(segment->address + segment->memory_size, PAGE) - start == facts->size &&
            (facts->offset_kind != OFFSET_IN_FILE ||
             *out - segment->address + segment->offset == facts->offset))
            return true;
    }
    say("no names from %s: its code is not the size that the kernel saw", binary->elf->path);
    return false;
}

static bool stated_address(const struct log_binary *binary, const struct log_facts *facts,
                           uint64_t *out)
{
    struct symbol symbol;
    *out = facts->offset;
    switch (facts->offset_kind) {
    case OFFSET_ADDRESS: // for a program that is not relocated, some tools count from its start
        *out += *out < binary->module->start ? align_down(binary->module->start, PAGE) : 0;
        return true;
    case OFFSET_FROM_START:
        *out += align_down(binary->module->start, PAGE);
        return true;
    case OFFSET_FROM_SYMBOL:
        if (!facts->symbol || !module_symbol_named(binary->module, facts->symbol, &symbol))
            return false;
        *out += symbol.address;
        return (facts->address - *out) % PAGE == 0;
    case OFFSET_IN_FILE:
    case OFFSET_FROM_MAPPING:
        return address_from_kernel(binary, facts, out);
    default:
        return false;
    }
}

struct frame_fit {
    size_t fitting, misfitting;
};

// Without a build ID, a file is believed unless most of its frames follow no call.
static void refuse_other_builds(struct trace *trace)
{
    struct map tallies = {0};
    for_each_frame (frame, trace) {
        if (!frame->binary || frame->facts.build_id || log_frame_is_exact(trace, frame))
            continue;
        struct frame_fit *tally = map_get(&tallies, (uintptr_t)frame->binary);
        if (!tally) {
            tally = must(arena_new(trace->arena, struct frame_fit));
            must(map_put(trace->arena, &tallies, (uintptr_t)frame->binary, tally));
        }
        bool was_stopped = frame == trace->frames || frame[-1].is_signal_return;
        if (binary_may_be_in_trace(frame->binary, frame->address))
            tally->fitting++;
        else
            tally->misfitting += !was_stopped;
    }
    for_each_frame (frame, trace) {
        const struct frame_fit *tally = map_get(&tallies, (uintptr_t)frame->binary);
        if (!tally || tally->misfitting <= tally->fitting)
            continue;
        if (!frame->binary->was_refused)
            say("no match: the log's frames follow no call in %s, so that is another build",
                frame->binary->elf->path);
        frame->binary->was_refused = true;
        frame->binary = NULL;
    }
}

static void place_stated(struct trace *trace)
{
    for_each_frame (frame, trace) {
        apply_markup(trace->context, &frame->facts);
        struct log_binary *binary =
            frame->facts.offset_kind ? log_frame_named_binary(trace, frame) : NULL;
        uint64_t address;
        if (binary && stated_address(binary, &frame->facts, &address))
            log_frame_place(frame, binary, address);
    }
    refuse_other_builds(trace);
    for_each_frame (frame, trace)
        if (frame->binary && frame->facts.address &&
            (frame->facts.address - frame->address) % PAGE == 0)
            placement_remember(
                trace->context,
                (struct placement){frame->binary, frame->facts.address - frame->address});
}

static void name_frames(struct trace *trace)
{
    size_t count = (size_t)(trace->end - trace->frames);
    uint64_t *addresses = must(arena_array(trace->arena, uint64_t, count));
    for_each_frame (first, trace) {
        if (!first->binary || first->named.calls)
            continue;
        size_t asked = 0;
        for (struct log_frame *frame = first; frame < trace->end; frame++) {
            if (frame->binary != first->binary)
                continue;
            struct call call;
            bool is_exact = log_frame_is_exact(trace, frame) || frame->facts.is_in_call ||
                            (!frame->facts.address && frame->address == trace->context->last_exact);
            trace->context->last_exact =
                frame->facts.is_exact ? frame->address : trace->context->last_exact;
            addresses[asked++] = frame->looked_up =
                frame->address -
                (!is_exact && binary_follows_call(frame->binary, frame->address, &call));
        }
        const struct named_address *named =
            symbolizer_name_all(first->binary->symbolizer, trace->arena, addresses, asked);
        for (struct log_frame *frame = first; frame < trace->end; frame++)
            if (frame->binary == first->binary)
                frame->named = *named++;
    }
    for_each_frame (frame, trace)
        frame->is_verified =
            frame->binary &&
            (frame->facts.build_id ||
             binaries_vouch_for(trace->context->binaries, frame->binary, frame->facts.module));
}

// From the outermost frame in, since a caller must be known before it can tell what it called.
static void tell_merged_functions_apart(struct trace *trace)
{
    for (struct log_frame *caller = trace->end - 1; caller > trace->frames; caller--) {
        struct log_frame *frame = caller - 1;
        if (!frame->named.shared || caller->binary != frame->binary || caller->facts.is_exact)
            continue;
        const struct place *from =
            caller->named.shared ?: must(module_place(caller->binary->module, caller->looked_up));
        frame->named = named_by_shared_place(place_called_from(frame->named.shared, from));
    }
}

// One address cannot place a library, but its offset in the page can tell this much.
static bool may_be_signal_return(const struct trace *trace, const struct log_frame *frame)
{
    const struct log_binary *libc =
        frame->facts.module ? log_frame_named_binary(trace, frame) : NULL;
    vector_for_each (binary, &trace->context->binaries->given)
        libc =
            !frame->facts.module && text_starts_with((*binary)->name, "libc.so") ? *binary : libc;
    for (uint64_t at = frame->facts.address % PAGE;
         libc && at < min_u64(libc->code_end, libc->elf->bytes.size); at += PAGE)
        if (binary_is_signal_return(libc, at))
            return true;
    return false;
}

// A printer that cannot unwind through the kernel's frame lists only itself and the handler.
static bool shows_only_the_printer(const struct trace *trace)
{
    const struct log_frame *last = trace->end - 1;
    while (last > trace->frames && !last->binary && last->facts.address < PAGE &&
           last->facts.standing == FRAME_NEEDS_NAMES && !last->facts.module)
        last--;
    if (last == trace->frames || last->facts.standing != FRAME_NEEDS_NAMES || last->stated_pc ||
        last - trace->frames > PRINTER_FRAMES)
        return false;
    const struct named_address *first = &trace->frames->named;
    const char *printer = first->calls ? first->calls[first->call_count - 1].function : NULL;
    return last->is_signal_return ||
           (!last->binary && ((last[-1].binary && printer && strcasestr(printer, "backtrace")) ||
                              may_be_signal_return(trace, last)));
}

// What is known of a frame that is placed.
static enum frame_outcome placed_outcome(const struct log_frame *frame)
{
    const struct source_call *call = frame->named.calls;
    if (frame->is_signal_return || (call->position.file && call->position.line))
        return OUTCOME_NAMED;
    return call->function ? OUTCOME_NO_LINE : OUTCOME_NO_SYMBOL;
}

static enum frame_outcome unplaced_outcome(const struct trace *trace, const struct log_frame *frame,
                                           bool others_have_files)
{
    const struct log_facts *facts = &frame->facts;
    if (facts->standing == FRAME_HAS_LINE || frame->was_named)
        return OUTCOME_NAMED_IN_LOG;
    if (facts->standing == FRAME_IN_NO_FILE)
        return OUTCOME_IN_NO_FILE;
    if (!facts->module)
        return bare_outcome(trace, frame, others_have_files);
    struct log_lookup *lookup =
        binaries_find(trace->context->binaries, facts->module, facts->build_id);
    if (lookup->complaint)
        say("%s", lookup->complaint);
    lookup->complaint = NULL;
    if (!lookup->binary)
        return lookup->is_other_build ? OUTCOME_OTHER_BUILD : OUTCOME_FILE_MISSING;
    return facts->offset_kind == OFFSET_NONE || facts->offset_kind == OFFSET_FROM_SYMBOL
               ? OUTCOME_NO_FIT
               : OUTCOME_OTHER_BUILD;
}

static void count_frames(const struct trace *trace)
{
    struct trace_context *context = trace->context;
    bool has_files = false, has_placed = false;
    for_each_frame (frame, trace) {
        has_files |= frame->facts.module && frame->facts.naming != NAMES_SOME;
        has_placed |= frame->binary != NULL;
    }
    if (trace_is_possible(trace) && !has_placed) {
        context->unfit_runs++;
        return;
    }
    for_each_frame (frame, trace) {
        enum frame_outcome outcome = frame->facts.standing == FRAME_IS_SETTLED
                                         ? OUTCOME_NAMED_IN_LOG
                                     : frame->binary ? placed_outcome(frame)
                                                     : unplaced_outcome(trace, frame, has_files);
        log_tally_add(context->tally, context->binaries->arena, outcome,
                      frame->binary ? frame->binary->name : frame->facts.module);
        if ((outcome == OUTCOME_NO_LINE || outcome == OUTCOME_NO_SYMBOL) && frame->binary &&
            !frame->binary->lacks_lines) {
            frame->binary->lacks_lines = true;
            must_push(context->binaries->arena, &context->binaries->without_lines, frame->binary);
        }
    }
}

// Each try at addresses that are no trace costs a pass over the files, so they grow rare.
static bool is_worth_trying(struct trace_context *context)
{
    if (context->unfit_runs < FREE_TRIES + context->tally->untried_runs / TRY_INTERVAL)
        return true;
    context->tally->untried_runs++;
    return false;
}

// glog, Abseil, Redis and Go put the faulting address before the trace.
static void note_stated_pcs(struct trace *trace)
{
    uint64_t stated_pc = 0;
    for_each_frame (frame, trace) {
        const struct log_facts *facts = &frame->facts;
        if (facts->is_exact && !facts->has_number &&
            (facts->offset_kind == OFFSET_NONE || facts->naming == NAMES_EVERY_FILE))
            stated_pc = facts->address;
        frame->stated_pc = stated_pc;
    }
}

void trace_resolve(struct trace_context *context, struct arena *arena, struct log_frame *frames,
                   size_t count)
{
    struct trace trace = {
        .context = context, .arena = arena, .frames = frames, .end = frames + count};
    if (trace_is_possible(&trace) && !is_worth_trying(context))
        return;
    note_stated_pcs(&trace);
    place_stated(&trace);
    bare_place(&trace);
    name_frames(&trace);
    tell_merged_functions_apart(&trace);
    count_frames(&trace);
    if (shows_only_the_printer(&trace))
        say("these frames are the crash reporter itself; the log does not show where the program "
            "crashed. To see that, run it as: inquest run -- COMMAND");
}
