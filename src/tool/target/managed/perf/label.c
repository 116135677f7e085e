#include "tool/target/managed/perf/label.h"

#include "engine/base/text.h"
#include "tool/support/must.h"

#include <ctype.h>

static const char *const v8_kinds[] = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:", NULL};

static const char *copy(struct arena *arena, const char *start, const char *end)
{
    return must(arena_strndup(arena, start, (size_t)(end - start)));
}

// "instance int32 [Assembly] Namespace.Type::Method(int32)[Tier]"
static bool parse_dotnet(struct arena *arena, const char *label, struct source_frame *out)
{
    const char *method = strstr(label, "::"), *start = NULL;
    const char *end = method ? strchr(method, '(') : NULL;
    for (const char *c = label; end && (c = strstr(c, " [")) && c < method; c++) {
        const char *after = c + 2 + strcspn(c + 2, "[] ");
        start = text_starts_with(after, "] ") ? after + 2 : start;
    }
    if (!start || start > method)
        return false;
    if (text_starts_with(start, "dynamicClass::")) // stands for no class at all
        start = method + 2;
    *out = (struct source_frame){.function = copy(arena, start, end), .runtime = "dotnet"};
    return true;
}

static const char *without_number(const char *start, const char *end)
{
    const char *c = end;
    while (c > start && isdigit((unsigned char)c[-1]))
        c--;
    return c < end && c > start && c[-1] == ':' ? c - 1 : end;
}

// "JS:*name /path/file.js:LINE:COLUMN", where the line is that of the definition.
static bool parse_v8(struct arena *arena, const char *label, struct source_frame *out)
{
    if (!text_starts_with_any(label, v8_kinds))
        return false;
    const char *name = strchr(label, ':') + 1;
    name += strspn(name, "~^+*'");
    const char *end = name + strlen(name);
    const char *gap = strstr(name, " /") ?: strrchr(name, ' ');
    *out = (struct source_frame){.runtime = "node"};
    if (gap && gap + 1 < end)
        out->file = copy(arena, gap + 1, without_number(gap + 1, without_number(gap + 1, end)));
    out->function = gap == name || !*name ? "(anonymous)" : copy(arena, name, gap ?: end);
    return true;
}

bool label_has_false_lines(const char *label)
{
    return text_starts_with_any(label, v8_kinds) && strchr(label, ':')[1] != '*';
}

struct source_frame label_parse(struct arena *arena, const char *label)
{
    struct source_frame frame = {.function = *label ? label : NULL, .runtime = "jit"};
    if (!parse_v8(arena, label, &frame))
        parse_dotnet(arena, label, &frame);
    return frame;
}
