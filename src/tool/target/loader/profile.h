/* profile.h: the facts about a machine that decide what starts on it, as text to carry away.
 *
 * A profile is a row of words, and a word that ends in a colon names the fact that follows it.
 * Line ends mean nothing, so it survives being wrapped, joined, indented or quoted. It runs from
 * "inquest-profile: 1" to "end:", and anything around that is ignored. */
#pragma once

#include "tool/target/loader/diagnosis.h"
#include "tool/target/loader/machines.h"

enum { PROFILE_VERSION = 1, PROFILE_SIZE_LIMIT = 16 << 20 };

struct profile_library {
    const char *name;
    const char *release; // "1.2.13" where libz.so.1 is libz.so.1.2.13; or NULL
    text_list versions;  // those that it defines, for a few well-known libraries
};

struct profile {
    bool only_processor; // it was /proc/cpuinfo or the output of lscpu
    bool cut_short;      // so its lists may be partial
    const char *host, *os, *image, *kernel, *glibc;
    struct processor processor;
    uint64_t page_size; // or 0
    text_list interpreters;
    VECTOR(struct profile_library) libraries; // for glibc's loader if there is one, else musl's
};

// Also takes /proc/cpuinfo and the output of lscpu. `text` is cut into words in place.
struct profile *profile_parse(struct arena *arena, char *text, const char *name, struct error *err);

// NULL if it is not listed.
struct profile_library *profile_find_library(const struct profile *profile, const char *name);
