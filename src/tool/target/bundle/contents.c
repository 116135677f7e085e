#include "tool/target/bundle/contents.h"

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

int source_excerpt(const struct report_crash *crash)
{
    int fd = memfd_create("excerpt", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    char buffer[4096];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    writer_repeat(&out, '\n', crash->source.items[0].number - 1);
    vector_for_each (line, &crash->source) {
        writer_puts(&out, line->text);
        writer_puts(&out, "\n");
    }
    if (writer_flush(&out))
        return fd;
    close(fd);
    return -1;
}
