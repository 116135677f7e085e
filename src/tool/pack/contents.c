#include "tool/pack/contents.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"

#include <fnmatch.h>
#include <sys/mman.h>
#include <unistd.h>

bool contents_are_code_or_symbols(int fd)
{
    static const char *const magics[] = {
        "\177ELF", "MZ", "BSJB", "\x14\xa6\x7f\xfd\x23\x26\xe8\x45", "Microsoft C/C++ MSF", NULL,
    };
    char start[32] = {0};
    file_read_at(fd, 0, start, sizeof start - 1);
    return text_starts_with_any(start, magics);
}

bool path_is_description(const char *path)
{
    const char *name = path_base_name(path);
    return fnmatch("perf-[0-9]*.map", name, 0) == 0 || fnmatch("jit-[0-9]*.dump", name, 0) == 0 ||
           text_equal(path, "/etc/os-release") || text_equal(path, "/usr/lib/os-release");
}

int source_excerpt(int source_fd, const struct report_crash *crash)
{
    SCRATCH_ARENA(scratch);
    struct bytes text;
    int fd = file_map_fd(&scratch, source_fd, "", &text, NULL)
                 ? memfd_create("excerpt", MFD_CLOEXEC)
                 : -1;
    if (fd < 0)
        return -1;
    char buffer[4096];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    uint64_t first = crash->source.items[0].number, end = first + crash->source.count, line = 1;
    for (size_t i = 0; i < text.size && line < end; i++) {
        if (line >= first || text.data[i] == '\n')
            writer_put(&out, (const char *)text.data + i, 1);
        line += text.data[i] == '\n';
    }
    if (writer_flush(&out))
        return fd;
    close(fd);
    return -1;
}
