#include "stream/events/start_time.h"

#include "lib/base/error.h"
#include "relay/source/source.h"
#include "stream/events/scan.h"

/* A file's first event has the time at which the file was begun. */
static bool read_creation(void *created, G_GNUC_UNUSED TransactionReader *reader,
                          const Transaction *transaction, bool *stop, G_GNUC_UNUSED GError **error)
{
    *(int64_t *)created = transaction->timestamp;
    *stop = true;
    return true;
}

static bool stop_at_time(void *time, G_GNUC_UNUSED TransactionReader *reader,
                         const Transaction *transaction, bool *stop, G_GNUC_UNUSED GError **error)
{
    *stop = !transaction->is_marker && transaction->timestamp >= *(const int64_t *)time;
    return true;
}

static GArray *list_files(const SourceConfig *source, int64_t time, Cancel *cancel, GError **error)
{
    g_autoptr(Db) db = db_connect(&source->from, cancel, error);
    g_autoptr(DbResult) now = db ? db_query(db, error, "SELECT UNIX_TIMESTAMP()") : NULL;
    if (!now || !db_result_next(now))
        return NULL;
    if (time > (int64_t)db_result_number(now, 0)) {
        error_report(error, ERROR_RELAY_POSITION, "the start time is still to come on the source");
        return NULL;
    }
    return source_list_files(db, error);
}

bool start_time_find(const SourceConfig *source, Relay *relay, int64_t time, Cancel *cancel,
                     BinlogPoint *start, GError **error)
{
    g_auto(BinlogPoint) end = {0};
    g_autoptr(GArray) files = list_files(source, time, cancel, error);
    if (!files || !relay_source_end(source, cancel, &end, error))
        return false;
    /* From the newest back, so that the relay fetches only files that the task needs. */
    int64_t created = time;
    for (guint i = files->len; i > 0 && created >= time; i--) {
        binlog_point_copy(start, &(BinlogPoint){0});
        start->pos = g_array_index(files, BinlogPos, i - 1);
        start->pos.offset = BINLOG_FIRST_OFFSET;
        if (!scan_relay(relay, start, &end, read_creation, &created, cancel, error))
            return false;
    }
    if (created < time || g_str_has_suffix(start->pos.file, ".000001"))
        return scan_relay(relay, start, &end, stop_at_time, &time, cancel, error);
    error_report(error, ERROR_RELAY_POSITION,
                 "the start time is before the source's oldest binlog file, %s", start->pos.file);
    return error_set_hint(error, "give a later time, or copy the data with task-mode: all");
}
