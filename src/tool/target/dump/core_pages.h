/* core_pages.h: a choice of a snapshot's pages, and the small ELF core that holds just those.
 *
 * A page is copied when it is chosen, so the process may go before the core is written. One that is
 * all zeroes takes no room. What was not chosen is in no segment, so nothing reads it as zero.
 *
 * Memory: all from one arena. Set the first three members, and zero the rest. */
#pragma once

#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "tool/target/dump/core_writer.h"

struct core_page {
    uint64_t address;
    const uint8_t *bytes; // NULL if they are all zero
    size_t size;          // less than a page where the snapshot ends early
};

struct core_pages {
    struct arena *arena;
    const struct snapshot *snapshot;
    struct memory *memory;  // where pages are read
    range_table forbidden;  // never chosen
    range_table changed;    // mapped from a file that no longer has its contents, as relocated data
    range_table unreadable; // see own_note_make
    VECTOR(struct core_page) chosen;
    struct map by_address;         // whether each is among those
    struct core_plan plan;         // once it is laid out
    const struct message *problem; // or else why it could not be
};

// In bytes: how much more may be stored, and how much may be read in search of it.
struct page_budget {
    uint64_t stored, read;
};

// Chooses the pages that a range touches. False once the budget is spent.
bool core_pages_add(struct core_pages *pages, uint64_t start, uint64_t end,
                    struct page_budget *budget);

// Takes back all but the first `count` that were chosen.
void core_pages_keep_first(struct core_pages *pages, size_t count);

// Ends the choice. After it, the snapshot is not used.
bool core_pages_lay_out(struct core_pages *pages, struct error *err);

// The whole file.
struct bytes core_pages_join(struct arena *arena, const struct core_pages *pages);
