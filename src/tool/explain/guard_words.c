#include "tool/explain/guard_words.h"

#include "engine/base/text.h"

// As the number is spoken: eight, eleven, eighteen, eighty, eight hundred.
static const char *article_for(uint64_t number)
{
    while (number >= 1000)
        number /= 1000;
    bool starts_with_vowel =
        number == 8 || number == 11 || number == 18 || number / 10 == 8 || number / 100 == 8;
    return starts_with_vowel ? "an" : "a";
}

static const struct message *name_block(struct arena *arena, const struct report_block *block,
                                        bool is_freed)
{
    if (!block->has_size)
        return MESSAGE(arena, "guarded-block-of-unknown-size", "a {?{freed:flag}freed }block",
                       is_freed);
    return MESSAGE(arena, "guarded-block",
                   "{article:word} {?{freed:flag}freed }{size:count}-byte block",
                   is_freed ? "a" : article_for(block->size), is_freed, block->size);
}

static const struct message *locate(struct arena *arena, const struct report_block *block)
{
    const struct message *name = name_block(arena, block, block->freed);
    uint64_t offset = (uint64_t)block->offset;
    if (block->offset < 0)
        return MESSAGE(arena, "before-block",
                       "{distance:count} byte{|s} before the start of {block:message}",
                       block->distance, name);
    if (block->has_size && offset >= block->size)
        return MESSAGE(arena, "past-block",
                       "{distance:count} byte{|s} past the end of {block:message}", block->distance,
                       name);
    if (block->has_size && offset + block->access_size > block->size)
        return MESSAGE(arena, "reaching-past-block",
                       "reaching {distance:count} byte{|s} past the end of {block:message}",
                       offset + block->access_size - block->size, name);
    return MESSAGE(arena, "into-block", "{offset:count} byte{|s} into {block:message}", offset,
                   name);
}

const struct message *guard_summary(struct arena *arena, enum crash_kind kind,
                                    const struct report_block *block)
{
    const char *found_at = block->found_at;
    if (kind == CRASH_DOUBLE_FREE)
        return MESSAGE(arena, "guard-second-free", "second free of {block:message}",
                       name_block(arena, block, false));
    const struct message *where = locate(arena, block);
    if (kind == CRASH_INVALID_FREE)
        return MESSAGE(arena, "guard-bad-free", "free of a pointer {where:message}", where);
    if (text_equal(found_at, "access"))
        return MESSAGE(arena, "guard-access",
                       "{?{size:number}-byte }{access:word=access}, {where:message}",
                       block->access_size, block->access, where);
    if (text_equal(found_at, "exit") || text_equal(found_at, "exec"))
        return MESSAGE(arena, "guard-write-found-at-end",
                       "write, {where:message}, found at {moment:word}", where, found_at);
    return MESSAGE(arena, "guard-write-found-later",
                   "write, {where:message}, found by a later {call:word}", where,
                   text_equal(found_at, "free") ? "free" : "allocation");
}
