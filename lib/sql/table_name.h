/* A table's name, or a schema's, in UTF-8. It owns its strings. */
#pragma once
#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *schema;
    char *table; /* NULL when a schema is meant */
} TableName;

/* Replaces *name, which is zeroed or holds a name, with copies. */
void table_name_set(TableName *name, const char *schema, const char *table);
void table_name_clear(TableName *name);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableName, table_name_clear)

TableName *table_name_copy(const TableName *name);
void table_name_free(TableName *name);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableName, table_name_free)
/* `schema`.`table` */
char *table_name_format(const TableName *name);
/* 64 hex digits, to stand for it where names must be short. Other processes rely on them. */
char *table_name_digest(const TableName *name);
/* Byte for byte; fit for a GHashTable. */
guint table_name_hash(gconstpointer name);
gboolean table_name_equal(gconstpointer a, gconstpointer b);

/* In lower case as a server makes it: character by character, in any locale. */
char *name_fold(const char *name);
void table_name_fold(TableName *name);
/* As the server compares the names of columns and keys. */
bool name_equal(const char *a, const char *b);

/* A hash table that owns its keys, which are TableName. free_value may be NULL. */
GHashTable *table_name_map_new(GDestroyNotify free_value);
/* An array that owns its TableName. */
GPtrArray *table_names_new(void);
/* A name as the target keeps it: in lower case if it folds names. */
TableName *table_name_as_stored(const char *schema, const char *table, bool folds);
/* A hash table that borrows its keys, which are TableName. */
#define table_name_index_new() g_hash_table_new(table_name_hash, table_name_equal)
