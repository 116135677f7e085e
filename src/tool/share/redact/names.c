// Names of files and functions: which are public, and what is left of the others.
#include "engine/base/text.h"
#include "tool/share/redact/redactor.h"
#include "tool/support/must.h"
#include "tool/symbols/package.h"

// Known by name, so that they stay in a report from another machine, or one without folders.
static const char runtime_libraries[] =
    "lib@(c|m|dl|rt|pthread|stdc++|c++|c++abi|gcc_s|inquest-guard|inquest-preload)?(-+([0-9.])).so*"
    "([0-9.]) "
    "ld-@(linux|musl)?(-x86-64|-x86_64|-aarch64|-i386).so*([0-9.]) \\[vdso]";

bool file_is_public(struct redactor *r, const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib",
                                          "/bin/",    "/sbin/",    NULL};
    static bool answers[] = {false, true};
    if (!path)
        return false;
    uint64_t key = hash_text(HASH_START, path);
    bool *answer = map_get(&r->system_files, key);
    if (!answer) {
        struct package package;
        answer = &answers[text_is_like(path_base_name(path), runtime_libraries) ||
                          (text_starts_with_any(path, folders) &&
                           package_owning(r->arena, NULL, path, &package))];
        must(map_put(r->arena, &r->system_files, key, answer));
    }
    return *answer;
}

const char *source_name(struct arena *arena, const char *path)
{
    if (text_starts_with(path, "data:"))
        return HIDDEN;
    size_t size = text_contains(path, "://") ? strcspn(path, "?#") : strlen(path);
    const char *name = path_base_name(must(arena_strndup(arena, path, size)));
    return strrchr(name, '\\') ? strrchr(name, '\\') + 1 : name;
}

const char *function_without_folders(struct arena *arena, const char *name)
{
    if (text_starts_with(name, "RegExp:") || text_starts_with(name, "RegExp "))
        return "RegExp";
    const char *first = name; // slash, other than an operator's
    while (
        (first = strchr(first, '/')) &&
        (strchr("(=[", first[1]) || (first - name >= 8 && text_starts_with(first - 8, "operator"))))
        first++;
    if (!first)
        return name;
    const char *start = first;
    while (start > name && !strchr(" @(<[\"'*~,", start[-1]))
        start--;
    // Go's names begin with their package, which is a name rather than a folder.
    if (start == name && first > name && !strchr("._", name[0]) && !strpbrk(name, " :@"))
        return name;
    return arena_printf(arena, "%.*s%s", (int)(start - name), name, strrchr(first, '/') + 1);
}

json_t *keep_name(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *name = json_string_value(value);
    if (name && rule->words && word_is_listed(name, rule->words))
        return tree_text(name);
    if (!name)
        return NULL;
    return tree_text(r->level == REDACT_NAMES ? HIDDEN : function_without_folders(r->arena, name));
}

static const char *file_name_of(struct redactor *r, const char *path)
{
    return r->level != REDACT_NAMES || file_is_public(r, path) ? path_base_name(path) : HIDDEN;
}

json_t *keep_file_name(struct redactor *r, const json_t *value, const struct rule *rule)
{
    return json_is_string(value) ? tree_text(file_name_of(r, json_string_value(value))) : NULL;
}

json_t *keep_command(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *program = json_string_value(json_array_get(value, 0));
    bool is_a_file = program && !strpbrk(program, " \t\n=;&|"); // and no line for a shell
    json_t *words = must(json_array());
    tree_append(words, tree_text(is_a_file ? file_name_of(r, program) : HIDDEN));
    if (json_array_size(value) > 1)
        tree_append(words, tree_text(HIDDEN));
    return words;
}

json_t *keep_shell_command(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *line = json_is_string(value) ? json_string_value(value) : "";
    size_t size = strcspn(line, " ");
    const char *program = must(arena_strndup(r->arena, line, size));
    if (r->level == REDACT_NAMES || !text_is_like(program, "+([A-Za-z0-9_./+-])"))
        return tree_text(HIDDEN);
    return tree_text(
        arena_printf(r->arena, "%s%s", path_base_name(program), line[size] ? " " HIDDEN : ""));
}

// Even a variable's name tells what is in the environment.
json_t *keep_difference_name(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *kind = field_string(r->object, "kind");
    bool is_safe = word_is_listed(kind, "program library") && json_is_string(value);
    for (struct elements each = field_elements(r->object, "sides"); elements_next(&each);) {
        const char *path = field_string(each.value, "path");
        is_safe &= r->level != REDACT_NAMES || !path || file_is_public(r, path);
    }
    return tree_text(text_equal(kind, "output") ? kind
                     : is_safe                  ? path_base_name(json_string_value(value))
                                                : HIDDEN);
}

// A firm's own kernel or image may be named after it, or after the host that built it.
json_t *keep_release(struct redactor *r, const json_t *value, const struct rule *rule)
{
    const char *release = json_string_value(value);
    size_t size = release ? strspn(release, "0123456789.-") : 0;
    while (size && strchr(".-", release[size - 1]))
        size--;
    return size ? tree_text(must(arena_strndup(r->arena, release, size))) : NULL;
}

json_t *keep_system_name(struct redactor *r, const json_t *value, const struct rule *rule)
{
    static const char words[] =
        "?(v)+([0-9.]) Debian GNU/Linux Ubuntu LTS Fedora Linux Arch Alpine Red Hat Enterprise "
        "CentOS Stream Rocky AlmaLinux Amazon Oracle Server SUSE openSUSE Leap Tumbleweed SP[0-9] "
        "Gentoo NixOS Mint Manjaro Void Raspbian Kali Pop!_OS";
    char *rest = (char *)element_text(r->arena, value);
    struct writer kept = writer_to_arena(r->arena);
    for (const char *word; text_is_like(word = strsep(&rest, " "), words);)
        writer_printf(&kept, "%s%s", kept.length ? " " : "", word);
    return kept.length ? tree_text(writer_text(&kept)) : NULL;
}
