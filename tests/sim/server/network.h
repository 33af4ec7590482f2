/* tests/sim/server/network.h: the connections between processes and servers. Each has a fiber at
 * the server's end, so a statement goes on when its client has given up, frozen or crashed. */
#pragma once
#include "tests/sim/server/server.h"

typedef struct Link Link;

/* Forgets the last run's servers and links. */
void network_reset(void);
void network_add(Server *server);

/* For the running fiber's process. NULL if that has crashed. A host with no server fails the run.
 */
Link *link_open(const char *host);
/* Sends statements, and waits for a Reply to each. False if the link broke first. */
bool link_exchange(Link *link, const char *sql, size_t size, List *replies);
/* The client is done with it, or has stopped waiting. */
void link_close(Link *link);
/* It stands for the socket's descriptor. link_of_number gives NULL for a real descriptor. */
int link_number(const Link *link);
Link *link_of_number(int number);

/* The client sees an error at once, and the server keeps the connection for linger_us more. */
void network_cut(const Connection *connection, int64_t linger_us);
void network_cut_process(const Process *process, int64_t linger_us);
