#include "engine/jit/tags.h"

#include "engine/base/writer.h"

enum { TEXT_LIMIT = 200 };

static const char *spell_by(struct arena *arena, struct memory *memory,
                            const struct registry_tag *tag, uint64_t word)
{
    int name_length = (int)strnlen(tag->name, sizeof tag->name);
    uint64_t address = word & ~tag->mask, code = word >> tag->shift % 64;
    const char *text = NULL;
    switch (tag->kind) {
    case TAG_INTEGER:
        return arena_printf(arena, "%ld", (int64_t)word >> tag->shift % 64);
    case TAG_CHARACTER:
        return code >= ' ' && code <= '~' ? arena_printf(arena, "'%c'", (char)code)
                                          : arena_printf(arena, "U+%04lx", code);
    case TAG_CONSTANT:
        return arena_printf(arena, "%.*s", name_length, tag->name);
    case TAG_TEXT:
        text = memory_read_string(memory, arena, address + tag->offset, TEXT_LIMIT);
        break;
    default:
        break;
    }
    return text ? arena_printf(arena, "#<%.*s \"%s\">", name_length, tag->name, text)
                : arena_printf(arena, "#<%.*s %#lx>", name_length, tag->name, address);
}

const char *tags_spell(struct arena *arena, struct memory *memory,
                       const struct registry_runtime *runtime, uint64_t word)
{
    for (size_t i = 0; i < min_u64(runtime->tag_count, REGISTRY_MAX_TAGS); i++)
        if ((word & runtime->tags[i].mask) == runtime->tags[i].value)
            return spell_by(arena, memory, &runtime->tags[i], word);
    return arena_printf(arena, "%lu", word);
}
