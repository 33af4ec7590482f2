#include "lib/catalog/definition.h"
#include "syncer/online/online_private.h"

bool facts_load(OnlineDdl *online, const Intent *earlier, GError **error)
{
    g_autofree char *text = NULL;
    bool has_begun = earlier->state == INTENT_STARTED || earlier->step > 0;
    if (has_begun &&
        !kept_read_note(online->meta, online->sync->db, KEPT(KEPT_ONLINE_FACTS), &text, error))
        return false;
    online->facts = text ? json_loads(text, 0, NULL) : NULL;
    if (!online->facts)
        online->facts = json_object();
    return true;
}

bool facts_store(OnlineDdl *online, GError **error)
{
    if (json_object_size(online->facts) == 0)
        return true;
    char *text = json_dumps(online->facts, JSON_COMPACT);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(online->meta, KEPT(KEPT_ONLINE_FACTS), text, writes);
    free(text);
    kept_delete(online->meta, KEPT(KEPT_ONLINE_FACTS), online->closing);
    return checkpoint_commit(&online->sync->checkpoint, NULL, NULL, writes, error);
}

static char *key_of(const char *kind, const TableName *name)
{
    g_autofree char *quoted = table_name_format(name);
    return g_strconcat(kind, quoted, NULL);
}

const char *fact_recall(const OnlineDdl *online, const char *kind, const TableName *name)
{
    g_autofree char *key = key_of(kind, name);
    return json_string_value(json_object_get(online->facts, key));
}

const char *fact_note(OnlineDdl *online, const char *kind, const TableName *name, const char *text)
{
    g_autofree char *key = key_of(kind, name);
    g_autofree char *valid = g_utf8_make_valid(text ? text : "", -1);
    json_object_set_new(online->facts, key, json_string(valid));
    return fact_recall(online, kind, name);
}

const char *fact_target_text(OnlineDdl *online, const TableName *name, GError **error)
{
    const char *known = fact_recall(online, "target of ", name);
    if (known)
        return known;
    g_auto(TableName) routed = {0};
    g_autofree char *text = NULL;
    return rules_route(online->sync->scope.rules, name, &routed, error) &&
                   definition_find_text(online->sync->db, &routed, &text, error)
               ? fact_note(online, "target of ", name, text)
               : NULL;
}

bool fact_is_merged(OnlineDdl *online, const TableName *name, bool *merged, GError **error)
{
    const char *known = fact_recall(online, "merged ", name);
    *merged = known && *known;
    SyncContext *sync = online->sync;
    g_auto(TableName) routed = {0};
    if (known || !sync->sharding)
        return true;
    if (!sync->options->merge_hooks->is_shard(sync->sharding, name, merged, error) ||
        !rules_route(sync->scope.rules, name, &routed, error) ||
        (!*merged && !sync_is_merged(sync, &routed, merged, error)))
        return false;
    fact_note(online, "merged ", name, *merged ? "yes" : "");
    return true;
}
