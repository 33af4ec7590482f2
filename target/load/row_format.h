/* How one source table's rows are selected so that no bit is lost, and how they are written to its
 * target, as lines for LOAD DATA or as values for INSERT. No I/O. A RowFormat borrows its
 * definitions and never changes, so threads may share it. */
#pragma once
#include "lib/config/task.h"
#include "target/row/binding.h"

typedef struct {
    const Rules *rules;
    const TableName *name;
    const TableDef *def;
    const DbServer *source;
    const TargetTable *target;
    DbFlavor target_flavor;
    OnDuplicate on_duplicate;
    bool zoned; /* the source's session is not in UTC */
} RowFormatOptions;

typedef struct {
    char *select;      /* up to FROM */
    char *load;        /* the whole statement; NULL if LOAD DATA cannot do it */
    char *insert_head; /* up to the first row */
    char *insert_tail;
    /* The rest is for digest_check.h. It is NULL unless the binding compares. */
    char *select_digests;  /* on the target, up to the end of FROM */
    char *key_columns;     /* "(`a`,`b`)"; NULL if the target's table has no identity */
    unsigned first_digest; /* the column of select at which the same digests begin */
} RowStatements;

typedef struct RowFormat RowFormat;
RowFormat *row_format_new(const RowFormatOptions *options, GError **error);
void row_format_free(RowFormat *format);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowFormat, row_format_free)
const RowStatements *row_format_statements(const RowFormat *format);
const RowFormatOptions *row_format_options(const RowFormat *format);
const Binding *row_format_binding(const RowFormat *format);
/* The same for another definition of its target table. */
RowFormat *row_format_retarget(const RowFormat *format, const TargetTable *target, GError **error);

/* Below, row is a result row of the select, as db_stream_next gives it. */

/* The most warnings that one row may raise with no harm: on generated columns, and in an INSERT on
 * the names of old character sets. */
unsigned row_format_remarks(const RowFormat *format);
/* How many of its values are ENUM's error value, which only a lenient INSERT stores. */
unsigned row_format_enum_errors(const RowFormat *format, const Slice *row);
/* Whether a line can hold the row exactly, given that it has no ENUM error value. */
bool row_format_fits_line(const RowFormat *format, const Slice *row);
bool row_format_append_line(const RowFormat *format, const Slice *row, GString *data,
                            GError **error);
bool row_format_append_values(const RowFormat *format, const Slice *row, GString *sql,
                              GError **error);
/* (1,'a'), for key_columns. */
bool row_format_append_key(const RowFormat *format, const Slice *row, GString *sql, GError **error);
/* Whether it has a JSON document in which the source could not tell the types of the members. */
bool row_format_loses_json_types(const RowFormat *format, const Slice *row);
