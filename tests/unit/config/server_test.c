#include "lib/config/server.h"
#include "lib/config/syntax/node.h"
#include "tests/unit/config/support.h"

UNIT_TEST(a_1_0_master_lists_its_workers)
{
    const char text[] =
        "\xef\xbb\xbf# comment\r\nmaster-addr = \":8261\"\r\nlog-level = \"INFO\"\r\n"
        "log-rotate = 'day'\nrpc-timeout = '30s'\nrpc-rate-limit = 10.0\n"
        "rpc-rate-burst = 40\n"
        "[[deploy]]\nsource-id = 'a'\ndm-worker = 'h:8262'\n"
        "[[deploy]]\nmysql-instance = 'h:3306'\ndm-worker = 'h:8263'\n";
    g_autoptr(MasterFile) master = master_file_parse(slice_of_string(text), "f", NULL);
    assert_string_equal(master->master_addr, ":8261");
    assert_string_equal(master->daemon.log_level, "info");
    assert_null(master->data_dir);
    assert_int_equal(master->deployments->len, 2);
    const Deployment *second = g_ptr_array_index(master->deployments, 1);
    assert_string_equal(second->source_id, "h:3306");
    assert_string_equal(second->worker_addr, "h:8263");
    assert_warns(master->warnings, "f:6: rpc-rate-limit: no effect");
}

UNIT_TEST(todays_master)
{
    const char text[] = "name = 'm1'\ndata-dir = 'd'\nadvertise-addr = 'h:1'\nopenapi = false\n"
                        "secret-key-path = 'k'\nssl-ca = ''\ncert-allowed-cn = []\njoin = ''\n"
                        "initial-cluster = 'm1=http://h:2,m2=http://i:2'\netcd = 'http://e:2379'\n"
                        "[experimental]\nopenapi = false\n";
    g_autoptr(MasterFile) master = master_file_parse(slice_of_string(text), "f", NULL);
    assert_string_equal(master->daemon.name, "m1");
    assert_string_equal(master->daemon.advertise_addr, "h:1");
    assert_string_equal(master->data_dir, "d");
    assert_string_equal(master->secret_key_path, "k");
    assert_string_equal(master->etcd, "http://e:2379");
    assert_int_equal(master->warnings->len, 1);
}

UNIT_TEST(a_1_0_worker_yields_a_source_file)
{
    const char text[] =
        "worker-addr = ':8262'\nsource-id = 'null'\nserver-id = 101\n"
        "flavor = 'mysql'\nenable-gtid = true\nrelay-dir = './relay_log'\n"
        "meta-dir = 'meta'\nrelay-binlog-name = ''\nlog-file = 'w.log'\n"
        "[from]\nhost = 'h'\nuser = 'u'\npassword = \"a: #\\\"\\\\ \"\nport = 3307\n"
        "[purge]\nexpires = 24\n[checker]\nbackoff-max = '1m'\n"
        "[tracer]\nenable = false\n";
    g_autoptr(WorkerFile) worker = worker_file_parse(slice_of_string(text), "f", NULL);
    assert_string_equal(worker->worker_addr, ":8262");
    assert_string_equal(worker->relay_dir, "./relay_log");
    assert_string_equal(worker->daemon.log_file, "w.log");
    assert_string_equal(worker->source_id, "null");
    assert_int_equal(worker->warnings->len, 2);

    g_autoptr(SourceConfig) source = parse_source(worker->source_text);
    assert_string_equal(source->source_id, "null");
    assert_string_equal(source->from.password, "a: #\"\\ ");
    assert_int_equal(source->from.port, 3307);
    assert_int_equal(source->server_id, 101);
    assert_int_equal(source->purge.expires_hours, 24);
    assert_int_equal(source->purge.interval_seconds, 3600);
    assert_int_equal(source->backoff_max_ms, 60000);
    assert_true(source->enable_gtid && source->enable_relay);
}

UNIT_TEST(todays_worker_and_dmctl)
{
    const char text[] = "name = 'w'\njoin = 'a:1,b:1'\nrelay-keepalive-ttl = 60\nrelay-dir = 'r'";
    g_autoptr(WorkerFile) worker = worker_file_parse(slice_of_string(text), "f", NULL);
    assert_string_equal(worker->join, "a:1,b:1");
    assert_warns(worker->warnings, "keepalive-ttl: no effect");
    assert_null(worker->source_text);

    g_autoptr(CtlFile) ctl =
        ctl_file_parse(slice_of_string("master-addr = 'a:1'\nrpc-timeout = '10m'"), "f", NULL);
    assert_string_equal(ctl->master_addr, "a:1");
    assert_int_equal(ctl->rpc_timeout_ms, 600000);
    g_autoptr(CtlFile) empty = ctl_file_parse((Slice){0}, "f", NULL);
    assert_null(empty->master_addr);
}

static void assert_master_error(const char *text, const char *part)
{
    g_autoptr(GError) error = NULL;
    assert_null(master_file_parse(slice_of_string(text), "f", &error));
    assert_true(error_is(error, ERROR_CONFIG));
    assert_contains(error->message, part);
}

UNIT_TEST(bad_master_files)
{
    assert_master_error("\nmaster_addr = 'a'", "f:2: master_addr: unknown key; did you mean");
    assert_master_error("name = 'a'\nname = 'b'", "f:2: invalid TOML");
    assert_master_error("\nname\u00a0= 'a'", "line 2 has a no-break space");
    assert_master_error("```toml\nname = 'a'\n```", "line 1 has Markdown's ```");
    assert_master_error("cert-allowed-cn = ['a,b']", "f:1: cert-allowed-cn: a name may not");
    assert_master_error("join = 'h:8261'", "f:1: join: not supported");
    assert_master_error("initial-cluster = 'a=x,b=y'", "f:1: initial-cluster: not supported");
    assert_master_error("\n[[deploy]]\ndm-worker = 'h'", "f:2: deploy[0]: source-id: is missing");
    assert_master_error(
        "deploy = [{source-id = 'a', dm-worker = 'h'}, {source-id = 'a', dm-worker = 'i'}]",
        "listed twice");
}

UNIT_TEST(limits_are_refused_by_name)
{
    g_autofree char *large = g_strnfill(TOML_MAX_SIZE + 1, '#');
    assert_master_error(large, "larger than the limit of 256 KiB");
    g_autofree char *brackets = g_strnfill(100000, '[');
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "a = %s", brackets);
    assert_master_error(text->str, "nested");

    g_string_assign(text, "a = 1");
    for (int i = 0; i < 4096; i++)
        g_string_prepend(text, "a.");
    assert_master_error(text->str, "deeper than the limit of 32");
    g_string_prepend(text, "a.");
    assert_master_error(text->str, "4096 dots");
}

UNIT_TEST(a_mistyped_password_is_refused_and_not_shown)
{
    const char *const values[] = {"987",        "0987",       "987z",    "Z987",
                                  "true987",    "\"987",      "987 987", "\"a\\Z987\"",
                                  "\"a\"Z987",  "987e987987", "0x987Z",  "987987987987987987987",
                                  "9870-98-79", "t987"};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_autofree char *text = g_strconcat(
            "source-id = 's'\n[from]\nhost = 'h'\nuser = 'u'\npassword = ", values[i], NULL);
        g_autoptr(GError) error = NULL;
        assert_null(worker_file_parse(slice_of_string(text), "f", &error));
        assert_contains(error->message, "f:5: ");
        if (strstr(error->message, "98") || strchr(error->message, 'Z'))
            fail_msg("%s", error->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_1_0_master_lists_its_workers),
        cmocka_unit_test(todays_master),
        cmocka_unit_test(a_1_0_worker_yields_a_source_file),
        cmocka_unit_test(todays_worker_and_dmctl),
        cmocka_unit_test(bad_master_files),
        cmocka_unit_test(limits_are_refused_by_name),
        cmocka_unit_test(a_mistyped_password_is_refused_and_not_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
