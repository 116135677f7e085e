/* extremes FILE      (link with -ldw)
 * Prints "MEASURE VALUE" for the greatest of each thing in a file's DWARF that Inquest limits.
 * It reads through elfutils, so that Inquest's own limits cannot hide anything. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum measure {
    SCOPES,
    NESTING,
    INHERITANCE,
    TYPE_STEPS,
    ATTRIBUTES,
    PARAMETERS,
    OPERATIONS,
    NAME,
    MEASURES
};
static size_t most[MEASURES];

static void note(enum measure measure, size_t value)
{
    most[measure] = value > most[measure] ? value : most[measure];
}

static int note_attribute(Dwarf_Attribute *attribute, void *count)
{
    unsigned name = dwarf_whatattr(attribute);
    const char *text =
        name == DW_AT_name || name == DW_AT_linkage_name ? dwarf_formstring(attribute) : NULL;
    note(NAME, text ? strlen(text) : 0);
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t length;
    if (name == DW_AT_location || name == DW_AT_call_value)
        for (ptrdiff_t at = 0; (at = dwarf_getlocations(attribute, at, &base, &start, &end,
                                                        &operations, &length)) > 0;)
            note(OPERATIONS, length);
    ++*(size_t *)count;
    return DWARF_CB_OK;
}

static int follow(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_attr(die, name, &attribute) && dwarf_formref_die(&attribute, die);
}

static int is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

static void visit_children(Dwarf_Die *parent, size_t nesting, size_t scopes)
{
    Dwarf_Die die;
    size_t parameters = 0;
    for (int ended = dwarf_child(parent, &die); !ended; ended = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        size_t attributes = 0, links = 0, steps = 0;
        dwarf_getattrs(&die, note_attribute, &attributes, 0);
        note(ATTRIBUTES, attributes);
        for (Dwarf_Die at = die;
             follow(&at, DW_AT_abstract_origin) || follow(&at, DW_AT_specification);)
            note(INHERITANCE, ++links);
        for (Dwarf_Die at = die; is_alias(dwarf_tag(&at)) && follow(&at, DW_AT_type);)
            note(TYPE_STEPS, ++steps);
        note(PARAMETERS, parameters += tag == DW_TAG_formal_parameter);
        note(NESTING, tag == DW_TAG_subprogram ? nesting : 0);
        int is_scope = tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
        size_t inner = tag == DW_TAG_subprogram ? 1 : scopes + is_scope;
        note(SCOPES, inner);
        visit_children(&die, nesting + 1, inner);
    }
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"scopes",     "nesting",    "inheritance", "type-steps",
                                        "attributes", "parameters", "operations",  "name"};
    Dwarf *dwarf = argc == 2 ? dwarf_begin(open(argv[1], O_RDONLY), DWARF_C_READ) : NULL;
    if (!dwarf)
        return fputs("usage: extremes FILE-WITH-DWARF\n", stderr), 2;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        visit_children(&root, 0, 0);
    for (int i = 0; i < MEASURES; i++)
        printf("%s %zu\n", names[i], most[i]);
    return 0;
}
