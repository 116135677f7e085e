#include "tool/commands/symbolize/bare.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/commands/symbolize/base.h"
#include "tool/support/must.h"
#include "tool/support/say.h"

#include <ctype.h>

enum { MAX_PROCESSES = 64, MAX_LABELS = 1024 };

// glibc names a program by its argv[0], which may be a link's name or a title.
static bool may_be_renamed(const struct log_facts *facts)
{
    return facts->naming == NAMES_EVERY_FILE && facts->module && !strstr(facts->module, ".so");
}

static bool is_open(const struct log_frame *frame)
{
    return !frame->binary && frame->facts.address >= PAGE &&
           (frame->facts.offset_kind == OFFSET_NONE ||
            frame->facts.offset_kind == OFFSET_FROM_SYMBOL || may_be_renamed(&frame->facts));
}

static bool may_be_in(const struct trace *trace, const struct log_frame *frame,
                      const struct log_binary *binary)
{
    if (!is_open(frame) || !frame->facts.module)
        return is_open(frame);
    if (log_frame_named_binary(trace, frame) == binary)
        return frame->facts.offset_kind != OFFSET_ADDRESS; // or it has been refused
    return binary->was_given && may_be_renamed(&frame->facts);
}

static bool lies_in(const struct trace *trace, const struct log_frame *frame,
                    struct placement placement)
{
    uint64_t address = frame->facts.address - placement.bias;
    return address >= placement.binary->code_start && address <= placement.binary->code_end &&
           (frame->facts.offset_kind != OFFSET_ADDRESS || frame->facts.offset == address) &&
           may_be_in(trace, frame, placement.binary);
}

struct placement_fit {
    size_t inside, fitting;
};

static struct placement_fit fit_of(const struct trace *trace, struct placement placement)
{
    struct placement_fit fit = {0};
    for_each_frame (frame, trace) {
        if (lies_in(trace, frame, placement)) {
            fit.inside++;
            fit.fitting +=
                log_frame_is_exact(trace, frame) ||
                binary_may_be_in_trace(placement.binary, frame->facts.address - placement.bias);
        }
    }
    return fit;
}

static void apply_placement(struct trace *trace, struct placement placement)
{
    struct placement_fit fit = fit_of(trace, placement);
    if (fit.fitting * 2 < fit.inside || fit.fitting < (trace_is_possible(trace) ? 2 : 1))
        return;
    for_each_frame (frame, trace)
        if (lies_in(trace, frame, placement))
            log_frame_place(frame, placement.binary, frame->facts.address - placement.bias);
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
            out[count++] = (struct bare_address){.value = frame->facts.address,
                                                 .callee = is_first ? 0 : frame[-1].facts.address,
                                                 .is_exact = log_frame_is_exact(trace, frame)};
    }
    return count;
}

static void recover(struct trace *trace, struct log_binary *binary)
{
    struct bare_address addresses[BASE_ADDRESS_LIMIT];
    struct base_evidence found;
    size_t count = open_addresses(trace, binary, addresses);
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
        placement_remember(trace->context, (struct placement){binary, found.bias});
        apply_placement(trace, (struct placement){binary, found.bias});
        size_t before = count;
        count = open_addresses(trace, binary, addresses);
        count = count == before && count < BASE_ADDRESS_LIMIT ? 0 : count;
    }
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

enum frame_outcome bare_outcome(const struct trace *trace, const struct log_frame *frame,
                                bool others_have_files)
{
    struct trace_context *context = trace->context;
    if (frame->facts.address < PAGE)
        return OUTCOME_IN_NO_FILE;
    if (is_in_no_file(&frame->facts, others_have_files)) {
        if (!context->told_of_generated)
            say("some frames are in no file, as a JIT's code is; a log cannot name them, but "
                "inquest run and inquest core can");
        context->told_of_generated = true;
        return OUTCOME_IN_NO_FILE;
    }
    if (context->binaries->given.count)
        return OUTCOME_NO_FIT;
    if (!context->asked_for_exe)
        say("some frames are bare addresses: give the program with --exe, and they can be placed");
    context->asked_for_exe = true;
    return OUTCOME_NEEDS_EXE;
}

// Printers differ on whether they show a function's parameters.
static bool is_labelled(const struct symbol *symbol, const char *label)
{
    SCRATCH_ARENA(scratch);
    if (text_equal(symbol->name, label))
        return true;
    const char *name = name_with_parameters(&scratch, symbol->name);
    size_t length = strlen(label) - (text_ends_with(label, "()") ? 2 : 0);
    return name && strncmp(name, label, length) == 0 && (!name[length] || name[length] == '(');
}

// The last word before a label's parameters, which the symbol has whether or not it is mangled.
static struct bytes label_stem(const char *label)
{
    const char *end = label + strcspn(label, "(<["), *start = end;
    while (start > label && (isalnum((uint8_t)start[-1]) || start[-1] == '_'))
        start--;
    return (struct bytes){(const uint8_t *)start, (size_t)(end - start)};
}

// An address fixes the offset in a page, so a function with its label can hold it in few ways.
static size_t count_label_fits(const struct trace *trace, const struct log_frame *frame,
                               struct log_binary *binary, struct placement *out)
{
    const struct log_facts *facts = &frame->facts;
    struct bytes stem = label_stem(facts->label);
    bool is_exact = log_frame_is_exact(trace, frame),
         has_offset = facts->offset_kind != OFFSET_NONE;
    uint64_t end = min_u64(binary->code_end, binary->code_start + binary->elf->bytes.size);
    struct symbol alias = {0}; // an address has one name, and the printer may have chosen another
    module_symbol_named(binary->module, facts->label, &alias);
    size_t count = 0;
    for (uint64_t at = align_down(binary->code_start, PAGE) + facts->address % PAGE;
         stem.size && at <= end; at += PAGE) {
        struct symbol symbol;
        if ((is_exact || has_offset || binary_follows_call(binary, at, &(struct call){0})) &&
            (binary->elf->type == ET_DYN || at == facts->address) &&
            module_symbol_at(binary->module, has_offset ? at - facts->offset : at - !is_exact,
                             &symbol) &&
            (!has_offset || symbol.address == at - facts->offset) &&
            (symbol.address == alias.address ||
             (memmem(symbol.name, strlen(symbol.name), stem.data, stem.size) &&
              is_labelled(&symbol, facts->label)))) {
            *out = (struct placement){binary, facts->address - at};
            count++;
        }
    }
    return count;
}

static void place_by_labels(struct trace *trace, const binary_list *candidates)
{
    struct trace_context *context = trace->context;
    for_each_frame (frame, trace) {
        uint64_t address = frame->facts.address;
        if (!is_open(frame) || !frame->facts.label || context->labels_tried.count == MAX_LABELS ||
            map_get(&context->labels_tried, address))
            continue;
        must(map_put(context->binaries->arena, &context->labels_tried, address, context));
        struct placement found;
        size_t count = 0;
        vector_for_each (binary, candidates)
            count += count_label_fits(trace, frame, *binary, &found);
        if (count == 1)
            apply_placement(trace, found);
        if (frame->binary)
            placement_remember(context, found);
    }
}

// A program that is not relocated has only one place, which is as good as a stated one.
static void place_unrelocated(struct trace *trace)
{
    struct placement only = {0};
    vector_for_each (binary, &trace->context->binaries->given) {
        if ((*binary)->elf->type != ET_EXEC)
            continue;
        if (only.binary)
            return;
        only.binary = *binary;
    }
    struct placement_fit fit = only.binary ? fit_of(trace, only) : (struct placement_fit){0};
    if (fit.inside && fit.fitting == fit.inside)
        apply_placement(trace, only);
}

static binary_list list_candidates(const struct trace *trace)
{
    binary_list candidates = {0};
    struct map listed = {0};
    vector_for_each (binary, &trace->context->binaries->given) {
        must_push(trace->arena, &candidates, *binary);
        must(map_put(trace->arena, &listed, (uintptr_t)*binary, *binary));
    }
    for_each_frame (frame, trace) {
        struct log_binary *binary = is_open(frame) ? log_frame_named_binary(trace, frame) : NULL;
        if (binary && !map_get(&listed, (uintptr_t)binary)) {
            must_push(trace->arena, &candidates, binary);
            must(map_put(trace->arena, &listed, (uintptr_t)binary, binary));
        }
    }
    return candidates;
}

static bool is_wanting(const struct trace *trace, const struct log_binary *binary)
{
    for_each_frame (frame, trace)
        if (frame->facts.standing == FRAME_NEEDS_NAMES && may_be_in(trace, frame, binary) &&
            (!frame->facts.module || log_frame_named_binary(trace, frame) == binary))
            return true;
    return false;
}

void bare_place(struct trace *trace)
{
    struct trace_context *context = trace->context;
    for (size_t i = context->placements.count; i-- > 0;)
        apply_placement(trace, context->placements.items[i]);
    binary_list candidates = list_candidates(trace);
    vector_for_each (binary, &candidates)
        recover(trace, *binary);
    if (trace_is_possible(trace))
        return;
    place_by_labels(trace, &candidates);
    place_unrelocated(trace);
    for (size_t i = 0; i < candidates.count; i++) {
        struct log_binary *binary = candidates.items[i];
        struct bare_address addresses[BASE_ADDRESS_LIMIT];
        if ((!binary->was_given && i < context->binaries->given.count) ||
            has_frames(trace, binary) || !is_wanting(trace, binary))
            continue;
        size_t left = open_addresses(trace, binary, addresses);
        say("no match for %s: %zu address%s too few, or from another build or program",
            binary->elf->path, left, left == 1 ? " is" : "es are");
    }
}
