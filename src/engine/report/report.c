#include "engine/report/report.h"

#include "engine/base/os_release.h"
#include "engine/base/text.h"
#include "engine/base/utc.h"
#include "engine/base/writer.h"

#include <signal.h>
#include <sys/utsname.h>
#include <time.h>

static const struct {
    const char *id, *title;
} kinds[] = {
#define X(constant, id, title) {id, title},
    CRASH_KINDS(X)
#undef X
};

const char *crash_kind_id(enum crash_kind kind)
{
    return kinds[kind].id;
}

const char *crash_kind_title(enum crash_kind kind)
{
    return kinds[kind].title;
}

const char *signal_name(struct arena *arena, int signal)
{
#define NAMED(signal) [signal] = #signal
    static const char *const names[] = {
        NAMED(SIGHUP),    NAMED(SIGINT),  NAMED(SIGQUIT),  NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT),   NAMED(SIGBUS),  NAMED(SIGFPE),   NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV),   NAMED(SIGUSR2), NAMED(SIGPIPE),  NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGSTKFLT), NAMED(SIGCHLD), NAMED(SIGCONT),  NAMED(SIGSTOP), NAMED(SIGTSTP),
        NAMED(SIGTTIN),   NAMED(SIGTTOU), NAMED(SIGURG),   NAMED(SIGXCPU), NAMED(SIGXFSZ),
        NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGWINCH), NAMED(SIGIO),   NAMED(SIGPWR),
        NAMED(SIGSYS),
    };
#undef NAMED
    if (signal > 0 && (size_t)signal < COUNT(names))
        return names[signal];
    return arena_printf(arena, "SIG%d", signal);
}

struct report_crash *report_crash_new(struct arena *arena, enum crash_kind kind)
{
    struct report_crash *crash = arena_new(arena, struct report_crash);
    if (crash)
        *crash = (struct report_crash){.kind = kind, .frame = NO_FRAME, .source_frame = NO_FRAME};
    return crash;
}

size_t report_frame_number(const struct report_thread *thread, size_t index)
{
    size_t number = index + (index >= thread->omitted_at ? thread->omitted_count : 0);
    vector_for_each (cycle, &thread->cycles)
        if (index >= cycle->start + cycle->length)
            number += cycle->length * (cycle->count - 1);
    return number;
}

const struct report_cycle *report_longest_cycle(const struct report_thread *thread)
{
    const struct report_cycle *longest = NULL;
    vector_for_each (cycle, &thread->cycles)
        if (!longest || cycle->length * cycle->count > longest->length * longest->count)
            longest = cycle;
    return longest;
}

const struct report_cycle *report_cycle_holding(const struct report_thread *thread, size_t index)
{
    vector_for_each (cycle, &thread->cycles)
        if (index - cycle->start < cycle->length)
            return cycle;
    return NULL;
}

const struct report_frame *report_main_frame(const struct report_thread *thread)
{
    enum { START_FRAMES = 4 };
    for (size_t i = thread->frames.count; i > 0 && thread->frames.count - i <= START_FRAMES; i--) {
        const struct report_frame *frame = &thread->frames.items[i - 1];
        if (text_equal(frame->function, "main") && !frame->runtime && !frame->inlined &&
            !report_cycle_holding(thread, i - 1))
            return frame;
    }
    return NULL;
}

const struct report_module *report_frame_module(const struct report_process *process,
                                                const struct report_frame *frame)
{
    size_t index = (size_t)frame->module_index;
    return index < process->modules.count ? &process->modules.items[index] : NULL;
}

const struct report_excerpt *report_frame_excerpt(const struct report_process *process,
                                                  const struct report_frame *frame)
{
    vector_for_each (excerpt, &process->excerpts)
        if (excerpt->line == frame->line && text_equal(excerpt->file, frame->file))
            return excerpt;
    return NULL;
}

const char *report_frame_label(struct arena *arena, const struct report_frame *frame,
                               enum label_length length)
{
    return frame->function ? label_of_name(arena, frame->label ?: frame->function, length) : NULL;
}

static struct code_names names_of(const struct report_process *process,
                                  const struct report_frame *frame)
{
    const struct report_module *module = report_frame_module(process, frame);
    return (struct code_names){.function = frame->function,
                               .file = frame->file,
                               .module = module ? module->path ?: "" : NULL,
                               .runtime = frame->runtime};
}

bool report_frame_is_system(const struct report_process *process, const struct report_frame *frame)
{
    return (frame->signal_handler && !frame->runtime) || code_is_system(names_of(process, frame));
}

enum code_owner report_frame_owner(const struct report_process *process,
                                   const struct report_frame *frame)
{
    return frame->signal_handler ? OWNER_RUNTIME : code_owner_of(names_of(process, frame));
}

const struct report_frame *report_first_own_frame(const struct report_process *process,
                                                  const struct report_thread *thread, size_t first)
{
    const struct report_frame *best = NULL;
    enum code_owner best_owner = OWNER_RUNTIME;
    for (size_t i = first; i < thread->frames.count && best_owner != OWNER_USER; i++) {
        enum code_owner owner = report_frame_owner(process, &thread->frames.items[i]);
        if (owner < best_owner) {
            best = &thread->frames.items[i];
            best_owner = owner;
        }
    }
    return best;
}

const struct report_frame *report_own_frame(const struct report_process *process)
{
    if (!process->crash || process->threads.count == 0)
        return NULL;
    const struct report_thread *thread = &process->threads.items[0];
    const struct report_cycle *cycle = report_longest_cycle(thread);
    size_t first = process->crash->frame > 0 ? (size_t)process->crash->frame : 0;
    if (cycle && process->crash->kind == CRASH_STACK_OVERFLOW)
        first = cycle->start;
    return report_first_own_frame(process, thread, first);
}

#if defined(__x86_64__)
#include <cpuid.h>

static const char *cpu_level(void)
{
    const unsigned v2 =
        bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B;
    const unsigned v3 = bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE;
    const unsigned v3_extended = bit_AVX2 | bit_BMI | bit_BMI2;
    const unsigned v4 = bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL;
    unsigned features = 0, extended = 0, unused;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    __get_cpuid_count(7, 0, &unused, &extended, &unused, &unused);
    if ((features & v2) != v2)
        return "x86-64";
    if ((features & v3) != v3 || (extended & v3_extended) != v3_extended)
        return "x86-64-v2";
    return (extended & v4) == v4 ? "x86-64-v4" : "x86-64-v3";
}
#else
static const char *cpu_level(void)
{
    return "aarch64";
}
#endif

void report_init(struct arena *arena, struct report *report, int64_t when)
{
    struct utsname system;
    *report = (struct report){
        .tool_version = INQUEST_VERSION,
        .time = utc_text(arena, when > 0 ? when : time(NULL)),
        .os = os_release_value(arena, NULL, "PRETTY_NAME"),
        .kernel = uname(&system) == 0 ? arena_strdup(arena, system.release) : NULL,
        .cpu = cpu_level(),
    };
}
