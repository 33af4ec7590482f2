#include "target/ddl/own_column.h"

#include "lib/fit/column_span.h"
#include "lib/sql/lex/charset.h"

enum {
    MAX_VARCHAR_BYTES = 65532,
    MEDIUM_TEXT_SIZE = 3,
    SCALAR_CHARACTERS = 26, /* the most that a time or a DOUBLE is printed with */
};

bool own_column_same_type(const ColumnDef *a, const ColumnDef *b)
{
    g_autofree char *first = column_def_format_type(&(ColumnDef){
        .type = a->type, .length = a->length, .scale = a->scale, .members = a->members});
    g_autofree char *second = column_def_format_type(&(ColumnDef){
        .type = b->type, .length = b->length, .scale = b->scale, .members = b->members});
    return g_str_equal(first, second) && a->is_unsigned == b->is_unsigned &&
           (!a->text_size || !b->text_size || a->text_size == b->text_size) &&
           a->has_float_scale == b->has_float_scale && a->float_scale == b->float_scale;
}

/* A server prints '?' for a character of a label that it cannot show. */
static bool has_doubtful_label(const ColumnDef *column)
{
    FOR_EACH (const char, label, column->members)
        if (strchr(label, '?'))
            return true;
    return false;
}

bool own_column_has_type(const ColumnDef *source, const ColumnDef *target)
{
    ColumnDef alike = *target;
    alike.charset = source->charset;
    bool is_smaller = fit_holds_all(source, &alike) && !source->has_float_scale;
    return !own_column_same_type(source, target) && !is_smaller && !has_doubtful_label(target) &&
           target->type != COLUMN_GEOMETRY;
}

void own_column_take_type(ColumnDef *column, const ColumnDef *model)
{
    column->type = model->type;
    column->length = model->length;
    column->scale = model->scale;
    column->text_size = model->text_size;
    column->float_scale = model->float_scale;
    column->has_float_scale = model->has_float_scale;
    column->display_width = model->display_width;
    column->zerofill = model->zerofill;
    column->is_unsigned = model->is_unsigned;
    g_clear_pointer(&column->members, g_ptr_array_unref);
    column->members = model->members ? g_ptr_array_ref(model->members) : NULL;
}

static void set_encoding(ColumnDef *column, const char *charset, const char *collation)
{
    g_free(column->charset);
    g_free(column->collation);
    column->charset = g_strdup(charset);
    column->collation = g_strdup(collation);
}

static bool has_characters_of(const char *wide, const char *narrow)
{
    return g_str_equal(wide, narrow) || g_str_equal(wide, "utf8mb4") ||
           g_str_equal(narrow, "ascii") ||
           (g_str_equal(wide, "utf8mb3") && g_str_equal(narrow, "latin1"));
}

bool own_column_compares_bytes(const ColumnDef *column)
{
    return column->collation && g_str_has_suffix(column->collation, "_bin");
}

bool own_column_narrows_encoding(const ColumnDef *target, const ColumnDef *altered)
{
    return target->charset && altered->charset &&
           (!has_characters_of(altered->charset, target->charset) ||
            (own_column_compares_bytes(target) && !own_column_compares_bytes(altered)));
}

void own_column_join_encoding(ColumnDef *column, const ColumnDef *old, const ColumnDef *target)
{
    bool changes = column->charset && g_strcmp0(column->charset, old->charset) != 0;
    if (changes && (fit_is_binary(column) || fit_is_binary(target)))
        return;
    if (!changes || has_characters_of(target->charset, column->charset)) {
        set_encoding(column, target->charset, target->collation);
        return;
    }
    const char *ending = target->collation ? strchr(target->collation, '_') : NULL;
    if (ending && (g_str_equal(ending, "_bin") || g_str_equal(ending, "_unicode_ci"))) {
        g_autofree char *collation = g_strconcat("utf8mb4", ending, NULL);
        set_encoding(column, "utf8mb4", collation);
    } else if (!has_characters_of(column->charset, target->charset)) {
        set_encoding(column, "utf8mb4", NULL);
    }
}

static unsigned integer_digits(const ColumnDef *column)
{
    static const unsigned DIGITS[] = {[1] = 3, [2] = 5, [3] = 8, [4] = 10, [8] = 19};
    return DIGITS[column->length] + (column->length == sizeof(int64_t) && column->is_unsigned);
}

static uint32_t printed_length(const ColumnDef *column)
{
    uint32_t longest = 0, all = 0;
    FOR_EACH (const char, label, column->members) {
        longest = MAX(longest, (uint32_t)g_utf8_strlen(label, -1));
        all += (uint32_t)g_utf8_strlen(label, -1) + (all > 0);
    }
    return column->type == COLUMN_ENUM      ? longest
           : column->type == COLUMN_SET     ? all
           : column->type == COLUMN_INTEGER ? integer_digits(column) + !column->is_unsigned
           : column->type == COLUMN_DECIMAL ? column->length + strlen("-0.")
                                            : SCALAR_CHARACTERS;
}

/* Makes column one of another kind of type that holds its values, if there is one. */
static void recast(ColumnDef *column, const ColumnDef *kind, bool to_text)
{
    ColumnDef result = {.type = kind->type, .is_unsigned = column->is_unsigned};
    if (column->type == COLUMN_INTEGER && kind->type == COLUMN_DECIMAL)
        result.length = integer_digits(column);
    else if (kind->type == COLUMN_DATETIME &&
             (column->type == COLUMN_DATE || column->type == COLUMN_TIMESTAMP))
        result.scale = column->scale;
    else if (to_text && fit_is_string(kind) && !fit_is_string(column) && column->type < COLUMN_JSON)
        result = (ColumnDef){.type = COLUMN_VARCHAR, .length = printed_length(column)};
    else if (!fit_is_float(column) || kind->type != COLUMN_DOUBLE)
        return;
    own_column_take_type(column, &result);
}

static gboolean is_same_label(gconstpointer a, gconstpointer b)
{
    return name_equal(a, b);
}

/* The source's labels, and then those that only the target has. */
static void join_members(ColumnDef *wide, const ColumnDef *other)
{
    GPtrArray *members = strings_new();
    FOR_EACH (const char, label, other->members)
        g_ptr_array_add(members, g_strdup(label));
    FOR_EACH (const char, label, wide->members)
        if (!g_ptr_array_find_with_equal_func(members, label, is_same_label, NULL))
            g_ptr_array_add(members, g_strdup(label));
    g_ptr_array_unref(wide->members);
    wide->members = members;
}

/* Changes wide to hold other too, or returns false. Both are copies with one character set. */
static bool widen(ColumnDef *wide, ColumnDef *other, const ColumnDef *old)
{
    /* A source that turns text into numbers or dates is followed. */
    recast(other, wide, !fit_is_string(old));
    recast(wide, other, true);
    if (wide->type == COLUMN_JSON)
        return other->type == COLUMN_JSON || (fit_is_string(other) && fit_is_string(old));
    if (wide->members && wide->type == other->type && !fit_holds_all(wide, other)) {
        join_members(wide, other);
        return true;
    }
    wide->has_float_scale = false;
    g_autoptr(ColumnDef) was = column_def_copy(wide);
    if (span_widen(wide, other))
        return true;
    if (was->type != COLUMN_INTEGER || other->type != COLUMN_INTEGER)
        return false;
    /* No integer holds both BIGINT and BIGINT UNSIGNED. */
    own_column_take_type(wide, was);
    recast(wide, &(ColumnDef){.type = COLUMN_DECIMAL}, false);
    recast(other, wide, false);
    return span_widen(wide, other);
}

/* Whether a column of that type may have the attributes of altered. */
static bool suits_attributes(const ColumnDef *type, const ColumnDef *altered)
{
    bool has_clock =
        altered->on_update_now ||
        (altered->default_value && g_str_has_prefix(altered->default_value, "CURRENT_TIME"));
    return (!altered->auto_increment || type->type == COLUMN_INTEGER ||
            type->type == altered->type) &&
           (!has_clock || type->type == altered->type || type->type == COLUMN_DATETIME ||
            type->type == COLUMN_TIMESTAMP);
}

static unsigned character_bytes(const ColumnDef *column)
{
    return column->charset ? charset_max_bytes(charset_find(column->charset)) : 1;
}

void own_column_join_type(ColumnDef *column, const ColumnDef *old, const ColumnDef *altered,
                          const ColumnDef *target, bool own)
{
    bool changes = !own_column_same_type(old, altered);
    /* The sizes of TEXT and VARBINARY are in bytes. */
    bool takes_more =
        altered->charset && character_bytes(column) > character_bytes(altered) &&
        !(g_str_has_prefix(column->charset, "utf8") &&
          (g_str_equal(altered->charset, "utf8mb3") || g_str_equal(altered->charset, "ascii")));
    if (changes && takes_more && altered->type == COLUMN_TEXT && altered->text_size > 0 &&
        altered->text_size < LARGEST_TEXT_SIZE)
        column->text_size++;
    if (changes && altered->type < COLUMN_TEXT && fit_is_string(altered) && fit_is_text(altered) &&
        fit_is_binary(column)) {
        column->type = COLUMN_VARCHAR;
        column->length *= character_bytes(altered);
    }
    g_autoptr(ColumnDef) wide = column_def_copy(target), other = column_def_copy(column);
    set_encoding(wide, column->charset, NULL);
    if (own && (!changes || widen(wide, other, old)) && suits_attributes(wide, altered))
        own_column_take_type(column, wide);
    if (column->type == COLUMN_VARCHAR &&
        (uint64_t)column->length * character_bytes(column) > MAX_VARCHAR_BYTES &&
        !own_column_same_type(column, target))
        own_column_take_type(column,
                             &(ColumnDef){.type = COLUMN_TEXT, .text_size = MEDIUM_TEXT_SIZE});
}

/* Even a strict session cuts the trailing spaces of a string that it shortens. What a lenient one
 * does to numbers is for lib/sql/effect/fill.h to judge. */
bool own_column_may_drift(const ColumnDef *old, const ColumnDef *altered, const ColumnDef *target)
{
    if (own_column_same_type(old, altered))
        return false;
    ColumnDef alike = *altered;
    alike.charset = old->charset;
    if (old->type == altered->type && old->type <= COLUMN_DECIMAL)
        return fit_is_string(target) ? altered->scale != old->scale : altered->scale < old->scale;
    return !fit_holds_all(&alike, old) ||
           (fit_is_string(target) && !fit_is_string(old) && !old->members);
}
