#include "tool/target/loader/binfmt.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/loader/system_files.h"

#include <stdlib.h>

static const char folder[] = "/proc/sys/fs/binfmt_misc";

// NULL unless it is enabled.
static const char *read_entry(struct arena *arena, const char *name)
{
    struct bytes text;
    return file_read(arena, NULL, arena_printf(arena, "%s/%s", folder, name),
                     2 * (size_t)PATH_LIMIT, &text, NULL) &&
                   text_starts_with((const char *)text.data, "enabled\n")
               ? (const char *)text.data
               : NULL;
}

// "" if there is no such line.
static const char *value_of(struct arena *arena, const char *entry, const char *key)
{
    const char *start = arena_printf(arena, "\n%s ", key), *line = strstr(entry, start);
    line = line ? line + strlen(start) : "";
    return arena_printf(arena, "%.*s", (int)strcspn(line, "\n"), line);
}

static unsigned long byte_at(const char *hex, size_t index)
{
    return strtoul((char[]){hex[2 * index], hex[2 * index + 1], '\0'}, NULL, 16);
}

static bool matches(struct arena *arena, const char *entry, struct bytes file)
{
    const char *magic = value_of(arena, entry, "magic"), *mask = value_of(arena, entry, "mask");
    size_t size = strlen(magic) / 2, masked = strlen(mask) / 2;
    struct bytes head = bytes_clip(file, strtoul(value_of(arena, entry, "offset"), NULL, 10), size);
    for (size_t i = 0; i < head.size; i++)
        if ((head.data[i] ^ byte_at(magic, i)) & (i < masked ? byte_at(mask, i) : 0xff))
            return false;
    return size && head.size == size;
}

const char *binfmt_interpreter_for(struct arena *arena, struct bytes file)
{
    text_list names;
    if (!read_entry(arena, "status") || !list_folder(arena, NULL, folder, &names))
        return NULL;
    vector_for_each (name, &names) {
        const char *entry = read_entry(arena, *name);
        if (entry && matches(arena, entry, file))
            return value_of(arena, entry, "interpreter");
    }
    return NULL;
}
