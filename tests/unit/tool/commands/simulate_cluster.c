/* usage: simulate_cluster SEED FILES RATE WORKERS QUEUEING
 * For bench/bench_cluster.py: reduces one simulated project with the real search, and prints the
 * simulated time, the runs, and the bytes before and after. */
#include "reduce_world.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    struct world world = {
        .seed = strtoull(argv[1], NULL, 10),
        .files = strtoul(argv[2], NULL, 10),
        .rate = strtod(argv[3], NULL),
        .workers = min_u64(strtoul(argv[4], NULL, 10), MAX_WORKERS),
        .queueing = strtod(argv[5], NULL),
    };
    SCRATCH_ARENA(arena);
    struct plan_result result = world_reduce(&arena, &world);
    printf("%f %zu %zu %zu\n", world.now, world.reduction.runs, file_tree_size(&world.project),
           reduction_best(&world.reduction)->size);
    reduction_end(&world.reduction);
    return result.is_complete ? 0 : 1;
}
