#include "engine/base/text.h"
#include "engine/report/render.h"
#include "tool/format/load.h"
#include "unit.h"

// Every field that a report can have, with apostrophes for quotes.
static const char whole_report[] =
    "{'format': 'inquest-report', 'version': 1, 'tool_version': '0.1.0', 'time': 'now',"
    " 'machine': {'os': 'Debian', 'kernel': '6.1', 'cpu': 'x86-64-v3'},"
    " 'advice': [{'id': 'a', 'problem': 'p'}],"
    " 'guard': [{'pid': 8, 'name': 'ld', 'allocator': 'malloc', 'guarded': false, 'reason': 'r'}],"
    " 'processes': [{'pid': 7, 'name': 'cc', 'started_by': 'make', 'command': ['cc', ''],"
    "  'arch': 'x86_64', 'incomplete': ['gap'],"
    "  'guard': [{'pid': 7, 'name': 'cc', 'allocator': 'malloc', 'guarded': true,"
    "   'method': 'madvise', 'blocks': 9, 'guarded_blocks': 2, 'reason': 'r'}],"
    "  'crash': {'signal': 'SIGSEGV', 'address': '0x0', 'kind': 'stack-overflow', 'frame': 1,"
    "   'block': {'address': '0x8', 'size': 0, 'access': 'read', 'access_size': 2, 'offset': -2,"
    "    'distance': 2, 'found_at': 'access', 'freed': {'frames': []},"
    "    'allocated': {'function': 'calloc', 'thread': 8, 'frames': [{'address': '0x1',"
    "     'return_address': true, 'module_index': 0, 'offset': '0x9', 'inlined': false,"
    "     'trust': 'cfi'}]}},"
    "   'heap_damage': [{'kind': 'heap-overflow', 'uncertain': true, 'freed': '0x30',"
    "    'address': '0x28', 'bytes': '41', 'block': {'size': 8, 'pointers': []},"
    "    'neighbour': {'address': '0x10', 'size': 24, 'state': 'freed',"
    "     'pointers': [{'expression': 'c->id', 'function': 'f', 'offset': 8}]}}],"
    "   'after_start': true,"
    "   'summary': 's', 'details': ['d'], 'instruction': 'call', 'signature': '1:2',"
    "   'signature_basis': 'names', 'source': {'frame': 1, 'lines': [{'line': 3, 'text': 't'}]}},"
    "  'threads': [{'id': 7, 'name': 'main', 'stop_reason': 'frame-limit', 'waits_for': 'lock',"
    "   'frames': [{'address': '0x1', 'return_address': false, 'inlined': false,"
    "     'signal_handler': true, 'runtime': 'mono', 'trust': 'runtime'},"
    "    {'address': '0xffffffffffffffff', 'return_address': true, 'module_index': 0,"
    "     'offset': '0x9', 'function': 'f', 'merged_with': 'g', 'file': 'f.c', 'line': 3,"
    "     'column': 4, 'inlined': true, 'trust': 'cfi', 'args': [{'name': 'gone'}],"
    "     'locals': [{'name': 'x', 'value': '1', 'uncertain': true}]}],"
    "   'cycles': [{'start': 1, 'length': 1, 'count': 50}], 'omitted': {'at': 2, 'count': 9},"
    "   'registers': [{'name': 'rip', 'value': '0x1'}]}, {'id': 8, 'frames': [], 'cycles': []}],"
    "  'modules': [{'path': '/cc', 'base': '0x10', 'build_id': 'ab', 'symbols': 'dwarf'}],"
    "  'mappings': [{'start': '0x10', 'end': '0x20', 'offset': '0x0', 'access': 'r', 'path': '/'}],"
    "  'advice': [{'id': 'b', 'problem': 'p', 'remedy': 'r', 'module_index': 0}]}]}";

static json_t *parse_whole_report(struct arena *arena)
{
    char *text = arena_strdup(arena, whole_report);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return json_loads(text, 0, NULL);
}

static json_t *write_and_parse(struct arena *arena, const struct report *report)
{
    struct writer out = writer_to_arena(arena);
    fields_put(&(struct json){.out = &out}, NULL, &report_shape, report);
    return json_loads(writer_text(&out), 0, NULL);
}

static void every_field_comes_back(void **state)
{
    SCRATCH_ARENA(arena);
    json_t *saved = parse_whole_report(&arena);
    json_t *again = write_and_parse(&arena, document_load(&arena, &report_shape, saved, NULL));
    assert_true(json_equal(saved, again));
    json_decref(saved);
    json_decref(again);
}

static void use_in_every_way(const json_t *document)
{
    SCRATCH_ARENA(arena);
    struct error err = {0};
    struct report *report = document_load(&arena, &report_shape, document, &err);
    if (!report) {
        assert_non_null(err.cause);
        return;
    }
    struct writer out = writer_to_arena(&arena);
    report_write_text(&out, report, &(struct text_style){0});
    report_write_text(&out, report, &(struct text_style){.all_threads = true, .full = true});
    vector_for_each (process, &report->processes)
        report_sign(&arena, *process);
    json_t *again = write_and_parse(&arena, report);
    assert_non_null(again);
    json_decref(again);
}

static void spoil_each_field(const json_t *document, json_t *value, const json_t *spoilers)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        spoil_each_field(document, json_array_get(value, i), spoilers);
    for (void *field = json_object_iter(value); field;
         field = json_object_iter_next(value, field)) {
        json_t *original = json_incref(json_object_iter_value(field));
        spoil_each_field(document, original, spoilers);
        for (size_t i = 0; i < json_array_size(spoilers); i++) {
            json_object_iter_set(value, field, json_array_get(spoilers, i));
            use_in_every_way(document);
        }
        json_object_iter_set_new(value, field, original);
    }
}

static void any_field_may_be_wrong(void **state)
{
    SCRATCH_ARENA(arena);
    json_t *document = parse_whole_report(&arena);
    json_t *spoilers =
        json_loads("[null, -1, 0, 2, 9223372036854775807, \"\", [], [null, {}], {}]", 0, NULL);
    spoil_each_field(document, document, spoilers);
    json_decref(document);
    json_decref(spoilers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_comes_back),
        cmocka_unit_test(any_field_may_be_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
