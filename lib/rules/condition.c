#include "lib/rules/condition.h"

#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/rules/row_equality.h"
#include "lib/sql/lex/cursor.h"

#define COMPARISONS "=|<=>|<>|!=|<|<=|>|>="
/* What may stand next to a whole comparison. */
#define BOUNDARIES "(|)|,|AND|OR|XOR|NOT|&&|WHEN|THEN"
#define ARITHMETIC "+|-|*|/|%|&|^|<<|>>|DIV|MOD"
/* These read a string argument as a date and time. */
#define TIME_FUNCTIONS                                                                          \
    "TIMESTAMP (|DATE (|UNIX_TIMESTAMP (|TIMESTAMPDIFF (|TIMESTAMPADD (|DATEDIFF (|DATE_ADD (|" \
    "DATE_SUB (|ADDDATE (|SUBDATE ("

enum {
    FIRST_WITH_OFFSETS = 80019,
    OFFSET_SIZE = sizeof "+02:00" - 1,
    TIME_FIELDS = 6,
    FIRST_YEAR_OF_1900S = 70, /* in two digits */
    SERVER_UNKNOWN_COLUMN = 1054,
};

typedef struct {
    const ConditionContext *context;
    TokenList *list;
    int count;
    char **edits;  /* for each token, what takes its place; NULL keeps it */
    bool *settled; /* for each token: it is known how the source reads an offset there */
    Condition *condition;
    GError *error;
} ConditionRewrite;

typedef enum {
    OPERAND_ALONE,
    OPERAND_OF_RANGE, /* after BETWEEN */
    OPERAND_OF_LIST,  /* one of several after IN */
} Operand;

/* A column's name, with its qualifiers. */
typedef struct {
    int first;
    int last;
    unsigned column;
} ColumnReference;

static Token token_at(const ConditionRewrite *rewrite, int index)
{
    return index < 0 ? (Token){0} : token_list_at(rewrite->list, (unsigned)index);
}

static bool sees(const ConditionRewrite *rewrite, int index, const char *phrases)
{
    return index >= 0 && index < rewrite->count &&
           cursor_sees(&(Cursor){rewrite->list, (unsigned)index, (unsigned)rewrite->count},
                       phrases);
}

static bool is_arithmetic(const ConditionRewrite *rewrite, int index)
{
    return sees(rewrite, index, ARITHMETIC) || token_is(token_at(rewrite, index), "|");
}

static char *name_at(const ConditionRewrite *rewrite, int index)
{
    Token token = token_at(rewrite, index);
    return token_is_name(token) ? lexer_name(&rewrite->list->lexer, token, NULL) : NULL;
}

/* NULL unless it is a string or a number. */
static char *literal_at(const ConditionRewrite *rewrite, int index)
{
    Token token = token_at(rewrite, index);
    if (token.kind != TOKEN_STRING)
        return token.kind == TOKEN_NUMBER
                   ? g_strndup((const char *)token.text.data, token.text.size)
                   : NULL;
    GString *text = g_string_new(NULL);
    lexer_append_value(&rewrite->list->lexer, token, text);
    return g_string_free(text, false);
}

/* Takes text. */
static void replace(ConditionRewrite *rewrite, int first, int last, char *text)
{
    for (int i = first; i <= last; i++) {
        g_free(rewrite->edits[i]);
        rewrite->edits[i] = i == first ? text : g_strdup("");
    }
}

/* fields are year to second, and then perhaps the fraction. NULL if they are no time. */
static GDateTime *parse_time(char **fields, const char *offset)
{
    int numbers[TIME_FIELDS];
    if (g_strv_length(fields) != TIME_FIELDS && g_strv_length(fields) != TIME_FIELDS + 1)
        return NULL;
    for (int i = 0; i < TIME_FIELDS; i++) {
        guint64 number = 0;
        if (!g_ascii_string_to_unsigned(fields[i], 10, 0, 9999, &number, NULL))
            return NULL;
        numbers[i] = (int)number;
    }
    if (strlen(fields[0]) == 2)
        numbers[0] += numbers[0] < FIRST_YEAR_OF_1900S ? 2000 : 1900;
    const char *fraction = fields[TIME_FIELDS] ? fields[TIME_FIELDS] : "";
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(offset);
    return zone && strspn(fraction, "0123456789") == strlen(fraction)
               ? g_date_time_new(zone, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4],
                                 numbers[5])
               : NULL;
}

/* NULL unless the token is a time with an offset. Sets *fraction, which may stay NULL. */
static GDateTime *offset_time_at(const ConditionRewrite *rewrite, int index, char **fraction)
{
    g_autofree char *text = literal_at(rewrite, index);
    if (!text || strlen(text) <= OFFSET_SIZE)
        return NULL;
    const char *offset = text + strlen(text) - OFFSET_SIZE;
    g_autofree char *local = g_strndup(text, (size_t)(offset - text));
    g_auto(GStrv) fields = g_strsplit_set(local, "-/ T:.", -1);
    GDateTime *written = strchr("+-", *offset) ? parse_time(fields, offset) : NULL;
    *fraction = written ? g_strdup(fields[TIME_FIELDS]) : NULL;
    return written;
}

/* A time with an offset becomes the session's local time, or loses an offset that the source would
 * ignore. */
static void pin_time(ConditionRewrite *rewrite, int index)
{
    const ConditionContext *context = rewrite->context;
    g_autofree char *fraction = NULL;
    g_autoptr(GDateTime) written = offset_time_at(rewrite, index, &fraction);
    if (!written)
        return;
    bool honoured = !context->mariadb && context->server_version >= FIRST_WITH_OFFSETS;
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(context->zone ? context->zone : "UTC");
    if (honoured && !zone) {
        g_clear_error(&rewrite->error);
        error_report(&rewrite->error, ERROR_RULE, "this machine does not know the time zone %s",
                     context->zone);
        error_set_hint(&rewrite->error, "install its tzdata package");
        return;
    }
    g_autoptr(GDateTime) moved =
        honoured ? g_date_time_to_timezone(written, zone) : g_date_time_ref(written);
    g_autofree char *seconds = moved ? g_date_time_format(moved, "%0Y-%m-%d %H:%M:%S") : NULL;
    if (seconds)
        replace(
            rewrite, index, index,
            g_strconcat("'", seconds, fraction ? "." : "", fraction ? fraction : "", "'", NULL));
}

/* Sets *year if the token is a literal that a YEAR column reads as a year of two digits. */
static bool read_short_year(const ConditionRewrite *rewrite, int index, guint64 *year)
{
    g_autofree char *text = literal_at(rewrite, index);
    return text && g_ascii_string_to_unsigned(text, 10, 0, 99, year, NULL) &&
           (*year > 0 || (token_at(rewrite, index).kind == TOKEN_STRING && strlen(text) <= 2));
}

static void pin_year(ConditionRewrite *rewrite, int index)
{
    guint64 year = 0;
    if (read_short_year(rewrite, index, &year))
        replace(rewrite, index, index,
                g_strdup_printf("%d", (int)year + (year < FIRST_YEAR_OF_1900S ? 2000 : 1900)));
}

/* Makes a YEAR column a plain number, beside which no server reads 30 as 2030. */
static void pin_as_number(ConditionRewrite *rewrite, const ColumnReference *reference)
{
    const ColumnDef *column = table_def_column(rewrite->context->def, reference->column);
    replace(rewrite, reference->last, reference->last, sql_format("%n + 0", column->name));
}

static bool is_introducer(const ConditionRewrite *rewrite, int index)
{
    Token token = token_at(rewrite, index);
    return token.kind == TOKEN_WORD && token.text.data[0] == '_' &&
           token_at(rewrite, index + 1).kind == TOKEN_STRING;
}

/* Whether it is a bracket that only groups, and holds no function's arguments. */
static bool opens_group(const ConditionRewrite *rewrite, int index)
{
    return sees(rewrite, index, "(") &&
           (!token_is_name(token_at(rewrite, index - 1)) ||
            sees(rewrite, index - 1, "AND|OR|XOR|NOT|CASE|WHEN|THEN|ELSE|BETWEEN"));
}

/* Takes in the brackets around those tokens. */
static void widen(const ConditionRewrite *rewrite, int *first, int *last)
{
    for (; opens_group(rewrite, *first - 1) && sees(rewrite, *last + 1, ")"); ++*last)
        --*first;
}

/* *first is an operand's first token if forwards, and else its last. If the operand is one token in
 * brackets or after a character set, this returns that token, and sets both ends. */
static int unwrap(const ConditionRewrite *rewrite, bool forwards, int *first, int *last)
{
    int outer = *first, inner = outer;
    while (sees(rewrite, inner, forwards ? "(" : ")"))
        inner += forwards ? 1 : -1;
    inner += forwards && is_introducer(rewrite, inner);
    int from = inner - is_introducer(rewrite, inner - 1), to = inner;
    widen(rewrite, &from, &to);
    if (outer < from || outer > to)
        return outer;
    *first = from;
    *last = to;
    return inner;
}

static bool is_boundary(const ConditionRewrite *rewrite, int index)
{
    return index < 0 || index >= rewrite->count || sees(rewrite, index, BOUNDARIES);
}

/* Whether the column compares with such a token as a literal of its value would. */
static bool compares_as_literal(const ColumnDef *column, TokenKind kind)
{
    if (column->members || column->type >= COLUMN_UUID)
        return kind == TOKEN_STRING;
    return !column->has_float_scale &&
           (kind == TOKEN_NUMBER || (kind == TOKEN_STRING && column->type == COLUMN_YEAR));
}

/* The column is compared with the operand at index. MySQL ignores the offsets of a range or a list,
 * and takes the numbers of a list as they are written. Returns whether the operand is one literal,
 * for which compares_as_literal holds. */
static bool pin_operand(ConditionRewrite *rewrite, const ColumnReference *reference, int index,
                        Operand operand)
{
    const ConditionContext *context = rewrite->context;
    const ColumnDef *column = table_def_column(context->def, reference->column);
    int first = index, last = index;
    bool forwards = index > reference->last;
    index = unwrap(rewrite, forwards, &first, &last);
    if (index < 0 || index >= rewrite->count || is_arithmetic(rewrite, first - 1) ||
        is_arithmetic(rewrite, last + 1))
        return false;
    bool is_time = column->type == COLUMN_TIMESTAMP || column->type == COLUMN_DATETIME;
    bool is_string = column->type >= COLUMN_CHAR && column->type <= COLUMN_SET;
    rewrite->settled[index] |= is_string || (is_time && operand != OPERAND_ALONE);
    if (is_time && operand == OPERAND_ALONE)
        pin_time(rewrite, index);
    else if (column->type == COLUMN_YEAR && (operand != OPERAND_OF_LIST || context->mariadb ||
                                             token_at(rewrite, index).kind == TOKEN_STRING))
        pin_year(rewrite, index);
    return is_boundary(rewrite, forwards ? last + 1 : first - 1) &&
           compares_as_literal(column, token_at(rewrite, index).kind);
}

/* The token after the AND of a BETWEEN whose lower bound begins at index. */
static int find_upper_bound(const ConditionRewrite *rewrite, int index)
{
    Cursor cursor = {rewrite->list, (unsigned)index, (unsigned)rewrite->count};
    cursor_until(&cursor, "AND");
    return (int)cursor.at + 1;
}

/* Whether every server takes the item of a list as it is, beside a YEAR column. */
static bool is_plain_year(const ConditionRewrite *rewrite, int index)
{
    g_autofree char *text = literal_at(rewrite, index), *name = name_at(rewrite, index);
    return name ? table_def_find_column(rewrite->context->def, name) >= 0
                : text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64, NULL, NULL) &&
                      (strlen(text) >= strlen("0000") || g_str_equal(text, "0"));
}

/* Every server reads a list of strings as years, and only MariaDB a list of integers. What they
 * make of other lists depends on the types of the items. */
static void pin_years_of_list(ConditionRewrite *rewrite, const ColumnReference *reference,
                              Cursor list)
{
    unsigned kinds = 0;
    bool has_short = false, has_other = false;
    for (Cursor item; cursor_item(&list, &item);) {
        int first = (int)item.at, last = first, index = unwrap(rewrite, true, &first, &last);
        bool is_token = last + 1 == (int)item.end;
        if (is_token && sees(rewrite, index, "NULL"))
            continue;
        guint64 year = 0;
        bool is_short = read_short_year(rewrite, index, &year);
        has_short |= is_short;
        has_other |= !is_token || !(is_short || is_plain_year(rewrite, index));
        kinds |= 1U << token_at(rewrite, index).kind;
    }
    if (has_short && !has_other && kinds == 1U << TOKEN_NUMBER && !rewrite->context->mariadb)
        pin_as_number(rewrite, reference);
    bool is_uniform = kinds == 1U << TOKEN_NUMBER || kinds == 1U << TOKEN_STRING;
    if (rewrite->error || !(has_other || (has_short && !is_uniform)))
        return;
    error_report(&rewrite->error, ERROR_RULE,
                 "a condition looks for the year `%s` in a list in which servers differ on whether "
                 "30 means 2030",
                 table_def_column(rewrite->context->def, reference->column)->name);
    error_set_hint(&rewrite->error, "list only years of four digits, or join comparisons with OR");
}

/* open is the bracket after IN. */
static bool pin_list(ConditionRewrite *rewrite, const ColumnReference *reference, int open)
{
    Cursor list = {0}, item;
    cursor_group(&(Cursor){rewrite->list, (unsigned)open, (unsigned)rewrite->count}, &list);
    Operand operand = cursor_has(list, ",") ? OPERAND_OF_LIST : OPERAND_ALONE;
    if (operand == OPERAND_OF_LIST &&
        table_def_column(rewrite->context->def, reference->column)->type == COLUMN_YEAR)
        pin_years_of_list(rewrite, reference, list);
    bool plain = true;
    while (cursor_item(&list, &item))
        plain &= pin_operand(rewrite, reference, (int)item.at, operand);
    return plain;
}

/* The bracket that is open at index; -1 if there is none. */
static int find_open_bracket(const ConditionRewrite *rewrite, int index)
{
    for (int depth = 0; index >= 0 && (depth > 0 || !sees(rewrite, index, "(")); index--)
        depth += sees(rewrite, index, ")") - sees(rewrite, index, "(");
    return index;
}

/* Whether those tokens are an element, at any depth, of a row that row_equality.h is about. */
static bool is_in_row_equality(const ConditionRewrite *rewrite, int first, int last)
{
    while (sees(rewrite, first - 1, "(|,") && sees(rewrite, last + 1, ")|,")) {
        int open = find_open_bracket(rewrite, first - 1);
        bool is_named = sees(rewrite, open - 1, "ROW");
        if (!is_named && !opens_group(rewrite, open))
            return false;
        Cursor row = {rewrite->list, (unsigned)open, (unsigned)rewrite->count};
        cursor_skip(&row);
        first = open - is_named;
        last = (int)row.at - 1;
        if (sees(rewrite, first - 1, ROW_EQUALITIES) || sees(rewrite, last + 1, ROW_EQUALITIES))
            return true;
    }
    return false;
}

/* Returns whether the column is only compared with literals, as pin_operand tells. */
static bool pin_comparisons(ConditionRewrite *rewrite, const ColumnReference *reference)
{
    int first = reference->first, last = reference->last;
    widen(rewrite, &first, &last);
    int before = first - 1, after = last + 1;
    if (is_arithmetic(rewrite, before) || is_arithmetic(rewrite, after))
        return false;
    if (rewrite->context->mariadb && is_in_row_equality(rewrite, first, last) &&
        table_def_column(rewrite->context->def, reference->column)->type == COLUMN_YEAR)
        pin_as_number(rewrite, reference);
    bool plain = is_boundary(rewrite, before);
    if (sees(rewrite, before, COMPARISONS) &&
        pin_operand(rewrite, reference, before - 1, OPERAND_ALONE) && is_boundary(rewrite, after))
        return true;
    if (sees(rewrite, after, COMPARISONS))
        return pin_operand(rewrite, reference, after + 1, OPERAND_ALONE) && plain;
    after += sees(rewrite, after, "NOT");
    if (sees(rewrite, after, "BETWEEN")) {
        int upper = find_upper_bound(rewrite, after + 1);
        bool is_point =
            slice_equal(token_at(rewrite, after + 1).text, token_at(rewrite, upper).text);
        Operand bound = is_point ? OPERAND_ALONE : OPERAND_OF_RANGE;
        plain &= pin_operand(rewrite, reference, after + 1, bound);
        return pin_operand(rewrite, reference, upper, bound) && plain;
    }
    return sees(rewrite, after, "IN (") ? pin_list(rewrite, reference, after + 1) && plain
                                        : sees(rewrite, after, "IS NULL|IS NOT NULL");
}

/* A literal has one meaning, where these types are a number here and text or a time there. Local
 * time cannot tell apart the two hours that a change of the clocks gives one name. */
static bool has_two_meanings(const ConditionRewrite *rewrite, const ColumnDef *column)
{
    for (int i = 0; column->type == COLUMN_TIMESTAMP && i < rewrite->count; i++)
        if (sees(rewrite, i, "UNIX_TIMESTAMP (|AT TIME ZONE"))
            return true;
    return column->members || column->zerofill || column->has_float_scale ||
           column->type == COLUMN_FLOAT || column->type == COLUMN_BIT ||
           column->type == COLUMN_YEAR || column->type >= COLUMN_UUID;
}

/* In a WHERE clause only, IS NULL finds the zero dates of a NOT NULL column. */
static void pin_zero_date(ConditionRewrite *rewrite, const ColumnReference *reference,
                          const ColumnDef *column)
{
    int first = reference->first, last = reference->last + 2;
    if (column->nullable || (column->type != COLUMN_DATE && column->type != COLUMN_DATETIME) ||
        !sees(rewrite, last - 1, "IS NULL"))
        return;
    widen(rewrite, &first, &last);
    if (is_boundary(rewrite, first - 1) && !sees(rewrite, first - 1, "NOT"))
        replace(rewrite, reference->last + 1, reference->last + 2, g_strdup("+ 0 = 0"));
}

static void pin_reference(ConditionRewrite *rewrite, const ColumnReference *reference)
{
    const ConditionContext *context = rewrite->context;
    const ColumnDef *column = table_def_column(context->def, reference->column);
    int first = reference->first, last = reference->last;
    rewrite->condition->uses[reference->column] = true;
    /* The table has another name, or no schema, wherever else the condition is evaluated. */
    g_autofree char *table = first < last ? name_at(rewrite, last - 2) : NULL;
    if (table && name_equal(table, context->name->table))
        replace(rewrite, first, last - 1, g_strdup(""));
    pin_zero_date(rewrite, reference, column);
    if (!pin_comparisons(rewrite, reference) && has_two_meanings(rewrite, column))
        rewrite->condition->needs_type = (int)reference->column;
}

/* The column that _rowid stands for; -1 if there is none. */
static int find_rowid(const TableDef *def)
{
    const KeyDef *key = table_def_row_key(def);
    int column = key && key->parts->len == 1 ? g_array_index(key->parts, KeyPart, 0).column : -1;
    ColumnType type = column < 0 ? COLUMN_TEXT : table_def_column(def, (unsigned)column)->type;
    return type == COLUMN_INTEGER || type == COLUMN_YEAR || type == COLUMN_BIT ? column : -1;
}

/* Whether the string at index is read as a date and time, whatever it is compared with. */
static bool is_read_as_time(const ConditionRewrite *rewrite, int index)
{
    if (sees(rewrite, index - 1, "TIMESTAMP") || sees(rewrite, index - 2, "{ TS") ||
        sees(rewrite, index + 1, "+ INTERVAL|- INTERVAL|AS DATETIME|AS DATE|, DATETIME )"))
        return true;
    if (!sees(rewrite, index - 1, "(|,") || !sees(rewrite, index + 1, ")|,"))
        return false;
    return sees(rewrite, find_open_bracket(rewrite, index - 1) - 1, TIME_FUNCTIONS);
}

static void pin_token(ConditionRewrite *rewrite, int index)
{
    if (token_at(rewrite, index).kind == TOKEN_STRING && is_read_as_time(rewrite, index))
        pin_time(rewrite, index);
    g_autofree char *name = sees(rewrite, index + 1, "(|.") ? NULL : name_at(rewrite, index);
    int column = name ? table_def_find_column(rewrite->context->def, name) : -1;
    if (column < 0 && name && name_equal(name, "_rowid") &&
        (column = find_rowid(rewrite->context->def)) >= 0)
        replace(rewrite, index, index,
                sql_format("%n", table_def_column(rewrite->context->def, (unsigned)column)->name));
    if (column < 0)
        return;
    ColumnReference reference = {index, index, (unsigned)column};
    while (reference.first >= 2 && sees(rewrite, reference.first - 1, "."))
        reference.first -= 2;
    pin_reference(rewrite, &reference);
}

/* Whether such an offset counts depends on the server, and on how it plans the query. */
static void refuse_unsettled_offset(ConditionRewrite *rewrite, int index)
{
    g_autofree char *fraction = NULL;
    g_autoptr(GDateTime) time = offset_time_at(rewrite, index, &fraction);
    if (!time || rewrite->edits[index] || rewrite->settled[index] || rewrite->error)
        return;
    g_autofree char *text = literal_at(rewrite, index);
    error_report(&rewrite->error, ERROR_RULE,
                 "a condition has the time '%s' in a row constructor, a function or another place "
                 "where servers differ on whether its offset counts",
                 text);
    error_set_hint(&rewrite->error, "write it without an offset, in the task's timezone or else "
                                    "in UTC; or compare it with a column directly");
}

Condition *condition_new(const char *text, const ConditionContext *context, GError **error)
{
    g_autofree char *spread = context->mariadb ? NULL : row_equalities_spread(text, error);
    if (!context->mariadb && !(text = spread))
        return NULL;
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text), &(SqlContext){0});
    if (!token_list_complete(list, error))
        return NULL;
    ConditionRewrite rewrite = {.context = context, .list = list};
    while (token_at(&rewrite, rewrite.count).kind != TOKEN_END)
        rewrite.count++;
    g_autoptr(Condition) condition = g_new0(Condition, 1);
    *condition = (Condition){.uses = g_new0(bool, context->def->columns->len), .needs_type = -1};
    rewrite.condition = condition;
    g_autofree bool *settled = g_new0(bool, (size_t)rewrite.count + 1);
    rewrite.settled = settled;
    g_autofree char **edits = rewrite.edits = g_new0(char *, (size_t)rewrite.count + 1);
    for (int i = 0; i < rewrite.count; i++)
        pin_token(&rewrite, i);
    for (int i = 0; i < rewrite.count; i++)
        refuse_unsettled_offset(&rewrite, i);

    GString *sql = g_string_new(NULL);
    for (int i = 0; i < rewrite.count; i++) {
        if (!edits[i])
            continue;
        Slice token = token_at(&rewrite, i).text;
        g_string_append_len(sql, text, (const char *)token.data - text);
        g_string_append(sql, edits[i]);
        text = (const char *)token.data + token.size;
        g_free(edits[i]);
    }
    condition->sql = g_string_free(g_string_append(sql, text), false);
    if (!rewrite.error)
        return g_steal_pointer(&condition);
    error_move(error, &rewrite.error);
    return NULL;
}

void condition_free(Condition *condition)
{
    if (!condition)
        return;
    g_free(condition->sql);
    g_free(condition->uses);
    g_free(condition);
}

bool condition_lacks_column(const GError *error)
{
    return error_server_code(error) == SERVER_UNKNOWN_COLUMN;
}
