/* panic_sites.h: the places where a Rust panic begins to unwind and is caught.
 *
 * Both load the constant that marks an exception as Rust's, so they are found without symbols. At a
 * breakpoint there we carry the instruction out ourselves, so no thread is stepped or stopped. Only
 * x86-64 code is known. */
#pragma once

#include "engine/base/map.h"
#include "tool/target/dump/live_thread.h"

enum { PANIC_SITE_LIMIT = 512 };
enum panic_site_kind { PANIC_SITE_NONE, PANIC_SITE_THROW, PANIC_SITE_CATCH };

// In one file.
struct panic_sites {
    size_t count;
    uint32_t offsets[PANIC_SITE_LIMIT]; // from the start of .text
    uint64_t text_offset;               // in the file
    bool is_unknown;                    // it may unwind, but in code that we do not know
    bool loads_std; // it has none, but needs the shared standard library, which has
    bool is_rust;   // even if it has none
};

// `cache` starts zeroed and lives in `arena`.
const struct panic_sites *panic_sites_of(struct arena *arena, struct map *cache, const char *path);

// Moves a thread that is at a site past it.
enum panic_site_kind panic_site_pass(struct live_registers *registers);

// Just past a PANIC_SITE_CATCH: the address of the exception.
uint64_t panic_site_exception(const struct live_registers *registers);

// Whether a word is the constant.
bool panic_is_rust_class(uint64_t word);
