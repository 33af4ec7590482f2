/* A statement's renames are reduced to where each table ends up, so that a swap is the same whether
 * it has two steps or a spare name between them. */
#include "lib/base/error.h"
#include "syncer/online/online_private.h"
#include "syncer/resync/arrivals.h"
#include "target/ddl/table_sql.h"

typedef struct {
    const TableName *from;
    const TableName *to;
    TableRole role;     /* from's, before the statement */
    bool is_taken;      /* whether the rules take the name to */
    bool to_tools;      /* to is a tool's name for a table that the target has */
    bool follows_other; /* the statement first moves another table away from to */
    PartHandling handling;
} OnlineRename;

typedef struct {
    OnlineDdl *online;
    const Scope *scope;
    GArray *moves;
} Renames;

static OnlineRename *find_move(const Renames *renames, const TableName *name, bool by_end)
{
    FOR_EACH_ELEMENT (OnlineRename, move, renames->moves)
        if (table_name_equal(by_end ? move->to : move->from, name))
            return move;
    return NULL;
}

static bool share_target(const Renames *renames, const TableName *a, const TableName *b)
{
    g_auto(TableName) first = {0};
    g_auto(TableName) second = {0};
    return scope_takes(renames->scope, a, &first, NULL) && first.schema &&
           scope_takes(renames->scope, b, &second, NULL) && table_name_equal(&first, &second);
}

/* The source's name was free, so rows that the target has under it are its own. */
static bool check_name(OnlineDdl *online, const OnlineRename *move, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (move->follows_other || online->refusal ||
        arrivals_check_name(online->sync, move->to, &cause))
        return true;
    if (!error_is(cause, ERROR_FOREIGN_ROWS))
        return error_move(error, &cause);
    online->refusal = g_steal_pointer(&cause);
    return true;
}

/* A table whose rows the target lacks gets a name that is replicated. */
static bool bring_in(OnlineDdl *online, const OnlineRename *move, GError **error)
{
    bool merged = false;
    const char *found = fact_target_text(online, move->to, error);
    if (!found || !fact_is_merged(online, move->to, &merged, error) ||
        (!merged && !check_name(online, move, error)))
        return false;
    g_autofree char *from = table_name_format(move->from);
    g_autofree char *reason = g_strdup_printf("it was renamed from %s", from);
    ddl_plan_need_resync(online->plan, move->to, merged ? RESYNC_VALUES : RESYNC_REBUILD, reason);
    const char *tracked = schema_tracker_record(online->sync->scope.tracker, move->from).text;
    if (!merged || *found || !tracked)
        return true;
    g_autofree char *sql = target_sql_create(move->to, strstr(tracked, "(\n"));
    return replay_add_statement(online, sql, error);
}

/* The target does not get the table under its new name. */
static bool leave_behind(OnlineDdl *online, const OnlineRename *move, GError **error)
{
    if (!move->is_taken)
        return true;
    const Rules *rules = online->sync->scope.rules;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) real = {0};
    if (!move->to_tools)
        return bring_in(online, move, error);
    const char *found = fact_target_text(online, move->to, error);
    if (!found || !online_find_real(online, move->to, &named, &real, error))
        return false;
    /* The old table is left out only where the task file leaves it out of a check too. */
    if (!*found && named == ONLINE_TRASH && !rules_may_replay_alters(rules, &real, move->to)) {
        kept_set_note(online->meta, KEPT(KEPT_ONLINE_STATE, move->to), STATE_REPLICATED,
                      online->closing);
        return bring_in(online, move, error);
    }
    kept_set_note(online->meta, KEPT(KEPT_ONLINE_STATE, move->to),
                  *found ? STATE_PASSED_OVER : NULL, online->closing);
    return true;
}

static void end_retirement(OnlineDdl *online, const TableName *name)
{
    kept_delete(online->meta, KEPT(KEPT_RETIREMENT, name), online->closing);
    kept_delete(online->meta, KEPT(KEPT_RETIRED_DEFINITION, name), online->closing);
}

/* old is the move that has cleared the name; NULL if an earlier statement has. */
static bool swap_in_place(OnlineDdl *online, OnlineRename *move, OnlineRename *old, GError **error)
{
    move->handling = move->role == TABLE_INCLUDED ? PART_DROPPED : PART_TAKEN_OVER;
    if (old)
        old->handling = PART_TAKEN_OVER;
    else
        end_retirement(online, move->to);
    g_autofree char *drop = target_sql_drop_table(move->from);
    return replay_swap(online, move->to, move->from, error) &&
           (move->role != TABLE_INCLUDED || replay_add_statement(online, drop, error)) &&
           (!old || leave_behind(online, old, error));
}

/* Sets *in_place: whether the target's table must stay, though the source swaps it for another. */
static bool judge_swap(const Renames *renames, const OnlineRename *move, const OnlineRename *old,
                       bool *in_place, GError **error)
{
    OnlineDdl *online = renames->online;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) real = {0};
    if (share_target(renames, old->from, old->to) || share_target(renames, move->from, move->to))
        return true;
    if (!fact_is_merged(online, move->to, in_place, error) ||
        !online_find_real(online, move->from, &named, &real, error))
        return false;
    *in_place |= move->role == TABLE_SHADOW;
    if (*in_place || named != ONLINE_SHADOW || !table_name_equal(&real, move->to))
        return true;
    const char *found = old->to_tools && old->is_taken && !find_move(renames, old->to, false)
                            ? fact_target_text(online, old->to, error)
                            : "";
    *in_place = (found && *found) || (old->to_tools && !old->is_taken);
    return found && (*in_place || replay_is_needed(online, move->to, move->from, in_place, error));
}

/* move ends at a name that is replicated. */
static bool follow_arrival(const Renames *renames, OnlineRename *move, GError **error)
{
    OnlineDdl *online = renames->online;
    OnlineRename *old = find_move(renames, move->to, false);
    g_autofree char *retired = NULL;
    if (old && old->role != TABLE_INCLUDED)
        old = NULL;
    if (!old && !kept_read_note(online->meta, online->sync->db, KEPT(KEPT_RETIREMENT, move->to),
                                &retired, error))
        return false;
    g_autofree char *from = table_name_format(move->from);
    /* gh-ost moves the table back if the second step of its cut-over fails. */
    if (g_strcmp0(retired, from) == 0) {
        g_autofree char *reason = g_strdup_printf("it may have changed while it was %s", from);
        ddl_plan_need_resync(online->plan, move->to, RESYNC_VALUES, reason);
        move->handling = PART_TAKEN_OVER;
        end_retirement(online, move->to);
        return true;
    }
    bool in_place = retired != NULL, merged = false;
    if (old && old != move && !judge_swap(renames, move, old, &in_place, error))
        return false;
    if (in_place)
        return swap_in_place(online, move, old, error);
    if (move->role == TABLE_INCLUDED || (move->to_tools && move->role == TABLE_SHADOW))
        return true;
    if (!fact_is_merged(online, move->to, &merged, error))
        return false;
    if (move->role == TABLE_EXCLUDED && !merged)
        return true;
    move->handling = PART_TAKEN_OVER;
    return bring_in(online, move, error);
}

static bool is_swap_coming(OnlineDdl *online, const TableName *name, bool *coming, GError **error)
{
    const char *known = fact_recall(online, "swap of ", name);
    g_autoptr(GError) cause = NULL;
    *coming = known && *known;
    if (known)
        return true;
    /* The relay's backlog is applied while the source is down. */
    *coming =
        bootstrap_swap_is_coming(online->sync->scope.bootstrap, name, coming, &cause) && *coming;
    fact_note(online, "swap of ", name, *coming ? "yes" : "");
    return !error_is(cause, ERROR_CANCELLED) || error_move(error, &cause);
}

/* The source clears a table's name in one statement, and may give it to a shadow in the next. Sets
 * *stays if the target's table is to wait for that. With asks, the source is asked about a shadow
 * that was not seen being created. */
static bool judge_retirement(OnlineDdl *online, const TableName *name, bool asks, bool *stays,
                             GError **error)
{
    g_autofree char *owner = NULL;
    g_autofree char *state = NULL;
    if (scope_is_rebuilding(&online->sync->scope, name))
        return true;
    if (!kept_read_note(online->meta, online->sync->db, KEPT(KEPT_SHADOW, name), &owner, error))
        return false;
    if (!owner)
        return !asks || (target_has_extras(online, name, name, (Model){0}, stays, error) &&
                         (!*stays || is_swap_coming(online, name, stays, error)));
    TableName shadow = {name->schema, owner};
    if (!kept_read_note(online->meta, online->sync->db, KEPT(KEPT_ONLINE_STATE, &shadow), &state,
                        error))
        return false;
    *stays = g_strcmp0(state, STATE_REPLICATED) != 0;
    return *stays || replay_is_needed(online, name, &shadow, stays, error);
}

/* aside is zeroed if the table is dropped. */
static void retire(OnlineDdl *online, const TableName *name, const TableName *aside)
{
    TrackedRecord tracked = schema_tracker_record(online->sync->scope.tracker, name);
    g_autofree char *label = table_name_format(aside);
    kept_set_note(online->meta, KEPT(KEPT_RETIREMENT, name), label, online->closing);
    kept_set_note(online->meta, KEPT(KEPT_RETIRED_DEFINITION, name),
                  tracked.unconfirmed ? NULL : tracked.text, online->closing);
}

/* move is of a replicated table whose name no other takes. */
static bool follow_departure(const Renames *renames, OnlineRename *move, GError **error)
{
    OnlineDdl *online = renames->online;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) real = {0};
    bool merged = false, stays = false;
    if (share_target(renames, move->from, move->to))
        return true;
    if (!rules_online_role(renames->scope->rules, move->to, &named, &real, error) ||
        !fact_is_merged(online, move->from, &merged, error) ||
        ((merged || named == ONLINE_TRASH) &&
         !judge_retirement(online, move->from, true, &stays, error)))
        return false;
    if (!stays)
        return true;
    move->handling = PART_TAKEN_OVER;
    retire(online, move->from, move->to);
    return leave_behind(online, move, error);
}

/* A DROP by hand is taken for half of a swap only if there is something to lose. */
static bool judge_plain_drop(OnlineDdl *online, const TableName *name, bool *stays, GError **error)
{
    return judge_retirement(online, name, false, stays, error) &&
           (!*stays || target_has_extras(online, name, name, (Model){0}, stays, error)) &&
           (!*stays || is_swap_coming(online, name, stays, error));
}

bool renames_follow_drop(OnlineDdl *online, const TableName *name, GError **error)
{
    g_auto(TableName) routed = {0};
    const Scope *scope = &online->sync->scope;
    const TargetTable *table = rules_route(scope->rules, name, &routed, NULL)
                                   ? target_catalog_get(scope->catalog, &routed, NULL)
                                   : NULL;
    bool stays = false;
    /* A dump's DROP looks like the tool's, which does this only to a parent. */
    if (table &&
        !(online->query->event.foreign_key_checks
              ? judge_plain_drop(online, name, &stays, error)
              : judge_retirement(online, name, table->children_digest != 0, &stays, error)))
        return false;
    if (!stays)
        return true;
    *ddl_plan_handling(online->plan, online->query->statement, 0) = PART_TAKEN_OVER;
    retire(online, name, &(TableName){0});
    g_autofree char *label = table_name_format(name);
    sync_status_warn(online->sync->status,
                     "%s was dropped, but stays on the target for its shadow to take its place",
                     label);
    return true;
}

static bool describe_move(const Renames *renames, OnlineRename *move, GError **error)
{
    OnlineDdl *online = renames->online;
    OnlineRole named = ONLINE_REAL;
    g_auto(TableName) routed = {0};
    g_auto(TableName) real = {0};
    uint64_t count = 0;
    if (!scope_role(renames->scope, move->from, &move->role, error) ||
        !scope_takes(renames->scope, move->to, &routed, error) ||
        !online_find_real(online, move->to, &named, &real, error))
        return false;
    move->is_taken = routed.schema != NULL;
    move->to_tools = real.table != NULL;
    move->follows_other = find_move(renames, move->to, false) != NULL;
    if (move->role == TABLE_EXCLUDED)
        return true;
    if (!rules_online_role(renames->scope->rules, move->from, &named, &real, error))
        return false;
    if (named != ONLINE_REAL)
        kept_delete(online->meta, KEPT(KEPT_ONLINE_STATE, move->from), online->closing);
    for (bool more = named == ONLINE_SHADOW; more; more = online_next_real(move->from, &real)) {
        if (!online_count_kept(online, &real, move->from, &count, error))
            return false;
        if (count > 0)
            kept_delete(online->meta, KEPT(KEPT_SHADOW, &real), online->closing);
    }
    return true;
}

/* What no swap has claimed: a table stays replicated, or passed over, under its new name. */
static bool follow_rest(const Renames *renames, OnlineRename *move, GError **error)
{
    if (move->role == TABLE_SHADOW) {
        move->handling = PART_TAKEN_OVER;
        return leave_behind(renames->online, move, error);
    }
    if (move->to_tools && move->is_taken)
        kept_set_note(renames->online->meta, KEPT(KEPT_ONLINE_STATE, move->to), STATE_REPLICATED,
                      renames->online->closing);
    return true;
}

/* Sets move_of[i] to the move that part i belongs to. ALTER TABLE has one. */
static void trace(const Renames *renames, const Statement *statement, guint *move_of)
{
    bool alters = statement_kind(statement) != STATEMENT_RENAME_TABLE;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const StatementPart *part = statement_part(statement, i);
        OnlineRename *move = find_move(renames, &part->table, !alters);
        if (!move) {
            g_array_append_val(renames->moves,
                               ((OnlineRename){.from = &part->table, .to = &part->table}));
            move = &g_array_index(renames->moves, OnlineRename, renames->moves->len - 1);
        }
        if (part->clause == CLAUSE_RENAME_TABLE)
            move->to = &part->other;
        move_of[i] = (guint)(move - &g_array_index(renames->moves, OnlineRename, 0));
    }
}

static bool publish(const Renames *renames, const guint *move_of, GError **error)
{
    OnlineDdl *online = renames->online;
    const Statement *statement = online->query->statement;
    for (unsigned i = 0; i < statement_part_count(statement); i++) {
        const OnlineRename *move = &g_array_index(renames->moves, OnlineRename, move_of[i]);
        const StatementPart *part = statement_part(statement, i);
        g_auto(TableName) routed = {0};
        if (move->handling != PART_PLANNED)
            *ddl_plan_handling(online->plan, statement, i) =
                &part->table == move->from ? move->handling : PART_TAKEN_OVER;
        else if (part->other.table && !scope_takes(renames->scope, &part->other, &routed, error))
            return false;
        if (routed.schema)
            online_pin(online, &part->other, TABLE_INCLUDED);
    }
    return true;
}

bool renames_follow(OnlineDdl *online, GError **error)
{
    g_autoptr(GArray) moves = g_array_new(false, true, sizeof(OnlineRename));
    g_autofree guint *move_of = g_new0(guint, statement_part_count(online->query->statement));
    Renames renames = {online, &online->sync->scope, moves};
    trace(&renames, online->query->statement, move_of);
    OnlineRename *first = &g_array_index(moves, OnlineRename, 0), *end = first + moves->len;
    for (OnlineRename *move = first; move < end; move++)
        if (!describe_move(&renames, move, error))
            return false;
    /* The real tables first, as their swaps decide what becomes of the tools' names. */
    for (int of_tools = 0; of_tools < 2; of_tools++)
        for (OnlineRename *move = first; move < end; move++)
            if (move->handling == PART_PLANNED && move->is_taken && move->to_tools == of_tools &&
                !follow_arrival(&renames, move, error))
                return false;
    for (OnlineRename *move = first; move < end; move++)
        if ((move->handling == PART_PLANNED && move->role == TABLE_INCLUDED &&
             !find_move(&renames, move->from, true) && !follow_departure(&renames, move, error)) ||
            (move->handling == PART_PLANNED && !follow_rest(&renames, move, error)))
            return false;
    return publish(&renames, move_of, error);
}
