#include "tool/control/container/whole_paths.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"

static void put_from_folder(struct writer *out, const char *folder, const char *path, size_t length)
{
    for (; length >= 2 && text_starts_with(path, "./"); length -= 2)
        path += 2;
    writer_puts(out, folder);
    if (length > 1 || (length == 1 && *path != '.'))
        writer_printf(out, "/%.*s", (int)length, path);
}

// A bare name is a volume's.
static void put_field(struct writer *out, const char *folder, const char *path, size_t length)
{
    if (length > 0 && path[0] != '/' && (path[0] == '.' || memchr(path, '/', length)))
        put_from_folder(out, folder, path, length);
    else
        writer_put(out, path, length);
}

static void put_mount(struct writer *out, const char *folder, const struct engine_option *option)
{
    static const char *const path_keys[] = {
        "source=", "src=", "target=", "dst=", "destination=", NULL};
    bool has_keys = text_equal(option->name, "mount");
    for (const char *at = option->value; *at;) {
        size_t length = strcspn(at, has_keys ? "," : ":");
        size_t key = 0;
        if (has_keys)
            key = text_starts_with_any(at, path_keys) ? strcspn(at, "=") + 1 : length;
        writer_put(out, at, key);
        put_field(out, folder, at + key, length - key);
        at += length;
        if (*at)
            writer_put(out, at++, 1);
    }
}

void make_paths_whole(struct arena *arena, const struct engine_line *line, const char *folder,
                      const char **words)
{
    vector_for_each (option, &line->options) {
        const char *word = line->words[option->word], *value = option->value;
        bool is_mount = text_equal(option->name, "volume") || text_equal(option->name, "mount");
        if (!is_mount && (!text_equal(option->name, "workdir") || !*value || *value == '/'))
            continue;
        struct writer out = writer_to_arena(arena);
        writer_put(&out, word, (size_t)(value - word));
        if (is_mount)
            put_mount(&out, folder, option);
        else
            put_from_folder(&out, folder, value, strlen(value));
        words[option->word] = writer_text(&out);
    }
}
