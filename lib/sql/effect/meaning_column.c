/* The meaning of a column's definition: what a ColumnDef holds, then whatever it leaves out. */
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/effect/meaning_private.h"

/* Stands for the table's character set, which a statement does not show. */
#define INHERITED_CHARSET "inherited"

static bool has_zerofill(const GArray *attributes)
{
    FOR_EACH_ELEMENT (Cursor, attribute, attributes)
        if (cursor_sees(attribute, "ZEROFILL"))
            return true;
    return false;
}

static void append_type_details(GString *out, const PartReader *reading, const ColumnDef *column,
                                bool zerofill)
{
    Cursor cursor = reading->clause.rest, sizes;
    const TypeName *name = type_name_read(&cursor);
    if (column->type == COLUMN_GEOMETRY)
        sql_append(out, " %s", name->name);
    if (!cursor_group(&cursor, &sizes))
        return;
    bool rounds = (column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE) &&
                  token_is(cursor_peek(&sizes, 1), ",");
    bool pads = column->type == COLUMN_INTEGER && zerofill;
    bool short_year =
        column->type == COLUMN_YEAR && slice_equal(cursor_peek(&sizes, 0).text, slice_of("2", 1));
    /* The size that a length gives to TEXT depends on the character set. */
    if (rounds || pads || short_year || column->type == COLUMN_TEXT)
        spelling_append_expression(out, reading->statement, sizes);
}

ColumnDef *meaning_append_column(GString *out, const PartReader *reading, bool commented,
                                 ColumnExtras *extras)
{
    const Statement *statement = reading->statement;
    SqlContext context = statement->context;
    context.mariadb = false; /* so that JSON is one type */
    TableEdit edit = {.statement = statement,
                      .context = &context,
                      .lexer = &statement->list->lexer,
                      .defaults.charset = INHERITED_CHARSET};
    g_autoptr(GArray) attributes = ARRAY_OF(Cursor);
    g_autoptr(ColumnDef) column = g_new0(ColumnDef, 1);
    column->name = g_strdup("");
    *extras = (ColumnExtras){.untracked = attributes};
    if (!column_read(&edit, reading->clause.rest, column, extras, NULL)) {
        *extras = (ColumnExtras){0};
        spelling_append(out, statement, reading->clause.rest, PLACE_ATTRIBUTES);
        return NULL;
    }
    extras->untracked = NULL;
    g_autofree char *tracked = column_def_format(column);
    g_string_append(out, tracked + strlen("``"));
    append_type_details(out, reading, column, has_zerofill(attributes));
    if (context.legacy_timestamps && column->type == COLUMN_TIMESTAMP && !column->nullable &&
        !extras->has_default)
        g_string_append(out, " WITH LEGACY DEFAULT");

    GPtrArray *settings = strings_new();
    for (guint i = 0; i < attributes->len; i++) {
        Cursor attribute = g_array_index(attributes, Cursor, i);
        if (!commented && cursor_sees(&attribute, "COMMENT"))
            continue;
        GPtrArray *own = strings_new();
        g_autoptr(GString) whole = g_string_new(NULL);
        meaning_read_settings(reading, attribute, own);
        meaning_append_sorted(whole, own);
        if (whole->len > 0)
            g_ptr_array_add(settings, g_strdup(whole->str + 1));
    }
    meaning_append_sorted(out, settings);
    return g_steal_pointer(&column);
}

void meaning_add_column(const PartReader *reading)
{
    const Clause *clause = &reading->clause;
    g_autoptr(GString) old_name = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    meaning_append_name(old_name, reading, clause->name);
    meaning_append_name(name, reading, clause_column_name(clause));

    GString *out = g_string_new(clause->adds ? "ADD COLUMN" : "MODIFY COLUMN");
    if (!g_string_equal(old_name, name))
        sql_append(out, "%s TO", old_name->str);
    g_string_append(out, name->str);
    ColumnExtras extras;
    column_def_free(meaning_append_column(out, reading, true, &extras));
    if (extras.after.kind != TOKEN_END)
        meaning_append_name(g_string_append(out, " AFTER"), reading, extras.after);
    else if (extras.first)
        g_string_append(out, " FIRST");
    g_ptr_array_add(reading->meanings, g_string_free(out, false));

    if (extras.primary)
        g_ptr_array_add(reading->meanings, sql_format("ADD PRIMARY KEY (%s )", name->str));
    if (extras.unique)
        g_ptr_array_add(reading->meanings, sql_format("ADD UNIQUE (%s )", name->str));
}
