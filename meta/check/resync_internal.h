/* The SQL that resync.c and resync_claim.c share. */
#pragma once
#include "meta/schema/meta.h"

/* Assignments after which the next pass over the table starts at its first row. */
#define RESYNC_NEW_PASS "position=NULL, misfits=0, moved_keys=0, done_rows=0"
/* And after which no owner's claim holds. */
#define RESYNC_ANEW RESYNC_NEW_PASS ", owner='', clean_passes=0, error=NULL, hint=NULL, stuck=FALSE"

/* A condition that selects one record. */
char *resync_format_key(const Meta *meta, const TableName *target);
/* resync_list_read in two steps, for a caller with other statements to send. */
char *resync_list_format_query(const Meta *meta, const char *owner);
GPtrArray *resync_list_from_rows(DbResult *rows, GError **error);
