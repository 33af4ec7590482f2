/* Opens a snapshot's read views, and finds the point in the binlog that they show.
 *
 * That takes no lock. Each reader opens a view, and loader/source/commit_window.h tells where the
 * view lies. Readers whose views differ from most are closed. Only tables whose changes keep hiding
 * the place are locked for a moment, and tables outside InnoDB until they are read. */
#pragma once
#include "loader/source/snapshot.h"

/* A connection to the server of the snapshot's control connection, in UTC. */
Db *views_connect(const Snapshot *snapshot, const SnapshotRequest *request, GError **error);
/* Fills the snapshot's point, and locks its kept tables. expected lists the tables, with their
 * foreign keys. floor is a recent end of the binlog with its GTIDs, or zeroed if there is no
 * binlog; one reader is left then. */
bool views_open(Snapshot *snapshot, const SnapshotRequest *request, const Inventory *expected,
                BinlogPoint *floor, GError **error);
