/* finding.h: what a check found out about a file, as plain data that text and JSON render.
 *
 * Memory: one arena owns it all. */
#pragma once

#include "engine/base/vector.h"
#include "tool/target/decode/isa.h"

enum verdict { VERDICT_RUNS, VERDICT_UNSURE, VERDICT_FAILS }; // from best to worst
enum file_kind { KIND_PROGRAM, KIND_LIBRARY, KIND_OBJECT, KIND_ARCHIVE, KIND_LINK };

struct problem {
    const char *id; // stable
    enum verdict verdict;
    const char *file;    // where it shows: the file itself, or a library that it loads
    const char *culprit; // where it comes from; the same, unless more is known
    bool inferred;       // the culprit is a guess from this machine's toolchain
    const char *summary; // completes "FILE will not start: "
    text_list evidence;  // a line each
    const char *remedy;

    text_list symbols;    // the symbols or functions concerned, as the file spells them
    isa_set lacking;      // of a problem with instructions
    unsigned level;       // of a problem with a mark
    bool mark_is_false;   // no instruction bears it out
    bool has_chosen_code; // unless it is one that is chosen at run time
    bool passes_loader;
    bool starts_anyway; // and goes wrong later
};

// What the file and the libraries that travel with it ask of any machine.
struct least_machine {
    const char *arch;
    unsigned level; // or 0 on an architecture without levels
    isa_set features;
    isa_set optional; // used only where the processor has them
    const char *glibc, *kernel, *interpreter;
    text_list versions;  // the newest of each family other than glibc's
    text_list libraries; // those that the machine must supply
};

struct finding {
    const char *path;
    enum file_kind kind;
    VECTOR(struct problem *) problems;
    text_list notes; // what was assumed or could not be checked
    struct least_machine least;
};

struct findings {
    VECTOR(struct finding *) files;
    text_list unreadable; // a line for each input that could not be checked
};

struct problem *finding_add_problem(struct arena *arena, struct finding *finding, const char *id,
                                    enum verdict verdict, const char *file, const char *format, ...)
    PRINTF_LIKE(6, 7);
void problem_add_evidence(struct arena *arena, struct problem *problem, const char *format, ...)
    PRINTF_LIKE(3, 4);
enum verdict finding_verdict(const struct finding *finding);

bool names_contain(const text_list *list, const char *name);
// Adds a copy of the first `length` bytes.
void names_push(struct arena *arena, text_list *list, const char *name, size_t length);
// Adds a copy, unless the list has the name.
void names_add(struct arena *arena, text_list *list, const char *name);
// "a, b, c and 7 more", where the list is the first of `total` names.
const char *names_text(struct arena *arena, const text_list *list, size_t total);
// The same for symbols, which it demangles.
const char *symbols_text(struct arena *arena, const text_list *symbols, size_t total);
