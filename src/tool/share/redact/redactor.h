/* redactor.h: what the parts of the redactor share.
 *
 * A shape is a list of rules, and a rule gives some keys to a keeper. A keeper returns the part of
 * a value that is safe, or NULL. An array's elements are kept one by one. */
#pragma once

#include "engine/base/map.h"
#include "tool/share/redact/redact.h"

struct redactor {
    struct arena *arena;
    enum redaction level;
    const json_t *object;  // the one whose field is being kept
    const json_t *process; // the one that it lies in, or NULL
    json_t *visible;       // its functions and modules as keys, with what each may be called
    json_t *example;       // the redacted report of the group that it lies in, or NULL
    json_t *signatures;    // the new for each old
    json_t *nodes, *files; // likewise
    bool may_name_package; // the sentence is about a public module
    struct map system_files;
};

struct rule;
typedef json_t *keeper(struct redactor *r, const json_t *value, const struct rule *rule);

struct rule {
    const char *keys; // with a space between each two; NULL ends a shape
    keeper *keep;
    const char *words;
    const struct rule *shape;
};

// NULL if there is none for that format.
const struct rule *rule_for_format(const char *format);

// redact.c
keeper keep_number;    // or a boolean
keeper keep_one_of;    // the rule's words
keeper keep_like;      // what matches one of the rule's words as a pattern for fnmatch
keeper keep_hex;       // a build ID or an address
keeper keep_object;    // by the rule's shape
keeper keep_document;  // the same, and marks it as redacted
keeper keep_group;     // the same, for an object whose "report" stands for it
keeper keep_example;   // that report
keeper keep_signature; // the one that stands for it now
keeper keep_node;      // a number in the stead of a host's name

// A number at least tells one from another within the document.
json_t *stand_in(struct redactor *r, json_t *known, const char *prefix, const json_t *value);

// process.c
keeper keep_process;
keeper keep_program_name, keep_program_command, keep_fault_address, keep_crash_summary;
keeper keep_module_base, keep_module_path, keep_frame_address, keep_frame_function, keep_frame_file;
keeper keep_frame_number, keep_frame_arguments;
keeper keep_remedy;
keeper keep_group_summary, keep_group_program, keep_group_function;

// names.c
keeper keep_name;      // of something in the user's code
keeper keep_file_name; // without its folder
keeper keep_command;   // the program, without its arguments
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

// sentences.c
keeper keep_sentence; // or else the rule's words, if it has any
keeper keep_problem;  // or else its ID, if that is like the rule's words

// As much of the text as is known to be ours. NULL if none of it is.
const char *safe_sentence(struct redactor *r, const char *text);

// Whether the text matches one of the patterns, which have a space between each two.
bool text_is_like(const char *text, const char *patterns);
