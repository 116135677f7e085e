#include "tool/format/resymbolize.h"

#include "engine/base/text.h"
#include "engine/module/place.h"
#include "tool/support/must.h"

#include <fts.h>
#include <stdlib.h>

enum { LONGEST_BUILD_ID = 64 };

static uint64_t key_of(struct bytes build_id)
{
    return hash_bytes(HASH_START, build_id.data, build_id.size);
}

static void list_debug_file(struct resymbolizer *f, const char *path)
{
    SCRATCH_ARENA(scratch);
    const struct elf *elf = elf_open(&scratch, NULL, path, NULL);
    if (!elf || elf->type == ET_CORE || !elf_build_id(elf).size)
        return;
    uint64_t key = key_of(elf_build_id(elf));
    if (elf_find_section(elf, ".debug_info") ||
        (!map_get(&f->debug_dir_files, key) && elf_find_section(elf, ".symtab")))
        must(map_put(f->arena, &f->debug_dir_files, key,
                     (void *)arena_printf(f->arena, "%s", path)));
}

// A file's name may have been redacted, or changed since, so this goes by what is in each.
static const char *find_in_debug_dirs(struct resymbolizer *f, struct bytes build_id)
{
    for (size_t i = 0; i < f->search.debug_dir_count && !f->has_listed_debug_dirs; i++) {
        char *roots[] = {(char *)f->search.debug_dirs[i], NULL};
        FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
        for (FTSENT *entry; walk && (entry = fts_read(walk));)
            if (entry->fts_info == FTS_D && text_equal(entry->fts_name, ".build-id"))
                fts_set(walk, entry, FTS_SKIP); // which is looked in directly
            else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
                list_debug_file(f, entry->fts_path);
        if (walk)
            fts_close(walk);
    }
    f->has_listed_debug_dirs = true;
    return map_get(&f->debug_dir_files, key_of(build_id));
}

static void offer_file(struct module *module, const char *path)
{
    if (path && !module->file)
        module_offer_file(module, elf_open(module->arena, NULL, path, NULL), NULL);
}

static struct bytes parse_build_id(const char *text, uint8_t bytes[static LONGEST_BUILD_ID])
{
    size_t digits = text ? strlen(text) : 0;
    if (!digits || digits % 2 || digits / 2 > LONGEST_BUILD_ID ||
        strspn(text, "0123456789abcdefABCDEF") != digits)
        return (struct bytes){0};
    for (size_t i = 0; i < digits / 2; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
    return (struct bytes){bytes, digits / 2};
}

// The module at its file's own addresses. NULL if nothing here has its symbols.
static struct module *module_for(struct resymbolizer *f, const json_t *saved)
{
    uint8_t bytes[LONGEST_BUILD_ID];
    struct bytes build_id = parse_build_id(field_string(saved, "build_id"), bytes);
    const char *path = field_string(saved, "path");
    if (!build_id.size || !path || path[0] == '[')
        return NULL;
    struct module *module = map_get(&f->modules, key_of(build_id));
    if (!module) {
        module = must(arena_new(f->arena, struct module));
        *module = (struct module){
            .arena = f->arena,
            .search = &f->search,
            .path = must(arena_strdup(f->arena, path)),
            .end = UINT64_MAX,
            .build_id = {must(arena_copy(f->arena, bytes, build_id.size)), build_id.size},
            .file_state = FILE_MISSING,
        };
        offer_file(module, find_in_debug_dirs(f, build_id));
        offer_file(module, path[0] == '/' ? path : NULL);
        must(map_put(f->arena, &f->modules, key_of(build_id), module));
    }
    return module_dwarf(module) || module->file || module->debug_file ? module : NULL;
}

// One process in the course of being finished.
struct resymbolize_job {
    struct resymbolizer *resymbolizer;
    struct arena *scratch;
    json_t *process, *modules;
    struct map improved; // the modules whose "symbols" this has changed
    bool has_gained;     // a name or a line
};

static json_t *module_of(const struct resymbolize_job *job, const json_t *object)
{
    const json_t *index = json_object_get(object, "module_index");
    return json_is_integer(index) ? json_array_get(job->modules, json_integer_value(index)) : NULL;
}

// NULL unless it tells more than the frame does.
static const struct place *better_place(struct resymbolize_job *job, const json_t *frame)
{
    json_t *saved = module_of(job, frame);
    bool has_name = field_string(frame, "function");
    if (!saved || field_string(frame, "file") || field_string(frame, "runtime") ||
        field_flag(frame, "signal_handler") || !field_string(frame, "offset") ||
        (has_name && text_equal(field_string(saved, "symbols"), "dwarf") &&
         !map_get(&job->improved, (uintptr_t)saved)))
        return NULL;
    struct module *module = module_for(job->resymbolizer, saved);
    uint64_t address = field_address(frame, "offset") - field_flag(frame, "return_address");
    const struct place *place = module ? must(module_place(module, address)) : NULL;
    const struct source_call *call = place ? place->calls.items : NULL;
    if (!call || !(call->position.file || (call->function && !has_name)))
        return NULL;
    must(map_put(job->scratch, &job->improved, (uintptr_t)saved, saved));
    dom_set(saved, "symbols", dom_text(module_symbols_kind(module)));
    return place;
}

static void append_calls(json_t *frames, json_t *machine_frame, const struct place *place)
{
    for (size_t i = 0; i < place->calls.count; i++) {
        const struct source_call *call = &place->calls.items[i];
        bool inlined = i + 1 < place->calls.count;
        json_t *frame = must(json_copy(machine_frame));
        dom_set(frame, "function", dom_text(call->function));
        dom_set(frame, "label", dom_text(label_of_call(place->module->arena, call)));
        dom_set(frame, "merged_with", dom_text(inlined ? NULL : place->merged_with));
        dom_set(frame, "file", dom_text(call->position.file));
        if (call->position.line)
            dom_set(frame, "line", json_integer(call->position.line));
        if (call->position.line && call->position.column)
            dom_set(frame, "column", json_integer(call->position.column));
        dom_set(frame, "inlined", json_boolean(inlined));
        if (inlined)
            json_object_del(frame, "args");
        dom_append(frames, frame);
    }
}

// Where each frame, and the end of the stack, has moved to.
struct moves {
    size_t *places;
    size_t count;
};

static size_t moved(struct moves moves, uint64_t index)
{
    return moves.places[min_u64(index, moves.count)];
}

static void move_index(json_t *object, const char *key, struct moves moves)
{
    if (json_is_integer(json_object_get(object, key)))
        dom_set(object, key, json_integer(moved(moves, field_count(object, key))));
}

static void move_indices(const struct resymbolize_job *job, json_t *stack, struct moves moves)
{
    for (struct elements each = field_elements(stack, "cycles"); elements_next(&each);) {
        uint64_t start = field_count(each.value, "start");
        size_t end = moved(moves, start + field_count(each.value, "length"));
        if (json_is_object(each.value))
            dom_set((json_t *)each.value, "length", json_integer(end - moved(moves, start)));
        move_index((json_t *)each.value, "start", moves);
    }
    move_index(json_object_get(stack, "omitted"), "at", moves);
    if (stack == json_array_get(json_object_get(job->process, "threads"), 0)) {
        json_t *crash = json_object_get(job->process, "crash");
        move_index(crash, "frame", moves);
        move_index(json_object_get(crash, "source"), "frame", moves);
    }
}

// For each frame that is not inlined, its better place or NULL.
static const struct place **find_places(struct resymbolize_job *job, const json_t *frames,
                                        size_t count)
{
    const struct place **places = must(arena_array(job->scratch, const struct place *, count));
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || !field_flag(json_array_get(frames, i), "inlined"))
            places[i] = better_place(job, json_array_get(frames, i));
    const struct place *caller = NULL; // it tells merged functions apart
    for (size_t i = count; i-- > 0;) {
        const json_t *frame = json_array_get(frames, i);
        if (field_flag(frame, "inlined"))
            continue;
        if (places[i] && caller)
            places[i] = place_called_from(places[i], caller);
        bool is_sure = !text_equal(field_string(frame, "trust"), "scan");
        caller = is_sure && field_flag(frame, "return_address") ? places[i] : NULL;
    }
    return places;
}

// One machine frame becomes a frame for each inlined call, in the stead of any that it had.
static void finish_stack(struct resymbolize_job *job, json_t *stack, json_t *old)
{
    size_t count = json_array_size(old);
    struct moves moves = {must(arena_array(job->scratch, size_t, count + 1)), count};
    json_t *frames = must(json_array());
    const struct place **places = find_places(job, old, count);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && field_flag(json_array_get(old, last), "inlined");)
            last++;
        const struct place *place = places[last];
        for (size_t i = first; i <= last; i++) {
            moves.places[i] = json_array_size(frames);
            if (!place)
                dom_append(frames, json_incref(json_array_get(old, i)));
        }
        job->has_gained |= place != NULL;
        if (place)
            append_calls(frames, json_array_get(old, last), place);
    }
    moves.places[count] = json_array_size(frames);
    dom_set(stack, "frames", frames);
    move_indices(job, stack, moves);
}

// Threads have stacks, and so has a guarded block.
static void finish_stacks(struct resymbolize_job *job, json_t *value)
{
    if (json_is_array(json_object_get(value, "frames"))) {
        finish_stack(job, value, json_object_get(value, "frames"));
        return;
    }
    for (struct members each = {value}; members_next(&each);)
        finish_stacks(job, (json_t *)each.value);
    for (struct elements each = {value}; elements_next(&each);)
        finish_stacks(job, (json_t *)each.value);
}

static void drop_followed_advice(const struct resymbolize_job *job)
{
    json_t *kept = must(json_array());
    for (struct elements each = field_elements(job->process, "advice"); elements_next(&each);)
        if (!word_is_listed(field_string(each.value, "id"),
                            "no-debug-info missing-file build-id-mismatch") ||
            !text_equal(field_string(module_of(job, each.value), "symbols"), "dwarf") ||
            !module_for(job->resymbolizer, module_of(job, each.value)))
            dom_append(kept, json_incref((json_t *)each.value));
    dom_set(job->process, "advice", kept);
}

static void finish_report(struct resymbolizer *resymbolizer, json_t *report)
{
    for (struct elements each = field_elements(report, "processes"); elements_next(&each);) {
        json_t *process = (json_t *)each.value;
        struct resymbolize_job job = {resymbolizer, reused_arena_begin(&resymbolizer->scratch),
                                      process, json_object_get(process, "modules")};
        if (!json_is_object(process))
            continue;
        finish_stacks(&job, process);
        drop_followed_advice(&job);
        // An earlier release's signature stays while it is true, as its owner may have filed it.
        const char *signature = field_string(json_object_get(process, "crash"), "signature");
        if (job.has_gained || !signature_is_outdated(signature))
            dom_sign(job.scratch, process);
    }
}

void resymbolize_document(struct resymbolizer *resymbolizer, json_t *document)
{
    if (text_equal(field_string(document, "format"), "inquest-report")) {
        finish_report(resymbolizer, document);
        return;
    }
    for (struct members each = {document}; members_next(&each);)
        resymbolize_document(resymbolizer, (json_t *)each.value);
    for (struct elements each = {document}; elements_next(&each);)
        resymbolize_document(resymbolizer, (json_t *)each.value);
    const json_t *crash = dom_first_crash(json_object_get(document, "report"));
    if (field_string(document, "signature"))
        dom_set(document, "signature", dom_text(field_string(crash, "signature")));
}
