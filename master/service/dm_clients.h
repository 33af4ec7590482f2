/* Keeps the calls of DM's own dmctl from being misread.
 * The API has DM 1.0's field numbers. Later versions kept the names of the calls and gave some of
 * the numbers other meanings, which the bytes of a request do not always show. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* An RpcFilter. It runs on the master that the client has called, before any forwarding. */
bool dm_clients_filter(const char *method, const char *user_agent, void *request, GError **error);
