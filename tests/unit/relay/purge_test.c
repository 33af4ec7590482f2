#include "tests/unit/relay/support.h"

#include "lib/base/log.h"
#include "relay/store/purge.h"

/* Two files of one server and three of the next, with one transaction each. */
static Site *open_site(void)
{
    Site *site = site_new();
    for (uint64_t i = 0; i < 5; i++) {
        if (i == 0 || i == 2)
            site_add_dir(site, i == 0 ? SERVER_A ".000001" : SERVER_B ".000002");
        g_autoptr(Binlog) binlog = binlog_of_range(i, i + 1);
        g_autofree char *name = g_strdup_printf("bin.%06u", (unsigned)i + 1);
        site_add_file(site, name, binlog, "gtid");
    }
    site_open(site);
    return site;
}

static BinlogPoint start_of(const char *name)
{
    BinlogPoint point = {.pos.offset = BINLOG_FIRST_OFFSET};
    assert_true(!*name || binlog_pos_set_name(&point.pos, name, NULL));
    return point;
}

/* needed is NULL for no need, and "" for one that is not known. kept is NULL if none is. */
static void expect_purge(const Site *site, PurgeScope scope, const char *needed, unsigned files,
                         const char *kept)
{
    g_autoptr(GArray) needs = relay_needs_new();
    if (needed) {
        RelayNeed need = {start_of(needed), g_strdup("needed")};
        g_array_append_val(needs, need);
    }
    g_auto(PurgeOutcome) outcome = {0};
    assert_true(relay_purge(site->relay, &scope, needs, NULL, &outcome, NULL));
    assert_int_equal(outcome.files, files);
    assert_contains(outcome.kept ? outcome.kept : "(none)", kept ? kept : "(none)");
}

static bool exists(const Site *site, const char *name)
{
    g_autofree char *path = g_build_filename(site->path, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

UNIT_TEST(needs_hold_the_purge_back_and_the_newest_file_stays)
{
    g_autoptr(Site) site = open_site();
    expect_purge(site, (PurgeScope){0}, "", 0, "needed");
    expect_purge(site, (PurgeScope){0}, "bin|000007.000004", 0, "needed");
    expect_purge(site, (PurgeScope){.written_before = 1}, NULL, 0, NULL);
    expect_purge(site, (PurgeScope){0}, "bin|000001.000002", 1, "bin|000001.000002");
    assert_false(exists(site, SERVER_A ".000001/bin.000001"));
    assert_true(exists(site, SERVER_A ".000001/bin.000002"));
    expect_purge(site, (PurgeScope){.before_file = "bin.000004"}, NULL, 2, NULL);
    assert_false(exists(site, SERVER_A ".000001"));

    relay_close(site->relay);
    site_open(site);
    expect_purge(site, (PurgeScope){0}, NULL, 1, NULL);
    assert_true(exists(site, SERVER_B ".000002/bin.000005"));
}

UNIT_TEST(an_open_reader_holds_it_back_from_where_it_is)
{
    g_autoptr(Site) site = open_site();
    BinlogPoint start = start_of("bin|000001.000002");
    g_autoptr(RelayReader) reader = relay_reader_open(site->relay, &start, NULL, NULL);
    expect_purge(site, (PurgeScope){0}, NULL, 1, "reading");
    Event event;
    unsigned transactions = 0;
    for (bool found = true; found;) {
        assert_true(relay_reader_next(reader, &event, &found, NULL));
        transactions += found && event.type == EVENT_XID;
    }
    assert_int_equal(transactions, 4);
    expect_purge(site, (PurgeScope){0}, NULL, 3, NULL);
}

int main(void)
{
    db_library_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(needs_hold_the_purge_back_and_the_newest_file_stays),
        cmocka_unit_test(an_open_reader_holds_it_back_from_where_it_is),
    };
    return log_open("error", NULL, NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
