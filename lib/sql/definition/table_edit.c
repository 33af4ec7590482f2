/* Turns CREATE TABLE and ALTER TABLE into clauses and options, and applies them. */
#include "lib/base/error.h"
#include "lib/sql/definition/table_internal.h"

/* What a statement says about the table as a whole. */
typedef struct {
    Options table;
    Options convert;
    const char *schema_charset;
} TableOptions;

static bool apply_options(TableEdit *edit, const TableOptions *options, GError **error)
{
    TableDef *def = edit->def;
    const char *fallback = options->schema_charset;
    encoding_set(&edit->defaults, edit->old->charset, edit->old->collation);
    edit->converts = options->convert.charset.kind != TOKEN_END;
    if (!encoding_apply(&edit->converted, edit->lexer, &options->convert, fallback, error))
        return false;
    if (edit->converts)
        encoding_set(&edit->defaults, edit->converted.charset, edit->converted.collation);
    if (!encoding_apply(&edit->defaults, edit->lexer, &options->table, fallback, error))
        return false;
    def->charset = g_strdup(edit->defaults.charset);
    def->collation = g_strdup(edit->defaults.collation);
    if (options->table.engine.kind == TOKEN_END) {
        def->engine = g_strdup(edit->old->engine);
        return true;
    }
    g_autofree char *engine = lexer_name(edit->lexer, options->table.engine, error);
    def->engine = engine ? g_ascii_strdown(engine, -1) : NULL;
    return def->engine != NULL;
}

static TableDef *apply(const TableDef *old, const Statement *statement, GArray *clauses,
                       const TableOptions *options, GError **error)
{
    g_autoptr(TableDef) def = table_def_new();
    g_autofree ColumnExtras *extras = g_new0(ColumnExtras, clauses->len + 1);
    g_autoptr(GHashTable) by_name = name_index_new();
    g_autoptr(GHashTable) by_old_name = name_index_new();
    TableEdit edit = {.statement = statement,
                      .context = &statement->context,
                      .lexer = &statement->list->lexer,
                      .old = old,
                      .def = def,
                      .clauses = clauses,
                      .extras = extras,
                      .by_name = by_name,
                      .by_old_name = by_old_name};
    bool done = apply_options(&edit, options, error) && table_edit_columns(&edit, error) &&
                table_edit_keys(&edit, error);
    encoding_clear(&edit.defaults);
    encoding_clear(&edit.converted);
    return done ? g_steal_pointer(&def) : NULL;
}

/* Sets *list to the columns and keys, and *rest to the options after them. */
static bool find_column_list(const Statement *create, Cursor *list, Cursor *rest, GError **error)
{
    if (create->kind != STATEMENT_CREATE_TABLE)
        return error_set(error, ERROR_SQL_SYNTAX, "the statement is not CREATE TABLE");
    if (!statement_check_supported(create, error))
        return false;
    if (create->has_select || statement_part(create, 0)->other.table)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the columns of CREATE TABLE .. %s are not all in its text",
                         create->has_select ? "SELECT" : "LIKE");
    *rest = statement_part_at(create, 0)->tokens;
    rest->at = statement_mark_at(create, rest)->end;
    return (!cursor_sees(rest, "( )") && cursor_group(rest, list)) ||
           cursor_expected(rest, "a list of columns", error);
}

/* The binlog has each change of a sequence as the insert of its whole row. */
static const char SEQUENCE_TABLE[] =
    "CREATE TABLE s (next_not_cached_value BIGINT NOT NULL, minimum_value BIGINT NOT NULL, "
    "maximum_value BIGINT NOT NULL, start_value BIGINT NOT NULL, increment BIGINT NOT NULL, "
    "cache_size BIGINT UNSIGNED NOT NULL, cycle_option TINYINT UNSIGNED NOT NULL, "
    "cycle_count BIGINT NOT NULL)";

TableDef *table_def_create(const Statement *create, const char *schema_charset, GError **error)
{
    if (create->sequence)
        return table_def_parse(SEQUENCE_TABLE, true, error);
    Cursor list, rest;
    if (!find_column_list(create, &list, &rest, error))
        return NULL;
    g_autoptr(GArray) clauses = ARRAY_OF(Clause);
    for (Cursor item; cursor_item(&list, &item);) {
        if (!clause_check_room(clauses->len, error))
            return NULL;
        Clause clause = clause_read_element(item);
        g_array_append_val(clauses, clause);
    }
    TableOptions options = {.schema_charset = schema_charset};
    options_read(rest, &options.table);
    g_autoptr(TableDef) empty = table_def_new();
    empty->charset = g_strdup(schema_charset);
    return apply(empty, create, clauses, &options, error);
}

TableDef *table_def_parse(const char *sql, bool mariadb, GError **error)
{
    SqlContext context = {.default_schema = "any", .mariadb = mariadb};
    g_autoptr(Statement) create = statement_parse(slice_of_string(sql), &context, error);
    return create ? table_def_create(create, NULL, error) : NULL;
}

TableDef *table_def_alter(const TableDef *def, const Statement *alter, GError **error)
{
    if (alter->kind != STATEMENT_ALTER_TABLE && alter->kind != STATEMENT_CREATE_INDEX &&
        alter->kind != STATEMENT_DROP_INDEX) {
        error_report(error, ERROR_ARGUMENT, "the statement does not alter a table");
        return NULL;
    }
    if (!statement_check_supported(alter, error))
        return NULL;
    if (alter->sequence)
        return table_def_copy(def);
    g_autoptr(GArray) clauses = ARRAY_OF(Clause);
    TableOptions options = {0};
    for (unsigned i = 0; i < statement_part_count(alter); i++) {
        Clause clause = clause_of_part(alter, statement_part_at(alter, i));
        if (clause.detail == DETAIL_CONVERT)
            options_read(clause.rest, &options.convert);
        else if (!clause.words)
            options_read(clause.rest, &options.table);
        g_array_append_val(clauses, clause);
    }
    return apply(def, alter, clauses, &options, error);
}
