/* GTIDs and sets of them, for MySQL (tags included) and MariaDB.
 * A MariaDB set holds the last GTID of each domain. A set is not locked. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

/* The highest number that MySQL gives a transaction; the lowest is 1. */
#define GTID_MYSQL_MAX_NUMBER ((uint64_t)INT64_MAX - 1)

typedef enum {
    GTID_NONE, /* an anonymous transaction */
    GTID_MYSQL,
    GTID_MARIADB,
} GtidKind;

typedef struct {
    GtidKind kind;
    uint8_t uuid[16]; /* MySQL */
    char tag[33];     /* MySQL; empty if none; zero-filled */
    uint32_t domain;  /* MariaDB */
    uint32_t server_id;
    uint64_t number;
} Gtid;

/* The GTID without its number: "uuid", "uuid:tag" or "domain-server". */
void gtid_append_origin(GString *text, const Gtid *gtid);

typedef struct GtidSet GtidSet;
/* Empty; takes the kind of the first GTID added. */
GtidSet *gtid_set_new(void);
/* Either server's text, told apart by its form; white space is allowed; "" is the empty set. */
GtidSet *gtid_set_parse(const char *text, GError **error);
GtidSet *gtid_set_copy(const GtidSet *set);
void gtid_set_free(GtidSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GtidSet, gtid_set_free)

/* Cheap for the next number of an origin. GTID_NONE changes nothing and is in no set. */
void gtid_set_add(GtidSet *set, const Gtid *gtid);
void gtid_set_merge(GtidSet *set, const GtidSet *other);
bool gtid_set_contains(const GtidSet *set, const Gtid *gtid);
bool gtid_set_covers(const GtidSet *set, const GtidSet *other);
/* Whether set has an origin that other lacks, or a higher number of one that it has. */
bool gtid_set_goes_beyond(const GtidSet *set, const GtidSet *other);
bool gtid_set_is_empty(const GtidSet *set);
/* The server's text, sorted, on one line. */
char *gtid_set_format(const GtidSet *set);
/* MySQL's binary form, for a GTID dump. */
GBytes *gtid_set_encode(const GtidSet *set);

/* Adds the numbers from gtid->number to last, of a MySQL origin. */
void gtid_set_add_range(GtidSet *set, const Gtid *gtid, uint64_t last);
/* Stores the tag in lower case. False if the server would not take it; empty means no tag. */
bool gtid_assign_tag(Gtid *gtid, Slice tag);
