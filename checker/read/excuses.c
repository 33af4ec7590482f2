#include "checker/read/excuses.h"

#include "checker/row/dropped_rows.h"
#include "checker/row/value.h"
#include "lib/base/error.h"
#include "lib/base/lock.h"
#include "syncer/ddl/kept_rows.h"

#define UNLIMITED (UINT64_MAX / 2)

static const struct {
    Excuse excuse;
    VerdictKind kind;
} EFFECTS[FILTER_ROW_EVENT_COUNT] = {
    [FILTER_INSERT] = {EXCUSE_MISSING, VERDICT_MISSING},
    [FILTER_UPDATE] = {EXCUSE_DIFFERENT, VERDICT_DIFFERENT},
    [FILTER_DELETE] = {EXCUSE_EXTRA, VERDICT_EXTRA},
};

static void raise_limit(Excuses *excuses, VerdictKind kind, uint64_t rows)
{
    excuses->limits[kind] = MIN(excuses->limits[kind] + MIN(rows, UNLIMITED), UNLIMITED);
}

static void note_dropped(Excuses *excuses, const TablePart *part, FilterRowEvent event,
                         uint64_t rows)
{
    excuses->parts[part->index].recorded |= rows > 0 ? EFFECTS[event].excuse : 0;
    raise_limit(excuses, EFFECTS[event].kind, rows);
    /* With no key, an update that was dropped leaves one row missing and another extra. */
    if (event == FILTER_UPDATE && check_table_is_keyless(excuses->table)) {
        raise_limit(excuses, VERDICT_MISSING, rows);
        raise_limit(excuses, VERDICT_EXTRA, rows);
    }
}

/* The Excuse bits that a parent's dropped changes can cause through one foreign key. */
static unsigned effects_of_cascade(const ForeignKey *key, const FilteredTable *parent)
{
    bool deletes = key->on_delete && parent->dropped.rows[FILTER_DELETE] > 0;
    bool updates = key->on_update && parent->dropped.rows[FILTER_UPDATE] > 0;
    return (deletes ? EXCUSE_EXTRA : 0) |
           ((deletes && key->clears) || updates ? EXCUSE_DIFFERENT : 0);
}

/* records are the part's own, and then those of its cascades. The binlog does not show how many
 * rows a cascade reaches. */
static void take_records(Excuses *excuses, const TablePart *part, const FilteredTable *records)
{
    bool *spared = &excuses->parts[part->index].spared;
    *spared = records[0].dropped.rows[FILTER_DELETE] > 0;
    excuses->began_empty |= records[0].began_empty;
    for (FilterRowEvent event = 0; event <= FILTER_DELETE; event++)
        note_dropped(excuses, part, event, records[0].dropped.rows[event]);
    for (guint i = 0; i < part->cascades->len; i++) {
        unsigned effects =
            effects_of_cascade(&g_array_index(part->cascades, ForeignKey, i), &records[i + 1]);
        *spared |= (effects & EXCUSE_EXTRA) != 0;
        if (effects & EXCUSE_EXTRA)
            note_dropped(excuses, part, FILTER_DELETE, UNLIMITED);
        if (effects & EXCUSE_DIFFERENT)
            note_dropped(excuses, part, FILTER_UPDATE, UNLIMITED);
    }
}

/* Takes the parts from *next on that are of one source. */
static bool read_source(Excuses *excuses, Db *db, guint *next, GError **error)
{
    const CheckTable *table = excuses->table;
    const CheckServer *source = check_table_part(table, SIDE_SOURCE, *next)->server;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    guint first = *next;
    for (; *next < table->parts[SIDE_SOURCE]->len; ++*next) {
        TablePart *part = table->parts[SIDE_SOURCE]->pdata[*next];
        if (part->server != source)
            break;
        g_ptr_array_add(names, &part->name);
        FOR_EACH_ELEMENT (ForeignKey, cascade, part->cascades)
            g_ptr_array_add(names, &cascade->parent);
    }
    g_autofree FilteredTable *records = g_new0(FilteredTable, names->len);
    g_autofree char *kept = NULL;
    bool complete = false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(Meta) meta = meta_of_task(table->task, source->name);
    /* With no cluster, the target may have no meta schema, or hide it from the account. */
    if (db && !(filtered_rows_read(meta, db, names, records, &complete, &cause) &&
                kept_rows_read(meta, db, &table->name, &kept, &cause)))
        complete = false;
    for (guint i = first, at = 0; i < *next; i++) {
        const TablePart *part = check_table_part(table, SIDE_SOURCE, i);
        excuses->parts[i].complete = complete;
        take_records(excuses, part, &records[at]);
        excuses->parts[i].tables =
            g_memdup2(&records[at], (1 + part->cascades->len) * sizeof *records);
        at += 1 + part->cascades->len;
        excuses->parts[i].emptied = kept != NULL;
        if (kept)
            note_dropped(excuses, part, FILTER_DELETE, UNLIMITED);
        for (FilterRowEvent event = 0; !complete && event <= FILTER_DELETE; event++)
            raise_limit(excuses, EFFECTS[event].kind, UNLIMITED);
    }
    return !cause || error_is(cause, ERROR_DB_REFUSED) || error_move(error, &cause);
}

static bool read_sources(Excuses *excuses, Readers *readers, GError **error)
{
    const CheckTable *table = excuses->table;
    const Reader *target = readers_get(readers, table->own_target, error);
    for (guint next = 0; target && next < table->parts[SIDE_SOURCE]->len;)
        if (!read_source(excuses, target->db, &next, error))
            return false;
    return target != NULL;
}

static bool has_filters(const CheckTable *table)
{
    FOR_EACH (const TablePart, part, table->parts[SIDE_SOURCE])
        if (part->cascades->len > 0 ||
            ((part->excuses | part->conditional | part->lapsed) & ~(unsigned)EXCUSE_UNCOPIED))
            return true;
    return false;
}

bool excuses_read(Excuses *excuses, const CheckTable *table, Readers *readers, GError **error)
{
    guint count = table->parts[SIDE_SOURCE]->len;
    *excuses = (Excuses){table, .parts = g_new0(PartRecord, count)};
    if (has_filters(table))
        return read_sources(excuses, readers, error);
    /* Nothing is added to its record, which can only spare rows that earlier filters have kept. */
    ExcusesMemo *memo = table->memo;
    LOCK_SCOPE(&memo->mutex);
    if (!memo->spared) {
        if (!read_sources(excuses, readers, error))
            return false;
        memo->spared = g_new(bool, count + 1);
        for (guint i = 0; i < count; i++)
            memo->spared[i] = excuses->parts[i].spared;
    }
    for (guint i = 0; i < count; i++)
        excuses->parts[i].spared = memo->spared[i];
    return true;
}

void excuses_clear(Excuses *excuses)
{
    for (guint i = 0; excuses->parts && i < excuses->table->parts[SIDE_SOURCE]->len; i++) {
        FilteredTable *tables = excuses->parts[i].tables;
        guint cascades = check_table_part(excuses->table, SIDE_SOURCE, i)->cascades->len;
        for (guint k = 0; tables && k <= cascades; k++)
            filtered_table_clear(&tables[k]);
        g_free(tables);
    }
    g_clear_pointer(&excuses->parts, g_free);
}

static unsigned allowed(const Excuses *excuses, const TablePart *part)
{
    const PartRecord *record = &excuses->parts[part->index];
    return record->complete ? record->recorded | EXCUSE_UNCOPIED : ~0U;
}

unsigned excuses_of_all_rows(const Excuses *excuses, const TablePart *part)
{
    return (part->excuses & allowed(excuses, part)) |
           (part->lapsed & excuses->parts[part->index].recorded);
}

unsigned excuses_of_matching_rows(const Excuses *excuses, const TablePart *part)
{
    return part->conditional & allowed(excuses, part);
}

/* The Excuse bits of the conditions that the row matches. */
static unsigned matched_by(const CheckTable *table, const Row *row)
{
    unsigned last = table->column_count - 1;
    bool has_bits =
        row->count > last && table->columns[last].role == ROLE_EXCUSE && row->values[last].data;
    return has_bits ? (unsigned)value_as_double(row->values[last]) : 0;
}

/* Extracted and mapped columns tell which shards a target's row cannot have come from. */
static bool may_come_from(const CheckTable *table, const TablePart *part, const Row *row)
{
    for (unsigned i = 0; i < table->compared_count; i++) {
        const PartColumn *column = &part->columns[i];
        if (!column->constant && !column->mapped)
            continue;
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GString) original = g_string_new(NULL);
        Slice value = row->values[i];
        if (column->mapped
                ? value.data && !column_mapping_undo(part->mapping, value, original)
                : !slice_equal(value, value_from_wire(&table->columns[i], NULL,
                                                      slice_of_string(column->constant), arena)))
            return false;
    }
    return true;
}

/* Whether a dropped change to the row itself, of a kind among causes, explains the verdict. */
static bool has_own_change(const Excuses *excuses, const TablePart *part, unsigned causes,
                           const Verdict *verdict)
{
    const CheckTable *table = excuses->table;
    const FilteredTable *own = excuses->parts[part->index].tables;
    unsigned dropped = 0;
    for (FilterRowEvent event = 0; event <= FILTER_DELETE; event++)
        dropped |= own->dropped.rows[event] > 0 ? EFFECTS[event].excuse : 0;
    if (!(dropped & causes))
        return false;
    const Row *row = (verdict->kind == VERDICT_EXTRA ? verdict->actual : verdict->expected).first;
    bool differs = verdict->kind == VERDICT_DIFFERENT;
    if ((differs || check_table_is_keyless(table)) &&
        dropped_rows_find(table, part, row, own, FILTER_UPDATE) != KEY_NOT_RECORDED)
        return true;
    /* A row also differs if its delete was dropped, and then the insert of another. */
    return (verdict->kind == VERDICT_EXTRA ||
            dropped_rows_find(table, part, row, own, FILTER_INSERT) != KEY_NOT_RECORDED) &&
           (verdict->kind == VERDICT_MISSING ||
            dropped_rows_find(table, part, row, own, FILTER_DELETE) != KEY_NOT_RECORDED);
}

/* Whether a cascade that the target has not made explains it. */
static KeyRecord find_parent_change(const Excuses *excuses, const TablePart *part, unsigned causes,
                                    const Verdict *verdict)
{
    const Row *row = verdict->kind == VERDICT_MISSING ? NULL : verdict->actual.first;
    KeyRecord best = KEY_NOT_RECORDED;
    for (guint i = 0; i < part->cascades->len; i++) {
        const ForeignKey *key = &g_array_index(part->cascades, ForeignKey, i);
        const FilteredTable *parent = &excuses->parts[part->index].tables[i + 1];
        for (guint k = 0; (effects_of_cascade(key, parent) & causes) && k < part->links->len; k++) {
            const ParentLink *link = &g_array_index(part->links, ParentLink, k);
            if (!table_name_equal(&link->parent, &key->parent))
                continue;
            KeyRecord found =
                row && link->columns->len > 0
                    ? dropped_rows_find_parent(excuses->table, part, row, parent, link)
                    : KEY_UNKNOWN;
            best = MAX(best, found);
        }
    }
    return best;
}

static KeyRecord find_change(const Excuses *excuses, const TablePart *part, unsigned causes,
                             const Verdict *verdict)
{
    const PartRecord *record = &excuses->parts[part->index];
    if ((record->emptied && (causes & EXCUSE_EXTRA)) ||
        has_own_change(excuses, part, causes, verdict))
        return KEY_RECORDED;
    KeyRecord found = find_parent_change(excuses, part, causes, verdict);
    return record->complete ? found : MAX(found, KEY_UNKNOWN);
}

/* Those of causes that hold for some rows of part that match those conditions. */
static unsigned holding_for(const Excuses *excuses, const TablePart *part, unsigned matched,
                            unsigned causes)
{
    return causes & (excuses_of_all_rows(excuses, part) |
                     (excuses_of_matching_rows(excuses, part) & matched));
}

/* Excuses the difference if one of causes holds for its row, which is part's. */
static bool excuse(const Excuses *excuses, const TablePart *part, unsigned matched, unsigned causes,
                   Verdict *verdict)
{
    unsigned holding = holding_for(excuses, part, matched, causes);
    if (!holding)
        return false;
    bool by_filter = !(holding & EXCUSE_UNCOPIED);
    KeyRecord found = by_filter ? find_change(excuses, part, holding, verdict) : KEY_RECORDED;
    if (found == KEY_NOT_RECORDED)
        return false;
    verdict->excused = by_filter ? verdict->kind : VERDICT_EQUAL;
    verdict->unrecorded = found == KEY_UNKNOWN;
    verdict->kind = VERDICT_FILTERED;
    return true;
}

/* A target's row does not say which shard it came from, so every shard that fits is tried. */
static void excuse_extra(const Excuses *excuses, unsigned causes, Verdict *verdict)
{
    const CheckTable *table = excuses->table;
    const Row *row = verdict->actual.first;
    unsigned matched = matched_by(table, row);
    bool fits_a_filter = false, spared = false;
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len; i++) {
        const TablePart *part = check_table_part(table, SIDE_SOURCE, i);
        if (!may_come_from(table, part, row))
            continue;
        if (excuse(excuses, part, matched, causes, verdict))
            return;
        /* The filter was on a parent or on an earlier name, or has left the task's file. */
        spared |= excuses->parts[i].spared &&
                  !((part->excuses | part->lapsed | part->conditional) & EXCUSE_EXTRA);
        /* Its key is not on record, but a cascade on the target may have changed that since. */
        spared |= holding_for(excuses, part, matched, causes) != 0;
        fits_a_filter |= (part->excuses | part->lapsed | (part->conditional & matched)) & causes;
    }
    if (!check_table_is_keyless(table) && verdict->expected.mark.count > 0)
        return;
    verdict->cause = table->keeps_rows;
    /* Whatever fed the table before this run may have had the same filter. */
    if ((table->keeps_rows || spared || (fits_a_filter && !excuses->began_empty)) &&
        !table->deletes_kept)
        verdict->obstacle = "it may be the only copy, which --delete-kept deletes";
}

Verdict excuses_verdict(const Excuses *excuses, RowList expected, RowList actual)
{
    const CheckTable *table = excuses->table;
    Verdict verdict = verdict_of(table, expected, actual);
    const Row *row = expected.first;
    unsigned by_update = check_table_is_keyless(table) ? EXCUSE_DIFFERENT : 0;
    if (verdict.kind == VERDICT_EXTRA && actual.first) {
        excuse_extra(excuses, EXCUSE_EXTRA | by_update, &verdict);
    } else if (verdict.kind == VERDICT_MISSING && row) {
        /* A dropped update may have taken the row out of the condition that dropped its insert. */
        if (excuses_of_matching_rows(excuses, row->part) & EXCUSE_MISSING)
            by_update = EXCUSE_DIFFERENT;
        excuse(excuses, row->part, matched_by(table, row),
               EXCUSE_MISSING | EXCUSE_UNCOPIED | by_update, &verdict);
    } else if (verdict.kind == VERDICT_DIFFERENT && row && actual.first) {
        excuse(excuses, row->part, matched_by(table, row) & matched_by(table, actual.first),
               EXCUSE_DIFFERENT, &verdict);
    }
    return verdict;
}
