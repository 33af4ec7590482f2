/* CREATE, ALTER and DROP of the tools' tables. renames.c has the swap. */
#include "lib/base/error.h"
#include "syncer/online/online_private.h"

#define SENTRY_COMMENT "ghost-cut-over-sentry"

static bool has_rename(const Statement *statement)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        if (statement_part(statement, i)->clause == CLAUSE_RENAME_TABLE)
            return true;
    return false;
}

/* When a shadow that the target lacks is renamed, its real table may be gone from there too. */
static bool pin_role(OnlineDdl *online, const TableName *name, bool is_renamed, GError **error)
{
    const Scope *scope = &online->sync->scope;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) real = {0};
    if (!rules_online_role(scope->rules, name, &named, &real, error))
        return false;
    if (named == ONLINE_REAL)
        return true;
    const char *known = fact_recall(online, "role of ", name);
    TableRole role = known ? (TableRole)(*known - '0') : TABLE_EXCLUDED;
    if (!known && !scope_role(scope, name, &role, error))
        return false;
    fact_note(online, "role of ", name, (char[]){(char)('0' + role), '\0'});
    if (role == TABLE_INCLUDED && is_renamed && !scope_is_rebuilding(scope, name)) {
        const char *text = fact_target_text(online, name, error);
        if (!text)
            return false;
        role = *text ? role : TABLE_SHADOW;
    }
    online_pin(online, name, role);
    return true;
}

/* A new table must not get the rows of one that made way for a swap which never came. */
static bool check_not_retired(OnlineDdl *online, const TableName *table, GError **error)
{
    g_autofree char *noted = NULL;
    if (!kept_read_note(online->meta, online->sync->db, KEPT(KEPT_RETIREMENT, table), &noted,
                        error))
        return false;
    if (!noted)
        return true;
    kept_delete(online->meta, KEPT(KEPT_RETIREMENT, table), online->closing);
    kept_delete(online->meta, KEPT(KEPT_RETIRED_DEFINITION, table), online->closing);
    g_autofree char *name = table_name_format(table);
    error_report(
        &online->refusal, ERROR_EXISTS,
        "%s is created anew, but the target kept the earlier one for an online schema change",
        name);
    error_set_hint(&online->refusal,
                   "replace this statement with a DROP TABLE and the CREATE TABLE");
    return true;
}

/* A table that is being created under a tool's name. */
typedef struct {
    const TableName *name;
    OnlineRole named;
    TableName real;
    bool taken; /* the target has another table under its name */
} CreatedTable;

static void created_table_clear(CreatedTable *table)
{
    table_name_clear(&table->real);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CreatedTable, created_table_clear)

static bool keeps_real_in_place(OnlineDdl *online, const CreatedTable *table, bool *keeps,
                                GError **error)
{
    const Rules *rules = online->sync->scope.rules;
    const Query *query = online->query;
    g_auto(TableName) ruling = {0};
    if (!rules_online_model(rules, table->name, &ruling, error))
        return false;
    *keeps = table->taken || rules_ask_for_alters(rules) ||
             scope_is_rebuilding(&online->sync->scope, &table->real) ||
             (!table_name_equal(&ruling, &table->real) && online->sync->sharding);
    bool is_spelt_out =
        table->named == ONLINE_SHADOW && !statement_part(query->statement, 0)->other.table;
    g_autoptr(TableDef) def = is_spelt_out ? table_def_create(query->statement, NULL, NULL) : NULL;
    return *keeps || target_has_extras(online, &table->real, table->name,
                                       (Model){def, def ? query->text : NULL}, keeps, error);
}

/* A table that is created under the old table's name is a backup, unless gh-ost guards its
 * cut-over with it. Backups of shards are merged as the shards are. */
static bool is_passed_over(OnlineDdl *online, const CreatedTable *table, bool *passed,
                           GError **error)
{
    if (table->named != ONLINE_TRASH)
        return keeps_real_in_place(online, table, passed, error);
    g_autofree char *shadow = NULL;
    if (!kept_read_note(online->meta, online->sync->db, KEPT(KEPT_SHADOW, &table->real), &shadow,
                        error))
        return false;
    if (g_str_has_suffix(table->name->table, "_del") &&
        (shadow || strstr(online->query->text, SENTRY_COMMENT)))
        return keeps_real_in_place(online, table, passed, error);
    *passed = false;
    return true;
}

static void keep_event(OnlineDdl *online, const TableName *real, uint64_t number)
{
    kept_add_event(online->meta, KEPT(KEPT_SHADOW, real), number, &online->query->origin,
                   online->closing);
}

/* MySQL logs CREATE TABLE IF NOT EXISTS also when it did nothing. */
static bool is_there_already(OnlineDdl *online, const CreatedTable *table, TableRole role,
                             bool *there, GError **error)
{
    uint64_t count = 0;
    if (!statement_is_conditional(online->query->statement))
        return true;
    if (table->real.table && !online_count_kept(online, &table->real, table->name, &count, error))
        return false;
    *there = (role == TABLE_INCLUDED && table->taken) ||
             (count > 0 && table->named == ONLINE_SHADOW) ||
             schema_tracker_record(online->sync->scope.tracker, table->name).text;
    return true;
}

static bool follow_create(OnlineDdl *online, const StatementPart *part, GError **error)
{
    const Scope *scope = &online->sync->scope;
    g_auto(CreatedTable) table = {.name = &part->table};
    g_auto(TableName) routed = {0};
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(scope, table.name, &role, error) ||
        (role == TABLE_INCLUDED && !check_not_retired(online, table.name, error)) ||
        !online_find_real(online, table.name, &table.named, &table.real, error))
        return false;
    if (role == TABLE_EXCLUDED || table.named == ONLINE_REAL)
        return true;
    if (!scope_takes(scope, table.name, &routed, error))
        return false;
    const char *found = routed.schema ? fact_target_text(online, table.name, error) : "";
    table.taken = found && *found &&
                  !(role == TABLE_INCLUDED && statement_replaces(online->query->statement));
    bool there = false, passed = !routed.schema;
    if (!found || !is_there_already(online, &table, role, &there, error))
        return false;
    if (there)
        return true;
    if (!passed && table.real.table && !is_passed_over(online, &table, &passed, error))
        return false;
    online_pin(online, table.name, passed ? TABLE_SHADOW : TABLE_INCLUDED);
    kept_set_note(online->meta, KEPT(KEPT_ONLINE_STATE, table.name),
                  passed ? STATE_PASSED_OVER : STATE_REPLICATED, online->closing);
    if (table.named == ONLINE_SHADOW && table.real.table &&
        (!part->other.table || table_name_equal(&part->other, &table.real))) {
        kept_set_note(online->meta, KEPT(KEPT_SHADOW, &table.real), table.name->table,
                      online->closing);
        keep_event(online, &table.real, 1);
    }
    return true;
}

/* The ALTERs of a replicated shadow are kept too, as it may prove unfit at the swap. */
static bool follow_change(OnlineDdl *online, const TableName *name, bool drops, GError **error)
{
    OnlineRole named = ONLINE_REAL;
    TableRole role = TABLE_EXCLUDED;
    g_auto(TableName) real = {0};
    uint64_t count = 0;
    if (!scope_role(&online->sync->scope, name, &role, error) ||
        !online_find_real(online, name, &named, &real, error) ||
        (named == ONLINE_SHADOW && real.table &&
         !online_count_kept(online, &real, name, &count, error)))
        return false;
    if (role == TABLE_EXCLUDED || named == ONLINE_REAL)
        return true;
    if (drops)
        kept_delete(online->meta, KEPT(KEPT_ONLINE_STATE, name), online->closing);
    if (count > 0 && drops)
        kept_delete(online->meta, KEPT(KEPT_SHADOW, &real), online->closing);
    else if (count > 0)
        keep_event(online, &real, count);
    return true;
}

static void forget_schema(OnlineDdl *online, const TableName *schema)
{
    static const KeptKind KINDS[] = {KEPT_SHADOW, KEPT_RETIREMENT, KEPT_RETIRED_DEFINITION,
                                     KEPT_ONLINE_STATE};
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        kept_delete_in_schema(online->meta, KEPT(KINDS[i], schema), online->closing);
}

static bool decide(OnlineDdl *online, GError **error)
{
    const Statement *statement = online->query->statement;
    const StatementPart *first = statement_part(statement, 0);
    unsigned parts = statement_part_count(statement);
    for (unsigned i = 0; i < parts; i++) {
        const StatementPart *part = statement_part(statement, i);
        if (!pin_role(online, &part->table, part->clause == CLAUSE_RENAME_TABLE, error) ||
            (part->other.table && !pin_role(online, &part->other, false, error)))
            return false;
    }
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(&online->sync->scope, &first->table, &role, error))
        return false;
    if (statement_drops_schema(statement) && role == TABLE_INCLUDED)
        forget_schema(online, &first->table);
    if (has_rename(statement))
        return renames_follow(online, error);
    switch (statement_kind(statement)) {
    case STATEMENT_CREATE_TABLE:
        return follow_create(online, first, error);
    case STATEMENT_ALTER_TABLE:
    case STATEMENT_CREATE_INDEX:
    case STATEMENT_DROP_INDEX:
        return follow_change(online, &first->table, false, error);
    case STATEMENT_DROP_TABLE:
        for (unsigned i = 0; i < parts; i++)
            if (!follow_change(online, &statement_part(statement, i)->table, true, error))
                return false;
        return parts > 1 || role != TABLE_INCLUDED ||
               renames_follow_drop(online, &first->table, error);
    default:
        return true;
    }
}

bool online_ddl_open(SyncContext *sync, const Query *query, const Intent *earlier, DdlPlan *plan,
                     OnlineDdl **opened, GError **error)
{
    OnlineDdl *online = *opened = g_new0(OnlineDdl, 1);
    *online = (OnlineDdl){.sync = sync,
                          .meta = sync->meta,
                          .query = query,
                          .plan = plan,
                          .queries = POINTERS_FREED_BY(own_query_free),
                          .steps = g_ptr_array_new(),
                          .closing = meta_writes_new()};
    sync->scope.online.pinned = table_name_map_new(NULL);
    return facts_load(online, earlier, error) && decide(online, error) &&
           facts_store(online, error);
}

bool online_ddl_follow(OnlineDdl *online, MetaWrites *closing, GError **error)
{
    if (!online)
        return true;
    meta_writes_move(closing, online->closing);
    if (online->refusal)
        return error_move(error, &online->refusal);
    const GPtrArray *planned = online->plan->steps;
    FOR_EACH (OwnQuery, step, online->steps) {
        guint index = planned->len;
        if (!ddl_plan_add(online->plan, &online->sync->scope, &step->query, step->as, error))
            return false;
        if (step->source && index < planned->len)
            ((DdlStep *)planned->pdata[index])->source = g_steal_pointer(&step->source);
    }
    return true;
}

void online_ddl_free(OnlineDdl *online)
{
    g_clear_pointer(&online->sync->scope.online.pinned, g_hash_table_unref);
    json_decref(online->facts);
    g_ptr_array_unref(online->steps);
    g_ptr_array_unref(online->queries);
    meta_writes_free(online->closing);
    g_clear_error(&online->refusal);
    g_free(online);
}
