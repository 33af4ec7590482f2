/* A row is updated in place where it can be. It is deleted and inserted again where another repair
 * may need its unique values, or it belongs in another shard; it then keeps the values of the
 * columns that are not compared. */
#include "checker/repair/repair_sql.h"

#include "checker/row/value.h"
#include "checker/server/capacity.h"
#include "lib/binlog/json/text.h"
#include "lib/db/quote.h"
#include "target/row/write_warnings.h"

enum {
    MAX_STATEMENT_BYTES = 1 << 20, /* of values; beyond it they go ahead in variables */
    SHORT_VALUE_BYTES = 64,
    TYPED_JSON_FACTOR = 16,
};

typedef struct {
    const CheckTable *table;
    const Verdict *verdict;
    const Row *expected;   /* NULL if nothing is written */
    const Row *actual;     /* NULL if there is none */
    const TablePart *home; /* where expected belongs; NULL if that is unknown */
    bool in_place;
    bool displaces;
} Repair;

const char *repair_preamble(const CheckServer *server)
{
    return dialect_of(server)->preamble;
}

static bool differs(const Repair *repair, unsigned column)
{
    return column < repair->table->compared_count &&
           (!repair->actual ||
            !row_values_equal(repair->table, column, repair->expected, repair->actual));
}

static bool is_held_unique(const TableDef *def, const ColumnDef *column)
{
    FOR_EACH (const KeyDef, key, def->keys) {
        for (guint i = 0; key->unique && i < key->parts->len; i++) {
            int own = g_array_index(key->parts, KeyPart, i).column;
            const ColumnDef *member = own < 0 ? NULL : table_def_column(def, (unsigned)own);
            if (!member || member->generated || member == column)
                return true;
        }
    }
    return false;
}

static const TablePart *home_of(const CheckTable *table, const Row *expected, const Row *actual)
{
    unsigned count = table->parts[SIDE_TARGET]->len, last = table->compared_count - 1;
    if (table->columns[last].role != ROLE_PLACEMENT)
        return actual ? actual->part : count == 1 ? check_table_part(table, SIDE_TARGET, 0) : NULL;
    Slice index = expected->values[last];
    double place = index.data && value_is_number(index) && value_fraction_digits(index) == 0
                       ? value_as_double(index)
                       : -1;
    return place >= 0 && place < count ? check_table_part(table, SIDE_TARGET, (unsigned)place)
                                       : NULL;
}

static Repair repair_of(const CheckTable *table, const Verdict *verdict, bool updates_keys)
{
    bool only_removes = verdict->kind == VERDICT_EXTRA && check_table_is_keyless(table);
    Repair repair = {
        table, verdict, only_removes ? NULL : verdict->expected.first, verdict->actual.first, NULL,
        false, false};
    if (!repair.expected)
        return repair;
    repair.home = home_of(table, repair.expected, repair.actual);
    repair.in_place = verdict->kind == VERDICT_DIFFERENT && verdict->actual.mark.count == 1 &&
                      repair.actual->part == repair.home;
    for (unsigned i = 0; repair.in_place && !updates_keys && i < table->compared_count; i++)
        repair.in_place = !differs(&repair, i) ||
                          !is_held_unique(repair.home->shape.def, repair.home->columns[i].def);
    return repair;
}

static bool supplies(const Row *row, unsigned column)
{
    const PartColumn *from = row && column < row->count ? &row->part->columns[column] : NULL;
    return from && part_column_is_supplied(from);
}

/* The row whose value of the column is written; NULL if none is. */
static const Row *giver_of(const Repair *repair, unsigned column)
{
    const ColumnDef *def = repair->home->columns[column].def;
    if (!def || def->generated)
        return NULL;
    if (differs(repair, column) && supplies(repair->expected, column))
        return repair->expected;
    if (repair->in_place && !def->on_update_now)
        return NULL;
    bool keeps_own =
        !check_table_is_keyless(repair->table) || column < repair->table->compared_count;
    if (keeps_own && supplies(repair->actual, column))
        return repair->actual;
    return supplies(repair->expected, column) ? repair->expected : NULL;
}

/* A document with typed members is built in the statement itself, by SQL longer than its text. */
static bool fits_typed(const Field *field, Slice document)
{
    return document.size <= field->part->shape.server.max_allowed_packet / TYPED_JSON_FACTOR;
}

/* PostgreSQL's defaults are not known. */
static bool needs_a_value(const Field *field)
{
    const ColumnDef *def = field->def;
    return def && !field->part->server->postgres_database && !def->nullable && !def->generated &&
           !def->auto_increment && !def->default_value && def->type != COLUMN_ENUM;
}

static char *column_obstacle(const Repair *repair)
{
    bool writes = false, generated_differs = false;
    for (unsigned i = 0; i < repair->table->column_count; i++) {
        const Row *giver = giver_of(repair, i);
        Field field = field_of(repair->table, repair->home, i);
        generated_differs |= field.def && field.def->generated && differs(repair, i);
        writes |= giver && differs(repair, i);
        if (!giver && !repair->in_place && needs_a_value(&field))
            return sql_format("the target cannot hold the row: its own column %n has no default",
                              field.column->name);
        const char *why =
            giver == repair->expected ? capacity_obstacle(&field, giver->values[i]) : NULL;
        if (giver && value_has_typed_strings(field.column, giver->values[i]) &&
            !fits_typed(&field, giver->values[i]))
            why = "with its members' types it may be longer than the server's max_allowed_packet";
        if (why)
            return sql_format("the target's column %n (%s%s%s) cannot hold the value: %s",
                              field.column->name, field.type, field.def->charset ? ", " : "",
                              field.def->charset ? field.def->charset : "", why);
    }
    return generated_differs && !writes && repair->actual
               ? g_strdup("the target cannot hold the value: it generates the column that differs")
               : NULL;
}

char *repair_obstacle(const CheckTable *table, const Verdict *verdict)
{
    if (verdict->kind == VERDICT_COLLISION)
        return g_strdup("several source rows have this key");
    if (!verdict_wants_repair(verdict))
        return NULL;
    Repair repair = repair_of(table, verdict, false);
    if (!repair.expected)
        return g_strdup(verdict->obstacle);
    if (!repair.home)
        return g_strdup("no shard-index says which of the shards it belongs in");
    char *obstacle = column_obstacle(&repair);
    return obstacle ? obstacle : g_strdup(verdict->obstacle);
}

/* Picks the rows with that one's key or, where there is none, with all of its values. */
static char *format_where(const CheckTable *table, const TablePart *part, const Row *row)
{
    GString *sql = g_string_new(NULL);
    const Dialect *dialect = dialect_of(part->server);
    bool keyless = check_table_is_keyless(table);
    const char *joint = " WHERE ";
    for (unsigned i = 0; i < (keyless ? table->compared_count : table->key->len); i++) {
        unsigned column = keyless ? i : check_table_key_column(table, i);
        Field field = field_of(table, part, column);
        if (!field.def)
            continue;
        g_string_append(sql, joint);
        joint = " AND ";
        if (row->values[column].data) {
            dialect->match(sql, &field, row->values[column]);
        } else {
            dialect->name(sql, field.def->name);
            g_string_append(sql, " IS NULL");
        }
    }
    if (table->has_target_range && !part->looks_past_condition)
        sql_append(sql, " AND (%s\n)", part->condition);
    return g_string_free(sql, false);
}

static bool emit(const RepairSink *sink, const TablePart *part, RepairPhase phase,
                 const GString *sql, GError **error)
{
    return sink->take(sink->data, part->server, phase, slice_of(sql->str, sql->len), error);
}

/* Of all that are like row if limit is 0. */
static bool write_removal(const CheckTable *table, const Row *row, uint64_t limit,
                          const RepairSink *sink, GError **error)
{
    const TablePart *part = row->part;
    g_autoptr(GString) sql = g_string_new(NULL), name = g_string_new(NULL);
    g_autofree char *where = format_where(table, part, row);
    dialect_append_table(name, part);
    dialect_of(part->server)->remove(sql, name->str, where, limit);
    return emit(sink, part, REPAIR_REMOVE, sql, error);
}

static bool write_removals(const Repair *repair, const RepairSink *sink, GError **error)
{
    const Row *rows = repair->actual;
    if (!check_table_is_keyless(repair->table)) {
        for (const Row *row = repair->in_place ? NULL : rows; row; row = row->next)
            if ((!row->next || row->next->part != row->part) &&
                !write_removal(repair->table, row, 0, sink, error))
                return false;
        return true;
    }
    /* Alike rows in several shards are not counted by shard, so a later check may find more. */
    return repair->verdict->kind != VERDICT_EXTRA ||
           write_removal(repair->table, rows, repair->verdict->rows, sink, error);
}

/* One statement that writes a row, and those that must come before it. */
typedef struct {
    const Repair *repair;
    GString *ahead;
    size_t room; /* for values in the statement itself */
    bool has_enum_error;
} Writing;

static const char *json_types_of(const CheckTable *table, const Row *row, unsigned column,
                                 Arena *arena)
{
    for (unsigned i = table->compared_count; i < row->count; i++)
        if (table->columns[i].role == ROLE_JSON_TYPES && table->columns[i].subject == column)
            return row->values[i].data ? arena_string(arena, row->values[i]) : NULL;
    return NULL;
}

/* True if the document has members that its text would not bring back, such as dates. */
static bool append_typed_json(GString *sql, const CheckTable *table, const Row *row,
                              unsigned column)
{
    const ColumnDef *def = row->part->columns[column].def;
    g_autoptr(Arena) arena = arena_new();
    const char *types =
        def && def->type == COLUMN_JSON ? json_types_of(table, row, column, arena) : NULL;
    if (!types)
        return false;
    Slice text = slice_of_string(g_strchomp(arena_string(arena, row->values[column])));
    size_t start = sql->len;
    if (!json_text_is_exact(text, types) && json_text_append_sql(sql, text, types, NULL))
        return true;
    g_string_truncate(sql, start);
    return false;
}

static void append_staged(GString *sql, Writing *writing, const Field *field, uint64_t column,
                          Slice value)
{
    size_t piece = MIN(MAX_STATEMENT_BYTES, field->part->shape.server.max_allowed_packet / 4);
    for (size_t at = 0; at < value.size; at += piece) {
        sql_append(writing->ahead, at ? "SET @v%u=CONCAT(@v%u," : "SET @v%u=(", column, column);
        quote_hex(writing->ahead, slice_of(value.data + at, MIN(piece, value.size - at)));
        g_string_append(writing->ahead, ");\n");
    }
    sql_append(sql, "CONVERT(@v%u USING %s)", column, field->column->charset);
}

static void append_value(GString *sql, Writing *writing, const Row *giver, unsigned column)
{
    const Repair *repair = writing->repair;
    Field field = field_of(repair->table, repair->home, column);
    Slice value = giver->values[column];
    bool is_mysql = !repair->home->server->postgres_database;
    g_autofree char *limit = value.data ? fit_float_limit(field.def, value) : NULL;
    if (!value.data || limit) {
        g_string_append(sql, limit ? limit : "NULL");
    } else if (is_mysql && field.def->type == COLUMN_JSON && fits_typed(&field, value) &&
               append_typed_json(sql, repair->table, giver, column)) {
        writing->room -= MIN(writing->room, value.size);
    } else if (is_mysql && value.size > MAX(writing->room, SHORT_VALUE_BYTES)) {
        append_staged(sql, writing, &field, column, value);
    } else {
        writing->room -= MIN(writing->room, value.size);
        writing->has_enum_error |= field.def->type == COLUMN_ENUM && value_is_marked(value);
        dialect_of(repair->home->server)->value(sql, &field, value);
    }
}

static void append_statement(GString *sql, Writing *writing)
{
    const Repair *repair = writing->repair;
    const TablePart *home = repair->home;
    const Dialect *dialect = dialect_of(home->server);
    g_autoptr(GString) table = g_string_new(NULL), names = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    dialect_append_table(table, home);
    for (unsigned i = 0; i < repair->table->column_count; i++) {
        const Row *giver = giver_of(repair, i);
        if (!giver)
            continue;
        const char *joint = names->len ? "," : "";
        dialect->name(g_string_append(names, joint), home->columns[i].def->name);
        append_value(repair->in_place ? g_string_append_c(names, '=')
                                      : g_string_append(values, joint),
                     writing, giver, i);
    }
    g_autofree char *where =
        repair->in_place ? format_where(repair->table, home, repair->actual) : NULL;
    if (repair->in_place)
        row_repair_update(sql, table->str, names->str, where);
    else
        dialect->insert(sql, &(RepairedRow){table->str, home->shape.def, names->str, values->str,
                                            repair->displaces});
}

static bool write_repair(Repair repair, bool lists_warnings, const RepairSink *sink, GError **error)
{
    const Verdict *verdict = repair.verdict;
    if (!write_removals(&repair, sink, error))
        return false;
    if (!repair.home)
        return true;
    g_autoptr(GString) all = g_string_new(NULL);
    g_autoptr(GString) statement = g_string_new(NULL);
    Writing writing = {&repair, all,
                       MIN(MAX_STATEMENT_BYTES, repair.home->shape.server.max_allowed_packet / 4),
                       false};
    append_statement(statement, &writing);
    g_string_append(statement, lists_warnings ? WARNINGS_SQL ";\n" : "");
    if (repair.home->server->postgres_database)
        g_string_append(all, statement->str);
    else
        row_repair_append_writes(all, repair.home->shape.def, writing.has_enum_error,
                                 statement->str);
    for (uint64_t i = verdict->kind == VERDICT_MISSING ? verdict->rows : 1; i > 0; i--)
        if (!emit(sink, repair.home, REPAIR_WRITE, all, error))
            return false;
    return true;
}

bool repair_write(const CheckTable *table, const Verdict *verdict, const RepairSink *sink,
                  GError **error)
{
    return write_repair(repair_of(table, verdict, false), false, sink, error);
}

bool repair_write_live(const CheckTable *table, const Verdict *verdict, RepairWay way,
                       const RepairSink *sink, GError **error)
{
    Repair repair = repair_of(table, verdict, way == REPAIR_IN_PLACE);
    repair.displaces = way == REPAIR_DISPLACING;
    return write_repair(repair, true, sink, error);
}
