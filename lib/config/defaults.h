/* What holds where DM's files are silent, for code that writes such files.
 */
#pragma once

#define DEFAULT_MYSQL_PORT 3306
#define DEFAULT_META_SCHEMA "dm_meta"
