/* space.h: a snapshot's address space: its modules, and its memory made whole.
 *
 * A core leaves out what the process had mapped read-only from files. The space's memory reads
 * those bytes from the module's file, if that is the very file that was loaded.
 *
 * Memory: all from one arena. Signals: safe if the callbacks are. Threads: one at a time. */
#pragma once

#include "engine/module/place.h"
#include "engine/unwind/code_source.h"
#include "engine/unwind/snapshot.h"

struct space_options {
    struct file_search search;
    const char *exe;                     // stands in for the program's file; or NULL
    plain_instruction_size *instruction; // helps to read prologues; or NULL
};

// What a code source has for the report's `advice`.
struct space_advice {
    const struct message *problem, *remedy;
};

struct space {
    struct memory memory;
    struct arena *arena;
    const struct snapshot *snapshot;
    const struct arch *arch;
    uint64_t code_address_mask; // the architecture's, for this kernel's size of address
    struct space_options options;
    VECTOR(struct module *) modules; // in order of address
    struct module *program;          // or NULL
    VECTOR(struct code_source *) sources;
    message_list notes; // for the report's `incomplete`
    VECTOR(struct space_advice) advice;
    bool read_stale; // set whenever a read may be newer than the snapshot

    struct page_cache cache;
    range_table module_ranges;
    struct map step_plans, calls, tail_calls; // what the unwinder has worked out, by address
    struct map types, vtables, runtime_types; // and what engine/value has
    uint64_t searched_bytes, search_limit;    // of debug info, for entries that no address leads to
};

// NULL when out of memory.
// A thread that libinquest has parked gets its own registers back, in the snapshot itself.
struct space *space_open(struct arena *arena, const struct snapshot *snapshot,
                         const struct space_options *options);

struct module *space_module_at(const struct space *space, uint64_t address);
// Its index in `modules`, or -1.
int space_module_index(const struct space *space, uint64_t address);

// NULL outside every module.
const struct place *space_place(struct space *space, uint64_t address);

// Each drops a repeat. A note says what could not be read, and why.
void space_note(struct space *space, const struct message *gap);
#define SPACE_NOTE(space, ...) space_note(space, MESSAGE((space)->arena, __VA_ARGS__))
void space_advise(struct space *space, const struct message *problem, const struct message *remedy);

bool space_is_executable(struct space *space, uint64_t address);

static inline bool space_read_word(struct space *space, uint64_t address, uint64_t *out)
{
    return memory_read_uint(&space->memory, address, space->arch->word_size, out);
}
