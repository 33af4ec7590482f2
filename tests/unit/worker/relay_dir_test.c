#include "worker/source/relay_dir.h"

#include <ftw.h>
#include <stdio.h>

#include "lib/base/error.h"
#include "tests/unit/unit.h"

static int make_directory(void **state)
{
    *state = g_dir_make_tmp("sluice-relay-dir-XXXXXX", NULL);
    return *state ? 0 : -1;
}

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *status,
                      G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

static int remove_directory(void **state)
{
    g_autofree char *path = *state;
    return nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static void assert_place(RelayDir *dir, const char *root, const char *source, const char *below)
{
    g_autofree char *path = relay_dir_for_source(dir, source, NULL);
    g_autofree char *expected = g_strconcat(root, below, NULL);
    assert_string_equal(path, expected);
    assert_true(g_file_test(path, G_FILE_TEST_IS_DIR));
}

static void the_first_source_keeps_the_top_in_any_later_order(void **state)
{
    RelayDir *before = relay_dir_open(*state, NULL);
    assert_place(before, *state, " first\n", "");
    assert_place(before, *state, "../up", "/source-..%2Fup");
    relay_dir_close(before);
    g_autoptr(RelayDir) after = relay_dir_open(*state, NULL);
    assert_place(after, *state, "first", "/source-first");
    assert_place(after, *state, " first\n", "");
}

static void a_second_worker_is_refused(void **state)
{
    g_autoptr(RelayDir) dir = relay_dir_open(*state, NULL);
    g_autoptr(GError) error = NULL;
    assert_non_null(dir);
    assert_null(relay_dir_open(*state, &error));
    assert_contains(error->message, "in use by another process");
}

static void an_owner_that_cannot_be_read_is_not_guessed(void **state)
{
    const struct {
        const char *text;
        ErrorCode code;
    } cases[] = {{"[relay-dir]\nformat=2\n", ERROR_FORMAT_VERSION},
                 {"[relay-dir]\nformat=1\n", ERROR_IO},
                 {"noise", ERROR_IO},
                 {"", ERROR_IO}};
    g_autofree char *path = g_build_filename(*state, "worker.meta", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(g_file_set_contents(path, cases[i].text, -1, NULL));
        g_autoptr(GError) error = NULL;
        assert_null(relay_dir_open(*state, &error));
        assert_true(error_is(error, cases[i].code));
    }
}

#define DIRECTORY_TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DIRECTORY_TEST(the_first_source_keeps_the_top_in_any_later_order),
        DIRECTORY_TEST(a_second_worker_is_refused),
        DIRECTORY_TEST(an_owner_that_cannot_be_read_is_not_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
