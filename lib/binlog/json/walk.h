/* Reads MySQL's binary JSON as a run of tokens. Private to lib/binlog. Members are found by offset,
 * so a damaged document could share one part among many members. The walk fails once it has read
 * more bytes than the document has, which keeps it linear. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

typedef enum {
    JSON_TOKEN_OBJECT,
    JSON_TOKEN_OBJECT_END,
    JSON_TOKEN_ARRAY,
    JSON_TOKEN_ARRAY_END,
    JSON_TOKEN_COMMA,
    JSON_TOKEN_KEY,
    JSON_TOKEN_STRING,
    JSON_TOKEN_LITERAL, /* null, true or false, as text */
    JSON_TOKEN_SIGNED,  /* as text, like the next */
    JSON_TOKEN_UNSIGNED,
    JSON_TOKEN_DOUBLE,   /* as the server prints it */
    JSON_TOKEN_DECIMAL,  /* as text */
    JSON_TOKEN_TEMPORAL, /* as text */
    JSON_TOKEN_OPAQUE,   /* the bytes of a value of any other SQL type */
} JsonTokenKind;

typedef struct {
    JsonTokenKind kind;
    uint8_t sql_type; /* a WireType, for the last two kinds */
    Slice value;      /* lives only as long as the visit, unless it is a key from json_walk */
} JsonToken;

/* A visitor that returns false ends the walk, which then returns false too. */
typedef bool JsonVisitor(void *context, const JsonToken *token, GError **error);
bool json_walk(Slice document, JsonVisitor *visit, void *context, GError **error);

/* From json.c, for tokens of any origin. */
bool json_parses_as_unsigned(Slice integer);
bool json_survives_as_text(const JsonToken *token);
/* Visitors that append to the GString that is their context: the server's text, and SQL. */
JsonVisitor json_print_token;
JsonVisitor json_build_token;

/* As json_append_sql, from the document's text. False, with sql as it was, if that will not do. */
bool json_append_patched(GString *sql, Slice document);
