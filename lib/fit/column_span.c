#include "lib/fit/column_span.h"

enum {
    LARGEST_INTEGER_BYTES = 8,
    MAX_DECIMAL_DIGITS = 65,
};

/* A definition from a statement may lack the collation that one from a server shows. */
static bool may_be_default(const char *collation)
{
    static const char *const ENDINGS[] = {"_general_ci", "_0900_ai_ci", "_uca1400_ai_ci",
                                          "_swedish_ci", "_chinese_ci", "_japanese_ci",
                                          "_korean_ci"};
    for (size_t i = 0; collation && i < G_N_ELEMENTS(ENDINGS); i++)
        if (g_str_has_suffix(collation, ENDINGS[i]))
            return true;
    return !collation;
}

bool span_has_same_collation(const ColumnDef *a, const ColumnDef *b)
{
    return a->collation && b->collation
               ? g_str_equal(a->collation, b->collation)
               : may_be_default(a->collation) && may_be_default(b->collation);
}

bool span_is_optional(const ColumnDef *column)
{
    return column->nullable || column->default_value || column->auto_increment;
}

bool span_holds(const ColumnDef *wide, const ColumnDef *narrow)
{
    return fit_holds_all(wide, narrow) && (wide->nullable || !narrow->nullable) &&
           (span_is_optional(wide) || !span_is_optional(narrow));
}

/* A strict server refuses a value that is too large, but rounds fractions and strips spaces. */
bool span_keeps_values(const ColumnDef *before, const ColumnDef *after)
{
    if (!fit_has_same_charset(before, after) || !span_has_same_collation(before, after))
        return false;
    bool strips = after->type == COLUMN_CHAR && before->type != COLUMN_CHAR;
    return fit_holds_all(after, before) ||
           (fit_holds_all(before, after) && after->scale == before->scale && !strips);
}

static void take_type(ColumnDef *column, const ColumnDef *other)
{
    column->type = other->type;
    column->length = other->length;
    column->scale = other->scale;
    column->text_size = other->text_size;
    column->is_unsigned = other->is_unsigned;
    g_clear_pointer(&column->members, g_ptr_array_unref);
    column->members = other->members ? g_ptr_array_ref(other->members) : NULL;
}

/* For two types of which neither holds the other. */
static void grow_type(ColumnDef *column, const ColumnDef *other)
{
    if (column->type == COLUMN_INTEGER && other->type == COLUMN_INTEGER) {
        uint32_t bytes = (column->is_unsigned ? column : other)->length + 1;
        column->length = bytes > sizeof(int32_t) ? LARGEST_INTEGER_BYTES : bytes;
        column->is_unsigned = false;
    } else if (column->type == COLUMN_DECIMAL && other->type == COLUMN_DECIMAL) {
        uint32_t whole = MAX(column->length - column->scale, other->length - other->scale);
        column->scale = MAX(column->scale, other->scale);
        column->length = MIN(whole + column->scale, MAX_DECIMAL_DIGITS);
        column->is_unsigned &= other->is_unsigned;
    } else if (fit_is_string(column) && fit_is_string(other)) {
        bool sized = column->type != COLUMN_TEXT && other->type != COLUMN_TEXT;
        column->type = sized ? COLUMN_VARCHAR : COLUMN_TEXT;
        column->length = sized ? MAX(column->length, other->length) : 0;
        column->text_size = sized ? 0 : LARGEST_TEXT_SIZE;
    }
}

bool span_widen(ColumnDef *column, const ColumnDef *other)
{
    g_autoptr(ColumnDef) was = column_def_copy(column);
    if (!fit_holds_all(column, other)) {
        if (fit_holds_all(other, column))
            take_type(column, other);
        else
            grow_type(column, other);
    }
    column->nullable |= other->nullable;
    if (!span_is_optional(column) && span_is_optional(other)) {
        column->default_value = g_strdup(other->default_value);
        column->auto_increment = other->auto_increment;
    }
    return span_holds(column, was) && span_holds(column, other);
}
