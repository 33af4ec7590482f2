/* A protobuf-c message as the JSON that DM prints, which scripts match by line. Every field is
 * present, in order of number and spelled as declared; of a oneof only the set member is. Enums go
 * by name, 64-bit numbers in quotes, bytes in base64, and an absent message or empty bytes as null.
 */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

json_t *message_to_json(const void *message);
/* A JSON string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *json_text(const char *text);

static inline json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)count);
}

/* Indented by four, with an empty list as "[", a new line and "]". No final newline. g_free it. */
char *json_format_dm(const json_t *value);
