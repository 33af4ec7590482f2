#include "stream/events/transaction_reader.h"

#include "lib/base/error.h"
#include "lib/binlog/boundary.h"
#include "lib/binlog/inflate.h"
#include "lib/sql/lex/lexer.h"
#include "stream/events/query.h"

/* Events by their number within the transaction, from first up to but not including last. */
typedef struct {
    uint64_t first;
    uint64_t last;
} EventRange;

struct TransactionReader {
    RelayReader *relay;
    Inflater *inflater;
    bool inflating;
    bool open;
    Transaction transaction;
    uint32_t committed; /* the time that its GTID event gives, or 0 */
    PlacedEvent current;
    uint64_t number;        /* of current */
    GHashTable *savepoints; /* folded name to event number */
    GArray *undone;         /* EventRange, in order and apart */
    guint next_undone;
};

TransactionReader *transaction_reader_new(RelayReader *relay)
{
    TransactionReader *reader = g_new0(TransactionReader, 1);
    reader->relay = relay;
    reader->inflater = inflater_new();
    reader->savepoints = string_map_new(NULL);
    reader->undone = ARRAY_OF(EventRange);
    return reader;
}

void transaction_reader_free(TransactionReader *reader)
{
    if (!reader)
        return;
    inflater_free(reader->inflater);
    g_hash_table_unref(reader->savepoints);
    g_array_unref(reader->undone);
    g_free(reader);
}

static bool read_stored(TransactionReader *reader, bool *found, GError **error)
{
    PlacedEvent *current = &reader->current;
    if (!relay_reader_next(reader->relay, &current->event, found, error))
        return false;
    if (*found) {
        current->end_offset = relay_reader_position(reader->relay)->offset;
        current->start_offset = current->end_offset - current->event.raw.size;
    }
    return true;
}

static bool read_stored_inside(TransactionReader *reader, GError **error)
{
    bool found = false;
    if (!read_stored(reader, &found, error))
        return false;
    if (found && reader->current.start_offset >= reader->transaction.start.offset)
        return true;
    g_autofree char *start = binlog_pos_format(&reader->transaction.start);
    return error_set(error, ERROR_RELAY_CORRUPT, "the transaction at %s has no end", start);
}

static void undo_from(TransactionReader *reader, uint64_t first)
{
    GArray *undone = reader->undone;
    while (undone->len > 0 && g_array_index(undone, EventRange, undone->len - 1).first >= first)
        g_array_set_size(undone, undone->len - 1);
    EventRange range = {first, reader->number};
    g_array_append_val(undone, range);
}

/* Savepoint names ignore case and accents. */
static char *fold_savepoint(const char *name)
{
    g_autofree char *letters = g_utf8_normalize(name, -1, G_NORMALIZE_NFD);
    GString *folded = g_string_new(NULL);
    for (const char *c = letters ? letters : ""; *c; c = g_utf8_next_char(c))
        if (!g_unichar_ismark(g_utf8_get_char(c)))
            g_string_append_unichar(folded, g_unichar_tolower(g_utf8_get_char(c)));
    return g_string_free(folded, false);
}

/* An event's header has the time at which its statement began. */
static void note_time(TransactionReader *reader, uint32_t time)
{
    reader->transaction.timestamp = MAX(reader->transaction.timestamp, time);
}

static bool scan_query(TransactionReader *reader, GError **error)
{
    QueryEvent query;
    if (!event_decode_query(&reader->current.event, &query, error))
        return false;
    note_time(reader, reader->current.event.timestamp + query.seconds_taken);
    if (!query_starts_with(&query, "SAVEPOINT") && !query_starts_with(&query, "ROLLBACK")) {
        reader->transaction.has_query |= !query_starts_with(&query, "BEGIN") &&
                                         !query_starts_with(&query, "COMMIT") &&
                                         !query_starts_with(&query, "XA ");
        return true;
    }
    SqlContext context = {.sql_mode = query.sql_mode};
    g_autoptr(Statement) statement = statement_parse(query.sql, &context, error);
    if (!statement)
        return false;
    if (statement_kind(statement) == STATEMENT_ROLLBACK) {
        undo_from(reader, 0);
        return true;
    }
    g_autofree char *name = fold_savepoint(statement_subject(statement));
    if (statement_kind(statement) == STATEMENT_SAVEPOINT)
        g_hash_table_insert(reader->savepoints, g_steal_pointer(&name),
                            GSIZE_TO_POINTER(reader->number));
    else /* one set before the first change is not logged, which gives 0 */
        undo_from(reader, GPOINTER_TO_SIZE(g_hash_table_lookup(reader->savepoints, name)));
    return true;
}

static bool scan_plain(TransactionReader *reader, GError **error)
{
    const Event *event = &reader->current.event;
    reader->number++;
    note_time(reader, event->timestamp);
    if (event->type == EVENT_QUERY)
        return scan_query(reader, error);
    if (event_is_gtid(event)) {
        reader->committed = (uint32_t)(event_gtid_commit_time(event) / G_USEC_PER_SEC);
        return event_decode_gtid(event, &reader->transaction.gtid, error);
    }
    if (event->type != EVENT_XA_PREPARE)
        return true;
    XaPrepareEvent prepare;
    if (!event_decode_xa_prepare(event, &prepare, error))
        return false;
    if (!prepare.one_phase)
        g_strlcpy(reader->transaction.prepared_xid, prepare.xid, sizeof prepare.xid);
    return true;
}

static bool scan_stored(TransactionReader *reader, GError **error)
{
    if (!event_is_compressed(&reader->current.event))
        return scan_plain(reader, error);
    Event compressed = reader->current.event;
    if (!inflater_start(reader->inflater, &compressed, error))
        return false;
    for (bool found = true; found;)
        if (!inflater_next(reader->inflater, &reader->current.event, &found, error) ||
            (found && !scan_plain(reader, error)))
            return false;
    return true;
}

static bool scan_transaction(TransactionReader *reader, GError **error)
{
    Transaction *transaction = &reader->transaction;
    transaction->start = *relay_reader_position(reader->relay);
    transaction->start.offset = reader->current.start_offset;
    transaction->timestamp = reader->committed = 0;
    transaction->gtid.kind = GTID_NONE;
    transaction->prepared_xid[0] = '\0';
    transaction->has_query = false;
    reader->number = 0;
    g_array_set_size(reader->undone, 0);
    if (g_hash_table_size(reader->savepoints) > 0)
        g_hash_table_remove_all(reader->savepoints);

    for (Boundary boundary = {0};;) {
        if (!boundary_advance(&boundary, &reader->current.event, error) ||
            !scan_stored(reader, error))
            return false;
        if (boundary_reached(&boundary))
            break;
        if (!read_stored_inside(reader, error))
            return false;
    }
    transaction->end_offset = reader->current.end_offset;
    if (reader->committed)
        transaction->timestamp = reader->committed;
    transaction->event_count = reader->number;
    transaction->is_marker = reader->number == 1 && reader->current.event.type != EVENT_QUERY;
    return true;
}

bool transaction_reader_begin(TransactionReader *reader, const Transaction **transaction,
                              GError **error)
{
    *transaction = NULL;
    if (reader->open)
        relay_reader_seek(reader->relay, reader->transaction.end_offset);
    reader->open = reader->inflating = false;
    bool found = false;
    if (!read_stored(reader, &found, error) || (found && !scan_transaction(reader, error)))
        return false;
    if (!found)
        return true;
    transaction_reader_rewind(reader);
    *transaction = &reader->transaction;
    return true;
}

void transaction_reader_rewind(TransactionReader *reader)
{
    relay_reader_seek(reader->relay, reader->transaction.start.offset);
    reader->open = true;
    reader->inflating = false;
    reader->number = 0;
    reader->next_undone = 0;
}

static bool read_plain(TransactionReader *reader, bool *found, GError **error)
{
    for (;;) {
        if (reader->inflating) {
            if (!inflater_next(reader->inflater, &reader->current.event, found, error))
                return false;
            if (*found)
                return true;
            reader->inflating = false;
        }
        *found = relay_reader_position(reader->relay)->offset < reader->transaction.end_offset;
        if (!*found)
            return true;
        if (!read_stored_inside(reader, error))
            return false;
        if (!event_is_compressed(&reader->current.event))
            return true;
        if (!inflater_start(reader->inflater, &reader->current.event, error))
            return false;
        reader->inflating = true;
    }
}

static bool is_undone(TransactionReader *reader)
{
    for (; reader->next_undone < reader->undone->len; reader->next_undone++) {
        const EventRange *range = &g_array_index(reader->undone, EventRange, reader->next_undone);
        if (reader->number < range->last)
            return reader->number >= range->first;
    }
    return false;
}

static bool only_frames(const Event *event)
{
    QueryEvent query;
    switch (event->type) {
    case EVENT_QUERY:
        return event_decode_query(event, &query, NULL) &&
               (slice_equal(query.sql, slice_of_string("BEGIN")) ||
                slice_equal(query.sql, slice_of_string("COMMIT")));
    case EVENT_STOP:
    case EVENT_ROTATE:
    case EVENT_FORMAT_DESCRIPTION:
    case EVENT_XID:
    case EVENT_XA_PREPARE:
    case EVENT_IGNORABLE:
    case EVENT_ROWS_QUERY:
    case EVENT_PREVIOUS_GTIDS:
    case EVENT_TRANSACTION_CONTEXT:
    case EVENT_VIEW_CHANGE:
    case EVENT_MARIADB_ANNOTATE_ROWS:
    case EVENT_MARIADB_CHECKPOINT:
    case EVENT_MARIADB_GTID_LIST:
    case EVENT_MARIADB_START_ENCRYPTION:
    /* These feed the statement after them, which is where a task stops. */
    case EVENT_INTVAR:
    case EVENT_RAND:
    case EVENT_USER_VAR:
    case EVENT_BEGIN_LOAD_QUERY:
    case EVENT_APPEND_BLOCK:
    case EVENT_DELETE_FILE:
        return true;
    default:
        return event_is_gtid(event) || (event->flags & EVENT_FLAG_IGNORABLE);
    }
}

static bool may_replace(Slice statement)
{
    Lexer lexer = lexer_of(statement, &(SqlContext){.mariadb = true});
    Token first;
    return lexer_next(&lexer, &first, NULL) &&
           (token_is(first, "REPLACE") || token_is(first, "LOAD"));
}

bool transaction_reader_next(TransactionReader *reader, const PlacedEvent **event, GError **error)
{
    for (bool found = false;;) {
        if (!read_plain(reader, &found, error))
            return false;
        if (reader->number++ == 0)
            reader->current.may_replace = false;
        if (found && reader->current.event.type == EVENT_MARIADB_ANNOTATE_ROWS)
            reader->current.may_replace = may_replace(reader->current.event.body);
        if (!found || (!is_undone(reader) && !only_frames(&reader->current.event))) {
            reader->current.inner = reader->inflating;
            *event = found ? &reader->current : NULL;
            return true;
        }
    }
}

void transaction_reader_advance(const TransactionReader *reader, BinlogPoint *point)
{
    const Transaction *transaction = &reader->transaction;
    if (point->pos.suffix != transaction->start.suffix)
        g_strlcpy(point->server_uuid, relay_reader_server_uuid(reader->relay),
                  sizeof point->server_uuid);
    point->pos = transaction->start;
    point->pos.offset = transaction->end_offset;
    if (point->gtids)
        gtid_set_add(point->gtids, &transaction->gtid);
}
