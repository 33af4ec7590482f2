/* The target's column holds that of every shard, and may be left out while any shard lacks it.
 * While a shard has yet to add it, its default must also stay as it is: the target has given that
 * value to the shard's rows, as the shard will.
 *
 * Notes: "added" has the first definition, under the shard that gave it, until all have the column;
 * "dropped" marks the shards whose stale values the target still has; "changed" has each one's last
 * clause until all agree, so that a repeat does not run again. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/fit/column_span.h"
#include "shard/union/union_private.h"

/* One column, as everyone has it. Each definition is NULL where it is absent. */
typedef struct {
    UnionJudge *judge;
    const UnionCase *change;
    const Effect *effect;
    const ColumnDef *before;
    const ColumnDef *after;
    const ColumnDef *target;
    const UnionShard *holder; /* another shard that has it */
    bool lacked;              /* by another shard */
    bool awaited;             /* by one that has not dropped it */
    char *added;              /* subjects of notes */
    char *dropped;
    char *changed;
} Column;

static void column_clear(Column *column)
{
    g_free(column->added);
    g_free(column->dropped);
    g_free(column->changed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Column, column_clear)

const ColumnDef *union_find_column(const TableDef *def, const char *name)
{
    int index = table_def_find_column(def, name);
    return index < 0 ? NULL : table_def_column(def, (unsigned)index);
}

static const ColumnDef *others_column(const Column *column, size_t index)
{
    return union_find_column(column->change->others[index].def, column->effect->name);
}

static bool are_alike(const ColumnDef *a, const ColumnDef *b)
{
    return span_holds(a, b) && span_holds(b, a) &&
           g_strcmp0(a->default_value, b->default_value) == 0;
}

bool union_column_needs_all(const Effect *effect, const TableDef *before, const TableDef *after)
{
    const ColumnDef *old = union_find_column(before, effect->name);
    const ColumnDef *new = union_find_column(after, effect->name);
    if (effect->kind == EFFECT_ADD_COLUMN) /* IF NOT EXISTS must not change the answer */
        return !new || !span_is_optional(new) || new->auto_increment;
    if (!old)
        return false;
    if (old->generated || union_alters_unique_key(before, after, effect->name))
        return true;
    if (effect->kind == EFFECT_DROP_COLUMN)
        return !span_is_optional(old) || old->auto_increment;
    return !new || old->auto_increment != new->auto_increment || !span_keeps_values(old, new);
}

static bool report_conflict(const Column *column, const char *label, const char *theirs,
                            GError **error)
{
    g_autofree char *ours = column_def_format(column->after);
    error_report(error, ERROR_SHARD_CONFLICT,
                 "shards conflict: %s has the column %s, but %s has %s",
                 column->change->before.label, ours, label, theirs);
    return error_set_hint(error,
                          "give the column one definition on all shards; alter the target table so "
                          "that it holds both until then, and pass over this statement with "
                          "sql-skip");
}

/* With the first shard whose column does not go with ours, or else with the target. */
static bool report_mismatch(const Column *column, GError **error)
{
    const char *label = "the target";
    const ColumnDef *theirs = column->target;
    for (size_t i = column->change->other_count; i-- > 0;) {
        const ColumnDef *other = others_column(column, i);
        if (other && !are_alike(other, column->after)) {
            label = column->change->others[i].label;
            theirs = other;
        }
    }
    g_autofree char *text = column_def_format(theirs);
    return report_conflict(column, label, text, error);
}

static GString *begin_clause(const Column *column)
{
    GString *first = column->judge->first;
    notes_set(column->judge->notes, column->changed, NOTES_TARGET, "");
    return g_string_append(first, first->len > 0 ? ", " : "");
}

static bool has_text_default(const ColumnDef *column)
{
    return column && column->type == COLUMN_TEXT && column->default_value;
}

/* Gives the target the least that holds start and all shards, where no statement of theirs does. */
static bool reshape(const Column *column, const ColumnDef *start, GError **error)
{
    g_autoptr(ColumnDef) wide = column_def_copy(start);
    const ColumnDef *own = column->after ? column->after : column->before;
    bool joined = span_widen(wide, own);
    for (size_t i = 0; i < column->change->other_count && joined; i++)
        joined = !others_column(column, i) || span_widen(wide, others_column(column, i));
    if (!joined)
        return !column->after || report_mismatch(column, error);
    /* Not every server takes a default for TEXT. */
    bool drops_default = has_text_default(wide) && !column->awaited && !has_text_default(own);
    for (size_t i = 0; i < column->change->other_count; i++)
        drops_default &= !has_text_default(others_column(column, i));
    if (drops_default || (column->lacked && !span_is_optional(wide))) {
        g_clear_pointer(&wide->default_value, g_free);
        wide->nullable = true;
    }
    if (span_holds(wide, column->target) && span_holds(column->target, wide))
        return true;
    g_autofree char *text = column_def_format(wide);
    sql_append(begin_clause(column), "MODIFY COLUMN %s", text);
    return true;
}

static bool is_others_label(const UnionCase *change, const char *label)
{
    for (size_t i = 0; i < change->other_count; i++)
        if (g_str_equal(change->others[i].label, label))
            return true;
    return false;
}

/* A label that no other shard has may be this one's from before a rename. */
static bool check_not_stale(const Column *column, GError **error)
{
    g_autoptr(GPtrArray) labels = notes_holders(column->judge->notes, column->dropped);
    for (guint i = 0; i < labels->len; i++) {
        if (is_others_label(column->change, labels->pdata[i]))
            continue;
        const UnionShard *holder = column->holder;
        g_autofree char *ours = column_def_format(column->after);
        g_autofree char *theirs = column_def_format(
            holder ? union_find_column(holder->def, column->effect->name) : column->target);
        error_report(error, ERROR_SHARD_CONFLICT,
                     "shards conflict: %s adds the column %s again, but %s has not yet dropped %s, "
                     "so the target still has the old values",
                     column->change->before.label, ours, holder ? holder->label : "the target",
                     theirs);
        return error_set_hint(error, "drop the column on the other shards, or on the target if no "
                                     "shard has it, then resume-task");
    }
    return true;
}

static bool check_same_addition(const Column *column, GError **error)
{
    g_autoptr(GPtrArray) adders = notes_holders(column->judge->notes, column->added);
    if (adders->len == 0)
        return (span_holds(column->target, column->after) &&
                g_strcmp0(column->target->default_value, column->after->default_value) == 0) ||
               report_mismatch(column, error);
    const char *note = notes_get(column->judge->notes, column->added, adders->pdata[0]);
    const char *text = strchr(note, '\n');
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, column->effect->definition, -1);
    return g_str_has_prefix(note, digest) ||
           report_conflict(column, adders->pdata[0], text ? text + 1 : note, error);
}

static void forget(const Column *column)
{
    notes_forget(column->judge->notes, column->added);
    notes_forget(column->judge->notes, column->dropped);
    notes_forget(column->judge->notes, column->changed);
}

static bool judge_addition(const Column *column, bool *runs, GError **error)
{
    GPtrArray *notes = column->judge->notes;
    *runs = !column->target;
    if (*runs) {
        g_autofree char *digest =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, column->effect->definition, -1);
        g_autofree char *text = column_def_format(column->after);
        g_autofree char *note = g_strconcat(digest, "\n", text, NULL);
        forget(column);
        notes_set(notes, column->added, column->change->before.label, note);
    } else if (!check_not_stale(column, error) || !check_same_addition(column, error) ||
               (!span_holds(column->target, column->after) &&
                !reshape(column, column->target, error))) {
        return false;
    }
    if (!column->awaited)
        notes_forget(notes, column->added);
    return true;
}

static bool judge_drop(const Column *column, bool *runs, GError **error)
{
    *runs = column->target && !column->holder;
    if (*runs || !column->target) {
        forget(column);
        return true;
    }
    notes_set(column->judge->notes, column->dropped, column->change->before.label, "");
    return span_is_optional(column->target) || reshape(column, column->target, error);
}

/* Whether the target could take this definition and still serve the other shards. */
static bool suits_others(const Column *column, const ColumnDef *definition)
{
    for (size_t i = 0; i < column->change->other_count; i++)
        if (others_column(column, i) && !span_holds(definition, others_column(column, i)))
            return false;
    if (column->awaited)
        return span_holds(definition, column->target) &&
               g_strcmp0(definition->default_value, column->target->default_value) == 0;
    return !column->lacked || span_is_optional(definition);
}

/* Notes that the shard has run the part. Returns whether the target is to run it, and become
 * result. */
static bool note_change(const Column *column, const ColumnDef *result, bool may_run)
{
    GPtrArray *notes = column->judge->notes;
    const char *label = column->change->before.label;
    g_autofree char *clause =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, column->effect->meaning, -1);
    bool repeats = are_alike(result, column->target) &&
                   g_strcmp0(notes_get(notes, column->changed, NOTES_TARGET), clause) == 0 &&
                   g_strcmp0(notes_get(notes, column->changed, label), clause) != 0;
    notes_set(notes, column->changed, label, clause);
    if (may_run)
        notes_set(notes, column->changed, NOTES_TARGET, clause);
    if (judge_others_agree(column->judge, column->changed, clause))
        notes_forget(notes, column->changed);
    return may_run && !repeats;
}

/* A target that is wider than its shards stays so until they change the type themselves. */
static bool judge_modification(const Column *column, bool *runs, GError **error)
{
    const ColumnDef *after = column->after;
    bool widens = !span_holds(column->before, after), narrows = !span_holds(after, column->before);
    bool outgrows = widens && !span_holds(column->target, after);
    bool may_run =
        suits_others(column, after) && (widens || narrows || span_holds(after, column->target));
    bool reshaped = true;
    if (!may_run && narrows && !column->awaited)
        reshaped = reshape(column, after, error);
    else if (!may_run && outgrows)
        reshaped = reshape(column, column->target, error);
    *runs = note_change(column, after, may_run);
    return reshaped;
}

static bool judge_default(const Column *column)
{
    ColumnDef result = *column->target;
    result.default_value = column->after->default_value;
    bool refused = result.type == COLUMN_TEXT && column->after->type != COLUMN_TEXT;
    bool needed = column->lacked;
    for (size_t i = 0; i < column->change->other_count; i++)
        needed |= others_column(column, i) && span_is_optional(others_column(column, i));
    bool may_run = !column->awaited && (span_is_optional(&result) || !needed) &&
                   !(refused && result.default_value);
    if (!note_change(column, &result, may_run))
        return false;
    /* Without any default, MySQL would refuse a row that lacks even a nullable column. */
    if (column->effect->kind != EFFECT_DROP_DEFAULT || !result.nullable)
        return true;
    if (column->target->default_value)
        sql_append(begin_clause(column), "ALTER COLUMN %n SET DEFAULT NULL", result.name);
    return false;
}

static void inspect_others(Column *column)
{
    const UnionCase *change = column->change;
    for (size_t i = change->other_count; i-- > 0;) {
        if (others_column(column, i)) {
            column->holder = &change->others[i];
            continue;
        }
        column->lacked = true;
        column->awaited = column->awaited || !notes_get(column->judge->notes, column->dropped,
                                                        change->others[i].label);
    }
}

bool judge_column(UnionJudge *judge, const Effect *effect, bool *runs, GError **error)
{
    const UnionCase *change = judge->change;
    g_auto(Column) column = {.judge = judge,
                             .change = change,
                             .effect = effect,
                             .before = union_find_column(change->before.def, effect->name),
                             .after = union_find_column(change->after, effect->name),
                             .target = union_find_column(change->target, effect->name),
                             .added = g_strconcat("added ", effect->name, NULL),
                             .dropped = g_strconcat("dropped ", effect->name, NULL),
                             .changed = g_strconcat("changed ", effect->name, NULL)};
    inspect_others(&column);
    *runs = false;
    if ((effect->kind == EFFECT_ADD_COLUMN) == (column.before != NULL))
        return true; /* IF [NOT] EXISTS has made nothing of it */
    if (effect->kind == EFFECT_ADD_COLUMN)
        return judge_addition(&column, runs, error);
    if (effect->kind == EFFECT_DROP_COLUMN)
        return judge_drop(&column, runs, error);
    if (!column.target || effect->kind == EFFECT_COLUMN_VISIBILITY) {
        *runs = true; /* the server says what is missing */
        return true;
    }
    if (effect->kind == EFFECT_MODIFY_COLUMN)
        return judge_modification(&column, runs, error);
    *runs = judge_default(&column);
    return *runs || span_is_optional(column.target) || !span_is_optional(column.after) ||
           reshape(&column, column.target, error);
}

void union_admit(const TableDef *shard, const TableDef *target, GString *clauses)
{
    for (unsigned i = 0; i < shard->columns->len; i++) {
        const ColumnDef *own = table_def_column(shard, i);
        const ColumnDef *theirs = union_find_column(target, own->name);
        if (own->generated || (theirs ? theirs->generated || (fit_holds_all(theirs, own) &&
                                                              (theirs->nullable || !own->nullable))
                                      : !span_is_optional(own) || own->auto_increment))
            continue;
        g_autoptr(ColumnDef) wide = column_def_copy(theirs ? theirs : own);
        if (theirs && (!span_widen(wide, own) || !span_keeps_values(theirs, wide)))
            continue;
        g_autofree char *text = column_def_format(wide);
        sql_append(clauses, "%s%s COLUMN %s", clauses->len ? ", " : "", theirs ? "MODIFY" : "ADD",
                   text);
    }
}
