/* MariaDB's DDL for MySQL and TiDB, once conditions.h has decided its conditions. */
#include "lib/sql/definition/column_type.h"
#include "lib/sql/dialect/translation.h"
#include "lib/sql/statement/clause.h"

/* Without it the target refuses what the source passed over, and so stops rather than differs. */
static void drop_ignore(Translation *translation, Cursor all)
{
    if (cursor_accept(&all, "ALTER"))
        translation_respell(translation, &all, "IGNORE", "");
}

typedef struct {
    bool takes_literal; /* as its default, with no brackets */
    bool takes_now;
    uint32_t digits; /* of its seconds */
} DefaultRules;

/* MariaDB's JSON is text, of which MySQL's JSON would keep neither spaces nor repeated keys. */
static DefaultRules translate_type(Translation *translation, Cursor *column)
{
    static const char *const STAND_INS[] = {
        [COLUMN_JSON] = "LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
        [COLUMN_UUID] = "CHAR(36) CHARACTER SET ascii",
        [COLUMN_INET4] = "VARCHAR(15) CHARACTER SET ascii",
        [COLUMN_INET6] = "VARCHAR(45) CHARACTER SET ascii",
    };
    unsigned first = column->at;
    const TypeName *name = type_name_read(column);
    ColumnType type = name ? name->type : COLUMN_INTEGER;
    if (STAND_INS[type])
        translation_replace(translation, first, column->at, STAND_INS[type]);
    if (type >= COLUMN_UUID)
        translation_note(translation, "a UUID, INET4 or INET6 column becomes text");
    DefaultRules rules = {type != COLUMN_TEXT && type != COLUMN_JSON && type != COLUMN_GEOMETRY,
                          type == COLUMN_DATETIME || type == COLUMN_TIMESTAMP, 0};
    Cursor sizes;
    if (rules.takes_now && cursor_group(column, &sizes))
        cursor_number(&sizes, &rules.digits, NULL);
    return rules;
}

/* MariaDB gives the clock the column's digits, where MySQL wants them said. False if others are. */
static bool translate_now(Translation *translation, Cursor *cursor, DefaultRules rules)
{
    Cursor ahead = *cursor;
    Cursor inside = {cursor->list, 0, 0};
    uint32_t digits = rules.digits;
    if (!rules.takes_now || !cursor_accept(&ahead, NOW_PHRASES))
        return false;
    if (cursor_group(&ahead, &inside) && !cursor_done(&inside))
        cursor_number(&inside, &digits, NULL);
    if (digits != rules.digits)
        return false;
    g_autofree char *now = g_strdup_printf("CURRENT_TIMESTAMP(%u)", digits);
    translation_replace(translation, cursor->at, ahead.at, now);
    *cursor = ahead;
    return true;
}

static bool sees_text(const Cursor *cursor)
{
    TokenKind kind = cursor_peek(cursor, 0).kind;
    return kind == TOKEN_STRING || kind == TOKEN_HEX || kind == TOKEN_BITS;
}

/* MySQL wants brackets round any default but a plain column's literal. */
static void translate_default(Translation *translation, Cursor *cursor, DefaultRules rules)
{
    if (cursor_sees(cursor, "(|NULL") || translate_now(translation, cursor, rules))
        return;
    unsigned first = cursor->at;
    while (cursor_accept(cursor, "-|+"))
        continue;
    bool literal = cursor_sees(cursor, "TRUE|FALSE") || !token_is_name(cursor_peek(cursor, 0));
    cursor_next(cursor);
    if (!literal && cursor_sees(cursor, "("))
        cursor_skip(cursor);
    for (; sees_text(cursor); cursor_next(cursor))
        literal = true;
    if (cursor->at == first || (literal && rules.takes_literal))
        return;
    translation_prepend(translation, first, "(");
    translation_append(translation, cursor->at - 1, ")");
}

static void translate_column(Translation *translation, Cursor column)
{
    DefaultRules rules = translate_type(translation, &column);
    while (!cursor_done(&column) && !cursor_sees(&column, "REFERENCES|AFTER")) {
        if (cursor_accept(&column, "SERIAL DEFAULT VALUE"))
            continue;
        if (cursor_accept(&column, "DEFAULT"))
            translate_default(translation, &column, rules);
        else if (cursor_accept(&column, "ON UPDATE"))
            translate_now(translation, &column, rules);
        else if (!translation_respell(translation, &column, "PERSISTENT", "STORED") &&
                 !translation_respell(translation, &column, "COMPRESSED = zlib|COMPRESSED", ""))
            cursor_skip(&column);
    }
}

static void translate_visibility(Translation *translation, Cursor options)
{
    while (!cursor_done(&options))
        if (!translation_respell(translation, &options, "NOT IGNORED", "VISIBLE") &&
            !translation_respell(translation, &options, "IGNORED", "INVISIBLE"))
            cursor_skip(&options);
}

static bool translate_key(Translation *translation, Cursor key)
{
    Clause clause = clause_read_element(key);
    g_autofree char *constraint = lexer_name(&key.list->lexer, clause.constraint, NULL);
    /* MariaDB counts from 1 in each table, and in MySQL a name must be the only one in its schema.
     */
    if (clause.kind == CLAUSE_CONSTRAINT && constraint &&
        g_str_has_prefix(constraint, "CONSTRAINT_"))
        translation_replace(translation, key.at, key.at + 2, "");
    /* To MySQL that would be only the name of its index. */
    if (cursor_sees(&key, "FOREIGN KEY") && token_is_name(clause.name)) {
        g_autoptr(GString) name = g_string_new("CONSTRAINT ");
        translation_write(translation, (Cursor){key.list, key.at + 2, key.at + 3}, name);
        translation_prepend(translation, key.at, g_string_append_c(name, ' ')->str);
    }
    cursor_until(&key, "(");
    if (clause.key != KEY_FOREIGN)
        translate_visibility(translation, key);
    return true;
}

static bool translate_clause(Translation *translation, Cursor clause)
{
    bool of_index = cursor_accept(&clause, "ALTER INDEX|ALTER KEY");
    if (!of_index && !cursor_accept(&clause, "ALTER COLUMN|ALTER"))
        return false;
    if (of_index)
        translation_replace(translation, clause.at - 1, clause.at, "INDEX");
    cursor_next(&clause);
    if (of_index)
        translate_visibility(translation, clause);
    else if (cursor_accept(&clause, "SET DEFAULT"))
        translate_default(translation, &clause, (DefaultRules){.takes_literal = true});
    return true;
}

static void translate_options(Translation *translation, Cursor options, bool of_table)
{
    const char *lacking =
        of_table ? "PAGE_CHECKSUM|TRANSACTIONAL|PAGE_COMPRESSED|PAGE_COMPRESSION_LEVEL" : "COMMENT";
    while (!cursor_done(&options)) {
        if (translation_respell(translation, &options, "ENGINE = Aria|ENGINE Aria",
                                "ENGINE=InnoDB"))
            translation_note(translation, "an Aria table becomes InnoDB");
        else if (!translation_respell(translation, &options, "ROW_FORMAT = PAGE|ROW_FORMAT PAGE",
                                      "") &&
                 !translation_drop_option(translation, &options, lacking))
            cursor_skip(&options);
    }
}

const DialectRules FOR_MYSQL = {drop_ignore, translate_column, translate_key, translate_clause,
                                translate_options};
