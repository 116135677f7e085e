// The heap walk on a small heap that is laid out here, then spoiled.
#include "tool/target/heap/census.h"
#include "tool/target/heap/lookup.h"
#include "unit.h"

enum {
    DATA = 0x10000,
    HEAP = 0x12000,
    END = 0x16000,
    BASE_VARIABLE = DATA + 0x40,
    ARENA = DATA + 0x100,
    POINTERS = DATA + 0x1000,
    BINS = ARENA + 112,
    NEXT_ARENA = BINS + 127 * 16 + 16,
    CHUNK_SIZE = 48,
    CHUNK_COUNT = 40,
    FAST = 10, // this chunk and the next but one are in a fastbin
    BINNED = 20,
};

struct image {
    struct memory memory;
    uint64_t readable_end;
    uint64_t words[(END - DATA) / 8];
};

static size_t read_image(struct memory *self, uint64_t address, void *out, size_t size)
{
    const struct image *image = CONTAINER_OF(self, struct image, memory);
    if (address < DATA || address >= image->readable_end)
        return 0;
    size = min_u64(size, image->readable_end - address);
    memcpy(out, (const char *)image->words + (address - DATA), size);
    return size;
}

static void put(struct image *image, uint64_t address, uint64_t value)
{
    image->words[(address - DATA) / 8] = value;
}

static uint64_t chunk(uint64_t index)
{
    return HEAP + index * CHUNK_SIZE;
}

static void link_fast(struct image *image, uint64_t from, uint64_t to)
{
    put(image, from + 16, to ^ (from + 16) >> 12);
}

static struct image *healthy(struct arena *arena)
{
    struct image *image = arena_new(arena, struct image);
    image->memory.read = read_image;
    image->readable_end = END;
    put(image, BASE_VARIABLE, HEAP);
    put(image, ARENA + 96, chunk(CHUNK_COUNT));
    for (uint64_t bin = BINS; bin < NEXT_ARENA - 16; bin += 8)
        put(image, bin, align_down(bin, 16) - 16);
    put(image, NEXT_ARENA, ARENA);
    put(image, NEXT_ARENA + 16, 1);
    put(image, NEXT_ARENA + 24, END - HEAP);
    for (uint64_t i = 0; i < CHUNK_COUNT; i++) {
        for (uint64_t at = 16; at <= CHUNK_SIZE; at += 8)
            put(image, chunk(i) + at, 0x6867666564636261);
        put(image, chunk(i) + 8, CHUNK_SIZE | 1);
        put(image, POINTERS + 8 * i, chunk(i) + 16);
    }
    put(image, chunk(CHUNK_COUNT) + 8, (END - chunk(CHUNK_COUNT)) | 1);
    put(image, ARENA + 24, chunk(FAST));
    link_fast(image, chunk(FAST), chunk(FAST + 2));
    link_fast(image, chunk(FAST + 2), 0);
    for (uint64_t link = 0; link < 16; link += 8) {
        put(image, BINS + link, chunk(BINNED));
        put(image, chunk(BINNED) + 16 + link, BINS - 16);
    }
    put(image, chunk(BINNED + 1), CHUNK_SIZE);
    put(image, chunk(BINNED + 1) + 8, CHUNK_SIZE);
    return image;
}

static struct heap_question *ask(struct arena *arena, struct image *image)
{
    static struct mapping mappings[] = {
        {DATA, HEAP, .path = "libc.so.6", .access = MAY_READ | MAY_WRITE},
        {HEAP, END, .access = MAY_READ | MAY_WRITE}};
    struct snapshot *snapshot = arena_new(arena, struct snapshot);
    *snapshot =
        (struct snapshot){&arch_x86_64, .memory = &image->memory, .mappings = {mappings, 2, 2}};
    struct heap_question question = {snapshot, &image->memory, DATA, HEAP,
                                     .has_safe_linking = true};
    return arena_copy(arena, &question, sizeof question);
}

static struct heap_findings examine_image(struct arena *arena, struct image *image, uint64_t freed)
{
    struct heap_question *question = ask(arena, image);
    question->freed = freed;
    return heap_examine(arena, question);
}

static struct heap_census count_blocks(struct arena *arena, struct image *image)
{
    struct heap_census census;
    heap_take_census(arena, ask(arena, image), (struct vtable_test){.modules = &(range_table){0}},
                     &census);
    return census;
}

static void a_lookup_and_a_census_know_the_free_chunks(void **state)
{
    SCRATCH_ARENA(arena);
    struct image *image = healthy(&arena);
    struct chunk_map *heap = heap_lookup_open(&arena, ask(&arena, image), HEAP_GLANCE);
    for (uint64_t i = 0; i <= CHUNK_COUNT; i++) {
        bool is_free = i == FAST || i == FAST + 2 || i == BINNED;
        for (uint64_t offset = 0; offset < CHUNK_SIZE - 16; offset += 8) {
            struct heap_spot spot = heap_lookup(heap, chunk(i) + 16 + offset);
            assert_int_equal(spot.block.address, chunk(i) + 16);
            assert_int_equal(spot.block.state, i == CHUNK_COUNT ? CHUNK_TOP
                                               : is_free        ? CHUNK_FREED
                                                                : CHUNK_IN_USE);
            assert_int_equal(spot.starts_block, offset == 0);
        }
    }
    struct heap_census census = count_blocks(&arena, image);
    assert_int_equal(census.block_count, CHUNK_COUNT - 3);
    assert_int_equal(census.used_bytes + census.free_bytes, END - HEAP);
}

static void a_healthy_heap_is_walked_whole(void **state)
{
    SCRATCH_ARENA(arena);
    struct heap_findings findings = examine_image(&arena, healthy(&arena), chunk(3) + 16);
    assert_int_equal(findings.chunk_count, CHUNK_COUNT);
    assert_int_equal(findings.damage.count, 0);
    assert_null(findings.incomplete);
}

static void one_bad_word_is_blamed_on_its_own_chunk(void **state)
{
    const struct {
        const char *name;
        uint64_t index, offset, value;
        enum damage_kind kind;
        uint64_t blamed;
    } cases[] = {
        {"a huge size", 5, 8, UINT64_MAX - 14, DAMAGE_OVERFLOW, 5},
        {"a size of zero", 5, 8, 0, DAMAGE_OVERFLOW, 5},
        {"a size that ends inside the next chunk", 5, 8, 0x51, DAMAGE_OVERFLOW, 5},
        {"a size that swallows a cached chunk", FAST - 1, 8, 0x61, DAMAGE_OVERFLOW, FAST - 1},
        {"a size that swallows a binned chunk", BINNED - 1, 8, 0x91, DAMAGE_OVERFLOW, BINNED - 1},
        {"a cached chunk's size", FAST, 8, 0x61, DAMAGE_OVERFLOW, FAST},
        {"the top's size", CHUNK_COUNT, 8, 0x21, DAMAGE_OVERFLOW, CHUNK_COUNT},
        {"the flag alone", 5, 8, CHUNK_SIZE, DAMAGE_OVERFLOW, 5},
        {"the upper half of a size", 5, 8, UINT64_C(7) << 32 | 0x31, DAMAGE_UNDERFLOW, 5},
        {"a fastbin that is a ring", FAST + 2, 16, chunk(FAST) ^ HEAP >> 12, DAMAGE_LISTED_TWICE,
         FAST},
        {"a fastbin's link", FAST, 16, 0, DAMAGE_AFTER_FREE, FAST},
        {"a bin's link", BINNED, 24, chunk(3) + 16, DAMAGE_AFTER_FREE, BINNED},
        {"a binned chunk's footer", BINNED + 1, 0, 7, DAMAGE_AFTER_FREE, BINNED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCRATCH_ARENA(arena);
        struct image *image = healthy(&arena);
        put(image, chunk(cases[i].index) + cases[i].offset, cases[i].value);
        struct heap_findings findings = examine_image(&arena, image, 0);
        if (findings.damage.count != 1 || findings.damage.items[0].kind != cases[i].kind ||
            findings.damage.items[0].block.address != chunk(cases[i].blamed) + 16)
            fail_msg("%s: %zu findings", cases[i].name, findings.damage.count);
    }
}

static void what_is_missing_is_not_called_damaged(void **state)
{
    for (uint64_t end = DATA; end < chunk(CHUNK_COUNT) + 16; end += 8) {
        SCRATCH_ARENA(arena);
        struct image *image = healthy(&arena);
        image->readable_end = end;
        struct heap_findings findings = examine_image(&arena, image, 0);
        if (findings.damage.count || (findings.arena_count && !findings.incomplete))
            fail_msg("cut at %#lx", end);
    }
}

static void any_bytes_give_a_bounded_answer(void **state)
{
    uint64_t random = 8, with_damage = 0;
    for (int turn = 0; turn < 2000; turn++) {
        SCRATCH_ARENA(arena);
        struct image *image = healthy(&arena);
        for (uint64_t left = 1 + next_random(&random) % 8; left > 0; left--) {
            uint64_t n = next_random(&random), k = next_random(&random);
            uint64_t places[] = {HEAP + n % 256 * 8, HEAP + n % 256 * 8, ARENA + n % 18 * 8,
                                 NEXT_ARENA + n % 4 * 8};
            uint64_t values[] = {k,
                                 k % 256,
                                 -(k % 64),
                                 chunk(k % 42),
                                 DATA + k % 0x6000,
                                 chunk(k % 42) ^ HEAP >> 12};
            put(image, places[(n >> 32) % COUNT(places)], values[(k >> 32) % COUNT(values)]);
        }
        uint64_t freed = turn % 2 ? DATA + next_random(&random) % 0x700 * 8 : 0;
        struct heap_findings findings = examine_image(&arena, image, freed);
        assert_true(findings.chunk_count <= (END - HEAP) / 32);
        struct chunk_map *heap = heap_lookup_open(&arena, ask(&arena, image), HEAP_SEARCH);
        uint64_t address = HEAP + next_random(&random) % 0x900;
        struct heap_block block = heap ? heap_lookup(heap, address).block : (struct heap_block){0};
        assert_true(block.state == CHUNK_UNKNOWN || block.address <= address + 8);
        assert_true(!heap || heap_find_marked_with(heap, HEAP >> 12).count <= CHUNK_COUNT);
        assert_true(count_blocks(&arena, image).block_count <= (END - HEAP) / 32);
        with_damage += findings.damage.count > 0;
    }
    assert_true(with_damage > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_heap_is_walked_whole),
        cmocka_unit_test(a_lookup_and_a_census_know_the_free_chunks),
        cmocka_unit_test(one_bad_word_is_blamed_on_its_own_chunk),
        cmocka_unit_test(what_is_missing_is_not_called_damaged),
        cmocka_unit_test(any_bytes_give_a_bounded_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
