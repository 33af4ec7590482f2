#include "checker/binlog/key_history.h"

/* One key in one part of a table that has a key. */
typedef struct KeyTrace KeyTrace;
struct KeyTrace {
    const TablePart *part;
    const Row *read;  /* NULL if the part has no such row, as for the next */
    const Row *first; /* the row before the first change */
    bool whole;
    /* What was read is one of the states that the changes went through. Otherwise the row changed
     * unlogged, or its images do not read as the server's values do. */
    bool confirmed;
    KeyTrace *next;
};

/* One row of a keyless table. */
typedef struct {
    const Row *sample;
    int64_t gained;
    uint64_t last_transaction; /* of the present source */
    bool ambiguous;
    bool computed;
} KeylessRow;

struct KeyHistory {
    const CheckTable *table;
    const KeyIndex *keys;
    const RowList *read;
    Arena *arena;
    bool lost;
    bool early;        /* a read may be older than the first change */
    KeyTrace **traces; /* by key; NULL for a keyless table, which has the next */
    KeylessRow *tallies;
};

KeyHistory *key_history_new(const CheckTable *table, const KeyIndex *keys, const RowList *read,
                            Arena *arena)
{
    KeyHistory *history = arena_array(arena, KeyHistory, 1);
    *history = (KeyHistory){.table = table, .keys = keys, .read = read, .arena = arena};
    if (check_table_is_keyless(table))
        history->tallies = arena_array(arena, KeylessRow, key_index_count(keys));
    else
        history->traces = arena_array(arena, KeyTrace *, key_index_count(keys));
    return history;
}

static KeyTrace *find_trace(const KeyHistory *history, unsigned number, const TablePart *part)
{
    KeyTrace *trace = history->traces[number];
    while (trace && trace->part != part)
        trace = trace->next;
    return trace;
}

/* That a row is gone does not show that its images were read rightly. */
static bool confirms(const KeyTrace *trace, Image image)
{
    const Row *read = trace->read;
    return image.row ? image.whole && read && read->hash == image.row->hash
                     : !read && !trace->first;
}

/* One key goes from one state to another. An image with no row stands for its absence. */
static void trace_step(KeyHistory *history, const TablePart *part, Image before, Image after)
{
    int number = key_index_find(history->keys, (before.row ? before : after).row->key);
    if (number < 0)
        return;
    KeyTrace *trace = find_trace(history, (unsigned)number, part);
    if (!trace) {
        trace = arena_array(history->arena, KeyTrace, 1);
        *trace = (KeyTrace){.part = part,
                            .read = history->read[number].first,
                            .first = before.whole ? row_copy(before.row, history->arena) : NULL,
                            .whole = !before.row || before.whole,
                            .next = history->traces[number]};
        while (trace->read && trace->read->part != part)
            trace->read = trace->read->next;
        history->traces[number] = trace;
    }
    trace->confirmed |= confirms(trace, before) || confirms(trace, after);
}

static void tally_step(KeyHistory *history, const Row *row, int gain, uint64_t transaction)
{
    int number = row ? key_index_find(history->keys, row->key) : -1;
    if (number < 0)
        return;
    KeylessRow *tally = &history->tallies[number];
    if (!tally->sample)
        tally->sample = row_copy(row, history->arena);
    tally->gained += gain;
    tally->last_transaction = transaction;
    tally->computed |= row->part->computed;
}

void key_history_add(KeyHistory *history, const RowChange *change, uint64_t transaction)
{
    const Row *before = change->before.row;
    const Row *after = change->after.row;
    history->lost |= change->lost;
    if (history->tallies) {
        tally_step(history, before, -1, transaction);
        tally_step(history, after, 1, transaction);
    } else if (before && after && slice_equal(before->key, after->key)) {
        trace_step(history, change->part, change->before, change->after);
    } else {
        if (before)
            trace_step(history, change->part, change->before, (Image){0});
        if (after)
            trace_step(history, change->part, (Image){0}, change->after);
    }
}

void key_history_end_source(KeyHistory *history, int64_t seen)
{
    history->early |= seen < 0;
    for (unsigned i = 0; history->tallies && i < key_index_count(history->keys); i++) {
        KeylessRow *tally = &history->tallies[i];
        tally->ambiguous |= (int64_t)tally->last_transaction > seen;
        tally->last_transaction = 0;
    }
}

static PastKind undo_tally(const KeyHistory *history, unsigned number, RowList *rows)
{
    const KeylessRow *tally = &history->tallies[number];
    if (tally->ambiguous)
        return PAST_AMBIGUOUS;
    if (!tally->sample)
        return PAST_UNTOUCHED;
    int64_t count = (int64_t)rows->mark.count - tally->gained;
    if (count < 0)
        return PAST_LIKELY;
    if (!rows->first)
        rows->first = row_copy(tally->sample, history->arena);
    rows->mark = (RowsMark){(uint64_t)count, (uint64_t)count * tally->sample->hash};
    if (count == 0)
        rows->first = NULL;
    return tally->computed ? PAST_LIKELY : PAST_EXACT;
}

/* An image does not list a document's hidden types, which its repair needs. */
static void borrow_json_types(const CheckTable *table, const KeyTrace *trace)
{
    for (unsigned i = table->compared_count; trace->read && i < table->column_count; i++) {
        unsigned subject = table->columns[i].subject;
        if (table->columns[i].role == ROLE_JSON_TYPES &&
            slice_equal(trace->first->values[subject], trace->read->values[subject]))
            trace->first->values[i] = trace->read->values[i];
    }
}

static PastKind undo_traces(const KeyHistory *history, unsigned number, RowList *rows)
{
    if (!history->traces[number])
        return history->early ? PAST_AMBIGUOUS : PAST_UNTOUCHED;
    PastKind kind = PAST_EXACT;
    *rows = (RowList){0};
    for (const Row *row = history->read[number].first; row; row = row->next)
        if (!find_trace(history, number, row->part))
            row_list_add(rows, row, history->arena);
    for (const KeyTrace *trace = history->traces[number]; trace; trace = trace->next) {
        const Row *row = trace->whole ? trace->first : trace->read;
        if (trace->first)
            borrow_json_types(history->table, trace);
        if (row)
            row_list_add(rows, row, history->arena);
        if (!trace->whole || !trace->confirmed || trace->part->computed)
            kind = PAST_LIKELY;
    }
    return history->early ? PAST_AMBIGUOUS : kind;
}

PastKind key_history_past(const KeyHistory *history, unsigned number, RowList *rows)
{
    *rows = history->read[number];
    PastKind kind = (history->tallies ? undo_tally : undo_traces)(history, number, rows);
    return history->lost && kind != PAST_AMBIGUOUS ? PAST_LIKELY : kind;
}
