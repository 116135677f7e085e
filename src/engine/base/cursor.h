/* cursor.h: reads little-endian values from bytes that may be cut short or corrupt.
 *
 * A read past the end yields zero and fails the cursor for good, so a parser reads a whole
 * record and checks once. A failed cursor is also empty, so "while bytes remain" loops end.
 *
 * Memory: borrows its bytes. Signals: safe. Threads: one per cursor. */
#pragma once

#include "engine/base/macros.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");

struct bytes {
    const uint8_t *data;
    size_t size;
};

// The part of [offset, offset + size) that lies within the bytes.
static inline struct bytes bytes_clip(struct bytes whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.size)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, min_u64(size, whole.size - offset)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_contain(struct bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

// Whether the text, less its NUL, lies at offset.
static inline bool bytes_match(struct bytes whole, uint64_t offset, const char *text)
{
    struct bytes wanted = {(const uint8_t *)text, strlen(text)};
    return bytes_equal(bytes_clip(whole, offset, wanted.size), wanted);
}

// From the first occurrence of the text to the end; empty if there is none.
static inline struct bytes bytes_find(struct bytes whole, const char *text)
{
    const uint8_t *at = whole.size ? memmem(whole.data, whole.size, text, strlen(text)) : NULL;
    return (struct bytes){at, at ? whole.size - (size_t)(at - whole.data) : 0};
}

// The string at offset, or NULL if it does not end within the bytes.
static inline const char *bytes_string(struct bytes whole, uint64_t offset)
{
    struct bytes rest = bytes_clip(whole, offset, UINT64_MAX);
    return rest.size && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

struct cursor {
    const uint8_t *pos, *end;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    static const uint8_t nothing[8];
    if (!bytes.data)
        return (struct cursor){.pos = nothing, .end = nothing};
    return (struct cursor){.pos = bytes.data, .end = bytes.data + bytes.size};
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    return cursor_over(bytes_clip(bytes, offset, UINT64_MAX));
}

static inline size_t cursor_left(const struct cursor *c)
{
    return (size_t)(c->end - c->pos);
}

static inline void cursor_fail(struct cursor *c)
{
    c->pos = c->end;
    c->failed = true;
}

static inline const uint8_t *cursor_take(struct cursor *c, uint64_t size)
{
    if (size > cursor_left(c)) { // not pos + size > end: that sum can wrap
        cursor_fail(c);
        return NULL;
    }
    c->pos += size;
    return c->pos - size;
}

static inline struct bytes cursor_bytes(struct cursor *c, uint64_t size)
{
    const uint8_t *data = cursor_take(c, size);
    return (struct bytes){data, data ? size : 0};
}

static inline struct cursor cursor_slice(struct cursor *c, uint64_t size)
{
    struct cursor slice = cursor_over(cursor_bytes(c, size));
    slice.failed = c->failed;
    return slice;
}

// An unsigned value of 0 to 8 bytes.
static inline uint64_t cursor_uint(struct cursor *c, unsigned size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(c, size <= 8 ? size : UINT64_MAX);
    if (!bytes)
        return 0;
    if (size == 8) // constant sizes compile to one load
        memcpy(&value, bytes, 8);
    else if (size == 4)
        memcpy(&value, bytes, 4);
    else
        for (unsigned i = 0; i < size; i++)
            value |= (uint64_t)bytes[i] << i * 8;
    return value;
}

static inline int64_t cursor_int(struct cursor *c, unsigned size)
{
    return sign_extend(cursor_uint(c, size), size);
}

static inline uint8_t cursor_u8(struct cursor *c)
{
    return (uint8_t)cursor_uint(c, 1);
}

static inline uint16_t cursor_u16(struct cursor *c)
{
    return (uint16_t)cursor_uint(c, 2);
}

static inline uint32_t cursor_u32(struct cursor *c)
{
    return (uint32_t)cursor_uint(c, 4);
}

static inline uint64_t cursor_u64(struct cursor *c)
{
    return cursor_uint(c, 8);
}

static inline uint64_t cursor_leb(struct cursor *c, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; c->pos < c->end;) {
        uint8_t byte = *c->pos++;
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
        if (byte < 0x80)
            return is_signed && shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value;
    }
    cursor_fail(c);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *c)
{
    return c->pos < c->end && *c->pos < 0x80 ? *c->pos++ : cursor_leb(c, false);
}

static inline int64_t cursor_sleb(struct cursor *c)
{
    return (int64_t)cursor_leb(c, true);
}

// A ULEB128 whose lowest bit is the sign.
static inline uint64_t cursor_zigzag(struct cursor *c)
{
    uint64_t folded = cursor_uleb(c);
    return folded >> 1 ^ -(folded & 1);
}

// A string that ends within the cursor, or "".
static inline const char *cursor_string(struct cursor *c)
{
    size_t length = strnlen((const char *)c->pos, cursor_left(c));
    const char *text = (const char *)cursor_take(c, (uint64_t)length + 1);
    return text ? text : "";
}

// 0 past the end.
static inline uint32_t bytes_u32(struct bytes whole, uint64_t offset)
{
    struct cursor c = cursor_at(whole, offset);
    return cursor_u32(&c);
}

// An element of an array of 32-bit words; 0 past its end.
static inline uint32_t table_u32(struct bytes table, uint64_t index)
{
    return bytes_u32(table, index * 4);
}
