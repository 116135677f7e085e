#include "tool/commands/reduce/text/names.h"

#include "engine/base/text.h"
#include "tool/commands/reduce/text/definer.h"
#include "tool/support/must.h"

uint64_t word_key(struct bytes word)
{
    // LLVM defines a label without the % that its uses have.
    size_t skip = word.size > 1 && word.data[0] == '%';
    return hash_bytes(HASH_START, word.data + skip, word.size - skip);
}

static uint64_t scoped_key(uint64_t key, uint32_t scope)
{
    return key + (scope + UINT64_C(1)) * UINT64_C(0xd6e8feb86659fd93);
}

const struct definition *names_in_scope(const struct names *names, uint64_t key, uint32_t scope)
{
    return map_get(&names->by_scope, scoped_key(key, scope));
}

bool token_is_qualified(const struct source *source, uint32_t i)
{
    return token_kind(source, i - 1) == TOKEN_PUNCTUATION &&
           token_is_in(source, i - 1, " . -> :: @ ") &&
           source->tokens[i - 1].end == source->tokens[i].start &&
           !(token_is(source, i - 1, "@") && language_has(source->language, DECORATORS));
}

void define_in(struct definer *definer, uint32_t token, uint32_t scope, bool is_public)
{
    struct names *names = definer->names;
    uint64_t key = word_key(token_text(definer->source, token));
    struct name *name = names_lookup(names, key);
    if (!name) {
        name = must(arena_new(definer->arena, struct name));
        name->hub = NONE;
        must(map_put(definer->arena, &names->by_key, key, name));
    }
    struct definition *definition = must(arena_new(definer->arena, struct definition));
    *definition =
        (struct definition){.unit = definer->unit,
                            .token = token,
                            .scope = scope,
                            .next = name->all,
                            .next_in_scope = map_get(&names->by_scope, scoped_key(key, scope))};
    name->all = definition;
    name->count++;
    must(map_put(definer->arena, &names->by_scope, scoped_key(key, scope), definition));
    if (is_public) {
        definition->next_public = name->public;
        name->public = definition;
        name->public_count++;
    }
    names->defining[definer->units[definer->unit].file][token] = true;
    if (!names->titles[definer->unit] && scope != definer->unit)
        names->titles[definer->unit] = key;
}

uint32_t enclosing_scope(const struct definer *definer, bool skips_blocks)
{
    uint32_t scope = definer->units[definer->unit].parent;
    for (; definer->units[scope].role != UNIT_FILE; scope = definer->units[scope].parent) {
        enum unit_shape shape = definer->names->shapes[scope];
        if (shape != SHAPE_NAMESPACE && !(skips_blocks && shape == SHAPE_PLAIN))
            break;
    }
    return scope;
}

static bool is_public_scope(const struct definer *definer, uint32_t scope)
{
    return definer->units[scope].role == UNIT_FILE || definer->names->shapes[scope] == SHAPE_TYPE;
}

void define_here(struct definer *definer, uint32_t token, enum unit_shape shape)
{
    uint32_t scope = enclosing_scope(definer, false);
    define_in(definer, token, scope,
              shape != SHAPE_PLAIN || is_public_scope(definer, scope) ||
                  definer->units[definer->unit].role == UNIT_ELEMENT);
    definer->names->shapes[definer->unit] = shape;
}

void define_by_assignment(struct definer *definer, uint32_t token)
{
    uint32_t scope = enclosing_scope(definer, true);
    bool is_member = token_is_qualified(definer->source, token);
    while (is_member && !is_public_scope(definer, scope))
        scope = definer->units[scope].parent;
    if (names_in_scope(definer->names, word_key(token_text(definer->source, token)), scope))
        definer->names->defining[definer->units[definer->unit].file][token] = !is_member;
    else
        define_in(definer, token, scope, is_public_scope(definer, scope));
}
