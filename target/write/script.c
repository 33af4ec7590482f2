#include "target/write/script.h"

#include "lib/base/error.h"
#include "target/row/generated.h"
#include "target/row/literal.h"

enum {
    STATEMENT_BYTES = 128 * 1024,
    PACKET_BYTES = 1024 * 1024, /* each costs a round trip */
    /* The replies wait unread while the packet runs, and must not fill the socket. */
    PACKET_STATEMENTS = 500,
    SHOWN_BYTES = 2000,
};

#define SEPARATOR "\n;" /* a user's statement may end in a comment */

typedef struct {
    size_t start;
    size_t end;
    uint64_t rows;
    const Change *change;
    bool is_fence;
    const DefinitionQuery *query; /* NULL unless it is one */
    Write write;                  /* if it has a definition, its text ends with WARNINGS_SQL */
    const Binding *compares; /* NULL unless it compares that binding's generated column at cell */
    unsigned cell;
} ScriptStatement;

void script_init(Script *script, Db *db)
{
    *script = (Script){.db = db,
                       .sql = g_string_new(NULL),
                       .statements = ARRAY_OF(ScriptStatement),
                       .misfits = g_hash_table_new(NULL, NULL),
                       .moved_keys = g_hash_table_new(NULL, NULL),
                       .checks = POINTERS_FREED_BY(g_ptr_array_unref)};
}

void script_clear(Script *script)
{
    g_string_free(script->sql, true);
    g_array_unref(script->statements);
    g_ptr_array_unref(script->checks);
    g_hash_table_unref(script->misfits);
    g_hash_table_unref(script->moved_keys);
    g_free(script->failed_sql);
}

static GString *start_statement(Script *script)
{
    if (script->sql->len > 0)
        g_string_append(script->sql, SEPARATOR);
    script->start = script->sql->len;
    return script->sql;
}

static void end_statement(Script *script, ScriptStatement entry)
{
    entry.start = script->start;
    entry.end = script->sql->len;
    g_array_append_val(script->statements, entry);
}

static void set_zone(Script *script, int utc_offset)
{
    if (script->utc_offset == utc_offset)
        return;
    script->utc_offset = utc_offset;
    g_autofree char *sql = literal_zone_sql(utc_offset);
    g_string_append(start_statement(script), sql);
    end_statement(script, (ScriptStatement){.rows = ANY_ROWS});
}

GString *script_open(Script *script)
{
    set_zone(script, 0);
    return start_statement(script);
}

GString *script_open_for(Script *script, const Binding *binding)
{
    set_zone(script, binding->utc_offset);
    return start_statement(script);
}

bool script_statement_is_full(const Script *script)
{
    return script->sql->len - script->start >= STATEMENT_BYTES;
}

static bool flush_if_full(Script *script, GError **error)
{
    return (script->sql->len < PACKET_BYTES && script->statements->len < PACKET_STATEMENTS) ||
           script_flush(script, error);
}

bool script_close(Script *script, uint64_t rows, const Change *change, GError **error)
{
    end_statement(script, (ScriptStatement){.rows = rows, .change = change});
    return flush_if_full(script, error);
}

bool script_close_write(Script *script, const Write *write, uint64_t rows, const Change *change,
                        GError **error)
{
    g_string_append(script->sql, SEPARATOR WARNINGS_SQL);
    end_statement(script, (ScriptStatement){.rows = rows, .change = change, .write = *write});
    return flush_if_full(script, error);
}

bool script_close_comparison(Script *script, const Binding *binding, unsigned cell,
                             const Change *change, GError **error)
{
    end_statement(
        script, (ScriptStatement){.rows = 0, .change = change, .compares = binding, .cell = cell});
    return flush_if_full(script, error);
}

bool script_check_tables(Script *script, const GArray *uses, GError **error)
{
    GPtrArray *queries = definition_queries_new(uses, db_server(script->db), true);
    g_ptr_array_add(script->checks, queries);
    for (guint i = 0; i < queries->len; i++) {
        g_string_append(script_open(script), definition_query_sql(queries->pdata[i]));
        end_statement(script, (ScriptStatement){.rows = ANY_ROWS, .query = queries->pdata[i]});
        if (!flush_if_full(script, error))
            return false;
    }
    return true;
}

bool script_add(Script *script, const char *sql, const Change *change, GError **error)
{
    g_string_append(script_open(script), sql);
    return script_close(script, ANY_ROWS, change, error);
}

void script_close_fence(Script *script)
{
    end_statement(script, (ScriptStatement){.rows = 1, .is_fence = true});
}

static void note_failure(Script *script, const ScriptStatement *entry)
{
    size_t size =
        entry->end - entry->start - (entry->write.def ? strlen(SEPARATOR WARNINGS_SQL) : 0);
    g_autofree char *shown =
        g_utf8_make_valid(script->sql->str + entry->start, (gssize)MIN(size, SHOWN_BYTES));
    script->failed_change = entry->change;
    script->failed_sql = g_strconcat(shown, size > SHOWN_BYTES ? "..." : "", NULL);
}

/* replies are the entry's own: two for a write, and else one. */
static bool judge(Script *script, const ScriptStatement *entry, const DbReply *replies,
                  GError **error)
{
    if (entry->query)
        return definition_query_judge(entry->query, replies, error);
    bool counted = entry->rows == ANY_ROWS ||
                   entry->rows == (replies->rows ? replies->rows->len : replies->affected);
    if (entry->is_fence)
        return counted || fence_lost(error);
    bool tolerant = entry->change && entry->change->tolerant;
    if (tolerant &&
        (!counted || (entry->write.def && write_warnings_show_conflict(replies, replies + 1))))
        g_hash_table_add(script->misfits, (gpointer)entry->change->binding->target);
    if (!counted && !tolerant && entry->compares)
        generated_report_difference(entry->compares, binding_column(entry->compares, entry->cell),
                                    error);
    else if (!counted && !tolerant)
        error_report(error, ERROR_TARGET_DRIFT, "the row is missing from the target");
    else if (!entry->write.def || write_warnings_judge(&entry->write, replies, replies + 1, error))
        return true;
    note_failure(script, entry);
    return false;
}

static bool send_packet(Script *script, const ScriptStatement *entries, guint count, GError **error)
{
    g_autoptr(GArray) replies = db_replies_new();
    g_autoptr(GError) cause = NULL;
    db_run_for_replies(
        script->db,
        slice_of(script->sql->str + entries[0].start, entries[count - 1].end - entries[0].start),
        replies, &cause);

    /* An altered table or a wrong count comes first: it may be why a later statement failed. */
    guint done = 0;
    for (guint next = 0; done < count; done++) {
        guint own = entries[done].write.def ? 2 : 1;
        if (next + own > replies->len)
            break;
        if (!judge(script, &entries[done], &g_array_index(replies, DbReply, next), error))
            return false;
        next += own;
    }
    if (!cause)
        return true;
    const ScriptStatement *failed = &entries[MIN(done, count - 1)];
    if (failed->query)
        definition_query_explain(failed->query, &cause);
    note_failure(script, failed);
    return error_move(error, &cause);
}

bool script_flush(Script *script, GError **error)
{
    set_zone(script, 0);
    const ScriptStatement *entries = (const ScriptStatement *)script->statements->data;
    guint count = script->statements->len;
    /* A statement that needs most of the target's largest packet goes alone. */
    uint64_t room = db_server(script->db)->max_allowed_packet / 2;
    if (script->names_failure && !db_can(script->db, PARSES_AS_IT_RUNS))
        room = 0;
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

bool fence_lost(GError **error)
{
    return error_set(error, ERROR_TARGET_CHANGED,
                     "target: the task's progress there is not what it has committed: the target "
                     "has gone back, or another worker has written it");
}
