/* blame.h: which step of a slice is the bug.
 *
 * It is not always the one that made the value. A word may have been read from a block that was
 * freed or a frame that has returned, may never have been set, or may have been run over on the way
 * to another. Its last writer is innocent then. The latest hop of which any of this is true wins.
 */
#pragma once

#include "engine/report/report.h"
#include "tool/control/origin/slice.h"

struct blame {
    struct replay_step *step; // NULL for none
    enum origin_kind kind;
    size_t hops; // of the slice's, those that come after it
    bool is_uncertain;
    bool is_of_block;    // the dead frame is only a scope within one
    uint64_t address;    // of the word that it concerns, or 0
    uint64_t frame_cfa;  // of the frame that is at fault, if it is not the innermost; or 0
    struct lvalue array; // that was run over, if that is known
};

struct blame blame_slice(struct slice *slice);

// Each looks only at the first `hops`, and gives no step if it finds nothing.
struct blame blame_lifetimes(struct slice *slice, size_t hops);
struct blame blame_overwrite(struct slice *slice);
