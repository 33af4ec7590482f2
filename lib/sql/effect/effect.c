#include "lib/sql/effect/effect.h"

#include "lib/sql/definition/column_type.h"
#include "lib/sql/effect/meaning_private.h"

#define UPKEEP_OF_PARTITIONS                                                                \
    "ADD PARTITION|COALESCE PARTITION|REBUILD PARTITION|ANALYZE PARTITION|CHECK PARTITION|" \
    "OPTIMIZE PARTITION|REPAIR PARTITION"

static bool starts_with(const char *meaning, const char *phrases)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(meaning), &(SqlContext){0});
    Cursor cursor = cursor_of(list);
    return cursor_sees(&cursor, phrases);
}

/* In a default's one spelling, exactly the names are in backquotes. */
static bool reads_column(const char *value)
{
    g_autoptr(TokenList) list =
        token_list_new(slice_of_string(value ? value : ""), &(SqlContext){0});
    for (Cursor cursor = cursor_of(list); !cursor_done(&cursor);)
        if (cursor_next(&cursor).kind == TOKEN_NAME)
            return true;
    return false;
}

static bool has_untracked_limit(Cursor definition)
{
    ColumnType type = type_name_read(&definition)->type;
    bool rounds = (type == COLUMN_FLOAT || type == COLUMN_DOUBLE) &&
                  cursor_sees(&definition, "(") && token_is(cursor_peek(&definition, 2), ",");
    return rounds || type == COLUMN_GEOMETRY;
}

static EffectKind kind_of_definition(const PartReader *reading, Effect *effect)
{
    const Clause *clause = &reading->clause;
    g_autoptr(GString) definition = g_string_new(NULL);
    ColumnExtras extras;
    g_autoptr(ColumnDef) column = meaning_append_column(definition, reading, false, &extras);
    if (!column || column->generated || reads_column(column->default_value) || extras.primary ||
        extras.unique || extras.references || extras.checked)
        return EFFECT_OTHER;
    if (clause->adds) {
        effect->definition = g_strdup(definition->str);
        return EFFECT_ADD_COLUMN;
    }
    g_autofree char *name = lexer_name(&clause->rest.list->lexer, clause_column_name(clause), NULL);
    bool keeps_name = name && effect->name && name_equal(name, effect->name);
    return keeps_name && !has_untracked_limit(clause->rest) ? EFFECT_MODIFY_COLUMN : EFFECT_OTHER;
}

static EffectKind kind_of_column_change(const PartReader *reading)
{
    Cursor rest = reading->clause.rest;
    if (cursor_sees(&rest, "DROP DEFAULT"))
        return EFFECT_DROP_DEFAULT;
    if (cursor_sees(&rest, "SET VISIBLE|SET INVISIBLE"))
        return EFFECT_COLUMN_VISIBILITY;
    if (!cursor_accept(&rest, "SET DEFAULT"))
        return EFFECT_OTHER;
    g_autofree char *value = spelling_of_default(reading->statement, rest, COLUMN_VARCHAR);
    return reads_column(value) ? EFFECT_OTHER : EFFECT_SET_DEFAULT;
}

static EffectKind kind_of_constraint(const Clause *clause)
{
    return clause->adds                               ? EFFECT_ADD_CHECK
           : clause->detail == DETAIL_DROP_CONSTRAINT ? EFFECT_DROP_CONSTRAINT
           : g_str_equal(clause->words, "DROP CHECK") ? EFFECT_DROP_CHECK
                                                      : EFFECT_OTHER;
}

static EffectKind kind_of_rest(const PartReader *reading)
{
    const Clause *clause = &reading->clause;
    if (g_strcmp0(clause->words, "ALTER INDEX") == 0)
        return EFFECT_KEY_VISIBILITY;
    for (guint i = 0; i < reading->meanings->len; i++)
        if (!starts_with(reading->meanings->pdata[i], UPKEEP_OPTIONS "|" UPKEEP_OF_PARTITIONS))
            return EFFECT_OTHER;
    return EFFECT_UPKEEP;
}

static EffectKind kind_of(const PartReader *reading, Effect *effect)
{
    const Clause *clause = &reading->clause;
    if (reading->meanings->len == 0)
        return EFFECT_NONE;
    if (reading->statement->replaces ||
        cursor_sees(&reading->statement->head, "ALTER IGNORE|ALTER ONLINE IGNORE"))
        return EFFECT_OTHER;
    switch (clause->kind) {
    case CLAUSE_ADD_COLUMN:
    case CLAUSE_MODIFY_COLUMN:
        return kind_of_definition(reading, effect);
    case CLAUSE_DROP_COLUMN:
        return EFFECT_DROP_COLUMN;
    case CLAUSE_COLUMN_DEFAULT:
        return kind_of_column_change(reading);
    case CLAUSE_ADD_INDEX:
        return EFFECT_ADD_KEY;
    case CLAUSE_DROP_INDEX:
        return EFFECT_DROP_KEY;
    case CLAUSE_CONSTRAINT:
        return kind_of_constraint(clause);
    case CLAUSE_REORGANIZE_PARTITION: /* ranges must stay covered, but a list may lose values */
        return cursor_contains(clause->rest, "VALUES IN") ? EFFECT_OTHER : EFFECT_UPKEEP;
    default:
        return kind_of_rest(reading);
    }
}

static Effect effect_of(const Statement *statement, unsigned index)
{
    const Part *part = statement_part_at(statement, index);
    g_autoptr(GPtrArray) meanings = strings_new();
    PartReader reading = {statement, NULL, part, clause_of_part(statement, part), meanings};
    statement_part_add_meanings(statement, index, NULL, meanings);

    Token token = clause_key_name(&reading.clause);
    g_autofree char *name = lexer_name(&statement->list->lexer, token, NULL);
    Effect effect = {.name = name ? name_fold(name) : NULL};
    effect.kind = kind_of(&reading, &effect);
    bool may_lack_name = effect.kind == EFFECT_NONE || effect.kind == EFFECT_UPKEEP ||
                         effect.kind == EFFECT_ADD_KEY || effect.kind == EFFECT_ADD_CHECK;
    if (!name && !may_lack_name)
        effect.kind = EFFECT_OTHER;

    GString *meaning = g_string_new(NULL);
    meaning_append_sorted(meaning, g_steal_pointer(&meanings));
    effect.meaning = g_strchug(g_string_free(meaning, false));
    return effect;
}

static void effect_clear(Effect *effect)
{
    g_free(effect->name);
    g_free(effect->meaning);
    g_free(effect->definition);
}

GArray *statement_effects(const Statement *statement)
{
    GArray *effects = ARRAY_CLEARED_BY(Effect, effect_clear);
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        Effect effect = effect_of(statement, i);
        g_array_append_val(effects, effect);
    }
    return effects;
}
