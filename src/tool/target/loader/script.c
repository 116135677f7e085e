#include "tool/target/loader/script.h"

#include "engine/base/file.h"
#include "engine/base/shell.h"
#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/support/path.h"
#include "tool/target/loader/file_check.h"
#include "tool/target/loader/identify.h"
#include "tool/target/loader/package.h"
#include "tool/target/loader/system_files.h"

enum { LINE_LIMIT = 253, SCRIPT_DEPTH = 5 }; // both are the kernel's
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

bool script_line_read(struct arena *arena, struct bytes file, struct script_line *out)
{
    *out = (struct script_line){.has_mark = bytes_match(file, 0, UTF8_MARK)};
    file = bytes_clip(file, out->has_mark ? strlen(UTF8_MARK) : 0, UINT64_MAX);
    if (!bytes_match(file, 0, "#!") || bytes_match(file, 0, "#![")) // the latter is Rust
        return false;
    char *line =
        must(arena_strndup(arena, (const char *)file.data + 2, min_u64(file.size - 2, LINE_LIMIT)));
    size_t length = strcspn(line, "\n");
    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    line[length] = '\0';
    line += strspn(line, " \t");
    out->interpreter = strsep(&line, " \t");
    out->argument = line ? line + strspn(line, " \t") : NULL;
    return *out->interpreter;
}

static const char *file_on_target(struct arena *arena, const struct target_machine *target,
                                  const char *path, struct stat *status)
{
    char resolved[PATH_LIMIT];
    path = target_whole_path(arena, target, path);
    const char *installed = target_installed_file(arena, target, path);
    if (!installed && target->root && !path_resolve_in_root(target->root, path, resolved))
        return NULL;
    path = installed ?: target->root ? must(arena_strdup(arena, resolved)) : path;
    return stat(path, status) == 0 ? path : NULL;
}

const char *program_find(struct arena *arena, const struct target_machine *target, const char *name)
{
    struct stat status;
    if (text_contains(name, "/"))
        return file_on_target(arena, target, name, &status);
    text_list folders = split_folders(arena, target->program_path ?: USUAL_PATH, ":");
    vector_for_each (folder, &folders) {
        const char *path = file_on_target(arena, target, path_join(arena, *folder, name), &status);
        if (path && S_ISREG(status.st_mode) && status.st_mode & 0111)
            return path;
    }
    return NULL;
}

static bool is_env(const struct script_line *line)
{
    return text_equal(path_base_name(line->interpreter), "env") && line->argument;
}

static bool env_splits(const struct script_line *line)
{
    static const char *const options[] = {"-S", "-vS", "-iS", "--split-string", NULL};
    return is_env(line) && text_starts_with_any(line->argument, options);
}

// The program that env is to run. NULL if the line asks for more than we follow.
static const char *program_of_env(struct arena *arena, const struct script_line *line)
{
    if (!env_splits(line))
        return line->argument[0] == '-' || strchr(line->argument, '=') ? NULL : line->argument;
    if (!text_starts_with(line->argument, "-S"))
        return NULL;
    for (char *rest = must(arena_strdup(arena, line->argument + 2)); rest;) {
        const char *word = strsep(&rest, " \t\r");
        if (*word == '-' || strpbrk(word, "$'\"\\") || text_starts_with(word, "PATH="))
            return NULL;
        if (*word && !strchr(word, '='))
            return word;
    }
    return NULL;
}

// A file in a package has no path that a command could be given.
static const struct message *edit_remedy(struct file_check *in, const struct message *command)
{
    return in->checker->package
               ? PHRASE(
                     "save-plainly-and-repack",
                     "save it with LF line ends and no byte-order mark, and make the package again")
               : command;
}

static bool inspect_mark(struct file_check *in, const struct script_line *line)
{
    if (!line->has_mark)
        return true;
    struct problem *problem = add_problem(
        in, "byte-order-mark", VERDICT_FAILS,
        PHRASE("script-has-mark", "a byte-order mark hides its first line from the kernel"));
    problem_add_evidence(
        in->arena, problem,
        PHRASE("shell-runs-it-instead", "a shell then reads it as its own script"));
    problem->remedy = edit_remedy(in, MESSAGE(in->arena, "remove-mark",
                                              "sed -i '1s/^\\xef\\xbb\\xbf//' {path:text}",
                                              shell_quote_path(in->scratch, in->diagnosis->path)));
    return false;
}

// The kernel leaves the carriage return on the line's last word. Perl and `env -S` pass over it.
static bool inspect_line_end(struct file_check *in, const struct script_line *line)
{
    static const char *const strict[] = {"sh", "bash", "dash", "ksh", "zsh", "python", "env", NULL};
    const char *name = path_base_name(line->interpreter);
    const char *word = line->argument ?: line->interpreter;
    if (!text_ends_with(word, "\r") || env_splits(line) ||
        (text_starts_with(name, "perl") && text_starts_with(line->argument, "-")))
        return true;
    bool sure = !line->argument || text_starts_with_any(name, strict);
    struct problem *problem =
        add_problem(in, "line-ends", sure ? VERDICT_FAILS : VERDICT_UNSURE,
                    PHRASE("script-line-ends", "it has Windows line ends (CRLF)"));
    ADD_EVIDENCE(in->arena, problem, "return-joins-word",
                 "the carriage return becomes {?a part of `{word:text}`}{?{is_alone:flag}an "
                 "argument} in its first line",
                 word[1] ? arena_printf(in->scratch, "%.*s", (int)strlen(word) - 1, word) : NULL,
                 !word[1]);
    problem->remedy =
        edit_remedy(in, MESSAGE(in->arena, "remove-returns", "sed -i 's/\\r$//' {path:text}",
                                shell_quote_path(in->scratch, in->diagnosis->path)));
    return false;
}

// The same program in another folder, or Python under the name that it has today.
static const char *find_alternative(struct file_check *in, const char *name)
{
    const char *base = path_base_name(name);
    if (base != name && program_find(in->scratch, in->target, base))
        return base;
    return text_equal(base, "python") && program_find(in->scratch, in->target, "python3")
               ? "python3"
               : NULL;
}

static const struct message *split_remedy(struct file_check *in, const char *words)
{
    return MESSAGE(in->arena, "use-env-split", "make its first line #!/usr/bin/env -S {words:text}",
                   words);
}

static void report_missing_program(struct file_check *in, const char *name)
{
    const struct unpacked *package = in->checker->package;
    bool may_come = package && package->has_dependencies, by_path = !strchr(name, '/');
    struct problem *problem =
        add_problem(in, "missing-interpreter", may_come ? VERDICT_UNSURE : VERDICT_FAILS,
                    by_path ? MESSAGE(in->arena, "interpreter-not-in-path",
                                      "its interpreter {file} is in no folder of PATH", name)
                            : identify_missing_interpreter(in->arena, name));
    problem->culprit = must(arena_strdup(in->arena, name));
    const char *other = find_alternative(in, name);
    if (may_come)
        problem_add_evidence(in->arena, problem, package_may_bring_it());
    if (strpbrk(name, " \t")) {
        problem_add_evidence(in->arena, problem,
                             PHRASE("env-takes-one-word", "env gets all of that as one name"));
        problem->remedy = split_remedy(in, name);
    } else if (other) {
        problem->remedy =
            MESSAGE(in->arena, "use-other-interpreter",
                    "install it, or make the first line #!/usr/bin/env {file}", other);
    } else {
        problem->remedy =
            PHRASE("install-script-interpreter", "install it, or correct the script's first line");
    }
}

// Many scripts share one interpreter. NULL if it is nothing that the kernel can run.
static const struct diagnosis *check_interpreter(struct checker *checker, const char *path,
                                                 const struct message **why)
{
    uint64_t key = hash_text(HASH_START, path);
    struct diagnosis *diagnosis = map_get(&checker->interpreters, key);
    if (diagnosis)
        return diagnosis;
    bool skips = checker->skip_instructions;
    checker->skip_instructions |= checker->target->host_processor;
    checker->script_depth++;
    diagnosis = check_file(checker, path, why);
    checker->script_depth--;
    checker->skip_instructions = skips;
    if (diagnosis)
        must(map_put(checker->arena, &checker->interpreters, key, diagnosis));
    return diagnosis;
}

static bool is_systems(const char *path)
{
    static const char *const folders[] = {"/usr/", "/bin/", "/sbin/", NULL};
    return text_starts_with_any(path, folders);
}

// Returns whether the program starts, as far as is known.
static bool inspect_program(struct file_check *in, const char *name)
{
    const struct target_machine *target = in->target;
    const char *path = program_find(in->scratch, target, name);
    bool is_shipped = target->installed && path && path_within(target->installed, path);
    if ((target->profile || target->foreign) && !is_shipped) {
        if (!text_equal(name, "/bin/sh") && !text_equal(name, "/usr/bin/env"))
            ADD_NOTE(in, "interpreter-assumed", "{target:message} is taken to have {file}",
                     target->noun, name);
        return true;
    }
    if (!path) {
        report_missing_program(in, name);
        return false;
    }
    if (is_systems(path) && (target->glibc || !target->host_processor)) // it has a build of its own
        return true;
    const struct message *why =
        PHRASE("scripts-too-deep", "its interpreters are scripts too many times over");
    const struct diagnosis *diagnosis = in->checker->script_depth < SCRIPT_DEPTH
                                            ? check_interpreter(in->checker, path, &why)
                                            : NULL;
    if (diagnosis && diagnosis->verdict == VERDICT_RUNS)
        return true;
    const struct problem *cause = diagnosis ? diagnosis->problems.items[0] : NULL;
    struct problem *problem = ADD_PROBLEM(
        in, cause ? cause->id : "missing-interpreter", cause ? cause->verdict : VERDICT_FAILS, path,
        "interpreter-fails", "its interpreter {file} is at fault: {cause:message}", name,
        cause ? cause->summary : why);
    problem->remedy =
        cause ? cause->remedy : PHRASE("correct-first-line", "correct the script's first line");
    if (!cause)
        return false;
    problem->after_start = cause->after_start;
    problem->passes_loader = cause->passes_loader;
    vector_for_each (line, &cause->evidence)
        problem_add_evidence(in->arena, problem, *line);
    return false;
}

// env takes all of "A=b sh" for one setting, and so runs the script itself.
static void report_env_loop(struct file_check *in, const struct script_line *line)
{
    struct problem *problem =
        add_problem(in, "missing-interpreter", VERDICT_FAILS,
                    PHRASE("env-runs-script-again",
                           "its first line gives env a setting and no program, so env starts it "
                           "again without end"));
    problem->remedy = split_remedy(in, line->argument);
}

void inspect_script(struct file_check *in, const struct script_line *line)
{
    const struct unpacked *package = in->checker->package;
    in->diagnosis->kind = KIND_SCRIPT;
    if (package && package->is_wheel && text_starts_with(line->interpreter, "python"))
        return; // the installer writes this line anew
    if (!inspect_mark(in, line) || !inspect_line_end(in, line))
        return;
    const char *interpreter = strchr(line->interpreter, '/')
                                  ? line->interpreter
                                  : arena_printf(in->scratch, "./%s", line->interpreter);
    if (!inspect_program(in, interpreter) || !is_env(line))
        return;
    const char *program = program_of_env(in->scratch, line);
    if (program)
        inspect_program(in, program);
    else if (line->argument[0] != '-')
        report_env_loop(in, line);
    else
        add_note(in, PHRASE("env-not-followed", "the program that env is to run was not sought"));
}
