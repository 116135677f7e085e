#include "engine/jit/registry.h"

enum { MAX_STEPS = 1 << 16 }; // a sound list takes about 4 a level

uint64_t registry_find(struct memory *memory, uint64_t registry, uint64_t address)
{
    uint64_t links = registry + offsetof(struct registry, first), found = 0, end = 0;
    for (int level = REGISTRY_LEVELS - 1, steps = 0; level >= 0; steps++) {
        uint64_t next;
        struct registry_node node;
        if (steps == MAX_STEPS || !memory_read(memory, links + level * sizeof next, &next, 8))
            return 0;
        if (next && memory_read(memory, next, &node, sizeof node) && node.start <= address) {
            found = next;
            end = node.start + node.length;
            links = next + offsetof(struct registry_node, next);
        } else {
            level--;
        }
    }
    return address < end ? found : 0;
}
