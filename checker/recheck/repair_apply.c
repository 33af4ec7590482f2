/* Repairs beside replication. For a table with a key, the syncers are held from before the rows
 * were judged until after the repair has locked them, which is confirmed before it commits. */
#include "checker/recheck/recheck_private.h"
#include "checker/repair/repair_sql.h"
#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "target/row/write_warnings.h"

enum {
    PACKET_BYTES = 256 * 1024,
    MOST_ROUNDS = 3,   /* of repairs one by one, as replication waits meanwhile */
    MOST_SINGLY = 100, /* rows that are tried so, in a table whose rows may be displaced */
    UPHEAVAL_ROWS = 300,
    LOCK_WAIT_SECONDS = 3,
    IDLE_SECONDS = 10, /* after which the server frees the locks of a master that has frozen */
};

typedef struct {
    const CheckTable *table;
    const RepairFence *fence;
    Db *db;
    RepairPhase phase; /* whose statements are wanted */
    GString *sql;
    bool displaced;
} RepairRun;

/* Only the lists of warnings have rows. */
static bool send_sql(RepairRun *run, GError **error)
{
    GString *sql = run->sql;
    g_autoptr(GArray) replies = db_replies_new();
    bool sent =
        sql->len == 0 || db_run_for_replies(run->db, slice_of(sql->str, sql->len), replies, error);
    g_string_truncate(sql, 0);
    /* Labels were checked beforehand, so any ENUM may have been given its error value. */
    Write write = {.def = check_table_part(run->table, SIDE_TARGET, 0)->shape.def};
    for (guint i = 0; i < write.def->columns->len; i++)
        write.enum_errors += table_def_column(write.def, i)->type == COLUMN_ENUM;
    for (guint i = 1; sent && i < replies->len; i++) {
        const DbReply *list = &g_array_index(replies, DbReply, i);
        sent = !list->rows || write_warnings_judge(&write, list - 1, list, error);
    }
    return sent;
}

static bool take_sql(void *data, G_GNUC_UNUSED const CheckServer *server, RepairPhase phase,
                     Slice sql, GError **error)
{
    RepairRun *run = data;
    if (phase != run->phase)
        return true;
    if (run->sql->len + sql.size > PACKET_BYTES && !send_sql(run, error))
        return false;
    g_string_append_len(run->sql, (const char *)sql.data, (gssize)sql.size);
    return true;
}

/* Applies all of them or, with *refusal set, none. */
static bool apply(RepairRun *run, Verdict *const *verdicts, guint count, RepairWay way,
                  GError **refusal, GError **error)
{
    RepairSink sink = {take_sql, run};
    g_autoptr(GError) cause = NULL;
    bool applied = db_exec(run->db, &cause, "SAVEPOINT sluice_repair");
    for (run->phase = REPAIR_REMOVE; run->phase <= REPAIR_WRITE; run->phase++)
        for (guint i = 0; applied && i < count; i++)
            applied = repair_write_live(run->table, verdicts[i], way, &sink, &cause);
    if (applied && send_sql(run, &cause))
        return true;
    g_string_truncate(run->sql, 0);
    if (!error_is(cause, ERROR_DB_REFUSED) && !error_is(cause, ERROR_VALUE_LOSS))
        return error_move(error, &cause);
    error_move(refusal, &cause);
    return db_exec(run->db, error, "ROLLBACK TO sluice_repair");
}

/* Takes out of waiting the repairs that can be applied one by one with no row deleted. One repair
 * may free a unique value for another, so the loop repeats while that helps. */
static bool apply_in_place(RepairRun *run, GPtrArray *waiting, GError **error)
{
    for (guint round = 0, before = G_MAXUINT; round < MOST_ROUNDS && waiting->len < before;
         round++) {
        before = waiting->len;
        for (guint i = before; i > 0; i--) {
            g_autoptr(GError) refusal = NULL;
            if (!apply(run, (Verdict **)&waiting->pdata[i - 1], 1, REPAIR_IN_PLACE, &refusal,
                       error))
                return false;
            if (!refusal)
                g_ptr_array_remove_index_fast(waiting, i - 1);
        }
    }
    return true;
}

static bool admit_deleting(const RepairRun *run, uint64_t rows, GError **error)
{
    const RepairFence *fence = run->fence;
    return rows <= UPHEAVAL_ROWS || !fence->admit_upheaval ||
           fence->admit_upheaval(fence->data, run->table, error);
}

/* A trigger sees a DELETE only of rows that have traded unique values, which are deleted and
 * inserted together. Last comes what can be done one by one. */
static bool apply_all(RepairRun *run, GPtrArray *verdicts, Arena *arena, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    if (!apply(run, (Verdict **)verdicts->pdata, verdicts->len, REPAIR_IN_PLACE, &refusal, error))
        return false;
    if (!refusal)
        return true;
    g_clear_error(&refusal);
    bool singly = !run->table->displaces || verdicts->len <= MOST_SINGLY;
    if ((singly && !apply_in_place(run, verdicts, error)) ||
        !apply(run, (Verdict **)verdicts->pdata, verdicts->len, REPAIR_ANEW, &refusal, error))
        return false;
    /* The values are held by rows of another batch, whose repair may in turn need these rows'. */
    if (refusal && run->table->displaces) {
        g_clear_error(&refusal);
        if (!admit_deleting(run, verdicts->len, error) ||
            !apply(run, (Verdict **)verdicts->pdata, verdicts->len, REPAIR_DISPLACING, &refusal,
                   error))
            return false;
        run->displaced = !refusal;
    }
    for (guint i = 0; refusal && i < verdicts->len; i++) {
        Verdict *verdict = g_ptr_array_index(verdicts, i);
        g_autoptr(GError) own = NULL;
        if (!apply(run, &verdict, 1, REPAIR_IN_PLACE, &own, error))
            return false;
        g_autofree char *cause =
            own ? g_strconcat("the target refused its repair: ", own->message, NULL) : NULL;
        if (cause)
            verdict->cause = arena_string(arena, slice_of_string(cause));
    }
    return true;
}

bool repair_read_back(const SnapshotPair *pair, const KeyIndex *keys, Verdict *verdicts,
                      Arena *arena, GError **error)
{
    const SnapshotPairOptions *options = &pair->options;
    RowList *rows = arena_array(arena, RowList, key_index_count(keys));
    if (!readers_look_up(options->readers, options->table, SIDE_TARGET, keys, rows, arena, error))
        return false;
    for (unsigned i = 0; i < key_index_count(keys); i++)
        verdicts[i].repaired =
            verdict_wants_repair(&verdicts[i]) &&
            verdict_of(options->table, verdicts[i].expected, rows[i]).kind == VERDICT_EQUAL;
    return true;
}

bool repair_apply(const Recheck *recheck, SnapshotPair *pair, Verdict *verdicts, unsigned count,
                  Arena *arena, GError **error)
{
    const SnapshotPairOptions *options = &pair->options;
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    uint64_t scans = 0; /* of a table with no key, one for each row to delete */
    for (unsigned i = 0; i < count; i++) {
        if (!verdict_wants_repair(&verdicts[i]))
            continue;
        g_autofree char *obstacle = repair_obstacle(options->table, &verdicts[i]);
        if (!obstacle)
            g_ptr_array_add(wanted, &verdicts[i]);
        scans += !obstacle && check_table_is_keyless(options->table) &&
                 verdicts[i].kind != VERDICT_MISSING;
    }
    if (wanted->len == 0)
        return true;
    const CheckServer *server = check_table_part(options->table, SIDE_TARGET, 0)->server;
    g_autoptr(Db) db = db_connect(server->config, options->cancel, error);
    g_autoptr(GString) sql = g_string_new(NULL);
    const RepairFence *fence = &recheck->options.fence;
    RepairRun run = {.table = options->table, .fence = fence, .db = db, .sql = sql};
    if (!db || !admit_deleting(&run, scans, error) ||
        !db_run(db, slice_of_string(repair_preamble(server)), NULL, error) ||
        !write_warnings_prepare(db, NULL, error) ||
        !db_exec(db, error,
                 "SET innodb_lock_wait_timeout=%u, wait_timeout=%u; "
                 "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN",
                 (uint64_t)LOCK_WAIT_SECONDS, (uint64_t)IDLE_SECONDS) ||
        !apply_all(&run, wanted, arena, error))
        return false;
    fault_point("repair-written");
    return snapshot_pair_confirm(pair, error) &&
           fence->pin(fence->data, options->table, db, run.displaced, error) &&
           db_exec(db, error, "COMMIT");
}
