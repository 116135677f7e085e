// C++'s strings, paths and times.
#include "engine/base/text.h"
#include "engine/base/utc.h"
#include "engine/base/writer.h"
#include "engine/value/cxx.h"

static struct value_type character_type(struct object string)
{
    struct value_type stated = cxx_type(string, 0, "value_type");
    const char *arguments = strchrnul(die_name(string.type.die), '<');
    if (type_kind(stated) == TYPE_INTEGER)
        return stated;
    return type_built_in(DW_ATE_UTF, text_starts_with(arguments, "<char16_t") ? 2
                                     : text_starts_with(arguments, "<wchar_t") ||
                                             text_starts_with(arguments, "<char32_t")
                                         ? 4
                                         : 1);
}

static bool present_text(struct object_contents *out, uint64_t address, uint64_t length)
{
    return present_run(out, CONTENTS_TEXT, character_type(out->whole), address, length);
}

static struct object word_of(struct object object, uint64_t index)
{
    unsigned word = object.space->arch->word_size;
    return object_within(object, index * word, type_built_in(DW_ATE_unsigned, word));
}

// The text of a short string lies in the string itself.
static bool present_gnu_string(struct object_contents *out, struct object pointer,
                               struct object length, struct object room)
{
    enum { SHORT_ROOM = 16 };
    uint64_t address, count, capacity;
    if (!object_integer(pointer, &address) || !object_integer(length, &count))
        return present_unknown(out);
    uint64_t unit = max_u64(value_type_size(room.space, character_type(out->whole)), 1);
    if (object_has_address(room) && address == room.address)
        check_capacity(out, count, SHORT_ROOM / unit - 1);
    else if (object_has_address(room) && object_integer(word_of(room, 0), &capacity))
        check_capacity(out, count, capacity);
    if (count == 0)
        check_address(out, address, 1);
    return present_text(out, address, count);
}

// The old ABI keeps the length and the capacity before the text.
static bool present_shared_string(struct object_contents *out, struct object pointer)
{
    uint64_t word = pointer.space->arch->word_size, address, count, capacity;
    if (!object_integer(pointer, &address))
        return present_unknown(out);
    if (!check_address(out, address, 1) || !read_node_word(out, address - 3 * word, &count) ||
        !read_node_word(out, address - 2 * word, &capacity))
        return present_unknown(out);
    check_capacity(out, count, capacity);
    return present_text(out, address, count);
}

static bool present_short_string(struct object_contents *out, struct object first, uint64_t count)
{
    uint64_t unit = max_u64(object_size(first), 1);
    out->form = CONTENTS_TEXT;
    out->inner = first;
    out->count = count;
    check_capacity(out, count, (3 * first.space->arch->word_size - 1) / unit);
    return object_exists(first);
}

static bool present_llvm_string(struct object_contents *out, struct object both)
{
    bool has_flag = cxx_has(both, "__s.__is_long_"); // before version 15, it is the size's low bit
    uint64_t size = present_number(out, both, "__s.__size_");
    bool is_long = has_flag ? present_number(out, both, "__s.__is_long_") : size & 1;
    if (!is_long && !present_failed(out))
        return present_short_string(out, object_element(object_member(both, "__s.__data_"), 0),
                                    has_flag ? size : size >> 1);
    uint64_t address = present_number(out, both, "__l.__data_");
    size = present_number(out, both, "__l.__size_");
    uint64_t capacity = present_number(out, both, "__l.__cap_");
    if (present_failed(out))
        return present_failure(out);
    check_capacity(out, size, has_flag ? 2 * capacity : capacity);
    return present_text(out, address, size);
}

// Clang leaves a string's members to its library's debug info, so they are taken from the ABI.
static bool present_declared_string(struct object_contents *out)
{
    struct object string = out->whole;
    uint64_t words = object_size(string) / string.space->arch->word_size, first, size, address;
    if (words == 1)
        return present_shared_string(out, word_of(string, 0));
    if (words != 3)
        return present_gnu_string(out, word_of(string, 0), word_of(string, 1), word_of(string, 2));
    struct value_type character = character_type(string);
    if (!object_integer(word_of(string, 0), &first))
        return present_unknown(out);
    if (!(first & 1))
        return present_short_string(
            out, object_within(string, value_type_size(string.space, character), character),
            (first & 0xff) >> 1);
    if (!object_integer(word_of(string, 1), &size) || !object_integer(word_of(string, 2), &address))
        return present_unknown(out);
    check_capacity(out, size, first);
    return present_text(out, address, size);
}

static bool present_string(struct object_contents *out)
{
    struct object string = out->whole, pointer = object_member(string, "_M_dataplus._M_p");
    // Clang may define the string, yet only declare the member that holds its pointer.
    if (type_is_declaration(object_definition(string)) ||
        (!object_exists(pointer) && cxx_has(string, "_M_string_length")))
        return present_declared_string(out);
    if (!object_exists(pointer))
        return present_llvm_string(out, object_member(string, "__r_.__value_|__rep_"));
    if (!cxx_has(string, "_M_string_length"))
        return present_shared_string(out, pointer);
    struct object room = object_member(string, "_M_local_buf");
    return object_exists(room) &&
           present_gnu_string(out, pointer, object_member(string, "_M_string_length"), room);
}

static bool present_string_view(struct object_contents *out)
{
    uint64_t address = present_number(out, out->whole, "_M_str|__data_|__data");
    uint64_t length = present_number(out, out->whole, "_M_len|__size_|__size");
    return present_failed(out) ? present_failure(out) : present_text(out, address, length);
}

static bool present_path(struct object_contents *out)
{
    return present_wrapper(out, object_member(out->whole, "_M_pathname|__pn_"));
}

// The period is often only declared, so it is read from the duration's name.
static bool read_period(struct object duration, uint64_t period[2])
{
    const char *text = strstr(die_name(duration.type.die) ?: "", "ratio<");
    for (int i = 0; i < 2 && text; i++) {
        text += strcspn(text, "0123456789");
        for (period[i] = 0; *text >= '0' && *text <= '9'; text++)
            period[i] = period[i] * 10 + (uint64_t)(*text - '0');
    }
    return text && period[0] && period[1];
}

static bool present_duration(struct object_contents *out)
{
    static const struct {
        uint64_t period[2];
        const char *unit;
    } units[] = {
        {{1, 1000000000}, "ns"}, {{1, 1000000}, "us"}, {{1, 1000}, "ms"}, {{1, 1}, "s"},
        {{60, 1}, "min"},        {{3600, 1}, "h"},     {{86400, 1}, "d"},
    };
    uint64_t period[2];
    if (!read_period(out->whole, period))
        return false;
    out->unit = arena_printf(out->whole.space->arena, " * %lu/%lu s", period[0], period[1]);
    for (size_t i = 0; i < COUNT(units); i++)
        if (memcmp(units[i].period, period, sizeof period) == 0)
            out->unit = units[i].unit;
    return present_wrapper(out, object_member(out->whole, "__r|__rep_"));
}

static bool present_time_point(struct object_contents *out)
{
    const uint64_t year_10000 = 253402300800;
    struct object duration = object_member(out->whole, "__d|__d_");
    uint64_t period[2], ticks;
    if (text_contains(die_name(out->whole.type.die), "system_clock") &&
        read_period(duration, period) && object_integer(object_first_scalar(duration), &ticks)) {
        unsigned __int128 seconds = (unsigned __int128)ticks * period[0] / period[1];
        if ((int64_t)ticks >= 0 && seconds < year_10000)
            out->note = utc_text(duration.space->arena, (int64_t)seconds);
    }
    return present_wrapper(out, duration);
}

const struct presenter cxx_text_presenters[] = {
    {"basic_string", present_string},
    {"basic_string_view", present_string_view},
    {"path", present_path},
    {"duration", present_duration},
    {"time_point", present_time_point},
    {0},
};
