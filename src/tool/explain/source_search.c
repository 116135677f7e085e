#include "tool/explain/source_search.h"

#include "engine/base/file_view.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/source_fit.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    MOST_MISFITS = 3,  // so that a program cannot guess its way into a file, frame by frame
    MOST_FOLDERS = 16, // of a path, that are tried under a folder of the user's
};

typedef int opener(const char *root, const char *path, struct error *err);

static struct source_file *read_once(struct source_search *s, opener *open, const char *root,
                                     const char *path, const struct report_frame *frame)
{
    static struct source_file missing;
    uint64_t key = hash_text(hash_text(HASH_START + (open == file_open), root ?: ""), path);
    struct source_file *file = map_get(&s->files, key);
    if (!file) {
        file = source_file_read(s->scratch, open(root, path, NULL), root, path, frame) ?: &missing;
        must(map_put(s->scratch, &s->files, key, file));
    }
    return file != &missing && source_name_fits(file->real_name, frame) ? file : NULL;
}

// Java names a file without the folders of its package.
static const char *path_of(struct arena *arena, const struct report_frame *frame)
{
    bool has_package =
        text_equal(frame->runtime, "jvm") && frame->function && !strchr(frame->file, '/');
    char *path = must(arena_strdup(arena, has_package ? frame->function : frame->file));
    for (char *c = path; *c; c++)
        *c = *c == '\\' || (has_package && *c == '.') ? '/' : *c;
    if (!has_package)
        return path;
    path[max_u64(path_folder_length(path), 1) - 1] = '\0'; // the method
    return arena_printf(arena, "%.*s%s", path_folder_length(path), path, frame->file);
}

// The end of a path that cannot lead out of a folder, and is worth trying there.
static const char *longest_tail(const char *path)
{
    const char *tail = path + strlen(path);
    for (int folders = 0; tail > path && folders <= MOST_FOLDERS; folders++) {
        const char *start = tail - (folders > 0);
        while (start > path && start[-1] != '/')
            start--;
        if (text_starts_with(start, "../"))
            break;
        tail = start;
    }
    return tail + strspn(tail, "/");
}

// Two files may have one name, so the one that defines the function goes before any other, and
// then the one with more of the path.
static struct source_file *find_in_folders(struct source_search *s,
                                           const struct report_frame *frame,
                                           const struct source_call *call)
{
    struct source_file *likeliest = NULL;
    struct bytes line;
    for (const char *tail = longest_tail(path_of(s->scratch, frame)); *tail;
         tail += strspn(tail, "/")) {
        vector_for_each (folder, &s->folders) {
            struct source_file *file =
                read_once(s, file_open_real, NULL, path_join(s->scratch, *folder, tail), frame);
            if (!file || !source_line_at(file, frame->line, &line))
                continue;
            file->is_offered = true;
            if (source_defines(s->scratch, file, frame, call))
                return file;
            if (!likeliest && source_mentions(s->scratch, file, frame))
                likeliest = file;
        }
        tail += strcspn(tail, "/");
    }
    return likeliest;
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

// NULL for a runtime's frame, and for a stack that was only recorded.
static const struct source_call *call_of(const struct analysis *a,
                                         const struct report_thread *thread, size_t index)
{
    const struct stack *stack = NULL;
    for (size_t i = 0;
         a && !stack && i < min_u64(a->process->threads.count, a->space->snapshot->threads.count);
         i++)
        stack = thread == &a->process->threads.items[i] ? &a->stacks[i] : NULL;
    const struct stack_frame *frame;
    return stack ? analysis_call_at(stack, index, &frame) : NULL;
}

// A stranger who knows where a function begins gets one place in it quoted, however many frames
// they make up.
static bool is_proven(struct source_search *s, struct source_file *file,
                      const struct report_frame *frame, const struct source_call *call)
{
    unsigned start = s->misfits < MOST_MISFITS ? source_defines(s->scratch, file, frame, call) : 0;
    uint64_t key = hash_bytes(hash_text(HASH_START, file->real_name), &start, sizeof start);
    const struct report_frame *quoted = start ? map_get(&s->proofs, key) : NULL;
    if (start && !quoted)
        must(map_put(s->scratch, &s->proofs, key, (void *)frame));
    return start && (!quoted || quoted->line == frame->line);
}

// A stranger's program must not get lines of the user's own files into a report that goes back.
static bool may_quote(struct source_search *s, struct source_file *file,
                      const struct report_frame *frame, const struct source_call *call,
                      const struct module *module)
{
    static const char *const public[] = {"/usr/include/", "/usr/src/debug/", "/usr/src/rustc",
                                         NULL};
    const struct space *space = s->analysis->space;
    if (file->is_packed || text_starts_with_any(file->real_name, public))
        return true;
    // Such a core needs only the path of a program of the user's to point into its source.
    bool is_claimed = frame->unverified && module && !module->headers && !space->options.exe &&
                      !space->snapshot->open_mapping;
    if (!is_claimed && (is_proven(s, file, frame, call) ||
                        ((runs_as_user(space->snapshot) || came_with(module, file->real_name)) &&
                         source_mentions(s->scratch, file, frame))))
        return true;
    s->withheld = s->misfits++ ? s->withheld : frame->file;
    return false;
}

static struct source_file *find_as_named(struct source_search *s, const struct report_frame *frame,
                                         const struct source_call *call)
{
    const struct space *space = s->analysis->space;
    const char *root = space->options.search.root;
    const struct module *module = frame->module_index == NO_MODULE || frame->runtime
                                      ? NULL
                                      : space->modules.items[frame->module_index];
    struct source_file *file = read_once(s, file_open, root, frame->file, frame);
    if (file && root && space->snapshot->is_saved) // it is the target's, and none of the user's
        return file;
    // Debug info from inside a root speaks only of files inside it.
    if (!file && root && module && module->debug_file && !module->debug_file_root)
        file = read_once(s, file_open, NULL, frame->file, frame);
    return file && may_quote(s, file, frame, call, module) ? file : NULL;
}

static struct source_file *find_in_project(struct source_search *s,
                                           const struct report_frame *frame)
{
    struct source_file *file =
        s->project ? read_once(s, file_open, NULL, frame->file, frame) : NULL;
    return file && path_within(s->project, file->real_name) ? file : NULL;
}

static struct source_file *find_for(struct source_search *s, const struct report_frame *frame,
                                    const struct source_call *call)
{
    if (!frame->file || !frame->line || !source_name_fits(frame->file, frame))
        return NULL;
    // The user's word goes first, but a library's file may only share its name with one of theirs.
    bool is_users = !report_frame_is_library(s->process, frame);
    struct source_file *file =
        s->folders.count && is_users ? find_in_folders(s, frame, call) : NULL;
    if (!file && frame->file[0] == '/')
        file = s->analysis ? find_as_named(s, frame, call) : find_in_project(s, frame);
    if (!file && s->folders.count && !is_users)
        file = find_in_folders(s, frame, call);
    struct bytes line;
    return file && source_line_at(file, frame->line, &line) ? file : NULL;
}

struct source_file *source_search_frame(struct source_search *s, const struct report_thread *thread,
                                        size_t index)
{
    return find_for(s, &thread->frames.items[index], call_of(s->analysis, thread, index));
}

struct source_file *source_search_call(struct analysis *analysis, const struct source_call *call,
                                       uint64_t address)
{
    struct report_frame frame = {.function = call->function,
                                 .file = call->position.file,
                                 .line = call->position.line,
                                 .module_index = space_module_index(analysis->space, address)};
    struct source_search search = {.scratch = analysis->space->arena,
                                   .process = analysis->process,
                                   .folders = analysis->space->options.search.source_dirs,
                                   .analysis = analysis};
    return find_for(&search, &frame, call->scope_count ? call : NULL);
}
