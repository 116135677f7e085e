#include "tool/target/dump/live.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    THREAD_BLOCK_SIZE = 1024,     // what follows the thread pointer, with the thread's id
    OPEN_STACK_LIMIT = 256 << 10, // for a stack inside a larger mapping
};

static size_t read_uncached(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct live_process *live = CONTAINER_OF(self, struct live_process, uncached);
    // The file would give even a guard page's bytes, which the process itself cannot read. A
    // handler may have opened a page since the mappings were listed.
    const struct mapping *mapping = snapshot_mapping_at(&live->snapshot, address);
    if (mapping && !mapping->access)
        return live_read(live->tid, address, out, size);
    return mapping ? file_read_at(live->memory_fd, address, out, size) : 0;
}

// The copy that holds the address, or else the next one above it, or NULL.
static const struct live_copy *copy_from(const struct live_process *live, uint64_t address)
{
    const struct live_copy *all = live->copies.items;
    size_t before = count_keys_up_to(all, live->copies.count, sizeof *all, address);
    if (before && address - all[before - 1].address < all[before - 1].bytes.size)
        return &all[before - 1];
    return before < live->copies.count ? &all[before] : NULL;
}

static size_t read_memory(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct live_process *live = CONTAINER_OF(self, struct live_process, memory);
    size_t done = 0;
    while (done < size) {
        uint64_t at = address + done;
        const struct live_copy *copy = copy_from(live, at);
        if (copy && copy->address <= at) {
            size_t offset = at - copy->address,
                   part = min_u64(size - done, copy->bytes.size - offset);
            memcpy((uint8_t *)out + done, copy->bytes.data + offset, part);
            done += part;
            continue;
        }
        size_t wanted = copy ? min_u64(size - done, copy->address - at) : size - done;
        vector_for_each (cut, &live->cuts)
            cut->was_read |= at < cut->end && at + wanted > cut->start;
        size_t got =
            live->cache.memory.read(&live->cache.memory, at, (uint8_t *)out + done, wanted);
        done += got;
        if (got < wanted)
            break;
    }
    return done;
}

static bool is_main_program(int tid, const struct mapping *mapping)
{
    SCRATCH_ARENA(scratch);
    const char *path = proc_link(&scratch, tid, "exe");
    return text_equal(
        path, arena_printf(&scratch, "%s%s", mapping->path, mapping->deleted ? " (deleted)" : ""));
}

static int open_mapping(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct live_process *live = CONTAINER_OF(snapshot, struct live_process, snapshot);
    char name[64];
    buffer_printf(name, sizeof name, "map_files/%lx-%lx", mapping->start, mapping->end);
    int fd = file_open(NULL, proc_path(live->tid, name).text, NULL); // needs privilege
    if (fd < 0 && mapping->path && is_main_program(live->tid, mapping))
        fd = file_open(NULL, proc_path(live->tid, "exe").text, NULL);
    if (fd >= 0 && live_is_gone(live)) { // the file may be the next program's
        close(fd);
        return -1;
    }
    return fd;
}

// In our own namespace, even a chrooted process's paths are shown to us from our root.
static bool has_own_mounts(int tid)
{
    struct stat ours, theirs;
    return stat("/proc/self/ns/mnt", &ours) == 0 &&
           stat(proc_path(tid, "ns/mnt").text, &theirs) == 0 && ours.st_ino != theirs.st_ino;
}

bool live_open(struct arena *arena, struct live_process *live, int pid, int tid)
{
    *live = (struct live_process){
        .snapshot.arch = proc_arch(tid),
        .snapshot.pid = pid,
        .snapshot.inner_pid = proc_inner_id(pid),
        .snapshot.name = proc_name(arena, pid),
        .snapshot.is_forked = live_is_forked(pid),
        .snapshot.memory = &live->memory,
        .snapshot.auxv = proc_read(arena, tid, "auxv"),
        .snapshot.open_mapping = open_mapping,
        .tid = tid,
        .memory_fd = file_open(NULL, proc_path(tid, "mem").text, NULL),
        .memory.read = read_memory,
        .uncached.read = read_uncached,
    };
    must(page_cache_init(&live->cache, arena, &live->uncached));
    word_list command = proc_words(arena, tid, "cmdline");
    vector_for_each (word, &command)
        must_push(arena, &live->snapshot.command, *word);
    if (has_own_mounts(tid))
        live->snapshot.root = must(arena_strdup(arena, proc_path(tid, "root").text));
    return live->memory_fd >= 0;
}

const struct live_process *live_of(const struct snapshot *snapshot)
{
    const struct live_process *live = CONTAINER_OF(snapshot, struct live_process, snapshot);
    return snapshot->open_mapping == open_mapping && snapshot->memory == &live->memory ? live
                                                                                       : NULL;
}

void live_read_mappings(struct arena *arena, struct live_process *live)
{
    const char *text = (const char *)proc_read(arena, live->tid, "maps").data;
    must(snapshot_add_proc_maps(arena, &live->snapshot, text));
}

void live_close(struct live_process *live)
{
    if (live->memory_fd >= 0)
        close(live->memory_fd);
    live->memory_fd = -1;
}

// An address that is merely not mapped gives an error rather than the end of the file.
bool live_is_gone(const struct live_process *live)
{
    char byte;
    return live->memory_fd >= 0 && pread(live->memory_fd, &byte, 1, 0) == 0;
}

void live_keep(struct arena *arena, struct live_process *live, uint64_t address, struct bytes bytes)
{
    if (bytes.size)
        must_push(arena, &live->copies, (struct live_copy){address, bytes});
}

void live_seal(struct live_process *live)
{
    struct live_copy *all = live->copies.items;
    must(sort_by_key(all, live->copies.count, sizeof *all));
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < live->copies.count; i++) {
        uint64_t start = max_u64(all[i].address, covered);
        struct bytes rest = bytes_clip(all[i].bytes, start - all[i].address, UINT64_MAX);
        if (rest.size) {
            all[kept++] = (struct live_copy){start, rest};
            covered = start + rest.size;
        }
    }
    live->copies.count = kept;
}

static bool may_be_stale(const struct snapshot *snapshot, uint64_t address)
{
    const struct live_process *live = CONTAINER_OF(snapshot, struct live_process, snapshot);
    const struct live_copy *copy = copy_from(live, address);
    const struct mapping *mapping = snapshot_mapping_at(snapshot, address);
    return !(copy && copy->address <= address) && (!mapping || mapping->access & MAY_WRITE);
}

void live_mark_stale(struct live_process *live)
{
    live->snapshot.may_be_stale = may_be_stale;
}

static void set_by_slot(const struct arch *arch, struct registers *registers, int slot,
                        uint64_t value)
{
    for (unsigned i = 0; i < arch->register_count; i++)
        if (arch->registers[i].prstatus_slot == slot)
            registers_set(registers, i, value);
}

void live_add_unstopped_thread(struct arena *arena, struct live_process *live, int tid)
{
    const struct arch *arch = live->snapshot.arch;
    struct thread_state thread = {.id = tid};
    struct proc_call call;
    if (proc_system_call(tid, &call)) {
        thread.in_system_call = call.number >= 0;
        thread.system_call = (uint64_t)call.number;
        for (unsigned i = 0; thread.in_system_call && i < CALL_ARGUMENTS; i++)
            set_by_slot(arch, &thread.registers, arch->syscalls.argument_slots[i],
                        call.arguments[i]);
        registers_set(&thread.registers, arch->sp, call.sp);
        registers_set(&thread.registers, arch->pc, call.pc);
    }
    must_push(arena, &live->snapshot.threads, thread);
}

void live_name_threads(struct arena *arena, struct live_process *live)
{
    vector_for_each (thread, &live->snapshot.threads) {
        thread->name = proc_name(arena, thread->id);
        thread->inner_id = live->snapshot.inner_pid ? proc_inner_id(thread->id) : 0;
    }
}

static void add_thread(struct arena *arena, struct live_process *live, int tid)
{
    struct live_registers registers;
    if (live_registers_read(tid, &registers)) {
        struct thread_state thread;
        live_thread_state(&registers, must(arena_new(arena, struct vectors)), &thread);
        must_push(arena, &live->snapshot.threads, thread);
        live->snapshot.arch = registers.arch;
    } else if (!proc_has_exited(tid)) {
        live_add_unstopped_thread(arena, live, tid);
    }
}

void live_add_threads(struct arena *arena, struct live_process *live, int first)
{
    if (!live->snapshot.threads.count)
        add_thread(arena, live, first);
    id_list all = proc_threads(arena, live->snapshot.pid);
    vector_for_each (tid, &all)
        if (*tid != first)
            add_thread(arena, live, *tid);
    live_name_threads(arena, live);
}

struct live_stack live_stack_of(const struct snapshot *snapshot, const struct thread_state *thread)
{
    uint64_t sp = thread->registers.value[snapshot->arch->sp];
    const struct mapping *mapping = snapshot_mapping_at(snapshot, sp);
    if (!mapping)
        return (struct live_stack){0};
    struct live_stack stack = {.start = sp - min_u64(STACK_RED_ZONE, sp - mapping->start),
                               .end = mapping->end,
                               .is_own = true};
    if (thread->thread_pointer > sp && thread->thread_pointer < stack.end) { // it tops a pthread's
        stack.end = min_u64(stack.end, thread->thread_pointer + THREAD_BLOCK_SIZE);
    } else if (!text_equal(mapping->path, "[stack]")) {
        stack.end = min_u64(stack.end, sp + OPEN_STACK_LIMIT);
        stack.is_own = false;
    }
    return stack;
}
