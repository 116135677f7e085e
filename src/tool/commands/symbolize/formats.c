#include "tool/commands/symbolize/formats.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { STEP_LIMIT = 100000 };

/* In a pattern a space stands for one or more, "$" for the end of the line, and:
 *   %a address   %o offset   %f start   %z size   (hex)      %n number   %d offset   (decimal)
 *   %m a module, as one word   %M a module, with spaces      %b a build ID
 *   %s a symbol, with spaces   %w any word                   %* anything, or nothing
 *   %p a module, as a word of any characters                 %l a label, with spaces
 *   %t what Redis adds to its own name, or nothing           %u a number that is not kept */
struct format {
    const char *clue; // a cheap test before the pattern
    const char *pattern;
    enum line_meaning meaning;
    enum offset_kind offset_kind;
    enum { EXACT_NEVER, EXACT_IF_FIRST, EXACT_ALWAYS, EXACT_IN_CALL } exact;
    enum naming naming;
    enum frame_standing standing;
};

#define FRAME(clue, pattern, ...)                                                                  \
    {                                                                                              \
        clue, pattern, MEANS_FRAME, __VA_ARGS__                                                    \
    }

static const struct format formats[] = {
    // Symbolizer markup, which is also libinquest's raw trace.
    {"{{{reset", "{{{reset}}}", MEANS_RESET},
    {"{{{module", "{{{module:%n:%M:elf:%b}}}", MEANS_MODULE},
    {"{{{module", "{{{module:%n:%M:elf:}}}", MEANS_MODULE},
    {"{{{mmap", "{{{mmap:0x%f:0x%z:load:%n:%*:0x%o}}}", MEANS_SEGMENT},
    FRAME("{{{bt", "{{{bt:%w:0x%a:pc}}}", OFFSET_NONE, EXACT_ALWAYS),
    FRAME("{{{bt", "{{{bt:%w:0x%a", OFFSET_NONE),
    FRAME("{{{pc", "{{{pc:0x%a:ra}}}", OFFSET_NONE),
    FRAME("{{{pc", "{{{pc:0x%a", OFFSET_NONE, EXACT_ALWAYS),
    // The kernel.
    FRAME(" ip", "ip %a sp %* in %M[%o,%f+%z]", OFFSET_IN_FILE, EXACT_ALWAYS),
    FRAME(" ip", "ip %a sp %* in %M[%f+%z]", OFFSET_FROM_MAPPING, EXACT_ALWAYS),
    FRAME(" ip", "ip:%a sp:%* in %M[%o,%f+%z]", OFFSET_IN_FILE, EXACT_ALWAYS),
    FRAME(" ip", "ip:%a sp:%* in %M[%f+%z]", OFFSET_FROM_MAPPING, EXACT_ALWAYS),
    // systemd-coredump.
    {"dumped core", "Process %w %* dumped core", MEANS_RESET},
    {"build-id", "Module %M from %*, build-id=%b", MEANS_MODULE},
    {"build-id", "Module %M, build-id=%b", MEANS_MODULE},
    {"build-id", "Module %M with build-id %b", MEANS_MODULE},
    FRAME("(n/a + 0x", "(n/a + 0x", .standing = FRAME_IN_NO_FILE),
    FRAME(" + 0x", "#%n 0x%a %* (%M + 0x%o)", OFFSET_FROM_START, EXACT_IF_FIRST),
    // Android's tombstones.
    FRAME(" pc ", "#%n pc %o <", .standing = FRAME_IN_NO_FILE),
    FRAME(" pc ", "#%n pc %o [", .standing = FRAME_IN_NO_FILE),
    FRAME(" pc ", "#%n pc %o %p %*(BuildId: %b)", OFFSET_ADDRESS, EXACT_IN_CALL),
    FRAME(" pc ", "#%n pc %o %p", OFFSET_ADDRESS, EXACT_IN_CALL),
    // Go. It names its own frames, but not the C code that faulted or that they called.
    FRAME("pc=0x", "[signal %* pc=0x%a]", OFFSET_NONE, EXACT_ALWAYS),
    FRAME("pc=0x", "sp=0x%w pc=0x%a$", .standing = FRAME_IS_SETTLED),
    FRAME("pc=0x", "pc=0x%a$", OFFSET_NONE),
    FRAME("PC=0x", "PC=0x%a m=", OFFSET_NONE, EXACT_ALWAYS),
    FRAME(".go:", ".go:%u +0x%w$", .standing = FRAME_IS_SETTLED),
    // The sanitizers, Chromium, and LLVM's stack dumps with a symbolizer.
    FRAME("BuildId", "#%n 0x%a%* (%M+0x%o) (BuildId: %b)", OFFSET_ADDRESS, EXACT_IF_FIRST),
    FRAME("+0x", "#%n 0x%a%* (%M+0x%o)", OFFSET_ADDRESS, EXACT_IF_FIRST),
    // ThreadSanitizer prints no address, and "<null>" for what it does not know.
    FRAME("<null>", "#%n %* <null> (%M+0x%o) (BuildId: %b)", OFFSET_ADDRESS),
    FRAME("<null>", "#%n %* <null> (%M+0x%o)", OFFSET_ADDRESS),
    // Ceph, in its log and in its crash reports. It leaves out the file where it has a C++ name.
    FRAME("[0x", "(()+0x%w [0x%a]", OFFSET_NONE),
    FRAME("[0x", ": (%l+0x%o) [0x%a]", OFFSET_FROM_SYMBOL),
    FRAME("[0x", "\"(%l+0x%o) [0x%a]", OFFSET_FROM_SYMBOL),
    // glibc's backtrace_symbols, which Redis, MariaDB, Ceph, and older Mono and LLVM use too.
    FRAME("[0x", "%m%t(+0x%o)%*[0x%a]", OFFSET_ADDRESS, .naming = NAMES_EVERY_FILE),
    FRAME("[0x", "%m%t(%w+0x%o)%*[0x%a]", OFFSET_FROM_SYMBOL, .naming = NAMES_EVERY_FILE),
    FRAME("[0x", "%m%t()%*[0x%a]", OFFSET_NONE, .naming = NAMES_EVERY_FILE),
    // MariaDB, where it could run addr2line.
    FRAME("[0x", ":0(%l)[0x%a]", OFFSET_NONE),
    FRAME("[0x", ":%u(%l)[0x%a]", .standing = FRAME_HAS_LINE),
    // glibc's again, for a program that is not relocated.
    FRAME("[0x", "%m%t[0x%a]$", OFFSET_NONE, .naming = NAMES_EVERY_FILE),
    // Crystal.
    FRAME("[0x", "[0x%a] ?? +%w in %m", OFFSET_NONE),
    FRAME("[0x", "[0x%a] %s +%d in %m", OFFSET_FROM_SYMBOL),
    FRAME("[0x", "[0x%a] ??", OFFSET_NONE),
    FRAME("[0x", "[0x%a]$", OFFSET_NONE, .naming = NAMES_EVERY_FILE),
    // gdb.
    FRAME(" in ", "#%n 0x%a in %* from %M$", OFFSET_NONE, EXACT_IF_FIRST, NAMES_LIBRARIES),
    FRAME(" in ", "#%n 0x%a in %w ()$", OFFSET_NONE, EXACT_IF_FIRST, NAMES_LIBRARIES),
    // gdb, the sanitizers, LLVM and Chromium, where they had debug info. Then the rest of gdb's.
    FRAME("#", "#%n 0x%w %*:%u$", .standing = FRAME_IS_SETTLED),
    FRAME("#", "#%n 0x%w %*:%u]$", .standing = FRAME_IS_SETTLED),
    FRAME("#", "#%n 0x%a in ", OFFSET_NONE, EXACT_IF_FIRST),
    // glog and Abseil, which puts the frame's size before its name.
    FRAME("PC: @", "PC: @ 0x%a (unknown) %l$", OFFSET_NONE, EXACT_ALWAYS),
    FRAME("PC: @", "PC: @ 0x%a %l$", OFFSET_NONE, EXACT_ALWAYS),
    FRAME("(unknown)", "@ 0x%a (unknown) %l$", OFFSET_NONE),
    FRAME("(unknown)", "@ 0x%a %*(unknown)$", OFFSET_NONE),
    FRAME("@  ", "@ 0x%a %u %l$", OFFSET_NONE),
    FRAME("@  ", "@ 0x%a %l$", OFFSET_NONE),
    // Chromium, where it gives no file.
    FRAME("#", "#%n 0x%a %l$", OFFSET_NONE),
    // Mono.
    FRAME(" : ", "0x%a - %M : ", OFFSET_NONE),
    FRAME(" :", "0x%a - %M :$", OFFSET_NONE),
    // The JVM's native frames. It prints the first twice, once after a "#".
    FRAME("+0x", "# C [%m+0x%o]", OFFSET_FROM_START, EXACT_ALWAYS),
    FRAME("+0x", "# V [%m+0x%o]", OFFSET_FROM_START, EXACT_ALWAYS),
    FRAME("+0x", "C [%m+0x%o]", OFFSET_FROM_START),
    FRAME("+0x", "V [%m+0x%o]", OFFSET_FROM_START),
    // LLVM's stack dumps without a symbolizer.
    FRAME(" 0x0000", "%n %m 0x%a", OFFSET_NONE),
    // A line of /proc/PID/maps, as the JVM and others append, gives a module's whole path.
    {" r-xp ", "%f-%z r-xp %o %w %w %M$", MEANS_MODULE},
};

struct field_span {
    const char *start, *end;
};

struct match {
    struct field_span fields[128]; // by their letters
    unsigned steps;
};

static bool may_hold(char field, char c)
{
    switch (field) {
    case 'n':
    case 'd':
    case 'u':
        return isdigit((uint8_t)c);
    case 'm':
        return c && !strchr(" ([]:=,", c);
    case 'M':
        return c && !strchr("([", c);
    case 'p':
    case 'w':
        return c && c != ' ';
    case 'l':
    case 's':
    case '*':
        return c;
    default:
        return isxdigit((uint8_t)c);
    }
}

static bool matches(struct match *match, const char *pattern, const char *text);

// " *:6379", " 127.0.0.1:6379 [cluster]" or " unixsocket:/run/redis.sock".
static size_t title_length(const char *text)
{
    size_t length = *text == ' ' ? 1 + strcspn(text + 1, " ([") : 0;
    const char *colon = memrchr(text, ':', length);
    if (!colon || !(text_starts_with(text, " unixsocket:") ||
                    (isdigit((uint8_t)colon[1]) &&
                     colon + 1 + strspn(colon + 1, "0123456789") == text + length)))
        return 0;
    static const char *const modes[] = {" [cluster]", " [sentinel]"};
    for (size_t i = 0; i < COUNT(modes); i++)
        length += text_starts_with(text + length, modes[i]) ? strlen(modes[i]) : 0;
    return text[length] == ' ' ? 0 : length;
}

// Numbers and words take all that they can; the rest, as little as will do.
static bool matches_field(struct match *match, char field, const char *rest, const char *text)
{
    if (field == 't')
        return matches(match, rest, text + title_length(text));
    text += field == 'o' && text_starts_with(text, "0x") ? 2 : 0;
    bool is_greedy = !strchr("Mls*", field);
    size_t least = field != '*', most = 0;
    for (; may_hold(field, text[most]) && match->steps < STEP_LIMIT; match->steps++)
        most++;
    bool is_number = !strchr("mMpwls*", field);
    for (size_t i = least; i <= most && (i == least || !is_number); i++) {
        size_t length = is_greedy ? most - (i - least) : i;
        match->fields[(int)field] = (struct field_span){text, text + length};
        if (matches(match, rest, text + length))
            return true;
    }
    return false;
}

static bool matches(struct match *match, const char *pattern, const char *text)
{
    if (++match->steps > STEP_LIMIT)
        return false;
    for (; *pattern; pattern++) {
        if (*pattern == '%')
            return matches_field(match, pattern[1], pattern + 2, text);
        if (*pattern == '$')
            return !text[strspn(text, " ")];
        if (*text != *pattern)
            return false;
        text += *pattern == ' ' ? strspn(text, " ") : 1;
    }
    return true;
}

// Trying a pattern at every word is slow, and most lines lack one of its fixed parts.
static bool has_fixed_parts(const char *pattern, const char *line)
{
    const char *end = line + strlen(line);
    while (*pattern && line) {
        size_t size = strcspn(pattern, "% $");
        line = size ? memmem(line, (size_t)(end - line), pattern, size) : line;
        pattern += size ? size : *pattern == '%' ? 2 : 1;
    }
    return line != NULL;
}

static bool matches_somewhere(struct match *match, const char *pattern, const char *line)
{
    for (const char *at = line; *at; at++) {
        bool begins_word =
            at == line || strchr(" >\"'`", at[-1]) || (*at == '/' && strchr(")]:=,", at[-1]));
        if ((begins_word || (!isalnum((uint8_t)*pattern) && *pattern != '%')) &&
            matches(match, pattern, at))
            return true;
    }
    return false;
}

static uint64_t number_in(const struct match *match, char field, int base)
{
    const char *start = match->fields[(int)field].start;
    return start ? strtoull(start, NULL, base) : 0;
}

static const char *text_in(struct arena *arena, const struct match *match, char field)
{
    struct field_span span = match->fields[(int)field];
    return span.start ? must(arena_strndup(arena, span.start, (size_t)(span.end - span.start)))
                      : NULL;
}

static struct log_facts facts_of(struct arena *arena, const struct format *format,
                                 const struct match *match, const char *line)
{
    struct log_facts facts = {
        .naming = format->naming,
        .standing = format->standing,
        .is_in_call = format->exact == EXACT_IN_CALL,
        .label = text_in(arena, match, 'l'),
        .meaning = format->meaning,
        .offset_kind = format->offset_kind,
        .has_number = match->fields['n'].start,
        .number = number_in(match, 'n', 10),
        .address = number_in(match, 'a', 16),
        .offset = number_in(match, 'o', 16) + number_in(match, 'd', 10),
        .start = number_in(match, 'f', 16),
        .size = number_in(match, 'z', 16),
        .module = text_in(arena, match, match->fields['m'].start ? 'm' : 'M'),
        .build_id = text_in(arena, match, 'b'),
    };
    if (match->fields['p'].start) { // Android's may be inside an archive: base.apk!libapp.so
        const char *path = text_in(arena, match, 'p'), *member = strrchr(path, '!');
        facts.module =
            member ? arena_printf(arena, "%.*s/%s", (int)(member - path), path, member + 1) : path;
    }
    if (format->offset_kind == OFFSET_FROM_SYMBOL)
        facts.symbol = text_in(arena, match, match->fields['s'].start ? 's' : 'w');
    struct field_span module = match->fields['m'];
    if (format->naming == NAMES_EVERY_FILE && module.start && module.start > line)
        facts.up_to_module = must(arena_strndup(arena, line, (size_t)(module.end - line)));
    facts.is_exact =
        format->exact == EXACT_ALWAYS || (format->exact == EXACT_IF_FIRST && facts.number == 0);
    // Chromium gives the offset of the byte before each address, even a faulting one.
    if (facts.offset_kind == OFFSET_ADDRESS && facts.address &&
        (facts.address - facts.offset) % PAGE == 1) {
        facts.offset++;
        facts.is_exact = false;
    }
    return facts;
}

// Most lines of a log hold none of these, and every pattern holds one.
static bool may_match(const char *line)
{
    static const struct {
        const char *text;
        char rare; // in every line with a pattern that has only this sign
    } signs[] = {{"0x", 'x'},       {"{{{", '{'},    {" ip", '['},        {" pc ", '#'},
                 {"build-id", 'M'}, {" r-xp ", 'x'}, {"dumped core", 'P'}};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (line_find(line, signs[i].rare, signs[i].text))
            return true;
    return false;
}

struct log_facts log_read_facts(struct arena *arena, const char *plain_line)
{
    if (strnlen(plain_line, LOG_PATTERN_LINE_LIMIT) == LOG_PATTERN_LINE_LIMIT ||
        !may_match(plain_line))
        return (struct log_facts){0};
    bool has_clue = false;
    for (const struct format *format = formats; format < formats + COUNT(formats); format++) {
        if (format == formats || format->clue != format[-1].clue) // equal literals are merged
            has_clue = strstr(plain_line, format->clue);
        if (!has_clue || !has_fixed_parts(format->pattern, plain_line))
            continue;
        struct match match = {0};
        if (matches_somewhere(&match, format->pattern, plain_line))
            return facts_of(arena, format, &match, plain_line);
    }
    return (struct log_facts){0};
}
