#include "syncer/guard/column_order.h"

#include "lib/base/error.h"
#include "stream/events/point.h"
#include "stream/schema/lineage.h"

#define REASON "earlier rows were read in a column order that the source does not bear out"

bool column_order_save(SyncContext *sync, GError **error)
{
    GArray *orders = bootstrap_assumed_orders(sync->scope.bootstrap);
    if (orders->len == 0)
        return true;
    const Meta *meta = sync->meta;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    FOR_EACH_ELEMENT (const AssumedOrder, order, orders) {
        g_autofree char *digest = table_name_digest(&order->table);
        g_autofree char *until = point_format(&order->until);
        kept_set_note(meta, KEPT(KEPT_COLUMN_ORDER, .id = digest), until, writes);
    }
    g_array_set_size(orders, 0);
    return checkpoint_commit(&sync->checkpoint, NULL, NULL, writes, error);
}

/* The source's name, after the statement, for the rows that the target keeps; NULL if it has none.
 * In an online schema change they stay under the table's own. */
static const TableName *name_after(const SyncContext *sync, const Statement *statement,
                                   const DdlPlan *plan, const TableName *name)
{
    if (plan->handling)
        return name;
    if (statement_kind(statement) == STATEMENT_DROP_TABLE)
        return NULL;
    const TableName *after = name;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        if (part->clause == CLAUSE_RENAME_TABLE && table_name_equal(&part->table, after))
            after = &part->other;
    }
    TableRole role = TABLE_EXCLUDED;
    return after == name || (plan->complete && scope_role(&sync->scope, after, &role, NULL) &&
                             role == TABLE_INCLUDED)
               ? after
               : NULL;
}

static bool check_table(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                        const TableName *name, MetaWrites *closing, GError **error)
{
    const Meta *meta = sync->meta;
    g_autofree char *digest = table_name_digest(name);
    g_autofree char *note = NULL;
    if (!kept_read_note(meta, sync->db, KEPT(KEPT_COLUMN_ORDER, .id = digest), &note, error))
        return false;
    if (!note)
        return true;
    kept_delete(meta, KEPT(KEPT_COLUMN_ORDER, .id = digest), closing);
    g_auto(BinlogPoint) until = {0};
    const TableDef *def = NULL;
    if (!point_parse(note, &until, error) ||
        !schema_tracker_get(sync->scope.tracker, name, &def, error))
        return false;
    bool is_dropped =
        statement_kind(statement) == STATEMENT_DROP_TABLE && plan->complete && plan->steps->len > 0;
    bool proven = !def || is_dropped || point_reached(&sync->read, &until);
    if (!proven && !bootstrap_prove_order(sync->scope.bootstrap, name, def, &proven, error))
        return false;
    if (proven)
        return true;
    schema_tracker_doubt(sync->scope.tracker, name);
    const TableName *after = name_after(sync, statement, plan, name);
    if (after) {
        ddl_plan_need_resync(plan, after, RESYNC_KEYS, REASON);
        return true;
    }
    g_autofree char *table = table_name_format(name);
    error_report(error, ERROR_UNSUPPORTED,
                 "the target keeps the rows of %s, which can no longer be resynced, and " REASON,
                 table);
    return error_set_hint(error, "look whether the values on the target are in the right columns, "
                                 "and then skip or replace the statement");
}

bool column_order_check(SyncContext *sync, const Statement *statement, DdlPlan *plan,
                        MetaWrites *closing, GError **error)
{
    StatementKind kind = statement_kind(statement);
    bool reshapes = lineage_reshapes(statement);
    if (!column_order_save(sync, error))
        return false;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        /* A table that is made LIKE it takes its definition. */
        const TableName *name = kind == STATEMENT_CREATE_TABLE ? &part->other : &part->table;
        if (name->table &&
            ((reshapes && i == 0) || part->clause == CLAUSE_RENAME_TABLE ||
             kind == STATEMENT_DROP_TABLE || kind == STATEMENT_CREATE_TABLE) &&
            !check_table(sync, statement, plan, name, closing, error))
            return false;
    }
    return true;
}
