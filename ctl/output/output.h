/* Replies go to stdout as JSON, and all else to stderr. */
#pragma once
#include <stdbool.h>

#include "lib/rpc/json.h"

/* NULL for NULL, so that a failed call passes through. */
json_t *reply_of_message(const void *message);
/* {result: true, msg}. */
json_t *reply_of_success(const char *text);
/* {result: false, msg}, and hint if the error has one. */
json_t *reply_of_error(const GError *error);

/* Whether no "result", at any depth, is false. */
bool reply_succeeded(json_t *reply);

/* False if stdout cannot be written. */
bool output_reply(const json_t *reply);
/* A line on stderr, in which control characters but the new line are shown as "?". */
void output_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
