/* What the texts in a file mean. Pure. Private to lib/config. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each returns false if the text is not of its kind. */
bool scalar_read_bool(const char *text, int64_t *value);
/* Not negative; decimal or 0x. A leading zero is refused, because DM reads it as octal. */
bool scalar_read_number(const char *text, int64_t *value);
/* Go's form, rounded up to milliseconds. */
bool scalar_read_duration(const char *text, int64_t *milliseconds);

/* Finds, among the words offered, the one that a typo stands for. Start with the typo alone. */
typedef struct {
    const char *typo;
    const char *word; /* NULL while none is near enough */
    size_t distance;
} Nearest;
void nearest_offer(Nearest *nearest, const char *word);
/* `; did you mean "WORD"?`, or "". */
char *nearest_suggestion(const Nearest *nearest);
