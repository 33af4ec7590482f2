/* A server as mysql://USER[:PASSWORD]@HOST[:PORT][/DATABASE][?KEY=VALUE&..].
 * The account ends at the last @, so no part of a password can be taken for a host. No error quotes
 * the URL. */
#pragma once
#include "lib/base/arena.h"
#include "lib/db/db.h"

/* Its strings are in the arena. */
typedef struct {
    DbConfig db;          /* its password is NULL if the URL gives none; its paths are absolute */
    const char *database; /* or NULL */
} ServerUrl;

/* The keys are password-file, ssl-mode, ssl-ca, ssl-cert and ssl-key. */
bool url_parse(Arena *arena, const char *text, ServerUrl *url, GError **error);
/* Overwrites what could be the password of such a URL, even one that lacks its scheme. Returns
 * whether there was any. */
bool url_mask_password(char *text);
