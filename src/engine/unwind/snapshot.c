#include "engine/unwind/snapshot.h"

#include "engine/base/sorted.h"

#include <signal.h>

struct fault fault_from_siginfo(const struct arch *arch, struct bytes siginfo)
{
    struct cursor c = cursor_over(siginfo);
    struct fault fault = {.signal = (int)cursor_int(&c, 4)};
    cursor_take(&c, 4); // si_errno
    fault.code = (int)cursor_int(&c, 4);
    fault.has_code = !c.failed;
    cursor_take(&c, arch->word_size - 4U);

    if (fault.code == SI_USER || fault.code == SI_TKILL || fault.code == SI_QUEUE) {
        fault.sender_pid = (int)cursor_int(&c, 4);
        fault.sender_uid = cursor_u32(&c);
        fault.has_sender = !c.failed;
    } else if (fault.code > 0 && fault.code != SI_KERNEL &&
               (fault.signal == SIGSEGV || fault.signal == SIGBUS || fault.signal == SIGILL ||
                fault.signal == SIGFPE || fault.signal == SIGTRAP)) {
        fault.address = cursor_uint(&c, arch->word_size);
        fault.has_address = !c.failed;
    }
    return fault;
}

const struct mapping *snapshot_mapping_at(const struct snapshot *snapshot, uint64_t address)
{
    const struct mapping *all = snapshot->mappings.items;
    size_t before = count_keys_up_to(all, snapshot->mappings.count, sizeof *all, address);
    return before && address < all[before - 1].end ? &all[before - 1] : NULL;
}

uint64_t snapshot_auxv(const struct snapshot *snapshot, uint64_t type)
{
    for (struct cursor c = cursor_over(snapshot->auxv); cursor_left(&c);) {
        uint64_t found = cursor_uint(&c, snapshot->arch->word_size);
        uint64_t value = cursor_uint(&c, snapshot->arch->word_size);
        if (found == type)
            return value;
    }
    return 0;
}

bool mapping_set_path(struct arena *arena, struct mapping *mapping, const char *path, size_t length)
{
    static const char mark[] = " (deleted)";
    size_t mark_length = sizeof mark - 1;
    mapping->deleted =
        length > mark_length && memcmp(path + length - mark_length, mark, mark_length) == 0;
    length -= mapping->deleted ? mark_length : 0;
    mapping->path = length ? arena_strndup(arena, path, length) : NULL;
    return mapping->path || !length;
}

static uint64_t take_hex(const char **text)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t value = 0;
    for (const char *digit; **text && (digit = strchr(digits, **text)); ++*text)
        value = value << 4 | (uint64_t)(digit - digits);
    return value;
}

static const char *next_field(const char *text)
{
    text += strcspn(text, " \n");
    return text + strspn(text, " ");
}

bool snapshot_add_proc_maps(struct arena *arena, struct snapshot *snapshot, const char *text)
{
    while (*text) { // start-end access offset device inode path
        struct mapping mapping = {.start = take_hex(&text)};
        text += *text == '-';
        mapping.end = take_hex(&text);
        for (text = next_field(text); *text && *text != ' ' && *text != '\n'; text++)
            mapping.access |= *text == 'r' ? MAY_READ : *text == 'w' ? MAY_WRITE : *text == 'x';
        text = next_field(text);
        mapping.file_offset = take_hex(&text);
        text = next_field(next_field(next_field(text)));
        size_t length = strcspn(text, "\n");
        if (mapping.start < mapping.end && (!mapping_set_path(arena, &mapping, text, length) ||
                                            !vector_push(arena, &snapshot->mappings, mapping)))
            return false;
        text += length + (text[length] == '\n');
    }
    return true;
}
