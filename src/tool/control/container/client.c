#include "tool/control/container/client.h"

#include "engine/base/file.h"
#include "engine/base/text.h"
#include "guard/layout.h"
#include "tool/control/container/image.h"
#include "tool/control/container/reach.h"
#include "tool/control/container/whole_paths.h"
#include "tool/support/features.h"
#include "tool/support/must.h"
#include "tool/support/say.h"
#include "tool/support/shell_status.h"
#include "tool/target/dump/live_proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct client {
    struct arena *arena;
    const char *folder;
    size_t number;
    struct container_order order;
    struct engine_line line;
    enum engine_reach reach;
    struct image image;
    const char *tool;
    bool needs_labels; // SELinux lets a container use only files that are labelled for it
    text_list words;   // the new line
    struct container_message message;
};

const char *static_tool_path(struct arena *arena)
{
    const char *self = proc_link(arena, getpid(), "exe");
    if (!self || build_is_static())
        return self;
    const char *path = arena_printf(arena, "%.*sinquest-static", path_folder_length(self), self);
    return access(path, X_OK) == 0 ? path : NULL;
}

static bool skip(struct client *client, const struct message *why, const struct message *remedy)
{
    struct arena *arena = client->arena;
    why = MESSAGE(arena, "container-skipped",
                  "crashes inside '{engine:word} run{? {image:text}}' show only in its exit "
                  "status: {why:message}",
                  client->line.engine, client->line.image, why);
    must_push(arena, &client->message.report.advice, advice_not_watched(arena, why, remedy));
    return false;
}

// Whether the line says what is to become of the container, or how to find it again.
static bool has_handle(const struct engine_line *line)
{
    static const char *const handles[] = {"rm",         "name", "cidfile",    "label",
                                          "label-file", "pod",  "pod-id-file"};
    for (size_t i = 0; i < COUNT(handles); i++)
        if (engine_line_value(line, handles[i]))
            return true;
    return false;
}

// A try's container that has no name, and after which the try ends, is of no use to anyone.
static bool is_disposable(const struct client *client)
{
    return client->order.is_whole_try && !has_handle(&client->line);
}

// The rest of the try may still ask for the latest container. --detach prints an ID to keep.
bool container_is_removed_later(const struct container_order *order, const struct engine_line *line)
{
    return order->try_tag && !order->is_whole_try && !has_handle(line) &&
           !engine_line_flag(line, "detach");
}

static bool may_watch(struct client *client)
{
    const struct engine_line *line = &client->line;
    const char *restart = engine_line_value(line, "restart");
    if (line->unknown_option)
        return skip(client,
                    MESSAGE(client->arena, "unknown-engine-option",
                            "inquest does not know whether {option:text} takes a value",
                            line->unknown_option),
                    PHRASE("join-option-value", "write it as --OPTION=VALUE, or as --OPTION=true"));
    if (!client->tool)
        return skip(client, PHRASE("no-static-tool", "there is no inquest-static beside inquest"),
                    PHRASE("install-static-tool",
                           "install it, or build it on a machine that has the static C library"));
    if (client->reach == ENGINE_IS_ELSEWHERE)
        return skip(client,
                    PHRASE("engine-elsewhere",
                           "the engine may be on another machine, which lacks our files"),
                    PHRASE("run-beside-engine", "run inquest on the engine's machine"));
    if (restart && !text_equal(restart, "no"))
        return skip(client,
                    PHRASE("container-may-restart", "it may restart after inquest has gone"),
                    PHRASE("drop-restart", "drop --restart"));
    if (!engine_line_flag(line, "rm") && !is_disposable(client) &&
        !container_is_removed_later(&client->order, line))
        return skip(
            client,
            PHRASE("container-kept", "it is kept, and would depend on inquest's files for good"),
            PHRASE("add-rm", "add --rm"));
    return true;
}

static bool knows_command(struct client *client)
{
    static const char *const inits[] = {"/init", "/sbin/init", "/usr/sbin/init",
                                        "/usr/local/sbin/init", NULL};
    if (!image_inspect(client->arena, &client->line, &client->image))
        return skip(client, PHRASE("image-unknown", "the engine does not describe that image"),
                    PHRASE("check-image-name", "check its name, and that the engine is running"));
    if (client->image.command.count == 0)
        return false; // as the engine will say
    const char *first = client->image.command.items[0];
    if (text_is_one_of(first, inits) || text_equal(path_base_name(first), "systemd"))
        return skip(
            client,
            MESSAGE(client->arena, "must-be-init", "{program:text} must be process 1", first),
            PHRASE("mount-static-tool", "put inquest-static in the image or mount it, and start "
                                        "the command with 'inquest-static run --'"));
    return true;
}

static bool is_emulated(const char *architecture)
{
#if defined __aarch64__
    static const char *const native[] = {"arm64", "aarch64", NULL};
#else
    static const char *const native[] = {"amd64", "x86_64", "x86-64", "386", "i386", NULL};
#endif
    return architecture && *architecture && !text_is_one_of(architecture, native);
}

static void add(struct client *client, const char *word)
{
    must_push(client->arena, &client->words, word);
}

// A field of --mount, which is a line of CSV.
static const char *csv_field(struct arena *arena, const char *key, const char *value)
{
    struct writer out = writer_to_arena(arena);
    const char *quote = strpbrk(value, ",\"\n") ? "\"" : "";
    writer_printf(&out, "%s%s=", quote, key);
    for (; *value; value++)
        writer_repeat(&out, *value, *value == '"' ? 2 : 1);
    writer_puts(&out, quote);
    return writer_text(&out);
}

// Only files of our own are labelled anew. --volume alone can do that, but --mount is safer: if the
// source has gone, Docker's --volume makes a folder there.
static void add_mount(struct client *client, const char *source, const char *name, bool writable)
{
    struct arena *arena = client->arena;
    if (client->needs_labels && text_starts_with(source, client->folder))
        add(client, arena_printf(arena, "--volume=%s:" INSIDE_FOLDER "/%s:%s,z", source, name,
                                 writable ? "rw" : "ro"));
    else
        add(client,
            arena_printf(arena, "--mount=type=bind,%s,target=" INSIDE_FOLDER "/%s%s",
                         csv_field(arena, "source", source), name, writable ? "" : ",readonly"));
}

// A copy, where the file itself is not for every user or must not be labelled.
static const char *mountable(const struct client *client, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || (status.st_mode & S_IXOTH && !client->needs_labels))
        return path;
    const char *copy =
        exchange_path(client->arena, client->folder, client->number, path_base_name(path));
    unlink(copy); // of the probe
    int from = open(path, O_RDONLY | O_CLOEXEC);
    int to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    bool copied = from >= 0 && to >= 0 && fchmod(to, 0755) == 0 &&
                  sendfile(to, from, NULL, (size_t)status.st_size) == status.st_size;
    close(from);
    close(to);
    return copied ? copy : path;
}

static void add_own_mounts(struct client *client)
{
    add_mount(client, mountable(client, client->tool), "inquest", false);
    add_mount(client, arena_printf(client->arena, "%s/shared", client->folder), "shared", false);
    add(client, "--entrypoint=" INSIDE_FOLDER "/inquest");
}

// Tries share the folder above their own, and with it what one of them has found.
static bool engine_sees_our_files(struct client *client)
{
    const char *mark = arena_printf(client->arena, "%s/%sengine-%016lx", client->folder,
                                    client->order.try_tag ? "../" : "", engine_key(&client->line));
    if (client->reach == ENGINE_IS_HERE || access(mark, F_OK) == 0)
        return true;
    static const char *const command[] = {"run", ROLE_INSIDE, ROLE_PROBE, NULL};
    add_own_mounts(client);
    bool sees = image_try(client->arena, &client->line, &client->words, command);
    client->words.count = 0;
    if (!sees)
        return skip(client,
                    PHRASE("engine-cannot-mount",
                           "the engine cannot mount our files, so it may be on another machine"),
                    PHRASE("run-beside-engine-with-tmpdir",
                           "run inquest on the engine's machine, with a TMPDIR that it can mount"));
    close(open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return true;
}

static void add_mounts(struct client *client)
{
    struct arena *arena = client->arena;
    add_mount(client, exchange_path(arena, client->folder, client->number, "answer"), "answer",
              true);
    if (client->order.guard_library) // beside the tool, where that looks for it
        add_mount(client, mountable(client, client->order.guard_library), GUARD_LIBRARY, false);
    if (client->order.wants_core)
        add_mount(client, exchange_path(arena, client->folder, client->number, "core"), "core",
                  true);
    const text_list *folders = &client->order.settings.examine.debug_dirs;
    for (size_t i = 0; i < folders->count; i++)
        add_mount(client, folders->items[i], arena_printf(arena, "debug-%zu", i), false);
}

static void add_users_options(struct client *client)
{
    const struct engine_line *line = &client->line;
    for (size_t i = 0; i < line->options_end; i++)
        add(client, line->words[i]);
    char here[PATH_LIMIT];
    if (client->order.try_tag && getcwd(here, sizeof here))
        make_paths_whole(client->arena, line, here, client->words.items);
    // A try has no input, and Docker refuses -it without a terminal.
    if (client->order.try_tag && engine_line_flag(line, "tty") &&
        engine_line_flag(line, "interactive"))
        add(client, "--interactive=false");
}

static void add_name(struct client *client)
{
    const char *name = container_name(client->arena, &client->line, client->folder, client->number);
    add(client, arena_printf(client->arena, "--name=%s", name));
}

static void rewrite(struct client *client)
{
    add_users_options(client);
    if (is_disposable(client))
        add(client, "--rm");
    else if (container_is_removed_later(&client->order, &client->line))
        add_name(client);
    add_mounts(client);
    add_own_mounts(client);
    add(client, client->line.image);
    add(client, "run");
    add(client, ROLE_INSIDE);
    add(client, client->order.try_tag ? "try" : "run");
    add(client, is_emulated(client->image.architecture) ? client->image.architecture : "native");
    vector_for_each (word, &client->image.command)
        add(client, *word);
    add(client, NULL);
}

const char *container_name(struct arena *arena, const struct engine_line *line, const char *folder,
                           size_t number)
{
    const char *given = engine_line_value(line, "name");
    return given ? given : arena_printf(arena, "inquest-%016lx", hash_text(number, folder));
}

// With no inquest inside, only its name can end a kept container when its time is up.
static void name_if_kept(struct client *client)
{
    const struct engine_line *line = &client->line;
    if (!line->image || engine_line_flag(line, "rm") || engine_line_value(line, "name") ||
        !(client->order.try_tag || client->order.settings.timeout > 0))
        return;
    for (size_t i = 0; line->words[i]; i++) {
        if (i == line->options_end)
            add_name(client);
        add(client, line->words[i]);
    }
    add(client, NULL);
}

int container_client(struct arena *arena, int argc, char **argv)
{
    if (argc < 4)
        return EXIT_CANNOT_RUN;
    struct client client = {
        .arena = arena,
        .folder = argv[0],
        .number = strtoul(argv[1], NULL, 10),
        .line = engine_line_read(arena, argv[2], argv + 3),
        .tool = static_tool_path(arena),
        .needs_labels = access("/sys/fs/selinux/enforce", F_OK) == 0,
    };
    client.reach = engine_reach(&client.line);
    int answer = open(exchange_path(arena, client.folder, client.number, "answer"),
                      O_WRONLY | O_APPEND | O_CLOEXEC);
    bool watches = answer >= 0 && client.line.action == ENGINE_RUNS &&
                   order_read(arena, arena_printf(arena, "%s/shared", argv[0]), &client.order) &&
                   may_watch(&client) && knows_command(&client) && engine_sees_our_files(&client);
    // A command that only sent it to the background may be over by now, and our files gone.
    watches = watches && (client.order.try_tag || access(client.folder, F_OK) == 0);
    if (watches) {
        rewrite(&client);
        // The container ends by itself when the try does, and the engine must live to remove it.
        if (client.order.try_tag)
            prctl(PR_SET_PDEATHSIG, 0);
    } else {
        name_if_kept(&client);
    }
    client.message.event = watches ? CONTAINER_LAUNCHED : CONTAINER_SKIPPED;
    answer_append(answer, client.message, (timeline){0});
    execv(client.line.program,
          client.words.count ? (char *const *)client.words.items : client.line.words);
    say("cannot run %s: %s", client.line.program, strerror(errno));
    return EXIT_CANNOT_RUN;
}
