#include "syncer/writers/registration.h"

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "lib/db/quote.h"
#include "meta/records/copy_ledger.h"
#include "meta/records/definitions.h"
#include "meta/records/kept.h"
#include "meta/records/writer_locks.h"
#include "relay/source.h"
#include "stream/events/point.h"
#include "syncer/guard/lost_cascades.h"
#include "syncer/writers/loop.h"
#include "syncer/writers/name_case.h"

/* The lines of the note KEPT_TABLES_LISTED. The first three say what the listing was made for. */
enum {
    NOTE_RUN_ID,
    NOTE_FILE,
    NOTE_ORIGIN,
    NOTE_POINT, /* the rest */
    NOTE_LINES,
};

typedef struct {
    const Enrolment *enrolment;
    Arena *arena;
    GHashTable *upstreams; /* a source table's writers_table_id to the tables that feed it */
    GArray *writers;       /* Writer, in the arena */
} Listing;

static Listing listing_begin(const Enrolment *enrolment, const GPtrArray *feeders)
{
    Listing listing = {enrolment, arena_new(),
                       g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       g_array_new(false, false, sizeof(Writer))};
    for (guint i = 0; feeders && i < feeders->len; i++) {
        const Writer *feeder = g_ptr_array_index(feeders, i);
        char *id = writers_table_id(enrolment->origin, &feeder->routed);
        const char *known = g_hash_table_lookup(listing.upstreams, id);
        g_hash_table_replace(listing.upstreams, id, g_strjoin(" ", feeder->upstream, known, NULL));
    }
    return listing;
}

static void listing_clear(Listing *listing)
{
    g_array_unref(listing->writers);
    g_hash_table_unref(listing->upstreams);
    arena_free(listing->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listing, listing_clear)

static char *keep(const Listing *listing, const char *text)
{
    return text ? arena_string(listing->arena, slice_of_string(text)) : NULL;
}

static void add_routed(const Listing *listing, const TableName *name, const TableName *routed)
{
    const Enrolment *enrolment = listing->enrolment;
    g_autofree char *id = writers_table_id(enrolment->origin, name);
    g_autofree char *upstream =
        g_strjoin(" ", id, g_hash_table_lookup(listing->upstreams, id), NULL);
    Writer writer = {.source_id = enrolment->options->source->source_id,
                     .origin = enrolment->origin,
                     .source = {keep(listing, name->schema), keep(listing, name->table)},
                     .routed = {keep(listing, routed->schema), keep(listing, routed->table)},
                     .upstream = keep(listing, upstream)};
    g_array_append_val(listing->writers, writer);
}

/* A name that the rules cannot place stops the stream if it ever comes up there. */
static void add_if_taken(const Listing *listing, const TableName *name)
{
    const SyncerOptions *options = listing->enrolment->options;
    g_auto(TableName) routed = {0};
    TaskTables tables = {options->instance->rules, options->task->meta_schema, NULL,
                         &(TableSet){0}};
    if (task_tables_route(&tables, name, &routed, NULL, NULL) && routed.schema)
        add_routed(listing, name, &routed);
}

static void add_all(const Listing *listing, const GPtrArray *names, bool with_schemas)
{
    for (guint i = 0; i < names->len; i++) {
        const TableName *name = names->pdata[i];
        if (name->table || with_schemas)
            add_if_taken(listing, name);
        if (!name->table && with_schemas)
            add_if_taken(listing, &(TableName){name->schema, WRITER_ANY_NAME});
    }
}

/* The tracked tables are those that an earlier release has written without a record. */
static bool list_tables(const Listing *listing, Db *source, GError **error)
{
    const Checkpoint *checkpoint = listing->enrolment->checkpoint;
    g_autoptr(GPtrArray) present =
        server_list(source, LIST_TABLES | LIST_VIEWS | LIST_SCHEMAS, NULL, error);
    if (!present)
        return false;
    add_all(listing, present, true);
    if (!name_case_check_listing(listing->writers, checkpoint->db, error))
        return false;
    g_autoptr(GPtrArray) tracked = definitions_list(checkpoint->meta, checkpoint->db, NULL, error);
    if (tracked)
        add_all(listing, tracked, false);
    add_if_taken(listing, &(TableName){WRITER_ANY_NAME, WRITER_ANY_NAME});
    return tracked != NULL;
}

/* Looks only at the tables that others have on record. */
static bool meet_others(const Listing *listing, MetaWrites *writes, GError **error)
{
    const Checkpoint *checkpoint = listing->enrolment->checkpoint;
    g_autoptr(GPtrArray) others = writers_read(checkpoint->db, NULL, error);
    if (!others)
        return false;
    const char *source_id = listing->enrolment->options->source->source_id;
    g_autoptr(GHashTable) recorded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < others->len; i++) {
        const Writer *other = g_ptr_array_index(others, i);
        if (!writer_is_of_task(other, checkpoint->meta) ||
            !g_str_equal(other->source_id, source_id))
            g_hash_table_add(recorded, writers_table_id("", &other->routed));
    }
    for (guint i = 0; i < listing->writers->len; i++) {
        const Writer *own = &g_array_index(listing->writers, Writer, i);
        g_autofree char *id = writers_table_id("", &own->routed);
        if (writer_names_a_table(own) && g_hash_table_remove(recorded, id) &&
            (!name_case_check(listing->enrolment, NULL, &own->source, &own->routed, error) ||
             !writers_forget_idle(checkpoint->meta, checkpoint->db, &own->routed, writes, error)))
            return false;
    }
    return true;
}

/* A copy from before there were records says in its ledger which tables had rows already. */
static bool record_found_rows(const Enrolment *enrolment, MetaWrites *writes, GError **error)
{
    const Checkpoint *checkpoint = enrolment->checkpoint;
    const Meta *meta = checkpoint->meta;
    g_autoptr(GPtrArray) names = ledger_list_unrecorded_rows(meta, checkpoint->db, error);
    for (guint i = 0; names && i < names->len; i++) {
        g_auto(TableName) routed = {0};
        if (rules_route(enrolment->options->instance->rules, names->pdata[i], &routed, NULL))
            writers_add_unknown(meta, checkpoint->db, &routed, writes);
    }
    return names != NULL;
}

static bool record_all(Enrolment *enrolment, Db *source, const GPtrArray *feeders,
                       const char *purpose, GError **error)
{
    Checkpoint *checkpoint = enrolment->checkpoint;
    g_auto(Listing) listing = listing_begin(enrolment, feeders);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    writers_disown_departed(checkpoint->meta, enrolment->options->task, writes);
    if (!list_tables(&listing, source, error) || !record_found_rows(enrolment, writes, error) ||
        !meet_others(&listing, writes, error) ||
        !loop_check_own_tables(enrolment->options, listing.writers, checkpoint->db, error))
        return false;
    /* A task that only copies may have no binlog to ask about. */
    g_auto(BinlogPoint) end = {0};
    if (enrolment->options->task->mode != TASK_MODE_FULL && !source_read_end(source, &end, error))
        return false;
    binlog_point_copy(&enrolment->listed, &end);
    g_autofree char *point = point_format(&end);
    g_autofree char *note = g_strconcat(purpose, point, NULL);
    if (enrolment->options->task->mode != TASK_MODE_FULL &&
        !lost_cascades_note_keys(enrolment, source, writes, error))
        return false;
    writers_add(checkpoint->meta, checkpoint->db, (const Writer *)listing.writers->data,
                listing.writers->len, writes);
    kept_set_note(checkpoint->meta, KEPT(KEPT_TABLES_LISTED), note, writes);
    return checkpoint_commit(checkpoint, NULL, NULL, writes, error);
}

static bool read_note(Enrolment *enrolment, const char *note, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(note ? note : "", "\n", NOTE_LINES);
    bool is_whole = g_strv_length(lines) == NOTE_LINES;
    enrolment->origin = g_strdup(is_whole ? lines[NOTE_ORIGIN] : "");
    return !is_whole || point_parse(lines[NOTE_POINT], &enrolment->listed, error);
}

static bool ask(Enrolment *enrolment, Db *source, const char *note, GError **error)
{
    const SyncerOptions *options = enrolment->options;
    g_autofree char *origin = writers_server_id(source, error);
    g_autoptr(GPtrArray) feeders = origin ? writers_read(source, NULL, error) : NULL;
    if (!feeders || !loop_check_feeders(options->task, options->instance, feeders, source,
                                        enrolment->checkpoint->db, error))
        return false;
    g_autofree char *purpose = g_strjoin(
        "\n", options->run_id, options->file_digest ? options->file_digest : "", origin, "", NULL);
    if (note && g_str_has_prefix(note, purpose))
        return true;
    g_free(enrolment->origin);
    enrolment->origin = g_steal_pointer(&origin);
    return record_all(enrolment, source, feeders, purpose, error);
}

static bool open_listing(Enrolment *enrolment, bool ask_source, GError **error)
{
    const SyncerOptions *options = enrolment->options;
    g_autoptr(Meta) meta = meta_of_task(options->task, options->source->source_id);
    g_autofree char *note = NULL;
    bool read =
        kept_read_note(meta, enrolment->checkpoint->db, KEPT(KEPT_TABLES_LISTED), &note, error);
    if (!read || !read_note(enrolment, note, error))
        return false;
    if (!ask_source)
        return true;
    /* The relay's backlog is applied while the source is down; rows enter their tables. */
    g_autoptr(Db) source = db_connect(&options->source->from, enrolment->cancel, NULL);
    return source ? ask(enrolment, source, note, error) : cancel_check(enrolment->cancel, error);
}

bool enrolment_open(Enrolment *enrolment, bool ask_source, GError **error)
{
    const Checkpoint *checkpoint = enrolment->checkpoint;
    return open_listing(enrolment, ask_source, error) &&
           (syncer_is_secondary(enrolment->options) ||
            writer_locks_take_recorded(checkpoint->meta, checkpoint->db, error));
}

void enrolment_clear(Enrolment *enrolment)
{
    g_clear_pointer(&enrolment->origin, g_free);
    binlog_point_clear(&enrolment->listed);
}

bool enrolment_is_ahead(const Enrolment *enrolment, const BinlogPoint *point)
{
    return !point_reached(point, &enrolment->listed);
}

void enrolment_add(const Enrolment *enrolment, const TableName *name, const TableName *routed,
                   const GPtrArray *feeders, MetaWrites *writes)
{
    g_auto(Listing) listing = listing_begin(enrolment, feeders);
    add_routed(&listing, name, routed);
    writers_add(enrolment->checkpoint->meta, enrolment->checkpoint->db,
                (const Writer *)listing.writers->data, 1, writes);
}
