/* MySQL's client library and its socket, over the simulated network. The rest of lib/db is real.
 * The two client libraries spell these functions' types differently, so REPLACES cannot check them.
 */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/db/load.h"
#include "lib/db/login.h"
#include "tests/sim/seams/wrap.h"
#include "tests/sim/server/network.h"

/* What the product holds as a MYSQL. Like a Result it is on the heap, so that a leak shows. */
typedef struct {
    Link *link;
    List replies;
    unsigned next;
    const Reply *reply;
} Client;

/* What it holds as a MYSQL_RES. */
typedef struct {
    const Reply *reply;
    unsigned next;
    unsigned long *lengths;
} Result;

static const Reply LOST = {.error = 2013, .message = "Lost connection to MySQL server"};

REPLACES(db_login);
bool __wrap_db_login(const DbConfig *config, Cancel *cancel, DbLink *link, GError **error)
{
    if (!cancel_check(cancel, error))
        return false;
    Client client = {.link = link_open(config->host)};
    if (!client.link)
        return error_set(error, ERROR_DB_CONNECTION, "the process has crashed");
    link->mysql = g_memdup2(&client, sizeof client);
    return true;
}

void __wrap_mysql_close(Client *client)
{
    link_close(client->link);
    g_free(client);
}

void __wrap_mysql_thread_end(void)
{
}

int __wrap_mysql_next_result(Client *client)
{
    if (client->next == client->replies.count)
        return -1;
    client->reply = client->replies.items[client->next++];
    return client->reply->error != 0;
}

int __wrap_mysql_real_query(Client *client, const char *sql, unsigned long size)
{
    client->next = 0;
    client->reply = &LOST;
    return !link_exchange(client->link, sql, size, &client->replies) ||
           __wrap_mysql_next_result(client);
}

unsigned __wrap_mysql_errno(const Client *client)
{
    return client->reply->error;
}

const char *__wrap_mysql_error(const Client *client)
{
    return client->reply->message;
}

uint64_t __wrap_mysql_affected_rows(const Client *client)
{
    return client->reply->affected;
}

unsigned __wrap_mysql_warning_count(G_GNUC_UNUSED const Client *client)
{
    return 0;
}

unsigned __wrap_mysql_field_count(const Client *client)
{
    return client->reply->width;
}

Result *__wrap_mysql_store_result(const Client *client)
{
    return client->reply->width ? g_memdup2(&(Result){.reply = client->reply}, sizeof(Result))
                                : NULL;
}

void __wrap_mysql_free_result(Result *result)
{
    g_free(result);
}

unsigned __wrap_mysql_num_fields(const Result *result)
{
    return result->reply->width;
}

const char **__wrap_mysql_fetch_row(Result *result)
{
    const Reply *reply = result->reply;
    if (result->next == reply->rows.count)
        return NULL;
    const Value *values = reply->rows.items[result->next++];
    const char **fields = pool_new(const char *, reply->width);
    result->lengths = pool_new(unsigned long, reply->width);
    for (unsigned i = 0; i < reply->width; i++) {
        Value text = value_as_text(values[i]);
        fields[i] = text.text;
        result->lengths[i] = text.size;
    }
    return fields;
}

unsigned long *__wrap_mysql_fetch_lengths(const Result *result)
{
    return result->lengths;
}

REPLACES(db_link_socket);
int __wrap_db_link_socket(const DbLink *link)
{
    return link_number(((const Client *)link->mysql)->link);
}

/* It keeps a table by descriptor, for the throttle. */
REPLACES(db_load_note_own);
void __wrap_db_load_note_own(G_GNUC_UNUSED const Db *db)
{
}

/* A link's number is its own duplicate. */
REPLACES(fcntl64);
int __wrap_fcntl64(int descriptor, int command, ...)
{
    if (link_of_number(descriptor))
        return command == F_DUPFD_CLOEXEC ? descriptor : 0;
    va_list args;
    va_start(args, command);
    void *argument = va_arg(args, void *);
    va_end(args);
    return __real_fcntl64(descriptor, command, argument);
}

REPLACES(close);
int __wrap_close(int descriptor)
{
    return link_of_number(descriptor) ? 0 : __real_close(descriptor);
}

/* Links are the only sockets that the simulator has. */
REPLACES(setsockopt);
int __wrap_setsockopt(G_GNUC_UNUSED int descriptor, G_GNUC_UNUSED int level, G_GNUC_UNUSED int name,
                      G_GNUC_UNUSED const void *value, G_GNUC_UNUSED socklen_t size)
{
    return 0;
}

REPLACES(shutdown);
int __wrap_shutdown(int descriptor, G_GNUC_UNUSED int how)
{
    link_close(link_of_number(descriptor));
    return 0;
}
