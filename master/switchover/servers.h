/* A switch's connections to its sources and its target.
 *
 * Each holds a named lock, and whoever takes a switch up first ends the holders. A statement is
 * sent only after the store has then confirmed the switch. So a master that was frozen, or a
 * statement that was given up, cannot fence or open a server afterwards. One thread uses them. */
#pragma once
#include "master/task/stored_task.h"
#include "meta/schema/meta.h"
#include "proto/switchover.pb-c.h"

typedef struct {
    const char *source_id; /* empty for the target */
    char *label;           /* "source ID" or "target" */
    const DbConfig *config;
    Meta *lock_owner;
    Db *control;     /* outlasts db, to reopen a source; may be NULL */
    Db *db;          /* NULL until it is claimed */
    GArray *threads; /* uint64_t: the ID of each connection that db has been */
} SwitchServer;

/* source_id and config outlive it. */
SwitchServer *switch_server_new(const Pb__SwitchRecord *record, const char *source_id,
                                const DbConfig *config);
void switch_server_free(SwitchServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SwitchServer, switch_server_free)

/* Connects anew, and ends all earlier connections of the task's switches. With a control_cancel it
 * opens the control connection too. */
bool switch_server_claim(SwitchServer *server, Cancel *cancel, Cancel *control_cancel,
                         GError **error);
/* Ends db's statement from the control connection, and runs sql there. */
bool switch_server_override(SwitchServer *server, const char *sql, GError **error);
/* Runs sql, which is as for object_sql_run. Its error names the server and the action. */
bool switch_server_run(const SwitchServer *server, const char *action, const char *sql,
                       GError **error);
/* Puts the server's label before the error. Returns false. */
bool switch_server_blame(const SwitchServer *server, GError **error);
