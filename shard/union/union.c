#include "shard/union/union_private.h"

static const Effect *effect_at(const GArray *effects, guint index)
{
    return &g_array_index(effects, Effect, index);
}

/* The server refuses to drop an AUTO_INCREMENT column's key before it has another. */
static bool leads_with_counter(const TableDef *def, const KeyDef *key)
{
    int column = key ? g_array_index(key->parts, KeyPart, 0).column : -1;
    return column >= 0 && table_def_column(def, (unsigned)column)->auto_increment;
}

static bool part_needs_all(const Effect *effect, const TableDef *before, const TableDef *after)
{
    if (effect_names_column(effect))
        return union_column_needs_all(effect, before, after);
    if (effect->kind != EFFECT_DROP_KEY && effect->kind != EFFECT_DROP_CONSTRAINT)
        return effect->kind == EFFECT_OTHER;
    const KeyDef *key = table_def_find_key(before, effect->name);
    /* It may be a foreign key, whose cascades the target must make until all have dropped it. */
    bool unknown = effect->kind == EFFECT_DROP_CONSTRAINT && !(key && key->unique && !key->primary);
    return unknown || leads_with_counter(before, key);
}

bool union_needs_all(const Statement *statement, const bool *keep, const TableDef *before)
{
    g_autoptr(TableDef) after = table_def_alter(before, statement, NULL);
    if (!after)
        return true;
    g_autoptr(GArray) effects = statement_effects(statement);
    g_autoptr(GHashTable) columns = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < effects->len; i++) {
        const Effect *effect = effect_at(effects, i);
        if (!keep[i])
            continue;
        bool named_twice = effect_names_column(effect) && !g_hash_table_add(columns, effect->name);
        if (named_twice || part_needs_all(effect, before, after))
            return true;
    }
    return false;
}

bool judge_others_agree(const UnionJudge *judge, const char *subject, const char *value)
{
    for (size_t i = 0; i < judge->change->other_count; i++)
        if (g_strcmp0(notes_get(judge->notes, subject, judge->change->others[i].label), value) != 0)
            return false;
    return true;
}

static uint64_t count_of(const UnionJudge *judge, const char *subject, const char *holder)
{
    const char *count = notes_get(judge->notes, subject, holder);
    return count ? g_ascii_strtoull(count, NULL, 10) : 0;
}

/* The target does it as often as the shard that has done it most. */
static bool judge_upkeep(UnionJudge *judge, const Effect *effect)
{
    const char *label = judge->change->before.label;
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, effect->meaning, -1);
    g_autofree char *subject = g_strconcat("done ", digest, NULL);
    uint64_t count = count_of(judge, subject, label) + 1;
    uint64_t most = count_of(judge, subject, NOTES_TARGET);
    g_autofree char *value = g_strdup_printf("%" G_GUINT64_FORMAT, count);
    notes_set(judge->notes, subject, label, value);
    if (count > most)
        notes_set(judge->notes, subject, NOTES_TARGET, value);
    if (count >= most && judge_others_agree(judge, subject, value))
        notes_forget(judge->notes, subject);
    return count > most;
}

static bool judge_part(UnionJudge *judge, const Effect *effect, bool *runs, GError **error)
{
    switch (effect->kind) {
    case EFFECT_OTHER:
        break;
    case EFFECT_NONE: /* the target may not be able to do its own change in the same way */
        *runs = false;
        break;
    case EFFECT_ADD_COLUMN:
    case EFFECT_MODIFY_COLUMN:
    case EFFECT_DROP_COLUMN:
    case EFFECT_SET_DEFAULT:
    case EFFECT_DROP_DEFAULT:
    case EFFECT_COLUMN_VISIBILITY:
        return judge_column(judge, effect, runs, error);
    case EFFECT_ADD_KEY:
        *runs = judge_added_key(judge, effect);
        break;
    case EFFECT_DROP_KEY:
    case EFFECT_DROP_CONSTRAINT:
        return judge_dropped_key(judge, effect, runs, error);
    case EFFECT_KEY_VISIBILITY:
        *runs = table_def_find_key(judge->change->target, effect->name) != NULL;
        break;
    case EFFECT_ADD_CHECK:
    case EFFECT_DROP_CHECK:
        *runs = judge_check(judge, effect);
        break;
    case EFFECT_UPKEEP:
        *runs = judge_upkeep(judge, effect);
        break;
    }
    return true;
}

static void *copy_note(const void *note, G_GNUC_UNUSED void *data)
{
    return g_strdup(note);
}

bool union_judge(const UnionCase *change, bool *keep, GPtrArray *notes, GString *first,
                 GError **error)
{
    g_autoptr(GArray) effects = statement_effects(change->statement);
    g_autoptr(GPtrArray) draft = strings_new();
    g_autoptr(GString) clauses = g_string_new(NULL);
    g_autofree bool *runs = g_memdup2(keep, effects->len * sizeof *keep);
    g_ptr_array_extend(draft, notes, copy_note, NULL);
    UnionJudge judge = {change, effects, draft, clauses};
    /* The server drops before it adds, whatever the order of the clauses. */
    for (int adding = 0; adding <= 1; adding++) {
        for (guint i = 0; i < effects->len; i++) {
            const Effect *effect = effect_at(effects, i);
            if (keep[i] && (effect->kind == EFFECT_ADD_CHECK) == adding &&
                !judge_part(&judge, effect, &runs[i], error))
                return false;
        }
    }
    memcpy(keep, runs, effects->len * sizeof *keep);
    g_string_append(first, clauses->str);
    g_ptr_array_set_size(notes, 0);
    g_ptr_array_extend(notes, draft, copy_note, NULL);
    return true;
}
