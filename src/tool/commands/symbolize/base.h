/* base.h: where a file was loaded, from nothing but the return addresses in a log.
 *
 * A load address is a multiple of the page size, and a return address follows a call. So each
 * address votes for the few bases that would put it after one. A base is taken only if chance
 * would hardly ever give so good a fit, and no other fits nearly as well. */
#pragma once

#include "tool/commands/symbolize/binary.h"

enum { BASE_ADDRESS_LIMIT = 64 }; // distinct ones; more add time and no certainty

struct bare_address {
    uint64_t value;
    uint64_t callee; // the address on the line before, or 0
    bool is_exact;   // known not to be a return address
};

struct base_evidence {
    uint64_t bias;
    size_t inside, after_calls; // of the distinct addresses
    size_t linked;              // calls that go to the function of the frame before
    double chance;              // of a fit this good in a file that the log is not from
};

// The addresses are distinct. Those of other modules may be among them.
bool base_recover(struct log_binary *binary, const struct bare_address *addresses, size_t count,
                  struct base_evidence *out);
