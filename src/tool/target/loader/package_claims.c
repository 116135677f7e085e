#include "tool/target/loader/package.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/must.h"
#include "tool/target/loader/system_files.h"

#include <stdlib.h>

enum { METADATA_LIMIT = 64 << 10 };

const struct message *package_may_bring_it(void)
{
    return PHRASE("dependency-may-supply", "one of the packages that it depends on may bring that");
}

static void claim_glibc(struct arena *arena, struct unpacked *package, unsigned long minor)
{
    const char *version = arena_printf(arena, "2.%lu", minor);
    if (!package->glibc || strverscmp(version, package->glibc) < 0)
        package->glibc = version;
}

// A field's value, with the lines that continue it; "" if there is none.
static char *control_field(struct arena *arena, const char *control, const char *name)
{
    const char *key = arena_printf(arena, "\n%s:", name);
    const char *start = strstr(arena_printf(arena, "\n%s", control), key);
    const char *end = start = start ? start + strlen(key) : "";
    while (*end && (*end != '\n' || end[1] == ' ' || end[1] == '\t'))
        end++;
    return must(arena_strndup(arena, start, (size_t)(end - start)));
}

static void read_control(struct arena *arena, struct unpacked *package, const char *control)
{
    static const char *const runtimes[] = {"libc6", "libgcc", "libstdc++", NULL};
    static const char least_glibc[] = "libc6 (>= 2.";
    const char *needs = arena_printf(arena, "%s,%s", control_field(arena, control, "Pre-Depends"),
                                     control_field(arena, control, "Depends"));
    for (char *rest = must(arena_strdup(arena, needs)); rest;) {
        const char *need = strsep(&rest, ",");
        need += strspn(need, " \t\n");
        package->has_dependencies |= *need && !text_starts_with_any(need, runtimes);
        if (text_starts_with(need, least_glibc)) {
            package->glibc = NULL;
            claim_glibc(arena, package, strtoul(need + strlen(least_glibc), NULL, 10));
        }
    }
}

static void read_wheel(struct arena *arena, struct unpacked *package, const char *name)
{
    static const struct {
        const char *tag;
        unsigned minor;
    } legacy[] = {{"manylinux1_", 5}, {"manylinux2010_", 12}, {"manylinux2014_", 17}};
    static const char tag[] = "manylinux_2_";
    for (size_t i = 0; i < COUNT(legacy); i++)
        if (text_contains(name, legacy[i].tag))
            claim_glibc(arena, package, legacy[i].minor);
    for (const char *at = name; (at = strstr(at, tag)); at++)
        claim_glibc(arena, package, strtoul(at + strlen(tag), NULL, 10));

    text_list entries;
    list_folder(arena, NULL, package->folder, &entries);
    vector_for_each (entry, &entries) {
        struct bytes text;
        if (text_ends_with(*entry, ".dist-info") &&
            file_read(arena, NULL, arena_printf(arena, "%s/%s/METADATA", package->folder, *entry),
                      METADATA_LIMIT, &text, NULL))
            package->has_dependencies |= bytes_contain(text, "\nRequires-Dist:");
    }
}

void package_read_claims(struct arena *arena, struct unpacked *package, const char *name,
                         const char *control)
{
    package->is_wheel = text_ends_with(name, ".whl");
    if (control)
        read_control(arena, package, control);
    else if (package->is_wheel)
        read_wheel(arena, package, path_base_name(name));
    else // an RPM requires each library that it uses, unless its maker has turned that off
        package->has_dependencies = package->is_installed;
}
