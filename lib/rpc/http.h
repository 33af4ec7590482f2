/* A read-only HTTP server, under the rule of lib/rpc/access.h.
 * On loopback without TLS it answers only requests that name a loopback host, so a web site cannot
 * read it by pointing its own name there. Every reply forbids a browser to load from elsewhere.
 * Each connection has a thread of its own, so a handler may block. */
#pragma once
#include "lib/base/cancel.h"
#include "lib/rpc/json.h"

typedef struct {
    const char *path;
    Cancel *cancel;   /* fires when the server stops */
    const char *type; /* the handler sets the reply's media type, and fills its body */
    GString *body;
    struct MHD_Connection *connection;
} HttpCall;

/* On false the caller gets the error as text: with status 404 for ERROR_NOT_FOUND, 403 for
 * ERROR_INSECURE, and else 503. */
typedef bool (*HttpHandler)(HttpCall *call, void *data, GError **error);

typedef struct HttpServer HttpServer;
/* address is as for rpc_server_start. data outlives the server. */
HttpServer *http_server_start(const char *address, HttpHandler handle, void *data, GError **error);
/* Stops listening, and waits for the handlers to return. */
void http_server_free(HttpServer *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HttpServer, http_server_free)

/* Without TLS, every user of the machine reaches the handler. It calls this for what only those
 * may see who may also give commands. */
bool http_check_user(const HttpCall *call, GError **error);
/* From the URL's query; empty if it is not there. */
const char *http_parameter(const HttpCall *call, const char *name);
/* Takes value. Returns whether there is one, so that a failure passes through. */
bool http_reply_json(HttpCall *call, json_t *value);
/* Returns false. */
bool http_report_no_such_page(GError **error);
