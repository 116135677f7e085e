/* bundle.h: a core, with every file and fact that its examination asked its machine for.
 *
 * It is stored as a .tar.zst whose one folder holds manifest.json, files/ and core. The manifest
 * maps each path that was opened to a file, so an entry's name is never used as a path: each is
 * unpacked into a file that has no name, and goes away with the process.
 *
 * Memory: lives in the arena, and keeps a descriptor for each file until bundle_close. */
#pragma once

#include "engine/base/vector.h"
#include "engine/base/writer.h"
#include "tool/target/dump/stream.h"
#include "tool/target/symbols/remedy.h"

#define BUNDLE_FOLDER "inquest-bundle"
#define BUNDLE_MANIFEST "manifest.json"
#define BUNDLE_CORE "core"

enum { BUNDLE_FILE_LIMIT = 8192, BUNDLE_MANIFEST_LIMIT = 8 << 20, BUNDLE_HOLE_LIMIT = 250000 };
#define BUNDLE_FILE_SIZE_LIMIT (UINT64_C(32) << 30) // for all but the core

struct bundle_file {
    const char *name; // under BUNDLE_FOLDER, in ASCII
    int fd;
    int64_t time;
};

// One call of file_open. A file that was simply not there is not listed.
struct bundle_lookup {
    const char *root, *path;
    const char *name;              // of the bundle_file, or NULL
    const struct message *problem; // otherwise
    int code;
};

struct bundle_answer {
    const char *question, *answer;
};
typedef VECTOR(struct bundle_answer) bundle_answers;

struct bundle_origin {
    const char *path;
    const char *format; // of the package, by its name
    struct package_origin origin;
};

struct bundle {
    int core_fd; // borrowed from the core_input
    const char *core_name;
    const struct message *core_damage;
    int64_t core_time;
    const char *tool_version;
    const char *os, *kernel, *cpu;        // of the machine that packed it
    const char *exe, *sysroot, *perf_map; // the options that it was examined with
    text_list debug_dirs;

    VECTOR(struct bundle_file) files;
    VECTOR(struct bundle_lookup) lookups;
    bundle_answers downloads;  // the path that debuginfod gave for "debuginfo/ID", "executable/ID"
    bundle_answers real_paths; // of relative ones
    VECTOR(struct bundle_origin) origins; // of the modules that lack debug info
};

// Whether an unpacked stream begins as a bundle does.
bool stream_is_bundle(struct stream *stream);

// Unpacks the rest of the stream. One that ends inside the core has its `core_damage` set.
struct bundle *bundle_read(struct arena *arena, struct stream *stream, struct error *err);

// Writes it whole, compressed, and says how many bytes that made.
bool bundle_write(const struct bundle *bundle, int fd, uint64_t *size, struct error *err);

// Closes the files, but not the core.
void bundle_close(struct bundle *bundle);

// Raises the limit on open descriptors as far as it goes.
void bundle_allow_many_files(void);

// Any bytes as printable ASCII, with %XX for the others. NULL stays NULL.
const char *bundle_escape(struct arena *arena, const char *text);

extern const char *const manifest_package_formats[]; // by enum package_format

void manifest_write(struct writer *out, const struct bundle *bundle);
// Fills in all but the files and `core_fd`.
bool manifest_read(struct arena *arena, struct bytes text, struct bundle *out, struct error *err);
