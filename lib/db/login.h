/* Opens a TCP connection and logs in. Private to lib/db.
 * lib/db/handshake.h does that under the TLS mode; this makes it safe to cancel. */
#pragma once
#include <mysql.h>
#include <openssl/ssl.h>

#include "lib/db/db.h"

typedef struct {
    MYSQL *mysql;
    SSL *tls; /* owned by mysql; NULL without TLS, or if the library does not use OpenSSL */
} DbLink;

/* A copy of what a login needs of config. */
DbConfig *db_login_config_copy(const DbConfig *config);
void db_login_config_free(DbConfig *config);

bool db_login(const DbConfig *config, Cancel *cancel, DbLink *link, GError **error);
int db_link_socket(const DbLink *link);
/* What a server gets when it asks for a file: data, or with NULL an error. */
void db_offer_data(MYSQL *mysql, ByteReader *data);
