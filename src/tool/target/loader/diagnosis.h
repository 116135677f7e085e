/* diagnosis.h: what a check found out about a file.
 *
 * Memory: one arena owns it all. */
#pragma once

#include "engine/base/message.h"
#include "tool/target/decode/isa.h"

// The first is also what a verdict of a later version is loaded as.
enum check_verdict { VERDICT_UNSURE, VERDICT_RUNS, VERDICT_FAILS };
enum checked_kind { KIND_PROGRAM, KIND_LIBRARY, KIND_OBJECT, KIND_ARCHIVE, KIND_LINK, KIND_SCRIPT };

struct problem {
    const char *id; // stable
    enum check_verdict verdict;
    const char *file;              // where it shows: the file itself, or a library that it loads
    const char *culprit;           // where it comes from; the same, unless more is known
    bool inferred;                 // the culprit is a guess from this machine's toolchain
    bool after_start;              // the file starts, and goes wrong later
    const struct message *summary; // completes "FILE will not start: "
    message_list evidence;         // a line each
    const char *detail;            // those two in one line, which only an answer has
    const struct message *remedy;
    text_list symbols;    // the symbols or functions concerned, as the file spells them
    text_list extensions; // the names of `lacking`

    // The rest is not saved.
    isa_set lacking;                      // of a problem with instructions,
    const struct message *compile_option; // and the option that avoids them
    unsigned level;                       // of a problem with a mark
    bool mark_is_false;                   // no instruction bears it out
    bool has_chosen_code;                 // unless it is one that is chosen at run time
    bool passes_loader;
};

// What the file and the libraries that travel with it ask of any machine.
struct least_machine {
    const char *arch;
    const char *level; // NULL on an architecture without levels
    text_list extensions;
    text_list optional; // used only where the processor has them
    const char *glibc, *kernel, *interpreter;
    text_list versions;  // the newest of each family other than glibc's
    text_list libraries; // those that the machine must supply
};

struct diagnosis {
    const char *path;
    enum checked_kind kind;
    enum check_verdict verdict;
    VECTOR(struct problem *) problems; // those that are certain come first
    message_list notes;                // what was assumed or could not be checked
    struct least_machine least;
    const char *host; // the program that it was checked as a plugin of; or NULL
};

struct check_results {
    VECTOR(struct diagnosis *) files;
    message_list unreadable; // one for each input that could not be checked
};

// The messages that these take must already be in the arena.
struct diagnosis *diagnosis_new(struct arena *arena, const char *path);
struct problem *diagnosis_add_problem(struct arena *arena, struct diagnosis *diagnosis,
                                      const char *id, enum check_verdict verdict, const char *file,
                                      const struct message *summary);
void problem_add_evidence(struct arena *arena, struct problem *problem, const struct message *line);
#define ADD_EVIDENCE(arena, problem, ...)                                                          \
    problem_add_evidence(arena, problem, MESSAGE(arena, __VA_ARGS__))

// Adds a copy, unless it has that note.
void diagnosis_add_note(struct arena *arena, struct diagnosis *diagnosis,
                        const struct message *note);

// Rewrites every path that the results name, in their messages too, without a prefix.
void results_drop_prefix(struct arena *arena, struct check_results *results, const char *prefix);

// Adds a copy of the first `length` bytes.
void names_push(struct arena *arena, text_list *list, const char *name, size_t length);
// Adds a copy, unless the list has the name.
void names_add(struct arena *arena, text_list *list, const char *name);

text_list extension_names(struct arena *arena, isa_set extensions);

// Arguments of messages. A long list ends as "a, b, c and 7 more".
const message_list *list_files(struct arena *arena, const text_list *files);
// It demangles them. They are the first of `total`.
const message_list *list_symbols(struct arena *arena, const text_list *symbols, size_t total);
const message_list *list_extensions(struct arena *arena, text_list names);
// A symbol version is public only if it is the toolchain's.
const struct message *version_message(struct arena *arena, const char *version);
// "x86-64-v3 (AVX2 and FMA), glibc 2.34, Linux 3.2"
const struct message *least_machine_message(struct arena *arena, const struct least_machine *least);
