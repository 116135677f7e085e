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

static const struct report_source_line *first_after(unsigned number,
                                                    const report_source_lines *lines,
                                                    const struct report_source_line *best)
{
    vector_for_each (line, lines)
        if (line->number > number && (!best || line->number < best->number))
            best = line;
    return best;
}

const struct report_source_line *next_quoted_line(const struct report_process *process,
                                                  const char *path, unsigned number)
{
    const struct report_crash *crash = process->crash;
    const struct report_source_line *next = NULL;
    if (crash && crash->source.count &&
        text_equal(process->threads.items[0].frames.items[crash->source_frame].file, path))
        next = first_after(number, &crash->source, next);
    vector_for_each (excerpt, &process->excerpts)
        if (text_equal(excerpt->file, path))
            next = first_after(number, &excerpt->lines, next);
    return next;
}

int source_excerpt(const struct report_process *process, const char *path)
{
    int fd = memfd_create("excerpt", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    char buffer[4096];
    struct writer out = writer_to_fd(fd, buffer, sizeof buffer);
    const struct report_source_line *line;
    for (unsigned last = 0; (line = next_quoted_line(process, path, last)); last = line->number) {
        writer_repeat(&out, '\n', line->number - last - 1);
        writer_puts(&out, line->text);
        writer_puts(&out, "\n");
    }
    if (writer_flush(&out))
        return fd;
    close(fd);
    return -1;
}
