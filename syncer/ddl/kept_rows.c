#include "syncer/ddl/kept_rows.h"

#include "lib/catalog/definition.h"
#include "lib/catalog/listing.h"
#include "meta/records/definitions.h"
#include "syncer/route/filtered_log.h"

typedef struct {
    const Meta *meta;
    const Scope *scope;
    const char *position;
    MetaWrites *writes;
} Noting;

static void forget(const Noting *noting, const TableName *target)
{
    kept_delete(noting->meta, KEPT(KEPT_ROWS_KEPT, target), noting->writes);
}

/* For a table that is gone. */
static void forget_all(const Noting *noting, const TableName *target)
{
    forget(noting, target);
    kept_delete(noting->meta, KEPT(KEPT_CREATOR, target), noting->writes);
}

static void note(const Noting *noting, const TableName *target, const char *what,
                 const TableName *subject)
{
    g_autofree char *name = table_name_format(subject);
    g_autofree char *text = g_strdup_printf("%s %s at %s", what, name, noting->position);
    kept_set_note(noting->meta, KEPT(KEPT_ROWS_KEPT, target), text, noting->writes);
}

/* The rows that a table keeps go with it when it is renamed. */
static void move_note(const Noting *noting, const TableName *from, const TableName *to)
{
    forget_all(noting, to);
    kept_move(noting->meta, KEPT(KEPT_ROWS_KEPT, from), KEPT(KEPT_ROWS_KEPT, to), noting->writes);
    forget_all(noting, from);
}

/* NULL if the part takes no rows from its table. */
static const char *removal_in(const Statement *statement, const StatementPart *part)
{
    StatementKind kind = statement_kind(statement);
    if (kind == STATEMENT_DROP_DATABASE || kind == STATEMENT_DROP_TABLE)
        return "DROP of";
    if ((kind == STATEMENT_CREATE_DATABASE || kind == STATEMENT_CREATE_TABLE) &&
        statement_replaces(statement))
        return "CREATE OR REPLACE of";
    if (kind == STATEMENT_TRUNCATE_TABLE)
        return "TRUNCATE of";
    if (kind == STATEMENT_RENAME_TABLE || part->clause == CLAUSE_RENAME_TABLE)
        return "RENAME of";
    return ddl_part_removes_partition(part) ? "removal of a partition of" : NULL;
}

static bool note_creator(const Noting *noting, const TableName *name, GError **error)
{
    g_auto(TableName) target = {0};
    bool has_rows = true;
    if (!scope_route(noting->scope, name, &target, error) ||
        (target.schema && !table_has_rows(noting->scope->target, &target, &has_rows, error)))
        return false;
    if (has_rows)
        return true;
    g_autofree char *text = table_name_format(name);
    kept_set_note(noting->meta, KEPT(KEPT_CREATOR, &target), text, noting->writes);
    return true;
}

/* For a source's table or schema of which the task has seen nothing, and which may not exist: a
 * script's DROP .. IF EXISTS is logged all the same. Sets *may if target may have rows that were
 * loaded from there before the task began. */
static bool may_have_loaded_rows(const Noting *noting, const TableName *dropped,
                                 const TableName *target, bool *may, GError **error)
{
    const Meta *meta = noting->meta;
    Db *db = noting->scope->target;
    if (!table_has_rows(db, target, may, error))
        return false;
    if (!*may)
        return true;
    g_autofree char *creator = NULL, *name = table_name_format(dropped);
    uint64_t creators = 0;
    bool read =
        kept_read_task_notes(meta, db, KEPT(KEPT_CREATOR, target), &creators, &creator, error);
    *may = creators == 0 || (creator && g_str_has_prefix(creator, name));
    return read;
}

static bool note_loaded_tables(const Noting *noting, const TableName *schema,
                               const TableName *routed, GError **error)
{
    g_autoptr(GPtrArray) rows = server_list(noting->scope->target, LIST_TABLES,
                                            (const char *[]){routed->schema, NULL}, error);
    FOR_EACH (TableName, row, rows) {
        TableName target = {routed->schema, row->table};
        bool keeps = false;
        if (!may_have_loaded_rows(noting, schema, &target, &keeps, error))
            return false;
        if (keeps)
            note(noting, &target, "DROP of", schema);
    }
    return rows != NULL;
}

/* Each table gets a note of its own, since those that are created later keep nothing. routed is
 * zeroed if the task does not take the schema itself. */
static bool follow_dropped_schema(const Noting *noting, const TableName *schema,
                                  const TableName *routed, bool runs, GError **error)
{
    if (routed->schema && runs)
        forget(noting, routed);
    else if (routed->schema && !note_loaded_tables(noting, schema, routed, error))
        return false;
    g_autoptr(GPtrArray) tracked =
        definitions_list(noting->meta, noting->scope->target, schema->schema, error);
    FOR_EACH (const TableName, name, tracked) {
        g_auto(TableName) target = {0};
        if (name->table && !scope_route(noting->scope, name, &target, error))
            return false;
        if (target.schema && runs && g_strcmp0(target.schema, routed->schema) == 0)
            forget_all(noting, &target);
        else if (target.schema)
            note(noting, &target, "DROP of", schema);
    }
    return tracked != NULL;
}

static bool follow_part(const Noting *noting, const Statement *statement, unsigned index, bool runs,
                        GError **error)
{
    const StatementPart *part = statement_part(statement, index);
    const char *what = removal_in(statement, part);
    g_auto(TableName) target = {0};
    g_auto(TableName) other = {0};
    bool moves = part->other.schema && statement_kind(statement) != STATEMENT_CREATE_TABLE;
    if (!what)
        return statement_kind(statement) != STATEMENT_CREATE_TABLE ||
               note_creator(noting, &part->table, error);
    if (!scope_route(noting->scope, &part->table, &target, error) ||
        (moves && !scope_route(noting->scope, &part->other, &other, error)))
        return false;
    if (!part->table.table)
        return follow_dropped_schema(noting, &part->table, &target, runs, error);
    if (!target.schema || (other.schema && table_name_equal(&target, &other)))
        return true;
    bool keeps = !runs;
    if (keeps && statement_kind(statement) == STATEMENT_DROP_TABLE &&
        statement_is_conditional(statement) &&
        !schema_tracker_record(noting->scope->tracker, &part->table).text &&
        !may_have_loaded_rows(noting, &part->table, &target, &keeps, error))
        return false;
    if (keeps)
        note(noting, &target, what, &part->table);
    if (!runs)
        return true;
    if (statement_kind(statement) == STATEMENT_TRUNCATE_TABLE)
        forget(noting, &target);
    else if (!moves && statement_kind(statement) != STATEMENT_ALTER_TABLE)
        forget_all(noting, &target);
    else if (other.schema && part->clause != CLAUSE_EXCHANGE_PARTITION)
        move_note(noting, &target, &other);
    return true;
}

bool kept_rows_follow(const Meta *meta, const Scope *scope, const Statement *statement,
                      const DdlPlan *plan, bool replaced, const char *position, MetaWrites *writes,
                      GError **error)
{
    if (plan->in_doubt && !replaced)
        return true;
    const bool *runs = NULL;
    for (guint i = 0; !replaced && i < plan->steps->len; i++) {
        const DdlStep *step = g_ptr_array_index(plan->steps, i);
        runs = step->statement == statement ? step->keep : runs;
    }
    Noting noting = {meta, scope, position, writes};
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        if (!replaced && ddl_plan_handling_of(plan, i) != PART_PLANNED)
            continue; /* the table stays in place for its shadow, and is resynced */
        /* A resync stands for an exchange with a table that the target lacks. */
        bool is_resynced = !replaced && part->clause == CLAUSE_EXCHANGE_PARTITION &&
                           ddl_plan_find_need(plan, &part->table);
        if (!follow_part(&noting, statement, i, is_resynced || (runs && runs[i]), error) ||
            !filtered_log_follow(meta, scope, statement, i, runs && runs[i], writes, error))
            return false;
    }
    return true;
}

bool kept_rows_read(const Meta *meta, Db *db, const TableName *target, char **reason,
                    GError **error)
{
    const TableName schema = {.schema = target->schema};
    return kept_read_note(meta, db, KEPT(KEPT_ROWS_KEPT, target), reason, error) &&
           (*reason || kept_read_note(meta, db, KEPT(KEPT_ROWS_KEPT, &schema), reason, error));
}
