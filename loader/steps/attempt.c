#include "loader/steps/attempt.h"

#include "loader/steps/totals.h"

static void release_claim(CopyAttempt *attempt)
{
    g_clear_pointer(&attempt->ledger, ledger_free);
    checkpoint_clear(&attempt->checkpoint);
    attempt->checkpoint = (Checkpoint){0};
    g_clear_pointer(&attempt->target, db_close);
}

bool attempt_claim(CopyAttempt *attempt, GError **error)
{
    release_claim(attempt);
    attempt->target = meta_connect(attempt->options->subtask.target, attempt->halt, error);
    if (!attempt->target || !db_exec(attempt->target, error, "SET foreign_key_checks=0") ||
        !checkpoint_claim(&attempt->checkpoint, attempt->meta, attempt->target, &attempt->claim,
                          error))
        return false;
    attempt->ledger = ledger_load(attempt->meta, attempt->target, error);
    return attempt->ledger &&
           copy_totals_load(attempt->meta, attempt->target, attempt->ledger, attempt->meter, error);
}

void attempt_warn(const CopyAttempt *attempt, uint64_t left_out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    meter_warn(attempt->meter, left_out, "%s", text);
    warnings_add(attempt->claim.warnings, text);
}

void attempt_clear(CopyAttempt *attempt)
{
    g_clear_pointer(&attempt->snapshot, snapshot_free);
    release_claim(attempt);
}

Snapshot *attempt_take_snapshot(const CopyAttempt *attempt, GError **error)
{
    return snapshot_take(&(SnapshotRequest){attempt->options, attempt->threads,
                                            db_server(attempt->target), attempt->ledger,
                                            attempt->meter, attempt->halt},
                         error);
}

bool attempt_may_share(const CopyAttempt *attempt, const LedgerEntry *entry, bool *shared,
                       GError **error)
{
    *shared = entry->found == FOUND_ROWS || (attempt->options->subtask.task->instances->len > 1 &&
                                             !table_name_equal(&entry->name, &entry->target));
    return *shared || ledger_target_is_shared(attempt->meta, attempt->target, &entry->target,
                                              &entry->name, shared, error);
}
