// Every table of an assembly, and every method of an .mdb or a portable PDB. A stack reads few.
#include "tool/target/managed/mono/metadata.h"
#include "fuzz/files.h"
#include "fuzz/target.h"
#include "tool/target/managed/mono/assembly.h"
#include "tool/target/managed/mono/lines.h"
#include "tool/target/managed/mono/signature.h"
#include "tool/target/managed/mono/value.h"

enum { ROW_LIMIT = 24 };

static size_t read_nothing(struct memory *self, uint64_t address, void *out, size_t size)
{
    return 0;
}

static void use_type(struct mono *mono, const struct type *type)
{
    if (!type)
        return;
    struct writer name = writer_to_arena(mono->arena);
    type_write(&name, type);
    type_budget_renew(mono);
    if (shape_of(mono, type).kind != SHAPE_UNKNOWN)
        use_text(managed_value_text(mono, type, 1));
}

static bool use_method(struct mono *mono, struct assembly *assembly, uint32_t token)
{
    struct method method;
    struct signature signature;
    type_budget_renew(mono);
    if (!declared_method(mono, assembly, token, &method))
        return false;
    use_text(method_full_name(mono->arena, &method));
    if (!method.assembly || !method.row || !signature_of(mono, &method, &signature))
        return false;
    use_type(mono, signature.result);
    for (unsigned i = 0; i < signature.parameters.count; i++) {
        use_text(parameter_name(&method, i + 1));
        use_type(mono, signature.parameters.items[i]);
    }
    return true;
}

static bool use_assembly(struct arena *arena, struct assembly *assembly)
{
    static const enum metadata_table method_tables[] = {TABLE_METHOD, TABLE_MEMBER_REF,
                                                        TABLE_METHOD_SPEC};
    static const enum metadata_table type_tables[] = {TABLE_TYPE_DEF, TABLE_TYPE_REF,
                                                      TABLE_TYPE_SPEC};
    struct space space = {.memory.read = read_nothing, .arena = arena, .arch = &arch_x86_64};
    struct mono mono = {.space = &space, .arena = arena, .word = 8};
    const struct metadata_rows *tables = assembly->metadata.tables;
    bool has_method = false;
    for (size_t i = 0; i < COUNT(method_tables); i++) {
        for (uint32_t row = 0; row <= min_u64(tables[method_tables[i]].count + 1, ROW_LIMIT); row++)
            has_method |= use_method(&mono, assembly, method_tables[i] << 24 | row);
        for (uint32_t row = 0; row <= min_u64(tables[type_tables[i]].count + 1, ROW_LIMIT); row++) {
            type_budget_renew(&mono);
            use_type(&mono, declared_type(&mono, assembly, type_tables[i] << 24 | row));
        }
    }
    return has_method;
}

static bool use_lines(struct arena *arena, struct bytes file)
{
    struct metadata pdb;
    bool is_pdb = metadata_parse(file, &pdb) && pdb.pdb_id.size, has_line = false;
    if (!is_pdb && !mdb_mvid(file).size)
        return false;
    for (uint32_t row = 0; row < ROW_LIMIT; row++) {
        uint32_t offset = row % 3 ? row : UINT16_MAX;
        struct source_line line = is_pdb ? pdb_find_line(arena, &pdb, row, offset)
                                         : mdb_find_line(arena, file, row, offset);
        use_text(line.file);
        has_line |= line.line;
    }
    return has_line;
}

bool fuzz_metadata(const struct input *input, const char *subject)
{
    struct assembly assembly = {.path = subject, .bytes = files_bytes(subject)};
    if (use_lines(input->arena, assembly.bytes))
        return true;
    if (!metadata_parse(assembly.bytes, &assembly.metadata))
        return false;
    use_bytes(metadata_mvid(&assembly.metadata));
    use_lines(input->arena, pdb_unpack(input->arena, assembly.metadata.packed_pdb));
    return use_assembly(input->arena, &assembly);
}
