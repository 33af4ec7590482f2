/* What a target has and how it is set up, as far as that decides
 * whether it takes a CREATE TABLE. Nothing here creates anything. One thread uses a TargetTraits.
 */
#pragma once
#include "lib/db/db.h"

/* Names are in lower case, with utf8 spelt utf8mb3. */
typedef struct {
    DbServer server;
    GHashTable *engines;            /* a set: those that may hold a new table */
    GHashTable *collations;         /* a set */
    GHashTable *default_collations; /* each character set to its default, in the session */
    char *enforced_engine;          /* enforce_storage_engine, or NULL */
    bool forces_row_key;            /* innodb_force_primary_key */
    bool has_short_prefixes;        /* innodb_large_prefix is off, or new tables are COMPACT */
    unsigned page_size;             /* InnoDB's */
} TargetTraits;

/* With no engine and no collation yet. */
TargetTraits *target_traits_new(const DbServer *server);
/* As db's session sees them. */
TargetTraits *target_traits_read(Db *db, GError **error);
void target_traits_free(TargetTraits *traits);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TargetTraits, target_traits_free)

/* From a row of SHOW COLLATION. charset is NULL for one that serves several, as uca1400_ai_ci. */
void target_traits_add_collation(TargetTraits *traits, const char *name, const char *charset,
                                 bool is_default);
/* From a row of SHOW VARIABLES, once the engines and collations are in. Others are passed over. */
void target_traits_add_variable(TargetTraits *traits, const char *name, const char *value);
bool target_traits_have_collation(const TargetTraits *traits, const char *name);

/* A character set's or a collation's name as TargetTraits and TableDef spell it. g_free it. */
char *encoding_name_normalize(const char *name);

/* Has the server parse sql, by PREPARE, and runs nothing. Sets *refusal to the server's error, if
 * it gives one. False only if the server cannot be asked. */
bool target_try_parsing(Db *db, const char *sql, GError **refusal, GError **error);
