#include "syncer/resync/own_data.h"

#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/rules/expression.h"
#include "lib/rules/extract.h"
#include "meta/records/writers.h"
#include "syncer/ddl/kept_rows.h"

static bool find_filter(const OwnDataQuestion *question, FilterRowEvent event, char **reason,
                        GError **error)
{
    bool kept = true;
    /* It fails for the action Error, which drops nothing. */
    rules_keep_rows(question->rules, question->source, event, &kept, NULL);
    g_autoptr(GArray) conditions =
        rules_row_conditions(question->rules, question->source, event, error);
    if (conditions && (!kept || conditions->len > 0))
        *reason = g_strdup_printf("a filter drops its %s",
                                  event == FILTER_DELETE ? "deletes" : "updates");
    return conditions != NULL;
}

static bool is_extracted(const GPtrArray *extracted, const char *column)
{
    for (guint i = 0; i < extracted->len; i++)
        if (name_equal(((const ExtractedColumn *)extracted->pdata[i])->column, column))
            return true;
    return false;
}

static bool find_own_column(const OwnDataQuestion *question, char **reason, GError **error)
{
    g_autoptr(GPtrArray) extracted = rules_extract(question->rules, question->source, error);
    g_autoptr(TableDef) def =
        extracted ? definition_read(question->db, question->target, error) : NULL;
    for (guint i = 0; def && !*reason && i < def->columns->len; i++) {
        const ColumnDef *column = table_def_column(def, i);
        if (!column->generated && !is_extracted(extracted, column->name) &&
            table_def_find_column(question->source_def, column->name) < 0)
            *reason = sql_format("only the target has its column %n", column->name);
    }
    return def != NULL;
}

bool own_data_find(const OwnDataQuestion *question, char **reason, GError **error)
{
    bool has_rows = false;
    if (!table_has_rows(question->db, question->target, &has_rows, error))
        return false;
    if (!has_rows)
        return true;
    g_autofree char *kept = NULL;
    if (!kept_rows_read(question->meta, question->db, question->target, &kept, error))
        return false;
    if (kept)
        *reason = g_strconcat("the task passed over the ", kept, NULL);
    return (*reason || writers_describe_other(question->meta, question->db, question->target,
                                              reason, error)) &&
           (*reason || find_filter(question, FILTER_DELETE, reason, error)) &&
           (*reason || find_filter(question, FILTER_UPDATE, reason, error)) &&
           (*reason || !question->source_def || find_own_column(question, reason, error));
}
