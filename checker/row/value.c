#include "checker/row/value.h"

#include <float.h>
#include <stdlib.h>

#include "lib/fit/number_text.h"

enum {
    DATE_BYTES = sizeof "2030-01-05" - 1,
    MAX_SET_LABELS = 65,
};

static Slice format_number(const NumberText *number, bool signed_zero, Arena *arena)
{
    long first, end, point = (long)number->whole.size + number->exponent;
    number_text_find_significant(number, &first, &end);
    if (first == end)
        return slice_of_string(number->negative && signed_zero ? "-0" : "0");
    first = MIN(first, point - 1);
    end = MAX(end, point);
    uint8_t *text = arena_alloc(arena, (size_t)(end - first) + 2);
    size_t size = 0;
    if (number->negative)
        text[size++] = '-';
    for (long place = first; place < end; place++) {
        if (place == point)
            text[size++] = '.';
        text[size++] = number_text_digit(number, place);
    }
    return slice_of(text, size);
}

Slice value_plain_number(Slice text, bool signed_zero, Arena *arena)
{
    NumberText number;
    if (!number_text_read(text, &number))
        return (Slice){0};
    bool is_plain = number.whole.size == text.size && text.data[0] != '0';
    return is_plain ? text : format_number(&number, signed_zero, arena);
}

bool value_is_number(Slice value)
{
    NumberText number;
    return number_text_read(value, &number) && !memchr(value.data, 'e', value.size) &&
           !memchr(value.data, 'E', value.size);
}

double value_as_double(Slice number)
{
    return number_text_to_double(number);
}

Slice value_of_double(double number, Arena *arena)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    number_text_of_double(text, number);
    NumberText read;
    return number_text_read(slice_of_string(text), &read)
               ? format_number(&read, true, arena)
               : arena_copy(arena, slice_of_string(text));
}

size_t value_fraction_digits(Slice value)
{
    const uint8_t *point = value.size ? memchr(value.data, '.', value.size) : NULL;
    return point ? (size_t)(value.data + value.size - point) - 1 : 0;
}

/* A FLOAT's 0.1 is a DECIMAL's 0.10, if that reads back as the same FLOAT. */
static Slice round_float(Slice plain, unsigned scale, Arena *arena)
{
    if (value_fraction_digits(plain) <= scale)
        return plain;
    double number = value_as_double(plain);
    g_autofree char *text = number_text_round(number, scale);
    if ((float)g_ascii_strtod(text, NULL) != (float)number)
        return plain;
    return arena_copy(arena, value_plain_number(slice_of_string(text), false, arena));
}

static Slice number_from_wire(const CheckColumn *column, const ColumnDef *def, Slice wire,
                              Arena *arena)
{
    if (def && def->charset && value_has_leading_zero(wire))
        return wire; /* a code, which the number does not bring back */
    Slice plain = value_plain_number(wire, column->signed_zero, arena);
    if (!plain.data || !def || !fit_is_float(def))
        return plain.data ? plain : wire;
    /* Short text is the only one of its length for its DOUBLE; longer has several spellings. */
    if (plain.size > DBL_DIG)
        plain = value_of_double(value_as_double(plain), arena);
    return def->type == COLUMN_FLOAT && column->exact_scale > 0
               ? round_float(plain, column->exact_scale, arena)
               : plain;
}

bool value_is_moment(Slice value)
{
    for (size_t i = 0; i < value.size; i++)
        if (!g_ascii_isdigit(value.data[i]) && !(value.data[i] && strchr("-:. ", value.data[i])))
            return false;
    return value.size >= sizeof "00:00:00" - 1;
}

GDateTime *value_as_date_time(Slice value)
{
    if (!value_is_moment(value))
        return NULL;
    g_autofree char *text = g_strdup_printf("%.*s%sZ", (int)value.size, (const char *)value.data,
                                            value.size == DATE_BYTES ? " 00:00:00" : "");
    return g_date_time_new_from_iso8601(text, NULL);
}

static Slice moment_from_wire(ValueForm form, Slice wire, Arena *arena)
{
    static const char MIDNIGHT[] = " 00:00:00";
    if (form == FORM_DATETIME && wire.size == DATE_BYTES) {
        uint8_t *text = arena_alloc(arena, DATE_BYTES + sizeof MIDNIGHT);
        memcpy(mempcpy(text, wire.data, DATE_BYTES), MIDNIGHT, sizeof MIDNIGHT);
        return slice_of(text, DATE_BYTES + sizeof MIDNIGHT - 1);
    }
    if (value_fraction_digits(wire) == 0)
        return wire;
    while (wire.data[wire.size - 1] == '0')
        wire.size--;
    wire.size -= wire.data[wire.size - 1] == '.';
    return wire;
}

Slice value_next_label(Slice *labels)
{
    const uint8_t *comma = memchr(labels->data, ',', labels->size);
    Slice label = slice_of(labels->data, comma ? (size_t)(comma - labels->data) : labels->size);
    size_t taken = label.size + (comma != NULL);
    *labels = slice_of(labels->data + taken, labels->size - taken);
    return label;
}

static int compare_labels(const void *a, const void *b)
{
    const Slice *first = a, *second = b;
    int order = memcmp(first->data, second->data, MIN(first->size, second->size));
    return order ? order : (first->size > second->size) - (first->size < second->size);
}

static Slice set_from_wire(Slice wire, Arena *arena)
{
    Slice labels[MAX_SET_LABELS];
    size_t count = 0;
    for (Slice rest = wire; rest.size > 0;) {
        if (count == MAX_SET_LABELS)
            return wire;
        labels[count] = value_next_label(&rest);
        count += labels[count].size > 0;
    }
    qsort(labels, count, sizeof *labels, compare_labels);
    uint8_t *text = arena_alloc(arena, wire.size), *end = text;
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            *end++ = ',';
        end = mempcpy(end, labels[i].data, labels[i].size);
    }
    return slice_of(text, (size_t)(end - text));
}

Slice value_from_wire(const CheckColumn *column, const ColumnDef *def, Slice wire, Arena *arena)
{
    switch (column->form) {
    case FORM_NUMBER:
        return number_from_wire(column, def, wire, arena);
    case FORM_DATETIME:
    case FORM_TIME:
        return moment_from_wire(column->form, wire, arena);
    case FORM_SET:
        return set_from_wire(wire, arena);
    case FORM_BYTES:
    case FORM_DATE:
    case FORM_ENUM:
    case FORM_JSON:
        break;
    }
    return wire;
}
