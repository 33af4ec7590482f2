/* What a master serves at --http-addr: the page and its data, /metrics and /status. Nothing here
 * changes the cluster. */
#pragma once
#include "master/api/api.h"

typedef struct Web Web;
/* master outlives the result. */
Web *web_start(Master *master, const char *address, bool shows_values, GError **error);
void web_free(Web *web);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Web, web_free)
