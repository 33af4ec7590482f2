/* The file is checked against its own keys, and then copied, with its line numbers, into the shape
 * of a task file, so that one reader serves both. */
#include "lib/config/sync_diff.h"

#include "lib/base/error.h"
#include "lib/config/sections.h"

static const char OLD_FORMAT[] = "this is the file of a release before 5.3; write it with "
                                 "[data-sources] and [task]";
static const char FROM_DM[] = "check a task of a cluster with `check-data TASK`";
static const char OWN_INDEX[] = "ranges follow the key that both sides index";
static const char INLINE_PEM[] = "name the files with ca-path, cert-path and key-path";

static const Key SECURITY_KEYS[] = {
    {"mode", .type = KEY_TEXT},
    {"ca-path", .type = KEY_TEXT},
    {"cert-path", .type = KEY_TEXT},
    {"key-path", .type = KEY_TEXT},
    {"ca-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {"cert-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {"key-bytes", KEY_ANYTHING, .refused = INLINE_PEM},
    {0},
};

static const Key DATA_SOURCE_KEYS[] = {
    {"host", KEY_TEXT, .required = true},
    {"port", KEY_NUMBER, .max = UINT16_MAX},
    {"user", KEY_TEXT, .required = true},
    {"password", .type = KEY_PASSWORD},
    {"route-rules", KEY_TEXT, .shape = SHAPE_LIST},
    {"snapshot", .type = KEY_TEXT},
    {"sql-mode", KEY_TEXT, .no_effect = "rows are read in one mode, which shows them as stored"},
    {"sql-hint-use-index", KEY_TEXT, .no_effect = OWN_INDEX},
    {"session", KEY_TEXT, .shape = SHAPE_NAMED},
    {"security", KEY_SECTION, .keys = SECURITY_KEYS},
    {0},
};

static const Key JOB_KEYS[] = {
    {"output-dir", .type = KEY_TEXT},
    {"source-instances", KEY_TEXT, SHAPE_LIST, .required = true},
    {"source-routes", KEY_TEXT, .shape = SHAPE_LIST},
    {"target-instance", KEY_TEXT, .required = true},
    {"target-check-tables", KEY_TEXT, SHAPE_LIST, .required = true},
    {"target-configs", KEY_TEXT, .shape = SHAPE_LIST},
    {0},
};

static const Key TABLE_KEYS[] = {
    {"target-tables", KEY_TEXT, SHAPE_LIST, .required = true},
    {"range", .type = KEY_TEXT},
    {"ignore-columns", KEY_TEXT, .shape = SHAPE_LIST},
    {"chunk-size", KEY_NUMBER, .max = CHECK_MAX_CHUNK_ROWS},
    {"index-fields", KEY_TEXT, SHAPE_LIST, .no_effect = OWN_INDEX},
    {"collation", KEY_TEXT, .no_effect = "keys are paired by their bytes, in any order"},
    {0},
};

static const Key FILE_KEYS[] = {
    {"check-thread-count", KEY_NUMBER, .max = INT32_MAX},
    {"export-fix-sql", .type = KEY_BOOL},
    {"check-struct-only", .type = KEY_BOOL},
    {"check-data-only", KEY_BOOL, .no_effect = "definitions that differ are only warnings anyway"},
    {"skip-non-existing-table", .type = KEY_BOOL},
    {"splitter-strategy", KEY_CHOICE, .choices = CHOICES("auto", "limit", "random"),
     .no_effect = OWN_INDEX},
    {"log-level", KEY_TEXT, .no_effect = "there is no log"},
    {"dm-addr", KEY_TEXT, .refused = FROM_DM},
    {"dm-task", KEY_TEXT, .refused = FROM_DM},
    {"data-sources", KEY_SECTION, SHAPE_NAMED, .required = true, .keys = DATA_SOURCE_KEYS},
    {"routes", KEY_SECTION, SHAPE_NAMED, .keys = ROUTE_KEYS},
    {"task", KEY_SECTION, .required = true, .keys = JOB_KEYS},
    {"table-configs", KEY_SECTION, SHAPE_NAMED, .keys = TABLE_KEYS},
    {0},
};

/* Builds the task's document. After the first failure it does nothing. */
typedef struct {
    const Node *file;
    Document *document;
    GError *error;
} SyncDiffImport;

static Node *add(SyncDiffImport *translation, Node *parent, const char *key, NodeKind kind,
                 const char *text, const Node *like)
{
    return translation->error ? NULL
                              : node_add(translation->document, parent, key, like->line, kind,
                                         slice_of_string(text), &translation->error);
}

static void copy(SyncDiffImport *translation, Node *parent, const char *key, const Node *original)
{
    if (original && !translation->error)
        node_add_copy(parent, key, original->line, original, &translation->error);
}

/* Without empty entries, which the tool's own template has. */
static void copy_items(SyncDiffImport *translation, Node *list, const Node *original)
{
    for (unsigned i = 0; i < node_count(original); i++)
        if (*node_at(original, i)->text)
            copy(translation, list, NULL, node_at(original, i));
}

static const Node *look_up(SyncDiffImport *translation, const char *section, const Node *name)
{
    const Node *found = node_get(node_get(translation->file, section), name->text);
    if (!found && !translation->error)
        node_fail(name, &translation->error, "there is no [%s.%s]", section, name->text);
    return found;
}

static Node *add_server(SyncDiffImport *translation, Node *parent, const char *key,
                        const Node *name)
{
    static const char *const PLAIN[] = {"host", "port", "user", "password"};
    static const char *const SECURITY[][2] = {{"mode", "mode"},
                                              {"ca-path", "ssl-ca"},
                                              {"cert-path", "ssl-cert"},
                                              {"key-path", "ssl-key"}};
    const Node *source = look_up(translation, "data-sources", name);
    Node *server = add(translation, parent, key, NODE_MAP, "", source);
    for (size_t i = 0; i < G_N_ELEMENTS(PLAIN); i++)
        copy(translation, server, PLAIN[i], node_get(source, PLAIN[i]));
    Node *security = add(translation, server, "security", NODE_MAP, "", source);
    for (size_t i = 0; i < G_N_ELEMENTS(SECURITY); i++)
        copy(translation, security, SECURITY[i][1],
             node_get(node_get(source, "security"), SECURITY[i][0]));
    Node *session = add(translation, server, "session", NODE_MAP, "", source);
    const Node *variables = node_get(source, "session"), *snapshot = node_get(source, "snapshot");
    for (unsigned i = 0; i < node_count(variables); i++)
        copy(translation, session, node_at(variables, i)->key, node_at(variables, i));
    if (snapshot && g_str_equal(snapshot->text, "auto") && !translation->error)
        node_fail(snapshot, &translation->error, "not supported: auto needs TiCDC; give a time");
    copy(translation, session, "tidb_snapshot", snapshot);
    return server;
}

static void add_instances(SyncDiffImport *translation, Node *root, const Node *job)
{
    const Node *names = node_get(job, "source-instances");
    Node *instances = add(translation, root, "mysql-instances", NODE_LIST, "", names);
    for (unsigned i = 0; i < node_count(names); i++) {
        const Node *name = node_at(names, i), *source = look_up(translation, "data-sources", name);
        Node *instance = add(translation, instances, NULL, NODE_MAP, "", name);
        copy(translation, instance, "source-id", name);
        Node *routes = add(translation, instance, "route-rules", NODE_LIST, "", name);
        const Node *own = node_get(source, "route-rules");
        copy_items(translation, routes, own ? own : node_get(job, "source-routes"));
    }
}

static void add_check(SyncDiffImport *translation, Node *root, const Node *job)
{
    Node *check = add(translation, root, "check-data", NODE_MAP, "", job);
    const Node *threads = node_get(translation->file, "check-thread-count");
    if (node_number(translation->file, "check-thread-count", 0) > CHECK_MAX_THREADS) {
        g_autofree char *most = g_strdup_printf("%d", CHECK_MAX_THREADS);
        node_warn(threads, "only %s threads are used", most);
        add(translation, check, "threads", NODE_SCALAR, most, threads);
    } else {
        copy(translation, check, "threads", threads);
    }
    copy(translation, check, "only", node_get(job, "target-check-tables"));
    Node *tables = add(translation, check, "tables", NODE_LIST, "", job);
    const Node *names = node_get(job, "target-configs");
    for (unsigned i = 0; i < node_count(names); i++) {
        if (!*node_at(names, i)->text)
            continue;
        const Node *config = look_up(translation, "table-configs", node_at(names, i));
        Node *table = add(translation, tables, NULL, NODE_MAP, "", config);
        copy(translation, table, "match", node_get(config, "target-tables"));
        copy(translation, table, "range", node_get(config, "range"));
        copy(translation, table, "chunk-size", node_get(config, "chunk-size"));
        copy_items(translation, add(translation, table, "ignore-columns", NODE_LIST, "", config),
                   node_get(config, "ignore-columns"));
    }
}

static void warn_of_unused_configs(const Node *file, const Node *job)
{
    const Node *configs = node_get(file, "table-configs");
    g_autoptr(GPtrArray) used = node_strings(node_get(job, "target-configs"));
    for (unsigned i = 0; i < node_count(configs); i++)
        if (!g_ptr_array_find_with_equal_func(used, node_at(configs, i)->key, g_str_equal, NULL))
            node_warn(node_at(configs, i), "no effect: the task's target-configs does not name it");
}

static void free_database(void *config)
{
    database_clear(config);
    g_free(config);
}

static void take_warnings(TaskConfig *task, const Document *document)
{
    for (guint i = 0; i < document->warnings->len; i++)
        g_ptr_array_add(task->warnings, g_strdup(document->warnings->pdata[i]));
}

static bool read_sources(const Document *file, const Node *job, SyncDiffConfig *config,
                         GError **error)
{
    const Node *names = node_get(job, "source-instances");
    for (unsigned i = 0; i < node_count(names); i++) {
        g_autoptr(Document) document = document_new(file->origin, 0, 0, error);
        SyncDiffImport translation = {file->root, document, NULL};
        const Node *server = add_server(&translation, NULL, NULL, node_at(names, i));
        if (translation.error)
            return error_move(error, &translation.error);
        g_ptr_array_add(config->sources, g_new0(DbConfig, 1));
        if (!keys_check(document, KEY_TABLES(DATABASE_KEYS), error) ||
            !database_read(server, NULL, config->sources->pdata[i], error))
            return false;
        take_warnings(config->task, document);
    }
    return true;
}

static TaskConfig *read_task(const Document *file, const Node *job, GError **error)
{
    g_autoptr(Document) document = document_new(file->origin, 0, 0, error);
    SyncDiffImport translation = {file->root, document, NULL};
    Node *root = add(&translation, NULL, NULL, NODE_MAP, "", job);
    add(&translation, root, "name", NODE_SCALAR, "sync-diff", job);
    add(&translation, root, "task-mode", NODE_SCALAR, "incremental", job);
    add_server(&translation, root, "target-database", node_get(job, "target-instance"));
    copy(&translation, root, "routes", node_get(file->root, "routes"));
    add_instances(&translation, root, job);
    add_check(&translation, root, job);
    if (!translation.error)
        return task_config_of(document, NULL, error);
    error_move(error, &translation.error);
    return NULL;
}

static bool refuse_old_format(const Node *file, GError **error)
{
    const Node *old = node_get(file, "source-db");
    return !old || node_fail(old, error, "not supported: %s", OLD_FORMAT);
}

SyncDiffConfig *sync_diff_config_parse(Slice text, const char *origin, GError **error)
{
    g_autoptr(Document) file = document_read_toml(text, origin, error);
    if (!file || !refuse_old_format(file->root, error) ||
        !keys_check(file, KEY_TABLES(FILE_KEYS), error))
        return NULL;
    const Node *job = node_get(file->root, "task"), *output = node_get(job, "output-dir");
    g_autoptr(SyncDiffConfig) config = g_new0(SyncDiffConfig, 1);
    config->sources = g_ptr_array_new_with_free_func(free_database);
    config->task = read_task(file, job, error);
    if (!config->task || !read_sources(file, job, config, error))
        return NULL;
    warn_of_unused_configs(file->root, job);
    take_warnings(config->task, file);
    CheckConfig *check = &config->task->check;
    check->definitions_only = node_number(file->root, "check-struct-only", false);
    check->skips_absent_tables = node_number(file->root, "skip-non-existing-table", false);
    check->expects_sources = true;
    if (output)
        config->state_dir = g_build_filename(output->text, "checkpoint", NULL);
    if (output && node_number(file->root, "export-fix-sql", true))
        config->fix_dir =
            g_strdup_printf("%s/fix-on-%s", output->text, node_text(job, "target-instance"));
    return g_steal_pointer(&config);
}

void sync_diff_config_free(SyncDiffConfig *config)
{
    task_config_free(config->task);
    g_ptr_array_unref(config->sources);
    g_free(config->state_dir);
    g_free(config->fix_dir);
    g_free(config);
}
