/* MariaDB's compressed bytes, in events and in columns: a header byte, the plain size, and a zlib
 * stream. Private to lib/binlog. */
#pragma once
#include <glib.h>

#include "lib/base/bytes.h"

bool deflated_append_plain(GString *bytes, Slice deflated, GError **error);
