/* INSERT, REPLACE, UPDATE and DELETE. */
#include "tests/sim/server/server_private.h"

typedef struct {
    int column;
    Expression *value;
} Assignment;

static int require_column(Connection *connection, const Table *table, const char *name)
{
    int column = table_find_column(table, name);
    if (column < 0)
        connection_refuse(connection, SQL_UNKNOWN_COLUMN, "Unknown column '%s'", name);
    return column;
}

static List parse_assignments(Connection *connection, const Table *table, Parser *parser)
{
    List assignments = {0};
    do {
        Assignment *assignment = pool_new(Assignment, 1);
        assignment->column = require_column(connection, table, parse_name(parser));
        parser_expect(parser, "=");
        assignment->value = parse_expression(parser);
        list_push(&assignments, assignment);
    } while (parser_take(parser, ","));
    return assignments;
}

static G_NORETURN void refuse_duplicate(Connection *connection, const Table *table,
                                        const Value *version)
{
    connection_refuse(connection, SQL_DUPLICATE_ROW, "Duplicate entry '%s' for key '%s.PRIMARY'",
                      value_as_text(version[0]).text, table->name);
}

/* Returns whether the row has changed. With ignores, a taken key leaves it as it is. */
static bool update_row(Context *context, Table *table, Row *row, const List *assignments,
                       bool ignores)
{
    Connection *connection = context->connection;
    const Value *before = row_visible(row, connection);
    Value *after = pool_copy(before, table->columns.count * sizeof(Value));
    context->row = after;
    for (unsigned i = 0; i < assignments->count; i++) {
        const Assignment *assignment = assignments->items[i];
        after[assignment->column] = evaluate(context, assignment->value);
    }
    Row *place = table_keys_equal(table, before, after) ? row : row_place(table, connection, after);
    if (place != row && row_visible(place, connection)) {
        if (ignores)
            return false;
        refuse_duplicate(connection, table, after);
    }
    row_write(row, connection, NULL);
    row_write(place, connection, after);
    return !values_equal(before, after, table->columns.count);
}

/* The product's connections count the rows that match, changed or not. */
Reply run_update(Connection *connection, Parser *parser)
{
    bool ignores = parser_take(parser, "IGNORE");
    Table *table = table_open(connection, parse_table_name(parser));
    parser_expect(parser, "SET");
    List assignments = parse_assignments(connection, table, parser);
    Expression *condition = parse_where(parser);
    Context context = {.connection = connection, .table = table};
    List rows = lock_matching_rows(&context, condition, parse_limit(parser));
    for (unsigned i = 0; i < rows.count; i++)
        update_row(&context, table, rows.items[i], &assignments, ignores);
    return (Reply){.affected = rows.count};
}

Reply run_delete(Connection *connection, Parser *parser)
{
    parser_expect(parser, "FROM");
    Context context = {connection, .table = table_open(connection, parse_table_name(parser))};
    Expression *condition = parse_where(parser);
    List rows = lock_matching_rows(&context, condition, parse_limit(parser));
    for (unsigned i = 0; i < rows.count; i++)
        row_write(rows.items[i], connection, NULL);
    return (Reply){.affected = rows.count};
}

/* "VALUES (1, 2), (3, 4)" or a query. Each row is width Values. */
static List parse_rows(Connection *connection, unsigned width, Parser *parser)
{
    const Context context = {.connection = connection};
    if (parser_take(parser, "SELECT"))
        return select_evaluate(&context, parse_select(parser)).rows;
    parser_expect(parser, "VALUES");
    List rows = {0};
    do {
        Value *values = pool_new(Value, width);
        for (unsigned i = 0; i < width; i++) {
            parser_expect(parser, i == 0 ? "(" : ",");
            values[i] = evaluate(&context, parse_expression(parser));
        }
        parser_expect(parser, ")");
        list_push(&rows, values);
    } while (parser_take(parser, ","));
    return rows;
}

/* Those rows, with the list of columns before them, as whole versions. */
static List parse_versions(Connection *connection, const Table *table, Parser *parser)
{
    if (!parser_take(parser, "("))
        return parse_rows(connection, table->columns.count, parser);
    List names = parse_names(parser);
    List rows = parse_rows(connection, names.count, parser);
    for (unsigned i = 0; i < rows.count; i++) {
        const Value *given = rows.items[i];
        Value *version = rows.items[i] = pool_new(Value, table->columns.count);
        for (unsigned k = 0; k < table->columns.count; k++)
            version[k] = ((Column *)table->columns.items[k])->fallback;
        for (unsigned k = 0; k < names.count; k++)
            version[require_column(connection, table, names.items[k])] = given[k];
    }
    return rows;
}

static Reply insert(Connection *connection, Parser *parser, bool replaces)
{
    bool ignores = parser_take(parser, "IGNORE");
    parser_expect(parser, "INTO");
    Table *table = table_open(connection, parse_table_name(parser));
    List versions = parse_versions(connection, table, parser);
    /* The one that moves counts of filtered rows has none here, and more syntax than is known. */
    if (versions.count == 0)
        parser_skip_rest(parser);
    List on_duplicate = {0};
    if (parser_take(parser, "ON DUPLICATE KEY UPDATE"))
        on_duplicate = parse_assignments(connection, table, parser);
    Reply reply = {.affected = versions.count};
    for (unsigned i = 0; i < versions.count; i++) {
        const Value *version = versions.items[i];
        Row *row = row_place(table, connection, version);
        bool is_taken = row_visible(row, connection) != NULL;
        if (!is_taken || replaces) {
            row_write(row, connection, version);
            reply.affected += is_taken;
        } else if (on_duplicate.count > 0) {
            Context context = {connection, table, .inserted = version};
            reply.affected += update_row(&context, table, row, &on_duplicate, false);
        } else if (ignores) {
            reply.affected--;
        } else {
            refuse_duplicate(connection, table, version);
        }
    }
    return reply;
}

Reply run_insert(Connection *connection, Parser *parser)
{
    return insert(connection, parser, false);
}

Reply run_replace(Connection *connection, Parser *parser)
{
    return insert(connection, parser, true);
}
