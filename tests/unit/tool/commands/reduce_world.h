/* reduce_world.h: a seeded, simulated compiler and project, for reductions without processes.
 *
 * The project has classes whose methods call earlier ones. The compiler rejects a call to a method
 * that is not there. It crashes, at some rate, only while every `fault` line is left. Each run
 * takes about one unit of simulated time. */
#pragma once

#include "unit.h"

#include "engine/base/writer.h"
#include "tool/commands/reduce/plan.h"
#include "tool/commands/reduce/text/names.h"
#include "tool/commands/reduce/text/words.h"

#include <math.h>

enum { FAULTS = 3, MAX_WORKERS = 64, SMALL_RESULT = 1000 };

struct world {
    uint64_t seed;
    size_t files, workers;
    double rate, small_rate; // of the whole project, and of a few lines; 0 for the same
    size_t cliff;            // below this size the crash all but stops; or 0
    size_t places;           // how many signatures the bug has; 0 for one
    double queueing;         // the mean of a random wait before each run; or 0
    size_t max_runs;

    struct oracle oracle;
    struct reduction reduction;
    struct file_tree project;
    struct tree_attempt *running[MAX_WORKERS];
    double ends[MAX_WORKERS], now;
    size_t started, runs_to_small;
    double time_to_small;
};

static inline double random_fraction(uint64_t *seed)
{
    return ldexp(next_random(seed) >> 11, -53);
}

static inline void add_text_file(struct arena *arena, struct file_tree *tree, const char *path,
                                 const char *text)
{
    struct tree_file file = {.path = path, .named = tree->count == 0};
    file = file_with_content(&file, bytes_of_text(text));
    file_tree_add(arena, tree, &file);
}

static inline void generate_project(struct arena *arena, struct world *world)
{
    enum { METHODS = 15, LINES = 6 };
    size_t faults[FAULTS], line = 0;
    for (size_t i = 0; i < FAULTS; i++)
        faults[i] = next_random(&world->seed) % (world->files * METHODS * 2) * FAULTS + i;
    struct writer entry = writer_to_arena(arena);
    for (size_t file = 0; file < world->files; file++)
        writer_printf(&entry, "require \"./part_%zu\"\n", file);
    add_text_file(arena, &world->project, "main.cr", writer_text(&entry));
    for (size_t file = 0, method = 0; file < world->files; file++) {
        struct writer text = writer_to_arena(arena);
        for (size_t i = 0; i < METHODS; i++, method++) {
            if (i % 3 == 0)
                writer_printf(&text, "# private\nclass Ledger_%zu\n", method);
            writer_printf(&text, "  def settle_%zu\n", method);
            for (size_t j = 0; j < LINES; j++, line++)
                if (line == faults[line % FAULTS])
                    writer_printf(&text, "    fault%zu\n", line % FAULTS);
                else if (method > 0 && next_random(&world->seed) % 4 == 0)
                    writer_printf(&text, "    call settle_%lu\n",
                                  next_random(&world->seed) % method);
                else
                    writer_printf(&text, "    print \"secret %zu\"\n", line);
            writer_puts(&text, i % 3 == 2 ? "  end\nend\n" : "  end\n");
        }
        add_text_file(arena, &world->project, arena_printf(arena, "part_%zu.cr", file),
                      writer_text(&text));
    }
}

// RUN_CRASHED if the tree could crash.
static inline enum run_result compile(const struct file_tree *tree)
{
    SCRATCH_ARENA(arena);
    struct map defined = {0};
    VECTOR(uint64_t) called = {0};
    unsigned faults = 0;
    long depth = 0;
    vector_for_each (file, tree) {
        struct bytes word, name;
        for (size_t at = 0; next_plain_word(file->content, &at, &word);) {
            bool defines = bytes_equal(word, BYTES("def"));
            depth += defines + bytes_equal(word, BYTES("class")) - bytes_equal(word, BYTES("end"));
            if (word.size == 6 && memcmp(word.data, "fault", 5) == 0 && depth == 2)
                faults |= 1U << (word.data[5] - '0');
            if (defines && next_plain_word(file->content, &at, &name))
                map_put(&arena, &defined, word_key(name), &arena);
            if (bytes_equal(word, BYTES("call")) && next_plain_word(file->content, &at, &name))
                vector_push(&arena, &called, word_key(name));
        }
    }
    vector_for_each (key, &called)
        if (!map_get(&defined, *key))
            return RUN_FAILED;
    return depth != 0 ? RUN_FAILED : faults == (1U << FAULTS) - 1 ? RUN_CRASHED : RUN_PASSED;
}

static inline double rate_at(const struct world *world, size_t size)
{
    if (size < world->cliff)
        return world->rate / 200;
    if (!world->small_rate)
        return world->rate;
    double share = log(size / 400.0) / log(file_tree_size(&world->project) / 400.0);
    return world->small_rate + (world->rate - world->small_rate) * fmax(share, 0);
}

static inline void world_start(struct oracle *oracle, struct tree_attempt *attempt)
{
    struct world *world = CONTAINER_OF(oracle, struct world, oracle);
    size_t worker = 0;
    while (world->running[worker])
        worker++;
    assert_true(worker < oracle->width);
    world->running[worker] = attempt;
    world->ends[worker] = world->now + 0.8 + 0.4 * random_fraction(&world->seed);
    if (world->queueing > 0)
        world->ends[worker] -= world->queueing * log(1 - random_fraction(&world->seed));
    world->started++;
}

static inline struct tree_attempt *world_finish(struct oracle *oracle)
{
    static const char *const places[] = {"emit", "spill", "mark", "sweep"};
    struct world *world = CONTAINER_OF(oracle, struct world, oracle);
    size_t first = 0;
    for (size_t i = 1; i < oracle->width; i++)
        if (world->running[i] && (!world->running[first] || world->ends[i] < world->ends[first]))
            first = i;
    struct tree_attempt *attempt = world->running[first];
    world->running[first] = NULL;
    world->now = world->ends[first];
    struct run *run = &attempt->run;
    run->result = compile(&attempt->tree);
    if (run->result == RUN_CRASHED && random_fraction(&world->seed) >= rate_at(world, run->size))
        run->result = RUN_PASSED;
    if (run->result == RUN_CRASHED)
        run->signature = places[next_random(&world->seed) % max_u64(world->places, 1)];
    return attempt;
}

static inline void world_adopt(struct oracle *oracle, const struct file_tree *best)
{
    struct world *world = CONTAINER_OF(oracle, struct world, oracle);
    assert_int_equal(compile(best), RUN_CRASHED);
    if (!world->runs_to_small && file_tree_size(best) < SMALL_RESULT) {
        world->runs_to_small = world->reduction.runs;
        world->time_to_small = world->now;
    }
}

// The caller ends the reduction.
static inline struct plan_result world_reduce(struct arena *arena, struct world *world)
{
    generate_project(arena, world);
    world->oracle =
        (struct oracle){max_u64(world->workers, 1), world_start, world_finish, world_adopt};
    reduction_begin(&world->reduction, &world->oracle, &world->project);
    assert_true(reduction_calibrate(&world->reduction, 200));
    struct map words = words_of_tree(arena, &world->project);
    return plan_carry_out(&(struct plan){&words, world->max_runs}, &world->reduction);
}
