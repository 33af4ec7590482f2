#include "lib/catalog/binlog_status.h"

#include "lib/base/error.h"
#include <string.h>

bool server_uuid_is_valid(const char *text)
{
    size_t size = strspn(text, "0123456789abcdefABCDEF-");
    return size > 0 && size < SERVER_UUID_SIZE && text[size] == '\0';
}

bool source_read_uuid(Db *db, char server_uuid[SERVER_UUID_SIZE], GError **error)
{
    if (!db_can(db, HAS_BINLOG))
        return error_set(error, ERROR_UNSUPPORTED, "the source is TiDB, which has no binlog");
    g_autofree char *text = db_query_text(
        db,
        db_is_mariadb(db) ? "SELECT CONCAT(@@global.gtid_domain_id, '-', @@global.server_id)"
                          : "SELECT @@server_uuid",
        error);
    if (!text)
        return false;
    g_strlcpy(server_uuid, text, SERVER_UUID_SIZE);
    return server_uuid_is_valid(text) ||
           error_set(error, ERROR_UNSUPPORTED, "the source gives \"%s\" as its UUID", text);
}

const char *source_status_statement(const Db *db)
{
    return db_can(db, HAS_BINARY_LOG_STATUS) ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS";
}
