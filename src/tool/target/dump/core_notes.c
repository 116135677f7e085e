// A core's notes. Each NT_PRSTATUS begins a thread, and the register sets after it are its own.
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_own_note.h"
#include "tool/target/dump/core_parts.h"

#include <signal.h>

enum { THREAD_LIMIT = 1 << 20, I386_GS_SLOT = 10 };

struct note_reader {
    struct core *core;
    const struct arch *arch;
    struct thread_state *thread; // the latest, or NULL
    struct bytes user_regs;      // of that thread
    int signal;                  // the first thread's pr_cursig
};

static void read_prstatus(struct note_reader *reader, struct bytes data)
{
    struct snapshot *snapshot = &reader->core->snapshot;
    unsigned word = reader->arch->word_size;
    struct cursor signal = cursor_at(data, 12), id = cursor_at(data, 16 + 2 * word);
    struct thread_state thread = {.id = (int)cursor_int(&id, 4)};
    reader->user_regs = bytes_clip(data, 32 + 10 * word, UINT64_MAX);
    reader->thread = NULL;
    registers_from_prstatus(reader->arch, reader->user_regs, &thread.registers);
    thread_keep_user_regs(&thread, reader->user_regs);
    uint64_t pc;
    if (!registers_get(&thread.registers, reader->arch->pc, &pc) ||
        snapshot->threads.count == THREAD_LIMIT)
        return;
    arch_read_slot(reader->arch, reader->user_regs, reader->arch->thread_pointer_slot,
                   &thread.thread_pointer);
    if (snapshot->threads.count == 0)
        reader->signal = cursor_u16(&signal);
    must_push(reader->core->arena, &snapshot->threads, thread);
    reader->thread = &snapshot->threads.items[snapshot->threads.count - 1];
}

// But for the flags, the fields that matter are the last, so the width of uid_t before them does
// not.
static void read_prpsinfo(struct note_reader *reader, struct bytes data)
{
    enum { IDS = 16, NAME = 16, ARGUMENTS = 80 };
    struct core *core = reader->core;
    if (data.size < IDS + NAME + ARGUMENTS)
        return;
    struct cursor ids = cursor_at(data, data.size - ARGUMENTS - NAME - IDS);
    const char *name = (const char *)ids.pos + IDS;
    core->snapshot.is_forked = data.data[reader->arch->word_size] & TASK_FORKED_WITHOUT_EXEC;
    core->snapshot.pid = (int)cursor_int(&ids, 4);
    core->snapshot.name = *name ? must(arena_strndup(core->arena, name, NAME)) : NULL;
    core->short_command = must(arena_strndup(core->arena, name + NAME, ARGUMENTS));
}

static void read_siginfo(struct note_reader *reader, struct bytes data)
{
    struct snapshot *snapshot = &reader->core->snapshot;
    if (snapshot->threads.count == 1) // gcore writes one for every thread
        snapshot->fault = fault_from_siginfo(reader->arch, data);
}

static void read_auxv(struct note_reader *reader, struct bytes data)
{
    enum { AUXV_LIMIT = 4096 };
    reader->core->snapshot.auxv = bytes_clip(data, 0, AUXV_LIMIT);
}

static void read_files(struct note_reader *reader, struct bytes data)
{
    struct core *core = reader->core;
    unsigned word = reader->arch->word_size;
    struct cursor paths = cursor_over(data);
    uint64_t count = cursor_uint(&paths, word), page_size = cursor_uint(&paths, word);
    struct cursor ranges = cursor_slice(&paths, min_u64(count, data.size) * 3 * word);
    struct mapping file = {0};
    for (const char *previous = NULL; cursor_left(&ranges) && cursor_left(&paths);) {
        file.start = cursor_uint(&ranges, word);
        file.end = cursor_uint(&ranges, word);
        file.file_offset = cursor_uint(&ranges, word) * page_size;
        const char *path = cursor_string(&paths);
        if (!text_equal(path, previous))
            must(mapping_set_path(core->arena, &file, path, strlen(path)));
        previous = path;
        must_push(core->arena, &core->files, file);
    }
}

static void set_system_call(struct thread_state *thread, int64_t number)
{
    thread->in_system_call = number >= 0;
    thread->system_call = number >= 0 ? (uint64_t)number : 0;
}

static void read_fpregset(struct note_reader *reader, struct bytes data)
{
    struct vectors vectors = {0};
    if (vectors_from_fpregset(reader->arch, data, &vectors))
        reader->thread->vectors = must(arena_copy(reader->core->arena, &vectors, sizeof vectors));
    // Believed only now: qemu, which writes no NT_FPREGSET, puts a copy of rax in this slot.
    uint64_t number;
    if (arch_read_slot(reader->arch, reader->user_regs, reader->arch->syscall_number_slot, &number))
        set_system_call(reader->thread, sign_extend(number, reader->arch->word_size));
}

static void read_arm_system_call(struct note_reader *reader, struct bytes data)
{
    struct cursor c = cursor_over(data);
    int64_t number = cursor_int(&c, 4);
    set_system_call(reader->thread, c.failed ? -1 : number);
}

static void read_arm_tls(struct note_reader *reader, struct bytes data)
{
    struct cursor c = cursor_over(data);
    reader->thread->thread_pointer = cursor_u64(&c);
}

// An array of struct user_desc, of which %gs selects the thread's.
static void read_i386_tls(struct note_reader *reader, struct bytes data)
{
    uint64_t gs;
    if (reader->arch != &arch_i386 ||
        !arch_read_slot(reader->arch, reader->user_regs, I386_GS_SLOT, &gs))
        return;
    for (struct cursor c = cursor_over(data); cursor_left(&c); cursor_take(&c, 8)) {
        uint32_t entry = cursor_u32(&c), base = cursor_u32(&c);
        if (entry == (gs & 0xffff) >> 3)
            reader->thread->thread_pointer = base;
    }
}

static void read_own(struct note_reader *reader, struct bytes data)
{
    reader->core->own_note = data;
}

static void read_note(struct note_reader *reader, const struct elf_note *note)
{
    static const struct {
        const char *owner;
        uint32_t type;
        bool of_thread;
        void (*read)(struct note_reader *reader, struct bytes data);
    } kinds[] = {
        {"CORE", NT_PRSTATUS, false, read_prstatus},
        {"CORE", NT_PRPSINFO, false, read_prpsinfo},
        {"CORE", NT_AUXV, false, read_auxv},
        {"CORE", NT_FILE, false, read_files},
        {OWN_NOTE_OWNER, OWN_NOTE_TYPE, false, read_own},
        {"CORE", NT_SIGINFO, true, read_siginfo},
        {"CORE", NT_FPREGSET, true, read_fpregset},
        {"LINUX", NT_386_TLS, true, read_i386_tls},
        {"LINUX", NT_ARM_TLS, true, read_arm_tls},
        {"LINUX", NT_ARM_SYSTEM_CALL, true, read_arm_system_call},
    };
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (note->type == kinds[i].type && text_equal(note->owner, kinds[i].owner) &&
            (reader->thread || !kinds[i].of_thread))
            kinds[i].read(reader, note->data);
}

// False if the notes end in the middle of one.
static bool read_note_segment(struct note_reader *reader, struct bytes bytes)
{
    struct cursor c = cursor_over(bytes);
    for (struct elf_note note; cursor_left(&c);) {
        if (!elf_next_note(&c, 4, &note))
            return false;
        if (note.type == 0 && note.data.size == 0) // a run of zeroes, perhaps gigabytes long
            break;
        read_note(reader, &note);
    }
    return true;
}

static void settle_fault(struct fault *fault, int current_signal)
{
    if (current_signal && current_signal != fault->signal) // no siginfo, or a stale one
        *fault = (struct fault){.signal = current_signal};
    if (fault->signal == SIGSTOP || fault->signal < 0) // gcore stopped a process that was alive
        *fault = (struct fault){0};
}

void core_read_notes(struct core *core)
{
    struct snapshot *snapshot = &core->snapshot;
    struct note_reader reader = {.core = core, .arch = snapshot->arch};
    size_t budget = core->elf->bytes.size; // many headers may name the same bytes
    bool whole = true;
    for (size_t i = 0; i < core->elf->segment_count; i++) {
        const struct elf_segment *segment = &core->elf->segments[i];
        if (segment->type != PT_NOTE)
            continue;
        struct bytes bytes = bytes_clip(elf_segment_bytes(core->elf, segment), 0, budget);
        budget -= bytes.size;
        whole &= read_note_segment(&reader, bytes) && bytes.size == segment->file_size;
    }
    if (!whole || snapshot->threads.count == THREAD_LIMIT)
        core_lacks(core,
                   PHRASE("core-notes-damaged",
                          "the core's notes are cut short or damaged, so threads may be missing"));
    settle_fault(&snapshot->fault, reader.signal);
    if (snapshot->pid == 0 && snapshot->threads.count == 1)
        snapshot->pid = snapshot->threads.items[0].id;
    vector_for_each (thread, &snapshot->threads)
        if (thread->id == snapshot->pid) // a core names only the main thread
            thread->name = snapshot->name;
}
