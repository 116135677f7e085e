#include "engine/dwarf/cfi.h"

#include "engine/dwarf/dwarf.h"

enum { MAX_REMEMBERED = 8 };

enum {
    PE_ABSOLUTE = 0x00,
    PE_ULEB = 0x01,
    PE_UDATA2 = 0x02,
    PE_UDATA8 = 0x04,
    PE_SLEB = 0x09,
    PE_SDATA2 = 0x0a,
    PE_SDATA4 = 0x0b,
    PE_SDATA8 = 0x0c,
    PE_FORMAT = 0x0f,
    PE_PC_RELATIVE = 0x10,
    PE_DATA_RELATIVE = 0x30,
    PE_BASE = 0x70,
};

enum {
    DW_CFA_nop,
    DW_CFA_set_loc,
    DW_CFA_advance_loc1,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_val_offset,
    DW_CFA_val_offset_sf,
    DW_CFA_val_expression,
    DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
    DW_CFA_AARCH64_negate_ra_state,
    DW_CFA_GNU_args_size,
    DW_CFA_GNU_negative_offset_extended,
    DW_CFA_advance_loc = 0x40, // these three carry an operand in their low six bits
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
};

// A function's record, together with the common one that it refers to.
struct frame_description {
    uint64_t start, end;
    uint64_t code_alignment, data_alignment, return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame, has_augmentation;
    struct cursor common_code, code;
};

// `section` is what the cursor is in, and `address` is where that is loaded.
static uint64_t read_pointer(struct cursor *c, unsigned encoding, unsigned word_size,
                             struct bytes section, uint64_t address)
{
    unsigned format = encoding & PE_FORMAT;
    uint64_t here = address + ((uintptr_t)c->pos - (uintptr_t)section.data), value = 0;
    if (format == PE_ABSOLUTE)
        value = cursor_uint(c, word_size);
    else if (format == PE_ULEB || format == PE_SLEB)
        value = cursor_leb(c, format == PE_SLEB);
    else if (format >= PE_UDATA2 && format <= PE_UDATA8)
        value = cursor_uint(c, 2U << (format - PE_UDATA2));
    else if (format >= PE_SDATA2 && format <= PE_SDATA8)
        value = (uint64_t)cursor_int(c, 2U << (format - PE_SDATA2));
    else
        cursor_fail(c);
    unsigned base = encoding & PE_BASE;
    value += base == PE_PC_RELATIVE ? here : base == PE_DATA_RELATIVE ? address : 0;
    return zero_extend(value, word_size);
}

static uint64_t table_pointer(const struct cfi_table *table, struct cursor *c, unsigned encoding)
{
    return read_pointer(c, encoding, table->word_size, table->bytes, table->address);
}

static struct cfi_table empty_table(struct arena *arena, const struct elf *elf)
{
    struct cfi_table table = {.arena = arena, .word_size = elf->word_size};
    elf_code_extent(elf, &table.code_start, &table.code_end);
    return table;
}

struct cfi_table cfi_eh_frame(struct arena *arena, const struct elf *elf)
{
    struct cfi_table table = empty_table(arena, elf);
    const struct elf_section *section = elf_find_section(elf, ".eh_frame");
    table.is_eh_frame = true;
    table.bytes = elf_section_bytes(elf, section);
    table.address = section ? section->address : 0;

    const struct elf_segment *segment = elf_find_segment(elf, PT_GNU_EH_FRAME);
    struct bytes header = elf_segment_bytes(elf, segment);
    struct cursor c = cursor_over(header);
    if (!segment || cursor_u8(&c) != 1)
        return table;
    unsigned pointer_encoding = cursor_u8(&c), count_encoding = cursor_u8(&c);
    unsigned entry_encoding = cursor_u8(&c);
    uint64_t start = read_pointer(&c, pointer_encoding, elf->word_size, header, segment->address);
    if (!section) {
        table.bytes = elf_bytes_at(elf, start);
        table.address = start;
    }
    uint64_t count = read_pointer(&c, count_encoding, elf->word_size, header, segment->address);
    if (entry_encoding == (PE_DATA_RELATIVE | PE_SDATA4) && count <= UINT32_MAX) {
        table.search_table = cursor_bytes(&c, count * 8);
        table.search_base = segment->address;
    }
    return table;
}

struct cfi_table cfi_debug_frame(struct arena *arena, const struct elf *elf)
{
    struct cfi_table table = empty_table(arena, elf);
    struct content content = content_of_section(arena, elf, ".debug_frame");
    table.bytes = content_load(&content, 0, UINT64_MAX);
    return table;
}

// Takes a record. *common is the offset of its common record, or UINT64_MAX if it is one.
static struct cursor take_record(const struct cfi_table *table, struct cursor *c, uint64_t *common)
{
    uint8_t offset_size;
    struct cursor record = cursor_slice(c, dwarf_read_length(c, &offset_size));
    uint64_t here = (uintptr_t)record.pos - (uintptr_t)table->bytes.data;
    uint64_t id = cursor_uint(&record, table->is_eh_frame ? 4 : offset_size);
    if (table->is_eh_frame)
        *common = id ? here - id : UINT64_MAX;
    else
        *common = id == zero_extend(UINT64_MAX, offset_size) ? UINT64_MAX : id;
    return record;
}

static bool read_common(const struct cfi_table *table, uint64_t offset,
                        struct frame_description *out)
{
    uint64_t common;
    struct cursor rest = cursor_at(table->bytes, offset), c = take_record(table, &rest, &common);
    unsigned version = cursor_u8(&c);
    const char *augmentation = cursor_string(&c);
    if (version >= 4)
        cursor_take(&c, 2); // the sizes of an address and of a segment selector
    *out = (struct frame_description){.code_alignment = cursor_uleb(&c)};
    out->data_alignment = (uint64_t)cursor_sleb(&c);
    out->return_register = version == 1 ? cursor_u8(&c) : cursor_uleb(&c);
    out->has_augmentation = augmentation[0] == 'z';
    out->is_signal_frame = strchr(augmentation, 'S');
    struct cursor data = cursor_slice(&c, out->has_augmentation ? cursor_uleb(&c) : 0);
    for (const char *letter = augmentation; *letter && cursor_left(&data); letter++) {
        if (*letter == 'R')
            out->pointer_encoding = cursor_u8(&data);
        else if (*letter == 'P')
            table_pointer(table, &data, cursor_u8(&data));
        else if (*letter == 'L')
            cursor_u8(&data);
    }
    out->common_code = c;
    return !c.failed && (version == 1 || version == 3 || version == 4) && common == UINT64_MAX &&
           out->return_register < MAX_REGISTERS;
}

static bool read_description(const struct cfi_table *table, uint64_t offset,
                             struct frame_description *out)
{
    uint64_t common;
    struct cursor rest = cursor_at(table->bytes, offset), c = take_record(table, &rest, &common);
    if (c.failed || common == UINT64_MAX || !read_common(table, common, out))
        return false;
    out->start = table_pointer(table, &c, out->pointer_encoding);
    out->end = out->start + table_pointer(table, &c, out->pointer_encoding & PE_FORMAT);
    if (out->has_augmentation)
        cursor_take(&c, cursor_uleb(&c));
    out->code = c;
    return !c.failed;
}

const range_table *cfi_functions(struct cfi_table *table)
{
    if (table->indexed)
        return &table->index;
    table->indexed = true;
    for (struct cursor c = cursor_over(table->bytes); cursor_left(&c);) {
        uint64_t offset = table->bytes.size - cursor_left(&c), common;
        struct frame_description found;
        if (take_record(table, &c, &common).failed && table->search_table.size)
            break; // the terminator; without section headers, what follows may be anything
        if (read_description(table, offset, &found) && found.start >= table->code_start &&
            found.start < table->code_end)
            range_table_add(table->arena, &table->index, found.start, found.end, offset);
    }
    range_table_seal(&table->index);
    return &table->index;
}

static uint64_t search_entry(const struct cfi_table *table, size_t index, unsigned field)
{
    struct cursor c = cursor_at(table->search_table, index * 8 + field * 4);
    return zero_extend(table->search_base + (uint64_t)cursor_int(&c, 4), table->word_size);
}

static bool find_description(struct cfi_table *table, uint64_t address,
                             struct frame_description *out)
{
    uint64_t offset = UINT64_MAX;
    if (table->search_table.size) {
        size_t low = 0, high = table->search_table.size / 8;
        while (high - low > 1) {
            size_t middle = low + (high - low) / 2;
            *(search_entry(table, middle, 0) <= address ? &low : &high) = middle;
        }
        offset = search_entry(table, low, 1) - table->address;
    } else {
        const struct range *range = range_table_find(cfi_functions(table), address, NULL);
        offset = range ? range->value : offset;
    }
    return read_description(table, offset, out) && address >= out->start && address < out->end;
}

struct interpreter {
    const struct cfi_table *table;
    const struct frame_description *description;
    struct cursor code;
    uint64_t address;
    struct cfi_row *row;
    struct cfi_rule cfa_before_expression;
    struct cfi_row initial, remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static void set_rule(struct interpreter *in, uint64_t number, struct cfi_rule rule)
{
    rule.number = (uint8_t)number;
    if (number < MAX_REGISTERS) // the others are vector and status registers
        in->row->registers[number] = rule;
}

static int64_t read_factored(struct interpreter *in, bool is_signed)
{
    return (int64_t)(cursor_leb(&in->code, is_signed) * in->description->data_alignment);
}

static struct cfi_rule read_expression(struct interpreter *in, enum rule_kind kind)
{
    struct bytes bytes = cursor_bytes(&in->code, (uint32_t)cursor_uleb(&in->code));
    return (struct cfi_rule){kind, .expression_size = (uint32_t)bytes.size,
                             .expression = bytes.data};
}

static void run_register_rule(struct interpreter *in, unsigned opcode, uint64_t number)
{
    struct cfi_rule rule = {0};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule.kind = RULE_AT_OFFSET;
        rule.offset = read_factored(in, opcode == DW_CFA_offset_extended_sf);
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule.kind = RULE_AT_OFFSET;
        rule.offset = (int64_t)(0 - (uint64_t)read_factored(in, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule.kind = RULE_IS_OFFSET;
        rule.offset = read_factored(in, opcode == DW_CFA_val_offset_sf);
        break;
    case DW_CFA_restore_extended:
        rule = in->initial.registers[number % MAX_REGISTERS];
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        rule.kind = opcode == DW_CFA_undefined ? RULE_UNDEFINED : RULE_SAME;
        break;
    case DW_CFA_register:
        rule.kind = RULE_IN_REGISTER;
        rule.offset = (int64_t)cursor_uleb(&in->code);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule = read_expression(in, opcode == DW_CFA_expression ? RULE_AT_EXPRESSION
                                                               : RULE_IS_EXPRESSION);
        break;
    default:
        cursor_fail(&in->code);
    }
    set_rule(in, number, rule);
}

static void run_cfa_rule(struct interpreter *in, unsigned opcode)
{
    struct cfi_rule *cfa = &in->row->cfa;
    if (opcode == DW_CFA_def_cfa_expression) {
        if (cfa->kind == RULE_IS_OFFSET)
            in->cfa_before_expression = *cfa;
        *cfa = read_expression(in, RULE_IS_EXPRESSION);
        return;
    }
    // DWARF forbids changing half of an expression's rule, but assembly code relies on libgcc's
    // keeping the other half from before.
    if (cfa->kind != RULE_IS_OFFSET)
        *cfa = in->cfa_before_expression;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
        cfa->number = (uint8_t)min_u64(cursor_uleb(&in->code), NO_REGISTER);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->offset = (int64_t)cursor_uleb(&in->code);
    else if (opcode != DW_CFA_def_cfa_register)
        cfa->offset = read_factored(in, true);
}

static void run_instruction(struct interpreter *in)
{
    struct cursor *c = &in->code;
    uint64_t step = in->description->code_alignment;
    unsigned opcode = cursor_u8(c), low_bits = opcode & 0x3f;
    switch (opcode > 0x3f ? opcode & 0xc0 : opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state_with_pc:
    case DW_CFA_AARCH64_negate_ra_state: // signatures are masked off whether or not it says so
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(c);
        break;
    case DW_CFA_advance_loc:
        in->address += low_bits * step;
        break;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        in->address += cursor_uint(c, 1U << (opcode - DW_CFA_advance_loc1)) * step;
        break;
    case DW_CFA_set_loc:
        in->address = table_pointer(in->table, c, in->description->pointer_encoding);
        break;
    case DW_CFA_offset:
        run_register_rule(in, DW_CFA_offset_extended, low_bits);
        break;
    case DW_CFA_restore:
        run_register_rule(in, DW_CFA_restore_extended, low_bits);
        break;
    case DW_CFA_remember_state:
        if (in->remembered_count == MAX_REMEMBERED)
            cursor_fail(c);
        else
            in->remembered[in->remembered_count++] = *in->row;
        break;
    case DW_CFA_restore_state:
        if (in->remembered_count == 0)
            cursor_fail(c);
        else
            *in->row = in->remembered[--in->remembered_count];
        break;
    case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        run_cfa_rule(in, opcode);
        break;
    default:
        run_register_rule(in, opcode, cursor_uleb(c));
    }
}

static bool run_until(struct interpreter *in, struct cursor code, uint64_t address)
{
    in->code = code;
    while (cursor_left(&in->code) && in->address <= address)
        run_instruction(in);
    return !in->code.failed;
}

bool cfi_find_row(struct cfi_table *table, uint64_t address, struct cfi_row *out)
{
    struct frame_description description;
    if (!find_description(table, address, &description))
        return false;
    *out = (struct cfi_row){
        .function_start = description.start,
        .function_end = description.end,
        .return_register = (uint8_t)description.return_register,
        .is_signal_frame = description.is_signal_frame,
    };
    struct interpreter in; // too large to clear for every lookup
    in.table = table;
    in.description = &description;
    in.address = description.start;
    in.row = out;
    in.cfa_before_expression = (struct cfi_rule){.kind = RULE_IS_OFFSET, .number = NO_REGISTER};
    in.initial = *out;
    in.remembered_count = 0;
    if (!run_until(&in, description.common_code, address))
        return false;
    in.initial = *out;
    return run_until(&in, description.code, address) && out->cfa.kind != RULE_UNSTATED;
}
