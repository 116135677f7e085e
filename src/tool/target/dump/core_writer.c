#include "tool/target/dump/core_writer.h"

#include "tool/target/dump/core_own_note.h"

#include <signal.h>

void core_put_uint(struct writer *out, uint64_t value, unsigned size)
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
    core_put_uint(notes, strlen(owner) + 1, 4);
    core_put_uint(notes, size, 4);
    core_put_uint(notes, type, 4);
    writer_puts(notes, owner);
    pad_to(notes, align_up(notes->length + 1, 4));
    writer_put(notes, data, size);
    pad_to(notes, align_up(notes->length, 4));
}

static void set_slot(const struct arch *arch, uint8_t *words, int slot, uint64_t value)
{
    if (slot != NO_SLOT)
        memcpy(words + (size_t)slot * arch->word_size, &value, arch->word_size);
}

static void put_status(struct writer *notes, const struct snapshot *snapshot,
                       const struct thread_state *thread)
{
    const struct arch *arch = snapshot->arch;
    uint8_t words[LARGEST_USER_REGS];
    memcpy(words, thread->user_regs, sizeof words);
    uint64_t value;
    for (unsigned i = 0; i < arch->register_count; i++)
        if (registers_get(&thread->registers, i, &value))
            set_slot(arch, words, arch->registers[i].prstatus_slot, value);
    struct writer status = writer_to_arena(notes->arena); // struct elf_prstatus
    core_put_uint(&status, (uint64_t)snapshot->fault.signal, 4);
    pad_to(&status, 12);
    core_put_uint(&status, (uint64_t)snapshot->fault.signal, 2);
    pad_to(&status, 16 + 2 * arch->word_size);
    core_put_uint(&status, (uint64_t)(thread->inner_id ? thread->inner_id : thread->id), 4);
    pad_to(&status, 32 + 10 * arch->word_size);
    writer_put(&status, (const char *)words, arch->syscalls.user_regs_size);
    core_put_uint(&status, thread->vectors != NULL, arch->word_size);
    put_note(notes, "CORE", NT_PRSTATUS, status.data, status.length);
}

// The three struct user_desc of i386, of which %gs selects the thread's.
static void put_tls_segments(struct writer *notes, const struct thread_state *thread, uint64_t gs)
{
    enum { FIRST = 12, LIMIT = 0xfffff, IN_USE = 0x51, EMPTY = 0x28 };
    uint32_t table[3][4] = {
        {FIRST, 0, 0, EMPTY}, {FIRST + 1, 0, 0, EMPTY}, {FIRST + 2, 0, 0, EMPTY}};
    uint32_t entry = (uint32_t)(gs & 0xffff) >> 3;
    memcpy(table[entry % 3], (uint32_t[]){entry, (uint32_t)thread->thread_pointer, LIMIT, IN_USE},
           sizeof *table);
    put_note(notes, "LINUX", NT_386_TLS, table, sizeof table);
}

static void put_thread(struct writer *notes, const struct snapshot *snapshot,
                       const struct thread_state *thread)
{
    const struct arch *arch = snapshot->arch;
    put_status(notes, snapshot, thread);
    if (thread->vectors && thread->vectors->fpregset_size)
        put_note(notes, "CORE", NT_FPREGSET, thread->vectors->fpregset,
                 thread->vectors->fpregset_size);
    uint64_t gs;
    if (arch_read_slot(arch, (struct bytes){thread->user_regs, sizeof thread->user_regs},
                       arch->syscalls.tls_selector_slot, &gs))
        put_tls_segments(notes, thread, gs);
    else if (arch->thread_pointer_slot == NO_SLOT && thread->thread_pointer)
        put_note(notes, "LINUX", NT_ARM_TLS, &thread->thread_pointer, arch->word_size);
}

static void put_siginfo(struct writer *notes, const struct snapshot *snapshot)
{
    const struct fault *fault = &snapshot->fault;
    if (!fault->has_code)
        return;
    struct writer info = writer_to_arena(notes->arena);
    core_put_uint(&info, (uint64_t)fault->signal, 8);
    core_put_uint(&info, (uint32_t)fault->code, snapshot->arch->word_size);
    core_put_uint(&info,
                  fault->has_sender
                      ? (uint64_t)fault->sender_uid << 32 | (uint32_t)fault->sender_pid
                      : fault->address,
                  8);
    pad_to(&info, sizeof(siginfo_t));
    put_note(notes, "CORE", NT_SIGINFO, info.data, info.length);
}

static void put_names(struct writer *notes, const struct snapshot *snapshot)
{
    enum { IDS = 16, NAME = 16, ARGUMENTS = 80 };
    size_t ids_at = snapshot->arch->word_size == 8 ? 24 : 12; // in struct elf_prpsinfo
    struct writer info = writer_to_arena(notes->arena), command = writer_to_arena(notes->arena);
    vector_for_each (word, &snapshot->command)
        writer_printf(&command, "%s%s", command.length ? " " : "", *word);
    pad_to(&info, snapshot->arch->word_size);
    core_put_uint(&info, snapshot->is_forked ? TASK_FORKED_WITHOUT_EXEC : 0, 4);
    pad_to(&info, ids_at);
    core_put_uint(&info, (uint64_t)(snapshot->inner_pid ? snapshot->inner_pid : snapshot->pid), 4);
    pad_to(&info, ids_at + IDS);
    writer_printf(&info, "%.*s", NAME - 1, snapshot->name ? snapshot->name : "");
    pad_to(&info, ids_at + IDS + NAME);
    writer_printf(&info, "%.*s", ARGUMENTS - 1, writer_text(&command));
    pad_to(&info, ids_at + IDS + NAME + ARGUMENTS);
    put_note(notes, "CORE", NT_PRPSINFO, info.data, info.length);
}

static void put_files(struct writer *notes, const struct core_plan *plan)
{
    unsigned word = plan->snapshot->arch->word_size;
    struct writer table = writer_to_arena(notes->arena), paths = writer_to_arena(notes->arena);
    core_put_uint(&table, plan->files.count, word);
    core_put_uint(&table, PAGE, word);
    vector_for_each (mapping, &plan->files) {
        core_put_uint(&table, mapping->start, word);
        core_put_uint(&table, mapping->end, word);
        core_put_uint(&table, mapping->file_offset / PAGE, word);
        writer_printf(&paths, "%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
        core_put_uint(&paths, 0, 1);
    }
    writer_put(&table, paths.data, paths.length);
    put_note(notes, "CORE", NT_FILE, table.data, table.length);
}

static struct writer make_notes(struct arena *arena, const struct core_plan *plan)
{
    const struct snapshot *snapshot = plan->snapshot;
    struct writer notes = writer_to_arena(arena);
    put_thread(&notes, snapshot, &snapshot->threads.items[0]);
    put_names(&notes, snapshot);
    put_siginfo(&notes, snapshot);
    put_note(&notes, "CORE", NT_AUXV, snapshot->auxv.data, snapshot->auxv.size);
    put_files(&notes, plan);
    for (size_t i = 1; i < snapshot->threads.count; i++)
        put_thread(&notes, snapshot, &snapshot->threads.items[i]);
    if (plan->own_note.size)
        put_note(&notes, OWN_NOTE_OWNER, OWN_NOTE_TYPE, plan->own_note.data, plan->own_note.size);
    return notes;
}

static void put_segment_header(struct writer *out, unsigned word, struct elf_segment segment)
{
    core_put_uint(out, segment.type, 4);
    core_put_uint(out, segment.flags, word == 8 ? 4 : 0);
    const uint64_t fields[] = {segment.offset, segment.address, 0, segment.file_size,
                               segment.memory_size};
    for (size_t i = 0; i < COUNT(fields); i++)
        core_put_uint(out, fields[i], word);
    core_put_uint(out, segment.flags, word == 8 ? 0 : 4);
    core_put_uint(out, segment.alignment, word);
}

bool core_plan_lay_out(struct arena *arena, struct core_plan *plan, struct error *err)
{
    if (plan->snapshot->threads.count == 0)
        return FAIL(err, "dump-without-threads", "none of its threads could be read");
    if (plan->pieces.count + 1 >= PN_XNUM)
        return FAIL(err, "dump-too-many-mappings", "it has too many mappings");
    unsigned word = plan->snapshot->arch->word_size;
    size_t header = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t entry = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    size_t notes_at = header + (plan->pieces.count + 1) * entry;
    struct writer notes = make_notes(arena, plan), out = writer_to_arena(arena);
    const char identity[EI_NIDENT] = {
        ELFMAG0,     ELFMAG1,   ELFMAG2, ELFMAG3, word == 8 ? ELFCLASS64 : ELFCLASS32,
        ELFDATA2LSB, EV_CURRENT};
    writer_put(&out, identity, sizeof identity);
    core_put_uint(&out, ET_CORE, 2);
    core_put_uint(&out, plan->snapshot->arch->elf_machine, 2);
    core_put_uint(&out, EV_CURRENT, 4);
    core_put_uint(&out, 0, word);
    core_put_uint(&out, header, word);
    pad_to(&out, out.length + word + 4);
    core_put_uint(&out, header, 2);
    core_put_uint(&out, entry, 2);
    core_put_uint(&out, plan->pieces.count + 1, 2);
    pad_to(&out, header);

    put_segment_header(
        &out, word,
        (struct elf_segment){
            .type = PT_NOTE, .offset = notes_at, .file_size = notes.length, .alignment = 4});
    size_t front_size = plan->size = align_up(notes_at + notes.length, PAGE);
    vector_for_each (piece, &plan->pieces) {
        piece->type = PT_LOAD;
        piece->alignment = PAGE;
        piece->offset = plan->size;
        plan->size += piece->file_size;
        put_segment_header(&out, word, *piece);
    }
    writer_put(&out, notes.data, notes.length);
    pad_to(&out, front_size);
    plan->front = (struct bytes){(const uint8_t *)out.data, out.length};
    return (!notes.error && !out.error) || error_out_of_memory(err);
}
