/* Whether the target's columns take what the application writes, and fill and compare it alike. */
#include "lib/db/quote.h"
#include "lib/fit/column_span.h"
#include "lib/fit/fit.h"
#include "lib/sql/definition/canonical.h"
#include "lib/sql/dialect/dialect.h"
#include "master/cutover/inspection.h"

static void report(const TablePair *pair, const ColumnDef *column, const char *wanted,
                   const char *actual)
{
    g_autofree char *name = sql_format("%n", column->name);
    g_autofree char *hint =
        g_strdup_printf("alter the column %s of %s on the target", name, pair->label);
    inspection_object(pair->inspection, OBSTACLE_COLUMN, hint,
                      "the column %s of %s has %s on the source and %s on the target", name,
                      pair->label, wanted, actual);
}

static bool has_members(const ColumnDef *wide, const ColumnDef *narrow)
{
    for (guint i = 0; i < narrow->members->len; i++)
        if (!g_ptr_array_find_with_equal_func(wide->members, narrow->members->pdata[i], g_str_equal,
                                              NULL))
            return false;
    return true;
}

/* The smallest column of wide's own type that holds narrow's values; narrow if there is none. */
static ColumnDef promote(ColumnDef narrow, const ColumnDef *wide)
{
    static const unsigned DIGITS[] = {[1] = 3, [2] = 5, [3] = 8, [4] = 10, [8] = 20};
    static const unsigned CHARACTERS[] = {
        [COLUMN_UUID] = 36, [COLUMN_INET4] = 15, [COLUMN_INET6] = 45};
    ColumnType from = narrow.type, to = wide->type;
    bool to_text = to >= COLUMN_CHAR && to <= COLUMN_TEXT;
    if (g_strcmp0(narrow.charset, "ascii") == 0 ||
        (g_strcmp0(narrow.charset, "latin1") == 0 && g_strcmp0(wide->charset, "utf8mb3") == 0))
        narrow.charset = wide->charset;
    if (from == COLUMN_INTEGER && to == COLUMN_DECIMAL)
        return (ColumnDef){
            .type = to, .length = DIGITS[narrow.length], .is_unsigned = narrow.is_unsigned};
    if ((from == COLUMN_FLOAT && to == COLUMN_DOUBLE) ||
        ((from == COLUMN_DATE || from == COLUMN_TIMESTAMP) && to == COLUMN_DATETIME))
        return (ColumnDef){.type = to, .scale = narrow.scale, .is_unsigned = narrow.is_unsigned};
    if (from >= COLUMN_UUID && to_text)
        return (ColumnDef){
            .type = COLUMN_CHAR, .length = CHARACTERS[from], .charset = wide->charset};
    if (from == COLUMN_JSON && to_text)
        return (ColumnDef){
            .type = COLUMN_TEXT, .text_size = LARGEST_TEXT_SIZE, .charset = "utf8mb4"};
    if (from != COLUMN_ENUM || !to_text)
        return narrow;
    ColumnDef text = {.type = COLUMN_CHAR, .charset = narrow.charset};
    for (guint i = 0; i < narrow.members->len; i++)
        text.length = MAX(text.length, (uint32_t)g_utf8_strlen(narrow.members->pdata[i], -1));
    return text;
}

static bool type_holds(const TablePair *pair, const ColumnDef *actual, const ColumnDef *wanted)
{
    if (wanted->members && wanted->type == actual->type)
        return has_members(actual, wanted);
    /* MariaDB prints its JSON so. */
    if (actual->type == COLUMN_JSON && server_is_mariadb(&pair->from->shape.server))
        return wanted->type == COLUMN_TEXT && g_strcmp0(wanted->collation, "utf8mb4_bin") == 0;
    ColumnDef promoted = promote(*wanted, actual);
    return fit_holds_all(actual, &promoted);
}

static bool pads(const char *collation)
{
    return !strstr(collation, "_0900_") && !strstr(collation, "_nopad_");
}

static bool has_members_in_order(const ColumnDef *wide, const ColumnDef *narrow)
{
    guint found = 0;
    for (guint i = 0; i < wide->members->len && found < narrow->members->len; i++)
        found += g_str_equal(wide->members->pdata[i], narrow->members->pdata[found]);
    return found == narrow->members->len;
}

static void warn_of_other_meaning(const TablePair *pair, const ColumnDef *wanted,
                                  const ColumnDef *actual)
{
    const char *difference = NULL;
    if (wanted->type == COLUMN_TIMESTAMP && actual->type == COLUMN_DATETIME)
        difference = "is a DATETIME, which does not follow the session's time zone";
    else if (wanted->members && actual->members && !has_members_in_order(actual, wanted))
        difference = "has its members in another order, by which it sorts";
    else if (wanted->collation && actual->collation &&
             pads(wanted->collation) != pads(actual->collation))
        difference = "has a collation that treats trailing spaces otherwise";
    g_autofree char *name = sql_format("%n", actual->name);
    if (difference)
        inspection_warn(pair->inspection, "on the target, the column %s of %s %s", name,
                        pair->label, difference);
}

static void inspect_type(const TablePair *pair, const PartColumn *from, const PartColumn *to)
{
    const ColumnDef *wanted = from->def, *actual = to->def;
    if (wanted->nullable && !actual->nullable)
        report(pair, actual, "NULL allowed", "NOT NULL");
    if (type_holds(pair, actual, wanted)) {
        warn_of_other_meaning(pair, wanted, actual);
        return;
    }
    g_autofree char *was = g_strjoin(" in ", from->type, wanted->charset, NULL);
    g_autofree char *is = g_strjoin(" in ", to->type, actual->charset, NULL);
    report(pair, actual, was, is);
}

/* 2 if it tells cases apart, 1 if only accents, and else 0. */
static int sensitivity(const char *collation)
{
    return !g_str_has_suffix(collation, "_ci") ? 2 : g_str_has_suffix(collation, "_as_ci");
}

/* A move to another character set must change the collation, but not what a search finds. */
static void inspect_collation(const TablePair *pair, const ColumnDef *wanted,
                              const ColumnDef *actual)
{
    if (!wanted->collation || !actual->collation)
        return;
    g_autofree char *nearest = dialect_collation(wanted->collation, &pair->to->shape.server);
    if (sensitivity(wanted->collation) == sensitivity(actual->collation) ||
        g_str_equal(nearest, actual->collation))
        return;
    g_autofree char *was = g_strconcat("the collation ", wanted->collation, NULL);
    report(pair, actual, was, actual->collation);
}

/* A time's default has as many digits as its column, which may have been widened. */
static char *shorten_time(const char *value)
{
    if (g_str_has_prefix(value, "CURRENT_TIMESTAMP"))
        return g_strdup("CURRENT_TIMESTAMP");
    if (*value != '\'')
        return g_strdup(value);
    GString *text = g_string_new_len(value, (gssize)strlen(value) - 1);
    while (strchr(text->str, '.') && strchr(".0", text->str[text->len - 1]))
        g_string_truncate(text, text->len - 1);
    g_string_replace(text, strchr(text->str, '.') ? "'" : " 00:00:00", "", 1);
    return g_string_free(text, false);
}

/* A default may name a sequence, which is routed like a table. */
static bool is_same_expression(const TablePair *pair, const char *wanted, const char *actual,
                               bool *same, GError **error)
{
    static const char CLAUSE[] = " ALTER c SET DEFAULT ";
    g_autofree char *sql = sql_format("ALTER TABLE %n%s%s", pair->from->name.table, CLAUSE, wanted);
    g_autofree char *routed =
        strstr(wanted, "VAL(`")
            ? inspection_route(pair->inspection, pair->source, pair->from->name.schema, sql, NULL)
            : NULL;
    const char *clause = routed ? strstr(routed, CLAUSE) : NULL;
    return inspection_same_expression(pair->inspection, &pair->to->name,
                                      clause ? clause + strlen(CLAUSE) : wanted, actual, same,
                                      error);
}

static bool is_same_default(const TablePair *pair, const ColumnDef *wanted, const ColumnDef *actual,
                            bool *same, GError **error)
{
    const char *a = wanted->default_value, *b = actual->default_value;
    if (!a || !b) {
        /* With neither a default nor NULL, the application has to give a value. */
        *same = !a && (!b || !wanted->nullable);
    } else if (*a == '(' || *b == '(') {
        return is_same_expression(pair, a, b, same, error);
    } else if (wanted->type == COLUMN_FLOAT || wanted->type == COLUMN_DOUBLE) {
        *same = g_ascii_strtod(a + (*a == '\''), NULL) == g_ascii_strtod(b + (*b == '\''), NULL);
    } else if (wanted->type >= COLUMN_DATE && wanted->type <= COLUMN_TIMESTAMP) {
        g_autofree char *first = shorten_time(a), *second = shorten_time(b);
        *same = g_str_equal(first, second);
    } else {
        *same = canonical_equal(a, b);
    }
    return true;
}

static char *describe(const char *what, const char *value)
{
    return value ? g_strdup_printf("the %s %s", what, value) : g_strconcat("no ", what, NULL);
}

static bool inspect_default(const TablePair *pair, const ColumnDef *wanted, const ColumnDef *actual,
                            GError **error)
{
    bool same = false;
    if (!is_same_default(pair, wanted, actual, &same, error))
        return false;
    g_autofree char *was = describe("default", wanted->default_value);
    g_autofree char *is = describe("default", actual->default_value);
    if (!same)
        report(pair, actual, was, is);
    static const char *const ON_UPDATE[] = {"no ON UPDATE", "ON UPDATE CURRENT_TIMESTAMP"};
    if (wanted->on_update_now != actual->on_update_now)
        report(pair, actual, ON_UPDATE[wanted->on_update_now], ON_UPDATE[actual->on_update_now]);
    if (!wanted->auto_increment || actual->auto_increment)
        return true;
    if (table_pair_is_merged(pair))
        inspection_warn(pair->inspection, "the merged table %s lacks its shards' AUTO_INCREMENT",
                        pair->label);
    else
        report(pair, actual, "AUTO_INCREMENT", "none");
    return true;
}

/* NULL unless the column is generated. */
static const char *find_expression(const GPtrArray *constraints, const ColumnDef *column)
{
    FOR_EACH (const Constraint, each, constraints)
        if (each->kind == CONSTRAINT_GENERATED && g_strcmp0(each->name, column->name) == 0)
            return constraint_part(each, 0)->expression;
    return NULL;
}

static bool inspect_generated(const TablePair *pair, const ColumnDef *wanted,
                              const ColumnDef *actual, GError **error)
{
    const char *a = find_expression(pair->wanted, wanted),
               *b = find_expression(pair->actual, actual);
    bool same = false;
    if (a && b &&
        !inspection_same_expression(pair->inspection, &pair->to->name, a, b, &same, error))
        return false;
    g_autofree char *was = describe("generating expression", a);
    g_autofree char *is = describe("generating expression", b);
    if (!same)
        report(pair, actual, was, is);
    return true;
}

/* Whether the task fills a column that the source lacks, or was told to ignore it. */
static bool is_supplied(const CheckTable *table, unsigned column)
{
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len; i++)
        if (part_column_is_supplied(&check_table_part(table, SIDE_SOURCE, i)->columns[column]))
            return true;
    return false;
}

bool inspect_columns(const TablePair *pair, GError **error)
{
    for (unsigned i = 0; i < pair->table->column_count; i++) {
        const PartColumn *from = &pair->from->columns[i], *to = &pair->to->columns[i];
        const ColumnDef *wanted = from->def, *actual = to->def;
        if (actual && !is_supplied(pair->table, i) && !span_is_optional(actual) &&
            !actual->generated)
            report(pair, actual, "no counterpart", "NOT NULL with no default");
        if (!wanted || !actual || i >= pair->table->compared_count || from->mapped)
            continue;
        inspect_type(pair, from, to);
        inspect_collation(pair, wanted, actual);
        bool generated = wanted->generated || actual->generated;
        if (!(generated ? inspect_generated : inspect_default)(pair, wanted, actual, error))
            return false;
    }
    return true;
}
