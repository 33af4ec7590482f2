/* Calls to etcd's v3 JSON gateway, at whichever endpoint answers. Callable from any thread, also at
 * once. It logs in when etcd asks for that. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/rpc/json.h"

/* All but endpoints and prefix may be NULL. */
typedef struct {
    const char *endpoints; /* "URL,.." */
    const char *prefix;    /* of every key */
    const char *user;
    const char *password;
    const char *ssl_ca;
    const char *ssl_cert;
    const char *ssl_key;
} EtcdOptions;

typedef struct Etcd Etcd;
/* Copies the options, and does no I/O. Fails if they are malformed, or would send
 * the password beyond loopback in clear text. */
Etcd *etcd_new(const EtcdOptions *options, GError **error);
void etcd_free(Etcd *etcd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Etcd, etcd_free)

/* The prefix, a slash and then the rest. g_free it. */
char *etcd_key(const Etcd *etcd, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* As of the last reply; 0 before one. No I/O. */
int64_t etcd_revision(Etcd *etcd);

enum {
    ETCD_TIMEOUT_MS = 5000, /* for a command: enough for etcd to elect a leader of its own */
};

typedef struct {
    int64_t timeout_ms; /* how long to go on after each endpoint has been tried once */
    Cancel *cancel;     /* noticed between attempts */
} EtcdWait;

/* Posts request, which it takes, to a method such as "kv/txn". A request whose reply is lost is
 * sent again, so it must do no harm twice. Returns the reply, or NULL with:
 *   ERROR_RPC_UNAVAILABLE  no endpoint served it, but it may have taken effect
 *   ERROR_NOT_FOUND        it names a lease that is over
 *   ERROR_RPC              it is too large, or its reply would be
 *   ERROR_DISK_FULL        etcd is full; the write that fills it may still have taken effect
 *   ERROR_STORE            it is refused, or no endpoint is an etcd that we trust */
json_t *etcd_call(Etcd *etcd, const char *method, json_t *request, EtcdWait wait, GError **error);
