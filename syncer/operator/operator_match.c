#include "syncer/operator/operator_match.h"

void operators_note_server(const GPtrArray *operators, const char *server_uuid)
{
    FOR_EACH (Operator, op, operators) {
        if (!op->position && !op->matched.file[0])
            g_strlcpy(op->server_uuid, server_uuid, sizeof op->server_uuid);
        op->elsewhere = op->server_uuid[0] && !g_str_equal(op->server_uuid, server_uuid);
    }
}

/* For a part of a file of op's server, if it has one. */
static bool is_in_range(const Operator *op, const BinlogPos *start, uint64_t end_offset)
{
    const BinlogPos *pos = op->position ? &op->pos : &op->matched;
    uint64_t inner = op->position && op->anchor == ANCHOR_START ? pos->offset + 1 : pos->offset;
    return strcmp(pos->file, start->file) == 0 &&
           (op->server_uuid[0] || pos->suffix == 0 || pos->suffix == start->suffix) &&
           inner > start->offset && inner <= end_offset;
}

bool operator_is_between(const Operator *op, const BinlogPoint *start, uint64_t end_offset)
{
    return (!op->server_uuid[0] || g_str_equal(op->server_uuid, start->server_uuid)) &&
           is_in_range(op, &start->pos, end_offset);
}

bool operator_is_within(const Operator *op, const Transaction *transaction)
{
    return !op->elsewhere && is_in_range(op, &transaction->start, transaction->end_offset);
}

bool operators_touch(const GPtrArray *operators, const Transaction *transaction)
{
    for (guint i = 0; i < operators->len; i++)
        if (operator_is_within(g_ptr_array_index(operators, i), transaction))
            return true;
    return false;
}

static bool names_event(const Operator *op, const PlacedEvent *event)
{
    if (!op->position)
        return op->matched.offset == event->end_offset;
    switch (op->anchor) {
    case ANCHOR_END:
        return op->pos.offset == event->end_offset;
    case ANCHOR_START:
        /* Today's DM gives a statement the start of its GTID event. */
        if (op->matched.file[0])
            return op->matched.offset == event->end_offset;
        return op->pos.offset == event->start_offset ||
               (event->event.type == EVENT_QUERY && op->pos.offset < event->start_offset);
    case ANCHOR_TRANSACTION:
        break;
    }
    return true;
}

static int rank_of(const Operator *op)
{
    if (!op->position)
        return 0;
    return op->anchor == ANCHOR_TRANSACTION ? 2 : 1;
}

Operator *operators_find_at(const GPtrArray *operators, const Transaction *transaction,
                            const PlacedEvent *event, unsigned inner)
{
    Operator *best = NULL;
    FOR_EACH (Operator, op, operators)
        if (op->action != OPERATOR_INJECT && operator_is_within(op, transaction) &&
            names_event(op, event) && (!op->inner || op->inner == inner) &&
            (!best || rank_of(op) >= rank_of(best)))
            best = op;
    return best;
}

bool operators_find_by_text(const GPtrArray *operators, const GPtrArray *texts, Operator **found,
                            GError **error)
{
    *found = NULL;
    for (guint i = 0; i < operators->len && !*found; i++) {
        Operator *op = g_ptr_array_index(operators, i);
        bool matched = false;
        if (!op->matched.file[0] && !operator_matches_texts(op, texts, &matched, error)) {
            *found = op;
            return false;
        }
        *found = matched ? op : NULL;
    }
    return true;
}

Operator *operators_find_injection(const GPtrArray *operators, const Transaction *transaction)
{
    FOR_EACH (Operator, op, operators)
        if (op->action == OPERATOR_INJECT &&
            (transaction ? op->position && operator_is_within(op, transaction) : !op->position))
            return op;
    return NULL;
}
