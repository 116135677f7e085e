// The lists with one link: each thread's tcache, and each arena's fastbins.
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/heap/chunk_map.h"

enum {
    SMALL_TCACHE_BINS = 64,
    MOST_TCACHE_BINS = 76,
    MAX_TCACHES = 16384,
    MAX_ODD_BINS = 2,
    STATIC_TLS_REACH = 4096,
    LIST_STEP_COST = 16,
};

// A tcache is an ordinary chunk that holds a count for each bin, then the first block of each.
static const struct tcache_layout {
    uint8_t bin_count, count_size;
    bool counts_room; // what is left, rather than what is there
} tcache_layouts[] = {
    {SMALL_TCACHE_BINS, 1, false}, // from 2.26
    {SMALL_TCACHE_BINS, 2, false}, // from 2.30
    {MOST_TCACHE_BINS, 2, true},   // from 2.42
};

struct list {
    const char *name;
    uint64_t head;       // a chunk, or 0
    uint64_t chunk_size; // or 0 where it varies
    uint64_t link_bias;  // from a chunk to what its links point at
    uint64_t tcache;     // the block, if it is one's
    bool is_trusted;     // a bad head is damage, not a sign that this is no list
};

struct lists {
    VECTOR(struct list) all;
    bool is_safe_linked;
};

static const struct tcache_layout *tcache_layout_for(const struct chunk_map *s, uint64_t size)
{
    for (size_t i = 0; i < COUNT(tcache_layouts); i++) {
        const struct tcache_layout *layout = &tcache_layouts[i];
        uint64_t bytes = layout->bin_count * (layout->count_size + s->word);
        if (size - align_up(bytes + s->word, s->alignment) < s->least_size)
            return layout;
    }
    return NULL;
}

bool chunks_may_be_tcache(const struct chunk_map *s, uint64_t size)
{
    return tcache_layout_for(s, size) != NULL;
}

static bool is_in_thread_storage(const struct chunk_map *s, uint64_t block)
{
    const struct snapshot *snapshot = s->question->snapshot;
    uint64_t pointer = snapshot->threads.count ? snapshot->threads.items[0].thread_pointer : 0;
    for (uint64_t i = 0; pointer && i < 2 * STATIC_TLS_REACH; i += s->word)
        if (chunks_peek(s, pointer - STATIC_TLS_REACH + i) == block)
            return true;
    return false;
}

static uint64_t tcache_bin_size(const struct chunk_map *s, unsigned bin)
{
    return bin < SMALL_TCACHE_BINS ? s->least_size + bin * s->alignment : 0;
}

// It is one if its counts agree with its heads, and those lead to chunks of their bins' sizes.
static void try_tcache(struct chunk_map *s, uint64_t chunk, struct lists *lists)
{
    const struct tcache_layout *layout = tcache_layout_for(s, size_in(size_field(s, chunk)));
    uint8_t bytes[MOST_TCACHE_BINS * 10];
    uint64_t block = block_of(s, chunk), counts[MOST_TCACHE_BINS] = {0};
    uint64_t heads[MOST_TCACHE_BINS] = {0}, empty = 0;
    size_t size = layout ? layout->bin_count * (layout->count_size + s->word) : 0;
    if (!layout || chunks_is_binned(s, chunk) ||
        !memory_read(s->question->memory, block, bytes, size))
        return;
    struct cursor c = cursor_over((struct bytes){bytes, size});
    for (unsigned i = 0; i < layout->bin_count; i++)
        counts[i] = cursor_uint(&c, layout->count_size);
    for (unsigned i = 0; i < layout->bin_count; i++)
        if (!(heads[i] = cursor_uint(&c, s->word)) && layout->counts_room)
            empty = counts[i];
    unsigned odd = 0, sound = 0;
    for (unsigned i = 0; i < layout->bin_count && odd <= MAX_ODD_BINS; i++) {
        uint64_t head = chunk_of(s, heads[i]);
        if (!heads[i] || counts[i] == empty || !chunks_region_of(s, head))
            odd += heads[i] || counts[i] != empty;
        else
            sound += size_in(size_field(s, head)) == tcache_bin_size(s, i);
    }
    if (odd > MAX_ODD_BINS || (layout->counts_room && !empty && !sound))
        return;
    bool is_first = chunks_region_at(s, chunk)->start == chunk;
    bool is_trusted = empty || sound > 1 || ((is_first || odd) && is_in_thread_storage(s, block)) ||
                      (is_first && chunks_region_at(s, chunk)->arena->is_main);
    if (!is_trusted && !sound && !(is_first && odd))
        return;
    must_push(s->arena, &s->tcaches, chunk);
    // Its thread changes it without a lock.
    if (addresses_within(&s->question->busy, block, block + size))
        return;
    for (unsigned i = 0; i < layout->bin_count; i++)
        if (counts[i] != empty)
            must_push(s->arena, &lists->all,
                      (struct list){.name = "tcache",
                                    .head = heads[i] ? chunk_of(s, heads[i]) : 0,
                                    .chunk_size = tcache_bin_size(s, i),
                                    .link_bias = 2 * s->word,
                                    .tcache = block,
                                    .is_trusted = is_trusted || is_first});
}

static void add_fastbins(struct chunk_map *s, const struct malloc_arena *arena, struct lists *lists)
{
    for (uint64_t i = 0; i < s->fastbin_count; i++) {
        uint64_t head = chunks_peek(s, arena->address + s->fastbins_offset + i * s->word);
        if (head)
            must_push(s->arena, &lists->all,
                      (struct list){.name = "fastbin",
                                    .head = head,
                                    .chunk_size = (i + 2) * 2 * s->word,
                                    .is_trusted = true});
    }
}

// The chunk that a word at `at` leads to, or 0.
static uint64_t chunk_linked(const struct list *list, bool is_safe_linked, uint64_t word,
                             uint64_t at)
{
    uint64_t link = is_safe_linked ? scramble(word, at) : word;
    return link ? link - list->link_bias : 0;
}

static uint64_t next_in(const struct chunk_map *s, const struct list *list, bool is_safe_linked,
                        uint64_t chunk)
{
    uint64_t at = block_of(s, chunk);
    return chunk_linked(list, is_safe_linked, chunks_peek(s, at), at);
}

static bool has_sound_link(const struct chunk_map *s, const struct list *list, bool is_safe_linked,
                           uint64_t chunk)
{
    uint64_t next = next_in(s, list, is_safe_linked, chunk);
    return !next || chunks_region_of(s, next);
}

// A plain link that is unscrambled may still land in the heap, so only a list's end is proof.
static bool shows_safe_linking(const struct chunk_map *s, const struct lists *lists)
{
    vector_for_each (list, &lists->all) {
        uint64_t chunk = list->head;
        for (int step = 0; step < 64 && chunks_region_of(s, chunk); step++)
            if (!(chunk = next_in(s, list, true, chunk)))
                return true;
    }
    return false;
}

// malloc took the block off its list and kept the bad link as the new head. The block still has
// that link and a cleared key, unless its new owner has written there; so this is only a guess.
// Scrambling depends on the page, so where many blocks hold like values, one matches by chance.
static uint64_t find_last_taken(struct chunk_map *s, const struct list *list, bool is_safe_linked)
{
    enum { LIKENESS = 1 << 16, FEW = 4 };
    uint64_t found = 0, alike = 0, field;
    vector_for_each (region, &s->regions) {
        for (uint64_t chunk = region->start;
             s->steps_left && chunks_scan(s, chunk + s->word, &field) &&
             size_fits(s, region, chunk, field);
             chunk += size_in(field), s->steps_left--) {
            uint64_t block = block_of(s, chunk);
            uint64_t difference = next_in(s, list, is_safe_linked, chunk) ^ list->head;
            if (difference >= LIKENESS || !chunks_peek(s, block))
                continue;
            if (is_safe_linked && ++alike > FEW)
                return 0;
            if (difference || size_in(field) != list->chunk_size ||
                (list->tcache && chunks_peek(s, block + s->word)))
                continue;
            if (found)
                return 0;
            found = chunk;
        }
    }
    return found;
}

static void blame_link(struct chunk_map *s, const struct list *list, bool is_safe_linked,
                       uint64_t holder)
{
    const struct heap_question *question = s->question;
    struct heap_damage damage = {holder ? DAMAGE_AFTER_FREE : DAMAGE_LOST_LINK, .list = list->name};
    if (!holder) {
        damage.met = question->faulted || text_contains(question->message, list->name) ||
                     text_contains(question->message, "(fast)") ||
                     text_contains(question->message, "malloc_consolidate");
        if (!list->is_trusted || !damage.met)
            return;
        damage.block.size = list->chunk_size ? list->chunk_size - s->word : 0;
        holder = list->head ? find_last_taken(s, list, is_safe_linked) : 0;
        if (!holder && list->head && !is_safe_linked) // no whole list may be left to show it
            holder = find_last_taken(s, list, true);
        damage.uncertain = holder != 0;
    }
    if (holder) {
        damage.block = chunks_block(s, holder);
        damage.at = block_of(s, holder);
        damage.found = chunks_peek(s, damage.at);
    }
    chunks_add_damage(s, damage);
}

// For a chunk whose size is not its list's: is that size wrong, or the link that led here?
static bool belongs_in(struct chunk_map *s, const struct list *list, bool is_safe_linked,
                       uint64_t chunk)
{
    if (!chunks_has_mark(s, MARK_START, chunk))
        return false;
    if (!is_safe_linked && list->tcache &&
        chunks_peek(s, block_of(s, chunk) + s->word) == list->tcache)
        return true; // its key
    bool ends_plainly = !is_safe_linked && !next_in(s, list, false, chunk);
    return has_sound_link(s, list, is_safe_linked, chunk) &&
           (!ends_plainly ||
            chunks_leads_on(s, chunks_region_at(s, chunk), chunk + list->chunk_size));
}

static void follow(struct chunk_map *s, const struct list *list, bool is_safe_linked)
{
    uint64_t holder = 0, chunk = list->head, word = 0;
    if (!chunk && s->question->faulted && !is_safe_linked) // its count promises more
        blame_link(s, list, is_safe_linked, 0);
    for (; chunk && s->steps_left;
         holder = chunk, chunk = chunk_linked(list, is_safe_linked, word, block_of(s, chunk))) {
        s->steps_left -= min_u64(s->steps_left, LIST_STEP_COST);
        const struct heap_region *region = chunks_region_of(s, chunk);
        if (!region) {
            if (!s->lacks_regions || !is_chunk_aligned(s, chunk) ||
                !snapshot_mapping_at(s->question->snapshot, chunk))
                blame_link(s, list, is_safe_linked, holder);
            return;
        }
        const struct kept_link *kept = chunks_kept_link(s, region, chunk);
        if (kept)
            word = kept->word;
        else if (!memory_read_uint(s->question->memory, block_of(s, chunk), s->word, &word))
            return;
        if (mark_is_set(s, region, MARK_CACHED, chunk) ||
            mark_is_set(s, region, MARK_BINNED, chunk)) {
            mark_set(s, region, MARK_CACHED, chunk);
            chunks_add_damage(s, (struct heap_damage){.kind = DAMAGE_LISTED_TWICE,
                                                      .block = chunks_block(s, chunk),
                                                      .list = list->name});
            return;
        }
        bool was_walked = kept || mark_is_set(s, region, MARK_START, chunk);
        uint64_t size = kept ? kept->chunk_size : size_in(size_field(s, chunk));
        if (list->chunk_size && size != list->chunk_size) {
            bool is_in_gap = chunks_is_in_gap(s, chunk);
            if (!is_in_gap && !belongs_in(s, list, is_safe_linked, chunk)) {
                blame_link(s, list, is_safe_linked, holder);
                return;
            }
            mark_set(s, region, MARK_CACHED, chunk);
            if (was_walked)
                must_push(s->arena, &s->missized, (struct missized){chunk, list->chunk_size});
            if (!has_sound_link(s, list, is_safe_linked, chunk)) // the same write reached it
                return;
        } else if (!was_walked && s->skipped_free.count < MAX_DAMAGE &&
                   !chunks_is_in_gap(s, chunk)) {
            must_push(s->arena, &s->skipped_free, chunk);
        }
        mark_set(s, region, MARK_CACHED, chunk);
        if (list->tcache && !s->tcache_key)
            s->tcache_key = chunks_peek(s, block_of(s, chunk) + s->word);
        if (s->cached.count < MAX_LISTED_CACHED)
            must_push(s->arena, &s->cached, chunk);
    }
}

static bool add_candidate(struct chunk_map *s, uint64_t chunk)
{
    if (!chunks_region_of(s, chunk) || !chunks_may_be_tcache(s, size_in(size_field(s, chunk))))
        return false;
    if (!addresses_within(&s->tcache_candidates, chunk, chunk + 1))
        must_push(s->arena, &s->tcache_candidates, chunk);
    return true;
}

// Until 2.42 a thread's first malloc made it. Since then it may be its first free.
static void add_early_chunks(struct chunk_map *s, const struct heap_region *region, size_t count)
{
    uint64_t field;
    for (uint64_t chunk = region->start;
         count-- && s->steps_left && chunks_scan(s, chunk + s->word, &field) &&
         size_fits(s, region, chunk, field);
         chunk += size_in(field), s->steps_left--)
        if (s->tcache_candidates.count < MAX_TCACHES)
            add_candidate(s, chunk);
}

// Every thread keeps its own at the same distance from its thread pointer. An arena's early chunks
// help where a core has no thread pointers.
void chunks_find_thread_caches(struct chunk_map *s)
{
    enum { SEARCHED_THREADS = 4, MAX_OFFSETS = 8, EARLY_CHUNKS = 4096 };
    const struct snapshot *snapshot = s->question->snapshot;
    bool lies_above = snapshot->arch->link_register != NO_REGISTER;
    addresses offsets = {0};
    vector_for_each (thread, &snapshot->threads) {
        uint64_t pointer = thread->thread_pointer;
        vector_for_each (offset, &offsets)
            add_candidate(s, chunk_of(s, chunks_peek(s, pointer + *offset)));
        if (!pointer || thread - snapshot->threads.items >= SEARCHED_THREADS)
            continue;
        for (uint64_t i = 0; i < STATIC_TLS_REACH && offsets.count < MAX_OFFSETS; i += s->word) {
            uint64_t offset = lies_above ? i : -i - s->word;
            if (!addresses_within(&offsets, offset, offset + 1) &&
                add_candidate(s, chunk_of(s, chunks_peek(s, pointer + offset))))
                must_push(s->arena, &offsets, offset);
        }
    }
    vector_for_each (region, &s->regions) {
        add_candidate(s, region->start);
        if (!snapshot->threads.count || !snapshot->threads.items[0].thread_pointer)
            add_early_chunks(s, region, EARLY_CHUNKS);
    }
}

void chunks_follow_caches(struct chunk_map *s)
{
    struct lists lists = {0};
    vector_for_each (chunk, &s->tcache_candidates)
        if (s->tcaches.count < MAX_TCACHES && s->steps_left) {
            s->steps_left -= min_u64(s->steps_left, 256);
            try_tcache(s, *chunk, &lists);
        }
    vector_for_each (arena, &s->arenas)
        add_fastbins(s, *arena, &lists);
    lists.is_safe_linked = s->question->has_safe_linking || shows_safe_linking(s, &lists);
    vector_for_each (list, &lists.all)
        follow(s, list, lists.is_safe_linked);
}
