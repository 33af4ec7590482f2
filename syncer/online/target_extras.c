/* What a table of the target may have on purpose, and the source's has not. */
#include "lib/base/error.h"
#include "lib/base/log.h"
#include "syncer/ddl/kept_rows.h"
#include "syncer/online/online_private.h"
#include "target/ddl/definition_diff.h"

bool online_find_definition(OnlineDdl *online, const TableName *name, TableDef **def,
                            GError **error)
{
    SyncContext *sync = online->sync;
    TrackedRecord tracked = schema_tracker_record(sync->scope.tracker, name);
    const char *text = fact_recall(online, "definition of ", name);
    g_autofree char *found = NULL;
    if (!text && tracked.text && !tracked.unconfirmed)
        text = tracked.text;
    if (!text &&
        !kept_read_note(sync->meta, sync->db, KEPT(KEPT_RETIRED_DEFINITION, name), &found, error))
        return false;
    if (!text && !found) {
        /* The relay's backlog is applied while the source is down. */
        g_autoptr(TableDef) shown = NULL;
        g_autoptr(GError) cause = NULL;
        if (!bootstrap_find_unaltered(sync->scope.bootstrap, name, &shown, &cause) &&
            error_is(cause, ERROR_CANCELLED))
            return error_move(error, &cause);
        found = shown ? table_def_format(shown, name->table) : NULL;
    }
    if (!text)
        text = fact_note(online, "definition of ", name, found);
    *def = *text ? table_def_parse(text, false, error) : NULL;
    return *def || !*text;
}

/* A foreign key follows its parent through a RENAME, and only the source's are led back. */
static bool has_foreign_child(const SyncContext *sync, const TargetTable *table, bool *has,
                              GError **error)
{
    g_autoptr(GArray) keys = foreign_keys_read(sync->db, error);
    for (guint i = 0; keys && !*has && i < keys->len; i++) {
        const ForeignKey *key = &g_array_index(keys, ForeignKey, i);
        if (!table_name_equal(&key->parent, &table->stored_name))
            continue;
        g_autoptr(GPtrArray) writers = writers_read(sync->db, &key->child, error);
        if (!writers)
            return false;
        *has = true;
        for (guint k = 0; k < writers->len; k++)
            *has &= !writer_is_of_task(writers->pdata[k], sync->meta);
    }
    return keys != NULL;
}

/* Sets *what, if the table has rows, triggers or child tables that its definition does not show. */
static bool find_contents(const SyncContext *sync, const TargetTable *table, const char **what,
                          GError **error)
{
    const Meta *meta = sync->meta;
    g_autofree char *kept = NULL, *writer = NULL;
    bool has_child = false;
    if (!kept_rows_read(meta, sync->db, &table->name, &kept, error) ||
        !writers_describe_other(meta, sync->db, &table->name, &writer, error) ||
        (table->children_digest && !has_foreign_child(sync, table, &has_child, error)))
        return false;
    *what = table->has_triggers ? "triggers"
            : kept              ? "rows that the source has dropped"
            : writer            ? "another writer"
            : has_child         ? "a child table that is not replicated"
                                : NULL;
    return true;
}

/* Options are not tracked, so they show only beside a shadow that is otherwise the same. */
static bool has_other_option(const TargetTable *table, Model model)
{
    static const char *const OPTIONS[] = {
        "PARTITION BY", "ROW_FORMAT=", "COMPRESSION=", "ENCRYPTION='Y'", "TABLESPACE `"};
    if (!model.text || definition_was_changed(table->def, NULL, model.def) ||
        definition_has_other_column(model.def, table->def))
        return false;
    g_autofree char *spelt = g_ascii_strup(model.text, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(OPTIONS); i++)
        if (strstr(table->text, OPTIONS[i]) && !strstr(spelt, OPTIONS[i]))
            return true;
    return false;
}

/* LIKE, which runs on the target's table, keeps all of its definition but no column's values. */
static bool is_redefined(OnlineDdl *online, const TableName *real, const TargetTable *table,
                         Model model, bool *redefined, GError **error)
{
    g_autoptr(TableDef) source = NULL;
    if (!online_find_definition(online, real, &source, error))
        return false;
    *redefined = model.def ? definition_was_changed(table->def, source, model.def) ||
                                 has_other_option(table, model)
                           : source && definition_has_other_column(table->def, source);
    return true;
}

static bool find_extras(OnlineDdl *online, const TableName *real, const TableName *shadow,
                        Model model, const char **what, GError **error)
{
    const Scope *scope = &online->sync->scope;
    g_auto(TableName) routed = {0};
    bool merged = false, redefined = false;
    if (!fact_is_merged(online, real, &merged, error) ||
        !rules_route(scope->rules, real, &routed, error))
        return false;
    *what = merged                                          ? "other shards"
            : rules_shape_table(scope->rules, real, shadow) ? "filters or routes that shape it"
                                                            : NULL;
    if (*what)
        return true;
    g_autoptr(GError) cause = NULL;
    target_catalog_forget(scope->catalog, &routed);
    row_decoder_forget(online->sync->decoder);
    const TargetTable *table = target_catalog_get(scope->catalog, &routed, &cause);
    if (!table)
        return error_is(cause, ERROR_NOT_FOUND) || error_move(error, &cause);
    if (!find_contents(online->sync, table, what, error) ||
        (!*what && !is_redefined(online, real, table, model, &redefined, error)))
        return false;
    if (redefined)
        *what = "a definition of its own";
    return true;
}

bool target_has_extras(OnlineDdl *online, const TableName *real, const TableName *shadow,
                       Model model, bool *extras, GError **error)
{
    const char *what = fact_recall(online, "extras of ", real);
    if (!what && !find_extras(online, real, shadow, model, &what, error))
        return false;
    *extras = what && *what;
    if (fact_recall(online, "extras of ", real))
        return true;
    fact_note(online, "extras of ", real, what);
    g_autofree char *label = table_name_format(real);
    if (*extras)
        log_info("task %s: the target's table for %s is not swapped for a shadow, as it has %s",
                 online->sync->options->task->name, label, what);
    return true;
}
