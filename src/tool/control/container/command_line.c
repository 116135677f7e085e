#include "tool/control/container/command_line.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/must.h"

// Names with a space on each side. Those of both engines are together, since `docker` is often
// Podman under another name.
static const char run_flags[] =
    " detach disable-content-trust env-host help http-proxy init interactive no-healthcheck"
    " no-hostname no-hosts oom-kill-disable passwd privileged publish-all quiet read-only"
    " read-only-tmpfs replace rm rmi rootfs sig-proxy tls-verify tty unsetenv-all use-api-socket ";
static const char run_values[] =
    " add-host annotation arch attach authfile blkio-weight blkio-weight-device cap-add cap-drop"
    " cert-dir cgroup-conf cgroup-parent cgroupns cgroups chrootdirs cidfile conmon-pidfile"
    " cpu-count cpu-percent cpu-period cpu-quota cpu-rt-period cpu-rt-runtime cpu-shares cpus"
    " cpuset-cpus cpuset-mems creds decryption-key detach-keys device device-cgroup-rule"
    " device-read-bps device-read-iops device-write-bps device-write-iops dns dns-opt dns-option"
    " dns-search domainname entrypoint env env-file env-merge expose gidmap gpus group-add"
    " group-entry health-cmd health-interval health-log-destination health-max-log-count"
    " health-max-log-size health-on-failure health-retries health-start-interval"
    " health-start-period health-startup-cmd health-startup-interval health-startup-retries"
    " health-startup-success health-startup-timeout health-timeout hostname hosts-file hostuser"
    " image-volume init-path ip ip6 ipc isolation kernel-memory label label-file link link-local-ip"
    " log-driver log-opt mac-address memory memory-reservation memory-swap memory-swappiness mount"
    " name net net-alias network network-alias oom-score-adj os passwd-entry personality pid"
    " pidfile pids-limit platform pod pod-id-file preserve-fd preserve-fds publish pull rdt-class"
    " requires restart retry retry-delay runtime sdnotify seccomp-policy secret security-opt"
    " shm-size shm-size-systemd stop-signal stop-timeout storage-opt subgidname subuidname sysctl"
    " systemd timeout tmpfs tz uidmap ulimit umask unsetenv user userns uts variant volume"
    " volume-driver volumes-from workdir ";
// Any other option before the verb takes a value.
static const char global_flags[] = " D debug help noout r remote syslog tls tlsverify"
                                   " transient-store v version ";
// Podman takes these after the verb too.
static const char global_values[] =
    " cgroup-manager conmon connection events-backend hooks-dir identity imagestore log-level"
    " module namespace network-cmd-path network-config-dir root runroot runtime-flag ssh"
    " storage-driver tmpdir url volumepath ";

static const char *const long_names[128] = {
    ['a'] = "attach",   ['c'] = "cpu-shares",  ['d'] = "detach",      ['e'] = "env",
    ['h'] = "hostname", ['i'] = "interactive", ['l'] = "label",       ['m'] = "memory",
    ['p'] = "publish",  ['q'] = "quiet",       ['P'] = "publish-all", ['t'] = "tty",
    ['u'] = "user",     ['v'] = "volume",      ['w'] = "workdir",
};

static bool is_engine(const char *name)
{
    return word_is_listed(name, "docker podman");
}

bool engine_line_may_start_with(const char *name)
{
    return is_engine(name) || word_is_listed(name, "sudo doas");
}

// The engine's place after sudo, or 0. One that runs as another user could not reach our files.
static size_t skip_sudo(char *const *words)
{
    for (size_t at = 1; words[at]; at++) {
        const char *word = words[at];
        if (text_equal(word, "-u") && text_equal(words[at + 1], "root"))
            at++;
        else if (word[0] == '-' && (word[1] == '-' ? text_starts_with(word, "--user")
                                                   : strpbrk(word, "ubleisv") != NULL))
            return 0;
        else if (word[0] != '-' && !strchr(word, '='))
            return is_engine(path_base_name(word)) ? at : 0;
    }
    return 0;
}

static size_t skip_global_options(struct arena *arena, struct engine_line *line, size_t at)
{
    for (const char *word; (word = line->words[at]) && word[0] == '-' && word[1]; at++) {
        bool is_long = word[1] == '-';
        const char *start = word + 1 + is_long;
        size_t length = is_long ? strcspn(start, "=") : 1;
        const char *name = must(arena_strndup(arena, start, length));
        const char *value = start + length + (start[length] == '=');
        if (!start[length] && !word_is_listed(name, global_flags) && line->words[at + 1])
            value = line->words[++at];
        if (word_is_listed(name, "H host url"))
            line->host = value;
        line->chooses_engine |= word_is_listed(name, "c context config connection r remote module");
    }
    return at;
}

// Takes an option whose value may be `attached` to its word. Returns how many words it used, or 0.
static size_t take_option(struct arena *arena, struct engine_line *line, size_t at,
                          const char *name, const char *attached)
{
    bool needs_word = !attached && !word_is_listed(name, run_flags);
    if (needs_word && !word_is_listed(name, run_values) && !word_is_listed(name, global_values))
        return 0;
    const char *value = needs_word ? line->words[at + 1] : attached ? attached : "true";
    if (!value)
        return 1;
    must_push(arena, &line->options,
              (struct engine_option){.name = name, .value = value, .word = at + needs_word});
    return 1 + needs_word;
}

// Such as -it, -itv /a:/b, -eA=1 or -d=false.
static size_t take_letters(struct arena *arena, struct engine_line *line, size_t at)
{
    for (const char *letter = line->words[at] + 1;; letter++) {
        const char *name = *letter & 0x80 ? NULL : long_names[(int)*letter];
        const char *rest = letter + 1;
        if (!name)
            return 0;
        if (!*rest || *rest == '=' || !word_is_listed(name, run_flags))
            return take_option(arena, line, at, name, *rest ? rest + (*rest == '=') : NULL);
        take_option(arena, line, at, name, NULL);
    }
}

static size_t take_word(struct arena *arena, struct engine_line *line, size_t at)
{
    const char *word = line->words[at];
    if (word[1] != '-')
        return take_letters(arena, line, at);
    size_t length = strcspn(word, "=");
    return take_option(arena, line, at, must(arena_strndup(arena, word + 2, length - 2)),
                       word[length] ? word + length + 1 : NULL);
}

static void read_run(struct arena *arena, struct engine_line *line, size_t at)
{
    line->action = ENGINE_RUNS;
    for (const char *word; (word = line->words[at]) && word[0] == '-' && word[1];) {
        if (text_equal(word, "--"))
            break;
        size_t used = take_word(arena, line, at);
        if (!used) {
            line->unknown_option = word;
            return;
        }
        at += used;
    }
    line->options_end = at;
    at += text_equal(line->words[at], "--");
    line->image = line->words[at];
    line->command = line->words + at + 1;
    if (!line->image || engine_line_flag(line, "help"))
        line->action = ENGINE_OTHER;
}

struct engine_line engine_line_read(struct arena *arena, const char *program, char *const *words)
{
    struct engine_line line = {
        .words = words, .program = program, .engine = path_base_name(program)};
    if (!words[0] || !engine_line_may_start_with(line.engine))
        return line;
    size_t at = 0;
    if (!is_engine(line.engine)) {
        at = skip_sudo(words);
        if (!at)
            return line;
        line.engine = path_base_name(words[at]);
    }
    line.prefix_count = at = skip_global_options(arena, &line, at + 1);
    at += word_is_listed(words[at], "container image buildx builder");
    line.verb = words[at];
    if (text_equal(line.verb, "run"))
        read_run(arena, &line, at + 1);
    else if (text_equal(line.verb, "build"))
        line.action = ENGINE_BUILDS;
    else if (word_is_listed(line.verb, "exec start compose"))
        line.action = ENGINE_STARTS_ELSEWHERE;
    return line;
}

const char *engine_line_value(const struct engine_line *line, const char *name)
{
    const char *value = NULL;
    vector_for_each (option, &line->options)
        if (text_equal(option->name, name))
            value = option->value;
    return value;
}

bool engine_line_flag(const struct engine_line *line, const char *name)
{
    return word_is_listed(engine_line_value(line, name), "1 t T true True TRUE");
}
