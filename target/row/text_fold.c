#include "target/row/text_fold.h"

/* What follows the name of the character set. */
static const char *const GENERAL_COLLATIONS[] = {"bin",
                                                 "nopad_bin",
                                                 "general_ci",
                                                 "general_nopad_ci",
                                                 "unicode_ci",
                                                 "unicode_nopad_ci",
                                                 "unicode_520_ci",
                                                 "unicode_520_nopad_ci",
                                                 "0900_ai_ci",
                                                 "0900_as_ci",
                                                 "0900_as_cs",
                                                 "0900_bin",
                                                 "uca1400_ai_ci",
                                                 "uca1400_nopad_ai_ci",
                                                 "uca1400_as_ci",
                                                 "uca1400_nopad_as_ci",
                                                 "uca1400_as_cs",
                                                 "uca1400_nopad_as_cs",
                                                 NULL};

/* Greek, Cyrillic, kana, Han and Hangul letters, which equal no Latin letter and no digit. */
static const gunichar OTHER_SCRIPTS[][2] = {{0x0391, 0x03c9}, {0x0400, 0x045f}, {0x3041, 0x3096},
                                            {0x30a1, 0x30fa}, {0x4e00, 0x9fa5}, {0xac00, 0xd7a3}};

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

static TextFold fold_of_charset(const char *charset)
{
    if (g_strcmp0(charset, "utf8mb4") == 0 || g_strcmp0(charset, "utf8mb3") == 0)
        return FOLD_UNICODE;
    return g_strcmp0(charset, "latin1") == 0 || g_strcmp0(charset, "ascii") == 0 ? FOLD_ASCII
                                                                                 : FOLD_NONE;
}

static bool is_general(const char *collation)
{
    const char *rest = collation ? strchr(collation, '_') : NULL;
    return !collation || g_str_equal(collation, "latin1_swedish_ci") ||
           (rest && g_strv_contains(GENERAL_COLLATIONS, rest + 1));
}

TextFold text_fold_of(const BoundColumn *column)
{
    const ColumnDef *target = column->target;
    if ((column->encoding->type != CELL_CHAR && column->encoding->type != CELL_VARCHAR) ||
        (target->type != COLUMN_CHAR && target->type != COLUMN_VARCHAR) ||
        column->encoding->compressed || target->generated || !is_general(target->collation))
        return FOLD_NONE;
    const char *charset =
        g_strcmp0(column->charset, "binary") == 0 ? target->charset : column->charset;
    return MIN(fold_of_charset(charset), fold_of_charset(target->charset));
}

/* Sets *letter to what the character counts as, or to 0 if it is left out. */
static bool fold_character(gunichar character, uint8_t *letter)
{
    *letter = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(OTHER_SCRIPTS); i++)
        if (character >= OTHER_SCRIPTS[i][0] && character <= OTHER_SCRIPTS[i][1])
            return true;
    gunichar parts[G_UNICHAR_MAX_DECOMPOSITION_LENGTH];
    g_unichar_fully_decompose(character, false, parts, G_N_ELEMENTS(parts));
    *letter = (uint8_t)parts[0];
    return character < 0x1f00 && parts[0] < 0x80 && g_ascii_isalpha(*letter);
}

bool text_fold_hash(TextFold fold, Slice text, uint64_t *hash)
{
    *hash = FNV_BASIS;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t letter = text.data[i];
        if (letter >= 0x80) {
            gunichar character =
                g_utf8_get_char_validated((const char *)text.data + i, (gssize)(text.size - i));
            if (fold != FOLD_UNICODE || !g_unichar_validate(character) ||
                !fold_character(character, &letter))
                return false;
            i += (size_t)g_unichar_to_utf8(character, NULL) - 1;
        }
        if (g_ascii_isalnum(letter))
            *hash = (*hash ^ (letter | 0x20U)) * FNV_PRIME;
    }
    return fold != FOLD_NONE;
}
