#include "tests/unit/shard/union_model.h"

static Statement *parse_alter(const char *clauses)
{
    g_autofree char *sql = g_strconcat("ALTER TABLE t ", clauses, NULL);
    Statement *statement =
        statement_parse(slice_of_string(sql), &(SqlContext){.default_schema = "d"}, NULL);
    assert_non_null(statement);
    return statement;
}

static bool *keep_all(const Statement *statement)
{
    bool *keep = g_new(bool, statement_part_count(statement));
    memset(keep, true, statement_part_count(statement));
    return keep;
}

TableDef *model_table(const char *table)
{
    g_autofree char *sql = g_strconcat("CREATE TABLE t ", table, NULL);
    TableDef *def = table_def_parse(sql, false, NULL);
    assert_non_null(def);
    return def;
}

void model_alter(TableDef **def, const char *clauses)
{
    g_autoptr(Statement) statement = parse_alter(clauses);
    g_autoptr(GError) error = NULL;
    g_autoptr(TableDef) before = *def;
    *def = table_def_alter(before, statement, &error);
    if (!*def)
        fail_msg("%s: %s", clauses, error->message);
}

bool model_needs_all(const TableDef *before, const char *clauses)
{
    g_autoptr(Statement) statement = parse_alter(clauses);
    g_autofree bool *keep = keep_all(statement);
    return union_needs_all(statement, keep, before);
}

Model model_of(unsigned count, const char *table)
{
    Model model = {.count = count,
                   .labels = {"shard-0", "shard-1", "shard-2", "shard-3"},
                   .target = model_table(table),
                   .notes = g_ptr_array_new_with_free_func(g_free)};
    for (unsigned i = 0; i < count; i++)
        model.shards[i] = table_def_copy(model.target);
    return model;
}

void model_clear(Model *model)
{
    for (unsigned i = 0; i < model->count; i++)
        table_def_free(model->shards[i]);
    table_def_free(model->target);
    g_ptr_array_unref(model->notes);
}

static void run_kept(Model *model, const Statement *statement, const bool *keep, GString *ran)
{
    if (ran->len > 0)
        model_alter(&model->target, ran->str);
    if (!memchr(keep, true, statement_part_count(statement)))
        return;
    g_autoptr(GString) sql = statement_rewrite(statement, keep, NULL, NULL);
    const char *clauses = sql->str + strlen("ALTER TABLE `d`.`t` ");
    model_alter(&model->target, clauses);
    g_string_append_printf(ran, "%s%s", ran->len > 0 ? "; " : "", clauses);
}

char *model_step(Model *model, unsigned shard, const char *clauses, GError **error)
{
    g_autoptr(Statement) statement = parse_alter(clauses);
    g_autofree bool *keep = keep_all(statement);
    g_autoptr(TableDef) after = table_def_copy(model->shards[shard]);
    model_alter(&after, clauses);
    UnionShard others[MODEL_MAX_SHARDS];
    UnionCase change = {.statement = statement,
                        .before = {model->labels[shard], model->shards[shard]},
                        .after = after,
                        .others = others,
                        .target = model->target};
    for (unsigned i = 0; i < model->count; i++)
        if (i != shard)
            others[change.other_count++] = (UnionShard){model->labels[i], model->shards[i]};
    g_autoptr(GString) ran = g_string_new(NULL);
    if (!union_judge(&change, keep, model->notes, ran, error))
        return NULL;
    run_kept(model, statement, keep, ran);
    table_def_free(model->shards[shard]);
    model->shards[shard] = g_steal_pointer(&after);
    g_string_replace(ran, "`", "", 0);
    return g_strdup(ran->str);
}
