#include "tool/target/symbols/spelling.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/module/names.h"
#include "tool/support/must.h"
#include "tool/support/parallel.h"
#include "tool/support/reused_arena.h"

#include <demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>

enum {
    BATCH = 32,
    LONGEST_MANGLED = 4096, // the demangler may take 430 bytes of stack for each
    LONGEST_DEMANGLED = 1 << 20,
};

struct spelling {
    const char *text; // the linker's, until it is spelled
};

struct spelling_request {
    const char **name;
    const struct spelling *spelling;
};

struct demangling {
    struct writer text;
    jmp_buf too_long;
};

// Back-references let a short name stand for gigabytes, and a jump is the only way to stop.
static void append(const char *text, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (demangling->text.length > LONGEST_DEMANGLED)
        _longjmp(demangling->too_long, 1);
    writer_put(&demangling->text, text, size);
}

static bool demangle(struct demangling *demangling, const char *name)
{
    if (_setjmp(demangling->too_long))
        return false;
    // Rust's older scheme is also valid C++, and ends in a hash.
    size_t length = strlen(name);
    bool may_be_rust = name[1] == 'R' || (length > 20 && strstr(name, "17h"));
    if (may_be_rust && rust_demangle_callback(name, 0, append, demangling))
        return true;
    demangling->text.length = 0;
    return length <= LONGEST_MANGLED &&
           cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, append,
                                      demangling);
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

const char *spelling_demangled(struct arena *arena, const char *name)
{
    if (!is_mangled(name))
        return name;
    const char *version = strchrnul(name, '@');
    struct demangling demangling;
    demangling.text = writer_to_arena(arena);
    if (!demangle(&demangling,
                  *version ? must(arena_strndup(arena, name, (size_t)(version - name))) : name))
        return name;
    writer_puts(&demangling.text, version);
    return writer_text(&demangling.text);
}

void spellings_request(struct spellings *spellings, const char **name)
{
    if (spellings->style != NAMES_PLAIN &&
        (spellings->style == NAMES_LINKAGE || !is_mangled(*name)))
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
                       : spelling_demangled(scratch, batch[i]->text);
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
    struct spelling_job job = {spellings, 0, PTHREAD_MUTEX_INITIALIZER};
    size_t batches = align_up(spellings->unspelled.count, BATCH) / BATCH;
    if (batches)
        parallel_run(min_u64(spellings->threads, (batches + 1) / 2), spell, &job);
    vector_for_each (request, &spellings->requests)
        *request->name = request->spelling->text;
    spellings->unspelled.count = spellings->requests.count = 0;
}
