/* What the existing rows get in a column that is added or changed. */
#include "lib/db/quote.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/conversion.h"
#include "lib/sql/effect/fill_private.h"

#define CLOCK "CURRENT_TIMESTAMP"
#define DIGITS "0123456789"
/* Their results depend on settings or libraries that the binlog does not name. */
#define UNLOGGED_WORDS "/|WEEK|YEARWEEK|EXTRACT|AES_ENCRYPT|AES_DECRYPT|COMPRESS"
#define STRICT_MODES (UINT64_C(3) << 21)
/* MariaDB's ORACLE and EMPTY_STRING_IS_NULL, and PAD_CHAR_TO_FULL_LENGTH. */
#define ODD_MODES(mariadb) (((mariadb) ? 1 << 9 | UINT64_C(1) << 32 : 0) | UINT64_C(1) << 31)

enum {
    FIRST_MARIADB_TO_LOG_TIMESTAMP_DEFAULTS = 101000,
};

/* A column before and after the statement. Each is NULL if unknown. */
typedef struct {
    const ColumnDef *old;
    const ColumnDef *altered;
} ColumnChange;

static const ColumnDef *find_column(const TableDef *def, const char *name)
{
    int at = def && name ? table_def_find_column(def, name) : -1;
    return at >= 0 ? table_def_column(def, (unsigned)at) : NULL;
}

bool fill_is_in_unique_key(const TableDef *def, const char *column)
{
    int at = def ? table_def_find_column(def, column) : -1;
    for (guint i = 0; at >= 0 && i < def->keys->len; i++) {
        const KeyDef *key = def->keys->pdata[i];
        for (guint k = 0; key->unique && k < key->parts->len; k++) {
            int part = g_array_index(key->parts, KeyPart, k).column;
            if (part == at || part < 0)
                return true;
        }
    }
    return def == NULL;
}

static void note_column(const FillJudge *judge, const char *name, const char *what)
{
    fill_note(judge, fill_is_in_unique_key(judge->source.after, name),
              sql_format("column %n %s", name, what));
}

/* The tool that filled a shadow table had a session of its own. */
static bool runs_alike(const FillJudge *judge)
{
    return judge->facts->same_server && !judge->facts->copied;
}

static bool has_same_clock(const FillJudge *judge)
{
    return judge->facts->same_clock && !judge->facts->copied;
}

static bool has_fixed_zone(const FillJudge *judge)
{
    return judge->facts->fixed_zone && !judge->facts->copied;
}

static bool has_odd_mode(const FillJudge *judge)
{
    const SqlContext *context = &judge->statement->context;
    return context->sql_mode & ODD_MODES(context->mariadb);
}

/* MySQL reads x'31' as 49, and MariaDB as 1. Only newer servers heed an offset after a time. */
static bool is_plainly_written(const ColumnDef *column, Cursor definition)
{
    const char *value = column->default_value, *time = strchr(value, ':');
    if (column->type >= COLUMN_BIT)
        return !value[strspn(value, DIGITS "'-: .")] && !(time && strchr(time, '-'));
    cursor_until(&definition, "DEFAULT");
    return *value != '\'' && cursor_peek(&definition, 1).kind != TOKEN_HEX;
}

/* Whether all servers read the literal alike, and no fraction of it has to be rounded or cut. */
static bool literal_is_exact(const ColumnDef *column, Cursor definition, bool mariadb)
{
    const char *value = column->default_value;
    if (column->type < COLUMN_CHAR && column->type != COLUMN_BIT &&
        !is_plainly_written(column, definition))
        return false;
    const char *point = strchr(value, '.');
    size_t digits = point ? strspn(point + 1, DIGITS) : 0;
    while (digits > 0 && point[digits] == '0')
        digits--;
    if (column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE)
        return !column->has_float_scale || digits <= column->float_scale;
    if (column->type < COLUMN_CHAR)
        return digits <= column->scale && !strpbrk(value, "eE");
    /* A lenient MySQL ignores a TEXT's default that has no brackets, and MariaDB does not. */
    bool has_brackets = cursor_contains(definition, "DEFAULT (");
    if (column->type == COLUMN_TEXT && !has_brackets && !mariadb &&
        (column->nullable || !g_str_equal(value, "''")))
        return false;
    /* MySQL keeps these defaults as expressions, and may garble their characters. */
    bool is_expression = column->type == COLUMN_TEXT || has_brackets;
    return column->type < COLUMN_JSON && (!is_expression || g_str_is_ascii(value));
}

static bool is_empty_json(const char *value)
{
    static const char *const FORMS[] = {"'[]'", "'{}'", "(json_array())", "(json_object())", NULL};
    g_autoptr(GString) bare = g_string_ascii_down(g_string_new(value));
    g_string_replace(bare, "`", "", 0);
    g_string_replace(bare, " ", "", 0);
    return g_strv_contains(FORMS, bare->str) && (*value == '(' || strlen(value) == bare->len);
}

/* MySQL takes a bare CURRENT_TIMESTAMP for whole seconds, and MariaDB for the column's digits. */
static bool clock_is_exact(const FillJudge *judge, const ColumnDef *column)
{
    const char *digits = strchr(column->default_value ? column->default_value : "", '(');
    bool fits = digits ? (unsigned)(digits[1] - '0') == column->scale
                       : column->scale == 0 || judge->statement->context.mariadb;
    return has_same_clock(judge) && (fits || runs_alike(judge)) &&
           (column->type == COLUMN_TIMESTAMP ||
            (column->type == COLUMN_DATETIME && judge->facts->zone_logged));
}

static bool implicit_default_is_exact(const FillJudge *judge, const ColumnDef *column,
                                      bool has_default)
{
    const SqlContext *context = &judge->statement->context;
    if (column->type != COLUMN_TIMESTAMP || has_default)
        return column->nullable || column->type < COLUMN_JSON || runs_alike(judge);
    if (context->mariadb && context->server_version < FIRST_MARIADB_TO_LOG_TIMESTAMP_DEFAULTS)
        return false;
    return column->nullable || !context->legacy_timestamps || clock_is_exact(judge, column);
}

/* MariaDB fills a new column with the default that a later clause gives it. */
static bool is_set_again(const Statement *statement, const char *name)
{
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const Part *part = statement_part_at(statement, i);
        if (part->visible.clause != CLAUSE_COLUMN_DEFAULT)
            continue;
        g_autofree char *named =
            lexer_name(&statement->list->lexer, clause_of_part(statement, part).name, NULL);
        if (named && name_equal(named, name))
            return true;
    }
    return false;
}

static void judge_default(const FillJudge *judge, const char *name, const ColumnDef *column,
                          Cursor definition, bool has_default)
{
    const char *value = column->default_value;
    if (is_set_again(judge->statement, name)) {
        note_column(judge, name, "got its default from another clause");
    } else if (!value) {
        if (!implicit_default_is_exact(judge, column, has_default))
            note_column(judge, name, "has an implicit default that may differ on the target");
    } else if (g_str_has_prefix(value, CLOCK)) {
        if (!clock_is_exact(judge, column))
            note_column(judge, name, "was filled from the clock");
    } else if (is_empty_json(value)) {
        return;
    } else if (*value == '(') {
        judge->fill->expression = true;
        note_column(judge, name, "has a default that is an expression");
    } else if (column->type == COLUMN_TIMESTAMP && strpbrk(value, "123456789") &&
               !has_fixed_zone(judge)) {
        note_column(judge, name, "has a default that depends on the time zone");
    } else if (!runs_alike(judge) &&
               (has_odd_mode(judge) ||
                !literal_is_exact(column, definition, judge->statement->context.mariadb))) {
        note_column(judge, name, "has a default that the target may read differently");
    }
}

static bool tables_are_alike(const TableDef *source, const TableDef *target)
{
    for (guint i = 0; source && target && i < source->columns->len; i++) {
        const ColumnDef *column = table_def_column(source, i);
        const ColumnDef *other = find_column(target, column->name);
        if (!other || !column_types_equal(column, other) ||
            (column->collation && other->collation &&
             !g_str_equal(column->collation, other->collation)))
            return false;
    }
    return source && target;
}

/* A virtual column stores nothing. */
static void judge_generated(const FillJudge *judge, const char *name, Cursor definition)
{
    const FillFacts *facts = judge->facts;
    Cursor storage = definition;
    cursor_until(&storage, "STORED|PERSISTENT");
    if (cursor_done(&storage))
        return;
    if (!runs_alike(judge) || (facts->zone_logged && !facts->fixed_zone) ||
        !tables_are_alike(facts->source, facts->target) ||
        cursor_contains(definition, UNLOGGED_WORDS))
        note_column(judge, name, "is generated, and the target may compute it differently");
}

static bool reads_changed_column(const FillJudge *judge, Cursor expression)
{
    while (!cursor_done(&expression)) {
        Token token = cursor_next(&expression);
        g_autofree char *name =
            token_is_name(token) ? lexer_name(&expression.list->lexer, token, NULL) : NULL;
        const ColumnDef *old = find_column(judge->target.before, name);
        const ColumnDef *altered = find_column(judge->target.after, name);
        if (old && !(altered && column_types_equal(old, altered) &&
                     g_strcmp0(old->collation, altered->collation) == 0))
            return true;
    }
    return false;
}

/* Both servers have had the same values so far, so only a setting or a new input can part them. */
void fill_judge_copy(const FillJudge *judge)
{
    const FillFacts *facts = judge->facts;
    g_autoptr(TokenList) list = token_list_new(
        slice_of_string(facts->target_text ? facts->target_text : ""), &(SqlContext){0});
    for (Cursor cursor = cursor_of(list), expression; !cursor_done(&cursor); cursor_next(&cursor))
        if (cursor_accept(&cursor, "ALWAYS AS") && cursor_group(&cursor, &expression) &&
            cursor_sees(&cursor, "STORED") &&
            ((facts->zone_logged && !facts->fixed_zone) ||
             cursor_contains(expression, UNLOGGED_WORDS) ||
             (!runs_alike(judge) && reads_changed_column(judge, expression))))
            fill_note(judge, false, g_strdup("a stored generated column was computed again"));
}

static bool is_portable(const FillJudge *judge, ColumnChange change)
{
    bool strict = (judge->statement->context.sql_mode & STRICT_MODES) && !judge->facts->copied;
    /* Even a strict server may turn a TIMESTAMP's NULL into the time of the statement. */
    bool fills_nulls = change.old->nullable && !change.altered->nullable &&
                       (!strict || change.altered->type == COLUMN_TIMESTAMP);
    return !fills_nulls && !has_odd_mode(judge) &&
           conversion_is_portable(change.old, change.altered, strict);
}

static bool converts_alike(const FillJudge *judge, ColumnChange source, ColumnChange target)
{
    bool was_stamp = source.old->type == COLUMN_TIMESTAMP;
    bool is_stamp = source.altered->type == COLUMN_TIMESTAMP;
    /* A TIME that becomes a date takes the day of the statement. */
    bool dated = is_stamp || source.old->type == COLUMN_TIME;
    bool zoned = was_stamp != is_stamp ||
                 (source.old->type == COLUMN_TIME && source.altered->type != COLUMN_TIME);
    /* Labels are matched by the column's collation. */
    bool matches_alike = !source.altered->members ||
                         g_strcmp0(source.altered->collation, target.altered->collation) == 0;
    return runs_alike(judge) && judge->facts->source && (!dated || has_same_clock(judge)) &&
           (!zoned || has_fixed_zone(judge)) && matches_alike &&
           column_types_equal(source.old, target.old) &&
           column_types_equal(source.altered, target.altered);
}

static void note_numbers(const FillJudge *judge, const char *name)
{
    if (!judge->facts->numbers_refused)
        fill_note(judge, true, sql_format("AUTO_INCREMENT numbered the rows in column %n", name));
}

static void judge_change(const FillJudge *judge, const char *old_name, const char *name)
{
    ColumnChange source = {find_column(judge->source.before, old_name),
                           find_column(judge->source.after, name)};
    ColumnChange target = {find_column(judge->target.before, old_name),
                           find_column(judge->target.after, name)};
    if (!source.old || !source.altered || !target.old || !target.altered) {
        note_column(judge, name, "was changed from a type that is not known");
    } else if (source.altered->auto_increment &&
               !(source.old->auto_increment && target.old->auto_increment)) {
        note_numbers(judge, name);
    } else if (!(is_portable(judge, source) && is_portable(judge, target)) &&
               !converts_alike(judge, source, target)) {
        note_column(judge, name, "was converted in a way that may differ on the target");
    } else if (judge->facts->copied &&
               g_strcmp0(source.old->collation, source.altered->collation) &&
               fill_is_in_unique_key(judge->source.after, name)) {
        note_column(judge, name, "has a new collation, so the shadow table may lack rows");
    }
}

void fill_judge_column(const FillJudge *judge, const Part *part)
{
    const Statement *statement = judge->statement;
    PartReader reading = {statement, NULL, part, clause_of_part(statement, part), NULL};
    const Clause *clause = &reading.clause;
    g_autofree char *old_name = lexer_name(&statement->list->lexer, clause->name, NULL);
    g_autofree char *name = lexer_name(&statement->list->lexer, clause_column_name(clause), NULL);
    g_autoptr(GString) unused = g_string_new(NULL);
    ColumnExtras extras;
    g_autoptr(ColumnDef) column = meaning_append_column(unused, &reading, false, &extras);
    if (!column || !name || !old_name) {
        fill_note(judge, true, g_strdup("a column's definition is not understood"));
        return;
    }
    const TableDef *known = judge->facts->source;
    if (clause->conditional && known && clause->adds == (find_column(known, old_name) != NULL))
        return;
    if (judge->facts->copied &&
        (extras.primary || extras.unique || extras.checked || extras.references))
        note_column(judge, name, "has a constraint, so the shadow table may lack rows");
    if (column->generated)
        judge_generated(judge, name, clause->rest);
    else if (!clause->adds)
        judge_change(judge, old_name, name);
    else if (column->auto_increment)
        note_numbers(judge, name);
    else
        judge_default(judge, name, column, clause->rest, extras.has_default);
}

/* NULL if a clause drops the column or defines it anew. */
static char *name_after(const Statement *statement, const char *name)
{
    const Lexer *lexer = &statement->list->lexer;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const Part *part = statement_part_at(statement, i);
        ClauseKind kind = part->visible.clause;
        if (kind != CLAUSE_DROP_COLUMN && kind != CLAUSE_MODIFY_COLUMN &&
            kind != CLAUSE_RENAME_COLUMN)
            continue;
        Clause clause = clause_of_part(statement, part);
        g_autofree char *named = lexer_name(lexer, clause.name, NULL);
        if (named && name_equal(named, name))
            return kind == CLAUSE_RENAME_COLUMN ? lexer_name(lexer, clause.new_name, NULL) : NULL;
    }
    return g_strdup(name);
}

void fill_judge_other_columns(const FillJudge *judge)
{
    const TableDef *before = judge->source.before;
    if (!before)
        fill_note(judge, true, g_strdup("columns were changed from types that are not known"));
    for (guint i = 0; before && i < before->columns->len; i++) {
        const ColumnDef *old = table_def_column(before, i);
        g_autofree char *name = name_after(judge->statement, old->name);
        const ColumnDef *altered = find_column(judge->source.after, name);
        /* MariaDB's JSON is a LONGTEXT, and is converted with the others. */
        const ColumnDef *theirs = find_column(judge->target.before, old->name);
        bool is_text =
            column_type_is_string(old->type) || (theirs && column_type_is_string(theirs->type));
        bool untouched = altered && !is_text && altered->nullable == old->nullable;
        bool left_out = judge->target.before && !theirs;
        if (name && !untouched && !left_out)
            judge_change(judge, old->name, name);
    }
}
