#include "lib/config/task.h"

#include "lib/config/defaults.h"
#include "lib/config/library.h"

enum {
    MAX_NAME_LENGTH = 64,
    MAX_INSTANCES = 1024,
    DEFAULT_WORKER_COUNT = 16,
    DEFAULT_CHECKPOINT_FLUSH_SECONDS = 30,
};

static void free_instance(void *data)
{
    InstanceConfig *instance = data;
    g_free(instance->source_id);
    binlog_point_clear(&instance->start);
    rules_free(instance->rules);
    copy_clear(&instance->copy);
    g_free(instance);
}

static bool read_meta(const Node *meta, TaskMode mode, BinlogPoint *start, GError **error)
{
    if (node_count(meta) > 0 && mode != TASK_MODE_INCREMENTAL) {
        node_warn(meta, "no effect: it is the start of task-mode incremental only");
        return true;
    }
    const Node *name = node_get(meta, "binlog-name");
    if (!start_read(name, node_get(meta, "binlog-gtid"), start, error))
        return false;

    /* DM writes 0 for "not set". */
    const Node *offset = node_get(meta, "binlog-pos");
    if (!offset || offset->number == 0)
        return true;
    if (offset->number < BINLOG_FIRST_OFFSET)
        return node_fail(offset, error, "must be at least %d, the start of a file",
                         BINLOG_FIRST_OFFSET);
    if (!name && !start->gtids)
        return node_fail(offset, error, "needs a binlog-name");
    if (name)
        start->pos.offset = (uint64_t)offset->number;
    else
        node_warn(offset, "no effect: there is no binlog-name");
    return true;
}

static bool read_units(Library *library, const Node *entry, InstanceConfig *instance,
                       GError **error)
{
    const Node *dumper = NULL;
    const Node *loader = NULL;
    const Node *syncer = NULL;
    const Node *validator = NULL;
    CopyConfig *copy = &instance->copy;
    if (!library_find_unit(library, entry, "mydumper", &dumper, error) ||
        !library_find_unit(library, entry, "loader", &loader, error) ||
        !library_find_unit(library, entry, "syncer", &syncer, error) ||
        !library_find_unit(library, entry, "validator", &validator, error) ||
        !copy_read(dumper, loader, copy, error) ||
        !validator_read(validator, &instance->validator, error))
        return false;

    copy->read_threads = count_or(entry, "mydumper-thread", copy->read_threads);
    copy->write_threads = count_or(entry, "loader-thread", copy->write_threads);
    instance->worker_count =
        count_or(entry, "syncer-thread", count_or(syncer, "worker-count", DEFAULT_WORKER_COUNT));
    instance->checkpoint_flush_seconds =
        count_or(syncer, "checkpoint-flush-interval", DEFAULT_CHECKPOINT_FLUSH_SECONDS);
    instance->safe_mode = node_number(syncer, "safe-mode", false);
    return true;
}

static bool read_instance(Library *library, const Node *entry, bool case_sensitive,
                          TaskConfig *task, GError **error)
{
    const Node *id = node_get(entry, "source-id");
    if (!identifier_check(id, MAX_SOURCE_ID_LENGTH, error))
        return false;
    if (task_config_instance(task, id->text))
        return node_fail(id, error, "\"%s\" is listed twice", id->text);

    InstanceConfig *instance = g_new0(InstanceConfig, 1);
    g_ptr_array_add(task->instances, instance);
    instance->source_id = g_strdup(id->text);
    instance->rules = rules_new(id->text, case_sensitive);
    return read_meta(node_get(entry, "meta"), task->mode, &instance->start, error) &&
           library_add_rules(library, entry, instance->rules, error) &&
           read_units(library, entry, instance, error);
}

static bool read_instances(const Node *root, TaskConfig *task, GError **error)
{
    const Node *list = node_get(root, "mysql-instances");
    if (node_count(list) > MAX_INSTANCES)
        return node_fail(list, error, "has more than the limit of %d sources", MAX_INSTANCES);
    g_autoptr(Library) library = library_read(root, error);
    if (!library)
        return false;
    bool case_sensitive = node_number(root, "case-sensitive", false);
    for (unsigned i = 0; i < node_count(list); i++)
        if (!read_instance(library, node_at(list, i), case_sensitive, task, error))
            return false;
    library_warn_unused(library);
    for (guint i = 0; i < task->instances->len; i++) {
        Rules *rules = ((InstanceConfig *)task->instances->pdata[i])->rules;
        rules->asks_for_alters =
            node_get(root, "online-ddl-scheme") || node_number(root, "online-ddl", false);
        for (guint k = 0; k < task->instances->len; k++)
            if (k != i)
                g_ptr_array_add(rules->peers, ((InstanceConfig *)task->instances->pdata[k])->rules);
    }
    return true;
}

/* Only the form: which names exist is up to the servers. */
static bool check_timezone(const Node *node, GError **error)
{
    if (!node)
        return true;
    g_autoptr(Pattern) form = pattern_compile(
        "^(?:[+-](?:0?\\d|1[0-4]):[0-5]\\d|(?!local$)[a-z][\\w/+-]{0,63})$", true, error);
    bool matched = false;
    if (!form || !pattern_match(form, node->text, &matched, error))
        return node_blame(node, error);
    return matched ||
           node_fail(node, error, "must be an offset such as +08:00 or a name such as Asia/Tokyo");
}

static bool can_merge(const TaskConfig *task)
{
    const InstanceConfig *first = task->instances->len ? task->instances->pdata[0] : NULL;
    return task->instances->len > 1 || (first && first->rules->of_kind[RULE_ROUTE]->len > 0);
}

static bool read_shard_mode(const Node *root, TaskConfig *task, GError **error)
{
    const Node *mode = node_get(root, "shard-mode");
    if (mode)
        task->shard_mode = mode->number == 0 ? SHARD_MODE_PESSIMISTIC : SHARD_MODE_OPTIMISTIC;
    else if (node_number(root, "is-sharding", false))
        task->shard_mode = SHARD_MODE_PESSIMISTIC;
    else if (can_merge(task))
        task->shard_mode =
            node_get(root, "is-sharding") ? SHARD_MODE_UNCOORDINATED : SHARD_MODE_PESSIMISTIC;
    task->shard_mode_is_stated = mode || node_number(root, "is-sharding", false);
    const Node *strict = node_get(root, "strict-optimistic-shard-mode");
    task->strict_optimistic = strict && strict->number;
    return !task->strict_optimistic || task->shard_mode == SHARD_MODE_OPTIMISTIC ||
           node_fail(strict, error, "needs shard-mode: optimistic");
}

static bool read_task(const Node *root, const PasswordKey *key, TaskConfig *task, GError **error)
{
    const Node *mode = node_get(root, "task-mode");
    task->validates_only = g_ascii_strcasecmp(mode->text, "validate") == 0;
    if (mode->number > TASK_MODE_ALL && !task->validates_only)
        return node_fail(mode, error, "not supported: %s needs dump files, and the copy has none",
                         mode->text);
    const Node *meta_schema = node_get(root, "meta-schema");
    task->name = node_dup(root, "name");
    task->mode = task->validates_only ? TASK_MODE_INCREMENTAL : (TaskMode)mode->number;
    task->meta_schema = g_strdup(meta_schema ? meta_schema->text : DEFAULT_META_SCHEMA);
    task->remove_meta = node_number(root, "remove-meta", false);
    task->timezone = node_dup(root, "timezone");
    task->ignored_checks = node_strings(node_get(root, "ignore-checking-items"));
    task->accounts = node_strings(node_get(root, "accounts"));
    return identifier_check(node_get(root, "name"), MAX_NAME_LENGTH, error) &&
           (!meta_schema || identifier_check(meta_schema, MAX_NAME_LENGTH, error)) &&
           check_timezone(node_get(root, "timezone"), error) &&
           database_read(node_get(root, "target-database"), key, &task->target, error) &&
           check_config_read(root, key, &task->target, &task->check, error) &&
           throttle_config_read(node_get(root, "throttle"), key, &task->throttle, error) &&
           read_instances(root, task, error) && read_shard_mode(root, task, error);
}

TaskConfig *task_config_of(Document *document, const PasswordKey *key, GError **error)
{
    if (!keys_check(document, KEY_TABLES(TASK_KEYS), error))
        return NULL;
    g_autoptr(TaskConfig) task = g_new0(TaskConfig, 1);
    task->instances = g_ptr_array_new_with_free_func(free_instance);
    task->warnings = g_ptr_array_ref(document->warnings);
    return read_task(document->root, key, task, error) ? g_steal_pointer(&task) : NULL;
}

TaskConfig *task_config_parse_with_key(Slice text, const char *origin, const PasswordKey *key,
                                       GError **error)
{
    g_autoptr(Document) document = document_read_yaml(text, origin, error);
    return document ? task_config_of(document, key, error) : NULL;
}

TaskConfig *task_config_parse(Slice text, const char *origin, GError **error)
{
    return task_config_parse_with_key(text, origin, NULL, error);
}

void task_config_free(TaskConfig *task)
{
    if (!task)
        return;
    g_free(task->name);
    g_free(task->meta_schema);
    database_clear(&task->target);
    check_config_clear(&task->check);
    g_clear_pointer(&task->throttle.replicas, g_ptr_array_unref);
    g_free(task->timezone);
    g_clear_pointer(&task->ignored_checks, g_ptr_array_unref);
    g_clear_pointer(&task->accounts, g_ptr_array_unref);
    g_clear_pointer(&task->instances, g_ptr_array_unref);
    g_clear_pointer(&task->warnings, g_ptr_array_unref);
    g_free(task);
}

const InstanceConfig *task_config_instance(const TaskConfig *task, const char *source_id)
{
    FOR_EACH (const InstanceConfig, instance, task->instances)
        if (g_str_equal(instance->source_id, source_id))
            return instance;
    return NULL;
}

bool task_config_ignores_check(const TaskConfig *task, const char *item)
{
    return task_config_waives_guard(task, item) || task_config_waives_guard(task, "all");
}

bool task_config_waives_guard(const TaskConfig *task, const char *item)
{
    for (guint i = 0; i < task->ignored_checks->len; i++)
        if (g_ascii_strcasecmp(g_ptr_array_index(task->ignored_checks, i), item) == 0)
            return true;
    return false;
}

void task_config_apply_source(TaskConfig *task, const SourceConfig *source)
{
    const InstanceConfig *instance = task_config_instance(task, source->source_id);
    if (!instance)
        return;
    Rules *rules = instance->rules;
    rules->case_sensitive |= source->case_sensitive;

    g_autoptr(GHashTable) taken = string_map_new(NULL);
    const GPtrArray *own = rules->of_kind[RULE_FILTER];
    for (guint i = 0; i < own->len; i++)
        g_hash_table_add(taken, selector_key(rules, g_ptr_array_index(own, i)));
    FOR_EACH (Rule, filter, source->filters) {
        g_autofree char *key = selector_key(rules, filter);
        if (g_hash_table_contains(taken, key))
            g_ptr_array_add(task->warnings,
                            g_strdup_printf("%s: filters: no effect on task %s, which has a filter "
                                            "with the same patterns",
                                            filter->name, task->name));
        else
            rules_add(rules, filter);
    }
}
