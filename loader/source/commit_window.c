#include "loader/source/commit_window.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "loader/source/row_facts.h"
#include "stream/events/query.h"
#include "stream/events/scan.h"
#include "stream/events/table_maps.h"
#include "stream/schema/definition_fit.h"

enum {
    /* Beyond these, another try is cheaper. */
    MOST_CHANGES = 20000,
    MOST_BYTES = 8 * 1024 * 1024,
    PACKET_BYTES = 256 * 1024,
};

/* A transaction that may change what the copy reads. */
typedef struct {
    BinlogPos start;
    uint64_t number;     /* among all transactions since the floor */
    bool is_visible;     /* in every snapshot, as it wrote a table that has been locked since */
    bool is_unclear;     /* the facts do not say all that it did */
    bool is_partial;     /* they do not say what its rows held before */
    bool writes_child;   /* it changes a table that a cascade can reach */
    const TableName *by; /* the table that makes it unclear; may be NULL */
} Commit;

/* A table in one encoding. */
typedef struct {
    const TableMap *map; /* the cache's, as are the name's strings */
    TableName name;
    bool is_read;  /* from the snapshots */
    bool is_child; /* a foreign key may change its rows, which the binlog does not show */
    bool cascades_updates;
    bool cascades_deletes;
    TargetTable *itself;
    Binding *binding; /* NULL if its rows cannot be asked for */
} Mapped;

struct CommitWindow {
    const WindowOptions *options;
    const SyncerOptions *subtask;
    uint64_t *before_early; /* for each snapshot: transactions from the floor to its `early` */
    uint64_t *before_late;
    uint64_t first_in_doubt; /* by its number */
    uint64_t next_number;
    BinlogPoint scanned;
    bool has_floor; /* all that is in doubt comes after it */
    bool has_xa;
    bool has_cascade;   /* so the facts about children may be false */
    bool is_unreadable; /* it has too many changes, or a statement, so any fact may be false */
    unsigned changes;
    GArray *commits;
    RowFacts *facts;
    RowFacts *child_facts;
    TableMaps *maps; /* of Mapped */
};

static void mapped_free(Mapped *mapped)
{
    g_clear_pointer(&mapped->binding, binding_free);
    g_clear_pointer(&mapped->itself, target_table_free);
    g_free(mapped);
}

void commit_window_free(CommitWindow *window)
{
    row_facts_free(window->facts);
    row_facts_free(window->child_facts);
    table_maps_free(window->maps);
    g_array_unref(window->commits);
    binlog_point_clear(&window->scanned);
    g_free(window->before_early);
    g_free(window->before_late);
    g_free(window);
}

static bool count_transaction(void *data, G_GNUC_UNUSED TransactionReader *reader,
                              const Transaction *transaction, G_GNUC_UNUSED bool *stop,
                              G_GNUC_UNUSED GError **error)
{
    CommitWindow *window = data;
    for (unsigned i = 0; !transaction->is_marker && i < window->options->position_count; i++) {
        const SnapshotPosition *snapshot = &window->options->positions[i];
        window->before_early[i] +=
            binlog_pos_compare(&transaction->start, &snapshot->early.pos) < 0;
        window->before_late[i] += binlog_pos_compare(&transaction->start, &snapshot->late.pos) < 0;
    }
    return true;
}

/* How many of the transactions since the floor a snapshot is sure to have. */
static uint64_t count_sure(const CommitWindow *window, unsigned snapshot)
{
    uint64_t early = window->before_early[snapshot];
    return early - MIN(early, window->options->positions[snapshot].committing);
}

/* DDL may have changed the table since, and the copy will then take new snapshots anyway. */
static bool bind_to_itself(Mapped *mapped, Db *control, GError **error)
{
    g_autoptr(GError) cause = NULL;
    TableDef *def = definition_read(control, &mapped->name, &cause);
    if (!def)
        return !error_is_inconclusive(cause) || error_move(error, &cause);
    mapped->itself = target_table_new(&mapped->name, def, 0, (FkGroup){0});
    if (definition_fits(def, mapped->map, NULL))
        mapped->binding =
            binding_new(mapped->map, def, mapped->itself, db_server(control)->flavor, NULL);
    return true;
}

static bool is_named(const Mapped *mapped, const TableName *name)
{
    return name_equal(name->schema, mapped->name.schema) &&
           name_equal(name->table, mapped->name.table);
}

static void find_cascades(Mapped *mapped, const GArray *keys)
{
    FOR_EACH_ELEMENT (const ForeignKey, key, keys) {
        mapped->is_child |= (key->on_update || key->on_delete) && is_named(mapped, &key->child);
        mapped->cascades_updates |= key->on_update && is_named(mapped, &key->parent);
        mapped->cascades_deletes |= key->on_delete && is_named(mapped, &key->parent);
    }
}

static bool read_map(CommitWindow *window, const Event *event, GError **error)
{
    const Inventory *inventory = window->options->inventory;
    MappedTable *cached = table_maps_read(window->maps, event, error);
    if (!cached || cached->data)
        return cached != NULL;
    Mapped *mapped = cached->data = g_new(Mapped, 1);
    const SourceObject *table = inventory_find(inventory, &cached->name);
    *mapped = (Mapped){cached->map, cached->name, .is_read = table && table->in_snapshot};
    find_cascades(mapped, inventory->cascades);
    return !mapped->is_read || bind_to_itself(mapped, window->options->control, error);
}

/* False if the facts do not say all that the event did. Clears *cascades for an update that leaves
 * all indexed columns as they are. */
static bool add_facts(CommitWindow *window, RowsEvent *rows, const Mapped *mapped, bool *cascades)
{
    RowFacts *facts = mapped->is_child ? window->child_facts : window->facts;
    unsigned width = mapped->map->column_count;
    g_autofree Cell *cells = g_new(Cell, 2 * (size_t)width);
    Cell *before = rows->kind == ROW_INSERT ? NULL : cells;
    Cell *after = rows->kind == ROW_DELETE ? NULL : cells + width;
    bool whole = true, keeps_keys = rows->kind == ROW_UPDATE;
    while (rows_remain(rows)) {
        window->is_unreadable |= !rows_next(rows, mapped->map, before, after, NULL) ||
                                 ++window->changes > MOST_CHANGES ||
                                 row_facts_bytes(facts) > MOST_BYTES;
        if (window->is_unreadable)
            return false;
        whole &= row_facts_add(facts, window->commits->len, mapped->binding, before, after);
        keeps_keys = keeps_keys && cells_equal(mapped->binding->indexed, before, after);
    }
    *cascades &= !keeps_keys;
    return whole;
}

static bool read_rows(CommitWindow *window, const Event *event, Commit *commit, bool *matters,
                      GError **error)
{
    RowsEvent rows;
    const MappedTable *cached = table_maps_open_rows(window->maps, event, &rows, error);
    if (!cached)
        return false;
    const Mapped *mapped = cached->data;
    bool is_locked = g_hash_table_contains(window->options->locked, &mapped->name);
    bool cascades = (rows.kind == ROW_UPDATE && mapped->cascades_updates) ||
                    (rows.kind == ROW_DELETE && mapped->cascades_deletes);
    if (!is_locked && !cascades && !mapped->is_read)
        return true;
    *matters = true;
    commit->is_visible |= is_locked;
    commit->is_partial |= rows.partial;
    bool has_key = mapped->binding && mapped->binding->has_identity;
    bool whole = has_key && add_facts(window, &rows, mapped, &cascades);
    window->has_cascade |= cascades;
    commit->writes_child |= mapped->is_child;
    commit->is_unclear |= !whole || cascades;
    if (!whole || cascades || (mapped->is_child && !commit->by))
        commit->by = &mapped->name;
    return true;
}

static bool read_query(CommitWindow *window, const Event *event, const Transaction *transaction,
                       bool *has_statement, GError **error)
{
    g_auto(Query) query = {0};
    if (!query_decode(event, false, transaction->event_count > 1, &query, error))
        return false;
    StatementKind kind = query.statement ? statement_kind(query.statement) : STATEMENT_UNKNOWN;
    window->has_xa |= kind == STATEMENT_XA_COMMIT || kind == STATEMENT_XA_ROLLBACK;
    *has_statement |= !statement_kind_only_frames(kind);
    return true;
}

static bool read_transaction(void *data, TransactionReader *reader, const Transaction *transaction,
                             G_GNUC_UNUSED bool *stop, GError **error)
{
    CommitWindow *window = data;
    if (transaction->is_marker || window->next_number++ < window->first_in_doubt)
        return true;
    Commit commit = {transaction->start, window->next_number - 1, .by = NULL};
    bool is_late = commit.number >= window->before_late[window->options->position_count - 1];
    bool matters = false, has_statement = false;
    window->has_xa |= transaction->prepared_xid[0] != '\0';
    table_maps_begin_transaction(window->maps);
    for (const PlacedEvent *placed = NULL; transaction_reader_next(reader, &placed, error);) {
        if (!placed) {
            commit.is_unclear |= has_statement;
            window->is_unreadable |= has_statement && !is_late;
            if (!is_late && (matters || has_statement))
                g_array_append_val(window->commits, commit);
            return true;
        }
        const Event *event = &placed->event;
        bool read = true;
        if (event->type == EVENT_QUERY)
            read = read_query(window, event, transaction, &has_statement, error);
        else if (event->type == EVENT_TABLE_MAP)
            read = is_late || read_map(window, event, error);
        else if (event_is_rows(event))
            read = is_late || read_rows(window, event, &commit, &matters, error);
        else
            has_statement = true;
        if (!read)
            break;
    }
    return false;
}

static bool scan(CommitWindow *window, ScanVisitor visit, GError **error)
{
    const WindowOptions *options = window->options;
    binlog_point_copy(&window->scanned, options->floor);
    BinlogPoint end = *options->end;
    end.gtids = NULL; /* the server's set can lag behind its position */
    return scan_relay(window->subtask->relay, &window->scanned, &end, visit, window,
                      options->cancel, error);
}

CommitWindow *commit_window_read(const WindowOptions *options, GError **error)
{
    g_autoptr(CommitWindow) window = g_new0(CommitWindow, 1);
    *window = (CommitWindow){.options = options,
                             .subtask = &options->inventory->options->subtask,
                             .before_early = g_new0(uint64_t, options->position_count),
                             .before_late = g_new0(uint64_t, options->position_count),
                             .first_in_doubt = UINT64_MAX,
                             .commits = ARRAY_OF(Commit),
                             .facts = row_facts_new(),
                             .child_facts = row_facts_new(),
                             .maps = table_maps_new((GDestroyNotify)mapped_free)};
    if (!scan(window, count_transaction, error))
        return NULL;
    const SnapshotPosition *first = options->positions;
    window->has_floor = binlog_pos_compare(&options->floor->pos, &first->early.pos) <= 0 &&
                        (options->floor_is_visible || window->before_early[0] >= first->committing);
    for (unsigned i = 0; i < options->position_count; i++)
        window->first_in_doubt = MIN(window->first_in_doubt, count_sure(window, i));
    return !window->has_floor || scan(window, read_transaction, error) ? g_steal_pointer(&window)
                                                                       : NULL;
}

/* Where commits have no order, only a moment with none under way helps, and any floor will do. */
const BinlogPoint *commit_window_next_floor(const CommitWindow *window)
{
    return window->has_floor || window->options->positions->unordered ? &window->scanned : NULL;
}

bool commit_window_has_xa(const CommitWindow *window)
{
    return window->has_xa;
}

static const Commit *commit_at(const CommitWindow *window, unsigned index)
{
    return &g_array_index(window->commits, Commit, index);
}

/* How many of the commits have a lower number. */
static unsigned count_before(const CommitWindow *window, uint64_t number)
{
    unsigned count = 0;
    while (count < window->commits->len && commit_at(window, count)->number < number)
        count++;
    return count;
}

/* Sends the queries of the rows from first on. */
static bool rule_out_by(const CommitWindow *window, const RowFacts *facts, Db *reader,
                        const GString *sql, unsigned first, bool *possible, GError **error)
{
    g_autoptr(GPtrArray) answers = db_run_queries(reader, slice_of(sql->str, sql->len), error);
    for (guint i = 0; answers && i < answers->len; i++) {
        DbResult *answer = answers->pdata[i];
        g_autofree bool *holds =
            db_result_next(answer) ? g_new(bool, db_result_columns(answer)) : NULL;
        for (unsigned k = 0; holds && k < db_result_columns(answer); k++)
            holds[k] = db_result_number(answer, k) != 0;
        row_facts_rule_out(facts, first + i, holds, possible, window->commits->len);
    }
    return answers != NULL;
}

/* A query that the server refuses, as after DDL, rules out everything. */
static bool ask_snapshot(const CommitWindow *window, const RowFacts *facts, Db *reader,
                         bool *possible, GError **error)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GError) cause = NULL;
    unsigned count = row_facts_count(facts);
    for (unsigned row = 0, first = 0; row < count && !cause; row++) {
        row_facts_append_query(facts, row, sql);
        if (row + 1 < count && sql->len < PACKET_BYTES) {
            g_string_append_c(sql, ';');
            continue;
        }
        rule_out_by(window, facts, reader, sql, first, possible, &cause);
        g_string_truncate(sql, 0);
        first = row + 1;
    }
    if (error_is(cause, ERROR_DB_REFUSED) || error_is(cause, ERROR_DB_BUSY))
        memset(possible, 0, (window->commits->len + 1) * sizeof *possible);
    else if (cause)
        return error_move(error, &cause);
    return true;
}

/* Whether any commit in that range leaves it open what a snapshot has. */
static bool find_unclear(const CommitWindow *window, unsigned from, unsigned to,
                         bool needs_old_rows, GHashTable *doubtful)
{
    bool found = false;
    for (unsigned i = from; i < to; i++) {
        const Commit *commit = commit_at(window, i);
        bool is_open = commit->is_unclear || (commit->writes_child && window->has_cascade) ||
                       (needs_old_rows && commit->is_partial);
        found |= is_open;
        if (is_open && commit->by && !g_hash_table_contains(doubtful, commit->by))
            g_hash_table_add(doubtful, table_name_copy(commit->by));
    }
    return found;
}

bool commit_window_locate(const CommitWindow *window, unsigned snapshot, Db *reader, int *place,
                          GHashTable *doubtful, GError **error)
{
    *place = -1;
    if (!window->has_floor || window->has_xa)
        return true;
    bool unordered = window->options->positions[snapshot].unordered;
    unsigned least = count_before(window, count_sure(window, snapshot));
    unsigned most = count_before(window, window->before_late[snapshot]);
    for (unsigned i = least; i < most && (!unordered || i == least); i++)
        least = commit_at(window, i)->is_visible ? i + 1 : least;
    if (least == most) {
        *place = (int)most;
        return true;
    }
    if (unordered && find_unclear(window, least, most, true, doubtful))
        return true;
    g_autofree bool *possible = g_new(bool, window->commits->len + 1);
    memset(possible, !window->is_unreadable, (window->commits->len + 1) * sizeof *possible);
    if (!window->is_unreadable &&
        (!ask_snapshot(window, window->facts, reader, possible, error) ||
         (!window->has_cascade &&
          !ask_snapshot(window, window->child_facts, reader, possible, error))))
        return false;
    unsigned first = least, last = most;
    while (first <= most && !possible[first])
        first++;
    while (last > first && !possible[last])
        last--;
    /* The true count is among those left. Whatever the later commits have set, the snapshot
     * shows, so it has the same rows as one with the highest count. */
    if (first > most)
        find_unclear(window, least, most, false, doubtful);
    else if (!find_unclear(window, first, last, false, doubtful))
        *place = (int)last;
    return true;
}

bool commit_window_point(const CommitWindow *window, int place, BinlogPoint *point, GError **error)
{
    const WindowOptions *options = window->options;
    BinlogPoint goal = options->positions[options->position_count - 1].late;
    if ((unsigned)place < window->commits->len)
        goal.pos = commit_at(window, (unsigned)place)->start;
    binlog_point_copy(point, options->floor);
    return scan_relay(window->subtask->relay, point, &goal, NULL, NULL, options->cancel, error);
}
