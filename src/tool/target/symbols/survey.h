/* survey.h: charts the units of a module's debug info that some addresses need, or all of them.
 *
 * The first time that a unit is needed, only the addresses asked for are charted. If it is needed
 * again, the caller is asking a few at a time, and it is charted whole and kept.
 *
 * Addresses are the debug file's. Memory: the module's arena. Threads: one caller at a time. */
#pragma once

#include "engine/module/module.h"
#include "tool/target/symbols/draft.h"
#include "tool/target/symbols/owners.h"

// Set the fields down to `index`, and zero the rest. The module must have debug info.
struct survey {
    struct module *module;
    struct draft_naming naming;
    size_t threads;               // 0 for as many as pay
    struct checked_writer *index; // takes the charts, or NULL to keep them in memory

    struct string_pool strings;
    range_table claims;
    owner_table owners; // a value is a unit's offset, with a flag if .debug_aranges leaves it out
    struct map units;
    VECTOR(struct surveyed_unit *) unit_list;
    bool started, knows_unlisted;
};

// The addresses are in order, and distinct.
void survey_addresses(struct survey *survey, const uint64_t *addresses, size_t count);
void survey_everything(struct survey *survey);

// For an address of the last survey. NULL if no unit covers it.
const struct chart *survey_chart_at(const struct survey *survey, uint64_t address);

// Where an owner's chart lies in the index, or 0.
uint64_t survey_chart_offset(const struct survey *survey, const struct owner *owner);

// The number of threads to use when the user has asked for `wanted`, or for 0.
size_t survey_thread_count(size_t wanted);
