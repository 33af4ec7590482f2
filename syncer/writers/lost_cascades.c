#include "syncer/writers/lost_cascades.h"

#include "lib/base/error.h"
#include "lib/catalog/definition.h"
#include "meta/records/kept.h"

struct CascadeWatch {
    Meta *meta; /* of the subtask, also in its secondary syncers */
    const Rules *rules;
    bool waived;
    GArray *keys; /* the source's ForeignKey; NULL until they are read */
    bool aged;    /* DDL has come since, which may have dropped some */
    /* A parent whose every cascade the target repeats, to the children_digest that it had then. */
    GHashTable *cleared;
};

static bool keeps(const Rules *rules, const TableName *name, FilterRowEvent event)
{
    bool kept = true;
    return !rules_keep_rows(rules, name, event, &kept, NULL) || kept;
}

static bool is_same_name(const TableName *a, const TableName *b)
{
    return name_equal(a->schema, b->schema) && name_equal(a->table, b->table);
}

typedef struct {
    unsigned on_update;
    unsigned on_delete;
} Cascades;

/* Counts the keys from child to parent that act as key does. child is NULL if all are its keys. */
static Cascades count_alike(const GArray *keys, const ForeignKey *key, const TableName *child,
                            const TableName *parent)
{
    Cascades count = {0};
    FOR_EACH_ELEMENT (const ForeignKey, twin, keys) {
        if (child
                ? !table_name_equal(&twin->child, child) || !table_name_equal(&twin->parent, parent)
                : !is_same_name(&twin->parent, parent))
            continue;
        count.on_update += twin->on_update;
        count.on_delete += twin->on_delete && twin->clears == key->clears;
    }
    return count;
}

bool lost_cascade_find(const Rules *rules, const GArray *keys, const ForeignKey *key, Db *target,
                       ForeignKey *lost, GError **error)
{
    *lost = (ForeignKey){0};
    bool has_child = false, has_parent = false;
    if (!rules_include(rules, &key->child, &has_child, error) ||
        !rules_include(rules, &key->parent, &has_parent, error))
        return false;
    g_auto(TableName) child = {0};
    g_auto(TableName) parent = {0};
    /* Routes that clash are refused elsewhere. */
    if (!has_child || !(key->on_update || key->on_delete) ||
        !rules_route(rules, &key->child, &child, NULL) ||
        !rules_route(rules, &key->parent, &parent, NULL))
        return true;
    g_autoptr(GArray) theirs =
        has_parent ? foreign_keys_read_of(target, &child, error) : foreign_keys_new();
    if (!theirs)
        return false;
    if (has_parent && theirs->len == 0) {
        g_autofree char *text = NULL;
        bool asked = definition_find_text(target, &child, &text, error);
        if (!text)
            return asked;
    }
    /* A child may refer to one parent twice, as a message does to its sender and its recipient. */
    Cascades wanted = count_alike(keys, key, &key->child, &key->parent);
    Cascades actual = count_alike(theirs, key, NULL, &parent);
    /* A filter on the child asks for its rows to stay as they are. */
    lost->on_update = key->on_update && actual.on_update < wanted.on_update &&
                      keeps(rules, &key->child, FILTER_UPDATE);
    lost->on_delete = key->on_delete && actual.on_delete < wanted.on_delete &&
                      keeps(rules, &key->child, key->clears ? FILTER_UPDATE : FILTER_DELETE);
    return true;
}

static void append_note(const Meta *meta, const GArray *keys, MetaWrites *writes)
{
    g_autofree char *text = foreign_keys_format(keys);
    kept_set_note(meta, KEPT(KEPT_CASCADES), text, writes);
}

bool lost_cascades_note_keys(const Registration *registration, Db *source, MetaWrites *writes,
                             GError **error)
{
    if (task_config_waives_guard(registration->options->task, LOST_CASCADES_ITEM)) {
        kept_delete(registration->checkpoint->meta, KEPT(KEPT_CASCADES), writes);
        return true;
    }
    g_autoptr(GArray) keys = foreign_keys_read(source, error);
    if (keys)
        append_note(registration->checkpoint->meta, keys, writes);
    return keys != NULL;
}

CascadeWatch *cascade_watch_new(const SyncerOptions *options)
{
    const TaskConfig *task = options->task;
    CascadeWatch *watch = g_new0(CascadeWatch, 1);
    watch->meta = meta_of_task(task, options->source->source_id);
    watch->rules = options->instance->rules;
    watch->waived = task_config_waives_guard(task, LOST_CASCADES_ITEM);
    watch->cleared = table_name_map_new(g_free);
    return watch;
}

void cascade_watch_forget(CascadeWatch *watch)
{
    g_clear_pointer(&watch->keys, g_array_unref);
    g_hash_table_remove_all(watch->cleared);
}

void cascade_watch_free(CascadeWatch *watch)
{
    cascade_watch_forget(watch);
    g_hash_table_unref(watch->cleared);
    meta_free(watch->meta);
    g_free(watch);
}

bool cascade_watch_follow(CascadeWatch *watch, const Registration *registration, const Query *query,
                          MetaWrites *closing, GError **error)
{
    const Statement *statement = query->statement;
    bool renames = statement_kind(statement) == STATEMENT_RENAME_TABLE;
    for (unsigned i = 0; i < statement_part_count(statement); i++)
        renames |= statement_part(statement, i)->clause == CLAUSE_RENAME_TABLE;
    bool may_add =
        g_regex_match_simple("REFERENCES", query->text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    watch->aged = true;
    if (watch->waived || (!renames && !may_add))
        return true;
    g_autofree char *note = NULL;
    if (!kept_read_note(watch->meta, registration->checkpoint->db, KEPT(KEPT_CASCADES), &note,
                        error))
        return false;
    if (!may_add && note && !*note)
        return true;
    cascade_watch_forget(watch);
    if (note)
        kept_delete(watch->meta, KEPT(KEPT_CASCADES), closing);
    return true;
}

static bool would_cascade(const ForeignKey *lost, const Change *changes, unsigned count)
{
    for (const Change *change = changes; change < changes + count; change++)
        if (change->after ? lost->on_update &&
                                !binding_keys_equal(change->binding, change->before, change->after)
                          : lost->on_delete)
            return true;
    return false;
}

static bool refuse(const ForeignKey *key, GError **error)
{
    g_autofree char *child = table_name_format(&key->child);
    g_autofree char *parent = table_name_format(&key->parent);
    error_report(error, ERROR_LOST_CASCADE,
                 "on the source this change of %s cascades to %s, which the binlog does not show, "
                 "and the target has no foreign key that does the same",
                 parent, child);
    return error_set_hint(error,
                          "add the source's foreign key on the target. If those rows are to stay "
                          "as they are, add " LOST_CASCADES_ITEM " to ignore-checking-items");
}

/* The relay's backlog is applied while the source is down, as far as the note allows. */
static bool read_keys(CascadeWatch *watch, SchemaBootstrap *bootstrap,
                      const Registration *registration, GError **error)
{
    g_autofree char *note = NULL;
    if (!kept_read_note(watch->meta, registration->checkpoint->db, KEPT(KEPT_CASCADES), &note,
                        error))
        return false;
    g_autoptr(GError) cause = NULL;
    watch->aged = false;
    watch->keys = bootstrap_read_foreign_keys(bootstrap, &cause);
    if (watch->keys) {
        g_autofree char *text = foreign_keys_format(watch->keys);
        g_autoptr(MetaWrites) writes = meta_writes_new();
        append_note(watch->meta, watch->keys, writes);
        return syncer_is_secondary(registration->options) || g_strcmp0(text, note) == 0 ||
               checkpoint_commit(registration->checkpoint, NULL, NULL, writes, error);
    }
    if (note && !error_is(cause, ERROR_CANCELLED)) {
        watch->keys = foreign_keys_parse(note, error);
        return watch->keys != NULL;
    }
    g_prefix_error(&cause, "source: read the foreign keys by which a change may cascade: ");
    error_set_hint(&cause,
                   "bring the source back. If it is gone for good, and the target has all "
                   "of its foreign keys, add " LOST_CASCADES_ITEM " to ignore-checking-items");
    return error_move(error, &cause);
}

/* Sets *found to a key whose cascade the changes would lose, if there is one, and *is_clear if no
 * change of the parent can lose any. */
static bool find_lost(CascadeWatch *watch, SchemaBootstrap *bootstrap,
                      const Registration *registration, const TableName *parent,
                      const Change *changes, unsigned count, const ForeignKey **found,
                      bool *is_clear, GError **error)
{
    *found = NULL;
    *is_clear = true;
    if (!watch->keys && !read_keys(watch, bootstrap, registration, error))
        return false;
    Db *target = registration->checkpoint->db;
    for (guint i = 0; i < watch->keys->len && !*found; i++) {
        const ForeignKey *key = &g_array_index(watch->keys, ForeignKey, i);
        ForeignKey lost = {0};
        if (table_name_equal(&key->parent, parent) &&
            !lost_cascade_find(watch->rules, watch->keys, key, target, &lost, error))
            return false;
        *is_clear &= !lost.on_update && !lost.on_delete;
        if (!would_cascade(&lost, changes, count))
            continue;
        /* The source shows its keys as they are now, so this one may be of a later time. */
        bool is_later = false;
        if (!bootstrap_key_is_later(bootstrap, key, &is_later, error))
            return false;
        *found = is_later ? NULL : key;
    }
    return true;
}

bool cascade_watch_check(CascadeWatch *watch, SchemaBootstrap *bootstrap,
                         const Registration *registration, const TableName *parent,
                         const Change *changes, unsigned count, GError **error)
{
    if (watch->waived || !changes->before || changes->cascades_logged ||
        !changes->foreign_key_checks || (watch->keys && watch->keys->len == 0))
        return true;
    const uint64_t *digest = &changes->binding->target->children_digest;
    const uint64_t *cleared = g_hash_table_lookup(watch->cleared, parent);
    /* An update that leaves the keys alone cascades nowhere, and needs no question. */
    if ((cleared && *cleared == *digest) ||
        !would_cascade(&(ForeignKey){.on_update = true, .on_delete = true}, changes, count))
        return true;
    const ForeignKey *lost = NULL;
    bool is_clear = false;
    do {
        if (lost)
            cascade_watch_forget(watch);
        if (!find_lost(watch, bootstrap, registration, parent, changes, count, &lost, &is_clear,
                       error))
            return false;
    } while (lost && watch->aged);
    if (lost)
        return refuse(lost, error);
    if (is_clear)
        g_hash_table_insert(watch->cleared, table_name_copy(parent),
                            g_memdup2(digest, sizeof *digest));
    return true;
}
