#include "lib/binlog/boundary.h"

#include "lib/binlog/wire.h"

typedef enum {
    BETWEEN,
    ANNOUNCED, /* the next statement is the whole transaction, unless it opens one */
    OPEN,      /* until a commit, a rollback or an XA PREPARE */
} BoundaryState;

/* What an event means for the transaction around it. */
typedef enum {
    ROLE_NONE,
    ROLE_FILE,      /* comes only between transactions */
    ROLE_GTID,      /* announces one */
    ROLE_GTID_OPEN, /* announces and opens one */
    ROLE_CONTEXT,   /* belongs to the statement after it */
    ROLE_STATEMENT,
    ROLE_BEGIN,
    ROLE_INSIDE,
    ROLE_END,
    ROLE_XA_OUTCOME, /* stands alone, or ends an XA transaction that was never prepared */
    ROLE_PAYLOAD,    /* all of a transaction but its GTID */
    ROLE_INCIDENT,   /* takes the place of whatever the server failed to log */
} Role;

enum {
    REFUSED = -1,
};

static const int NEXT_STATE[][3] = {
    /* From BETWEEN, ANNOUNCED and OPEN. */
    [ROLE_NONE] = {BETWEEN, ANNOUNCED, OPEN},      [ROLE_FILE] = {BETWEEN, REFUSED, REFUSED},
    [ROLE_GTID] = {ANNOUNCED, REFUSED, REFUSED},   [ROLE_GTID_OPEN] = {OPEN, REFUSED, REFUSED},
    [ROLE_CONTEXT] = {ANNOUNCED, ANNOUNCED, OPEN}, [ROLE_STATEMENT] = {BETWEEN, BETWEEN, OPEN},
    [ROLE_BEGIN] = {OPEN, OPEN, REFUSED},          [ROLE_INSIDE] = {REFUSED, ANNOUNCED, OPEN},
    [ROLE_END] = {REFUSED, BETWEEN, BETWEEN},      [ROLE_XA_OUTCOME] = {BETWEEN, BETWEEN, BETWEEN},
    [ROLE_PAYLOAD] = {REFUSED, BETWEEN, REFUSED},  [ROLE_INCIDENT] = {BETWEEN, BETWEEN, BETWEEN},
};

static bool starts_with(Slice sql, const char *prefix)
{
    size_t size = strlen(prefix);
    return sql.size >= size && memcmp(sql.data, prefix, size) == 0;
}

/* The server writes these statements itself, so their spelling is fixed. A BEGIN also comes
 * before CREATE TABLE .. START TRANSACTION. */
static Role role_of_query(Slice sql)
{
    if (slice_equal(sql, slice_of_string("BEGIN")) || starts_with(sql, "XA START "))
        return ROLE_BEGIN;
    if (slice_equal(sql, slice_of_string("COMMIT")) ||
        slice_equal(sql, slice_of_string("ROLLBACK")))
        return ROLE_END;
    if (starts_with(sql, "XA COMMIT ") || starts_with(sql, "XA ROLLBACK "))
        return ROLE_XA_OUTCOME;
    return ROLE_STATEMENT;
}

static Role role_of_type(uint8_t type)
{
    switch (type) {
    case EVENT_FORMAT_DESCRIPTION:
    case EVENT_ROTATE:
    case EVENT_STOP:
    case EVENT_PREVIOUS_GTIDS:
    case EVENT_MARIADB_GTID_LIST:
        return ROLE_FILE;
    case EVENT_INTVAR:
    case EVENT_RAND:
    case EVENT_USER_VAR:
    case EVENT_BEGIN_LOAD_QUERY:
    case EVENT_APPEND_BLOCK:
        return ROLE_CONTEXT;
    case EVENT_EXECUTE_LOAD_QUERY:
    case EVENT_DELETE_FILE:
    case EVENT_MARIADB_QUERY_COMPRESSED: /* never a COMMIT or a ROLLBACK: they are too short */
        return ROLE_STATEMENT;
    case EVENT_TABLE_MAP:
    case EVENT_ROWS_QUERY:
    case EVENT_MARIADB_ANNOTATE_ROWS:
    case EVENT_WRITE_ROWS_V1 ... EVENT_DELETE_ROWS_V1:
    case EVENT_WRITE_ROWS ... EVENT_DELETE_ROWS:
    case EVENT_PARTIAL_UPDATE_ROWS:
    case EVENT_MARIADB_WRITE_ROWS_COMPRESSED_V1 ... EVENT_MARIADB_DELETE_ROWS_COMPRESSED:
        return ROLE_INSIDE;
    case EVENT_XID:
    case EVENT_XA_PREPARE:
        return ROLE_END;
    case EVENT_TRANSACTION_PAYLOAD:
        return ROLE_PAYLOAD;
    case EVENT_INCIDENT:
        return ROLE_INCIDENT;
    default:
        return ROLE_NONE;
    }
}

bool boundary_advance(Boundary *boundary, const Event *event, GError **error)
{
    Role role = role_of_type(event->type);
    if (event->type == EVENT_QUERY) {
        Slice sql;
        if (!event_query_sql(event, &sql, error))
            return false;
        role = role_of_query(sql);
    } else if (event_is_gtid(event)) {
        role = event_gtid_opens(event) ? ROLE_GTID_OPEN : ROLE_GTID;
    }

    int state = NEXT_STATE[role][boundary->state];
    if (state == REFUSED)
        return error_set(error, ERROR_BINLOG_CORRUPT, "unexpected %s event %s",
                         event_type_name(event->type),
                         boundary_reached(boundary) ? "outside a transaction"
                                                    : "inside an unfinished transaction");
    boundary->state = state;
    return true;
}

bool boundary_reached(const Boundary *boundary)
{
    return boundary->state == BETWEEN;
}
