#include "checker/plan/plan_private.h"
#include "lib/db/quote.h"

enum {
    MAX_WARNINGS = 50 /* of one table */
};

void draft_warn(Draft *draft, const char *format, ...)
{
    GPtrArray *warnings = draft->table->warnings;
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (warnings->len == MAX_WARNINGS)
        g_ptr_array_add(warnings, g_strdup("its definitions differ in further ways"));
    else if (warnings->len < MAX_WARNINGS &&
             !g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
        g_ptr_array_add(warnings, g_steal_pointer(&text));
}

/* Without what one server prints and another does not, such as an integer's display width. */
static char *describe_column(const PartColumn *column)
{
    const ColumnDef *def = column->def;
    GString *text = g_string_new(NULL);
    g_autofree char *plain = column_def_format_type(def);
    g_string_append(text,
                    def->type == COLUMN_INTEGER || def->type == COLUMN_YEAR ? plain : column->type);
    if (def->type == COLUMN_INTEGER && strstr(column->type, "zerofill"))
        g_string_append(text, " zerofill");
    const char *order = def->collation ? strchr(def->collation, '_') : NULL;
    if (order)
        sql_append(text, " collate %s%s", def->charset, order);
    sql_append(text, "%s%s", def->generated ? " generated" : "", def->nullable ? "" : " not null");
    return g_string_free(text, false);
}

static void compare_columns(Draft *draft, const TablePart *source, const TablePart *target)
{
    const CheckTable *table = draft->table;
    guint last = 0;
    for (unsigned i = 0; i < table->compared_count; i++) {
        const PartColumn *ours = &source->columns[i], *theirs = &target->columns[i];
        if (!ours->def || !theirs->def)
            continue;
        g_autofree char *was = describe_column(ours), *is = describe_column(theirs);
        if (!g_str_equal(was, is))
            draft_warn(draft, "the column `%s` is %s on the source and %s on the target",
                       table->columns[i].name, was, is);
        guint place = 0;
        g_ptr_array_find(source->shape.def->columns, ours->def, &place);
        if (place < last)
            draft_warn(draft, "the columns are in another order on the target");
        last = place;
    }
}

/* By the target's names for its columns. An index's own name does not matter. */
static char *describe_index(const CheckTable *table, const TablePart *part, const KeyDef *index)
{
    GString *text = g_string_new(index->primary  ? "primary key"
                                 : index->unique ? "unique key"
                                                 : "index");
    for (guint i = 0; i < index->parts->len; i++) {
        KeyPart key_part = g_array_index(index->parts, KeyPart, i);
        const ColumnDef *def = key_part.column < 0
                                   ? NULL
                                   : table_def_column(part->shape.def, (unsigned)key_part.column);
        const char *name = def ? def->name : "an expression";
        for (unsigned c = 0; def && c < table->column_count; c++)
            name = part->columns[c].def == def ? table->columns[c].name : name;
        sql_append(text, "%s%s", i ? ", " : " (", name);
        if (key_part.prefix)
            sql_append(text, "(%u)", (uint64_t)key_part.prefix);
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

static void report_own_indexes(Draft *draft, const TablePart *part, const TablePart *other)
{
    const GPtrArray *ours = part->shape.def->keys, *theirs = other->shape.def->keys;
    for (guint i = 0; i < ours->len; i++) {
        g_autofree char *index = describe_index(draft->table, part, ours->pdata[i]);
        bool found = false;
        for (guint k = 0; k < theirs->len && !found; k++) {
            g_autofree char *candidate = describe_index(draft->table, other, theirs->pdata[k]);
            found = g_str_equal(index, candidate);
        }
        if (!found)
            draft_warn(draft, "only the %s has the %s",
                       part->server->side == SIDE_SOURCE ? "source" : "target", index);
    }
}

void plan_definitions(Draft *draft)
{
    const CheckTable *table = draft->table;
    FOR_EACH_PART (part, table) {
        bool is_source = part->server->side == SIDE_SOURCE;
        const TablePart *source = is_source ? part : check_table_part(table, SIDE_SOURCE, 0);
        const TablePart *target = is_source ? check_table_part(table, SIDE_TARGET, 0) : part;
        if (!target->server->postgres_database) /* where every type has another name */
            compare_columns(draft, source, target);
        report_own_indexes(draft, source, target);
        report_own_indexes(draft, target, source);
    }
}
