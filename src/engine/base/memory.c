#include "engine/base/memory.h"

#include "engine/base/writer.h"

// A prime, since the threads' stacks lie a round number of pages apart.
enum { CACHED_PAGES = 509 };

struct cached_page {
    uint64_t number_plus_one;
    size_t readable;
    uint8_t bytes[PAGE];
};

char *memory_read_string(struct memory *memory, struct arena *arena, uint64_t address, size_t limit)
{
    struct writer text = writer_to_arena(arena);
    while (text.length < limit && !text.error) {
        char part[128];
        size_t size = min_u64(sizeof part, limit - text.length);
        size_t readable = memory->read(memory, address + text.length, part, size);
        size_t length = strnlen(part, readable);
        writer_put(&text, part, length);
        if (length < readable)
            break;
        if (readable < size)
            return NULL;
    }
    writer_put(&text, "", 1);
    return text.error ? NULL : text.data;
}

static size_t read_cached(struct memory *self, uint64_t address, void *out, size_t size)
{
    struct page_cache *cache = CONTAINER_OF(self, struct page_cache, memory);
    size_t done = 0;
    while (done < size) {
        uint64_t number = (address + done) / PAGE, offset = (address + done) % PAGE;
        struct cached_page *page = &cache->pages[number % CACHED_PAGES];
        if (page->number_plus_one != number + 1) {
            page->number_plus_one = number + 1;
            page->readable = cache->source->read(cache->source, number * PAGE, page->bytes, PAGE);
        }
        if (offset >= page->readable) // a source need not begin its regions on a page boundary
            return done + cache->source->read(cache->source, address + done, (uint8_t *)out + done,
                                              size - done);
        size_t part = min_u64(size - done, page->readable - offset);
        memcpy((uint8_t *)out + done, page->bytes + offset, part);
        done += part;
    }
    return done;
}

bool page_cache_init(struct page_cache *cache, struct arena *arena, struct memory *source)
{
    *cache = (struct page_cache){
        .memory.read = read_cached,
        .source = source,
        .pages = arena_array(arena, struct cached_page, CACHED_PAGES),
    };
    return cache->pages != NULL;
}

void page_cache_forget(struct page_cache *cache)
{
    for (size_t i = 0; i < CACHED_PAGES; i++)
        cache->pages[i].number_plus_one = 0;
}
