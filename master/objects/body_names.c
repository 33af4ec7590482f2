#include "master/objects/body_names.h"

#define MODIFIERS "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE|INTO|IF NOT EXISTS|IF EXISTS"
#define ENDS_TABLES                                                                               \
    "WHERE|GROUP|HAVING|ORDER|LIMIT|INTO|SET|UNION|EXCEPT|INTERSECT|RETURNING|VALUES|FOR UPDATE|" \
    "FOR SHARE|ON DUPLICATE KEY UPDATE|ON UPDATE|ON DELETE"

/* What is known within one pair of brackets. */
typedef struct {
    bool in_query; /* FROM starts a list of tables here, unlike in TRIM(.. FROM ..) */
    NameRole list; /* of the names after commas */
    NameRole next; /* of the name that comes next */
    bool defines;
} BodyLevel;

static void use_clear(NameUse *use)
{
    for (unsigned i = 0; i < use->count; i++)
        g_free(use->parts[i]);
}

static bool sees_query_definition(Cursor cursor)
{
    Cursor columns;
    cursor_group(&cursor, &columns);
    return cursor_sees(&cursor, "AS (");
}

static void read_name(Cursor *cursor, BodyLevel *level, GArray *uses)
{
    NameUse use = {.role = level->next, .at = cursor->at, .is_defined = level->defines};
    do {
        char *part = cursor_accept(cursor, "*") ? g_strdup("*") : cursor_name(cursor, NULL);
        use.parts[use.count++] = part ? part : g_strdup("");
    } while (use.count < G_N_ELEMENTS(use.parts) && cursor_accept(cursor, "."));
    use.is_defined |= sees_query_definition(*cursor);
    if (use.role == USE_OTHER && !use.is_defined && cursor_sees(cursor, "("))
        use.role = USE_ROUTINE;
    g_array_append_val(uses, use);
}

static bool expect(Cursor *cursor, BodyLevel *level, NameRole next, NameRole list)
{
    while (next != USE_OTHER && cursor_accept(cursor, MODIFIERS))
        continue;
    level->next = next;
    level->list = list;
    return true;
}

/* DELETE a FROM .. and DELETE FROM a USING .. name what they delete from before their tables. */
static bool accept_delete(Cursor *cursor, BodyLevel *level)
{
    level->in_query = true;
    expect(cursor, level, USE_DELETED, USE_DELETED);
    Cursor rest = *cursor;
    cursor_until(&rest, "USING|WHERE|JOIN");
    if (cursor_sees(&rest, "USING"))
        cursor_accept(cursor, "FROM");
    return true;
}

/* Takes the keywords that say what the next name is; false if there are none. */
static bool accept_keywords(Cursor *cursor, BodyLevel *level)
{
    if (cursor_accept(cursor, "FOR JOIN|FOR ORDER BY|FOR GROUP BY|LATERAL|{ OJ"))
        return true;
    if (cursor_accept(cursor, "SELECT")) {
        level->in_query = true;
        return expect(cursor, level, USE_OTHER, USE_OTHER);
    }
    if (cursor_accept(cursor, ENDS_TABLES) ||
        (cursor_sees(cursor, "WINDOW") && token_is(cursor_peek(cursor, 2), "AS") &&
         cursor_accept(cursor, "WINDOW")))
        return expect(cursor, level, USE_OTHER, USE_OTHER);
    if (cursor_accept(cursor, "DELETE"))
        return accept_delete(cursor, level);
    if (cursor_accept(cursor, "UPDATE|DROP TABLE|DROP TEMPORARY TABLE") ||
        (level->in_query && cursor_accept(cursor, "FROM")) ||
        (level->list == USE_DELETED && cursor_accept(cursor, "USING")) ||
        (level->list == USE_TABLE && cursor_accept(cursor, "JOIN|STRAIGHT_JOIN")))
        return expect(cursor, level, USE_TABLE, USE_TABLE);
    if (cursor_accept(cursor, ","))
        return expect(cursor, level, level->list, level->list);
    if (cursor_accept(cursor, "CALL"))
        return expect(cursor, level, USE_ROUTINE, USE_OTHER);
    level->defines =
        cursor_accept(cursor, "CREATE TEMPORARY TABLE|CREATE OR REPLACE TEMPORARY TABLE");
    /* These are also functions, and TRUNCATE may be a column. */
    bool truncates =
        cursor_peek(cursor, token_is(cursor_peek(cursor, 2), ".") ? 4 : 2).kind == TOKEN_END;
    if (level->defines || cursor_accept(cursor, "TRUNCATE TABLE|TABLE|REFERENCES|ROW TYPE OF") ||
        (token_is_name(cursor_peek(cursor, 1)) &&
         cursor_accept(cursor, truncates ? "INSERT|REPLACE|TRUNCATE" : "INSERT|REPLACE")))
        return expect(cursor, level, USE_TABLE, USE_OTHER);
    return false;
}

/* Reads up to and including the closing bracket. Recursion is bounded by SQL_MAX_NESTING. */
static void read_level(Cursor *cursor, NameRole first, GArray *uses)
{
    BodyLevel level = {.list = first, .next = first};
    while (!cursor_done(cursor) && !cursor_accept(cursor, ")")) {
        if (!level.defines && accept_keywords(cursor, &level))
            continue;
        if (cursor_accept(cursor, "WITH"))
            level.list = USE_OTHER;
        else if (cursor_accept(cursor, "JSON_TABLE ("))
            read_level(cursor, USE_OTHER, uses);
        else if (cursor_accept(cursor, "("))
            read_level(cursor, level.next == USE_TABLE ? USE_TABLE : USE_OTHER, uses);
        else if (token_is_name(cursor_peek(cursor, 0)))
            read_name(cursor, &level, uses);
        else
            cursor_next(cursor);
        level.next = USE_OTHER;
        level.defines = false;
    }
}

GArray *body_names_find(Cursor statement)
{
    GArray *uses = ARRAY_CLEARED_BY(NameUse, use_clear);
    while (!cursor_done(&statement))
        read_level(&statement, USE_OTHER, uses);
    return uses;
}

bool body_names_may_hide(Cursor statement)
{
    return cursor_contains(statement,
                           "ALTER|RENAME|DROP|CREATE|ANALYZE|OPTIMIZE|REPAIR TABLE|CHECK TABLE|"
                           "CHECKSUM TABLE|SHOW|DESCRIBE|EXPLAIN|GRANT|REVOKE|FLUSH|"
                           "TYPE OF|% TYPE|% ROWTYPE|VALUE FOR|NEXTVAL|LASTVAL|SETVAL|CURRVAL|"
                           "UPDATE OF|SHARE OF");
}
