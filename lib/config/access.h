/* The keys and flags, common to all programs, that say who may talk to whom. The strings are
 * interned, so a copy of the settings is always valid. lib/rpc/access.h applies them. */
#pragma once
#include "lib/config/flags/flags.h"

/* What is not given is NULL. */
typedef struct {
    const char *ssl_ca;
    const char *ssl_cert;
    const char *ssl_key;
    const char *allowed_names; /* NAME,.. */
    const char *allowed_users; /* NAME,.., as is the next */
    const char *allowed_groups;
    bool insecure;
    bool calls_system_users; /* for dmctl, whose master is often a service; no flag sets it */
} AccessSettings;

extern const Flag ACCESS_FLAGS[];

/* Overrides each setting that flags gives. */
void access_settings_apply(AccessSettings *settings, const Flags *flags);
/* Makes settings the defaults of flags. */
void access_settings_set_defaults(const AccessSettings *settings, Flags *flags);
/* Adds the words that give another program the same settings. */
void access_settings_add_words(const AccessSettings *settings, GStrvBuilder *words);
