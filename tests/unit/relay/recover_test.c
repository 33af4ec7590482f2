#include "tests/unit/relay/support.h"

#include "lib/base/log.h"
#include "relay/store/recover.h"

#define FILE_NAME "bin.000002"

enum {
    EARLIER = 10,
    TRANSACTIONS = 12,
    SEEDS = 40,
};

static Binlog *random_binlog(GRand *random, bool checksums)
{
    Binlog *binlog = binlog_new(EARLIER, checksums);
    for (unsigned i = 1; i <= TRANSACTIONS; i++)
        binlog_add(binlog, EARLIER + i, (size_t)g_rand_int_range(random, 0, 300));
    return binlog;
}

/* Recovers twice. Expects the file to keep just the whole transactions within its good bytes. */
static void expect_recovery(const Site *site, const Binlog *binlog, uint64_t good)
{
    unsigned whole = TRANSACTIONS;
    while (whole > 0 && binlog_end(binlog, whole) > good)
        whole--;
    uint64_t end = binlog_end(binlog, whole) <= good ? binlog_end(binlog, whole) : 4;
    g_autofree char *expected = g_strdup_printf(SERVER_A ":1-%u", EARLIER + whole);

    for (int round = 0; round < 2; round++) {
        g_auto(RelayMeta) meta = {0};
        assert_true(relay_meta_read(site->sub_dir, &meta, NULL));
        assert_true(round == 0 || meta.mark.end == end);
        assert_true(recover_file(site->sub_dir, &meta, NULL));
        assert_int_equal(meta.mark.end, end);
        assert_int_equal(meta.mark.anchor, whole > 0 ? binlog_end(binlog, whole - 1) : 4);
        g_autofree char *gtids = meta.mark.gtids ? gtid_set_format(meta.mark.gtids) : NULL;
        assert_int_equal(g_strcmp0(gtids, end > 4 ? expected : NULL), 0);
        g_autoptr(GBytes) kept = site_read(site, FILE_NAME);
        assert_int_equal(g_bytes_get_size(kept), end);
        assert_memory_equal(g_bytes_get_data(kept, NULL), binlog->bytes->data, end);
    }
}

/* The meta may claim less than is there, as after a crash, or more, as after a careless copy. */
UNIT_TEST(a_file_cut_anywhere_keeps_its_whole_transactions)
{
    g_autoptr(Site) site = site_new();
    site_add_dir(site, SERVER_A ".000001");
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Binlog) binlog = random_binlog(random, true);
        size_t size = (size_t)g_rand_int_range(random, 0, seed % 4 ? (int)binlog->bytes->len : 250);
        site_write(site, FILE_NAME, binlog->bytes->data, size);
        site_write_meta(site, FILE_NAME, binlog, g_rand_int_range(random, 0, TRANSACTIONS), "gap");
        expect_recovery(site, binlog, size);
    }
}

UNIT_TEST(nothing_after_a_page_that_was_never_written_is_kept)
{
    g_autoptr(Site) site = site_new();
    site_add_dir(site, SERVER_A ".000001");
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        bool checksums = seed % 2;
        g_autoptr(Binlog) binlog = random_binlog(random, checksums);
        unsigned claimed = g_rand_int_range(random, 0, TRANSACTIONS);
        uint64_t durable = binlog_end(binlog, claimed);
        size_t size = binlog->bytes->len;
        g_autofree uint8_t *torn = g_memdup2(binlog->bytes->data, size);
        size_t hole = (size_t)g_rand_int_range(random, (int)durable, (int)size);
        torn[hole] ^= 0xff;
        memset(torn + hole + 1, 0, MIN(size - hole - 1, 40));
        site_write(site, FILE_NAME, torn, size);
        site_write_meta(site, FILE_NAME, binlog, claimed, "gap");
        expect_recovery(site, binlog, checksums ? hole : durable);
    }
}

UNIT_TEST(what_the_meta_vouches_for_is_not_scanned_again)
{
    g_autoptr(Site) site = site_new();
    g_autoptr(Binlog) binlog = binlog_of_range(EARLIER, EARLIER + TRANSACTIONS);
    binlog->bytes->data[binlog_end(binlog, 2) + 1] ^= 1;
    site_add_dir(site, SERVER_A ".000001");
    site_write(site, FILE_NAME, binlog->bytes->data, binlog->bytes->len);
    site_write_meta(site, FILE_NAME, binlog, 5, "gap");
    expect_recovery(site, binlog, binlog->bytes->len);
}

UNIT_TEST(a_missing_file_is_started_again)
{
    g_autoptr(Site) site = site_new();
    g_autoptr(Binlog) binlog = binlog_of_range(EARLIER, EARLIER + TRANSACTIONS);
    site_add_dir(site, SERVER_A ".000001");
    site_write_meta(site, FILE_NAME, binlog, 5, "gap");
    expect_recovery(site, binlog, 0);
}

static void expect_refusal(const Site *site, ErrorCode code, const char *text)
{
    g_autoptr(GError) error = NULL;
    assert_null(relay_open(&site->source, site->path, DUTY_ON_DEMAND, &error));
    assert_int_equal(error->code, code);
    assert_contains(error->message, text);
}

UNIT_TEST(a_directory_of_another_program_is_refused)
{
    static const char NEWER[] = "format-version = 2\n";
    static const char OF_DM[] =
        "binlog-name = \"bin.000002\"\nbinlog-pos = 4\nbinlog-gtid = \"\"\n";
    g_autoptr(Site) site = site_new();
    site_add_dir(site, SERVER_A ".000001");
    site_write(site, "relay.meta", NEWER, strlen(NEWER));
    expect_refusal(site, ERROR_FORMAT_VERSION, "format version 2");
    site_write(site, "relay.meta", OF_DM, strlen(OF_DM));
    expect_refusal(site, ERROR_FORMAT_VERSION, "written by DM");
}

UNIT_TEST(a_directory_in_use_is_refused)
{
    g_autoptr(Site) site = site_new();
    site_open(site);
    expect_refusal(site, ERROR_EXISTS, "another relay");
}

int main(void)
{
    db_library_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_anywhere_keeps_its_whole_transactions),
        cmocka_unit_test(nothing_after_a_page_that_was_never_written_is_kept),
        cmocka_unit_test(what_the_meta_vouches_for_is_not_scanned_again),
        cmocka_unit_test(a_missing_file_is_started_again),
        cmocka_unit_test(a_directory_of_another_program_is_refused),
        cmocka_unit_test(a_directory_in_use_is_refused),
    };
    return log_open("error", NULL, NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
