// A recorded process (see recording.py): its threads, its mappings, and just the memory that a real
// report read. What is fuzzed depends on the recording: CFI, variables, the program's source, a
// JIT's or a runtime's data.
#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "fuzz/target.h"
#include "tool/explain/examine.h"
#include "tool/support/must.h"
#include "tool/target/managed/managed.h"

#include <stdio.h>
#include <stdlib.h>

struct piece_of_memory {
    uint64_t start;
    struct bytes bytes;
};

struct recording {
    struct memory memory;
    struct snapshot snapshot;
    VECTOR(struct piece_of_memory) pieces; // in order
    bool fills_gaps; // with zeros, so that a size or a pointer that has grown still leads somewhere
};

static bool is_telling; // what is read and what is said, so that recording.py can drop the rest

static size_t read_piece(const struct recording *recording, uint64_t address, uint8_t *out,
                         size_t size)
{
    const struct piece_of_memory *pieces = recording->pieces.items;
    size_t before = count_keys_up_to(pieces, recording->pieces.count, sizeof *pieces, address);
    struct bytes bytes = {0};
    if (before)
        bytes = bytes_clip(pieces[before - 1].bytes, address - pieces[before - 1].start, size);
    if (bytes.size) {
        if (is_telling)
            printf("read %lu %zu\n", address, bytes.size);
        memcpy(out, bytes.data, bytes.size);
        return bytes.size;
    }
    const struct mapping *mapping =
        recording->fills_gaps ? snapshot_mapping_at(&recording->snapshot, address) : NULL;
    if (!mapping || text_starts_with(mapping->path, "/"))
        return 0;
    size = min_u64(size, mapping->end - address);
    if (before < recording->pieces.count)
        size = min_u64(size, pieces[before].start - address);
    memset(out, 0, size);
    return size;
}

static size_t read_recorded(struct memory *self, uint64_t address, void *out, size_t size)
{
    const struct recording *recording = CONTAINER_OF(self, struct recording, memory);
    size_t done = 0;
    for (size_t part = 1; done < size && part; done += part)
        part = read_piece(recording, address + done, (uint8_t *)out + done, size - done);
    return done;
}

static size_t read_uncached(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct memory *source = CONTAINER_OF(self, struct page_cache, memory)->source;
    return source->read(source, address, out, size);
}

// A recording has no whole pages, and faulting in the cache would be most of an execution's time.
WRAPPER(bool, page_cache_init, struct page_cache *cache, struct arena *arena, struct memory *source)
{
    if (source->read != read_recorded)
        return real_page_cache_init(cache, arena, source);
    *cache = (struct page_cache){.memory.read = read_uncached, .source = source};
    return true;
}

static void add_thread(struct arena *arena, struct snapshot *snapshot, struct bytes bytes)
{
    struct cursor c = cursor_over(bytes);
    struct thread_state thread = {.id = (int)cursor_u64(&c)};
    thread.thread_pointer = cursor_u64(&c);
    thread.system_call = cursor_u64(&c);
    thread.in_system_call = thread.system_call != UINT64_MAX;
    for (unsigned i = 0; i < snapshot->arch->register_count; i++)
        registers_set(&thread.registers, i, zero_extend(cursor_u64(&c), snapshot->arch->word_size));
    const uint8_t *vectors = cursor_take(&c, sizeof(struct vectors));
    thread.vectors = vectors ? must(arena_copy(arena, vectors, sizeof(struct vectors))) : NULL;
    must_push(arena, &snapshot->threads, thread);
}

static const struct report_process *use_recording(const struct input *input)
{
    struct arena *arena = input->arena;
    struct recording recording = {{read_recorded}, .fills_gaps = input_choice(input, 1, 2)};
    struct snapshot *snapshot = &recording.snapshot;
    struct cursor c = cursor_over(input_bytes(input, "process"));
    unsigned machine = cursor_u16(&c), word_size = cursor_u16(&c);
    *snapshot = (struct snapshot){
        .arch = arch_for_elf(machine, word_size),
        .pid = (int)cursor_u32(&c),
        .memory = &recording.memory,
        .auxv = input_bytes(input, "auxv"),
    };
    struct bytes maps = input_bytes(input, "maps");
    if (!snapshot->arch || !maps.size)
        return NULL;
    snapshot->fault = fault_from_siginfo(snapshot->arch, input_bytes(input, "siginfo"));
    const char *text = must(arena_strndup(arena, (const char *)maps.data, maps.size));
    must(snapshot_add_proc_maps(arena, snapshot, text));
    vector_for_each (part, &input->parts) {
        const char *address = part_detail(part, "memory");
        if (address)
            must_push(arena, &recording.pieces,
                      (struct piece_of_memory){strtoull(address, NULL, 16), part->bytes});
        else if (part_detail(part, "thread"))
            add_thread(arena, snapshot, part->bytes);
    }
    if (!snapshot->threads.count)
        return NULL;
    if (input_choice(input, 2, 8) == 1)
        managed_read_frames(snapshot);
    struct examine_options options = {.full = input_choice(input, 0, 2), .no_cache = true};
    options.print.expressions = input_lines(input, "print");
    options.print.frame = input_choice(input, 3, 4);
    struct report_process *process = must(examine(arena, snapshot, &options, NULL));
    struct report report;
    report_init(arena, &report, 1);
    must_push(arena, &report.processes, process);
    use_report(arena, &report, options.full);
    return process;
}

static bool has_function(const struct report_thread *thread, const char *expected)
{
    bool is_there = false;
    vector_for_each (frame, &thread->frames) {
        is_there |= text_equal(frame->function, expected);
        if (is_telling && frame->function)
            printf("said %s\n", frame->function);
    }
    return is_there;
}

static bool has_detail(const struct report_crash *crash, const char *id)
{
    SCRATCH_ARENA(scratch);
    bool is_there = false;
    vector_for_each (detail, &crash->details) {
        is_there |= message_is(*detail, id);
        if (is_telling)
            printf("said %s\n", message_text(&scratch, *detail));
    }
    return is_there;
}

// Whether there is the function, the finding with that "#id", the "(heap)" finding the
// "(printed)" values or the "(source)" lines that the recording's maker expected.
bool fuzz_process(const struct input *input, const char *subject)
{
    is_telling = input_bytes(input, "tell").size;
    const struct report_process *process = use_recording(input);
    const char *expected = bytes_string(input_bytes(input, "expected"), 0);
    if (!process)
        return false;
    const struct report_crash *crash = process->crash;
    SCRATCH_ARENA(scratch);
    bool is_there =
        crash && (crash->heap_damage.count || crash->block) && text_equal(expected, "(heap)");
    if (is_telling && crash)
        printf("said %s %zu\n", message_text(&scratch, crash->summary), crash->heap_damage.count);
    bool has_answers = process->printed.count > 0;
    vector_for_each (printed, &process->printed) {
        has_answers &= !printed->error && !strstr(printed->value.value, "<unreadable>");
        if (is_telling)
            printf("said %s\n", printed->error ? "an error" : printed->value.value);
    }
    is_there |= has_answers && text_equal(expected, "(printed)");
    is_there |= crash && crash->source.count && text_equal(expected, "(source)");
    if (crash && text_starts_with(expected, "#"))
        is_there |= has_detail(crash, expected + 1) || message_is(crash->summary, expected + 1);
    vector_for_each (thread, &process->threads)
        is_there |= has_function(thread, expected);
    vector_for_each (goroutine, &process->goroutines)
        is_there |= has_function(goroutine, expected);
    return is_there;
}
