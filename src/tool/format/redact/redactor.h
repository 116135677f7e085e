/* redactor.h: what the parts of the redactor share, and the keepers that a command's shape may use.
 *
 * A keeper returns the part of a value that is safe, or NULL. A list's elements are kept one by
 * one. */
#pragma once

#include "engine/base/map.h"
#include "tool/format/redact/redact.h"

struct redactor {
    struct arena *arena;
    enum redaction level;
    const json_t *object;  // the one whose field is being kept
    const json_t *process; // the one that it lies in, or NULL
    json_t *visible;       // its functions and modules as keys, with what each may be called
    json_t *example;       // the redacted report of the group that it lies in, or NULL
    json_t *signatures;    // the new for each old
    json_t *nodes, *files; // likewise
    struct map system_files;
};

// redact.c
keeper keep_by_type;
keeper keep_hex;
keeper keep_group;     // an object whose "report" stands for it
keeper keep_example;   // that report
keeper keep_signature; // the one that stands for it now
keeper keep_node;      // a number in the stead of a host's name

// A number at least tells one from another within the document.
json_t *stand_in(struct redactor *r, json_t *known, const char *prefix, const json_t *value);

// Whether the text matches one of the patterns, which have a space between each two.
bool text_is_like(const char *text, const char *patterns);

// process.c
keeper keep_process;
keeper keep_program_name, keep_program_command, keep_null_address;
keeper keep_module_base, keep_module_path, keep_frame_address, keep_frame_function, keep_frame_file;
keeper keep_frame_detail;
keeper keep_group_program, keep_group_function, keep_group_label; // those of the group's report

// Whether the object that is being kept is about one of the distribution's modules.
bool is_about_public_module(struct redactor *r);

// names.c
keeper keep_name; // of something in the user's code
keeper keep_expression;
keeper keep_file_name; // without its folder
keeper keep_command;   // takes the whole list: the program, without its arguments
keeper keep_shell_command, keep_difference_name, keep_release, keep_system_name;

// Whether the file is one of the distribution's, whose names are public.
bool file_is_public(struct redactor *r, const char *path);

// The last part of a path, of one from Windows, or of a URL.
const char *source_name(struct arena *arena, const char *path);

// Compilers put paths in the names of lambdas and values in those of templates, and V8 a pattern in
// that of its code.
const char *bare_name(struct arena *arena, const char *name);

// The same for a runtime's frame. A JIT may label its code with any text, such as a query.
const char *bare_label(struct arena *arena, const char *label);

// messages.c
keeper keep_last_words;

// Keeps the words, ids and arguments of all the shape's messages.
void keep_messages(struct redactor *r, const json_t *value, const struct shape *shape,
                   json_t *kept);
