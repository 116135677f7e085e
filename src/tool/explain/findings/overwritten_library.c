// A library whose file was written over while it was loaded. Truncating a file drops every page
// that is mapped from it, even those that the loader has relocated, so they come back as the file
// has them.
#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/explain/root_cause.h"

#include <signal.h>

enum { SEARCHED_FRAMES = 16, SEARCHED_BYTES = 1 << 20 };

// Whether the loader may be at work on a library that it has yet to relocate.
static bool is_loading(const struct analysis *a)
{
    static const char *const loaders[] = {"dlopen",   "dlmopen",   "__libc_dlopen",
                                          "_dl_open", "___dlopen", NULL};
    for (size_t i = 0; i < a->process->threads.count; i++) {
        const struct stack *stack = &a->stacks[i];
        vector_for_each (frame, &stack->frames)
            if (text_starts_with_any(stack_frame_function(*frame), loaders))
                return true;
        const struct place *outermost =
            stack->frames.count ? stack->frames.items[stack->frames.count - 1]->place : NULL;
        if (outermost && module_is_loader(outermost->module) && stack->frames.count > 1 &&
            stack->stop == STOP_OUTERMOST)
            return true;
    }
    return false;
}

// A program that is not position-independent lies at numbers that any file may hold.
static bool points_into_module(struct space *space, uint64_t value)
{
    const struct module *module = space_module_at(space, value);
    return module && (module->bias || module != space->program);
}

// A file that was emptied has no headers, and so makes no module.
static bool is_past_end(struct space *space, const struct mapping *mapping, uint64_t address)
{
    struct module *module = space_module_at(space, mapping->start);
    const struct elf *file = module ? module_file(module) : NULL;
    return !file || module->file_state != FILE_FOUND ||
           mapping->file_offset + (address - mapping->start) >= file->bytes.size;
}

// What was not saved proves nothing. Past the file's end, a live process has nothing to read.
static bool has_no_pointer(struct space *space, const struct mapping *mapping)
{
    uint64_t value;
    for (uint64_t at = mapping->start; at < min_u64(mapping->end, mapping->start + SEARCHED_BYTES);
         at += space->arch->word_size) {
        if (!space_read_word(space, at, &value))
            return !space->snapshot->is_saved && is_past_end(space, mapping, at);
        if (points_into_module(space, value))
            return false;
    }
    return true;
}

// Where the file is at hand, the page must be its very bytes.
static bool is_files_page(struct space *space, const struct mapping *mapping)
{
    uint8_t page[PAGE];
    if (is_past_end(space, mapping, mapping->start))
        return true;
    struct bytes saved = bytes_clip(space_module_at(space, mapping->start)->file->bytes,
                                    mapping->file_offset, sizeof page);
    return memory_read(&space->memory, mapping->start, page, saved.size) &&
           bytes_equal((struct bytes){page, saved.size}, saved);
}

// The relocated pages are the first writable mapping, and the one before it that RELRO closed.
static bool has_lost_relocations(struct space *space, uint64_t code)
{
    const struct snapshot *snapshot = space->snapshot;
    const struct mapping *first = snapshot_mapping_at(snapshot, code), *data = first;
    const struct mapping *end = snapshot->mappings.items + snapshot->mappings.count;
    const struct module *module = space_module_at(space, code);
    if (!first || first->deleted ||
        (module ? module == space->program || module_is_loader(module)
                : !(first->access & MAY_EXECUTE) || !text_contains(first->path, ".so")))
        return false;
    while (data < end && text_equal(data->path, first->path) && !(data->access & MAY_WRITE))
        data++;
    if (data == end || data == first || !text_equal(data->path, first->path))
        return false;
    const struct mapping *relocated =
        data - 1 > first && data[-1].access == MAY_READ ? data - 1 : data;
    return has_no_pointer(space, relocated) && has_no_pointer(space, data) &&
           is_files_page(space, relocated);
}

// Returns an address in it, or 0.
static uint64_t find_overwritten(const struct analysis *a)
{
    struct space *space = a->space;
    const struct stack_frame *frame = analysis_fault_frame(a);
    // It may have been left by a jump, or the loader may have met it in a search.
    bool may_be_any = !frame->place || module_is_loader(frame->place->module);
    if (a->fault.signal == SIGBUS && has_lost_relocations(space, frame->frame.pc))
        return frame->frame.pc;
    const struct module *previous = NULL;
    for (int depth = 0; frame && depth < SEARCHED_FRAMES; depth++, frame = frame->caller) {
        const struct module *module = frame->place ? frame->place->module : NULL;
        if (module && module != previous && has_lost_relocations(space, module->start))
            return module->start;
        previous = module;
    }
    const struct module *accessed =
        a->fault.has_address ? space_module_at(space, a->fault.address) : NULL;
    if (accessed && has_lost_relocations(space, accessed->start))
        return accessed->start;
    for (size_t i = 0; may_be_any && i < space->modules.count; i++)
        if (has_lost_relocations(space, space->modules.items[i]->start))
            return space->modules.items[i]->start;
    return 0;
}

static void explain_overwritten_library(struct analysis *a)
{
    uint64_t address = root_cause_is_wanted(a) ? find_overwritten(a) : 0;
    if (!address || is_loading(a))
        return;
    const char *path = snapshot_mapping_at(a->space->snapshot, address)->path;
    root_cause_add(
        a,
        (struct root_cause){
            .cause = MESSAGE(a->arena, "library-overwritten",
                             "{library:file} was overwritten on disk while the process had it "
                             "loaded",
                             path_base_name(path)),
            .evidence = PHRASE("relocations-lost",
                               "  its pages have gone back to the file's bytes, without the "
                               "addresses that the loader had put there"),
            .remedy = PHRASE("replace-by-renaming",
                             "put a new library in place with `install` or `mv`, which leave the "
                             "old file to its users; `cp` and `>` write into it")});
}

const struct explainer overwritten_library_explainer = {.order = 170,
                                                        .explain = explain_overwritten_library};
