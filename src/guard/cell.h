/* cell.h: a block that has canaries but no guard page, and how to tell what damaged one.
 *
 * A cell is a header, the block, a word of canary and any slack. A freed cell's first word is a
 * canary too. The library looks at its own spans with this, and the command at a copy of one. */
#pragma once

#include "guard/layout.h"

#include <string.h>

#define CELL_CANARY (UINT64_C(0x0101010101010101) * GUARD_CANARY)
#define CELL_LIVE ((uint32_t)CELL_CANARY)

enum { CELL_HEADER = 8, CELL_OVERHEAD = 16, CELL_FREED = 0xf4ee };

// What an underflow reaches first comes last.
union cell_header {
    struct {
        uint16_t slack, allocated_by;
        union {
            uint32_t liveness;
            struct {
                uint16_t freed_by, freedom;
            };
        };
    };
    uint64_t word;
};

static inline union cell_header cell_header_of(const uint8_t *block)
{
    const uint64_t *word = (const uint64_t *)(block - CELL_HEADER);
    return (union cell_header){.word = __atomic_load_n(word, __ATOMIC_ACQUIRE)};
}

static inline bool cell_has_canary(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word == CELL_CANARY;
}

static inline bool cell_slack_fits(union cell_header header, uint64_t stride)
{
    return header.slack <= stride - CELL_OVERHEAD;
}

static inline uint64_t cell_block_size(union cell_header header, uint64_t stride)
{
    return stride - CELL_OVERHEAD - header.slack;
}

static inline bool cell_header_is_sound(union cell_header header, uint64_t stride)
{
    return (header.liveness == CELL_LIVE || header.freedom == CELL_FREED) &&
           cell_slack_fits(header, stride);
}

// `image` holds the span from its first block on, with that block's header just before it.
static inline struct guard_finding cell_describe(const struct guard_span *span,
                                                 const uint8_t *image, uint64_t offset)
{
    union cell_header header = cell_header_of(image + offset);
    bool is_freed = header.freedom == CELL_FREED;
    // An underflow that stopped short of the size has left the canary where the size says.
    bool has_size = cell_header_is_sound(header, span->stride) ||
                    (cell_slack_fits(header, span->stride) &&
                     cell_has_canary(image + offset + cell_block_size(header, span->stride)));
    return (struct guard_finding){
        .block = {.address = span->first + offset,
                  .size = has_size ? cell_block_size(header, span->stride) : 0,
                  .state = is_freed ? BLOCK_FREED : BLOCK_LIVE},
        .is_cell = true,
        .size_is_lost = !has_size,
        .allocated_by = has_size ? header.allocated_by : 0,
        .freed_by = is_freed ? header.freed_by : 0,
    };
}

// Looks at one cell alone.
static inline struct guard_finding cell_check(const struct guard_span *span, const uint8_t *image,
                                              uint64_t offset)
{
    struct guard_finding found = cell_describe(span, image, offset);
    const uint8_t *block = image + offset, *at = block;
    if (!cell_header_is_sound(cell_header_of(block), span->stride)) {
        found.misuse = MISUSE_UNDERFLOW;
        for (at = block - 1; at > block - CELL_HEADER && *at == GUARD_CANARY;)
            at--;
    } else {
        bool is_live = found.block.state == BLOCK_LIVE;
        at += is_live ? found.block.size : 0;
        if (!cell_has_canary(at))
            found.misuse = is_live ? MISUSE_OVERFLOW : MISUSE_WRITE_AFTER_FREE;
        for (const uint8_t *last = at + sizeof(uint64_t) - 1; at < last && *at == GUARD_CANARY;)
            at++;
    }
    found.address = found.block.address + (uint64_t)(at - block);
    return found;
}

// A damaged header is more often the work of an overflow from below, however many cells away.
static inline struct guard_finding cell_diagnose(const struct guard_span *span,
                                                 const uint8_t *image, uint64_t offset)
{
    struct guard_finding found = cell_check(span, image, offset);
    while (found.misuse == MISUSE_UNDERFLOW && offset >= span->stride) {
        struct guard_finding below = cell_check(span, image, offset -= span->stride);
        if (!below.misuse)
            break;
        found = below;
    }
    return found;
}

// Whether a cell is whole, quickly.
static inline bool cell_is_sound(const uint8_t *block, uint64_t stride)
{
    union cell_header header = cell_header_of(block);
    return cell_header_is_sound(header, stride) &&
           cell_has_canary(block +
                           (header.liveness == CELL_LIVE ? cell_block_size(header, stride) : 0));
}
