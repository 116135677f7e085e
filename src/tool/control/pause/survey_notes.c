// What a survey notes each time that a thread comes to a site.
#include "engine/base/text.h"
#include "engine/module/go.h"
#include "tool/control/pause/survey.h"
#include "tool/support/must.h"

enum { FREED_WORDS = 32 };

enum call_role call_role_of(const char *callee)
{
    static const char *const locks[] = {
        "pthread_mutex_lock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_spin_lock",
        "mtx_lock",           "g_mutex_lock",          "_ZNSt3__15mutex4lock",  NULL};
    static const char *const unlocks[] = {"pthread_mutex_unlock",
                                          "pthread_rwlock_unlock",
                                          "pthread_spin_unlock",
                                          "mtx_unlock",
                                          "g_mutex_unlock",
                                          "_ZNSt3__15mutex6unlock",
                                          NULL};
    static const char *const waits[] = {"pthread_cond_", "sem_", "cnd_",
                                        "_ZNSt18condition_variable", NULL};
    static const char *const spawns[] = {"pthread_create", "thrd_create", "_ZNSt6thread15_M_start",
                                         NULL};
    static const char *const frees[] = {"free",   "realloc", "_ZdlPv", "_ZdlPvm",
                                        "_ZdaPv", "_ZdaPvm", NULL};
    static const char *const joins[] = {"pthread_join", "thrd_join", "_ZNSt6thread4join", NULL};
    callee = callee && strncmp(callee, "__", 2) == 0 ? callee + strspn(callee, "_") : callee;
    return text_starts_with_any(callee, locks)     ? CALLS_LOCK
           : text_starts_with_any(callee, unlocks) ? CALLS_UNLOCK
           : text_starts_with_any(callee, waits)   ? CALLS_WAIT
           : text_starts_with_any(callee, spawns)  ? CALLS_SPAWN
           : text_starts_with_any(callee, joins)   ? CALLS_JOIN
           : text_is_one_of(callee, frees)         ? CALLS_FREE
                                                   : CALLS_OTHER;
}

void survey_note_shared_memory(struct surveying *s, const struct task *task)
{
    static const char *const shared[] = {"/dev/zero", "/dev/shm/", "/SYSV", "/memfd:", NULL};
    SCRATCH_ARENA(scratch);
    range_table *table = &surveyed(s, task->process)->shared;
    struct live_process live = {.tid = task->tid};
    live_read_mappings(&scratch, &live);
    *table = (range_table){0};
    vector_for_each (mapping, &live.snapshot.mappings)
        if (text_starts_with_any(mapping->path, shared))
            must(range_table_add(&s->run->scratch, table, mapping->start, mapping->end, 0));
    must(range_table_seal(table));
}

static void note_latest(struct seen_use latest[2], struct seen_use use)
{
    if (latest[0].actor != use.actor)
        latest[1] = latest[0];
    latest[0] = use;
}

static const struct seen_word *note_word(struct surveying *s, const struct task *task,
                                         uint64_t address, struct seen_use use, bool writes)
{
    bool is_common = range_table_find(&surveyed(s, task->process)->shared, address, NULL);
    uint64_t key = address / 8 ^ (is_common ? 0 : (uint64_t)task->process->pid << 44);
    struct seen_word *word = map_get(&s->words, key);
    if (!word) {
        word = must(arena_new(&s->run->scratch, struct seen_word));
        word->number = s->words.count + 1;
        must(map_put(&s->run->scratch, &s->words, key, word));
    }
    note_latest(word->uses, use);
    if (writes)
        note_latest(word->writes, use);
    return word;
}

static uint64_t actor_at(const struct code_site *site, const struct live_registers *registers)
{
    enum { GOROUTINE_REGISTER = 14 };
    return registers->arch == &arch_x86_64 && go_table_of(site->function->file->module)
               ? live_slot(registers, arch_x86_64.registers[GOROUTINE_REGISTER].prstatus_slot)
               : (uint64_t)registers->tid;
}

static void note_use(struct surveying *s, const struct task *task,
                     const struct live_registers *registers, struct seen_site *seen)
{
    uint64_t address = code_site_word(seen->site, registers).address;
    if (!address)
        return;
    struct seen_use use = {actor_at(seen->site, registers), s->traps};
    const struct seen_word *word = note_word(s, task, address, use, seen_site_writes(seen));
    size_t slot = 0;
    while (slot < WORDS_KEPT && seen->words[slot].word &&
           (seen->words[slot].word != word || seen->words[slot].use.actor != use.actor))
        slot++;
    if (slot < WORDS_KEPT && !seen->words[slot].word)
        seen->words[slot] = (struct site_word){word, use};
    if (seen->role != CALLS_FREE)
        return;
    unsigned size = registers->arch->word_size; // glibc keeps a block's size just before it
    uint64_t words = live_read_word(registers, address - size) / 8;
    for (uint64_t i = 1; i + 1 < min_u64(words, FREED_WORDS); i++)
        note_word(s, task, address + i * 8, use, true);
}

void survey_note_arrival(struct surveying *s, struct task *task,
                         const struct live_registers *registers, struct seen_site *seen,
                         struct surveyed_thread *thread)
{
    if (seen->arrivals++ == 0)
        memcpy(seen->before, thread->last, sizeof seen->before);
    seen->had_company |= task->process->task_count > 1;
    seen->is_in_threaded |= surveyed(s, task->process)->has_had_threads;
    seen->unlocked_arrivals += thread->locks == 0;
    thread->locks += seen->role == CALLS_LOCK;
    thread->locks -= seen->role == CALLS_UNLOCK && thread->locks > 0;
    memmove(thread->last + 1, thread->last, sizeof thread->last - sizeof *thread->last);
    thread->last[0] = seen;
    size_t known = 0;
    while (known < seen->thread_count && seen->threads[known] != task->place)
        known++;
    if (known == seen->thread_count && known < THREADS_KEPT)
        seen->threads[seen->thread_count++] = task->place;
    if (!thread->has_joined || task->process->task_count > 1) // else it has waited for the others
        note_use(s, task, registers, seen);
    thread->has_joined |= seen->role == CALLS_JOIN;
}
