#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"
#include "tool/support/must.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    CONTEXT_LINES = 2,
    LINE_WIDTH = 160,
    TAB_WIDTH = 4,
    SOURCE_LIMIT = 64 << 20,
    SEARCHED_FRAMES = 64
};

// The path comes from the target, which must not be able to have any file put in a report.
static bool is_source_name(const char *path)
{
    static const char *const endings[] = {
        "c",   "h",   "cc",  "cpp", "cxx",   "c++",  "C",    "hh",  "hpp", "hxx", "tcc",
        "inc", "inl", "ipp", "def", "m",     "mm",   "s",    "S",   "asm", "rs",  "go",
        "cr",  "d",   "zig", "nim", "swift", "f",    "F",    "f90", "F90", "f95", "f03",
        "f08", "adb", "ads", "pas", "pp",    "ml",   "hs",   "y",   "l",   "ll",  "cu",
        "pyx", "xs",  "cs",  "py",  "js",    "java", "lisp", NULL,
    };
    const char *dot = strrchr(path_base_name(path), '.');
    return path[0] == '/' && dot && text_is_one_of(dot + 1, endings);
}

static const char *shown_line(struct arena *arena, const char *text, size_t length)
{
    struct writer w = writer_to_arena(arena);
    while (length && strchr(" \t\r", text[length - 1]))
        length--;
    size_t i = 0;
    for (; i < length && (w.length < LINE_WIDTH || (text[i] & 0xc0) == 0x80); i++)
        if (text[i] == '\t')
            writer_repeat(&w, ' ', TAB_WIDTH - w.length % TAB_WIDTH);
        else
            writer_put(&w, text + i, 1);
    writer_puts(&w, i < length ? "…" : "");
    return writer_text(&w);
}

static bool take_lines(struct arena *arena, struct bytes file, unsigned wanted,
                       struct report_crash *crash)
{
    const char *text = (const char *)file.data;
    if (strlen(text) != file.size)
        return false;
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    unsigned number = 1;
    for (; *text && number <= wanted + CONTEXT_LINES; number++) {
        size_t length = strcspn(text, "\n");
        if (number + CONTEXT_LINES >= wanted)
            must_push(arena, &crash->source,
                      (struct report_source_line){number, shown_line(arena, text, length)});
        text += length + (text[length] == '\n');
    }
    if (number <= wanted) // too short to be the file that was compiled
        crash->source.count = 0;
    return crash->source.count > 0;
}

static time_t modified_at(const char *root, const char *path)
{
    struct stat status;
    int fd = file_open(root, path, NULL);
    bool is_known = fd >= 0 && fstat(fd, &status) == 0;
    if (fd >= 0)
        close(fd);
    return is_known ? status.st_mtime : 0;
}

static bool show_frame(struct analysis *analysis, size_t index)
{
    struct report_process *process = analysis->process;
    const struct report_frame *frame = &process->threads.items[0].frames.items[index];
    const char *root = analysis->space->options.search.root;
    struct bytes file;
    if (!frame->file || !frame->line || !is_source_name(frame->file))
        return false;
    if (!file_read(analysis->space->arena, root, frame->file, SOURCE_LIMIT, &file, NULL)) {
        root = NULL;
        if (!file_read(analysis->space->arena, root, frame->file, SOURCE_LIMIT, &file, NULL))
            return false;
    }
    if (!take_lines(analysis->arena, file, frame->line, process->crash))
        return false;
    process->crash->source_frame = (int)index;

    const struct module *module = frame->module_index == NO_MODULE || frame->runtime
                                      ? NULL
                                      : analysis->space->modules.items[frame->module_index];
    time_t built = module && module->file ? modified_at(module->file_root, module->file->path) : 0;
    if (built && modified_at(root, frame->file) > built)
        must_push(analysis->arena, &process->incomplete,
                  arena_printf(analysis->arena, "%s is newer than %s, so its lines may have moved",
                               path_base_name(frame->file), path_base_name(module->path)));
    return true;
}

void explain_source(struct analysis *analysis)
{
    const struct report_process *process = analysis->process;
    const struct report_thread *thread = &process->threads.items[0];
    size_t first = (size_t)process->crash->frame;
    const struct report_cycle *cycle = report_longest_cycle(thread);
    if (process->crash->kind == CRASH_STACK_OVERFLOW && cycle) // the top of the stack is chance
        first = cycle->start;
    size_t end = min_u64(thread->frames.count, first + SEARCHED_FRAMES);
    for (int pass = 0; pass < 2; pass++) { // the user's own code before a library's headers
        for (size_t i = first; i < end; i++) {
            const struct report_frame *frame = &thread->frames.items[i];
            bool is_library = text_starts_with(frame->file, "/usr/include/") ||
                              text_starts_with(frame->file, "/usr/lib/") ||
                              text_starts_with(frame->file, "/usr/src/rustc") ||
                              report_frame_is_system(process, frame);
            if (is_library == pass && show_frame(analysis, i))
                return;
        }
    }
}
