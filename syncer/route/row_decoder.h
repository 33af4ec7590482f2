/* table-map and rows events to changes. One thread uses a decoder. Changes point to bindings that
 * it owns, so none may be in use when it is told to forget. */
#pragma once
#include "lib/base/arena.h"
#include "syncer/route/scope.h"
#include "target/write/change.h"

typedef struct RowDecoder RowDecoder;
/* scope outlives it. */
RowDecoder *row_decoder_new(const Scope *scope);
void row_decoder_free(RowDecoder *decoder);

/* Call it after DDL, when a table stops being parked, and when it is crowded. */
void row_decoder_forget(RowDecoder *decoder);
/* Whether it holds so many tables that it should forget them. */
bool row_decoder_is_crowded(const RowDecoder *decoder);

/* Table IDs mean something within one transaction only. */
void row_decoder_begin_transaction(RowDecoder *decoder);
/* Sets *included. A definition that does not fit is an error of the rows event, where an operator
 * can get past it. */
bool row_decoder_read_map(RowDecoder *decoder, const Event *event, bool *included, GError **error);
/* Whether a rows event's table is replicated. */
bool row_decoder_includes(RowDecoder *decoder, const Event *event, bool *included, GError **error);
/* Appends copies of model, filled in, to changes. Their bytes are copied into arena, or
 * with borrows stay in the event. */
bool row_decoder_read_rows(RowDecoder *decoder, const Event *event, bool borrows,
                           const Change *model, Arena *arena, GArray *changes, GError **error);
/* The table of the last rows event; NULL if there was none. */
const TableName *row_decoder_last_table(const RowDecoder *decoder);
const TableMap *row_decoder_last_map(const RowDecoder *decoder);
/* Whether that table is parked: it is included, but gives no changes. */
bool row_decoder_last_is_parked(const RowDecoder *decoder);
