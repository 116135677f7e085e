#include "tool/control/recipe/recipe.h"

#include "engine/base/text.h"
#include "tool/support/encoding.h"
#include "tool/support/must.h"
#include "tool/support/saved_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define FORMAT "inquest-recipe"

// A line is a keyword and then KEY=VALUE for the fields of its shape.
// clang-format off
#define R struct recipe_place
const struct shape recipe_place_shape = SHAPE(NULL, R,
    {"function", AT(R, function)},
    {"file", AT(R, file)},
    {"line", AT(R, line)},
    {"does", AT(R, does), SITE_KINDS},
    {"callee", AT(R, callee)},
    {"index", AT(R, index)},
    {"of", AT(R, count)},
    {"function-line", AT(R, function_line)},
    {"text", AS(R, text, FIELD_ADDRESS)},
    {"symbol", AT(R, symbol)},
    {"module", AT(R, module)},
    {"program", AT(R, is_in_program)},
    {"build", AT(R, build)},
    {"offset", AS(R, offset, FIELD_ADDRESS)});
#undef R

#define R struct pause
static const struct shape pause_shape = SHAPE(NULL, R,
    {"until", AT(R, until), CHOICES("idle", "write", "access")},
    {"times", AT(R, times)},
    {"first", AT(R, first)},
    {"last", AT(R, last)},
    {"thread", AT(R, thread)},
    {"overlaps", AT(R, overlaps)},
    {"between-processes", AT(R, is_between_processes)},
    {"limit", AT(R, limit)});
#undef R

#define R struct recipe
static const struct shape layout_shape = SHAPE(NULL, R, {"seed", AT(R, layout)});
static const struct shape fill_shape = SHAPE(NULL, R, {"byte", AT(R, fill), .presence = ALWAYS});
static const struct shape hang_shape = SHAPE(NULL, R, {"after", AT(R, timeout)});
static const struct shape search_shape = SHAPE(NULL, R,
    {"survey", AT(R, survey), CHOICES("none", "own", "threads", "all")},
    {"explain", AT(R, explains)},
    {"replay", AT(R, is_replay)},
    {"budget", AT(R, budget)});
#undef R
// clang-format on

static void put_word(struct writer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        writer_printf(out, *at > ' ' && *at < 0x7f && *at != '%' ? "%c" : "%%%02x", *at);
}

static void put_field(struct writer *out, const struct field *field, const void *member)
{
    uint64_t number = 0;
    memcpy(&number, member, field->size);
    if (!number && !field->choices && field->presence == UNLESS_EMPTY)
        return;
    writer_printf(out, " %s=", field->key);
    if (field->choices)
        writer_puts(out, field->choices[number]);
    else if (field->type == FIELD_TEXT)
        put_word(out, *(const char *const *)member);
    else if (field->type == FIELD_REAL)
        writer_printf(out, "%.3f", *(const double *)member);
    else if (field->type == FIELD_FLAG)
        writer_puts(out, "yes");
    else
        writer_printf(out, field->type == FIELD_ADDRESS ? "%#lx" : "%lu", number);
}

static void put_line(struct writer *out, const char *keyword, const struct shape *shape,
                     const void *object)
{
    writer_puts(out, keyword);
    shape_for_each (field, shape)
        put_field(out, field, (const char *)object + field->offset);
    writer_puts(out, "\n");
}

const char *recipe_text(struct arena *arena, const struct recipe *recipe)
{
    struct writer out = writer_to_arena(arena);
    writer_printf(&out, FORMAT " %d\n", RECIPE_VERSION);
    if (recipe->survey || recipe->explains || recipe->budget > 0)
        put_line(&out, "search", &search_shape, recipe);
    if (recipe->timeout > 0)
        put_line(&out, "hung", &hang_shape, recipe);
    if (recipe->layout)
        put_line(&out, "layout", &layout_shape, recipe);
    if (recipe->has_fill)
        put_line(&out, "fill", &fill_shape, recipe);
    vector_for_each (pause, &recipe->pauses) {
        put_line(&out, "pause", &pause_shape, pause);
        put_line(&out, "  at", &recipe_place_shape, &pause->at);
        if (pause->watch.module)
            put_line(&out, "  watch", &recipe_place_shape, &pause->watch);
        if (pause->other.module)
            put_line(&out, "  other", &recipe_place_shape, &pause->other);
    }
    writer_puts(&out, "end\n");
    must(!out.error);
    return writer_text(&out);
}

static char *take_word(char **line)
{
    *line += strspn(*line, " \t");
    char *word = *line;
    *line += strcspn(word, " \t");
    if (**line)
        *(*line)++ = '\0';
    return *word ? word : NULL;
}

static bool parse_number(const struct field *field, const char *value, uint64_t *out)
{
    if (field->type == FIELD_FLAG) {
        *out = text_equal(value, "yes");
        return *out || text_equal(value, "no");
    }
    if (field->choices) {
        for (*out = 0; field->choices[*out]; ++*out)
            if (text_equal(field->choices[*out], value))
                return true;
        return false;
    }
    char *end;
    errno = 0;
    *out = strtoull(value, &end, text_starts_with(value, "0x") ? 16 : 10);
    return isdigit((unsigned char)*value) && !*end && !errno &&
           *out == zero_extend(*out, (unsigned)field->size);
}

static bool parse_value(struct arena *arena, const struct field *field, const char *value,
                        void *member)
{
    if (field->type == FIELD_TEXT) {
        *(const char **)member = percent_decode(arena, value);
        return **(const char **)member != '\0';
    }
    if (field->type == FIELD_REAL) {
        char *end;
        double seconds = *(double *)member = strtod(value, &end);
        return *value && !*end && seconds >= 0.001 && seconds < 1e9;
    }
    uint64_t number;
    bool is_sound = parse_number(field, value, &number);
    memcpy(member, &number, field->size);
    return is_sound;
}

static bool parse_fields(struct arena *arena, char *rest, const struct shape *shape, void *object,
                         struct error *err)
{
    for (char *value; (value = take_word(&rest));) {
        const char *key = strsep(&value, "=");
        const struct field *field = shape->fields;
        while (field->key && !text_equal(field->key, key))
            field++;
        if (!field->key)
            return FAIL(err, "recipe-unknown-key", "`{key:text}` means nothing there", key);
        if (!value || !parse_value(arena, field, value, (char *)object + field->offset))
            return FAIL(err, "recipe-bad-value", "`{key:word}` cannot be `{value:text}`",
                        field->key, value ?: "");
    }
    return true;
}

static bool parse_pause(struct arena *arena, char *rest, struct recipe *recipe, struct error *err)
{
    struct pause pause = {.first = 1, .times = 1, .limit = 1};
    if (recipe->pauses.count == MOST_PAUSES)
        return FAIL(err, "recipe-too-many-pauses", "there are more than {count} pauses",
                    MOST_PAUSES);
    if (!parse_fields(arena, rest, &pause_shape, &pause, err))
        return false;
    if (pause.limit > LONGEST_PAUSE)
        return FAIL(err, "recipe-pause-too-long", "a `limit` is at most {number} seconds",
                    LONGEST_PAUSE);
    pause.last = pause.last ?: pause.first;
    must_push(arena, &recipe->pauses, pause);
    return (pause.times && pause.first && pause.first <= pause.last &&
            pause.last <= MOST_ARRIVALS) ||
           FAIL(err, "recipe-bad-counts",
                "`times`, `first` and `last` count from 1, and `last` lies from `first` to {count}",
                MOST_ARRIVALS);
}

static bool parse_place(struct arena *arena, char *rest, struct recipe_place *place,
                        struct error *err)
{
    if (place->module)
        return FAIL(err, "recipe-place-twice", "the pause has that place already");
    return parse_fields(arena, rest, &recipe_place_shape, place, err) &&
           ((place->module && (place->function || place->symbol || place->build)) ||
            FAIL(err, "recipe-place-unnamed",
                 "a place needs `module`, and `function`, `symbol` or `build`"));
}

static bool parse_line(struct arena *arena, const char *keyword, char *rest, struct recipe *recipe,
                       struct error *err)
{
    if (text_equal(keyword, "search"))
        return parse_fields(arena, rest, &search_shape, recipe, err);
    if (text_equal(keyword, "hung"))
        return parse_fields(arena, rest, &hang_shape, recipe, err);
    if (text_equal(keyword, "layout"))
        return parse_fields(arena, rest, &layout_shape, recipe, err) &&
               (recipe->layout || FAIL(err, "recipe-no-seed", "a layout needs a `seed` above 0"));
    if (text_equal(keyword, "fill")) {
        recipe->has_fill = true;
        return parse_fields(arena, rest, &fill_shape, recipe, err) &&
               (recipe->fill <= UINT8_MAX || FAIL(err, "recipe-bad-fill", "a byte is at most 255"));
    }
    if (text_equal(keyword, "pause"))
        return parse_pause(arena, rest, recipe, err);
    struct pause *pause =
        recipe->pauses.count ? &recipe->pauses.items[recipe->pauses.count - 1] : NULL;
    if (pause && text_equal(keyword, "at"))
        return parse_place(arena, rest, &pause->at, err);
    if (pause && text_equal(keyword, "watch"))
        return parse_place(arena, rest, &pause->watch, err);
    if (pause && text_equal(keyword, "other"))
        return parse_place(arena, rest, &pause->other, err);
    return FAIL(err, "recipe-unknown-line", "no line there can start with `{keyword:text}`",
                keyword);
}

static bool parse_heading(const char *keyword, char *rest, struct error *err)
{
    if (!text_equal(keyword, FORMAT))
        return FAIL(err, "not-a-recipe", "it is no recipe; `inquest provoke --save` makes one");
    const char *version = take_word(&rest);
    return text_equal(version, "1") ||
           FAIL(err, "recipe-version",
                "it has version {version:text=none}, and this inquest reads {known:number}",
                version, RECIPE_VERSION);
}

static bool check_whole(const struct recipe *recipe, bool has_ended, struct error *err)
{
    if (!has_ended)
        return FAIL(err, "recipe-cut-short", "it is cut short, as its last line is not `end`");
    vector_for_each (pause, &recipe->pauses)
        if (!pause->at.module)
            return FAIL(err, "recipe-pause-nowhere", "pause {number} has no `at` line",
                        pause - recipe->pauses.items + 1);
    return true;
}

bool recipe_parse(struct arena *arena, const char *text, struct recipe *out, struct error *err)
{
    *out = (struct recipe){0};
    bool has_begun = false, has_ended = false;
    struct cursor unread = cursor_over((struct bytes){(const uint8_t *)text, strlen(text)});
    for (size_t number = 1; cursor_left(&unread); number++) {
        struct bytes line = text_take_line(&unread);
        char *rest = must(arena_strndup(arena, (const char *)line.data, line.size));
        const char *keyword = take_word(&rest);
        if (!keyword || *keyword == '#')
            continue;
        if (!has_begun && !parse_heading(keyword, rest, err))
            return false;
        if (has_ended)
            return FAIL(err, "recipe-goes-on", "line {number} comes after `end`", number);
        has_ended = text_equal(keyword, "end");
        if (has_begun && !has_ended && !parse_line(arena, keyword, rest, out, err))
            return FAIL(err, "recipe-bad-line", "in line {number}, {cause:message}", number,
                        err->cause);
        has_begun = true;
    }
    return has_begun ? check_whole(out, has_ended, err) : parse_heading(NULL, NULL, err);
}

const char *recipe_read(struct arena *arena, const char *path, struct error *err)
{
    struct recipe recipe;
    const char *text = saved_text_read(arena, path, RECIPE_SIZE_LIMIT, err);
    if (!text)
        return NULL;
    if (recipe_parse(arena, text, &recipe, err) &&
        (recipe.pauses.count || recipe.layout || recipe.has_fill ||
         FAIL(err, "recipe-empty", "it has no pause, layout or fill")))
        return recipe_text(arena, &(struct recipe){.layout = recipe.layout,
                                                   .has_fill = recipe.has_fill,
                                                   .fill = recipe.fill,
                                                   .pauses = recipe.pauses,
                                                   .timeout = recipe.timeout});
    FAIL(err, "recipe-unusable", "cannot use {file}: {cause:message}", path, err->cause);
    return NULL;
}

const struct message *recipe_place_words(struct arena *arena, const struct recipe_place *place)
{
    if (!place->function)
        return MESSAGE(arena, "place-by-offset", "{file}+{offset:address}", place->module,
                       place->offset);
    return MESSAGE(arena, "place-by-name", "{function:name}{? ({file}:{line})}", place->function,
                   place->file, place->line);
}
