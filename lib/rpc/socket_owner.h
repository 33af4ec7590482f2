/* Asks the kernel which user a TCP socket of this machine belongs to. Callable from any thread. */
#pragma once
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

/* One end of a connection. An IPv4 address is held in its mapped form, ::ffff:127.0.0.1. */
typedef struct {
    struct in6_addr address;
    uint16_t port;
} TcpEnd;

/* Reads "127.0.0.1:80" or "[::1]:80". No name is looked up. */
bool tcp_end_parse(const char *text, TcpEnd *end);
bool tcp_ends_of_socket(int fd, TcpEnd *own, TcpEnd *peer);

/* The owner of the socket at local that is connected to remote, or with a NULL remote, of the one
 * that listens there. False if no process holds such a socket open. */
bool socket_owner_find(const TcpEnd *local, const TcpEnd *remote, uid_t *owner);
/* The same from /proc/net, which is slow. socket_owner_find uses it if the kernel lacks sock_diag.
 */
bool socket_owner_find_in_proc(const TcpEnd *local, const TcpEnd *remote, uid_t *owner);
