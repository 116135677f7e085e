#include "tool/target/symbols/memo.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"
#include "tool/support/resource_error.h"
#include "tool/target/symbols/cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_SIZE = 256 << 20,
    MAX_CARRIED = 16384, // entries that this process had no use for
    MILLISECOND = 1000 * 1000,
    SECOND = 1000 * MILLISECOND,
};

// The payload is the values, the entries and the trailer.
struct memo_entry {
    uint64_t key;
    uint32_t offset, size;
};

struct memo_trailer {
    uint64_t sources, entry_count;
};

struct memo_value {
    uint64_t key;
    struct bytes bytes;
};

// Within one tick of its file system's clock, a file can change again and keep its stamp.
static bool is_settled(const struct file_stamp *stamp)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t tick = stamp->changed % SECOND ? 20 * MILLISECOND : 2 * SECOND;
    return stamp->changed && stamp->changed + tick < (uint64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static struct file_stamp own_stamp(void)
{
    int fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    struct file_stamp stamp = file_stamp_of(fd);
    if (fd >= 0)
        close(fd);
    return stamp;
}

// Under a limit, what a memo takes may be just what the answer lacks.
static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

static void read_entries(struct memo *memo)
{
    struct checked_file *file = &memo->file;
    if (!checked_file_open(memo->arena, cache_map(memo->arena, memo->path), file) ||
        file->payload.size < sizeof(struct memo_trailer) || file->payload.size % 8)
        return;
    size_t before = file->payload.size - sizeof(struct memo_trailer);
    const struct memo_trailer *trailer = (const void *)(file->payload.data + before);
    if (!checked_file_check(file, trailer, sizeof *trailer) || trailer->sources != memo->sources ||
        trailer->entry_count > before / sizeof(struct memo_entry))
        return;
    size_t count = trailer->entry_count;
    memo->entries = (const struct memo_entry *)trailer - count;
    memo->used = must(arena_array(memo->arena, bool, count + 1));
    if (checked_file_check(file, memo->entries, count * sizeof *memo->entries))
        memo->entry_count = count;
}

struct memo *memo_open(struct module *module, const char *kind, const struct elf *const *files,
                       size_t file_count)
{
    struct arena *arena = module->arena;
    if (cache_is_off() || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return NULL;
    struct file_stamp own = own_stamp();
    struct memo memo = {
        .arena = arena,
        .path = cache_path(arena, module->build_id, arena_printf(arena, "-%s.memo", kind)),
        .sources = hash_bytes(hash_text(HASH_START, kind), &own, sizeof own),
    };
    for (size_t i = 0; i < file_count; i++) {
        if (files[i] && !is_settled(&files[i]->stamp))
            return NULL;
        struct file_stamp stamp = files[i] ? files[i]->stamp : (struct file_stamp){0};
        memo.sources = hash_bytes(memo.sources, &stamp, sizeof stamp);
    }
    if (!memo.path || !own.changed)
        return NULL;
    read_entries(&memo);
    return arena_copy(arena, &memo, sizeof memo);
}

static const struct memo_entry *entry_for(const struct memo *memo, uint64_t key)
{
    size_t before = count_keys_up_to(memo->entries, memo->entry_count, sizeof *memo->entries, key);
    return before && memo->entries[before - 1].key == key ? &memo->entries[before - 1] : NULL;
}

static struct bytes value_of(struct memo *memo, const struct memo_entry *entry)
{
    struct bytes value = bytes_clip(memo->file.payload, entry->offset, entry->size);
    bool is_sound =
        value.size == entry->size && checked_file_check(&memo->file, value.data, value.size);
    return is_sound ? value : (struct bytes){0};
}

struct bytes memo_find(struct memo *memo, uint64_t key)
{
    const struct memo_entry *entry = entry_for(memo, key);
    struct bytes value = entry ? value_of(memo, entry) : (struct bytes){0};
    if (value.size)
        memo->used[entry - memo->entries] = true;
    return value;
}

void memo_add(struct memo *memo, uint64_t key, struct bytes value)
{
    if (value.size && !memo_find(memo, key).size)
        must_push(memo->arena, &memo->added, (struct memo_value){key, value});
}

// Adds the old values that were used, and as many bytes again of the others, so that a few crashes
// in one build settle in one file and saving still costs in proportion to this one's work.
static void carry_over(struct memo *memo)
{
    enum { ALWAYS_AFFORDED = 1 << 20 };
    uint64_t budget = ALWAYS_AFFORDED, carried = 0;
    vector_for_each (value, &memo->added)
        budget += value->bytes.size;
    for (size_t i = 0; i < memo->entry_count; i++)
        budget += memo->used[i] ? memo->entries[i].size : 0;
    for (size_t i = 0; i < memo->entry_count; i++) {
        const struct memo_entry *entry = &memo->entries[i];
        if (!memo->used[i] && (entry->size > budget || carried++ >= MAX_CARRIED))
            continue;
        budget -= memo->used[i] ? 0 : entry->size;
        struct memo_value value = {entry->key, value_of(memo, entry)};
        if (value.bytes.size)
            must_push(memo->arena, &memo->added, value);
    }
}

static void write_payload(struct memo *memo, struct checked_writer *writer)
{
    VECTOR(struct memo_entry) entries = {0};
    must(sort_by_key(memo->added.items, memo->added.count, sizeof *memo->added.items));
    vector_for_each (value, &memo->added) {
        bool repeats = entries.count && entries.items[entries.count - 1].key == value->key;
        if (repeats)
            continue;
        uint64_t offset = checked_writer_add(writer, value->bytes.data, value->bytes.size);
        must_push(writer->arena, &entries,
                  (struct memo_entry){value->key, (uint32_t)offset, (uint32_t)value->bytes.size});
    }
    checked_writer_align(writer);
    checked_writer_add(writer, entries.items, entries.count * sizeof *entries.items);
    struct memo_trailer trailer = {memo->sources, entries.count};
    checked_writer_add(writer, &trailer, sizeof trailer);
}

void memo_save(struct memo *memo)
{
    if (!memo->added.count || resource_error_has_misread()) // a failing disk changes no stamp
        return;
    carry_over(memo);
    uint64_t size = 0;
    vector_for_each (value, &memo->added)
        size += value->bytes.size + sizeof(struct memo_entry);
    SCRATCH_ARENA(scratch);
    struct cache_entry entry;
    struct error err;
    if (size > MAX_SIZE || !cache_welcomes(memo->path, size) ||
        !cache_begin(&scratch, memo->path, &entry, &err))
        return;
    struct checked_writer writer = checked_writer_start(&scratch, entry.fd);
    write_payload(memo, &writer);
    if (checked_writer_finish(&writer))
        cache_commit(&entry, &err);
    else
        cache_abandon(&entry);
    memo->added.count = 0;
}
