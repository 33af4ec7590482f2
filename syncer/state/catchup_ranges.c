#include "syncer/state/catchup_ranges.h"

#include "lib/base/error.h"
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

struct Pass {
    Principal principal;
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

Pass *pass_new(const Principal *principal, const BinlogPoint *start)
{
    Pass *pass = g_new0(Pass, 1);
    pass->principal = *principal;
    binlog_point_copy(&pass->start, start);
    pass->spans = g_array_new(false, true, sizeof(Span));
    g_array_set_clear_func(pass->spans, span_clear);
    pass->current = g_hash_table_new(table_name_hash, table_name_equal);
    return pass;
}

void pass_add(Pass *pass, const TrackedRecord *table, const BinlogPoint *opened,
              const BinlogPoint *closed, bool held)
{
    Span span = {.held = held,
                 .record = {.text = g_strdup(table->text), .unconfirmed = table->unconfirmed}};
    table_name_set(&span.record.name, table->name.schema, table->name.table);
    binlog_point_copy(&span.opened, opened);
    binlog_point_copy(&span.closed, closed);
    pass->closed += closed->pos.file[0] != '\0';
    g_array_append_val(pass->spans, span);
}

void pass_free(Pass *pass)
{
    if (!pass)
        return;
    g_hash_table_unref(pass->current);
    g_array_unref(pass->spans);
    binlog_point_clear(&pass->start);
    g_free(pass);
}

const Principal *pass_principal(const Pass *pass)
{
    return &pass->principal;
}

const BinlogPoint *pass_start(const Pass *pass)
{
    return &pass->start;
}

static bool admit(void *data, const TableName *name, Admission *admission,
                  G_GNUC_UNUSED GError **error)
{
    const Pass *pass = data;
    *admission = g_hash_table_contains(pass->current, name) ? ADMIT_ALL : ADMIT_NONE;
    return true;
}

Gate pass_gate(Pass *pass)
{
    return (Gate){.admit_table = admit, .data = pass};
}

/* Before its first transaction, a source is at the start of any server's history. */
static bool is_past_hold(const BinlogPoint *point, const Span *span)
{
    const BinlogPoint *opened = &span->opened;
    return point_reached(point, opened) || (opened->gtids && gtid_set_is_empty(opened->gtids) &&
                                            !g_str_equal(point->server_uuid, opened->server_uuid));
}

bool pass_has_hold_at(Pass *pass, const BinlogPoint *point)
{
    for (; pass->next_held < pass->spans->len; pass->next_held++) {
        const Span *span = &g_array_index(pass->spans, Span, pass->next_held);
        if (span->held && span->state == SPAN_AHEAD)
            return is_past_hold(point, span);
    }
    return false;
}

bool pass_move(Pass *pass, const BinlogPoint *from, const BinlogPoint *point,
               SchemaTracker *tracker)
{
    bool changed = false;
    for (guint i = 0; i < pass->spans->len; i++) {
        Span *span = &g_array_index(pass->spans, Span, i);
        if (span->state == SPAN_AHEAD &&
            (span->held ? is_past_hold(from, span) : point_reached(point, &span->opened))) {
            span->state = SPAN_CURRENT;
            g_hash_table_replace(pass->current, &span->record.name, span);
            if (tracker)
                schema_tracker_restore(tracker, &span->record);
            changed = true;
        }
        if (span->state == SPAN_CURRENT && point_reached(point, &span->closed)) {
            span->state = SPAN_LEFT;
            if (g_hash_table_lookup(pass->current, &span->record.name) == span)
                g_hash_table_remove(pass->current, &span->record.name);
            pass->left++;
            changed = true;
        }
    }
    return changed;
}

void pass_place(Pass *pass, const BinlogPoint *point, SchemaTracker *tracker)
{
    g_hash_table_remove_all(pass->current);
    pass->left = pass->next_held = 0;
    for (guint i = 0; i < pass->spans->len; i++)
        g_array_index(pass->spans, Span, i).state = SPAN_AHEAD;
    pass_move(pass, point, point, tracker);
}

bool pass_has_left_closed(const Pass *pass)
{
    return pass->left == pass->closed;
}

bool pass_is_over(const Pass *pass)
{
    return pass->left == pass->spans->len;
}
