#include "tool/explain/source_file.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <sys/stat.h>
#include <unistd.h>

enum { CONTEXT_LINES = 2, LINE_WIDTH = 160, TAB_WIDTH = 4, SOURCE_LIMIT = 64 << 20 };

// A compiler reads no scripts, and it is in those that people keep their settings and secrets.
bool source_name_fits(const char *path, const struct report_frame *frame)
{
    static const char *const compiled[] = {
        "c",   "h",     "cc",  "cpp", "cxx", "c++", "C",   "hh",   "hpp",  "hxx",
        "tcc", "inc",   "inl", "ipp", "def", "m",   "mm",  "s",    "S",    "asm",
        "rs",  "go",    "cr",  "d",   "zig", "nim", "f",   "F",    "f90",  "F90",
        "f95", "swift", "f03", "f08", "adb", "ads", "pas", "pp",   "ml",   "hs",
        "y",   "l",     "ll",  "cu",  "pyx", "xs",  "cs",  "java", "lisp", NULL,
    };
    static const char *const scripts[] = {"py", "js", NULL};
    const char *dot = strrchr(path_base_name(path), '.');
    return dot && (text_is_one_of(dot + 1, compiled) ||
                   (frame->runtime && text_is_one_of(dot + 1, scripts)));
}

// An open file tells its own name, unless it came out of a bundle or there is no /proc.
static bool find_real_name(int fd, const char *root, const char *path, char out[PATH_LIMIT])
{
    char link[32];
    struct stat status;
    buffer_printf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size =
        fstat(fd, &status) == 0 && status.st_nlink ? readlink(link, out, PATH_LIMIT - 1) : 0;
    if (size <= 0)
        return path_resolve_in_root(root, path, out);
    out[size] = '\0';
    return true;
}

struct source_file *source_file_read(struct arena *arena, int fd, const char *root,
                                     const char *path, const struct report_frame *frame)
{
    if (fd < 0)
        return NULL;
    char real[PATH_LIMIT];
    struct stat status;
    struct bytes saved, text;
    bool is_source = fstat(fd, &status) == 0 && find_real_name(fd, root, path, real) &&
                     source_name_fits(real, frame) && file_map_fd(arena, fd, real, &saved, NULL);
    close(fd);
    if (!is_source || !encoding_decode(arena, bytes_clip(saved, 0, SOURCE_LIMIT), &text, NULL) ||
        !text.size || memchr(text.data, '\0', text.size))
        return NULL;
    struct source_file *file = must(arena_new(arena, struct source_file));
    *file = (struct source_file){.arena = arena,
                                 .text = text,
                                 .real_name = must(arena_strdup(arena, real)),
                                 .modified = status.st_mtime,
                                 .is_packed = status.st_nlink == 0};
    must_push(arena, &file->starts, 0);
    return file;
}

bool source_line_at(struct source_file *file, uint64_t number, struct bytes *out)
{
    if (number == 0)
        return false;
    for (size_t at = min_u64(number, file->starts.count);; at++) {
        struct cursor rest =
            cursor_over(bytes_clip(file->text, file->starts.items[at - 1], UINT32_MAX));
        if (!cursor_left(&rest))
            return false;
        *out = text_take_line(&rest);
        if (at == number)
            return true;
        must_push(file->arena, &file->starts, (uint32_t)(file->text.size - cursor_left(&rest)));
    }
}

static const char *shown_line(struct arena *arena, const char *text, size_t length)
{
    struct writer w = writer_to_arena(arena);
    while (length && strchr(" \t\r", text[length - 1]))
        length--;
    size_t i = 0;
    for (; i < length && w.length < LINE_WIDTH + ((text[i] & 0xc0) == 0x80 ? 3 : 0); i++)
        if (text[i] == '\t')
            writer_repeat(&w, ' ', TAB_WIDTH - w.length % TAB_WIDTH);
        else
            writer_put(&w, text + i, 1);
    writer_puts(&w, i < length ? "…" : "");
    return writer_text(&w);
}

report_source_lines source_lines_around(struct arena *arena, struct source_file *file,
                                        unsigned line)
{
    report_source_lines lines = {0};
    struct bytes text;
    if (!source_line_at(file, line, &text))
        return lines;
    for (uint64_t number = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
         number <= (uint64_t)line + CONTEXT_LINES && source_line_at(file, number, &text); number++)
        must_push(arena, &lines,
                  (struct report_source_line){
                      .number = (unsigned)number,
                      .text = shown_line(arena, (const char *)text.data, text.size)});
    return lines;
}
