// Which servers may be told of a file. Nothing here makes a request.
#include "engine/base/text.h"
#include "tool/target/symbols/debuginfod.h"
#include "unit.h"

#define DEBIAN "https://debuginfod.debian.net"
#define OWN "http://127.0.0.1:8002"

static void public_servers_hear_only_of_the_systems_files(void **state)
{
    static const struct {
        const char *urls, *path, *asked;
    } cases[] = {
        {DEBIAN, "/home/me/shop", ""},
        {DEBIAN, "/usr/local/bin/shop", ""},
        {DEBIAN, NULL, ""},
        {DEBIAN " " OWN, "/opt/shop/shop", OWN},
        {OWN "  https://me:key@Debuginfod.Ubuntu.com:443/ ", "/srv/shop", OWN},
        {OWN "/debuginfod.debian.net", "/srv/shop", OWN "/debuginfod.debian.net"},
        {DEBIAN " " OWN, "/usr/lib/x86_64-linux-gnu/libc.so.6", DEBIAN " " OWN},
        {DEBIAN, "/usr/lib64/libonly-on-another-machine.so.1", DEBIAN},
    };
    SCRATCH_ARENA(arena);
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(debuginfod_servers_for(&arena, cases[i].urls, cases[i].path),
                            cases[i].asked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(public_servers_hear_only_of_the_systems_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
