#include "engine/base/text.h"
#include "tool/commands/compare/differences.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

#include <ctype.h>

// One file, as one side saw it over its tries.
struct sighting {
    const struct seen_file *file;
    uint64_t identity;
    size_t tries;
    bool is_unsteady; // the tries themselves build it, differently each time
};

struct side_files {
    size_t index;
    const struct side *side;
    VECTOR(struct sighting *) sightings;
    struct map by_identity;
    struct map versions, version_shapes; // in its files that not every side has
};

// Files that play one part on the different sides.
struct role {
    const char *name;
    bool is_program;
    const struct sighting *players[MOST_SIDES];
};

struct matching {
    struct arena *arena;
    VECTOR(struct side_files) sides; // those that were observed
    VECTOR(struct role) roles;
};

static uint64_t identity_of(const struct seen_file *file)
{
    if (file->build_id)
        return hash_text(HASH_START, file->build_id);
    return file->content_hash ? file->content_hash : hash_text(HASH_START, file->path);
}

static void mark_unsteady(struct side_files *files)
{
    vector_for_each (sighting, &files->sightings) {
        if ((*sighting)->tries > 1)
            continue;
        (*sighting)->is_unsteady = files->side->observed_passes > 1;
        vector_for_each (other, &files->sightings)
            (*sighting)->is_unsteady |=
                other != sighting && text_equal((*other)->file->path, (*sighting)->file->path);
    }
}

static struct side_files gather(struct arena *arena, const struct side *side, size_t index)
{
    struct side_files files = {.index = index, .side = side};
    vector_for_each (observation, &side->observations) {
        vector_for_each (file, &(*observation)->files) {
            uint64_t identity = identity_of(file);
            struct sighting *sighting = map_get(&files.by_identity, identity);
            if (!sighting) {
                sighting = must(arena_new(arena, struct sighting));
                *sighting = (struct sighting){.file = file, .identity = identity};
                must(map_put(arena, &files.by_identity, identity, sighting));
                must_push(arena, &files.sightings, sighting);
            }
            sighting->tries++;
        }
    }
    mark_unsteady(&files);
    return files;
}

static bool every_side_has(const struct matching *matching, uint64_t identity)
{
    vector_for_each (files, &matching->sides)
        if (!map_get(&files->by_identity, identity))
            return false;
    return true;
}

// "libLLVM" of libLLVM-8.so.1, and "python" of python3.11.
static const char *name_without_version(struct arena *arena, const char *path)
{
    const char *name = path_base_name(path), *suffix = strstr(name, ".so");
    size_t length = suffix ? (size_t)(suffix - name) : strlen(name);
    while (length > 1 &&
           (isdigit((unsigned char)name[length - 1]) || strchr("._-", name[length - 1])))
        length--;
    return must(arena_strndup(arena, name, length));
}

static void cast(struct matching *matching, size_t side, const struct sighting *sighting)
{
    struct role fresh = {.name = name_without_version(matching->arena, sighting->file->path),
                         .is_program = sighting->file->is_program};
    vector_for_each (role, &matching->roles) {
        if (!role->players[side] && role->is_program == fresh.is_program &&
            text_equal(role->name, fresh.name)) {
            role->players[side] = sighting;
            return;
        }
    }
    fresh.players[side] = sighting;
    must_push(matching->arena, &matching->roles, fresh);
}

static void cast_side(struct matching *matching, struct side_files *files)
{
    struct arena *arena = matching->arena;
    vector_for_each (sighting, &files->sightings) {
        if (every_side_has(matching, (*sighting)->identity))
            continue;
        cast(matching, files->index, *sighting);
        vector_for_each (version, &(*sighting)->file->versions) {
            must(map_put(arena, &files->versions, hash_text(HASH_START, *version), files));
            must(map_put(arena, &files->version_shapes, output_line_shape(*version), files));
        }
    }
}

// How many sides have a steady file in the role.
static size_t players_of(const struct role *role)
{
    size_t count = 0;
    for (size_t side = 0; side < MOST_SIDES; side++)
        count += role->players[side] && !role->players[side]->is_unsteady;
    return count;
}

static bool is_unmatched_program(const struct matching *matching, const struct role *role)
{
    return role->is_program && players_of(role) > 0 && players_of(role) < matching->sides.count;
}

// ./old against ./new: where no side is left with two programs, those that are left match.
static void match_leftover_programs(struct matching *matching)
{
    struct role merged = {.is_program = true};
    vector_for_each (role, &matching->roles) {
        for (size_t side = 0; side < MOST_SIDES && is_unmatched_program(matching, role); side++) {
            if (role->players[side] && merged.players[side])
                return;
            if (role->players[side])
                merged.players[side] = role->players[side];
        }
    }
    vector_for_each (role, &matching->roles)
        if (is_unmatched_program(matching, role))
            *role = (struct role){0};
    must_push(matching->arena, &matching->roles, merged);
}

static bool has_frame_in(const struct report_process *process, const struct seen_file *file)
{
    if (process->threads.count == 0)
        return false;
    vector_for_each (frame, &process->threads.items[0].frames) {
        const struct report_module *module = report_frame_module(process, frame);
        if (!module)
            continue;
        if (module->build_id && file->build_id ? text_equal(module->build_id, file->build_id)
                                               : text_equal(module->path, file->path))
            return true;
    }
    return false;
}

static bool is_on_crashing_stack(const struct tally *tally, const struct seen_file *file)
{
    for (size_t i = 0; i < tally->crash_groups; i++) {
        const struct try_outcome *example = tally->groups.items[i]->example;
        const struct report *report = example ? example->report : NULL;
        if (report && report->processes.count > 0 && has_frame_in(report->processes.items[0], file))
            return true;
    }
    return false;
}

enum { COUNTERPART_BONUS = 3, BEST_SCORE = 9 };

// 0 for a string that every side has. One that another side has with other numbers counts more.
static int version_score(const struct matching *matching, const char *version)
{
    bool is_everywhere = true, has_counterpart = false;
    vector_for_each (files, &matching->sides) {
        bool has_it = map_get(&files->versions, hash_text(HASH_START, version));
        is_everywhere &= has_it;
        has_counterpart |= !has_it && map_get(&files->version_shapes, output_line_shape(version));
    }
    int score = version_likeness(version) + COUNTERPART_BONUS * has_counterpart;
    return is_everywhere ? 0 : (int)min_u64((uint64_t)score, BEST_SCORE);
}

static struct difference_part part_of(const struct matching *matching,
                                      const struct side_files *files, const struct role *role)
{
    struct difference_part part = {.side = files->index};
    if (!role->players[part.side])
        return part;
    part.file = role->players[part.side]->file;
    part.on_crashing_stack = is_on_crashing_stack(&files->side->tally, part.file);
    for (int score = BEST_SCORE; score > 0; score--)
        vector_for_each (version, &part.file->versions)
            if (version_score(matching, *version) == score)
                must_push(matching->arena, &part.texts, *version);
    return part;
}

// The files' own name if they share it, or else the first one's.
static const char *name_of(const struct difference *difference, const struct role *role)
{
    const char *first = NULL;
    vector_for_each (part, &difference->parts) {
        const char *name = part->file ? path_base_name(part->file->path) : first;
        first = first ? first : name;
        if (role->name && name && !text_equal(name, first))
            return role->name;
    }
    return first;
}

void differences_add_files(struct differences *out, struct arena *arena, const struct side *sides,
                           size_t count)
{
    struct matching matching = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        if (sides[i].observations.count > 0)
            must_push(arena, &matching.sides, gather(arena, &sides[i], i));
    vector_for_each (files, &matching.sides)
        cast_side(&matching, files);
    match_leftover_programs(&matching);

    vector_for_each (role, &matching.roles) {
        if (players_of(role) == 0)
            continue;
        struct difference difference = {role->is_program ? DIFFERENT_PROGRAM : DIFFERENT_LIBRARY};
        vector_for_each (files, &matching.sides)
            must_push(arena, &difference.parts, part_of(&matching, files, role));
        difference.name = name_of(&difference, role);
        must_push(arena, &out->list, difference);
    }
}
