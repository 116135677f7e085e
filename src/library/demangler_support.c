// What libiberty's demanglers import, in a form that a signal handler may call. The link sends
// their calls to malloc and sprintf here, and this character table keeps libiberty's own, which is
// under the LGPL, out of the library.
#include "engine/base/writer.h"

#include <sys/mman.h>

enum { HEADER = 16 };

void *__wrap_malloc(size_t size);
void *__wrap_realloc(void *old, size_t size);
void __wrap_free(void *block);
int __wrap_sprintf(char *out, const char *format, ...) PRINTF_LIKE(2, 3);
int __wrap_snprintf(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);
int __wrap___sprintf_chk(char *out, int flag, size_t size, const char *format, ...)
    PRINTF_LIKE(4, 5);
int __wrap___snprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, ...)
    PRINTF_LIKE(5, 6);

// Only a Rust name outside ASCII allocates, so a mapping for each block is cheap enough.
void *__wrap_realloc(void *old, size_t size)
{
    size_t *start = old ? (size_t *)((char *)old - HEADER) : NULL, total = size + HEADER;
    start = old ? mremap(start, *start, total, MREMAP_MAYMOVE)
                : mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    *start = total;
    return (char *)start + HEADER;
}

void *__wrap_malloc(size_t size)
{
    return __wrap_realloc(NULL, size);
}

void __wrap_free(void *block)
{
    size_t *start = block ? (size_t *)((char *)block - HEADER) : NULL;
    if (start)
        munmap(start, *start);
}

// They format only numbers, into buffers that hold any.
#define FORMAT_NUMBER(out, size, format)                                                           \
    ({                                                                                             \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        struct writer text = writer_to_buffer(out, min_u64(size, 24));                             \
        writer_vprintf(&text, format, values);                                                     \
        va_end(values);                                                                            \
        (int)strlen(writer_text(&text));                                                           \
    })

int __wrap_sprintf(char *out, const char *format, ...)
{
    return FORMAT_NUMBER(out, SIZE_MAX, format);
}

int __wrap_snprintf(char *out, size_t size, const char *format, ...)
{
    return FORMAT_NUMBER(out, size, format);
}

int __wrap___sprintf_chk(char *out, int flag, size_t size, const char *format, ...)
{
    return FORMAT_NUMBER(out, size, format);
}

int __wrap___snprintf_chk(char *out, size_t size, int flag, size_t room, const char *format, ...)
{
    return FORMAT_NUMBER(out, size, format);
}

// The bits are those that safe-ctype.h tests. The Rust demangler asks about no other class.
enum { DIGIT = 0x04, LOWER = 0x08, PRINTABLE = 0x10, UPPER = 0x80 };

const unsigned short _sch_istable[256] = {
    [' ' ... '/'] = PRINTABLE, ['0' ... '9'] = PRINTABLE | DIGIT,
    [':' ... '@'] = PRINTABLE, ['A' ... 'Z'] = PRINTABLE | UPPER,
    ['[' ... '`'] = PRINTABLE, ['a' ... 'z'] = PRINTABLE | LOWER,
    ['{' ... '~'] = PRINTABLE,
};
