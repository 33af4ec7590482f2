#include "checker/row/table.h"

#include "lib/sql/lex/charset.h"

#include "lib/base/error.h"

void table_shape_clear(TableShape *shape)
{
    g_clear_pointer(&shape->def, table_def_free);
    g_clear_pointer(&shape->types, g_ptr_array_unref);
}

static void parent_link_clear(ParentLink *link)
{
    table_name_clear(&link->parent);
    g_ptr_array_unref(link->columns);
}

static void part_free(TablePart *part, unsigned column_count)
{
    for (unsigned i = 0; part->columns && i < column_count; i++) {
        g_free(part->columns[i].expression);
        g_free(part->columns[i].constant);
    }
    g_free(part->columns);
    table_name_clear(&part->name);
    table_shape_clear(&part->shape);
    column_mapping_free(part->mapping);
    g_free(part->condition);
    g_array_unref(part->cascades);
    g_array_unref(part->links);
    range_key_free(part->range_key);
    g_free(part);
}

CheckTable *check_table_new(const TableName *routed)
{
    CheckTable *table = g_new0(CheckTable, 1);
    table->memo = g_new0(ExcusesMemo, 1);
    pthread_mutex_init(&table->memo->mutex, NULL);
    table_name_set(&table->name, routed->schema, routed->table);
    table->label = table_name_format(routed);
    table->parts[SIDE_SOURCE] = g_ptr_array_new();
    table->parts[SIDE_TARGET] = g_ptr_array_new();
    table->key = ARRAY_OF(unsigned);
    table->stricter_keys = POINTERS_FREED_BY(g_array_unref);
    table->warnings = strings_new();
    table->problems = strings_new();
    return table;
}

void check_table_free(CheckTable *table)
{
    for (Side side = 0; side <= SIDE_TARGET; side++) {
        for (guint i = 0; i < table->parts[side]->len; i++)
            part_free(table->parts[side]->pdata[i], table->column_count);
        g_ptr_array_unref(table->parts[side]);
    }
    for (unsigned i = 0; i < table->column_count; i++)
        g_free(table->columns[i].name);
    g_free(table->columns);
    g_array_unref(table->key);
    g_ptr_array_unref(table->stricter_keys);
    g_ptr_array_unref(table->warnings);
    g_ptr_array_unref(table->problems);
    g_free(table->method_reason);
    g_free(table->error);
    g_free(table->fingerprint);
    g_free(table->label);
    table_name_clear(&table->name);
    pthread_mutex_destroy(&table->memo->mutex);
    g_free(table->memo->spared);
    g_free(table->memo);
    g_free(table);
}

TablePart *check_table_add_part(CheckTable *table, const CheckServer *server, const TableName *name)
{
    TablePart *part = g_new0(TablePart, 1);
    part->server = server;
    part->cascades = foreign_keys_new();
    part->links = ARRAY_CLEARED_BY(ParentLink, parent_link_clear);
    part->index = table->parts[server->side]->len;
    table_name_set(&part->name, name->schema, name->table);
    g_ptr_array_add(table->parts[server->side], part);
    return part;
}

char *table_part_format(const TablePart *part)
{
    g_autofree char *name = table_name_format(&part->name);
    return g_strdup_printf("%s:%s", part->server->name, name);
}

const char *check_method_name(CheckMethod method)
{
    static const char *const NAMES[] = {[METHOD_DIGEST] = "digest",
                                        [METHOD_ROWS] = "rows",
                                        [METHOD_COUNT] = "count",
                                        [METHOD_NONE] = "none"};
    return NAMES[method];
}

char *check_error_text(const GError *error)
{
    const char *hint = error_hint(error);
    return g_strconcat(error->message, *hint ? "; " : "", hint, NULL);
}

uint64_t check_table_row_bytes(const CheckTable *table)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < table->parts[SIDE_SOURCE]->len; i++)
        bytes = MAX(bytes, check_table_part(table, SIDE_SOURCE, i)->estimated_row_bytes);
    return bytes;
}

bool table_shape_relabels(const TableShape *shape, const ColumnDef *column)
{
    return !server_can(&shape->server, CONVERTS_TEXT) && charset_is_foreign(column->charset) &&
           !g_str_equal(column->charset, "ascii");
}
