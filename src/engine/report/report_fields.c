// The report's fields: its JSON, what redaction keeps of it, and its schema.
#include "engine/report/report_fields.h"

#define X(constant, id, title) id,
const char *const crash_kind_ids[] = {CRASH_KINDS(X) NULL};
#undef X

// clang-format off
#define R struct report_value
static const struct shape value = SHAPE("value", R,
    {"name", AT(R, name), .presence = REQUIRED, .privacy = KEEP_MATCHING, .patterns = "*"},
    {"value", AT(R, value), .about = "Left out if optimised away or redacted"},
    {"uncertain", AT(R, uncertain)},
    {"children", OBJECTS(R, children, value), .privacy = PRIVATE,
     .about = "The members or elements of a long value"});
#undef R

#define R struct report_printed
static const struct shape printed = SHAPE("printed", R,
    {"expression", AT(R, expression), .presence = REQUIRED, .privacy = KEEP_EXPRESSION},
    {"value", AT(R, value.value)},
    {"type", AT(R, type), .privacy = KEEP_NAME},
    {"error", AT(R, error)},
    {"uncertain", AT(R, value.uncertain)},
    {"size", AT(R, size), HAS(R, has_size), .privacy = PRIVATE, .about = "Of a container"},
    {"frame", AT(R, frame), HAS(R, has_frame),
     .about = "The number of the frame whose variable it used"},
    {"function", AT(R, function), .privacy = KEEP_NAME},
    {"children", OBJECTS(R, value.children, value), .privacy = PRIVATE});
#undef R

static bool is_in_module(const void *frame)
{
    return ((const struct report_frame *)frame)->module_index != NO_MODULE;
}

#define R struct report_frame
static const struct shape frame = SHAPE("frame", R,
    {"address", AS(R, address, FIELD_ADDRESS), HAS(R, has_address), .privacy = KEEP_FRAME_ADDRESS},
    {"return_address", AT(R, return_address), .presence = REQUIRED},
    {"module_index", AS(R, module_index, FIELD_INDEX)},
    {"offset", AS(R, offset, FIELD_ADDRESS), .when = is_in_module, .privacy = KEEP_HEX},
    {"function", AT(R, function), .privacy = KEEP_FRAME_FUNCTION},
    {"label", AT(R, label), .privacy = KEEP_FRAME_FUNCTION,
     .about = "For people: where a lambda is, or a Rust method's type, if function does not say"},
    {"merged_with", AT(R, merged_with), .privacy = KEEP_FRAME_FUNCTION},
    {"runtime", AT(R, runtime), .privacy = KEEP_NAME, .patterns = "mono python node jvm dotnet jit kernel"},
    {"mode", AT(R, mode), CHOICES("interpreted", "compiled")},
    {"file", AT(R, file), .privacy = KEEP_FRAME_FILE},
    {"line", AT(R, line), .privacy = KEEP_FRAME_DETAIL},
    {"column", AT(R, column), .privacy = KEEP_FRAME_DETAIL},
    {"inlined", AT(R, inlined), .presence = REQUIRED},
    {"signal_handler", AT(R, signal_handler)},
    {"unverified", AT(R, unverified),
     .about = "Its names come from a file that may be another build's or process's"},
    {"line_uncertain", AT(R, line_uncertain), .about = "The line may be that of a statement nearby"},
    {"trust", AT(R, trust), // in the order of enum trust
     CHOICES("context", "cfi", "frame-pointer", "runtime", "call-site", "prologue", "scan")},
    {"args", OBJECTS(R, args, value), .privacy = KEEP_FRAME_DETAIL},
    {"locals", OBJECTS(R, locals, value), .privacy = PRIVATE});
#undef R

#define R struct report_cycle
static const struct shape cycle = SHAPE(NULL, R,
    {"start", AT(R, start), .presence = REQUIRED},
    {"length", AT(R, length), .presence = REQUIRED},
    {"count", AT(R, count), .presence = REQUIRED});
#undef R

static bool has_state(const void *thread)
{
    return ((const struct report_thread *)thread)->state != THREAD_UNKNOWN;
}

static bool has_wait(const void *thread)
{
    return ((const struct report_thread *)thread)->wait_kind != WAIT_NONE;
}

static bool omits_frames(const void *thread)
{
    return ((const struct report_thread *)thread)->omitted_count > 0;
}

#define R struct report_thread
const struct shape report_thread_shape = SHAPE("thread", R,
    {"id", AT(R, id), .presence = REQUIRED},
    {"name", AT(R, name)},
    {"stop_reason", AT(R, stop_reason),
     CHOICES("outermost", "unreadable-memory", "no-unwind-info", "corrupt-stack", "frame-limit")},
    {"state", AT(R, state), .when = has_state, CHOICES("unknown", "running", "sleeping", "blocked")},
    {"cpu_percent", AT(R, cpu_percent), .about = "Of one processor, if it was seen never to sleep"},
    {"waits_for", AT(R, waits_for)},
    {"wait_kind", AT(R, wait_kind), .when = has_wait, // in the order of enum wait_kind
     CHOICES("none", "mutex", "rwlock", "once", "gil", "file-lock", "thread", "process", "condition",
             "descriptor")},
    {"frames", OBJECTS(R, frames, frame), .presence = REQUIRED,
     .about = "Innermost first; each inlined call is one"},
    {"cycles", OBJECTS(R, cycles, cycle), .presence = REQUIRED,
     .about = "Recursion, of which frames holds one turn"},
    {"omitted", GROUP({"at", AT(R, omitted_at), .presence = REQUIRED},
                      {"count", AT(R, omitted_count), .presence = REQUIRED}), .when = omits_frames},
    {"registers", OBJECTS(R, registers, value), .privacy = PRIVATE});
#undef R

#define R struct report_heap_call
static const struct shape heap_call = SHAPE("heap_call", R,
    {"function", AT(R, function), .privacy = KEEP_NAME,
     .patterns = "malloc calloc realloc?(array) free aligned_alloc ?(posix_)memalign valloc"},
    {"thread", AT(R, thread.id)},
    {"frames", OBJECTS(R, thread.frames, frame), .presence = REQUIRED});
#undef R

#define R struct report_block
const struct shape report_block_shape = SHAPE("guarded_block", R,
    {"address", AS(R, address, FIELD_ADDRESS), .is_listed = true},
    {"size", AT(R, size), HAS(R, has_size), .is_listed = true},
    {"access", AT(R, access), CHOICES("read", "write", "free"), .is_listed = true},
    {"access_size", AT(R, access_size), .is_listed = true},
    {"offset", AT(R, offset), .presence = ALWAYS, .is_listed = true},
    {"distance", AT(R, distance), .presence = ALWAYS, .is_listed = true},
    {"found_at", AT(R, found_at), CHOICES("access", "free", "reuse", "exit", "exec"),
     .is_listed = true},
    {"allocated", POINTER(R, allocated, heap_call)},
    {"freed", POINTER(R, freed, heap_call)});
#undef R

static bool is_guarded(const void *heap)
{
    return ((const struct report_coverage *)heap)->method != NULL;
}

#define R struct report_coverage
static const struct shape coverage = SHAPE("coverage", R,
    {"pid", AT(R, pid), .presence = REQUIRED},
    {"name", AT(R, name)},
    {"allocator", AT(R, allocator), .presence = REQUIRED, .privacy = KEEP_NAME,
     .patterns = "malloc"},
    {"guarded", .type = FIELD_PREDICATE, .when = is_guarded, .presence = REQUIRED},
    {"method", AT(R, method), CHOICES("madvise", "mprotect")},
    {"blocks", AT(R, blocks), .when = is_guarded},
    {"guarded_blocks", AT(R, guarded_blocks), .when = is_guarded},
    {"reason", AT(R, reason)});
#undef R

#define R struct report_heap_pointer
static const struct shape heap_pointer = SHAPE(NULL, R,
    {"expression", AT(R, expression), .presence = REQUIRED, .privacy = KEEP_EXPRESSION},
    {"function", AT(R, function), .privacy = KEEP_NAME},
    {"offset", AT(R, offset), .presence = REQUIRED});
#undef R

#define R struct report_heap_block
static const struct shape heap_block = SHAPE("heap_block", R,
    {"address", AS(R, address, FIELD_ADDRESS)},
    {"size", AT(R, size)},
    {"state", AT(R, state), CHOICES("in-use", "freed", "top")},
    {"pointers", OBJECTS(R, pointers, heap_pointer), .presence = ALWAYS});
#undef R

static bool has_block(const void *damage)
{
    const struct report_heap_block *block = &((const struct report_heap_damage *)damage)->block;
    return block->address || block->size;
}

static bool has_neighbour(const void *damage)
{
    const struct report_heap_block *block = &((const struct report_heap_damage *)damage)->neighbour;
    return block->address || block->size;
}

#define R struct report_heap_damage
const struct shape report_heap_damage_shape = SHAPE("heap_damage", R,
    {"kind", AT(R, kind), .choices = crash_kind_ids, .presence = REQUIRED, .is_listed = true},
    {"uncertain", AT(R, uncertain), .is_listed = true},
    {"freed", AS(R, freed, FIELD_ADDRESS), .is_listed = true},
    {"address", AS(R, address, FIELD_ADDRESS), .is_listed = true},
    {"bytes", AT(R, bytes), .about = "In hex", .is_listed = true},
    {"block", OBJECT(R, block, heap_block), .when = has_block, .is_listed = true},
    {"neighbour", OBJECT(R, neighbour, heap_block), .when = has_neighbour, .is_listed = true});
#undef R

#define R struct report_source_line
static const struct shape source_line = SHAPE(NULL, R,
    {"line", AT(R, number), .presence = REQUIRED},
    {"text", AT(R, text), .presence = REQUIRED});
#undef R

#define R struct report_excerpt
static const struct shape excerpt = SHAPE("excerpt", R,
    {"file", AT(R, file), .presence = REQUIRED},
    {"line", AT(R, line), .presence = REQUIRED},
    {"lines", OBJECTS(R, lines, source_line), .presence = REQUIRED});
#undef R

#define R struct report_link
static const struct shape chain_link = SHAPE("link", R,
    {"what", AT(R, what)},
    {"variable", AT(R, variable), .privacy = KEEP_EXPRESSION},
    {"function", AT(R, function), .privacy = KEEP_NAME},
    {"file", AT(R, file), .privacy = KEEP_FILE_NAME},
    {"line", AT(R, line), .privacy = KEEP_FRAME_DETAIL},
    {"thread", AT(R, thread)});
#undef R

#define R struct report_origin
static const struct shape origin = SHAPE("origin", R,
    {"kind", AT(R, kind), HAS(R, has_kind), .about = "Left out if the origin was not found",
     CHOICES("returned", "assigned", "computed", "overwritten", "input", "freed", "dead-frame",
             "never-set")}, // in the order of enum origin_kind
    {"function", AT(R, function), .privacy = KEEP_NAME},
    {"file", AT(R, file), .privacy = KEEP_FILE_NAME},
    {"line", AT(R, line), .privacy = KEEP_FRAME_DETAIL},
    {"uncertain", AT(R, uncertain), .presence = ALWAYS},
    {"summary", AT(R, summary), .is_finding = true},
    {"incomplete", AT(R, incomplete), .is_finding = true, .about = "Why the search stopped short"},
    {"findings", .type = FIELD_FINDINGS, .about = "Those two, as data"},
    {"thread", AT(R, thread.id)},
    {"frames", OBJECTS(R, thread.frames, frame), .presence = ALWAYS,
     .about = "The stack at that moment"},
    {"frame", AS(R, frame, FIELD_INDEX), .about = "The index of the frame that is named"},
    {"source", OBJECTS(R, source, source_line), .privacy = PRIVATE},
    {"chain", OBJECTS(R, chain, chain_link), .presence = ALWAYS,
     .about = "Each step from there to the crash"},
    {"replays", AT(R, replays), .about = "Of parts of the recording; they are no runs"});
#undef R

static bool has_source(const void *crash)
{
    return ((const struct report_crash *)crash)->source.count > 0;
}

#define R struct report_crash
const struct shape report_crash_shape = SHAPE("crash", R,
    {"signal", AT(R, signal), .privacy = KEEP_MATCHING, .patterns = "SIG+([A-Z0-9])"},
    {"address", AS(R, address, FIELD_ADDRESS), HAS(R, has_address), .privacy = KEEP_NULL_ADDRESS},
    {"kind", AT(R, kind), .choices = crash_kind_ids, .presence = REQUIRED},
    {"frame", AS(R, frame, FIELD_INDEX), .about = "The index of the frame that faulted"},
    {"after_start", AT(R, after_start),
     .about = "Of a load failure: a function was missed at its first call"},
    {"in_dlopen", AT(R, in_dlopen), .about = "Of a load failure: dlopen refused a library"},
    {"summary", AT(R, summary), .is_finding = true, .privacy = KEEP_SUMMARY},
    {"details", LIST(R, details), .is_finding = true},
    {"findings", .type = FIELD_FINDINGS, .about = "The summary and then each detail, as data"},
    {"abort_message", AT(R, abort_message), .privacy = KEEP_LAST_WORDS,
     .about = "What glibc printed before it aborted"},
    {"instruction", AT(R, instruction)},
    {"signature", AT(R, signature), // made afresh after redaction
     .about = "Opaque; comparable only with those that have the same prefix"},
    {"signature_basis", AT(R, signature_basis), CHOICES("names", "offsets", "output"),
     .privacy = PRIVATE},
    {"source", GROUP({"frame", AS(R, source_frame, FIELD_INDEX), .presence = REQUIRED},
                     {"path", AT(R, source_path), .about = "Of a file under a --source-dir"},
                     {"lines", OBJECTS(R, source, source_line), .presence = REQUIRED}),
     .when = has_source, .privacy = PRIVATE},
    {"variables", OBJECTS(R, variables, value), .privacy = PRIVATE,
     .about = "Those that the line uses, and the object that holds a bad pointer"},
    {"thrown", POINTER(R, thrown, heap_call), .about = "Where the exception was thrown"},
    {"origin", POINTER(R, origin, origin), .about = "Where the bad value came from"},
    {"block", POINTER(R, block, report_block_shape)},
    {"heap_damage", OBJECTS(R, heap_damage, report_heap_damage_shape)});
#undef R

#define R struct report_module
static const struct shape module = SHAPE("module", R,
    {"path", AT(R, path), .presence = REQUIRED, .privacy = KEEP_MODULE_PATH},
    {"base", AS(R, base, FIELD_ADDRESS), .presence = REQUIRED, .privacy = KEEP_MODULE_BASE},
    {"build_id", AT(R, build_id), .privacy = KEEP_HEX},
    {"symbols", AT(R, symbols), CHOICES("dwarf", "symtab", "dynsym", "none"),
     .about = "Only of those on a stack"});
#undef R

#define R struct report_mapping
static const struct shape mapping = SHAPE("mapping", R,
    {"start", AS(R, start, FIELD_ADDRESS), .presence = REQUIRED},
    {"end", AS(R, end, FIELD_ADDRESS), .presence = REQUIRED},
    {"offset", AS(R, offset, FIELD_ADDRESS), .presence = REQUIRED},
    {"access", AT(R, access)},
    {"path", AT(R, path)});
#undef R

#define R struct report_advice
const struct shape report_advice_shape = SHAPE("advice", R,
    {"id", AT(R, id), .presence = REQUIRED, STABLE_ID, .about = "Stable"},
    {"problem", AT(R, problem), .presence = REQUIRED},
    {"remedy", AT(R, remedy)},
    {"module_index", AS(R, module_index, FIELD_INDEX)});
#undef R

#define R struct next_step
const struct shape next_step_shape = SHAPE("next_step", R,
    {"purpose", AT(R, purpose), .presence = REQUIRED},
    {"command", AT(R, command), .presence = REQUIRED, .about = "As a shell takes it"});
#undef R

#define R struct report_process
const struct shape report_process_shape = {
    .name = "process", .size = sizeof(R), .validate = report_validate_process, .fields = FIELDS(
    {"pid", AT(R, pid), .presence = REQUIRED},
    {"name", AT(R, name), .privacy = KEEP_PROGRAM_NAME},
    {"started_by", AT(R, started_by)},
    {"command", LIST(R, command), .presence = ALWAYS, .privacy = KEEP_PROGRAM_COMMAND},
    {"arch", AT(R, arch), ARCHITECTURE},
    {"crash", POINTER(R, crash, report_crash_shape), .about = "The first fault"},
    {"threads", OBJECTS(R, threads, report_thread_shape), .presence = REQUIRED,
     .about = "The crashed one first"},
    {"goroutines", OBJECTS(R, goroutines, report_thread_shape),
     .about = "Those that are on no thread"},
    {"modules", OBJECTS(R, modules, module), .presence = REQUIRED},
    {"mappings", OBJECTS(R, mappings, mapping), .privacy = PRIVATE},
    {"excerpts", OBJECTS(R, excerpts, excerpt), .privacy = PRIVATE,
     .about = "The source around each file and line that frames of the user's code have"},
    {"printed", OBJECTS(R, printed, printed), .about = "The answers to --print"},
    {"incomplete", LIST(R, incomplete), .presence = ALWAYS},
    {"advice", OBJECTS(R, advice, report_advice_shape), .presence = ALWAYS},
    {"guard", OBJECTS(R, guard, coverage), .about = "How much of each heap was guarded"})};
#undef R

#define R struct report
const struct shape report_shape = {
    .name = "report", .format = "inquest-report", .version = 1, .size = sizeof(R), .fields = FIELDS(
    DOCUMENT_HEAD(R),
    {"time", AT(R, time), TIME_IN_UTC},
    {"runs", AT(R, runs), .about = "How often `inquest why` ran the command"},
    {"machine", GROUP({"os", AT(R, os), .privacy = KEEP_SYSTEM_NAME},
                      {"kernel", AT(R, kernel), .privacy = KEEP_RELEASE},
                      {"cpu", AT(R, cpu), ARCHITECTURE})},
    {"processes", POINTERS(R, processes, report_process_shape), .presence = REQUIRED,
     .privacy = KEEP_PROCESS},
    {"advice", OBJECTS(R, advice, report_advice_shape)},
    {"guard", OBJECTS(R, guard, coverage)},
    NEXT_STEP(R))};
#undef R
// clang-format on
