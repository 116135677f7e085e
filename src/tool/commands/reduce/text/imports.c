#include "tool/commands/reduce/text/imports.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

// Routes take memory in the square of the files.
enum { MAX_ROUTED_FILES = 4000, MAX_NAMESAKES = 256 };

struct namesake {
    uint32_t file;
    struct namesake *next;
};

struct import_finder {
    struct arena *arena;
    const struct outline *outline;
    struct map files_by_name;
};

static struct bytes last_component(struct bytes path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    return slash ? bytes_clip(path, slash + 1 - path.data, SIZE_MAX) : path;
}

static struct bytes stem(struct bytes name)
{
    const uint8_t *dot = name.size ? memchr(name.data, '.', name.size) : NULL;
    return dot ? (struct bytes){name.data, dot - name.data} : name;
}

struct bytes module_name(const char *path)
{
    struct bytes name = stem(bytes_of_text(path_base_name(path)));
    int folder = path_folder_length(path);
    if (folder > 0 && word_is_in(name, " index __init__ mod init "))
        return last_component((struct bytes){(const uint8_t *)path, folder - 1});
    return name;
}

static uint64_t name_key(struct bytes name)
{
    return hash_bytes(HASH_START, name.data, name.size);
}

static void index_file(struct import_finder *finder, struct bytes name, uint32_t file)
{
    struct namesake *entry = must(arena_new(finder->arena, struct namesake));
    *entry = (struct namesake){file, map_get(&finder->files_by_name, name_key(name))};
    must(map_put(finder->arena, &finder->files_by_name, name_key(name), entry));
}

// Of files with one name, the likeliest has the folders and extension that the import spells, and
// lies nearest to the importer.
static long likeness(const struct tree_file *importer, struct bytes spelled,
                     const struct tree_file *file)
{
    long score = language_of(importer) == language_of(file) ? 2000 : 0;
    struct bytes path = bytes_of_text(file->path), word, part;
    for (size_t i = 0; next_plain_word(spelled, &i, &word);)
        for (size_t j = 0; next_plain_word(path, &j, &part);)
            if (bytes_equal(word, part)) {
                score += 1000;
                break;
            }
    for (size_t i = 0; importer->path[i] && importer->path[i] == file->path[i]; i++)
        score += file->path[i] == '/' ? 100 : 0;
    return score - (long)path.size;
}

static uint32_t find_file(struct import_finder *finder, uint32_t importer, struct bytes spelled,
                          struct bytes name)
{
    const struct tree_file *files = finder->outline->tree->items;
    uint32_t best = NONE, seen = 0;
    long best_score = 0;
    for (const struct namesake *entry = map_get(&finder->files_by_name, name_key(name));
         entry && seen < MAX_NAMESAKES; entry = entry->next, seen++) {
        long score = likeness(&files[importer], spelled, &files[entry->file]);
        if (entry->file != importer && score > best_score) {
            best = entry->file;
            best_score = score;
        }
    }
    return best;
}

// The path in quotes or angle brackets, if the import has one.
static struct bytes quoted_path(const struct outline *outline, uint32_t unit)
{
    const struct source *source = unit_source(outline, unit);
    uint32_t last = outline->units.items[unit].end - 1;
    for_each_own_token(i, outline, unit)
    {
        struct bytes text = token_text(source, i);
        if (token_kind(source, i) == TOKEN_STRING && text.size > 2)
            return bytes_clip(text, 1, text.size - 2);
        if (token_is(source, i, "<") && i < last && token_is(source, last, ">"))
            return (struct bytes){text.data + 1,
                                  source->tokens[last].start - source->tokens[i].end};
    }
    return (struct bytes){0};
}

static bool binds_names(const struct outline *outline, uint32_t index)
{
    const struct unit *unit = &outline->units.items[index];
    const struct source *source = unit_source(outline, index);
    return language_has(source->language, BINDING_IMPORTS) &&
           !(token_is(source, unit->end - 3, "mod") && token_is(source, unit->end - 1, ";")) &&
           token_kind(source, unit->first + 1) != TOKEN_STRING &&
           !token_is(source, unit->first, "require");
}

static void resolve(struct import_finder *finder, struct imports *imports, uint32_t index)
{
    const struct outline *outline = finder->outline;
    const struct unit *unit = &outline->units.items[index];
    const struct source *source = unit_source(outline, index);
    struct import import = {.unit = index, .target = NONE, .binds = binds_names(outline, index)};
    struct bytes path = quoted_path(outline, index);
    if (path.size > 0) {
        import.target = find_file(finder, unit->file, path, stem(last_component(path)));
        if (import.target != NONE)
            must_push(finder->arena, &imports->all, import);
        return;
    }
    if (!language_has(source->language, BINDING_IMPORTS))
        return;
    // Every module along a dotted path is needed.
    const uint8_t *start = token_text(source, unit->first).data;
    for_each_own_token(i, outline, index)
    {
        struct bytes word = token_text(source, i);
        if (token_kind(source, i) != TOKEN_WORD)
            continue;
        struct bytes spelled = {start, min_u64(word.data + word.size - start, 256)};
        import.target = find_file(finder, unit->file, spelled, word);
        if (import.target != NONE)
            must_push(finder->arena, &imports->all, import);
    }
}

// A `require("path")` within an expression.
static void resolve_calls(struct import_finder *finder, struct imports *imports, uint32_t unit)
{
    const struct source *source = unit_source(finder->outline, unit);
    for_each_own_token(i, finder->outline, unit)
    {
        struct bytes text = token_text(source, i);
        if (token_kind(source, i) != TOKEN_STRING || text.size <= 2 ||
            !token_is(source, i - 1, "(") ||
            !token_is_in(source, i - 2, source->language->import_words))
            continue;
        struct bytes path = bytes_clip(text, 1, text.size - 2);
        uint32_t target = find_file(finder, finder->outline->units.items[unit].file, path,
                                    stem(last_component(path)));
        if (target != NONE)
            must_push(finder->arena, &imports->all,
                      (struct import){.unit = unit, .target = target, .binds = true});
    }
}

// Breadth first from the files that are their own entry in `before`.
static void spread_routes(const struct imports *imports, uint32_t *before)
{
    SCRATCH_ARENA(scratch);
    uint32_t count = imports->outline->tree->count, queued = 0;
    uint32_t *queue = must(arena_array(&scratch, uint32_t, count + 1));
    for (uint32_t file = 0; file < count; file++)
        if (before[file] == file)
            queue[queued++] = file;
    for (uint32_t next = 0; next < queued; next++)
        for (uint32_t i = imports->first[queue[next]];
             imports->all.items && i < imports->first[queue[next] + 1]; i++) {
            uint32_t target = imports->all.items[i].target;
            if (before[target] == NONE) {
                before[target] = queue[next];
                queue[queued++] = target;
            }
        }
}

static uint32_t *no_routes(struct arena *arena, size_t count)
{
    uint32_t *before = must(arena_array(arena, uint32_t, count + 1));
    return memset(before, 0xff, count * sizeof *before);
}

const uint32_t *import_routes(struct arena *arena, struct imports *imports, uint32_t file)
{
    size_t count = imports->outline->tree->count;
    uint32_t *before = map_get(&imports->routes, file);
    if (before || count > MAX_ROUTED_FILES)
        return before;
    before = no_routes(arena, count);
    before[file] = file;
    spread_routes(imports, before);
    must(map_put(arena, &imports->routes, file, before));
    return before;
}

// The routes start at the files that the command names, and then at those that nothing imports.
static void find_importers(struct arena *arena, struct imports *imports)
{
    const struct file_tree *tree = imports->outline->tree;
    uint32_t *before = imports->importer = no_routes(arena, tree->count);
    for (uint32_t file = 0; file < tree->count; file++)
        if (tree->items[file].named)
            before[file] = file;
    spread_routes(imports, before);
    bool *imported = must(arena_array(arena, bool, tree->count + 1));
    vector_for_each (import, &imports->all)
        imported[import->target] = true;
    for (uint32_t file = 0; file < tree->count; file++)
        if (!imported[file])
            before[file] = file;
    spread_routes(imports, before);
}

struct imports imports_find(struct arena *arena, const struct outline *outline)
{
    const struct file_tree *tree = outline->tree;
    struct import_finder finder = {arena, outline};
    for (uint32_t file = 0; file < tree->count; file++) {
        const char *path = tree->items[file].path;
        struct bytes own = stem(bytes_of_text(path_base_name(path)));
        if (tree->items[file].kind == FILE_FOLDER)
            continue;
        index_file(&finder, own, file);
        if (!bytes_equal(own, module_name(path)))
            index_file(&finder, module_name(path), file);
    }
    struct imports imports = {outline};
    imports.first = must(arena_array(arena, uint32_t, tree->count + 1));
    for (uint32_t file = 0; file < tree->count; file++) {
        uint32_t top = outline->file_units[file];
        for (uint32_t unit = top; unit < outline->units.items[top].after; unit++)
            if (outline->units.items[unit].is_import)
                resolve(&finder, &imports, unit);
            else if (language_has(outline->sources[file].language, BINDING_IMPORTS))
                resolve_calls(&finder, &imports, unit);
        imports.first[file + 1] = imports.all.count;
    }
    find_importers(arena, &imports);
    return imports;
}
