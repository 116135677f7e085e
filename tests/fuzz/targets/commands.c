// The command lines of container engines and of linkers, a word to a line, with what each answers.
#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "fuzz/helpers.h"
#include "fuzz/target.h"
#include "tool/commands/check/link_blame.h"
#include "tool/control/container/image.h"
#include "tool/control/container/reach.h"
#include "tool/control/container/whole_paths.h"
#include "tool/support/must.h"

// Of just that size, so that a look past the NULL is seen.
static const char **ended_with_null(struct arena *arena, const char *const *words, size_t count)
{
    const char **copy = must(arena_array(arena, const char *, count + 1));
    return count ? memcpy(copy, words, count * sizeof *copy) : copy;
}

// Making its paths whole must leave the line's meaning as it was.
static void check_rewritten(struct arena *arena, const struct engine_line *line, size_t count)
{
    const char **words = ended_with_null(arena, (const char *const *)line->words, count);
    make_paths_whole(arena, line, "/here", words);
    struct engine_line again = engine_line_read(arena, words[0], (char *const *)words);
    require(again.action == ENGINE_RUNS && again.image == line->image &&
                again.options.count == line->options.count,
            "SUMMARY: a rewritten line has another image or other options");
    const char *folder = engine_line_value(&again, "workdir");
    require(!folder || !*folder || *folder == '/', "SUMMARY: a working folder is still relative");
}

static bool read_engine_line(const struct input *input, text_list words)
{
    struct arena *arena = input->arena;
    char *const *argv = (char *const *)ended_with_null(arena, words.items, words.count);
    struct engine_line line = engine_line_read(arena, argv[0], argv);
    use_text(line.engine);
    use_text(line.verb);
    require(line.prefix_count <= words.count, "SUMMARY: a line's prefix is longer than the line");
    if (line.action != ENGINE_RUNS || line.unknown_option)
        return line.action != ENGINE_OTHER;
    size_t image = line.options_end + text_equal(argv[line.options_end], "--");
    require(image < words.count && line.image == argv[image] && line.command == argv + image + 1,
            "SUMMARY: the image does not follow the options");
    vector_for_each (option, &line.options)
        require(option->word < line.options_end &&
                    (text_equal(option->value, "true") ||
                     text_ends_with(argv[option->word], option->value)),
                "SUMMARY: an option's value is not the end of its word");
    check_rewritten(arena, &line, words.count);
    engine_reach(&line); // which reads the engines' settings

    struct bytes text = input_bytes(input, "image.json");
    json_t *list = json_loadb((const char *)text.data, text.size, 0, NULL);
    struct image found;
    image_read(arena, &line, json_array_get(list, 0), &found);
    json_decref(list);
    use_text(found.architecture);
    vector_for_each (word, &found.command)
        use_text(must(*word));
    for (size_t i = 1; i < words.count - image; i++)
        require(i <= found.command.count &&
                    found.command.items[found.command.count - i] == argv[words.count - i],
                "SUMMARY: the user's arguments do not end the command");
    return found.command.count;
}

static bool read_link(const struct input *input, text_list words)
{
    struct arena *arena = input->arena;
    struct link_command command = {words.items[0], words, .folder = "/build"};
    if (!is_linker(command.linker, words.items[0]))
        return false;
    link_command_parse(arena, &command);
    require(*command.output, "SUMMARY: a link has no output");
    use_text(command.level_option);
    if (!command.makes_loadable)
        return false;
    if (input_choice(input, 0, 2)) {
        const struct diagnosis *finding = link_find_missing_libraries(arena, &command);
        require(!finding || finding->problems.count <= command.libraries.count,
                "SUMMARY: more libraries are missing than were asked for");
        return finding;
    }
    helpers_begin(input, false);
    object_files inputs = link_command_inputs(arena, &command);
    helpers_end();
    vector_for_each (object, &inputs)
        use_text(object->member);
    return inputs.count;
}

bool fuzz_commands(const struct input *input, const char *subject)
{
    text_list engine = input_lines(input, "text:engine");
    text_list linker = input_lines(input, "text:linker");
    return engine.count   ? read_engine_line(input, engine)
           : linker.count ? read_link(input, linker)
                          : fuzz_drop_ins(input, subject);
}
