// A bad pointer whose own bytes tell what it is: text, or half of a valid address.
#include "engine/base/text.h"
#include "engine/module/names.h"
#include "tool/explain/bad_pointer.h"
#include "tool/explain/root_cause.h"

enum {
    TEXT_REACH = 32,
    LEAST_TEXT = 7, // six letters may be the bytes of a valid address
    STACK_REACH = 8 << 10,
    LEAST_HALF = 1 << 20,
    SEARCHED_FRAMES = 8,
};
#define RARELY_BY_CHANCE (UINT64_C(32) << 20) // mapped bytes, of the 4 GiB that a half can name

static bool is_letter(uint8_t byte)
{
    return byte >= ' ' && byte <= '~';
}

static uint64_t letters_from(struct space *space, uint64_t address, int step)
{
    uint64_t count = 0, byte;
    while (count < TEXT_REACH &&
           memory_read_uint(&space->memory, address + count * (uint64_t)step, 1, &byte) &&
           is_letter((uint8_t)byte))
        count++;
    return count;
}

// Where the bad value lies, if that is known; else 0.
static uint64_t source_of(const struct bad_pointer *p, uint64_t value)
{
    uint64_t word;
    vector_for_each (load, &p->value.loads)
        if (space_read_word(p->space, load->address, &word) && word == value)
            return load->address;
    return 0;
}

bool explain_text_in_pointer(struct bad_pointer *p)
{
    struct analysis *a = p->analysis;
    uint64_t value = p->value.guesses.items[0], source = source_of(p, value), length = 0;
    char own[sizeof value + 1] = {0};
    for (; length < sizeof value && is_letter((uint8_t)(value >> 8 * length)); length++)
        own[length] = (char)(value >> 8 * length);
    // The end of a string leaves the rest of the pointer as it was.
    uint64_t before = source ? letters_from(p->space, source - 1, -1) : 0;
    bool ends_there = length == p->space->arch->word_size || !(uint8_t)(value >> 8 * length);
    if (!ends_there || (length < LEAST_TEXT && (length < 2 || before < sizeof value)))
        return false;
    if (length == sizeof value && value == (uint8_t)value * (UINT64_MAX / UINT8_MAX)) {
        ADD_DETAIL(a, "pointer-is-fill",
                   "that is no address but \"{text}\", one byte over and over: a string, a memset "
                   "or an allocator's fill for fresh or freed memory",
                   (const char *)own);
        return true;
    }
    const char *around =
        source ? memory_read_string(&p->space->memory, p->space->arena, source - before,
                                    before + letters_from(p->space, source, 1))
               : NULL;
    ADD_DETAIL(a, "pointer-is-text",
               "that is no address but the text \"{text}\"{?, part of \"{around:text}\"}: a string "
               "was written over the pointer, or read as one",
               (const char *)own, text_equal(around, own) ? NULL : around);
    return true;
}

static bool is_on_stack(const struct bad_pointer *p, uint64_t pointer)
{
    const struct frame *frame = &analysis_fault_frame(p->analysis)->frame;
    uint64_t sp = frame->registers.value[p->space->arch->sp], value;
    for (uint64_t at = sp - STACK_REACH; at < sp + STACK_REACH; at += sizeof value)
        if (space_read_word(p->space, at, &value) && value == pointer)
            return true;
    return false;
}

// What starts exactly there, which chance would hardly bring about; or NULL.
static const struct message *what_starts_at(struct bad_pointer *p, uint64_t address)
{
    struct arena *arena = p->analysis->arena;
    struct module *module = space_module_at(p->space, address);
    struct symbol symbol;
    if (module && module_symbol_at(module, address, &symbol) && symbol.address == address)
        return MESSAGE(arena, "start-of-symbol", "`{name}` in {file}",
                       name_of_symbol(p->space->arena, symbol.name), path_base_name(module->path));
    struct heap_spot spot = bad_pointer_look_up(p, address);
    return spot.block.state == CHUNK_IN_USE && spot.starts_block
               ? MESSAGE(arena, "start-of-block", "a live {size:count}-byte block", spot.block.size)
               : NULL;
}

static const struct message *remedy_for_cut(const struct bad_pointer *p)
{
    const struct stack_frame *frame = analysis_fault_frame(p->analysis);
    for (int i = 0; frame && i < SEARCHED_FRAMES; i++, frame = frame->caller)
        if (frame->place && text_starts_with(path_base_name(frame->place->module->path), "_ctypes"))
            return PHRASE("set-restype", "ctypes takes every result and argument for an int: set "
                                         "restype and argtypes to c_void_p where a pointer passes");
    return PHRASE("keep-pointer-whole", "look for a cast to int, or for a function that returns a "
                                        "pointer and is called without its declaration");
}

bool explain_halved_pointer(struct bad_pointer *p)
{
    struct analysis *a = p->analysis;
    const struct snapshot *snapshot = p->space->snapshot;
    uint64_t value = p->value.guesses.items[0], low = (uint32_t)value, whole = 0, mapped = 0;
    bool is_cut = value == low || value == (uint64_t)sign_extend(low, 4), is_sure = false;
    if (p->space->arch->word_size != 8 || low < LEAST_HALF || low > UINT32_MAX - LEAST_HALF ||
        snapshot_mapping_at(snapshot, value))
        return false;
    vector_for_each (mapping, &snapshot->mappings)
        mapped += mapping->access ? mapping->end - mapping->start : 0;
    const struct message *what = NULL;
    vector_for_each (mapping, &snapshot->mappings) {
        uint64_t each = mapping->start + (uint32_t)(low - mapping->start);
        if (is_sure || each >= mapping->end || !mapping->access || each == low)
            continue;
        // Among many blocks, some one starts at almost any address.
        whole = each;
        what = what_starts_at(p, whole);
        is_sure = (what && mapped < 8 * RARELY_BY_CHANCE) || is_on_stack(p, whole) ||
                  addresses_within(&p->at_hand, whole, whole + 1);
    }
    if (!whole || (!is_sure && (!is_cut || mapped > RARELY_BY_CHANCE)))
        return false;
    root_cause_add(
        a,
        (struct root_cause){
            .cause =
                is_cut ? MESSAGE(a->arena, "pointer-truncated",
                                 "a pointer was cut to 32 bits: {value:address} is the lower "
                                 "half of {whole:address}{?, {what:message}}" MAY_BE_THE_CAUSE,
                                 value, whole, what, !is_sure)
                       : MESSAGE(a->arena, "pointer-half-overwritten",
                                 "the upper half of a pointer was changed: {value:address} "
                                 "ends as {whole:address} does{?, {what:message}}" MAY_BE_THE_CAUSE,
                                 value, whole, what, true),
            .remedy = is_cut ? remedy_for_cut(p)
                             : PHRASE("find-half-write", "look for a 4-byte write over it, as "
                                                         "through a union or a wrong type"),
            .is_unsure = !is_sure || !is_cut, // a wild index may change it too
        });
    return true;
}
