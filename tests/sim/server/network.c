#include "tests/sim/server/network.h"

#include "tests/sim/runtime/random.h"
#include "tests/sim/runtime/trace.h"

enum {
    FIRST_NUMBER = 1 << 24, /* above any real descriptor */
    PACKETS_PER_DELAY = 100,
};

/* The client waits on the Link, and the server on the Connection. */
struct Link {
    int number;
    Connection *connection;
    const char *request; /* NULL unless it is on its way, or being run */
    int64_t arrival_us;
    List replies;
    bool broken;       /* as the client sees it */
    int64_t closes_us; /* when the server sees that */
};

static List servers;
static List links;

void network_reset(void)
{
    servers = links = (List){0};
}

void network_add(Server *server)
{
    list_push(&servers, server);
}

static void *serve(void *data)
{
    Link *link = data;
    Connection *connection = link->connection;
    while (!connection->ended && !connection->killed) {
        int64_t due_us = link->request ? link->arrival_us : link->closes_us;
        if (fiber_now_us() < due_us) {
            fiber_wait(connection, due_us);
            continue;
        }
        if (!link->request)
            break;
        link->replies = connection_run(connection, link->request);
        if (connection->ended)
            break;
        link->request = NULL;
        fiber_wake(link);
    }
    connection_end(connection);
    link->broken = true;
    fiber_wake(link);
    return NULL;
}

static Server *find_server(const char *host)
{
    for (unsigned i = 0; i < servers.count; i++)
        if (g_str_equal(((Server *)servers.items[i])->host, host))
            return servers.items[i];
    fail("there is no server %s", host);
}

Link *link_open(const char *host)
{
    Process *process = fiber_process();
    fiber_sleep(random_duration_us(3 * MILLISECOND));
    if (process->crashed)
        return NULL;
    Link *link = pool_new(Link, 1);
    *link = (Link){.number = FIRST_NUMBER + (int)links.count,
                   .connection = server_connect(find_server(host), process),
                   .closes_us = NEVER};
    list_push(&links, link);
    fiber_start(NULL, pool_format("%s>%s#%u", process->name, host, link->connection->id), serve,
                link);
    return link;
}

bool link_exchange(Link *link, const char *sql, size_t size, List *replies)
{
    if (link->broken)
        return false;
    link->request = pool_copy(sql, size);
    link->arrival_us =
        fiber_now_us() +
        random_duration_us(random_one_in(PACKETS_PER_DELAY) ? 100 * MILLISECOND : MILLISECOND);
    fiber_wake(link->connection);
    while (link->request && !link->broken)
        fiber_wait(link, NEVER);
    *replies = link->replies;
    return !link->broken;
}

static void cut(Link *link, int64_t linger_us)
{
    if (link->broken)
        return;
    link->broken = true;
    link->closes_us = fiber_now_us() + linger_us;
    fiber_wake(link);
    fiber_wake(link->connection);
}

void link_close(Link *link)
{
    cut(link, random_duration_us(MILLISECOND));
}

int link_number(const Link *link)
{
    return link->number;
}

Link *link_of_number(int number)
{
    return number >= FIRST_NUMBER ? links.items[number - FIRST_NUMBER] : NULL;
}

void network_cut(const Connection *connection, int64_t linger_us)
{
    for (unsigned i = 0; i < links.count; i++)
        if (((Link *)links.items[i])->connection == connection)
            cut(links.items[i], linger_us);
}

void network_cut_process(const Process *process, int64_t linger_us)
{
    for (unsigned i = 0; i < links.count; i++)
        if (((Link *)links.items[i])->connection->client == process)
            cut(links.items[i], linger_us);
}
