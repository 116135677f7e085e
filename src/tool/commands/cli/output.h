/* output.h: where a command's answer goes and in what form, with the options that choose it. */
#pragma once

#include "engine/report/render.h"
#include "tool/commands/cli/command.h"
#include "tool/format/redact/redact.h"
#include "tool/format/view/view.h"

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_MARKDOWN, FORMAT_HTML };
enum output_color { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

struct output {
    enum output_format format;
    enum output_color when_color;
    enum redaction redaction;
    const char *path;        // NULL for the command's usual stream
    struct text_style style; // output_open settles `color` and `folder`
    struct writer writer;
    struct arena *arena;
    bool grows; // the answer may never end, so a new file shows it as it comes
    struct answer_file *file;
};

option_setter set_format, set_json, set_color, set_redaction;

// For a struct output: its form; the same and -o; and those and --all-threads.
extern const struct command_option format_options[], output_options[], report_output_options[];
// For a struct examine_options: where debug info is; and that, --full and --perf-map.
extern const struct command_option debug_info_options[], examine_options[];

// Fails if -o names the input, which may be NULL, or "-" for standard input. It is for inputs that
// may be earlier answers; output_open guards the rest.
bool output_check_is_not(const struct output *output, const char *input, struct error *err);

// Takes the file, as answer_file.h says, or else `usual_fd`. Call it before any long work, so that
// a bad path costs nothing. A file keeps its old contents until output_close.
bool output_open(struct output *output, struct arena *arena, int usual_fd, struct error *err);

// Whether it goes to a file, rather than to someone who reads it as it comes.
bool output_is_stored(const struct output *output);

// Whether it goes where our own messages do.
bool output_is_on_standard_error(const struct output *output);

// A line of text that holds no control character.
void output_line(struct output *output, const char *line);

// `full` is the examine_options' field.
void output_report(struct output *output, const struct report *report, bool full);

void output_answer(struct output *output, const struct answer_kind *kind, const void *answer);

// The same for saved JSON, which has passed document_check.
void output_saved(struct output *output, const struct answer_kind *kind, const json_t *saved);

// False if anything could not be written.
bool output_close(struct output *output, struct error *err);

// For a command that has no answer after all: leaves the file as output_open found it.
void output_abandon(struct output *output);
