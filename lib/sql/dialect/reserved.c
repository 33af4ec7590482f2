/* Quotes the names that a source took bare and the target reserves, such as `rank` from MySQL 5.7
 * to 8.0. Table names are quoted in any case, when they are routed. */
#include <limits.h>

#include "lib/sql/dialect/translation.h"

#define NEVER UINT_MAX

/* The words that some servers reserve and others do not, with the first version that does. */
static const struct {
    const char *words;
    unsigned mysql;
    unsigned mysql_until; /* the first that no longer does; 0 for none */
    unsigned mariadb;
    bool tidb;
} RESERVED[] = {
    {"DATABASE|SCHEMA|GENERATED|STORED|VIRTUAL|OPTION", 0, 0, NEVER, true},
    {"GET|IO_AFTER_GTIDS|IO_BEFORE_GTIDS|OPTIMIZER_COSTS", 0, 0, NEVER, false},
    {"MASTER_BIND", 0, 80400, NEVER, false},
    {"MASTER_SSL_VERIFY_SERVER_CERT", 0, 80400, 0, false},
    {"EXCEPT|OVER|RECURSIVE|ROWS", 80000, 0, 0, true},
    {"ROW_NUMBER", 80000, 0, 100700, true},
    {"CUME_DIST|DENSE_RANK|FIRST_VALUE|GROUPS|LAG|LAST_VALUE|LEAD|NTH_VALUE|NTILE|OF|"
     "PERCENT_RANK|RANK|ROW|WINDOW",
     80000, 0, NEVER, true},
    {"CUBE|EMPTY|FUNCTION|GROUPING|JSON_TABLE|SYSTEM", 80000, 0, NEVER, false},
    {"LATERAL", 80014, 0, NEVER, false},
    {"INTERSECT", 80031, 0, 0, true},
    {"MANUAL|PARALLEL|QUALIFY", 80200, 0, NEVER, false},
    {"TABLESAMPLE", 80300, 0, NEVER, true},
    {"EXTERNAL|LIBRARY|SETS", 90200, 0, NEVER, false},
    {"CURRENT_ROLE", NEVER, 0, 0, true},
    {"DELETE_DOMAIN_ID|DO_DOMAIN_IDS|IGNORE_DOMAIN_IDS|MASTER_DEMOTE_TO_REPLICA|"
     "MASTER_DEMOTE_TO_SLAVE|OFFSET|PAGE_CHECKSUM|PARSE_VCOL_EXPR|PORTION|REF_SYSTEM_ID|RETURNING|"
     "STATS_AUTO_RECALC|STATS_PERSISTENT|STATS_SAMPLE_PAGES",
     NEVER, 0, 0, false},
    {"ARRAY|ILIKE|STATS_EXTENDED|TIDB_CURRENT_TSO|UNTIL", NEVER, 0, NEVER, true},
};

static bool reserves(const DbServer *server, size_t row)
{
    if (server->flavor == DB_TIDB)
        return RESERVED[row].tidb;
    if (server_is_mariadb(server))
        return server->version >= RESERVED[row].mariadb;
    return server->version >= RESERVED[row].mysql &&
           (!RESERVED[row].mysql_until || server->version < RESERVED[row].mysql_until);
}

/* One of those words in its statement. */
typedef struct {
    Cursor before; /* at the token before it */
    Cursor word;
    Cursor after;
    bool in_query;
    bool in_brackets;
} WordPlace;

static bool next_is(const Cursor *cursor, unsigned ahead, TokenKind kind)
{
    return cursor_peek(cursor, ahead).kind == kind;
}

/* Not the name of an index, nor a column with a prefix length. */
static bool is_call(const WordPlace *place)
{
    return cursor_sees(&place->after, "(") &&
           !cursor_sees(&place->before, "KEY|INDEX|UNIQUE|FULLTEXT|SPATIAL|EXISTS|WITH|"
                                        "PARTITION|SUBPARTITION|INTO|CALL|TABLE") &&
           (place->in_query || !next_is(&place->after, 1, TOKEN_NUMBER) ||
            !token_is(cursor_peek(&place->after, 2), ")"));
}

static bool is_table_option(const WordPlace *place)
{
    return !place->in_brackets && !place->in_query &&
           (cursor_sees(&place->after, "=|DEFAULT") || next_is(&place->after, 0, TOKEN_NUMBER));
}

/* A server may have a keyword that it does not reserve. */
static bool is_keyword(const WordPlace *place)
{
    const Cursor *word = &place->word;
    if (is_call(place) ||
        cursor_sees(word, "GENERATED ALWAYS|SYSTEM VERSIONING|ROW ONLY|ROW WITH|"
                          "INTERSECT SELECT|INTERSECT ALL|INTERSECT DISTINCT|GET DIAGNOSTICS|"
                          "GET CURRENT DIAGNOSTICS|GET STACKED DIAGNOSTICS") ||
        cursor_sees(&place->before, "AS ROW START|AS ROW END|CURRENT ROW|CHECK OPTION|ON EMPTY"))
        return true;
    if (cursor_sees(word, "STORED|VIRTUAL"))
        return !place->in_query && cursor_sees(&place->before, ")");
    if (cursor_sees(word, "WINDOW"))
        return token_is(cursor_peek(word, 2), "AS") && token_is(cursor_peek(word, 3), "(");
    if (cursor_sees(word, "OFFSET"))
        return (next_is(&place->before, 0, TOKEN_NUMBER) && next_is(word, 1, TOKEN_NUMBER)) ||
               (word->at >= 2 && token_is(token_list_at(word->list, word->at - 2), "LIMIT"));
    if (cursor_sees(word, "RETURNING"))
        return next_is(&place->before, 0, TOKEN_STRING) && next_is(word, 1, TOKEN_WORD) &&
               place->in_brackets;
    if (cursor_sees(word, "ARRAY"))
        return cursor_sees(&place->after, ")") && !cursor_sees(&place->before, "(|,");
    return cursor_sees(word, "STATS_AUTO_RECALC|STATS_PERSISTENT|STATS_SAMPLE_PAGES|"
                             "PAGE_CHECKSUM") &&
           is_table_option(place);
}

void translation_quote_reserved(Translation *translation, Cursor statement)
{
    const DbServer *source = &translation->source;
    Cursor cursor = statement;
    if (cursor_accept(&cursor, "CREATE OR REPLACE|CREATE|ALTER|DROP"))
        cursor_next(&cursor); /* which may be DATABASE */
    Cursor head = statement;
    head = cursor_until(&head, "TABLE|INDEX|VIEW");
    bool in_query = token_is(token_list_at(head.list, head.end), "VIEW");
    for (unsigned depth = 0; !cursor_done(&cursor); cursor_next(&cursor)) {
        depth += cursor_sees(&cursor, "(");
        depth -= cursor_sees(&cursor, ")");
        bool is_label = cursor.at > 0 && token_is(cursor_peek(&cursor, 1), ":");
        if ((cursor.at == statement.at && !is_label) || !next_is(&cursor, 0, TOKEN_WORD))
            continue;
        WordPlace place = {cursor, cursor, cursor, in_query, depth > 0};
        place.before.at--;
        place.after.at++;
        for (size_t i = 0; i < G_N_ELEMENTS(RESERVED); i++) {
            if (!reserves(translation->target, i) || reserves(source, i) ||
                !cursor_sees(&cursor, RESERVED[i].words) || is_keyword(&place))
                continue;
            Slice word = cursor_peek(&cursor, 0).text;
            g_autofree char *quoted = g_strdup_printf("`%.*s`", (int)word.size, word.data);
            translation_replace(translation, cursor.at, cursor.at + 1, quoted);
        }
    }
}
