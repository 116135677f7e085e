// The lines around the frame that best shows the crash, and around each of the user's frames.
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/source_search.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <unistd.h>

enum { SEARCHED_FRAMES = 64, SEARCHED_STACKS = 32, MOST_EXCERPTS = 64, KEPT_TEXT = 2048 };

// The user's own code goes first. Another's is of interest only if theirs led to it.
static struct source_file *find_best_frame(struct source_search *search, int *index)
{
    const struct report_process *process = search->process;
    const struct report_thread *thread = &process->threads.items[0];
    size_t first = (size_t)process->crash->frame;
    const struct report_cycle *cycle = report_longest_cycle(thread);
    if (process->crash->kind == CRASH_STACK_OVERFLOW && cycle) // the top of the stack is chance
        first = cycle->start;
    size_t end = min_u64(thread->frames.count, first + SEARCHED_FRAMES);
    for (int wants_library = 0; wants_library < 2; wants_library++) {
        for (size_t i = first; i < end; i++) {
            bool is_library = report_frame_is_library(process, &thread->frames.items[i]);
            if (wants_library && !is_library)
                break;
            struct source_file *file =
                is_library == wants_library ? source_search_frame(search, thread, i) : NULL;
            if (file) {
                *index = (int)i;
                return file;
            }
        }
    }
    return NULL;
}

static struct source_file *add_crash_source(struct arena *arena, struct source_search *search)
{
    struct report_crash *crash = search->process->crash;
    struct source_file *file = find_best_frame(search, &crash->source_frame);
    if (!file)
        return NULL;
    const struct report_frame *frames = search->process->threads.items[0].frames.items;
    crash->source = source_lines_around(arena, file, frames[crash->source_frame].line);
    crash->source_path = file->is_offered ? must(arena_strdup(arena, file->real_name)) : NULL;
    return file;
}

static void add_stack_excerpts(struct arena *arena, struct report_process *process,
                               struct source_search *search, const struct report_thread *thread)
{
    for (size_t i = 0; i < min_u64(thread->frames.count, SEARCHED_FRAMES) &&
                       process->excerpts.count < MOST_EXCERPTS;
         i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        if (!frame->line || report_frame_excerpt(process, frame) ||
            report_frame_is_library(process, frame))
            continue;
        struct source_file *file = source_search_frame(search, thread, i);
        struct bytes line;
        // A bundle's file is blank but for the lines that were packed.
        if (file && source_line_at(file, frame->line, &line) && line.size)
            must_push(
                arena, &process->excerpts,
                (struct report_excerpt){.file = frame->file,
                                        .line = frame->line,
                                        .lines = source_lines_around(arena, file, frame->line)});
    }
}

static void add_excerpts(struct arena *arena, struct report_process *process,
                         struct source_search *search)
{
    const struct report_block *block = process->crash ? process->crash->block : NULL;
    if (process->crash && process->crash->thrown)
        add_stack_excerpts(arena, process, search, &process->crash->thrown->thread);
    if (block && block->freed)
        add_stack_excerpts(arena, process, search, &block->freed->thread);
    if (block && block->allocated)
        add_stack_excerpts(arena, process, search, &block->allocated->thread);
    for (size_t i = 0; i < min_u64(process->threads.count, SEARCHED_STACKS); i++)
        add_stack_excerpts(arena, process, search, &process->threads.items[i]);
}

// The frame whose source a reader would look for, if another's or none is shown.
static const struct report_frame *frame_without_source(const struct report_process *process)
{
    const struct report_frame *own = report_own_frame(process);
    if (!process->crash || !own || !own->file || !own->line || !source_name_fits(own->file, own) ||
        report_frame_owner(process, own) > OWNER_LIBRARY)
        return NULL;
    size_t index = (size_t)(own - process->threads.items[0].frames.items);
    const struct report_crash *crash = process->crash;
    bool is_shown = crash->source.count && (size_t)crash->source_frame == index;
    return is_shown || index >= (size_t)crash->frame + SEARCHED_FRAMES ? NULL : own;
}

static void say_what_is_missing(struct analysis *a, const struct source_search *search)
{
    const struct report_frame *own = frame_without_source(a->process);
    if (search->withheld && a->process->crash->source.count == 0)
        ADD_GAP(a, "source-unproven",
                "{file} is not shown: nothing in it proves that it is the source of this program",
                path_base_name(search->withheld));
    else if (own)
        analysis_advise(
            a, NO_MODULE,
            MESSAGE(a->arena, "source-not-found",
                    "the source was not found at {file}{?{searched:flag}, nor under --source-dir}",
                    own->file, search->folders.count > 0),
            PHRASE("give-source-folder", "give its folder with --source-dir DIR"));
}

static void warn_if_newer(struct analysis *a, const struct source_file *file)
{
    const struct report_frame *frame =
        &a->process->threads.items[0].frames.items[a->process->crash->source_frame];
    const struct module *module = frame->module_index == NO_MODULE || frame->runtime
                                      ? NULL
                                      : a->space->modules.items[frame->module_index];
    int fd = module && module->file ? file_open(module->file_root, module->file->path, NULL) : -1;
    struct stat built;
    if (fd < 0)
        return;
    if (fstat(fd, &built) == 0 && built.st_mtime && file->modified > built.st_mtime)
        ADD_GAP(a, "source-newer",
                "{source:file} is newer than {module:file}, so its lines may have moved",
                path_base_name(frame->file), path_base_name(module->path));
    close(fd);
}

static void keep_text(struct analysis *a, struct source_file *file)
{
    const struct report_frame *frames = a->process->threads.items[0].frames.items;
    struct bytes line;
    if (!source_line_at(file, frames[a->process->crash->source_frame].line, &line))
        return;
    struct bytes text = bytes_clip(file->text, (uint64_t)(line.data - file->text.data), KEPT_TEXT);
    a->source_text = must(arena_strndup(a->space->arena, (const char *)text.data, text.size));
}

static void explain_source(struct analysis *a)
{
    struct source_search search = {.scratch = a->space->arena,
                                   .process = a->process,
                                   .folders = a->space->options.search.source_dirs,
                                   .analysis = a};
    if (a->process->crash && a->process->crash->frame != NO_FRAME && analysis_fault_frame(a)) {
        struct source_file *file = add_crash_source(a->arena, &search);
        if (file) {
            warn_if_newer(a, file);
            keep_text(a, file);
        }
        say_what_is_missing(a, &search);
    }
    add_excerpts(a->arena, a->process, &search);
}

void explain_saved_source(struct arena *arena, struct report_process *process, const char *project,
                          text_list folders)
{
    SCRATCH_ARENA(scratch);
    struct source_search search = {.scratch = &scratch,
                                   .process = process,
                                   .folders = folders,
                                   .project = project ? path_resolve(&scratch, project) : NULL};
    const struct report_crash *crash = process->crash;
    if (crash && crash->frame != NO_FRAME && (crash->signal || crash->kind == CRASH_PANIC) &&
        (crash->source.count == 0 || frame_without_source(process)))
        add_crash_source(arena, &search);
    add_excerpts(arena, process, &search);
    size_t kept = 0;
    vector_for_each (advice, &process->advice)
        if (!text_equal(advice->id, "source-not-found") || frame_without_source(process))
            process->advice.items[kept++] = *advice;
    process->advice.count = kept;
}

const struct explainer source_explainer = {
    .order = 70, .needs_no_fault = true, .explain = explain_source};
