#include "syncer/session/operator_effect.h"

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "meta/records/skipped_events.h"
#include "syncer/operator/operator_match.h"
#include "syncer/route/row_count.h"
#include "syncer/session/xa.h"
#include "target/row/duplicate_key.h"

/* One more reading of the transaction, which numbers its events as the session does. */
typedef struct {
    Session *session;
    /* The events to count: those that op has matched, or else those at the place. */
    const Operator *op;
    uint64_t end_offset; /* 0 for all */
    unsigned inner;      /* 0 for all that end there */
    uint64_t *kept;      /* if not NULL, the events are also kept on the target, and counted here */

    RowCount *rows;
    unsigned ordinal;
    uint64_t xa_commit_end;
} EventNumbering;

static bool is_counted(const EventNumbering *count, const PlacedEvent *placed, unsigned inner)
{
    const Session *session = count->session;
    if (count->op)
        return operators_find_at(session->sync.operators, session->reading.source, placed, inner) ==
               count->op;
    return !count->end_offset ||
           (count->end_offset == placed->end_offset && (!count->inner || count->inner == inner));
}

static void keep_event(const EventNumbering *count, const Event *event)
{
    Session *session = count->session;
    g_autoptr(MetaWrites) writes = meta_writes_new();
    skipped_events_keep(session->syncer->meta, &session->reading.source->start, event, count->kept,
                        writes);
    session_add_writes(session, writes);
}

static bool count_event(EventNumbering *count, const PlacedEvent *placed, GError **error);

static bool count_prepared_event(void *data, const Event *event, GError **error)
{
    EventNumbering *count = data;
    uint64_t end = count->xa_commit_end;
    return count_event(count, &(PlacedEvent){*event, end, end, .inner = true}, error);
}

static bool count_query(EventNumbering *count, const PlacedEvent *placed, bool counted,
                        GError **error)
{
    g_auto(Query) query = {0};
    if (!query_decode(&placed->event, false, false, &query, error))
        return false;
    StatementKind kind = query.statement ? statement_kind(query.statement) : STATEMENT_UNKNOWN;
    bool hides_rows = kind == STATEMENT_DML || kind == STATEMENT_UNKNOWN ||
                      (kind == STATEMENT_CREATE_TABLE && statement_has_select(query.statement));
    if (kind == STATEMENT_XA_COMMIT) {
        g_autoptr(GError) cause = NULL;
        count->xa_commit_end = placed->end_offset;
        hides_rows = !session_read_prepared_xa(count->session, statement_subject(query.statement),
                                               count_prepared_event, count, &cause);
        if (hides_rows && !error_is(cause, ERROR_NOT_FOUND))
            return error_move(error, &cause);
    }
    if (counted && hides_rows)
        row_count_add_unknown(count->rows);
    return true;
}

static bool count_event(EventNumbering *count, const PlacedEvent *placed, GError **error)
{
    const Event *event = &placed->event;
    count->ordinal++;
    /* Which table map a counted event needs is not known until it comes. */
    bool is_map = event->type == EVENT_TABLE_MAP;
    bool counted = is_map || is_counted(count, placed, placed->inner ? count->ordinal : 0);
    if (counted && count->kept)
        keep_event(count, event);
    if (event->type == EVENT_QUERY)
        return count_query(count, placed, counted, error);
    if (counted && (is_map || event_is_rows(event)))
        row_count_add(count->rows, event);
    else if (counted)
        row_count_add_unknown(count->rows);
    return true;
}

/* Sets *text as row_count_format gives it. */
static bool count_rows(EventNumbering count, char **text, GError **error)
{
    TransactionReader *reader = count.session->reader;
    g_autoptr(RowCount) rows = row_count_new(&count.session->sync.scope);
    count.rows = rows;
    transaction_reader_rewind(reader);
    for (const PlacedEvent *placed = NULL;;) {
        if (!transaction_reader_next(reader, &placed, error) ||
            (placed && !count_event(&count, placed, error)))
            return false;
        if (!placed)
            break;
    }
    *text = row_count_format(rows);
    return true;
}

char *operator_effect_of_skip(Session *session, uint64_t end_offset, unsigned inner)
{
    char *text = NULL;
    return count_rows(
               (EventNumbering){.session = session, .end_offset = end_offset, .inner = inner},
               &text, NULL)
               ? text
               : g_strdup("an unknown number of rows");
}

bool operator_effect_record_rows(Session *session, GError **error)
{
    const Transaction *transaction = session->reading.source;
    uint64_t kept = 0;
    FOR_EACH (const Operator, op, session->sync.operators) {
        if (!op->matched.file[0] || op->action == OPERATOR_INJECT ||
            !operator_is_within(op, transaction))
            continue;
        EventNumbering count = {session, op, .kept = transaction->prepared_xid[0] ? NULL : &kept};
        g_autofree char *rows = NULL;
        if (!count_rows(count, &rows, error))
            return false;
        if (!rows)
            continue;
        g_autofree char *position = binlog_pos_format(&op->matched);
        g_autofree char *task = shell_word(session->syncer->options.task->name);
        sync_status_warn(
            session->syncer->status,
            "an operator %s the changes to %s at %s, so the target may differ from the "
            "source: `check-data %s --repair` makes it equal",
            op->action == OPERATOR_SKIP ? "skipped" : "replaced", rows, position, task);
    }
    return true;
}

void operator_effect_record_ddl(const Session *session, const Statement *statement)
{
    g_autofree char *name = table_name_format(&statement_part(statement, 0)->table);
    g_autofree char *position = binlog_pos_format(&session->reading.event_end);
    sync_status_warn(
        session->syncer->status,
        "an operator skipped the DDL on %s at %s, so the target may differ from the source", name,
        position);
}

const char *operator_effect_of_overwrite(const Session *session, const Change *change)
{
    const Binding *binding = change->binding;
    if (!binding->has_identity)
        return "leave a row too many, as the table has no key to find it by";
    if (!change->after)
        return NULL;
    if (change->before && change->partial)
        return "leave a row missing, as the binlog has only some of its columns";
    if (session->syncer->options.task->instances->len > 1 ||
        rules_merge_into(session->sync.scope.rules, &binding->target->name))
        return "replace a row that has the same key but came from another shard";
    if (!duplicate_key_means_same_row(binding))
        return "delete another row that has an equal value in a unique key of the target";
    return NULL;
}

void operator_effect_record_overwrite(const Session *session)
{
    const GArray *changes = session->pipeline->filling->changes;
    g_autofree char *position = binlog_pos_format(&session->reading.source->start);
    g_autofree char *task = shell_word(session->syncer->options.task->name);
    g_autoptr(GHashTable) warned = g_hash_table_new(NULL, NULL);
    FOR_EACH_ELEMENT (const Change, change, changes) {
        if (!change->binding || g_hash_table_contains(warned, change->binding))
            continue;
        const char *effect = operator_effect_of_overwrite(session, change);
        if (!effect)
            continue;
        g_hash_table_add(warned, (gpointer)change->binding);
        sync_status_warn(
            session->syncer->status,
            "the transaction at %s overwrote rows of %s, which may %s: `check-data %s` "
            "shows whether the target differs",
            position, change->binding->target->quoted_name, effect, task);
    }
}
