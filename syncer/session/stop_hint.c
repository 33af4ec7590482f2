#include "syncer/session/stop_hint.h"

#include "lib/base/error.h"
#include "lib/base/shell_word.h"
#include "meta/check/resync.h"
#include "syncer/session/operator_effect.h"
#include "target/row/duplicate_key.h"

enum {
    EDITABLE_BYTES = 1000
};

typedef struct {
    Session *session;
    const FailedEvent *event;
    const GError *cause;
    GString *text;
    /* Words for a shell. */
    const char *task;
    const char *worker;
    const char *position;
} Hint;

static void add_resume(const Hint *hint, const char *flags)
{
    g_string_append_printf(hint->text, "resume-task --worker=%s %s%s\n", hint->worker, flags,
                           hint->task);
}

/* sql, a word for a shell, may be NULL. */
static void add_operator(const Hint *hint, const char *command, const char *flags, const char *sql)
{
    g_string_append_printf(hint->text, "%s --worker=%s --binlog-pos=%s %s%s%s%s\n", command,
                           hint->worker, hint->position, flags, hint->task, sql ? " " : "",
                           sql ? sql : "");
}

/* When `resume-task --overwrite` is a way past a row that the target has refused. */
typedef enum {
    OVERWRITE_NEVER,
    OVERWRITE_FIRST, /* it gives the target the source's row */
    OVERWRITE_AFTER_FIX,
} OverwriteRank;

/* Sets *fix if the cause is known better than the target's error tells. */
static OverwriteRank judge_overwrite(const Hint *hint, char **fix)
{
    const Change *change = hint->event->change;
    if (!change || !change->binding)
        return OVERWRITE_NEVER;
    if (error_is(hint->cause, ERROR_TARGET_DRIFT))
        return operator_effect_of_overwrite(hint->session, change) ? OVERWRITE_AFTER_FIX
                                                                   : OVERWRITE_FIRST;
    if (!duplicate_key_is_cause(hint->cause) || !change->after)
        return OVERWRITE_NEVER;
    bool held = false;
    duplicate_key_is_held(hint->session->sync.db, change->binding, change->after, hint->cause,
                          &held, NULL);
    *fix = held ? NULL : duplicate_key_advise_on_collation(change->binding, hint->cause);
    /* An update's check is refused by the first key that its own row holds. */
    if (!*fix && change->checks_collation)
        *fix = duplicate_key_advise_on_collision(hint->session->sync.db, change->binding,
                                                 change->before, change->after);
    if (*fix)
        return OVERWRITE_NEVER;
    return held && !operator_effect_of_overwrite(hint->session, change) ? OVERWRITE_FIRST
                                                                        : OVERWRITE_AFTER_FIX;
}

static void add_overwrite(const Hint *hint, OverwriteRank rank)
{
    const char *effect = operator_effect_of_overwrite(hint->session, hint->event->change);
    if (!effect && rank != OVERWRITE_FIRST)
        effect = "replace another row, whose key is equal under the target's collation";
    g_string_append(hint->text, "To write all of the transaction over what the target holds");
    if (effect)
        g_string_append_printf(hint->text, ", which may %s", effect);
    g_string_append(hint->text, ":\n");
    add_resume(hint, "--overwrite ");
}

static void add_resync(const Hint *hint)
{
    g_autofree char *command = resync_format_command(
        hint->session->syncer->options.task->name, &hint->event->change->binding->target->name, "");
    g_string_append_printf(hint->text, "To make the whole table equal to its source:\n%s\nThen:\n",
                           command);
    add_resume(hint, "");
}

static bool add_schema_advice(const Hint *hint)
{
    const TableName *table = row_decoder_last_table(hint->session->sync.decoder);
    if (!table || !error_is(hint->cause, ERROR_SCHEMA_MISMATCH))
        return false;
    g_autofree char *source = shell_word(hint->session->syncer->options.source->source_id);
    g_autofree char *schema = shell_word(table->schema);
    g_autofree char *name = shell_word(table->table);
    g_string_append_printf(
        hint->text,
        "To take the table's definition from the source as it is now (or else give a file "
        "with its CREATE TABLE in place of the flag):\n"
        "binlog-schema update --source=%s --from-source %s %s %s\nThen:\n",
        source, hint->task, schema, name);
    add_resume(hint, "");
    return true;
}

static const char *default_fix(const Hint *hint)
{
    const GError *cause = hint->cause;
    if (error_is(cause, ERROR_TARGET_DRIFT))
        return "put the row back on the target";
    if (duplicate_key_is_cause(cause) && hint->event->change)
        return "give the target's row another key, or remove it if no source has it";
    if (duplicate_key_is_cause(cause))
        return "find out why the target's rows are equal in that key: its columns may have another "
               "collation than the source's, or the rows may come from several shards";
    return error_server_code(cause) ? "change the target so that it accepts the event" : NULL;
}

/* Nothing that is done to the target or the source now changes such an event. */
static bool needs_operator(const GError *cause)
{
    return error_is(cause, ERROR_UNSUPPORTED) || error_is(cause, ERROR_SQL_SYNTAX);
}

static void add_fix(const Hint *hint, const char *fix)
{
    if (!fix && *error_hint(hint->cause))
        fix = error_hint(hint->cause);
    if (!fix && add_schema_advice(hint))
        return;
    if (!fix)
        fix = default_fix(hint);
    /* Advice of several lines ends in a command, which a full stop would spoil. */
    if (fix)
        g_string_append_printf(hint->text, "To fix the cause, %s%s\n", fix,
                               strchr(fix, '\n') ? "" : ".");
    if (needs_operator(hint->cause))
        return;
    g_string_append(hint->text, fix ? "Then:\n" : "To try again:\n");
    add_resume(hint, "");
}

/* The DDL that the target has refused, as a word for a shell, if running it unedited would only
 * fail in the same way; else NULL. The clauses of an ALTER would run one by one, and a statement
 * that Sluice itself has refused or changed would get past that guard. */
static char *editable_statement(const Hint *hint)
{
    const char *sql = hint->event->sql;
    if (!sql || *sql != '[' || !hint->session->reading.source || !error_server_code(hint->cause) ||
        *error_hint(hint->cause) || strlen(sql) > EDITABLE_BYTES || strchr(sql, '\n'))
        return NULL;
    g_autofree char *inside = g_strndup(sql + 1, strlen(sql) - 2);
    g_autoptr(GPtrArray) statements = statement_split(inside, NULL);
    bool single = statements && statements->len == (g_str_has_prefix(inside, "USE ") ? 2 : 1);
    return single ? shell_word(inside) : NULL;
}

static void add_replacement(const Hint *hint)
{
    g_autofree char *statement = editable_statement(hint);
    if (!statement) {
        g_string_append(hint->text, "To run your own SQL in its place, use sql-replace with the "
                                    "arguments of the next command, and add the SQL.\n");
        return;
    }
    g_string_append(hint->text, "To run other SQL in its place, edit this:\n");
    add_operator(hint, "sql-replace", "", statement);
}

static void add_skips(const Hint *hint, const char *purpose)
{
    Session *session = hint->session;
    const FailedEvent *event = hint->event;
    g_autofree char *rows = session->reading.source
                                ? operator_effect_of_skip(session, event->pos->offset, event->inner)
                                : NULL;
    g_string_append(hint->text, purpose);
    if (rows)
        g_string_append_printf(hint->text, ", which drops its changes to %s", rows);
    g_string_append(hint->text, ":\n");
    add_operator(hint, "sql-skip", "", NULL);

    g_autofree char *all = rows ? operator_effect_of_skip(session, 0, 0) : NULL;
    if (all) {
        g_string_append_printf(
            hint->text, "To skip all of its transaction, which drops its changes to %s:\n", all);
        add_operator(hint, "sql-skip", "--whole-transaction ", NULL);
    }
    g_string_append(hint->text, "After a replacement or a skip:\n");
    add_resume(hint, "");
}

static void add_ways(const Hint *hint)
{
    if (error_is(hint->cause, ERROR_OUTCOME_UNKNOWN)) {
        g_string_append(hint->text, "Look at the target first. If it lacks the event, run it:\n");
        add_resume(hint, "--overwrite ");
        add_replacement(hint);
        add_skips(hint, "If the target has it already, skip the event");
        return;
    }
    g_autofree char *fix = NULL;
    OverwriteRank overwrite = judge_overwrite(hint, &fix);
    if (overwrite == OVERWRITE_FIRST)
        add_overwrite(hint, overwrite);
    add_fix(hint, fix);
    if (overwrite != OVERWRITE_NEVER)
        add_resync(hint);
    if (overwrite == OVERWRITE_AFTER_FIX)
        add_overwrite(hint, overwrite);
    /* The next event would fail in the same way. */
    if (error_is(hint->cause, ERROR_FENCED) || error_is(hint->cause, ERROR_DB_ACCESS))
        return;
    add_replacement(hint);
    add_skips(hint, "To skip the event");
}

void stop_hint_set(Session *session, const FailedEvent *event, GError **error)
{
    const SyncerOptions *options = &session->syncer->options;
    g_autofree char *task = shell_word(options->task->name);
    g_autofree char *worker = shell_word(options->worker);
    g_autofree char *position = binlog_pos_format(event->pos);
    g_autofree char *quoted = shell_word(position);
    g_autoptr(GString) text = g_string_new(NULL);
    add_ways(&(Hint){session, event, *error, text, task, worker, quoted});
    error_set_hint(error, "%s", g_strchomp(text->str));
}
