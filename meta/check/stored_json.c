#include "meta/check/stored_json.h"

#include "lib/base/error.h"
#include "meta/schema/meta_internal.h"

bool check_meta_open(Db *db, const TaskConfig *task, bool create, bool *exists, GError **error)
{
    if (!create)
        return meta_schema_open(db, task->meta_schema, exists, error);
    *exists = meta_schema_prepare(db, task->meta_schema, error);
    return *exists;
}

bool check_meta_verify_format(uint64_t format, GError **error)
{
    return format <= CHECK_META_FORMAT ||
           error_set(error, ERROR_FORMAT_VERSION,
                     "the stored checks have format %" G_GUINT64_FORMAT
                     ", and this version reads up to %d",
                     format, CHECK_META_FORMAT);
}

char *check_meta_literal(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    char *literal = sql_format("_binary%q", text);
    free(text);
    return literal;
}

json_t *check_meta_json(const DbResult *row, unsigned column, GError **error)
{
    Slice text = db_result_bytes(row, column);
    json_error_t fault;
    json_t *value =
        json_loadb(text.data ? (const char *)text.data : "", text.size, JSON_ALLOW_NUL, &fault);
    if (!value)
        error_report(error, ERROR_META_CORRUPT, "a stored check cannot be read: %s", fault.text);
    return value;
}
