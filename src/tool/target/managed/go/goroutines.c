#include "tool/target/managed/go/goroutines.h"

#include "engine/module/go.h"
#include "tool/support/must.h"

// Words of runtime.g. Assembly code and cgo rely on these, so they do not move.
enum { STACK_LOW, STACK_HIGH, SAVED_SP = 7, SAVED_PC, SAVED_SELF };
// Later ones have: they are counted from stktopsp, which is known by its value.
enum { FIRST_TOP = 13, LAST_TOP = 19, STATUS_AFTER_TOP = 2, ID_AFTER_TOP = 3, G_WORDS = 24 };
enum { TOP_REACH = 64 };
enum { RUNNABLE = 1, WAITING = 4, PREEMPTED = 9, LEAKED = 10, BEING_SCANNED = 0x1000 };
enum { LONGEST_LIST = 1 << 24, SEARCH_LIMIT = 64 << 20, CHUNK_WORDS = 8192, COPY_LIMIT = 64 << 10 };

struct g_list {
    uint64_t items, count;
    size_t top; // the index of stktopsp
};

static bool read_g(struct space *space, uint64_t address, uint64_t g[G_WORDS])
{
    return memory_read(&space->memory, address, g, G_WORDS * sizeof *g) &&
           g[SAVED_SELF] == address && g[STACK_LOW] < g[STACK_HIGH];
}

// runtime.allgs is a slice of pointers, and its first is to goroutine 1.
static bool is_the_list(struct space *space, const uint64_t slice[3], struct g_list *out)
{
    uint64_t first, g[G_WORDS];
    if (slice[0] < NULL_PAGES || slice[0] % 8 || !slice[1] || slice[1] > slice[2] ||
        slice[2] > LONGEST_LIST || !space_read_word(space, slice[0], &first) ||
        !read_g(space, first, g))
        return false;
    for (size_t top = FIRST_TOP; top <= LAST_TOP; top++) {
        if (g[STACK_HIGH] - g[top] <= TOP_REACH && g[top + ID_AFTER_TOP] == 1) {
            *out = (struct g_list){.items = slice[0], .count = slice[1], .top = top};
            return true;
        }
    }
    return false;
}

static bool search_range(struct space *space, uint64_t start, uint64_t end, struct g_list *out)
{
    uint64_t *words = must(arena_array(space->arena, uint64_t, CHUNK_WORDS + 2));
    for (uint64_t at = align_up(start, 8); at < end; at += CHUNK_WORDS * sizeof *words) {
        size_t size = min_u64(end - at, (CHUNK_WORDS + 2) * sizeof *words);
        size_t count = space->memory.read(&space->memory, at, words, size) / sizeof *words;
        for (size_t i = 0; i + 3 <= count; i++)
            if (is_the_list(space, &words[i], out))
                return true;
    }
    return false;
}

// Stripping leaves the section that holds it.
static bool find_list(struct space *space, struct module *module, struct g_list *out)
{
    const struct elf_section *data = elf_find_section(module->file, ".bss");
    uint64_t start = data ? data->address + module->bias : 0;
    uint64_t named = module_own_symbol(module, SHT_SYMTAB, "runtime.allgs");
    return (named && search_range(space, named, named + 3 * sizeof named, out)) ||
           (data && search_range(space, start, start + min_u64(data->size, SEARCH_LIMIT), out));
}

static void add_goroutine(struct space *space, const struct g_list *list, uint64_t address,
                          struct goroutine_list *out)
{
    const struct arch *arch = space->arch;
    uint64_t g[G_WORDS];
    if (!read_g(space, address, g))
        return;
    uint32_t status = (uint32_t)g[list->top + STATUS_AFTER_TOP] & ~(uint32_t)BEING_SCANNED;
    if ((status != RUNNABLE && status != WAITING && status != PREEMPTED && status != LEAKED) ||
        g[SAVED_SP] - g[STACK_LOW] >= g[STACK_HIGH] - g[STACK_LOW])
        return;
    struct goroutine found = {.state.id = (int)g[list->top + ID_AFTER_TOP],
                              .is_runnable = status == RUNNABLE || status == PREEMPTED,
                              .stack_end = g[STACK_HIGH]};
    registers_set(&found.state.registers, arch->sp, g[SAVED_SP]);
    registers_set(&found.state.registers, arch->pc, g[SAVED_PC]);
    must_push(space->arena, &out->parked, found);
}

// A thread that Go made has its frames, so no other module's file need be opened.
static struct module *go_module(struct space *space)
{
    if (space->program && go_table_of(space->program))
        return space->program;
    vector_for_each (module, &space->modules)
        if ((*module)->go)
            return *module;
    return NULL;
}

bool goroutines_read(struct space *space, struct goroutine_list *out)
{
    struct module *module = go_module(space);
    struct g_list list;
    *out = (struct goroutine_list){0};
    out->is_known = module && space->arch->word_size == 8 && find_list(space, module, &list);
    for (uint64_t i = 0, address; out->is_known && i < list.count; i++) {
        if (out->parked.count == GOROUTINE_LIMIT) {
            out->left_out = list.count - i;
            break;
        }
        if (!space_read_word(space, list.items + i * sizeof address, &address)) {
            out->is_known = false;
            break;
        }
        add_goroutine(space, &list, address, out);
    }
    return module != NULL;
}

// Go's linker puts a note with its own build ID in the program's first page.
static bool seems_to_be_go(const struct snapshot *snapshot)
{
    static const char note[] = "\4\0\0\0Go\0";
    uint8_t page[PAGE];
    uint64_t start = align_down(snapshot_auxv(snapshot, AT_PHDR), PAGE);
    return memory_read(snapshot->memory, start, page, sizeof page) &&
           memmem(page, sizeof page, note, sizeof note);
}

void go_read_frames(const struct snapshot *snapshot)
{
    if (!seems_to_be_go(snapshot))
        return;
    SCRATCH_ARENA(scratch);
    struct space *space = space_open(&scratch, snapshot, &(struct space_options){0});
    uint8_t *stack = must(arena_alloc(&scratch, COPY_LIMIT));
    struct goroutine_list all = {0};
    if (space)
        goroutines_read(space, &all);
    vector_for_each (each, &all.parked) {
        uint64_t sp = each->state.registers.value[snapshot->arch->sp];
        memory_read(snapshot->memory, sp, stack, min_u64(each->stack_end - sp, COPY_LIMIT));
    }
}
