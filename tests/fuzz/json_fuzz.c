/* Binary JSON, read as a document and as a partial update. */
#include "lib/base/error.h"
#include "lib/binlog/json/json.h"

/* SQL bytes for each byte of input; an empty BLOB member takes the most. */
static const size_t MAX_GROWTH = 64;

static bool check(bool succeeded, GString *output, size_t input_size, GError **error)
{
    g_assert(succeeded
                 ? !*error
                 : error_is(*error, ERROR_BINLOG_CORRUPT) || error_is(*error, ERROR_UNSUPPORTED));
    g_assert(output->len <= MAX_GROWTH * (input_size + 1));
    g_string_truncate(output, 0);
    g_clear_error(error);
    return succeeded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Slice input = slice_of(data, size);
    g_autoptr(GString) output = g_string_new(NULL);
    GError *error = NULL;
    bool has_text = check(json_append_text(output, input, &error), output, size, &error);
    bool has_sql = check(json_append_sql(output, input, &error), output, size, &error);
    g_assert(has_text || !has_sql);
    check(json_diff_append_sql(output, "c", input, false, &error), output, size, &error);
    check(json_diff_append_sql(output, "c", input, true, &error), output, size, &error);
    return 0;
}
