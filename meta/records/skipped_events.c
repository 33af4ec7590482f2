#include "meta/records/skipped_events.h"

#include "lib/binlog/rows.h"
#include "meta/schema/meta_internal.h"
#include "stream/events/query.h"

enum {
    MAX_EVENTS = 64, /* of one transaction */
    MAX_EVENT_BYTES = 64 * 1024,
    MAX_TRANSACTIONS = 200,
};

static bool changes_rows(const Event *event)
{
    g_auto(Query) query = {0};
    if (event->type != EVENT_QUERY)
        return event->type == EVENT_TABLE_MAP || event_is_rows(event);
    return query_decode(event, false, false, &query, NULL) && query.statement &&
           (statement_kind(query.statement) == STATEMENT_DML ||
            statement_kind(query.statement) == STATEMENT_TRUNCATE_TABLE);
}

void skipped_events_keep(const Meta *meta, const BinlogPos *position, const Event *event,
                         uint64_t *kept, MetaWrites *writes)
{
    if (*kept >= MAX_EVENTS || event->raw.size > MAX_EVENT_BYTES || !changes_rows(event))
        return;
    g_autofree char *place = binlog_pos_format(position);
    if (*kept == 0)
        kept_delete(meta, KEPT(KEPT_SKIPPED, .id = place), writes);
    kept_add_event(meta, KEPT(KEPT_SKIPPED, .id = place), ++*kept, event, writes);
}

typedef struct {
    SkippedEventVisitor visit;
    void *data;
    const char *position;
} SkippedEventRead;

static bool pass_on(void *data, const Event *event, GError **error)
{
    const SkippedEventRead *reading = data;
    return reading->visit(reading->data, reading->position, event, error);
}

bool skipped_events_read(const Meta *meta, Db *db, SkippedEventVisitor visit, void *data,
                         GError **error)
{
    g_autofree char *prefix = kept_label(KEPT(KEPT_SKIPPED));
    g_autoptr(DbResult) labels = db_query(
        db, error,
        "SELECT label FROM (SELECT label FROM %s WHERE %s AND label LIKE '%s%%' AND number=1 "
        "ORDER BY label DESC LIMIT %u) AS latest ORDER BY label",
        meta->kept_event, meta->scope, prefix, (uint64_t)MAX_TRANSACTIONS);
    while (labels && db_result_next(labels)) {
        const char *label = db_result_text(labels, 0);
        SkippedEventRead reading = {visit, data, label + strlen(prefix)};
        if (!kept_read_events(meta, db, KEPT(KEPT_SKIPPED, .id = reading.position), pass_on,
                              &reading, error))
            return false;
    }
    return labels != NULL;
}
