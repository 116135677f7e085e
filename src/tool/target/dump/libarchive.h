/* libarchive.h: the calls of libarchive that bundles need.
 *
 * It brings a dozen libraries with it, which would slow every start, so it is loaded only when it
 * is needed. Its calls are declared here, so that building needs no header either. */
#pragma once

#include "engine/base/error.h"

#include <sys/types.h>

struct archive;
struct archive_entry;

enum { ARCHIVE_OK = 0, ARCHIVE_EOF = 1, ARCHIVE_WARN = -20 };

typedef ssize_t archive_reader(struct archive *archive, void *data, const void **bytes);
typedef ssize_t archive_writer(struct archive *archive, void *data, const void *bytes, size_t size);

// clang-format off
#define LIBARCHIVE_CALLS(X)                                                                        \
    X(error_string, const char *, struct archive *)                                                \
    X(free, int, struct archive *)                                                                 \
    X(entry_new, struct archive_entry *, void)                                                     \
    X(entry_free, void, struct archive_entry *)                                                    \
    X(entry_pathname, const char *, struct archive_entry *)                                        \
    X(entry_hardlink, const char *, struct archive_entry *)                                        \
    X(entry_filetype, mode_t, struct archive_entry *)                                              \
    X(entry_size, int64_t, struct archive_entry *)                                                 \
    X(entry_mtime, time_t, struct archive_entry *)                                                 \
    X(entry_set_pathname, void, struct archive_entry *, const char *)                              \
    X(entry_set_mode, void, struct archive_entry *, mode_t)                                        \
    X(entry_set_size, void, struct archive_entry *, int64_t)                                       \
    X(entry_set_mtime, void, struct archive_entry *, time_t, long)                                 \
    X(entry_sparse_add_entry, void, struct archive_entry *, int64_t, int64_t)                      \
    X(read_new, struct archive *, void)                                                            \
    X(read_support_format_tar, int, struct archive *)                                              \
    X(read_open, int, struct archive *, void *, void *, archive_reader *, void *)                  \
    X(read_next_header, int, struct archive *, struct archive_entry **)                            \
    X(read_data_block, int, struct archive *, const void **, size_t *, int64_t *)                  \
    X(write_new, struct archive *, void)                                                           \
    X(write_set_format_pax_restricted, int, struct archive *)                                      \
    X(write_set_bytes_per_block, int, struct archive *, int)                                       \
    X(write_open, int, struct archive *, void *, void *, archive_writer *, void *)                 \
    X(write_header, int, struct archive *, struct archive_entry *)                                 \
    X(write_data, ssize_t, struct archive *, const void *, size_t)                                 \
    X(write_close, int, struct archive *)
// clang-format on

// Each is archive_NAME.
struct libarchive {
#define MEMBER(name, result, ...) __typeof__(result(__VA_ARGS__)) *(name);
    LIBARCHIVE_CALLS(MEMBER)
#undef MEMBER
};

// NULL if it cannot be had.
const struct libarchive *libarchive_load(struct error *err);
