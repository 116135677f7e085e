#include "tool/managed/perf/perf.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/unwind/guess.h"
#include "tool/managed/perf/code_list.h"
#include "tool/managed/perf/label.h"
#include "tool/support/must.h"

#include <errno.h>
#include <stdlib.h>

enum { LABEL_LIMIT = 4096, STATUS_LIMIT = 64 << 10 };

struct perf {
    struct code_source source;
    struct space *space;
    struct code_list list;
    bool is_loaded, is_dotnet;
};

// A file that is merely absent is noted only if it `must_exist`.
static bool add_file(struct perf *perf, const char *root, const char *path, bool must_exist)
{
    struct space *space = perf->space;
    struct bytes file;
    struct error err;
    if (!file_map(space->arena, root, path, &file, &err)) {
        if (must_exist || (err.code != ENOENT && err.code != ENOTDIR))
            space_note(space, "JIT code may lack names: %s", err.message);
        return false;
    }
    size_t bad_lines = 0;
    if (!is_jitdump(file))
        bad_lines = code_list_add_perf_map(&perf->list, file);
    else if (!code_list_add_jitdump(&perf->list, file, space->arch, &err))
        space_note(space, "JIT code may lack the names in %s: %s", path, err.message);
    if (bad_lines)
        space_note(space, "%s has %'zu %s not of the form \"ADDRESS SIZE NAME\"", path, bad_lines,
                   bad_lines == 1 ? "line" : "lines");
    return true;
}

// A process in a container names its files after the pid that it has there.
static int own_pid(struct space *space)
{
    int pid = space->snapshot->pid;
    struct bytes status;
    if (!space->snapshot->open_mapping || // it is not a process of this machine
        !file_read(space->arena, NULL, arena_printf(space->arena, "/proc/%d/status", pid),
                   STATUS_LIMIT, &status, NULL))
        return pid;
    char *rest = strstr((char *)status.data, "\nNSpid:");
    for (rest = rest ? rest + strlen("\nNSpid:") : NULL; rest && *rest == '\t';)
        pid = (int)strtol(rest, &rest, 10);
    return pid;
}

// In /tmp, here, or beside a file that the process had mapped: its main assembly, say, or the
// jitdump itself, which most JITs map so that perf hears of it.
static void add_file_named(struct perf *perf, const char *name)
{
    struct space *space = perf->space;
    const char *root = space->options.search.root, *tried = NULL;
    if (add_file(perf, root, arena_printf(space->arena, "/tmp/%s", name), false) ||
        add_file(perf, NULL, name, false))
        return;
    vector_for_each (mapping, &space->snapshot->mappings) {
        if (!text_starts_with(mapping->path, "/") || mapping->file_offset)
            continue;
        const char *path = arena_printf(space->arena, "%.*s%s", path_folder_length(mapping->path),
                                        mapping->path, name);
        bool is_mapped = text_equal(path, mapping->path);
        if ((is_mapped || !text_equal(path, tried)) && add_file(perf, root, path, is_mapped))
            return;
        tried = path;
    }
}

static void load(struct perf *perf, const char *given)
{
    struct arena *arena = perf->space->arena;
    if (given) {
        add_file(perf, NULL, given, true);
    } else {
        int pid = own_pid(perf->space);
        add_file_named(perf, arena_printf(arena, "perf-%d.map", pid));
        add_file_named(perf, arena_printf(arena, "jit-%d.dump", pid)); // last, since it tells more
    }
    code_list_seal(&perf->list);
    vector_for_each (module, &perf->space->modules)
        perf->is_dotnet |= text_equal(path_base_name((*module)->path), "libcoreclr.so");
    perf->is_loaded = true;
}

static void advise(struct space *space, struct space_advice advice)
{
    vector_for_each (given, &space->advice)
        if (text_equal(given->id, advice.id))
            return;
    must_push(space->arena, &space->advice, advice);
}

static void explain_unnamed(const struct perf *perf, bool is_precompiled)
{
    static const struct space_advice no_map = {
        "no-perf-map", ".NET's frames have no names without its perf map",
        "run it with DOTNET_PerfMapEnabled=3, or give the map with --perf-map FILE"};
    static const struct space_advice precompiled = {
        "precompiled-dotnet", ".NET leaves precompiled methods out of its perf map",
        "run it with DOTNET_ReadyToRun=0"};
    if (perf->is_dotnet && !perf->list.codes.count)
        advise(perf->space, no_map);
    else if (is_precompiled)
        advise(perf->space, precompiled);
    else if (perf->list.codes.count)
        space_note(perf->space, "some generated code has no name: the JIT had not written it to "
                                "its perf map or jitdump");
}

static bool find(struct code_source *self, uint64_t address)
{
    struct perf *perf = CONTAINER_OF(self, struct perf, source);
    struct module *module = space_module_at(perf->space, address);
    if ((module && (module->headers || module->file)) || !space_is_executable(perf->space, address))
        return false;
    if (!perf->is_loaded)
        load(perf, NULL);
    if (code_list_find(&perf->list, address))
        return true;
    bool is_precompiled = perf->is_dotnet && module && text_ends_with(module->path, ".dll");
    explain_unnamed(perf, is_precompiled);
    return is_precompiled;
}

static enum stop_reason step(struct code_source *self, const struct thread_state *thread,
                             struct frame *frame, struct frame *caller)
{
    struct perf *perf = CONTAINER_OF(self, struct perf, source);
    struct space *space = perf->space;
    uint64_t address = frame_lookup_address(frame);
    const struct jit_code *code = code_list_find(&perf->list, address);
    struct cfi_row row;
    if (!code)
        return STOP_NO_RULES;
    if (jit_code_row(code, space->arch, address, &row) &&
        walk_step_by_row(space->arch, &space->memory, &row, frame, caller) == STOP_NOT_YET &&
        space_is_executable(space, caller->pc & space->code_address_mask))
        return STOP_NOT_YET;
    return guess_by_prologue(space, code->start, frame, caller) ? STOP_NOT_YET : STOP_NO_RULES;
}

static void name(struct code_source *self, const struct thread_state *thread,
                 const struct frame *frame, source_frames *out)
{
    struct perf *perf = CONTAINER_OF(self, struct perf, source);
    struct arena *arena = perf->space->arena;
    uint64_t address = frame_lookup_address(frame);
    const struct jit_code *code = code_list_find(&perf->list, address);
    if (!code) {
        must_push(arena, out, (struct source_frame){.runtime = "dotnet"});
        return;
    }
    bool is_cut = code->name_is_cut || code->name.size > LABEL_LIMIT;
    const char *label = arena_printf(arena, "%.*s%s", (int)min_u64(code->name.size, LABEL_LIMIT),
                                     (const char *)code->name.data, is_cut ? "…" : "");
    struct source_frame call = label_parse(arena, label);
    if (!label_has_false_lines(label))
        call.line = jit_code_line(code, address, &call.file);
    must_push(arena, out, call);
}

void perf_add_source(struct space *space, const struct managed_options *options)
{
    struct perf *perf = must(arena_new(space->arena, struct perf));
    *perf = (struct perf){
        .source = {.find = find, .step = step, .name = name},
        .space = space,
        .list.arena = space->arena,
    };
    if (options->perf_map)
        load(perf, options->perf_map);
    must_push(space->arena, &space->sources, &perf->source);
}
