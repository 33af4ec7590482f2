#include "lib/config/syntax/node.h"
#include "lib/config/text.h"
#include "tests/unit/config/support.h"

UNIT_TEST(spellings_of_one_file_mean_the_same)
{
    const char *const texts[] = {
        SOURCE_HEAD "  port: 3307\nenable-gtid: true",
        "\xef\xbb\xbfsource-id: s\r\nenable-gtid: True\r\nfrom:\r\n  host: h\r\n  user: u\r\n  "
        "port: 3307\r\n",
        "%YAML 1.1\n--- # c\n" SOURCE_HEAD "  port: '3307' # c\nenable-gtid: \"true\"\n...\n---\n",
        "{\"source-id\": \"s\", \"enable-gtid\": true, \"from\": {\"host\": \"h\", \"user\": "
        "\"u\", \"port\": 3307}}",
        SOURCE_HEAD "  port: !!int 3_307\nenable-relay: &t yes\nenable-gtid: *t\npurge:\nfilters:",
        SOURCE_HEAD "  <<: [{port: 0xceb, host: x}, {port: 1}]\nenable-gtid: on",
        "source-id: s\nenable-gtid: y\nfrom: {<<: {<<: {user: u}, port: 1}, port: 3307, host: h}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(SourceConfig) source = parse_source(texts[i]);
        assert_string_equal(source->source_id, "s");
        assert_string_equal(source->from.host, "h");
        assert_string_equal(source->from.user, "u");
        assert_int_equal(source->from.port, 3307);
        assert_true(source->enable_gtid);
    }
}

UNIT_TEST(instances_can_share_settings_through_an_anchor)
{
    g_autoptr(TaskConfig) task =
        parse_task(TASK_HEAD "mysql-instances:\n- &a {source-id: a, syncer: {worker-count: 3}}\n"
                             "- {<<: *a, source-id: b}");
    assert_int_equal(task_config_instance(task, "b")->worker_count, 3);
}

UNIT_TEST(bad_yaml_names_its_line)
{
    const char *const cases[][2] = {
        {"", "f:1: the file is empty"},
        {"# nothing\n---\n", "f:1: the file is empty"},
        {"- a", "f:1: must be a section"},
        {SOURCE_HEAD "  host: i", "f:5: from.host: repeats the key of line 3"},
        {SOURCE_HEAD "---\n" SOURCE_HEAD, "f:6: a second YAML document"},
        {SOURCE_HEAD "\tport: 1", "line 5 is indented with a tab"},
        {"```yaml\n" SOURCE_HEAD "```", "line 1 has Markdown's ```"},
        {"a:\u00a0x\nb: y", "line 1 has a no-break space"},
        {SOURCE_HEAD "tracer: [a,\u00a0x]", "f:5: tracer[1]: has a no-break space"},
        {SOURCE_HEAD "# caf\xe9\n\n", "f:5: invalid YAML"},
        {SOURCE_HEAD "  <<: 1", "f:5: from.<<: only sections can be merged"},
        {SOURCE_HEAD "tracer: &a [*a]", "f:5: tracer[0]: is an alias with no complete anchor"},
        {SOURCE_HEAD "[a]: 1", "f:5: a key must be plain text"},
        {SOURCE_HEAD "  password: \"a\\0b\"", "f:5: from.password: holds a NUL"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_source_error(cases[i][0], cases[i][1]);
}

UNIT_TEST(a_mistyped_password_is_refused_and_not_shown)
{
    const char *const texts[] = {
        SOURCE_HEAD "  password: *hunter2",
        SOURCE_HEAD "  password: &hunter2",
        SOURCE_HEAD "  password: !hunter2",
        SOURCE_HEAD "  password: @hunter2",
        SOURCE_HEAD "  password: \"hunter2",
        SOURCE_HEAD "  password: \"hunter2\\q\"",
        SOURCE_HEAD "  password: [hunter2]",
        SOURCE_HEAD "  password: {hunter2}",
        SOURCE_HEAD "  password: {hunter2: *a}",
        SOURCE_HEAD "  password: hunter2: a",
        SOURCE_HEAD "  password:hunter2",
        SOURCE_HEAD "  password:hunter2: a",
        SOURCE_HEAD "   password:hunter2",
        SOURCE_HEAD "  port: 1\n   password:hunter2",
        SOURCE_HEAD "  pasword: hunter2",
        SOURCE_HEAD "  password: hunter2\n  password: hunter2",
        "source-id: s\nfrom: {host: h, user: u, password: a,hunter2}",
        "source-id: s\nfrom: {host: h, user: u, password:hunter2}",
        "source-id: s\nfrom: {host: 'u:hunter2@h', user: u}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(SourceConfig) source =
            source_config_parse(slice_of_string(texts[i]), "f", &error);
        if (source || strstr(error->message, "hunter") || strstr(error_hint(error), "hunter"))
            fail_msg("%s: %s", texts[i], source ? "accepted" : error->message);
    }
}

UNIT_TEST(limits_are_refused_by_name)
{
    g_autofree char *large = g_strnfill(YAML_MAX_SIZE + 1, '#');
    assert_source_error(large, "larger than the limit of 2048 KiB");
    g_autofree char *deep = g_strnfill(YAML_MAX_SIZE, '[');
    assert_source_error(deep, "deeper than the limit of 32");

    g_autoptr(GString) bomb = g_string_new("a0: &a0 x\n");
    for (int i = 0; i < 28; i++)
        g_string_append_printf(bomb, "a%d: &a%d [*a%d, *a%d]\n", i + 1, i + 1, i, i);
    assert_source_error(bomb->str, "exceeds the limit of 250000 values");
    g_autofree char *word = g_strnfill(1 << 20, 'x');
    g_string_printf(bomb, "a: &a %s\nb: [*a, *a, *a, *a, *a, *a, *a, *a]", word);
    assert_source_error(bomb->str, "or 8 MiB");

    g_string_assign(bomb, "a0: &a0 x\n");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(bomb, "a%d: &a%d [*a%d]\n", i + 1, i + 1, i);
    assert_source_error(bomb->str, "deeper than the limit of 32");
}

UNIT_TEST(references_have_a_limit_as_aliases_do)
{
    g_autofree char *word = g_strnfill(1 << 20, 'x');
    g_autoptr(GString) text = g_string_new(TASK_HEAD);
    g_string_append_printf(text, "block-allow-list: {l: {do-dbs: [%s]}}\nmysql-instances:\n", word);
    for (int i = 0; i < 64; i++)
        g_string_append_printf(text, "- {source-id: s%d, block-allow-list: l}\n", i);
    assert_task_error(text->str, "[63].block-allow-list: the entries that instances name exceed");
}

static void damage(GString *text, GRand *random)
{
    const char *const pieces[] = {":",    " ", "\n", "- ", "[", "}",    "&a ", "*a",
                                  "<<: ", "'", "~",  "#",  "0", "\xff", ""};
    gssize at = g_rand_int_range(random, 0, (int)text->len - 20);
    g_string_erase(text, at, g_rand_int_range(random, 0, g_rand_boolean(random) ? 2 : 20));
    g_string_insert(text, at, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
}

/* A damaged file is refused with a place, or else survives being written out and read again. */
UNIT_TEST(damaged_files_are_refused_or_round_trip)
{
    g_autofree char *old = read_sample("task-1.0.yaml");
    g_autofree char *new = read_sample("task-today.yaml");
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned accepted = 0;
    for (int round = 0; round < 600; round++) {
        g_autoptr(GString) text = g_string_new(round % 2 ? old : new);
        damage(text, random);
        g_autoptr(GError) error = NULL;
        g_autoptr(TaskConfig) task = task_config_parse(slice_of_string(text->str), "f", &error);
        if (!task) {
            assert_true(error_is(error, ERROR_CONFIG));
            assert_true(g_str_has_prefix(error->message, "f:") &&
                        g_ascii_isdigit(error->message[2]));
            assert_true(g_utf8_validate(error->message, -1, NULL));
            continue;
        }
        g_autofree char *masked = config_text_mask(slice_of_string(text->str), "f", NULL);
        g_autoptr(TaskConfig) again = parse_task(masked);
        assert_string_equal(again->name, task->name);
        assert_string_equal(again->target.password, *task->target.password ? "******" : "");
        assert_int_equal(again->warnings->len, task->warnings->len);
        accepted++;
    }
    assert_in_range(accepted, 50, 550);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_file_mean_the_same),
        cmocka_unit_test(instances_can_share_settings_through_an_anchor),
        cmocka_unit_test(bad_yaml_names_its_line),
        cmocka_unit_test(a_mistyped_password_is_refused_and_not_shown),
        cmocka_unit_test(limits_are_refused_by_name),
        cmocka_unit_test(references_have_a_limit_as_aliases_do),
        cmocka_unit_test(damaged_files_are_refused_or_round_trip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
