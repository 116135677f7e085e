#include "engine/base/file.h"
#include "engine/base/text.h"
#include "tool/support/folder.h"
#include "tool/support/json_field.h"
#include "tool/trial/journal.h"
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct arena arena;
static const char *folder, *path;
static struct error err;

static int make_folder(void **state)
{
    folder = folder_make_temporary(&arena, &err);
    path = arena_printf(&arena, "%s/journal", folder);
    return !folder;
}

static int remove_folder(void **state)
{
    return !folder_remove(folder);
}

static struct journal *open_job(const char *identity, bool resume)
{
    return journal_open(&arena, &(struct journal_job){"test", identity, path, resume}, &err);
}

static bool add(struct journal *journal, int number)
{
    json_put_integer(journal_begin(journal, "number"), "value", number);
    return journal_commit(journal, &err);
}

// Checks that the journal holds 1, 2, 3 and so on, adds the next, and returns how many it held.
static int resume_and_add(void)
{
    struct journal *journal = open_job("job", true);
    assert_non_null(journal);
    int count = 0;
    const char *type;
    for (const json_t *record; (record = journal_next(journal, &type));) {
        assert_string_equal(type, "number");
        assert_int_equal(field_count(record, "value"), ++count);
    }
    assert_true(add(journal, count + 1));
    journal_close(journal, false);
    return count;
}

static void write_file(struct bytes contents)
{
    FILE *file = fopen(path, "w");
    assert_int_equal(fwrite(contents.data, 1, contents.size, file), contents.size);
    fclose(file);
}

static struct bytes read_file(const char *name)
{
    struct bytes contents;
    assert_true(file_read(&arena, NULL, name, 1 << 20, &contents, &err));
    return contents;
}

static void a_cut_at_any_byte_loses_only_the_record_that_it_tears(void **state)
{
    for (int i = 0; i < 3; i++)
        assert_int_equal(resume_and_add(), i);
    struct bytes whole = read_file(path);
    for (size_t size = 0, lines = 0; size <= whole.size; lines += whole.data[size++] == '\n') {
        write_file((struct bytes){whole.data, size});
        int records = lines ? (int)lines - 1 : 0;
        assert_int_equal(resume_and_add(), records);
        assert_int_equal(resume_and_add(), records + 1);
    }
}

static void a_write_that_does_not_fit_leaves_whole_records(void **state)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN); // the command catches it as it starts
    struct journal *journal = open_job("job", false);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    bool reserved_little = journal_reserve(journal, 100, &err);
    bool reserved_much = journal_reserve(journal, 1000, &err);
    int count = 0;
    while (count < 1000 && add(journal, count + 1))
        count++;
    setrlimit(RLIMIT_FSIZE, &usual);
    journal_close(journal, false);
    assert_true(reserved_little && !reserved_much && count < 1000);
    assert_int_equal(resume_and_add(), count);
}

static void what_is_not_this_jobs_is_refused_and_kept(void **state)
{
    resume_and_add();
    const struct {
        struct bytes contents;
        bool resume;
        const char *id;
    } cases[] = {
        {read_file(path), true, "journal-of-other-job"},
        {BYTES("my thesis"), false, "not-a-journal"},
        {BYTES("{\"format\": \"inquest-journal\", \"version\": 2}\n"), true, "journal-version"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        write_file(cases[i].contents);
        assert_null(open_job("other job", cases[i].resume));
        assert_true(message_is(err.cause, cases[i].id));
        assert_true(bytes_equal(read_file(path), cases[i].contents));
    }
}

static void only_an_unfinished_job_is_set_aside(void **state)
{
    const char *aside = arena_printf(&arena, "%s.old", path);
    resume_and_add();
    struct bytes unfinished = read_file(path);
    for (int i = 0; i < 2; i++) {
        struct journal *journal = open_job("job", false);
        assert_true(add(journal, 1) && add(journal, 2));
        journal_close(journal, true);
        assert_true(bytes_equal(read_file(aside), unfinished));
    }
    assert_int_equal(resume_and_add(), 2);
}

static void removing_a_folder_follows_no_link(void **state)
{
    const char *doomed = arena_printf(&arena, "%s/doomed", folder);
    const char *inner = arena_printf(&arena, "%s/a/b", doomed);
    write_file(BYTES("precious"));
    assert_true(folder_make(inner, &err));
    assert_int_equal(symlink(folder, arena_printf(&arena, "%s/link", inner)), 0);
    assert_int_equal(chmod(inner, 0), 0);
    assert_true(folder_remove(doomed));
    assert_int_equal(access(doomed, F_OK), -1);
    assert_int_equal(access(path, F_OK), 0);
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(a_cut_at_any_byte_loses_only_the_record_that_it_tears),
        IN_NEW_FOLDER(a_write_that_does_not_fit_leaves_whole_records),
        IN_NEW_FOLDER(what_is_not_this_jobs_is_refused_and_kept),
        IN_NEW_FOLDER(only_an_unfinished_job_is_set_aside),
        IN_NEW_FOLDER(removing_a_folder_follows_no_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
