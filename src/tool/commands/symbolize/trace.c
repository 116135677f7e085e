#include "tool/commands/symbolize/trace.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/commands/symbolize/base.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

enum { MAX_PLACEMENTS = 1024, MAX_PROCESSES = 64, PRINTER_FRAMES = 4 };

struct trace {
    struct trace_context *context;
    struct arena *arena;
    struct log_frame *frames, *end;
};

#define for_each_frame(frame, trace)                                                               \
    for (struct log_frame * (frame) = (trace)->frames; (frame) < (trace)->end; (frame)++)

static void remember(struct trace_context *context, struct placement placement)
{
    vector_for_each (known, &context->placements)
        if (known->binary == placement.binary && known->bias == placement.bias)
            return;
    if (context->placements.count == MAX_PLACEMENTS) {
        context->placements.count = MAX_PLACEMENTS / 2;
        memcpy(context->placements.items, context->placements.items + MAX_PLACEMENTS / 2,
               MAX_PLACEMENTS / 2 * sizeof placement);
    }
    must_push(context->binaries->arena, &context->placements, placement);
}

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
        if (!module_symbol_named(binary->module, facts->symbol, &symbol))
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

static void place(struct log_frame *frame, struct log_binary *binary, uint64_t address)
{
    frame->binary = binary;
    frame->address = address;
    frame->is_signal_return = binary_is_signal_return(binary, address);
}

static struct log_binary *named_binary(const struct trace *trace, const struct log_frame *frame)
{
    const struct log_facts *facts = &frame->facts;
    return facts->module ? binaries_find(trace->context->binaries, facts->module, facts->build_id)
                         : NULL;
}

// The sanitizers print the byte before a return address.
static bool is_plausible(const struct log_binary *binary, uint64_t address)
{
    struct call call;
    return binary_follows_call(binary, address, &call) ||
           binary_follows_call(binary, address + 1, &call) ||
           binary_is_signal_return(binary, address) || binary_is_signal_return(binary, address + 1);
}

struct frame_fit {
    size_t fitting, misfitting;
};

// Without a build ID, a file is believed unless most of its frames follow no call.
static void refuse_other_builds(struct trace *trace)
{
    struct map tallies = {0};
    for_each_frame (frame, trace) {
        if (!frame->binary || frame->facts.build_id || frame->facts.is_exact)
            continue;
        struct frame_fit *tally = map_get(&tallies, (uintptr_t)frame->binary);
        if (!tally) {
            tally = must(arena_new(trace->arena, struct frame_fit));
            must(map_put(trace->arena, &tallies, (uintptr_t)frame->binary, tally));
        }
        bool was_stopped = frame == trace->frames || frame[-1].is_signal_return;
        if (is_plausible(frame->binary, frame->address))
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
        struct log_binary *binary = frame->facts.offset_kind ? named_binary(trace, frame) : NULL;
        uint64_t address;
        if (binary && stated_address(binary, &frame->facts, &address))
            place(frame, binary, address);
    }
    refuse_other_builds(trace);
    for_each_frame (frame, trace)
        if (frame->binary && frame->facts.address &&
            (frame->facts.address - frame->address) % PAGE == 0)
            remember(trace->context,
                     (struct placement){frame->binary, frame->facts.address - frame->address});
}

static bool is_open(const struct log_frame *frame)
{
    return !frame->binary && frame->facts.address >= PAGE &&
           (frame->facts.offset_kind == OFFSET_NONE ||
            frame->facts.offset_kind == OFFSET_FROM_SYMBOL);
}

static bool may_be_in(const struct trace *trace, const struct log_frame *frame,
                      const struct log_binary *binary)
{
    return is_open(frame) && (!frame->facts.module || named_binary(trace, frame) == binary);
}

static bool lies_in(const struct trace *trace, const struct log_frame *frame,
                    struct placement placement)
{
    uint64_t address = frame->facts.address - placement.bias;
    return address >= placement.binary->code_start && address <= placement.binary->code_end &&
           may_be_in(trace, frame, placement.binary);
}

static void apply_placement(struct trace *trace, struct placement placement)
{
    size_t inside = 0, fitting = 0;
    for_each_frame (frame, trace) {
        if (lies_in(trace, frame, placement)) {
            inside++;
            fitting += frame->facts.is_exact ||
                       (frame > trace->frames && frame[-1].is_signal_return) ||
                       is_plausible(placement.binary, frame->facts.address - placement.bias);
        }
    }
    for_each_frame (frame, trace)
        if (fitting * 2 >= inside && lies_in(trace, frame, placement))
            place(frame, placement.binary, frame->facts.address - placement.bias);
}

static size_t open_addresses(const struct trace *trace, const struct log_binary *binary,
                             struct bare_address out[BASE_ADDRESS_LIMIT])
{
    size_t count = 0;
    for_each_frame (frame, trace) {
        size_t seen = 0;
        while (seen < count && out[seen].value != frame->facts.address)
            seen++;
        bool is_first = frame == trace->frames;
        if (seen == count && count < BASE_ADDRESS_LIMIT && may_be_in(trace, frame, binary))
            out[count++] = (struct bare_address){
                .value = frame->facts.address,
                .callee = is_first ? 0 : frame[-1].facts.address,
                .is_exact = frame->facts.is_exact || (!is_first && frame[-1].is_signal_return)};
    }
    return count;
}

// Returns how many addresses were left to try, or 0 if it found a base.
static size_t recover(struct trace *trace, struct log_binary *binary)
{
    struct bare_address addresses[BASE_ADDRESS_LIMIT];
    struct base_evidence found;
    size_t count = open_addresses(trace, binary, addresses), tried = count;
    for (int i = 0; i < MAX_PROCESSES && count && base_recover(binary, addresses, count, &found);
         i++) {
        say("%s was loaded at %#lx: %zu of the %zu addresses there follow a call%s; the odds of "
            "that by chance are %.0g",
            binary->name, found.bias + align_down(binary->module->start, PAGE), found.after_calls,
            found.inside,
            found.linked
                ? arena_printf(trace->arena, ", %zu of them to the frame before", found.linked)
                : "",
            found.chance);
        remember(trace->context, (struct placement){binary, found.bias});
        apply_placement(trace, (struct placement){binary, found.bias});
        size_t before = count;
        count = open_addresses(trace, binary, addresses);
        count = count == before && count < BASE_ADDRESS_LIMIT ? 0 : count;
        tried = 0;
    }
    return tried;
}

static bool has_frames(const struct trace *trace, const struct log_binary *binary)
{
    for_each_frame (frame, trace)
        if (frame->binary == binary)
            return true;
    return false;
}

// Where the printer names each file or each library, an address that it left bare is in none.
static bool is_in_no_file(const struct log_facts *facts, bool others_have_files)
{
    // On x86-64 the kernel puts no program where it puts a JIT's memory, low or high.
    bool is_mapped_later = facts->address >> 30 == 1 || facts->address >> 44 == 7;
    return others_have_files && (facts->naming == NAMES_EVERY_FILE ||
                                 (facts->naming == NAMES_LIBRARIES && is_mapped_later));
}

static void advise_on_bare_addresses(struct trace *trace)
{
    struct trace_context *context = trace->context;
    bool has_files = false, has_nameless = false, has_generated = false;
    for_each_frame (frame, trace)
        has_files |= frame->facts.module && frame->facts.naming != NAMES_SOME;
    for_each_frame (frame, trace)
        if (is_open(frame) && !frame->facts.module && !frame->was_named)
            *(is_in_no_file(&frame->facts, has_files) ? &has_generated : &has_nameless) = true;
    if (has_nameless && context->binaries->given.count == 0 && !context->asked_for_exe)
        say("some frames are bare addresses: give the program with --exe, and they can be placed");
    if (has_generated && !context->told_of_generated)
        say("some frames are in no file, as a JIT's code is; a log cannot name them, but "
            "inquest run and inquest core can");
    context->asked_for_exe |= has_nameless;
    context->told_of_generated |= has_generated;
}

static void place_bare(struct trace *trace)
{
    struct trace_context *context = trace->context;
    VECTOR(struct log_binary *) candidates = {0};
    struct map listed = {0};
    for (size_t i = context->placements.count; i-- > 0;)
        apply_placement(trace, context->placements.items[i]);
    vector_for_each (binary, &context->binaries->given) {
        must_push(trace->arena, &candidates, *binary);
        must(map_put(trace->arena, &listed, (uintptr_t)*binary, trace));
    }
    for_each_frame (frame, trace) {
        struct log_binary *binary = is_open(frame) ? named_binary(trace, frame) : NULL;
        if (binary && !map_get(&listed, (uintptr_t)binary)) {
            must_push(trace->arena, &candidates, binary);
            must(map_put(trace->arena, &listed, (uintptr_t)binary, trace));
        }
    }
    for (size_t i = 0; i < candidates.count; i++) {
        struct log_binary *binary = candidates.items[i];
        size_t left = recover(trace, binary);
        if (left && (binary->was_given || i >= context->binaries->given.count) &&
            !has_frames(trace, binary))
            say("no match for %s: %zu address%s too few, or from another build or program",
                binary->elf->path, left, left == 1 ? " is" : "es are");
    }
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
            bool is_exact = frame->facts.is_exact ||
                            (frame > trace->frames && frame[-1].is_signal_return) ||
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
    const struct log_binary *libc = frame->facts.module ? named_binary(trace, frame) : NULL;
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
    while (last > trace->frames && !last->binary && last->facts.address < PAGE)
        last--;
    if (last == trace->frames || last - trace->frames > PRINTER_FRAMES)
        return false;
    const struct named_address *first = &trace->frames->named;
    const char *printer = first->calls ? first->calls[first->call_count - 1].function : NULL;
    return last->is_signal_return ||
           (!last->binary && ((last[-1].binary && printer && strcasestr(printer, "backtrace")) ||
                              may_be_signal_return(trace, last)));
}

void trace_resolve(struct trace_context *context, struct arena *arena, struct log_frame *frames,
                   size_t count)
{
    if (count == 0)
        return;
    struct trace trace = {
        .context = context, .arena = arena, .frames = frames, .end = frames + count};
    place_stated(&trace);
    place_bare(&trace);
    advise_on_bare_addresses(&trace);
    name_frames(&trace);
    tell_merged_functions_apart(&trace);
    if (shows_only_the_printer(&trace))
        say("these frames are the crash reporter itself; the log does not show where the program "
            "crashed. To see that, run it as: inquest run -- COMMAND");
}
