#include "fuzz/project.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/target.h"
#include "tool/commands/reduce/passes/edits.h"
#include "tool/support/must.h"

// Whether it could be written beside the first `count` files, and inside the project's folder.
static bool is_free_path(const struct file_tree *tree, size_t count, const char *path)
{
    for (const char *part = path, *end;; part = end + 1) {
        end = strchrnul(part, '/');
        if (end - part <= 2 && strspn(part, ".") == (size_t)(end - part))
            return false;
        if (!*end)
            break;
    }
    for (size_t i = 0; i < count; i++)
        if (text_equal(tree->items[i].path, path))
            return false;
    return true;
}

static void add_file(struct arena *arena, struct file_tree *tree, const char *line,
                     struct bytes content)
{
    if (!*line || !is_free_path(tree, tree->count, line + 1))
        return;
    struct tree_file file = {
        .path = line + 1,
        .kind = memchr(content.data, 0, content.size) ? FILE_BINARY
                : *line == 'L' && content.size        ? FILE_LINK
                : *line == 'B'                        ? FILE_BITCODE
                                                      : FILE_TEXT,
        .mode = tree->count,
        .named = *line == 'N',
        .kept = *line == 'K',
    };
    content.data = must(arena_copy(arena, content.data, content.size));
    file = file_with_content(&file, content);
    file.lasting = true;
    file_tree_add(arena, tree, &file);
}

static void check_file(const struct tree_file *file, const struct tree_file *original)
{
    use_text(file->path);
    use_bytes(file->content);
    require(!file_must_stay(file) || text_equal(file->path, original->path),
            "SUMMARY: a file that must stay has moved");
    if (file->content.data == original->content.data && text_equal(file->path, original->path))
        return;
    require(file->hash == hash_bytes(HASH_START, file->content.data, file->content.size),
            "SUMMARY: a file's hash is stale");
    require(!file->kept || file->hash == original->hash, "SUMMARY: a kept file has changed");
    require(file->kind != FILE_BINARY || file->content.size <= original->content.size,
            "SUMMARY: a binary file has grown");
}

// A binary file that the command names may be one that it builds.
static bool always_stays(const struct tree_file *file)
{
    return file->kept || (file->named && file->kind != FILE_BINARY);
}

static void check_candidate(const struct file_tree *tree, const struct file_tree *original)
{
    size_t staying = 0;
    vector_for_each (file, tree) {
        check_file(file, &original->items[file->mode]);
        require(is_free_path(tree, (size_t)(file - tree->items), file->path),
                "SUMMARY: a candidate's path is taken, or leads out of its folder");
        staying += always_stays(file);
    }
    vector_for_each (file, original)
        staying -= always_stays(file);
    require(staying == 0, "SUMMARY: a file that must stay has gone");
}

static void start(struct oracle *oracle, struct tree_attempt *attempt)
{
    struct project *project = CONTAINER_OF(oracle, struct project, oracle);
    require(project->running_count < oracle->width, "SUMMARY: a run starts with no worker free");
    if (attempt->run.purpose == PURPOSE_CANDIDATE) {
        check_candidate(&attempt->tree, &project->tree);
        project->candidates++;
    }
    project->running[project->running_count++] = attempt;
}

// The low bits of an answer give the result, and the others which run has ended.
static struct tree_attempt *finish(struct oracle *oracle)
{
    static const enum run_result results[] = {RUN_CRASHED, RUN_PASSED, RUN_FAILED, RUN_CRASHED};
    struct project *project = CONTAINER_OF(oracle, struct project, oracle);
    require(project->running_count, "SUMMARY: the search waits though nothing runs");
    struct bytes answers = project->answers;
    uint8_t answer = answers.size ? answers.data[project->answered++ % answers.size] : 0;
    if (answer == UINT8_MAX) {
        project->running_count = 0;
        return NULL;
    }
    struct tree_attempt **ended = &project->running[answer / 4 % project->running_count];
    struct tree_attempt *attempt = *ended;
    *ended = project->running[--project->running_count];
    const text_list *known = &project->reduction.signatures;
    attempt->run.result = results[answer % 4];
    if (attempt->run.result == RUN_CRASHED)
        attempt->run.signature = answer % 4 ? "other" : known->count ? known->items[0] : "first";
    attempt->output = project->output;
    return attempt;
}

static bool was_opened(struct oracle *oracle, const char *path)
{
    return strlen(path) % 2;
}

struct project *project_open(const struct input *input, size_t workers)
{
    struct arena *arena = input->arena;
    struct project *project = must(arena_new(arena, struct project));
    text_list paths = input_lines(input, "paths.txt");
    for (size_t i = 0; i < paths.count; i++) {
        struct bytes content = input_bytes(input, arena_printf(arena, "text:%zu", i));
        if (content.data)
            add_file(arena, &project->tree, paths.items[i], content);
    }
    struct bytes output = input_bytes(input, "output.txt");
    if (output.size)
        project->output = must(arena_strndup(arena, (const char *)output.data, output.size));
    project->answers = input_bytes(input, "answers");
    project->oracle = (struct oracle){workers, start, finish, .was_opened = was_opened};
    reduction_begin(&project->reduction, &project->oracle, &project->tree);
    return project;
}
