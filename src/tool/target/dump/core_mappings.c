// The mappings. Segments know the access and files know the paths, and neither list covers the
// other: gcore leaves out segments that a file holds, and nothing anonymous is a file.
#include "engine/base/file.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_parts.h"

static int open_local_file(const struct snapshot *snapshot, const struct mapping *mapping)
{
    const struct core *core = CONTAINER_OF(snapshot, struct core, snapshot);
    bool is_local = map_get(&core->local_paths, (uintptr_t)mapping->path);
    return is_local ? file_open(NULL, mapping->path, NULL) : -1;
}

void core_mark_local(struct core *core, const char *path)
{
    must(map_put(core->arena, &core->local_paths, (uintptr_t)path, core));
    core->snapshot.open_mapping = open_local_file;
}

bool core_file_is_local(const struct snapshot *snapshot, const struct mapping *mapping)
{
    return snapshot->open_mapping == open_local_file &&
           map_get(&CONTAINER_OF(snapshot, struct core, snapshot)->local_paths,
                   (uintptr_t)mapping->path);
}

// The piece that starts at `at` or after it, and ends at the next edge in either list.
static struct mapping next_piece(uint64_t at, const struct core_segment *segment,
                                 const struct mapping *file)
{
    uint64_t segment_start = segment ? max_u64(at, segment->start) : UINT64_MAX;
    uint64_t file_start = file ? max_u64(at, file->start) : UINT64_MAX;
    struct mapping piece = {.start = min_u64(segment_start, file_start), .access = ACCESS_UNKNOWN};
    bool in_segment = segment && segment_start == piece.start;
    bool in_file = file && file_start == piece.start;
    piece.end =
        min_u64(in_segment ? segment->end : segment_start, in_file ? file->end : file_start);
    if (in_segment)
        piece.access = segment->access;
    if (in_file) {
        piece.path = file->path;
        piece.deleted = file->deleted;
        piece.file_offset = file->file_offset + (piece.start - file->start);
    }
    return piece;
}

// Gives an anonymous mapping the name that /proc/PID/maps has for it.
static void name_mapping(struct snapshot *snapshot, uint64_t auxv_type, const char *name)
{
    uint64_t address = snapshot_auxv(snapshot, auxv_type);
    const struct mapping *found = address ? snapshot_mapping_at(snapshot, address) : NULL;
    if (found && !found->path)
        snapshot->mappings.items[found - snapshot->mappings.items].path = name;
}

void core_make_mappings(struct core *core)
{
    const struct core_segment *segments = core->segments.items;
    struct mapping *files = core->files.items;
    must(sort_by_key(files, core->files.count, sizeof *files));
    for (uint64_t at = 0, s = 0, f = 0;;) {
        while (s < core->segments.count && segments[s].end <= at)
            s++;
        while (f < core->files.count && files[f].end <= max_u64(at, files[f].start))
            f++;
        if (s == core->segments.count && f == core->files.count)
            break;
        struct mapping piece = next_piece(at, s < core->segments.count ? &segments[s] : NULL,
                                          f < core->files.count ? &files[f] : NULL);
        must_push(core->arena, &core->snapshot.mappings, piece);
        at = piece.end;
    }
    name_mapping(&core->snapshot, AT_SYSINFO_EHDR, "[vdso]");
    name_mapping(&core->snapshot, AT_RANDOM, "[stack]");
}
