#include "tool/target/symbols/shared_dwarf.h"

#include "tool/support/must.h"

static void acquire(struct content_lock *self)
{
    pthread_mutex_lock(&CONTAINER_OF(self, struct section_lock, content_lock)->mutex);
}

static void release(struct content_lock *self)
{
    pthread_mutex_unlock(&CONTAINER_OF(self, struct section_lock, content_lock)->mutex);
}

static const struct elf *open_split(struct dwarf_files *self, const char *folder, const char *name)
{
    struct shared_dwarf *shared = CONTAINER_OF(self, struct shared_dwarf, files);
    struct dwarf_files *files = shared->dwarf->files;
    pthread_mutex_lock(&shared->lock);
    const struct elf *elf = files->open_split(files, folder, name);
    pthread_mutex_unlock(&shared->lock);
    return elf;
}

static void set_locks(struct shared_dwarf *shared, bool locked)
{
    struct dwarf *dwarf = shared->dwarf;
    struct dwarf *files[SHARED_FILES] = {dwarf, dwarf_supplement(dwarf), dwarf_package(dwarf)};
    for (size_t file = 0; file < SHARED_FILES; file++) {
        for (size_t i = 0; files[file] && i < DEBUG_SECTION_COUNT; i++) {
            struct section_lock *lock = &shared->section_locks[file][i];
            *lock = (struct section_lock){{acquire, release}, PTHREAD_MUTEX_INITIALIZER};
            content_share(&files[file]->sections[i], locked ? &lock->content_lock : NULL);
        }
    }
}

void shared_dwarf_begin(struct shared_dwarf *shared, struct dwarf *dwarf)
{
    *shared = (struct shared_dwarf){
        .dwarf = dwarf, .lock = PTHREAD_MUTEX_INITIALIZER, .files = {.open_split = open_split}};
    set_locks(shared, true);
}

void shared_dwarf_end(struct shared_dwarf *shared)
{
    set_locks(shared, false);
}

struct dwarf *shared_dwarf_open_view(struct shared_dwarf *shared, struct arena *arena)
{
    return must(dwarf_view(arena, shared->dwarf, &shared->files));
}

void shared_dwarf_close_view(struct shared_dwarf *shared, const struct dwarf *view)
{
    struct dwarf *dwarf = shared->dwarf;
    const struct dwarf *files[SHARED_FILES] = {view, view->supplement, view->package};
    pthread_mutex_lock(&shared->lock);
    for (size_t i = 0; i < SHARED_FILES; i++)
        if (files[i] && files[i]->damage)
            dwarf_damaged(dwarf, files[i]->damage);
    if (view->missing_file && !dwarf->missing_file)
        dwarf->missing_file = arena_strdup(dwarf->arena, view->missing_file);
    pthread_mutex_unlock(&shared->lock);
}
