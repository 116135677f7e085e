// A fault that came of reading a block which is still free.
#include "tool/explain/bad_pointer.h"
#include "tool/explain/heap_words.h"
#include "tool/explain/unloaded_library.h"
#include "tool/support/must.h"

enum {
    MAX_CANDIDATES = 64,
    TABLE_WORDS = 16,
    BLOCK_OFFSET = 16,
    MEMBER_REACH = 256,
    SEARCHED_ARRAY = 1 << 20,
};

struct stale {
    uint64_t pointer;
    struct heap_spot spot;
    bool is_unsure;
    const struct message *evidence; // or NULL
    const struct held_block *held;  // if its holders have been sought
};

static struct held_block to_hold(uint64_t pointer, struct heap_spot spot)
{
    return spot.is_cached ? (struct held_block){spot.block.address, spot.block.size}
                          : (struct held_block){pointer};
}

static void find_holders(const struct bad_pointer *p, struct held_block *blocks, size_t count)
{
    holders_find(p->space, p->analysis->stacks, p->space->snapshot->threads.count, blocks, count);
}

static bool blame(struct bad_pointer *p, struct stale stale)
{
    struct analysis *a = p->analysis;
    struct held_block held = stale.held ? *stale.held : to_hold(stale.pointer, stale.spot);
    if (!stale.held && stale.pointer)
        find_holders(p, &held, 1);
    const char *name = NULL;
    vector_for_each (holder, &held.holders)
        if (!name && held.address + holder->offset == stale.pointer)
            name = holder->expression;
    bad_pointer_blame_free(
        p,
        MESSAGE(a->arena, "stale-pointer",
                "{?`{pointer:variable}`}{?{is_unnamed:flag}a pointer that it followed} "
                "{?{unsure:flag}probably "
                "}points {?{is_inside:flag}in}to a {?{size:count}-byte }block that has been "
                "freed{? ({block:address})}",
                name, !name, stale.is_unsure, stale.pointer && !stale.spot.starts_block,
                stale.spot.is_cached ? held.size : 0, held.address),
        stale.is_unsure);
    if (stale.evidence)
        analysis_add_detail(a, stale.evidence);
    if (held.holders.count > (name != NULL))
        heap_describe_holders(a, &held);
    return true;
}

static bool is_free(struct heap_spot spot)
{
    return spot.block.state == CHUNK_FREED || spot.block.state == CHUNK_TOP ||
           spot.block.state == CHUNK_TRIMMED;
}

static const struct message *marked_by_free(const struct bad_pointer *p, uint64_t block,
                                            bool is_key)
{
    uint64_t word = 0;
    space_read_word(p->space, block + (is_key ? p->space->arch->word_size : 0), &word);
    return MESSAGE(
        p->analysis->arena, "read-mark-of-free",
        "  {value:address} is the {mark:word} that free() wrote over its {word:word} word", word,
        is_key ? "key" : "link", is_key ? "second" : "first");
}

static const struct message *what_was_read(const struct bad_pointer *p, struct pointer_use use,
                                           struct heap_spot spot)
{
    uint64_t offset = use.address - use.pointer, word = p->space->arch->word_size;
    if (spot.block.state == CHUNK_TRIMMED)
        return PHRASE("heap-was-trimmed",
                      "  malloc has given that part of the heap back to the system");
    if (!use.address || !snapshot_mapping_at(p->space->snapshot, use.address))
        return NULL;
    if (spot.is_cached && use.address == spot.block.address)
        return marked_by_free(p, spot.block.address, false);
    uint64_t value;
    if (spot.is_cached && use.address == spot.block.address + word &&
        space_read_word(p->space, use.address, &value) && !p->is_null &&
        heap_find_marked_with(p->heap, value).count)
        return marked_by_free(p, spot.block.address, true);
    return MESSAGE(p->analysis->arena, "read-from-freed",
                   "  the bad value was read from it{?, {offset:count} bytes in}",
                   offset < PAGE * PAGE ? offset : 0);
}

static bool blame_overrun(struct bad_pointer *p, uint64_t address, struct heap_block array)
{
    struct analysis *a = p->analysis;
    bool is_before = address < array.address;
    analysis_add_detail(
        a, message_uncertain_if(
               a->arena,
               MESSAGE(a->arena, "pointer-past-array",
                       "the bad value was read from free memory, probably by running "
                       "{distance:count} byte{|s} {where:word} of the "
                       "{size:count}-byte block at {address}",
                       is_before ? array.address - address : address - (array.address + array.size),
                       is_before ? "before the start" : "past the end", array.size, array.address),
               true));
    heap_advise_guard(a, is_before ? CRASH_HEAP_UNDERFLOW : CRASH_HEAP_OVERFLOW,
                      PHRASE("to-stop-at-read", "to stop at the first bad read"));
    return true;
}

static bool is_beside(struct heap_block block, uint64_t address)
{
    return address - (block.address + block.size) < PAGE || block.address - 1 - address < PAGE;
}

// A pointer into the middle of free memory may as well have run there from a live block.
static bool try_use(struct bad_pointer *p, struct pointer_use use)
{
    uint64_t pointer = use.pointer ?: use.address;
    struct heap_spot spot = bad_pointer_look_up(p, pointer);
    if (spot.block.state == CHUNK_IN_USE && spot.starts_block &&
        is_beside(spot.block, use.address) && is_free(heap_lookup(p->heap, use.address)))
        return explain_reused_block(p) || blame_overrun(p, use.address, spot.block);
    if (!is_free(spot))
        return false;
    uint64_t header = 2 * (uint64_t)p->space->arch->word_size;
    struct heap_block before = heap_lookup(p->heap, spot.block.address - header - 1).block;
    bool may_be_overrun = may_have_left_array(p, pointer, spot, before);
    if (may_be_overrun && !spot.starts_block)
        return blame_overrun(p, use.address ?: pointer, before);
    bool may_be_unused = spot.block.state != CHUNK_FREED && !spot.starts_block;
    if (may_be_unused &&
        (spot.block.state == CHUNK_TOP ? p->is_null : pointer - spot.block.address < BLOCK_OFFSET))
        return false;
    use.pointer = pointer;
    return blame(p, (struct stale){.pointer = pointer,
                                   .spot = spot,
                                   .is_unsure = !spot.starts_block || may_be_overrun ||
                                                p->analysis->fault_frame,
                                   .evidence = what_was_read(p, use, spot)});
}

// malloc does not wipe a block that it hands out, so a member that is never set holds the link.
static bool was_read_from_live_block(struct bad_pointer *p, uint64_t value)
{
    uint64_t word;
    vector_for_each (load, &p->value.loads)
        if (space_read_word(p->space, load->address, &word) && word == value &&
            bad_pointer_look_up(p, load->address).block.state == CHUNK_IN_USE &&
            load->address % BLOCK_OFFSET == 0 && heap_is_link(p->heap, load->address, value))
            return true;
    return false;
}

// The last read was by an index that is lost, from a live block that does not hold the value.
static bool try_lost_index(struct bad_pointer *p, uint64_t value, const addresses *marked)
{
    size_t count = p->value.loads.count;
    const struct pointer_use *load = count ? &p->value.loads.items[count - 1] : NULL;
    if (!load || load->address)
        return false;
    struct heap_block array = bad_pointer_look_up(p, load->pointer).block;
    uint64_t word = p->space->arch->word_size, held;
    if (array.state != CHUNK_IN_USE || array.size > SEARCHED_ARRAY)
        return false;
    for (uint64_t at = array.address; at < array.address + array.size; at += word)
        if (!space_read_word(p->space, at, &held) || held == value)
            return false;
    uint64_t nearest = 0, distance = UINT64_MAX;
    vector_for_each (block, marked) {
        uint64_t at =
            space_read_word(p->space, *block, &held) && held == value ? *block : *block + word;
        uint64_t gap = at < array.address ? array.address - at : at - (array.address + array.size);
        if (gap < distance)
            nearest = at, distance = gap;
    }
    return is_beside(array, nearest) &&
           (explain_reused_block(p) || blame_overrun(p, nearest, array));
}

// The instructions that read it may be long past, but free() writes values that nothing else does.
static bool try_marks(struct bad_pointer *p, uint64_t value)
{
    addresses found = heap_find_marked_with(p->heap, value);
    if (!found.count || value < LEAST_LINK || was_read_from_live_block(p, value))
        return false;
    if (try_lost_index(p, value, &found))
        return true;
    struct held_block held[MAX_CANDIDATES];
    size_t count = 0, chosen = SIZE_MAX;
    for (int wants_at_hand = 1; wants_at_hand >= 0 && !count; wants_at_hand--)
        vector_for_each (block, &found)
            if (count < MAX_CANDIDATES &&
                (!wants_at_hand || addresses_within(&p->at_hand, *block, *block + 1)))
                held[count++] = to_hold(*block, heap_lookup(p->heap, *block));
    find_holders(p, held, count);
    size_t held_count = 0;
    for (size_t i = count; i-- > 0;)
        if (held[i].holders.count)
            chosen = i, held_count++;
    bool is_at_hand = addresses_within(&p->at_hand, held->address, held->address + 1);
    if (count == 1)
        chosen = 0;
    uint64_t first = 0;
    space_read_word(p->space, held->address, &first);
    bool is_key = first != value;
    bool is_unsure = (!is_at_hand && !held_count) || value < NULL_PAGES ||
                     (!is_key && heap_link_is_also_stale(p->heap, held->address));
    struct stale stale = {.is_unsure = is_unsure,
                          .evidence = marked_by_free(p, held->address, is_key)};
    if (count == 1 || held_count == 1) { // else it is not known which of them it was
        stale.held = &held[chosen];
        stale.pointer = held[chosen].address;
        stale.spot = heap_lookup(p->heap, stale.pointer);
    }
    return blame(p, stale);
}

// A bin's links are valid addresses, so the fault comes a step later: they are called, or taken for
// a vtable.
static bool try_bin_links(struct bad_pointer *p, uint64_t pointer)
{
    uint64_t word = p->space->arch->word_size, link, entry;
    for (uint64_t at = pointer; at < pointer + 2 * word; at += word) {
        if (pointer % BLOCK_OFFSET || !space_read_word(p->space, at, &link) ||
            (!heap_contains(p->heap, link) &&
             link - p->question.data_start >= p->question.data_end - p->question.data_start))
            continue;
        bool leads_there = link == p->value.guesses.items[0];
        for (uint64_t i = 0; i < TABLE_WORDS; i++)
            leads_there |= space_read_word(p->space, link + i * word, &entry) &&
                           entry == p->value.guesses.items[0];
        struct heap_spot spot = leads_there ? heap_lookup(p->heap, pointer) : (struct heap_spot){0};
        if (spot.block.state == CHUNK_FREED && !spot.is_cached && spot.block.address == pointer)
            return blame(p, (struct stale){.pointer = pointer,
                                           .spot = spot,
                                           .is_unsure = link != p->value.guesses.items[0],
                                           .evidence = marked_by_free(p, pointer, at != pointer)});
    }
    return false;
}

// A large block has a mapping to itself, and starts just after that mapping's header.
static bool try_unmapped(struct bad_pointer *p, uint64_t pointer)
{
    const struct snapshot *snapshot = p->space->snapshot;
    uint64_t address = p->value.access.address, page = align_down(pointer, PAGE);
    if (pointer - page != BLOCK_OFFSET || address < pointer ||
        snapshot_mapping_at(snapshot, pointer) || !is_among_libraries(p->space, pointer))
        return false;
    uint64_t largest = heap_largest_unmapped(p->heap);
    bool is_own = pointer == p->value.access.pointer, fits = address - page < largest;
    bool adjoins = snapshot_mapping_at(snapshot, page - 1) && address - page < PAGE;
    if (!fits && (!is_own || adjoins || !heap_has_unmapped_huge(p->heap)))
        return false;
    return blame(p, (struct stale){
                        .pointer = pointer,
                        .spot.starts_block = true,
                        .is_unsure = !fits || !is_own || adjoins,
                        .evidence = PHRASE("block-was-unmapped",
                                           "  a large block starts so in a mapping of its own, and "
                                           "malloc has unmapped such a block"),
                    });
}

bool explain_freed_block(struct bad_pointer *p)
{
    vector_for_each (load, &p->value.loads)
        if (try_use(p, *load))
            return true;
    if (p->is_null || !bad_pointer_heap(p))
        return false;
    bool is_jump = p->analysis->process->crash->kind == CRASH_BAD_JUMP;
    if (!is_jump && (try_use(p, p->value.access) || try_unmapped(p, p->value.access.pointer)))
        return true;
    vector_for_each (guess, &p->value.guesses)
        if (try_marks(p, *guess))
            return true;
    // An offset may have been added in a call that has returned, as by an iterator.
    vector_for_each (value, &p->at_hand)
        if (p->value.access.address - *value < MEMBER_REACH && try_marks(p, *value))
            return true;
    vector_for_each (pointer, &p->at_hand)
        if (heap_contains(p->heap, *pointer) ? try_bin_links(p, *pointer)
                                             : !is_jump && try_unmapped(p, *pointer))
            return true;
    return false;
}
