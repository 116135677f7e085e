#include "tool/target/managed/perf/perf.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/unwind/guess.h"
#include "tool/support/must.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/managed/perf/code_list.h"
#include "tool/target/managed/perf/label.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LABEL_LIMIT = 4096, COMPARED_BYTES = 256 };

struct perf {
    struct code_source source;
    struct space *space;
    struct code_list list;
    bool is_loaded, is_dotnet;
    double started; // the process, in seconds since 1970; 0 if that is not known
};

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// A core does not record it.
static double start_time(struct space *space)
{
    enum { FIELDS_AFTER_NAME = 20 };
    if (space->snapshot->is_saved)
        return 0;
    struct bytes status = proc_read(space->arena, space->snapshot->pid, "stat");
    const char *field = strrchr((const char *)status.data, ')');
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field ? seconds_of(CLOCK_REALTIME) - seconds_of(CLOCK_BOOTTIME) +
                       strtod(field, NULL) / (double)sysconf(_SC_CLK_TCK)
                 : 0;
}

enum age { AGE_UNKNOWN, AGE_STALE, AGE_FRESH };

// Only its pid ties a file to a process, and pids come round again. A file that was made earlier
// and written since may still hold an earlier process's entries.
static enum age age_of(const struct perf *perf, int fd)
{
    const double tick = 0.02, coarsest_stamp = 2;
    struct statx status;
    if (!perf->started || statx(fd, "", AT_EMPTY_PATH, STATX_MTIME | STATX_BTIME, &status) != 0)
        return AGE_UNKNOWN;
    if ((double)status.stx_mtime.tv_sec + coarsest_stamp < perf->started)
        return AGE_STALE;
    double born = (double)status.stx_btime.tv_sec + status.stx_btime.tv_nsec / 1e9;
    return status.stx_mask & STATX_BTIME && born + tick >= perf->started ? AGE_FRESH : AGE_UNKNOWN;
}

// A file that is merely absent is noted only if it `must_exist`.
static bool add_file(struct perf *perf, const char *root, const char *path, bool must_exist)
{
    struct space *space = perf->space;
    struct bytes file;
    struct error err;
    int fd = file_open(root, path, &err);
    bool is_mapped = fd >= 0 && file_map_fd(space->arena, fd, path, &file, &err);
    enum age age = is_mapped ? age_of(perf, fd) : AGE_UNKNOWN;
    if (fd >= 0)
        close(fd);
    if (!is_mapped) {
        if (must_exist || (err.code != ENOENT && err.code != ENOTDIR))
            SPACE_NOTE(space, "perf-map-not-opened", "JIT code may lack names: {cause:message}",
                       err.cause);
        return false;
    }
    if (age == AGE_STALE && !must_exist) {
        SPACE_NOTE(space, "perf-map-stale",
                   "no names from {path:text}: it is older than the process", path);
        return false;
    }
    size_t first = perf->list.codes.count;
    size_t bad_lines = 0;
    if (is_jitdump(file) ? !code_list_add_jitdump(&perf->list, file, space->arch, &err)
                         : !code_list_add_perf_map(&perf->list, file, &bad_lines, &err))
        SPACE_NOTE(space, "perf-map-not-read",
                   "JIT code may lack the names in {path:text}: {cause:message}", path, err.cause);
    for (size_t i = first; i < perf->list.codes.count; i++)
        perf->list.codes.items[i].is_fresh = age == AGE_FRESH;
    if (bad_lines)
        SPACE_NOTE(space, "perf-map-bad-lines",
                   "{path:text} has {lines:count} line{|s} not of the form \"ADDRESS SIZE NAME\"",
                   path, bad_lines);
    return true;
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
    perf->started = start_time(perf->space);
    if (given) {
        add_file(perf, NULL, given, true);
    } else {
        // A process in a container names its files after the pid that it has there.
        int pid = perf->space->snapshot->inner_pid ?: perf->space->snapshot->pid;
        add_file_named(perf, arena_printf(arena, "perf-%d.map", pid));
        add_file_named(perf, arena_printf(arena, "jit-%d.dump", pid)); // last, since it tells more
    }
    code_list_seal(&perf->list);
    vector_for_each (module, &perf->space->modules)
        perf->is_dotnet |= text_equal(path_base_name((*module)->path), "libcoreclr.so");
    perf->is_loaded = true;
}

static void explain_unnamed(const struct perf *perf, bool is_precompiled)
{
    if (perf->is_dotnet && !perf->list.codes.count)
        space_advise(
            perf->space, PHRASE("no-perf-map", ".NET's frames have no names without its perf map"),
            PHRASE("enable-dotnet-perf-map",
                   "run it with DOTNET_PerfMapEnabled=3, or give the map with --perf-map FILE"));
    else if (is_precompiled)
        space_advise(
            perf->space,
            PHRASE("precompiled-dotnet", ".NET leaves precompiled methods out of its perf map"),
            PHRASE("disable-ready-to-run", "run it with DOTNET_ReadyToRun=0"));
    else if (perf->list.codes.count)
        space_note(perf->space,
                   PHRASE("jit-code-unlisted", "some generated code has no name: the JIT had not "
                                               "written it to its perf map or jitdump"));
}

// How many in 100 of the bytes that a jitdump has for the code are the process's; -1 if there is
// nothing to compare. A JIT patches its code, so they need not all be.
static int likeness(const struct perf *perf, const struct jit_code *code)
{
    uint8_t loaded[COMPARED_BYTES];
    struct memory *memory = &perf->space->memory;
    size_t size =
        memory->read(memory, code->start, loaded, min_u64(code->code.size, sizeof loaded));
    size_t same = 0;
    for (size_t i = 0; i < size; i++)
        same += loaded[i] == code->code.data[i];
    return size ? (int)(100 * same / size) : -1;
}

// NULL also if the entry is for other code than lies there.
static const struct jit_code *code_at(const struct perf *perf, uint64_t address)
{
    const struct jit_code *code = code_list_find(&perf->list, address);
    int percent = code ? likeness(perf, code) : -1;
    return percent < 0 || percent >= 50 ? code : NULL;
}

static bool find(struct code_source *self, uint64_t address)
{
    struct perf *perf = CONTAINER_OF(self, struct perf, source);
    struct module *module = space_module_at(perf->space, address);
    if ((module && (module->headers || module->file)) || !space_is_executable(perf->space, address))
        return false;
    if (!perf->is_loaded)
        load(perf, NULL);
    if (code_at(perf, address))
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
    const struct jit_code *code = code_at(perf, address);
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
    const struct jit_code *code = code_at(perf, address);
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
    call.unverified = !code->is_fresh && likeness(perf, code) < 100;
    call.line_uncertain = text_equal(call.runtime, "node"); // it may be an inlined function's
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
