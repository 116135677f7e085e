/* Outputs are compared line by line. A line is known by its shape and by how many of that shape
 * came before it, so a time or an address in a line does not hide the result beside it. */
#include "engine/base/text.h"
#include "tool/commands/compare/differences.h"
#include "tool/support/must.h"
#include "tool/trial/output_line.h"

enum { FEWEST_OUTPUTS = 2, OUTPUTS_TO_PROVE_STEADY = 3, MOST_LINES = 50 };

struct output_line {
    uint64_t key;
    text_list samples; // one from each output that has it
};

struct transcript {
    const struct side *side;
    VECTOR(struct output_line *) lines;
    struct map by_key;
};

static void add_line(struct transcript *transcript, struct arena *arena, uint64_t key,
                     const char *text)
{
    struct output_line *line = map_get(&transcript->by_key, key);
    if (!line) {
        line = must(arena_new(arena, struct output_line));
        line->key = key;
        must(map_put(arena, &transcript->by_key, key, line));
        must_push(arena, &transcript->lines, line);
    }
    must_push(arena, &line->samples, text);
}

static void add_output(struct transcript *transcript, struct arena *arena, const char *output)
{
    struct map latest_keys = {0}; // by shape
    char *rest = must(arena_strdup(arena, output));
    for (char *text; (text = strsep(&rest, "\n"));) {
        if (output_line_clean(text) == 0)
            continue;
        uint64_t shape = output_line_shape(text), *key = map_get(&latest_keys, shape);
        if (!key) {
            key = must(arena_copy(arena, &shape, sizeof shape));
            must(map_put(arena, &latest_keys, shape, key));
        }
        *key = hash_text(*key, "next");
        add_line(transcript, arena, *key, text);
    }
}

static struct transcript transcribe(struct arena *arena, const struct side *side)
{
    struct transcript transcript = {.side = side};
    vector_for_each (output, &side->outputs)
        add_output(&transcript, arena, output->text);
    return transcript;
}

// One field of a line, in each of its samples.
struct field_samples {
    struct bytes values[MOST_OUTPUTS];
    size_t count;
};

static struct field_samples first_column(const struct output_line *line)
{
    struct field_samples column = {0};
    vector_for_each (sample, &line->samples)
        column.values[column.count++].data = (const uint8_t *)*sample;
    return column;
}

static bool next_column(struct field_samples *column)
{
    for (struct bytes *value = column->values; value < column->values + column->count; value++) {
        const char *rest = (const char *)value->data + value->size;
        value->data = (const uint8_t *)output_line_next_field(rest, &value->size);
        if (!value->data)
            return false;
    }
    return true;
}

static size_t times_in(const struct field_samples *column, struct bytes value)
{
    size_t count = 0;
    for (size_t i = 0; i < column->count; i++)
        count += bytes_equal(column->values[i], value);
    return count;
}

static bool is_steady(const struct field_samples *column)
{
    return times_in(column, column->values[0]) == column->count;
}

// Whether `a` always has one value, and `b` never has it.
static bool stands_apart(const struct field_samples *a, const struct field_samples *b)
{
    return is_steady(a) && (a->count >= OUTPUTS_TO_PROVE_STEADY || is_steady(b)) &&
           times_in(b, a->values[0]) == 0;
}

static bool fields_differ(const struct output_line *a, const struct output_line *b)
{
    struct field_samples of_a = first_column(a), of_b = first_column(b);
    while (next_column(&of_a) && next_column(&of_b))
        if (stands_apart(&of_a, &of_b) || stands_apart(&of_b, &of_a))
            return true;
    return false;
}

static bool always_has(const struct transcript *transcript, const struct output_line *line)
{
    return line->samples.count == transcript->side->outputs.count;
}

// The lines that `own` always prints and `other` never does.
static struct difference_part lines_only_in(struct arena *arena, size_t index,
                                            const struct transcript *own,
                                            const struct transcript *other)
{
    struct difference_part part = {.side = index};
    vector_for_each (line, &own->lines) {
        const struct output_line *twin = map_get(&other->by_key, (*line)->key);
        if (part.lines.count < MOST_LINES && always_has(own, *line) &&
            (!twin || (always_has(other, twin) && fields_differ(*line, twin))))
            must_push(arena, &part.lines, (*line)->samples.items[0]);
    }
    return part;
}

static bool always_prints_the_same(const struct side *side)
{
    vector_for_each (output, &side->outputs)
        if (output->hash != side->outputs.items[0].hash)
            return false;
    return true;
}

static void compare_pair(struct differences *out, struct arena *arena, const struct side *sides,
                         const struct transcript *a, const struct transcript *b)
{
    struct difference difference = {.kind = DIFFERENT_OUTPUT, .name = "output"};
    must_push(arena, &difference.parts, lines_only_in(arena, (size_t)(a->side - sides), a, b));
    must_push(arena, &difference.parts, lines_only_in(arena, (size_t)(b->side - sides), b, a));
    bool bytes_differ = always_prints_the_same(a->side) && always_prints_the_same(b->side) &&
                        a->side->outputs.items[0].hash != b->side->outputs.items[0].hash;
    if (difference.parts.items[0].lines.count || difference.parts.items[1].lines.count ||
        bytes_differ)
        must_push(arena, &out->list, difference);
}

// Each side is held against the first that passes often enough.
void differences_add_output(struct differences *out, struct arena *arena, const struct side *sides,
                            size_t count)
{
    struct transcript reference = {0};
    for (size_t i = 0; i < count; i++) {
        if (sides[i].outputs.count < FEWEST_OUTPUTS) {
            must_push(
                arena, &out->incomplete,
                MESSAGE(arena, "output-not-compared",
                        "the output of {side:word} is not compared: it passed {times:message}",
                        side_name(i),
                        sides[i].outputs.count ? PHRASE("passed-once", "only once")
                                               : PHRASE("passed-never", "in no try")));
            continue;
        }
        struct transcript transcript = transcribe(arena, &sides[i]);
        if (reference.side)
            compare_pair(out, arena, sides, &reference, &transcript);
        else
            reference = transcript;
    }
}
