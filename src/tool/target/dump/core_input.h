/* core_input.h: from a core as it was stored to a plain file that can be read at any offset.
 *
 * A plain core on disk is used where it lies. One that is compressed, piped, or inside an apport
 * report or a bundle is streamed into an unlinked sparse file, so it is never whole in memory. */
#pragma once

#include "engine/base/arena.h"
#include "engine/base/error.h"

struct core_input {
    int fd;                       // the caller's to close; its contents begin with ELF's magic
    const char *name;             // for messages
    int64_t time;                 // when it was written, or 0
    const struct message *damage; // why the contents stop early, or NULL
    struct bundle *bundle;        // that it came in, or NULL; the caller's to close
    // Not 0 if `fd` has only the headers and notes, and the rest is read from the process itself.
    uint64_t whole_size;
    int process_memory;
};

// The path "-" is standard input.
bool core_input_open(struct arena *arena, const char *path, struct core_input *out,
                     struct error *err);

// Takes the headers and notes of the core that the kernel is writing to a pipe. The kernel then
// waits, so the process's `memory` can be read in place. With -1 for that, or if too little is left
// to hold the kernel back, it takes the whole core.
bool core_input_from_kernel(int pipe, int memory, struct core_input *out, struct error *err);

// Whether a regular file holds a core, however stored; or a bundle. They unpack only the first
// bytes.
bool core_input_is_core(const char *path);
bool core_input_is_bundle(const char *path);

// Whether standard input is a file or a pipe with something in it. An empty pipe gets two seconds,
// since it may be a slow writer's or just the one that a script or a CI job was started with.
bool core_input_is_on_stdin(void);
