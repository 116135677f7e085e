/* loader_view.h: what glibc's loader knows in a live x86-64 process: its list of libraries, and
 * what it is about to complain of.
 *
 * Every error of the loader's is made by one of two functions, which it has exported since glibc
 * 2.27. Nothing that succeeds calls them. */
#pragma once

#include "tool/target/dump/live_thread.h"
#include "tool/target/loader/check.h"

enum loader_site { SITE_PLAIN_ERROR, SITE_FORMATTED_ERROR, LOADER_SITES };
enum { SITE_CODE_SIZE = 16 };

// The offsets in one build of the loader.
struct loader_layout {
    uint64_t sites[LOADER_SITES], debug; // the last is of _r_debug
    uint64_t entry;                      // with the code at the first site, it tells the build
    uint8_t code[SITE_CODE_SIZE];
};

// At the stop after exec. Returns the loader's address, or 0 if it is not such a loader. `layout`
// is kept from one process to the next, and is read anew only if it does not fit.
uint64_t loader_view_find(int pid, struct loader_layout *layout);

struct linked_object {
    const char *path; // "" for the program
    uint64_t bias;
};
typedef VECTOR(struct linked_object) linked_objects;

// `debug` is the address of _r_debug.
linked_objects loader_view_objects(struct arena *arena, int tid, uint64_t debug, size_t limit);

// An argument of the function at whose first instruction the thread is.
uint64_t function_argument(const struct live_registers *registers, unsigned index);

struct dlopen_call {
    uint64_t name, caller; // addresses; both 0 for no call
};

// At a site: the call of dlopen that the thread is in. Its frames may also be a finished call's.
struct dlopen_call loader_view_dlopen_call(const struct live_registers *registers);

// From the registers at a site, which may have been saved while the strings still last.
struct loader_complaint loader_view_complaint(struct arena *arena,
                                              const struct live_registers *registers,
                                              enum loader_site site);

// NULL if it cannot be read, or is longer than a path.
const char *loader_view_string(struct arena *arena, int tid, uint64_t address);
