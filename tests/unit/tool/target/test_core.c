// Cores made byte by byte, for the layouts and the damage that no program here can be made to
// leave.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/dump/core.h"
#include "unit.h"

#include <elf.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_LOADS = 16 };

struct load {
    uint64_t address, size;
    uint32_t flags;
    uint8_t *contents; // or NULL
};

struct maker {
    struct arena arena;
    const struct arch *arch;
    struct writer notes;
    struct load loads[MAX_LOADS];
    size_t load_count;
};

static void start_core(struct maker *m, const struct arch *arch)
{
    *m = (struct maker){.arch = arch};
    m->notes = writer_to_arena(&m->arena);
}

static void put(struct writer *w, unsigned size, uint64_t value)
{
    writer_put(w, (const char *)&value, size);
}

static void add_note(struct maker *m, const char *owner, uint32_t type, const void *data,
                     size_t size)
{
    put(&m->notes, 4, strlen(owner) + 1);
    put(&m->notes, 4, size);
    put(&m->notes, 4, type);
    writer_puts(&m->notes, owner);
    writer_repeat(&m->notes, 0, 8 - strlen(owner));
    writer_put(&m->notes, data, size);
    writer_repeat(&m->notes, 0, -size % 4);
}

// Register slot n holds 0x100 + n. The offsets are those of the kernel's struct elf_prstatus.
static void add_thread(struct maker *m, int id, uint8_t signal)
{
    uint8_t status[392] = {[12] = signal};
    unsigned word = m->arch->word_size;
    memcpy(status + (word == 8 ? 32 : 24), &id, 4);
    for (uint64_t slot = 0, value = 0x100; slot < 34; slot++, value++)
        memcpy(status + (word == 8 ? 112 : 72) + slot * word, &value, word);
    add_note(m, "CORE", NT_PRSTATUS, status, sizeof status);
}

static uint8_t *add_load(struct maker *m, uint64_t address, uint64_t size, uint32_t flags,
                         bool held)
{
    uint8_t *contents = held ? arena_alloc(&m->arena, size) : NULL;
    m->loads[m->load_count++] = (struct load){address, size, flags, contents};
    return contents;
}

static void put_segment(struct writer *w, unsigned word, uint32_t type, uint64_t offset,
                        struct load load)
{
    put(w, 4, type);
    put(w, word - 4, load.flags);
    const uint64_t fields[] = {offset, load.address, 0, load.contents ? load.size : 0, load.size};
    for (size_t i = 0; i < COUNT(fields); i++)
        put(w, word, fields[i]);
    put(w, 8 - word, load.flags);
    put(w, word, 4);
}

static struct writer finish_core(struct maker *m)
{
    unsigned word = m->arch->word_size, header = 40 + 3 * word, entry = 8 + 6 * word;
    struct writer w = writer_to_arena(&m->arena);
    writer_put(&w, word == 8 ? ELFMAG "\2\1\1" : ELFMAG "\1\1\1", 7);
    writer_repeat(&w, 0, 9);
    const uint64_t fields[][2] = {
        {2, ET_CORE},   {2, m->arch->elf_machine},
        {4, 1},         {word, 0},
        {word, header}, {word, 0},
        {4, 0},         {2, header},
        {2, entry},     {2, m->load_count + 1},
        {6, 0},
    };
    for (size_t i = 0; i < COUNT(fields); i++)
        put(&w, fields[i][0], fields[i][1]);
    uint64_t offset = header + (m->load_count + 1) * entry;
    put_segment(&w, word, PT_NOTE, offset,
                (struct load){.size = m->notes.length, .contents = (uint8_t *)m->notes.data});
    offset += m->notes.length;
    for (size_t i = 0; i < m->load_count; i++) {
        put_segment(&w, word, PT_LOAD, offset, m->loads[i]);
        offset += m->loads[i].contents ? m->loads[i].size : 0;
    }
    writer_put(&w, m->notes.data, m->notes.length);
    for (size_t i = 0; i < m->load_count; i++)
        if (m->loads[i].contents)
            writer_put(&w, (const char *)m->loads[i].contents, m->loads[i].size);
    return w;
}

static int core_fd = -1; // of the last core; a snapshot borrows it

static struct snapshot *open_bytes(struct arena *arena, const char *bytes, size_t size,
                                   struct error *err)
{
    close(core_fd);
    core_fd = memfd_create("core", MFD_CLOEXEC);
    assert_int_equal(write(core_fd, bytes, size), size);
    return core_read(arena, &(struct core_input){.fd = core_fd, .name = "core"}, NULL, err);
}

static struct snapshot *open_core(struct maker *m)
{
    struct writer file = finish_core(m);
    struct error err;
    struct snapshot *snapshot = open_bytes(&m->arena, file.data, file.length, &err);
    if (!snapshot)
        fail_msg("%s", message_text(&m->arena, err.cause));
    return snapshot;
}

static bool lacks(const struct snapshot *snapshot, const char *id)
{
    vector_for_each (line, &snapshot->incomplete)
        if (message_is(*line, id))
            return true;
    return false;
}

static void register_sets_belong_to_the_thread_before_them(void **state)
{
    static const struct {
        const struct arch *arch;
        uint64_t pc, thread_pointer, system_call;
        int first_vector_byte; // -1 for none
    } cases[] = {
        {&arch_x86_64, 0x110, 0x115, 0x10f, 160},
        {&arch_i386, 0x10c, 0x7000, 0x10b, -1},
        {&arch_aarch64, 0x120, 0x9000, 98, 0},
    };
    uint8_t fpregset[528];
    for (size_t i = 0; i < sizeof fpregset; i++)
        fpregset[i] = (uint8_t)i;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct maker m;
        start_core(&m, cases[i].arch);
        add_thread(&m, 41, SIGBUS);
        add_thread(&m, 40, SIGBUS);
        add_note(&m, "CORE", NT_FPREGSET, fpregset, sizeof fpregset);
        add_note(&m, "LINUX", NT_386_TLS, (uint32_t[]){0x10a >> 3, 0x7000, 0, 0, 7, 1, 0, 0}, 32);
        if (cases[i].arch == &arch_aarch64) {
            add_note(&m, "LINUX", NT_ARM_TLS, &(uint64_t){0x9000}, 8);
            add_note(&m, "LINUX", NT_ARM_SYSTEM_CALL, &(int){98}, 4);
        }
        struct snapshot *snapshot = open_core(&m);
        const struct thread_state *first = snapshot->threads.items, *second = first + 1;
        assert_int_equal(snapshot->threads.count, 2);
        assert_int_equal(snapshot->fault.signal, SIGBUS);
        assert_int_equal(first->id, 41);
        assert_false(first->vectors || first->in_system_call);
        assert_int_equal(second->registers.value[snapshot->arch->pc], cases[i].pc);
        assert_int_equal(second->thread_pointer, cases[i].thread_pointer);
        assert_true(second->in_system_call);
        assert_int_equal(second->system_call, cases[i].system_call);
        assert_int_equal(second->vectors ? second->vectors->value[0][0] : -1,
                         cases[i].first_vector_byte);
        arena_release(&m.arena);
    }
}

static void memory_spans_segments_and_stops_where_the_core_does(void **state)
{
    struct maker m;
    start_core(&m, &arch_x86_64);
    add_thread(&m, 1, SIGSEGV);
    memcpy(add_load(&m, 0x2000, PAGE, PF_R, true), "cd", 3);
    add_load(&m, 0x3000, PAGE, PF_R, false);
    add_load(&m, 0x1000, PAGE, PF_R, true)[PAGE - 1] = 'b';
    struct snapshot *snapshot = open_core(&m);
    struct memory *memory = snapshot->memory;
    char text[8];
    assert_string_equal(memory_read_string(memory, &m.arena, 0x1fff, 8), "bcd");
    assert_int_equal(memory->read(memory, 0x2ffd, text, 8), 3);
    assert_int_equal(memory->read(memory, 0xfff, text, 8), 0);
    assert_int_equal(memory->read(memory, UINT64_MAX, text, 8), 0);
    arena_release(&m.arena);
}

// Each page must have the access of its segment, and the path and offset of its file.
static void mappings_are_the_union_of_segments_and_files(void **state)
{
    enum { PAGES = 16 };
    for (uint64_t seed = 0, round = 0; round < 200; round++) {
        struct maker m;
        start_core(&m, &arch_x86_64);
        add_thread(&m, 1, SIGSEGV);
        uint64_t access[PAGES] = {0}, offset[PAGES] = {0}, count = 0;
        struct writer files = writer_to_arena(&m.arena);
        writer_repeat(&files, 0, 8);
        put(&files, 8, PAGE);
        for (int is_file = 0; is_file < 2; is_file++) {
            for (uint64_t page = next_random(&seed) % 3, size; page < PAGES;
                 page += size + next_random(&seed) % 3) {
                size = min_u64(1 + next_random(&seed) % 4, PAGES - page);
                uint64_t value = 1 + next_random(&seed) % 7;
                for (uint64_t i = 0; i < size; i++)
                    (is_file ? offset : access)[page + i] = is_file ? value + i : value;
                uint64_t range[] = {page * PAGE, (page + size) * PAGE, value};
                if (is_file)
                    writer_put(&files, (const char *)range, sizeof range);
                else
                    add_load(&m, page * PAGE, size * PAGE, value, false);
                count += is_file;
            }
        }
        for (uint64_t i = 0; i < count; i++)
            writer_put(&files, "/a (deleted)", sizeof "/a (deleted)");
        memcpy(files.data, &count, 8);
        add_note(&m, "CORE", NT_FILE, files.data, files.length);

        struct snapshot *snapshot = open_core(&m);
        for (uint64_t page = 0; page < PAGES; page++) {
            const struct mapping *found = snapshot_mapping_at(snapshot, page * PAGE);
            assert_int_equal(found != NULL, access[page] || offset[page]);
            if (!found)
                continue;
            assert_int_equal(found->access, access[page] ? access[page] : ACCESS_UNKNOWN);
            assert_int_equal(text_equal(found->path, "/a") && found->deleted, offset[page] != 0);
            if (offset[page])
                assert_int_equal(found->file_offset + page * PAGE - found->start,
                                 offset[page] * PAGE);
        }
        arena_release(&m.arena);
    }
}

enum { PROGRAM = 0x400000, LIBRARY = 0x3000000, STACK = 0x7000000 };

// One page: the headers, then at 0x200 the dynamic section.
static uint8_t *add_object(struct maker *m, uint64_t address)
{
    uint8_t *page = add_load(m, address, PAGE, PF_R | PF_X, true);
    Elf64_Ehdr header = {.e_ident = ELFMAG "\2\1\1",
                         .e_machine = EM_X86_64,
                         .e_phoff = sizeof header,
                         .e_phentsize = sizeof(Elf64_Phdr),
                         .e_phnum = 3};
    const Elf64_Phdr segments[] = {
        {PT_LOAD, .p_vaddr = address, .p_filesz = PAGE, .p_memsz = PAGE},
        {PT_DYNAMIC, .p_offset = 0x200, .p_vaddr = address + 0x200, .p_filesz = 32},
        {PT_INTERP},
    };
    memcpy(page, &header, sizeof header);
    memcpy(page + sizeof header, segments, sizeof segments);
    return page;
}

// An old kernel's core of a non-PIE program and a prelinked library, whose l_addr is 0.
static void make_core_without_files(struct maker *m, uint64_t last_link)
{
    start_core(m, &arch_x86_64);
    add_thread(m, 7, SIGSEGV);
    uint8_t *program = add_object(m, PROGRAM);
    add_object(m, LIBRARY);
    const uint64_t dynamic[] = {DT_DEBUG, PROGRAM + 0x300}, record[] = {1, PROGRAM + 0x400};
    const uint64_t links[] = {0, PROGRAM + 0x5ff, PROGRAM + 0x200, PROGRAM + 0x420,
                              0, PROGRAM + 0x500, LIBRARY + 0x200, last_link};
    memcpy(program + 0x200, dynamic, sizeof dynamic);
    memcpy(program + 0x300, record, sizeof record);
    memcpy(program + 0x400, links, sizeof links);
    memcpy(program + 0x500, "/old/libp.so", sizeof "/old/libp.so");

    enum { STRINGS = STACK + 0x200 };
    static const char strings[] = "/old/tool\0a file\0-v\0HOME=/";
    const uint64_t auxv[] = {AT_PHDR,   PROGRAM + 64, AT_RANDOM, STACK + 0x1f0,
                             AT_EXECFN, STRINGS,      AT_NULL,   0};
    // getopt has moved -v forward, and unsetenv has left a second NULL.
    const uint64_t vectors[] = {3, STRINGS, STRINGS + 17, STRINGS + 10, 0, STRINGS + 20, 0, 0};
    uint8_t *stack = add_load(m, STACK, PAGE, PF_R | PF_W, true);
    memcpy(stack + 0x100, vectors, sizeof vectors);
    memcpy(stack + 0x100 + sizeof vectors, auxv, sizeof auxv);
    memcpy(stack + 0x200, strings, sizeof strings);
    add_note(m, "CORE", NT_AUXV, auxv, sizeof auxv);
}

static void the_link_map_names_the_mappings_even_if_it_loops(void **state)
{
    for (int loops = 0; loops < 2; loops++) {
        struct maker m;
        make_core_without_files(&m, loops ? PROGRAM + 0x400 : 0);
        struct snapshot *snapshot = open_core(&m);
        assert_int_equal(snapshot->mappings.count, 3);
        assert_string_equal(snapshot_mapping_at(snapshot, PROGRAM)->path, "/old/tool");
        assert_string_equal(snapshot_mapping_at(snapshot, LIBRARY)->path, "/old/libp.so");
        assert_string_equal(snapshot_mapping_at(snapshot, STACK)->path, "[stack]");
        assert_int_equal(lacks(snapshot, "core-link-map-damaged"), loops);
        arena_release(&m.arena);
    }
}

static void the_command_is_as_it_was_typed(void **state)
{
    struct maker m;
    make_core_without_files(&m, 0);
    struct snapshot *snapshot = open_core(&m);
    assert_int_equal(snapshot->command.count, 3);
    assert_string_equal(snapshot->command.items[1], "a file");
    assert_string_equal(snapshot->command.items[2], "-v");
    arena_release(&m.arena);
}

static void every_cut_is_called_one(void **state)
{
    struct maker m;
    make_core_without_files(&m, 0);
    struct writer file = finish_core(&m);
    for (size_t size = sizeof(Elf64_Ehdr); size < file.length; size += 37) {
        SCRATCH_ARENA(arena);
        struct error err;
        struct snapshot *snapshot = open_bytes(&arena, file.data, size, &err);
        if (!(snapshot ? lacks(snapshot, "core-truncated")
                       : message_is(err.cause, "core-cut-before-threads")))
            fail_msg("at %zu bytes", size);
    }
    arena_release(&m.arena);
}

static void damage_leaves_the_mappings_in_order(void **state)
{
    static const uint64_t edges[] = {0, 1, UINT32_MAX, INT64_MAX, UINT64_MAX, PROGRAM, -PAGE};
    struct maker m;
    make_core_without_files(&m, 0);
    struct writer file = finish_core(&m);
    size_t opened = 0;
    for (uint64_t seed = 1, round = 0; round < 1500; round++) {
        SCRATCH_ARENA(arena);
        char *copy = arena_copy(&arena, file.data, file.length);
        for (int changes = 0; changes < 3;) { // where there is something to damage
            size_t at = next_random(&seed) % (file.length - 8);
            if (copy[at] && ++changes)
                memcpy(copy + at, &edges[next_random(&seed) % COUNT(edges)], 1U << round % 4);
        }
        struct snapshot *snapshot = open_bytes(&arena, copy, file.length, &(struct error){0});
        if (!snapshot)
            continue;
        uint64_t end = 0;
        vector_for_each (mapping, &snapshot->mappings) {
            assert_true(end <= mapping->start && mapping->start < mapping->end);
            end = mapping->end;
        }
        opened++;
    }
    assert_in_range(opened, 500, 1499);
    arena_release(&m.arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(register_sets_belong_to_the_thread_before_them),
        cmocka_unit_test(memory_spans_segments_and_stops_where_the_core_does),
        cmocka_unit_test(mappings_are_the_union_of_segments_and_files),
        cmocka_unit_test(the_link_map_names_the_mappings_even_if_it_loops),
        cmocka_unit_test(the_command_is_as_it_was_typed),
        cmocka_unit_test(every_cut_is_called_one),
        cmocka_unit_test(damage_leaves_the_mappings_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
