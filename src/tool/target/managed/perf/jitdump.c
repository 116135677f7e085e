#include "engine/base/map.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/managed/perf/code_list.h"

enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES, RECORD_CLOSE, RECORD_UNWIND };
enum { MAGIC = 0x4a695444, FILE_HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16, ELF_HEADER_SIZE = 64 };
enum { FREED_BYTES = 16 };
static const uint32_t v8_padding = 0xdeadbeef;

struct jitdump_reader {
    struct code_list *list;
    struct jit_code next; // lines and unwind rules come before their code
    struct map by_index;  // of struct jit_code
    bool lines_are_shifted;
};

bool is_jitdump(struct bytes file)
{
    return bytes_u32(file, 0) == MAGIC;
}

static void read_load(struct jitdump_reader *r, struct cursor *c)
{
    cursor_take(c, 16); // pid, tid, vma
    struct jit_code code = r->next;
    code.start = cursor_u64(c);
    code.size = cursor_u64(c);
    uint64_t index = cursor_u64(c);
    const char *name = cursor_string(c);
    code.name = (struct bytes){(const uint8_t *)name, strlen(name)};
    code.code = bytes_clip((struct bytes){c->pos, cursor_left(c)}, 0, code.size);
    if (code.lines_start != code.start)
        code.lines = (struct bytes){0};
    r->next = (struct jit_code){0};
    if (c->failed)
        return;
    struct arena *arena = r->list->arena;
    must_push(arena, &r->list->codes, code);
    struct jit_code *kept = must(arena_copy(arena, &code, sizeof code));
    must(map_put(arena, &r->by_index, index, kept));
}

static void read_move(struct jitdump_reader *r, struct cursor *c)
{
    cursor_take(c, 24); // pid, tid, vma, the old address
    uint64_t start = cursor_u64(c);
    cursor_u64(c); // the size, which does not change
    struct jit_code *code = map_get(&r->by_index, cursor_u64(c));
    if (code && !c->failed) {
        code->start = start;
        must_push(r->list->arena, &r->list->codes, *code);
    }
}

static void read_lines(struct jitdump_reader *r, struct cursor *c)
{
    r->next.lines_start = cursor_u64(c);
    uint64_t count = cursor_u64(c);
    struct cursor first = *c;
    r->next.lines = cursor_bytes(c, count ? cursor_left(c) : 0);
    if (count && cursor_u64(&first) != r->next.lines_start + ELF_HEADER_SIZE)
        r->lines_are_shifted = false;
}

static void read_unwind(struct jitdump_reader *r, struct cursor *c)
{
    uint64_t size = cursor_u64(c), search_table_size = cursor_u64(c);
    cursor_u64(c); // how much of it is mapped
    r->next.eh_frame = cursor_bytes(c, size - search_table_size);
}

static bool read_record(struct jitdump_reader *r, uint32_t type, struct cursor *c)
{
    cursor_u64(c); // the time
    if (type == RECORD_LOAD)
        read_load(r, c);
    else if (type == RECORD_MOVE)
        read_move(r, c);
    else if (type == RECORD_LINES)
        read_lines(r, c);
    else if (type == RECORD_UNWIND)
        read_unwind(r, c);
    return !c->failed;
}

bool code_list_add_jitdump(struct code_list *list, struct bytes file, const struct arch *arch,
                           struct error *err)
{
    struct cursor c = cursor_at(file, 4);
    uint32_t version = cursor_u32(&c), header_size = cursor_u32(&c), machine = cursor_u32(&c);
    bool is_v8 = cursor_u32(&c) == v8_padding;
    if (header_size < FILE_HEADER_SIZE || header_size > file.size)
        return FAIL(err, "jitdump-header-damaged", "its header is damaged");
    if (version != 1)
        return FAIL(err, "jitdump-version",
                    "it is of version {version:number}, and only 1 is known", version);
    if (machine != arch->elf_machine)
        return FAIL(err, "jitdump-architecture", "it is not for {architecture:word}", arch->name);

    struct jitdump_reader r = {.list = list, .lines_are_shifted = true};
    size_t first = list->codes.count;
    bool is_sound = true;
    for (c = cursor_at(file, header_size); is_sound && cursor_left(&c) >= RECORD_HEADER_SIZE;) {
        uint32_t type = cursor_u32(&c), size = cursor_u32(&c);
        if (size > cursor_left(&c) + 8 || size == 0) // cut short; or room that was set aside
            break;
        struct cursor record = cursor_slice(&c, size - 8);
        is_sound = read_record(&r, type, &record);
    }
    // V8 and LLVM give lines the addresses that they have in the ELF file which perf once made.
    for (size_t i = first; i < list->codes.count && (is_v8 || r.lines_are_shifted); i++)
        list->codes.items[i].lines_start += ELF_HEADER_SIZE;
    return is_sound ||
           FAIL(err, "jitdump-damaged", "it is damaged after {functions:count} function{|s}",
                list->codes.count - first);
}

// V8 writes a name after it has freed it, so that malloc's own data stands for the first bytes.
static const char *take_file(struct cursor *c, const char *expected)
{
    size_t size = expected ? strlen(expected) + 1 : 0, lost = min_u64(FREED_BYTES, size - 1);
    if (!expected || size > cursor_left(c) ||
        memcmp(c->pos + lost, expected + lost, size - lost) != 0)
        return cursor_string(c);
    cursor_take(c, size);
    return expected;
}

unsigned jit_code_line(const struct jit_code *code, uint64_t address, const char **file)
{
    uint64_t wanted = address - code->start, best = 0;
    unsigned found = 0;
    const char *current = NULL, *expected = *file;
    for (struct cursor c = cursor_over(code->lines); cursor_left(&c);) {
        uint64_t offset = cursor_u64(&c) - code->lines_start;
        uint32_t line = cursor_u32(&c);
        cursor_u32(&c); // a column for some, a discriminator for others
        const char *name = take_file(&c, expected);
        current = text_equal(name, "\xff") ? current : name;
        if (!c.failed && offset <= wanted && offset >= best && (!expected || current == expected)) {
            best = offset;
            found = line;
            *file = current;
        }
    }
    return found;
}

bool jit_code_row(const struct jit_code *code, const struct arch *arch, uint64_t address,
                  struct cfi_row *out)
{
    SCRATCH_ARENA(scratch);
    struct cfi_table table = {
        .arena = &scratch,
        .bytes = code->eh_frame,
        .address = code->start + align_up(code->size, 8), // as if it followed the code
        .code_start = code->start,
        .code_end = code->start + code->size,
        .word_size = arch->word_size,
        .is_eh_frame = true,
    };
    return code->eh_frame.size && cfi_find_row(&table, address, out);
}
