// The lines around the innermost frame whose source is on this machine.
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/explain.h"
#include "tool/explain/source_fit.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CONTEXT_LINES = 2,
    LINE_WIDTH = 160,
    TAB_WIDTH = 4,
    SOURCE_LIMIT = 64 << 20,
    SEARCHED_FRAMES = 64,
    MOST_MISFITS = 3, // so that a program cannot guess its way into a file, frame by frame
};

// A compiler reads no scripts, and it is in those that people keep their settings and secrets.
static bool is_source_name(const char *path, const struct report_frame *frame)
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

struct source_file {
    struct bytes text;
    char real_name[PATH_LIMIT];
    bool is_packed; // in a bundle
};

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

// The path comes from the target, which must not be able to have any file put in a report: not
// by a symbolic link either.
static bool read_source(struct arena *arena, const char *root, const struct report_frame *frame,
                        struct source_file *out)
{
    int fd = frame->file[0] == '/' && is_source_name(frame->file, frame)
                 ? file_open(root, frame->file, NULL)
                 : -1;
    if (fd < 0)
        return false;
    char *real = out->real_name;
    struct stat status;
    out->is_packed = fstat(fd, &status) == 0 && status.st_nlink == 0;
    struct bytes saved;
    bool is_source = find_real_name(fd, root, frame->file, real) && is_source_name(real, frame) &&
                     file_map_fd(arena, fd, real, &saved, NULL);
    close(fd);
    return is_source &&
           encoding_decode(arena, bytes_clip(saved, 0, SOURCE_LIMIT), &out->text, NULL) &&
           out->text.size && !memchr(out->text.data, '\0', out->text.size);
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

static bool take_lines(struct arena *arena, struct bytes file, unsigned wanted,
                       struct report_crash *crash)
{
    struct cursor rest = cursor_over(file);
    uint64_t number = 1;
    for (; cursor_left(&rest) && number <= (uint64_t)wanted + CONTEXT_LINES; number++) {
        struct bytes line = text_take_line(&rest);
        const char *text = (const char *)line.data;
        if (number + CONTEXT_LINES >= wanted)
            must_push(
                arena, &crash->source,
                (struct report_source_line){(unsigned)number, shown_line(arena, text, line.size)});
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

// A process of the user's own could have read the file and printed it.
static bool runs_as_user(const struct snapshot *snapshot)
{
    char folder[32];
    struct stat status;
    buffer_printf(folder, sizeof folder, "/proc/%d", snapshot->pid);
    return !snapshot->is_saved && stat(folder, &status) == 0 && status.st_uid == geteuid();
}

// What lies under a program's own folder came with it, unless that folder holds everything.
static bool came_with(const struct module *module, const char *source)
{
    static const char *const shared[] = {"/",     "/tmp/", "/var/tmp/", "/home/",
                                         "/opt/", "/srv/", NULL};
    char folder[PATH_LIMIT], home[PATH_LIMIT];
    if (!module || !module->file || !realpath(module->file->path, folder))
        return false;
    folder[path_folder_length(folder)] = '\0';
    bool holds_home = realpath(getenv("HOME") ?: "/", home) &&
                      strncmp(home, folder, strlen(folder) - 1) == 0 &&
                      strchr("/", home[strlen(folder) - 1]);
    return !holds_home && !text_is_one_of(folder, shared) && text_starts_with(source, folder);
}

// NULL for a runtime's frame.
static const struct source_call *call_of(const struct stack *stack, size_t index)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct stack_frame *frame = stack->frames.items[i];
        size_t end = analysis_report_index(stack, i + 1);
        if (index >= end)
            continue;
        size_t count = frame->place && !frame->named.count ? frame->place->calls.count : 0;
        return count && end - index <= count ? &frame->place->calls.items[count - (end - index)]
                                             : NULL;
    }
    return NULL;
}

struct source_search {
    struct analysis *analysis;
    int misfits;
    const char *withheld; // the first file that did not fit
};

// A stranger's program must not get lines of the user's own files into a report that goes back.
static bool may_quote(struct source_search *s, const struct source_file *file, size_t index,
                      const struct module *module)
{
    static const char *const public[] = {"/usr/include/", "/usr/src/debug/", "/usr/src/rustc",
                                         NULL};
    const struct analysis *a = s->analysis;
    const struct report_frame *frame = &a->process->threads.items[0].frames.items[index];
    SCRATCH_ARENA(scratch);
    if (file->is_packed || text_starts_with_any(file->real_name, public))
        return true;
    // Such a core needs only the path of a program of the user's to point into its source.
    bool is_claimed = frame->unverified && module && !module->headers && !a->space->options.exe &&
                      !a->space->snapshot->open_mapping;
    if (!is_claimed && s->misfits < MOST_MISFITS &&
        source_defines(&scratch, file->text, frame, call_of(&a->stacks[0], index)))
        return true;
    if (!is_claimed && (runs_as_user(a->space->snapshot) || came_with(module, file->real_name)) &&
        source_mentions(&scratch, file->text, frame))
        return true;
    s->withheld = s->misfits++ ? s->withheld : frame->file;
    return false;
}

static bool show_frame(void *context, size_t index)
{
    struct source_search *search = context;
    struct analysis *analysis = search->analysis;
    struct report_process *process = analysis->process;
    const struct report_frame *frame = &process->threads.items[0].frames.items[index];
    const char *root = analysis->space->options.search.root;
    const struct module *module = frame->module_index == NO_MODULE || frame->runtime
                                      ? NULL
                                      : analysis->space->modules.items[frame->module_index];
    SCRATCH_ARENA(scratch);
    struct source_file file;
    if (!frame->file || !frame->line)
        return false;
    if (!read_source(&scratch, root, frame, &file)) {
        // Debug info from inside a root speaks only of files inside it.
        bool may_leave = root && module && module->debug_file && !module->debug_file_root;
        root = NULL;
        if (!may_leave || !read_source(&scratch, root, frame, &file))
            return false;
    }
    bool is_targets = root && analysis->space->snapshot->is_saved; // and so none of the user's
    if ((!is_targets && !may_quote(search, &file, index, module)) ||
        !take_lines(analysis->arena, file.text, frame->line, process->crash))
        return false;
    process->crash->source_frame = (int)index;

    time_t built = module && module->file ? modified_at(module->file_root, module->file->path) : 0;
    if (built && modified_at(root, frame->file) > built)
        ADD_GAP(analysis, "source-newer",
                "{source:file} is newer than {module:file}, so its lines may have moved",
                path_base_name(frame->file), path_base_name(module->path));
    return true;
}

typedef bool frame_shower(void *context, size_t index);

static void show_best_frame(const struct report_process *process, frame_shower *show, void *context)
{
    const struct report_thread *thread = &process->threads.items[0];
    size_t first = (size_t)process->crash->frame;
    const struct report_cycle *cycle = report_longest_cycle(thread);
    if (process->crash->kind == CRASH_STACK_OVERFLOW && cycle) // the top of the stack is chance
        first = cycle->start;
    size_t end = min_u64(thread->frames.count, first + SEARCHED_FRAMES);
    for (int pass = 0; pass < 2; pass++) { // the user's own code before a library's headers
        for (size_t i = first; i < end; i++) {
            const struct report_frame *frame = &thread->frames.items[i];
            if (report_frame_is_library(process, frame) == pass && show(context, i))
                return;
        }
    }
}

static void explain_source(struct analysis *analysis)
{
    struct source_search search = {.analysis = analysis};
    struct report_process *process = analysis->process;
    show_best_frame(process, show_frame, &search);
    if (search.withheld && process->crash->source.count == 0)
        ADD_GAP(analysis, "source-unproven",
                "{file} is not shown: nothing in it proves that it is the source of this program",
                path_base_name(search.withheld));
}

struct source_folder {
    struct arena *arena;
    struct report_process *process;
    char folder[PATH_LIMIT];
};

static bool show_frame_in_project(void *context, size_t index)
{
    struct source_folder *project = context;
    const struct report_frame *frame = &project->process->threads.items[0].frames.items[index];
    SCRATCH_ARENA(scratch);
    char real[PATH_LIMIT];
    struct source_file file;
    if (!frame->file || !frame->line || !realpath(frame->file, real) ||
        !text_starts_with(real, arena_printf(&scratch, "%s/", project->folder)) ||
        !read_source(&scratch, NULL, frame, &file) ||
        !take_lines(project->arena, file.text, frame->line, project->process->crash))
        return false;
    project->process->crash->source_frame = (int)index;
    return true;
}

void explain_source_under(struct arena *arena, struct report_process *process, const char *folder)
{
    struct source_folder project = {arena, process};
    const struct report_crash *crash = process->crash;
    if (crash->frame != NO_FRAME && crash->signal && crash->source.count == 0 &&
        realpath(folder ? folder : ".", project.folder))
        show_best_frame(process, show_frame_in_project, &project);
}

const struct explainer source_explainer = {.order = 70, .explain = explain_source};
