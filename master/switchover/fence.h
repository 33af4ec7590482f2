/* Closing a server to the applications, and opening it. The caller's thread uses the connection.
 *
 * read_only stops all but privileged accounts. super_read_only, which MariaDB lacks, stops those
 * too, and so cannot stay while a reverse task writes to the server. */
#pragma once
#include "lib/config/task.h"

#define FENCE_SQL "SET GLOBAL read_only = ON"
#define SEAL_SQL "SET GLOBAL super_read_only = ON"
#define UNSEAL_SQL "SET GLOBAL super_read_only = OFF"
#define OPEN_SQL "SET GLOBAL read_only = OFF"

typedef struct {
    bool is_read_only;
    bool has_seal; /* it knows super_read_only */
    bool is_sealed;
} ReadOnlyState;

bool fence_read_state(Db *db, ReadOnlyState *state, GError **error);
/* The statement that takes a server back to that state; NULL if a fence changes nothing. */
const char *fence_undo_sql(const ReadOnlyState *before);

/* Each of these four fails with the cause and the remedy. */
/* Whether the account may set read_only, and write in spite of it. */
bool fence_check_privileges(Db *db, GError **error);
/* Whether it sees other accounts' transactions and statements. */
bool fence_check_sight(Db *db, GError **error);
/* Whether a fence on this server stops the writes: it is no replica, and in no cluster. */
bool fence_check_primary(Db *db, const GPtrArray *ignored_channels, GError **error);
/* Whether read_only stops no database that the task leaves out. Sets *left_out to how many tables
 * of the task's own databases it leaves out. */
bool fence_check_scope(Db *db, const TaskConfig *task, const InstanceConfig *instance,
                       unsigned *left_out, GError **error);

/* Waits until every transaction that has changed rows by now has ended. With kills, which is for a
 * read-only server, it ends their connections; without, it first waits for the statements that
 * write. Only cancel limits the wait. *holder, to g_free, names one that is waited for. */
bool fence_drain(Db *db, bool kills, char **holder, Cancel *cancel, GError **error);
/* For as long as another connection sets read_only, which over tells. That waits for each running
 * write, and holds up the next statement of the transaction whose row the write may be waiting for.
 * No server sees this deadlock, so this ends the connections that wait for a row. */
bool fence_end_lock_waits(Db *db, Cancel *over, GError **error);
