#include "library/self.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "library/code_list.h"
#include "library/loaded.h"
#include "library/stop_threads.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MAPS_LIMIT = 1 << 30,
    COMMAND_LIMIT = 1 << 20,
    STACK_GAP = 1 << 20,
    STACK_LIMIT = 256 << 20
};

const char *self_object_path(struct arena *arena, uint64_t name)
{
    const char *path = memory_read_string(&peek_memory, arena, name, PATH_LIMIT);
    if (path && *path)
        return path;
    char *program = path ? arena_alloc(arena, PATH_LIMIT) : NULL;
    if (program && readlink("/proc/self/exe", program, PATH_LIMIT - 1) > 0)
        return program;
    path = path ? memory_read_string(&peek_memory, arena, getauxval(AT_EXECFN), PATH_LIMIT) : NULL;
    return path ? path : "?";
}

static void add_object(struct self *self, const struct loaded_object *object)
{
    const char *path = self_object_path(&self->arena, object->name);
    const struct elf *headers =
        elf_headers_from_memory(&self->arena, &peek_memory, object->start, path);
    for (size_t i = 0; headers && i < headers->segment_count; i++) {
        const struct elf_segment *segment = &headers->segments[i];
        uint64_t start = object->bias + segment->address;
        if (segment->type == PT_LOAD)
            vector_push(&self->arena, &self->snapshot.mappings,
                        (struct mapping){align_down(start, PAGE),
                                         align_up(start + segment->memory_size, PAGE),
                                         align_down(segment->offset, PAGE), path,
                                         segment->flags & (PF_R | PF_W | PF_X)});
    }
}

// After an overflow, sp lies a little under the stack.
static void add_stack(struct self *self, uint64_t sp)
{
    uint64_t start = align_down(sp, PAGE);
    while (start < sp + STACK_GAP && !peek_is_readable(start))
        start += PAGE;
    uint64_t end = start;
    while (end - start < STACK_LIMIT && peek_is_readable(end))
        end += PAGE;
    if (start < end)
        vector_push(&self->arena, &self->snapshot.mappings,
                    (struct mapping){start, end, .access = MAY_READ | MAY_WRITE});
}

static bool infer_mappings(struct self *self, uint64_t sp)
{
    struct snapshot *snapshot = &self->snapshot;
    struct loaded_object object;
    for (struct loaded_cursor cursor = {0}; loaded_next(&cursor, &object);)
        add_object(self, &object);
    add_stack(self, sp);
    struct mapping *all = snapshot->mappings.items;
    if (!sort_by_key(all, snapshot->mappings.count, sizeof *all))
        return false;
    for (size_t i = 1; i < snapshot->mappings.count; i++)
        all[i - 1].end = min_u64(all[i - 1].end, all[i].start);
    return vector_push(
        &self->arena, &snapshot->incomplete,
        PHRASE("mappings-unknown-without-proc",
               "/proc cannot be read, so only the loaded files and the stack are known "
               "to be mapped"));
}

static bool add_mappings(struct self *self, uint64_t sp)
{
    struct bytes maps; // the process's own is empty once its first thread has ended
    if (file_read(&self->arena, NULL, "/proc/thread-self/maps", MAPS_LIMIT, &maps, NULL) &&
        maps.size)
        return snapshot_add_proc_maps(&self->arena, &self->snapshot, (const char *)maps.data);
    return infer_mappings(self, sp);
}

static bool add_auxv(struct self *self)
{
    static const uint64_t types[] = {AT_PHDR, AT_SYSINFO_EHDR, AT_ENTRY, AT_BASE};
    uint64_t entries[COUNT(types)][2];
    for (size_t i = 0; i < COUNT(types); i++) {
        entries[i][0] = types[i];
        entries[i][1] = getauxval(types[i]);
    }
    self->snapshot.auxv =
        (struct bytes){arena_copy(&self->arena, entries, sizeof entries), sizeof entries};
    return self->snapshot.auxv.data != NULL;
}

// A program that has been deleted or replaced since it started is still behind this link.
static int open_mapping(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct mapping *program = snapshot_mapping_at(snapshot, getauxval(AT_PHDR));
    return mapping == program && mapping->deleted ? file_open(NULL, "/proc/self/exe", NULL) : -1;
}

bool self_open(struct self *self, const struct thread_state *thread, bool is_dying)
{
    *self = (struct self){
        .memory = peek_deeply(is_dying),
        .snapshot = {.arch = arch_of_host(),
                     .pid = getpid(),
                     .memory = &self->memory.memory,
                     .open_mapping = open_mapping},
        .registry_ticket = code_list_enter(),
    };
    return vector_push(&self->arena, &self->snapshot.threads, *thread) && add_auxv(self) &&
           add_mappings(self, thread->registers.value[arch_of_host()->sp]) &&
           (self->space = space_open(&self->arena, &self->snapshot, &(struct space_options){0})) &&
           (self->jit = jit_of(self->space, (uintptr_t)&inquest_registry_v1));
}

void self_close(struct self *self)
{
    if (self->snapshot.arch)
        code_list_leave(self->registry_ticket);
    arena_release(&self->arena);
}

void self_add_names(struct self *self)
{
    struct snapshot *snapshot = &self->snapshot;
    struct bytes words;
    snapshot->name = read_thread_name(&self->arena, snapshot->pid);
    snapshot->threads.items[0].name = read_thread_name(&self->arena, snapshot->threads.items[0].id);
    if (!file_read(&self->arena, NULL, "/proc/thread-self/cmdline", COMMAND_LIMIT, &words, NULL))
        return;
    const char *word = (const char *)words.data, *end = word + words.size;
    for (; word < end; word += strlen(word) + 1)
        vector_push(&self->arena, &snapshot->command, word);
}
