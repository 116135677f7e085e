/* unit_scan.h: makes address tables for the units of a module's debug info that some addresses
 * need, or all of them.
 *
 * The first time that a unit is needed, only the addresses asked for go into its table. If it is
 * needed again, the caller is asking a few at a time, and it is read whole and kept.
 *
 * Addresses are the debug file's. Memory: the module's arena. Threads: one caller at a time. */
#pragma once

#include "engine/module/module.h"
#include "tool/target/symbols/owners.h"
#include "tool/target/symbols/table_builder.h"

// Set the fields down to `index`, and zero the rest. The module must have debug info.
struct unit_scan {
    struct module *module;
    struct table_naming naming;
    bool sorts_symbols;           // meanwhile, for a caller that will need them
    size_t threads;               // 0 for as many as pay
    struct checked_writer *index; // takes the tables, or NULL to keep them in memory

    struct string_pool strings;
    range_table claims;
    owner_table owners; // a value is a unit's offset, with a flag if .debug_aranges leaves it out
    struct map units;
    VECTOR(struct scanned_unit *) unit_list;
    bool started, knows_unlisted, has_read_dwo_files;
};

// The addresses are in order, and distinct.
void unit_scan_addresses(struct unit_scan *scan, const uint64_t *addresses, size_t count);
void unit_scan_everything(struct unit_scan *scan);

// For an address of the last scan. NULL if no unit covers it.
const struct address_table *unit_scan_table_at(const struct unit_scan *scan, uint64_t address);

// Where an owner's table lies in the index, or 0.
uint64_t unit_scan_table_offset(const struct unit_scan *scan, const struct owner *owner);

// The number of threads to use when the user has asked for `wanted`, or for 0.
size_t unit_scan_thread_count(size_t wanted);
