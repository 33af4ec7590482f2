/* The target has a key or a CHECK only while every shard has it. That goes for plain keys too, as
 * they limit the types that their columns may take. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "shard/union/union_private.h"

#define ABSENT "none"

static KeyPart part_at(const KeyDef *key, guint index)
{
    return g_array_index(key->parts, KeyPart, index);
}

/* Empty for an expression. */
static const char *part_name(const TableDef *def, const KeyDef *key, guint index)
{
    int column = part_at(key, index).column;
    return column < 0 ? "" : table_def_column(def, (unsigned)column)->name;
}

/* Whether theirs is ours. A plain key may have lost columns that its table has dropped since. */
static bool is_same_key(const TableDef *our_def, const KeyDef *ours, const TableDef *their_def,
                        const KeyDef *theirs)
{
    if (!theirs || theirs->unique != ours->unique)
        return false;
    guint matched = 0;
    for (guint i = 0; i < ours->parts->len; i++) {
        const char *name = part_name(our_def, ours, i);
        if (!ours->unique && *name && !union_find_column(their_def, name))
            continue;
        if (matched == theirs->parts->len ||
            !name_equal(name, part_name(their_def, theirs, matched)) ||
            (ours->unique && part_at(ours, i).prefix != part_at(theirs, matched).prefix))
            return false;
        matched++;
    }
    return matched == theirs->parts->len;
}

static bool has_column(const TableDef *def, const KeyDef *key, const char *column)
{
    for (guint i = 0; i < key->parts->len; i++)
        if (name_equal(part_name(def, key, i), column))
            return true;
    return false;
}

bool union_alters_unique_key(const TableDef *before, const TableDef *after, const char *column)
{
    FOR_EACH (const KeyDef, key, before->keys)
        if (key->unique && has_column(before, key, column) &&
            !is_same_key(before, key, after,
                         key->name ? table_def_find_key(after, key->name) : NULL))
            return true;
    return false;
}

static bool is_named_by(const UnionJudge *judge, const char *name, EffectKind kind)
{
    FOR_EACH_ELEMENT (const Effect, effect, judge->effects)
        if (effect->kind == kind && effect->name && name_equal(effect->name, name))
            return true;
    return false;
}

static bool is_dropped(const UnionJudge *judge, const char *name)
{
    return is_named_by(judge, name, EFFECT_DROP_KEY) ||
           is_named_by(judge, name, EFFECT_DROP_CONSTRAINT);
}

/* The keys that a statement adds end the definition, in the order of their clauses. */
static const KeyDef *find_unnamed_key(const UnionJudge *judge, const Effect *effect)
{
    const TableDef *after = judge->change->after;
    guint later = 0;
    for (const Effect *next = &g_array_index(judge->effects, Effect, judge->effects->len - 1);
         next > effect; next--)
        later += next->kind == EFFECT_ADD_KEY && !next->name;
    for (guint i = after->keys->len; i-- > 0;) {
        const KeyDef *key = after->keys->pdata[i];
        if (!is_named_by(judge, key->name, EFFECT_ADD_KEY) && later-- == 0)
            return key;
    }
    return NULL;
}

bool judge_added_key(const UnionJudge *judge, const Effect *effect)
{
    const UnionCase *change = judge->change;
    const KeyDef *key = effect->name ? table_def_find_key(change->after, effect->name)
                                     : find_unnamed_key(judge, effect);
    if (!key)
        return false;
    for (size_t i = 0; i < change->other_count; i++) {
        const TableDef *other = change->others[i].def;
        if (!is_same_key(change->after, key, other, table_def_find_key(other, key->name)))
            return false;
    }
    return is_dropped(judge, key->name) ||
           !is_same_key(change->after, key, change->target,
                        table_def_find_key(change->target, key->name));
}

/* The first key of def that makes the same values unique; NULL if there is none. */
static const KeyDef *find_twin(const TableDef *own_def, const KeyDef *key, const TableDef *def)
{
    for (guint i = 0; i < def->keys->len; i++)
        if (is_same_key(own_def, key, def, def->keys->pdata[i]))
            return def->keys->pdata[i];
    return NULL;
}

bool judge_dropped_key(const UnionJudge *judge, const Effect *effect, bool *runs, GError **error)
{
    const UnionCase *change = judge->change;
    const KeyDef *key = table_def_find_key(change->before.def, effect->name);
    *runs = table_def_find_key(change->target, effect->name) != NULL;
    if (*runs || !key || !key->unique || find_twin(change->before.def, key, change->after))
        return true;
    const KeyDef *twin = find_twin(change->before.def, key, change->target);
    if (!twin || twin->primary || is_dropped(judge, twin->name))
        return true;
    g_autofree char *text = sql_format("%s drops the unique key %n, which the target has as %n",
                                       change->before.label, key->name, twin->name);
    error_report(error, ERROR_SHARD_CONFLICT, "shards conflict: %s", text);
    return error_set_hint(error, "drop that key on the target, then resume-task");
}

/* Definitions do not show CHECKs. Whoever has no note is as all were before the first of them. */
bool judge_check(UnionJudge *judge, const Effect *effect)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, effect->meaning, -1);
    g_autofree char *subject = g_strconcat("check ", effect->name ? effect->name : digest, NULL);
    bool adds = effect->kind == EFFECT_ADD_CHECK;
    const char *value = adds ? digest : ABSENT;
    const char *target = notes_get(judge->notes, subject, NOTES_TARGET);
    bool all = judge_others_agree(judge, subject, value);
    bool runs = adds ? all : g_strcmp0(target, ABSENT) != 0;
    notes_set(judge->notes, subject, judge->change->before.label, value);
    notes_set(judge->notes, subject, NOTES_TARGET, ABSENT);
    if (all)
        notes_forget(judge->notes, subject);
    return runs;
}
