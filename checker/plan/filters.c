/* A filter drops events, not rows, so the rows that it touches cannot simply be left out: the copy
 * brings a row whose insert would be dropped. A filter instead excuses the one kind of difference
 * that it can cause, once it has dropped such an event: see checker/read/excuses.h. */
#include "checker/plan/plan_private.h"
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rules/condition.h"
#include "lib/rules/expression.h"
#include "syncer/ddl/kept_rows.h"

static const struct {
    FilterRowEvent event;
    Excuse excuse;
} EVENTS[] = {
    {FILTER_INSERT, EXCUSE_MISSING},
    {FILTER_DELETE, EXCUSE_EXTRA},
    {FILTER_UPDATE, EXCUSE_DIFFERENT},
};

static void add_term(GString *bits, const char *format, const char *condition, Excuse excuse)
{
    g_autofree char *test = sql_format(format, condition ? condition : "TRUE");
    g_autofree char *term = sql_format("|CASE WHEN %s THEN %u ELSE 0 END", test, (uint64_t)excuse);
    if (!strstr(bits->str, term))
        g_string_append(bits, term);
}

/* Sets *pinned to the condition as the syncer reads it, and *lapsed if the part lacks one of its
 * columns. Any other fault of the condition shows when rows are read. */
static bool pin_condition(Draft *draft, const TablePart *part, const char *text, char **pinned,
                          bool *lapsed, GError **error)
{
    if (!text)
        return true;
    const DbServer *server = &part->shape.server;
    ConditionContext context = {&part->name, part->shape.def, server_is_mariadb(server),
                                server->version, .zone = draft->task->timezone};
    g_autoptr(Condition) condition = condition_new(text, &context, error);
    const Reader *reader = condition ? readers_get(draft->readers, part->server, error) : NULL;
    if (!reader)
        return false;
    g_autoptr(GError) cause = NULL;
    db_exec(reader->db, &cause, "SELECT (%s\n) FROM %t LIMIT 0", condition->sql, part->name.schema,
            part->name.table);
    *lapsed |= condition_lacks_column(cause);
    *pinned = g_steal_pointer(&condition->sql);
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

/* The row after an event is looked for on the source, and the row before it on the target. */
static bool excuse_condition(Draft *draft, TablePart *part, const RowCondition *condition,
                             Excuse excuse, GString *const *bits, GError **error)
{
    g_autofree char *before = NULL, *after = NULL;
    bool lapsed = false;
    if (!pin_condition(draft, part, condition->before, &before, &lapsed, error) ||
        !pin_condition(draft, part, condition->after, &after, &lapsed, error))
        return false;
    if (lapsed) {
        part->lapsed |= excuse;
        draft_warn(draft,
                   "the expression filter \"%s\" names a column that the source's table lacks",
                   condition->name);
        return true;
    }
    part->conditional |= excuse;
    if (excuse != EXCUSE_EXTRA)
        add_term(bits[SIDE_SOURCE], "(%s\n)", after, excuse);
    if (excuse != EXCUSE_MISSING)
        add_term(bits[SIDE_TARGET], "(%s\n)", before, excuse);
    return true;
}

static bool has_parent(const GArray *cascades, const ForeignKey *key)
{
    FOR_EACH_ELEMENT (const ForeignKey, known, cascades)
        if (table_name_equal(&known->parent, &key->parent) && known->on_update == key->on_update &&
            known->on_delete == key->on_delete && known->clears == key->clears)
            return true;
    return false;
}

/* Returns its columns. */
static GPtrArray *add_link(TablePart *part, const char *schema, const char *table)
{
    ParentLink link = {.columns = strings_new()};
    table_name_set(&link.parent, schema, table);
    g_array_append_val(part->links, link);
    return link.columns;
}

static bool read_links(Draft *draft, TablePart *part, GError **error)
{
    const Reader *reader = readers_get(draft->readers, part->server, error);
    g_autoptr(DbResult) rows =
        reader
            ? db_query(reader->db, error,
                       "SELECT ordinal_position, referenced_table_schema, referenced_table_name, "
                       "column_name, referenced_column_name FROM "
                       "information_schema.key_column_usage WHERE table_schema=%q AND "
                       "table_name=%q AND referenced_table_name IS NOT NULL "
                       "ORDER BY constraint_name, ordinal_position",
                       part->name.schema, part->name.table)
            : NULL;
    for (GPtrArray *columns = NULL; rows && db_result_next(rows);) {
        if (!columns || db_result_number(rows, 0) == 1)
            columns = add_link(part, db_result_text(rows, 1), db_result_text(rows, 2));
        g_ptr_array_add(columns, g_strdup(db_result_text(rows, 3)));
        g_ptr_array_add(columns, g_strdup(db_result_text(rows, 4)));
    }
    return rows != NULL;
}

/* A dropped change to a parent takes with it the cascades, which the binlog does not show. */
static bool find_cascades(Draft *draft, TablePart *part, GError **error)
{
    GArray *keys = g_hash_table_lookup(draft->foreign_keys, part->server);
    const Reader *reader = keys ? NULL : readers_get(draft->readers, part->server, error);
    if (reader && (keys = foreign_keys_read(reader->db, error)))
        g_hash_table_insert(draft->foreign_keys, (void *)part->server, keys);
    for (guint reached = 0; keys && reached <= part->cascades->len; reached++) {
        TableName child =
            reached ? g_array_index(part->cascades, ForeignKey, reached - 1).parent : part->name;
        for (guint i = 0; i < keys->len; i++) {
            ForeignKey key = g_array_index(keys, ForeignKey, i);
            key.clears |= reached && g_array_index(part->cascades, ForeignKey, reached - 1).clears;
            if (!(key.on_update || key.on_delete) || !table_name_equal(&key.child, &child))
                continue;
            if (reached)
                add_link(part, key.parent.schema, key.parent.table);
            if (has_parent(part->cascades, &key))
                continue;
            ForeignKey own = {
                .on_update = key.on_update, .on_delete = key.on_delete, .clears = key.clears};
            table_name_set(&own.parent, key.parent.schema, key.parent.table);
            g_array_append_val(part->cascades, own);
        }
    }
    return keys != NULL;
}

static bool excuse_events(Draft *draft, TablePart *part, GString *const *bits, GError **error)
{
    const Rules *rules = draft_instance(draft, part)->rules;
    if (!rules_filter_rows(rules, &part->name))
        return !rules_have_filters(rules) || find_cascades(draft, part, error);
    for (size_t i = 0; i < G_N_ELEMENTS(EVENTS); i++) {
        bool kept = true;
        /* It fails for the action Error, which lets nothing pass unseen. */
        if (rules_keep_rows(rules, &part->name, EVENTS[i].event, &kept, NULL) && !kept)
            part->excuses |= EVENTS[i].excuse;
        g_autoptr(GArray) conditions =
            rules_row_conditions(rules, &part->name, EVENTS[i].event, error);
        if (!conditions)
            return false;
        FOR_EACH_ELEMENT (RowCondition, condition, conditions)
            if (!excuse_condition(draft, part, condition, EVENTS[i].excuse, bits, error))
                return false;
    }
    return find_cascades(draft, part, error) &&
           (part->cascades->len == 0 || read_links(draft, part, error));
}

static bool excuse_copy(Draft *draft, TablePart *part, GString *source_bits, GError **error)
{
    const CopyConfig *copy = &draft_instance(draft, part)->copy;
    bool copied = true;
    if (!copy_config_selects(copy, &part->name, &copied, error))
        return false;
    part->excuses |= copied ? 0 : EXCUSE_UNCOPIED;
    if (!copy->where)
        return true;
    g_autofree char *where = NULL;
    bool lapsed = false;
    if (!pin_condition(draft, part, copy->where, &where, &lapsed, error))
        return false;
    part->conditional |= EXCUSE_UNCOPIED;
    add_term(source_bits, "(%s\n) IS NOT TRUE", where, EXCUSE_UNCOPIED);
    return true;
}

/* Notes whether the task's filters would drop a statement that removes the part's rows. */
static void note_kept_rows(Draft *draft, const TablePart *part)
{
    static const char *const REMOVALS[] = {
        "TRUNCATE TABLE %t", "DROP TABLE %t", "ALTER TABLE %t DROP PARTITION p",
        "ALTER TABLE %t TRUNCATE PARTITION p", "DROP DATABASE %n"};
    const Rules *rules = draft_instance(draft, part)->rules;
    for (size_t i = 0; i < G_N_ELEMENTS(REMOVALS); i++) {
        g_autofree char *sql = sql_format(REMOVALS[i], part->name.schema, part->name.table);
        g_autoptr(Statement) statement =
            statement_parse(slice_of_string(sql), &(SqlContext){0}, NULL);
        bool kept = true;
        if (statement && rules_keep_part(rules, statement, 0, &kept, NULL) && !kept)
            draft->table->keeps_rows = "a TRUNCATE or a DROP that the task's filters left out";
    }
}

static void set_excuse_bits(Draft *draft, TablePart *part, const GString *bits)
{
    CheckTable *table = draft->table;
    if (bits->len == 0)
        return;
    if (table->column_count == 0 || table->columns[table->column_count - 1].role != ROLE_EXCUSE)
        draft_add_column(draft,
                         (CheckColumn){.name = "", .form = FORM_NUMBER, .role = ROLE_EXCUSE});
    part->columns[table->column_count - 1].expression = g_strdup(bits->str + 1);
    part->computed = true;
}

bool plan_filters(Draft *draft, GError **error)
{
    CheckTable *table = draft->table;
    const CheckTableOptions *options = &draft->options;
    TaskMode mode = draft->task->mode;
    g_autoptr(GString) target_bits = g_string_new(NULL);
    FOR_EACH_PART (part, table) {
        g_autoptr(GString) bits = g_string_new(NULL);
        bool is_source = part->server->side == SIDE_SOURCE;
        if (is_source &&
            ((mode != TASK_MODE_FULL &&
              !excuse_events(draft, part, (GString *[]){bits, target_bits}, error)) ||
             (mode != TASK_MODE_INCREMENTAL && !excuse_copy(draft, part, bits, error))))
            return false;
        if (is_source && mode != TASK_MODE_FULL)
            note_kept_rows(draft, part);
        set_excuse_bits(draft, part, is_source ? bits : target_bits);
        part->condition =
            g_strdup(!is_source && options->target_range ? options->target_range : options->range);
        part->computed |= part->condition != NULL;
        part->zone = part->computed ? draft->task->timezone : NULL;
    }
    return true;
}

static bool find_kept_rows(CheckTable *table, Db *db, GError **error)
{
    const TaskConfig *task = table->task;
    for (guint i = 0; i < task->instances->len && !table->keeps_rows; i++) {
        const InstanceConfig *instance = task->instances->pdata[i];
        Meta *meta = meta_of_task(task, instance->source_id);
        g_autofree char *reason = NULL;
        bool read = kept_rows_read(meta, db, &table->name, &reason, error);
        meta_free(meta);
        if (!read)
            return false;
        if (reason)
            table->keeps_rows = "a TRUNCATE, a DROP or a RENAME that the task passed over";
    }
    return true;
}

bool check_plan_find_kept(CheckPlan *plan, Cancel *cancel, GError **error)
{
    g_autoptr(Readers) readers = readers_new(cancel);
    g_autoptr(GError) cause = NULL;
    for (guint i = 0; i < plan->tables->len && !cause; i++) {
        CheckTable *table = plan->tables->pdata[i];
        const Reader *target = readers_get(readers, table->own_target, error);
        if (!target)
            return false;
        if (target->db)
            find_kept_rows(table, target->db, &cause);
    }
    /* The target may have no meta schema, or hide it from the account. */
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}
