#include "tool/target/dump/core_own_note.h"

#include "tool/format/message_load.h"
#include "tool/support/json_field.h"
#include "tool/target/dump/core_parts.h"
#include "tool/target/dump/core_writer.h"
#include "tool/target/dump/recorded_throws.h"

enum { IS_FIRST_FAULT = 1, IS_PANICKING = 2, HAS_PANIC_MESSAGE = 4, HAS_THROWS = 8 };
enum { IS_DELETED = 1, IS_LOCAL = 2 }; // of a mapping
enum { LIST_LIMIT = 1 << 20, GAPS_LIMIT = 1 << 20 };

static void put_text(struct writer *out, const char *text)
{
    writer_put(out, text ? text : "", (text ? strlen(text) : 0) + 1);
}

static void put_ranges(struct writer *out, const range_table *ranges)
{
    core_put_uint(out, ranges->count, 4);
    vector_for_each (range, ranges) {
        core_put_uint(out, range->start, 8);
        core_put_uint(out, range->end, 8);
    }
}

static void put_gaps(struct writer *out, const message_list *gaps)
{
    struct json json = {.out = out};
    json_begin_array(&json, NULL);
    vector_for_each (gap, gaps) {
        json_begin_object(&json, NULL);
        message_put_members(&json, *gap);
        json_put_string(&json, "text", message_text(out->arena, *gap));
        json_end_object(&json);
    }
    json_end_array(&json);
    put_text(out, NULL);
}

static void put_throws(struct writer *out, const struct recorded_throws *throws)
{
    core_put_uint(out, throws->has_gaps, 1);
    core_put_uint(out, throws->unseen_types.count, 4);
    vector_for_each (type, &throws->unseen_types)
        core_put_uint(out, *type, 8);
    core_put_uint(out, throws->kept.count, 4);
    vector_for_each (throw, &throws->kept) {
        const struct thread_state *thread = throw->thread;
        const uint64_t words[] = {throw->object,          throw->type,
                                  throw->fingerprint,     throw->stack_address,
                                  (uint64_t)thread->id,   thread->thread_pointer,
                                  thread->registers.known};
        writer_put(out, (const char *)words, sizeof words);
        core_put_uint(out, MAX_REGISTERS, 4);
        writer_put(out, (const char *)thread->registers.value, sizeof thread->registers.value);
        core_put_uint(out, throw->stack.size, 8);
        writer_put(out, (const char *) throw->stack.data, throw->stack.size);
    }
}

struct bytes own_note_make(struct arena *arena, const struct snapshot *snapshot,
                           const range_table *stale, const range_table *unreadable)
{
    struct writer out = writer_to_arena(arena);
    core_put_uint(&out, OWN_NOTE_VERSION, 4);
    core_put_uint(&out,
                  (snapshot->is_first_fault ? IS_FIRST_FAULT : 0) |
                      (snapshot->is_panicking ? IS_PANICKING : 0) |
                      (snapshot->panic_message ? HAS_PANIC_MESSAGE : 0) |
                      (snapshot->throws ? HAS_THROWS : 0),
                  4);
    core_put_uint(&out, (uint64_t)snapshot->pid, 4);
    core_put_uint(&out, (uint64_t)snapshot->inner_pid, 4);
    put_text(&out, snapshot->panic_message);
    core_put_uint(&out, snapshot->command.count, 4);
    vector_for_each (word, &snapshot->command)
        put_text(&out, *word);
    core_put_uint(&out, snapshot->threads.count, 4);
    vector_for_each (thread, &snapshot->threads) {
        core_put_uint(&out, (uint64_t)thread->id, 4);
        core_put_uint(&out, (uint64_t)thread->inner_id, 4);
        core_put_uint(&out, thread->registers.known, 8);
        core_put_uint(&out, thread->in_system_call, 1);
        core_put_uint(&out, thread->system_call, 8);
        put_text(&out, thread->name);
    }
    core_put_uint(&out, snapshot->mappings.count, 4);
    vector_for_each (mapping, &snapshot->mappings) {
        core_put_uint(&out, mapping->start, 8);
        core_put_uint(&out, mapping->end, 8);
        core_put_uint(&out, mapping->file_offset, 8);
        core_put_uint(&out, mapping->access, 1);
        core_put_uint(&out,
                      (mapping->deleted ? IS_DELETED : 0) |
                          (core_file_is_local(snapshot, mapping) ? IS_LOCAL : 0),
                      1);
        put_text(&out, mapping->path);
    }
    put_ranges(&out, stale);
    put_ranges(&out, unreadable);
    put_gaps(&out, &snapshot->incomplete);
    if (snapshot->throws)
        put_throws(&out, snapshot->throws);
    must(!out.error);
    return (struct bytes){(const uint8_t *)out.data, out.length};
}

// NULL for an empty one.
static const char *take_text(struct core *core, struct cursor *c)
{
    const char *text = cursor_string(c);
    return text && *text ? must(arena_strdup(core->arena, text)) : NULL;
}

static uint32_t take_count(struct cursor *c)
{
    uint32_t count = cursor_u32(c);
    if (count > LIST_LIMIT || count > cursor_left(c))
        cursor_fail(c);
    return c->failed ? 0 : count;
}

static void take_threads(struct core *core, struct cursor *c)
{
    if (take_count(c) != core->snapshot.threads.count)
        cursor_fail(c);
    vector_for_each (thread, &core->snapshot.threads) {
        thread->id = (int)cursor_int(c, 4);
        thread->inner_id = (int)cursor_int(c, 4);
        thread->registers.known &= cursor_u64(c);
        thread->in_system_call = cursor_u8(c);
        thread->system_call = cursor_u64(c);
        thread->name = take_text(core, c);
    }
}

static void take_mappings(struct core *core, struct cursor *c)
{
    uint64_t end = 0;
    for (uint32_t left = take_count(c); left && !c->failed; left--) {
        struct mapping mapping = {.start = cursor_u64(c)};
        mapping.end = cursor_u64(c);
        mapping.file_offset = cursor_u64(c);
        mapping.access = cursor_u8(c) & (MAY_READ | MAY_WRITE | MAY_EXECUTE | ACCESS_UNKNOWN);
        unsigned flags = cursor_u8(c);
        mapping.deleted = flags & IS_DELETED;
        mapping.path = take_text(core, c);
        if (flags & IS_LOCAL && mapping.path)
            core_mark_local(core, mapping.path);
        if (mapping.start < end || mapping.end <= mapping.start)
            cursor_fail(c);
        end = mapping.end;
        must_push(core->arena, &core->snapshot.mappings, mapping);
    }
}

static void take_ranges(struct core *core, struct cursor *c, range_table *ranges)
{
    for (uint32_t left = take_count(c); left && !c->failed; left--) {
        uint64_t start = cursor_u64(c);
        must(range_table_add(core->arena, ranges, start, cursor_u64(c), 0));
    }
    must(range_table_seal(ranges));
}

static void take_gaps(struct core *core, struct cursor *c)
{
    const char *text = cursor_string(c);
    json_t *gaps = text && strlen(text) < GAPS_LIMIT ? json_loads(text, 0, NULL) : NULL;
    if (!json_is_array(gaps))
        cursor_fail(c);
    for (struct elements each = {.array = gaps}; elements_next(&each);) {
        const struct message *gap =
            message_load(core->arena, each.value, field_string(each.value, "text"));
        if (gap)
            core_lacks(core, gap);
    }
    json_decref(gaps);
}

static struct recorded_throw take_throw(struct core *core, struct cursor *c)
{
    struct thread_state *thread = must(arena_new(core->arena, struct thread_state));
    struct recorded_throw throw = {.thread = thread, .object = cursor_u64(c)};
    throw.type = cursor_u64(c);
    throw.fingerprint = cursor_u64(c);
    throw.stack_address = cursor_u64(c);
    thread->id = (int)cursor_u64(c);
    thread->thread_pointer = cursor_u64(c);
    uint64_t known = cursor_u64(c);
    for (uint32_t i = 0, count = take_count(c); i < count; i++) {
        uint64_t value = cursor_u64(c);
        if (i < core->snapshot.arch->register_count && known >> i & 1)
            registers_set(&thread->registers, i, value);
    }
    throw.stack = cursor_bytes(c, cursor_u64(c));
    return throw;
}

static void take_throws(struct core *core, struct cursor *c)
{
    struct recorded_throws *throws = must(arena_new(core->arena, struct recorded_throws));
    throws->has_gaps = cursor_u8(c);
    for (uint32_t left = take_count(c); left && !c->failed; left--)
        must_push(core->arena, &throws->unseen_types, cursor_u64(c));
    for (uint32_t left = take_count(c); left && !c->failed; left--)
        must_push(core->arena, &throws->kept, take_throw(core, c));
    core->snapshot.throws = throws;
}

static bool may_be_stale(const struct snapshot *snapshot, uint64_t address)
{
    return range_table_find(&CONTAINER_OF(snapshot, struct core, snapshot)->stale, address, NULL);
}

// What is mapped read-only from a file is no loss, since the file has it.
static bool was_left_out(const struct snapshot *snapshot, uint64_t address)
{
    const struct core *core = CONTAINER_OF(snapshot, struct core, snapshot);
    const struct mapping *mapping = snapshot_mapping_at(snapshot, address);
    return mapping && mapping->access & (mapping_is_file(mapping) ? MAY_WRITE : MAY_READ) &&
           !core_segment_at(core, address) && !range_table_find(&core->unreadable, address, NULL);
}

bool core_read_own_note(struct core *core, struct error *err)
{
    struct snapshot *snapshot = &core->snapshot;
    struct cursor c = cursor_over(core->own_note);
    uint32_t version = cursor_u32(&c), flags = cursor_u32(&c);
    if (version > OWN_NOTE_VERSION)
        return FAIL(err, "small-core-too-new",
                    "{file} is a small core of version {version:number}; a newer inquest reads it",
                    core->elf->path, version);
    snapshot->pid = (int)cursor_int(&c, 4);
    snapshot->inner_pid = (int)cursor_int(&c, 4);
    snapshot->is_first_fault = flags & IS_FIRST_FAULT;
    snapshot->is_panicking = flags & IS_PANICKING;
    snapshot->panic_message = take_text(core, &c) ?: flags & HAS_PANIC_MESSAGE ? "" : NULL;
    for (uint32_t left = take_count(&c); left && !c.failed; left--)
        must_push(core->arena, &snapshot->command, take_text(core, &c) ?: "");
    take_threads(core, &c);
    take_mappings(core, &c);
    take_ranges(core, &c, &core->stale);
    take_ranges(core, &c, &core->unreadable);
    take_gaps(core, &c);
    if (flags & HAS_THROWS)
        take_throws(core, &c);
    snapshot->may_be_stale = core->stale.count ? may_be_stale : NULL;
    snapshot->was_left_out = was_left_out;
    return !c.failed ||
           FAIL(err, "small-core-damaged",
                "{file} is a damaged core: its list of mappings cannot be read", core->elf->path);
}
