#include "engine/base/text.h"
#include "tool/commands/compare/differences.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

#include <ctype.h>

// One file, as one side saw it over its tries.
struct file_use {
    const struct seen_file *file;
    uint64_t identity;
    size_t tries;
    bool is_unsteady; // the tries themselves build it, differently each time
};

struct side_files {
    size_t index;
    const struct side *side;
    VECTOR(struct file_use *) uses;
    struct map by_identity;
    struct map versions, version_shapes; // in its files that not every side has
};

// Files that play one part on the different sides.
struct file_role {
    const char *name;
    bool is_program;
    const struct file_use *files[MOST_SIDES];
};

struct matching {
    struct arena *arena;
    VECTOR(struct side_files) sides; // those that were observed
    VECTOR(struct file_role) roles;
};

static void mark_unsteady(struct side_files *files)
{
    vector_for_each (use, &files->uses) {
        if ((*use)->tries > 1)
            continue;
        (*use)->is_unsteady = files->side->observed_passes > 1;
        vector_for_each (other, &files->uses)
            (*use)->is_unsteady |=
                other != use && text_equal((*other)->file->path, (*use)->file->path);
    }
}

static struct side_files gather(struct arena *arena, const struct side *side, size_t index)
{
    struct side_files files = {.index = index, .side = side};
    vector_for_each (observation, &side->observations) {
        vector_for_each (file, &(*observation)->files) {
            uint64_t identity = seen_file_identity(file) ?: hash_text(HASH_START, file->path);
            struct file_use *use = map_get(&files.by_identity, identity);
            if (!use) {
                use = must(arena_new(arena, struct file_use));
                *use = (struct file_use){.file = file, .identity = identity};
                must(map_put(arena, &files.by_identity, identity, use));
                must_push(arena, &files.uses, use);
            }
            use->tries++;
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

static void assign_role(struct matching *matching, size_t side, const struct file_use *use)
{
    struct file_role fresh = {.name = name_without_version(matching->arena, use->file->path),
                              .is_program = use->file->is_program};
    vector_for_each (role, &matching->roles) {
        if (!role->files[side] && role->is_program == fresh.is_program &&
            text_equal(role->name, fresh.name)) {
            role->files[side] = use;
            return;
        }
    }
    fresh.files[side] = use;
    must_push(matching->arena, &matching->roles, fresh);
}

static void assign_roles(struct matching *matching, struct side_files *files)
{
    struct arena *arena = matching->arena;
    vector_for_each (use, &files->uses) {
        if (every_side_has(matching, (*use)->identity))
            continue;
        assign_role(matching, files->index, *use);
        vector_for_each (version, &(*use)->file->versions) {
            must(map_put(arena, &files->versions, hash_text(HASH_START, *version), files));
            must(map_put(arena, &files->version_shapes, output_line_shape(*version), files));
        }
    }
}

// How many sides have a steady file in the role.
static size_t steady_files_in(const struct file_role *role)
{
    size_t count = 0;
    for (size_t side = 0; side < MOST_SIDES; side++)
        count += role->files[side] && !role->files[side]->is_unsteady;
    return count;
}

static bool is_unmatched_program(const struct matching *matching, const struct file_role *role)
{
    return role->is_program && steady_files_in(role) > 0 &&
           steady_files_in(role) < matching->sides.count;
}

// ./old against ./new: where no side is left with two programs, those that are left match.
static void match_leftover_programs(struct matching *matching)
{
    struct file_role merged = {.is_program = true};
    vector_for_each (role, &matching->roles) {
        for (size_t side = 0; side < MOST_SIDES && is_unmatched_program(matching, role); side++) {
            if (role->files[side] && merged.files[side])
                return;
            if (role->files[side])
                merged.files[side] = role->files[side];
        }
    }
    vector_for_each (role, &matching->roles)
        if (is_unmatched_program(matching, role))
            *role = (struct file_role){0};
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
    vector_for_each (group, &tally->groups) {
        const struct report *report = (*group)->report;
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
                                      const struct side_files *files, const struct file_role *role)
{
    struct difference_part part = {.side = files->index};
    if (!role->files[part.side])
        return part;
    const struct seen_file *file = role->files[part.side]->file;
    part.path = file->path;
    part.build_id = file->build_id;
    part.on_crashing_stack = is_on_crashing_stack(&files->side->tally, file);
    for (int score = BEST_SCORE; score > 0; score--)
        vector_for_each (version, &file->versions)
            if (version_score(matching, *version) == score)
                must_push(matching->arena, &part.versions, *version);
    return part;
}

// The files' own name if they share it, or else the first one's.
static const char *name_of(const struct difference *difference, const struct file_role *role)
{
    const char *first = NULL;
    vector_for_each (part, &difference->parts) {
        const char *name = part->path ? path_base_name(part->path) : first;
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
        assign_roles(&matching, files);
    match_leftover_programs(&matching);

    vector_for_each (role, &matching.roles) {
        if (steady_files_in(role) == 0)
            continue;
        struct difference difference = {.kind = role->is_program ? DIFFERENT_PROGRAM
                                                                 : DIFFERENT_LIBRARY};
        vector_for_each (files, &matching.sides)
            must_push(arena, &difference.parts, part_of(&matching, files, role));
        vector_for_each (part, &difference.parts)
            difference.on_crashing_stack |= part->on_crashing_stack;
        difference.name = name_of(&difference, role);
        must_push(arena, &out->list, difference);
    }
}
