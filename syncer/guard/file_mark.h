/* Notices a reset of the source's binlog with no help from an earlier relay. The target keeps when
 * each of the last files that the subtask has entered was created. That is stored before anything
 * of the file is applied. */
#pragma once
#include "meta/progress/checkpoint.h"
#include "relay/read/reader.h"

/* Call it where the reader starts, and then after it has begun each transaction. *entered is zeroed
 * at first, and keeps the file last seen. Fails with ERROR_RELAY_SOURCE_CHANGED after a reset. */
bool file_mark_follow(Checkpoint *checkpoint, const RelayReader *reader, BinlogPos *entered,
                      GError **error);
