#include "tool/control/pause/places.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/dwarf/line_program.h"
#include "engine/module/names.h"
#include "tool/explain/source_file.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

// A program can claim any file for its source, so the hash is too short to give a line away.
enum { TEXT_HASH_RANGE = 0xffff };

static const char *base_name_of(const char *path)
{
    return path ? path_base_name(path) : NULL;
}

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// 0 if the line cannot be read, or was edited after the build. White space does not count.
static uint64_t hash_of_line(const struct code_file *code, const char *path, unsigned number)
{
    SCRATCH_ARENA(scratch);
    struct bytes line;
    struct stat status;
    bool is_as_built = text_starts_with(path, "/") && stat(path, &status) == 0 &&
                       seconds_of(status.st_mtim) <= seconds_of(code->modified);
    int fd = is_as_built ? file_open(NULL, path, NULL) : -1;
    struct source_file *file =
        fd < 0 ? NULL : source_file_read(&scratch, fd, NULL, path, &(struct report_frame){0});
    if (!file || !source_line_at(file, number, &line))
        return 0;
    uint64_t hash = HASH_START;
    for (size_t i = 0; i < line.size; i++)
        if (!isspace(line.data[i]))
            hash = hash_bytes(hash, &line.data[i], 1);
    return 1 + hash % TEXT_HASH_RANGE;
}

static unsigned first_line_of(const struct source_call *call)
{
    uint64_t line = 0;
    if (call->scope_count)
        attribute_constant(die_inherited(call->scopes[0], DW_AT_decl_line), &line);
    return (unsigned)line;
}

// The call at the site that is of the place's function; or NULL.
static const struct source_call *call_named(const struct code_site *site,
                                            const struct recipe_place *place)
{
    const struct place *there = must(module_place(site->function->file->module, site->offset));
    vector_for_each (call, &there->calls)
        if (text_equal(call->function, place->function) &&
            (!place->line || text_equal(base_name_of(call->position.file), place->file)))
            return call;
    return NULL;
}

enum likeness { SAME_CALLEE, SAME_KIND, OFF_THE_STACK, ANY_SITE, LIKENESS_COUNT };

static code_sites sites_like(struct site_function *function, const struct recipe_place *place,
                             unsigned line, enum likeness likeness)
{
    code_sites found = {0};
    vector_for_each (site, &function->sites) {
        bool same_callee = place->callee ? text_equal(site->callee, place->callee) : !site->callee;
        if ((site->is_on_stack && likeness < ANY_SITE) ||
            (site->does != place->does && likeness < OFF_THE_STACK) ||
            (!same_callee && likeness < SAME_KIND))
            continue;
        const struct source_call *call = call_named(site, place);
        if (call && (!place->line || call->position.line == line))
            must_push(function->file->arena, &found, site);
    }
    return found;
}

static const char *copy_of(struct arena *arena, const char *text)
{
    return text && *text ? must(arena_strdup(arena, text)) : NULL;
}

struct recipe_place place_of_site(struct arena *arena, const struct code_site *site)
{
    struct code_file *file = site->function->file;
    const struct place *there = must(module_place(file->module, site->offset));
    const struct source_call *call =
        place_own_call(there) ?: &there->calls.items[there->calls.count - 1];
    struct recipe_place place = {
        .module = copy_of(arena, file->name.module),
        .is_in_program = file->name.is_in_program,
        .build = copy_of(arena, file->name.build),
        .offset = site->offset,
        .symbol = copy_of(arena, code_function_symbol(site->function)),
        .function = copy_of(arena, call->function),
        .does = site->does,
        .callee = copy_of(arena, site->callee),
    };
    if (site->does == SITE_ENTRY)
        return place;
    if (call->position.file && call->position.line) {
        place.file = copy_of(arena, path_base_name(call->position.file));
        place.line = call->position.line;
        place.function_line = first_line_of(call);
        place.text = hash_of_line(site->function->file, call->position.file, place.line);
    }
    code_sites alike = sites_like(site->function, &place, place.line, SAME_CALLEE);
    for (size_t i = 0; i < alike.count; i++) {
        if (alike.items[i] == site) {
            place.index = (unsigned)i + 1;
            place.count = (unsigned)alike.count;
        }
    }
    return place;
}

bool place_may_be_in(const struct recipe_place *place, const struct observed_module *module)
{
    const char *name = path_base_name(module->path);
    if (!place->module || place->is_in_program != module->is_program)
        return false;
    if (module->is_program)
        return text_equal(name, place->module) ||
               code_owner_of((struct code_names){.module = module->path}) == OWNER_USER;
    const char *suffix = strstr(place->module, ".so"); // its version may have changed
    return suffix ? strncmp(name, place->module, (size_t)(suffix - place->module) + 3) == 0
                  : text_equal(name, place->module);
}

typedef VECTOR(struct site_function *) code_functions;

static void add_function(struct code_file *file, uint64_t offset, struct map *seen,
                         code_functions *out)
{
    struct site_function *function = code_function_at(file, offset);
    if (!function || map_get(seen, function->start))
        return;
    must(map_put(file->arena, seen, function->start, function));
    must_push(file->arena, out, function);
}

static void add_functions_of_unit(struct code_file *file, struct dwarf_unit *unit,
                                  const char *source, struct map *seen, code_functions *out)
{
    struct line_program program = line_program_start(unit);
    uint32_t last_file = UINT32_MAX;
    for (bool is_wanted = false; line_program_next(&program); last_file = program.row.file) {
        if (program.row.file != last_file)
            is_wanted = text_equal(base_name_of(dwarf_file_path(unit, program.row.file)), source);
        if (is_wanted)
            add_function(file, program.row.address + file->module->debug_bias, seen, out);
    }
}

// The place's own, and those into which it may have been inlined. To read every unit is slow, so
// that is only for a symbol that has gone.
static code_functions functions_for(struct code_file *file, const struct recipe_place *place)
{
    code_functions functions = {0};
    struct map seen = {0};
    struct symbol symbol;
    struct dwarf *dwarf = place->line ? module_dwarf(file->module) : NULL;
    struct dwarf_unit *unit = NULL;
    const char *name = place->symbol ?: place->function;
    if (name && module_symbol_named(file->module, name, &symbol)) {
        add_function(file, symbol.address, &seen, &functions);
        if (dwarf && dwarf_units_for(dwarf, symbol.address - file->module->debug_bias, &unit, 1)) {
            add_functions_of_unit(file, unit, place->file, &seen, &functions);
            return functions;
        }
    }
    while (dwarf && (unit = dwarf_next_unit(dwarf, unit)))
        add_functions_of_unit(file, unit, place->file, &seen, &functions);
    return functions;
}

// Where the place's line is now, or 0.
static unsigned line_now(const code_functions *functions, const struct recipe_place *place)
{
    unsigned best = 0, last = 0;
    long least = LONG_MAX;
    vector_for_each (function, functions) {
        vector_for_each (site, &code_function_decode(*function)->sites) {
            const struct source_call *call = call_named(site, place);
            if (!call || call->position.line == last)
                continue;
            last = call->position.line;
            long moved =
                place->function_line ? (long)first_line_of(call) - place->function_line : 0;
            long distance = labs((long)last - (place->line + moved));
            uint64_t text =
                place->text ? hash_of_line(site->function->file, call->position.file, last) : 0;
            if ((text ? text == place->text : distance == 0) && distance < least) {
                least = distance;
                best = last;
            }
        }
    }
    return best;
}

static code_sites sites_in_other_build(struct code_file *file, const struct recipe_place *place)
{
    code_sites found = {0};
    code_functions functions = functions_for(file, place);
    if (place->does == SITE_ENTRY) {
        if (functions.count)
            must_push(file->arena, &found, &functions.items[0]->entry);
        return found;
    }
    unsigned line = place->line ? line_now(&functions, place) : 0;
    if (place->line && !line)
        return found;
    for (int likeness = 0; likeness < (line ? LIKENESS_COUNT : 1) && !found.count; likeness++) {
        vector_for_each (function, &functions) {
            code_sites alike = sites_like(code_function_decode(*function), place, line, likeness);
            bool is_unchanged = likeness == SAME_CALLEE && alike.count == place->count;
            for (size_t i = 0; i < alike.count; i++)
                if (is_unchanged ? i + 1 == place->index : line != 0)
                    must_push(file->arena, &found, alike.items[i]);
        }
    }
    return found;
}

code_sites sites_of_place(struct code_file *file, const struct recipe_place *place)
{
    if (!text_equal(place->build, file->name.build))
        return place->function || place->symbol ? sites_in_other_build(file, place)
                                                : (code_sites){0};
    code_sites found = {0};
    struct site_function *function = code_function_at(file, place->offset);
    struct code_site *site = function && place->does == SITE_ENTRY
                                 ? &function->entry
                                 : code_site_at(file, place->offset);
    if (site && site->offset == place->offset)
        must_push(file->arena, &found, site);
    return found;
}
