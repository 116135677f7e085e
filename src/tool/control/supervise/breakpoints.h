/* breakpoints.h: traps at the places where a Rust panic begins to unwind and is caught.
 *
 * Both load the constant that marks an exception as Rust's, so they are found without symbols. The
 * trap replaces that instruction's first byte. We carry the instruction out ourselves, so nothing
 * is single-stepped and no other thread can slip past. Only x86-64 code is known. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/dump/live_thread.h"

enum { BREAKPOINT_LIMIT = 512 };
enum breakpoint_kind { BREAKPOINT_NONE, BREAKPOINT_THROW, BREAKPOINT_CATCH };

// In one file.
struct breakpoint_sites {
    size_t count;
    uint32_t offsets[BREAKPOINT_LIMIT]; // from the start of .text
    uint64_t text_offset;               // in the file
    bool is_unknown;                    // it may unwind, but in code that we do not know
    bool loads_std; // it has none, but needs the shared standard library, which has
    bool is_rust;   // even if it has none
};

// In one process. A child that it forks has them too.
struct breakpoints {
    const struct breakpoint_sites *sites; // or NULL
    uint64_t text;                        // its address
};

// `cache` starts zeroed and lives in `arena`.
const struct breakpoint_sites *breakpoint_sites_of(struct arena *arena, struct map *cache,
                                                   const char *path);

void breakpoints_insert(const struct breakpoints *breakpoints, int tid);
void breakpoints_remove(const struct breakpoints *breakpoints, int tid);

// Through an open /proc/PID/mem.
void breakpoints_remove_through(const struct breakpoints *breakpoints, int memory_fd);

// At a SIGTRAP. If it is a breakpoint's, moves the thread past it; the signal must then be dropped.
enum breakpoint_kind breakpoint_pass(struct live_registers *registers);

// Just past a BREAKPOINT_CATCH: the address of the exception.
uint64_t breakpoint_exception(const struct live_registers *registers);

// Removes them, and takes back a SIGTRAP that the thread has earned already. Returns its new stop.
int breakpoints_before_detach(const struct breakpoints *breakpoints, int tid, int stop,
                              double deadline);

// Whether a word is the constant.
bool breakpoint_is_rust_class(uint64_t word);
