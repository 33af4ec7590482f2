#include "syncer/session/row_guard.h"

#include "lib/base/error.h"
#include "lib/base/log.h"
#include "target/row/duplicate_key.h"

/* An intent's evidence when the attempt was not interrupted, but refused. */
#define REFUSED "refused"

static bool write_intent(Session *session, const IntentKey *key, const char *evidence,
                         const BinlogPoint *base, GError **error)
{
    const Meta *meta = session->syncer->meta;
    Intent intent = {.state = INTENT_STARTED, .evidence = (char *)evidence};
    g_autoptr(MetaWrites) writes = meta_writes_new();
    intent_sweep(meta, key, writes);
    intent_write(meta, key, &intent, slice_of_string(""), writes);
    return checkpoint_commit(&session->sync.checkpoint, NULL, base, writes, error);
}

/* Without rollback, rows can be safely repeated only if they have a key and full images. In a
 * merged table the intent tells a repeat from a collision with another shard's row. */
static bool guard_transaction(Session *session, const Change *change, bool can_repeat,
                              GError **error)
{
    const TargetTable *table = change->binding->target;
    OpenTransaction *reading = &session->reading;
    Batch *batch = session->pipeline->filling;
    if (!reading->guarded) {
        g_autofree char *id = transaction_id_format(&reading->id);
        g_autofree char *position = binlog_pos_format(&reading->event_end);
        IntentKey key = {id, 0, position};
        g_auto(Intent) earlier = {0};
        if (!definition_check_table(session->sync.db, table, false, error) ||
            !intent_read(session->syncer->meta, session->sync.db, &key, &earlier, error))
            return false;
        bool attempted = earlier.state == INTENT_STARTED;
        batch->attempted = attempted;
        batch->interrupted = attempted && g_strcmp0(earlier.evidence, REFUSED) != 0;
        if ((can_repeat || !attempted || session->syncer->flags.overwrite) &&
            !write_intent(session, &key, "",
                          session->pipeline->streaming ? NULL : &session->sync.read, error))
            return false;
        reading->guarded = batch->row_by_row = true;
    }
    return can_repeat || !batch->attempted || session->syncer->flags.overwrite ||
           error_set(error, ERROR_OUTCOME_UNKNOWN,
                     "an earlier attempt may have left rows in %s, which cannot roll back",
                     table->quoted_name);
}

/* The lane announces such rows itself, unless an earlier piece has opened its transaction. */
static bool announce_in_stream(Session *session, guint first, GError **error)
{
    const Change *changes = (const Change *)session->pipeline->filling->changes->data;
    const Binding *binding = changes[first].binding;
    if (binding->target->transactional || !session->pipeline->streaming ||
        (first > 0 && changes[first - 1].binding == binding))
        return true;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    intent_announce_rows(session->syncer->meta, 0, &binding->target->stored_name, writes);
    return checkpoint_commit(&session->sync.checkpoint, NULL, NULL, writes, error);
}

bool session_guard_rows(Session *session, guint first, bool in_replay, GError **error)
{
    Batch *batch = session->pipeline->filling;
    const Change *change = &g_array_index(batch->changes, Change, first);
    const TargetTable *table = change->binding->target;
    bool keeps_others = false;
    if ((batch->idempotent || !table->transactional) && !in_replay &&
        !session->syncer->flags.overwrite &&
        !sync_is_merged(&session->sync, &table->name, &keeps_others, error))
        return false;
    /* Under another collation, what looks like a repeat may be another of the source's rows. */
    keeps_others |= !table->transactional && !batch->idempotent &&
                    duplicate_key_has_other_collation(change->binding);
    bool can_repeat = change->binding->has_identity && !change->partial;
    if (!table->transactional && (keeps_others || !can_repeat) && session_is_alone(session)) {
        if (!guard_transaction(session, change, can_repeat, error))
            return false;
        keeps_others &= !batch->interrupted;
    }
    for (guint i = first; keeps_others && i < batch->changes->len; i++)
        g_array_index(batch->changes, Change, i).keeps_others = true;
    bool checks_collation = (batch->idempotent || !table->transactional) && !keeps_others &&
                            !session->syncer->flags.overwrite &&
                            duplicate_key_has_other_collation(change->binding);
    for (guint i = first; checks_collation && i < batch->changes->len; i++)
        g_array_index(batch->changes, Change, i).checks_collation = true;
    return announce_in_stream(session, first, error);
}

/* If this cannot be stored, the target is gone, and the next attempt counts as interrupted. */
static void note_refusal(Session *session)
{
    g_autofree char *id = transaction_id_format(&session->reading.id);
    g_autofree char *position = binlog_pos_format(&session->reading.event_end);
    write_intent(session, &(IntentKey){id, 0, position}, REFUSED, NULL, NULL);
}

/* A lane may hold metadata locks behind which an ALTER waits, so this takes none. */
static bool find_alteration(const Session *session, GError **alteration)
{
    g_autoptr(GList) tables = target_catalog_list(session->sync.scope.catalog);
    g_autoptr(GArray) uses = ARRAY_OF(TableUse);
    for (const GList *table = tables; table; table = table->next)
        g_array_append_val(uses, ((TableUse){.table = table->data, .frees_keys = true}));
    return !definition_check(session->sync.db, uses, false, alteration) &&
           error_is(*alteration, ERROR_TABLE_ALTERED);
}

bool session_plans_again(Session *session, const GError *cause)
{
    if (!session->pipeline)
        return false;
    const Batch *failed = session->pipeline->failed;
    if (failed && session->reading.guarded && !failed->interrupted && !error_is_transient(cause))
        note_refusal(session);
    /* An alteration that cannot be seen again stays a transient error, and is retried later. */
    g_autoptr(GError) alteration = NULL;
    if (!(error_is(cause, ERROR_TABLE_ALTERED) || error_is(cause, ERROR_SCHEMA_MISMATCH)) ||
        !find_alteration(session, &alteration))
        return false;
    log_info("task %s: %s, so its changes are planned again", session->syncer->options.task->name,
             alteration->message);
    session->syncer->narrowed = true;
    cascade_watch_forget(session->syncer->cascades);
    return true;
}
