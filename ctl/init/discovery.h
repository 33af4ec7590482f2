/* What init learns from the live servers. It writes nothing to them. */
#pragma once
#include "ctl/parse/url.h"

typedef struct {
    const char *name;
    const char *target; /* its name on the target */
    uint64_t tables;
    uint64_t bytes; /* the server's estimate */
} InitSchema;

typedef struct {
    const char *id;
    ServerUrl url;
    DbServer server;
    bool has_binlog;
    bool logs_gtids;
    InitSchema *schemas; /* those to replicate */
    size_t schema_count;
} InitSource;

/* All of it is in the arena, but for the lists of pinned certificates. */
typedef struct {
    Arena *arena;
    const char *task;
    ServerUrl target;
    DbServer target_server;
    InitSource *sources;
    size_t source_count;
    bool merges;           /* two sources have a database that goes to the same place */
    const char **accounts; /* as user@host: those with grants on the sources' schemas */
    size_t n_accounts;
    const char **warnings;
    size_t n_warnings;
    const char **connections; /* how each is protected */
    size_t n_connections;
} Discovery;

/* Fills what is left, given the task, the URLs and the sources' IDs. On a terminal, it asks for a
 * password that a URL lacks and its server wants. */
bool discovery_run(Discovery *found, Cancel *cancel, GError **error);
/* Frees what is not in the arena. */
void discovery_clear(Discovery *found);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Discovery, discovery_clear)
