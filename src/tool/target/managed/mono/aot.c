#include "tool/target/managed/mono/aot.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <strings.h>

enum { FIRST_VERSION = 137, LAST_VERSION = 172 }; // those of Mono 4.8 and 6.12
enum { VERSION_6_14 = 180 }; // which has two more counts; those between are untried
enum { POINTER_LIMIT = 48, METHOD_TABLE_POINTER = 7, CALL_SIZE = 5 };

// mono_aot_file_info: a version, pointers, then counts. Versions add pointers in the middle.
struct file_info {
    struct module *module;
    uint32_t version, method_count;
    uint64_t pointers[POINTER_LIMIT];
    size_t pointer_count;
};

static struct file_info read_file_info(const struct mono *mono, struct module *module)
{
    uint64_t at = module_own_symbol(module, SHT_DYNSYM, "mono_aot_file_info");
    struct file_info info = {module, mono_uint(mono, at, 4)};
    for (at += 8; info.pointer_count < POINTER_LIMIT; at += mono->word) {
        uint64_t pointer = mono_word(mono, at);
        if (pointer && (pointer < module->start || pointer > module->end))
            break;
        info.pointers[info.pointer_count++] = pointer;
    }
    info.method_count = mono_uint(mono, at + (info.version == VERSION_6_14 ? 20 : 12), 4);
    return info;
}

static struct bytes table_at(const struct file_info *info, size_t index)
{
    if (index >= info->pointer_count || !info->pointers[index])
        return (struct bytes){0};
    return elf_bytes_at(info->module->file, info->pointers[index] - info->module->bias);
}

static bool is_made_from(const struct file_info *info, const struct assembly *assembly)
{
    for (size_t i = 0; i < info->pointer_count; i++) {
        const char *text = bytes_string(bytes_clip(table_at(info, i), 0, GUID_TEXT_SIZE), 0);
        if (text && strcasecmp(text, assembly->guid) == 0)
            return true;
    }
    return false;
}

// The table is a call to each method, or to the table itself for one that was not compiled.
static bool list_methods(struct mono *mono, const struct file_info *info, struct aot_image *image)
{
    enum { CALL = 0xe8 };
    uint64_t table = info->pointers[METHOD_TABLE_POINTER];
    struct cursor c = cursor_over(table_at(info, METHOD_TABLE_POINTER));
    for (uint64_t i = 0; i < info->method_count; i++) {
        if (cursor_u8(&c) != CALL)
            return false;
        uint64_t start = table + (i + 1) * CALL_SIZE + (uint64_t)cursor_int(&c, 4);
        if (start != table)
            must_push(mono->arena, &image->methods, (struct aot_method){start, i});
    }
    return must(sort_by_key(image->methods.items, image->methods.count, sizeof(struct aot_method)));
}

// Returns NULL, or why they cannot be read.
static const struct message *read_tables(struct mono *mono, struct module *module,
                                         struct aot_image *image)
{
    if (!module_file(module) || module->file_state != FILE_FOUND)
        return PHRASE("aot-file-missing", "its file is missing or another build");
    struct file_info info = read_file_info(mono, module);
    if (info.version < FIRST_VERSION ||
        (info.version > LAST_VERSION && info.version != VERSION_6_14))
        return MESSAGE(mono->arena, "aot-version",
                       "its AOT format, version {version:number}, is unknown", info.version);
    if (!image->assembly || !is_made_from(&info, image->assembly))
        return PHRASE("aot-other-assembly",
                      "it was not compiled from the assembly that was loaded");
    size_t blob = METHOD_TABLE_POINTER + 1;
    while (blob < info.pointer_count && !info.pointers[blob])
        blob++;
    image->version = info.version;
    image->blob = table_at(&info, blob);
    image->record_offsets = table_at(&info, blob + 4);
    image->extra_methods = table_at(&info, blob + 5);
    image->references = table_at(&info, blob + 9);
    image->unwind_programs = table_at(&info, info.pointer_count - 4);
    if (info.pointers[2]) // LLVM's frame rules
        return PHRASE("aot-by-llvm", "it was compiled with LLVM");
    return list_methods(mono, &info, image)
               ? NULL
               : PHRASE("aot-methods-damaged", "its table of methods is damaged");
}

static struct aot_image *image_for(struct mono *mono, struct module *module, uint64_t mono_image)
{
    struct aot_image *image = map_get(&mono->aot_images, mono_image);
    if (image)
        return image;
    image = must(arena_new(mono->arena, struct aot_image));
    must(map_put(mono->arena, &mono->aot_images, mono_image, image));
    image->assembly = assembly_of(mono, mono_image);
    const struct message *problem = read_tables(mono, module, image);
    if (problem) {
        image->methods.count = 0;
        SPACE_NOTE(mono->space, "aot-not-read",
                   "only its own symbols can name the frames in {file}: {problem:message}",
                   path_base_name(module->path), problem);
    }
    return image;
}

// Offsets are stored in groups, as differences.
static struct cursor method_record(const struct aot_image *image, uint32_t index)
{
    struct cursor c = cursor_over(image->record_offsets);
    uint32_t count = cursor_u32(&c), group_size = cursor_u32(&c), group_count = cursor_u32(&c);
    uint32_t width = cursor_u32(&c), offset = 0;
    struct bytes groups = cursor_bytes(&c, (uint64_t)group_count * width);
    if (index >= count || !group_size)
        return cursor_over((struct bytes){0});
    struct cursor group = cursor_at(groups, (uint64_t)(index / group_size) * width);
    cursor_take(&c, cursor_uint(&group, width));
    for (uint32_t i = 0; i <= index % group_size && !c.failed; i++)
        offset += cursor_packed(&c);
    return cursor_at(image->blob, c.failed || group.failed ? UINT64_MAX : offset);
}

static void skip_values(struct cursor *c, uint64_t count)
{
    while (count-- && !c->failed)
        cursor_packed(c);
}

static void skip_clause(struct cursor *c)
{
    enum { CATCH, FILTER, FINALLY };
    uint32_t kind = cursor_packed(c);
    skip_values(c, kind != CATCH);
    uint32_t class_size = cursor_packed(c);
    cursor_take(c, kind == FILTER || kind == FINALLY ? 0 : class_size);
    skip_values(c, 3);
}

// Says where shared code keeps its instance's context.
static void skip_generic_part(struct cursor *c)
{
    uint32_t places = cursor_packed(c);
    for (uint32_t i = 0; i < places && !c->failed; i++) {
        bool in_register = cursor_packed(c);
        skip_values(c, 2 + !in_register + (i > 0));
    }
    skip_values(c, places ? 0 : 3);
    cursor_take(c, cursor_packed(c));
    skip_values(c, 1);
}

static void read_record(const struct aot_image *image, struct code *code)
{
    enum { GENERIC = 1, CLAUSES = 4, POINTS = 8, HOLES = 32, EPILOGUE = 128 };
    struct cursor c = method_record(image, code->index);
    uint32_t flags = cursor_packed(&c);
    struct cursor program = cursor_at(image->unwind_programs, cursor_packed(&c));
    if (!c.failed)
        code->unwind = cursor_bytes(&program, cursor_packed(&program));
    uint64_t holes = flags & HOLES ? cursor_packed(&c) : 0;
    uint64_t size = flags & EPILOGUE ? cursor_packed(&c) : 0;
    for (uint32_t left = flags & CLAUSES ? cursor_packed(&c) : 0; left && !c.failed; left--)
        skip_clause(&c);
    skip_values(&c, 3 * holes);
    if (flags & EPILOGUE) {
        skip_values(&c, 1);
        uint64_t epilogue_size = cursor_packed(&c);
        code->epilogue = c.failed ? 0 : size - epilogue_size;
    }
    if (flags & GENERIC)
        skip_generic_part(&c);
    if (flags & POINTS) {
        code->points.have_successors = cursor_uleb(&c);
        code->points.bytes = cursor_bytes(&c, cursor_uleb(&c));
    }
}

bool aot_find(struct mono *mono, uint64_t address, struct code *out)
{
    struct module *module = space_module_at(mono->space, address);
    uint64_t entry = module ? mono_table_find(mono, mono->aot_table, address) : 0;
    if (!entry)
        return false;
    struct aot_image *image = image_for(mono, module, mono_word(mono, entry));
    size_t count = count_keys_up_to(image->methods.items, image->methods.count,
                                    sizeof(struct aot_method), address);
    *out = (struct code){
        .aot_module = module,
        .info = mono_table_find(mono, mono->jit_tables.items[0], address),
    };
    if (count) {
        out->image = image;
        out->start = image->methods.items[count - 1].start;
        out->index = image->methods.items[count - 1].index;
        read_record(image, out);
    }
    return true;
}
