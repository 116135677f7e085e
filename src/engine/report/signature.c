// A crash's signature, from the report alone, so that a saved one can be signed again.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/report.h"

enum { SCHEME = 1, SIGNED_FUNCTIONS = 4, MAX_RECURSIVE = 256 };

bool report_frame_is_system(const struct report_process *process, const struct report_frame *frame)
{
    static const char *const libraries[] = {
        "libc.so",      "libc-2.", "ld-linux",  "ld-musl", "libpthread", "libm.so",
        "libstdc++.so", "libc++",  "libgcc_s.", "[vdso]",  NULL,
    };
    // The same code in a static program, and Rust's and Go's ways to stop.
    static const char *const functions[] = {
        "raise",
        "abort",
        "gsignal",
        "pthread_kill",
        "malloc",
        "free",
        "calloc",
        "realloc",
        "malloc_printerr",
        "malloc_consolidate",
        "sysmalloc",
        "unlink_chunk",
        "munmap_chunk",
        "std::terminate",
        "rust_panic",
        "rust_begin_unwind",
        NULL,
    };
    static const char *const families[] = {
        "__pthread_kill",
        "__libc_",
        "__assert",
        "_int_",
        "__cxa_",
        "__cxxabiv1::",
        "__stack_chk",
        "__fortify_fail",
        "__chk_fail",
        "__gnu_cxx::__verbose",
        "std::__throw_",
        "std::panicking::",
        "core::panicking::",
        "std::sys::",
        "std::sys_common::",
        "std::process::abort",
        "panic_abort::",
        "__rust_",
        "__rustc::",
        "runtime.",
        NULL,
    };
    const struct report_module *module = report_frame_module(process, frame);
    if (frame->runtime)
        return false;
    return frame->signal_handler ||
           (module && module->path &&
            text_starts_with_any(path_base_name(module->path), libraries)) ||
           text_is_one_of(frame->function, functions) ||
           text_starts_with_any(frame->function, families);
}

// The distinct things that a signature is made of.
struct parts {
    const struct report_process *process;
    uint64_t hashes[MAX_RECURSIVE];
    size_t count;
    bool has_offsets;
};

static void add_frame(struct parts *parts, const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(parts->process, frame);
    uint64_t hash;
    if (frame->function) {
        hash = hash_text(HASH_START, frame->function);
    } else if (module && (module->build_id || module->path)) {
        hash = hash_text(HASH_START,
                         module->build_id ? module->build_id : path_base_name(module->path));
        hash = hash_bytes(hash, &frame->offset, sizeof frame->offset);
    } else {
        return; // generated code lies elsewhere each time
    }
    parts->has_offsets |= !frame->function;
    for (size_t i = 0; i < parts->count; i++)
        if (parts->hashes[i] == hash)
            return;
    if (parts->count < MAX_RECURSIVE)
        parts->hashes[parts->count++] = hash;
}

// The innermost functions of the program's own, each once, so that recursion's depth is no part.
static void add_innermost(struct parts *parts, const struct report_thread *thread, size_t first,
                          bool with_system)
{
    for (size_t i = first; i < thread->frames.count && parts->count < SIGNED_FUNCTIONS; i++) {
        const struct report_frame *frame = &thread->frames.items[i];
        if (with_system || !report_frame_is_system(parts->process, frame))
            add_frame(parts, frame);
    }
}

void report_sign(struct arena *arena, struct report_process *process)
{
    struct report_crash *crash = process->crash;
    if (!crash)
        return;
    struct parts parts = {.process = process};
    uint64_t hash = hash_text(HASH_START, crash->signal ? crash->signal : "");
    const struct report_thread *thread = process->threads.count ? process->threads.items : NULL;
    const struct report_cycle *cycle = thread ? report_longest_cycle(thread) : NULL;

    if (crash->kind == CRASH_STACK_OVERFLOW && cycle) {
        // The stack ends in any function at all, and the cycle may start at any of its frames.
        uint64_t sum = 0;
        for (size_t i = cycle->start; i < cycle->start + cycle->length; i++)
            add_frame(&parts, &thread->frames.items[i]);
        for (size_t i = 0; i < parts.count; i++)
            sum += parts.hashes[i];
        hash = hash_bytes(hash, &sum, sizeof sum);
    } else if (thread) {
        size_t first = crash->frame > 0 ? (size_t)crash->frame : 0;
        add_innermost(&parts, thread, first, false);
        if (parts.count == 0)
            add_innermost(&parts, thread, first, true);
        hash = hash_bytes(hash, parts.hashes, parts.count * sizeof *parts.hashes);
    }
    crash->signature = arena_printf(arena, "%d:%016lx", SCHEME, hash);
    crash->signature_basis = parts.has_offsets ? "offsets" : "names";
}
