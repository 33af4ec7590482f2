#include "stream/schema/lineage.h"

#include "lib/rules/online_ddl.h"

typedef struct {
    const LineageOptions *options;
    Lineage *lineage;
    const Statement *statement;
} LineageStep;

static void descendant_free(void *data)
{
    Descendant *descendant = data;
    table_name_clear(&descendant->name);
    g_clear_pointer(&descendant->def, table_def_free);
    g_free(descendant);
}

void lineage_free(Lineage *lineage)
{
    g_ptr_array_unref(lineage->descendants);
    g_free(lineage);
}

static void add_descendant(Lineage *lineage, const TableName *name, const Descendant *model)
{
    Descendant *descendant = g_memdup2(model, sizeof *model);
    descendant->name = (TableName){0};
    table_name_set(&descendant->name, name->schema, name->table);
    descendant->def = model->def ? table_def_copy(model->def) : NULL;
    descendant->is_copy = lineage->descendants->len > 0;
    g_ptr_array_add(lineage->descendants, descendant);
}

static Descendant *find(const Lineage *lineage, const TableName *name)
{
    for (guint i = 0; name->table && i < lineage->descendants->len; i++) {
        Descendant *descendant = lineage->descendants->pdata[i];
        if (table_name_equal(&descendant->name, name))
            return descendant;
    }
    return NULL;
}

static OnlineRole role_of(const LineageStep *step, const TableName *name, TableName *real)
{
    OnlineRole role = ONLINE_REAL;
    return rules_online_role(step->options->rules, name, &role, real, NULL) ? role : ONLINE_REAL;
}

/* Whether the target surely does the same. It does not for one shard of a merged table, which any
 * routed table may be. */
static bool reaches_target(const LineageStep *step, unsigned index, const TableName *name)
{
    const Rules *rules = step->options->rules;
    bool included = false;
    bool kept = false;
    g_auto(TableName) routed = {0};
    return !step->options->several_sources && rules_include(rules, name, &included, NULL) &&
           included && rules_keep_part(rules, step->statement, index, &kept, NULL) && kept &&
           rules_route(rules, name, &routed, NULL) && table_name_equal(&routed, name) &&
           !rules_merge_into(rules, &routed);
}

/* The tables of an online schema change are dropped on the target too, or never reach it. */
static void drop(const LineageStep *step, unsigned index, Descendant *descendant)
{
    g_auto(TableName) real = {0};
    if (role_of(step, &descendant->name, &real) == ONLINE_REAL)
        step->lineage->outlived |= !reaches_target(step, index, &descendant->name);
    step->lineage->steps++;
    g_ptr_array_remove(step->lineage->descendants, descendant);
}

static void drop_schema(const LineageStep *step)
{
    const GPtrArray *descendants = step->lineage->descendants;
    for (guint i = descendants->len; i > 0; i--) {
        Descendant *descendant = descendants->pdata[i - 1];
        if (g_str_equal(descendant->name.schema, statement_part(step->statement, 0)->table.schema))
            drop(step, 0, descendant);
    }
}

/* pt-online-schema-change spells its shadow out, where gh-ost says LIKE. */
static void create(const LineageStep *step)
{
    const StatementPart *part = statement_part(step->statement, 0);
    Descendant *replaced = find(step->lineage, &part->table);
    if (statement_is_conditional(step->statement))
        return;
    if (replaced)
        drop(step, 0, replaced);
    g_auto(TableName) real = {0};
    bool shadow = role_of(step, &part->table, &real) == ONLINE_SHADOW;
    const Descendant *model =
        find(step->lineage, shadow && !part->other.table ? &real : &part->other);
    if (!model)
        return;
    step->lineage->steps++;
    add_descendant(step->lineage, &part->table, model);
}

/* At the swap of an online schema change, the target may keep its table under the old name. */
static void rename_part(const LineageStep *step, unsigned index)
{
    const StatementPart *part = statement_part(step->statement, index);
    Descendant *descendant = find(step->lineage, &part->table);
    if (!descendant || part->clause != CLAUSE_RENAME_TABLE)
        return;
    g_auto(TableName) real = {0};
    step->lineage->outlived |= role_of(step, &part->other, &real) != ONLINE_REAL ||
                               !reaches_target(step, index, &part->table);
    step->lineage->steps++;
    table_name_set(&descendant->name, part->other.schema, part->other.table);
}

bool lineage_reshapes(const Statement *statement)
{
    bool reshapes = false;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        ClauseKind clause = statement_part(statement, i)->clause;
        reshapes |= clause == CLAUSE_CHARSET || statement_part_sets(statement, i, CLAUSE_CHARSET) ||
                    statement_part_sets(statement, i, CLAUSE_COLLATION) ||
                    (clause >= CLAUSE_ADD_COLUMN && clause <= CLAUSE_RENAME_COLUMN);
    }
    return reshapes && statement_kind(statement) == STATEMENT_ALTER_TABLE;
}

/* The target's types may be wider than the source's, so lengths tell nothing. */
static bool has_lookalike(const TableDef *def, const char *name)
{
    int index = table_def_find_column(def, name);
    for (guint i = 0; index >= 0 && i < def->columns->len; i++)
        if (i != (guint)index &&
            table_def_column(def, i)->type == table_def_column(def, (unsigned)index)->type)
            return true;
    return false;
}

static void alter(const LineageStep *step)
{
    Descendant *descendant = find(step->lineage, &statement_part(step->statement, 0)->table);
    if (!descendant || !lineage_reshapes(step->statement))
        return;
    for (unsigned i = 0; i < statement_part_count(step->statement); i++) {
        g_autofree char *column = statement_part_displaced_column(step->statement, i);
        bool drops = statement_part(step->statement, i)->clause == CLAUSE_DROP_COLUMN;
        if (column && (!descendant->def || has_lookalike(descendant->def, column)))
            *(drops ? &descendant->dropped : &descendant->moved) = true;
    }
    g_autoptr(TableDef) before = descendant->def;
    descendant->def = before ? table_def_alter(before, step->statement, NULL) : NULL;
    descendant->altered = true;
    step->lineage->steps++;
}

static void take_step(const LineageStep *step)
{
    StatementKind kind = statement_kind(step->statement);
    if (statement_drops_schema(step->statement))
        drop_schema(step);
    else if (kind == STATEMENT_CREATE_TABLE)
        create(step);
    else if (kind == STATEMENT_ALTER_TABLE)
        alter(step);
    for (unsigned i = 0; i < statement_part_count(step->statement); i++) {
        Descendant *descendant = find(step->lineage, &statement_part(step->statement, i)->table);
        if (descendant && kind == STATEMENT_DROP_TABLE)
            drop(step, i, descendant);
        else
            rename_part(step, i);
    }
}

Lineage *lineage_follow(const LineageOptions *options, const TableName *name, const TableDef *guess)
{
    Lineage *lineage = g_new0(Lineage, 1);
    lineage->descendants = g_ptr_array_new_with_free_func(descendant_free);
    add_descendant(lineage, name, &(Descendant){.def = (TableDef *)guess});
    const GArray *list = options->history->ddl;
    bool touched = touch_has_ddl(history_of(options->history, name));
    for (guint i = 0; touched && i < list->len; i++) {
        const PlacedDdl *ddl = &g_array_index(list, PlacedDdl, i);
        if (binlog_pos_compare(&ddl->pos, options->from) >= 0)
            take_step(&(LineageStep){options, lineage, ddl->statement});
    }
    return lineage;
}
