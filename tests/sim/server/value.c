#include "tests/sim/server/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tests/sim/runtime/pool.h"

enum {
    NUMBER_BYTES = 24
};

Value value_of_number(int64_t number)
{
    return (Value){VALUE_NUMBER, .number = number};
}

Value value_of_text(const char *text)
{
    return (Value){VALUE_TEXT, (uint32_t)strlen(text), .text = text};
}

int64_t value_number(Value value)
{
    return value.kind == VALUE_TEXT ? g_ascii_strtoll(value.text, NULL, 10) : value.number;
}

Value value_as_text(Value value)
{
    if (value.kind != VALUE_NUMBER)
        return value;
    char *digits = pool_alloc(NUMBER_BYTES);
    snprintf(digits, NUMBER_BYTES, "%" PRId64, value.number);
    return value_of_text(digits);
}

bool value_is_true(Value value)
{
    return value_number(value) != 0;
}

int value_compare(Value a, Value b)
{
    if (a.kind == VALUE_NULL || b.kind == VALUE_NULL)
        return (a.kind != VALUE_NULL) - (b.kind != VALUE_NULL);
    if (a.kind == VALUE_NUMBER || b.kind == VALUE_NUMBER)
        return (value_number(a) > value_number(b)) - (value_number(a) < value_number(b));
    int order = memcmp(a.text, b.text, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool values_equal(const Value *a, const Value *b, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (value_compare(a[i], b[i]) != 0)
            return false;
    return true;
}

static bool matches(const char *text, const char *pattern)
{
    if (*pattern == '%')
        return matches(text, pattern + 1) || (*text && matches(text + 1, pattern));
    if (!*pattern || !*text)
        return *pattern == *text;
    bool is_any = *pattern == '_';
    pattern += *pattern == '\\';
    return (is_any || *pattern == *text) && matches(text + 1, pattern + 1);
}

bool value_is_like(Value value, Value pattern)
{
    return matches(value_as_text(value).text, pattern.text);
}
