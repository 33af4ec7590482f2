/* tests/sim/server/value.h: SQL values. There are whole numbers, and bytes with no collation. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    VALUE_NULL,
    VALUE_NUMBER,
    VALUE_TEXT,
} ValueKind;

typedef struct {
    ValueKind kind;
    uint32_t size; /* of text */
    union {
        int64_t number;
        const char *text; /* lasts until the run ends, and has a zero after it */
    };
} Value;

#define SQL_NULL ((Value){0})

Value value_of_number(int64_t number);
Value value_of_text(const char *text);
int64_t value_number(Value value);
/* A number becomes its digits. NULL stays. */
Value value_as_text(Value value);
bool value_is_true(Value value);
/* NULL comes first, and equals itself. */
int value_compare(Value a, Value b);
bool values_equal(const Value *a, const Value *b, unsigned count);
bool value_is_like(Value value, Value pattern);
