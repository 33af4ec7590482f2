#include "master/task/start_time.h"

#include "lib/base/error.h"

enum {
    WALL_CLOCK_LENGTH = sizeof "2021-10-21 00:01:00" - 1,
};

static GDateTime *parse(const char *text, GTimeZone *zone, GError **error)
{
    g_autoptr(Pattern) form = pattern_compile(
        "^\\d{4}-\\d\\d-\\d\\d[ T]\\d\\d:\\d\\d:\\d\\d(?:Z|[+-]\\d\\d:?\\d\\d)?\\z", false, error);
    bool matched = false;
    if (!form || !pattern_match(form, text, &matched, error))
        return NULL;
    GDateTime *time = matched ? g_date_time_new_from_iso8601(text, zone) : NULL;
    if (!time)
        error_report(error, ERROR_ARGUMENT,
                     "--start-time takes a time such as '2021-10-21 00:01:00' or "
                     "2021-10-21T00:01:00+08:00, not '%s'",
                     text);
    return time;
}

/* A NULL zone is the source's own. Sets *time, if text is not NULL, and *now. */
static bool ask_source(const SourceConfig *source, const char *text, const char *zone,
                       Cancel *cancel, int64_t *time, int64_t *now, GError **error)
{
    g_autoptr(Db) db = db_connect(&source->from, cancel, error);
    if (!db || !db_exec(db, error, zone ? "SET time_zone = %q" : "SET time_zone = DEFAULT", zone))
        return false;
    g_autoptr(DbResult) row =
        db_query(db, error, "SELECT UNIX_TIMESTAMP(), FLOOR(UNIX_TIMESTAMP(%q))", text);
    if (!row || !db_result_next(row))
        return false;
    *now = (int64_t)db_result_number(row, 0);
    if (text)
        *time = (int64_t)db_result_number(row, 1);
    return true;
}

bool start_time_resolve(const char *text, const TaskConfig *task, const SourceConfig *source,
                        Cancel *cancel, int64_t *time, GError **error)
{
    if (task->mode != TASK_MODE_INCREMENTAL)
        return error_set(error, ERROR_ARGUMENT,
                         "--start-time goes only with task-mode incremental");
    /* A source may lack the tables of named zones, so it is asked only for what is unknown here. */
    g_autoptr(GTimeZone) known = task->timezone ? g_time_zone_new_identifier(task->timezone) : NULL;
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) parsed = parse(text, known ? known : utc, error);
    if (!parsed)
        return false;
    *time = g_date_time_to_unix(parsed);
    bool settled = known || text[WALL_CLOCK_LENGTH];
    int64_t now = 0;
    if (!ask_source(source, settled ? NULL : text, settled ? NULL : task->timezone, cancel, time,
                    &now, error)) {
        g_prefix_error(error, "read --start-time on source %s: ", source->source_id);
        return false;
    }
    if (*time > 0 && *time <= now)
        return true;
    error_report(error, ERROR_ARGUMENT, "--start-time %s is not between 1970 and now on source %s",
                 text, source->source_id);
    return error_set_hint(error,
                          "give it with its offset, such as +08:00, if the zone is in doubt");
}
