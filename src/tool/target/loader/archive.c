#include "tool/target/loader/archive.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <ar.h>
#include <stdlib.h>

#define THIN_MAGIC "!<thin>\n"

bool archive_has_magic(struct bytes file)
{
    return bytes_match(file, 0, ARMAG) || bytes_match(file, 0, THIN_MAGIC);
}

// A name ends at a line end or a NUL, less any spaces and one slash before that.
static char *name_from(struct arena *arena, struct bytes field)
{
    char *name = must(arena_strndup(arena, field.size ? (const char *)field.data : "",
                                    min_u64(field.size, PATH_LIMIT)));
    size_t length = strcspn(name, "\n");
    while (length > 0 && name[length - 1] == ' ')
        length--;
    name[length - (length > 2 && name[length - 1] == '/')] = '\0';
    return name;
}

bool archive_read(struct arena *arena, struct bytes file, const char *path, archive_members *out,
                  struct error *err)
{
    bool thin = bytes_match(file, 0, THIN_MAGIC);
    struct bytes long_names = {0};
    *out = (archive_members){0};
    struct cursor c = cursor_at(file, SARMAG);
    while (cursor_left(&c)) {
        const struct ar_hdr *header = (const struct ar_hdr *)cursor_take(&c, sizeof *header);
        if (!header)
            break;
        if (memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) != 0)
            return FAIL(err, "archive-header-damaged",
                        "{file} is a static archive with a damaged header", path);
        const char *name = name_from(
            arena, (struct bytes){(const uint8_t *)header->ar_name, sizeof header->ar_name});
        uint64_t size =
            strtoull(must(arena_strndup(arena, header->ar_size, sizeof header->ar_size)), NULL, 10);
        bool special = name[0] == '/' && (name[1] < '0' || name[1] > '9');
        struct bytes bytes = cursor_bytes(&c, thin && !special ? 0 : size);
        if (c.failed)
            break;
        cursor_take(&c, min_u64(bytes.size % 2, cursor_left(&c)));

        if (text_equal(name, "//"))
            long_names = bytes;
        if (special)
            continue;
        if (name[0] == '/') {
            name =
                name_from(arena, bytes_clip(long_names, strtoull(name + 1, NULL, 10), UINT64_MAX));
        } else if (text_starts_with(name, "#1/")) {
            uint64_t length = strtoull(name + 3, NULL, 10);
            name = name_from(arena, bytes_clip(bytes, 0, length));
            bytes = bytes_clip(bytes, length, UINT64_MAX);
        }
        int folder = name[0] == '/' ? 0 : path_folder_length(path);
        if (thin &&
            !file_map(arena, NULL, arena_printf(arena, "%.*s%s", folder, path, name), &bytes, err))
            return false;
        must_push(arena, out, (struct archive_member){name, bytes});
    }
    return !c.failed || FAIL(err, "static-archive-cut-short",
                             "{file} is a static archive that is cut short; copy it again", path);
}
