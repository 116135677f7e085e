// A compressed section reads the same however it is entered: in order, backwards, or by an index.
#include "unit.h"

#include "tool/support/folder.h"
#include "tool/target/symbols/index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char libc[] = "/lib/x86_64-linux-gnu/libc.so.6";

static struct module *open_libc(struct arena *arena, bool uses_index)
{
    static const struct file_search plain, indexed = {.opened = index_lend_checkpoints};
    struct module *module = module_open(arena, uses_index ? &indexed : &plain, libc, NULL);
    assert_non_null(module);
    module->bias = uses_index ? 0x7f0000000000 : 0; // as in a process
    assert_non_null(module_dwarf(module));
    assert_non_null(module->dwarf->sections[DEBUG_INFO].stream);
    return module;
}

static struct content *info_of(struct module *module)
{
    return &module->dwarf->sections[DEBUG_INFO];
}

static void check_random_reads(struct content *content, struct bytes expected)
{
    enum { LONGEST = 100000 };
    static uint8_t buffer[LONGEST];
    uint64_t seed = 1;
    assert_true(expected.size > LONGEST);
    for (int i = 0; i < 40 && expected.size; i++) {
        uint64_t offset = next_random(&seed) % expected.size, size = next_random(&seed) % LONGEST;
        struct bytes got = i % 2 ? content_load(content, offset, size)
                                 : content_read(content, offset, size, buffer);
        assert_true(bytes_equal(got, bytes_clip(expected, offset, size)));
    }
}

static void reads_agree_in_any_order(void **state)
{
    SCRATCH_ARENA(arena);
    struct bytes whole = content_load(info_of(open_libc(&arena, false)), 0, UINT64_MAX);
    check_random_reads(info_of(open_libc(&arena, false)), whole);
}

// Spoils some bytes of every checkpoint, and spares the directory after them.
static void damage_checkpoints(const struct index *index)
{
    int fd = open(index->path, O_WRONLY);
    for (size_t back = 8 << 10; back < 2 << 20; back += 40 << 10)
        assert_int_equal(pwrite(fd, "damage", 6, (off_t)(index->file.payload.size - back)), 6);
    close(fd);
}

static void an_index_lets_the_end_be_read_without_the_start(void **state)
{
    SCRATCH_ARENA(arena);
    const char *cache = folder_make_temporary(&arena, NULL);
    setenv("XDG_CACHE_HOME", cache, true);
    unsetenv("INQUEST_NO_CACHE");
    struct bytes whole = content_load(info_of(open_libc(&arena, false)), 0, UINT64_MAX);
    assert_true(index_build(open_libc(&arena, false), 2, NULL));

    for (int damaged = 0; damaged <= 1; damaged++) {
        struct content *info = info_of(open_libc(&arena, true));
        assert_true(bytes_equal(content_load(info, whole.size - 100, 100),
                                bytes_clip(whole, whole.size - 100, 100)));
        size_t size;
        struct bytes passed = content_checkpoints(info, &size);
        if (HAVE_ISAL)
            assert_int_equal(passed.size > size, damaged);
        check_random_reads(info, whole);
        damage_checkpoints(index_open(open_libc(&arena, false)));
    }
    folder_remove(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_agree_in_any_order),
        cmocka_unit_test(an_index_lets_the_end_be_read_without_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
