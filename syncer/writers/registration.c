#include "syncer/writers/registration.h"

#include "lib/base/arena.h"
#include "lib/catalog/listing.h"
#include "lib/config/task_tables.h"
#include "meta/records/copy_ledger.h"
#include "meta/records/definitions.h"
#include "meta/records/kept.h"
#include "meta/records/writer_locks.h"
#include "relay/source/source.h"
#include "stream/events/point.h"
#include "syncer/writers/loop.h"
#include "syncer/writers/lost_cascades.h"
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
    const Registration *registration;
    Arena *arena;
    GHashTable *upstreams; /* a source table's writers_table_id to the tables that feed it */
    GArray *writers;       /* Writer, in the arena */
} WriterListing;

static WriterListing listing_begin(const Registration *registration, const GPtrArray *feeders)
{
    WriterListing listing = {registration, arena_new(), string_map_new(g_free), ARRAY_OF(Writer)};
    FOR_EACH (const Writer, feeder, feeders) {
        char *id = writers_table_id(registration->origin, &feeder->routed);
        const char *known = g_hash_table_lookup(listing.upstreams, id);
        g_hash_table_replace(listing.upstreams, id, g_strjoin(" ", feeder->upstream, known, NULL));
    }
    return listing;
}

static void listing_clear(WriterListing *listing)
{
    g_array_unref(listing->writers);
    g_hash_table_unref(listing->upstreams);
    arena_free(listing->arena);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WriterListing, listing_clear)

static char *keep(const WriterListing *listing, const char *text)
{
    return text ? arena_string(listing->arena, slice_of_string(text)) : NULL;
}

static void add_routed(const WriterListing *listing, const TableName *name, const TableName *routed)
{
    const Registration *registration = listing->registration;
    g_autofree char *id = writers_table_id(registration->origin, name);
    g_autofree char *upstream =
        g_strjoin(" ", id, g_hash_table_lookup(listing->upstreams, id), NULL);
    Writer writer = {.source_id = registration->options->source->source_id,
                     .origin = registration->origin,
                     .source = {keep(listing, name->schema), keep(listing, name->table)},
                     .routed = {keep(listing, routed->schema), keep(listing, routed->table)},
                     .upstream = keep(listing, upstream)};
    g_array_append_val(listing->writers, writer);
}

/* A name that the rules cannot place stops the stream if it ever comes up there. */
static void add_if_taken(const WriterListing *listing, const TableName *name)
{
    const SyncerOptions *options = listing->registration->options;
    g_auto(TableName) routed = {0};
    TaskTables tables = {options->instance->rules, options->task->meta_schema, NULL,
                         &(TableSet){0}};
    if (task_tables_route(&tables, name, &routed, NULL, NULL) && routed.schema)
        add_routed(listing, name, &routed);
}

static void add_all(const WriterListing *listing, const GPtrArray *names, bool with_schemas)
{
    FOR_EACH (const TableName, name, names) {
        if (name->table || with_schemas)
            add_if_taken(listing, name);
        if (!name->table && with_schemas)
            add_if_taken(listing, &(TableName){name->schema, WRITER_ANY_NAME});
    }
}

/* The tracked tables are those that an earlier release has written without a record. */
static bool list_tables(const WriterListing *listing, Db *source, GError **error)
{
    const Checkpoint *checkpoint = listing->registration->checkpoint;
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
static bool meet_others(const WriterListing *listing, MetaWrites *writes, GError **error)
{
    const Checkpoint *checkpoint = listing->registration->checkpoint;
    g_autoptr(GPtrArray) others = writers_read(checkpoint->db, NULL, error);
    if (!others)
        return false;
    const char *source_id = listing->registration->options->source->source_id;
    g_autoptr(GHashTable) recorded = string_map_new(NULL);
    FOR_EACH (const Writer, other, others)
        if (!writer_is_of_task(other, checkpoint->meta) ||
            !g_str_equal(other->source_id, source_id))
            g_hash_table_add(recorded, writers_table_id("", &other->routed));
    FOR_EACH_ELEMENT (const Writer, own, listing->writers) {
        g_autofree char *id = writers_table_id("", &own->routed);
        if (writer_names_a_table(own) && g_hash_table_remove(recorded, id) &&
            (!name_case_check(listing->registration, NULL, &own->source, &own->routed, error) ||
             !writers_forget_idle(checkpoint->meta, checkpoint->db, &own->routed, writes, error)))
            return false;
    }
    return true;
}

/* A copy from before there were records says in its ledger which tables had rows already. */
static bool record_found_rows(const Registration *registration, MetaWrites *writes, GError **error)
{
    const Checkpoint *checkpoint = registration->checkpoint;
    const Meta *meta = checkpoint->meta;
    g_autoptr(GPtrArray) names = ledger_list_unrecorded_rows(meta, checkpoint->db, error);
    for (guint i = 0; names && i < names->len; i++) {
        g_auto(TableName) routed = {0};
        if (rules_route(registration->options->instance->rules, names->pdata[i], &routed, NULL))
            writers_add_unknown(meta, checkpoint->db, &routed, writes);
    }
    return names != NULL;
}

static bool record_all(Registration *registration, Db *source, const GPtrArray *feeders,
                       const char *purpose, GError **error)
{
    Checkpoint *checkpoint = registration->checkpoint;
    g_auto(WriterListing) listing = listing_begin(registration, feeders);
    g_autoptr(MetaWrites) writes = meta_writes_new();
    writers_disown_departed(checkpoint->meta, registration->options->task, writes);
    if (!list_tables(&listing, source, error) || !record_found_rows(registration, writes, error) ||
        !meet_others(&listing, writes, error) ||
        !loop_check_own_tables(registration->options, listing.writers, checkpoint->db, error))
        return false;
    /* A task that only copies may have no binlog to ask about. */
    g_auto(BinlogPoint) end = {0};
    if (registration->options->task->mode != TASK_MODE_FULL &&
        !source_read_end(source, &end, error))
        return false;
    binlog_point_copy(&registration->listed, &end);
    g_autofree char *point = point_format(&end);
    g_autofree char *note = g_strconcat(purpose, point, NULL);
    if (registration->options->task->mode != TASK_MODE_FULL &&
        !lost_cascades_note_keys(registration, source, writes, error))
        return false;
    writers_add(checkpoint->meta, checkpoint->db, (const Writer *)listing.writers->data,
                listing.writers->len, writes);
    kept_set_note(checkpoint->meta, KEPT(KEPT_TABLES_LISTED), note, writes);
    return checkpoint_commit(checkpoint, NULL, NULL, writes, error);
}

static bool read_note(Registration *registration, const char *note, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(note ? note : "", "\n", NOTE_LINES);
    bool is_whole = g_strv_length(lines) == NOTE_LINES;
    registration->origin = g_strdup(is_whole ? lines[NOTE_ORIGIN] : "");
    return !is_whole || point_parse(lines[NOTE_POINT], &registration->listed, error);
}

static bool ask(Registration *registration, Db *source, const char *note, GError **error)
{
    const SyncerOptions *options = registration->options;
    g_autofree char *origin = writers_server_id(source, error);
    g_autoptr(GPtrArray) feeders = origin ? writers_read(source, NULL, error) : NULL;
    if (!feeders || !loop_check_feeders(options->task, options->instance, feeders, source,
                                        registration->checkpoint->db, error))
        return false;
    g_autofree char *purpose = g_strjoin(
        "\n", options->run_id, options->file_digest ? options->file_digest : "", origin, "", NULL);
    if (note && g_str_has_prefix(note, purpose))
        return true;
    g_free(registration->origin);
    registration->origin = g_steal_pointer(&origin);
    return record_all(registration, source, feeders, purpose, error);
}

static bool open_listing(Registration *registration, bool ask_source, GError **error)
{
    const SyncerOptions *options = registration->options;
    g_autoptr(Meta) meta = meta_of_task(options->task, options->source->source_id);
    g_autofree char *note = NULL;
    bool read =
        kept_read_note(meta, registration->checkpoint->db, KEPT(KEPT_TABLES_LISTED), &note, error);
    if (!read || !read_note(registration, note, error))
        return false;
    if (!ask_source)
        return true;
    /* The relay's backlog is applied while the source is down; each table is recorded at its first
     * rows. */
    g_autoptr(Db) source = db_connect(&options->source->from, registration->cancel, NULL);
    return source ? ask(registration, source, note, error)
                  : cancel_check(registration->cancel, error);
}

bool registration_open(Registration *registration, bool ask_source, GError **error)
{
    const Checkpoint *checkpoint = registration->checkpoint;
    return open_listing(registration, ask_source, error) &&
           (syncer_is_secondary(registration->options) ||
            writer_locks_take_recorded(checkpoint->meta, checkpoint->db, error));
}

void registration_clear(Registration *registration)
{
    g_clear_pointer(&registration->origin, g_free);
    binlog_point_clear(&registration->listed);
}

bool registration_is_ahead(const Registration *registration, const BinlogPoint *point)
{
    return !point_reached(point, &registration->listed);
}

void registration_add(const Registration *registration, const TableName *name,
                      const TableName *routed, const GPtrArray *feeders, MetaWrites *writes)
{
    g_auto(WriterListing) listing = listing_begin(registration, feeders);
    add_routed(&listing, name, routed);
    writers_add(registration->checkpoint->meta, registration->checkpoint->db,
                (const Writer *)listing.writers->data, 1, writes);
}
