#include "syncer/guard/file_mark.h"

#include "lib/base/error.h"
#include "meta/records/kept.h"
#include "relay/source/source.h"

/* The note's lines are "SERVER/FILE/CREATED", the newest first. */
enum {
    KEPT_MARKS = 64
}; /* the reader may be several files ahead of the checkpoint */

static bool report_reset(const BinlogPos *pos, GError **error)
{
    error_report(error, ERROR_RELAY_SOURCE_CHANGED,
                 "the source's binlog was reset: its %s is not the file that the task has read",
                 pos->file);
    return error_set_hint(error, RELAY_HINT_START_OVER);
}

bool file_mark_follow(Checkpoint *checkpoint, const RelayReader *reader, BinlogPos *entered,
                      GError **error)
{
    const BinlogPos *pos = relay_reader_position(reader);
    if (pos->suffix == entered->suffix && g_str_equal(pos->file, entered->file))
        return true;
    uint32_t created = 0;
    g_autofree char *note = NULL;
    if (!relay_reader_file_created(reader, &created, error) ||
        !kept_read_note(checkpoint->meta, checkpoint->db, KEPT(KEPT_BINLOG_FILES), &note, error))
        return false;
    if (created == 0)
        return true;
    *entered = *pos;
    g_autofree char *name = g_strdup_printf("%s/%s/", relay_reader_server_uuid(reader), pos->file);
    g_autofree char *mark = g_strdup_printf("%s%u", name, created);
    g_autoptr(GString) text = g_string_new(mark);
    g_auto(GStrv) lines = g_strsplit(note ? note : "", "\n", -1);
    for (unsigned i = 0; lines[i]; i++) {
        if (g_str_has_prefix(lines[i], name))
            return g_str_equal(lines[i], mark) || report_reset(pos, error);
        if (i + 1 < KEPT_MARKS)
            g_string_append_printf(text, "\n%s", lines[i]);
    }
    g_autoptr(MetaWrites) writes = meta_writes_new();
    kept_set_note(checkpoint->meta, KEPT(KEPT_BINLOG_FILES), text->str, writes);
    return checkpoint_commit(checkpoint, NULL, NULL, writes, error);
}
