#include "tool/trial/builds.h"

#include "engine/base/text.h"
#include "tool/format/load.h"
#include "tool/support/must.h"

#include <time.h>
#include <unistd.h>

// Each try may make its programs under new names.
enum { MOST_KNOWN = 100000, MOST_MADE = 500, TICK_NAP_US = 250 };

struct known_build {
    const char *path, *soname;
    uint64_t scope; // a hash of the side, the node and the image
    uint64_t identity;
    bool is_here;    // this machine has the same file at that path
    bool is_made;    // some try wrote it
    bool is_settled; // it was there before a try, or two tries made the same
    bool varies;

    bool has_namesake, is_unsaved;
    bool has_moved;  // another try made the same at another path
    size_t last_try; // counting from 1 in this invocation; 0 if only the journal knows it
};

struct builds_record {
    VECTOR(struct known_build) files;
};

// clang-format off
#define R struct known_build
static const struct shape build_shape = SHAPE(NULL, R,
    {"path", AT(R, path)},
    {"soname", AT(R, soname)},
    {"scope", AS(R, scope, FIELD_ADDRESS)},
    {"identity", AS(R, identity, FIELD_ADDRESS)},
    {"here", AT(R, is_here)},
    {"made", AT(R, is_made)},
    {"settled", AT(R, is_settled)},
    {"varies", AT(R, varies)});

static const struct shape record_shape = SHAPE(NULL, struct builds_record,
    {"files", OBJECTS(struct builds_record, files, build_shape)});
// clang-format on

uint64_t builds_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return timespec_nanoseconds(now);
}

void builds_await_tick(void)
{
    for (uint64_t start = builds_clock(); builds_clock() == start;)
        usleep(TICK_NAP_US);
}

// Every version of a library has one name: libf.so.2 and libf-1.1.so are both "libf".
static uint64_t name_key(const struct known_build *build)
{
    const char *name = build->soname ?: path_base_name(build->path), *end = strstr(name, ".so");
    if (!end)
        return hash_text(build->scope, name);
    const char *dash = memrchr(name, '-', (size_t)(end - name));
    if (dash && dash + 1 + strspn(dash + 1, "0123456789.") > end)
        end = dash;
    return hash_bytes(build->scope + 1, name, (size_t)(end - name));
}

// The first file that a try made with the same contents, at whatever path.
static struct known_build *first_made(const struct builds *builds, const struct known_build *build)
{
    return map_get(&builds->made_by_identity, build->scope ^ build->identity);
}

static struct known_build *find(const struct builds *builds, const struct known_build *build)
{
    return map_get(&builds->by_key, hash_text(build->scope, build->path));
}

static struct known_build *insert(struct builds *builds, struct known_build build)
{
    struct arena *arena = builds->arena;
    build.path = must(arena_strdup(arena, build.path));
    build.soname = build.soname ? must(arena_strdup(arena, build.soname)) : NULL;
    struct known_build *known = must(arena_copy(arena, &build, sizeof build));
    must_push(arena, &builds->all, known);
    must(map_put(arena, &builds->by_key, hash_text(build.scope, build.path), known));
    if (build.is_here)
        must(map_put(arena, &builds->here_by_path, hash_text(HASH_START, build.path), known));
    struct known_build *namesake = map_get(&builds->by_name, name_key(known));
    if (namesake)
        namesake->has_namesake |= namesake->identity != build.identity;
    else
        must(map_put(arena, &builds->by_name, name_key(known), known));
    if (build.is_made && !first_made(builds, known))
        must(map_put(arena, &builds->made_by_identity, build.scope ^ build.identity, known));
    builds->made_count += build.is_made;
    return known;
}

static bool has_changed_here(const struct known_build *known)
{
    return known && known->is_here && !known->is_made && !known->varies &&
           file_identity(known->path) != known->identity;
}

static void note_news(struct builds *builds, struct known_build *known)
{
    builds->has_news = known->is_unsaved = true;
}

// Whether the journal's tries all ran one build of it, and no try has run that since.
static bool is_awaited(const struct known_build *known)
{
    return known->last_try == 0 && known->is_settled && !known->varies;
}

static bool contradicts(const struct builds *builds, const struct known_build *seen)
{
    const struct known_build *known = find(builds, seen);
    if (known)
        return known->identity != seen->identity && !known->varies &&
               (is_awaited(known) || (!seen->is_made && known->is_settled));
    // Another PATH, a link that leads elsewhere or `go run` brings a new build under a new path.
    const struct known_build *namesake = map_get(&builds->by_name, name_key(seen));
    if (namesake && is_awaited(namesake) && !namesake->has_namesake &&
        namesake->identity != seen->identity)
        return true;
    // A node that is new to the job may be the first to run a new build.
    const struct known_build *here =
        map_get(&builds->here_by_path, hash_text(HASH_START, seen->path));
    return !seen->is_made && here && here->identity != seen->identity && has_changed_here(here);
}

// Whether a file that is new in path and contents stands where earlier tries made another.
static bool replaces_made(const struct builds *builds, const struct known_build *seen)
{
    if (!seen->is_made || first_made(builds, seen))
        return false;
    vector_for_each (each, &builds->all) {
        const struct known_build *known = *each;
        if (known->scope == seen->scope && known->last_try != seen->last_try && !known->varies &&
            (known->is_settled || builds->resumes_one_try) &&
            (known->has_moved || known->last_try == 0) && first_made(builds, known) == known)
            return true;
    }
    return false;
}

// True if it differs from what earlier tries agreed on.
static bool learn(struct builds *builds, struct known_build seen)
{
    struct known_build *known = find(builds, &seen);
    if (!known) {
        bool replaces = replaces_made(builds, &seen);
        seen.is_here = !seen.is_made && file_identity(seen.path) == seen.identity;
        if (builds->all.count < MOST_KNOWN && (!seen.is_made || builds->made_count < MOST_MADE))
            note_news(builds, insert(builds, seen));
        return replaces;
    }
    if (known->varies)
        return false;
    if (known->identity != seen.identity) {
        known->varies = true;
        known->is_settled |= !seen.is_made || known->last_try == 0;
        note_news(builds, known);
        return known->is_settled;
    }
    if (!known->is_settled || (seen.is_made && !known->is_made))
        note_news(builds, known);
    known->is_settled = true;
    known->is_made |= seen.is_made;
    return false;
}

static void add_sightings(struct builds *builds, const seen_files *files,
                          const struct try_builds *ran, size_t number)
{
    uint64_t scope = hash_text(HASH_START + ran->side, ran->node ? ran->node : "");
    vector_for_each (file, files) {
        struct known_build seen = {
            .path = file->path,
            .soname = file->soname,
            .scope = hash_text(scope + 1, file->image ? file->image : ""),
            .identity = seen_file_identity(file),
            .is_made = file->changed >= ran->began,
            .is_settled = file->changed < ran->began,
            .last_try = number,
        };
        if (seen.identity)
            must_push(builds->arena, &builds->sightings, seen);
    }
}

struct build_news builds_add(struct builds *builds, const struct try_builds *ran)
{
    builds->sightings.count = 0;
    size_t number = ++builds->tries;
    add_sightings(builds, &ran->observation->named, ran, number);
    add_sightings(builds, &ran->observation->files, ran, number);
    vector_for_each (seen, &builds->sightings) {
        struct known_build *known = find(builds, seen);
        if (known && known->identity == seen->identity)
            known->last_try = number;
        struct known_build *twin = !known && seen->is_made ? first_made(builds, seen) : NULL;
        if (twin && !twin->is_settled)
            note_news(builds, twin);
        if (twin) {
            twin->last_try = number;
            twin->is_settled = twin->has_moved = true;
        }
    }
    vector_for_each (seen, &builds->sightings)
        if (contradicts(builds, seen))
            return (struct build_news){.changed = seen->path};
    struct build_news news = {0};
    vector_for_each (seen, &builds->sightings)
        if (learn(builds, *seen))
            news.varied = seen->path;
    return news;
}

const char *builds_find_change(const struct builds *builds)
{
    vector_for_each (known, &builds->all)
        if (has_changed_here(*known))
            return (*known)->path;
    return NULL;
}

bool builds_include(const struct builds *builds, const char *path)
{
    return map_get(&builds->here_by_path, hash_text(HASH_START, path)) != NULL;
}

void builds_draft(const struct builds *builds, struct journal *journal)
{
    SCRATCH_ARENA(scratch);
    struct builds_record record = {0};
    vector_for_each (known, &builds->all)
        if ((*known)->is_unsaved)
            must_push(&scratch, &record.files, **known);
    fields_put_members(journal_begin(journal, BUILDS_RECORD), &record_shape, &record);
}

void builds_note_saved(struct builds *builds)
{
    vector_for_each (known, &builds->all)
        (*known)->is_unsaved = false;
    builds->has_news = false;
}

const char *builds_load(struct builds *builds, const json_t *record)
{
    const char *varied = NULL;
    SCRATCH_ARENA(scratch);
    const struct builds_record *loaded = fields_load(&scratch, &record_shape, record);
    vector_for_each (saved, &loaded->files) {
        if (!saved->path)
            continue;
        struct known_build *known = find(builds, saved) ?: insert(builds, *saved);
        known->is_made = saved->is_made;
        known->is_settled = saved->is_settled;
        known->varies = saved->varies;
        varied = known->varies && known->is_settled ? known->path : varied;
    }
    return varied;
}
