#include "lib/config/copy.h"

#include "lib/config/sections.h"
#include "lib/config/syntax/scalar.h"

enum {
    DEFAULT_READ_THREADS = 4,
    DEFAULT_WRITE_THREADS = 16,
    DEFAULT_SNAPSHOT_AGE_MS = 120000,
};

static const char NO_FILES[] = "the copy streams to the target and writes no files";
static const char THROUGH_SQL[] = "rows are always loaded through SQL";
static const char OWN_TLS[] = "the copy connects as the source file's security section says";

/* In the order of OnDuplicate. */
static const char *const ON_DUPLICATE_CHOICES[] = {"error", "replace", "ignore", NULL};

const Key DUMPER_KEYS[] = {
    {"threads", KEY_NUMBER, .max = MAX_THREADS},
    {"rows", .type = KEY_NUMBER},
    {"statement-size", .type = KEY_NUMBER},
    {"where", .type = KEY_TEXT},
    {"max-snapshot-age", .type = KEY_DURATION},
    {"extra-args", .type = KEY_TEXT},
    {"mydumper-path", KEY_TEXT, .no_effect = "the copy is built in"},
    {"chunk-filesize", KEY_TEXT, .no_effect = NO_FILES},
    {"skip-tz-utc", KEY_BOOL, NEVER_ANY_EFFECT("TIMESTAMP values always keep their instant")},
    {0},
};

const Key LOADER_KEYS[] = {
    {"pool-size", KEY_NUMBER, .max = MAX_THREADS},
    {"on-duplicate-logical", KEY_CHOICE, .choices = ON_DUPLICATE_CHOICES},
    {"on-duplicate", KEY_CHOICE, .choices = ON_DUPLICATE_CHOICES},
    {"dir", KEY_TEXT, .no_effect = NO_FILES},
    {"import-mode", KEY_CHOICE, .no_effect = THROUGH_SQL,
     .choices = CHOICES("logical", "physical", "import-into", "sql", "loader")},
    {"on-duplicate-physical", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"sorting-dir-physical", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"disk-quota-physical", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"checksum-physical", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"analyze", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"range-concurrency", KEY_NUMBER, .no_effect = THROUGH_SQL},
    {"compress-kv-pairs", KEY_TEXT, .no_effect = THROUGH_SQL},
    {"pd-addr", KEY_TEXT, .no_effect = THROUGH_SQL},
    {0},
};

/* One option of extra-args, as it was written. */
typedef struct {
    const Node *node;
    const char *name;
    const char *value;
} Argument;

typedef bool ArgumentReader(const Argument *argument, CopyConfig *copy, GError **error);

static bool read_count(const Argument *argument, int64_t max, uint64_t *count, GError **error)
{
    int64_t number = 0;
    if (!scalar_read_number(argument->value, &number) || number < 1 || number > max)
        return node_fail(argument->node, error,
                         "%s takes a whole number from 1 to %" G_GINT64_FORMAT, argument->name,
                         max);
    *count = (uint64_t)number;
    return true;
}

static bool read_threads(const Argument *argument, CopyConfig *copy, GError **error)
{
    uint64_t threads = 0;
    if (!read_count(argument, MAX_THREADS, &threads, error))
        return false;
    copy->read_threads = (unsigned)threads;
    return true;
}

static bool read_rows(const Argument *argument, CopyConfig *copy, GError **error)
{
    return read_count(argument, INT64_MAX, &copy->chunk_rows, error);
}

static bool read_statement_size(const Argument *argument, CopyConfig *copy, GError **error)
{
    return read_count(argument, INT64_MAX, &copy->statement_bytes, error);
}

static bool read_where(const Argument *argument, CopyConfig *copy, GError **error)
{
    if (copy->where)
        return node_fail(argument->node, error, "%s: there already is a condition", argument->name);
    copy->where = g_strdup(argument->value);
    return condition_check(argument->node, copy->where, error);
}

static bool set_consistency(const Argument *argument, CopyConsistency consistency, CopyConfig *copy,
                            GError **error)
{
    if (consistency == CONSISTENCY_AUTO)
        return true;
    if (copy->consistency != CONSISTENCY_AUTO && copy->consistency != consistency)
        return node_fail(argument->node, error, "%s contradicts an earlier option", argument->name);
    copy->consistency = consistency;
    return true;
}

static bool read_consistency(const Argument *argument, CopyConfig *copy, GError **error)
{
    static const char *const LEVELS[] = {
        [CONSISTENCY_AUTO] = "auto",
        [CONSISTENCY_FLUSH] = "flush",
        [CONSISTENCY_LOCK] = "lock",
        [CONSISTENCY_NONE] = "none",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(LEVELS); i++)
        if (g_ascii_strcasecmp(argument->value, LEVELS[i]) == 0)
            return set_consistency(argument, (CopyConsistency)i, copy, error);
    return node_fail(argument->node, error, "--consistency takes auto, flush, lock or none");
}

static bool read_no_locks(const Argument *argument, CopyConfig *copy, GError **error)
{
    return set_consistency(argument, CONSISTENCY_NONE, copy, error);
}

static bool read_lock_tables(const Argument *argument, CopyConfig *copy, GError **error)
{
    return set_consistency(argument, CONSISTENCY_LOCK, copy, error);
}

static bool read_no_views(G_GNUC_UNUSED const Argument *argument, CopyConfig *copy,
                          G_GNUC_UNUSED GError **error)
{
    copy->skip_views = true;
    return true;
}

static bool may_narrow(const Argument *argument, const void *earlier, GError **error)
{
    if (earlier)
        return node_fail(argument->node, error, "%s is given twice", argument->name);
    node_warn(argument->node,
              "%s narrows only the copy; to stop changes too, use a block-allow-list",
              argument->name);
    return true;
}

static bool read_name_list(const Argument *argument, char ***names, GError **error)
{
    if (!may_narrow(argument, *names, error))
        return false;
    *names = g_strsplit(argument->value, ",", -1);
    for (char **name = *names; *name; name++)
        g_strstrip(*name);
    return true;
}

static bool read_schemas(const Argument *argument, CopyConfig *copy, GError **error)
{
    return read_name_list(argument, &copy->schemas, error);
}

static bool read_tables(const Argument *argument, CopyConfig *copy, GError **error)
{
    return read_name_list(argument, &copy->tables, error);
}

static bool read_regex(const Argument *argument, CopyConfig *copy, GError **error)
{
    if (!may_narrow(argument, copy->table_pattern, error))
        return false;
    copy->table_pattern = pattern_compile(argument->value, true, error);
    return copy->table_pattern || node_blame(argument->node, error);
}

/* The options of mydumper and Dumpling that have a meaning here, or plainly none. */
typedef struct {
    const char *name;
    const char *letter;
    bool takes_value;
    ArgumentReader *read;
    const char *no_effect;
} Option;

static const Option OPTIONS[] = {
    {"--threads", "-t", true, .read = read_threads},
    {"--rows", "-r", true, .read = read_rows},
    {"--statement-size", "-s", true, .read = read_statement_size},
    {"--where", NULL, true, .read = read_where},
    {"--consistency", NULL, true, .read = read_consistency},
    {"--no-locks", "-k", false, .read = read_no_locks},
    {"--lock-all-tables", NULL, false, .read = read_lock_tables},
    {"--no-views", "-W", false, .read = read_no_views},
    {"--database", "-B", true, .read = read_schemas},
    {"--tables-list", "-T", true, .read = read_tables},
    {"--regex", "-x", true, .read = read_regex},
    {"--filesize", "-F", true, .no_effect = NO_FILES},
    {"--chunk-filesize", NULL, true, .no_effect = NO_FILES},
    {"--escape-backslash", NULL, false, .no_effect = NO_FILES},
    {"--complete-insert", NULL, false, .no_effect = NO_FILES},
    {"--skip-tz-utc", NULL, false, .no_effect = "TIMESTAMP values always keep their instant"},
    {"--transactional-consistency", NULL, false, .no_effect = "the copy reads from a snapshot"},
    {"--trx-consistency-only", NULL, false, .no_effect = "the copy reads from a snapshot"},
    {"--less-locking", NULL, false, .no_effect = "locks are always brief"},
    {"--verbose", "-v", true, .no_effect = "the worker's log-level applies"},
    {"--ca", NULL, true, .no_effect = OWN_TLS},
    {"--cert", NULL, true, .no_effect = OWN_TLS},
    {"--key", NULL, true, .no_effect = OWN_TLS},
};

static const Option *find_option(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OPTIONS); i++)
        if (g_str_equal(name, OPTIONS[i].name) || g_strcmp0(name, OPTIONS[i].letter) == 0)
            return &OPTIONS[i];
    return NULL;
}

/* Takes one option off *words: --name VALUE, --name=VALUE, -n VALUE, -nVALUE or a switch. */
static bool read_option(const Node *node, char ***words, CopyConfig *copy, GError **error)
{
    const char *word = *(*words)++;
    if (word[0] != '-' || !word[1])
        return node_fail(node, error,
                         "has a word that belongs to no option; put a value with spaces in quotes");
    size_t size = word[1] == '-' ? strcspn(word, "=") : (size_t)(g_utf8_next_char(word + 1) - word);
    g_autofree char *name = g_strndup(word, size);
    const Option *option = find_option(name);
    if (!option)
        return node_fail(node, error, "not supported: the copy has no counterpart of %s", name);

    Argument argument = {node, name, word[size] ? word + size + (word[size] == '=') : NULL};
    if (option->takes_value && !argument.value && **words)
        argument.value = *(*words)++;
    if (option->takes_value && (!argument.value || !*argument.value))
        return node_fail(node, error, "%s needs a value", name);
    if (!option->read) {
        node_warn(node, "%s has no effect: %s", name, option->no_effect);
        return true;
    }
    int64_t on = true;
    if (!option->takes_value && argument.value && !scalar_read_bool(argument.value, &on))
        return node_fail(node, error, "%s takes no value but true or false", name);
    return !on || option->read(&argument, copy, error);
}

static bool read_extra_args(const Node *node, CopyConfig *copy, GError **error)
{
    if (!node || !node->text[strspn(node->text, " \t\n")])
        return true;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(node->text, NULL, &words, NULL))
        return node_fail(node, error, "cannot be split into words; is a quote left open?");
    for (char **next = words; *next;)
        if (!read_option(node, &next, copy, error))
            return false;
    return true;
}

bool copy_read(const Node *dumper, const Node *loader, CopyConfig *copy, GError **error)
{
    copy->read_threads = count_or(dumper, "threads", DEFAULT_READ_THREADS);
    copy->write_threads = count_or(loader, "pool-size", DEFAULT_WRITE_THREADS);
    copy->chunk_rows = (uint64_t)node_number(dumper, "rows", 0);
    copy->statement_bytes = (uint64_t)node_number(dumper, "statement-size", 0);
    copy->where = node_dup(dumper, "where");
    copy->snapshot_age_ms = node_number(dumper, "max-snapshot-age", DEFAULT_SNAPSHOT_AGE_MS);

    const Node *older = node_get(loader, "on-duplicate");
    copy->on_duplicate = (OnDuplicate)node_number(loader, "on-duplicate-logical",
                                                  older ? older->number : ON_DUPLICATE_ERROR);
    if (older && older->number != copy->on_duplicate)
        node_warn(older, "no effect: on-duplicate-logical is given");
    return condition_check(node_get(dumper, "where"), copy->where, error) &&
           read_extra_args(node_get(dumper, "extra-args"), copy, error);
}

void copy_clear(CopyConfig *copy)
{
    g_free(copy->where);
    g_strfreev(copy->schemas);
    g_strfreev(copy->tables);
    pattern_free(copy->table_pattern);
}

static bool lists(char **names, const char *name)
{
    for (; *names; names++)
        if (g_ascii_strcasecmp(*names, name) == 0)
            return true;
    return false;
}

bool copy_config_selects(const CopyConfig *copy, const TableName *name, bool *selected,
                         GError **error)
{
    *selected = !copy->schemas || lists(copy->schemas, name->schema);
    if (!*selected || !name->table)
        return true;
    g_autofree char *qualified = g_strconcat(name->schema, ".", name->table, NULL);
    *selected = !copy->tables || lists(copy->tables, qualified) || lists(copy->tables, name->table);
    return !*selected || !copy->table_pattern ||
           pattern_match(copy->table_pattern, qualified, selected, error);
}
