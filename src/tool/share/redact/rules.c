// What is known to be safe in each document. A field that is not here is private.
#include "engine/base/text.h"
#include "tool/share/redact/redactor.h"

#define OBJECT(keys, ...)                                                                          \
    {                                                                                              \
        keys, keep_object, NULL, (const struct rule[])                                             \
        {                                                                                          \
            __VA_ARGS__,                                                                           \
            {                                                                                      \
                0                                                                                  \
            }                                                                                      \
        }                                                                                          \
    }
#define KIND_ID(constant, id, title) id " "

static const char version[] = "+([0-9.])";
static const char time_in_utc[] = "+([0-9-])T+([0-9:])Z";
static const char kinds[] = CRASH_KINDS(KIND_ID);
static const char architectures[] = "x86_64 i386 aarch64 x86-64 x86-64-v[2-4]";
static const char stable_id[] = "+([a-z])+(-+([a-z0-9])) undumpable instructions";
static const char runtimes[] = "mono python node jvm dotnet jit";
static const char a_gap[] = "the reason is redacted";

#define HEAD(format)                                                                               \
    {"format", keep_one_of, format}, {"version", keep_number},                                     \
    {                                                                                              \
        "tool_version", keep_like, version                                                         \
    }

static const struct rule advice[] = {
    {"id", keep_like, stable_id},
    {"problem", keep_problem, stable_id},
    {"remedy", keep_remedy},
    {"module_index", keep_number},
    {0},
};

static const struct rule frame[] = {
    {"address", keep_frame_address},
    {"offset", keep_hex},
    {"return_address module_index inlined signal_handler unverified line_uncertain", keep_number},
    {"function merged_with", keep_frame_function},
    {"file", keep_frame_file},
    {"line column", keep_frame_number},
    {"args", keep_frame_arguments},
    {"runtime", keep_name, runtimes},
    {"mode", keep_one_of, "interpreted compiled"},
    {"trust", keep_one_of, "context cfi frame-pointer runtime call-site prologue scan"},
    {0},
};

static const struct rule thread[] = {
    {"id", keep_number},
    {"stop_reason", keep_one_of,
     "outermost unreadable-memory no-unwind-info corrupt-stack frame-limit"},
    {"waits_for", keep_sentence},
    {"frames", keep_object, NULL, frame},
    OBJECT("cycles omitted", {"start length count at", keep_number}),
    {0},
};

static const struct rule block[] = {
    {"size access_size offset distance", keep_number},
    {"access", keep_one_of, "read write free"},
    {"found_at", keep_one_of, "access free reuse exit"},
    OBJECT("allocated freed",
           {"function", keep_name,
            "malloc calloc realloc reallocarray free aligned_alloc memalign posix_memalign valloc"},
           {"thread", keep_number}, {"frames", keep_object, NULL, frame}),
    {0},
};

static const struct rule heap_block[] = {
    {"size", keep_number},
    {"state", keep_one_of, "in-use freed top"},
    OBJECT("pointers", {"expression function", keep_name}, {"offset", keep_number}),
    {0},
};

static const struct rule coverage[] = {
    {"pid guarded blocks guarded_blocks", keep_number},
    {"allocator", keep_name, "malloc"},
    {"method", keep_one_of, "madvise mprotect"},
    {"reason", keep_sentence},
    {0},
};

static const struct rule crash[] = {
    {"signal", keep_like, "SIG+([A-Z0-9])"},
    {"address", keep_fault_address},
    {"kind", keep_one_of, kinds},
    {"frame after_start", keep_number},
    {"summary", keep_crash_summary},
    {"details", keep_sentence},
    {"block", keep_object, NULL, block},
    OBJECT("heap_damage", {"kind", keep_one_of, kinds}, {"uncertain", keep_number},
           {"block neighbour", keep_object, NULL, heap_block}),
    {0},
};

static const struct rule process[] = {
    {"pid", keep_number},
    {"name", keep_program_name},
    {"command", keep_program_command},
    {"arch", keep_like, architectures},
    {"crash", keep_object, NULL, crash},
    {"threads", keep_object, NULL, thread},
    OBJECT("modules", {"path", keep_module_path}, {"base", keep_module_base},
           {"build_id", keep_hex}, {"symbols", keep_one_of, "dwarf symtab dynsym none"}),
    {"incomplete", keep_sentence, a_gap},
    {"advice", keep_object, NULL, advice},
    {"guard", keep_object, NULL, coverage},
    {0},
};

static const struct rule report[] = {
    HEAD("inquest-report"),
    {"time", keep_like, time_in_utc},
    OBJECT("machine", {"os", keep_system_name}, {"kernel", keep_release},
           {"cpu", keep_like, architectures}),
    {"processes", keep_process, NULL, process},
    {"advice", keep_object, NULL, advice},
    {"guard", keep_object, NULL, coverage},
    {0},
};

static const struct rule node[] = {{"node", keep_node}, {"count runs crashes", keep_number}, {0}};

#define NODES                                                                                      \
    {"node only_crashing_node", keep_node},                                                        \
    {                                                                                              \
        "nodes", keep_object, NULL, node                                                           \
    }

// Crashes with one signature, or tries that failed alike.
static const struct rule group[] = {
    {"signature", keep_signature},
    {"result", keep_one_of, "failed timed-out"},
    {"count places", keep_number},
    {"kind", keep_one_of, kinds},
    {"summary", keep_group_summary},
    {"program", keep_group_program},
    {"function", keep_group_function},
    {"first_seen last_seen", keep_like, time_in_utc},
    NODES,
    {"report", keep_example},
    {0},
};

static const struct rule groups[] = {
    HEAD("inquest-groups"),
    {"reports crashes without_crash other_files", keep_number},
    {"groups", keep_group, NULL, group},
    {"incomplete", keep_sentence, "an input could not be read"},
    {0},
};

#define SERIES                                                                                     \
    {"partial seconds resumed_runs", keep_number},                                                 \
        {"stopped_by", keep_one_of, "settled max-runs max-time interrupted error"},                \
    {                                                                                              \
        "warnings", keep_sentence, a_gap                                                           \
    }
#define TALLY                                                                                      \
    {"runs crashes passes failures timeouts overtaken doubtful rate interval", keep_number},       \
        NODES, {"interval_method", keep_one_of, "exact anytime"},                                  \
    {                                                                                              \
        "groups other_groups", keep_group, NULL, group                                             \
    }

static const struct rule repeat[] = {
    HEAD("inquest-repeat"), SERIES, {"command", keep_command}, TALLY, {0}};

static const struct rule side[] = {
    {"command", keep_shell_command},
    {"verdict", keep_one_of, "better worse no-large-difference undecided"},
    OBJECT("pairs",
           {"only_first_crashed only_this_crashed both_crashed neither_crashed discarded doubtful",
            keep_number}),
    TALLY,
    {0},
};

static const struct rule difference[] = {
    {"kind", keep_one_of, "program library environment output"},
    {"name", keep_difference_name},
    {"on_crashing_stack", keep_number},
    OBJECT("sides", {"side", keep_number}, {"path", keep_file_name}, {"build_id", keep_hex},
           {"state", keep_one_of, "inherited set unset"}),
    {0},
};

static const struct rule compare[] = {
    HEAD("inquest-compare"),
    SERIES,
    {"runs", keep_number},
    {"sides", keep_object, NULL, side},
    {"differences", keep_object, NULL, difference},
    {"incomplete", keep_sentence, a_gap},
    {0},
};

static const struct rule reduce[] = {
    HEAD("inquest-reduce"),
    {"end", keep_one_of, "finished max-runs max-time interrupted crash-lost error"},
    {"command", keep_command},
    {"runs seconds bytes_before bytes_after files_before files_after steps_back final_runs "
     "final_crashes interval",
     keep_number},
    OBJECT("progress", {"runs bytes", keep_number}),
    {"interval_method", keep_one_of, "exact anytime"},
    {"signature signatures", keep_signature},
    OBJECT("other_crashes", {"signature", keep_signature}),
    {"advice", keep_object, NULL, advice},
    NODES,
    {"report", keep_example},
    {0},
};

static const char verdicts[] = "runs fails unsure";
static const char extensions[] = "+([A-Za-z0-9_.-])";

static const struct rule machine_needs[] = {
    {"name", keep_sentence, "the target"},
    {"arch level", keep_like, architectures},
    {"extensions optional_extensions", keep_like, extensions},
    {"glibc kernel", keep_release},
    {"versions", keep_like, "@(GLIBCXX|CXXABI|GCC)_+([0-9.])"},
    {"interpreter libraries", keep_file_name},
    {0},
};

static const struct rule problem[] = {
    {"id", keep_like, stable_id},          {"verdict", keep_one_of, verdicts},
    {"file culprit", keep_file_name},      {"inferred", keep_number},
    {"detail remedy", keep_sentence},      {"symbols", keep_name},
    {"extensions", keep_like, extensions}, {0},
};

static const struct rule check[] = {
    HEAD("inquest-check"),
    {"target", keep_object, NULL, machine_needs},
    OBJECT("files", {"path", keep_file_name},
           {"kind", keep_one_of, "program library object archive link"},
           {"verdict", keep_one_of, verdicts}, {"problems", keep_object, NULL, problem},
           {"needs", keep_object, NULL, machine_needs}),
    {"unreadable", keep_sentence, "an input could not be read"},
    {0},
};

const struct rule *rule_for_format(const char *format)
{
    static const struct rule documents[] = {
        {"inquest-report", .shape = report}, {"inquest-groups", .shape = groups},
        {"inquest-repeat", .shape = repeat}, {"inquest-compare", .shape = compare},
        {"inquest-reduce", .shape = reduce}, {"inquest-check", .shape = check},
    };
    for (size_t i = 0; i < COUNT(documents); i++)
        if (text_equal(format, documents[i].keys))
            return &documents[i];
    return NULL;
}
