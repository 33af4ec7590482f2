/* Tells statements apart by their first words. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/statement/statement_internal.h"

typedef struct {
    const char *phrases;
    StatementKind kind;
} OpeningWords;

/* The first entry that fits decides. */
static const OpeningWords OPENINGS[] = {
    {"BEGIN NOT ATOMIC", STATEMENT_UNKNOWN},
    {"BEGIN|START TRANSACTION", STATEMENT_BEGIN},
    {"COMMIT", STATEMENT_COMMIT},
    {"SAVEPOINT", STATEMENT_SAVEPOINT},
    {"ROLLBACK TO|ROLLBACK WORK TO", STATEMENT_ROLLBACK_TO},
    {"ROLLBACK", STATEMENT_ROLLBACK},
    {"RELEASE SAVEPOINT", STATEMENT_RELEASE_SAVEPOINT},
    {"XA START|XA BEGIN", STATEMENT_XA_START},
    {"XA END", STATEMENT_XA_END},
    {"XA COMMIT", STATEMENT_XA_COMMIT},
    {"XA ROLLBACK", STATEMENT_XA_ROLLBACK},
    {"LOAD INDEX|CACHE INDEX|FLUSH|ANALYZE TABLE|ANALYZE TABLES|ANALYZE LOCAL|"
     "ANALYZE NO_WRITE_TO_BINLOG|OPTIMIZE|REPAIR|INSTALL|UNINSTALL",
     STATEMENT_MAINTENANCE},
    {"INSERT|REPLACE|UPDATE|DELETE|LOAD|WITH|SELECT|DO|CALL|ANALYZE|(", STATEMENT_DML},
    {"USE", STATEMENT_USE},
    {"GRANT|REVOKE|RENAME USER|SET PASSWORD|SET DEFAULT ROLE", STATEMENT_ACCOUNT},
    {"SET", STATEMENT_SET},
    {"TRUNCATE TABLE|TRUNCATE", STATEMENT_TRUNCATE_TABLE},
    {"RENAME TABLE|RENAME TABLES", STATEMENT_RENAME_TABLE},
};

typedef enum {
    VERB_CREATE,
    VERB_ALTER,
    VERB_DROP,
    VERB_COUNT,
} Verb;

#define ALWAYS(kind)     \
    {                    \
        kind, kind, kind \
    }

static const struct {
    const char *phrases;
    StatementKind kinds[VERB_COUNT];
} OBJECTS[] = {
    {"TABLE|TABLES|SEQUENCE",
     {STATEMENT_CREATE_TABLE, STATEMENT_ALTER_TABLE, STATEMENT_DROP_TABLE}},
    {"DATABASE|SCHEMA",
     {STATEMENT_CREATE_DATABASE, STATEMENT_ALTER_DATABASE, STATEMENT_DROP_DATABASE}},
    {"INDEX|UNIQUE INDEX|FULLTEXT INDEX|SPATIAL INDEX|VECTOR INDEX",
     {STATEMENT_CREATE_INDEX, STATEMENT_UNKNOWN, STATEMENT_DROP_INDEX}},
    {"VIEW", {STATEMENT_CREATE_VIEW, STATEMENT_CREATE_VIEW, STATEMENT_DROP_VIEW}},
    {"TRIGGER|PROCEDURE|FUNCTION|EVENT|PACKAGE|LIBRARY", ALWAYS(STATEMENT_PROGRAM)},
    {"USER|ROLE", ALWAYS(STATEMENT_ACCOUNT)},
    {"TEMPORARY|TABLESPACE|UNDO TABLESPACE|LOGFILE GROUP|SERVER|INSTANCE|RESOURCE GROUP|"
     "SPATIAL REFERENCE SYSTEM",
     ALWAYS(STATEMENT_MAINTENANCE)},
};

static void skip_definer(Cursor *cursor)
{
    cursor_next(cursor);
    cursor_accept(cursor, "( )");
    if (cursor_accept(cursor, "@") || cursor_peek(cursor, 0).kind == TOKEN_VARIABLE)
        cursor_next(cursor);
}

/* Passes over what may stand between CREATE, ALTER or DROP and the word for the object. */
static void skip_modifiers(Cursor *cursor)
{
    for (;;) {
        if (cursor_accept(cursor, "DEFINER ="))
            skip_definer(cursor);
        else if (cursor_accept(cursor, "ALGORITHM =|SQL SECURITY"))
            cursor_next(cursor);
        else if (!cursor_accept(cursor, "OR REPLACE|ONLINE|IGNORE|AGGREGATE"))
            return;
    }
}

static StatementKind read_kind(Cursor *cursor)
{
    if (cursor_done(cursor))
        return STATEMENT_MAINTENANCE;
    for (size_t i = 0; i < G_N_ELEMENTS(OPENINGS); i++)
        if (cursor_accept(cursor, OPENINGS[i].phrases))
            return OPENINGS[i].kind;
    Verb verb = cursor_sees(cursor, "CREATE")  ? VERB_CREATE
                : cursor_sees(cursor, "ALTER") ? VERB_ALTER
                                               : VERB_DROP;
    if (!cursor_accept(cursor, "CREATE|ALTER|DROP"))
        return STATEMENT_UNKNOWN;
    skip_modifiers(cursor);
    for (size_t i = 0; i < G_N_ELEMENTS(OBJECTS); i++)
        if (cursor_accept(cursor, OBJECTS[i].phrases))
            return OBJECTS[i].kinds[verb];
    return STATEMENT_UNKNOWN;
}

char *statement_read_name(const Statement *statement, Cursor *cursor, GError **error)
{
    if (!token_is_name(cursor_peek(cursor, 0))) {
        cursor_expected(cursor, "a name", error);
        return NULL;
    }
    g_autofree char *name = cursor_name(cursor, error);
    return name && statement->context.fold_names ? name_fold(name) : g_steal_pointer(&name);
}

static char *copy_schema(const Statement *statement, const char *schema)
{
    g_autofree char *valid = g_utf8_make_valid(schema, -1);
    return statement->context.fold_names ? name_fold(valid) : g_steal_pointer(&valid);
}

bool statement_read_table(const Statement *statement, Cursor *cursor, const char *schema,
                          TableName *name, GError **error)
{
    cursor_accept(cursor, "."); /* .table is in the default schema */
    g_autofree char *first = statement_read_name(statement, cursor, error);
    if (!first)
        return false;
    if (cursor_accept(cursor, ".")) {
        g_autofree char *second = statement_read_name(statement, cursor, error);
        if (!second)
            return false;
        table_name_set(name, first, second);
        return true;
    }
    if (!schema)
        return error_set(error, ERROR_SQL_SYNTAX, "no schema is given or selected for `%s`", first);
    table_name_set(name, schema, first);
    return true;
}

/* Leaves the table out if other tables may be written too. cursor is at the first word. */
static void read_dml_table(Statement *statement, Cursor cursor)
{
    bool inserts = cursor_accept(&cursor, "INSERT|REPLACE");
    bool updates = !inserts && cursor_accept(&cursor, "UPDATE");
    bool deletes = !inserts && !updates && cursor_accept(&cursor, "DELETE");
    while (cursor_accept(&cursor, "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO") ||
           (deletes && cursor_accept(&cursor, "QUICK")))
        continue;
    if (cursor_accept(&cursor, "LOAD DATA|LOAD XML")) {
        cursor_until(&cursor, "INTO TABLE");
        inserts = cursor_accept(&cursor, "INTO TABLE");
    }
    if (!inserts && !updates && !(deletes && cursor_accept(&cursor, "FROM")))
        return;
    if (!statement_read_table(statement, &cursor, statement->context.default_schema,
                              &statement->object, NULL) ||
        inserts)
        return;
    cursor_until(&cursor, "SET|WHERE|ORDER|LIMIT|RETURNING|,|JOIN|STRAIGHT_JOIN|USING");
    if (cursor_sees(&cursor, ",|JOIN|STRAIGHT_JOIN|USING") || cursor.list->error)
        table_name_clear(&statement->object);
}

/* cursor is at the first word. */
static void read_maintained_tables(Statement *statement, Cursor cursor)
{
    if (cursor_accept(&cursor, "CREATE TEMPORARY|CREATE OR REPLACE TEMPORARY"))
        statement->maintenance = MAINTENANCE_CREATE_TEMPORARY;
    else if (cursor_accept(&cursor, "DROP TEMPORARY"))
        statement->maintenance = MAINTENANCE_DROP_TEMPORARY;
    else if (cursor_accept(&cursor, "REPAIR"))
        statement->maintenance = MAINTENANCE_REPAIR;
    else
        return;
    if (!cursor_accept(&cursor, "TABLE|TABLES|SEQUENCE"))
        return;
    cursor_accept(&cursor, "IF NOT EXISTS|IF EXISTS");
    statement->maintained = table_names_new();
    do {
        g_auto(TableName) name = {0};
        if (statement_read_table(statement, &cursor, statement->context.default_schema, &name,
                                 NULL))
            g_ptr_array_add(statement->maintained, table_name_copy(&name));
    } while (cursor_accept(&cursor, ","));
}

/* cursor is after the word for the kind of program. */
static bool read_program(Statement *statement, Cursor cursor, GError **error)
{
    Token word = token_list_at(cursor.list, cursor.at - 1);
    if (token_is(word, "PACKAGE"))
        cursor_accept(&cursor, "BODY");
    cursor_accept(&cursor, "IF NOT EXISTS|IF EXISTS");
    /* A loadable function is in no schema. */
    const char *schema = statement->context.default_schema ? statement->context.default_schema : "";
    if (!statement_read_table(statement, &cursor, schema, &statement->object, error))
        return false;
    g_autofree char *kind = g_ascii_strdown((const char *)word.text.data, (gssize)word.text.size);
    statement->subject =
        sql_format("%s %t", kind, statement->object.schema, statement->object.table);
    return true;
}

static bool read_xid(Statement *statement, Cursor cursor, GError **error)
{
    Cursor xid = cursor_until(&cursor, "ONE PHASE|JOIN|RESUME|SUSPEND|;");
    if (cursor_done(&xid))
        return cursor_expected(&cursor, "an XID", error);
    const uint8_t *start = cursor_peek(&xid, 0).text.data;
    Slice last = token_list_at(xid.list, xid.end - 1).text;
    statement->subject = g_strndup((const char *)start, (size_t)(last.data + last.size - start));
    return true;
}

static bool read_subject(Statement *statement, Cursor cursor, GError **error)
{
    StatementKind kind = statement->kind;
    if (kind == STATEMENT_PROGRAM)
        return read_program(statement, cursor, error);
    if (kind >= STATEMENT_XA_START && kind <= STATEMENT_XA_ROLLBACK)
        return read_xid(statement, cursor, error);
    if (kind == STATEMENT_USE) {
        statement->subject = statement_read_name(statement, &cursor, error);
        return statement->subject != NULL;
    }
    if (kind < STATEMENT_SAVEPOINT || kind > STATEMENT_RELEASE_SAVEPOINT)
        return true;
    if (kind == STATEMENT_ROLLBACK_TO && token_is_name(cursor_peek(&cursor, 1)))
        cursor_accept(&cursor, "SAVEPOINT");
    statement->subject = cursor_name(&cursor, error);
    return statement->subject != NULL;
}

static bool read_statement(Statement *statement, Slice text, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(text, &statement->context);
    Cursor cursor = cursor_of(list);
    while (cursor_sees(&cursor, "SET STATEMENT") && token_is_name(cursor_peek(&cursor, 2))) {
        cursor_until(&cursor, "FOR");
        if (!cursor_accept(&cursor, "FOR"))
            return error_set(error, ERROR_SQL_SYNTAX, "SET STATEMENT has no FOR");
    }
    Cursor start = cursor;
    statement->kind = read_kind(&cursor);
    if (statement->kind <= STATEMENT_DROP_VIEW)
        return ddl_parse(statement, text, start.at, cursor.at, error);
    if (statement->kind == STATEMENT_DML)
        read_dml_table(statement, start);
    if (statement->kind == STATEMENT_MAINTENANCE)
        read_maintained_tables(statement, start);
    g_autoptr(GError) problem = NULL;
    bool read = read_subject(statement, cursor, &problem);
    if (list->error) /* the cause of any other problem */
        return error_move(error, &list->error);
    return read || error_move(error, &problem);
}

/* Brings the whole text into one character set first. */
static bool read_logged_statement(Statement *statement, Slice text, GError **error)
{
    size_t utf8_size = logged_text_utf8_size(text, &statement->context);
    if (utf8_size == 0)
        return read_statement(statement, text, error);
    if (utf8_size == text.size) {
        statement->relabelled = true;
        statement->context.charset = NULL;
        return read_statement(statement, text, error);
    }
    g_autofree char *start = g_strndup((const char *)text.data, utf8_size);
    g_autoptr(GString) whole = g_string_new(NULL);
    if (!charset_encode(charset_find(statement->context.charset), start, whole, error))
        return false;
    g_string_append_len(whole, (const char *)text.data + utf8_size,
                        (gssize)(text.size - utf8_size));
    return read_statement(statement, slice_of(whole->str, whole->len), error);
}

Statement *statement_parse(Slice text, const SqlContext *context, GError **error)
{
    g_autoptr(Statement) statement = g_new0(Statement, 1);
    statement->context = *context;
    const char *given = context->default_schema;
    g_autofree char *schema = given && *given ? copy_schema(statement, given) : NULL;
    statement->context.default_schema = schema;
    if (!read_logged_statement(statement, text, error))
        return NULL;
    statement->context.default_schema = statement->context.charset = NULL;
    return g_steal_pointer(&statement);
}

void statement_free(Statement *statement)
{
    if (!statement)
        return;
    g_free(statement->subject);
    table_name_clear(&statement->object);
    g_clear_pointer(&statement->maintained, g_ptr_array_unref);
    g_free(statement->text);
    token_list_free(statement->list);
    g_clear_pointer(&statement->parts, g_array_unref);
    g_clear_pointer(&statement->marks, g_hash_table_unref);
    g_free(statement);
}

StatementKind statement_kind(const Statement *statement)
{
    return statement->kind;
}

const char *statement_subject(const Statement *statement)
{
    return statement->subject;
}

unsigned statement_part_count(const Statement *statement)
{
    return statement->parts ? statement->parts->len : 0;
}

const StatementPart *statement_part(const Statement *statement, unsigned index)
{
    return &statement_part_at(statement, index)->visible;
}

const TableName *statement_dml_table(const Statement *statement)
{
    return statement->kind == STATEMENT_DML && statement->object.table ? &statement->object : NULL;
}

const GPtrArray *statement_maintained_tables(const Statement *statement, Maintenance form)
{
    return statement->maintenance == form ? statement->maintained : NULL;
}

const char *statement_program_schema(const Statement *statement)
{
    return statement->kind == STATEMENT_PROGRAM ? statement->object.schema : NULL;
}

bool statement_has_words(const Statement *statement, const char *phrases)
{
    return statement->list && cursor_contains(cursor_of(statement->list), phrases);
}

bool statement_is_of_sequence(const Statement *statement)
{
    return statement->sequence || statement->sequence_table;
}

bool statement_has_select(const Statement *statement)
{
    return statement->has_select;
}

bool statement_is_conditional(const Statement *statement)
{
    return statement->conditional;
}

bool statement_replaces(const Statement *statement)
{
    return statement->replaces;
}

bool statement_is_relabelled(const Statement *statement)
{
    return statement->relabelled;
}

bool statement_drops_table(const Statement *statement)
{
    return statement->kind == STATEMENT_DROP_TABLE ||
           (statement->kind == STATEMENT_CREATE_TABLE && statement->replaces);
}

bool statement_part_renames(const Statement *statement, unsigned index)
{
    return statement_part(statement, index)->clause == CLAUSE_RENAME_TABLE;
}

bool statement_drops_schema(const Statement *statement)
{
    return statement->kind == STATEMENT_DROP_DATABASE ||
           (statement->kind == STATEMENT_CREATE_DATABASE && statement->replaces);
}
