#include "syncer/route/row_filter.h"

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/binlog/collation.h"
#include "lib/catalog/definition.h"
#include "lib/db/quote.h"
#include "lib/rules/expression.h"
#include "lib/sql/dialect/dialect.h"
#include "lib/sql/lex/lexer.h"
#include "syncer/route/row_condition.h"

enum {
    KIND_COUNT = ROW_DELETE + 1
};

struct RowFilter {
    const Scope *scope;
    const TableDef *def;
    TableDef *completed;       /* owns def, if the table has filters */
    RowEvaluator *evaluator;   /* NULL if the table has no expression filter */
    GArray *tests[KIND_COUNT]; /* RowTest */
    bool drops[KIND_COUNT];    /* all changes of that kind, or some */
    bool sifts_inserts;        /* only expressions drop them */
};

FilterRowEvent row_filter_event(RowKind kind)
{
    static const FilterRowEvent EVENTS[KIND_COUNT] = {
        [ROW_INSERT] = FILTER_INSERT, [ROW_UPDATE] = FILTER_UPDATE, [ROW_DELETE] = FILTER_DELETE};
    return EVENTS[kind];
}

bool row_filter_keeps_kind(const Scope *scope, const TableName *name, RowKind kind, bool *kept,
                           GError **error)
{
    return rules_keep_rows(scope->rules, name, row_filter_event(kind), kept, error);
}

static void row_test_clear(RowTest *test)
{
    condition_free(test->before);
    condition_free(test->after);
}

static GArray *row_tests_new(void)
{
    GArray *tests = g_array_new(false, true, sizeof(RowTest));
    g_array_set_clear_func(tests, (GDestroyNotify)row_test_clear);
    return tests;
}

/* MariaDB's JSON is text, so the two families compare its members differently. */
static bool check_reads_no_json(const RowFilter *filter, const char *name, const char *text,
                                const ConditionContext *context, GError **error)
{
    if (!text || context->mariadb == (db_is_mariadb(filter->scope->target)))
        return true;
    Lexer lexer = lexer_of(slice_of_string(text), &(SqlContext){.mariadb = context->mariadb});
    for (Token token; lexer_next(&lexer, &token, NULL) && token.kind != TOKEN_END;) {
        g_autofree char *word = token_is_name(token) ? lexer_name(&lexer, token, NULL) : NULL;
        const ColumnDef *column = word ? table_def_named(context->def, word) : NULL;
        if (column ? column->type != COLUMN_JSON
                   : !word || g_ascii_strncasecmp(word, "JSON_", strlen("JSON_")) != 0)
            continue;
        error_report(error, ERROR_RULE,
                     "the expression filter \"%s\" reads JSON, which MySQL and MariaDB compare "
                     "differently",
                     name);
        return error_set_hint(error, "filter by a plain or a stored generated column instead");
    }
    return true;
}

/* Leaves it out if it names a column that the table lacks. */
static bool add_test(RowFilter *filter, RowKind kind, const RowCondition *written,
                     const ConditionContext *context, GError **error)
{
    g_autoptr(GArray) alone = g_array_set_size(row_tests_new(), 1);
    RowTest *test = &g_array_index(alone, RowTest, 0);
    if (!check_reads_no_json(filter, written->name, written->before, context, error) ||
        !check_reads_no_json(filter, written->name, written->after, context, error) ||
        (written->before && !(test->before = condition_new(written->before, context, error))) ||
        (written->after && !(test->after = condition_new(written->after, context, error))))
        return false;
    g_autoptr(GError) cause = NULL;
    if ((!test->before || row_evaluator_prepare(filter->evaluator, test->before, &cause)) &&
        test->after)
        row_evaluator_prepare(filter->evaluator, test->after, &cause);
    if (condition_lacks_column(cause)) {
        g_autofree char *text = sql_format(
            "the expression filter \"%s\" names a column that %t lacks, so it matches no row",
            written->name, context->name->schema, context->name->table);
        filter->scope->warn(filter->scope->warn_data, text);
        return true;
    }
    g_array_append_val(filter->tests[kind], *test);
    *test = (RowTest){0};
    return !cause || error_move(error, &cause);
}

/* The column of that name in other, which may be NULL, if it has the same character set. */
static const ColumnDef *find_alike(const TableDef *other, const ColumnDef *column)
{
    const ColumnDef *alike = other ? table_def_named(other, column->name) : NULL;
    return alike && g_strcmp0(alike->charset, column->charset) == 0 ? alike : NULL;
}

/* NULL for the default of a character set on which all servers agree. */
static const char *find_collation(const ColumnDef *column, const TableDef *shown,
                                  const TableDef *target)
{
    const ColumnDef *now = find_alike(shown, column), *copy = find_alike(target, column);
    const char *name = now ? now->collation : copy ? copy->collation : NULL;
    /* Servers that leave utf8mb4's default unsaid all have this one. */
    return !name && g_str_equal(column->charset, "utf8mb4") ? "utf8mb4_general_ci" : name;
}

/* A tracked definition lacks a collation that came from the server or the database. The binlog may
 * have it; else the source's table shows it, or failing that the target's. */
static bool complete_collations(RowFilter *filter, const TableName *name, const TableMap *map,
                                const TableDef *target, GError **error)
{
    g_autoptr(TableDef) shown = NULL;
    g_autoptr(GError) cause = NULL;
    for (guint i = 0; i < filter->completed->columns->len; i++) {
        ColumnDef *column = filter->completed->columns->pdata[i];
        if (!column->charset || g_str_equal(column->charset, "binary"))
            continue;
        unsigned id = i < map->column_count ? map->columns[i].collation : 0;
        const char *collation = g_strcmp0(collation_charset(id, map->mariadb), column->charset) == 0
                                    ? collation_name(id, map->mariadb)
                                    : column->collation;
        if (!collation && !shown && !cause) {
            Db *source = bootstrap_connect(filter->scope->bootstrap, &cause);
            shown = source ? definition_read(source, name, &cause) : NULL;
        }
        if (!collation)
            collation = find_collation(column, shown, target);
        char *respelt =
            collation ? dialect_collation(collation, db_server(filter->scope->target)) : NULL;
        g_free(column->collation);
        column->collation = respelt;
    }
    return !error_is(cause, ERROR_CANCELLED) || error_move(error, &cause);
}

static bool add_tests(RowFilter *filter, RowKind kind, const TableMap *map,
                      const ConditionContext *context, GError **error)
{
    const Scope *scope = filter->scope;
    g_autoptr(GArray) conditions =
        rules_row_conditions(scope->rules, context->name, row_filter_event(kind), error);
    if (!conditions)
        return false;
    /* A filter that fails on a kind of change drops none of it. */
    bool kept = true;
    bool judged = row_filter_keeps_kind(scope, context->name, kind, &kept, NULL);
    filter->drops[kind] = (judged && !kept) || conditions->len > 0;
    filter->sifts_inserts |= kind == ROW_INSERT && judged && kept && conditions->len > 0;
    filter->tests[kind] = row_tests_new();
    if (conditions->len > 0 && !filter->evaluator &&
        !(filter->evaluator = row_evaluator_new(scope, context->name, map, filter->def, error)))
        return false;
    FOR_EACH_ELEMENT (RowCondition, condition, conditions)
        if (!add_test(filter, kind, condition, context, error))
            return false;
    return true;
}

/* A definition from row metadata, or from an earlier release, lacks ZEROFILL and FLOAT(M,D). The
 * target's table shows them if it was made from the source's. */
static void complete_displays(TableDef *def, const TableDef *target)
{
    FOR_EACH (ColumnDef, column, def->columns) {
        const ColumnDef *copy = table_def_named(target, column->name);
        if (!copy || column->zerofill || column->has_float_scale || copy->type != column->type ||
            (copy->type == COLUMN_INTEGER && copy->is_unsigned != column->is_unsigned))
            continue;
        column->is_unsigned |= copy->zerofill;
        column->zerofill = copy->zerofill;
        column->display_width = copy->display_width;
        column->has_float_scale = copy->has_float_scale;
        column->float_scale = copy->float_scale;
    }
}

static bool has_conditions(const Rules *rules, const TableName *name)
{
    bool found = false;
    for (FilterRowEvent event = FILTER_INSERT; event <= FILTER_DELETE; event++) {
        g_autoptr(GArray) conditions = rules_row_conditions(rules, name, event, NULL);
        found |= conditions && conditions->len > 0;
    }
    return found;
}

RowFilter *row_filter_new(const Scope *scope, const TableName *name, const TableMap *map,
                          const TableDef *def, const TableDef *target, const BinlogFormat *source,
                          GError **error)
{
    g_autoptr(RowFilter) filter = g_new0(RowFilter, 1);
    filter->scope = scope;
    filter->def = def;
    if (rules_filter_rows(scope->rules, name)) {
        filter->def = filter->completed = table_def_copy(def);
        complete_displays(filter->completed, target);
        if (has_conditions(scope->rules, name) &&
            !complete_collations(filter, name, map, target, error))
            return NULL;
    }
    ConditionContext context = {name, filter->def, source->mariadb, source->server_version,
                                scope->timezone};
    for (RowKind kind = ROW_INSERT; kind <= ROW_DELETE; kind++)
        if (!add_tests(filter, kind, map, &context, error))
            return NULL;
    return g_steal_pointer(&filter);
}

void row_filter_free(RowFilter *filter)
{
    for (int kind = 0; kind < KIND_COUNT; kind++)
        g_clear_pointer(&filter->tests[kind], g_array_unref);
    row_evaluator_free(filter->evaluator);
    g_clear_pointer(&filter->completed, table_def_free);
    g_free(filter);
}

bool row_filter_hides_rows(const RowFilter *filter)
{
    return filter->drops[ROW_INSERT] || filter->drops[ROW_UPDATE];
}

static bool is_read_by_insert_filter(const RowFilter *filter, guint cell)
{
    FOR_EACH_ELEMENT (RowTest, test, filter->tests[ROW_INSERT])
        if (test->after->uses[cell])
            return true;
    return false;
}

/* What an update's images tell the insert filter. */
typedef struct {
    bool complete;  /* the new image has every column */
    bool concerned; /* it has one that the filter reads */
    /* The indexes of the old and the new row among those to evaluate; -1 if a value is lacking. */
    int old_row;
    int new_row;
} UpdateFacts;

static int add_row(GArray *rows, const Cell *row)
{
    g_array_append_val(rows, ((RowImages){.after = row}));
    return (int)rows->len - 1;
}

static UpdateFacts study_update(const RowFilter *filter, const Change *update, GArray *rows,
                                Arena *arena)
{
    guint width = filter->def->columns->len;
    Cell *merged = arena_array(arena, Cell, width);
    UpdateFacts facts = {.complete = true, .old_row = -1, .new_row = -1};
    bool knows_old = true, knows_new = true;
    for (guint cell = 0; cell < width; cell++) {
        const Cell *after = &update->after[cell];
        merged[cell] = after->state == CELL_ABSENT ? update->before[cell] : *after;
        facts.complete &= after->state <= CELL_NULL;
        if (!is_read_by_insert_filter(filter, cell))
            continue;
        facts.concerned |= after->state != CELL_ABSENT;
        knows_old &= update->before[cell].state <= CELL_NULL;
        knows_new &= merged[cell].state <= CELL_NULL;
    }
    facts.old_row = knows_old ? add_row(rows, update->before) : -1;
    facts.new_row = knows_new ? add_row(rows, merged) : -1;
    return facts;
}

static bool has_unique_key(const TableDef *def)
{
    FOR_EACH (const KeyDef, key, def->keys)
        if (key->unique)
            return true;
    return false;
}

/* A row whose insert was dropped belongs on the target once the insert filter would let it through.
 * Where the binlog has only part of that row, or no filter explains its absence, the update must
 * find it, or the task stops. */
static bool follow_dropped_inserts(const RowFilter *filter, Change *updates, guint count,
                                   GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GArray) rows = ARRAY_OF(RowImages);
    UpdateFacts *facts = arena_array(arena, UpdateFacts, count);
    for (guint i = 0; i < count; i++)
        facts[i] = study_update(filter, &updates[i], rows, arena);
    bool *matches = arena_array(arena, bool, rows->len + 1);
    if (!row_evaluator_match(filter->evaluator, filter->tests[ROW_INSERT], (RowImages *)rows->data,
                             rows->len, matches, error))
        return false;
    for (guint i = 0; i < count; i++) {
        bool passed = facts[i].old_row >= 0 && !matches[facts[i].old_row];
        bool passes = facts[i].new_row < 0 || !matches[facts[i].new_row];
        /* After a dropped update, a table with no key holds the row under other values. */
        bool outdated = passed && filter->drops[ROW_UPDATE] && !has_unique_key(filter->def);
        if (passes && facts[i].complete)
            updates[i].inserts_if_absent = !outdated;
        else if (facts[i].concerned && (passes || (passed && !filter->drops[ROW_UPDATE])))
            updates[i].may_be_gone = false;
    }
    return true;
}

static bool drop_matches(const RowFilter *filter, RowKind kind, GArray *changes, guint first,
                         ImagesVisit *visit, void *data, GError **error)
{
    guint count = changes->len - first, kept = first;
    const Change *run = &g_array_index(changes, Change, first);
    g_autofree RowImages *rows = g_new(RowImages, count);
    g_autofree bool *matches = g_new(bool, count);
    for (guint i = 0; i < count; i++)
        rows[i] = (RowImages){run[i].before, run[i].after};
    if (!row_evaluator_match(filter->evaluator, filter->tests[kind], rows, count, matches, error))
        return false;
    for (guint i = 0; i < count; i++)
        if (matches[i])
            visit(data, rows[i].before, rows[i].after);
        else
            g_array_index(changes, Change, kept++) = run[i];
    g_array_set_size(changes, kept);
    return true;
}

bool row_filter_apply(const RowFilter *filter, RowKind kind, GArray *changes, guint first,
                      ImagesVisit *visit, void *data, GError **error)
{
    if (filter->tests[kind]->len > 0 &&
        !drop_matches(filter, kind, changes, first, visit, data, error))
        return false;
    return kind != ROW_UPDATE || !filter->sifts_inserts || changes->len == first ||
           follow_dropped_inserts(filter, &g_array_index(changes, Change, first),
                                  changes->len - first, error);
}
