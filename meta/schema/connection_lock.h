/* Named locks by which a subtask's connections are found, and ended, on the target. One thread uses
 * a connection; nothing else is shared. */
#pragma once
#include "meta/schema/meta.h"

/* Each of a subtask's writing connections holds a named lock, by which the next owner finds it:
 * unlike a stored connection ID, that cannot come to mean another client after the target restarts.
 * Each lock has a slot: one of these two, or a lane's number, from 1. On a target without
 * HAS_LOCAL_NAMED_LOCKS a row stands for the lock: see holder_row.h. */
enum {
    CONNECTION_CONTROL = 0,
    CONNECTION_STATEMENT = -1,
};
/* A transient error if another connection has it. */
bool meta_take_lock(Db *db, const char *name, GError **error);
bool connection_lock_take(const Meta *meta, Db *db, int slot, GError **error);
/* Sets *holder to the ID of the connection that holds that slot, or to 0. It needs
 * HAS_LOCAL_NAMED_LOCKS, as do meta_take_lock and meta_end_connection. */
bool connection_lock_holder(const Meta *meta, Db *db, int slot, uint64_t *holder, GError **error);
bool connection_lock_is_taken(const Meta *meta, Db *db, int slot, bool *taken, GError **error);
/* Kills the connection; with patient, only if it is idle. A connection that is gone is no error. */
bool meta_end_connection(Db *db, uint64_t id, bool patient, GError **error);
/* Ends the connection that holds that slot, if there is one, and waits until it is gone. With
 * patient, a statement that it is running may finish first. */
bool connection_lock_break(const Meta *meta, Db *db, int slot, bool patient, GError **error);
