#include "tool/target/symbols/remedy.h"

#include "engine/base/os_release.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"

#include <ctype.h>
#include <fnmatch.h>

enum { SEARCH_LIMIT = 2 << 20 };

// Quoting is not enough for a word from the target: apt runs what an option names, and dnf
// installs from a URL.
static bool is_package_word(const char *word)
{
    return isalnum((uint8_t)*word) && !strchr(word, '/');
}

static bool is_well_named(const struct package *package)
{
    const char *words[] = {package->name, package->source, package->version, package->foreign_arch};
    for (size_t i = 0; i < COUNT(words); i++)
        if (words[i] && !is_package_word(words[i]))
            return false;
    return true;
}

// The debug package of those whose symbols are in the main archive, rather than in a -dbgsym.
static const char *old_style_debug_package(struct arena *arena, const struct package *package)
{
    static const char *const add_dbg[] = {
        "libc6",          "binutils-*-linux-*", "libbinutils",  "libctf*0",   "liblua5.[134]-0",
        "libmono*-2.0-1", "libdb5.3",           "libpcre3",     "libxdmcp6",  "libxxf86vm1",
        "ceph-*",         "libcephfs2",         "librados2",    "librbd1",    "librgw2",
        "radosgw",        "python3-gi",         "python3-gdbm", "python3-tk", "valgrind",
        "vsftpd",
    };
    static const struct {
        const char *source;
        const char *debug; // or NULL for the source's name and -dbg
    } one_for_all[] = {
        {"python[23].[0-9]*"},
        {"openjdk-[0-9]*"},
        {"graphicsmagick"},
        {"syslog-ng"},
        {"libao"},
        {"perl", "perl-debug"},
        {"krb5", "libkrb5-dbg"},
        {"libnl3", "libnl-3-200-dbg"},
        {"gsl", "libgsl-dbg"},
    };
    for (size_t i = 0; i < COUNT(add_dbg); i++)
        if (fnmatch(add_dbg[i], package->name, 0) == 0)
            return arena_printf(arena, "%s-dbg", package->name);
    for (size_t i = 0; i < COUNT(one_for_all); i++)
        if (fnmatch(one_for_all[i].source, package->source, 0) == 0)
            return one_for_all[i].debug ? one_for_all[i].debug
                                        : arena_printf(arena, "%s-dbg", package->source);
    if (text_starts_with(package->name, "mono-runtime-"))
        return "mono-runtime-dbg";
    return text_equal(package->name, "glibc") ? "libc6-dbg" : NULL; // as a note names it
}

static bool apt_has_debug_repository(const char *root)
{
    DIR *lists = folder_open(root, "/var/lib/apt/lists");
    bool found = false;
    for (struct dirent *entry; lists && !found && (entry = readdir(lists));)
        found = strstr(entry->d_name, "-debug_") || strstr(entry->d_name, "ddebs");
    if (lists)
        closedir(lists);
    return found;
}

static const struct message *deb_remedy(struct arena *arena, const char *root, const char *os,
                                        const struct package_origin *origin)
{
    const struct package *package = &origin->package;
    const char *old_style = old_style_debug_package(arena, package);
    const char *name = old_style ? old_style : arena_printf(arena, "%s-dbgsym", package->name);
    if (package->foreign_arch)
        name = arena_printf(arena, "%s:%s", name, package->foreign_arch);
    name = shell_quote(arena, name);
    if (old_style || origin->has_debug_repository)
        return MESSAGE(arena, "apt-install-debug", "apt install {package}", name);
    bool is_ubuntu = text_equal(os, "ubuntu") ||
                     text_contains(os_release_value(arena, root, "ID_LIKE"), "ubuntu");
    const char *codename = os_release_value(arena, root, "VERSION_CODENAME");
    const char *repository = is_ubuntu ? "ddebs" : "debian-debug";
    if (!is_ubuntu && codename && *codename &&
        text_equal(os_release_value(arena, root, "ID"), "debian"))
        repository = shell_quote(arena, arena_printf(arena, "%s-debug", codename));
    return MESSAGE(arena, "apt-add-debug-repository",
                   "apt install {package} (from the {repository:package} repository), or set "
                   "DEBUGINFOD_URLS=https://debuginfod.{domain:word}",
                   name, repository, is_ubuntu ? "ubuntu.com" : "debian.net");
}

static const struct message *rpm_remedy(struct arena *arena, const char *os,
                                        const struct package *package)
{
    if (text_contains(os, "suse") || text_equal(os, "sles"))
        return MESSAGE(arena, "zypper-install-debug",
                       "zypper --plus-content debug install {package}",
                       shell_quote(arena, arena_printf(arena, "%s-debuginfo", package->name)));
    const char *name = package->version
                           ? arena_printf(arena, "%s-%s", package->name, package->version)
                           : package->name;
    return MESSAGE(arena, "dnf-install-debug", "dnf debuginfo-install {package}",
                   shell_quote(arena, name));
}

// Arch builds one debug package for all the packages of one source.
static const struct message *pacman_remedy(struct arena *arena, const struct package *package)
{
    const char *base = package->source ? package->source : package->name;
    return MESSAGE(arena, "pacman-install-debug",
                   "pacman -S {package} (from core-debug or extra-debug), or set "
                   "DEBUGINFOD_URLS=https://debuginfod.archlinux.org",
                   shell_quote(arena, arena_printf(arena, "%s-debug", base)));
}

static const struct message *install_remedy(struct arena *arena, const char *root,
                                            const struct package_origin *origin)
{
    const struct package *package = &origin->package;
    const char *os = package->os ? package->os : os_release_value(arena, root, "ID");
    const struct message *command =
        package->format == PACKAGE_DEB   ? deb_remedy(arena, root, os, origin)
        : package->format == PACKAGE_RPM ? rpm_remedy(arena, os, package)
                                         : pacman_remedy(arena, package);
    if (package->named_by_source && package->format != PACKAGE_PACMAN)
        return MESSAGE(arena, "debug-package-by-source",
                       "{command:message}; {package} is its source package, which may have others",
                       command, shell_quote(arena, package->name));
    return command;
}

static bool section_holds(const struct elf *elf, const char *section, const char *text)
{
    struct bytes bytes = elf_section_bytes(elf, elf_find_section(elf, section));
    return bytes_contain(bytes_clip(bytes, 0, SEARCH_LIMIT), text);
}

static const struct message *rebuild_remedy(struct arena *arena, const struct elf *elf)
{
    if (!elf)
        return PHRASE("rebuild-or-give-debug-file",
                      "rebuild it with -g, or give its debug file's folder with --debug-dir");
    bool stripped = !elf_find_section(elf, ".symtab");
    if (elf_find_section(elf, ".go.buildinfo") || elf_find_section(elf, ".gopclntab"))
        return PHRASE("rebuild-go-unstripped",
                      "rebuild it with go build, without -ldflags='-s -w', and do not strip it");
    if (section_holds(elf, ".comment", "rustc version") ||
        section_holds(elf, ".rodata", "RUST_BACKTRACE"))
        return PHRASE(
            "rebuild-rust-with-debug-info",
            "rebuild it with debug = true and strip = false in Cargo.toml's profile, or rustc -g");
    bool is_crystal = section_holds(elf, ".strtab", "__crystal_main") ||
                      section_holds(elf, ".rodata", "CRYSTAL_LOAD_");
    return MESSAGE(arena, "rebuild-with-debug-info",
                   "rebuild it with {how:message}{?{stripped:flag}, and do not strip it}",
                   is_crystal ? PHRASE("crystal-debug-option", "crystal build --debug")
                              : PHRASE("debug-option", "-g"),
                   stripped);
}

struct package_origin package_origin_of(struct arena *arena, const char *root, const char *path)
{
    struct package_origin origin = {.has_debug_repository = apt_has_debug_repository(root)};
    if (!package_owning(arena, root, path, &origin.package))
        origin.package = (struct package){0};
    return origin;
}

const struct message *debug_info_remedy_from(struct arena *arena, const char *root,
                                             struct package_origin origin, const struct elf *elf)
{
    bool has_sections = elf && elf->section_count > 0;
    const char *debug_link =
        elf ? bytes_string(elf_section_bytes(elf, elf_find_section(elf, ".gnu_debuglink")), 0)
            : NULL;
    struct package *package = &origin.package;
    if (package->name && is_well_named(package)) {
        // Debian's tools leave a debug link in every file whose debug info they have packaged.
        if (package->format == PACKAGE_DEB && has_sections && !debug_link &&
            !old_style_debug_package(arena, package))
            return MESSAGE(arena, "no-debug-package",
                           "its package, {package}, has no debug package; ask its maker for one, "
                           "or {rebuild:message}",
                           shell_quote(arena, package->name), rebuild_remedy(arena, elf));
        return install_remedy(arena, root, &origin);
    }
    if (elf && package_from_note(arena, elf, package) && is_well_named(package))
        return install_remedy(arena, root, &origin);
    if (debug_link && *debug_link)
        return MESSAGE(arena, "give-linked-debug-file",
                       "put {file} beside it, or give that file's folder with --debug-dir",
                       shell_quote(arena, debug_link));
    return rebuild_remedy(arena, has_sections ? elf : NULL);
}
