#include "tool/commands/provoke/aim.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/report/report_fields.h"
#include "tool/explain/core_report.h"
#include "tool/format/load.h"
#include "tool/support/encoding.h"
#include "tool/support/json_field.h"

#include <math.h>

enum { REPORT_SIZE_LIMIT = 64 << 20, FRAMES_CONSIDERED = 24, NEAR = 64 };

bool process_hangs(const struct report_process *process)
{
    return !process->crash || process->crash->kind == CRASH_HANG ||
           process->crash->kind == CRASH_DEADLOCK;
}

// The answers of repeat and provoke hold reports too.
static const json_t *report_within(const json_t *document)
{
    const json_t *groups = json_object_get(document, "groups");
    if (!json_array_size(groups))
        groups = json_object_get(document, "other_groups");
    return json_object_get(document, "report")
               ?: json_object_get(json_array_get(groups, 0), "report")
                  ?: document;
}

// False if the file is no JSON at all. Otherwise *out is NULL on failure.
static bool load_json(struct arena *arena, const char *path, const struct report **out,
                      struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct bytes saved, text;
    if (!file_map(&scratch, NULL, path, &saved, NULL) || saved.size > REPORT_SIZE_LIMIT ||
        !encoding_decode(&scratch, saved, &text, NULL))
        return false;
    while (text.size && *text.data && strchr(" \t\r\n", *text.data))
        text = bytes_clip(text, 1, UINT64_MAX);
    if (!text.size || *text.data != '{')
        return false;
    json_error_t problem;
    json_t *document =
        json_loadb((const char *)text.data, text.size, JSON_DISABLE_EOF_CHECK, &problem);
    *out = document ? document_load(arena, &report_shape, report_within(document), err) : NULL;
    if (!document)
        FAIL(err, "like-damaged", "its JSON is damaged in line {number}", problem.line);
    if (!*out)
        FAIL(err, "like-unreadable", "cannot read {file}: {cause:message}", path, err->cause);
    json_decref(document);
    return true;
}

const struct report_process *aim_read(struct arena *arena, const char *path,
                                      const struct examine_options *options, struct error *err)
{
    struct report of_core;
    const struct report *report = &of_core;
    if (!load_json(arena, path, &report, err) &&
        !core_report(arena, path, options, &of_core, err)) {
        if (!err->code)
            FAIL(err, "like-wants-report",
                 "--like takes a core, or a report that was saved with --json: {cause:message}",
                 err->cause);
        return NULL;
    }
    if (!report)
        return NULL;
    vector_for_each (process, &report->processes) {
        if (!(*process)->threads.count && !(*process)->crash)
            continue;
        if ((*process)->crash && signature_is_outdated((*process)->crash->signature))
            report_sign(arena, *process);
        return *process;
    }
    FAIL(err, "like-has-no-crash", "{file} tells of no crash or hang to look for", path);
    return NULL;
}

// How much a frame says for a site: most if the site comes just before it.
static double nearness(const struct report_process *target, const struct report_frame *frame,
                       const struct recipe_place *place, const struct surveyed_site *site)
{
    const struct report_module *module = report_frame_module(target, frame);
    if (!module || !text_equal(module->build_id, place->build))
        return text_equal(frame->function, site->function) ? 1 : 0;
    if (frame->offset < site->function_start || frame->offset > site->function_end)
        return 0;
    return site->offset <= frame->offset && frame->offset - site->offset < NEAR ? 1.5 : 1;
}

double aim_factor(const struct report_process *target, const struct recipe_place *place,
                  const struct surveyed_site *site)
{
    double factor = 1;
    vector_for_each (thread, &target->threads) {
        double weight = thread == target->threads.items || process_hangs(target) ? 6 : 2;
        for (size_t i = 0; i < min_u64(thread->frames.count, FRAMES_CONSIDERED); i++) {
            const struct report_frame *frame = &thread->frames.items[i];
            factor = fmax(factor, weight * nearness(target, frame, place, site));
            if (!frame->inlined && !report_frame_is_library(target, frame))
                weight /= 2;
        }
    }
    return factor;
}

static const struct report_frame *own_frame(const struct report_process *process,
                                            const struct report_thread *thread)
{
    return report_first_own_frame(process, thread, 0);
}

// Threads come in any order, and those that only wait for the stuck ones may have ended.
static bool hang_alike(const struct report_process *target, const struct report_process *process)
{
    size_t matched = 0;
    vector_for_each (thread, &target->threads) {
        const struct report_frame *wanted = own_frame(target, thread);
        bool is_matched = false;
        vector_for_each (other, &process->threads) {
            const struct report_frame *frame = own_frame(process, other);
            is_matched |= wanted && frame && text_equal(wanted->function, frame->function);
        }
        matched += is_matched;
    }
    return matched * 2 > min_u64(target->threads.count, process->threads.count);
}

// What a stale pointer leads to is chance, and with it the kind of crash and so the signature.
bool aim_is_hit(const struct report_process *target, const struct report_process *process)
{
    if (target->crash && process->crash &&
        text_equal(target->crash->signature, process->crash->signature))
        return true;
    if (process_hangs(target) || process_hangs(process))
        return process_hangs(target) && process_hangs(process) && hang_alike(target, process);
    const struct report_frame *wanted = report_own_frame(target),
                              *frame = report_own_frame(process);
    return wanted && frame && text_equal(wanted->function, frame->function) &&
           wanted->line == frame->line;
}
