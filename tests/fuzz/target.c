#include "fuzz/target.h"

#include "engine/base/text.h"
#include "engine/elf/elf.h"
#include "engine/report/render.h"
#include "fuzz/files.h"

#include <jansson.h>
#include <sanitizer/asan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

// Of CPU time, so that a loaded machine finds nothing false. A seed takes about a millisecond.
enum { SECONDS_LIMIT = 4 };

static const struct {
    const char *name;
    fuzz_target *target;
} targets[] = {
    {"elf", fuzz_elf},
    {"dwarf", fuzz_dwarf},
    {"index", fuzz_index},
    {"check", fuzz_check},
    {"core", fuzz_core},
    {"stack", fuzz_process},
    {"jit", fuzz_process},
    {"mono", fuzz_process},
    {"metadata", fuzz_metadata},
    {"python", fuzz_process},
    {"v8", fuzz_process},
    {"hotspot", fuzz_process},
    {"heap", fuzz_process},
    {"values", fuzz_process},
    {"expressions", fuzz_process},
    {"log", fuzz_log},
    {"saved", fuzz_saved},
    {"reduce", fuzz_reduce},
    {"jobs", fuzz_jobs},
    {"commands", fuzz_commands},
    {"recipe", fuzz_recipe},
    {"output", fuzz_output},
    {"source", fuzz_process},
    {"note", fuzz_core},
    {"memo", fuzz_memo},
    {"deflate", fuzz_deflate},
    {"system", fuzz_system},
    {"instructions", fuzz_instructions},
    {"options", fuzz_options},
};

fuzz_target *target_named(const char *name)
{
    for (size_t i = 0; i < COUNT(targets); i++)
        if (text_equal(targets[i].name, name))
            return targets[i].target;
    return NULL;
}

void end_as_finding(const char *what)
{
    __sanitizer_report_error_summary(what); // stderr may be closed
    __sanitizer_print_stack_trace();
    abort();
}

static void time_out(int signal)
{
    end_as_finding("SUMMARY: the input takes too long");
}

static void set_up(void)
{
    unsetenv("DEBUGINFOD_URLS");
    unsetenv("INQUEST_NO_CACHE");
    unsetenv("LD_LIBRARY_PATH");
    setenv("XDG_CACHE_HOME", "/nonexistent", true);
    require(freopen("/dev/null", "r", stdin), "cannot open /dev/null"); // `catch` polls it
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = time_out}, NULL);
}

static int lowest_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);
    close(fd);
    return fd;
}

bool target_run(fuzz_target *target, struct bytes whole)
{
    static bool is_set_up;
    if (!is_set_up)
        set_up();
    is_set_up = true;

    SCRATCH_ARENA(arena);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_LIMIT}, NULL);
    struct input input = input_split(&arena, whole);
    bool reached = target(&input, files_begin(&input));
    files_end();
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    require(lowest_free_descriptor() < 200, "SUMMARY: descriptors leak");
    return reached;
}

// The arena leaves the old copy of a small array readable, though a large one is unmapped.
WRAPPER(void *, arena_grow, struct arena *arena, void *old, size_t old_size, size_t new_size)
{
    enum { SMALL = 64 << 10 };
    void *larger = real_arena_grow(arena, old, old_size, new_size);
    if (larger && old_size < SMALL)
        ASAN_POISON_MEMORY_REGION(old, old_size);
    return larger;
}

void use_text(const char *text)
{
    if (text)
        use_bytes((struct bytes){(const uint8_t *)text, strlen(text) + 1});
}

void use_bytes(struct bytes bytes)
{
    require(!__asan_region_is_poisoned((void *)bytes.data, bytes.size),
            "SUMMARY: some bytes lie outside what they were taken from");
}

void require_harmless(const char *text, size_t length)
{
    require(!length || (!memchr(text, '\033', length) && !memchr(text, '\r', length)),
            "SUMMARY: a control character reaches the terminal");
}

void use_report(struct arena *arena, const struct report *report, bool full)
{
    struct writer text = writer_to_arena(arena), json = writer_to_arena(arena);
    text.escapes = json.escapes = true;
    report_write_text(&text, report, &(struct text_style){.all_threads = full, .full = full});
    require_harmless(text.data, text.length);
    fields_put(&(struct json){.out = &json}, NULL, &report_shape, report);
    if (json.length % 16 == 0) { // parsing it costs more than all the rest
        json_t *parsed = json_loadb(json.data, json.length, JSON_DECODE_INT_AS_REAL, NULL);
        require(parsed, "SUMMARY: the report is not valid JSON");
        json_decref(parsed);
    }
}

// Done once, since CPUID is slow in a virtual machine.
WRAPPER(void, report_init, struct arena *arena, struct report *report, int64_t time)
{
    static struct arena lasting;
    static struct report blank;
    if (!lasting.blocks)
        real_report_init(&lasting, &blank, 1);
    *report = blank;
}

void sample_addresses(const struct elf *elf, uint64_t out[SAMPLE_COUNT])
{
    uint64_t start, end;
    elf_code_extent(elf, &start, &end);
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        out[i] = start + (end - start) * i / SAMPLE_COUNT;
}
