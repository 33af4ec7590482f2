/* Turns the point that a reader asks for into a transaction boundary in a file.
 */
#pragma once
#include "relay/store/cursor.h"
#include "relay/store/state.h"

typedef struct {
    const RelayFile *file;
    unsigned edition;    /* of the file, as the cursor has it */
    RelayCursor *cursor; /* owned; at the boundary */
    BinlogPoint point;   /* its GTIDs are those given, and those of the file up to there */
    bool gtids_ahead;    /* some of them may yet come in the binlog */
} ReaderStart;

/* Fills *start, which is zeroed, also when it fails. */
bool reader_start_find(const RelayClient *client, const BinlogPoint *wanted, ReaderStart *start,
                       GError **error);
void reader_start_clear(ReaderStart *start);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReaderStart, reader_start_clear)
