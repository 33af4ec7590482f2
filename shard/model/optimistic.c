#include "shard/model/optimistic.h"

#include "lib/base/error.h"
#include "lib/fit/column_span.h"
#include "lib/rpc/message.h"
#include "shard/model/change.h"
#include "shard/union/notes.h"
#include "shard/union/union.h"
#include "target/ddl/own_types.h"
#include "target/ddl/table_sql.h"

#define ADMISSION "admission" /* a meaning that no statement has */

/* One statement of a change, with the shard's definition on both sides of it. */
typedef struct {
    Query query;
    bool *keep;
    TableDef *before;
    TableDef *after;
} ChangeStep;

static void walk_clear(ChangeStep *walk)
{
    query_clear(&walk->query);
    g_free(walk->keep);
    g_clear_pointer(&walk->before, table_def_free);
    g_clear_pointer(&walk->after, table_def_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChangeStep, walk_clear)

static bool walk_begin(ChangeStep *walk, const char *definition, GError **error)
{
    if (!*definition)
        return error_set(error, ERROR_SCHEMA_MISMATCH, "the shard's definition is not known");
    walk->after = table_def_parse(definition, false, error);
    return walk->after != NULL;
}

static bool walk_to(ChangeStep *walk, const Pb__ShardStep *step, GError **error)
{
    TableDef *before = g_steal_pointer(&walk->after);
    walk_clear(walk);
    *walk = (ChangeStep){.before = before, .keep = g_new0(bool, step->keep.len)};
    for (size_t i = 0; i < step->keep.len; i++)
        walk->keep[i] = step->keep.data[i];
    if (!change_decode_step(step, &walk->query, error))
        return false;
    walk->after = table_def_alter(before, walk->query.statement, error);
    return walk->after != NULL;
}

bool optimistic_classify(const Pb__ShardChange *change, const char *before, bool *needs_all,
                         GError **error)
{
    g_auto(ChangeStep) walk = {0};
    *needs_all = false;
    if (!walk_begin(&walk, before, error))
        return false;
    for (size_t i = 0; i < change->n_steps; i++) {
        if (!walk_to(&walk, change->steps[i], error))
            return false;
        *needs_all |= union_needs_all(walk.query.statement, walk.keep, walk.before);
    }
    return true;
}

/* Each of the other shards, as the notes count them by label. */
typedef struct {
    GArray *shards;       /* UnionShard, owning their labels */
    GHashTable *lineages; /* those that are counted; borrowed */
    GHashTable *defs;     /* borrowed text to TableDef, so that each is parsed once */
    const TableDef *target;
} Others;

static Others others_new(const TableDef *target)
{
    return (Others){
        ARRAY_OF(UnionShard), g_hash_table_new(g_int64_hash, g_int64_equal),
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)table_def_free),
        target};
}

static void others_clear(Others *others)
{
    FOR_EACH_ELEMENT (UnionShard, shard, others->shards)
        g_free((char *)shard->label);
    g_array_unref(others->shards);
    g_hash_table_unref(others->lineages);
    g_hash_table_unref(others->defs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Others, others_clear)

static const TableDef *parse_once(Others *others, const char *text, GError **error)
{
    /* A definition starts with its table's name, which is no difference. */
    const char *columns = strchr(text, '(');
    char *key = (char *)(columns ? columns : text);
    TableDef *def = g_hash_table_lookup(others->defs, key);
    if (!def && (def = table_def_parse(text, false, error)))
        g_hash_table_insert(others->defs, key, def);
    return def;
}

static bool add_other(Others *others, const char *source, const TableName *name, const char *text,
                      GError **error)
{
    UnionShard shard = {.def = *text ? parse_once(others, text, error) : others->target};
    if (!shard.def)
        return false;
    shard.label = group_shard_label(source, name->schema, name->table);
    g_array_append_val(others->shards, shard);
    return true;
}

static bool list_others(const Group *group, Others *others, GError **error)
{
    FOR_EACH (Pb__ShardDeferredRange, range, group->ranges) {
        bool waits = range->change || range->version > group->head->done;
        if (g_hash_table_add(others->lineages, &range->lineage) &&
            !add_other(others, range->source, &(TableName){range->schema, range->table},
                       waits && *range->previous ? range->previous : range->definition, error))
            return false;
    }
    FOR_EACH (Pb__Shard, shard, group->shards) {
        if (g_hash_table_add(others->lineages, &shard->lineage) &&
            !add_other(others, shard->source, &(TableName){shard->schema, shard->table},
                       shard->definition, error))
            return false;
    }
    return true;
}

/* If it does not fit, the server will say so. */
static void follow(TableDef **target, const char *sql, size_t size, const SqlContext *context)
{
    g_autoptr(Statement) statement = statement_parse(slice_of(sql, size), context, NULL);
    TableDef *next = statement ? table_def_alter(*target, statement, NULL) : NULL;
    if (next) {
        table_def_free(*target);
        *target = next;
    }
}

/* The least that holds the columns of all shards. What the target has beyond that is its own. */
static TableDef *unite(const TableDef *own, const Others *others)
{
    TableDef *all = table_def_copy(own);
    FOR_EACH_ELEMENT (const UnionShard, shard, others->shards) {
        /* One whose definition is not known has the target's, and so proves nothing. */
        for (guint i = 0; shard->def != others->target && i < shard->def->columns->len; i++) {
            const ColumnDef *column = table_def_column(shard->def, i);
            int index = table_def_find_column(all, column->name);
            if (index < 0) {
                g_ptr_array_add(all->columns, column_def_copy(column));
                continue;
            }
            ColumnDef *united = all->columns->pdata[index];
            span_widen(united, column);
            united->assumed = MAX(united->assumed, column->assumed);
        }
    }
    return all;
}

/* The tables that a change's steps alter, as they are before the next step. */
typedef struct {
    TableDef *shards; /* united */
    TableDef *target; /* with the shards' types in place of its own, which each step then keeps */
} MergedTables;

static void merged_tables_clear(MergedTables *tables)
{
    g_clear_pointer(&tables->shards, table_def_free);
    g_clear_pointer(&tables->target, table_def_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MergedTables, merged_tables_clear)

static char *format_shards(const Group *group, const MergedTables *tables)
{
    g_autofree char *text = table_def_format_tracked(tables->shards, "t");
    return message_string(group->arena, text);
}

/* Adds to steps what the target must run, and takes tables past it. */
static void add_steps(const Group *group, const Pb__ShardStep *step, const ChangeStep *walk,
                      const GString *first, GPtrArray *steps, MergedTables *tables)
{
    if (first->len > 0) {
        Pb__ShardStep *reshaping = message_new(group->arena, &pb__shard_step__descriptor);
        reshaping->clauses = message_string(group->arena, first->str);
        reshaping->source = format_shards(group, tables);
        g_ptr_array_add(steps, reshaping);
        g_autofree char *sql = g_strconcat("ALTER TABLE d.t ", first->str, NULL);
        follow(&tables->target, sql, strlen(sql), &(SqlContext){0});
        follow(&tables->shards, sql, strlen(sql), &(SqlContext){0});
    }
    if (!memchr(walk->keep, true, step->keep.len))
        return;
    Pb__ShardStep *kept = message_copy(group->arena, step);
    for (unsigned i = 0; i < kept->keep.len; i++)
        kept->keep.data[i] = walk->keep[i];
    kept->source = format_shards(group, tables);
    g_ptr_array_add(steps, kept);
    g_autoptr(GString) sql = statement_rewrite(walk->query.statement, walk->keep, NULL, NULL);
    if (!sql)
        return;
    follow(&tables->target, sql->str, sql->len, &walk->query.context);
    follow(&tables->shards, sql->str, sql->len, &walk->query.context);
}

static GString *list_admitting_clauses(const char *definition, const TableDef *target)
{
    g_autoptr(TableDef) shard = table_def_parse(definition, false, NULL);
    GString *clauses = g_string_new(NULL);
    if (shard)
        union_admit(shard, target, clauses);
    return clauses;
}

Pb__ShardChange *optimistic_admission(const Group *group, const char *definition,
                                      const TableDef *target)
{
    g_autoptr(GString) clauses = list_admitting_clauses(definition, target);
    if (clauses->len == 0)
        return NULL;
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *text = target_sql_alter(&group->target, clauses->str);
    Pb__ShardChange *change = message_new(group->arena, &pb__shard_change__descriptor);
    change->id = message_string(group->arena, id);
    change->meaning = ADMISSION;
    for (int form = 0; form < 2; form++)
        MESSAGE_APPEND(group->arena, change, texts, message_string(group->arena, text));
    return change;
}

static void add_admission(const Group *group, const OwnChange *own, GPtrArray *steps)
{
    g_autoptr(GString) clauses = list_admitting_clauses(own->before, own->target);
    if (clauses->len == 0)
        return;
    Pb__ShardStep *step = message_new(group->arena, &pb__shard_step__descriptor);
    step->clauses = message_string(group->arena, clauses->str);
    g_ptr_array_add(steps, step);
}

bool optimistic_judge(const Group *group, const Pb__ShardChange *change, const OwnChange *own,
                      OwnVerdict *verdict, GError **error)
{
    verdict->steps = g_ptr_array_new();
    verdict->notes = strings_new();
    FOR_EACH (Pb__ShardNote, note, group->notes)
        g_ptr_array_add(verdict->notes, g_strdup(note->text));
    notes_sort(verdict->notes);
    if (g_str_equal(change->meaning, ADMISSION)) {
        add_admission(group, own, verdict->steps);
        return true;
    }
    g_auto(Others) others = others_new(own->target);
    g_hash_table_add(others.lineages, (gpointer)&own->lineage);
    g_auto(ChangeStep) walk = {0};
    if (!list_others(group, &others, error) || !walk_begin(&walk, own->before, error))
        return false;
    g_auto(MergedTables) tables = {unite(walk.after, &others), table_def_copy(own->target)};
    own_types_hide(tables.target, tables.shards);
    for (size_t i = 0; i < change->n_steps; i++) {
        if (!walk_to(&walk, change->steps[i], error))
            return false;
        UnionCase judged = {.statement = walk.query.statement,
                            .before = {own->label, walk.before},
                            .after = walk.after,
                            .others = (const UnionShard *)(void *)others.shards->data,
                            .other_count = others.shards->len,
                            .target = tables.target};
        g_autoptr(GString) first = g_string_new(NULL);
        if (!union_judge(&judged, walk.keep, verdict->notes, first, error))
            return false;
        add_steps(group, change->steps[i], &walk, first, verdict->steps, &tables);
    }
    return true;
}

void optimistic_unite_round(const Group *group, Pb__ShardChange *change)
{
    g_autoptr(TableDef) opener =
        change->n_steps > 0 ? table_def_parse(change->steps[0]->source, false, NULL) : NULL;
    g_auto(Others) others = others_new(opener);
    if (!opener)
        return;
    FOR_EACH (const Pb__ShardDeferredRange, range, group->ranges)
        if (range->arrival && range->version == group->head->done + 1 && !range->unconfirmed)
            add_other(&others, range->source, &(TableName){range->schema, range->table},
                      range->previous, NULL);
    g_auto(MergedTables) tables = {unite(opener, &others), NULL};
    for (size_t i = 0; i < change->n_steps; i++) {
        g_auto(Query) query = {0};
        change->steps[i]->source = format_shards(group, &tables);
        if (!change_decode_step(change->steps[i], &query, NULL))
            return;
        TableDef *next = table_def_alter(tables.shards, query.statement, NULL);
        if (!next)
            return;
        table_def_free(tables.shards);
        tables.shards = next;
    }
}

/* A note that stays keeps its record, which therefore is not stored again. */
static void replace_notes(Group *group, const GPtrArray *texts)
{
    g_autoptr(GHashTable) fresh = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < texts->len; i++)
        g_hash_table_add(fresh, texts->pdata[i]);
    for (guint i = group->notes->len; i-- > 0;)
        if (!g_hash_table_remove(fresh, ((Pb__ShardNote *)group->notes->pdata[i])->text))
            g_ptr_array_remove_index_fast(group->notes, i);
    FOR_EACH_KEY (void, text, fresh) {
        Pb__ShardNote *note = message_new(group->arena, &pb__shard_note__descriptor);
        note->id = ++group->head->counter;
        note->text = message_string(group->arena, text);
        g_ptr_array_add(group->notes, note);
    }
}

void optimistic_accept(Group *group, Pb__ShardChange *change, const OwnVerdict *verdict)
{
    replace_notes(group, verdict->notes);
    change->steps = arena_array(group->arena, Pb__ShardStep *, verdict->steps->len);
    for (change->n_steps = 0; change->n_steps < verdict->steps->len; change->n_steps++)
        change->steps[change->n_steps] = verdict->steps->pdata[change->n_steps];
}

void optimistic_verdict_clear(OwnVerdict *verdict)
{
    g_clear_pointer(&verdict->steps, g_ptr_array_unref);
    g_clear_pointer(&verdict->notes, g_ptr_array_unref);
}
