#include "tool/target/dump/live.h"
#include "unit.h"

#include <unistd.h>

enum { SIZE = 3 * 4096, ROUNDS = 50, COPIES = 12, READS = 50 };

static uint8_t now[SIZE], earlier[SIZE];

static size_t random_length(uint64_t *seed, size_t start, size_t limit)
{
    return next_random(seed) % (min_u64(SIZE - start, limit) + 1);
}

// However the copies overlap, each byte comes from one of them if any holds it.
static void kept_copies_show_through(void **state)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < SIZE; i++) {
        now[i] = (uint8_t)next_random(&seed);
        earlier[i] = (uint8_t)~now[i];
    }
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH_ARENA(arena);
        struct live_process live;
        assert_true(live_open(&arena, &live, getpid(), getpid()));
        live_read_mappings(&arena, &live);

        uint8_t expected[SIZE], got[SIZE];
        memcpy(expected, now, SIZE);
        for (int i = 0; i < COPIES; i++) {
            size_t start = next_random(&seed) % SIZE, length = random_length(&seed, start, 1500);
            live_keep(&arena, &live, (uintptr_t)now + start,
                      (struct bytes){earlier + start, length});
            memcpy(expected + start, earlier + start, length);
        }
        live_seal(&live);
        live_mark_stale(&live);

        for (int i = 0; i < READS; i++) {
            size_t start = next_random(&seed) % SIZE, length = random_length(&seed, start, SIZE);
            assert_true(memory_read(&live.memory, (uintptr_t)now + start, got, length));
            assert_memory_equal(got, expected + start, length);
            assert_int_equal(live.snapshot.may_be_stale(&live.snapshot, (uintptr_t)now + start),
                             expected[start] == now[start]);
        }
        assert_int_equal(live.memory.read(&live.memory, 16, got, 8), 0);
        live_close(&live);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kept_copies_show_through)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
