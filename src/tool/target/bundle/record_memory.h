/* record_memory.h: examines a snapshot in full, and notes which of its memory that reads. */
#pragma once

#include "engine/base/sorted.h"
#include "tool/target/bundle/examine_options.h"

// Bulk reading stops here, since no small core would hold it, and a process may be waiting.
enum { SWEEP_LIMIT = 256 << 20 };

// Whole pages, in the order of their first reading. The tables are not sealed.
struct memory_record {
    range_table read;
    range_table swept;      // writable memory that was read in bulk, as by a walk of the heap
    range_table read_later; // singly, once that had begun
    range_table
        used_modules;       // the first byte of each that a stack runs through; this one is sealed
    range_table unreadable; // asked for, and not there
    uint64_t swept_size;
};

bool record_memory(struct arena *arena, struct snapshot *snapshot, examiner *examine,
                   const struct examine_options *options, struct memory_record *out,
                   struct error *err);
