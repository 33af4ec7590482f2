#include "syncer/ddl/ddl_plan.h"

#include "syncer/ddl/ddl_fill.h"
#include "syncer/ddl/spare_name.h"
#include "target/ddl/table_sql.h"

/* One statement while its parts are judged. */
typedef struct {
    const Scope *scope;
    const Statement *statement;
    const TableName *as;
    Router router;
    GHashTable *carried; /* excluded names that an included table has been renamed to */
    GHashTable *spares;  /* such names to the TableName that stands for each on the target */
} DdlPlanner;

static void resync_need_clear(ResyncNeed *need)
{
    table_name_clear(&need->table);
    g_free(need->reason);
}

DdlPlan *ddl_plan_new(void)
{
    DdlPlan *plan = g_new0(DdlPlan, 1);
    plan->resyncs = g_array_new(false, true, sizeof(ResyncNeed));
    g_array_set_clear_func(plan->resyncs, (GDestroyNotify)resync_need_clear);
    plan->steps = POINTERS_FREED_BY(ddl_step_free);
    plan->texts = strings_new();
    plan->error_sql = g_string_new(NULL);
    plan->complete = true;
    return plan;
}

void ddl_plan_free(DdlPlan *plan)
{
    g_ptr_array_unref(plan->steps);
    g_ptr_array_unref(plan->texts);
    g_string_free(plan->error_sql, true);
    g_array_unref(plan->resyncs);
    g_free(plan->handling);
    g_free(plan->followed);
    g_free(plan->passed_over);
    g_free(plan);
}

const ResyncNeed *ddl_plan_find_need(const DdlPlan *plan, const TableName *table)
{
    FOR_EACH_ELEMENT (ResyncNeed, resync, plan->resyncs)
        if (table_name_equal(&resync->table, table))
            return resync;
    return NULL;
}

void ddl_plan_need_resync(DdlPlan *plan, const TableName *table, ResyncKind kind,
                          const char *reason)
{
    const ResyncNeed *earlier = ddl_plan_find_need(plan, table);
    if (earlier && earlier->kind >= kind)
        return;
    if (earlier)
        g_array_remove_index(plan->resyncs, (guint)(earlier - (ResyncNeed *)plan->resyncs->data));
    ResyncNeed need = {.kind = kind, .reason = g_strdup(reason)};
    table_name_set(&need.table, table->schema, table->table);
    g_array_append_val(plan->resyncs, need);
}

bool ddl_plan_add_drop(DdlPlan *plan, const GPtrArray *names, bool views, GError **error)
{
    if (names->len == 0)
        return true;
    DdlStep *step = ddl_step_repeatable(
        target_sql_drop((const TableName **)names->pdata, names->len, views), error);
    if (step)
        g_ptr_array_add(plan->steps, step);
    return step != NULL;
}

PartHandling *ddl_plan_handling(DdlPlan *plan, const Statement *statement, unsigned index)
{
    if (!plan->handling)
        plan->handling = g_new0(PartHandling, statement_part_count(statement));
    plan->handled = statement;
    return &plan->handling[index];
}

PartHandling ddl_plan_handling_of(const DdlPlan *plan, unsigned index)
{
    return plan->handling ? plan->handling[index] : PART_PLANNED;
}

static const TableName *real_name(const DdlPlanner *judge, const TableName *name)
{
    bool is_shadow =
        judge->as && table_name_equal(name, &statement_part(judge->statement, 0)->table);
    return is_shadow ? judge->as : name;
}

static bool route_for_judge(const void *data, const TableName *from, TableName *to, GError **error)
{
    const DdlPlanner *judge = data;
    const TableName *spare = g_hash_table_lookup(judge->spares, from);
    if (spare)
        table_name_set(to, spare->schema, spare->table);
    return spare || rules_route(judge->scope->rules, real_name(judge, from), to, error);
}

/* Sets *concerns: whether the part changes a table of the target. */
static bool judge_tables(DdlPlanner *judge, const StatementPart *part, bool *concerns,
                         GError **error)
{
    *concerns = false;
    const TableName *name = real_name(judge, &part->table);
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(judge->scope, name, &role, error))
        return false;
    *concerns = role == TABLE_INCLUDED || g_hash_table_contains(judge->carried, &part->table);
    if (part->clause != CLAUSE_RENAME_TABLE) {
        *concerns &=
            !scope_is_rebuilding(judge->scope, name) || statement_drops_table(judge->statement);
        return true;
    }
    TableRole other = TABLE_EXCLUDED;
    if (!*concerns || !scope_role(judge->scope, &part->other, &other, error))
        return !*concerns;
    g_hash_table_add(judge->carried, (gpointer)&part->other);
    g_auto(TableName) from = {0};
    g_auto(TableName) to = {0};
    if (!route_for_judge(judge, &part->table, &from, error) ||
        !route_for_judge(judge, &part->other, &to, error))
        return false;
    *concerns = !table_name_equal(&from, &to);
    if (!*concerns || other == TABLE_INCLUDED || g_hash_table_contains(judge->spares, &part->other))
        return true;
    if (!spare_name_find(judge->scope->target, &from, judge->spares, &to, error))
        return false;
    g_hash_table_insert(judge->spares, (gpointer)&part->other, table_name_copy(&to));
    return true;
}

static void need_rows_of(DdlPlan *plan, const TableName *table, const TableName *giver)
{
    g_autofree char *label = table_name_format(giver);
    g_autofree char *reason =
        g_strdup_printf("it exchanged rows with %s, which the target lacks", label);
    ddl_plan_need_resync(plan, table, RESYNC_VALUES, reason);
}

/* Clears *keep if the part brings rows that neither the binlog nor the target has. */
static bool judge_unlogged_rows(const DdlPlanner *judge, const StatementPart *part, DdlPlan *plan,
                                bool *keep, GError **error)
{
    if (*keep && part->clause == CLAUSE_TABLESPACE_FILE) {
        ddl_plan_need_resync(plan, &part->table, RESYNC_VALUES,
                             "its tablespace was discarded or imported");
        *keep = false;
    }
    if (part->clause != CLAUSE_EXCHANGE_PARTITION)
        return true;
    bool has_table = false, has_other = false;
    if (!scope_follows(judge->scope, &part->table, &has_table, error) ||
        !scope_follows(judge->scope, &part->other, &has_other, error))
        return false;
    if (has_other && !has_table)
        need_rows_of(plan, &part->other, &part->table);
    if (*keep && !has_other)
        need_rows_of(plan, &part->table, &part->other);
    *keep &= has_other;
    return true;
}

static bool judge_part(DdlPlanner *judge, unsigned index, DdlPlan *plan, bool *keep, GError **error)
{
    const StatementPart *part = statement_part(judge->statement, index);
    if ((!judge->as && plan->passed_over && plan->passed_over[index]) ||
        (judge->statement == plan->handled && plan->handling[index] != PART_PLANNED))
        return true;
    if (!judge_tables(judge, part, keep, error))
        return false;
    if (!*keep)
        return true;
    const TableName *name = real_name(judge, &part->table);
    const TableDef *before = NULL;
    if (name->table && !schema_tracker_get(judge->scope->tracker, name, &before, error))
        return false;
    if (!rules_keep_part_as(judge->scope->rules, judge->statement, index, name, before, keep,
                            error))
        return false;
    plan->complete &= *keep;
    plan->changes_primary_key |=
        part->clause == CLAUSE_ADD_PRIMARY_KEY || part->clause == CLAUSE_DROP_PRIMARY_KEY;
    return !*keep || !plan->veto.judge ||
           plan->veto.judge(plan->veto.data, judge->statement, index, name, keep, error);
}

bool ddl_part_append_texts(GPtrArray *texts, const Statement *statement, unsigned index,
                           const Router *router, GError **error)
{
    static const PartTextForm FORMS[] = {PART_TEXT_BARE, PART_TEXT_WRAPPED};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMS); i++) {
        char *text = statement_part_text(statement, index, router, FORMS[i], error);
        if (!text)
            return false;
        g_ptr_array_add(texts, text);
    }
    return true;
}

static bool note_source(DdlPlan *plan, const Scope *scope, DdlStep *step, GError **error)
{
    const TableDef *tracked = NULL;
    if (!schema_tracker_get(scope->tracker, &step->subject, &tracked, error))
        return false;
    step->source = tracked ? table_def_copy(tracked) : NULL;
    if (tracked && !plan->followed)
        plan->followed = table_def_format_tracked(tracked, step->subject.table);
    return true;
}

/* Only a target whose tables have other character sets needs to be told the source's. */
static bool note_charset(const Scope *scope, DdlStep *step, GError **error)
{
    const TableDef *tracked = NULL;
    if (db_can(scope->target, CONVERTS_TEXT))
        return true;
    if (step->kind == STATEMENT_CREATE_TABLE)
        return schema_tracker_find_charset(scope->tracker, step->subject.schema, &step->charset,
                                           error);
    if (ddl_step_alters(step) &&
        !schema_tracker_get(scope->tracker, &step->subject, &tracked, error))
        return false;
    step->charset = tracked ? g_strdup(tracked->charset) : NULL;
    return true;
}

bool ddl_plan_add(DdlPlan *plan, const Scope *scope, const Query *query, const TableName *as,
                  GError **error)
{
    g_autoptr(GHashTable) carried = table_name_index_new();
    g_autoptr(GHashTable) spares = g_hash_table_new_full(table_name_hash, table_name_equal, NULL,
                                                         (GDestroyNotify)table_name_free);
    DdlPlanner judge = {.scope = scope,
                        .statement = query->statement,
                        .as = as,
                        .carried = carried,
                        .spares = spares};
    judge.router = (Router){route_for_judge, &judge};
    unsigned parts = statement_part_count(query->statement);
    g_autofree bool *keep = g_new0(bool, parts);
    bool does_something = false;
    for (unsigned i = 0; i < parts; i++) {
        if (!judge_part(&judge, i, plan, &keep[i], error) ||
            !judge_unlogged_rows(&judge, statement_part(query->statement, i), plan, &keep[i],
                                 error))
            return false;
        does_something |= keep[i] && (parts == 1 || statement_part(query->statement, i)->clause !=
                                                        CLAUSE_ALGORITHM);
    }
    if (does_something && !ddl_fill_judge(plan, scope, query, as, keep, &does_something, error))
        return false;
    if (!does_something)
        return true;

    for (unsigned i = 0; i < parts; i++) {
        if (!keep[i])
            continue;
        if (!ddl_part_append_texts(plan->texts, query->statement, i, &judge.router, error))
            return false;
        g_string_append_printf(plan->error_sql, "%s%s", plan->error_sql->len ? " " : "",
                               (const char *)plan->texts->pdata[plan->texts->len - 1]);
    }
    const TableName *subject = as ? as : &statement_part(query->statement, 0)->table;
    DdlStep *step = ddl_step_from_query(query, keep, &judge.router, error);
    if (!step)
        return false;
    table_name_set(&step->subject, subject->schema, subject->table);
    g_ptr_array_add(plan->steps, step);
    return note_charset(scope, step, error) &&
           (as || !ddl_step_alters(step) || note_source(plan, scope, step, error));
}
