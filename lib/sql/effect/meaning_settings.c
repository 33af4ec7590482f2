/* Options in any order: of a table, a key, a foreign key's reference or a column. */
#include "lib/db/quote.h"
#include "lib/sql/effect/meaning_private.h"

#define NOTHING_NEW                                                                          \
    "USING BTREE|TYPE BTREE|VISIBLE|NOT IGNORED|ENFORCED|SIGNED|VIRTUAL|MATCH SIMPLE|"       \
    "ON DELETE RESTRICT|ON DELETE NO ACTION|ON UPDATE RESTRICT|ON UPDATE NO ACTION|"         \
    "COLUMN_FORMAT DEFAULT|STORAGE DEFAULT|FORCE|WITH VALIDATION|WITHOUT VALIDATION|NOWAIT|" \
    "DISABLE KEYS|ENABLE KEYS|,"
#define NOTHING_NEW_WITH_VALUE "ALGORITHM|LOCK|AUTO_INCREMENT|WAIT"

typedef enum {
    VALUE_NONE,
    VALUE_TEXT,       /* its case matters */
    VALUE_WORD,       /* bare, a name or a string, in any case */
    VALUE_NAME,       /* of a constraint */
    VALUE_EXPRESSION, /* in brackets */
} SettingValue;

static const struct {
    const char *words;
    const char *phrases; /* NULL if words is the only spelling */
    SettingValue value;
} SETTINGS[] = {
    {"COMMENT", NULL, VALUE_TEXT},
    {"USING", "USING|TYPE", VALUE_WORD},
    {"WITH PARSER", NULL, VALUE_WORD},
    {"MATCH", NULL, VALUE_WORD},
    {"ON DELETE SET", NULL, VALUE_WORD},
    {"ON UPDATE SET", NULL, VALUE_WORD},
    {"ON DELETE", NULL, VALUE_WORD},
    {"ON UPDATE", NULL, VALUE_WORD},
    {"AS", "GENERATED ALWAYS AS|AS", VALUE_EXPRESSION},
    {"STORED", "STORED|PERSISTENT", VALUE_NONE},
    {"CHECK", "CONSTRAINT CHECK|CHECK", VALUE_EXPRESSION},
    {"CONSTRAINT", NULL, VALUE_NAME},
    {"NOT ENFORCED", NULL, VALUE_NONE},
    {"INVISIBLE", NULL, VALUE_NONE},
    {"IGNORED", NULL, VALUE_NONE},
    {"ENGINE", "STORAGE ENGINE|ENGINE", VALUE_WORD},
    {"CHARSET", "DEFAULT CHARACTER SET|DEFAULT CHAR SET|DEFAULT CHARSET|" CHARSET_PHRASES,
     VALUE_WORD},
    {"COLLATE", "DEFAULT COLLATE|COLLATE", VALUE_WORD},
    {"COMPRESSION", NULL, VALUE_WORD},
    {"ENCRYPTION", NULL, VALUE_WORD},
    {"DATA DIRECTORY", NULL, VALUE_TEXT},
    {"INDEX DIRECTORY", NULL, VALUE_TEXT},
};

static void append_word(GString *out, const PartReader *reading, Cursor value)
{
    g_autofree char *written = lexer_name(&value.list->lexer, cursor_peek(&value, 0), NULL);
    if (!written) {
        spelling_append(out, reading->statement, value, PLACE_ATTRIBUTES);
        return;
    }
    g_autofree char *word = name_fold(written);
    bool old_name = g_str_equal(word, "utf8") || g_str_has_prefix(word, "utf8_");
    sql_append(out, old_name ? " utf8mb3%s" : " %s", word + (old_name ? strlen("utf8") : 0));
}

static Cursor take_value(Cursor *cursor)
{
    cursor_accept(cursor, "=");
    Cursor value = *cursor;
    cursor_skip(cursor);
    value.end = cursor->at;
    return value;
}

static bool read_known(const PartReader *reading, Cursor *cursor, GString *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SETTINGS); i++) {
        if (!cursor_accept(cursor, SETTINGS[i].phrases ? SETTINGS[i].phrases : SETTINGS[i].words))
            continue;
        g_string_append(out, SETTINGS[i].words);
        switch (SETTINGS[i].value) {
        case VALUE_NONE:
            break;
        case VALUE_TEXT:
            spelling_append(out, reading->statement, take_value(cursor), PLACE_ATTRIBUTES);
            break;
        case VALUE_WORD:
            append_word(out, reading, take_value(cursor));
            break;
        case VALUE_NAME:
            meaning_append_name(out, reading, cursor_next(cursor));
            break;
        case VALUE_EXPRESSION:
            spelling_append_expression(out, reading->statement, take_value(cursor));
            break;
        }
        return true;
    }
    return false;
}

static void read_reference(const PartReader *reading, Cursor *cursor, GString *out)
{
    meaning_append_table(g_string_append(out, "REFERENCES"), reading, cursor);
    Cursor columns = {cursor->list, 0, 0};
    cursor_group(cursor, &columns);
    for (Cursor item; cursor_item(&columns, &item);)
        meaning_append_name(out, reading, cursor_peek(&item, 0));
}

/* Any other option is a word and a value. */
static void read_unknown(const PartReader *reading, Cursor *cursor, GString *out)
{
    spelling_append(out, reading->statement, take_value(cursor), PLACE_ATTRIBUTES);
    if (!cursor_sees(cursor, ","))
        spelling_append(out, reading->statement, take_value(cursor), PLACE_ATTRIBUTES);
}

void meaning_read_settings(const PartReader *reading, Cursor tokens, GPtrArray *settings)
{
    while (!cursor_done(&tokens)) {
        if (cursor_accept(&tokens, NOTHING_NEW))
            continue;
        if (cursor_accept(&tokens, NOTHING_NEW_WITH_VALUE)) {
            take_value(&tokens);
            continue;
        }
        g_autoptr(GString) setting = g_string_new(NULL);
        if (cursor_accept(&tokens, "REFERENCES"))
            read_reference(reading, &tokens, setting);
        else if (!read_known(reading, &tokens, setting))
            read_unknown(reading, &tokens, setting);
        /* Only a table's comment outlasts a clause that does not give one. */
        if (!reading->clause.words || !g_str_equal(setting->str, "COMMENT ''"))
            g_ptr_array_add(settings, g_strdup(setting->str));
    }
}
