/* MySQL 5.7 parses a CHECK and the direction of a key part, and then ignores both. Later servers
 * would act on them, and refuse rows that the source has. */
#include "lib/sql/dialect/translation.h"

#define IGNORED_CHECK "a CHECK that the source ignores is left out"

static void translate_column(Translation *translation, Cursor column)
{
    if (translation_drop_checks(translation, column))
        translation_note(translation, IGNORED_CHECK);
}

static bool translate_key(Translation *translation, Cursor key)
{
    Cursor parts;
    cursor_until(&key, "(|CHECK|FOREIGN");
    if (cursor_sees(&key, "CHECK")) {
        translation_note(translation, IGNORED_CHECK);
        return false;
    }
    if (!server_can(&translation->source, HAS_DESCENDING_INDEXES) && cursor_group(&key, &parts))
        while (cursor_until(&parts, "ASC|DESC"),
               translation_respell(translation, &parts, "ASC|DESC", ""))
            continue;
    return true;
}

const DialectRules FROM_MYSQL57 = {.column = translate_column, .key = translate_key};
