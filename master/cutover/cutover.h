/* The steps of a cutover that need the servers. They only read from a source. Each adds to the
 * reply, in its arena. One thread uses a Cutover. */
#pragma once
#include "master/task/stored_task.h"
#include "proto/cutover.pb-c.h"

typedef struct {
    const StoredTask *task; /* started on all of its sources */
    Cancel *cancel;
    Arena *arena;
    Pb__CutoverResponse *reply;
    bool reads_rows;
    bool is_written; /* the sources are, so the sequences are not compared */
    Db *target;      /* raises the counters; NULL for a connection of its own */
} Cutover;

typedef struct {
    const InstanceConfig *instance;
    const SourceConfig *config;
    Db *db;
} CutoverSource;

typedef bool CutoverVisit(const Cutover *cutover, const CutoverSource *source, void *data,
                          GError **error);
/* Connects to each source in turn, and stops at the first failure. */
bool cutover_visit_sources(const Cutover *cutover, CutoverVisit *visit, void *data, GError **error);
/* A key under which names are equal if they are on that server. g_free it. */
char *cutover_name_key(const Db *db, const TableName *name);
/* For text that the server has printed. It borrows schema. */
SqlContext cutover_sql_context(const Db *db, const char *schema);

/* Leaves the change marks 0. */
bool cutover_read_activity(const Cutover *cutover, GError **error);
/* So that the target hands out no number that a source has used. It never lowers one. */
bool cutover_raise_counters(const Cutover *cutover, GError **error);
/* What there is to create, and the task's stored warnings. */
bool cutover_list_missing(const Cutover *cutover, GError **error);
/* The same, and the obstacles in all but the rows: see inspection.h. */
bool cutover_inspect(const Cutover *cutover, GError **error);
/* Only the obstacles in MariaDB's sequences. */
bool cutover_inspect_sequences(const Cutover *cutover, GError **error);
