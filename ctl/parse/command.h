/* dmctl's commands and flags as tables. Parsing, argument checks, help and completion all read
 * them. */
#pragma once
#include <stdint.h>

#include "lib/config/flags/flags.h"
#include "lib/rpc/json.h"

typedef uint64_t FlagSet;
#define FLAG_BIT(number) ((FlagSet)1 << (number))
#define FLAG_MASTER_ADDR FLAG_BIT(0)
#define FLAG_RPC_TIMEOUT FLAG_BIT(1)
#define FLAG_HELP FLAG_BIT(2)
#define FLAG_VERSION FLAG_BIT(3)
#define FLAG_WORKER FLAG_BIT(4)
/* -s is the source today and the pattern in DM 1.0, so each has a form without the letter. */
#define FLAG_SOURCE FLAG_BIT(5)
#define FLAG_SOURCE_LONG FLAG_BIT(6)
#define FLAG_PATTERN FLAG_BIT(7)
#define FLAG_PATTERN_LONG FLAG_BIT(8)
#define FLAG_EVENT_END FLAG_BIT(9)
#define FLAG_EVENT_START FLAG_BIT(10)
#define FLAG_SHARDING FLAG_BIT(11)
#define FLAG_WHOLE_TRANSACTION FLAG_BIT(12)
#define FLAG_TRY FLAG_BIT(13)
#define FLAG_REMOVE_META FLAG_BIT(14)
#define FLAG_OVERWRITE FLAG_BIT(15)
#define FLAG_MORE FLAG_BIT(16)
#define FLAG_TIMEOUT FLAG_BIT(17)
#define FLAG_FROM_SOURCE FLAG_BIT(18)
#define FLAG_FROM_TARGET FLAG_BIT(19)
#define FLAG_FLUSH FLAG_BIT(20)
#define FLAG_SYNC FLAG_BIT(21)
#define FLAG_DATA_DIR FLAG_BIT(22)
#define FLAG_LISTEN_ADDR FLAG_BIT(23)
#define FLAG_UNTIL_SYNCED FLAG_BIT(24)
#define FLAG_AT FLAG_BIT(25)
#define FLAG_CONFIG FLAG_BIT(26)
#define FLAG_ENCRYPT FLAG_BIT(27)
#define FLAG_START_TIME FLAG_BIT(28)
#define FLAG_CHECK_LIMITS FLAG_BIT(29)
#define FLAG_SAMPLE FLAG_BIT(30)
#define FLAG_PATH FLAG_BIT(31)
#define FLAG_FILE FLAG_BIT(32)
#define FLAG_DIR FLAG_BIT(33)
#define FLAG_TABLE FLAG_BIT(34)
#define FLAG_BATCH_SIZE FLAG_BIT(35)
#define FLAG_QUIET_TIME FLAG_BIT(36)
#define FLAG_PAGE FLAG_BIT(39)
#define FLAG_SECRET_KEY FLAG_BIT(40)
#define FLAG_INIT FLAG_BIT(37)
#define FLAG_FORMAT FLAG_BIT(38)
#define FLAG_VALIDATION_MODE FLAG_BIT(41)
#define FLAG_ALL_TASKS FLAG_BIT(42)
#define FLAG_CUTOVER FLAG_BIT(43)
#define FLAG_TABLE_STAGE FLAG_BIT(44)
#define FLAG_ERROR_STATE FLAG_BIT(45)
#define FLAG_ALL_ERRORS FLAG_BIT(46)
#define FLAG_CHECK_DATA FLAG_BIT(47)
#define FLAG_CHECK_PACE FLAG_BIT(48)
#define FLAG_RESYNC FLAG_BIT(49)
#define FLAG_UNLOCK FLAG_BIT(50)
#define FLAG_BREAK FLAG_BIT(51)
#define FLAG_THROTTLE FLAG_BIT(52)
#define FLAG_SWITCH FLAG_BIT(53)
#define FLAG_MEMBER_LEADER FLAG_BIT(61)
#define FLAG_MEMBER FLAG_BIT(62)
#define FLAG_PURGE FLAG_BIT(55)
#define FLAG_ACCESS FLAG_BIT(63) /* all of ACCESS_FLAGS */

#define FLAGS_GLOBAL \
    (FLAG_MASTER_ADDR | FLAG_ACCESS | FLAG_RPC_TIMEOUT | FLAG_CONFIG | FLAG_HELP | FLAG_VERSION)
#define FLAGS_ALL (~(FlagSet)0)

/* The rows of set, as a table for flags_parse. Of two with one name the first counts. g_free it. */
Flag *flag_set_table(FlagSet set);

typedef struct Invocation Invocation;
typedef struct CtlSession CtlSession;

/* Returns what to print: an object, or a string to show as it is. */
typedef json_t *CommandRun(const Invocation *invocation, CtlSession *session, GError **error);

#define ARGS_UNLIMITED G_MAXUINT

typedef struct {
    const char *name; /* one word, or a group's and its own */
    const char *usage;
    unsigned min_args;
    unsigned max_args;
    bool takes_sql; /* all that follows max_args arguments is SQL */
    FlagSet flags;  /* besides the global ones */
    const char *summary;
    const char *example;
    CommandRun *run;
    int op; /* tells apart the commands that share run */
} Command;

/* Ends with a row whose name is NULL. */
extern const Command COMMANDS[];

/* NULL if there is none. */
const Command *command_find(const char *name);
/* Its name and what may follow. g_free it. */
char *command_synopsis(const Command *command);
/* Whether name is group and one more word, as "binlog list" is in "binlog". */
bool command_in_group(const Command *command, const char *group);
bool command_group_exists(const char *group);
/* Says why name is no command. Returns false. */
bool command_report_unknown(const char *name, GError **error);

CommandRun run_operate_source, run_start_task, run_update_task, run_operate_task, run_query_status,
    run_query_error, run_wait_synced, run_sql_operator, run_binlog_operator, run_handle_error,
    run_binlog_schema, run_whole_job, run_top, run_help;
CommandRun run_check_data, run_operate_check, run_validation, run_cutover, run_resync_table;
CommandRun run_throttle;
/* Its Command.op for switchback. */
#define SWITCHES_BACK 1
CommandRun run_switch;
CommandRun run_init, run_completion_script, run_completion_words;
CommandRun run_check_task, run_sample_source, run_operate_schema, run_config, run_get_config,
    run_config_export, run_config_import, run_encrypt;
/* A Command.op of the first two: the reply has today's shape, not DM 1.0's. */
#define LOCKS_AS_TODAY 1
CommandRun run_show_locks, run_unlock, run_break_lock;
CommandRun run_list_member, run_offline_member, run_operate_leader, run_transfer_source;
CommandRun run_pause_or_resume_relay, run_start_or_stop_relay, run_purge_relay,
    run_switch_relay_master;
