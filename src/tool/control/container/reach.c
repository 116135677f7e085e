#include "tool/control/container/reach.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/json_field.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SETTINGS_LIMIT = 4 << 20 };

// `docker` is often Podman under another name, so the settings of both count for both.
static const char *const choosing_variables[] = {"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST",
                                                 "CONTAINER_CONNECTION", NULL};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *in_home(struct arena *arena, const char *name, const char *otherwise)
{
    const char *home = variable("HOME");
    return variable(name) ? variable(name)
                          : arena_printf(arena, "%s/%s", home ? home : "", otherwise);
}

static bool has_current_context(void)
{
    SCRATCH_ARENA(scratch);
    const char *folder = in_home(&scratch, "DOCKER_CONFIG", ".docker");
    struct bytes text;
    if (!file_read(&scratch, NULL, arena_printf(&scratch, "%s/config.json", folder), SETTINGS_LIMIT,
                   &text, NULL))
        return false;
    json_t *settings = json_loadb((const char *)text.data, text.size, 0, NULL);
    const char *context = field_string(settings, "currentContext");
    bool has_one = context && *context && !text_equal(context, "default");
    json_decref(settings);
    return has_one;
}

static bool sets_remote(const char *path)
{
    SCRATCH_ARENA(scratch);
    struct bytes text;
    if (!path || !file_read(&scratch, NULL, path, SETTINGS_LIMIT, &text, NULL))
        return false;
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        if (text_contains(line, "remote") && text_contains(line, "true"))
            return true;
    }
    return false;
}

static bool is_configured_remote(void)
{
    SCRATCH_ARENA(scratch);
    const char *const folders[] = {"/usr/share", "/etc",
                                   in_home(&scratch, "XDG_CONFIG_HOME", ".config")};
    bool is_remote = sets_remote(variable("CONTAINERS_CONF")) ||
                     sets_remote(variable("CONTAINERS_CONF_OVERRIDE"));
    // Not by glob, which would bring the look-up of users into the static build.
    for (size_t i = 0; i < COUNT(folders); i++) {
        const char *path = arena_printf(&scratch, "%s/containers/containers.conf", folders[i]);
        is_remote |= sets_remote(path);
        DIR *parts = opendir(arena_printf(&scratch, "%s.d", path));
        for (const struct dirent *part; parts && (part = readdir(parts));)
            is_remote |= text_ends_with(part->d_name, ".conf") &&
                         sets_remote(arena_printf(&scratch, "%s.d/%s", path, part->d_name));
        if (parts)
            closedir(parts);
    }
    return is_remote;
}

// As when a container is given the socket of the engine that runs it.
static bool socket_is_lent(void)
{
    struct stat socket, folder;
    if (stat("/var/run/docker.sock", &socket) != 0 || stat("/var/run/", &folder) != 0)
        return false;
    return socket.st_dev != folder.st_dev || access("/.dockerenv", F_OK) == 0 ||
           access("/run/.containerenv", F_OK) == 0;
}

// A snap has a /tmp of its own, and Podman is also built as a client alone.
static bool is_confined_or_a_client(const char *program)
{
    char real[PATH_LIMIT];
    const char *name = realpath(program, real) ? path_base_name(real) : "";
    return text_equal(name, "snap") || text_contains(name, "remote");
}

enum engine_reach engine_reach(const struct engine_line *line)
{
    bool is_docker = text_equal(line->engine, "docker");
    const char *host = engine_line_value(line, "url");
    host = host ? host : line->host;
    host = host ? host : variable(is_docker ? "DOCKER_HOST" : "CONTAINER_HOST");
    if (host && !text_starts_with(host, "unix:"))
        return ENGINE_IS_ELSEWHERE;
    bool is_chosen = host || line->chooses_engine || engine_line_value(line, "connection") ||
                     engine_line_value(line, "module");
    for (const char *const *name = choosing_variables; *name; name++)
        is_chosen |= variable(*name) && (is_docker || !text_starts_with(*name, "DOCKER"));
    if (is_chosen || is_configured_remote() || is_confined_or_a_client(line->program) ||
        (is_docker && (has_current_context() || socket_is_lent())))
        return ENGINE_MAY_BE_ELSEWHERE;
    return ENGINE_IS_HERE;
}

static uint64_t hash_setting(uint64_t key, const char *setting)
{
    return hash_text(key + 1, setting ? setting : "");
}

uint64_t engine_key(const struct engine_line *line)
{
    uint64_t key = hash_setting(HASH_START + has_current_context(), variable("DOCKER_CONFIG"));
    key = hash_setting(key, engine_line_value(line, "url"));
    key = hash_setting(key, engine_line_value(line, "connection"));
    for (size_t i = 0; i < line->prefix_count; i++)
        key = hash_setting(key, line->words[i]);
    for (const char *const *name = choosing_variables; *name; name++)
        key = hash_setting(key, variable(*name));
    return key;
}
