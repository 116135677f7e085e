#include "engine/base/os_release.h"

#include "engine/base/file.h"
#include "engine/base/text.h"

enum { OS_RELEASE_LIMIT = 16 << 10 };

const char *os_release_value(struct arena *arena, const char *root, const char *key)
{
    struct bytes file;
    if (!file_read(arena, root, "/etc/os-release", OS_RELEASE_LIMIT, &file, NULL) &&
        !file_read(arena, root, "/usr/lib/os-release", OS_RELEASE_LIMIT, &file, NULL))
        return NULL;
    for (const char *line = (const char *)file.data; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (text_starts_with(line, key) && line[strlen(key)] == '=') {
            const char *value = line + strlen(key) + 1;
            const char *ends = *value == '"' ? "\"\n" : *value == '\'' ? "'\n" : "\r\n";
            value += *value == '"' || *value == '\'';
            return arena_strndup(arena, value, strcspn(value, ends));
        }
    }
    return NULL;
}
