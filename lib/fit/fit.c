/* What the types of two columns settle, before any value is seen. */
#include "lib/fit/fit.h"

#include "lib/sql/lex/charset.h"

enum {
    INET4_BYTES = 4,
    INET6_BYTES = 16, /* as a UUID has */
};

bool fit_has_same_charset(const ColumnDef *a, const ColumnDef *b)
{
    return a->charset && b->charset ? g_str_equal(a->charset, b->charset)
                                    : fit_is_binary(a) == fit_is_binary(b);
}

uint64_t fit_text_bytes(const ColumnDef *column)
{
    return (UINT64_C(1) << 8 * (column->text_size ? column->text_size : LARGEST_TEXT_SIZE)) - 1;
}

static bool text_holds(const ColumnDef *wide, const ColumnDef *narrow)
{
    if (!fit_has_same_charset(wide, narrow) &&
        (fit_is_binary(narrow) || g_strcmp0(wide->charset, "utf8mb4") != 0))
        return false;
    if (wide->type == COLUMN_CHAR) /* it pads, or strips */
        return narrow->type == COLUMN_CHAR &&
               (fit_is_binary(wide) ? wide->length == narrow->length
                                    : wide->length >= narrow->length);
    if (wide->type == COLUMN_VARCHAR)
        return wide->length >=
               (narrow->type == COLUMN_TEXT ? fit_text_bytes(narrow) : narrow->length);
    if (narrow->type == COLUMN_TEXT)
        return fit_text_bytes(wide) >= fit_text_bytes(narrow);
    return fit_text_bytes(wide) >=
           (uint64_t)narrow->length * charset_max_bytes(charset_find(wide->charset));
}

/* A label that is not fully known is taken for one that is printed alike. */
static bool is_same_label(const char *wide, const char *narrow)
{
    if (!strstr(narrow, UNKNOWN_CHARACTER) || g_str_equal(wide, narrow))
        return g_str_equal(wide, narrow);
    g_autoptr(GString) printed = g_string_new(narrow);
    g_string_replace(printed, UNKNOWN_CHARACTER, "?", 0);
    return g_str_equal(wide, printed->str);
}

static bool starts_with_members(const ColumnDef *wide, const ColumnDef *narrow)
{
    for (guint i = 0; i < narrow->members->len; i++)
        if (i >= wide->members->len ||
            !is_same_label(wide->members->pdata[i], narrow->members->pdata[i]))
            return false;
    return true;
}

bool fit_holds_all(const ColumnDef *wide, const ColumnDef *narrow)
{
    if (fit_is_string(wide) && fit_is_string(narrow))
        return text_holds(wide, narrow);
    if (wide->type != narrow->type || (wide->is_unsigned && !narrow->is_unsigned))
        return false;
    switch (wide->type) {
    case COLUMN_INTEGER:
        return wide->length >= narrow->length + (narrow->is_unsigned && !wide->is_unsigned);
    case COLUMN_DECIMAL:
        return wide->scale >= narrow->scale &&
               wide->length - wide->scale >= narrow->length - narrow->scale;
    case COLUMN_BIT:
        return wide->length >= narrow->length;
    case COLUMN_ENUM:
    case COLUMN_SET:
        return starts_with_members(wide, narrow);
    default:
        return wide->length == narrow->length && wide->scale >= narrow->scale;
    }
}

size_t fit_address_bytes(ColumnType type)
{
    return type == COLUMN_INET4 ? INET4_BYTES : INET6_BYTES;
}

/* Whether its values are written as text that a user chose. */
static bool is_text(const ColumnDef *column)
{
    return column->type >= COLUMN_CHAR && column->type <= COLUMN_JSON;
}

static Fit by_value_if(bool may_fit)
{
    return may_fit ? FIT_BY_VALUE : FIT_NEVER;
}

static Fit fit_in_string(const ColumnDef *source, const ColumnDef *target)
{
    if (source->type == COLUMN_GEOMETRY || source->type == COLUMN_VECTOR)
        return by_value_if(fit_is_binary(target));
    if (source->type < COLUMN_UUID)
        return FIT_BY_VALUE;
    bool pads = target->type == COLUMN_CHAR && fit_is_binary(target) &&
                target->length != fit_address_bytes(source->type);
    return pads ? FIT_NEVER : FIT_ALWAYS;
}

static bool rounds_to_other_scale(const ColumnDef *source, const ColumnDef *target)
{
    return target->has_float_scale &&
           !(source->has_float_scale && source->float_scale == target->float_scale);
}

Fit fit_of_types(const ColumnDef *source, const ColumnDef *target)
{
    if (fit_holds_all(target, source) && !rounds_to_other_scale(source, target))
        return FIT_ALWAYS;
    bool is_exact_number = fit_is_number(source) && !fit_is_float(source);
    switch (target->type) {
    case COLUMN_INTEGER:
    case COLUMN_DECIMAL:
    case COLUMN_FLOAT:
    case COLUMN_DOUBLE:
        return by_value_if(fit_is_number(source) || is_text(source));
    case COLUMN_BIT: /* it would take the bytes of a text */
        return by_value_if(is_exact_number);
    case COLUMN_YEAR:
        return by_value_if(is_exact_number || is_text(source));
    case COLUMN_TIME:
        return by_value_if(source->type == COLUMN_TIME || is_text(source));
    case COLUMN_DATE:
    case COLUMN_DATETIME:
    case COLUMN_TIMESTAMP:
        return by_value_if((fit_is_moment(source) && source->type != COLUMN_TIME) ||
                           is_text(source));
    case COLUMN_CHAR:
    case COLUMN_VARCHAR:
    case COLUMN_TEXT:
        return fit_in_string(source, target);
    case COLUMN_ENUM:
    case COLUMN_SET:
        return by_value_if(is_text(source) || fit_is_moment(source) ||
                           (is_exact_number && source->type != COLUMN_BIT));
    case COLUMN_JSON:
        return by_value_if(is_text(source) || fit_is_number(source));
    case COLUMN_GEOMETRY:
    case COLUMN_VECTOR:
        return source->type == target->type || (fit_is_string(source) && fit_is_binary(source))
                   ? FIT_ALWAYS
                   : FIT_NEVER;
    case COLUMN_UUID:
    case COLUMN_INET4:
    case COLUMN_INET6:
        return by_value_if(fit_is_string(source));
    }
    return FIT_NEVER;
}
