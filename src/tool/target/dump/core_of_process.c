#include "tool/target/dump/core_of_process.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_writer.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAGES_AT_ONCE = 512 };

struct dump {
    struct arena *arena;
    struct live_process live;
    uint64_t page;
    struct core_plan plan;
};

// The kernel walks all of a mapping's pages to write its entry. If a read asks for so much that the
// entry overflows the kernel's buffer of one page, it is thrown away and made again.
static char *read_smaps(struct arena *arena, int tid)
{
    struct writer text = writer_to_arena(arena);
    int fd = file_open(NULL, proc_path(tid, "smaps").text, NULL);
    char part[2048];
    for (ssize_t size; (size = read(fd, part, sizeof part)) > 0;)
        writer_put(&text, part, (size_t)size);
    close(fd);
    must(!text.error);
    return (char *)writer_text(&text);
}

// Cuts smaps into its entries, in place. NULL after the last.
static const char *next_entry(char **rest)
{
    char *entry = *rest, *flags = strstr(entry, "\nVmFlags:");
    if (!flags)
        return NULL;
    char *end = strchrnul(flags + 1, '\n');
    *rest = end + (*end != '\0');
    *end = '\0';
    return entry;
}

static bool is_never_dumped(const char *entry)
{
    const char *flags = strstr(entry, "\nVmFlags:");
    return text_contains(flags, " dd") || text_contains(flags, " io");
}

range_table core_undumpable_ranges(struct arena *arena, int tid)
{
    SCRATCH_ARENA(scratch);
    range_table ranges = {0};
    char *rest = read_smaps(&scratch, tid), *dash;
    for (const char *entry; (entry = next_entry(&rest));) {
        uint64_t start = strtoull(entry, &dash, 16);
        if (is_never_dumped(entry))
            must(range_table_add(arena, &ranges, start, strtoull(dash + 1, NULL, 16), 0));
    }
    must(range_table_seal(&ranges));
    return ranges;
}

static bool smaps_has(const char *entry, const char *label)
{
    const char *line = strstr(entry, label);
    return line && strtoull(line + strlen(label), NULL, 10) > 0;
}

// How much of a mapping the kernel would dump, by its entry in smaps.
static uint64_t size_to_dump(const struct dump *dump, const struct mapping *mapping,
                             const char *entry)
{
    if (text_equal(mapping->path, "[vdso]"))
        return mapping->end - mapping->start;
    if (is_never_dumped(entry))
        return 0;
    if (smaps_has(entry, "\nAnonymous:") || smaps_has(entry, "\nSwap:") ||
        (mapping->deleted && smaps_has(entry, "\nRss:")))
        return mapping->end - mapping->start;
    return mapping_is_file(mapping) && mapping->file_offset == 0 ? dump->page
                                                                 : 0; // for its build ID
}

static void choose_pieces(struct dump *dump)
{
    char *rest = read_smaps(dump->arena, dump->live.tid);
    for (const char *entry; (entry = next_entry(&rest));) {
        const struct mapping *mapping =
            snapshot_mapping_at(&dump->live.snapshot, strtoull(entry, NULL, 16));
        if (!mapping)
            continue;
        must_push(dump->arena, &dump->plan.pieces,
                  (struct elf_segment){.flags = mapping->access,
                                       .address = mapping->start,
                                       .file_size = size_to_dump(dump, mapping, entry),
                                       .memory_size = mapping->end - mapping->start});
        if (mapping_is_file(mapping))
            must_push(dump->arena, &dump->plan.files, *mapping);
    }
}

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    errno = ENOSPC; // what a short write means
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

// A runtime may reserve terabytes, so the page map says which anonymous pages exist.
static bool copy_segment(struct dump *dump, int fd, int page_map, const struct elf_segment *segment,
                         uint8_t *buffer)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62, page = dump->page;
    const struct mapping *mapping = snapshot_mapping_at(&dump->live.snapshot, segment->address);
    bool all_exist = mapping_is_file(mapping) || text_equal(mapping->path, "[vdso]");
    for (uint64_t done = 0; done < segment->file_size; done += PAGES_AT_ONCE * page) {
        uint64_t states[PAGES_AT_ONCE], address = mapping->start + done;
        size_t count = min_u64(PAGES_AT_ONCE, (segment->file_size - done) / page);
        memset(states, 0xff, sizeof states);
        if (!all_exist)
            file_read_at(page_map, address / page * sizeof *states, states, count * sizeof *states);
        for (size_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && states[end] & present_or_swapped;)
                end++;
            size_t got = file_read_at(dump->live.memory_fd, address + first * page, buffer,
                                      (end - first) * page);
            if (got && !write_at(fd, buffer, got, segment->offset + done + first * page))
                return false;
        }
    }
    return true;
}

static bool write_all(struct dump *dump, int fd, struct error *err)
{
    const struct core_plan *plan = &dump->plan;
    uint8_t *buffer = must(arena_alloc(dump->arena, PAGES_AT_ONCE * dump->page));
    int page_map = file_open(NULL, proc_path(dump->live.tid, "pagemap").text, NULL);
    bool written = write_at(fd, plan->front.data, plan->front.size, 0) &&
                   ftruncate(fd, (off_t)plan->size) == 0;
    vector_for_each (segment, &plan->pieces)
        written = written && copy_segment(dump, fd, page_map, segment, buffer);
    if (!written)
        FAIL_ERRNO(err, errno, "dump-not-written", "cannot write it");
    if (page_map >= 0)
        close(page_map);
    return written;
}

static int signal_number(struct arena *arena, const char *name)
{
    int signal = NSIG - 1;
    while (signal > 0 && !text_equal(signal_name(arena, signal), name))
        signal--;
    return signal;
}

// The kernel's own siginfo is gone by now. Only that of a bad access can be worked out again.
static struct fault fault_of(struct dump *dump, const struct report_crash *crash)
{
    struct fault fault = {.signal = signal_number(dump->arena, crash->signal)};
    if (fault.signal == SIGSEGV && crash->has_address) {
        fault.has_code = fault.has_address = true;
        fault.address = crash->address;
        fault.code =
            snapshot_mapping_at(&dump->live.snapshot, crash->address) ? SEGV_ACCERR : SEGV_MAPERR;
    }
    return fault;
}

bool core_write(int fd, const struct report_process *process, struct error *err)
{
    SCRATCH_ARENA(arena);
    struct dump dump = {.arena = &arena,
                        .page = (uint64_t)sysconf(_SC_PAGESIZE),
                        .plan.snapshot = &dump.live.snapshot};
    struct live_registers registers;
    if (process->threads.count == 0 ||
        !live_registers_read(process->threads.items[0].id, &registers))
        return FAIL(err, "dump-thread-gone", "the thread that crashed was already gone");
    if (!live_open(&arena, &dump.live, process->pid, registers.tid))
        return FAIL(err, "dump-memory-unreadable", "its memory cannot be read");
    live_read_mappings(&arena, &dump.live);
    live_add_threads(&arena, &dump.live, registers.tid);
    dump.live.snapshot.fault = fault_of(&dump, process->crash);
    choose_pieces(&dump);
    bool written = core_plan_lay_out(&arena, &dump.plan, err) && write_all(&dump, fd, err);
    live_close(&dump.live);
    return written;
}
