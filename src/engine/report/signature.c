// A crash's signature, from the report alone, so that a saved one can be signed again.
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/report/cause.h"

enum { SIGNED_FUNCTIONS = 4, FRAMES_TO_ABORT = 8, BAND_START = 1000, BAND_END = 4000 };

static const char scheme[] = "2:";

static bool is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

// Whether a word of a snake_case or CamelCase name can end just before `at`.
static bool is_word_edge(const char *name, const char *at)
{
    return at == name || !is_lower(at[-1] | 0x20) || !is_lower(*at | 0x20) ||
           (is_lower(at[-1]) && is_upper(*at));
}

// Finds one of the lower-case `parts` in any case; with `whole`, only as a word of its own.
static bool mentions(const char *name, const char *const *parts, bool whole)
{
    for (; name && *parts; parts++) {
        for (const char *start = name; *start; start++) {
            const char *end = start, *part = *parts;
            for (; *part && (*end | 0x20) == *part; part++)
                end++;
            if (!*part && (!whole || (is_word_edge(name, start) && is_word_edge(name, end))))
                return true;
        }
    }
    return false;
}

// Frames that say how a program stops, or which container it used, rather than where its bug is.
static bool is_plumbing(const char *function)
{
    static const char *const families[] = {
        "std::", "<std::", "core::", "<core::", "alloc::", "<alloc::", "__", "_IO_", NULL};
    static const char *const stems[] = {"abort", "assert", "crash",       "fail", "fatal",
                                        "error", "panic",  "unreachable", NULL};
    static const char *const words[] = {"bug",   "croak",     "die",   "ice",  "oom",
                                        "raise", "terminate", "throw", "trap", NULL};
    return mentions(function, stems, false) || mentions(function, words, true) ||
           text_starts_with_any(function, families);
}

// Clang puts FILE:LINE in the names of lambdas and traps, and V8 in those of its code. That would
// not outlast a rebuild.
static uint64_t hash_name(const char *name)
{
    uint64_t hash = HASH_START;
    for (const char *colon = name; (colon = strchr(colon, ':'));) {
        const char *start = colon++;
        if (*colon < '0' || *colon > '9')
            continue;
        while (start > name && !strchr(" $@(", start[-1]))
            start--;
        if (start == name)
            continue;
        hash = hash_bytes(hash, name, (size_t)(start - name));
        name = colon += strspn(colon, "0123456789:");
    }
    return hash_text(hash, name);
}

// A function by its name, or else a place in one build. 0 for what lies elsewhere each time.
static uint64_t identity_of(const struct report_process *process, const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(process, frame);
    if (frame->function)
        return hash_name(frame->function);
    if (!module || (!module->build_id && !module->path))
        return 0;
    const char *build = module->build_id ? module->build_id : path_base_name(module->path);
    return hash_bytes(hash_text(HASH_START, build), &frame->offset, sizeof frame->offset);
}

struct signer {
    const struct report_process *process;
    struct report_thread *thread;
    struct map outermost; // by identity, the outermost frame that has it
    uint64_t hash;
    size_t parts;
    bool has_offsets;
};

static void index_frames(struct signer *signer, struct arena *scratch)
{
    vector_for_each (frame, &signer->thread->frames)
        map_put(scratch, &signer->outermost, identity_of(signer->process, frame), frame);
}

static const struct report_frame *outermost_like(const struct signer *signer,
                                                 const struct report_frame *frame)
{
    const struct report_frame *found =
        map_get(&signer->outermost, identity_of(signer->process, frame));
    return found ? found : frame;
}

static bool is_own(const struct signer *signer, const struct report_frame *frame)
{
    return frame->trust != TRUST_SCAN && !report_frame_is_system(signer->process, frame);
}

static uint64_t take_part(struct signer *signer, const struct report_frame *frame)
{
    signer->parts++;
    signer->has_offsets |= !frame->function;
    return identity_of(signer->process, frame);
}

// The innermost functions. From each it goes on at that function's outermost call, which leaves
// out any recursion, however deep or irregular.
static void add_innermost(struct signer *signer, size_t first, size_t wanted, bool only_own)
{
    const struct report_frame *frames = signer->thread->frames.items;
    for (size_t i = first, counted = 0; i < signer->thread->frames.count && counted < wanted; i++) {
        if ((only_own && !is_own(signer, &frames[i])) || !identity_of(signer->process, &frames[i]))
            continue;
        uint64_t identity = take_part(signer, &frames[i]);
        signer->hash = hash_bytes(signer->hash, &identity, sizeof identity);
        counted += counted > 0 || !is_plumbing(frames[i].function);
        i = (size_t)(outermost_like(signer, &frames[i]) - frames);
    }
}

// A stack runs out in any function at all, and at any point of its cycle. So this is the set of
// functions that recur in a band well below the top.
static void add_recursion(struct signer *signer, struct arena *scratch)
{
    const struct report_thread *thread = signer->thread;
    size_t depth = report_frame_number(thread, thread->frames.count);
    size_t band_start = min_u64(depth / 4, BAND_START), band_end = min_u64(depth / 2, BAND_END);
    const struct report_cycle *cycle = thread->cycles.items;
    struct map taken = {0};
    uint64_t sum = 0;
    for (size_t i = 0, cycles_left = thread->cycles.count, folded = 0; i < thread->frames.count;
         i++) {
        if (cycles_left > 0 && i == cycle->start + cycle->length) {
            folded += cycle->length * (cycle->count - 1);
            cycle++;
            cycles_left--;
        }
        bool in_cycle = cycles_left > 0 && i >= cycle->start;
        size_t first = folded + (in_cycle ? cycle->start : i);
        size_t last = in_cycle ? first + cycle->length * cycle->count - 1 : first;
        struct report_frame *frame = &thread->frames.items[i];
        uint64_t identity = identity_of(signer->process, frame);
        if (last >= band_start && first <= band_end && identity && is_own(signer, frame) &&
            (in_cycle || outermost_like(signer, frame) != frame) && !map_get(&taken, identity) &&
            map_put(scratch, &taken, identity, frame))
            sum += take_part(signer, frame);
    }
    if (signer->parts > 0)
        signer->hash = hash_bytes(signer->hash, &sum, sizeof sum);
}

// In a stripped static program, the C library's way to abort looks like the program's own code.
static bool hides_its_abort(const struct signer *signer, const struct report_crash *crash)
{
    const struct report_frame *top = signer->thread->frames.items;
    return (text_equal(crash->signal, "SIGABRT") || crash->kind == CRASH_PANIC) && top &&
           !top->function && is_own(signer, top);
}

// How much of a panic's way through the standard library is seen depends on where it was stopped.
static size_t past_panic(const struct signer *signer, size_t first)
{
    // Not report_frame_owner(), which may learn more, for a signature must last.
    static const char *const folders[] = {"/usr/include/", "/usr/lib/", "/usr/src/rustc", "/rustc/",
                                          NULL};
    static const char *const standard[] = {
        "std::",   "__gnu_cxx::", TRAP_MESSAGE_PREFIX, "core::", "<core::", "<std::",
        "alloc::", "<alloc::",    "internal/",         "sync.",  NULL};
    for (size_t i = first; i < signer->thread->frames.count; i++) {
        const struct report_frame *frame = &signer->thread->frames.items[i];
        if (!report_frame_is_system(signer->process, frame) &&
            !text_starts_with_any(frame->file, folders) &&
            !text_starts_with_any(frame->function, standard))
            return i;
    }
    return first;
}

// What entered the code that all panics share, such as unwrap_failed or runtime.goPanicIndex, tells
// one kind from another. Go's map functions raise both panics and fatal errors.
static void add_kind_of_panic(struct signer *signer, size_t first, size_t own)
{
    static const char *const shared[] = {"std::panicking::",
                                         "rust_panic",
                                         "rust_begin_unwind",
                                         "__rustc::",
                                         "core::panicking::panic_fmt",
                                         "core::panicking::panic_display",
                                         "core::panicking::panic_str",
                                         "core::panicking::panic_nounwind",
                                         "runtime.gopanic",
                                         "runtime.throw",
                                         "runtime.fatal",
                                         NULL};
    static const char *const throwers[] = {"runtime.throw", "runtime.fatal", NULL};
    const struct report_frame *frames = signer->thread->frames.items;
    for (size_t i = own; i > first; i--) {
        const char *name = frames[i - 1].function, *entry = i < own ? frames[i].function : NULL;
        if (text_equal(name, "core::panicking::panic")) // an older rustc's checks call it directly
            entry = entry ?: name;
        else if (!text_starts_with_any(name, shared))
            continue;
        if (text_is_one_of(name, throwers))
            signer->hash = hash_text(signer->hash, "fatal");
        if (entry && *entry) // less its generic arguments
            signer->hash = hash_bytes(signer->hash, entry, 1 + strcspn(entry + 1, "<"));
        return;
    }
}

static void add_stack(struct signer *signer, struct arena *arena, const struct report_crash *crash,
                      bool is_panic)
{
    enum { FEW_FRAMES = 64 }; // for which a mapping would cost more than all the signing
    SCRATCH_ARENA(large);
    struct arena *scratch = signer->thread->frames.count <= FEW_FRAMES ? arena : &large;
    size_t first = crash->frame > 0 ? (size_t)crash->frame : 0;
    if (is_panic) {
        size_t own = past_panic(signer, first);
        add_kind_of_panic(signer, first, own);
        first = own;
    }
    size_t wanted = SIGNED_FUNCTIONS + (hides_its_abort(signer, crash) ? FRAMES_TO_ABORT : 0);
    if (crash->kind == CRASH_INTERNAL_ERROR) // the check that failed, however it was reached
        wanted = 1;
    index_frames(signer, scratch);
    if (crash->kind == CRASH_STACK_OVERFLOW)
        add_recursion(signer, scratch);
    if (signer->parts == 0)
        add_innermost(signer, first, wanted, true);
    if (signer->parts == 0)
        add_innermost(signer, first, wanted, false);
}

// A canary is found whenever its block happens to be looked at, so there the allocation tells the
// bug. Returns whether it tells enough.
static bool add_block(struct signer *signer, const struct report_crash *crash)
{
    const struct report_block *block = crash->block;
    bool is_canary = !text_equal(block->found_at, "access");
    signer->hash = hash_text(signer->hash, block->access ? block->access : "");
    if (!block->allocated)
        return false;
    SCRATCH_ARENA(scratch);
    struct signer site = {
        .process = signer->process, .thread = &block->allocated->thread, .hash = signer->hash};
    index_frames(&site, &scratch);
    add_innermost(&site, 0, is_canary ? SIGNED_FUNCTIONS : 1, true);
    signer->hash = site.hash;
    signer->has_offsets = site.has_offsets;
    bool is_enough = is_canary && site.parts > 0 && site.thread->frames.count > 1;
    signer->parts = is_enough;
    return is_enough;
}

// Tells two assertions of one function apart. The message's file and line would not last. Only
// glibc's own message counts, as the library finds no other.
static uint64_t hash_failed_condition(uint64_t hash, const struct report_crash *crash)
{
    const char *message = crash->kind == CRASH_ASSERTION ? crash->abort_message : NULL;
    const char *condition = message ? strstr(message, ": Assertion ") : NULL;
    return condition ? hash_text(hash, condition) : hash;
}

// An abort has several causes that have no kind of their own, and a stripped program's panic is
// known only once its report has been finished.
static const char *way_to_abort(const struct report_thread *thread)
{
    enum { SEARCHED_FRAMES = 24 };
    static const struct {
        const char *functions[6], *way;
    } ways[] = {
        {{"__fortify_fail", "__chk_fail"}, "fortify"},
        {{"__cxa_pure_virtual"}, "pure-virtual"},
        {{"std::terminate"}, "terminate"},
        {{"rust_panic", "__rustc::rust_panic", "std::panicking::rust_panic",
          "core::panicking::", "runtime.fatalthrow"},
         "panic"},
    };
    for (size_t way = 0; thread && way < COUNT(ways); way++)
        for (size_t i = 0; i < min_u64(thread->frames.count, SEARCHED_FRAMES); i++)
            if (text_starts_with_any(thread->frames.items[i].function, ways[way].functions))
                return ways[way].way;
    return "abort";
}

// What a stale pointer finds differs from run to run, and the library does not look into the heap.
// So a use after free that only a look there has shown signs as the fault that it was.
static enum crash_kind kind_of_fault(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    const struct report_thread *thread = process->threads.items;
    if (!text_equal(crash->signal, "SIGSEGV"))
        return text_equal(crash->signal, "SIGFPE")   ? CRASH_ARITHMETIC
               : text_equal(crash->signal, "SIGBUS") ? CRASH_BUS_ERROR
                                                     : CRASH_ABORT;
    if (crash->has_address && thread && (size_t)crash->frame < thread->frames.count &&
        thread->frames.items[crash->frame].address == crash->address)
        return CRASH_BAD_JUMP;
    return crash->has_address && crash->address < NULL_PAGES ? CRASH_NULL_DEREFERENCE
                                                             : CRASH_BAD_ACCESS;
}

// Releases that took these for plain aborts signed them so.
static bool is_librarys_check(const struct report_thread *thread)
{
    static const char *const reporters[] = {LIBRARY_ASSERTIONS, NULL};
    for (size_t i = 0; thread && i < min_u64(thread->frames.count, FRAMES_TO_ABORT); i++)
        if (text_starts_with_any(thread->frames.items[i].function, reporters))
            return true;
    return false;
}

static const char *signed_kind(const struct report_process *process)
{
    const struct report_crash *crash = process->crash;
    bool is_looked_up =
        crash->kind == CRASH_USE_AFTER_FREE && !crash->block && !crash->heap_damage.count;
    enum crash_kind kind = is_looked_up ? kind_of_fault(process) : crash->kind;
    if (kind == CRASH_ABORT ||
        (kind == CRASH_ASSERTION && is_librarys_check(process->threads.items)))
        return way_to_abort(process->threads.items);
    // The library does not walk the heap, so it signs as the walk most likely would.
    if (crash->kind == CRASH_HEAP_CORRUPTION)
        return crash_kind_id(cause_likely_heap_bug(crash->abort_message));
    return crash_kind_id(kind);
}

void report_sign(struct arena *arena, struct report_process *process)
{
    struct report_crash *crash = process->crash;
    // Whoever has read a crash from the output signs it.
    if (!crash || crash->kind == CRASH_MATCHED_OUTPUT ||
        text_equal(crash->signature_basis, "output"))
        return;
    const char *kind = signed_kind(process);
    bool is_panic = text_equal(kind, "panic"); // the same one may end in an abort or in an exit
    uint64_t hash = hash_text(HASH_START, crash->signal && !is_panic ? crash->signal : "");
    struct signer signer = {
        .process = process,
        .thread = process->threads.items,
        .hash = hash_failed_condition(hash_text(hash, kind), crash),
    };
    bool is_told = crash->block && add_block(&signer, crash);
    if (!is_told && process->threads.count > 0 &&
        crash->kind != CRASH_KILLED) // it strikes anywhere
        add_stack(&signer, arena, crash, is_panic);
    if (signer.parts == 0 && process->name)
        signer.hash = hash_text(signer.hash, process->name);
    crash->signature = arena_printf(arena, "%s%016lx", scheme, signer.hash);
    crash->signature_basis = signer.has_offsets ? "offsets" : "names";
}

bool signature_is_outdated(const char *signature)
{
    return signature && signature[0] >= '1' && signature[0] < scheme[0] && signature[1] == ':';
}
