#include "lib/db/security.h"

#include "tests/unit/unit.h"

/* These tests only judge settings: they open no socket. */
UNIT_TEST(clear_text_beyond_loopback_needs_it_said)
{
    char *const NEAR[] = {"127.0.0.1", "127.9.8.7", "::1", "LocalHost"};
    char *const FAR[] = {"192.0.2.127",       "128.0.0.1",         "db",
                         "127.0.0.1.example", "localhost.example", "2001:db8::1"};
    for (size_t i = 0; i < G_N_ELEMENTS(NEAR); i++) {
        DbConfig config = {.host = NEAR[i]};
        assert_int_equal(db_tls_mode(&config), DB_TLS_PREFERRED);
        assert_false(db_security_is_unverified_by_default(&config));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(FAR); i++) {
        DbConfig config = {.host = FAR[i]};
        assert_int_equal(db_tls_mode(&config), DB_TLS_REQUIRED);
        assert_true(db_security_is_unverified_by_default(&config));
        config.tls_mode = DB_TLS_DISABLED;
        assert_int_equal(db_tls_mode(&config), DB_TLS_DISABLED);
        assert_false(db_security_is_unverified_by_default(&config));
        g_autofree char *text = db_security_describe(&config, NULL);
        assert_string_equal(text, "clear text, as mode DISABLED allows");
    }
}

UNIT_TEST(the_other_keys_set_the_default_mode)
{
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    DbConfig config = {.host = "127.0.0.1", .ssl_cert = "c"};
    assert_int_equal(db_tls_mode(&config), DB_TLS_REQUIRED);
    config.ssl_ca = "ca";
    assert_int_equal(db_tls_mode(&config), DB_TLS_VERIFY_IDENTITY);
    config.cert_allowed_cn = list;
    assert_int_equal(db_tls_mode(&config), DB_TLS_VERIFY_CA);
    config = (DbConfig){.host = "db", .cert_fingerprints = list};
    assert_int_equal(db_tls_mode(&config), DB_TLS_VERIFY_CA);
    assert_true(db_security_check(&config, NULL));
    assert_false(db_security_check(&(DbConfig){.host = "db", .tls_mode = DB_TLS_VERIFY_CA}, NULL));
}

#define EIGHT_BYTES "0A:1b:2C:3d:4E:5f:60:71"

UNIT_TEST(modes_and_fingerprints_are_read_as_other_tools_print_them)
{
    DbTlsMode mode;
    assert_true(db_tls_mode_parse("verify-Identity", &mode, NULL));
    assert_int_equal(mode, DB_TLS_VERIFY_IDENTITY);
    assert_false(db_tls_mode_parse("", &mode, NULL));
    assert_false(db_tls_mode_parse("verify", &mode, NULL));
    g_autofree char *digits =
        db_fingerprint_parse(EIGHT_BYTES ":" EIGHT_BYTES ":" EIGHT_BYTES ":" EIGHT_BYTES);
    assert_true(g_str_has_prefix(digits, "0a1b2c3d4e5f60710a"));
    assert_null(db_fingerprint_parse(EIGHT_BYTES));
    assert_null(db_fingerprint_parse(EIGHT_BYTES EIGHT_BYTES EIGHT_BYTES EIGHT_BYTES "x"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clear_text_beyond_loopback_needs_it_said),
        cmocka_unit_test(the_other_keys_set_the_default_mode),
        cmocka_unit_test(modes_and_fingerprints_are_read_as_other_tools_print_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
