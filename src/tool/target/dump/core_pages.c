#include "tool/target/dump/core_pages.h"

#include "tool/support/must.h"
#include "tool/target/dump/core_own_note.h"

// The values in `by_address`, since a map cannot forget a key.
static char is_chosen, is_taken_back;

static void add_page(struct core_pages *pages, uint64_t address, struct page_budget *budget)
{
    static const uint8_t zeroes[PAGE];
    uint8_t bytes[PAGE];
    struct memory *memory = pages->memory;
    struct core_page page = {.address = address,
                             .size = memory->read(memory, address, bytes, PAGE)};
    if (page.size == 0)
        return;
    must(map_put(pages->arena, &pages->by_address, address, &is_chosen));
    if (page.size < PAGE || memcmp(bytes, zeroes, PAGE) != 0) {
        page.bytes = must(arena_copy(pages->arena, bytes, page.size));
        budget->stored -= PAGE;
    }
    must_push(pages->arena, &pages->chosen, page);
}

bool core_pages_add(struct core_pages *pages, uint64_t start, uint64_t end,
                    struct page_budget *budget)
{
    end = min_u64(end, UINT64_MAX - PAGE);
    for (uint64_t address = align_down(start, PAGE); address < end; address += PAGE) {
        if (map_get(&pages->by_address, address) == &is_chosen)
            continue;
        if (budget->stored < PAGE || budget->read < PAGE)
            return false;
        budget->read -= PAGE;
        if (!range_table_find(&pages->forbidden, address, NULL))
            add_page(pages, address, budget);
    }
    return true;
}

void core_pages_keep_first(struct core_pages *pages, size_t count)
{
    while (pages->chosen.count > count)
        must(map_put(pages->arena, &pages->by_address,
                     pages->chosen.items[--pages->chosen.count].address, &is_taken_back));
}

static void plan_pieces(struct core_pages *pages)
{
    const struct mapping *last_mapping = NULL;
    struct elf_segment *last = NULL;
    vector_for_each (page, &pages->chosen) {
        const struct mapping *mapping = snapshot_mapping_at(pages->snapshot, page->address);
        if (!last || mapping != last_mapping || !last->file_size != !page->bytes ||
            last->address + last->memory_size != page->address) {
            bool has_access = mapping && !(mapping->access & ACCESS_UNKNOWN);
            must_push(pages->arena, &pages->plan.pieces,
                      (struct elf_segment){.flags = has_access ? mapping->access : MAY_READ,
                                           .address = page->address});
            last = &pages->plan.pieces.items[pages->plan.pieces.count - 1];
        }
        last->memory_size += page->size;
        last->file_size += page->bytes ? page->size : 0;
        last_mapping = mapping;
    }
}

// gdb reads a listed file wherever the core has no contents, so of memory that may differ from its
// file, only what is stored is listed.
static void plan_files(struct core_pages *pages)
{
    struct core_plan *plan = &pages->plan;
    size_t next = 0;
    vector_for_each (mapping, &pages->snapshot->mappings) {
        bool may_differ =
            mapping->access & MAY_WRITE || range_table_find(&pages->changed, mapping->start, NULL);
        if (mapping_is_file(mapping) && !may_differ)
            must_push(pages->arena, &plan->files, *mapping);
        for (; next < plan->pieces.count && plan->pieces.items[next].address < mapping->end;
             next++) {
            const struct elf_segment *piece = &plan->pieces.items[next];
            struct mapping part = *mapping;
            part.start = piece->address;
            part.end = piece->address + piece->file_size;
            part.file_offset += part.start - mapping->start;
            if (mapping_is_file(mapping) && may_differ && piece->file_size &&
                part.start >= mapping->start)
                must_push(pages->arena, &plan->files, part);
        }
    }
}

static range_table find_stale(struct core_pages *pages)
{
    const struct snapshot *snapshot = pages->snapshot;
    range_table stale = {0};
    for (size_t i = 0; snapshot->may_be_stale && i < pages->chosen.count; i++) {
        enum { STEP = 8 }; // a copy of a stack begins in the middle of a page
        const struct core_page *page = &pages->chosen.items[i];
        for (uint64_t at = page->address; at < page->address + page->size; at += STEP) {
            if (!snapshot->may_be_stale(snapshot, at))
                continue;
            if (stale.count && stale.items[stale.count - 1].end == at)
                stale.items[stale.count - 1].end += STEP;
            else
                must(range_table_add(pages->arena, &stale, at, at + STEP, 0));
        }
    }
    return stale;
}

bool core_pages_lay_out(struct core_pages *pages, struct error *err)
{
    must(sort_by_key(pages->chosen.items, pages->chosen.count, sizeof *pages->chosen.items));
    must(range_table_seal(&pages->changed));
    range_table stale = find_stale(pages);
    pages->plan = (struct core_plan){
        .snapshot = pages->snapshot,
        .own_note = own_note_make(pages->arena, pages->snapshot, &stale, &pages->unreadable)};
    plan_pieces(pages);
    plan_files(pages);
    return core_plan_lay_out(pages->arena, &pages->plan, err);
}

struct bytes core_pages_join(struct arena *arena, const struct core_pages *pages)
{
    uint8_t *file = must(arena_alloc(arena, pages->plan.size));
    uint8_t *end = mempcpy(file, pages->plan.front.data, pages->plan.front.size);
    vector_for_each (page, &pages->chosen)
        if (page->bytes)
            end = mempcpy(end, page->bytes, page->size);
    return (struct bytes){file, pages->plan.size};
}
