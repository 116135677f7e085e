#include "tool/target/dump/core.h"

#include "engine/base/file.h"
#include "engine/base/writer.h"
#include "tool/support/resource_error.h"
#include "tool/support/must.h"
#include "tool/target/dump/bundle.h"
#include "tool/target/dump/core_parts.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

void core_lacks(struct core *core, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    const char *line = arena_vprintf(core->arena, format, values);
    va_end(values);
    must_push(core->arena, &core->snapshot.incomplete, OLD_SENTENCE(line));
}

// Not through the file's mapping: a thousand stacks would each pull their neighbours into memory.
static size_t read_memory(struct memory *self, uint64_t address, void *out, size_t size)
{
    const struct core *core = CONTAINER_OF(self, struct core, memory);
    size_t done = 0;
    while (done < size) {
        size_t before = core_segments_up_to(core, address + done);
        if (before == 0)
            break;
        const struct core_segment *segment = &core->segments.items[before - 1];
        uint64_t skipped = address + done - segment->start;
        if (skipped >= segment->size)
            break;
        size_t wanted = min_u64(size - done, segment->size - skipped);
        size_t got = file_read_at(core->fd, segment->offset + skipped, (char *)out + done, wanted);
        done += got;
        if (got < wanted) {
            resource_error_file_shrank(core->elf->path);
            break;
        }
    }
    return done;
}

static void read_segments(struct core *core)
{
    for (size_t i = 0; i < core->elf->segment_count; i++) {
        const struct elf_segment *load = &core->elf->segments[i];
        uint64_t stored = min_u64(load->file_size, core->size - min_u64(load->offset, core->size));
        struct core_segment segment = {
            .start = load->address,
            .end = load->address + load->memory_size,
            .offset = load->offset,
            .size = min_u64(stored, load->memory_size),
            .access = load->flags & (MAY_READ | MAY_WRITE | MAY_EXECUTE),
        };
        if (load->type == PT_LOAD && segment.start < segment.end)
            must_push(core->arena, &core->segments, segment);
    }
    struct core_segment *all = core->segments.items;
    must(sort_by_key(all, core->segments.count, sizeof *all));
    size_t kept = 0;
    for (size_t i = 0; i < core->segments.count; i++)
        if (kept == 0 || all[i].start >= all[kept - 1].end)
            all[kept++] = all[i];
    if (kept < core->segments.count)
        core_lacks(core, "the core is damaged: %zu of its segments overlap others and were ignored",
                   core->segments.count - kept);
    core->segments.count = kept;
}

// "4,096 of its 8,192 bytes", or NULL for a whole core.
static const char *describe_cut(const struct core *core)
{
    const struct elf *elf = core->elf;
    uint64_t whole = 0;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].file_size)
            whole = max_u64(whole, elf->segments[i].offset + elf->segments[i].file_size);
    if (whole > core->size)
        return arena_printf(core->arena, "%'" PRIu64 " of its %'" PRIu64 " bytes", core->size,
                            whole);
    if (elf->cut_short && elf->segment_count == 0)
        return arena_printf(core->arena, "%'zu bytes", elf->bytes.size);
    return NULL;
}

static const char *describe_file_type(const struct elf *elf)
{
    if (elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP))
        return "a program";
    return elf->type == ET_DYN ? "a library or a program" : "an object file";
}

static const struct elf *parse_start(struct core *core, const char *name, uint64_t size,
                                     struct error *err)
{
    struct bytes bytes;
    return file_map_start(core->arena, core->fd, name, size, &bytes, err)
               ? elf_parse(core->arena, bytes, name, err)
               : NULL;
}

// The kernel writes the headers and notes first, and only they are read through the mapping. So a
// core may be larger than ulimit -v.
static const struct elf *map_headers(struct core *core, const char *name, struct error *err)
{
    enum { USUAL_START = 8 << 20 };
    struct stat status;
    core->size = fstat(core->fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    const struct elf *elf = parse_start(core, name, USUAL_START, err);
    if (!elf || elf->bytes.size >= core->size)
        return elf;
    uint64_t end = elf->segment_count && elf->segment_count < PN_XNUM ? 0 : UINT64_MAX;
    if (elf->segment_table_offset > USUAL_START / 2)
        end = UINT64_MAX;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].type == PT_NOTE)
            end = max_u64(end, elf->segments[i].offset + elf->segments[i].file_size);
    return end > elf->bytes.size ? parse_start(core, name, end, err) : elf;
}

static bool read_headers(struct core *core, const char *name, struct error *err)
{
    const struct elf *elf = core->elf = map_headers(core, name, err);
    if (!elf)
        return false;
    if (elf->type != ET_CORE)
        return error_set(err,
                         "%s is %s, not a core; to see a program crash: inquest run -- PROGRAM",
                         name, describe_file_type(elf));
    core->snapshot.arch = arch_for_elf(elf->machine, elf->word_size);
    return core->snapshot.arch ||
           error_set(err,
                     "%s is a core of an unsupported architecture (%d-bit ELF machine %d); "
                     "x86-64, i386 and AArch64 are supported",
                     name, elf->word_size * 8, elf->machine);
}

static bool read_core(struct core *core, const struct core_input *input,
                      const struct core_options *options, struct error *err)
{
    if (!read_headers(core, input->name, err))
        return false;
    const char *cut = describe_cut(core);
    if (cut)
        core_lacks(core, "the core is truncated: it has only %s (%s)", cut,
                   input->damage ? input->damage : "check ulimit -c and the free disk space");
    else if (input->damage)
        core_lacks(core, "the core may be damaged: %s", input->damage);
    read_segments(core);
    core_read_notes(core);
    if (core->snapshot.threads.count == 0 && cut)
        return error_set(err, "%s is truncated before any thread's registers: it has only %s",
                         input->name, cut);
    if (core->snapshot.threads.count == 0)
        return error_set(err, "%s is a damaged core: it holds no thread's registers", input->name);
    core_read_command(core);
    if (core->files.count == 0)
        core_read_link_map(core, options ? options : &(struct core_options){0});
    core_make_mappings(core);
    return true;
}

struct snapshot *core_read(struct arena *arena, const struct core_input *input,
                           const struct core_options *options, struct error *err)
{
    struct core *core = must(arena_new(arena, struct core));
    *core = (struct core){
        .snapshot = {.memory = &core->memory, .time = input->time, .is_saved = true},
        .memory.read = read_memory,
        .arena = arena,
        .fd = input->fd,
    };
    return read_core(core, input, options, err) ? &core->snapshot : NULL;
}

struct snapshot *core_open(struct arena *arena, const char *path,
                           const struct core_options *options, struct error *err)
{
    struct core_input input;
    if (!core_input_open(arena, path, &input, err))
        return NULL;
    if (input.bundle) {
        bundle_close(input.bundle);
        error_set(err, "%s is a bundle; 'inquest core' opens it", input.name);
    }
    struct snapshot *snapshot = input.bundle ? NULL : core_read(arena, &input, options, err);
    if (!snapshot)
        close(input.fd);
    return snapshot;
}

void core_close(struct snapshot *snapshot)
{
    struct core *core = CONTAINER_OF(snapshot, struct core, snapshot);
    close(core->fd);
    core->fd = -1;
}
