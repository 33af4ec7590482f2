/* File operations that survive a power loss once they return. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

typedef int Descriptor; /* -1 if none */
void descriptor_close(Descriptor descriptor);
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(Descriptor, descriptor_close, -1)

/* Not durable by itself. path is for the error. */
bool disk_write(int descriptor, const char *path, Slice bytes, uint64_t offset, GError **error);
/* Creates or replaces directory/name. A crash leaves the old contents or the new. */
bool disk_replace(const char *directory, const char *name, Slice contents, GError **error);
/* Adds to the end of directory/name, which it creates if need be. */
bool disk_append(const char *directory, const char *name, Slice bytes, GError **error);
/* Moves a durable file to another directory. */
bool disk_move(const char *from_directory, const char *name, const char *to_directory,
               GError **error);
/* Removes a directory that holds only files, if it exists. Not durable by itself. */
bool disk_remove_directory(const char *path, GError **error);
/* Creates path and those above it, unless they exist. Not durable by itself. */
bool disk_make_directories(const char *path, GError **error);
/* Leaves path an empty directory. Durable with the next change to its parent. */
bool disk_fresh_directory(const char *path, GError **error);
/* The names in a directory. */
GPtrArray *disk_list(const char *path, GError **error);
