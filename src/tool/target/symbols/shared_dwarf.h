/* shared_dwarf.h: one file's debug info, read by several threads at once.
 *
 * Each thread gets a view with its own memory. The sections are inflated once for all of them. */
#pragma once

#include "engine/dwarf/dwarf.h"

#include <pthread.h>

enum { SHARED_FILES = 3 }; // the file itself, dwz's supplement and the .dwp package

struct shared_dwarf {
    struct dwarf *dwarf;
    pthread_mutex_t lock; // guards the dwarf and its arena
    struct dwarf_files files;
    struct section_lock {
        struct content_lock content_lock;
        pthread_mutex_t mutex;
    } section_locks[SHARED_FILES][DEBUG_SECTION_COUNT];
};

void shared_dwarf_begin(struct shared_dwarf *shared, struct dwarf *dwarf);
void shared_dwarf_end(struct shared_dwarf *shared);

struct dwarf *shared_dwarf_open_view(struct shared_dwarf *shared, struct arena *arena);
// Passes on the damage and the missing files that the view met.
void shared_dwarf_close_view(struct shared_dwarf *shared, const struct dwarf *view);
