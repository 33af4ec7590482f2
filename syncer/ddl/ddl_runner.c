#include "syncer/ddl/ddl_runner.h"

#include "lib/base/error.h"
#include "lib/base/fault.h"
#include "lib/base/log.h"
#include "lib/sql/lex/charset.h"
#include "meta/schema/connection_lock.h"
#include "syncer/ddl/ddl_recovery.h"
#include "target/ddl/ddl_session.h"
#include "target/ddl/metadata_lock.h"
#include "target/ddl/step_text.h"
#include "target/tidb/alter_progress.h"
#include "target/tidb/ddl_warnings.h"
#include "target/tidb/text.h"

enum {
    SHOWN_BYTES = 2000,
    SERVER_DUPLICATE_COLUMN = 1060,
    SERVER_DUPLICATE_KEY_NAME = 1061,
    SERVER_NOTHING_TO_DROP = 1091,
};

typedef struct {
    const DdlJob *job;
    const Meta *meta;
    Db *db; /* holds the lock CONNECTION_STATEMENT */
    DdlEnvironment environment;
    bool as_source;      /* db has the session of a source's statement */
    AlterProgress split; /* of the step at hand; zeroed unless it runs in pieces */
} DdlRunner;

static void runner_clear(DdlRunner *runner)
{
    g_clear_pointer(&runner->db, db_close);
    g_ptr_array_unref(runner->environment.warnings);
    alter_progress_clear(&runner->split);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DdlRunner, runner_clear)

static bool uses_markers(const DdlJob *job)
{
    FOR_EACH (const DdlStep, step, job->steps)
        if (step->recovery == RECOVER_BY_MARKER)
            return true;
    return job->earlier->state != INTENT_NONE;
}

/* Commits an intent, after writes (may be NULL), on db or else on the control connection. */
static bool record(DdlRunner *runner, Intent intent, Slice text, Db *db, MetaWrites *writes,
                   GError **error)
{
    const DdlJob *job = runner->job;
    g_autoptr(MetaWrites) own = meta_writes_new();
    MetaWrites *all = writes ? writes : own;
    intent.operator_id = (char *)job->operator_id;
    intent_write(runner->meta, &job->key, &intent, text, all);
    return checkpoint_commit(job->checkpoint, db, job->applied, all, error) &&
           (!uses_markers(job) ||
            ddl_recovery_sweep(runner->meta, job->checkpoint->db, intent.evidence, error));
}

/* A target that converts no text gets the statement in UTF-8. The result borrows step and query. */
static DdlStep step_as_sent(const DdlRunner *runner, const DdlStep *step, Query *query)
{
    DdlStep sent = *step;
    if (step->query && !db_can(runner->db, CONVERTS_TEXT) &&
        charset_is_foreign(step->query->context.charset)) {
        *query = *step->query;
        query->context.charset = "utf8mb4";
        sent.query = query;
    }
    return sent;
}

/* A user's statements share a session; each of the source's needs a fresh one. */
static bool open_session(DdlRunner *runner, const DdlStep *step, GError **error)
{
    const DdlJob *job = runner->job;
    if (step->query || runner->as_source)
        g_clear_pointer(&runner->db, db_close);
    runner->as_source = step->query != NULL;
    if (!runner->db) {
        runner->db = fence_connect(&job->checkpoint->fence, db_connect, job->options->target,
                                   job->cancel, error);
        if (!runner->db ||
            !connection_lock_take(runner->meta, runner->db, CONNECTION_STATEMENT, error))
            return false;
    }
    Query query;
    DdlStep sent = step_as_sent(runner, step, &query);
    bool prepared = ddl_session_prepare(runner->db, &sent, &runner->environment, error);
    FOR_EACH (const char, warning, runner->environment.warnings)
        sync_status_warn(job->status, "%s", warning);
    return prepared;
}

static bool run_in_transaction(DdlRunner *runner, const DdlStep *step, unsigned index,
                               GError **error)
{
    g_autoptr(MetaWrites) writes = meta_writes_new();
    meta_writes_add_target_sql(writes, step->sql->str);
    Intent next = {.state = INTENT_WAITING, .step = index + 1};
    return record(runner, next, slice_of_string(""), runner->db, writes, error);
}

static void report_notes(const DdlRunner *runner, const GPtrArray *notes)
{
    FOR_EACH (const char, note, notes)
        sync_status_warn(runner->job->status, "DDL at %s: %s", runner->job->key.position, note);
}

static GString *spell_for_target(const DdlRunner *runner, const DdlStep *step, GError **error)
{
    g_autoptr(GPtrArray) notes = strings_new();
    GString *sql = ddl_step_spell(step, runner->job->checkpoint->db, notes, error);
    report_notes(runner, notes);
    return sql;
}

/* The rest of the message has the statement in DM's spelling, which is not what the target read. */
static bool report_as_sent(Slice sql, GError **cause, GError **error)
{
    g_autofree char *shown =
        g_utf8_make_valid((const char *)sql.data, (gssize)MIN(sql.size, SHOWN_BYTES));
    g_prefix_error(cause, "sent as [%s%s]: ", shown, sql.size > SHOWN_BYTES ? "..." : "");
    return error_move(error, cause);
}

/* The column or the key is there already, or is gone already. */
static bool is_repeat(const GError *refusal)
{
    unsigned code = error_server_code(refusal);
    return code == SERVER_DUPLICATE_COLUMN || code == SERVER_DUPLICATE_KEY_NAME ||
           code == SERVER_NOTHING_TO_DROP;
}

static bool pin(void *data, GError **error)
{
    const DdlRunner *runner = data;
    const Checkpoint *checkpoint = runner->job->checkpoint;
    return fence_pin(&checkpoint->fence, checkpoint->db, runner->db, error);
}

static bool run_statement(const DdlRunner *runner, const DdlStep *step, Slice text, GError **error)
{
    const DdlJob *job = runner->job;
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    /* These lock no table that is in use, and a schema's name stands for all of its tables. */
    bool is_new = step->kind == STATEMENT_CREATE_DATABASE ||
                  step->kind == STATEMENT_ALTER_DATABASE || step->kind == STATEMENT_CREATE_TABLE;
    /* An operator's other statements would stay inside the pin's transaction. */
    bool commits = step->query || statement_part_count(step->statement) > 0;
    MetadataWait wait = {job->checkpoint->db,    is_new ? none : step->tables, job->stop,
                         job->options->throttle, commits ? pin : NULL,         (void *)runner};
    if (!metadata_lock_run(runner->db, text, &wait, error))
        return false;
    g_autoptr(GPtrArray) notes = strings_new();
    ddl_warnings_read(runner->db, notes);
    report_notes(runner, notes);
    return true;
}

/* digest is NULL for a statement that the target has refused. */
static bool record_attempt(DdlRunner *runner, unsigned index, const char *digest, Slice text,
                           GError **error)
{
    AlterProgress split = {runner->split.pieces, runner->split.next, (char *)digest};
    /* Once a piece has run, the statement as a whole stays started. */
    if (!digest && split.next == 0)
        return record(runner, (Intent){.state = INTENT_WAITING, .step = index}, text, NULL, NULL,
                      error);
    g_autofree char *evidence = split.pieces ? alter_progress_format(&split) : g_strdup(digest);
    return record(runner, (Intent){INTENT_STARTED, index, NULL, evidence}, text, NULL, NULL, error);
}

/* The fence counts commits, and DDL is none. So a commit follows it, and then it is looked for: a
 * later loss of the statement takes that commit along. */
static bool confirm(const DdlRunner *runner, const DdlStep *step, Slice text, const char *evidence,
                    GError **error)
{
    Checkpoint *checkpoint = runner->job->checkpoint;
    if (db_can(checkpoint->db, RUNS_DDL_AS_JOBS) ||
        !(step->recovery == RECOVER_BY_MARKER || (step->query && ddl_step_alters(step))))
        return true;
    bool lost = false;
    if (!checkpoint_commit(checkpoint, NULL, NULL, NULL, error) ||
        !ddl_recovery_find_loss(runner->meta, checkpoint->db, step, text, evidence, &lost, error))
        return false;
    return !lost || error_set(error, ERROR_TARGET_CHANGED,
                              "the target has lost the statement that it had just run");
}

static bool send_with_intent(DdlRunner *runner, const DdlStep *step, unsigned index, GString *sql,
                             GError **error)
{
    g_autofree char *evidence =
        ddl_recovery_prepare(runner->meta, runner->job->checkpoint->db, step, sql, error);
    Slice text = slice_of(sql->str, sql->len);
    fault_point("ddl-before-intent");
    if (!evidence || !record_attempt(runner, index, evidence, text, error))
        return false;
    fault_point("ddl-after-intent");
    g_autoptr(GError) cause = NULL;
    if (run_statement(runner, step, text, &cause)) {
        fault_point("ddl-after-statement");
        return confirm(runner, step, text, evidence, error);
    }
    if (error_is(cause, ERROR_DB_CONNECTION) || error_is(cause, ERROR_CANCELLED))
        return error_move(error, &cause);
    /* It did not run, so what the user now does to the table must not be taken for its work. */
    if (!record_attempt(runner, index, NULL, text, error))
        return false;
    if (!step->query)
        return error_move(error, &cause);
    if (step->may_be_done && is_repeat(cause)) {
        log_info("another shard has made the change at %s: %s", runner->job->key.position,
                 cause->message);
        return true;
    }
    if (step->kind != STATEMENT_CREATE_VIEW || error_is_transient(cause))
        return report_as_sent(text, &cause, error);
    /* A view holds no rows, and may rest on a routine or a table that is not replicated. */
    g_autofree char *name = table_name_format(g_ptr_array_index(step->tables, 0));
    g_autofree char *what = g_strdup_printf("view %s", name);
    sync_status_warn(runner->job->status, "the target refused %s: %s", what, cause->message);
    sync_status_pass_over(runner->job->status, what);
    return true;
}

/* Each piece of a split ALTER changes the definitions, or can run twice. */
static DdlStep step_of_piece(const DdlStep *step)
{
    DdlStep piece = *step;
    piece.recovery = RECOVER_BY_DEFINITIONS;
    return piece;
}

/* Whoever skips or replaces the event must know what is left to do. */
static bool report_unfinished(const AlterProgress *split, GError **error)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    for (guint i = split->next; i < split->pieces->len; i++)
        g_string_append_printf(rest, "%s%s", rest->len ? "; " : "",
                               (char *)split->pieces->pdata[i]);
    g_autofree char *shown = g_utf8_make_valid(rest->str, (gssize)MIN(rest->len, SHOWN_BYTES));
    return error_prefix(error, "%u of its %u steps have run, and [%s%s] is left: ", split->next,
                        split->pieces->len, shown, rest->len > SHOWN_BYTES ? "..." : "");
}

static bool run_pieces(DdlRunner *runner, const DdlStep *step, unsigned index, GError **error)
{
    AlterProgress *split = &runner->split;
    DdlStep piece = step_of_piece(step);
    for (; split->next < split->pieces->len; split->next++) {
        g_autoptr(GString) sql = g_string_new(split->pieces->pdata[split->next]);
        if (!send_with_intent(runner, &piece, index, sql, error))
            return split->next > 0 && report_unfinished(split, error);
    }
    alter_progress_clear(split);
    return true;
}

static GPtrArray *split_for_target(const DdlRunner *runner, const DdlStep *step, const char *sql,
                                   GError **error)
{
    g_autoptr(GPtrArray) notes = strings_new();
    GPtrArray *pieces = ddl_step_split(step, sql, runner->job->checkpoint->db, notes, error);
    report_notes(runner, notes);
    return pieces;
}

static bool run_with_intent(DdlRunner *runner, const DdlStep *step, unsigned index, GError **error)
{
    Query query;
    DdlStep sent = step_as_sent(runner, step, &query);
    if (runner->split.pieces)
        return run_pieces(runner, &sent, index, error);
    g_autoptr(GString) sql = spell_for_target(runner, step, error);
    if (!sql || sql->len == 0)
        return sql != NULL;
    if (!ddl_session_settle_bounds(step, sql, &runner->environment, error) ||
        (sent.query != step->query && !tidb_statement_convert(sql, &step->query->context, error)))
        return false;
    if (!ddl_step_needs_split(step, sql, db_server(runner->db)))
        return send_with_intent(runner, &sent, index, sql, error);
    g_autoptr(GPtrArray) pieces = split_for_target(runner, &sent, sql->str, error);
    if (!pieces || pieces->len == 0)
        return pieces != NULL;
    if (pieces->len == 1)
        return send_with_intent(runner, &sent, index, g_string_assign(sql, pieces->pdata[0]),
                                error);
    runner->split.pieces = g_steal_pointer(&pieces);
    return run_pieces(runner, &sent, index, error);
}

static bool run_step(DdlRunner *runner, const DdlStep *step, unsigned index, bool done,
                     GError **error)
{
    /* What a finished step set up for the session is needed again. */
    if (step->kind == STATEMENT_USE || step->kind == STATEMENT_SET)
        return open_session(runner, step, error) &&
               db_run(runner->db, slice_of(step->sql->str, step->sql->len), NULL, error);
    if (done)
        return true;
    return open_session(runner, step, error) &&
           (step->kind == STATEMENT_DML ? run_in_transaction : run_with_intent)(runner, step, index,
                                                                                error);
}

/* Moves split->next past the interrupted piece if that ran, and *first past the step if all did. */
static bool settle_pieces(const DdlJob *job, AlterProgress *split, unsigned *first, GError **error)
{
    DdlStep piece = step_of_piece(g_ptr_array_index(job->steps, *first));
    DdlOutcome outcome = OUTCOME_NOT_RUN;
    if (split->digest && !ddl_recovery_judge(job->checkpoint->meta, job->checkpoint->db, &piece,
                                             split->digest, &outcome, error))
        return false;
    split->next += outcome == OUTCOME_RAN;
    if (split->next == split->pieces->len) {
        alter_progress_clear(split);
        ++*first;
    }
    return true;
}

/* Sets *first to the first step that has not run, and *split if some of its pieces may have. */
static bool settle(const DdlJob *job, unsigned *first, AlterProgress *split, GError **error)
{
    const Intent *earlier = job->earlier;
    bool same_steps =
        earlier->state != INTENT_NONE && strcmp(earlier->operator_id, job->operator_id) == 0;
    *first = same_steps ? earlier->step : 0;
    if (!same_steps || earlier->state != INTENT_STARTED || *first >= job->steps->len)
        return true;
    if (!alter_progress_parse(earlier->evidence, split, error))
        return false;
    if (split->pieces)
        return settle_pieces(job, split, first, error);
    DdlOutcome outcome = OUTCOME_UNKNOWN;
    if (!ddl_recovery_judge(job->checkpoint->meta, job->checkpoint->db,
                            g_ptr_array_index(job->steps, *first), earlier->evidence, &outcome,
                            error))
        return false;
    if (outcome == OUTCOME_RAN) {
        log_info("the interrupted statement at %s had run", job->key.position);
        ++*first;
    }
    return outcome != OUTCOME_UNKNOWN || job->overwrite ||
           error_set(
               error, ERROR_OUTCOME_UNKNOWN,
               "statement %u of %u was interrupted, and the target does not show whether it ran",
               *first + 1, job->steps->len);
}

bool ddl_runner_run(const DdlJob *job, const DdlStep **failed, GError **error)
{
    g_auto(DdlRunner) runner = {.job = job,
                                .meta = job->checkpoint->meta,
                                .environment = {&job->options->source->from,
                                                job->options->task->timezone, job->cancel,
                                                strings_new()}};
    unsigned first = 0;
    if (!settle(job, &first, &runner.split, error))
        return false;
    for (unsigned i = 0; i < job->steps->len; i++) {
        const DdlStep *step = g_ptr_array_index(job->steps, i);
        sync_status_count_ddl(job->status);
        if (!run_step(&runner, step, i, i < first, error)) {
            *failed = step;
            return false;
        }
    }
    fault_point("ddl-before-done");
    if ((job->before_closing && !job->before_closing(job->data, job->closing, error)) ||
        !record(&runner, (Intent){.state = INTENT_DONE}, slice_of_string(""), NULL, job->closing,
                error))
        return false;
    fault_point("ddl-after-done");
    return true;
}
