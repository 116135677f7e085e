// Package databases in small roots. test_symbols.py has the real dpkg and rpm.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/target/symbols/remedy.h"
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define INFO "/var/lib/dpkg/info/"
#define ELSEWHERE(repository, server)                                                              \
    " (from the " repository " repository), or set DEBUGINFOD_URLS=https://debuginfod." server

static int make_root(void **root)
{
    *root = strdup("/tmp/inquest-root-XXXXXX");
    return !*root || !mkdtemp(*root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static int remove_root(void **root)
{
    int result = nftw(*root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*root);
    return result;
}

static void write_file(const char *root, const char *name, const char *text)
{
    char path[512];
    assert_true(buffer_printf(path, sizeof path, "%s%s", root, name));
    for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *remedy_text(struct arena *into, const char *root, const char *path,
                               const struct elf *elf)
{
    return message_text(
        into, debug_info_remedy_from(into, root, package_origin_of(into, root, path), elf));
}

static void check_remedy(const char *root, const char *path, const char *expected)
{
    SCRATCH_ARENA(arena);
    assert_string_equal(remedy_text(&arena, root, path, NULL), expected);
}

static void dpkg_names_the_debug_package(void **root)
{
    write_file(*root, "/etc/os-release", "VERSION_CODENAME=bookworm\nID=debian\n");
    write_file(*root, "/var/lib/dpkg/status",
               "Package: dpkg\nArchitecture: amd64\n\nPackage: libgc1\nArchitecture: amd64\n\n"
               "Package: libpython3.11\nSource: python3.11 (3.11.2-6)\n\n"
               "Package: perl-base\nSource: perl\n");
    write_file(*root, INFO "libgc1:amd64.list", "/.\n/usr/lib/libgc.so.1.5\n/usr/lib/libgc.so.1\n");
    write_file(*root, INFO "libgc-dev:amd64.list", "/usr/lib/libgc.so\n");
    write_file(*root, INFO "libc6:amd64.list", "/lib/libm.so.6\n");
    write_file(*root, INFO "libc6:i386.list", "/lib/i386/libm.so.6\n");
    write_file(*root, INFO "libpython3.11:amd64.list", "/usr/lib/libpython3.11.so.1.0\n");
    write_file(*root, INFO "perl-base.list", "/usr/bin/perl\n");
    write_file(*root, INFO "decoy.list", "/opt/usr/lib/libgc.so.1.5\n/opt/lib/mine.so\n");
    write_file(*root, INFO "a;b.list", "/usr/bin/odd\n");

    check_remedy(*root, "/usr/lib/libgc.so.1.5",
                 "apt install libgc1-dbgsym" ELSEWHERE("bookworm-debug", "debian.net"));
    write_file(*root, "/etc/os-release", "ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n");
    check_remedy(*root, "/lib/libgc.so.1",
                 "apt install libgc1-dbgsym" ELSEWHERE("ddebs", "ubuntu.com"));
    write_file(*root, "/var/lib/apt/lists/mirror_debian-debug_dists_bookworm-debug_InRelease", "");
    check_remedy(*root, "/usr/lib/libgc.so.1", "apt install libgc1-dbgsym");
    check_remedy(*root, "/usr/lib/libm.so.6", "apt install libc6-dbg");
    check_remedy(*root, "/usr/lib/i386/libm.so.6", "apt install libc6-dbg:i386");
    check_remedy(*root, "/usr/lib/libpython3.11.so.1.0", "apt install python3.11-dbg");
    check_remedy(*root, "/usr/bin/perl", "apt install perl-debug");
    check_remedy(*root, "/usr/bin/odd", "apt install 'a;b-dbgsym'");
    check_remedy(*root, "/usr/lib/mine.so",
                 "rebuild it with -g, or give its debug file's folder with --debug-dir");
}

// Lists are read in pieces of 64 KiB.
static void a_line_is_found_across_the_edge_of_a_piece(void **root)
{
    write_file(*root, "/var/lib/apt/lists/ddebs", "");
    for (size_t before = 65536 - 20; before < 65536 + 2; before++) {
        SCRATCH_ARENA(arena);
        struct writer list = writer_to_arena(&arena);
        writer_repeat(&list, 'x', before);
        writer_puts(&list, "\n/usr/bin/tool\n");
        write_file(*root, INFO "big.list", writer_text(&list));
        check_remedy(*root, "/usr/bin/tool", "apt install big-dbgsym");
    }
}

static void pacman_names_the_debug_package_of_the_base(void **root)
{
    SCRATCH_ARENA(arena);
    write_file(*root, "/var/lib/pacman/local/ALPM_DB_VERSION", "9\n");
    write_file(*root, "/var/lib/pacman/local/gcc-libs-14.2.1+r1-2/files",
               "%FILES%\nusr/\nusr/lib/libstdc++.so.6.0.33\n\n");
    write_file(*root, "/var/lib/pacman/local/gcc-libs-14.2.1+r1-2/desc",
               "%NAME%\ngcc-libs\n\n%BASE%\ngcc\n\n");
    write_file(*root, "/var/lib/pacman/local/xz-utils-1:5.6-1/files", "%FILES%\nusr/bin/xz\n");
    assert_true(text_starts_with(remedy_text(&arena, *root, "/usr/lib/libstdc++.so.6.0.33", NULL),
                                 "pacman -S gcc-debug "));
    assert_true(text_starts_with(remedy_text(&arena, *root, "/usr/bin/xz", NULL),
                                 "pacman -S xz-utils-debug "));
}

static void go_code_gets_gos_flags(void **state)
{
    SCRATCH_ARENA(arena);
    struct elf_section sections[] = {{.name = ".text"}, {.name = ".go.buildinfo"}};
    struct elf elf = {.sections = sections, .section_count = COUNT(sections)};
    assert_true(text_contains(remedy_text(&arena, NULL, "/srv/app", &elf), "-ldflags"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(dpkg_names_the_debug_package, make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_line_is_found_across_the_edge_of_a_piece, make_root,
                                        remove_root),
        cmocka_unit_test_setup_teardown(pacman_names_the_debug_package_of_the_base, make_root,
                                        remove_root),
        cmocka_unit_test(go_code_gets_gos_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
