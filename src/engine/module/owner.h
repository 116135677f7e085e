/* owner.h: whose code a function is: the user's, or someone's that the user only builds on.
 *
 * It is judged from names alone, so a saved report is judged as a live one is. Code that nothing
 * marks as another's is the user's. A stack may have none of the user's, as that of an installed
 * program has not, and then a library's frame is the next best.
 *
 * Signals: safe. */
#pragma once

#include "engine/module/place.h"

// From the likeliest to hold the bug to the least likely.
enum code_owner {
    OWNER_USER,
    OWNER_LIBRARY,     // installed, or fetched by a package manager
    OWNER_INTERPRETER, // the native code of CPython, V8, HotSpot, Mono and their like
    OWNER_STANDARD,    // a language's standard library
    OWNER_RUNTIME,     // the C library, the loader, and the ways to start, throw and abort
    OWNER_COMPILER,    // a thunk or a wrapper, for which nobody wrote a line
    OWNER_UNKNOWN,     // it has neither a name nor a module
};

// Any may be NULL.
struct code_names {
    const char *function, *file;
    const char *module;  // its path
    const char *runtime; // of managed code
};

// Clang names an inlined call after the message of __builtin_verbose_trap: PREFIX CATEGORY$TEXT.
#define TRAP_MESSAGE_PREFIX "__clang_trap_msg$"

enum code_owner code_owner_of(struct code_names code);

// The core of OWNER_RUNTIME. Signatures are built on it, so its answers must not change.
bool code_is_system(struct code_names code);

enum code_owner place_call_owner(const struct place *place, const struct source_call *call);

// The innermost of a place's calls that is the user's. NULL if none is, or for no place.
const struct source_call *place_own_call(const struct place *place);
