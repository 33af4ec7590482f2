/* Rows that a unique key of the target would take for one. Rows are read only for a key that no key
 * of the source vouches for, and for a merged table's keys with text. So a copy of single tables
 * into the same definitions reads none. */
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/catalog/definition_verdict.h"
#include "lib/catalog/engine.h"
#include "lib/catalog/key_collisions.h"
#include "lib/rules/extract.h"
#include "lib/rules/mapping.h"
#include "master/precheck/precheck_private.h"

enum {
    KEY_SEARCH_MS = 10000, /* so that one large table leaves time for others */
};

static bool is_string(const ColumnDef *column)
{
    return column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR ||
           column->type == COLUMN_TEXT;
}

/* collation is as information_schema lists it, or as the target would choose it. */
static ComparedPart part_of(Arena *arena, const ColumnDef *column, const KeyPart *part,
                            const char *collation)
{
    bool is_text = is_string(column) && collation && *collation && strcmp(collation, "binary") != 0;
    g_autofree char *name = is_text ? encoding_name_normalize(collation) : NULL;
    return (ComparedPart){column->name, name ? message_string(arena, name) : NULL, part->prefix,
                          is_text && column->type == COLUMN_CHAR};
}

static const char *listed_collation(const InventoryTable *table, const ColumnDef *column)
{
    const ListedColumn *listed = listed_table_find(table, column->name);
    return listed ? listed->collation : NULL;
}

/* Whether a key of the source keeps apart all rows that key does. */
static bool is_vouched_for(const Shard *shard, const TableDef *def, const GArray *key, Arena *arena)
{
    FOR_EACH (const KeyDef, own, def->keys) {
        g_autoptr(GArray) parts = ARRAY_OF(ComparedPart);
        for (guint k = 0; own->unique && k < own->parts->len; k++) {
            const KeyPart *part = &g_array_index(own->parts, KeyPart, k);
            if (part->column < 0)
                break;
            const ColumnDef *column = table_def_column(def, (unsigned)part->column);
            ComparedPart compared =
                part_of(arena, column, part, listed_collation(shard->table, column));
            g_array_append_val(parts, compared);
        }
        if (parts->len == own->parts->len && key_keeps_rows_apart(parts, key))
            return true;
    }
    return false;
}

static bool is_extracted(const Shard *shard, const char *column)
{
    g_autoptr(GPtrArray) extracted = rules_extract(shard->rules, &shard->table->name, NULL);
    for (guint i = 0; extracted && i < extracted->len; i++)
        if (name_equal(((const ExtractedColumn *)extracted->pdata[i])->column, column))
            return true;
    return false;
}

/* A mapping keeps whole values apart, but moves what a prefix holds. */
static bool is_mapped(const Shard *shard, const char *column)
{
    g_autoptr(ColumnMapping) mapping = NULL;
    return rules_column_mapping(shard->rules, &shard->table->name, &mapping, NULL) && mapping &&
           name_equal(column_mapping_column(mapping), column);
}

/* The target's key, without the columns that are the same in all of the shard's rows. NULL if its
 * values are not the source's to tell, as those of an expression. */
static GArray *describe_key(const CopyCheck *copy, const Shard *shard, const TableDef *def,
                            const KeyDef *key, Arena *arena)
{
    const Destination *destination = shard->destination;
    g_autoptr(GArray) parts = ARRAY_OF(ComparedPart);
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
        const ColumnDef *column =
            part->column < 0 ? NULL : table_def_column(destination->def, (unsigned)part->column);
        if (column && is_extracted(shard, column->name))
            continue;
        int own = column ? table_def_find_column(def, column->name) : -1;
        if (own < 0 || (part->prefix && is_mapped(shard, column->name)))
            return NULL;
        const char *collation = destination->actual ? listed_collation(destination->actual, column)
                                                    : definition_collation_on(copy->traits, column);
        /* A missing one is a refusal already. */
        if (collation && !destination->actual &&
            !target_traits_have_collation(copy->traits, collation))
            return NULL;
        /* No collation confuses two numbers, times or UUIDs. */
        bool may_confuse = is_string(table_def_column(def, (unsigned)own));
        ComparedPart compared = part_of(arena, column, part, may_confuse ? collation : NULL);
        g_array_append_val(parts, compared);
    }
    return parts->len > 0 ? g_steal_pointer(&parts) : NULL;
}

static char *format_key(const Destination *destination, const KeyDef *key, const GArray *parts)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "the key `%s` of %s", key->name, destination->label);
    for (guint i = 0; i < parts->len; i++) {
        const ComparedPart *part = &g_array_index(parts, ComparedPart, i);
        g_string_append_printf(text, "%s`%s`", i ? ", " : " (", part->column);
        if (part->prefix)
            g_string_append_printf(text, "(%u)", part->prefix);
        if (part->collation)
            g_string_append_printf(text, " in %s", part->collation);
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

static void report(const CopyCheck *copy, const Shard *shard, const char *key,
                   const CollisionOutcome *outcome, const GError *cause)
{
    bool stops = copy->check->source->instance->copy.on_duplicate == ON_DUPLICATE_ERROR;
    const char *other = outcome->other_shard;
    if (outcome->example)
        findings_add(copy->findings, stops ? SEVERITY_ERROR : SEVERITY_WARNING, DEFINITIONS_ITEM,
                     "give the target's table a key or a collation that tells them apart, creating "
                     "it yourself if need be; or change the rows on the source",
                     "%s%s%s %s the rows %s, which would collide in %s on the target%s",
                     other ? other : "", other ? " and " : "", shard->label, other ? "have" : "has",
                     outcome->example, key, stops ? "" : ", so the copy would keep only one");
    else if (!outcome->complete)
        findings_add(copy->findings, SEVERITY_WARNING, DEFINITIONS_ITEM,
                     "check-task searches for longer than start-task; to be sure, GROUP BY the key "
                     "in that collation on a replica",
                     "rows of %s may collide in %s on the target: none do among the first "
                     "%" G_GUINT64_FORMAT ", but %s",
                     shard->label, key, outcome->rows,
                     cause ? cause->message : "the table was too large to finish in time");
}

/* Whether the key has text, and is merged with no column by which the task keeps shards apart. */
static bool meets_other_shards(const Shard *shard, const KeyDef *key, const GArray *parts)
{
    bool has_text = false, has_mapped = false;
    FOR_EACH_ELEMENT (const ComparedPart, part, parts) {
        has_text |= part->collation != NULL;
        has_mapped |= is_mapped(shard, part->column);
    }
    return shard->destination->shards->len > 1 && has_text && !has_mapped &&
           parts->len == key->parts->len;
}

static bool search(CopyCheck *copy, const Shard *shard, const TableDef *def, const KeyDef *key,
                   const GArray *parts, GError **error)
{
    const PrecheckOptions *options = copy->findings->options;
    if (!copy->reader && !((copy->reader = db_connect(shard->from, options->cancel, error)) &&
                           key_collisions_prepare(copy->reader, options->task->timezone, error)))
        return false;
    int64_t start = clock_now_ms();
    CollisionSearch request = {copy->reader,
                               copy->target,
                               &shard->table->name,
                               def,
                               parts,
                               copy->check->source->instance->copy.where,
                               start + MIN(copy->search_ms, KEY_SEARCH_MS),
                               meets_other_shards(shard, key, parts) ? copy->merged_keys : NULL,
                               key,
                               shard->label};
    CollisionOutcome outcome;
    g_autoptr(GError) cause = NULL;
    if (!key_collisions_search(&request, &outcome, &cause) && precheck_lost_server(cause))
        return error_move(error, &cause);
    copy->search_ms -= clock_now_ms() - start;
    g_autofree char *label = format_key(shard->destination, key, parts);
    report(copy, shard, label, &outcome, cause);
    g_free(outcome.example);
    return true;
}

bool precheck_collisions(CopyCheck *copy, const Shard *shard, const TableDef *def, GError **error)
{
    if (!findings_want(copy->findings, DEFINITIONS_ITEM) || !engine_holds_rows(def->engine))
        return true;
    g_autoptr(Arena) arena = arena_new();
    const GPtrArray *keys = shard->destination->def->keys;
    FOR_EACH (const KeyDef, key, keys) {
        g_autoptr(GArray) parts = key->unique ? describe_key(copy, shard, def, key, arena) : NULL;
        if (parts &&
            (meets_other_shards(shard, key, parts) || !is_vouched_for(shard, def, parts, arena)) &&
            !search(copy, shard, def, key, parts, error))
            return false;
    }
    return true;
}
