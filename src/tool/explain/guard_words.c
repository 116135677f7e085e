#include "tool/explain/guard_words.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

// As the number is spoken: eight, eleven, eighteen, eighty, eight hundred.
static const char *article_for(uint64_t number)
{
    while (number >= 1000)
        number /= 1000;
    bool starts_with_vowel =
        number == 8 || number == 11 || number == 18 || number / 10 == 8 || number / 100 == 8;
    return starts_with_vowel ? "an" : "a";
}

static const char *bytes(struct arena *arena, uint64_t count)
{
    return arena_printf(arena, "%'lu byte%s", count, plural(count));
}

static const char *name_block(struct arena *arena, const struct report_block *block)
{
    const char *freed = block->freed ? "freed " : "";
    if (!block->has_size)
        return arena_printf(arena, "a %sblock", freed);
    return arena_printf(arena, "%s %s%'lu-byte block", *freed ? "a" : article_for(block->size),
                        freed, block->size);
}

static const char *locate(struct arena *arena, const struct report_block *block)
{
    const char *name = name_block(arena, block);
    uint64_t offset = (uint64_t)block->offset;
    if (block->offset < 0)
        return arena_printf(arena, "%s before the start of %s", bytes(arena, block->distance),
                            name);
    if (block->has_size && offset >= block->size)
        return arena_printf(arena, "%s past the end of %s", bytes(arena, block->distance), name);
    if (block->has_size && offset + block->access_size > block->size)
        return arena_printf(arena, "reaching %s past the end of %s",
                            bytes(arena, offset + block->access_size - block->size), name);
    return arena_printf(arena, "%s into %s", bytes(arena, offset), name);
}

const char *guard_summary(struct arena *arena, enum crash_kind kind,
                          const struct report_block *block)
{
    if (kind == CRASH_DOUBLE_FREE)
        return arena_printf(arena, "second free of %s",
                            name_block(arena, &(struct report_block){.size = block->size,
                                                                     .has_size = block->has_size}));
    if (kind == CRASH_INVALID_FREE)
        return arena_printf(arena, "free of a pointer %s", locate(arena, block));
    if (!text_equal(block->found_at, "access"))
        return arena_printf(arena, "write, %s, found %s", locate(arena, block),
                            text_equal(block->found_at, "exit")   ? "at exit"
                            : text_equal(block->found_at, "exec") ? "at exec"
                            : text_equal(block->found_at, "free") ? "by a later free"
                                                                  : "by a later allocation");
    const char *size =
        block->access_size ? arena_printf(arena, "%lu-byte ", block->access_size) : "";
    return arena_printf(arena, "%s%s, %s", size, block->access ? block->access : "access",
                        locate(arena, block));
}
