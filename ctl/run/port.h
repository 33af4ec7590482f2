/* A TCP port kept for a child that has yet to listen on it.
 * Its socket is bound but never listens: the kernel hands the port to nobody else, yet a server
 * that sets SO_REUSEADDR can take it. */
#pragma once
#include <glib.h>

#define PORT_LOOPBACK "127.0.0.1"

typedef struct Port Port;
/* address is "HOST:PORT"; an empty host is loopback, and port 0 any free one. Fails if something
 * listens there already. */
Port *port_reserve(const char *address, GError **error);
void port_free(Port *port);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Port, port_free)

/* In numbers, as "127.0.0.1:8261". */
const char *port_address(const Port *port);
