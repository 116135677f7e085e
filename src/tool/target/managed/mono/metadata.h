/* metadata.h: the tables and heaps of an assembly or a portable PDB, as ECMA-335 lays them out.
 *
 * Rows count from 1. A cell, string or blob that is not there reads as zero or as empty.
 *
 * Memory: borrows the file's bytes. */
#pragma once

#include "engine/base/cursor.h"

enum metadata_table {
    TABLE_MODULE = 0x00,
    TABLE_TYPE_REF = 0x01,
    TABLE_TYPE_DEF = 0x02,
    TABLE_FIELD = 0x04,
    TABLE_METHOD = 0x06,
    TABLE_PARAM = 0x08,
    TABLE_MEMBER_REF = 0x0a,
    TABLE_CONSTANT = 0x0b,
    TABLE_CLASS_LAYOUT = 0x0f,
    TABLE_EVENT = 0x14,
    TABLE_PROPERTY = 0x17,
    TABLE_MODULE_REF = 0x1a,
    TABLE_TYPE_SPEC = 0x1b,
    TABLE_ASSEMBLY_REF = 0x23,
    TABLE_NESTED_CLASS = 0x29,
    TABLE_GENERIC_PARAM = 0x2a,
    TABLE_METHOD_SPEC = 0x2b,
    TABLE_DOCUMENT = 0x30,
    TABLE_METHOD_DEBUG = 0x31,
    TABLE_COUNT = 64,
};

// A table's number, times 16, plus the column's.
enum metadata_column {
    MODULE_MVID = 0x002,
    TYPE_REF_SCOPE = 0x010,
    TYPE_REF_NAME,
    TYPE_REF_NAMESPACE,
    TYPE_DEF_FLAGS = 0x020,
    TYPE_DEF_NAME,
    TYPE_DEF_NAMESPACE,
    TYPE_DEF_EXTENDS,
    TYPE_DEF_FIELDS,
    TYPE_DEF_METHODS,
    FIELD_FLAGS = 0x040,
    FIELD_NAME,
    FIELD_SIGNATURE,
    METHOD_NAME = 0x063,
    METHOD_SIGNATURE,
    METHOD_PARAMS,
    PARAM_SEQUENCE = 0x081,
    PARAM_NAME,
    MEMBER_REF_CLASS = 0x0a0,
    MEMBER_REF_NAME,
    MEMBER_REF_SIGNATURE,
    CONSTANT_PARENT = 0x0b1,
    CONSTANT_VALUE,
    CLASS_LAYOUT_PACKING = 0x0f0,
    CLASS_LAYOUT_SIZE,
    CLASS_LAYOUT_PARENT,
    FIELD_LAYOUT_OFFSET = 0x100,
    FIELD_LAYOUT_FIELD,
    TYPE_SPEC_SIGNATURE = 0x1b0,
    ASSEMBLY_REF_NAME = 0x236,
    NESTED_CLASS_INNER = 0x290,
    NESTED_CLASS_OUTER,
    METHOD_SPEC_METHOD = 0x2b0,
    METHOD_SPEC_INSTANCE,
    DOCUMENT_NAME = 0x300,
    METHOD_DEBUG_DOCUMENT = 0x310,
    METHOD_DEBUG_POINTS,
};

enum { MAX_COLUMNS = 9, GUID_SIZE = 16 };

struct metadata {
    struct bytes strings, blobs, guids;
    struct bytes pdb_id;     // a PDB's own, or that of the PDB which an assembly was built with
    struct bytes packed_pdb; // that an assembly holds itself; or empty
    struct metadata_rows {
        const uint8_t *data;
        uint32_t count;
        uint8_t size, offsets[MAX_COLUMNS + 1];
    } tables[TABLE_COUNT];
};

struct row_range {
    uint32_t first, end;
};

// Takes a PE file, or the bare metadata that a portable PDB is.
bool metadata_parse(struct bytes file, struct metadata *out);

uint32_t metadata_cell(const struct metadata *md, enum metadata_column column, uint32_t row);
const char *metadata_string(const struct metadata *md, enum metadata_column column, uint32_t row);
struct cursor metadata_blob(const struct metadata *md, enum metadata_column column, uint32_t row);
struct cursor metadata_blob_at(const struct metadata *md, uint32_t offset);

// In a sorted column, the last row whose cell is at most `value`, or is just that. 0 if none is.
uint32_t metadata_row_up_to(const struct metadata *md, enum metadata_column column, uint32_t value);
uint32_t metadata_row_with(const struct metadata *md, enum metadata_column column, uint32_t value);

// The rows of another table that a row owns: they run until those of the next row.
struct row_range metadata_owned(const struct metadata *md, enum metadata_column column,
                                uint32_t row, enum metadata_table owned);

// Differs between any two builds of an assembly.
struct bytes metadata_mvid(const struct metadata *md);

// A compressed integer, or the five-byte form that Mono's AOT compiler adds.
uint32_t cursor_packed(struct cursor *c);

static inline uint32_t token_row(uint32_t token)
{
    return token & 0xffffff;
}
