#include "tool/commands/check/link_command.h"

#include "engine/base/file.h"
#include "engine/base/map.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/saved_text.h"
#include "tool/support/spawn.h"
#include "tool/target/loader/archive.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

enum { RESPONSE_FILES = 100, RESPONSE_SIZE = 64 << 20 };

static bool is_go_linker(const char *executable)
{
    return text_contains(executable, "/pkg/tool/") && text_ends_with(executable, "/link");
}

bool is_linker(const char *executable, const char *first_word)
{
    static const char *const linkers[] = {"ld",  "ld.bfd", "ld.gold", "ld.lld", "ld.mold",
                                          "lld", "gold",   "mold",    "wild"};
    const char *spellings[] = {path_base_name(first_word), path_base_name(executable)};
    for (size_t i = 0; i < COUNT(spellings) * COUNT(linkers); i++) {
        const char *name = spellings[i % 2], *linker = linkers[i / 2], *at = strstr(name, linker);
        const char *after = at ? at + strlen(linker) : NULL; // as in x86_64-linux-gnu-ld.lld-19
        if (at && (at == name || at[-1] == '-') &&
            (!*after || (*after == '-' && isdigit((uint8_t)after[1]))))
            return true;
    }
    return is_go_linker(executable);
}

const char *link_command_path(struct arena *arena, const struct link_command *command,
                              const char *path)
{
    char buffer[PATH_LIMIT];
    const char *here = arena_printf(arena, "%s/", getcwd(buffer, sizeof buffer) ? buffer : "");
    if (path[0] != '/')
        path = arena_printf(arena, "%s/%s", command->folder, path);
    if (strstr(path, "/../") && realpath(path, buffer))
        path = must(arena_strdup(arena, buffer));
    bool is_inside = text_starts_with(path, here) && !strchr("/-", path[strlen(here)]);
    return is_inside ? path + strlen(here) : path;
}

// Takes one word of a response file, in place. NULL at the end.
static const char *take_word(char **text)
{
    char *from = *text + strspn(*text, " \t\r\n"), *word = from, *to = from, quote = 0;
    if (!*from)
        return NULL;
    for (; *from && (quote || !isspace((uint8_t)*from)); from++) {
        if (*from == '\\' && from[1])
            *to++ = *++from;
        else if (*from == quote || (!quote && strchr("'\"", *from)))
            quote = quote ? 0 : *from;
        else
            *to++ = *from;
    }
    *text = from + (*from != '\0');
    *to = '\0';
    return word;
}

// The limits are on all files together, since a few that name each other can multiply.
struct expansion {
    text_list words;
    size_t files, size;
};

static void expand_word(struct arena *arena, const struct link_command *command, const char *word,
                        struct expansion *out)
{
    struct bytes file;
    if (word[0] != '@' || out->files == RESPONSE_FILES || out->size >= RESPONSE_SIZE ||
        !file_read(arena, NULL, link_command_path(arena, command, word + 1),
                   RESPONSE_SIZE - out->size, &file, NULL)) {
        must_push(arena, &out->words, word);
        return;
    }
    out->files++;
    out->size += file.size;
    char *text = must(arena_strdup(arena, (const char *)file.data));
    while ((word = take_word(&text)))
        expand_word(arena, command, word, out);
}

// The value of "-Lx", "-L x", "--library-path=x" or "--library-path x" at words[*i]; or NULL.
static const char *option_value(const text_list *words, size_t *i, const char *letter,
                                const char *name)
{
    const char *word = words->items[*i];
    if (text_equal(word, letter) || text_equal(word, name))
        return *i + 1 < words->count ? words->items[++*i] : NULL;
    if (name && text_starts_with(word, name) && word[strlen(name)] == '=')
        return word + strlen(name) + 1;
    return letter && text_starts_with(word, letter) ? word + strlen(letter) : NULL;
}

// The lowest bit of `states` says whether libraries are static now; --push-state shifts it up.
static uint64_t next_states(uint64_t states, const char *word)
{
    static const char *const to_static[] = {"-static", "-Bstatic", "-dn", "-non_shared", NULL};
    static const char *const to_dynamic[] = {"-Bdynamic", "-dy", "-call_shared", NULL};
    word += text_starts_with(word, "--");
    if (text_equal(word, "-push-state"))
        return states << 1 | (states & 1);
    if (text_equal(word, "-pop-state"))
        return states >> 1;
    return text_is_one_of(word, to_static)    ? states | 1
           : text_is_one_of(word, to_dynamic) ? states & ~UINT64_C(1)
                                              : states;
}

void link_command_parse(struct arena *arena, struct link_command *command)
{
    static const char *const other_work[] = {
        "-r", "-Ur", "--relocatable", "--version", "--help", "-V=full", NULL};
    struct expansion expansion = {0};
    for (size_t i = 1; i < command->words.count; i++)
        expand_word(arena, command, command->words.items[i], &expansion);
    text_list words = expansion.words;
    bool other = false, go = is_go_linker(command->linker);
    uint64_t states = 0;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value;
        states = next_states(states, word);
        other |= text_is_one_of(word, other_work) && !(go && text_equal(word, "-r"));
        if ((value = option_value(&words, &i, "-o", "--output")))
            command->output = value;
        else if ((value = option_value(&words, &i, "-L", "--library-path")))
            must_push(arena, &command->search_folders, value);
        else if (!go && (value = option_value(&words, &i, "-l", "--library")))
            must_push(arena, &command->libraries, (struct link_library){value, states & 1});
        else if ((value = option_value(&words, &i, NULL, "--sysroot")))
            command->sysroot = value;
        else if ((value = option_value(&words, &i, "-z", NULL)) &&
                 text_starts_with(value, "x86-64-v"))
            command->level_option = arena_printf(arena, "-z %s", value);
        else if (!command->first_object && word[0] != '-' && text_ends_with(word, ".o"))
            command->first_object = link_command_path(arena, command, word);
    }
    command->makes_loadable = !other && (command->output || command->first_object);
    command->output =
        link_command_path(arena, command, command->output ? command->output : "a.out");
}

static bool is_mold(const struct link_command *command)
{
    return text_contains(path_base_name(command->linker), "mold");
}

// Of the inputs, mold traces even those that it leaves out, so its map is read instead.
static char *link_again(struct arena *arena, const struct link_command *command)
{
    const char *folder = is_go_linker(command->linker) ? NULL : folder_make_temporary(arena, NULL);
    if (!folder)
        return NULL;
    text_list words = {0};
    for (size_t i = 0; i < command->words.count;
         i++) // less those that would rewrite the build's files
        if (!option_value(&command->words, &i, NULL, "--dependency-file") &&
            !option_value(&command->words, &i, NULL, "-Map") &&
            !option_value(&command->words, &i, NULL, "--Map"))
            must_push(arena, &words, command->words.items[i]);
    const char *list = is_mold(command) ? "--print-map" : "--trace"; // twice, GNU ld names members
    const char *more[] = {list, list, "-o", arena_printf(arena, "%s/output", folder), NULL};
    for (size_t i = 0; i < COUNT(more); i++)
        must_push(arena, &words, more[i]);
    struct spawn linker = {.argv = words.items,
                           .program = command->linker,
                           .environment = command->environment,
                           .folder = command->folder};
    char *listing =
        spawn_capture(arena, linker, (struct capture_options){0}).output; // LTO may take hours
    folder_remove(folder);
    return listing;
}

// "    0x1710    4    16    libfast.a(twice.o):(.text)"
static char *input_in_map(char *line)
{
    char *end = strstr(line, ":(");
    for (int column = 0; end && column < 3; column++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    if (!end || line >= end)
        return NULL;
    *end = '\0';
    return line + strspn(line, " ");
}

// A compiler's temporary object means nothing to its user, but its source does.
static const char *name_for_person(struct arena *arena, const struct elf *elf)
{
    const char *chosen = getenv("TMPDIR"), *temporary = chosen ? chosen : "/tmp";
    struct elf_symbols symbols = elf_symbols_of(elf, SHT_SYMTAB);
    struct symbol first = elf_symbol_at(&symbols, 1);
    bool is_temporary = text_starts_with(elf->path, temporary) &&
                        (size_t)path_folder_length(elf->path) <= strlen(temporary) + 1;
    return is_temporary && first.type == STT_FILE
               ? arena_printf(arena, "%s (as %s)", first.name, elf->path)
               : elf->path;
}

struct input_reader {
    struct arena *arena;
    const struct link_command *command;
    struct map seen, archives;
    object_files inputs;
};

static void add_input(struct input_reader *reader, struct bytes bytes, const char *path)
{
    const struct elf *elf = elf_parse(reader->arena, bytes, path, NULL);
    if (elf && elf->type == ET_REL)
        must_push(reader->arena, &reader->inputs,
                  (struct object_file){elf, name_for_person(reader->arena, elf)});
}

static void add_member(struct input_reader *reader, const char *path, const char *name)
{
    struct arena *arena = reader->arena;
    path = link_command_path(arena, reader->command, path);
    archive_members *members = map_get(&reader->archives, hash_text(HASH_START, path));
    struct bytes file;
    if (!members) {
        members = must(arena_new(arena, archive_members));
        must(map_put(arena, &reader->archives, hash_text(HASH_START, path), members));
        if (file_map(arena, NULL, path, &file, NULL) && archive_has_magic(file))
            archive_read(arena, file, path, members, NULL);
    }
    vector_for_each (member, members)
        if (text_equal(path_base_name(member->name), path_base_name(name)))
            add_input(reader, member->bytes, arena_printf(arena, "%s(%s)", path, member->name));
}

// "file.o", "lib.a(member.o)" or "(lib.a)member.o"
static void read_input(struct input_reader *reader, char *text)
{
    uint64_t key = hash_text(HASH_START, text);
    if (map_get(&reader->seen, key))
        return;
    must(map_put(reader->arena, &reader->seen, key, text));
    const char *path = link_command_path(reader->arena, reader->command, text);
    char *open = text[0] == '(' ? text : strrchr(text, '('), *close = strrchr(text, ')');
    struct bytes file;
    if (file_map(reader->arena, NULL, path, &file, NULL)) {
        add_input(reader, file, path);
    } else if (open && close > open) {
        *open = *close = '\0';
        add_member(reader, open == text ? text + 1 : text, open == text ? close + 1 : open + 1);
    }
}

object_files link_command_inputs(struct arena *arena, const struct link_command *command)
{
    struct input_reader reader = {arena, command};
    text_lines lines = saved_text_lines(arena, link_again(arena, command));
    vector_for_each (line, &lines) {
        char *input = is_mold(command) ? input_in_map(*line) : *line;
        if (input)
            read_input(&reader, input);
    }
    return reader.inputs;
}
