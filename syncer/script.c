#include "syncer/script.h"

#include "lib/base/error.h"
#include "syncer/fenced_write.h"

enum {
    STATEMENT_BYTES = 128 * 1024,
    PACKET_BYTES = 1024 * 1024, /* each costs a round trip */
    /* The replies wait unread while the packet runs, and must not fill the socket. */
    PACKET_STATEMENTS = 500,
    SHOWN_BYTES = 2000,
};

typedef struct {
    size_t start;
    size_t end;
    uint64_t rows;
    const Change *change;
    bool is_fence;
} Entry;

void script_init(Script *script, Db *db)
{
    *script = (Script){.db = db,
                       .sql = g_string_new(NULL),
                       .statements = g_array_new(false, false, sizeof(Entry))};
}

void script_clear(Script *script)
{
    g_string_free(script->sql, true);
    g_array_unref(script->statements);
    g_free(script->failed_sql);
}

GString *script_open(Script *script)
{
    if (script->sql->len > 0)
        g_string_append(script->sql, "\n;"); /* a user's statement may end in a comment */
    script->start = script->sql->len;
    return script->sql;
}

bool script_statement_is_full(const Script *script)
{
    return script->sql->len - script->start >= STATEMENT_BYTES;
}

bool script_close(Script *script, uint64_t rows, const Change *change, GError **error)
{
    Entry entry = {script->start, script->sql->len, rows, change, false};
    g_array_append_val(script->statements, entry);
    return (script->sql->len < PACKET_BYTES && script->statements->len < PACKET_STATEMENTS) ||
           script_flush(script, error);
}

bool script_add(Script *script, const char *sql, const Change *change, GError **error)
{
    g_string_append(script_open(script), sql);
    return script_close(script, ANY_ROWS, change, error);
}

void script_close_fence(Script *script)
{
    Entry entry = {script->start, script->sql->len, 1, NULL, true};
    g_array_append_val(script->statements, entry);
}

static void blame(Script *script, const Entry *entry)
{
    size_t size = entry->end - entry->start;
    g_autofree char *shown =
        g_utf8_make_valid(script->sql->str + entry->start, (gssize)MIN(size, SHOWN_BYTES));
    script->failed_change = entry->change;
    script->failed_sql = g_strconcat(shown, size > SHOWN_BYTES ? "..." : "", NULL);
}

static bool send_packet(Script *script, const Entry *entries, guint count, GError **error)
{
    g_autoptr(GArray) affected = g_array_sized_new(false, false, sizeof(uint64_t), count);
    g_autoptr(GError) cause = NULL;
    db_run(script->db,
           slice_of(script->sql->str + entries[0].start, entries[count - 1].end - entries[0].start),
           affected, &cause);

    /* A wrong count comes first: it may be why a later statement failed. */
    for (guint i = 0; i < MIN(affected->len, count); i++) {
        const Entry *entry = &entries[i];
        if (entry->rows == ANY_ROWS || entry->rows == g_array_index(affected, uint64_t, i))
            continue;
        if (entry->is_fence)
            return fence_lost(error);
        blame(script, entry);
        return error_set(error, ERROR_TARGET_DRIFT, "the row is missing from the target");
    }
    if (cause) {
        blame(script, &entries[MIN(affected->len, count - 1)]);
        return error_move(error, &cause);
    }
    return true;
}

bool script_flush(Script *script, GError **error)
{
    const Entry *entries = (const Entry *)script->statements->data;
    guint count = script->statements->len;
    /* A statement that needs most of the target's largest packet goes alone. */
    uint64_t room = db_server(script->db)->max_allowed_packet / 2;
    for (guint first = 0, next = 1; first < count; first = next++) {
        while (next < count && entries[next].end - entries[first].start <= room)
            next++;
        if (!send_packet(script, entries + first, next - first, error))
            return false;
    }
    g_string_truncate(script->sql, 0);
    g_array_set_size(script->statements, 0);
    return true;
}
