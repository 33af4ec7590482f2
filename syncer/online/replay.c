/* A swap that the target follows by altering its table: first the constraints' names, then the
 * shadow's own ALTERs, and then whatever still differs from the shadow's definition. */
#include "lib/base/error.h"
#include "lib/db/quote.h"
#include "lib/sql/definition/constraints.h"
#include "syncer/online/online_private.h"
#include "target/ddl/definition_diff.h"
#include "target/ddl/table_sql.h"

enum {
    UTF8MB4_GENERAL_CI = 45,
    MODE_STRICT_ALL_TABLES = 1 << 22,
};

typedef struct {
    OnlineDdl *online;
    const TableName *real;
    const TableName *shadow;
    bool is_seen;        /* from its CREATE TABLE on */
    const Query *create; /* NULL unless it is seen, and that was kept */
    GPtrArray *alters;   /* OwnQuery; borrowed */
    TableDef *first;     /* what create spells out; else NULL */
    TableDef *last;      /* the shadow's definition now; NULL if it is not known */
    bool extras;
} Swap;

static void swap_clear(Swap *swap)
{
    g_clear_pointer(&swap->alters, g_ptr_array_unref);
    g_clear_pointer(&swap->first, table_def_free);
    g_clear_pointer(&swap->last, table_def_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Swap, swap_clear)

void own_query_free(OwnQuery *own)
{
    query_clear(&own->query);
    g_bytes_unref(own->body);
    g_clear_pointer(&own->source, table_def_free);
    g_free(own);
}

/* Takes body, which stands for the event's. */
static OwnQuery *own_query_new(OnlineDdl *online, Event event, GBytes *body, GError **error)
{
    OwnQuery *own = g_new0(OwnQuery, 1);
    g_ptr_array_add(online->queries, own);
    own->body = body;
    event.body = slice_of(g_bytes_get_data(body, NULL), g_bytes_get_size(body));
    bool read = query_decode(&event, online->sync->scope.fold_names, false, &own->query, error) &&
                (own->query.statement || error_move(error, &own->query.parse_error));
    return read ? own : NULL;
}

/* The source has the rows to satisfy a foreign key, and the resync brings them. */
static OwnQuery *compose(OnlineDdl *online, const char *schema, const char *sql, GError **error)
{
    QueryEvent settings = online->query->event;
    settings.schema = slice_of_string(schema);
    settings.sql = slice_of_string(sql);
    settings.sql_mode = MODE_STRICT_ALL_TABLES;
    settings.client_collation = settings.connection_collation = UTF8MB4_GENERAL_CI;
    settings.explicit_defaults_for_timestamp = SETTING_ON;
    settings.foreign_key_checks = false;
    return own_query_new(online, online->query->origin, event_encode_query(&settings), error);
}

static bool add_step(OnlineDdl *online, OwnQuery *step, const TableName *as)
{
    if (step) {
        step->as = as;
        g_ptr_array_add(online->steps, step);
    }
    return step != NULL;
}

bool replay_add_statement(OnlineDdl *online, const char *sql, GError **error)
{
    return add_step(online, compose(online, online->query->schema, sql, error), NULL);
}

static bool add_clauses(const Swap *swap, const GString *clauses, GError **error)
{
    const TableName *shadow = swap->shadow;
    g_autofree char *sql = target_sql_alter(shadow, clauses->str);
    return clauses->len == 0 ||
           add_step(swap->online, compose(swap->online, shadow->schema, sql, error), swap->real);
}

static bool take_event(void *data, const Event *event, GError **error)
{
    Swap *swap = data;
    OwnQuery *own =
        own_query_new(swap->online, *event, g_bytes_new(event->body.data, event->body.size), error);
    if (own && statement_kind(own->query.statement) == STATEMENT_CREATE_TABLE)
        swap->create = &own->query;
    else if (own)
        g_ptr_array_add(swap->alters, own);
    return own != NULL;
}

/* A definition that is unconfirmed may be the target's, copied by LIKE. */
static bool find_last_definition(Swap *swap, GError **error)
{
    OnlineDdl *online = swap->online;
    TrackedRecord tracked = schema_tracker_record(online->sync->scope.tracker, swap->shadow);
    if ((!swap->is_seen || (tracked.text && !tracked.unconfirmed)) &&
        !online_find_definition(online, swap->shadow, &swap->last, error))
        return false;
    if (!swap->last && tracked.text && (!swap->is_seen || swap->first))
        swap->last = table_def_parse(tracked.text, false, NULL);
    const Statement *statement = online->query->statement;
    if (swap->last && statement_kind(statement) == STATEMENT_ALTER_TABLE &&
        table_name_equal(&statement_part(statement, 0)->table, swap->shadow)) {
        g_autoptr(TableDef) before = swap->last;
        swap->last = table_def_alter(before, statement, NULL);
    }
    return true;
}

/* Fills a swap that has only its first three fields. */
static bool read_swap(Swap *swap, GError **error)
{
    OnlineDdl *online = swap->online;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) real = {0};
    uint64_t count = 0;
    swap->alters = g_ptr_array_new();
    if (!rules_online_role(online->sync->scope.rules, swap->shadow, &named, &real, error) ||
        (named == ONLINE_SHADOW &&
         !online_count_kept(online, swap->real, swap->shadow, &count, error)))
        return false;
    swap->is_seen = count > 0;
    if (swap->is_seen && !kept_read_events(online->meta, online->sync->db,
                                           KEPT(KEPT_SHADOW, swap->real), take_event, swap, error))
        return false;
    if (swap->create && !statement_part(swap->create->statement, 0)->other.table)
        swap->first = table_def_create(swap->create->statement, NULL, NULL);
    if (!find_last_definition(swap, error))
        return false;
    Model model = {swap->is_seen ? swap->first : swap->last,
                   swap->first && swap->create ? swap->create->text : NULL};
    return target_has_extras(online, swap->real, swap->shadow, model, &swap->extras, error);
}

static TableDef *read_target(OnlineDdl *online, const TableName *name, GError **error)
{
    const char *text = fact_target_text(online, name, error);
    bool mariadb = db_is_mariadb(online->sync->db);
    return text ? table_def_parse(text, mariadb, error) : NULL;
}

/* By now the shadow's rows may show a column that LIKE took from the target's table alone. */
bool replay_is_needed(OnlineDdl *online, const TableName *real, const TableName *shadow,
                      bool *extras, GError **error)
{
    g_auto(Swap) swap = {.online = online, .real = real, .shadow = shadow};
    const char *text = fact_target_text(online, shadow, error);
    if (!text || !read_swap(&swap, error))
        return false;
    g_autoptr(TableDef) copy = *text ? read_target(online, shadow, NULL) : NULL;
    *extras = swap.extras || (copy && swap.last && definition_has_other_column(copy, swap.last));
    if (*extras && !swap.extras)
        fact_note(online, "extras of ", real, "a column of its own");
    return true;
}

/* pt-online-schema-change adds underscores to a constraint's name, or takes them away. */
static const Constraint *find_twin(const GPtrArray *list, const Constraint *wanted)
{
    FOR_EACH (const Constraint, other, list) {
        bool same = other->kind == wanted->kind && other->parts->len == wanted->parts->len;
        if (same && other->name &&
            name_equal(other->name + strspn(other->name, "_"),
                       wanted->name + strspn(wanted->name, "_")))
            return other;
        for (guint k = 0; same && k < other->parts->len; k++)
            same = wanted->kind == CONSTRAINT_FOREIGN && !other->name &&
                   g_strcmp0(constraint_part(other, k)->column,
                             constraint_part(wanted, k)->column) == 0;
        if (same)
            return other;
    }
    return NULL;
}

/* Replaces the name where it follows the word KEY. */
static void rename_key_in(GString *sql, const char *from, const char *to)
{
    for (const char *at = strstr(sql->str, from); at; at = strstr(at + 1, from)) {
        const char *before = at, *after = at + strlen(from);
        while (before > sql->str && (before[-1] == '`' || g_ascii_isspace(before[-1])))
            before--;
        if (before - sql->str < 3 || g_ascii_strncasecmp(before - 3, "KEY", 3) != 0 ||
            g_ascii_isalnum(*after) || *after == '_')
            continue;
        gssize offset = at - sql->str;
        g_string_insert(g_string_erase(sql, offset, (gssize)strlen(from)), offset, to);
        at = sql->str + offset;
    }
}

/* Shards need not agree on a constraint's name, so a merged table keeps its own. */
static bool drop_by_own_name(const Swap *swap, const char *shadows, const char *own, GError **error)
{
    for (guint i = 0; i < swap->alters->len; i++) {
        const Query *query = &((const OwnQuery *)swap->alters->pdata[i])->query;
        g_autoptr(GString) sql = g_string_new(query->text);
        rename_key_in(sql, shadows, own);
        if (!g_str_equal(sql->str, query->text) &&
            !(swap->alters->pdata[i] = compose(swap->online, query->schema, sql->str, error)))
            return false;
    }
    return true;
}

/* A shard that comes late must repeat the words of a lock that has dropped the key already. */
static bool drop_absent_by_plain_name(const Swap *swap, const GPtrArray *want,
                                      const GPtrArray *have, GError **error)
{
    for (guint i = 0; want && have && i < want->len; i++) {
        const Constraint *key = want->pdata[i];
        if (key->kind == CONSTRAINT_FOREIGN && key->name && *key->name == '_' &&
            !find_twin(have, key) &&
            !drop_by_own_name(swap, key->name, key->name + strspn(key->name, "_"), error))
            return false;
    }
    return true;
}

/* An index that the server made for a foreign key would take the key's new name, unless it has
 * been named by a statement. */
static void pin_index(const TableDef *source, const Constraint *constraint, GString *clauses)
{
    for (guint i = 0; source && constraint->kind == CONSTRAINT_FOREIGN && i < source->keys->len;
         i++) {
        const KeyDef *key = source->keys->pdata[i];
        int column = g_array_index(key->parts, KeyPart, 0).column;
        if (key->implicit && key->parts->len == constraint->parts->len &&
            name_equal(table_def_column(source, (unsigned)column)->name,
                       constraint_part(constraint, 0)->column))
            sql_append(clauses, "%sRENAME KEY %n TO %n", clauses->len ? ", " : "", key->name,
                       key->name);
    }
}

/* A shadow has only the foreign keys that its CREATE TABLE spells out, under other names. */
static bool match_constraints(const Swap *swap, const TableDef *source, GError **error)
{
    OnlineDdl *online = swap->online;
    const char *text = fact_target_text(online, swap->real, error);
    bool merged = false;
    if (!text || !fact_is_merged(online, swap->real, &merged, error))
        return false;
    const DbServer *server = db_server(online->sync->db);
    SqlContext ours = {.default_schema = swap->real->schema,
                       .server_version = server->version,
                       .mariadb = server_is_mariadb(server)};
    SqlContext theirs = swap->create->context;
    theirs.charset = NULL;
    theirs.default_schema = swap->shadow->schema;
    g_autoptr(GPtrArray) have = constraints_parse(text, &ours, NULL, NULL);
    g_autoptr(GPtrArray) want = swap->first
                                    ? constraints_parse(swap->create->text, &theirs, NULL, NULL)
                                    : g_ptr_array_new();
    g_autoptr(GString) pins = g_string_new(NULL), clauses = g_string_new(NULL);
    for (guint i = 0; have && want && i < have->len; i++) {
        const Constraint *own = have->pdata[i];
        bool is_foreign = own->kind == CONSTRAINT_FOREIGN;
        if (!own->name || (!is_foreign && own->kind != CONSTRAINT_CHECK))
            continue;
        const Constraint *twin = find_twin(want, own);
        if (twin ? !twin->name || name_equal(twin->name, own->name) : !is_foreign)
            continue;
        if (merged && twin && !drop_by_own_name(swap, twin->name, own->name, error))
            return false;
        if (merged)
            continue;
        sql_append(clauses, "%sDROP %s %n", clauses->len ? ", " : "",
                   is_foreign ? "FOREIGN KEY" : "CONSTRAINT", own->name);
        if (twin) {
            sql_append(clauses, ", ADD %s", twin->text);
            pin_index(source, own, pins);
        }
    }
    if (merged)
        return drop_absent_by_plain_name(swap, want, have, error);
    return add_clauses(swap, pins, error) && add_clauses(swap, clauses, error);
}

/* What the kept ALTERs make of a definition; NULL if they do not apply to it. */
static TableDef *apply_alters(const Swap *swap, const TableDef *start)
{
    TableDef *def = table_def_copy(start);
    for (guint i = 0; def && i < swap->alters->len; i++) {
        g_autoptr(TableDef) before = def;
        def = table_def_alter(before, ((const OwnQuery *)swap->alters->pdata[i])->query.statement,
                              NULL);
    }
    return def;
}

/* Appends what must follow the kept ALTERs, which it discards if they are not for this table. False
 * if that cannot be told. source may be NULL. */
static bool derive_rest(Swap *swap, const TableDef *source, const TableDef *target,
                        GString *clauses)
{
    if (!swap->last)
        return swap->is_seen;
    const TableDef *start = source ? source : target;
    g_autoptr(TableDef) altered = apply_alters(swap, start);
    g_autoptr(TableDef) altered_target = altered ? apply_alters(swap, target) : NULL;
    if (!altered && !source && swap->is_seen && !swap->first)
        return true;
    if (!altered)
        g_ptr_array_set_size(swap->alters, 0);
    DefinitionChange change = {altered ? altered : start, swap->last,
                               altered_target ? altered_target : target, !source};
    return definition_change_format(&change, clauses);
}

static void refuse(const Swap *swap)
{
    GError **refusal = &swap->online->refusal;
    g_autofree char *real = table_name_format(swap->real);
    g_autofree char *shadow = table_name_format(swap->shadow);
    if (*refusal)
        return;
    error_report(refusal, ERROR_UNSUPPORTED,
                 "%s takes the place of %s, whose table on the target must stay, and the ALTER "
                 "that tells them apart cannot be derived",
                 shadow, real);
    error_set_hint(refusal, "replace this statement with the ALTER that the tool was given; the "
                            "rows are then resynced");
}

bool replay_swap(OnlineDdl *online, const TableName *real, const TableName *shadow, GError **error)
{
    g_auto(Swap) swap = {.online = online, .real = real, .shadow = shadow};
    g_autoptr(TableDef) source = NULL;
    const char *text = fact_target_text(online, real, error);
    if (!text || !read_swap(&swap, error) || !online_find_definition(online, real, &source, error))
        return false;
    g_autoptr(TableDef) target = *text ? read_target(online, real, error) : NULL;
    if (*text && !target)
        return false;
    g_autoptr(GString) rest = g_string_new(NULL);
    bool is_derived = target && derive_rest(&swap, source, target, rest);
    bool is_replayed =
        is_derived && swap.is_seen && rest->len == 0 && (!swap.first || swap.alters->len > 0);
    bool rebuilds =
        (!swap.extras && !is_replayed) || scope_is_rebuilding(&online->sync->scope, real);
    g_autofree char *label = table_name_format(shadow);
    g_autofree char *reason = g_strdup_printf("it was swapped for %s", label);
    ddl_plan_need_resync(online->plan, real, rebuilds ? RESYNC_REBUILD : RESYNC_VALUES, reason);
    if (source && !online->plan->followed)
        online->plan->followed = table_def_format_tracked(source, real->table);
    if (rebuilds)
        return true;
    if (!is_derived) {
        refuse(&swap);
        return true;
    }
    SchemaTracker *tracker = online->sync->scope.tracker;
    if (swap.last && !schema_tracker_record(tracker, shadow).text &&
        statement_kind(online->query->statement) == STATEMENT_RENAME_TABLE) {
        g_autofree char *tracked = table_def_format(swap.last, shadow->table);
        schema_tracker_restore(tracker, &(TrackedRecord){*shadow, tracked, true});
    }
    if (swap.create && !match_constraints(&swap, source, error))
        return false;
    guint first = online->steps->len;
    for (guint i = 0; i < swap.alters->len; i++)
        add_step(online, swap.alters->pdata[i], real);
    if (!add_clauses(&swap, rest, error))
        return false;
    for (guint i = first; source && i < online->steps->len; i++) {
        OwnQuery *step = online->steps->pdata[i];
        step->source = source;
        source = table_def_alter(step->source, step->query.statement, NULL);
    }
    return true;
}
