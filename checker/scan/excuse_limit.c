/* Each dropped change leaves at most one row different. So a table with more excused rows than its
 * filters have dropped changes is damaged too, although the record of keys, which is too
 * full or is of other columns, cannot tell in which rows. */
#include <inttypes.h>

#include "checker/read/excuses.h"
#include "checker/scan/check_private.h"
#include "lib/base/lock.h"

static bool limit_step(Scanner *scanner, void *data, GError **error)
{
    TableRun *run = data;
    g_auto(Excuses) excuses = {0};
    if (!excuses_read(&excuses, run->table, scanner->readers, error))
        return false;
    LOCK_SCOPE(&scanner->check->lock);
    for (VerdictKind kind = VERDICT_MISSING; kind <= VERDICT_DIFFERENT; kind++) {
        uint64_t excused = run->counts.excused[kind], limit = excuses.limits[kind];
        if (excused <= limit)
            continue;
        run->counts.of_kind[VERDICT_FILTERED] -= excused - limit;
        run->counts.of_kind[kind] += excused - limit;
        run->surplus[kind] = g_strdup_printf(
            "%" PRIu64
            " %s rows fit the task's filters, which have dropped changes to only %" PRIu64
            "; which rows those are is not known, so none is repaired",
            excused, verdict_kind_name(kind), limit);
    }
    return true;
}

void check_limit_excuses(Check *check)
{
    g_autoptr(Readers) readers = readers_new(check->stop);
    Scanner scanner = {.check = check, .readers = readers};
    for (unsigned i = 0; i < check->run_count && !cancel_fired(check->stop); i++) {
        TableRun *run = &check->runs[i];
        g_autoptr(GError) error = NULL;
        if (run->error || run->counts.of_kind[VERDICT_FILTERED] == 0 ||
            scanner_attempt(&scanner, limit_step, run, &error))
            continue;
        LOCK_SCOPE(&check->lock);
        run->error = check_error_text(error);
    }
}
