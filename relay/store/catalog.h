/* The relay's sub-directories and files, on disk and in memory.
 * Every sub-directory has at least one file, and its files follow each other as on the source.
 * Functions take the relay's mutex themselves; state.h says who may change what. */
#pragma once
#include "relay/store/state.h"

/* Reads server-uuid.index and recovers the newest file. Before any other thread starts. */
bool catalog_load(Relay *relay, GError **error);
/* After a load that has failed for damage: moves all to a new directory inside the relay's, and
 * leaves the catalog empty. */
bool catalog_set_aside(Relay *relay, const GError *damage, GError **error);
/* Deletes the index and the sub-directories in a directory that no open relay has. */
bool catalog_delete(const char *directory, GError **error);
void catalog_clear(Relay *relay);

/* Starts a sub-directory with an empty file. Its number is at least suffix. gtids may be NULL. */
bool catalog_add_dir(Relay *relay, const char *server_uuid, uint32_t suffix, RelayLink link,
                     const char *file, GtidSet *gtids, GError **error);
/* Starts an empty file after the last, which is durable. */
bool catalog_add_file(Relay *relay, const char *name, GError **error);
/* Moves a whole, durable file in from another directory, to come before the first of dir. */
bool catalog_prepend_file(Relay *relay, const RelaySubDir *dir, const char *from_directory,
                          const char *name, GError **error);
/* Lets readers see the last file up to mark. */
void catalog_publish(Relay *relay, const RelayMark *mark);

/* Records that the source has nothing beyond what is published. */
void catalog_note_quiet(Relay *relay);
/* Moves a new copy of file in from another directory. */
bool catalog_replace_file(Relay *relay, const RelayFile *file, const char *from_directory,
                          GError **error);
void catalog_abandon_dir(Relay *relay, const RelaySubDir *dir);
/* Forgets that many of the oldest files, and the sub-directories that this empties. The caller
 * holds the mutex, and deletes them. */
void catalog_withdraw_locked(Relay *relay, guint count);

/* The last file or NULL, and, if mark is not NULL, a copy of its mark. */
const RelayFile *catalog_last(Relay *relay, RelayMark *mark);
/* The server of the last file, or NULL. It lives as long as the relay. */
const char *catalog_last_server(Relay *relay);
/* The names of all sub-directories that the relay has had, oldest first, even if purged. */
char **catalog_read_index(const Relay *relay, GError **error);
/* The files as of now, oldest first. The caller frees the array. */
GPtrArray *catalog_files(Relay *relay);
/* dir's file of that name or NULL; its first file if name is NULL. */
const RelayFile *catalog_find(Relay *relay, const RelaySubDir *dir, const char *name);
/* The file after that one, or NULL as long as it may grow. The caller holds the mutex. */
const RelayFile *catalog_next_locked(const Relay *relay, const RelayFile *file);
/* How much of file readers may see. */
uint64_t catalog_size(Relay *relay, const RelayFile *file);
/* Ask before opening the file: if it differs later, what is open may be the old copy. */
unsigned catalog_edition(Relay *relay, const RelayFile *file);
/* Waits until file is larger than *size or will not grow, and updates *size. Fails with the
 * relay's error if it is not fetching. */
bool catalog_await_growth(const RelayClient *client, const RelayFile *file, uint64_t *size,
                          GError **error);

/* "<server_uuid>.000001" */
const char *relay_dir_name(const RelaySubDir *dir);
BinlogPos relay_file_pos(const RelayFile *file, uint64_t offset);
