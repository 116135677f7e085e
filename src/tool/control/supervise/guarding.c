#include "tool/control/supervise/guarding.h"

#include "engine/base/writer.h"
#include "guard/settings.h"
#include "tool/control/supervise/allocators.h"
#include "tool/control/supervise/guard_filter.h"
#include "tool/control/supervise/guard_library.h"
#include "tool/control/supervise/start_stack.h"
#include "tool/explain/guard_records.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// One exec. The processes that it forks share it.
struct guarded_exec {
    const char *name;
    struct allocators allocators;
    uint64_t row;
};

struct guarding {
    struct arena *arena;
    const char *words;
    struct guard_settings settings;
    struct guard_library library;
    enum guard_inherited_filter own_filter;
    int tallies_fd;
    struct guard_tallies *tallies; // which any of the processes may have written over
    VECTOR(struct guarded_exec *) programs;
    struct map by_pid, allocators_by_file;
};

static bool make_tallies(struct guarding *guarding)
{
    int fd = guarding->tallies_fd = memfd_create("inquest-guard", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *start = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, sizeof *guarding->tallies) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        start = mmap(NULL, sizeof *guarding->tallies, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return false;
    guarding->tallies = start;
    guarding->tallies->magic = GUARD_MAGIC;
    return true;
}

struct guarding *guarding_open(struct arena *arena, const char *words, struct error *err)
{
    struct guarding *guarding = must(arena_new(arena, struct guarding));
    *guarding = (struct guarding){.arena = arena, .words = words, .own_filter = own_filter_try()};
    if (!guard_parse_settings(words, &guarding->settings)) {
        FAIL(err, "unknown-guard-mode", "--guard does not know '{modes:text}'", words);
        return NULL;
    }
    if (!guard_library_open(arena, &guarding->library, err))
        return NULL;
    if (make_tallies(guarding))
        return guarding;
    FAIL_ERRNO(err, errno, "guard-cannot-share", "--guard cannot share memory with the command");
    guard_library_close(&guarding->library);
    if (guarding->tallies_fd >= 0)
        close(guarding->tallies_fd);
    return NULL;
}

// Ours comes last, so that a library of the user's that wraps malloc wraps the guard's.
static const struct message *preload(struct guarding *guarding, int pid, bool is_privileged,
                                     uint64_t row, const char *theirs)
{
    SCRATCH_ARENA(scratch);
    // The loader of such a program takes no path from LD_PRELOAD.
    if (is_privileged || start_stack_auxv(pid, arch_of_host(), AT_SECURE))
        return PHRASE("unguarded-setuid", "it is setuid or setgid");
    if (!guard_library_is_within_reach(&guarding->library, pid))
        return PHRASE("unguarded-out-of-reach",
                      "it cannot reach " GUARD_LIBRARY " from its root folder or as its user");
    const char *const entries[] = {
        arena_printf(&scratch, "LD_PRELOAD=%s %s", theirs ? theirs : "",
                     guarding->library.preload_name),
        arena_printf(&scratch, GUARD_SUPERVISED_VARIABLE "%lu:%d:/proc/%d/fd/%d:%s", row,
                     inherited_filter_of(pid, guarding->own_filter), getpid(), guarding->tallies_fd,
                     guarding->words),
    };
    return start_stack_extend_environment(pid, entries, COUNT(entries))
               ? NULL
               : PHRASE("unguarded-environment", "its environment could not be changed");
}

void guarding_at_exec(struct guarding *guarding, int pid, bool is_privileged)
{
    if (!guarding)
        return;
    SCRATCH_ARENA(scratch);
    struct arena *arena = guarding->arena;
    word_list environment = proc_words(&scratch, pid, "environ");
    struct guarded_exec *program = must(arena_new(arena, struct guarded_exec));
    const char *name = proc_name(&scratch, pid);
    *program = (struct guarded_exec){
        .name = must_copy_text(arena, name),
        .allocators = allocators_of(arena, &guarding->allocators_by_file, pid, &environment),
        .row = __atomic_fetch_add(&guarding->tallies->taken, 1, __ATOMIC_RELAXED),
    };
    must_push(arena, &guarding->programs, program);
    must(map_put(arena, &guarding->by_pid, (uint64_t)pid, program));
    if (program->row < GUARD_TALLY_ROWS)
        guarding->tallies->rows[program->row] =
            (struct guard_tally){.pid = pid, .program = guarding->programs.count};
    if (is_privileged || !program->allocators.obstacle)
        program->allocators.obstacle = preload(guarding, pid, is_privileged, program->row,
                                               environment_value(&environment, "LD_PRELOAD"));
}

// A process of another user, or without our /proc, could not open the tallies.
void guarding_at_exit(struct guarding *guarding, int pid, int tid)
{
    const struct guarded_exec *program =
        guarding ? map_get(&guarding->by_pid, (uint64_t)pid) : NULL;
    if (!program || program->allocators.obstacle || program->row >= GUARD_TALLY_ROWS)
        return;
    struct guard_tally *row = &guarding->tallies->rows[program->row];
    SCRATCH_ARENA(scratch);
    struct live_process live;
    struct guard_heap heap;
    if (row->events || !live_open(&scratch, &live, pid, tid))
        return;
    live_read_mappings(&scratch, &live);
    if (guard_find_heap(&live.snapshot, &heap) == GUARD_FOUND) {
        heap.tally.pid = pid;
        heap.tally.program = row->program;
        *row = heap.tally;
    }
    live_close(&live);
}

static struct report_coverage unguarded(const struct report_coverage *process,
                                        const char *allocator, const struct message *reason)
{
    return (struct report_coverage){
        .pid = process->pid, .name = process->name, .allocator = allocator, .reason = reason};
}

static void add_process(struct guarding *guarding, struct arena *arena, uint64_t row,
                        report_coverages *out)
{
    struct guard_tally tally = guarding->tallies->rows[row];
    if (tally.program == 0 || tally.program > guarding->programs.count)
        return;
    const struct guarded_exec *program = guarding->programs.items[tally.program - 1];
    if (program->row != row && !tally.guarded && !tally.unguarded) // a fork on its way to exec
        return;
    const char *name = must_copy_text(arena, program->name);
    const struct message *obstacle = message_copy(arena, program->allocators.obstacle);
    struct report_coverage own = guard_coverage(arena, &tally, &guarding->settings);
    if (obstacle || !(tally.events & EVENT_STARTED))
        own = (struct report_coverage){
            .allocator = "malloc",
            .reason = obstacle ?: PHRASE("unguarded-not-started", "the guard did not start")};
    own.pid = tally.pid;
    own.name = name;
    must_push(arena, out, own);

    if (tally.events & EVENT_SAW_NAMESPACE)
        must_push(
            arena, out,
            unguarded(&own, "dlmopen",
                      PHRASE("unguarded-namespace", "each namespace has a malloc of its own")));
    bool tells_of_boehm = tally.events & EVENT_SAW_BOEHM;
    vector_for_each (other, &program->allocators.others) {
        tells_of_boehm &= *other != &boehm_heap;
        must_push(arena, out, unguarded(&own, (*other)->name, other_heap_reason(*other)));
    }
    if (tells_of_boehm)
        must_push(arena, out, unguarded(&own, boehm_heap.name, other_heap_reason(&boehm_heap)));
}

// Where a program may not have run quite as it does by itself.
static void tell_side_effects(struct arena *arena, uint32_t events, struct supervise_result *result)
{
    if (events & EVENT_LEFT_UNLOCKED)
        must_push(arena, &result->advice,
                  advice_of(PHRASE("guard-unlocked", "a program locked its memory, but guarded "
                                                     "blocks may still have been swapped out"),
                            NULL));
    if (events & EVENT_RAN_OUT)
        must_push(
            arena, &result->advice,
            advice_of(PHRASE("guard-address-limit", "malloc failed under a limit on addresses, "
                                                    "of which the guard had taken a part"),
                      PHRASE("raise-address-limit", "raise ulimit -v or ulimit -d a little, "
                                                    "if it does not fail without --guard")));
}

void guarding_close(struct guarding *guarding, struct arena *arena, struct supervise_result *result)
{
    if (!guarding)
        return;
    uint64_t taken = guarding->tallies->taken;
    uint32_t events = 0;
    for (uint64_t row = 0; row < min_u64(taken, GUARD_TALLY_ROWS); row++) {
        add_process(guarding, arena, row, &result->guard);
        events |= guarding->tallies->rows[row].events;
    }
    tell_side_effects(arena, events, result);
    if (taken > GUARD_TALLY_ROWS)
        must_push(arena, &result->advice,
                  advice_of(MESSAGE(arena, "too-many-processes",
                                    "the guard's counts are of the first {count} processes",
                                    GUARD_TALLY_ROWS),
                            NULL));
    munmap(guarding->tallies, sizeof *guarding->tallies);
    close(guarding->tallies_fd);
    guard_library_close(&guarding->library);
}
