/* The kernel lists a socket that its process has closed as root's, with no inode. So a socket
 * counts only while it has one; else a caller could pass for root by sending and closing. */
#include "lib/rpc/socket_owner.h"

#include <arpa/inet.h>
#include <glib.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LOOPBACK_INTERFACE = 1,
    IPV4_WORD = 3, /* of a mapped address */
    REPLY_BYTES = 4096,
    FIELD_BYTES = 64,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static struct in6_addr map_ipv4(struct in_addr v4)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), v4.s_addr}};
}

static bool is_ipv4(const TcpEnd *end)
{
    return IN6_IS_ADDR_V4MAPPED(&end->address);
}

bool tcp_end_parse(const char *text, TcpEnd *end)
{
    const char *colon = strrchr(text, ':');
    guint64 port = 0;
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT16_MAX, &port, NULL))
        return false;
    end->port = (uint16_t)port;
    g_autofree char *host = g_strndup(text, (size_t)(colon - text));
    g_strstrip(g_strdelimit(host, "[]", ' '));
    struct in_addr v4;
    if (inet_pton(AF_INET, host, &v4) != 1)
        return inet_pton(AF_INET6, host, &end->address) == 1;
    end->address = map_ipv4(v4);
    return true;
}

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} SocketAddress;

static TcpEnd end_of(const SocketAddress *address)
{
    if (address->any.sa_family == AF_INET)
        return (TcpEnd){map_ipv4(address->v4.sin_addr), ntohs(address->v4.sin_port)};
    return (TcpEnd){address->v6.sin6_addr, ntohs(address->v6.sin6_port)};
}

bool tcp_ends_of_socket(int fd, TcpEnd *own, TcpEnd *peer)
{
    SocketAddress here = {.v6 = {0}};
    SocketAddress there = {.v6 = {0}};
    if (getsockname(fd, &here.any, &(socklen_t){sizeof here}) != 0 ||
        getpeername(fd, &there.any, &(socklen_t){sizeof there}) != 0)
        return false;
    *own = end_of(&here);
    *peer = end_of(&there);
    return true;
}

static void copy_address(__be32 *words, const TcpEnd *end)
{
    if (is_ipv4(end))
        words[0] = end->address.s6_addr32[IPV4_WORD];
    else
        memcpy(words, &end->address, sizeof end->address);
}

/* The kernel finds the socket as it would for a packet: the connection, or else the listener. */
static bool ask_sock_diag(const TcpEnd *local, const TcpEnd *remote, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
        .body = {.sdiag_family = is_ipv4(local) ? AF_INET : AF_INET6,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_sport = htons(local->port),
                        .idiag_dport = remote ? htons(remote->port) : 0,
                        .idiag_if = LOOPBACK_INTERFACE,
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    copy_address(request.body.id.idiag_src, local);
    copy_address(request.body.id.idiag_dst, remote ? remote : local);
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
        char attributes[REPLY_BYTES];
    } reply = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    /* The reply is queued by the time that send returns. */
    bool answered = send(fd, &request, sizeof request, 0) == sizeof request &&
                    recv(fd, &reply, sizeof reply, MSG_DONTWAIT) > 0 &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(fd);
    *found = reply.body;
    return answered;
}

static char *format_as_in_proc(const TcpEnd *end, bool as_ipv4)
{
    GString *text = g_string_new(NULL);
    for (int i = as_ipv4 ? IPV4_WORD : 0; i <= IPV4_WORD; i++)
        g_string_append_printf(text, "%08X", end->address.s6_addr32[i]);
    g_string_append_printf(text, ":%04X", end->port);
    return g_string_free(text, false);
}

static bool scan_table(bool as_ipv4, const TcpEnd *local, const TcpEnd *remote, uid_t *owner)
{
    g_autoptr(FILE) table = fopen(as_ipv4 ? "/proc/net/tcp" : "/proc/net/tcp6", "re");
    g_autofree char *wanted_local = format_as_in_proc(local, as_ipv4);
    g_autofree char *wanted_remote = format_as_in_proc(remote ? remote : &(TcpEnd){0}, as_ipv4);
    char line[REPLY_BYTES];
    while (table && fgets(line, sizeof line, table)) {
        char here[FIELD_BYTES], there[FIELD_BYTES], state[FIELD_BYTES];
        char user[FIELD_BYTES], inode[FIELD_BYTES];
        if (sscanf(line, "%*s %63s %63s %63s %*s %*s %*s %63s %*s %63s", here, there, state, user,
                   inode) == 5 &&
            g_str_equal(here, wanted_local) && g_str_equal(there, wanted_remote) &&
            g_ascii_strtoull(state, NULL, 16) == (remote ? TCP_ESTABLISHED : TCP_LISTEN) &&
            !g_str_equal(inode, "0")) {
            *owner = (uid_t)g_ascii_strtoull(user, NULL, 10);
            return true;
        }
    }
    return false;
}

bool socket_owner_find_in_proc(const TcpEnd *local, const TcpEnd *remote, uid_t *owner)
{
    if ((is_ipv4(local) && scan_table(true, local, remote, owner)) ||
        scan_table(false, local, remote, owner))
        return true;
    TcpEnd every_interface = {.port = local->port};
    return !remote && ((is_ipv4(local) && scan_table(true, &every_interface, NULL, owner)) ||
                       scan_table(false, &every_interface, NULL, owner));
}

bool socket_owner_find(const TcpEnd *local, const TcpEnd *remote, uid_t *owner)
{
    /* A kernel that lacks sock_diag gives the same error as for a socket that does not exist. */
    static atomic_bool has_sock_diag;
    struct inet_diag_msg found;
    if (!ask_sock_diag(local, remote, &found))
        return !has_sock_diag && socket_owner_find_in_proc(local, remote, owner);
    has_sock_diag = true;
    *owner = found.idiag_uid;
    return found.idiag_inode != 0 && found.idiag_state == (remote ? TCP_ESTABLISHED : TCP_LISTEN);
}
