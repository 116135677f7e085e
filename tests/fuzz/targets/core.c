// A core or a bundle: how it is packed, its segments, notes and link map, the report on it,
// and the small core that is made of it.
#include "engine/base/writer.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/explain/core_report.h"
#include "tool/support/must.h"
#include "tool/target/dump/core_own_note.h"

#include <stdio.h>

enum {
    TAR_BLOCK = 512,
    SIZE_FIELD = 124,
    CHECKSUM_FIELD = 148,
    TYPE_FIELD = 156,
    MAGIC_FIELD = 257
};

// Makes a tar of the parts "entry:NAME", so that their sizes and checksums are always right.
static struct bytes tar_of(const struct input *input)
{
    struct writer tar = writer_to_arena(input->arena);
    vector_for_each (part, &input->parts) {
        if (!part_detail(part, "entry"))
            continue;
        char header[TAR_BLOCK] = {[TYPE_FIELD] = '0'};
        snprintf(header, SIZE_FIELD, "%s", part_detail(part, "entry"));
        snprintf(header + SIZE_FIELD, CHECKSUM_FIELD - SIZE_FIELD, "%011zo", part->bytes.size);
        memcpy(header + MAGIC_FIELD, "ustar\00000", sizeof "ustar\00000");
        unsigned sum = ' ' * (TYPE_FIELD - CHECKSUM_FIELD);
        for (size_t i = 0; i < TAR_BLOCK; i++)
            sum += (uint8_t)header[i];
        snprintf(header + CHECKSUM_FIELD, TYPE_FIELD - CHECKSUM_FIELD, "%06o", sum);
        writer_put(&tar, header, TAR_BLOCK);
        writer_put(&tar, (const char *)part->bytes.data, part->bytes.size);
        writer_repeat(&tar, 0, align_up(tar.length, TAR_BLOCK) - tar.length);
    }
    return (struct bytes){(const uint8_t *)tar.data, tar.length};
}

// A small core's own note is a part by itself, so that it can change its size. It goes in a segment
// at the file's end, for which the scenery has a last program header.
static struct bytes with_note(struct arena *arena, struct bytes core, struct bytes note)
{
    Elf64_Nhdr head = {
        .n_namesz = sizeof OWN_NOTE_OWNER, .n_descsz = note.size, .n_type = OWN_NOTE_TYPE};
    size_t start = align_up(core.size, 4);
    size_t body = start + sizeof head + align_up(head.n_namesz, 4);
    size_t end = body + align_up(note.size, 4);
    uint8_t *whole = memcpy(must(arena_array(arena, uint8_t, end)), core.data, core.size);
    memcpy(mempcpy(whole + start, &head, sizeof head), OWN_NOTE_OWNER, head.n_namesz);
    memcpy(whole + body, note.data, note.size);
    Elf64_Ehdr header;
    memcpy(&header, whole, sizeof header);
    Elf64_Phdr segment = {
        .p_type = PT_NOTE, .p_offset = start, .p_filesz = end - start, .p_align = 4};
    memcpy(whole + header.e_phoff + (header.e_phnum - 1) * sizeof segment, &segment,
           sizeof segment);
    return (struct bytes){whole, end};
}

bool fuzz_core(const struct input *input, const char *subject)
{
    struct bytes bare = input_bytes(input, "small-core");
    if (bare.size)
        files_add(subject = "core", with_note(input->arena, bare, input_bytes(input, "note")));
    if (!*subject)
        files_add(subject = "bundle", tar_of(input));
    struct examine_options options = {.full = input_choice(input, 0, 2), .no_cache = true};
    struct report report;
    struct error err;
    const struct core_pages *small = NULL;
    if (!core_report_and_shrink(input->arena, subject, &options, &report,
                                options.full ? &small : NULL, &err))
        return false;
    if (small && !small->problem)
        core_pages_join(input->arena, small);
    use_report(input->arena, &report, options.full);
    return report.processes.items[0]->crash;
}
