#include "tool/target/dump/libarchive.h"

#include "tool/support/features.h"

#include <dlfcn.h>

#if LINKS_LIBARCHIVE // INQUEST_STATIC compiles this file again
#define ADDRESS(name) .name = archive_##name,

const struct libarchive *libarchive_load(struct error *err)
{
    static const struct libarchive calls = {LIBARCHIVE_CALLS(ADDRESS)};
    return &calls;
}

#else
#define FIND(name) missing += !(calls.name = dlsym(handle, "archive_" #name));

const struct libarchive *libarchive_load(struct error *err)
{
    static struct libarchive calls;
    void *handle = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_LOCAL);
    size_t missing = !handle;
    if (handle) {
        LIBARCHIVE_CALLS(FIND)
        LIBARCHIVE_PACKAGE_CALLS(FIND)
    }
    if (!missing)
        return &calls;
    FAIL(err, "no-libarchive",
         "bundles and packages need libarchive, which cannot be loaded ({remedy:message})",
         build_is_static() ? PHRASE("libarchive-not-linked",
                                    "this inquest-static was built without it; use inquest")
                           : PHRASE("install-libarchive", "on Debian: apt install libarchive13"));
    return NULL;
}
#endif
