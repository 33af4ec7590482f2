/* Commands run with no master known: one that passes its checks fails only for want of one. */
#include "tests/unit/unit.h"

#include "ctl/commands/status.h"
#include "ctl/output/output.h"
#include "ctl/parse/line.h"
#include "ctl/session/session.h"

#define ACCEPTED "--master-addr not provided"

static void assert_error(const char *line, const char *expected)
{
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words = line_split(line, NULL);
    g_autoptr(Invocation) invocation = invocation_parse(words, &error);
    Settings settings = {0};
    json_t *reply = NULL;
    if (invocation && settings_apply(&settings, invocation->flags, &error)) {
        CtlSession *session = session_new(&settings);
        reply = invocation->command->run(invocation, session, &error);
        session_end(session);
    }
    /* A command that ends with a verdict gives one when it fails, too. */
    assert_contains(reply ? json_string_value(json_object_get(reply, "msg")) : error->message,
                    expected);
    json_decref(reply);
}

UNIT_TEST(operator_arguments_are_checked_with_dms_words)
{
    const char *const CASES[][2] = {
        {"sql-skip -w w -b f.000001:4 -s x t",
         "cannot specify both --binlog-pos and --sql-pattern in sql operation"},
        {"sql-skip -w w -b f t", "invalid --binlog-pos f in sql operation: the format should be "
                                 "filename:pos, position string f"},
        {"sql-skip -w w -b f.000001:x t", "the pos should be digital, position string f.000001:x"},
        {"sql-skip -w w -s ~( t", "invalid --sql-pattern ~( in sql operation"},
        {"sql-skip -w w t", "must specify one of --binlog-pos and --sql-pattern in sql operation"},
        {"sql-skip --sharding -b f.000001:4 t",
         "cannot specify --binlog-pos with --sharding in sql operation"},
        {"sql-skip --sharding -w w -s ~x t", "cannot specify both --worker and --sharding"},
        {"sql-skip -w a,b -s ~x t", "should only specify one worker, but got [a b]"},
        {"sql-skip -s ~x t", "should only specify one worker, but got []"},
        {"sql-skip -w w -s ~x ' '", "must specify the task-name"},
        {"sql-skip -w w -s ~x --whole-transaction t", "--whole-transaction goes only with"},
        {"sql-skip -b f.000001:4 --try x t", "--try tests a --sql-pattern"},
        {"sql-replace -w w -s ~x t", "check SQLs error: no valid SQLs"},
        {"sql-replace -w w -s ~x t nonsense", "check SQLs error: invalid sql 'nonsense'"},
        {"binlog revert t id -b f.000001:4", "give only one of"},
        {"handle-error t skip DROP TABLE a", "only replace and inject take SQL"},
        {"handle-error t jump", "invalid operation 'jump'"},
        {"sql-skip -w w -b '\"f.000001:4\"' t", ACCEPTED},
        {"sql-skip --source one -s ( t", ACCEPTED},
        {"sql-skip --sharding -s ~x t", ACCEPTED},
        {"sql-replace --try 'DROP TABLE a' t", ACCEPTED},
        {"-s one binlog revert t --sql-pattern ~x", ACCEPTED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_error(CASES[i][0], CASES[i][1]);
}

UNIT_TEST(an_empty_value_never_widens_a_command)
{
    assert_error("binlog skip t -b ''", "--binlog-pos is empty");
    assert_error("binlog skip t -b '\"\"'", "invalid --binlog-pos");
    assert_error("binlog revert t ''", "ID is empty");
    assert_error("stop-task t -s a,", "is empty");
    assert_error("stop-task -s a ''", "must specify the task-name");
    assert_error("stop-task", "must specify the task-name");
}

UNIT_TEST(other_mistakes_are_named)
{
    const char *const CASES[][2] = {
        {"query-statu --nope", "did you mean \"query-status\"?"},
        {"binlog", "needs a second word"},
        {"update-relay a.toml", "'update-relay' is not supported"},
        {"--config no-such.toml query-status", "open no-such.toml"},
        {"operate-source", "needs a second word"},
        {"config task-template t", "'config task-template' is not supported"},
        {"get-config export t", "invalid config type 'export'"},
        {"check-task -e 0 t.yaml", "--error takes a number"},
        {"operate-schema set t -d d -t t", "set takes a file"},
        {"pause-task --overwrite t", "unknown flag --overwrite"},
        {"start-task", "too few arguments"},
        {"query-status a b", "too many arguments"},
        {"query-status \xff", "not valid UTF-8"},
        {"query-status --rpc-timeout 5", "takes a duration"},
        {"wait-synced t --timeout -1", "whole number of seconds"},
        {"start-task no-such.yaml", "open no-such.yaml"},
        {"start-task /dev/zero", "larger than the limit"},
        {"binlog-schema update t d t", "exactly one of"},
        {"binlog-schema update t d t --from-source --from-target", "exactly one of"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_error(CASES[i][0], CASES[i][1]);
}

UNIT_TEST(every_example_is_its_command_and_reads_the_same_in_bash)
{
    for (const Command *command = COMMANDS; command->name; command++) {
        g_auto(GStrv) words = line_split(command->example, NULL);
        g_auto(GStrv) in_bash = NULL;
        assert_true(g_shell_parse_argv(command->example, NULL, &in_bash, NULL));
        assert_true(g_strv_equal((const char *const *)words, (const char *const *)in_bash));
        g_autoptr(Invocation) invocation = invocation_parse(words, NULL);
        assert_true(invocation && invocation->command == command);
        bool needs_no_master = command->run == run_help || command->run == run_sample_source ||
                               command->run == run_init || command_in_group(command, "completion");
        if (!strstr(command->example, ".yaml") && !needs_no_master)
            assert_error(command->example, ACCEPTED);
    }
}

typedef struct {
    Pb__Stage stage;
    bool failed;
    Pb__Stage relay;
} SourceState;

static void add_source(Arena *arena, Pb__QueryStatusListResponse *status, SourceState given)
{
    Pb__SubTaskStatus *subtask = message_new(arena, &pb__sub_task_status__descriptor);
    subtask->name = "t";
    subtask->stage = given.stage;
    subtask->unit = PB__UNIT_TYPE__Sync;
    subtask->result = message_new(arena, &pb__process_result__descriptor);
    if (given.failed)
        MESSAGE_APPEND(arena, subtask->result, errors,
                       message_new(arena, &pb__process_error__descriptor));
    Pb__QueryStatusResponse *source = message_new(arena, &pb__query_status_response__descriptor);
    source->relaystatus = message_new(arena, &pb__relay_status__descriptor);
    source->relaystatus->stage = given.relay;
    MESSAGE_APPEND(arena, source, subtaskstatus, subtask);
    MESSAGE_APPEND(arena, status, workers, source);
}

static void assert_summary(SourceState a, SourceState b, const char *expected)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        g_autoptr(Arena) arena = arena_new();
        Pb__QueryStatusListResponse status = PB__QUERY_STATUS_LIST_RESPONSE__INIT;
        add_source(arena, &status, swapped ? b : a);
        add_source(arena, &status, swapped ? a : b);
        g_autoptr(json_t) summary = status_summary(&status);
        const json_t *task = json_array_get(json_object_get(summary, "tasks"), 0);
        assert_string_equal(json_string_value(json_object_get(task, "taskStatus")), expected);
        assert_int_equal(json_array_size(json_object_get(task, "workers")), 2);
    }
}

UNIT_TEST(the_summary_ranks_states_as_dm_does)
{
    SourceState running = {PB__STAGE__Running, false, PB__STAGE__Running};
    SourceState paused = {PB__STAGE__Paused, false, PB__STAGE__Running};
    SourceState finished = {PB__STAGE__Finished, false, PB__STAGE__Stopped};
    SourceState failed = {PB__STAGE__Paused, true, PB__STAGE__Running};
    SourceState starved = {PB__STAGE__Running, false, PB__STAGE__Paused};
    assert_summary(finished, finished, "Finished");
    assert_summary(finished, running, "Running");
    assert_summary(paused, running, "Paused");
    assert_summary(starved, paused,
                   "Error - Relay status is Paused. "
                   "Please run `query-status t` to get more details.");
    assert_summary(starved, failed,
                   "Error - Some error occurred in subtask. "
                   "Please run `query-status t` to get more details.");
}

UNIT_TEST(one_false_result_at_any_depth_is_a_failure)
{
    g_autoptr(json_t) good = json_pack("{s:b, s:[{s:n, s:b}]}", "result", 1, "w", "result", "x", 0);
    g_autoptr(json_t) bad = json_pack("{s:b, s:[{}, {s:b}]}", "result", 1, "w", "result", 0);
    assert_true(reply_succeeded(good));
    assert_false(reply_succeeded(bad));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operator_arguments_are_checked_with_dms_words),
        cmocka_unit_test(an_empty_value_never_widens_a_command),
        cmocka_unit_test(other_mistakes_are_named),
        cmocka_unit_test(every_example_is_its_command_and_reads_the_same_in_bash),
        cmocka_unit_test(the_summary_ranks_states_as_dm_does),
        cmocka_unit_test(one_false_result_at_any_depth_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
