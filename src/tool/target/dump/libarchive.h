/* libarchive.h: the calls of libarchive that bundles and packages need.
 *
 * It brings a dozen libraries with it, which would slow every start, so it is loaded only when it
 * is needed. */
#pragma once

#include "engine/base/error.h"

#include <archive.h>
#include <archive_entry.h>

// clang-format off
#define LIBARCHIVE_CALLS(X)                                                                        \
    X(error_string) X(free) X(entry_new) X(entry_free)                                             \
    X(entry_pathname) X(entry_hardlink) X(entry_filetype) X(entry_size) X(entry_mtime)             \
    X(entry_set_pathname) X(entry_set_mode) X(entry_set_size) X(entry_set_mtime)                   \
    X(entry_sparse_add_entry)                                                                      \
    X(read_new) X(read_support_format_tar) X(read_open) X(read_next_header) X(read_data_block)     \
    X(write_new) X(write_set_format_pax_restricted) X(write_set_bytes_per_block) X(write_open)     \
    X(write_header) X(write_data) X(write_close)

// inquest-static lacks these, which would bring in crypto libraries.
#define LIBARCHIVE_PACKAGE_CALLS(X)                                                                \
    X(read_support_format_zip) X(read_support_format_cpio) X(read_open_memory)                     \
    X(read_support_filter_gzip) X(read_support_filter_bzip2) X(read_support_filter_xz)             \
    X(read_support_filter_zstd) X(read_support_filter_rpm) X(entry_symlink) X(entry_perm)
// clang-format on

// Each is archive_NAME.
struct libarchive {
#define LIBARCHIVE_MEMBER(name) __typeof__(archive_##name) *(name);
    LIBARCHIVE_CALLS(LIBARCHIVE_MEMBER)
    LIBARCHIVE_PACKAGE_CALLS(LIBARCHIVE_MEMBER)
};

// NULL if it cannot be had.
const struct libarchive *libarchive_load(struct error *err);
