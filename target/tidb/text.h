/* Values for a target that converts no text, and has no DECIMAL in JSON. Such a target stores the
 * bytes that it is sent and gives them to its clients as UTF-8, so latin1's 0xE9 must be sent as
 * 0xC3A9. Pure; callable from any thread. */
#pragma once
#include "lib/fit/fit.h"

/* Appends value, which is in charset, as the UTF-8 that MySQL makes of it. ERROR_VALUE_LOSS if that
 * is not known for a character. */
bool tidb_text_convert(const ColumnDef *column, const char *charset, Slice value, GString *out,
                       GError **error);
/* Makes sql, which was sent in context, the same statement from a client that speaks UTF-8. */
bool tidb_statement_convert(GString *sql, const SqlContext *context, GError **error);
/* sql is an expression from lib/binlog/json. ERROR_VALUE_LOSS if it has a DECIMAL that would be
 * rounded when it becomes a DOUBLE. */
bool tidb_json_check_decimals(const ColumnDef *column, Slice sql, GError **error);
