#include "target/load/target_format.h"

#include "lib/base/error.h"
#include "target/table/definition_check.h"

struct TargetFormat {
    Db *db;
    const char *zone;
    const RowFormat *planned;
    /* NULL while the table is as planned. */
    TargetCatalog *catalog;
    RowFormat *own;
};

TargetFormat *target_format_new(Db *db, const char *zone)
{
    return g_memdup2(&(TargetFormat){.db = db, .zone = zone}, sizeof(TargetFormat));
}

static void drop_own(TargetFormat *target)
{
    g_clear_pointer(&target->own, row_format_free);
    g_clear_pointer(&target->catalog, target_catalog_free);
}

void target_format_free(TargetFormat *target)
{
    if (!target)
        return;
    drop_own(target);
    g_free(target);
}

static const RowFormat *current_format(const TargetFormat *target)
{
    return target->own ? target->own : target->planned;
}

static const TargetTable *table_of(const RowFormat *format)
{
    return row_format_binding(format)->target;
}

static bool plan_again(TargetFormat *target, GError **error)
{
    drop_own(target);
    const TargetTable *planned = table_of(target->planned);
    target->catalog = target_catalog_new(target->db);
    target_catalog_set_zone(target->catalog, target->zone);
    const TargetTable *table = target_catalog_get(target->catalog, &planned->name, error);
    target->own = table ? row_format_retarget(target->planned, table, error) : NULL;
    if (!target->own)
        return false;
    return (table->transactional == planned->transactional &&
            g_str_equal(row_format_statements(target->own)->select,
                        row_format_statements(target->planned)->select)) ||
           error_set(error, ERROR_TABLE_ALTERED, "the definition of %s changed on the target",
                     table->quoted_name);
}

const RowFormat *target_format_update(TargetFormat *target, const RowFormat *planned,
                                      GError **error)
{
    if (target->planned != planned)
        drop_own(target);
    target->planned = planned;
    g_autoptr(GError) cause = NULL;
    if (!definition_check_table(target->db, table_of(current_format(target)), true, &cause) &&
        !(error_is(cause, ERROR_TABLE_ALTERED) ? plan_again(target, error)
                                               : error_move(error, &cause)))
        return NULL;
    return current_format(target);
}

bool target_format_confirm(TargetFormat *target, GError **error)
{
    const TargetTable *table = table_of(current_format(target));
    return table->transactional || definition_check_table(target->db, table, false, error);
}
