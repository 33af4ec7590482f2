#include "target/ddl/step_types.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"

bool own_types_read(Db *target, const TableName *name, const TableDef *source,
                    const Statement *statement, const SqlContext *context, OwnTypes *kept,
                    GError **error)
{
    g_autofree char *table = NULL, *schema = NULL;
    if (!definition_find_text(target, name, &table, error))
        return false;
    /* An account with privileges on tables alone may not see it. */
    g_autoptr(GError) cause = NULL;
    if (table &&
        !definition_find_text(target, &(TableName){.schema = name->schema}, &schema, &cause) &&
        (error_is_transient(cause) || error_is(cause, ERROR_CANCELLED)))
        return error_move(error, &cause);
    return !table ||
           own_types_keep(statement, context,
                          &(TypeFacts){source, table, schema, db_server(target)}, kept, error);
}

GString *ddl_step_keep_types(const DdlStep *step, Db *target, GPtrArray *notes, GError **error)
{
    g_auto(OwnTypes) kept = {0};
    if ((step->source || step->query) && step->kind == STATEMENT_ALTER_TABLE) {
        const SqlContext *context = step->query ? &step->query->context : &(SqlContext){0};
        g_autoptr(Statement) statement =
            statement_parse(slice_of(step->sql->str, step->sql->len), context, error);
        if (!statement || !own_types_read(target, step->tables->pdata[0], step->source, statement,
                                          context, &kept, error))
            return NULL;
    }
    if (notes && kept.doubts)
        g_ptr_array_extend_and_steal(notes, g_steal_pointer(&kept.doubts));
    return kept.sql ? g_steal_pointer(&kept.sql)
                    : g_string_new_len(step->sql->str, (gssize)step->sql->len);
}
