#include "tool/control/pause/sites.h"

#include "engine/base/text.h"
#include "engine/module/go.h"
#include "tool/control/supervise/traits.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

enum { LARGEST_FUNCTION = 1 << 20, HASHED_CODE = 4 << 20, RDI = 5 };

static const char *build_of(struct arena *arena, const struct elf *elf)
{
    struct bytes id = elf_build_id(elf);
    if (id.size)
        return arena_hex(arena, id);
    uint64_t start, end;
    elf_code_extent(elf, &start, &end);
    struct bytes code = bytes_clip(elf_bytes_at(elf, start), 0, min_u64(end - start, HASHED_CODE));
    return arena_printf(arena, "%016lx", hash_bytes(HASH_START + end, code.data, code.size));
}

struct code_file *code_file_of(struct code_files *files, const struct observed_module *mapped)
{
    struct arena *arena = files->arena;
    const struct arch *arch = arch_for_elf(mapped->elf->machine, mapped->elf->word_size);
    struct stat status;
    if ((arch != &arch_x86_64 && arch != &arch_i386) || stat(mapped->file, &status) != 0)
        return NULL;
    struct code_file *file = map_get(&files->by_identity, traits_file_key(&status));
    if (file)
        return file;
    files->search = (struct file_search){.debug_dirs = files->options->debug_dirs.items,
                                         .debug_dir_count = files->options->debug_dirs.count};
    // A debug link is followed from the file's own folder.
    const char *path = path_leads_to(mapped->path, &status) ? mapped->path : mapped->file;
    struct module *module =
        module_open(arena, &files->search, must(arena_strdup(arena, path)), NULL);
    if (!module || !module->file)
        return NULL;
    module->path = must(arena_strdup(arena, mapped->path));
    file = must(arena_new(arena, struct code_file));
    *file = (struct code_file){
        .arena = arena,
        .module = module,
        .arch = arch,
        .modified = status.st_mtim,
        .name = {.module = path_base_name(module->path),
                 .is_in_program = mapped->is_program,
                 .build = build_of(arena, module->file)},
        .owner = code_owner_of((struct code_names){.module = module->path}),
    };
    must(map_put(arena, &files->by_identity, traits_file_key(&status), file));
    return file;
}

static bool is_in_plt(const struct elf *elf, uint64_t offset)
{
    for (const struct elf_section *s = elf->sections; s < elf->sections + elf->section_count; s++)
        if (offset - s->address < s->size && s->flags & SHF_EXECINSTR)
            return text_starts_with(s->name, ".plt");
    return false;
}

static void add_go_bounds(struct code_file *file)
{
    enum { GO_ALIGNMENT = 16 };
    uint64_t at, end;
    elf_code_extent(file->module->file, &at, &end);
    for (struct go_function function; at < end;) {
        bool is_found = go_function_at(file->module, at, &function) && function.end > at;
        if (is_found)
            must(range_table_add(file->arena, &file->bounds, function.start, function.end, 0));
        at = is_found ? function.end : at + GO_ALIGNMENT;
    }
}

const range_table *code_function_bounds(struct code_file *file)
{
    if (file->has_bounds)
        return &file->bounds;
    file->has_bounds = true;
    const struct elf *elf = file->module->file;
    struct cfi_table table = cfi_eh_frame(file->arena, elf);
    const range_table *unwound = cfi_functions(&table);
    vector_for_each (range, unwound)
        must(range_table_add(file->arena, &file->bounds, range->start, range->end, 0));
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    if (go_table_of(file->module))
        add_go_bounds(file);
    for (size_t i = 0; i < symbols.count && !go_table_of(file->module); i++) {
        struct symbol symbol = elf_symbol_at(&symbols, i);
        if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF &&
            !range_table_find(unwound, symbol.address, NULL))
            must(range_table_add(file->arena, &file->bounds, symbol.address,
                                 symbol.address + symbol.size, 0));
    }
    must(range_table_seal(&file->bounds));
    return &file->bounds;
}

struct site_function *code_function_at(struct code_file *file, uint64_t offset)
{
    const struct range *range = range_table_find(code_function_bounds(file), offset, NULL);
    struct site_function *function = range ? map_get(&file->functions, range->start) : NULL;
    const struct elf_segment *segment = elf_load_segment_at(file->module->file, offset);
    if (function || !range || !segment || !(segment->flags & PF_X) ||
        is_in_plt(file->module->file, offset))
        return function;
    function = must(arena_new(file->arena, struct site_function));
    *function = (struct site_function){
        .file = file,
        .start = range->start,
        .end = range->end,
        .entry = {.function = function, .offset = range->start, .does = SITE_ENTRY},
    };
    must(map_put(file->arena, &file->functions, range->start, function));
    return function;
}

static const char *symbol_at(struct code_file *file, uint64_t offset)
{
    struct go_function function;
    struct symbol symbol;
    if (go_function_at(file->module, offset, &function))
        return function.name;
    return module_symbol_at(file->module, offset, &symbol) ? symbol.name : NULL;
}

const char *code_function_symbol(const struct site_function *function)
{
    return symbol_at(function->file, function->start);
}

static const char *import_in_slot(struct code_file *file, uint64_t slot)
{
    const struct elf *elf = file->module->file;
    for (size_t i = 0; !file->has_imports && elf->word_size == 8 && i < elf->section_count; i++) {
        if (elf->sections[i].type != SHT_RELA)
            continue;
        struct elf_symbols symbols = elf_symbols_of(elf, SHT_DYNSYM);
        for (struct cursor c = cursor_over(elf_section_bytes(elf, &elf->sections[i]));
             cursor_left(&c);) {
            uint64_t address = cursor_u64(&c), info = cursor_u64(&c), type = ELF64_R_TYPE(info);
            cursor_u64(&c);
            if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) &&
                ELF64_R_SYM(info) < symbols.count)
                must(map_put(file->arena, &file->imports, address,
                             (void *)elf_symbol_at(&symbols, ELF64_R_SYM(info)).name));
        }
    }
    file->has_imports = true;
    return map_get(&file->imports, slot);
}

static bool is_absolute(const struct access *access)
{
    return access->base == NO_REGISTER && access->index == NO_REGISTER;
}

static const char *import_through(struct code_file *file, const struct instruction *in)
{
    return in->access_count && is_absolute(&in->accesses[0])
               ? import_in_slot(file, in->accesses[0].displacement)
               : NULL;
}

static void name_callee(struct code_file *file, const struct instruction *call,
                        struct code_site *site)
{
    const struct elf *elf = file->module->file;
    if (call->target && !is_in_plt(elf, call->target)) {
        site->target = call->target;
        site->callee = symbol_at(file, call->target);
        return;
    }
    struct instruction in = *call;
    uint64_t at = call->target;
    for (int i = 0; at && i < 2; i++, at += in.length) // the stub's jump may follow a landing mark
        if (!instruction_decode(file->arch, elf_bytes_at(elf, at), at, &in) || in.does == DOES_JUMP)
            break;
    site->callee = import_through(file, &in);
}

static bool is_constant(struct code_file *file, const struct access *access)
{
    const struct elf_segment *segment =
        elf_load_segment_at(file->module->file, access->displacement);
    return is_absolute(access) &&
           (!segment || !(segment->flags & PF_W) || import_in_slot(file, access->displacement));
}

// What follows the prefixes that do not change an instruction's nature.
static const uint8_t *opcode_of(const struct arch *arch, const uint8_t *code, size_t length)
{
    const uint8_t *last = code + length - 1;
    while (code < last &&
           (*code == 0x66 || *code == 0x2e || (arch->word_size == 8 && *code >> 4 == 4)))
        code++;
    return code;
}

static bool find_access(struct code_file *file, const struct instruction *in, const uint8_t *opcode,
                        bool has_frame, struct code_site *site)
{
    enum { TWO_BYTES = 0x0f, FIRST_HINT = 0x18, LAST_HINT = 0x1f }; // no-ops and prefetches
    const struct arch *arch = file->arch;
    if (in->access_count == 0 || in->written >> arch->sp & 1 ||
        (opcode[0] == TWO_BYTES && opcode[1] >= FIRST_HINT && opcode[1] <= LAST_HINT))
        return false;
    site->access = in->accesses[0];
    site->does = site->access.writes ? SITE_WRITE : SITE_READ;
    site->is_on_stack =
        site->access.base == arch->sp || (has_frame && site->access.base == arch->fp);
    return !site->access.is_thread_local && !is_constant(file, &site->access);
}

static void add_site(struct site_function *function, uint64_t offset, const struct instruction *in,
                     const uint8_t *code, bool has_frame)
{
    enum { COMPARE_AL = 0x3c, ARITHMETIC = 0x80, ARITHMETIC_WIDE = 0x83, COMPARE = 7 };
    struct code_file *file = function->file;
    struct code_site site = {.function = function, .offset = offset, .length = in->length};
    const uint8_t *opcode = opcode_of(file->arch, code, in->length);
    if (*opcode == COMPARE_AL ||
        ((*opcode == ARITHMETIC || *opcode == ARITHMETIC_WIDE) && (opcode[1] >> 3 & 7) == COMPARE))
        must_push(file->arena, &function->compared_bytes, code[in->length - 1]);
    struct bytes system_call = file->arch->syscalls.call_instruction;
    function->calls_kernel |= bytes_equal((struct bytes){code, in->length}, system_call);
    bool leaves = in->does == DOES_JUMP &&
                  (in->target ? in->target - function->start >= function->end - function->start
                              : import_through(file, in) != NULL);
    if (in->does == DOES_CALL || leaves) {
        site.does = SITE_CALL;
        name_callee(file, in, &site);
    } else if (!find_access(file, in, opcode, has_frame, &site)) {
        return;
    }
    must_push(file->arena, &function->sites, site);
}

struct site_function *code_function_decode(struct site_function *function)
{
    if (!function || function->is_decoded)
        return function;
    function->is_decoded = true;
    SCRATCH_ARENA(scratch);
    const struct arch *arch = function->file->arch;
    uint64_t size = function->end - function->start;
    struct bytes code =
        bytes_clip(elf_bytes_at(function->file->module->file, function->start), 0, size);
    if (code.size != size || size > LARGEST_FUNCTION)
        return function;
    enum { BEGINS = 1, IS_TARGET = 2 };
    uint8_t *marks = must(arena_alloc(&scratch, size));
    bool is_clean = true, has_frame = false;
    struct instruction in;
    for (uint64_t at = 0; at < size; at += in.length) {
        is_clean = instruction_decode(arch, bytes_clip(code, at, size), function->start + at, &in);
        if (!is_clean)
            break;
        marks[at] |= BEGINS;
        if (in.target && in.target - function->start < size)
            marks[in.target - function->start] |= IS_TARGET;
        has_frame |= in.does == DOES_COPY && in.destination == arch->fp && in.source == arch->sp &&
                     function->sites.count == 0;
        add_site(function, function->start + at, &in, code.data + at, has_frame);
    }
    if (!is_clean || memchr(marks, IS_TARGET, size))
        function->sites.count = 0;
    return function;
}

struct code_site *code_site_at(struct code_file *file, uint64_t offset)
{
    struct site_function *function = code_function_decode(code_function_at(file, offset));
    if (function)
        vector_for_each (site, &function->sites)
            if (offset - site->offset < site->length)
                return site;
    return NULL;
}

struct code_site *code_exit_site(struct code_file *file)
{
    bool is_static = !elf_find_segment(file->module->file, PT_INTERP) && file->name.is_in_program;
    uint64_t offset =
        is_static || text_starts_with(file->name.module, "libc.") ||
                text_starts_with(file->name.module, "ld-musl")
            ? module_own_symbol(file->module, is_static ? SHT_SYMTAB : SHT_DYNSYM, "_exit")
            : 0;
    struct site_function *function = offset ? code_function_at(file, offset) : NULL;
    return function && function->start == offset ? &function->entry : NULL;
}

struct watchpoint code_site_word(const struct code_site *site, const struct live_registers *live)
{
    const struct arch *arch = live->arch;
    struct registers registers;
    registers_from_prstatus(arch, (struct bytes){live->words, arch->syscalls.user_regs_size},
                            &registers);
    uint64_t address = 0, size = site->access.size;
    if (site->does == SITE_CALL) {
        address = arch->word_size == 8 ? registers.value[RDI] : live_read_word(live, live_sp(live));
        size = sizeof(int); // as a lock's word is
    } else if (site->does != SITE_ENTRY &&
               access_address(arch, &site->access, &registers, &address)) {
        address += is_absolute(&site->access) ? live_pc(live) - site->offset : 0;
    }
    return address >= NULL_PAGES && address >> 47 == 0 ? watchpoint_within(address, size)
                                                       : (struct watchpoint){0};
}
