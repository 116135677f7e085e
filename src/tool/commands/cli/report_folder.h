/* report_folder.h: the folder that --report-dir names, with files of its own for each crash.
 *
 *     TIME-PROGRAM-PID-KEY.json    the report
 *     TIME-PROGRAM-PID-KEY.core    its small core
 *     TIME-PROGRAM-PID-KEY.count   how many more like it came, and were not kept
 *
 * KEY stands for the program and the signature, so the names alone say what is a repeat. Each file
 * is for its owner alone, and appears whole or not at all. The folder is bounded in count and size;
 * what goes first is the oldest of the most frequent. No file with another name is touched.
 *
 * Many processes may add to one folder at once. Nothing here reads a report or a core. */
#pragma once

#include "engine/base/cursor.h"
#include "engine/base/error.h"
#include "engine/report/report.h"
#include "tool/format/redact/redact.h"

// What a crash is filed under. It may come from an untrusted process, so any bytes will do.
struct crash_label {
    int pid;
    uint32_t key;
    char program[32];
};

// A report on this one process, as JSON, and its label.
struct bytes report_folder_prepare(struct arena *arena, struct report_process *process,
                                   enum redaction redaction, struct crash_label *label);

// Makes it if need be, and fails if it cannot be written.
bool report_folder_make(const char *folder, struct error *err);

struct filed_crash {
    const char *stem; // the path of its files, without an ending
    uint64_t repeats; // not 0 if it was only counted, beside an earlier one's files
};

bool report_folder_add(struct arena *arena, const char *folder, const struct crash_label *label,
                       struct bytes report, struct filed_crash *out, struct error *err);

// Refuses a core that would take the last of the disk, which reports need.
bool report_folder_add_core(const char *folder, const struct filed_crash *crash, struct bytes core,
                            struct error *err);

// The bytes in its crashes' files. It reads few names, and takes a folder with more to be full.
uint64_t report_folder_size(const char *folder);

// Removes files in the usual order, until the rest fit.
void report_folder_trim(const char *folder, uint64_t size);

// For a reader. Where `path` is a core or a count, the path of its report; otherwise NULL.
const char *report_folder_report_of(struct arena *arena, const char *path);

struct crash_repeats {
    uint64_t count;
    int64_t last_time;
};

// Those that were counted beside a report. Zeroed for any other file.
struct crash_repeats report_folder_repeats(const char *report_path);
