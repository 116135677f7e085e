/* file_check.h: the check of one file, and the kinds of problem that it looks for. */
#pragma once

#include "tool/target/loader/check.h"
#include "tool/target/loader/code_needs.h"
#include "tool/target/loader/script.h"

enum { SYMBOLS_KEPT = 64 }; // of those that a problem concerns

struct file_check {
    struct checker *checker;
    const struct target_machine *target;
    struct arena *arena;   // the result's
    struct arena *scratch; // the files', which go when the check ends
    struct diagnosis *diagnosis;
    struct load load; // of a program or a library
    unsigned level;   // what the file needs, so far
    isa_set needed, optional;
};

// Each ends with a message's id, template and arguments.
#define ADD_PROBLEM(in, id, verdict, file, ...)                                                    \
    diagnosis_add_problem((in)->arena, (in)->diagnosis, id, verdict, file,                         \
                          MESSAGE((in)->arena, __VA_ARGS__))
#define ADD_NOTE(in, ...) add_note(in, MESSAGE((in)->scratch, __VA_ARGS__))

static inline void add_note(struct file_check *in, const struct message *note)
{
    diagnosis_add_note(in->arena, in->diagnosis, note);
}

// A problem of the file itself.
static inline struct problem *add_problem(struct file_check *in, const char *id,
                                          enum check_verdict verdict, const struct message *summary)
{
    return diagnosis_add_problem(in->arena, in->diagnosis, id, verdict, in->diagnosis->path,
                                 summary);
}

// For "{file=it}": NULL for the file itself, else the path of its library.
static inline const char *subject_for(const struct loaded *object)
{
    return object->needed_by ? object->path : NULL;
}

// False if it is for another architecture.
bool inspect_architecture(struct file_check *in, const struct elf *elf);
void inspect_platform(struct file_check *in); // interpreter, kernel and segments
void inspect_libraries(struct file_check *in);
// False if the host is for another architecture.
bool inspect_host(struct file_check *in, const struct load *host, const struct elf_binary *plugin);
void inspect_dlopen(struct file_check *in); // what only dlopen refuses
void inspect_script(struct file_check *in, const struct script_line *line);
// For a program that gains privileges only when others run it, or only perhaps.
void inspect_secure_load(struct file_check *in, const struct load *secure);
void inspect_versions(struct file_check *in);
void inspect_symbols(struct file_check *in);
void inspect_processor(struct file_check *in); // marks and instructions
void inspect_objects(struct file_check *in, const struct object_file *objects, size_t count);

// `asker` needs a library, and gets a copy that lacks a version or, without one, a symbol. Says why
// it gets that copy. If another would do, says which, gives the remedy and returns true.
bool explain_copy(struct file_check *in, struct problem *problem, const struct loaded *asker,
                  const char *name, const char *version, const char *symbol);

enum version_presence { PRESENT, ABSENT, UNKNOWN };

// Whether the target has a version that some object needs. A library that is missing has them all.
enum version_presence presence_of_version(struct file_check *in, const struct version *need);

// Whether the library that a profile lists has all that this machine's copy has: by its release, or
// since both machines run the same release of one distribution.
bool stand_in_is_faithful(struct file_check *in, const struct loaded *library);
