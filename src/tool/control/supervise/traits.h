/* traits.h: recognises the programs that would behave differently under a tracer.
 *
 * A process can have only one tracer, and gains no privilege from exec while it has one. */
#pragma once

#include "engine/base/map.h"
#include "engine/elf/elf.h"

#include <sys/stat.h>

enum program_trait {
    TRAIT_TRACER = 1,           // it may call ptrace, as a debugger does
    TRAIT_LEAK_CHECK = 2,       // LeakSanitizer will trace its threads, so every call is followed
    TRAIT_PRIVILEGED = 4,       // setuid, setgid or capabilities, which it has been denied
    TRAIT_LEAK_CHECK_STOPS = 8, // instead of TRAIT_LEAK_CHECK: see leak_check.h
    TRAIT_MAY_LOAD_LEAK_CHECK = 16, // it names a function of LeakSanitizer, but no library
    TRAIT_UNWINDS = 32,             // it may hold or load Rust's standard library
    TRAIT_MAY_DLOPEN = 64,          // it or one of its libraries may call dlopen
    TRAIT_THROWS = 128,             // it may throw C++ exceptions that its user cares about
    TRAIT_NEW = 256,                // it has been started only a few times in this run
    TRAIT_ANNOUNCES = 512,          // it may tell of its own crash; see announcers.h
};

// How many stops at system calls to spend on a tracer: as it starts, and around each fork.
enum { TRACER_START_STOPS = 20000, TRACER_FORK_STOPS = 2000 };

struct traits_cache {
    struct map by_file;
    bool may_trace_all; // then exec grants privileges as usual
};

// Of the program that `pid` has just exec'd.
unsigned traits_of(struct arena *arena, struct traits_cache *cache, int pid);

// How many stops at system calls to spend on such a program as it starts.
unsigned traits_start_stops(unsigned traits);

// The traits anew, when `fd` is about to be closed, as the loader does with a library it has
// mapped.
unsigned traits_at_close(struct arena *arena, struct traits_cache *cache, unsigned traits, int tid,
                         int fd);

// Differs between files, and between versions of one.
uint64_t traits_file_key(const struct stat *file);

// The names of the symbols and libraries that a program is linked to, even without sections.
struct bytes elf_dynamic_names(const struct elf *elf);

// Whether one of the names in such a table ends so.
bool has_name_ending(struct bytes names, const char *ending);
