#include "syncer/route/row_decoder.h"

#include "lib/base/error.h"
#include "stream/events/table_maps.h"
#include "stream/rows/row_transform.h"
#include "syncer/route/dropped_keys.h"
#include "syncer/route/row_filter.h"

/* Each costs some 600 bytes, in the map, the two definitions and the binding. */
enum {
    CROWDED_COLUMNS = 120000
};

enum {
    ROWS_PER_ROW_AHEAD = 1000
};

/* One source table in one encoding. */
typedef struct {
    const TableMap *map; /* the cache's, as are the name's strings */
    TableName name;
    bool included;
    bool parked;
    bool judged[ROW_DELETE + 1]; /* by the event filters */
    bool kept[ROW_DELETE + 1];
    uint64_t dropped[ROW_DELETE + 1];  /* changes, by any filter */
    uint64_t reported[ROW_DELETE + 1]; /* as many or more, in Scope.filtered */
    DroppedKeys *keys;                 /* NULL until a filter may have dropped a change */
    /* NULL until its first rows. */
    TableDef *def;
    Admission admission;
    RowFilter *filter;
    RowTransform *transform;
    Binding *binding;
} SourceTable;

struct RowDecoder {
    const Scope *scope;
    TableMaps *maps; /* of SourceTable */
    const SourceTable *last;
    bool deleted_parent; /* in the current statement */
};

static void source_table_unbind(SourceTable *table)
{
    g_clear_pointer(&table->binding, binding_free);
    g_clear_pointer(&table->transform, row_transform_free);
    g_clear_pointer(&table->filter, row_filter_free);
    g_clear_pointer(&table->def, table_def_free);
}

static void source_table_free(SourceTable *table)
{
    source_table_unbind(table);
    g_clear_pointer(&table->keys, dropped_keys_free);
    g_free(table);
}

RowDecoder *row_decoder_new(const Scope *scope)
{
    RowDecoder *decoder = g_new0(RowDecoder, 1);
    decoder->scope = scope;
    decoder->maps = table_maps_new((GDestroyNotify)source_table_free);
    return decoder;
}

void row_decoder_free(RowDecoder *decoder)
{
    if (!decoder)
        return;
    table_maps_free(decoder->maps);
    g_free(decoder);
}

void row_decoder_forget(RowDecoder *decoder)
{
    row_decoder_begin_transaction(decoder);
    table_maps_empty(decoder->maps);
}

bool row_decoder_is_crowded(const RowDecoder *decoder)
{
    return table_maps_columns(decoder->maps) > CROWDED_COLUMNS;
}

void row_decoder_begin_transaction(RowDecoder *decoder)
{
    table_maps_begin_transaction(decoder->maps);
    decoder->last = NULL;
    decoder->deleted_parent = false;
}

static SourceTable *source_table_new(const Scope *scope, const MappedTable *mapped, GError **error)
{
    TableRole role = TABLE_EXCLUDED;
    if (!scope_role(scope, &mapped->name, &role, error))
        return NULL;
    SourceTable *table = g_new(SourceTable, 1);
    *table = (SourceTable){mapped->map, .name = mapped->name};
    if (role == TABLE_SHADOW)
        scope->online.note_passed_over(scope->online.data, &table->name);
    table->included = role == TABLE_INCLUDED && !scope_is_rebuilding(scope, &table->name);
    table->parked = scope->parked && g_hash_table_contains(scope->parked, &table->name);
    return table;
}

bool row_decoder_read_map(RowDecoder *decoder, const Event *event, bool *included, GError **error)
{
    MappedTable *mapped = table_maps_read(decoder->maps, event, error);
    if (!mapped ||
        (!mapped->data && !(mapped->data = source_table_new(decoder->scope, mapped, error))))
        return false;
    *included = ((const SourceTable *)mapped->data)->included;
    return true;
}

static SourceTable *open_rows(RowDecoder *decoder, const Event *event, RowsEvent *rows,
                              GError **error)
{
    MappedTable *mapped = table_maps_open_rows(decoder->maps, event, rows, error);
    if (mapped && !mapped->data) /* an operator has got the session past the map's failure */
        mapped->data = source_table_new(decoder->scope, mapped, error);
    decoder->last = mapped ? mapped->data : NULL;
    return mapped ? mapped->data : NULL;
}

bool row_decoder_includes(RowDecoder *decoder, const Event *event, bool *included, GError **error)
{
    RowsEvent rows;
    const SourceTable *table = open_rows(decoder, event, &rows, error);
    *included = table && table->included;
    return table != NULL;
}

static bool bind_table(const Scope *scope, SourceTable *table, const BinlogFormat *format,
                       GError **error)
{
    source_table_unbind(table);
    g_auto(TableName) routed = {0};
    if (!scope_admission(scope, &table->name, &table->admission, error) ||
        !rules_route(scope->rules, &table->name, &routed, error))
        return false;
    const TargetTable *target = target_catalog_get(scope->catalog, &routed, error);
    if (!target) {
        if (error && error_is(*error, ERROR_NOT_FOUND))
            error_set_hint(error, "create the table on the target");
        return false;
    }
    table->def = schema_tracker_for_rows(scope->tracker, &table->name, table->map, error);
    if (!table->def)
        return false;
    table->filter =
        row_filter_new(scope, &table->name, table->map, table->def, target->def, format, error);
    if (!table->filter)
        return false;
    table->transform = row_transform_new(scope->rules, &table->name, table->map, table->def, error);
    if (!table->transform)
        return false;
    table->binding =
        binding_new(row_transform_map(table->transform), row_transform_def(table->transform),
                    target, db_server(scope->target)->flavor, error);
    return table->binding != NULL;
}

static bool split_rows(const SourceTable *table, RowsEvent *rows, const Change *model, Arena *arena,
                       GArray *changes, GError **error)
{
    Change change = *model;
    change.binding = table->binding;
    change.foreign_key_checks = rows->foreign_key_checks;
    change.cascades_logged = rows->cascades_logged;
    change.ends_statement = rows->ends_statement;
    change.partial = rows->partial;
    change.may_be_gone = row_filter_hides_rows(table->filter);
    size_t size = MAX(table->map->column_count, table->binding->map->column_count) * sizeof(Cell);
    while (rows_remain(rows)) {
        Cell *before = rows->kind == ROW_INSERT ? NULL : arena_alloc(arena, size);
        Cell *after = rows->kind == ROW_DELETE ? NULL : arena_alloc(arena, size);
        if (!rows_next(rows, table->map, before, after, error))
            return false;
        change.before = before;
        change.after = after;
        g_array_append_val(changes, change);
    }
    return true;
}

static bool gate_image(const Gate *gate, const SourceTable *table, const Cell **image,
                       GError **error)
{
    bool admitted = true;
    if (*image && !gate->admit_row(gate->data, &table->name, table->map, table->def, *image,
                                   &admitted, error))
        return false;
    *image = admitted ? *image : NULL;
    return true;
}

static bool gate_rows(const Gate *gate, const SourceTable *table, GArray *changes, guint first,
                      GError **error)
{
    bool skips = gate->skips_foreign_keys && gate->skips_foreign_keys(gate->data, &table->name);
    for (guint i = first; skips && i < changes->len; i++)
        g_array_index(changes, Change, i).foreign_key_checks = false;
    if (table->admission != ADMIT_SOME_ROWS)
        return true;
    guint kept = first;
    for (guint i = first; i < changes->len; i++) {
        Change change = g_array_index(changes, Change, i);
        bool stays = change.partial && change.before;
        if (!gate_image(gate, table, &change.before, error) ||
            (!stays && !gate_image(gate, table, &change.after, error)))
            return false;
        if (stays && !change.before)
            continue;
        if (change.before || change.after)
            g_array_index(changes, Change, kept++) = change;
    }
    g_array_set_size(changes, kept);
    return true;
}

static bool transform_rows(const SourceTable *table, Arena *arena, GArray *changes, guint first,
                           GError **error)
{
    for (guint i = first; table->binding->map != table->map && i < changes->len; i++) {
        Cell *before = (Cell *)g_array_index(changes, Change, i).before;
        Cell *after = (Cell *)g_array_index(changes, Change, i).after;
        if ((before && !row_transform_apply(table->transform, before, arena, error)) ||
            (after && !row_transform_apply(table->transform, after, arena, error)))
            return false;
    }
    return true;
}

/* A large count runs slightly ahead, so that few batches have to store it. */
static void count_filtered(const Scope *scope, SourceTable *table, RowKind kind, uint64_t rows)
{
    table->dropped[kind] += rows;
    if (table->dropped[kind] <= table->reported[kind])
        return;
    uint64_t total = table->dropped[kind] + table->dropped[kind] / ROWS_PER_ROW_AHEAD;
    scope_filtered(scope, &table->name)->counts.rows[row_filter_event(kind)] +=
        total - table->reported[kind];
    table->reported[kind] = total;
}

static DroppedKeys *keys_of(const Scope *scope, SourceTable *table)
{
    if (!table->keys)
        table->keys = dropped_keys_new(scope, &table->name, table->map, table->def);
    return table->keys;
}

typedef struct {
    const Scope *scope;
    SourceTable *table;
    RowKind kind;
} Dropping;

static void note_dropped(void *data, const Cell *before, const Cell *after)
{
    const Dropping *dropping = data;
    dropped_keys_add(keys_of(dropping->scope, dropping->table), before, after);
    count_filtered(dropping->scope, dropping->table, dropping->kind, 1);
}

/* An event that is dropped need not be readable, nor its table's definition known. */
static bool drop_event(Dropping *dropping, const Event *event, GError **error)
{
    const Scope *scope = dropping->scope;
    SourceTable *table = dropping->table;
    if (!table->keys && !table->def) {
        g_autoptr(GError) cause = NULL;
        table->def = schema_tracker_for_rows(scope->tracker, &table->name, table->map, &cause);
        if (error_is(cause, ERROR_CANCELLED))
            return error_move(error, &cause);
    }
    RowsEvent rows;
    uint64_t count = 0;
    if (!rows_open(event, &rows, NULL) ||
        !row_count_event(&rows, table->map, note_dropped, dropping, &count)) {
        dropped_keys_add_unknown(keys_of(scope, table));
        count_filtered(scope, table, dropping->kind, event->body.size);
    }
    return true;
}

static bool read_table_rows(const Scope *scope, SourceTable *table, RowKind kind,
                            const Event *event, bool borrows, const Change *model, Arena *arena,
                            GArray *changes, GError **error)
{
    if (!table->judged[kind] &&
        !row_filter_keeps_kind(scope, &table->name, kind, &table->kept[kind], error))
        return false;
    table->judged[kind] = true;
    Dropping dropping = {scope, table, kind};
    if (!table->kept[kind])
        return drop_event(&dropping, event, error);
    if (!table->binding && !bind_table(scope, table, &event->format, error))
        return false;

    Event copy = *event;
    copy.body = borrows ? event->body : arena_copy(arena, event->body);
    RowsEvent rows;
    guint first = changes->len;
    if (!rows_open(&copy, &rows, error) ||
        !split_rows(table, &rows, model, arena, changes, error) ||
        !row_filter_apply(table->filter, kind, changes, first, note_dropped, &dropping, error))
        return false;
    if (kind == ROW_UPDATE && row_filter_hides_rows(table->filter))
        for (guint i = first; i < changes->len; i++)
            dropped_keys_follow(keys_of(scope, table), g_array_index(changes, Change, i).before,
                                g_array_index(changes, Change, i).after);
    return gate_rows(&scope->gate, table, changes, first, error) &&
           transform_rows(table, arena, changes, first, error);
}

static void note_parent_deletes(RowDecoder *decoder, GArray *changes, guint first)
{
    for (guint i = first; i < changes->len; i++) {
        Change *change = &g_array_index(changes, Change, i);
        change->follows_parent_delete = decoder->deleted_parent;
        decoder->deleted_parent |= !change->after && change->foreign_key_checks &&
                                   change->binding->target->children_digest != 0;
    }
}

bool row_decoder_read_rows(RowDecoder *decoder, const Event *event, bool borrows,
                           const Change *model, Arena *arena, GArray *changes, GError **error)
{
    RowsEvent rows;
    SourceTable *table = open_rows(decoder, event, &rows, error);
    if (!table)
        return false;
    guint first = changes->len;
    if (!table->included || table->parked ||
        read_table_rows(decoder->scope, table, rows.kind, event, borrows, model, arena, changes,
                        error)) {
        note_parent_deletes(decoder, changes, first);
        decoder->deleted_parent &= !rows.ends_statement;
        return true;
    }
    g_autofree char *name = table_name_format(&table->name);
    return error_prefix(error, "rows of %s: ", name);
}

const TableName *row_decoder_last_table(const RowDecoder *decoder)
{
    return decoder->last ? &decoder->last->name : NULL;
}

const TableMap *row_decoder_last_map(const RowDecoder *decoder)
{
    return decoder->last ? decoder->last->map : NULL;
}

bool row_decoder_last_is_parked(const RowDecoder *decoder)
{
    return decoder->last && decoder->last->parked;
}
