/* inspection.h: the check of one file, and the kinds of problem that it looks for. */
#pragma once

#include "tool/target/loader/check.h"
#include "tool/target/loader/code_needs.h"
#include "tool/target/loader/loader.h"

enum { SYMBOLS_KEPT = 64 }; // of those that a problem concerns

struct inspection {
    struct checker *checker;
    const struct target *target;
    struct arena *arena;   // the finding's
    struct arena *scratch; // the files', which go when the inspection ends
    struct finding *finding;
    struct load load; // of a program or a library
};

#define add_problem(inspection, ...)                                                               \
    finding_add_problem((inspection)->arena, (inspection)->finding, __VA_ARGS__)
#define add_note(inspection, ...)                                                                  \
    names_add((inspection)->arena, &(inspection)->finding->notes,                                  \
              arena_printf((inspection)->scratch, __VA_ARGS__))

// "it" for the file itself, else the path of its library.
static inline const char *subject_for(const struct loaded *object)
{
    return object->needed_by ? object->path : "it";
}

// False if it is for another architecture.
bool inspect_architecture(struct inspection *in, const struct elf *elf);
void inspect_platform(struct inspection *in); // interpreter, kernel, page size and stack
void inspect_libraries(struct inspection *in);
// For a program that gains privileges only when others run it, or only perhaps.
void inspect_secure_load(struct inspection *in, const struct load *secure);
void inspect_versions(struct inspection *in);
void inspect_symbols(struct inspection *in);
void inspect_processor(struct inspection *in); // marks and instructions
void inspect_objects(struct inspection *in, const struct object_file *objects, size_t count);

enum presence { PRESENT, ABSENT, UNKNOWN };

// Whether the target has a version that some object needs. A library that is missing has them all.
enum presence presence_of_version(struct inspection *in, const struct version *need);

// Whether the library that a profile lists has all that this machine's copy has: by its release, or
// since both machines run the same release of one distribution.
bool stand_in_is_faithful(struct inspection *in, const struct loaded *library);
