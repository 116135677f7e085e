// For a crash in or near glibc's allocator: what the walk of its heap found damaged, and by what.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"
#include "tool/explain/guard_records.h"
#include "tool/explain/heap_call.h"
#include "tool/explain/heap_words.h"
#include "tool/support/must.h"

enum { DESCRIBED = 3, SHOWN_BYTES = 32 };

struct damage_context {
    struct analysis *analysis;
    struct arena *arena;
    const struct heap_call *call;
    const struct heap_damage *damage;
    const struct held_block *block, *neighbour;
};

static enum crash_kind kind_of(const struct heap_damage *damage)
{
    switch (damage->kind) {
    case DAMAGE_FREED_TWICE:
    case DAMAGE_FREED_UNMAPPED:
    case DAMAGE_LISTED_TWICE:
        return CRASH_DOUBLE_FREE;
    case DAMAGE_FREED_INSIDE:
    case DAMAGE_FREED_FOREIGN:
        return CRASH_INVALID_FREE;
    case DAMAGE_OVERFLOW:
        return CRASH_HEAP_OVERFLOW;
    case DAMAGE_UNDERFLOW:
        return CRASH_HEAP_UNDERFLOW;
    case DAMAGE_AFTER_FREE:
    case DAMAGE_LOST_LINK:
        return CRASH_USE_AFTER_FREE;
    default:
        return CRASH_HEAP_CORRUPTION;
    }
}

// With the name of the first variable that points to its start.
static const struct message *named(const struct damage_context *s, struct heap_block block,
                                   const struct held_block *held)
{
    const char *pointer = NULL;
    vector_for_each (holder, &held->holders)
        if (!pointer && holder->offset == 0)
            pointer = holder->expression;
    if (block.state == CHUNK_TOP)
        return MESSAGE(s->arena, "heap-top",
                       "the heap's unused top at {address}{? (`{pointer:variable}`)}",
                       block.address, pointer);
    return MESSAGE(s->arena, "heap-block",
                   "the {?{freed:flag}freed }{?{size:count}-byte }block at {address}{? "
                   "(`{pointer:variable}`)}",
                   block.state == CHUNK_FREED, block.size, block.address, pointer);
}

static const struct message *what_is_at(const struct damage_context *s, uint64_t address)
{
    struct space *space = s->analysis->space;
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    if (module && module_symbol_at(module, address, &symbol))
        return MESSAGE(s->arena, "is-in-symbol", "is in the {sort:word} `{name}`",
                       symbol.type == STT_FUNC ? "function" : "global",
                       name_of_symbol(space->arena, symbol.name));
    if (module)
        return MESSAGE(s->arena, "is-in-module", "is in the {part:word} of {file}",
                       mapping && !(mapping->access & MAY_WRITE) ? "constants" : "data",
                       path_base_name(module->path));
    if (!mapping)
        return PHRASE("points-at-nothing", "points at nothing");
    for (size_t i = 0; i < space->snapshot->threads.count; i++) {
        vector_for_each (each, &s->analysis->stacks[i].frames) {
            const struct frame *frame = &(*each)->frame;
            uint64_t sp = frame->registers.value[space->arch->sp];
            if (address >= sp && address < frame->cfa && stack_frame_function(*each))
                return MESSAGE(s->arena, "is-in-frame",
                               "is on the stack, in the frame of {function:name}",
                               analysis_frame_label(s->analysis, *each));
        }
        if (space->snapshot->threads.items[i].registers.value[space->arch->sp] - mapping->start <
            mapping->end - mapping->start)
            return PHRASE("is-on-stack", "is on the stack");
    }
    return mapping->path ? MESSAGE(s->arena, "is-in-mapped-file", "is in a mapping of {path:text}",
                                   mapping->path)
                         : PHRASE("is-in-other-mapping", "is in a mapping that is not malloc's");
}

#define PROBABLY "{?{is_guess:flag}probably }"
#define WAS_GIVEN "{function:word}() was " PROBABLY "given "

static const struct message *summarize(const struct damage_context *s)
{
    const struct heap_damage *d = s->damage;
    const struct message *block = named(s, d->block, s->block),
                         *neighbour = named(s, d->neighbour, s->neighbour);
    const struct message *stateless =
        named(s, (struct heap_block){d->block.address, d->block.size}, s->block);
    const char *function = s->call->function ?: "free";
    bool guesses_pointer = d->uncertain && !s->call->question.freed,
         is_before = d->pointer < d->block.address;
    switch (d->kind) {
    case DAMAGE_FREED_TWICE:
        return MESSAGE(s->arena, "heap-freed-twice",
                       WAS_GIVEN "{block:message}, which was already free", function,
                       guesses_pointer, stateless);
    case DAMAGE_FREED_UNMAPPED:
        return MESSAGE(s->arena, "heap-freed-unmapped",
                       WAS_GIVEN "{address}, probably a large block that was already freed: it "
                                 "would start a mapping, and none is there",
                       function, guesses_pointer, d->pointer);
    case DAMAGE_FREED_INSIDE:
        return MESSAGE(
            s->arena, "heap-freed-inside",
            WAS_GIVEN
            "{address}, which is {distance:count} byte{|s} {side:word} "
            "{block:message}{?{looks_valid:flag}; it may be a block that was freed long ago}",
            function, guesses_pointer, d->pointer,
            is_before ? d->block.address - d->pointer : d->pointer - d->block.address,
            is_before ? "before" : "into", block, d->looks_valid);
    case DAMAGE_FREED_FOREIGN:
        return MESSAGE(s->arena, "heap-freed-foreign", WAS_GIVEN "{address}, which {where:message}",
                       function, guesses_pointer, d->pointer, what_is_at(s, d->pointer));
    case DAMAGE_OVERFLOW:
        return MESSAGE(s->arena, "heap-overflow",
                       "{block:message} " PROBABLY "overflowed into {victim:message}", neighbour,
                       d->uncertain, block);
    case DAMAGE_UNDERFLOW:
        return MESSAGE(s->arena, "heap-underflow",
                       "something " PROBABLY "wrote just before the start of {block:message}",
                       d->uncertain, block);
    case DAMAGE_SIZE:
        if (!d->neighbour.address)
            return MESSAGE(s->arena, "heap-size-overwritten",
                           "the size field of {block:message} was " PROBABLY "overwritten", block,
                           d->uncertain);
        return MESSAGE(s->arena, "heap-write-between-blocks",
                       "something " PROBABLY
                       "wrote between two blocks: past the end of {first:message}, or before the "
                       "start of {second:message}",
                       d->uncertain, neighbour, block);
    case DAMAGE_LISTED_TWICE:
        return MESSAGE(s->arena, "heap-listed-twice",
                       "{block:message} was " PROBABLY "freed twice: malloc has it in two places",
                       stateless, d->uncertain);
    case DAMAGE_AFTER_FREE:
        return MESSAGE(s->arena, "heap-write-after-free",
                       "{block:message} was " PROBABLY "written to after it was freed", stateless,
                       d->uncertain);
    default:
        return MESSAGE(s->arena, "heap-write-to-reused",
                       "a freed {?{size:count}-byte }block was " PROBABLY
                       "written to, and malloc has since reused it{?; it may be {block:message}}",
                       d->block.size, d->may_be_effect && d->uncertain,
                       d->block.address ? block : NULL);
    }
}

static const char *read_bytes(const struct damage_context *s, uint64_t address, uint8_t *bytes,
                              size_t size)
{
    if (!memory_read(&s->analysis->space->memory, address, bytes, size))
        return NULL;
    return arena_hex(s->arena, (struct bytes){bytes, size});
}

// As text if most of it is, else in hex.
static const char *show_bytes(const struct damage_context *s, uint64_t address, size_t size)
{
    uint8_t bytes[SHOWN_BYTES];
    size_t printable = 0;
    if (!read_bytes(s, address, bytes, size))
        return "unreadable";
    while (printable < size && bytes[printable] >= ' ' && bytes[printable] <= '~')
        printable++;
    if (printable >= size - (size > 4))
        return arena_printf(s->arena, "\"%.*s\"", (int)printable, (const char *)bytes);
    struct writer w = writer_to_arena(s->arena);
    for (size_t i = 0; i < size; i++)
        writer_printf(&w, "%s%02x", i == 0 ? "" : i % 8 ? " " : "  ", bytes[i]);
    return writer_text(&w);
}

static void describe_word(const struct damage_context *s)
{
    const struct heap_damage *d = s->damage;
    unsigned word = s->analysis->space->arch->word_size;
    const char *value =
        d->found < 1 << 24
            ? arena_printf(s->arena, "%lu (%s)", d->found, show_bytes(s, d->at, word))
            : arena_printf(s->arena, "%#lx (%s)", d->found, show_bytes(s, d->at, word));
    bool is_link = d->at - d->block.address < 4 * (uint64_t)word &&
                   d->at + word < d->block.address + d->block.size;
    if (d->list)
        ADD_DETAIL(
            s->analysis, "heap-list-word",
            "  {offset:number} bytes into it, where its {list:word} keeps a {field:word}, is "
            "{value:text}",
            d->at - d->block.address, d->list, is_link ? "link" : "size", value);
    else
        ADD_DETAIL(s->analysis, "heap-size-field",
                   "  the size field of {block:address=the block being freed} holds "
                   "{value:text}{?{looks_valid:flag}, which only looks valid}{?; the chunk's size "
                   "is {size:count}}",
                   d->block.address == s->call->question.freed ? 0 : d->block.address, value,
                   d->looks_valid, d->true_size);
}

static void describe_neighbour(const struct damage_context *s)
{
    const struct heap_block *block = &s->damage->neighbour;
    const struct block_holder *in_record = NULL;
    const char *elements = NULL;
    vector_for_each (holder, &s->neighbour->holders) {
        elements = elements ? elements : holder->elements;
        in_record = in_record || !holder->record_value ? in_record : holder;
    }
    uint64_t size = min_u64(block->size, SHOWN_BYTES);
    const char *bytes =
        size && !elements ? show_bytes(s, block->address + block->size - size, size) : elements;
    if (size && (elements || size == block->size))
        ADD_DETAIL(s->analysis, "heap-neighbour-holds",
                   "  the block before it holds {content:text}", bytes);
    else if (size)
        ADD_DETAIL(s->analysis, "heap-neighbour-ends-with",
                   "  the block before it ends with {content:text}", bytes);
    heap_describe_holders(s->analysis, s->neighbour);
    if (in_record)
        ADD_DETAIL(s->analysis, "heap-record", "  {record:variable} = {value:text}",
                   in_record->record, in_record->record_value);
}

static struct report_heap_block report_block(const struct damage_context *s,
                                             struct heap_block block, const struct held_block *held)
{
    static const char *const states[] = {[CHUNK_IN_USE] = "in-use",
                                         [CHUNK_FREED] = "freed",
                                         [CHUNK_TOP] = "top",
                                         [CHUNK_TCACHE] = "in-use",
                                         [CHUNK_TRIMMED] = "freed"};
    struct report_heap_block out = {
        .address = block.address, .size = block.size, .state = states[block.state]};
    vector_for_each (holder, &held->holders)
        must_push(
            s->arena, &out.pointers,
            (struct report_heap_pointer){
                .expression = arena_printf(s->arena, "%s", holder->expression),
                .function = holder->function ? arena_strdup(s->arena, holder->function) : NULL,
                .offset = holder->offset});
    return out;
}

static void add_damage(const struct damage_context *s, bool is_first)
{
    const struct heap_damage *d = s->damage;
    struct report_crash *crash = s->analysis->process->crash;
    uint8_t bytes[sizeof(uint64_t)];
    const struct message *finding = message_uncertain_if(s->arena, summarize(s), d->uncertain);
    if (is_first)
        analysis_conclude(s->analysis, kind_of(d), finding);
    else
        ADD_DETAIL(s->analysis, "heap-more-damage", "also, {damage:message}", finding);
    if (d->at)
        describe_word(s);
    if (d->neighbour.address)
        describe_neighbour(s);
    if (d->kind != DAMAGE_OVERFLOW)
        heap_describe_holders(s->analysis, s->block);
    must_push(s->arena, &crash->heap_damage,
              (struct report_heap_damage){
                  .kind = kind_of(d),
                  .uncertain = d->uncertain,
                  .freed = d->pointer,
                  .address = d->at,
                  .bytes = d->at ? read_bytes(s, d->at, bytes, s->analysis->space->arch->word_size)
                                 : NULL,
                  .block = report_block(s, d->block, s->block),
                  .neighbour = report_block(s, d->neighbour, s->neighbour),
              });
}

static void add_all_damage(struct analysis *analysis, const struct heap_call *call,
                           const struct heap_findings *findings)
{
    struct held_block held[2 * DESCRIBED] = {0};
    size_t count = min_u64(findings->damage.count, DESCRIBED);
    const struct message *noticed = analysis->process->crash->summary;
    for (size_t i = 0; i < count; i++) {
        const struct heap_damage *d = &findings->damage.items[i];
        held[2 * i] = (struct held_block){d->block.address, d->block.size};
        held[2 * i + 1] = (struct held_block){d->neighbour.address, d->neighbour.size};
    }
    holders_find(analysis->space, analysis->stacks, analysis->space->snapshot->threads.count, held,
                 2 * count);
    if (call->is_only_near)
        ADD_DETAIL(analysis, "heap-ran-off-end",
                   "it ran on to the end of the heap: {fault:message}", noticed);
    else if (findings->damage.items[0].pointer && call->question.message)
        ADD_DETAIL(analysis, "heap-glibc-said", "glibc said: {words:message}", noticed);
    else if (findings->damage.items[0].pointer)
        ADD_DETAIL(analysis, "heap-fault", "the fault: {fault:message}", noticed);
    else
        ADD_DETAIL(analysis, "heap-allocator-is-victim",
                   "{function:word=the allocator}{?{is_named:flag}()} is the victim, not the "
                   "cause; it only met the damage: {fault:message}",
                   call->function, call->function != NULL, noticed);
    for (size_t i = 0; i < count; i++)
        add_damage(&(struct damage_context){.analysis = analysis,
                                            .arena = analysis->arena,
                                            .call = call,
                                            .damage = &findings->damage.items[i],
                                            .block = &held[2 * i],
                                            .neighbour = &held[2 * i + 1]},
                   i == 0);
    if (findings->damage.items[0].may_be_effect)
        ADD_DETAIL(analysis, "heap-damage-spreads",
                   "malloc spreads damage, so any of these may be the cause of the others");
    if (findings->damage.count > count)
        ADD_DETAIL(analysis, "heap-damage-left-out",
                   "the heap is damaged in at least {places:count} more place{|s}",
                   findings->damage.count - count);
}

// Whether an access that ran off a mapping had come through the heap's top chunk.
static bool explains_fault(const struct analysis *analysis, struct heap_findings *findings)
{
    uint64_t end = align_down(analysis->fault.address, PAGE);
    vector_for_each (damage, &findings->damage) {
        if (damage->kind == DAMAGE_OVERFLOW && damage->damaged_to == end) {
            findings->damage.items = damage;
            findings->damage.count = 1;
            return true;
        }
    }
    return false;
}

static void explain_heap(struct analysis *analysis)
{
    struct report_crash *crash = analysis->process->crash;
    struct heap_call call;
    struct guard_heap guarded; // whose blocks are not glibc's
    if (!heap_call_find(analysis, &call) ||
        guard_find_heap(analysis->space->snapshot, &guarded) != GUARD_ABSENT)
        return;
    SCRATCH_ARENA(scratch);
    struct heap_findings findings = heap_examine(&scratch, &call.question);
    if (call.is_only_near ? !explains_fault(analysis, &findings)
                          : !findings.arena_count && !call.question.message)
        return;
    if (call.question.message && !crash->abort_message) {
        const char *words = crash->abort_message = call.question.message;
        analysis_conclude(analysis, cause_kind_of_message(words),
                          cause_of_last_words(analysis->arena, words));
    }
    if (findings.damage.count)
        add_all_damage(analysis, &call, &findings);
    else if (findings.chunk_count && !findings.incomplete && !call.question.interrupted)
        ADD_DETAIL(analysis, "heap-undamaged",
                   "a walk of {chunks:count} chunks of the heap found no "
                   "damage{?{blames_pointer:flag}, so the pointer is probably wrong}",
                   findings.chunk_count, crash->kind == CRASH_INVALID_FREE);
    if (call.question.interrupted)
        ADD_DETAIL(analysis, "allocator-reentered",
                   "a signal handler called the allocator after interrupting it, which malloc and "
                   "free do not allow");
    const struct message *unchecked =
        findings.arena_count ? findings.incomplete : PHRASE("heap-no-arena", "no arena was found");
    if (unchecked && (findings.arena_count || !findings.damage.count))
        ADD_GAP(analysis, "heap-partly-checked", "not all of the heap was checked: {why:message}",
                unchecked);
    if (crash->kind != CRASH_INVALID_FREE || !findings.damage.count)
        heap_advise_guard(analysis, crash->kind,
                          crash->kind == CRASH_DOUBLE_FREE
                              ? PHRASE("to-see-first-free", "to see where it was first freed")
                              : PHRASE("to-stop-at-write", "to stop at the bad write itself"));
}

const struct explainer heap_damage_explainer = {.order = 60, .explain = explain_heap};
