#include "tool/commands/reduce/text/needs.h"

#include "tool/support/must.h"

enum { MAX_RIVALS = 48, MAX_NEARBY_WORDS = 6 };

struct linker {
    struct arena *arena;
    const struct names *names;
    const struct outline *outline;
    const struct unit *units;
    struct imports *imports;
    struct needs needs;
};

// A mention of a name.
struct use {
    uint32_t unit, token;
    uint64_t key;
    const struct source *source;
};

static void add_edge(struct linker *linker, uint32_t user, uint32_t needed, enum caution caution)
{
    if (user != needed)
        must_push(linker->arena, &linker->needs.edges,
                  (struct need){.user = user, .needed = needed, .caution = caution});
}

static void need_route(struct linker *linker, uint32_t user, uint32_t to)
{
    uint32_t from = linker->units[user].file;
    const uint32_t *before =
        from == to ? NULL : import_routes(linker->arena, linker->imports, from);
    if (before && before[to] != NONE)
        for (uint32_t file = before[to]; file != from; file = before[file])
            add_edge(linker, user, linker->outline->file_units[file], NEED_HUNCH);
}

static bool is_constructor(const struct linker *linker, uint32_t unit)
{
    const struct source *source = unit_source(linker->outline, unit);
    uint32_t first = linker->units[unit].first;
    return token_is(source, first, "constructor") ||
           token_is_in(source, first + 1, " initialize __init__ ");
}

// A caller is likely to need the callee's result, and whoever makes an object its constructor.
static void need_contents(struct linker *linker, uint32_t user, uint32_t definer)
{
    const struct unit *unit = &linker->units[definer];
    const struct syntax *language = unit_source(linker->outline, definer)->language;
    if (unit->last_child == NONE || language->missing_value || language_has(language, TYPE_FIRST))
        return;
    if (linker->names->shapes[definer] == SHAPE_FUNCTION)
        add_edge(linker, user, unit->last_child, NEED_HUNCH);
    uint32_t seen = 0;
    if (linker->names->shapes[definer] == SHAPE_TYPE)
        for (uint32_t child = definer + 1; child < unit->after && seen++ < MAX_RIVALS;
             child = linker->units[child].after)
            if (is_constructor(linker, child))
                add_edge(linker, user, child, NEED_HUNCH);
}

static void need_definition(struct linker *linker, uint32_t user,
                            const struct definition *definition, enum caution caution)
{
    add_edge(linker, user, definition->unit, caution);
    if (definition->scope != definition->unit)
        need_contents(linker, user, definition->unit);
    if (user < linker->outline->units.count)
        need_route(linker, user, linker->units[definition->unit].file);
}

// In a function, the latest definition before the use wins. Elsewhere, all are overloads.
static bool link_in_scope(struct linker *linker, const struct use *use, uint32_t scope)
{
    const struct definition *latest = names_in_scope(linker->names, use->key, scope), *chosen;
    bool is_local =
        linker->units[scope].role != UNIT_FILE && linker->names->shapes[scope] != SHAPE_TYPE;
    uint32_t count = 0;
    for (chosen = latest; chosen && count++ < MAX_RIVALS; chosen = chosen->next_in_scope) {
        if (chosen->unit == use->unit && scope != use->unit)
            continue;
        if (!is_local || !latest->next_in_scope)
            need_definition(linker, use->unit, chosen,
                            latest->next_in_scope ? NEED_HUNCH : NEED_FIRM);
        else if (chosen->token < use->token)
            break;
    }
    if (is_local && chosen && count <= MAX_RIVALS)
        need_definition(linker, use->unit, chosen, NEED_FIRM);
    return latest && (latest->unit != use->unit || latest->next_in_scope || scope == use->unit);
}

// How well a definition fits a use: its class is named just before, its file is in sight, and
// a member is used as one.
static int fitness(struct linker *linker, const struct use *use,
                   const struct definition *definition)
{
    uint32_t from = linker->units[use->unit].file, to = linker->units[definition->unit].file;
    bool is_member = linker->units[definition->scope].role != UNIT_FILE;
    int score = 0;
    if (token_is_qualified(use->source, use->token)) {
        uint64_t owner = linker->names->titles[definition->scope];
        for (uint32_t i = use->token - 1, seen = 0; seen < MAX_NEARBY_WORDS; i--, seen++) {
            struct bytes word = token_text(use->source, i);
            if (token_kind(use->source, i) == TOKEN_WORD &&
                (is_member ? word_key(word) == owner
                           : bytes_equal(word, module_name(linker->outline->tree->items[to].path))))
                score = 4;
        }
        if (token_is_in(use->source, use->token - 2, " self this Self ") ||
            token_is(use->source, use->token - 1, "@"))
            score =
                use->unit > definition->scope && use->unit < linker->units[definition->scope].after
                    ? 4
                    : 0;
    } else if (!is_member) {
        score = 2;
    }
    // A C function is linked without being seen, so its body fits as well as its prototype.
    const uint32_t *before = import_routes(linker->arena, linker->imports, from);
    return score + (!before || before[to] != NONE ||
                    (!is_member && language_has(use->source->language, PREPROCESSOR)));
}

static uint32_t hub_of(struct linker *linker, struct name *name)
{
    if (name->hub == NONE) {
        name->hub = linker->needs.node_count++;
        for (const struct definition *one = name->public; one; one = one->next_public)
            need_definition(linker, name->hub, one, NEED_HUNCH);
    }
    return name->hub;
}

static void link_public(struct linker *linker, const struct use *use, struct name *name)
{
    if (name->public_count > MAX_RIVALS) {
        add_edge(linker, use->unit, hub_of(linker, name), NEED_HUNCH);
        return;
    }
    const struct definition *best[MAX_RIVALS];
    size_t count = 0;
    int best_score = 0;
    for (const struct definition *one = name->public; one; one = one->next_public) {
        if (one->unit == use->unit)
            continue;
        int score = fitness(linker, use, one);
        if (score > best_score) {
            best_score = score;
            count = 0;
        }
        if (score == best_score)
            best[count++] = one;
    }
    // A bare word that matches only some class's member is as likely to be something else.
    bool is_sure = count == 1 && (best_score >= 2 || token_is_qualified(use->source, use->token));
    for (size_t i = 0; i < count; i++)
        need_definition(linker, use->unit, best[i], is_sure ? NEED_FIRM : NEED_HUNCH);
}

// Some definitions build on another of the same name: an import, a shorthand as in `{a, b}`, a
// member defined outside its class, a specialisation, and Rust's `impl`.
static bool is_also_use(const struct linker *linker, const struct use *use)
{
    const struct unit *unit = &linker->units[use->unit];
    if (unit->role == UNIT_ELEMENT && unit->end - unit->first <= 2)
        return unit->is_import || linker->names->shapes[unit->parent] != SHAPE_TYPE;
    return unit->is_import || token_is(use->source, use->token - 1, "::") ||
           token_is(use->source, unit->first, "impl") ||
           (language_has(use->source->language, TYPE_FIRST) &&
            token_is(use->source, use->token + 1, "<"));
}

// In Rust and Go, a member is never reached by its bare name.
static bool hides_members(const struct linker *linker, const struct use *use, uint32_t scope)
{
    return scope != use->unit && linker->names->shapes[scope] == SHAPE_TYPE &&
           (use->source->language == &language_rust || use->source->language == &language_go);
}

static void link_use(struct linker *linker, const struct use *use)
{
    const struct unit *unit = &linker->units[use->unit];
    struct name *name = names_lookup(linker->names, use->key);
    if (!name)
        return;
    if (linker->names->defining[unit->file][use->token] && !is_also_use(linker, use))
        return;
    if (!unit->is_import && !token_is_qualified(use->source, use->token))
        for (uint32_t scope = use->unit; scope != NONE; scope = linker->units[scope].parent)
            if (!hides_members(linker, use, scope) && link_in_scope(linker, use, scope) &&
                !(linker->units[scope].role == UNIT_FILE &&
                  language_has(use->source->language, PREPROCESSOR)))
                return;
    link_public(linker, use, name);
}

// The words within braces, as in "#{x}", `${x}` or f"{x}".
static void link_interpolations(struct linker *linker, struct use use)
{
    struct bytes text = token_text(use.source, use.token), word;
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] != '{')
            continue;
        struct bytes code = {text.data, at};
        while (code.size < text.size && text.data[code.size] != '}')
            code.size++;
        while (next_plain_word(code, &at, &word)) {
            use.key = word_key(word);
            link_use(linker, &use);
        }
    }
}

// Whether the compiler is likely to count the unit's children, as it does a match's arms.
static bool needs_all_children(const struct linker *linker, uint32_t unit)
{
    const struct source *source = unit_source(linker->outline, unit);
    if (source->language != &language_rust || linker->units[unit].last_child == NONE ||
        linker->units[unit].is_import)
        return false;
    if (linker->names->shapes[unit] != SHAPE_TYPE)
        return linker->units[unit + 1].role == UNIT_ELEMENT;
    for (uint32_t i = linker->units[unit].first; i < linker->units[unit + 1].first; i++)
        if (token_is(source, i, "for"))
            return true;
    return false;
}

static bool is_in_function(const struct linker *linker, uint32_t unit)
{
    while (unit != NONE && linker->names->shapes[unit] != SHAPE_FUNCTION)
        unit = linker->units[unit].parent;
    return unit != NONE;
}

static void link_children(struct linker *linker, uint32_t index)
{
    const struct unit *units = linker->units, *unit = &units[index];
    const struct source *source = unit_source(linker->outline, index);
    bool is_loose = unit->role == UNIT_FILE || unit->is_import ||
                    linker->names->shapes[index] == SHAPE_NAMESPACE;
    enum caution whole = needs_all_children(linker, index) ? NEED_HUNCH
                         : is_in_function(linker, index)   ? NEED_WHOLE_FUNCTIONS
                                                           : NEED_WHOLE_TYPES;
    uint32_t label = NONE; // such as `public:`
    for (uint32_t child = index + 1; child < unit->after; child = units[child].after) {
        add_edge(linker, child, index, NEED_FIRM);
        if (unit->role == UNIT_FILE && token_is(source, units[child].first, "package"))
            add_edge(linker, index, child, NEED_FIRM);
        if (source->language == &language_go && units[child].is_import) // it goes when it is unused
            add_edge(linker, index, child, NEED_FIRM);
        if (!is_loose)
            add_edge(linker, index, child, whole);
        if (token_is(source, units[child].end - 1, ":"))
            label = child;
        else if (label != NONE)
            add_edge(linker, child, label, NEED_HUNCH);
    }
    if (linker->names->shapes[index] == SHAPE_FUNCTION && unit->last_child != NONE &&
        (language_has(source->language, TYPE_FIRST) || source->language == &language_go) &&
        token_is(source, units[unit->last_child].first, "return"))
        add_edge(linker, index, unit->last_child, NEED_HUNCH);
}

// A type of Go needs the methods that libraries call through their interfaces.
static void link_interface_method(struct linker *linker, uint32_t index)
{
    const struct source *source = unit_source(linker->outline, index);
    uint32_t receiver = linker->units[index].first + 1, method = token_after(source, receiver);
    if (!token_is(source, receiver - 1, "func") || !token_is(source, receiver, "(") ||
        !token_is_in(source, method, " Len Less Swap Push Pop Error Read Write Close ServeHTTP "))
        return;
    const struct name *type = names_lookup(linker->names, word_key(token_text(source, method - 2)));
    if (type && type->public)
        add_edge(linker, type->public->unit, index, NEED_HUNCH);
}

static void link_unit(struct linker *linker, uint32_t index)
{
    const struct unit *unit = &linker->units[index];
    const struct source *source = unit_source(linker->outline, index);
    if (unit->last_child != NONE)
        link_children(linker, index);
    if (source->language == &language_go)
        link_interface_method(linker, index);
    if (unit->is_import && !language_has(source->language, BINDING_IMPORTS))
        return;
    size_t first_edge = linker->needs.edges.count;
    for_each_own_token(i, linker->outline, index)
    {
        if (token_kind(source, i) == TOKEN_WORD)
            link_use(linker, &(struct use){.unit = index,
                                           .token = i,
                                           .key = word_key(token_text(source, i)),
                                           .source = source});
        else if (token_kind(source, i) == TOKEN_STRING &&
                 !language_has(source->language, TYPE_FIRST | SIGILS))
            link_interpolations(
                linker, (struct use){.unit = index, .token = i, .key = 0, .source = source});
    }
    // A file's own tokens are its conditionals, which may well test a macro that is not there.
    for (size_t i = first_edge; unit->role == UNIT_FILE && i < linker->needs.edges.count; i++)
        linker->needs.edges.items[i].caution = NEED_HUNCH;
}

// The statement that says what importing a file yields, or else the file's own unit.
static uint32_t default_export(const struct linker *linker, uint32_t file)
{
    const struct source *source = &linker->outline->sources[file];
    uint32_t top = linker->outline->file_units[file];
    for (uint32_t u = top + 1; u < linker->units[top].after; u = linker->units[u].after) {
        uint32_t first =
            linker->units[u].first + 2 * token_is(source, linker->units[u].first, "exports");
        if ((token_is(source, first, "module") && token_is(source, first + 2, "exports") &&
             token_is(source, first + 3, "=")) ||
            (token_is(source, first, "export") && token_is(source, first + 1, "default")))
            return u;
    }
    return top;
}

static void link_imports(struct linker *linker)
{
    const struct outline *outline = linker->outline;
    const struct imports *imports = linker->imports;
    uint32_t *exports = must(arena_array(linker->arena, uint32_t, outline->tree->count + 1));
    for (uint32_t file = 0; file < outline->tree->count; file++)
        exports[file] = default_export(linker, file);
    vector_for_each (import, &imports->all)
        if (import->binds) {
            add_edge(linker, import->unit, outline->file_units[import->target], NEED_FIRM);
            add_edge(linker, import->unit, exports[import->target], NEED_HUNCH);
        }
    for (uint32_t file = 0; file < outline->tree->count; file++) {
        uint32_t importer = imports->importer[file];
        if (importer == NONE || importer == file)
            continue;
        add_edge(linker, outline->file_units[file], outline->file_units[importer], NEED_HUNCH);
    }
}

struct needs needs_find(struct arena *arena, const struct names *names, struct imports *imports)
{
    const struct outline *outline = names->outline;
    struct linker linker = {.arena = arena,
                            .names = names,
                            .outline = outline,
                            .units = outline->units.items,
                            .imports = imports,
                            .needs = {.node_count = outline->units.count}};
    for (uint32_t unit = 0; unit < outline->units.count; unit++)
        link_unit(&linker, unit);
    link_imports(&linker);
    return linker.needs;
}
