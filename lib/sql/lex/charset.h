/* MySQL's character sets, as far as SQL text depends on them.
 * Charsets are static, so threads may share them. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

typedef struct Charset Charset;

/* By MySQL's lower-case name; NULL means UTF-8. In an unknown one only ASCII can be converted. */
const Charset *charset_find(const char *name);
/* Whether its text must be converted to be UTF-8: it is not NULL, UTF-8 or binary. */
bool charset_is_foreign(const char *name);
/* For messages. */
const char *charset_name(const Charset *charset);
/* The most bytes that one character takes. */
unsigned charset_max_bytes(const Charset *charset);
/* How many bytes at the start of text, which is not empty, must be taken together: more than one
 * where a character's later bytes may look like ASCII. */
size_t charset_step(const Charset *charset, Slice text);

/* Each appends to out, or fails with ERROR_UNSUPPORTED if a character has no counterpart. */
bool charset_decode(const Charset *charset, Slice bytes, GString *out, GError **error);
bool charset_encode(const Charset *charset, const char *utf8, GString *out, GError **error);
/* charset_decode for text that is stored. False also where MySQL's reading is not known. */
bool charset_decode_exactly(const char *name, Slice bytes, GString *out);
/* charset_decode for what becomes a C string: also false if bytes hold a NUL character. */
bool charset_decode_text(const Charset *charset, const GString *bytes, GString *out);
