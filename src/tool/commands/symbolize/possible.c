#include "tool/commands/symbolize/possible.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    FEWEST_DIGITS = 6,
    BARE_DIGITS = 12, // without 0x, only the full width of an address sets it apart from a number
    MOST_DIGITS = 16,
    SHORTEST_LIST = 4,
};

static bool is_aligned(uint64_t address)
{
    return address % 8 == 0;
}

// Stack and frame pointers are often printed beside a frame's address.
static int likelihood(uint64_t address)
{
    bool is_on_first_stack = address >> 34 == 0x1fff;
    return 2 * !is_aligned(address) + !is_on_first_stack;
}

static bool is_address(const char *line, const char *start, const char *end)
{
    bool has_prefix = start - line >= 2 && start[-1] == 'x' && start[-2] == '0';
    if (isalnum((uint8_t)*end) || end - start < FEWEST_DIGITS || end - start > MOST_DIGITS)
        return false;
    return has_prefix || ((end - start == BARE_DIGITS || end - start == MOST_DIGITS) &&
                          (start == line || !(isalnum((uint8_t)start[-1]) || start[-1] == '-')));
}

size_t possible_addresses(const char *plain_line, uint64_t out[LINE_ADDRESS_LIMIT])
{
    size_t count = 0, length = strnlen(plain_line, LOG_PATTERN_LINE_LIMIT);
    if (length == LOG_PATTERN_LINE_LIMIT)
        return 0;
    // No address can lie between two characters that are looked at.
    size_t stride = line_find(plain_line, 'x', "0x") ? FEWEST_DIGITS : BARE_DIGITS;
    for (size_t at = stride - 1; at < length && count < LINE_ADDRESS_LIMIT; at += stride) {
        const char *start = plain_line + at, *end = start;
        while (isxdigit((uint8_t)*end))
            end++;
        if (end == start)
            continue;
        while (start > plain_line && isxdigit((uint8_t)start[-1]))
            start--;
        at = (size_t)(end - plain_line);
        uint64_t address = is_address(plain_line, start, end) ? strtoull(start, NULL, 16) : 0;
        if (address >= PAGE && address >> 48 == 0)
            out[count++] = address;
    }
    if (count == 0 || count >= SHORTEST_LIST)
        return count;
    for (size_t i = 1; i < count; i++)
        out[0] = likelihood(out[i]) > likelihood(out[0]) ? out[i] : out[0];
    return 1;
}

// Data is aligned, and a return address only by chance.
bool possible_frames_look_real(const struct log_frame *frames, size_t count)
{
    uint64_t first = 0;
    for (const struct log_frame *frame = frames; frame < frames + count; frame++) {
        uint64_t address = frame->facts.address;
        if (is_aligned(address))
            continue;
        if (first && address != first)
            return true;
        first = address;
    }
    return false;
}
