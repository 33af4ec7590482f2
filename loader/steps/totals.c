#include "loader/steps/totals.h"

#include <jansson.h>

#include "lib/base/clock.h"
#include "meta/records/kept.h"

static char *format_totals(const LoaderStatus *status)
{
    const BinlogPoint *snapshot = &status->snapshot;
    g_autofree char *position = *snapshot->pos.file ? binlog_pos_format(&snapshot->pos) : NULL;
    g_autofree char *gtids = snapshot->gtids ? gtid_set_format(snapshot->gtids) : NULL;
    json_t *note =
        json_pack("{s:I, s:I, s:I, s:s*, s:s*}", "tables", (json_int_t)status->total_tables, "rows",
                  (json_int_t)status->total_rows, "bytes", (json_int_t)status->total_bytes,
                  "position", position, "gtids", gtids);
    char *text = json_dumps(note, JSON_COMPACT);
    json_decref(note);
    return text;
}

/* A note that cannot be read counts as none, as it must not stop a copy. */
static bool parse_totals(const char *text, LoaderStatus *status)
{
    json_t *note = text ? json_loads(text, 0, NULL) : NULL;
    json_int_t tables = 0, rows = 0, bytes = 0;
    const char *position = NULL, *gtids = NULL;
    bool parsed = json_unpack(note, "{s:I, s:I, s:I, s?s, s?s}", "tables", &tables, "rows", &rows,
                              "bytes", &bytes, "position", &position, "gtids", &gtids) == 0;
    status->total_tables = (uint64_t)tables;
    status->total_rows = (uint64_t)rows;
    status->total_bytes = (uint64_t)bytes;
    if (position)
        binlog_pos_parse(position, &status->snapshot.pos, NULL);
    status->snapshot.gtids = gtids ? gtid_set_parse(gtids, NULL) : NULL;
    json_decref(note);
    return parsed;
}

bool copy_totals_save(CopyAttempt *attempt, GError **error)
{
    /* The notes of update-task's copy are moved to its subtask, which has totals of its own. */
    if (syncer_is_secondary(&attempt->options->subtask))
        return true;
    g_auto(LoaderStatus) status = meter_read(attempt->meter, clock_now_ms());
    g_autofree char *text = format_totals(&status);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(attempt->meta, KEPT(KEPT_COPY_TOTALS), text ? text : "", writes);
    return checkpoint_commit(&attempt->checkpoint, NULL, NULL, writes, error);
}

static void count_ledger(const Ledger *ledger, LoaderStatus *status)
{
    uint64_t tables = 0;
    FOR_EACH_VALUE (const LedgerEntry, entry, ledger->entries) {
        if (!ledger_entry_is_table(entry))
            continue;
        g_autoptr(GArray) gaps = ledger_entry_gaps(entry);
        tables++;
        status->finished_tables += gaps->len == 0;
        status->finished_rows += ledger_entry_rows(entry);
    }
    if (!status->total_tables)
        status->total_tables = tables;
}

bool copy_totals_load(const Meta *meta, Db *db, const Ledger *ledger, Meter *meter, GError **error)
{
    g_autofree char *text = NULL;
    if (ledger->stage != COPY_ABSENT &&
        !kept_read_note(meta, db, KEPT(KEPT_COPY_TOTALS), &text, error))
        return false;
    g_auto(LoaderStatus) status = {0};
    bool noted = parse_totals(text, &status);
    if (ledger->stage == COPY_FINISHED) {
        if (!noted && !ledger_count_finished_tables(meta, db, &status.total_tables, error))
            return false;
        status.finished_tables = status.total_tables;
        status.finished_rows = status.total_rows;
    } else {
        count_ledger(ledger, &status);
    }
    meter_set_stored(meter, &status);
    return true;
}

bool copy_totals_recall(const SyncerOptions *subtask, const Meta *meta, Meter *meter,
                        Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = meta_connect(subtask->target, cancel, error);
    g_auto(BinlogPoint) base = {0};
    bool is_of_this_run = false;
    if (!db || !progress_peek(meta, db, subtask->run_id, &base, &is_of_this_run, error))
        return false;
    /* What an earlier run of the task left is yet to be removed. */
    if (subtask->remove_meta && !is_of_this_run)
        return true;
    g_autoptr(Ledger) ledger = ledger_load(meta, db, error);
    if (!ledger || !copy_totals_load(meta, db, ledger, meter, error))
        return false;
    bool replicates = subtask->task->mode != TASK_MODE_FULL && base.pos.file[0];
    if (ledger->stage == COPY_FINISHED || (ledger->stage == COPY_ABSENT && replicates))
        meter_recall_finish(meter);
    return true;
}
