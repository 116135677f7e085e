#include "tool/support/features.h"

#include <dlfcn.h>
#include <errno.h>
#include <iconv.h>

#ifdef INQUEST_STATIC
// The linker sends dlopen and iconv_open here. For either, a static glibc would load the libraries
// of whatever machine it finds itself on.
iconv_t no_iconv_open(const char *to, const char *from) __asm__("__wrap_iconv_open");
void *no_dlopen(const char *file, int flags) __asm__("__wrap_dlopen");

void *no_dlopen(const char *file, int flags)
{
    return NULL;
}

iconv_t no_iconv_open(const char *to, const char *from)
{
    errno = EINVAL;
    return (iconv_t)-1;
}
#endif

bool build_is_static(void)
{
#ifdef INQUEST_STATIC
    return true;
#else
    return false;
#endif
}

void features_write(struct writer *out, bool has_capstone)
{
    const struct {
        const char *name, *use;
        bool is_linked;
        const char *loaded_as; // when it is first needed
    } libraries[] = {
        {"Zydis", "decodes x86 instructions", HAVE_ZYDIS},
        {"Capstone", "decodes AArch64 instructions", has_capstone},
        {"ISA-L", "inflates debug info faster than zlib", HAVE_ISAL},
        {"libdebuginfod", "downloads debug info", false, "libdebuginfod.so.1"},
        {"libarchive", "reads and writes bundles", LINKS_LIBARCHIVE, "libarchive.so.13"},
    };
    for (size_t i = 0; i < COUNT(libraries); i++) {
        const char *file = libraries[i].loaded_as;
        bool has = libraries[i].is_linked || (file && dlopen(file, RTLD_LAZY | RTLD_LOCAL));
        writer_printf(out, "%s %s, which %s\n", has ? "has" : "lacks", libraries[i].name,
                      libraries[i].use);
    }
}
