#include "lib/rules/condition.h"

#include "lib/base/error.h"
#include "lib/sql/cursor.h"

#define COMPARISONS "=|<=>|<>|!=|<|<=|>|>="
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
    char **edits; /* for each token, what takes its place; NULL keeps it */
    uint8_t *uses;
    GError *error;
} Rewrite;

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
} Reference;

static Token token_at(const Rewrite *rewrite, int index)
{
    return index < 0 ? (Token){0} : token_list_at(rewrite->list, (unsigned)index);
}

static bool sees(const Rewrite *rewrite, int index, const char *phrases)
{
    return index >= 0 && index < rewrite->count &&
           cursor_sees(&(Cursor){rewrite->list, (unsigned)index, (unsigned)rewrite->count},
                       phrases);
}

static bool is_arithmetic(const Rewrite *rewrite, int index)
{
    return sees(rewrite, index, ARITHMETIC) || token_is(token_at(rewrite, index), "|");
}

static char *name_at(const Rewrite *rewrite, int index)
{
    Token token = token_at(rewrite, index);
    return token_is_name(token) ? lexer_name(&rewrite->list->lexer, token, NULL) : NULL;
}

/* NULL unless it is a string or a number. */
static char *literal_at(const Rewrite *rewrite, int index)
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
static void replace(Rewrite *rewrite, int first, int last, char *text)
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

/* A time with an offset becomes the session's local time, or loses an offset that the source would
 * ignore. */
static void pin_time(Rewrite *rewrite, int index)
{
    const ConditionContext *context = rewrite->context;
    g_autofree char *text = literal_at(rewrite, index);
    if (!text || strlen(text) <= OFFSET_SIZE)
        return;
    const char *offset = text + strlen(text) - OFFSET_SIZE;
    g_autofree char *local = g_strndup(text, (size_t)(offset - text));
    g_auto(GStrv) fields = g_strsplit_set(local, "-/ T:.", -1);
    g_autoptr(GDateTime) written = strchr("+-", *offset) ? parse_time(fields, offset) : NULL;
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
    const char *fraction = fields[TIME_FIELDS];
    if (seconds)
        replace(
            rewrite, index, index,
            g_strconcat("'", seconds, fraction ? "." : "", fraction ? fraction : "", "'", NULL));
}

static void pin_year(Rewrite *rewrite, int index)
{
    g_autofree char *text = literal_at(rewrite, index);
    guint64 year = 0;
    if (text && g_ascii_string_to_unsigned(text, 10, 0, 99, &year, NULL) &&
        (year > 0 || (token_at(rewrite, index).kind == TOKEN_STRING && strlen(text) <= 2)))
        replace(rewrite, index, index,
                g_strdup_printf("%d", (int)year + (year < FIRST_YEAR_OF_1900S ? 2000 : 1900)));
}

static void use_number(Rewrite *rewrite, const Reference *reference, int first, int last)
{
    replace(rewrite, first, last, condition_number_name(reference->column));
    rewrite->uses[reference->column] |= CONDITION_USES_NUMBER;
}

static bool is_introducer(const Rewrite *rewrite, int index)
{
    Token token = token_at(rewrite, index);
    return token.kind == TOKEN_WORD && token.text.data[0] == '_' &&
           token_at(rewrite, index + 1).kind == TOKEN_STRING;
}

/* Whether it is a bracket that only groups, and holds no function's arguments. */
static bool opens_group(const Rewrite *rewrite, int index)
{
    return sees(rewrite, index, "(") &&
           (!token_is_name(token_at(rewrite, index - 1)) ||
            sees(rewrite, index - 1, "AND|OR|XOR|NOT|WHEN|THEN|ELSE|BETWEEN"));
}

/* Takes in the brackets around those tokens. */
static void widen(const Rewrite *rewrite, int *first, int *last)
{
    for (; opens_group(rewrite, *first - 1) && sees(rewrite, *last + 1, ")"); ++*last)
        --*first;
}

/* *first is an operand's first token if forwards, and else its last. If the operand is one token in
 * brackets or after a character set, this returns that token, and sets both ends. */
static int unwrap(const Rewrite *rewrite, bool forwards, int *first, int *last)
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

/* The column is compared with the operand at index. MySQL ignores the offsets of a range or a list,
 * and takes the years of a list as they are written. */
static void pin_operand(Rewrite *rewrite, const Reference *reference, int index, Operand operand)
{
    const ConditionContext *context = rewrite->context;
    const ColumnDef *column = table_def_column(context->def, reference->column);
    int first = index, last = index;
    index = unwrap(rewrite, index > reference->last, &first, &last);
    if (column->members && context->derived && token_at(rewrite, index).kind == TOKEN_NUMBER)
        use_number(rewrite, reference, reference->first, reference->last);
    if (is_arithmetic(rewrite, first - 1) || is_arithmetic(rewrite, last + 1) ||
        (operand == OPERAND_OF_LIST && !context->mariadb))
        return;
    if ((column->type == COLUMN_TIMESTAMP || column->type == COLUMN_DATETIME) &&
        operand == OPERAND_ALONE)
        pin_time(rewrite, index);
    else if (column->type == COLUMN_YEAR)
        pin_year(rewrite, index);
}

/* The token after the AND of a BETWEEN whose lower bound begins at index. */
static int find_upper_bound(const Rewrite *rewrite, int index)
{
    Cursor cursor = {rewrite->list, (unsigned)index, (unsigned)rewrite->count};
    cursor_until(&cursor, "AND");
    return (int)cursor.at + 1;
}

static void pin_comparisons(Rewrite *rewrite, const Reference *reference)
{
    int first = reference->first, last = reference->last;
    widen(rewrite, &first, &last);
    int before = first - 1, after = last + 1;
    if (sees(rewrite, before, COMPARISONS))
        pin_operand(rewrite, reference, before - 1, OPERAND_ALONE);
    if (sees(rewrite, after, COMPARISONS))
        pin_operand(rewrite, reference, after + 1, OPERAND_ALONE);
    after += sees(rewrite, after, "NOT");
    if (sees(rewrite, after, "BETWEEN")) {
        int upper = find_upper_bound(rewrite, after + 1);
        bool is_point =
            slice_equal(token_at(rewrite, after + 1).text, token_at(rewrite, upper).text);
        pin_operand(rewrite, reference, after + 1, is_point ? OPERAND_ALONE : OPERAND_OF_RANGE);
        pin_operand(rewrite, reference, upper, is_point ? OPERAND_ALONE : OPERAND_OF_RANGE);
    }
    if (!sees(rewrite, after, "IN ("))
        return;
    int item = after + 2;
    Operand operand = sees(rewrite, item + 1, ")") ? OPERAND_ALONE : OPERAND_OF_LIST;
    for (bool more = true; more; item += 2) {
        pin_operand(rewrite, reference, item, operand);
        more = sees(rewrite, item + 1, ",");
    }
}

static void pin_reference(Rewrite *rewrite, const Reference *reference)
{
    const ConditionContext *context = rewrite->context;
    const ColumnDef *column = table_def_column(context->def, reference->column);
    int first = reference->first, last = reference->last;
    rewrite->uses[reference->column] |= CONDITION_USES_VALUE;
    /* The table has another name, or no schema, wherever else the condition is evaluated. */
    g_autofree char *table = first < last ? name_at(rewrite, last - 2) : NULL;
    if (table && name_equal(table, context->name->table))
        replace(rewrite, first, last - 1, g_strdup(""));
    int from = first, to = last;
    widen(rewrite, &from, &to);
    bool calculates = is_arithmetic(rewrite, from - 1) || is_arithmetic(rewrite, to + 1);
    if (!calculates)
        pin_comparisons(rewrite, reference);
    if (context->derived && column->members && calculates)
        use_number(rewrite, reference, first, last);
    /* Local time cannot tell apart the two hours that a change of the clocks gives one name. */
    if (context->derived && column->type == COLUMN_TIMESTAMP &&
        sees(rewrite, first - 2, "UNIX_TIMESTAMP (") && sees(rewrite, last + 1, ")"))
        use_number(rewrite, reference, first - 2, last + 1);
}

/* Whether the string at index is read as a date and time, whatever it is compared with. */
static bool is_read_as_time(const Rewrite *rewrite, int index)
{
    if (sees(rewrite, index - 1, "TIMESTAMP") || sees(rewrite, index - 2, "{ TS") ||
        sees(rewrite, index + 1, "+ INTERVAL|- INTERVAL|AS DATETIME|AS DATE|, DATETIME )"))
        return true;
    if (!sees(rewrite, index - 1, "(|,") || !sees(rewrite, index + 1, ")|,"))
        return false;
    int open = index - 1;
    for (int depth = 0; open >= 0 && (depth > 0 || !sees(rewrite, open, "(")); open--)
        depth += sees(rewrite, open, ")") - sees(rewrite, open, "(");
    return sees(rewrite, open - 1, TIME_FUNCTIONS);
}

static void pin_token(Rewrite *rewrite, int index)
{
    if (token_at(rewrite, index).kind == TOKEN_STRING && is_read_as_time(rewrite, index))
        pin_time(rewrite, index);
    g_autofree char *name = sees(rewrite, index + 1, "(|.") ? NULL : name_at(rewrite, index);
    int column = name ? table_def_find_column(rewrite->context->def, name) : -1;
    if (column < 0)
        return;
    Reference reference = {index, index, (unsigned)column};
    while (reference.first >= 2 && sees(rewrite, reference.first - 1, "."))
        reference.first -= 2;
    pin_reference(rewrite, &reference);
}

Condition *condition_new(const char *text, const ConditionContext *context, GError **error)
{
    g_autoptr(TokenList) list = token_list_new(slice_of_string(text), &(SqlContext){0});
    if (!token_list_complete(list, error))
        return NULL;
    Rewrite rewrite = {.context = context, .list = list};
    while (token_at(&rewrite, rewrite.count).kind != TOKEN_END)
        rewrite.count++;
    g_autoptr(Condition) condition = g_new0(Condition, 1);
    condition->uses = rewrite.uses = g_new0(uint8_t, context->def->columns->len);
    g_autofree char **edits = rewrite.edits = g_new0(char *, (size_t)rewrite.count + 1);
    for (int i = 0; i < rewrite.count; i++)
        pin_token(&rewrite, i);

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

char *condition_number_name(unsigned column)
{
    return g_strdup_printf("`sluice number %u`", column);
}

bool condition_lacks_column(const GError *error)
{
    return error_server_code(error) == SERVER_UNKNOWN_COLUMN;
}
