/* core_parts.h: a core while it is being read, and the steps that core.c takes in order. */
#pragma once

#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "engine/elf/elf.h"
#include "tool/support/must.h"
#include "tool/target/dump/core.h"

// A PT_LOAD: of [start, end), the first `size` bytes lie in the core at `offset`.
struct core_segment {
    uint64_t start, end;
    uint64_t offset, size;
    uint8_t access;
    bool is_empty; // by its header, and not because the core was cut short
};

struct core {
    struct snapshot snapshot;
    struct memory memory;
    struct arena *arena;
    int fd;
    uint64_t size;                        // of the file
    const struct elf *elf;                // its bytes may end after the notes
    VECTOR(struct core_segment) segments; // sorted, and not overlapping
    VECTOR(struct mapping) files;         // the ranges that a file is mapped at, in any order
    struct map local_paths;    // by address: those of `files` that lie outside the sysroot
    const char *short_command; // NT_PRPSINFO's: at most 79 characters
    const char *folder;        // the process's $PWD, or NULL
    int process_memory;        // stands in for the segments' contents; or -1

    // Of a small core.
    struct bytes own_note;
    range_table stale, unreadable;
    bool has_missed; // memory that it left out has been asked for
};

// Reads a word of the process's memory; 0 if the core does not hold it.
static inline uint64_t core_word(struct core *core, uint64_t address)
{
    uint64_t word;
    return memory_read_uint(&core->memory, address, core->elf->word_size, &word) ? word : 0;
}

// How many segments start at or below an address.
static inline size_t core_segments_up_to(const struct core *core, uint64_t address)
{
    return count_keys_up_to(core->segments.items, core->segments.count, sizeof(struct core_segment),
                            address);
}

// The segment that gives the byte at an address, or NULL.
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);

static inline void core_lacks(struct core *core, const struct message *gap)
{
    must_push(core->arena, &core->snapshot.incomplete, gap);
}

// Fills in the threads, the fault, the pid, the name, auxv, `files`, `short_command` and
// `own_note`.
void core_read_notes(struct core *core);

// Fills in the rest of a small core, which needs none of the steps below.
bool core_read_own_note(struct core *core, struct error *err);

// Fills in the command and `folder`.
void core_read_command(struct core *core);

// Fills in `files` from the dynamic linker's list, for a core without NT_FILE.
void core_read_link_map(struct core *core, const struct core_options *options);

// Says that a mapping's path, this very pointer, lies outside the sysroot; and asks it of any
// snapshot.
void core_mark_local(struct core *core, const char *path);
bool core_file_is_local(const struct snapshot *snapshot, const struct mapping *mapping);

// Fills in the mappings, as the union of `segments` and `files`.
void core_make_mappings(struct core *core);
