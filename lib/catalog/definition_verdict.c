#include "lib/catalog/definition_verdict.h"

#include "lib/base/error.h"
#include "lib/sql/lex/cursor.h"

enum {
    LONGEST_MEMBER = 255,
    INNODB_KEY_BYTES = 3072, /* with pages of 16 KiB or more, and less in proportion */
    FULL_PAGE_SIZE = 16384,
    SHORT_PREFIX_BYTES = 767,
    MYISAM_KEY_BYTES = 1000,
    SERVER_NO_DATABASE = 1046,
};

typedef struct {
    const TableDef *def;
    const TargetTraits *target;
    DefinitionVerdict *verdict;
    Cursor elements; /* inside the brackets */
    Cursor options;  /* after them */
    const char *engine;
} Judging;

void definition_verdict_init(DefinitionVerdict *verdict)
{
    *verdict = (DefinitionVerdict){strings_new(), strings_new(), strings_new(), strings_new()};
}

void definition_verdict_clear(DefinitionVerdict *verdict)
{
    g_clear_pointer(&verdict->refusals, g_ptr_array_unref);
    g_clear_pointer(&verdict->changes, g_ptr_array_unref);
    g_clear_pointer(&verdict->doubts, g_ptr_array_unref);
    g_clear_pointer(&verdict->constraints, g_ptr_array_unref);
}

void definition_verdict_add(GPtrArray *list, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (!g_ptr_array_find_with_equal_func(list, text, g_str_equal, NULL))
        g_ptr_array_add(list, g_steal_pointer(&text));
}

const char *definition_collation_on(const TargetTraits *target, const ColumnDef *column)
{
    if (column->collation || !column->charset)
        return column->collation;
    return g_hash_table_lookup(target->default_collations, column->charset);
}

static bool can(const Judging *judging, Ability ability)
{
    return server_can(&judging->target->server, ability);
}

/* Outside brackets, where no expression or column can look like the phrases. */
static bool has_words(Cursor cursor, const char *phrases)
{
    cursor_until(&cursor, phrases);
    return !cursor_done(&cursor);
}

static void judge_engine(const Judging *judging)
{
    const TargetTraits *target = judging->target;
    GPtrArray *refusals = judging->verdict->refusals;
    const char *engine = judging->engine;
    bool is_innodb = g_str_equal(engine, "innodb");
    if (!can(judging, HONOURS_ENGINE_OPTION)) {
        if (!is_innodb)
            definition_verdict_add(judging->verdict->changes, "the engine %s is ignored", engine);
        return;
    }
    if (!g_hash_table_contains(target->engines, engine))
        definition_verdict_add(refusals, "the engine %s is missing, or in disabled_storage_engines",
                               engine);
    else if (target->enforced_engine && !g_str_equal(target->enforced_engine, engine))
        definition_verdict_add(refusals, "enforce_storage_engine allows only %s, not %s",
                               target->enforced_engine, engine);
    if (!is_innodb && !g_str_has_prefix(engine, "ndb") && can(judging, PARTITIONS_ONLY_NATIVELY) &&
        has_words(judging->options, "PARTITION BY"))
        definition_verdict_add(refusals, "a table with the engine %s cannot be partitioned",
                               engine);
    if (is_innodb && target->forces_row_key && !table_def_row_key(judging->def))
        definition_verdict_add(refusals, "innodb_force_primary_key is on, and it has no key");
}

static void judge_encoding(const Judging *judging, const char *charset, const char *collation)
{
    GPtrArray *refusals = judging->verdict->refusals;
    if (charset && !g_hash_table_contains(judging->target->default_collations, charset))
        definition_verdict_add(refusals, "the character set %s is missing", charset);
    else if (collation && !target_traits_have_collation(judging->target, collation))
        definition_verdict_add(refusals, "the collation %s is missing", collation);
}

static void judge_column(const Judging *judging, const ColumnDef *column)
{
    GPtrArray *refusals = judging->verdict->refusals;
    judge_encoding(judging, column->charset, column->collation);
    if (column->auto_increment && (column->type == COLUMN_FLOAT || column->type == COLUMN_DOUBLE) &&
        can(judging, NUMBERS_ONLY_INTEGERS))
        definition_verdict_add(refusals, "`%s` is a FLOAT or DOUBLE with AUTO_INCREMENT",
                               column->name);
    if (column->type == COLUMN_GEOMETRY && !can(judging, HAS_SPATIAL_COLUMNS))
        definition_verdict_add(refusals, "`%s` has a spatial type", column->name);
    for (guint i = 0; column->members && i < column->members->len; i++)
        if (g_utf8_strlen(column->members->pdata[i], -1) > LONGEST_MEMBER &&
            can(judging, LIMITS_MEMBER_LENGTH))
            definition_verdict_add(refusals, "`%s` has a member of more than %d characters",
                                   column->name, LONGEST_MEMBER);
}

/* FULLTEXT, SPATIAL and VECTOR indexes hold no copy of the value, so its length does not count. */
static bool holds_values(const Judging *judging, const KeyDef *key)
{
    Cursor elements = judging->elements;
    for (Cursor element; cursor_item(&elements, &element);) {
        if (!cursor_accept(&element, "FULLTEXT|SPATIAL|VECTOR"))
            continue;
        cursor_accept(&element, "KEY|INDEX");
        g_autofree char *name = cursor_name(&element, NULL);
        if (name && key->name && name_equal(name, key->name))
            return false;
    }
    return true;
}

/* Never more than the server counts, so that no key is refused wrongly. */
static uint64_t part_bytes(const ColumnDef *column, const KeyPart *part)
{
    if (column->type == COLUMN_INTEGER)
        return column->length;
    if (column->type != COLUMN_CHAR && column->type != COLUMN_VARCHAR &&
        column->type != COLUMN_TEXT)
        return 1;
    uint64_t characters = part->prefix ? part->prefix : column->length;
    return characters * (column->charset ? charset_max_bytes(charset_find(column->charset)) : 1);
}

static bool has_short_prefixes(const Judging *judging)
{
    if (has_words(judging->options, "ROW_FORMAT = COMPACT|ROW_FORMAT = REDUNDANT"))
        return true;
    return judging->target->has_short_prefixes &&
           !has_words(judging->options,
                      "ROW_FORMAT = DYNAMIC|ROW_FORMAT = COMPRESSED|KEY_BLOCK_SIZE");
}

static void judge_key(const Judging *judging, const KeyDef *key)
{
    bool is_innodb = g_str_equal(judging->engine, "innodb");
    bool hashes = key->unique && !key->primary && can(judging, HASHES_LONG_UNIQUE_KEYS);
    if ((!is_innodb && !g_str_equal(judging->engine, "myisam")) || !holds_values(judging, key))
        return;
    GPtrArray *refusals = judging->verdict->refusals;
    uint64_t total = 0, longest = 0;
    FOR_EACH_ELEMENT (const KeyPart, part, key->parts) {
        if (part->column < 0)
            continue;
        const ColumnDef *column = table_def_column(judging->def, (unsigned)part->column);
        if (column->type == COLUMN_TEXT && !part->prefix && !hashes)
            definition_verdict_add(refusals, "the key `%s` has all of the TEXT or BLOB `%s`",
                                   key->name, column->name);
        total += part_bytes(column, part);
        longest = MAX(longest, part_bytes(column, part));
    }
    uint64_t page = MIN(judging->target->page_size, FULL_PAGE_SIZE);
    uint64_t limit = is_innodb ? INNODB_KEY_BYTES * page / FULL_PAGE_SIZE : MYISAM_KEY_BYTES;
    /* MariaDB shortens a plain index of one column, and has other limits for small pages. */
    bool is_lenient = can(judging, HASHES_LONG_UNIQUE_KEYS) &&
                      (hashes || (!key->unique && key->parts->len == 1) || page < FULL_PAGE_SIZE);
    if (total > limit && !is_lenient)
        definition_verdict_add(refusals, "the key `%s` is longer than %" G_GUINT64_FORMAT " bytes",
                               key->name, limit);
    else if (is_innodb && longest > SHORT_PREFIX_BYTES && total <= limit &&
             has_short_prefixes(judging))
        definition_verdict_add(refusals,
                               "a part of the key `%s` is longer than the %d bytes that its row "
                               "format allows",
                               key->name, SHORT_PREFIX_BYTES);
}

static bool names_column(Cursor cursor, const char *column)
{
    for (; !cursor_done(&cursor); cursor_next(&cursor)) {
        Token token = cursor_peek(&cursor, 0);
        g_autofree char *name =
            token.kind == TOKEN_NAME ? lexer_name(&cursor.list->lexer, token, NULL) : NULL;
        if (name && name_equal(name, column))
            return true;
    }
    return false;
}

static bool is_checked(const Judging *judging, const char *column)
{
    Cursor elements = judging->elements;
    for (Cursor element, condition; cursor_item(&elements, &element);) {
        cursor_until(&element, "CHECK");
        if (cursor_accept(&element, "CHECK") && cursor_group(&element, &condition) &&
            !has_words(element, "NOT ENFORCED") && names_column(condition, column))
            return true;
    }
    return false;
}

/* element is at FOREIGN KEY. */
static void judge_foreign_key(const Judging *judging, Cursor element)
{
    Cursor columns;
    cursor_until(&element, "(");
    if (!can(judging, RESTRICTS_CHECKS) || !cursor_group(&element, &columns) ||
        !has_words(element, "ON UPDATE CASCADE|SET NULL|SET DEFAULT"))
        return;
    for (Cursor column; cursor_item(&columns, &column);) {
        g_autofree char *name = cursor_name(&column, NULL);
        if (name && is_checked(judging, name))
            definition_verdict_add(judging->verdict->refusals,
                                   "a CHECK reads `%s`, which a foreign key's action changes",
                                   name);
    }
}

static void judge_element(const Judging *judging, Cursor element)
{
    DefinitionVerdict *verdict = judging->verdict;
    if (cursor_sees(&element, "FULLTEXT") && !can(judging, HAS_FULLTEXT_INDEXES))
        definition_verdict_add(verdict->changes, "a FULLTEXT index is left out");
    if (has_words(element, "CHECK") && !can(judging, ENFORCES_CHECKS))
        definition_verdict_add(verdict->changes, "a CHECK is not enforced");
    g_autofree char *name = cursor_accept(&element, "CONSTRAINT") && !cursor_sees(&element, "CHECK")
                                ? cursor_name(&element, NULL)
                                : NULL;
    if (name && cursor_sees(&element, "CHECK") && can(judging, RESTRICTS_CHECKS))
        definition_verdict_add(verdict->constraints, "CHECK `%s`", name);
    if (!cursor_sees(&element, "FOREIGN KEY"))
        return;
    /* That rule is InnoDB's. */
    if (name && can(judging, HONOURS_ENGINE_OPTION))
        definition_verdict_add(verdict->constraints, "foreign key `%s`", name);
    judge_foreign_key(judging, element);
}

static void judge_options(const Judging *judging)
{
    GPtrArray *doubts = judging->verdict->doubts;
    for (Cursor option = judging->options; !cursor_done(&option);) {
        if (cursor_accept(&option, "TABLESPACE =|TABLESPACE")) {
            g_autofree char *name = cursor_name(&option, NULL);
            if (name && !g_str_has_prefix(name, "innodb_"))
                definition_verdict_add(doubts, "it needs the tablespace `%s`", name);
        } else if (cursor_accept(&option, "DATA DIRECTORY|INDEX DIRECTORY")) {
            definition_verdict_add(doubts, "it needs its DATA DIRECTORY, and the FILE privilege");
        } else if (cursor_accept(&option, "ENCRYPTION =|ENCRYPTED =")) {
            Token value = cursor_next(&option);
            if (token_is(value, "YES") ||
                (value.kind == TOKEN_STRING && g_ascii_toupper((char)value.text.data[1]) == 'Y'))
                definition_verdict_add(doubts, "it is encrypted, which needs a keyring");
        } else {
            cursor_skip(&option);
        }
    }
}

void definition_judge(const char *sql, const TableDef *def, const TargetTraits *target,
                      DefinitionVerdict *verdict)
{
    SqlContext context = {.server_version = target->server.version,
                          .mariadb = server_is_mariadb(&target->server)};
    g_autoptr(TokenList) list = token_list_new(slice_of_string(sql), &context);
    Judging judging = {def,          target,          verdict,
                       {list, 0, 0}, cursor_of(list), def->engine ? def->engine : "innodb"};
    cursor_until(&judging.options, "(");
    cursor_group(&judging.options, &judging.elements);
    judge_engine(&judging);
    judge_encoding(&judging, def->charset, def->collation);
    for (guint i = 0; i < def->columns->len; i++)
        judge_column(&judging, table_def_column(def, i));
    for (guint i = 0; i < def->keys->len; i++)
        judge_key(&judging, def->keys->pdata[i]);
    Cursor elements = judging.elements;
    for (Cursor element; cursor_item(&elements, &element);)
        judge_element(&judging, element);
    judge_options(&judging);
}

void definition_judge_parsing(const GError *refusal, DefinitionVerdict *verdict)
{
    /* A missing privilege, schema or table; a read-only server; or one that will not PREPARE. */
    static const unsigned NOT_ABOUT_IT[] = {1044, 1049, 1142, 1143, 1146, 1227,
                                            1290, 1295, 1356, 1370, 1461, 0};
    /* What definition_judge finds too, and names better. */
    static const unsigned JUDGED[] = {1063, 1115, 1273, 1286, 0};
    if (!error_is(refusal, ERROR_DB_REFUSED) || error_has_server_code(refusal, NOT_ABOUT_IT) ||
        (verdict->refusals->len > 0 && error_has_server_code(refusal, JUDGED)))
        return;
    /* The server takes a name that it does not know for a stored function's. */
    if (error_server_code(refusal) == SERVER_NO_DATABASE) {
        definition_verdict_add(verdict->refusals, "it calls a function that the target lacks");
        return;
    }
    const char *near = strstr(refusal->message, "to use near ");
    g_autofree char *text =
        near ? g_strconcat("the target does not know the syntax ", near + strlen("to use "), NULL)
             : g_strdup(refusal->message);
    definition_verdict_add(verdict->refusals, "%s", g_strdelimit(text, "\n", ' '));
}
