#include "tool/target/dump/core.h"

#include "engine/base/file.h"
#include "tool/support/path.h"
#include "tool/support/resource_error.h"
#include "tool/target/dump/core_own_note.h"
#include "tool/target/dump/core_parts.h"

// In a small core, a segment without contents is known to be zeroes.
static uint64_t known_size(const struct core *core, const struct core_segment *segment)
{
    return segment->is_empty && core->own_note.size ? segment->end - segment->start : segment->size;
}

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
    size_t before = core_segments_up_to(core, address);
    const struct core_segment *segment = before ? &core->segments.items[before - 1] : NULL;
    return segment && address - segment->start < known_size(core, segment) ? segment : NULL;
}

// Not through the file's mapping: a thousand stacks would each pull their neighbours into memory.
static size_t read_segment(const struct core *core, const struct core_segment *segment,
                           uint64_t address, void *out, size_t size)
{
    if (segment->is_empty) {
        memset(out, 0, size);
        return size;
    }
    if (core->process_memory >= 0)
        return file_read_at(core->process_memory, address, out, size);
    size_t got = file_read_at(core->fd, segment->offset + (address - segment->start), out, size);
    if (got < size)
        resource_error_file_shrank(core->elf->path);
    return got;
}

static size_t read_memory(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct core *core = CONTAINER_OF(self, struct core, memory);
    size_t done = 0;
    while (done < size) {
        uint64_t at = address + done;
        const struct core_segment *segment = core_segment_at(core, at);
        if (!segment) {
            core->has_missed |= snapshot_left_out(&core->snapshot, at);
            break;
        }
        size_t wanted = min_u64(size - done, known_size(core, segment) - (at - segment->start));
        size_t got = read_segment(core, segment, at, (char *)out + done, wanted);
        done += got;
        if (got < wanted)
            break;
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
            .is_empty = load->file_size == 0,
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
        core_lacks(
            core,
            MESSAGE(core->arena, "core-segments-overlap",
                    "the core is damaged: {count} of its segments overlap others and were ignored",
                    core->segments.count - kept));
    core->segments.count = kept;
}

// "4,096 of its 8,192 bytes", or NULL for a whole core.
static const struct message *describe_cut(const struct core *core)
{
    const struct elf *elf = core->elf;
    uint64_t whole = 0;
    for (size_t i = 0; i < elf->segment_count; i++)
        if (elf->segments[i].file_size)
            whole = max_u64(whole, elf->segments[i].offset + elf->segments[i].file_size);
    if (whole <= core->size && !(elf->cut_short && elf->segment_count == 0))
        return NULL;
    return MESSAGE(core->arena, "core-size", "{size:count}{? of its {whole:count}} bytes",
                   core->size, whole);
}

static const struct message *describe_file_type(const struct elf *elf)
{
    if (elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP))
        return PHRASE("elf-is-program", "a program");
    return elf->type == ET_DYN ? PHRASE("elf-is-shared", "a library or a program")
                               : PHRASE("elf-is-object", "an object file");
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
    core->size = file_size_of(core->fd);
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
        return FAIL(
            err, "elf-not-a-core",
            "{file} is {what:message}, not a core; to see a program crash: inquest run -- PROGRAM",
            name, describe_file_type(elf));
    core->snapshot.arch = arch_for_elf(elf->machine, elf->word_size);
    return core->snapshot.arch || FAIL(err, "core-architecture",
                                       "{file} is a core of an unsupported architecture "
                                       "({bits:number}-bit ELF machine {machine:number}); "
                                       "x86-64, i386 and AArch64 are supported",
                                       name, elf->word_size * 8, elf->machine);
}

static bool read_core(struct core *core, const struct core_input *input,
                      const struct core_options *options, struct error *err)
{
    if (!read_headers(core, input->name, err))
        return false;
    core->size = input->whole_size ? input->whole_size : core->size;
    const struct message *cut = describe_cut(core);
    if (cut)
        core_lacks(core, MESSAGE(core->arena, "core-truncated",
                                 "the core is truncated: it has only {size:message} "
                                 "({cause:message=check ulimit -c and the free disk space})",
                                 cut, input->damage));
    else if (input->damage)
        core_lacks(core, MESSAGE(core->arena, "core-may-be-damaged",
                                 "the core may be damaged: {cause:message}", input->damage));
    read_segments(core);
    core_read_notes(core);
    if (core->snapshot.threads.count == 0 && cut)
        return FAIL(err, "core-cut-before-threads",
                    "{file} is truncated before any thread's registers: it has only {size:message}",
                    input->name, cut);
    if (core->snapshot.threads.count == 0)
        return FAIL(err, "core-without-threads",
                    "{file} is a damaged core: it holds no thread's registers", input->name);
    if (core->own_note.size)
        return core_read_own_note(core, err);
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
        .process_memory = input->whole_size ? input->process_memory : -1,
    };
    return read_core(core, input, options, err) ? &core->snapshot : NULL;
}

const struct message *core_describe_misses(const struct snapshot *snapshot)
{
    if (!CONTAINER_OF(snapshot, struct core, snapshot)->has_missed)
        return NULL;
    return PHRASE("memory-not-saved", "this is a small core, and some of the memory that was asked "
                                      "for was not saved in it");
}

bool core_is_small(const char *path)
{
    SCRATCH_ARENA(scratch);
    const struct elf *elf = elf_open(&scratch, NULL, path, NULL);
    return elf && elf->type == ET_CORE && elf_find_note(elf, OWN_NOTE_OWNER, OWN_NOTE_TYPE).size;
}
