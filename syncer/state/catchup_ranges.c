#include "syncer/state/catchup_ranges.h"

#include "stream/events/point.h"

typedef enum {
    SPAN_AHEAD,
    SPAN_CURRENT,
    SPAN_LEFT,
} SpanState;

typedef struct {
    SpanState state;
    bool held;
    TrackedRecord record;
    BinlogPoint opened;
    BinlogPoint closed; /* zeroed while it is open */
} Span;

struct CatchupRanges {
    ParentSession parent;
    BinlogPoint start;
    GArray *spans;       /* Span, in source order */
    GHashTable *current; /* TableName to Span; both borrowed */
    guint closed;
    guint left;
    guint next_held; /* no held span before it is ahead */
};

static void span_clear(void *data)
{
    Span *span = data;
    table_name_clear(&span->record.name);
    g_free(span->record.text);
    binlog_point_clear(&span->opened);
    binlog_point_clear(&span->closed);
}

CatchupRanges *catchup_ranges_new(const ParentSession *parent, const BinlogPoint *start)
{
    CatchupRanges *ranges = g_new0(CatchupRanges, 1);
    ranges->parent = *parent;
    binlog_point_copy(&ranges->start, start);
    ranges->spans = g_array_new(false, true, sizeof(Span));
    g_array_set_clear_func(ranges->spans, span_clear);
    ranges->current = table_name_index_new();
    return ranges;
}

void catchup_ranges_add(CatchupRanges *ranges, const TrackedRecord *table,
                        const BinlogPoint *opened, const BinlogPoint *closed, bool held)
{
    Span span = {.held = held,
                 .record = {.text = g_strdup(table->text), .unconfirmed = table->unconfirmed}};
    table_name_set(&span.record.name, table->name.schema, table->name.table);
    binlog_point_copy(&span.opened, opened);
    binlog_point_copy(&span.closed, closed);
    ranges->closed += closed->pos.file[0] != '\0';
    g_array_append_val(ranges->spans, span);
}

void catchup_ranges_free(CatchupRanges *ranges)
{
    if (!ranges)
        return;
    g_hash_table_unref(ranges->current);
    g_array_unref(ranges->spans);
    binlog_point_clear(&ranges->start);
    g_free(ranges);
}

const ParentSession *catchup_ranges_parent(const CatchupRanges *ranges)
{
    return &ranges->parent;
}

const BinlogPoint *catchup_ranges_start(const CatchupRanges *ranges)
{
    return &ranges->start;
}

static bool admit(void *data, const TableName *name, Admission *admission,
                  G_GNUC_UNUSED GError **error)
{
    const CatchupRanges *ranges = data;
    *admission = g_hash_table_contains(ranges->current, name) ? ADMIT_ALL : ADMIT_NONE;
    return true;
}

Gate catchup_ranges_gate(CatchupRanges *ranges)
{
    return (Gate){.admit_table = admit, .data = ranges};
}

/* Before its first transaction, a source is at the start of any server's history. */
static bool is_past_hold(const BinlogPoint *point, const Span *span)
{
    const BinlogPoint *opened = &span->opened;
    return point_reached(point, opened) || (opened->gtids && gtid_set_is_empty(opened->gtids) &&
                                            !g_str_equal(point->server_uuid, opened->server_uuid));
}

bool catchup_ranges_hold_at(CatchupRanges *ranges, const BinlogPoint *point)
{
    for (; ranges->next_held < ranges->spans->len; ranges->next_held++) {
        const Span *span = &g_array_index(ranges->spans, Span, ranges->next_held);
        if (span->held && span->state == SPAN_AHEAD)
            return is_past_hold(point, span);
    }
    return false;
}

bool catchup_ranges_move(CatchupRanges *ranges, const BinlogPoint *from, const BinlogPoint *point,
                         SchemaTracker *tracker)
{
    bool changed = false;
    FOR_EACH_ELEMENT (Span, span, ranges->spans) {
        if (span->state == SPAN_AHEAD &&
            (span->held ? is_past_hold(from, span) : point_reached(point, &span->opened))) {
            span->state = SPAN_CURRENT;
            g_hash_table_replace(ranges->current, &span->record.name, span);
            if (tracker)
                schema_tracker_restore(tracker, &span->record);
            changed = true;
        }
        if (span->state == SPAN_CURRENT && point_reached(point, &span->closed)) {
            span->state = SPAN_LEFT;
            if (g_hash_table_lookup(ranges->current, &span->record.name) == span)
                g_hash_table_remove(ranges->current, &span->record.name);
            ranges->left++;
            changed = true;
        }
    }
    return changed;
}

void catchup_ranges_place(CatchupRanges *ranges, const BinlogPoint *point, SchemaTracker *tracker)
{
    g_hash_table_remove_all(ranges->current);
    ranges->left = ranges->next_held = 0;
    FOR_EACH_ELEMENT (Span, span, ranges->spans)
        span->state = SPAN_AHEAD;
    catchup_ranges_move(ranges, point, point, tracker);
}

bool catchup_ranges_left_closed(const CatchupRanges *ranges)
{
    return ranges->left == ranges->closed;
}

bool catchup_ranges_are_over(const CatchupRanges *ranges)
{
    return ranges->left == ranges->spans->len;
}
