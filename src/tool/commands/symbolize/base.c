#include "tool/commands/symbolize/base.h"

#include "tool/support/must.h"

#include <math.h>

enum { DENSITY_SAMPLES = 1 << 14 };
static const double accepted_chance = 1e-3;
static const double least_lead = 100; // over the next best base
static const double neighbour_link_chance = 0.05, least_link_chance = 1e-3;
static const double clustering = 1.5; // calls lie thicker in some places than on average

static double call_density(struct log_binary *binary)
{
    if (binary->call_density == 0) {
        uint64_t size = binary->code_end - binary->code_start, hits = 1;
        uint64_t alignment = binary->arch->link_register == NO_REGISTER ? 1 : 4;
        uint64_t stride = (size / DENSITY_SAMPLES / alignment | 1) * alignment, samples = 1;
        struct call call;
        for (uint64_t at = align_up(binary->code_start, alignment); at < binary->code_end;
             at += stride) {
            hits += binary_follows_call(binary, at, &call);
            samples++;
        }
        binary->call_density = fmin(0.5, clustering * (double)hits / (double)samples);
    }
    return binary->call_density;
}

// If the call before `address` goes to the function that holds `callee`, the chance of that for any
// call; else 1. Calls favour their neighbours, so a near one proves less.
static double link_chance(struct log_binary *binary, const struct call *call, uint64_t address,
                          uint64_t callee)
{
    struct cfi_row row;
    uint64_t bias;
    if (!call->direct || !module_cfi_row(binary->module, callee - 1, &row, &bias) ||
        row.function_start != call->target)
        return 1;
    double size = (double)(row.function_end - row.function_start);
    double distance = fabs((double)address - (double)callee);
    return fmax(least_link_chance, neighbour_link_chance * size / fmax(size, distance));
}

static double ways_to_choose(size_t from, size_t chosen)
{
    return exp(lgamma((double)from + 1) - lgamma((double)chosen + 1) -
               lgamma((double)(from - chosen) + 1));
}

static struct base_evidence weigh(struct log_binary *binary, const struct bare_address *addresses,
                                  size_t count, uint64_t bias)
{
    struct base_evidence evidence = {.bias = bias, .chance = 1};
    size_t misses = 0;
    for (const struct bare_address *at = addresses; at < addresses + count; at++) {
        uint64_t address = at->value - bias;
        struct call call;
        if (address <= binary->code_start || address > binary->code_end)
            continue;
        evidence.inside++;
        if (binary_is_signal_return(binary, address)) {
            evidence.chance /= (double)(binary->code_end - binary->code_start);
        } else if (!at->is_exact && binary_follows_call(binary, address, &call)) {
            double link = at->callee ? link_chance(binary, &call, address, at->callee - bias) : 1;
            evidence.after_calls++;
            evidence.linked += link < 1;
            evidence.chance *= call_density(binary) * link;
        } else {
            misses += !at->is_exact;
        }
    }
    // A faulting instruction follows no call, so a few may miss; any of them might have been those.
    double pages = binary->elf->type == ET_EXEC
                       ? 1
                       : ceil((double)(binary->code_end - binary->code_start) / PAGE);
    evidence.chance *= pages * ways_to_choose(evidence.inside, misses);
    if (misses > 1 + evidence.inside / 8 || evidence.after_calls == 0)
        evidence.chance = 1;
    return evidence;
}

static bool may_be_in_a_trace(const struct log_binary *binary, uint64_t address)
{
    struct call call;
    return binary_follows_call(binary, address, &call) || binary_is_signal_return(binary, address);
}

bool base_recover(struct log_binary *binary, const struct bare_address *addresses, size_t count,
                  struct base_evidence *out)
{
    SCRATCH_ARENA(scratch);
    VECTOR(uint64_t) votes = {0};
    if (binary->elf->type == ET_EXEC)
        must_push(&scratch, &votes, 0);
    uint64_t end = min_u64(binary->code_end, binary->code_start + binary->elf->bytes.size);
    for (uint64_t page = align_down(binary->code_start, PAGE);
         binary->elf->type == ET_DYN && page <= end; page += PAGE)
        for (size_t i = 0; i < count; i++)
            if (!addresses[i].is_exact &&
                may_be_in_a_trace(binary, page + addresses[i].value % PAGE))
                must_push(&scratch, &votes, align_down(addresses[i].value, PAGE) - page);
    must(sort_by_key(votes.items, votes.count, sizeof *votes.items));

    VECTOR(struct base_evidence) fits = {0};
    *out = (struct base_evidence){.chance = 1};
    for (size_t i = 0; i < votes.count; i++) {
        if (i > 0 && votes.items[i] == votes.items[i - 1])
            continue;
        struct base_evidence evidence = weigh(binary, addresses, count, votes.items[i]);
        if (evidence.chance < accepted_chance * least_lead)
            must_push(&scratch, &fits, evidence);
        if (evidence.chance < out->chance)
            *out = evidence;
    }
    // A base far from the best explains other addresses: another process's, in the same log.
    uint64_t size = binary->code_end - binary->code_start;
    vector_for_each (rival, &fits)
        if (rival->bias != out->bias && rival->bias - out->bias + size < 2 * size &&
            rival->chance < out->chance * least_lead)
            return false;
    return out->chance < accepted_chance;
}
