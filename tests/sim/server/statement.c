/* Takes a packet apart into statements, and runs each. */
#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"
#include "tests/sim/server/server_private.h"

enum {
    STATEMENTS_PER_PAUSE = 6
};

static Reply run_begin(Connection *connection, G_GNUC_UNUSED Parser *parser)
{
    transaction_commit(connection);
    connection->in_transaction = true;
    return (Reply){0};
}

static Reply run_start(Connection *connection, Parser *parser)
{
    parser_expect(parser, "TRANSACTION");
    return run_begin(connection, parser);
}

static Reply run_commit(Connection *connection, G_GNUC_UNUSED Parser *parser)
{
    transaction_commit(connection);
    return (Reply){0};
}

static Reply run_rollback(Connection *connection, G_GNUC_UNUSED Parser *parser)
{
    transaction_roll_back(connection);
    return (Reply){0};
}

/* Modes, character sets and time zones change nothing for whole numbers and bytes. */
static Reply run_setting(Connection *connection, Parser *parser)
{
    if (parser_take(parser, "LOCK_WAIT_TIMEOUT ="))
        connection->lock_wait_us = value_number(parse_literal(parser)) * SECOND;
    else if (parser_take(parser, "@SLUICE_LOCKED ="))
        connection->locked =
            evaluate(&(Context){.connection = connection}, parse_expression(parser));
    else
        parser_skip_rest(parser);
    return (Reply){0};
}

static Reply run_do(Connection *connection, Parser *parser)
{
    if (parser_take(parser, "SLEEP (")) { /* the lexer reads no fractions */
        fiber_sleep((int64_t)(g_ascii_strtod(parser->start, NULL) * SECOND));
        parser_skip_rest(parser);
        return (Reply){0};
    }
    List expressions = parse_expressions(parser);
    for (unsigned i = 0; i < expressions.count; i++)
        evaluate(&(Context){.connection = connection}, expressions.items[i]);
    return (Reply){0};
}

static Reply run_kill(Connection *connection, Parser *parser)
{
    parser_take(parser, "TIDB");
    connection_kill(connection, value_number(parse_literal(parser)));
    return (Reply){0};
}

typedef struct {
    const char *word;
    Reply (*run)(Connection *connection, Parser *parser);
    StepKind kind;
} Command;

static const Command COMMANDS[] = {
    {"SELECT", run_select, STEP_PLAIN},     {"SET", run_setting, STEP_PLAIN},
    {"SHOW", run_show, STEP_PLAIN},         {"DO", run_do, STEP_PLAIN},
    {"BEGIN", run_begin, STEP_PLAIN},       {"COMMIT", run_commit, STEP_COMMIT},
    {"UPDATE", run_update, STEP_PLAIN},     {"INSERT", run_insert, STEP_PLAIN},
    {"DELETE", run_delete, STEP_PLAIN},     {"REPLACE", run_replace, STEP_PLAIN},
    {"ROLLBACK", run_rollback, STEP_PLAIN}, {"USE", run_setting, STEP_PLAIN},
    {"KILL", run_kill, STEP_PLAIN},         {"CREATE", run_create, STEP_PLAIN},
    {"DROP", run_drop, STEP_PLAIN},         {"START", run_start, STEP_PLAIN},
    {"ALTER", run_alter, STEP_DDL},         {"RENAME", run_rename, STEP_DDL},
};

static const Command *parse_command(Parser *parser)
{
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        if (parser_take(parser, COMMANDS[i].word))
            return &COMMANDS[i];
    parser_give_up(parser);
}

static Reply run_or_refuse(Connection *connection, const Command *command, Parser *parser)
{
    if (setjmp(connection->on_refusal) != 0) {
        trace("    error %u: %s", connection->refusal.error, connection->refusal.message);
        return connection->refusal;
    }
    Reply reply = command->run(connection, parser);
    if (parser->kind != LEXEME_END)
        parser_give_up(parser);
    return reply;
}

static Reply run_statement(Connection *connection, const Command *command, Parser *parser)
{
    trace_sql(parser->statement, (size_t)(parser->statement_end - parser->statement));
    connection->busy = true;
    Reply reply = run_or_refuse(connection, command, parser);
    connection->busy = false;
    if (connection->in_transaction)
        connection->half_done |= reply.error != 0;
    else if (reply.error)
        transaction_roll_back(connection);
    else
        transaction_commit(connection);
    if (reply.width > 0)
        reply.affected = reply.rows.count;
    return reply;
}

/* False if the connection is over. */
static bool take_step(Step step)
{
    Connection *connection = step.connection;
    const Server *server = connection->server;
    if (server->on_step && connection->client && !connection->ended)
        server->on_step(server->on_step_data, step);
    if (connection->killed)
        connection_end(connection);
    return !connection->ended;
}

List connection_run(Connection *connection, const char *sql)
{
    List replies = {0};
    for (;;) {
        Parser parser = parser_of(sql);
        const Command *command = parse_command(&parser);
        bool is_on_lock =
            command->run == run_select && (g_str_has_prefix(parser.start, "GET_LOCK") ||
                                           g_str_has_prefix(parser.start, "IS_USED_LOCK"));
        StepKind kind = is_on_lock ? STEP_NAMED_LOCK : command->kind;
        if (!take_step((Step){connection, kind, .has_run = false}))
            return replies;
        Reply reply = run_statement(connection, command, &parser);
        list_push(&replies, pool_copy(&reply, sizeof reply));
        if (!take_step((Step){connection, kind, .has_run = true}) || reply.error ||
            !*parser.statement_end)
            return replies;
        sql = parser.statement_end + 1;
        if (connection->client && random_one_in(STATEMENTS_PER_PAUSE))
            fiber_sleep(random_duration_us(MILLISECOND));
    }
}

void server_run(Server *server, const char *sql)
{
    Connection *connection = server_connect(server, NULL);
    List replies = connection_run(connection, sql);
    for (unsigned i = 0; i < replies.count; i++) {
        const Reply *reply = replies.items[i];
        if (reply->error)
            fail("%s refuses [%s]: %s", server->host, sql, reply->message);
    }
    connection_end(connection);
}
