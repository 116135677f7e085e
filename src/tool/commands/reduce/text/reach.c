#include "tool/commands/reduce/text/reach.h"

#include "tool/commands/reduce/text/names.h"
#include "tool/commands/reduce/text/statement.h"
#include "tool/support/must.h"

// A chain of uses that runs against the order of the text takes one round for each link.
enum { MAX_ROUNDS = 200, MAX_OVERLOADS = 64 };

// What a name is looked up as, beside itself.
enum { AS_MEMBER = 1, AS_CLASS, AS_OVERLOADS };

static uint64_t key_within(uint64_t key, uint64_t context)
{
    return key + context * UINT64_C(0x9e3779b97f4a7c15);
}

static uint32_t known_symbol(const struct reach *reach, uint64_t key)
{
    const uint32_t *symbol = map_get(&reach->symbols, key);
    return symbol ? *symbol : NONE;
}

static uint32_t symbol_of(struct arena *arena, struct reach *reach, uint64_t key)
{
    if (known_symbol(reach, key) == NONE) {
        uint32_t *symbol = must(arena_new(arena, uint32_t));
        *symbol = reach->symbol_count++;
        must(map_put(arena, &reach->symbols, key, symbol));
    }
    return known_symbol(reach, key);
}

static uint64_t name_key(const struct reach *reach, uint32_t unit)
{
    return word_key(token_text(unit_source(reach->outline, unit), reach->declarations[unit].name));
}

// The outermost body that holds a node, or NONE. Its locals are told apart by it.
static uint32_t function_of(const struct reach *reach, uint32_t node)
{
    uint32_t body = NONE;
    for (; node != NONE; node = reach->nodes[node].parent)
        if (node >= reach->outline->units.count)
            body = node;
    return body;
}

static void place_node(struct reach *reach, uint32_t u)
{
    const struct unit *unit = &reach->outline->units.items[u];
    const struct declaration *around = &reach->declarations[unit->parent];
    struct reach_node *node = &reach->nodes[u];
    const struct reach_node *parent = &reach->nodes[unit->parent];
    bool is_open = around->kind == DECLARES_NAMESPACE ||
                   (around->kind == DECLARES_CLASS && around->name == NONE) ||
                   reach->outline->units.items[unit->parent].role == UNIT_FILE;
    node->parent = unit->first >= around->body ? reach_body(reach, unit->parent) : unit->parent;
    node->scope = is_open ? parent->scope : node->parent;
    node->is_member = around->kind == DECLARES_CLASS || reach->declarations[u].owner != NONE;
    node->is_code = !is_open && around->kind != DECLARES_CLASS && around->kind != DECLARES_ENUM;
}

static enum reach_rule rule_of(const struct reach *reach, uint32_t u)
{
    const struct declaration *declaration = &reach->declarations[u];
    const struct source *source = unit_source(reach->outline, u);
    const struct unit *unit = &reach->outline->units.items[u];
    if (declaration->kind == DECLARES_NAMESPACE)
        return REACH_BY_NAME;
    if (token_is_in(source, declaration->start, " static_assert _Static_assert template ; ") ||
        (token_is(source, unit->first, "#") && token_is(source, unit->first + 1, "pragma")) ||
        (token_is(source, unit->first, "extern") && token_is(source, unit->first + 1, "template")))
        return REACH_NEVER;
    // A macro's use may look like a function's declaration, but it has no type.
    bool may_be_macro = declaration->kind == DECLARES_FUNCTION &&
                        declaration->name == unit->first && !reach->nodes[u].is_member;
    if ((declaration->name == NONE && !declaration->more_names.count) || may_be_macro ||
        token_is(source, declaration->name, "operator"))
        return REACH_WITH_PARENT;
    return REACH_BY_NAME;
}

static void add_name(struct arena *arena, struct reach *reach, uint32_t u, uint32_t token)
{
    struct reach_node *node = &reach->nodes[u];
    uint64_t key = word_key(token_text(unit_source(reach->outline, u), token));
    uint32_t function = function_of(reach, u);
    if (node->is_member)
        key = key_within(key, AS_MEMBER);
    else if (function != NONE && reach->declarations[u].kind != DECLARES_MACRO)
        key = key_within(key, AS_OVERLOADS + function);
    must_push(arena, &node->names, symbol_of(arena, reach, key));
}

static void name_node(struct arena *arena, struct reach *reach, uint32_t u)
{
    const struct declaration *declaration = &reach->declarations[u];
    struct reach_node *node = &reach->nodes[u];
    vector_for_each (token, &declaration->more_names)
        add_name(arena, reach, u, *token);
    if (declaration->name == NONE || node->rule != REACH_BY_NAME)
        return;
    add_name(arena, reach, u, declaration->name);
    uint64_t key = name_key(reach, u);
    if (declaration->kind == DECLARES_CLASS && node->scope == NONE)
        symbol_of(arena, reach, key_within(key, AS_CLASS));
    if (declaration->kind == DECLARES_ALIAS && // `using std::swap` is no overload, but needs one
        token_is(unit_source(reach->outline, u), declaration->name - 1, "::"))
        return;
    uint64_t around = declaration->kind == DECLARES_NAMESPACE ? name_key(reach, node->parent)
                      : declaration->owner != NONE            ? u
                                                              : node->scope;
    node->set = symbol_of(arena, reach, key_within(key_within(key, AS_OVERLOADS) * 31, around));
}

static void add_symbol(struct arena *arena, const struct reach *reach, symbol_list *list,
                       uint64_t key)
{
    uint32_t symbol = known_symbol(reach, key);
    if (symbol != NONE)
        must_push(arena, list, symbol);
}

static void mention(struct arena *arena, const struct reach *reach, uint32_t node, uint64_t key,
                    bool only_members)
{
    symbol_list *mentions = &reach->nodes[node].mentions;
    uint32_t function = function_of(reach, node);
    add_symbol(arena, reach, mentions, key_within(key, AS_MEMBER));
    if (only_members)
        return;
    add_symbol(arena, reach, mentions, key);
    if (function != NONE)
        add_symbol(arena, reach, mentions, key_within(key, AS_OVERLOADS + function));
}

// What the compiler looks up by itself when it meets token i.
static const char *implied_names(const struct source *source, uint32_t i)
{
    if (token_is(source, i, "<=") && token_is(source, i + 1, ">") &&
        !token_is(source, i - 1, "operator"))
        return "strong_ordering partial_ordering less equal equivalent greater unordered";
    if (token_is_in(source, i, " co_await co_yield co_return "))
        return "coroutine_traits coroutine_handle from_address promise_type get_return_object "
               "initial_suspend final_suspend unhandled_exception return_void return_value "
               "yield_value await_transform await_ready await_suspend await_resume";
    if (token_is(source, i, "[") &&
        token_is_in(source, i - 1 - token_is_in(source, i - 1, " & && "), " auto "))
        return "tuple_size tuple_element get value type";
    return token_is(source, i, "for")      ? "begin end"
           : token_is(source, i, "typeid") ? "type_info"
                                           : "";
}

static void read_mentions(struct arena *arena, const struct reach *reach, uint32_t u)
{
    const struct declaration *declaration = &reach->declarations[u];
    const struct source *source = unit_source(reach->outline, u);
    // Some declarations build on an earlier one of their name.
    bool mentions_itself = declaration->is_specialization ||
                           declaration->kind == DECLARES_NAMESPACE ||
                           token_is(source, declaration->name - 1, "::");
    for_each_own_token(i, reach->outline, u)
    {
        uint32_t node = i >= declaration->body ? reach_body(reach, u) : u;
        bool is_selected = token_is_in(source, i - 1, " . -> ") &&
                           source->tokens[i - 1].end == source->tokens[i].start;
        if (token_kind(source, i) == TOKEN_WORD && (i != declaration->name || mentions_itself))
            mention(arena, reach, node, word_key(token_text(source, i)), is_selected);
        struct bytes implied = bytes_of_text(implied_names(source, i)), word;
        for (size_t at = 0; next_plain_word(implied, &at, &word);)
            mention(arena, reach, node, word_key(word), token_is(source, i, "for"));
    }
}

static void read_awaited(struct arena *arena, const struct reach *reach, uint32_t u)
{
    const struct declaration *declaration = &reach->declarations[u];
    const struct source *source = unit_source(reach->outline, u);
    symbol_list *awaited = &reach->nodes[u].awaited;
    if (declaration->owner != NONE)
        add_symbol(arena, reach, awaited, word_key(token_text(source, declaration->owner)));
    if (declaration->kind == DECLARES_FUNCTION) // an argument may be converted to the others
        awaited = &reach->nodes[u].parameters;
    for (uint32_t i = declaration->signature.start; i < declaration->signature.end; i++) {
        uint64_t key = word_key(token_text(source, i));
        if (token_is(source, i, "=")) // a default
            i = element_end(source, i, declaration->signature.end) - 1;
        if (known_symbol(reach, key_within(key, AS_CLASS)) == NONE ||
            token_is(source, i, "initializer_list"))
            continue;
        uint32_t after = skip_angles(source, i + 1, declaration->signature.end);
        if (token_is(source, after, "::")) // a trait, which no argument has as its type
            i = after;
        else
            add_symbol(arena, reach, awaited, key);
    }
}

// How many tokens two lists of parameters share at the start of each; 0 if their numbers differ.
static uint32_t likeness(const struct reach *reach, uint32_t one, uint32_t other)
{
    const struct source *a = unit_source(reach->outline, one),
                        *b = unit_source(reach->outline, other);
    struct text_range x = reach->declarations[one].signature,
                      y = reach->declarations[other].signature;
    uint32_t score = 1;
    for (uint32_t i = x.start, j = y.start; i < x.end || j < y.end; score += 2) {
        if (i >= x.end || j >= y.end)
            return 0;
        uint32_t x_end = element_end(a, i, x.end), y_end = element_end(b, j, y.end);
        for (; i < x_end && j < y_end && bytes_equal(token_text(a, i), token_text(b, j)); i++, j++)
            score++;
        i = x_end;
        j = y_end;
    }
    return score;
}

static uint64_t member_key(const struct reach *reach, uint32_t u, uint64_t class)
{
    const struct source *source = unit_source(reach->outline, u);
    uint32_t name = reach->declarations[u].name;
    uint64_t key = key_within(name_key(reach, u), class + token_is(source, name - 1, "~"));
    return token_is(source, name, "operator") ? key ^ word_key(token_text(source, name + 1)) : key;
}

// A member that is defined outside its class comes and goes with its declaration there.
static void tie_definitions(struct arena *arena, struct reach *reach)
{
    struct map declared = {0}; // to lists of units
    for (uint32_t u = 0; u < reach->outline->units.count; u++) {
        const struct declaration *declaration = &reach->declarations[u];
        struct reach_node *node = &reach->nodes[u];
        if (!node->is_member || declaration->name == NONE ||
            (declaration->owner == NONE && declaration->body != NONE))
            continue;
        uint64_t key = member_key(
            reach, u,
            declaration->owner == NONE
                ? name_key(reach, node->parent)
                : word_key(token_text(unit_source(reach->outline, u), declaration->owner)));
        symbol_list *units = map_get(&declared, key);
        if (!units) {
            units = must(arena_new(arena, symbol_list));
            must(map_put(arena, &declared, key, units));
        }
        if (declaration->owner == NONE) {
            must_push(arena, units, u);
            continue;
        }
        for (uint32_t i = 0, best = 0; i < min_u64(units->count, MAX_OVERLOADS); i++)
            if (likeness(reach, u, units->items[i]) > best) {
                best = likeness(reach, u, units->items[i]);
                node->scope = node->declared_by = units->items[i];
                node->parameters.count = 0;
            }
    }
}

static void find_optional(struct arena *arena, struct reach *reach)
{
    uint32_t *uses = must(arena_array(arena, uint32_t, reach->symbol_count + 1));
    for (uint32_t u = 0; u < reach->count; u++)
        vector_for_each (name, &reach->nodes[u].names)
            uses[*name]++;
    for (uint32_t u = 0; u < reach->count; u++)
        vector_for_each (name, &reach->nodes[u].names)
            reach->nodes[u].is_optional |= uses[*name] > 1 || reach->nodes[u].is_member;
}

struct reach reach_read(struct arena *arena, const struct outline *outline)
{
    uint32_t units = outline->units.count;
    struct reach reach = {
        .outline = outline,
        .declarations = declarations_read(arena, outline),
        .nodes = must(arena_array(arena, struct reach_node, 2 * units + 1)),
        .count = 2 * units,
    };
    for (uint32_t u = 0; u < units; u++) {
        reach.nodes[u] =
            (struct reach_node){.parent = NONE, .scope = NONE, .set = NONE, .declared_by = NONE};
        reach.nodes[units + u] = (struct reach_node){
            .rule = reach.declarations[u].body == NONE ? REACH_NEVER : REACH_WITH_PARENT,
            .parent = u,
            .scope = u,
            .set = NONE,
            .declared_by = NONE,
            .is_code = true,
        };
        if (outline->units.items[u].role == UNIT_FILE || !source_is_c(unit_source(outline, u)))
            continue;
        place_node(&reach, u);
        reach.nodes[u].rule = rule_of(&reach, u);
        name_node(arena, &reach, u);
    }
    for (uint32_t u = 0; u < units; u++) {
        read_mentions(arena, &reach, u);
        read_awaited(arena, &reach, u);
    }
    tie_definitions(arena, &reach);
    find_optional(arena, &reach);
    return reach;
}

struct reach_walk {
    const struct reach *reach;
    const bool *gone, *barriers;
    bool *reached;
    bool *mentioned; // for each symbol; for a set of overloads, whether one of them is reached
    uint32_t *first_of_set;
};

static bool is_passed(const struct reach_walk *walk, uint32_t node)
{
    return node == NONE || (walk->reached[node] && !(walk->barriers && walk->barriers[node]));
}

static void arrive(struct reach_walk *walk, uint32_t index)
{
    for (; index != NONE && !walk->reached[index]; index = walk->reach->nodes[index].parent) {
        const struct reach_node *node = &walk->reach->nodes[index];
        walk->reached[index] = true;
        if (node->set != NONE)
            walk->mentioned[node->set] = true;
        if (is_passed(walk, index))
            vector_for_each (symbol, &node->mentions)
                walk->mentioned[*symbol] = true;
    }
}

static size_t count_mentioned(const struct reach_walk *walk, const symbol_list *symbols)
{
    size_t count = 0;
    vector_for_each (symbol, symbols)
        count += walk->mentioned[*symbol];
    return count;
}

// Unless it `is_patient`, a function that is called is taken whatever its parameters.
static bool is_due(const struct reach_walk *walk, uint32_t index, bool is_patient)
{
    const struct reach *reach = walk->reach;
    const struct reach_node *node = &reach->nodes[index];
    const struct declaration *declaration = &reach->declarations[reach_unit(reach, index)];
    if (walk->reached[index] || walk->gone[index] || node->rule == REACH_NEVER ||
        !is_passed(walk, node->scope))
        return false;
    if (node->rule == REACH_BY_NAME ? !count_mentioned(walk, &node->names)
                                    : node->parent != NONE && !walk->reached[node->parent])
        return false;
    if (declaration->kind == DECLARES_NAMESPACE) // only the first says whether it is inline
        return node->set != NONE && walk->first_of_set[node->set] == index;
    if (!is_patient && node->set != NONE && !walk->mentioned[node->set] &&
        declaration->owner == NONE && !declaration->is_specialization)
        return true;
    return count_mentioned(walk, &node->awaited) == node->awaited.count &&
           (node->parameters.count == 0 || count_mentioned(walk, &node->parameters) > 0);
}

// Goes backwards, as names are declared before they are used.
static bool walk_round(struct reach_walk *walk, bool is_patient)
{
    SCRATCH_ARENA(scratch);
    symbol_list late = {0}; // all of a set are taken, so none is until the round ends
    bool has_grown = false;
    for (uint32_t u = walk->reach->outline->units.count; u-- > 0;)
        for (uint32_t node = u; node < walk->reach->count; node += walk->reach->count / 2) {
            if (!is_due(walk, node, is_patient))
                continue;
            has_grown = true;
            if (is_patient)
                arrive(walk, node);
            else
                must_push(&scratch, &late, node);
        }
    vector_for_each (node, &late)
        arrive(walk, *node);
    return has_grown;
}

bool *reach_from(struct arena *arena, const struct reach *reach, const bool *roots,
                 const bool *gone, const bool *barriers)
{
    SCRATCH_ARENA(scratch);
    struct reach_walk walk = {
        .reach = reach,
        .gone = gone,
        .barriers = barriers,
        .reached = must(arena_array(arena, bool, reach->count + 1)),
        .mentioned = must(arena_array(&scratch, bool, reach->symbol_count + 1)),
        .first_of_set = must(arena_array(&scratch, uint32_t, reach->symbol_count + 1)),
    };
    for (uint32_t node = reach->count; node-- > 0;) {
        if (!gone[node] && reach->nodes[node].set != NONE)
            walk.first_of_set[reach->nodes[node].set] = node;
        if (!gone[node] && roots[node])
            arrive(&walk, node);
    }
    for (unsigned round = 0; round < MAX_ROUNDS; round++)
        if (!walk_round(&walk, true) && !walk_round(&walk, false))
            break;
    return walk.reached;
}

void reach_spread(const struct reach *reach, bool *gone)
{
    for (uint32_t u = 0; u < reach->outline->units.count; u++) {
        const struct reach_node *node = &reach->nodes[u];
        uint32_t body = reach_body(reach, u);
        gone[u] |= (node->parent != NONE && gone[node->parent]) ||
                   (node->declared_by != NONE && gone[node->declared_by]) ||
                   (reach->declarations[u].goes_with_body && gone[body]);
        gone[body] |= gone[u];
    }
}

struct file_tree reach_prune(struct arena *arena, const struct reach *reach, bool *gone)
{
    uint32_t units = reach->outline->units.count;
    uint32_t *bodies = must(arena_array(arena, uint32_t, units + 1));
    reach_spread(reach, gone);
    for (uint32_t u = 0; u < units; u++)
        if (reach->declarations[u].body != NONE && gone[reach_body(reach, u)])
            bodies[u] = reach->declarations[u].body;
    return outline_prune_bodies(arena, reach->outline, gone, bodies);
}

bool reach_node_is_named(const struct reach *reach, uint32_t node, struct bytes word)
{
    uint32_t unit = reach_unit(reach, node);
    const struct declaration *declaration = &reach->declarations[unit];
    const struct source *source = unit_source(reach->outline, unit);
    vector_for_each (name, &declaration->more_names)
        if (bytes_equal(token_text(source, *name), word))
            return true;
    return bytes_equal(token_text(source, declaration->name), word);
}
