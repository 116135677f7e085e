#include "tool/commands/show/sources.h"

#include "engine/base/text.h"
#include "tool/explain/explain.h"
#include "tool/format/json_dom.h"
#include "tool/format/load.h"

static void copy_member(json_t *to, const json_t *from, const char *key)
{
    dom_set(to, key, json_incref(json_object_get(from, key)));
}

// Only what changes is written back, since the tree may hold fields that this version lacks.
static void add_to_process(json_t *saved, text_list folders)
{
    SCRATCH_ARENA(scratch);
    struct report_process *process = fields_load(&scratch, &report_process_shape, saved);
    size_t advice_count = process->advice.count;
    explain_saved_source(&scratch, process, NULL, folders);
    json_t *made = dom_from(&report_process_shape, process),
           *crash = json_object_get(saved, "crash");
    copy_member(saved, made, "excerpts");
    if (process->advice.count != advice_count)
        copy_member(saved, made, "advice");
    if (json_is_object(crash))
        copy_member(crash, json_object_get(made, "crash"), "source");
    json_decref(made);
}

void sources_add(json_t *document, text_list folders)
{
    if (text_equal(field_string(document, "format"), "inquest-report")) {
        for (struct elements each = field_elements(document, "processes"); elements_next(&each);)
            if (json_is_object(each.value))
                add_to_process((json_t *)each.value, folders);
        return;
    }
    for (struct members each = {document}; members_next(&each);)
        sources_add((json_t *)each.value, folders);
    for (struct elements each = {document}; elements_next(&each);)
        sources_add((json_t *)each.value, folders);
}
