#include "tests/unit/unit.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/db/cluster.h"
#include "lib/db/failure.h"
#include "lib/db/session.h"

UNIT_TEST(each_flavor_is_known_by_its_own_version)
{
    static const struct {
        const char *text;
        DbFlavor flavor;
        unsigned version;
    } CASES[] = {
        {"8.4.2", DB_MYSQL, 80402},
        {"5.7.20-log", DB_MYSQL, 50720},
        {"10.11.19-MariaDB-0+deb12u1", DB_MARIADB, 101119},
        {"8.0.11-TiDB-v7.5.1", DB_TIDB, 70501},
        {"9", DB_MYSQL, 90000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        DbServer server;
        db_session_read_version(CASES[i].text, &server);
        assert_int_equal(server.flavor, CASES[i].flavor);
        assert_int_equal(server.version, CASES[i].version);
    }
}

UNIT_TEST(tidb_is_known_whatever_its_version_string)
{
    static const struct {
        const char *text;
        unsigned version;
    } CASES[] = {
        {"Release Version: v8.5.1\nEdition: Community", 80501},
        {"Release Version: v7.1.0-alpha-12-gabc", 70100},
        {"Release Version: None\nGoVersion: go1.21.3", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        DbServer server = {0};
        db_session_read_tidb_version(CASES[i].text, &server);
        assert_int_equal(server.flavor, DB_TIDB);
        assert_int_equal(server.version, CASES[i].version);
    }
}

UNIT_TEST(only_tidb_limits_transactions_and_records)
{
    static const struct {
        DbServer server;
        uint64_t transaction;
        uint64_t record;
    } CASES[] = {
        {{.flavor = DB_MYSQL}, UINT64_MAX, UINT64_MAX},
        {{.flavor = DB_MARIADB}, UINT64_MAX, UINT64_MAX},
        {{.flavor = DB_TIDB}, 64 << 20, 1 << 20},
        {{.flavor = DB_TIDB, .memory_quota = UINT64_C(8) << 30}, 512 << 20, 1 << 20},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        assert_int_equal(server_transaction_limit(&CASES[i].server), CASES[i].transaction);
        assert_int_equal(server_record_limit(&CASES[i].server), CASES[i].record);
    }
}

UNIT_TEST(a_token_has_an_id_and_an_address)
{
    uint64_t id = 0;
    const char *host = NULL;
    assert_true(db_cluster_parse_token("18306449708033769879 [::1]:5", &id, &host));
    assert_int_equal(id, UINT64_C(18306449708033769879));
    assert_string_equal(host, "[::1]:5");
    const char *others[] = {"", "7", " h:1", "x h:1", "-7 h:1"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(db_cluster_parse_token(others[i], &id, &host));
}

UNIT_TEST(tidb_has_transient_errors_of_its_own)
{
    static const struct {
        unsigned number;
        ErrorCode code;
        const char *text;
    } CASES[] = {
        {8229, ERROR_DB_BUSY, ""},
        {9006, ERROR_DB_BUSY, ""},
        {9008, ERROR_DB_BUSY, ""},
        {9010, ERROR_DB_BUSY, ""},
        {9011, ERROR_DB_BUSY, ""},
        {1105, ERROR_DB_CONNECTION, "context canceled"},
        {1105, ERROR_DB_REFUSED, "unsupported"},
        {8025, ERROR_DB_REFUSED, "entry too large"},
        {8214, ERROR_DB_REFUSED, "Cancelled DDL job"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        assert_int_equal(db_failure_classify(DB_TIDB, CASES[i].number, CASES[i].text),
                         CASES[i].code);
        assert_int_equal(db_failure_classify(DB_MYSQL, CASES[i].number, CASES[i].text),
                         ERROR_DB_REFUSED);
    }
}

UNIT_TEST(modes_that_change_quoting_are_dropped)
{
    g_autofree char *mode = db_session_plain_sql_mode(
        "PIPES_AS_CONCAT,ANSI_QUOTES,ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES");
    assert_string_equal(mode, "PIPES_AS_CONCAT,STRICT_ALL_TABLES");
}

UNIT_TEST(a_number_passes_only_on_the_flavor_that_means_it)
{
    assert_int_equal(db_failure_classify(DB_MARIADB, 1213, ""), ERROR_DB_BUSY);
    assert_int_equal(db_failure_classify(DB_TIDB, 9007, ""), ERROR_DB_BUSY);
    assert_int_equal(db_failure_classify(DB_MYSQL, 4031, ""), ERROR_DB_CONNECTION);
    assert_int_equal(db_failure_classify(DB_MARIADB, 4031, ""), ERROR_DB_REFUSED);
    assert_int_equal(db_failure_classify(DB_MYSQL, 1290, "with the --super-read-only option"),
                     ERROR_DB_READ_ONLY);
    assert_int_equal(db_failure_classify(DB_MYSQL, 1290, "with the --secure-file-priv option"),
                     ERROR_DB_REFUSED);
    assert_int_equal(db_failure_classify(DB_MARIADB, 1792, ""), ERROR_DB_READ_ONLY);
    assert_int_equal(db_failure_classify(DB_TIDB, 1836, ""), ERROR_DB_READ_ONLY);
    const unsigned unreachable[] = {1047, 1180, 3100, 9001};
    for (size_t i = 0; i < G_N_ELEMENTS(unreachable); i++)
        assert_int_equal(db_failure_classify(DB_MYSQL, unreachable[i], ""), ERROR_DB_CONNECTION);
    assert_int_equal(db_failure_classify(DB_MYSQL, 1062, ""), ERROR_DB_REFUSED);
}

/* A server that takes one connection, fires cancel if it has one, and sends greeting. */
typedef struct {
    int listener;
    int accepted;
    Cancel *cancel;
    Slice greeting;
} Mock;

static void *serve(void *data)
{
    Mock *mock = data;
    mock->accepted = accept(mock->listener, NULL, NULL);
    if (mock->cancel)
        cancel_fire(mock->cancel);
    else
        send(mock->accepted, mock->greeting.data, mock->greeting.size, 0);
    return NULL;
}

static GError *fail_to_connect(Mock *mock)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    mock->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(mock->listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(mock->listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(listen(mock->listener, 1), 0);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, mock);

    DbConfig config = {.host = "127.0.0.1", .port = ntohs(address.sin_port), .user = "nobody"};
    GError *error = NULL;
    assert_null(db_connect(&config, mock->cancel, &error));
    pthread_join(thread, NULL);
    close(mock->accepted);
    close(mock->listener);
    return error;
}

UNIT_TEST(a_login_to_a_silent_server_can_be_cancelled)
{
    g_autoptr(Cancel) cancel = cancel_new();
    g_autoptr(GError) error = fail_to_connect(&(Mock){.cancel = cancel});
    assert_true(error_is(error, ERROR_CANCELLED));
}

UNIT_TEST(a_server_that_is_full_is_tried_again)
{
    static const char FULL[] = "\x17\0\0\0\xff\x10\x04Too many connections";
    g_autoptr(GError) error = fail_to_connect(&(Mock){.greeting = slice_of(FULL, sizeof FULL - 1)});
    assert_true(error_is_transient(error));
    assert_contains(error->message, "Too many connections");
}

int main(void)
{
    db_library_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_flavor_is_known_by_its_own_version),
        cmocka_unit_test(tidb_is_known_whatever_its_version_string),
        cmocka_unit_test(only_tidb_limits_transactions_and_records),
        cmocka_unit_test(a_token_has_an_id_and_an_address),
        cmocka_unit_test(tidb_has_transient_errors_of_its_own),
        cmocka_unit_test(modes_that_change_quoting_are_dropped),
        cmocka_unit_test(a_number_passes_only_on_the_flavor_that_means_it),
        cmocka_unit_test(a_login_to_a_silent_server_can_be_cancelled),
        cmocka_unit_test(a_server_that_is_full_is_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
