/* recipe.h: how to run a command so that a rare failure comes: pauses, a layout, a fill.
 *
 * It is a small text, whose format docs/provoke.md describes. It is untrusted and only describes:
 * the worst that one can do is to delay a thread. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/fields.h"

enum { RECIPE_VERSION = 1, RECIPE_SIZE_LIMIT = 64 << 10, MOST_PAUSES = 64 };
enum { MOST_ARRIVALS = 100000, LONGEST_PAUSE = 60 }; // the latter in seconds

enum site_kind { SITE_READ, SITE_WRITE, SITE_CALL, SITE_ENTRY };
#define SITE_KINDS CHOICES("read", "write", "call", "entry")

// An instruction. The offset finds it in the same build, and the rest in any other.
struct recipe_place {
    const char *module; // its file's base name; NULL for no place
    bool is_in_program; // which may have another name next time
    const char *build;
    uint64_t offset;

    const char *symbol;          // of the machine's function
    const char *function, *file; // the user's, of the calls that are inlined there
    unsigned line, function_line;
    uint64_t text; // a hash of that line's text, or 0
    enum site_kind does;
    const char *callee;
    unsigned index, count; // among the function's instructions that are alike in all that
};

// Each also ends when no other thread can go on.
enum pause_until { UNTIL_IDLE, UNTIL_WRITE, UNTIL_ACCESS };

struct pause {
    struct recipe_place at;
    struct recipe_place watch; // the word is the one last used there, and not the one about to be
    struct recipe_place other; // where another thread is to wait until this pause begins
    unsigned first, last;      // which arrivals are held, from 1
    const char *thread;        // only this one's count; or NULL
    enum pause_until until;
    unsigned times;            // that the word must be used
    bool overlaps;             // it also begins while another thread is paused
    bool is_between_processes; // so it also holds a process's only thread
    double limit;              // seconds after which it ends anyway
};

// Of threads in the user's own code, which disturbs the least; in any code; and of processes too.
enum survey_scope { SURVEY_NONE, SURVEY_OWN, SURVEY_THREADS, SURVEY_ALL };

struct recipe {
    uint64_t layout; // a seed; 0 to leave it to the kernel
    bool has_fill;
    unsigned fill; // the byte that fresh blocks of the heap hold
    VECTOR(struct pause) pauses;
    double timeout; // seconds, less the pauses, after which the run counts as hung; or 0

    // For provoke's own tries.
    enum survey_scope survey;
    bool explains;  // the log has stacks even if nothing crashed
    bool is_replay; // it has none at all, as an earlier try's will do
    double budget;  // seconds of pausing after which no pause begins; or 0
};

extern const struct shape recipe_place_shape;

// The error reads well after "cannot use FILE: ".
bool recipe_parse(struct arena *arena, const char *text, struct recipe *out, struct error *err);

const char *recipe_text(struct arena *arena, const struct recipe *recipe);

// The text of a user's file, if it is a sound recipe; else NULL.
const char *recipe_read(struct arena *arena, const char *path, struct error *err);

// "parse (parse.c:7)", or as much of that as is known.
const struct message *recipe_place_words(struct arena *arena, const struct recipe_place *place);
