#include "checker/validator/pending.h"

#include <xxhash.h>

#include "checker/binlog/binlog_slice.h"
#include "lib/config/task_tables.h"

enum {
    ROW_OVERHEAD = sizeof(PendingRow) + 40 /* with the allocator's and the hash table's */
};

Bookmark *bookmark_new(const BinlogPoint *point, uint64_t serial)
{
    Bookmark *bookmark = g_rc_box_new0(Bookmark);
    binlog_point_copy(&bookmark->point, point);
    bookmark->serial = serial;
    return bookmark;
}

void bookmark_unref(Bookmark *bookmark)
{
    g_rc_box_release_full(bookmark, (GDestroyNotify)binlog_point_clear);
}

static guint hash_key(gconstpointer key)
{
    const Slice *bytes = key;
    return (guint)XXH3_64bits(bytes->data, bytes->size);
}

static gboolean equal_keys(gconstpointer a, gconstpointer b)
{
    return slice_equal(*(const Slice *)a, *(const Slice *)b);
}

static void row_free(PendingRow *row)
{
    bookmark_unref(row->bookmark);
    g_free(row);
}

static void table_free(PendingTable *table)
{
    g_hash_table_unref(table->rows);
    g_ptr_array_unref(table->sources);
    g_clear_pointer(&table->plan, check_plan_free);
    table_name_clear(&table->routed);
    g_free(table->label);
    g_free(table->obstacle);
    g_free(table->key_shape);
    g_free(table);
}

Pending *pending_new(const SyncerOptions *subtask, Cancel *cancel)
{
    Pending *pending = g_new0(Pending, 1);
    pending->subtask = subtask;
    pending->cancel = cancel;
    pending->tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)table_free);
    pending->retired = POINTERS_FREED_BY(check_plan_free);
    return pending;
}

void pending_free(Pending *pending)
{
    g_hash_table_unref(pending->tables);
    g_ptr_array_unref(pending->retired);
    g_free(pending);
}

static void uncount(Pending *pending, const PendingRow *row)
{
    pending->counts[row->kind]--;
    pending->bytes -= ROW_OVERHEAD + row->key.size;
}

void pending_remove(Pending *pending, PendingRow *row)
{
    uncount(pending, row);
    g_hash_table_remove(row->table->rows, row);
}

static char *key_shape_of(const CheckTable *table)
{
    GString *shape = g_string_new(NULL);
    for (guint i = 0; i < table->key->len; i++) {
        const CheckColumn *column = &table->columns[check_table_key_column(table, i)];
        g_string_append_printf(shape, "%s %d %s,", column->name, column->form,
                               column->charset ? column->charset : "");
    }
    return g_string_free(shape, false);
}

static const char *obstacle_of(const CheckTable *table)
{
    if (!table)
        return "it is no longer on the source, or the task's check-data section leaves it out";
    if (table->error || table->problems->len > 0)
        return table->error ? table->error : g_ptr_array_index(table->problems, 0);
    return check_table_is_keyless(table) ? "it has no primary or unique key: check-data covers it"
                                         : NULL;
}

/* Reads the definitions of a table again. Fails only at a transient error. */
static bool plan_again(Pending *pending, PendingTable *table, GError **error)
{
    const SyncerOptions *subtask = pending->subtask;
    const GPtrArray *instances = subtask->task->instances;
    g_autofree const DbConfig **sources = g_new0(const DbConfig *, instances->len);
    for (guint i = 0; i < instances->len; i++)
        sources[i] = instances->pdata[i] == subtask->instance ? &subtask->source->from : NULL;
    PlanOptions options = {subtask->task, sources, false, plan_wants_only, &table->routed};
    CheckPlan *plan = check_plan_new(&options, pending->cancel, error);
    if (!plan)
        return false;
    if (table->plan)
        g_ptr_array_add(pending->retired, table->plan);
    table->plan = plan;
    const CheckTable *planned = plan->tables->len ? g_ptr_array_index(plan->tables, 0) : NULL;
    g_free(table->obstacle);
    table->obstacle = g_strdup(obstacle_of(planned));
    table->table = table->obstacle ? NULL : planned;
    /* The target may yet get what it lacks. */
    table->stale = table->obstacle && planned && (planned->error || planned->problems->len > 0);
    if (table->stale)
        return true;

    g_autofree char *former = table->key_shape;
    table->key_shape = table->table ? key_shape_of(planned) : NULL;
    bool same_keys = g_strcmp0(former, table->key_shape) == 0;
    FOR_EACH_VALUE (PendingRow, row, table->rows) {
        row->hashed = false;
        if (!same_keys)
            uncount(pending, row);
    }
    if (!same_keys)
        g_hash_table_remove_all(table->rows);
    return true;
}

static PendingTable *table_routed_to(Pending *pending, const TableName *routed)
{
    g_autofree char *label = table_name_format(routed);
    PendingTable *table = g_hash_table_lookup(pending->tables, label);
    if (table)
        return table;
    table = g_new0(PendingTable, 1);
    table_name_set(&table->routed, routed->schema, routed->table);
    table->label = g_steal_pointer(&label);
    table->stale = true;
    table->sources = table_names_new();
    table->rows = g_hash_table_new_full(hash_key, equal_keys, (GDestroyNotify)row_free, NULL);
    g_hash_table_insert(pending->tables, table->label, table);
    return table;
}

static const TablePart *part_named(const CheckTable *table, const TableName *name)
{
    for (guint i = 0; table && i < table->parts[SIDE_SOURCE]->len; i++)
        if (table_name_equal(&check_table_part(table, SIDE_SOURCE, i)->name, name))
            return check_table_part(table, SIDE_SOURCE, i);
    return NULL;
}

bool pending_find_part(Pending *pending, const TableName *name, const CheckTable **table,
                       const TablePart **part, GError **error)
{
    TaskTables tables = task_tables_of(pending->subtask->task, pending->subtask->instance);
    tables.present = &(TableSet){0};
    g_auto(TableName) routed = {0};
    if (!task_tables_route(&tables, name, &routed, NULL, error))
        return false;
    if (!routed.schema)
        return true;
    PendingTable *found = table_routed_to(pending, &routed);
    if (!g_ptr_array_find_with_equal_func(found->sources, name, table_name_equal, NULL)) {
        g_ptr_array_add(found->sources, table_name_copy(name));
        found->stale |= !part_named(found->table, name);
    }
    if (found->stale && !plan_again(pending, found, error))
        return false;
    *part = part_named(found->table, name);
    *table = *part ? found->table : NULL;
    if (found->stale)
        found->caveat = "some changes were passed over while it could not be validated";
    return true;
}

static void put_row(Pending *pending, PendingTable *table, Image image, RowKind kind,
                    Bookmark *bookmark)
{
    const Row *row = image.row;
    PendingRow *entry = g_hash_table_lookup(table->rows, &row->key);
    bool is_new = !entry;
    if (is_new) {
        entry = g_malloc(sizeof *entry + row->key.size);
        memcpy(entry + 1, row->key.data, row->key.size);
    } else {
        uncount(pending, entry);
        bookmark_unref(entry->bookmark);
    }
    guint source = 0;
    g_ptr_array_find_with_equal_func(table->sources, &row->part->name, table_name_equal, &source);
    *entry = (PendingRow){.key = slice_of(entry + 1, row->key.size),
                          .table = table,
                          .source_table = g_ptr_array_index(table->sources, source),
                          .bookmark = g_rc_box_acquire(bookmark),
                          .kind = kind,
                          .hashed = image.whole,
                          .hash = row->hash};
    if (is_new)
        g_hash_table_add(table->rows, entry);
    pending->fresh += is_new;
    pending->counts[kind]++;
    pending->bytes += ROW_OVERHEAD + row->key.size;
}

void pending_add(Pending *pending, const RowChange *change, Bookmark *bookmark)
{
    PendingTable *table = g_hash_table_lookup(pending->tables, change->table->label);
    const Row *before = change->before.row, *after = change->after.row;
    if (change->lost)
        table->caveat = "some changes did not show their keys, or were of an earlier definition";
    if (before && !(after && slice_equal(before->key, after->key)))
        put_row(pending, table, change->before, ROW_DELETE, bookmark);
    if (after)
        put_row(pending, table, change->after, change->kind, bookmark);
}

bool pending_follow_ddl(Pending *pending, const Statement *statement)
{
    bool any = false;
    FOR_EACH_VALUE (PendingTable, table, pending->tables) {
        bool named = ddl_names_any(statement, table->sources);
        table->stale |= named;
        any |= named;
    }
    return any;
}

bool pending_is_full(const Pending *pending)
{
    const ValidatorConfig *config = &pending->subtask->instance->validator;
    return pending->bytes >= config->max_pending_bytes || pending->counts[ROW_INSERT] +
                                                                  pending->counts[ROW_UPDATE] +
                                                                  pending->counts[ROW_DELETE] >=
                                                              config->max_pending_rows;
}

GPtrArray *pending_due(Pending *pending, int64_t now_ms, GError **error)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    pending->fresh = 0;
    FOR_EACH_VALUE (PendingTable, table, pending->tables) {
        if (table->stale && !plan_again(pending, table, error))
            return NULL;
        FOR_EACH_VALUE (PendingRow, row, table->rows)
            if (table->table && row->due_ms <= now_ms)
                g_ptr_array_add(due, row);
    }
    return g_steal_pointer(&due);
}

const Bookmark *pending_oldest(const Pending *pending)
{
    const Bookmark *oldest = NULL;
    FOR_EACH_VALUE (PendingTable, table, pending->tables)
        FOR_EACH_VALUE (PendingRow, row, table->rows)
            if (!oldest || row->bookmark->serial < oldest->serial)
                oldest = row->bookmark;
    return oldest;
}
