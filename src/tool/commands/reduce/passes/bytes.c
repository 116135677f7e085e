/* Shrinks binary files: deletes ever smaller blocks, shortens what a length field covers, and
 * clears the bytes that must stay but do not matter. A field that counts the whole file, or all
 * the rest of it, is kept true. */
#include "tool/commands/reduce/passes/edits.h"
#include "tool/commands/reduce/passes/passes.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <elf.h>
#include <math.h>

enum { SMALL_FILE = 256, MAX_ROUNDS = 8 };
enum { HEADER_SIZE = 16 }; // further in, two bytes match a size too often by chance
enum { MAX_PIECES = 4096, MAX_MISSES = 48, MAX_FIELD_SEARCH = 4096, SHORTEST_PAYLOAD = 4 };

// Code that the command runs or links is no input to a parser.
static bool is_binary_input(const struct tree_file *file)
{
    bool is_code = bytes_equal(bytes_clip(file->content, 0, SELFMAG), bytes_of_text(ELFMAG)) ||
                   text_ends_with(file->path, ".a");
    return file->kind == FILE_BINARY && !file->kept && !file->generated && !file->is_program &&
           (file->named || !is_code) && file->content.size <= MAX_SOURCE_SIZE;
}

typedef void byte_editor(struct edits *edits, uint32_t file, struct bytes data, uint32_t block);

static double block_odds(struct bytes data, uint32_t block)
{
    return fmin(1, 4.0 * block / data.size);
}

// In a small file the blocks overlap, as a record may start anywhere.
static void delete_blocks(struct edits *edits, uint32_t file, struct bytes data, uint32_t block)
{
    bool overlaps = data.size <= SMALL_FILE && block > 1;
    for (uint32_t at = 0; at < data.size; at += overlaps ? block / 2 : block) {
        edits_add(edits, overlaps ? 2 : block_odds(data, block));
        edits_splice(edits, file, (struct text_range){at, min_u64(at + block, data.size)}, "");
    }
}

static void clear_blocks(struct edits *edits, uint32_t file, struct bytes data, uint32_t block)
{
    const uint8_t *zeros = must(arena_array(edits->arena, uint8_t, block));
    for (uint32_t at = 0; at < data.size; at += block) {
        struct bytes part = bytes_clip(data, at, block), cleared = {zeros, part.size};
        if (bytes_equal(part, cleared))
            continue;
        edits_add(edits, block_odds(data, block));
        edits_splice_bytes(edits, file, (struct text_range){at, at + part.size}, cleared);
    }
}

struct length_field {
    uint32_t at, width;
    bool is_big_endian;
};

static unsigned shift_of(struct length_field field, uint32_t byte)
{
    return 8 * (field.is_big_endian ? field.width - 1 - byte : byte);
}

static uint64_t field_value(struct bytes data, struct length_field field)
{
    uint64_t value = 0;
    for (uint32_t i = 0; i < field.width; i++)
        value |= (uint64_t)data.data[field.at + i] << shift_of(field, i);
    return value;
}

static void put_field(uint8_t *out, struct length_field field, uint64_t value)
{
    for (uint32_t i = 0; i < field.width; i++)
        out[i] = value >> shift_of(field, i);
}

// Takes the field for the length of what follows it, and deletes the end of that.
static void shorten_field(struct edits *edits, uint32_t file, struct bytes data,
                          struct length_field field)
{
    uint64_t length = field_value(data, field), start = field.at + field.width;
    if (length < SHORTEST_PAYLOAD || start + length > data.size)
        return;
    const uint64_t lengths[] = {0, length / 2};
    for (size_t k = 0; k < COUNT(lengths); k++) {
        uint8_t *bytes = must(arena_array(edits->arena, uint8_t, field.width));
        put_field(bytes, field, lengths[k]);
        edits_add(edits, 1.4 + 4 / pow((length - lengths[k]) * field.width, 0.25));
        edits_splice_bytes(edits, file, (struct text_range){field.at, start},
                           (struct bytes){bytes, field.width});
        edits_splice(edits, file, (struct text_range){start + lengths[k], start + length}, "");
    }
}

static void shorten_fields(struct edits *edits, uint32_t file, struct bytes data, uint32_t block)
{
    edits->puzzle.max_gains = 1; // the other guesses were about the bytes as they lay
    for (uint32_t width = 4; width > 0; width /= 2)
        for (uint32_t at = 0; at + width < min_u64(data.size, MAX_FIELD_SEARCH); at++)
            for (int order = 0; order <= (width > 1); order++)
                shorten_field(
                    edits, file, data,
                    (struct length_field){.at = at, .width = width, .is_big_endian = order});
}

struct byte_edits {
    struct edits edits;
    uint32_t file;
    struct file_tree (*splice)(struct puzzle *puzzle, struct arena *arena, const bool *made);
};

// Formats differ in whether it counts from its end, from its start or from the file's.
static bool counts_to_end(struct bytes data, struct length_field field)
{
    uint64_t rest = data.size - field.at, value = field_value(data, field);
    return value == rest - field.width || value == rest || value == data.size;
}

// Only the fields before the first change are known to be where they were.
static void mend_totals(uint8_t *after, struct bytes before, size_t lost)
{
    size_t same = 0;
    while (same < min_u64(before.size - lost, MAX_FIELD_SEARCH) && after[same] == before.data[same])
        same++;
    for (uint32_t at = 0, mended; at < same; at += mended ?: 1) {
        mended = 0;
        for (uint32_t width = 4; width >= (at < HEADER_SIZE ? 2 : 4); width /= 2)
            for (int order = 0; order <= 1 && !mended && at + width <= same; order++) {
                struct length_field field = {.at = at, .width = width, .is_big_endian = order};
                if (counts_to_end(before, field) && field_value(before, field) >= lost) {
                    put_field(after + at, field, field_value(before, field) - lost);
                    mended = width;
                }
            }
    }
}

static struct file_tree build(struct puzzle *puzzle, struct arena *arena, const bool *made)
{
    const struct byte_edits *own = CONTAINER_OF(puzzle, struct byte_edits, edits.puzzle);
    struct file_tree tree = own->splice(puzzle, arena, made);
    struct tree_file *file = &tree.items[own->file];
    struct bytes before = own->edits.tree.items[own->file].content, after = file->content;
    if (after.size > 0 && after.size < before.size) {
        uint8_t *mended = must(arena_copy(arena, after.data, after.size));
        mend_totals(mended, before, before.size - after.size);
        *file = file_with_content(file, (struct bytes){mended, after.size});
    }
    return tree;
}

// Returns whether the file has become smaller.
static bool edit_bytes(struct reduction *reduction, uint32_t file, byte_editor *edit,
                       uint32_t block)
{
    SCRATCH_ARENA(arena);
    const struct file_tree *tree = &reduction_best(reduction)->tree;
    size_t before = reduction_best(reduction)->size;
    if (file >= tree->count || !is_binary_input(&tree->items[file]) ||
        tree->items[file].content.size / block > MAX_PIECES)
        return false;
    struct byte_edits own = {.edits = edits_begin(&arena, reduction), .file = file};
    struct edits *edits = &own.edits;
    own.splice = edits->puzzle.build;
    edits->puzzle.build = build;
    edits->puzzle.min_chance = MIN_CHANCE_QUICK;
    edits->puzzle.max_misses = MAX_MISSES / sqrt(reduction->rate);
    edits->puzzle.may_grow = edit == clear_blocks;
    edits->has_no_lines = edit != shorten_fields;
    edit(edits, file, edits->tree.items[file].content, block);
    edits_solve(edits, reduction);
    return reduction_best(reduction)->size < before;
}

static size_t size_of_file(const struct reduction *reduction, uint32_t file)
{
    const struct file_tree *tree = &reduction_best(reduction)->tree;
    return file < tree->count ? tree->items[file].content.size : 0;
}

static void edit_by_blocks(struct reduction *reduction, uint32_t file, byte_editor *edit)
{
    uint32_t block = 1;
    while (block * UINT64_C(4) < min_u64(size_of_file(reduction, file), MAX_SOURCE_SIZE))
        block *= 2;
    for (; block > 0 && reduction_may_run(reduction); block /= 2)
        edit_bytes(reduction, file, edit, block);
}

void shrink_binary_files(struct reduction *reduction)
{
    for (uint32_t file = 0; file < reduction_best(reduction)->tree.count; file++)
        for (size_t before = SIZE_MAX, round = 0;
             size_of_file(reduction, file) < before && round < MAX_ROUNDS; round++) {
            before = size_of_file(reduction, file);
            edit_by_blocks(reduction, file, delete_blocks);
            edit_by_blocks(reduction, file, clear_blocks);
            while (edit_bytes(reduction, file, shorten_fields, MAX_SOURCE_SIZE)) {
            }
        }
}
