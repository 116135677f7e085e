#include "tool/commands/cli/report_folder.h"

#include "engine/base/map.h"
#include "engine/base/sorted.h"
#include "engine/base/text.h"
#include "tool/commands/cli/crash_line.h"
#include "tool/commands/cli/destination.h"
#include "tool/commands/cli/next_step.h"
#include "tool/commands/cli/output.h"
#include "tool/support/clock.h"
#include "tool/support/folder.h"
#include "tool/support/must.h"
#include "tool/support/path.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    KEPT_ALIKE = 5, // within a day
    DAY = 24 * 60 * 60,
    CRASH_LIMIT = 200,
    SIZE_LIMIT = 256 << 20,
    KEY_DIGITS = 8,
    COUNT_VERSION = 1,
    COUNT_SIZE_LIMIT = 4096,
};
static const uint64_t spare_room = 1 << 30; // or a twentieth of a smaller disk
static const double lock_timeout = 10;      // seconds; after that it goes on without the lock

enum crash_part { REPORT, CORE, REPEATS, PART_COUNT };
static const char *const endings[] = {[REPORT] = ".json", [CORE] = ".core", [REPEATS] = ".count"};

struct filed_entry {
    uint64_t nanoseconds; // since 1970, of its oldest file
    const char *stem;
    uint64_t key;
    uint64_t sizes[PART_COUNT]; // 0 for a file that is not there
};
typedef VECTOR(struct filed_entry) entry_list;

// PART_COUNT for a file that is not one of ours.
static enum crash_part part_of(const char *path)
{
    static const char pattern[] = "+([0-9])T+([0-9])Z-+([!-])-+([0-9])-+([0-9a-f]).+([a-z])";
    enum crash_part part = REPORT;
    while (part < PART_COUNT && !text_ends_with(path, endings[part]))
        part++;
    return part < PART_COUNT && fnmatch(pattern, path_base_name(path), FNM_EXTMATCH) == 0
               ? part
               : PART_COUNT;
}

static const char *stem_of(struct arena *arena, const char *path)
{
    return must(arena_strndup(arena, path, (size_t)(strrchr(path, '.') - path)));
}

static const char *path_of(struct arena *arena, const char *stem, enum crash_part part)
{
    return arena_printf(arena, "%s%s", stem, endings[part]);
}

// The oldest comes first.
static entry_list list_entries(struct arena *arena, const char *folder)
{
    text_list names = {0};
    folder_list(arena, folder, &names);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, text_compare_elements);
    entry_list entries = {0};
    vector_for_each (name, &names) {
        const char *path = path_join(arena, folder, *name);
        enum crash_part part = part_of(path);
        struct stat status;
        if (part == PART_COUNT || lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
            status.st_uid != geteuid())
            continue;
        const char *stem = stem_of(arena, path);
        if (!entries.count || !text_equal(entries.items[entries.count - 1].stem, stem))
            must_push(arena, &entries,
                      (struct filed_entry){.nanoseconds = UINT64_MAX,
                                           .stem = stem,
                                           .key = strtoull(strrchr(stem, '-') + 1, NULL, 16)});
        struct filed_entry *entry = &entries.items[entries.count - 1];
        entry->sizes[part] = max_u64((uint64_t)status.st_size, 1);
        entry->nanoseconds = min_u64(entry->nanoseconds, (uint64_t)status.st_mtime * 1000000000U +
                                                             (uint64_t)status.st_mtim.tv_nsec);
    }
    must(sort_by_key(entries.items, entries.count, sizeof *entries.items));
    return entries;
}

static uint64_t size_of(const struct filed_entry *entry)
{
    return entry->sizes[REPORT] + entry->sizes[CORE] + entry->sizes[REPEATS];
}

static bool may_go(const struct filed_entry *entry, bool only_core, const char *spared)
{
    return (only_core ? entry->sizes[CORE] : size_of(entry)) && !text_equal(entry->stem, spared);
}

// So that a crash loop never pushes out a rare crash. NULL if there is none.
static struct filed_entry *oldest_of_most_frequent(const entry_list *entries, bool only_core,
                                                   const char *spared)
{
    SCRATCH_ARENA(scratch);
    struct map counts = {0};
    struct filed_entry *chosen = NULL;
    size_t most = 0;
    for (size_t i = entries->count; i-- > 0;) {
        struct filed_entry *entry = &entries->items[i];
        if (!may_go(entry, only_core, spared))
            continue;
        size_t *count = map_get(&counts, entry->key) ?: must(arena_new(&scratch, size_t));
        must(map_put(&scratch, &counts, entry->key, count));
        if (++*count >= most) {
            most = *count;
            chosen = entry;
        }
    }
    return chosen;
}

static void trim(const char *folder, const char *spared, uint64_t size_limit)
{
    SCRATCH_ARENA(scratch);
    entry_list entries = list_entries(&scratch, folder);
    uint64_t count = entries.count, size = 0;
    vector_for_each (entry, &entries)
        size += size_of(entry);
    while (count > CRASH_LIMIT || size > size_limit) {
        struct filed_entry *with_core =
            count > CRASH_LIMIT ? NULL : oldest_of_most_frequent(&entries, true, spared);
        struct filed_entry *entry = with_core ?: oldest_of_most_frequent(&entries, false, spared);
        if (!entry)
            return;
        for (enum crash_part part = REPORT; part < PART_COUNT; part++) {
            if (entry->sizes[part] && (part == CORE || !with_core)) {
                unlink(path_of(&scratch, entry->stem, part));
                size -= entry->sizes[part];
                entry->sizes[part] = 0;
            }
        }
        count -= !size_of(entry);
    }
}

// Returns a descriptor to close, or -1.
static int lock_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    double deadline = monotonic_seconds() + lock_timeout;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           monotonic_seconds() < deadline)
        usleep(5000);
    return fd;
}

static bool write_file(const char *path, struct bytes contents, struct error *err)
{
    struct destination to = {.path = path, .is_secret = true};
    if (!destination_open(&to, err))
        return false;
    bool is_written = destination_put(&to, contents, err);
    destination_close(&to);
    return is_written;
}

static bool count_repeat(struct arena *arena, struct filed_crash *crash, struct error *err)
{
    crash->repeats = report_folder_repeats(path_of(arena, crash->stem, REPORT)).count + 1;
    struct writer out = writer_to_arena(arena);
    struct json json = {.out = &out};
    json_begin_object(&json, NULL);
    json_put_string(&json, "format", "inquest-repeats");
    json_put_integer(&json, "version", COUNT_VERSION);
    json_put_integer(&json, "count", (int64_t)crash->repeats);
    json_put_integer(&json, "last_time", time(NULL));
    json_end_object(&json);
    return write_file(path_of(arena, crash->stem, REPEATS),
                      (struct bytes){(const uint8_t *)out.data, out.length}, err);
}

// The latest that is like it, if enough of those have been kept; or NULL.
static const char *find_stand_in(struct arena *arena, const char *folder, uint32_t key)
{
    entry_list entries = list_entries(arena, folder);
    const char *latest = NULL;
    size_t count = 0;
    vector_for_each (entry, &entries) {
        if (entry->key == key && entry->sizes[REPORT] &&
            llabs(time(NULL) - (int64_t)(entry->nanoseconds / 1000000000U)) < DAY) {
            latest = entry->stem;
            count++;
        }
    }
    return count >= KEPT_ALIKE ? latest : NULL;
}

static const char *new_stem(struct arena *arena, const char *folder,
                            const struct crash_label *label)
{
    char *program = must(arena_strndup(arena, label->program, sizeof label->program));
    for (char *c = program; *c; c++)
        *c = isascii(*c) && (isalnum(*c) || strchr(".+", *c)) ? *c : '_';
    for (time_t when = time(NULL);; when++) {
        char stamp[32];
        strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&when, &(struct tm){0}));
        const char *stem =
            path_join(arena, folder,
                      arena_printf(arena, "%s-%s-%u-%0*x", stamp, *program ? program : "process",
                                   (unsigned)label->pid, KEY_DIGITS, label->key));
        if (lstat(path_of(arena, stem, REPORT), &(struct stat){0}) != 0)
            return stem;
    }
}

bool report_folder_make(const char *folder, struct error *err)
{
    return folder_make(folder, err) &&
           (faccessat(AT_FDCWD, folder, R_OK | W_OK | X_OK, AT_EACCESS) == 0 ||
            FAIL_ERRNO(err, errno, "cannot-write-in-folder", "cannot write in {folder:text}",
                       folder));
}

struct bytes report_folder_prepare(struct arena *arena, struct report_process *process,
                                   enum redaction redaction, struct crash_label *label)
{
    const struct report_process *shown = crash_as_shown(arena, process, redaction);
    const char *name = shown->name ? shown->name : "";
    const char *signature = shown->crash ? shown->crash->signature : NULL;
    uint64_t key = hash_text(hash_text(HASH_START, name), signature ? signature : "");
    *label = (struct crash_label){.pid = shown->pid, .key = (uint32_t)(key ^ key >> 32)};
    buffer_printf(label->program, sizeof label->program, "%s", name);

    struct report report;
    report_init(arena, &report, 0);
    must_push(arena, &report.processes, process);
    report.next_step = next_step_after_core(arena, &report, NULL);
    struct output output = {
        .format = FORMAT_JSON, .redaction = redaction, .writer = writer_to_arena(arena)};
    output_report(&output, &report, false);
    must(!output.writer.error);
    return (struct bytes){(const uint8_t *)output.writer.data, output.writer.length};
}

bool report_folder_add(struct arena *arena, const char *folder, const struct crash_label *label,
                       struct bytes report, struct filed_crash *out, struct error *err)
{
    if (!report_folder_make(folder, err))
        return false;
    int lock = lock_folder(folder);
    *out = (struct filed_crash){.stem = find_stand_in(arena, folder, label->key)};
    bool is_added;
    if (out->stem) {
        is_added = count_repeat(arena, out, err);
    } else {
        out->stem = new_stem(arena, folder, label);
        is_added = write_file(path_of(arena, out->stem, REPORT), report, err);
        trim(folder, out->stem, SIZE_LIMIT);
    }
    close(lock);
    return is_added;
}

bool report_folder_add_core(const char *folder, const struct filed_crash *crash, struct bytes core,
                            struct error *err)
{
    SCRATCH_ARENA(scratch);
    struct statvfs disk;
    if (statvfs(folder, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize <
            core.size + min_u64(spare_room, disk.f_blocks * disk.f_frsize / 20))
        return FAIL(err, "disk-nearly-full", "the disk is nearly full");
    if (!write_file(path_of(&scratch, crash->stem, CORE), core, err))
        return false;
    int lock = lock_folder(folder);
    trim(folder, crash->stem, SIZE_LIMIT);
    close(lock);
    return true;
}

uint64_t report_folder_size(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    uint64_t size = 0;
    size_t count = 0;
    for (const struct dirent *entry; size < SIZE_LIMIT && (entry = readdir(listing));) {
        struct stat status;
        if (++count > 2 * CRASH_LIMIT * PART_COUNT)
            size = SIZE_LIMIT;
        else if (part_of(entry->d_name) != PART_COUNT &&
                 fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            size += (uint64_t)status.st_size;
    }
    closedir(listing);
    return min_u64(size, SIZE_LIMIT);
}

void report_folder_trim(const char *folder, uint64_t size)
{
    trim(folder, NULL, size);
}

const char *report_folder_report_of(struct arena *arena, const char *path)
{
    enum crash_part part = part_of(path);
    return part == CORE || part == REPEATS ? path_of(arena, stem_of(arena, path), REPORT) : NULL;
}

struct crash_repeats report_folder_repeats(const char *report_path)
{
    SCRATCH_ARENA(scratch);
    struct bytes text;
    if (part_of(report_path) != REPORT ||
        !file_read(&scratch, NULL, path_of(&scratch, stem_of(&scratch, report_path), REPEATS),
                   COUNT_SIZE_LIMIT, &text, NULL))
        return (struct crash_repeats){0};
    json_t *saved = json_loadb((const char *)text.data, text.size, 0, NULL);
    struct crash_repeats repeats = {0};
    if (text_equal(field_string(saved, "format"), "inquest-repeats") &&
        field_count(saved, "version") == COUNT_VERSION)
        repeats = (struct crash_repeats){.count = min_u64(field_count(saved, "count"), UINT32_MAX),
                                         .last_time = (int64_t)field_count(saved, "last_time")};
    json_decref(saved);
    return repeats;
}
