#include "tool/control/container/image.h"

#include "engine/base/text.h"
#include "tool/support/json_field.h"
#include "tool/support/must.h"
#include "tool/support/spawn.h"

enum { ENDING_TIMEOUT = 20 }; // seconds

static const char *const store_options[] = {
    "cgroup-manager", "connection",     "events-backend", "identity", "imagestore", "root",
    "runroot",        "storage-driver", "tmpdir",         "url",      NULL};
static const char *const pull_options[] = {
    "arch", "authfile", "cert-dir",   "creds",   "decryption-key", "disable-content-trust",
    "os",   "platform", "tls-verify", "variant", "quiet",          NULL};

// What a container may need in order to start at all.
static const char *const start_options[] = {"arch",    "os",      "platform", "variant", "rootfs",
                                            "runtime", "cgroups", "ulimit",   "module",  NULL};

// `ENGINE GROUP VERB`, with those of the user's options that choose the store, and any of `more`.
static text_list begin_line(struct arena *arena, const struct engine_line *line, const char *group,
                            const char *verb, const char *const *more)
{
    text_list words = {0};
    for (size_t i = 0; i < line->prefix_count; i++)
        must_push(arena, &words, line->words[i]);
    must_push(arena, &words, group);
    must_push(arena, &words, verb);
    vector_for_each (option, &line->options)
        if (text_is_one_of(option->name, store_options) ||
            (more && text_is_one_of(option->name, more)))
            must_push(arena, &words, arena_printf(arena, "--%s=%s", option->name, option->value));
    return words;
}

static struct spawn_result execute(struct arena *arena, const struct engine_line *line,
                                   text_list words, struct capture_options capture)
{
    must_push(arena, &words, NULL);
    struct spawn engine = {.argv = words.items, .program = line->program, .ends_with_us = true};
    return spawn_capture(arena, engine, capture);
}

static const char *ask(struct arena *arena, const struct engine_line *line, const char *verb)
{
    bool pulls = text_equal(verb, "pull");
    text_list words = begin_line(arena, line, "image", verb, pulls ? pull_options : NULL);
    must_push(arena, &words, line->image);
    return execute(arena, line, words, (struct capture_options){.shows_output = pulls}).output;
}

bool image_try(struct arena *arena, const struct engine_line *line, const text_list *options,
               const char *const *command)
{
    text_list words = begin_line(arena, line, "container", "run", start_options);
    must_push(arena, &words, "--rm");
    must_push(arena, &words, "--network=none");
    vector_for_each (option, options)
        must_push(arena, &words, *option);
    must_push(arena, &words, line->image);
    for (; *command; command++)
        must_push(arena, &words, *command);
    return execute(arena, line, words, (struct capture_options){0}).succeeded;
}

void engine_end(struct arena *arena, enum engine_ending how, const struct engine_line *line,
                const char *name)
{
    text_list words =
        begin_line(arena, line, "container", how == ENGINE_KILL ? "kill" : "rm", NULL);
    if (how == ENGINE_REMOVE)
        must_push(arena, &words, "-fv"); // with its unnamed volumes, as --rm does
    must_push(arena, &words, name);
    execute(arena, line, words, (struct capture_options){.seconds = ENDING_TIMEOUT});
}

// A list of one description, or NULL.
static json_t *describe(struct arena *arena, const struct engine_line *line)
{
    json_t *list = json_loads(ask(arena, line, "inspect"), 0, NULL);
    if (json_is_object(json_array_get(list, 0)))
        return list;
    json_decref(list);
    return NULL;
}

static json_t *fetch(struct arena *arena, const struct engine_line *line)
{
    const char *policy = engine_line_value(line, "pull");
    bool wants_newest = text_equal(policy, "always") || text_equal(policy, "newer");
    json_t *list = wants_newest ? NULL : describe(arena, line);
    if (list || text_equal(policy, "never"))
        return list;
    ask(arena, line, "pull");
    return describe(arena, line);
}

static void add_words(struct arena *arena, text_list *words, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            must_push(arena, words, element_text(arena, json_array_get(list, i)));
}

// Podman also takes a list in JSON.
static void add_entry_point(struct arena *arena, text_list *words, const char *given)
{
    json_t *list = json_loads(given, 0, NULL);
    if (json_is_array(list))
        add_words(arena, words, list);
    else if (*given)
        must_push(arena, words, given);
    json_decref(list);
}

// "arm64" of linux/arm64/v8.
static const char *asked_architecture(struct arena *arena, const struct engine_line *line)
{
    const char *platform = engine_line_value(line, "platform");
    if (!platform || !*platform || text_equal(platform, "linux"))
        return engine_line_value(line, "arch");
    platform += strchr(platform, '/') ? strcspn(platform, "/") + 1 : 0;
    return must(arena_strndup(arena, platform, strcspn(platform, "/")));
}

void image_read(struct arena *arena, const struct engine_line *line, const json_t *description,
                struct image *out)
{
    const json_t *config = json_object_get(description, "Config");
    *out = (struct image){.architecture = asked_architecture(arena, line)};
    if (!out->architecture)
        out->architecture = field_text(arena, description, "Architecture");

    const char *entry_point = engine_line_value(line, "entrypoint");
    if (entry_point) // which also drops the image's arguments
        add_entry_point(arena, &out->command, entry_point);
    else
        add_words(arena, &out->command, json_object_get(config, "Entrypoint"));
    if (!entry_point && !line->command[0])
        add_words(arena, &out->command, json_object_get(config, "Cmd"));
    for (char *const *word = line->command; *word; word++)
        must_push(arena, &out->command, *word);
}

bool image_inspect(struct arena *arena, const struct engine_line *line, struct image *out)
{
    bool is_folder = engine_line_flag(line, "rootfs");
    json_t *list = is_folder ? NULL : fetch(arena, line);
    if (!list && !is_folder)
        return false;
    image_read(arena, line, json_array_get(list, 0), out);
    json_decref(list);
    return true;
}
