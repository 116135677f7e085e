// Puts what the heap walk found into words, and into the report's fields.
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "engine/report/cause.h"
#include "tool/explain/explain.h"
#include "tool/explain/heap_call.h"
#include "tool/support/must.h"
#include "tool/target/heap/holders.h"

enum { DESCRIBED = 3, SHOWN_BYTES = 32 };

struct story {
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

static const char *block_words(const struct story *s, struct heap_block block)
{
    if (block.state == BLOCK_TOP)
        return arena_printf(s->arena, "the heap's unused top at %#lx", block.address);
    return arena_printf(
        s->arena, "the %s%sblock at %#lx", block.state == BLOCK_FREED ? "freed " : "",
        block.size ? arena_printf(s->arena, "%'lu-byte ", block.size) : "", block.address);
}

// With the name of the first variable that points to its start.
static const char *named(const struct story *s, struct heap_block block,
                         const struct held_block *held)
{
    vector_for_each (holder, &held->holders)
        if (holder->offset == 0)
            return arena_printf(s->arena, "%s (`%s`)", block_words(s, block), holder->expression);
    return block_words(s, block);
}

static const char *what_is_at(const struct story *s, uint64_t address)
{
    struct space *space = s->analysis->space;
    const struct mapping *mapping = snapshot_mapping_at(space->snapshot, address);
    struct module *module = space_module_at(space, address);
    struct symbol symbol;
    if (module && module_symbol_at(module, address, &symbol))
        return arena_printf(s->arena, "is in the %s `%s`",
                            symbol.type == STT_FUNC ? "function" : "global",
                            name_of_symbol(s->arena, symbol.name));
    if (module)
        return arena_printf(s->arena, "is in the %s of %s",
                            mapping && !(mapping->access & MAY_WRITE) ? "constants" : "data",
                            path_base_name(module->path));
    if (!mapping)
        return "points at nothing";
    for (size_t i = 0; i < space->snapshot->threads.count; i++) {
        vector_for_each (each, &s->analysis->stacks[i].frames) {
            const struct frame *frame = &(*each)->frame;
            uint64_t sp = frame->registers.value[space->arch->sp];
            if (address >= sp && address < frame->cfa && stack_frame_function(*each))
                return arena_printf(s->arena, "is on the stack, in the frame of %s",
                                    stack_frame_function(*each));
        }
        if (space->snapshot->threads.items[i].registers.value[space->arch->sp] - mapping->start <
            mapping->end - mapping->start)
            return "is on the stack";
    }
    return mapping->path ? arena_printf(s->arena, "is in a mapping of %s", mapping->path)
                         : "is in a mapping that is not malloc's";
}

static const char *offset_words(const struct story *s, int64_t offset)
{
    int64_t distance = offset < 0 ? -offset : offset;
    return arena_printf(s->arena, "%'ld byte%s %s", distance, plural(distance),
                        offset < 0 ? "before" : "into");
}

static const char *summarize(const struct story *s)
{
    const struct heap_damage *d = s->damage;
    const char *block = named(s, d->block, s->block), *hedge = d->uncertain ? "probably " : "";
    const char *neighbour = named(s, d->neighbour, s->neighbour);
    const char *given =
        arena_printf(s->arena, "%s() was %sgiven", s->call->function ? s->call->function : "free",
                     d->uncertain && !s->call->question.freed ? "probably " : "");
    struct heap_block plain = {d->block.address, d->block.size};
    switch (d->kind) {
    case DAMAGE_FREED_TWICE:
        return arena_printf(s->arena, "%s %s, which was already free", given,
                            named(s, plain, s->block));
    case DAMAGE_FREED_UNMAPPED:
        return arena_printf(s->arena,
                            "%s %#lx, probably a large block that was already freed: it would "
                            "start a mapping, and none is there",
                            given, d->pointer);
    case DAMAGE_FREED_INSIDE:
        return arena_printf(s->arena, "%s %#lx, which is %s %s%s", given, d->pointer,
                            offset_words(s, (int64_t)(d->pointer - d->block.address)), block,
                            d->looks_valid ? "; it may be a block that was freed long ago" : "");
    case DAMAGE_FREED_FOREIGN:
        return arena_printf(s->arena, "%s %#lx, which %s", given, d->pointer,
                            what_is_at(s, d->pointer));
    case DAMAGE_OVERFLOW:
        return arena_printf(s->arena, "%s %soverflowed into %s", neighbour, hedge, block);
    case DAMAGE_UNDERFLOW:
        return arena_printf(s->arena, "something %swrote just before the start of %s", hedge,
                            block);
    case DAMAGE_SIZE:
        if (!d->neighbour.address)
            return arena_printf(s->arena, "the size field of %s was %soverwritten", block, hedge);
        return arena_printf(s->arena,
                            "something %swrote between two blocks: past the end of %s, or before "
                            "the start of %s",
                            hedge, neighbour, block);
    case DAMAGE_LISTED_TWICE:
        return arena_printf(s->arena, "%s was %sfreed twice: malloc has it in two places",
                            named(s, plain, s->block), hedge);
    case DAMAGE_AFTER_FREE:
        return arena_printf(s->arena, "%s was %swritten to after it was freed",
                            named(s, plain, s->block), hedge);
    default:
        return arena_printf(
            s->arena, "a freed %sblock was %swritten to, and malloc has since reused it%s%s",
            d->block.size ? arena_printf(s->arena, "%'lu-byte ", d->block.size) : "",
            d->may_be_effect ? hedge : "", d->block.address ? "; it may be " : "",
            d->block.address ? block : "");
    }
}

static const char *read_bytes(const struct story *s, uint64_t address, uint8_t *bytes, size_t size)
{
    if (!memory_read(&s->analysis->space->memory, address, bytes, size))
        return NULL;
    return arena_hex(s->arena, (struct bytes){bytes, size});
}

// As text if most of it is, else in hex.
static const char *show_bytes(const struct story *s, uint64_t address, size_t size)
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

static void describe_word(const struct story *s)
{
    const struct heap_damage *d = s->damage;
    unsigned word = s->analysis->space->arch->word_size;
    const char *value =
        d->found < 1 << 24
            ? arena_printf(s->arena, "%lu (%s)", d->found, show_bytes(s, d->at, word))
            : arena_printf(s->arena, "%#lx (%s)", d->found, show_bytes(s, d->at, word));
    if (d->list) {
        analysis_add_detail(s->analysis, "  %lu bytes into it, where its %s keeps a %s, is %s",
                            d->at - d->block.address, d->list,
                            d->at - d->block.address < 4 * (uint64_t)word &&
                                    d->at + word < d->block.address + d->block.size
                                ? "link"
                                : "size",
                            value);
        return;
    }
    analysis_add_detail(
        s->analysis, "  the size field of %s holds %s%s%s",
        d->block.address == s->call->question.freed
            ? "the block being freed"
            : arena_printf(s->arena, "%#lx", d->block.address),
        value, d->looks_valid ? ", which only looks valid" : "",
        d->true_size ? arena_printf(s->arena, "; the chunk's size is %'lu", d->true_size) : "");
}

static void describe_holders(const struct story *s, const struct held_block *held)
{
    struct writer w = writer_to_arena(s->arena);
    vector_for_each (holder, &held->holders) {
        writer_printf(&w, "%s`%s`%s%s", w.length ? ", " : "", holder->expression,
                      holder->function ? " in " : " (a global)",
                      holder->function ? holder->function : "");
        if (holder->offset)
            writer_printf(&w, " (%'lu bytes in)", holder->offset);
    }
    if (w.length)
        analysis_add_detail(s->analysis, "  %#lx is pointed to by %s", held->address,
                            writer_text(&w));
}

static void describe_neighbour(const struct story *s)
{
    const struct heap_block *block = &s->damage->neighbour;
    const struct holder *in_record = NULL;
    const char *elements = NULL;
    vector_for_each (holder, &s->neighbour->holders) {
        elements = elements ? elements : holder->elements;
        in_record = in_record || !holder->record_value ? in_record : holder;
    }
    uint64_t size = min_u64(block->size, SHOWN_BYTES);
    if (size)
        analysis_add_detail(s->analysis, "  the block before it %s %s",
                            elements || size == block->size ? "holds" : "ends with",
                            elements ? elements
                                     : show_bytes(s, block->address + block->size - size, size));
    describe_holders(s, s->neighbour);
    if (in_record)
        analysis_add_detail(s->analysis, "  %s = %s", in_record->record, in_record->record_value);
}

static struct report_heap_block report_block(const struct story *s, struct heap_block block,
                                             const struct held_block *held)
{
    static const char *const states[] = {[BLOCK_IN_USE] = "in-use",
                                         [BLOCK_FREED] = "freed",
                                         [BLOCK_TOP] = "top",
                                         [BLOCK_TCACHE] = "in-use"};
    struct report_heap_block out = {block.address, block.size, states[block.state]};
    vector_for_each (holder, &held->holders)
        must_push(s->arena, &out.pointers,
                  (struct report_heap_pointer){
                      arena_printf(s->arena, "%s", holder->expression),
                      holder->function ? arena_strdup(s->arena, holder->function) : NULL,
                      holder->offset});
    return out;
}

static void tell(const struct story *s, bool is_first)
{
    const struct heap_damage *d = s->damage;
    struct report_crash *crash = s->analysis->process->crash;
    uint8_t bytes[sizeof(uint64_t)];
    if (is_first) {
        crash->kind = kind_of(d);
        crash->summary = OLD_SENTENCE(summarize(s));
    } else {
        analysis_add_detail(s->analysis, "also, %s", summarize(s));
    }
    if (d->at)
        describe_word(s);
    if (d->neighbour.address)
        describe_neighbour(s);
    if (d->kind != DAMAGE_OVERFLOW)
        describe_holders(s, s->block);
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

static void tell_all(struct analysis *analysis, const struct heap_call *call,
                     const struct heap_findings *findings)
{
    struct held_block held[2 * DESCRIBED] = {0};
    size_t count = min_u64(findings->damage.count, DESCRIBED);
    const char *noticed = call->question.message ? call->question.message
                                                 : OLD_WORDS(analysis->process->crash->summary);
    for (size_t i = 0; i < count; i++) {
        const struct heap_damage *d = &findings->damage.items[i];
        held[2 * i] = (struct held_block){d->block.address, d->block.size};
        held[2 * i + 1] = (struct held_block){d->neighbour.address, d->neighbour.size};
    }
    holders_find(analysis->space, analysis->stacks, analysis->space->snapshot->threads.count, held,
                 2 * count);
    if (call->is_only_near)
        analysis_add_detail(analysis, "it ran on to the end of the heap: %s", noticed);
    else if (findings->damage.items[0].pointer)
        analysis_add_detail(analysis, "%s: %s", call->question.message ? "glibc said" : "the fault",
                            noticed);
    else
        analysis_add_detail(
            analysis, "%s%s is the victim, not the cause; it only met the damage: %s",
            call->function ? call->function : "the allocator", call->function ? "()" : "", noticed);
    for (size_t i = 0; i < count; i++)
        tell(&(struct story){analysis, analysis->arena, call, &findings->damage.items[i],
                             &held[2 * i], &held[2 * i + 1]},
             i == 0);
    if (findings->damage.items[0].may_be_effect)
        analysis_add_detail(analysis, "malloc spreads damage, so any of these may be the cause of "
                                      "the others");
    if (findings->damage.count > count)
        analysis_add_detail(analysis, "the heap is damaged in at least %zu more place%s",
                            findings->damage.count - count, plural(findings->damage.count - count));
}

static void advise_guard(struct analysis *analysis, const struct heap_call *call)
{
    struct report_process *process = analysis->process;
    vector_for_each (module, &process->modules)
        if (text_starts_with(path_base_name(module->path), "libinquest-guard"))
            return;
    enum crash_kind kind = process->crash->kind;
    const char *command =
        process->command.count
            ? shell_join(analysis->arena, process->command.items, process->command.count)
            : "COMMAND";
    must_push(analysis->arena, &process->advice,
              (struct report_advice){
                  "use-guard",
                  OLD_SENTENCE(kind == CRASH_DOUBLE_FREE ? "to see where it was first freed"
                                                         : "to stop at the bad write itself"),
                  message_printf(analysis->arena, "%sinquest run --guard%s -- %s",
                                 call->is_static ? "link it without -static, then " : "",
                                 kind == CRASH_HEAP_UNDERFLOW ? "=before" : "", command),
                  NO_MODULE});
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

void explain_heap(struct analysis *analysis)
{
    struct report_crash *crash = analysis->process->crash;
    struct heap_call call;
    if (!heap_call_find(analysis, &call))
        return;
    SCRATCH_ARENA(scratch);
    struct heap_findings findings = heap_examine(&scratch, &call.question);
    if (call.is_only_near ? !explains_fault(analysis, &findings)
                          : !findings.arena_count && !call.question.message)
        return;
    if (call.question.message && crash->kind == CRASH_ABORT) {
        crash->summary = OLD_SENTENCE(call.question.message);
        crash->kind = cause_kind_of_message(OLD_WORDS(crash->summary));
    }
    if (findings.damage.count)
        tell_all(analysis, &call, &findings);
    else if (findings.chunk_count && !findings.incomplete && !call.question.interrupted)
        analysis_add_detail(
            analysis, "a walk of %'zu chunks of the heap found no damage%s", findings.chunk_count,
            crash->kind == CRASH_INVALID_FREE ? ", so the pointer is probably wrong" : "");
    if (call.question.interrupted)
        analysis_add_detail(analysis,
                            "a signal handler called the allocator after interrupting it, "
                            "which malloc and free do not allow");
    const char *unchecked = findings.arena_count ? findings.incomplete : "no arena was found";
    if (unchecked && (findings.arena_count || !findings.damage.count))
        must_push(
            analysis->arena, &analysis->process->incomplete,
            message_printf(analysis->arena, "not all of the heap was checked: %s", unchecked));
    if (crash->kind != CRASH_INVALID_FREE || !findings.damage.count)
        advise_guard(analysis, &call);
}
