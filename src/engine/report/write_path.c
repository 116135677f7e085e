// A source file's path, less what tells only where it was built.
#include "engine/base/text.h"
#include "engine/report/text_writer.h"

enum { SAMPLED_FRAMES = 256 };

static const char *without_dots(struct arena *arena, const char *path)
{
    struct writer w = writer_to_arena(arena);
    size_t floor = path[0] == '/'; // ".." cannot remove what comes before this
    writer_put(&w, path, floor);
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        bool is_up = size == 2 && path[0] == '.' && path[1] == '.';
        if (is_up && w.length > floor) {
            while (--w.length > floor && w.data[w.length - 1] != '/') {
            }
        } else if (size != 1 || path[0] != '.') {
            writer_put(&w, path, size + (path[size] == '/'));
            floor = is_up ? w.length : floor;
        }
    }
    return writer_text(&w);
}

// What follows the folder, or NULL.
static const char *inside(const char *folder, const char *path)
{
    bool is_inside = folder && folder[0] && folder[1] && text_starts_with(path, folder) &&
                     path[strlen(folder)] == '/';
    return is_inside ? path + strlen(folder) + 1 : NULL;
}

// What follows the place in which a toolchain or a package manager keeps source, or NULL.
static const char *inside_package(const char *path)
{
    static const struct {
        const char *mark;
        int more_folders; // such as a version or a hash
    } stores[] = {
        {"/include/c++/", 1},      {"/rustc/", 2},        {"/rustlib/src/rust/", 1},
        {"/registry/src/", 1},     {"/pkg/mod/", 0},      {"/site-packages/", 0},
        {"/dist-packages/", 0},    {"/node_modules/", 0}, {"/usr/src/debug/", 0},
        {"/usr/src/rustc-", 2},    {"/usr/lib/go-", 2},   {"/usr/share/go-", 2},
        {"/usr/local/go/src/", 0},
    };
    for (size_t i = 0; i < COUNT(stores); i++) {
        const char *rest = strstr(path, stores[i].mark);
        rest = rest ? rest + strlen(stores[i].mark) - 1 : NULL;
        for (int k = 0; rest && k < stores[i].more_folders; k++)
            rest = strchr(rest + 1, '/');
        if (rest)
            return rest + 1;
    }
    return NULL;
}

// The folder that holds all of the user's files that lie outside the current one. "" if none does.
static const char *find_project_folder(struct text_writer *page)
{
    char *folder = NULL;
    size_t seen = 0;
    vector_for_each (thread, &page->process->threads) {
        for (size_t i = 0; i < thread->frames.count && seen < SAMPLED_FRAMES; i++, seen++) {
            const struct report_frame *frame = &thread->frames.items[i];
            if (!text_starts_with(frame->file, "/") ||
                report_frame_is_library(page->process, frame))
                continue;
            const char *path = without_dots(page->scratch, frame->file);
            if (inside(page->style->folder, path))
                continue;
            if (!folder && !(folder = arena_strdup(page->scratch, path)))
                return "";
            while (folder[0] && !inside(folder, path))
                *strrchr(folder, '/') = '\0';
        }
    }
    return folder ?: "";
}

const char *text_path(struct text_writer *page, const char *path)
{
    path = without_dots(page->scratch, path);
    return inside(page->style->folder, path) ?: path;
}

const char *text_short_path(struct text_writer *page, const char *path)
{
    path = text_path(page, path);
    if (page->style->full || path[0] != '/')
        return path;
    page->project_folder = page->project_folder ?: find_project_folder(page);
    return inside(page->project_folder, path) ?: inside_package(path) ?: path;
}
