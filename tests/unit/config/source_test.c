#include <glib/gstdio.h>

#include "lib/config/text.h"
#include "tests/unit/config/support.h"

UNIT_TEST(every_key_is_read)
{
    g_autofree char *text = read_sample("source.yaml");
    g_autoptr(SourceConfig) source = parse_source(text);
    assert_string_equal(source->source_id, "mysql-01");
    assert_true(source->enable_gtid && source->enable_relay && source->case_sensitive);
    assert_false(source->enabled || source->auto_resume);
    assert_int_equal(source->flavor, SOURCE_FLAVOR_MARIADB);
    assert_int_equal(source->server_id, 429496729);
    assert_string_equal(source->relay_dir, "./relay");
    assert_string_equal(source->relay_start.pos.file, "bin.000003");
    assert_int_equal(source->relay_start.pos.offset, 4);
    g_autofree char *gtids = gtid_set_format(source->relay_start.gtids);
    assert_string_equal(gtids, "0-1-40");
    assert_int_equal(source->from.port, 3307);
    assert_string_equal(source->from.password, "s3cret: #1");
    assert_int_equal(source->backoff_min_ms, 1000);
    assert_int_equal(source->backoff_max_ms, 300000);
    assert_int_equal(source->purge.remain_gib, 15);
}

UNIT_TEST(the_example_loads_without_warnings)
{
    g_autofree char *text = read_sample("deploy/examples/source.yaml");
    g_autoptr(SourceConfig) source = parse_source(text);
    assert_true(source->enabled && source->auto_resume);
    assert_int_equal(source->flavor, SOURCE_FLAVOR_ANY);
    assert_int_equal(source->warnings->len, 0);
}

UNIT_TEST(a_default_backoff_gives_way_to_the_other_end)
{
    const struct {
        const char *text;
        int64_t min, max;
    } cases[] = {
        {SOURCE_HEAD, 200, 5000},
        {SOURCE_HEAD "checker: {backoff-max: 50ms}", 50, 50},
        {SOURCE_HEAD "checker: {backoff-min: 0.25m}", 15000, 15000},
        {SOURCE_HEAD "checker: {backoff-min: 1us, backoff-max: 1h1m1.5s}", 1, 3661500},
        {SOURCE_HEAD "checker: {backoff-min: 0, backoff-max: 0s}", 200, 5000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(SourceConfig) source = parse_source(cases[i].text);
        assert_int_equal(source->backoff_min_ms, cases[i].min);
        assert_int_equal(source->backoff_max_ms, cases[i].max);
    }
}

UNIT_TEST(bad_values_are_refused)
{
    const char *const cases[][2] = {
        {"source-id: s", "f:1: from: is missing"},
        {SOURCE_HEAD "  port: 65536", "f:5: from.port: must be a whole number from 0 to 65535"},
        {SOURCE_HEAD "  port: 0", "from 1 to 65535"},
        {SOURCE_HEAD "  port: 03306", "without leading zeros"},
        {SOURCE_HEAD "  port: 33.06", "whole number"},
        {SOURCE_HEAD "server-id: -1", "whole number"},
        {SOURCE_HEAD "server-id: 99999999999999999999999", "whole number"},
        {SOURCE_HEAD "enable-gtid: maybe", "must be true or false"},
        {SOURCE_HEAD "enable_gtid: true", "did you mean \"enable-gtid\"?"},
        {SOURCE_HEAD "port: 3306", "f:5: port: unknown key; does it belong under \"from\"?"},
        {SOURCE_HEAD "flavor: tidb", "must be one of mysql, mariadb"},
        {SOURCE_HEAD "checker: {backoff-max: 5}", "with a unit"},
        {SOURCE_HEAD "checker: {backoff-max: 1e3s}", "with a unit"},
        {SOURCE_HEAD "checker: {backoff-max: 9999999999h}", "with a unit"},
        {SOURCE_HEAD "checker: {backoff-min: 2s, backoff-max: 1s}", "less than backoff-min"},
        {SOURCE_HEAD "  security: {ssl-cert: c}", "must be given together"},
        {SOURCE_HEAD "  security: {cert-allowed-cn: [a]}", "needs ssl-ca"},
        {SOURCE_HEAD "  security: {mode: on}", "mode: must be one of DISABLED"},
        {SOURCE_HEAD "  security: {cert-fingerprints: [ab]}", "must be a SHA-256"},
        {SOURCE_HEAD "  security: {ssl-ca-bytes: [45]}", "ssl-ca-bytes: not supported"},
        {SOURCE_HEAD "  session: {'a = 1, b': 2}", "not the name of a session variable"},
        {"source-id: s\nfrom: {host: 'h:3306', user: u}", "without a port"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_source_error(cases[i][0], cases[i][1]);
}

UNIT_TEST(plain_passwords_keep_their_text)
{
    /* The last two are in the encrypted form but for a stray character, and for their key. */
    const char *const passwords[] = {"012345",
                                     "1e3",
                                     "0x1F",
                                     "1_000",
                                     "true",
                                     "1.50",
                                     "12:30",
                                     "pä߷",
                                     "/Q7B9DizNLLTTfiZHv9WoEAKamfp-IUs=",
                                     "AAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAAAAAAAAAAAAAAAAAA"};
    for (size_t i = 0; i < G_N_ELEMENTS(passwords); i++) {
        g_autofree char *text = g_strconcat(SOURCE_HEAD "  password: ", passwords[i], NULL);
        g_autoptr(SourceConfig) source = parse_source(text);
        assert_string_equal(source->from.password, passwords[i]);
    }
}

static bool load_key(const char *contents, PasswordKey *key)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    assert_true(g_file_set_contents(path, contents, -1, NULL));
    g_autoptr(GError) error = NULL;
    bool loaded = password_key_load(path, key, &error);
    g_unlink(path);
    assert_true(loaded || error_is(error, ERROR_CONFIG));
    return loaded;
}

#define HALF_KEY "000102030405060708090a0b0c0d0E0F"

UNIT_TEST(a_key_file_holds_64_hex_digits)
{
    PasswordKey key = {0};
    assert_false(load_key("", &key));
    assert_false(load_key(HALF_KEY, &key));
    assert_false(load_key(HALF_KEY HALF_KEY "00", &key));
    assert_false(load_key(HALF_KEY "x00102030405060708090a0b0c0d0e0f", &key));
    assert_true(load_key(HALF_KEY HALF_KEY "\r\n", &key));
    assert_int_equal(key.bytes[31], 15);
    g_autoptr(GError) error = NULL;
    assert_false(password_key_load("tests/unit/config/files/none", &key, &error));
    assert_true(error_is(error, ERROR_IO));
}

UNIT_TEST(encryption_round_trips)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    PasswordKey key = {.bytes = {1, 2, 3}};
    for (int round = 0; round < 200; round++) {
        g_autoptr(GString) password = g_string_new(NULL);
        for (int n = round % 50; n > 0; n--)
            g_string_append_unichar(password,
                                    g_rand_int_range(random, ' ', '~') + (n % 5 ? 0 : 0x4e00));
        const PasswordKey *used = round % 3 ? &key : NULL;
        g_autofree char *sealed = password_encrypt(password->str, used, NULL);
        g_autofree char *again = password_encrypt(password->str, used, NULL);
        g_autofree char *opened = password_decrypt(sealed, used);
        assert_string_not_equal(sealed, again);
        assert_string_equal(opened, password->str);
    }
    assert_null(password_encrypt("a\nb", NULL, NULL));
}

/* A wrong key turns a password this short into printable text about one time in three. */
UNIT_TEST(a_wrong_key_is_never_taken_for_the_right_one)
{
    PasswordKey own = {.bytes = {1}, .is_generated = true};
    PasswordKey other = {.bytes = {2}};
    for (int round = 0; round < 100; round++) {
        g_autofree char *public = password_encrypt("x", NULL, NULL);
        g_autofree char *opened = password_decrypt(public, &own);
        assert_string_equal(opened, "x");
        g_autofree char *private = password_encrypt("x", &own, NULL);
        assert_true(password_needs_key(private) && !password_needs_key(public));
        assert_null(password_decrypt(private, &other));
        assert_null(password_decrypt(private, NULL));
    }
}

UNIT_TEST(a_masters_key_opens_a_file_for_its_workers)
{
    const char password[] = "long enough that no wrong key gives printable text";
    PasswordKey key = {.bytes = {1, 2, 3}};
    g_autofree char *sealed = password_encrypt(password, &key, NULL);
    g_autofree char *text = g_strconcat(SOURCE_HEAD "  password: ", sealed, NULL);
    g_autoptr(SourceConfig) locked = parse_source(text);
    assert_string_equal(locked->from.password, sealed);
    g_autoptr(SourceConfig) master =
        source_config_parse_with_key(slice_of_string(text), "f", &key, NULL);
    assert_string_equal(master->from.password, password);

    g_autofree char *handed = config_text_rekey(slice_of_string(text), "f", &key, NULL);
    assert_null(strstr(handed, password));
    g_autoptr(SourceConfig) worker = parse_source(handed);
    assert_string_equal(worker->from.password, password);
    g_autofree char *old = password_decrypt("/Q7B9DizNLLTTfiZHv9WoEAKamfpIUs=", &key);
    assert_string_equal(old, "123456");
}

UNIT_TEST(masking_covers_comments_merges_and_block_scalars)
{
    const char text[] = "source-id: 'null' # password: hunter1\n"
                        "from:\n"
                        "  <<: {host: h, password: hunter2}\n"
                        "  user: ü\n"
                        "  password: |\n"
                        "    hunter3\n"
                        "  session: {x_password: hunter4}\n"
                        "purge:\n";
    g_autofree char *masked = config_text_mask(slice_of_string(text), "f", NULL);
    assert_string_equal(masked, "source-id: \"null\"\n"
                                "from:\n"
                                "  user: ü\n"
                                "  password: \"******\"\n"
                                "  session:\n"
                                "    x_password: \"******\"\n"
                                "  host: h\n"
                                "purge: null\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read),
        cmocka_unit_test(the_example_loads_without_warnings),
        cmocka_unit_test(a_default_backoff_gives_way_to_the_other_end),
        cmocka_unit_test(bad_values_are_refused),
        cmocka_unit_test(plain_passwords_keep_their_text),
        cmocka_unit_test(a_key_file_holds_64_hex_digits),
        cmocka_unit_test(encryption_round_trips),
        cmocka_unit_test(a_wrong_key_is_never_taken_for_the_right_one),
        cmocka_unit_test(a_masters_key_opens_a_file_for_its_workers),
        cmocka_unit_test(masking_covers_comments_merges_and_block_scalars),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
