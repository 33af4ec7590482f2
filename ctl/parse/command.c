#include "ctl/parse/command.h"

#include <string.h>

#include "lib/base/error.h"
#include "lib/config/access.h"
#include "lib/config/syntax/scalar.h"

static const struct {
    FlagSet bit;
    Flag flag;
} FLAGS[] = {
    {FLAG_WORKER, {"worker", 'w', "WORKER", "a worker's host:port or name, or a source ID"}},
    {FLAG_SOURCE, {"source", 's', "ID", "only this source; may be repeated"}},
    {FLAG_SOURCE_LONG, {"source", 0, "ID", "the source, in place of --worker"}},
    {FLAG_EVENT_END,
     {"binlog-pos", 'b', "FILE:POS", "the event's end: query-error's failedBinlogPosition"}},
    {FLAG_EVENT_START,
     {"binlog-pos", 'b', "FILE:POS", "the event's start; without it, the event that failed"}},
    {FLAG_PATTERN,
     {"sql-pattern", 's', "~REGEX", "~ and a PCRE2 expression that matches the DDL after routing"}},
    {FLAG_PATTERN_LONG, {"sql-pattern", 0, "~REGEX", "the operator with this pattern"}},
    {FLAG_SHARDING, {"sharding", 0, NULL, "for the owner of a shard DDL lock, not one worker"}},
    {FLAG_WHOLE_TRANSACTION,
     {"whole-transaction", 0, NULL, "skip the whole transaction around --binlog-pos"}},
    {FLAG_TRY, {"try", 0, "DDL", "register nothing; show what a pattern sees, and if it matches"}},
    {FLAG_REMOVE_META, {"remove-meta", 0, NULL, "forget the task's saved progress first"}},
    {FLAG_OVERWRITE, {"overwrite", 0, NULL, "apply the failed transaction over the target's rows"}},
    {FLAG_AT, {"at", 0, "PLACE", "run up to this FILE:POS, GTID or GTID set, and pause there"}},
    {FLAG_BATCH_SIZE, {"batch-size", 0, "N", "no effect: tasks are taken one at a time"}},
    {FLAG_MORE, {"more", 0, NULL, "show every task in full"}},
    {FLAG_TIMEOUT, {"timeout", 0, "SECONDS", "give up after this long; 0, the default, never"}},
    {FLAG_QUIET_TIME, {"quiet-time", 0, "DURATION", "watch the sources for writes this long (5s)"}},
    {FLAG_SWITCH, {"fence", 0, "read-only", "stop writes by setting read_only on the old server"}},
    {FLAG_SWITCH, {"fence-command", 0, "CMD", "stop them with this shell command instead"}},
    {FLAG_SWITCH, {"unfence-command", 0, "CMD", "undoes that, if the switch is given up"}},
    {FLAG_SWITCH, {"switch-command", 0, "CMD", "points the applications at the new server"}},
    {FLAG_SWITCH, {"max-outage", 0, "DURATION", "give up, and reopen, after this long (10s)"}},
    {FLAG_SWITCH, {"no-reverse", 0, NULL, "do not replicate to the old server afterwards"}},
    {FLAG_SWITCH, {"dry-run", 0, NULL, "change nothing; print each step and statement"}},
    {FLAG_QUIET_TIME | FLAG_SWITCH,
     {"accept", 0, "ID,..", "obstacles to pass over, by their IDs or kinds"}},
    {FLAG_QUIET_TIME, {"objects-sql", 0, "FILE", "write the SQL for programs, views and accounts"}},
    {FLAG_FROM_SOURCE, {"from-source", 0, NULL, "take the definition that the source has now"}},
    {FLAG_FROM_TARGET, {"from-target", 0, NULL, "take the definition that the target has now"}},
    {FLAG_FLUSH, {"flush", 0, NULL, "always on: the definition is saved at once"}},
    {FLAG_SYNC, {"sync", 0, NULL, "always on: the definition is used at once"}},
    {FLAG_START_TIME, {"start-time", 0, "TIME", "start afresh at '2021-10-21 00:01:00', say"}},
    {FLAG_CHECK_LIMITS, {"error", 'e', "N", "list up to N errors of each item (10)"}},
    {FLAG_CHECK_LIMITS, {"warn", 'w', "N", "list up to N warnings of each item (10)"}},
    {FLAG_PATH, {"path", 'p', "PATH", "the file to write, or the directory (configs)"}},
    {FLAG_FILE, {"file", 'f', "FILE", "write it there"}},
    {FLAG_DIR, {"dir", 'd', "DIR", "the same as --path"}},
    {FLAG_SECRET_KEY, {"secret-key-path", 0, "FILE", "the key of the store that was exported"}},
    {FLAG_SAMPLE, {"print-sample-config", 'p', NULL, "print a source file to start from"}},
    {FLAG_TABLE, {"database", 'd', "NAME", "the source table's database"}},
    {FLAG_TABLE, {"table", 't', "NAME", "the source table"}},
    {FLAG_UNLOCK, {"owner", 'o', "WORKER", "the source that is to run the DDL"}},
    {FLAG_UNLOCK, {"force-remove", 'f', NULL, "drop the lock even if the owner cannot run it"}},
    {FLAG_UNLOCK, {"action", 'a', "skip|exec", "by default exec, and skip with --table"}},
    {FLAG_BREAK, {"remove-id", 'i', "ID", "the lock, if the worker is waiting for several"}},
    {FLAG_BREAK, {"exec", 'e', NULL, "this worker runs the DDL"}},
    {FLAG_BREAK, {"skip", 's', NULL, "this worker goes on without the DDL"}},
    {FLAG_MEMBER_LEADER, {"leader", 'l', NULL, "the leader"}},
    {FLAG_MEMBER, {"master", 'm', NULL, "masters"}},
    {FLAG_MEMBER, {"worker", 'w', NULL, "workers"}},
    {FLAG_MEMBER, {"name", 'n', "NAME", "the member with this name"}},
    {FLAG_ENCRYPT, {"encrypt", 0, "PASSWORD", "encrypt it with DM 1.0's key; - reads stdin"}},
    {FLAG_ENCRYPT, {"decrypt", 0, "TEXT", "refused: no password is ever printed"}},
    {FLAG_PURGE, {"filename", 'f', "FILE", "delete the files before this one"}},
    {FLAG_PURGE, {"sub-dir", 0, "DIR", "that file's sub-directory; by default the newest"}},
    {FLAG_CHECK_DATA, {"fix-sql", 0, "FILE", "write the SQL that makes the target equal"}},
    {FLAG_CHECK_DATA, {"repair", 0, NULL, "make the target equal, beside replication"}},
    {FLAG_RESYNC, {"rebuild", 0, NULL, "build it aside with the source's definition, and swap"}},
    {FLAG_RESYNC, {"cancel", 0, NULL, "end its resync, and leave the table as it is"}},
    {FLAG_CHECK_DATA | FLAG_RESYNC,
     {"delete-kept", 0, NULL, "also delete extra rows that the target may keep on purpose"}},
    {FLAG_CHECK_DATA, {"quick", 0, NULL, "compare only the numbers of rows"}},
    {FLAG_CHECK_DATA,
     {"resume", 0, NULL, "go on with a check that was cut short, and trust what it has read"}},
    {FLAG_CHECK_DATA, {"restart", 0, NULL, "replace a check with other options that is under way"}},
    {FLAG_CHECK_DATA,
     {"data-dir", 0, "DIR", "with no cluster, keep the position there (~/.local/state/sluice)"}},
    {FLAG_CHECK_PACE, {"threads", 0, "N", "check this many chunks at once"}},
    {FLAG_CHECK_PACE, {"chunk-size", 0, "ROWS", "0 sizes chunks by the time that they take"}},
    {FLAG_CHECK_PACE, {"rows-per-second", 0, "N", "check no faster; 0 for no limit"}},
    {FLAG_THROTTLE, {"rows-per-second", 0, "N", "for the whole task; 0 for no limit"}},
    {FLAG_THROTTLE, {"bytes-per-second", 0, "N", "for the whole task; 0 for no limit"}},
    {FLAG_THROTTLE,
     {"busy-threads", 0, "N", "back off from a server that runs more statements; 0 never"}},
    {FLAG_THROTTLE,
     {"max-replica-lag", 0, "DURATION", "wait while a named replica lags by more; 0 never"}},
    {FLAG_VALIDATION_MODE, {"mode", 0, "full|fast", "compare values, or only whether rows exist"}},
    {FLAG_ALL_TASKS, {"all-task", 0, NULL, "for every task"}},
    {FLAG_CUTOVER,
     {"cutover-binlog-pos", 0, "FILE:POS", "from there, a wrong row is an error at once"}},
    {FLAG_CUTOVER, {"cutover-binlog-gtid", 0, "GTIDS", "the same, as a GTID set"}},
    {FLAG_TABLE_STAGE, {"table-stage", 0, "STAGE", "only tables that are running, or stopped"}},
    {FLAG_ERROR_STATE,
     {"error", 0, "STATE", "unprocessed (the default), ignored, resolved or all"}},
    {FLAG_ALL_ERRORS, {"all", 0, NULL, "every error of the task"}},
    {FLAG_INIT,
     {"from", 0, "URL", "a source, as mysql://USER@HOST[:PORT][/DATABASE]; may be repeated"}},
    {FLAG_INIT, {"to", 0, "URL", "the target; with a DATABASE, the sources' go into that one"}},
    {FLAG_INIT, {"name", 0, "TASK", "by default the database's name, or else migration"}},
    {FLAG_INIT, {"dir", 0, "DIR", "where to write; by default here"}},
    {FLAG_FORMAT, {"format", 0, "man|markdown", "print the whole reference"}},
    {FLAG_DATA_DIR, {"data-dir", 0, "DIR", "for state, relay and logs; by default sluice-TASK"}},
    {FLAG_LISTEN_ADDR,
     {"master-addr", 0, "HOST:PORT", "where its master listens; by default a free loopback port"}},
    {FLAG_PAGE, {"http-addr", 0, "HOST:PORT", "where to serve the web page and /metrics"}},
    {FLAG_PAGE, {"http-show-values", 0, NULL, "show the values of rows on that page"}},
    {FLAG_UNTIL_SYNCED, {"until-synced", 0, NULL, "end once the target has caught up"}},
    {FLAG_MASTER_ADDR,
     {"master-addr", 0, "HOST:PORT,..", "the masters; by default $DM_MASTER_ADDR"}},
    {FLAG_RPC_TIMEOUT, {"rpc-timeout", 0, "DURATION", "the longest wait for a reply (10m)"}},
    {FLAG_CONFIG, {"config", 0, "FILE", "a TOML file with any of these settings"}},
    {FLAG_HELP, {"help", 'h', NULL, "show help"}},
    {FLAG_VERSION, {"version", 'V', NULL, "show the version"}},
};

/* DM's other commands, so that their users learn what to do instead. */
static const struct {
    const char *names;
    const char *instead;
} REFUSED[] = {
    {"refresh-worker-tasks,update-master-config", "workers announce themselves to the master"},
    {"update-relay", "operate-source update changes a source's file"},
    {"migrate-relay", "the relay fetches from wherever its tasks need it to"},
    {"decrypt", "no password is ever printed; encrypt the one that you know"},
    {"config task-template", "there are no templates; keep the task's file"},
};

Flag *flag_set_table(FlagSet set)
{
    GArray *table = g_array_new(true, true, sizeof(Flag));
    for (size_t i = 0; i < G_N_ELEMENTS(FLAGS); i++)
        if (set & FLAGS[i].bit)
            g_array_append_vals(table, &FLAGS[i].flag, 1);
    for (const Flag *flag = ACCESS_FLAGS; (set & FLAG_ACCESS) && flag->name; flag++)
        g_array_append_vals(table, flag, 1);
    return (Flag *)(void *)g_array_free(table, false);
}

const Command *command_find(const char *name)
{
    for (const Command *command = COMMANDS; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

char *command_synopsis(const Command *command)
{
    return g_strchomp(
        g_strconcat(command->name, command->flags ? " [flags] " : " ", command->usage, NULL));
}

bool command_in_group(const Command *command, const char *group)
{
    return g_str_has_prefix(command->name, group) && command->name[strlen(group)] == ' ';
}

bool command_group_exists(const char *group)
{
    for (const Command *command = COMMANDS; command->name; command++)
        if (command_in_group(command, group))
            return true;
    return false;
}

bool command_report_unknown(const char *name, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSED); i++) {
        g_auto(GStrv) names = g_strsplit(REFUSED[i].names, ",", -1);
        if (g_strv_contains((const char *const *)names, name)) {
            error_report(error, ERROR_UNSUPPORTED, "DM's command '%s' is not supported", name);
            return error_set_hint(error, "%s", REFUSED[i].instead);
        }
    }
    g_autofree char *group = g_strndup(name, strcspn(name, " "));
    Nearest nearest = {.typo = name};
    for (const Command *command = COMMANDS; command->name; command++)
        nearest_offer(&nearest, command->name);
    g_autofree char *suggestion = nearest_suggestion(&nearest);
    if (command_group_exists(name))
        error_report(error, ERROR_ARGUMENT, "'%s' needs a second word", name);
    else
        error_report(error, ERROR_ARGUMENT, "unknown command '%s'%s", name, suggestion);
    if (command_group_exists(group))
        return error_set_hint(error, "`help %s` lists its commands", group);
    return error_set_hint(error, "`help` lists the commands");
}
