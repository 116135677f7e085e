/* link_map.h: the dynamic linker's list of what it has loaded, read from a process's memory. */
#pragma once

#include "engine/base/memory.h"
#include "engine/base/vector.h"

// Each is an address.
struct link_map_node {
    uint64_t self, name, dynamic;
};
typedef VECTOR(struct link_map_node) link_map_nodes;

// The address of r_debug, by the program's dynamic section; or 0.
uint64_t link_map_find_record(struct memory *memory, unsigned word, uint64_t dynamic);

// False if the list is empty, or cannot be followed to its end.
bool link_map_read(struct arena *arena, struct memory *memory, unsigned word, uint64_t record,
                   link_map_nodes *out);
