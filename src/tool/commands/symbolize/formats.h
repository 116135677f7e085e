/* formats.h: what one line of a log says about a frame or a module.
 *
 * Each way of printing one is a row in a table of patterns. A pattern may match anywhere in the
 * line, so time stamps and quoting before it do no harm. */
#pragma once

#include "engine/base/arena.h"

#include <string.h>

enum { LOG_PATTERN_LINE_LIMIT = 4096 };

enum line_meaning {
    MEANS_NOTHING,
    MEANS_FRAME,
    MEANS_MODULE,  // gives a module's path or build ID
    MEANS_SEGMENT, // where a module, given by number, was loaded
    MEANS_RESET,   // another process begins
};

enum offset_kind {
    OFFSET_NONE,
    OFFSET_ADDRESS,      // the file's own address
    OFFSET_FROM_START,   // from the module's first byte in memory
    OFFSET_FROM_SYMBOL,  //
    OFFSET_IN_FILE,      //
    OFFSET_FROM_MAPPING, // the address less `start` is the offset in the executable segment
};

// For which frames a printer gives a file.
enum naming { NAMES_SOME, NAMES_LIBRARIES, NAMES_EVERY_FILE };

enum frame_standing {
    FRAME_NEEDS_NAMES,
    FRAME_HAS_LINE,   // which is often the one after the call, so ours is added
    FRAME_IS_SETTLED, // it has the right names, and at most helps to place others
    FRAME_IN_NO_FILE,
    FRAME_IS_POSSIBLE, // an address in a line of no known layout
};

// The strings are NULL and the numbers 0 where the line has none.
struct log_facts {
    enum line_meaning meaning;
    enum offset_kind offset_kind;
    bool is_exact;   // the address is where the thread was, not a return address
    bool is_in_call; // the printer has moved it back from a return address
    enum frame_standing standing;
    bool has_number;
    uint64_t number, address, offset, start, size;
    const char *module, *symbol, *build_id;
    const char *label;        // what the printer calls the function, demangled or not
    const char *up_to_module; // the line to the end of `module`, if that may be part of a path
    enum naming naming;
};

// As strstr, but several times faster on the many lines that lack the character `rare`.
static inline char *line_find(const char *line, char rare, const char *text)
{
    return strchr(line, rare) ? (char *)strstr(line, text) : NULL;
}

struct log_facts log_read_facts(struct arena *arena, const char *plain_line);
