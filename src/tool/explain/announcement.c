#include "tool/explain/announcement.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/explain/bare_crash.h"

#include <ctype.h>
#include <stdio.h>

// The top of a stack that has overflowed is anywhere, so a frame is chosen from further down.
enum { WORDS_OF_A_MESSAGE = 4, WORDS_OF_A_CHECK = 2, FRAMES_ABOVE_RECURSION = 100 };

// What follows `words` in the line, or NULL.
static const char *after(const char *line, const char *words)
{
    const char *found = strstr(line, words);
    return found ? found + strlen(words) : NULL;
}

// The first few plain words that are not within quotes.
static uint64_t hash_wording(const char *text, unsigned wanted)
{
    uint64_t hash = HASH_START;
    for (bool is_first = true; *text && wanted > 0; is_first = false) {
        const char *closer = strchr("'`\"", *text) ? strchr(text + 1, *text) : NULL;
        size_t length = closer ? (size_t)(closer - text) : strcspn(text, " ");
        size_t plain = is_first && isupper((unsigned char)*text);
        plain += strspn(text + plain, "abcdefghijklmnopqrstuvwxyz-");
        if (plain > 1 && plain + (text[plain] == ':') >= length) {
            hash = hash_bytes(hash, text, plain);
            wanted--;
        }
        text += length + (text[length] != '\0');
    }
    return hash;
}

static void set_place(struct announcement *self, const char *text, size_t length)
{
    snprintf(self->place, sizeof self->place, "%.*s", (int)length, text);
}

static void begin(struct announcement *self, enum crash_kind kind, const char *line,
                  uint64_t wording)
{
    *self = (struct announcement){.kind = kind, .wording = wording};
    snprintf(self->line, sizeof self->line, "%s", line);
}

// `/rustc/HASH/compiler/rustc_middle/src/ty.rs:12:5`, less what differs between builds.
static bool take_rust_place(struct announcement *self, const char *text)
{
    size_t length = strcspn(text, " ");
    const char *line = strstr(text, ".rs:"), *start = strstr(text, "compiler/");
    if (!line || line > text + length)
        return false;
    start = start && start < line ? start : text;
    line += strlen(".rs:");
    set_place(self, start, (size_t)(line - start) + strspn(line, "0123456789"));
    self->wording = 0;
    return true;
}

// GCC's ends with `in FUNCTION, at FILE:LINE`.
static void read_internal_error(struct announcement *self, const char *line, const char *message)
{
    begin(self, CRASH_INTERNAL_ERROR, line, hash_wording(message, WORDS_OF_A_MESSAGE));
    const char *at = strstr(message, ", at "), *function = at;
    while (function && function > message && function[-1] != ' ')
        function--;
    if (function) {
        set_place(self, function, strlen(function));
        self->wording = 0;
    } else if (!take_rust_place(self, message)) {
        self->awaits = AWAITS_ORIGIN;
    }
}

// Crystal prints the exception and its stack, and only then says that the fault is its own.
static void read_crystal(struct announcement *self, const char *line)
{
    const char *class = strrchr(line, '('), *file = strstr(line, "compiler/crystal/");
    if (text_starts_with(line, "Error: you've found a bug in the Crystal compiler")) {
        if (!*self->line)
            begin(self, CRASH_INTERNAL_ERROR, line, 0);
        self->kind = CRASH_INTERNAL_ERROR;
    } else if (text_starts_with(line, "  from ")) {
        if (file && !*self->place)
            set_place(self, file, strcspn(file, " "));
    } else if (class && (text_ends_with(class, "Exception)") || text_ends_with(class, "Error)") ||
                         text_starts_with(line, "BUG: "))) {
        begin(self, CRASH_OTHER, line, hash_wording(after(line, "BUG: ") ?: line, 3));
    }
}

static void read_opening(struct announcement *self, const char *line)
{
    const char *rest;
    if ((rest = after(line, "internal compiler error: "))) {
        read_internal_error(self, line, rest);
    } else if (text_starts_with(line, "thread 'rustc'") && (rest = after(line, " panicked at "))) {
        begin(self, CRASH_INTERNAL_ERROR, line, 0);
        take_rust_place(self, after(rest, "', ") ?: rest); // older ones put the message first
        self->awaits = text_ends_with(line, ":") ? AWAITS_MESSAGE : AWAITS_NOTHING;
    } else if ((rest = after(line, "error: error in backend: ")) ||
               (text_starts_with(line, "LLVM ERROR: ") && (rest = after(line, ": ")))) {
        begin(self, CRASH_INTERNAL_ERROR, line, hash_wording(rest, WORDS_OF_A_MESSAGE));
    } else if (text_starts_with(line, "An exception has occurred in the compiler") ||
               text_equal(line, "The system is out of resources.")) {
        begin(self, CRASH_INTERNAL_ERROR, line, 0);
        self->awaits = AWAITS_EXCEPTION;
    } else if ((rest = after(line, "Sanitizer: ")) &&
               (text_starts_with(line, "WARNING: ") || text_contains(line, "==ERROR: ") ||
                text_contains(line, "==WARNING: ")) &&
               !text_starts_with(rest, "failed to")) {
        begin(self, CRASH_SANITIZER, after(line, ": "), hash_wording(rest, WORDS_OF_A_CHECK));
        self->awaits = AWAITS_FRAME;
    } else if ((rest = strstr(line, ": runtime error: ")) && rest > line &&
               isdigit((unsigned char)rest[-1])) {
        begin(self, CRASH_SANITIZER, line,
              hash_wording(after(rest, "error: "), WORDS_OF_A_MESSAGE));
        const char *file = line + strcspn(line, ":");
        while (file > line && file[-1] != '/')
            file--;
        set_place(self, file, strcspn(file, ":"));
    } else {
        read_crystal(self, line);
    }
}

// `at jdk.compiler/com.sun.tools.javac.jvm.Gen.visitIdent(Gen.java:2290)`
static void read_java_frame(struct announcement *self, const char *line)
{
    const char *frame = after(line, "com.sun.tools.javac.");
    if (!isspace((unsigned char)*line))
        self->awaits = self->frames ? AWAITS_NOTHING : self->awaits;
    else if (!frame || text_starts_with(frame, "util."))
        return;
    else if (!text_contains(self->line, "StackOverflowError")) {
        set_place(self, frame, strlen(frame));
        self->awaits = AWAITS_NOTHING;
    } else if (++self->frames > FRAMES_ABOVE_RECURSION &&
               (!*self->place || strcmp(frame, self->place) < 0)) {
        set_place(self, frame, strlen(frame));
    }
}

// `#1 0x55d in parse /src/a.c:7`, `#1 parse a.c:7 (a+0x12)` or `#1 0x55d (/bin/a+0x12)`
static void read_frame(struct announcement *self, const char *line)
{
    static const char *const runtime[] = {
        "__",      "operator new", "operator delete", "malloc ", "calloc ",  "realloc ", "free ",
        "memcpy ", "memmove ",     "memset ",         "memcmp ", "strlen ",  "strcpy ",  "strcat ",
        "strcmp ", "strncpy ",     "strdup ",         "printf",  "pthread_", "std::",    NULL};
    const char *name = line + strspn(line, " ");
    if (*name != '#' || !isdigit((unsigned char)name[1]))
        return;
    for (const char *const *lead =
             (const char *const[]){"#", "0x", "in ", "<null>", "<null>", NULL};
         *lead; lead++)
        if (text_starts_with(name, *lead)) {
            name += strcspn(name, " ");
            name += strspn(name, " ");
        }
    if (text_starts_with_any(name, runtime) || text_contains(line, "san.so") ||
        text_contains(line, "/libsanitizer/") || text_contains(line, "/compiler-rt/"))
        return;
    set_place(self, name + (*name == '('), strcspn(name + (*name == '('), " ()"));
    self->awaits = AWAITS_NOTHING;
}

void announcement_read(struct announcement *self, const char *line)
{
    const char *origin;
    if (self->kind == CRASH_OTHER) {
        read_opening(self, line);
    } else if (self->awaits == AWAITS_MESSAGE) {
        size_t length = strlen(self->line);
        snprintf(self->line + length, sizeof self->line - length, " %s", line);
        self->awaits = AWAITS_NOTHING;
    } else if (self->awaits == AWAITS_ORIGIN && (origin = after(line, "delayed at "))) {
        self->awaits = take_rust_place(self, origin) ? AWAITS_NOTHING : self->awaits;
    } else if (self->awaits == AWAITS_EXCEPTION && line[strcspn(line, ". ")] == '.') {
        begin(self, self->kind, line, hash_bytes(HASH_START, line, strcspn(line, ":")));
        self->awaits = AWAITS_JAVA_FRAME;
    } else if (self->awaits == AWAITS_JAVA_FRAME) {
        read_java_frame(self, line);
    } else if (self->awaits == AWAITS_FRAME) {
        read_frame(self, line);
    }
}

bool announcement_counts(const struct announcement *self, int wait_status)
{
    return self->kind == CRASH_SANITIZER || (self->kind != CRASH_OTHER && wait_status != 0);
}

struct report_process *announcement_report(struct arena *arena, const struct announcement *self,
                                           int pid, const char *const *command)
{
    bool adds_place = *self->place && !text_contains(self->line, self->place);
    const struct bare_crash bare = {
        .pid = pid,
        .command = command,
        .kind = self->kind,
        .summary = MESSAGE(arena, "announced-crash", "{line:text}{?, in {place:name}}", self->line,
                           adds_place ? self->place : NULL),
    };
    struct report_process *process = bare_crash_report(arena, &bare);
    process->crash->signature =
        arena_printf(arena, "told1:%016lx", hash_text(self->wording, self->place));
    process->crash->signature_basis = "output";
    return process;
}
