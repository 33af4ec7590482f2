#include "lib/db/replies.h"

#include "lib/db/connection.h"

static void reply_clear(DbReply *reply)
{
    g_clear_pointer(&reply->rows, g_ptr_array_unref);
}

GArray *db_replies_new(void)
{
    GArray *replies = ARRAY_CLEARED_BY(DbReply, reply_clear);
    return replies;
}

static GPtrArray *copy_rows(MYSQL_RES *result)
{
    GPtrArray *rows = POINTERS_FREED_BY(g_strfreev);
    unsigned columns = mysql_num_fields(result);
    for (MYSQL_ROW fields; (fields = mysql_fetch_row(result));) {
        char **row = g_new0(char *, columns + 1);
        for (unsigned i = 0; i < columns; i++)
            row[i] = g_strdup(fields[i] ? fields[i] : "");
        g_ptr_array_add(rows, row);
    }
    return rows;
}

bool db_run_for_replies(Db *db, Slice sql, GArray *replies, GError **error)
{
    if (!db_send_text(db, sql, error))
        return false;
    MYSQL *mysql = db->link.mysql;
    int status = 0;
    while (status == 0) {
        MYSQL_RES *result = mysql_store_result(mysql);
        if (!result && mysql_field_count(mysql) > 0)
            return db_report_failure(db, error);
        DbReply reply = {mysql_affected_rows(mysql), mysql_warning_count(mysql),
                         result ? copy_rows(result) : NULL};
        g_array_append_val(replies, reply);
        mysql_free_result(result);
        status = mysql_next_result(mysql);
    }
    return status < 0 || db_report_failure(db, error);
}
