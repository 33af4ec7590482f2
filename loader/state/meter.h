/* How far a copy has got. Callable from any thread; times are in milliseconds. */
#pragma once
#include "lib/binlog/position.h"

/* The totals are the source's estimates until a table is finished. */
typedef struct {
    bool finished;
    BinlogPoint snapshot; /* zeroed before there is one, or if the source has no binlog */
    uint64_t finished_tables;
    uint64_t total_tables;
    uint64_t finished_rows;
    uint64_t total_rows;
    uint64_t finished_bytes; /* of the tables' size on the source */
    uint64_t total_bytes;
    uint64_t rows_per_second;
    uint64_t bytes_per_second;
    int64_t seconds_left;      /* -1 if there is no rate yet */
    uint64_t objects_left_out; /* triggers, routines, events, accounts and refused views */
    GPtrArray *warnings;       /* strings */
} LoaderStatus;

void loader_status_clear(LoaderStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LoaderStatus, loader_status_clear)

typedef struct Meter Meter;
/* label starts its log lines. */
Meter *meter_new(const char *label);
void meter_free(Meter *meter);

/* Forgets the last attempt's warnings and counts of objects. */
void meter_begin_attempt(Meter *meter);
/* Forgets the last attempt's tables. Rates count from now. */
void meter_begin_rows(Meter *meter, const BinlogPoint *snapshot, int64_t now);
/* rows and bytes are estimates; copied rows are there already. Returns the table's number. */
unsigned meter_add_table(Meter *meter, uint64_t rows, uint64_t bytes, uint64_t copied, bool done);
void meter_count_rows(Meter *meter, unsigned table, uint64_t rows);
void meter_finish_table(Meter *meter, unsigned table);
void meter_finish(Meter *meter, int64_t now);
/* Undoes meter_finish. */
void meter_reopen(Meter *meter);

/* What the target records of the copy: its counts of tables and rows, its total bytes and its
 * snapshot. That is shown in place of the tables, until an attempt begins with its rows. */
void meter_set_stored(Meter *meter, const LoaderStatus *stored);
/* Shows the copy as finished because the target records that, with no attempt made. */
void meter_recall_finish(Meter *meter);
/* Undoes meter_recall_finish. Call it before a run decides whether there is a copy to make. */
void meter_forget_recalled_finish(Meter *meter);

/* Logs a warning about so many objects that are left out, which may be none, and keeps it. */
void meter_warn(Meter *meter, uint64_t left_out, const char *format, ...) G_GNUC_PRINTF(3, 4);
void meter_log(const Meter *meter, const char *format, ...) G_GNUC_PRINTF(2, 3);

LoaderStatus meter_read(Meter *meter, int64_t now);
bool meter_wait_finished(Meter *meter, int64_t timeout);
