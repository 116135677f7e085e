#include "library/unwind_cache.h"

#include "library/peek.h"

enum { WORD = 8, LARGEST_OFFSET = (1 << 28) - 1, SAVED_REGISTER_WORDS = 32 };

struct unwind_cache_slot unwind_cache[1 << UNWIND_CACHE_BUCKET_BITS][UNWIND_CACHE_WAYS];

static void store(struct unwind_cache_slot *slot, uint64_t checksum, uint64_t word)
{
    __atomic_store_n(&slot->word, word, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->checksum, checksum, __ATOMIC_RELAXED);
}

void unwind_cache_put(uint64_t key, union packed_rule rule)
{
    struct unwind_cache_slot *slots = unwind_cache_bucket(key);
    store(&slots[1], __atomic_load_n(&slots[0].checksum, __ATOMIC_RELAXED),
          __atomic_load_n(&slots[0].word, __ATOMIC_RELAXED));
    store(&slots[0], unwind_cache_checksum(key, rule.word), rule.word);
}

static bool is_near_slot(const struct cfi_rule *rule)
{
    return rule->kind == RULE_AT_OFFSET && rule->offset < 0 && rule->offset >= INT16_MIN;
}

static bool is_left_alone(const struct cfi_rule *rule)
{
    return rule->kind == RULE_UNSTATED || rule->kind == RULE_SAME;
}

union packed_rule packed_rule_from_row(const struct cfi_row *row)
{
    const struct arch *arch = arch_of_host();
    const struct cfi_rule *pc = &row->registers[row->return_register];
    const struct cfi_rule *fp = &row->registers[arch->fp], *cfa = &row->cfa;
    if (pc->kind == RULE_UNDEFINED)
        return (union packed_rule){.kind = PACKED_END};
    if (row->is_signal_frame || cfa->kind != RULE_IS_OFFSET ||
        (cfa->number != arch->sp && cfa->number != arch->fp) ||
        (uint64_t)cfa->offset > LARGEST_OFFSET || !is_near_slot(pc) ||
        !(is_near_slot(fp) || is_left_alone(fp)) || row->registers[arch->sp].kind != RULE_UNSTATED)
        return (union packed_rule){0};
    return (union packed_rule){
        .kind = cfa->number == arch->sp ? PACKED_FROM_SP : PACKED_FROM_FP,
        .cfa_offset = (uint32_t)cfa->offset,
        .pc_at = (int16_t)pc->offset,
        .fp_at = (int16_t)(is_near_slot(fp) ? fp->offset : 0),
    };
}

// Where a frame keeps a value among its saved registers, from its CFA; or 0.
static int16_t slot_of(uint64_t value, uint64_t cfa, uint64_t size)
{
    uint64_t words[SAVED_REGISTER_WORDS], count = min_u64(size / WORD, COUNT(words));
    if (memory_read(&peek_memory, cfa - count * WORD, words, count * WORD))
        for (size_t depth = 1; depth <= count; depth++)
            if (words[count - depth] == value)
                return (int16_t)(-WORD * (int)depth);
    return 0;
}

union packed_rule packed_rule_from_step(const struct frame *frame, const struct frame *caller)
{
    const struct arch *arch = arch_of_host();
    uint64_t size = frame->cfa - frame->registers.value[arch->sp], fp, caller_fp;
    if (!caller->is_return_address || caller->trust == TRUST_SCAN || size > LARGEST_OFFSET ||
        !registers_get(&frame->registers, arch->fp, &fp) ||
        !registers_get(&caller->registers, arch->fp, &caller_fp))
        return (union packed_rule){0};
    bool keeps_fp = frame->cfa == fp + 2 * WORD;
    union packed_rule step = {
        .kind = keeps_fp ? PACKED_FROM_FP : PACKED_FROM_SP,
        .cfa_offset = keeps_fp ? 2 * WORD : (uint32_t)size,
        .pc_at = slot_of(caller->pc, frame->cfa, size),
        .fp_at = (int16_t)(caller_fp == fp ? 0 : slot_of(caller_fp, frame->cfa, size)),
    };
    return step.pc_at && (step.fp_at || caller_fp == fp) ? step : (union packed_rule){0};
}
