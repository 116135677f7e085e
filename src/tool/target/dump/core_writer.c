#include "tool/target/dump/core_writer.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "engine/elf/elf.h"
#include "tool/support/must.h"
#include "tool/target/dump/live.h"
#include "tool/target/dump/live_proc.h"
#include "tool/target/dump/live_thread.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGEST_REGISTER_SET = 1024, PAGES_AT_ONCE = 512, LARGEST_SMAPS = 256 << 20 };

struct segment {
    const struct mapping *mapping;
    uint64_t offset, size; // in the core
};

struct dump {
    struct arena *arena;
    struct live_process live;
    const struct report_crash *crash;
    int signal;
    unsigned word;
    uint64_t page;
    VECTOR(struct segment) segments;
};

static void put_uint(struct writer *out, uint64_t value, unsigned size)
{
    writer_put(out, (const char *)&value, size);
}

static void pad_to(struct writer *out, size_t length)
{
    writer_repeat(out, '\0', length - out->length);
}

static void put_note(struct writer *notes, const char *owner, uint32_t type, const void *data,
                     size_t size)
{
    put_uint(notes, strlen(owner) + 1, 4);
    put_uint(notes, size, 4);
    put_uint(notes, type, 4);
    writer_puts(notes, owner);
    pad_to(notes, align_up(notes->length + 1, 4));
    writer_put(notes, data, size);
    pad_to(notes, align_up(notes->length, 4));
}

static struct iovec read_registers(struct arena *arena, int tid, uintptr_t set)
{
    struct iovec bytes = {must(arena_alloc(arena, LARGEST_REGISTER_SET)), LARGEST_REGISTER_SET};
    return ptrace(PTRACE_GETREGSET, tid, set, &bytes) == 0 ? bytes : (struct iovec){0};
}

static void put_thread(struct writer *notes, const struct dump *dump, int tid)
{
    static const struct {
        const char *owner;
        uint32_t type;
    } more_sets[] = {{"CORE", NT_FPREGSET}, {"LINUX", NT_386_TLS}, {"LINUX", NT_ARM_TLS}};
    struct iovec general = read_registers(dump->arena, tid, NT_PRSTATUS);
    if (!general.iov_len)
        return;
    struct writer status = writer_to_arena(dump->arena); // struct elf_prstatus
    put_uint(&status, (uint64_t)dump->signal, 4);
    pad_to(&status, 12);
    put_uint(&status, (uint64_t)dump->signal, 2);
    pad_to(&status, 16 + 2 * dump->word);
    put_uint(&status, (uint64_t)tid, 4);
    pad_to(&status, 32 + 10 * dump->word);
    writer_put(&status, general.iov_base, general.iov_len);
    put_uint(&status, 1, dump->word);
    put_note(notes, "CORE", NT_PRSTATUS, status.data, status.length);
    for (size_t i = 0; i < COUNT(more_sets); i++) {
        struct iovec set = read_registers(dump->arena, tid, more_sets[i].type);
        if (set.iov_len)
            put_note(notes, more_sets[i].owner, more_sets[i].type, set.iov_base, set.iov_len);
    }
}

// The kernel's own is gone by now. Only that of a bad access can be worked out again.
static void put_siginfo(struct writer *notes, const struct dump *dump)
{
    if (dump->signal != SIGSEGV || !dump->crash->has_address)
        return;
    bool mapped = snapshot_mapping_at(&dump->live.snapshot, dump->crash->address);
    struct writer info = writer_to_arena(dump->arena);
    put_uint(&info, SIGSEGV, 8);
    put_uint(&info, mapped ? SEGV_ACCERR : SEGV_MAPERR, dump->word);
    put_uint(&info, dump->crash->address, dump->word);
    pad_to(&info, sizeof(siginfo_t));
    put_note(notes, "CORE", NT_SIGINFO, info.data, info.length);
}

static void put_names(struct writer *notes, const struct dump *dump)
{
    enum { IDS = 16, NAME = 16, ARGUMENTS = 80 };
    const struct snapshot *snapshot = &dump->live.snapshot;
    size_t ids_at = dump->word == 8 ? 24 : 12; // in struct elf_prpsinfo
    struct writer info = writer_to_arena(dump->arena), command = writer_to_arena(dump->arena);
    vector_for_each (word, &snapshot->command)
        writer_printf(&command, "%s%s", command.length ? " " : "", *word);
    pad_to(&info, ids_at);
    put_uint(&info, (uint64_t)snapshot->pid, 4);
    pad_to(&info, ids_at + IDS);
    writer_printf(&info, "%.*s", NAME - 1, snapshot->name ? snapshot->name : "");
    pad_to(&info, ids_at + IDS + NAME);
    writer_printf(&info, "%.*s", ARGUMENTS - 1, writer_text(&command));
    pad_to(&info, ids_at + IDS + NAME + ARGUMENTS);
    put_note(notes, "CORE", NT_PRPSINFO, info.data, info.length);
}

static bool is_file(const struct mapping *mapping)
{
    return text_starts_with(mapping->path, "/");
}

static void put_files(struct writer *notes, const struct dump *dump)
{
    struct writer table = writer_to_arena(dump->arena), paths = writer_to_arena(dump->arena);
    uint64_t count = 0;
    vector_for_each (mapping, &dump->live.snapshot.mappings)
        count += is_file(mapping);
    put_uint(&table, count, dump->word);
    put_uint(&table, dump->page, dump->word);
    vector_for_each (mapping, &dump->live.snapshot.mappings) {
        if (!is_file(mapping))
            continue;
        put_uint(&table, mapping->start, dump->word);
        put_uint(&table, mapping->end, dump->word);
        put_uint(&table, mapping->file_offset / dump->page, dump->word);
        writer_printf(&paths, "%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
        put_uint(&paths, 0, 1);
    }
    writer_put(&table, paths.data, paths.length);
    put_note(notes, "CORE", NT_FILE, table.data, table.length);
}

static struct writer make_notes(const struct dump *dump)
{
    const struct snapshot *snapshot = &dump->live.snapshot;
    struct writer notes = writer_to_arena(dump->arena);
    put_thread(&notes, dump, dump->live.tid);
    put_names(&notes, dump);
    put_siginfo(&notes, dump);
    put_note(&notes, "CORE", NT_AUXV, snapshot->auxv.data, snapshot->auxv.size);
    put_files(&notes, dump);
    id_list threads = proc_threads(dump->arena, snapshot->pid);
    vector_for_each (tid, &threads)
        if (*tid != dump->live.tid)
            put_thread(&notes, dump, *tid);
    return notes;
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
    const char *flags = strstr(entry, "\nVmFlags:");
    if (text_equal(mapping->path, "[vdso]"))
        return mapping->end - mapping->start;
    if (text_contains(flags, " dd") || text_contains(flags, " io"))
        return 0;
    if (smaps_has(entry, "\nAnonymous:") || smaps_has(entry, "\nSwap:") ||
        (mapping->deleted && smaps_has(entry, "\nRss:")))
        return mapping->end - mapping->start;
    return is_file(mapping) && mapping->file_offset == 0 ? dump->page : 0; // for its build ID
}

static bool choose_segments(struct dump *dump, struct error *err)
{
    struct bytes smaps;
    if (!file_read(dump->arena, NULL, proc_path(dump->live.tid, "smaps").text, LARGEST_SMAPS,
                   &smaps, err))
        return false;
    for (char *entry = (char *)smaps.data, *flags; (flags = strstr(entry, "\nVmFlags:"));) {
        char *end = strchrnul(flags + 1, '\n'), *next = end + (*end != '\0');
        *end = '\0';
        const struct mapping *mapping =
            snapshot_mapping_at(&dump->live.snapshot, strtoull(entry, NULL, 16));
        if (mapping)
            must_push(
                dump->arena, &dump->segments,
                (struct segment){.mapping = mapping, .size = size_to_dump(dump, mapping, entry)});
        entry = next;
    }
    return dump->segments.count + 1 < PN_XNUM ||
           FAIL(err, "dump-too-many-mappings", "it has too many mappings");
}

static void put_segment_header(struct writer *out, unsigned word, struct elf_segment segment)
{
    put_uint(out, segment.type, 4);
    put_uint(out, segment.flags, word == 8 ? 4 : 0);
    const uint64_t fields[] = {segment.offset, segment.address, 0, segment.file_size,
                               segment.memory_size};
    for (size_t i = 0; i < COUNT(fields); i++)
        put_uint(out, fields[i], word);
    put_uint(out, segment.flags, word == 8 ? 0 : 4);
    put_uint(out, segment.alignment, word);
}

// The headers and the notes. It places the segments, and gives the size of the whole core.
static struct writer make_front(struct dump *dump, uint64_t *size)
{
    unsigned word = dump->word;
    size_t header = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t entry = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    size_t notes_at = header + (dump->segments.count + 1) * entry;
    struct writer notes = make_notes(dump), out = writer_to_arena(dump->arena);
    const char identity[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, word == 8 ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    writer_put(&out, identity, sizeof identity);
    put_uint(&out, ET_CORE, 2);
    put_uint(&out, dump->live.snapshot.arch->elf_machine, 2);
    put_uint(&out, EV_CURRENT, 4);
    put_uint(&out, 0, word);
    put_uint(&out, header, word);
    pad_to(&out, out.length + word + 4);
    put_uint(&out, header, 2);
    put_uint(&out, entry, 2);
    put_uint(&out, dump->segments.count + 1, 2);
    pad_to(&out, header);

    put_segment_header(
        &out, word,
        (struct elf_segment){
            .type = PT_NOTE, .offset = notes_at, .file_size = notes.length, .alignment = 4});
    *size = align_up(notes_at + notes.length, dump->page);
    vector_for_each (segment, &dump->segments) {
        const struct mapping *mapping = segment->mapping;
        segment->offset = *size;
        *size += segment->size;
        put_segment_header(&out, word,
                           (struct elf_segment){.type = PT_LOAD,
                                                .flags = mapping->access,
                                                .offset = segment->offset,
                                                .address = mapping->start,
                                                .file_size = segment->size,
                                                .memory_size = mapping->end - mapping->start,
                                                .alignment = dump->page});
    }
    writer_put(&out, notes.data, notes.length);
    must(!notes.error && !out.error);
    return out;
}

static bool write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    errno = ENOSPC; // what a short write means
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

// A runtime may reserve terabytes, so the page map says which anonymous pages exist.
static bool copy_segment(struct dump *dump, int fd, int page_map, const struct segment *segment,
                         uint8_t *buffer)
{
    const uint64_t present_or_swapped = UINT64_C(3) << 62, page = dump->page;
    const struct mapping *mapping = segment->mapping;
    bool all_exist = is_file(mapping) || text_equal(mapping->path, "[vdso]");
    for (uint64_t done = 0; done < segment->size; done += PAGES_AT_ONCE * page) {
        uint64_t states[PAGES_AT_ONCE], address = mapping->start + done;
        size_t count = min_u64(PAGES_AT_ONCE, (segment->size - done) / page);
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
    uint64_t size;
    struct writer front = make_front(dump, &size);
    uint8_t *buffer = must(arena_alloc(dump->arena, PAGES_AT_ONCE * dump->page));
    int page_map = file_open(NULL, proc_path(dump->live.tid, "pagemap").text, NULL);
    bool written = write_at(fd, front.data, front.length, 0) && ftruncate(fd, (off_t)size) == 0;
    vector_for_each (segment, &dump->segments)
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

bool core_write(int fd, const struct report_process *process, struct error *err)
{
    SCRATCH_ARENA(arena);
    struct dump dump = {
        .arena = &arena,
        .crash = process->crash,
        .signal = signal_number(&arena, process->crash->signal),
        .page = (uint64_t)sysconf(_SC_PAGESIZE),
    };
    struct live_registers registers;
    if (process->threads.count == 0 ||
        !live_registers_read(process->threads.items[0].id, &registers))
        return FAIL(err, "dump-thread-gone", "the thread that crashed was already gone");
    if (!live_open(&arena, &dump.live, process->pid, registers.tid))
        return FAIL(err, "dump-memory-unreadable", "its memory cannot be read");
    live_read_mappings(&arena, &dump.live);
    dump.live.snapshot.arch = registers.arch;
    dump.word = registers.arch->word_size;
    bool written = choose_segments(&dump, err) && write_all(&dump, fd, err);
    live_close(&dump.live);
    return written;
}
