#include "fuzz/input.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

struct input input_split(struct arena *arena, struct bytes whole)
{
    struct input input = {arena};
    for (struct cursor c = cursor_over(whole); cursor_left(&c);) {
        const char *name = cursor_string(&c);
        struct bytes bytes = cursor_bytes(&c, cursor_u32(&c));
        bool is_scenery = name[0] == '=';
        if (!c.failed)
            must_push(arena, &input.parts, (struct part){name + is_scenery, is_scenery, bytes});
    }
    return input;
}

const char *part_detail(const struct part *part, const char *kind)
{
    const char *name = part->name;
    for (; *kind && *name == *kind; kind++) // strncmp is slow under ASan, and feeds the fuzzer
        name++;
    return !*kind && *name == ':' ? name + 1 : NULL;
}

struct bytes input_bytes(const struct input *input, const char *name)
{
    vector_for_each (part, &input->parts)
        if (part->name[0] == name[0] && text_equal(part->name, name))
            return part->bytes;
    return (struct bytes){0};
}

text_list input_lines(const struct input *input, const char *name)
{
    text_list lines = {0};
    for (struct bytes left = input_bytes(input, name); left.size;) {
        const uint8_t *newline = memchr(left.data, '\n', left.size);
        size_t length = newline ? (size_t)(newline - left.data) : left.size;
        const char *line = must(arena_strndup(input->arena, (const char *)left.data, length));
        must_push(input->arena, &lines, line);
        left = bytes_clip(left, length + 1, SIZE_MAX);
    }
    return lines;
}
