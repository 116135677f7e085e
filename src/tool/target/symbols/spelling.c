#include "tool/target/symbols/spelling.h"

#include "engine/module/names.h"
#include "tool/support/must.h"
#include "tool/support/parallel.h"
#include "tool/support/reused_arena.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BATCH = 32 };

struct spelling {
    const char *text; // the linker's, until it is spelled
};

struct spelling_request {
    const char **name;
    const struct spelling *spelling;
};

void spellings_request(struct spellings *spellings, const char **name)
{
    if (spellings->style != NAMES_PLAIN &&
        (spellings->style == NAMES_LINKAGE || !name_is_mangled(*name)))
        return;
    struct spelling *spelling = map_get(&spellings->known, (uintptr_t)*name);
    if (!spelling) {
        spelling = must(arena_new(spellings->arena, struct spelling));
        spelling->text = *name;
        must(map_put(spellings->arena, &spellings->known, (uintptr_t)*name, spelling));
        must_push(spellings->arena, &spellings->unspelled, spelling);
    }
    must_push(spellings->arena, &spellings->requests, (struct spelling_request){name, spelling});
}

struct spelling_job {
    struct spellings *spellings;
    atomic_size_t next;
    pthread_mutex_t lock; // guards the arena
};

static void spell_batch(struct spelling_job *job, struct arena *scratch, struct spelling **batch,
                        size_t count)
{
    const char *texts[BATCH];
    for (size_t i = 0; i < count; i++)
        texts[i] = job->spellings->style == NAMES_PLAIN
                       ? name_of_symbol(scratch, batch[i]->text)
                       : name_with_parameters(scratch, batch[i]->text);
    pthread_mutex_lock(&job->lock);
    for (size_t i = 0; i < count; i++)
        if (texts[i] != batch[i]->text)
            batch[i]->text = must(arena_strdup(job->spellings->arena, texts[i]));
    pthread_mutex_unlock(&job->lock);
}

static void *spell(void *context)
{
    struct spelling_job *job = context;
    struct reused_arena scratch = {0};
    size_t count = job->spellings->unspelled.count;
    for (size_t first; (first = atomic_fetch_add(&job->next, BATCH)) < count;)
        spell_batch(job, reused_arena_begin(&scratch), job->spellings->unspelled.items + first,
                    min_u64(BATCH, count - first));
    reused_arena_release(&scratch);
    return NULL;
}

void spellings_settle(struct spellings *spellings)
{
    struct spelling_job job = {
        .spellings = spellings, .next = 0, .lock = PTHREAD_MUTEX_INITIALIZER};
    size_t batches = align_up(spellings->unspelled.count, BATCH) / BATCH;
    if (batches)
        parallel_run(min_u64(spellings->threads, (batches + 1) / 2), spell, &job);
    vector_for_each (request, &spellings->requests)
        *request->name = request->spelling->text;
    spellings->unspelled.count = spellings->requests.count = 0;
}
