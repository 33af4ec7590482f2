/* Whether the target enforces what the source does and no more, and has the source's indexes. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/canonical.h"
#include "master/cutover/inspection.h"

/* A comparison that may ask the target. It keeps the first failure, after which each answer is yes.
 */
typedef struct {
    const TablePair *pair;
    GError *failure;
} Matcher;

static const char *const KINDS[] = {
    [CONSTRAINT_UNIQUE] = OBSTACLE_KEY,   [CONSTRAINT_INDEX] = OBSTACLE_INDEX,
    [CONSTRAINT_SEARCH] = OBSTACLE_INDEX, [CONSTRAINT_FOREIGN] = OBSTACLE_FOREIGN_KEY,
    [CONSTRAINT_CHECK] = OBSTACLE_CHECK,
};

/* The number of the target's column with that name, as the plan counts; -1 if there is none. */
static int find_column(const TablePair *pair, const char *name)
{
    for (unsigned i = 0; name && i < pair->table->column_count; i++)
        if (pair->to->columns[i].def && name_equal(pair->to->columns[i].def->name, name))
            return (int)i;
    return -1;
}

static bool is_targets_own(const TablePair *pair, const char *name)
{
    int column = find_column(pair, name);
    return column >= 0 && !pair->from->columns[column].def;
}

static bool names_own_column(const TablePair *pair, const char *expression)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(expression), &(SqlContext){0});
    for (Cursor cursor = cursor_of(list); !cursor_done(&cursor);) {
        Token token = cursor_next(&cursor);
        g_autofree char *name =
            token.kind == TOKEN_NAME ? lexer_name(&list->lexer, token, NULL) : NULL;
        if (is_targets_own(pair, name))
            return true;
    }
    return false;
}

/* A constraint on a column that only the target has came with that column, on purpose. */
static bool covers_own_column(const TablePair *pair, const Constraint *actual)
{
    for (guint i = 0; i < actual->parts->len; i++) {
        const ConstraintPart *part = constraint_part(actual, i);
        if (part->column ? is_targets_own(pair, part->column)
                         : names_own_column(pair, part->expression))
            return true;
    }
    return false;
}

static bool is_same_part(Matcher *matcher, const ConstraintPart *a, const ConstraintPart *b)
{
    if (a->column || b->column)
        return g_strcmp0(a->column, b->column) == 0;
    bool same = true;
    if (!matcher->failure)
        inspection_same_expression(matcher->pair->inspection, &matcher->pair->to->name,
                                   a->expression, b->expression, &same, &matcher->failure);
    return same;
}

static bool begins_with(Matcher *matcher, const Constraint *whole, const Constraint *start)
{
    bool same = whole->parts->len >= start->parts->len;
    for (guint i = 0; same && i < start->parts->len; i++)
        same = is_same_part(matcher, constraint_part(whole, i), constraint_part(start, i));
    return same;
}

/* In a merged table, a column that the shard lacks says which shard a row is from. */
static bool tells_shards_apart(const TablePair *pair, const ConstraintPart *part)
{
    int column = find_column(pair, part->column);
    return column >= 0 && !pair->from->columns[column].def &&
           (pair->from->columns[column].constant || pair->from->columns[column].expression);
}

/* Whether rows that one unique key allows are all allowed by another. */
static bool implies(Matcher *matcher, const Constraint *strict, const Constraint *loose)
{
    for (guint i = 0; i < strict->parts->len; i++) {
        const ConstraintPart *part = constraint_part(strict, i);
        bool found = tells_shards_apart(matcher->pair, part);
        for (guint k = 0; k < loose->parts->len && !found; k++) {
            const ConstraintPart *other = constraint_part(loose, k);
            found = (!other->prefix || (part->prefix && part->prefix <= other->prefix)) &&
                    is_same_part(matcher, part, other);
        }
        if (!found)
            return false;
    }
    return true;
}

static bool is_same_parent(Matcher *matcher, const Constraint *wanted, const Constraint *actual)
{
    const TablePair *pair = matcher->pair;
    g_auto(TableName) routed = {0};
    if (matcher->failure ||
        !rules_route(pair->source->instance->rules, &wanted->parent, &routed, &matcher->failure))
        return true;
    g_autofree char *a = cutover_name_key(pair->inspection->target, &routed);
    g_autofree char *b = cutover_name_key(pair->inspection->target, &actual->parent);
    return g_str_equal(a, b);
}

static bool is_same(Matcher *matcher, const Constraint *wanted, const Constraint *actual)
{
    return wanted->kind == actual->kind && wanted->parts->len == actual->parts->len &&
           g_string_equal(wanted->settings, actual->settings) &&
           (wanted->kind != CONSTRAINT_FOREIGN || is_same_parent(matcher, wanted, actual)) &&
           begins_with(matcher, actual, wanted);
}

static bool serves(Matcher *matcher, const Constraint *wanted, const Constraint *actual)
{
    if (wanted->kind == CONSTRAINT_UNIQUE)
        return actual->kind == CONSTRAINT_UNIQUE && implies(matcher, actual, wanted);
    if (wanted->kind == CONSTRAINT_INDEX)
        return actual->kind <= CONSTRAINT_INDEX && !actual->invisible &&
               begins_with(matcher, actual, wanted);
    return !actual->invisible && is_same(matcher, wanted, actual);
}

static bool justifies(Matcher *matcher, const Constraint *wanted, const Constraint *actual)
{
    return actual->kind == CONSTRAINT_UNIQUE
               ? wanted->kind == CONSTRAINT_UNIQUE && implies(matcher, wanted, actual)
               : is_same(matcher, wanted, actual);
}

/* Nearly always the two read the same, which spares the target many questions. */
static bool has_same_text(const GPtrArray *constraints, const Constraint *one)
{
    for (guint i = 0; i < constraints->len && one->kind == CONSTRAINT_CHECK; i++) {
        const Constraint *each = constraints->pdata[i];
        if (each->kind == one->kind && canonical_equal(constraint_part(each, 0)->expression,
                                                       constraint_part(one, 0)->expression))
            return true;
    }
    return false;
}

static void report_extra(const TablePair *pair, const Constraint *actual)
{
    const char *what = actual->kind == CONSTRAINT_UNIQUE    ? "INDEX"
                       : actual->kind == CONSTRAINT_FOREIGN ? "FOREIGN KEY"
                                                            : "CONSTRAINT";
    g_autofree char *hint = actual->name
                                ? sql_format("run on the target:\nALTER TABLE %s DROP %s %n",
                                             pair->label, what, actual->name)
                                : sql_format("alter %s on the target", pair->label);
    inspection_object(pair->inspection, KINDS[actual->kind], hint,
                      "only on the target does %s have %s", pair->label, actual->text);
}

static void inspect_actual(Matcher *matcher, const Constraint *actual)
{
    const TablePair *pair = matcher->pair;
    bool restricts = actual->kind == CONSTRAINT_UNIQUE || actual->kind == CONSTRAINT_FOREIGN ||
                     actual->kind == CONSTRAINT_CHECK;
    bool justified =
        !restricts || covers_own_column(pair, actual) || has_same_text(pair->wanted, actual);
    for (guint i = 0; i < pair->wanted->len && !justified; i++)
        justified = justifies(matcher, pair->wanted->pdata[i], actual);
    if (!justified)
        report_extra(pair, actual);
}

/* Why the target cannot have the constraint; NULL if it can. */
static const char *find_excuse(Matcher *matcher, const Constraint *wanted)
{
    const TablePair *pair = matcher->pair;
    bool numbered = false, computed = false, included = true;
    for (guint i = 0; i < wanted->parts->len; i++) {
        int column = find_column(pair, constraint_part(wanted, i)->column);
        const ColumnDef *def = column < 0 ? NULL : pair->from->columns[column].def;
        numbered |= def && def->auto_increment;
        computed |= constraint_part(wanted, i)->expression != NULL;
    }
    if (wanted->kind == CONSTRAINT_UNIQUE && table_pair_is_merged(pair) &&
        (wanted->primary || numbered))
        return "its shards may have the same keys";
    if (wanted->kind == CONSTRAINT_INDEX && computed && server_is_mariadb(&pair->to->shape.server))
        return "MariaDB has no index on an expression";
    if (wanted->kind == CONSTRAINT_INDEX && computed &&
        !server_can(&pair->to->shape.server, READS_LATER_DDL))
        return "the target's version has no index on an expression";
    if (wanted->kind == CONSTRAINT_FOREIGN && !matcher->failure)
        rules_include(pair->source->instance->rules, &wanted->parent, &included, &matcher->failure);
    return included ? NULL : "the task leaves its parent out";
}

static void report_missing(const TablePair *pair, const Constraint *wanted)
{
    const TableName *name = &pair->from->name;
    g_autofree char *own =
        sql_format("ALTER TABLE %t ADD %s", name->schema, name->table, wanted->text);
    g_autofree char *routed =
        table_name_equal(&pair->to->name, &pair->table->name)
            ? inspection_route(pair->inspection, pair->source, name->schema, own, NULL)
            : NULL;
    bool is_ignored =
        wanted->kind == CONSTRAINT_CHECK && !server_can(&pair->to->shape.server, ENFORCES_CHECKS);
    g_autofree char *hint =
        is_ignored ? g_strdup("the target ignores a CHECK, so have the application keep that rule")
        : routed   ? g_strconcat("run on the target:\n", routed, NULL)
                   : g_strdup_printf("alter %s on the target", pair->label);
    inspection_object(pair->inspection, KINDS[wanted->kind], hint,
                      "on the target, %s lacks the source's %s", pair->label, wanted->text);
}

static void inspect_wanted(Matcher *matcher, const Constraint *wanted)
{
    const TablePair *pair = matcher->pair;
    bool served = wanted->kind == CONSTRAINT_GENERATED ||
                  (wanted->invisible && wanted->kind != CONSTRAINT_UNIQUE) ||
                  has_same_text(pair->actual, wanted);
    for (guint i = 0; i < pair->actual->len && !served; i++)
        served = serves(matcher, wanted, pair->actual->pdata[i]);
    const char *excuse = served ? NULL : find_excuse(matcher, wanted);
    if (excuse)
        inspection_warn(pair->inspection, "on the target, %s lacks the source's %s: %s",
                        pair->label, wanted->text, excuse);
    else if (!served)
        report_missing(pair, wanted);
}

bool inspect_constraints(const TablePair *pair, GError **error)
{
    Matcher matcher = {.pair = pair};
    /* In this order, the hints drop a constraint before they add its replacement. */
    for (guint i = 0; i < pair->actual->len; i++)
        inspect_actual(&matcher, pair->actual->pdata[i]);
    for (guint i = 0; i < pair->wanted->len; i++)
        inspect_wanted(&matcher, pair->wanted->pdata[i]);
    return !matcher.failure || error_move(error, &matcher.failure);
}
