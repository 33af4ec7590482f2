/* A binlog's row images in the form in which a check compares rows. They are read with the
 * definitions of the check's plan. One thread uses a reader. No I/O of its own.
 */
#pragma once
#include "checker/row/row.h"
#include "lib/binlog/rows.h"

typedef struct {
    const Row *row; /* NULL if there is no such image, or its key cannot be told */
    bool whole;     /* else only the row's key means anything */
} Image;

/* It lives for one call. */
typedef struct {
    const CheckTable *table;
    const TablePart *part;
    RowKind kind;
    Image before;
    Image after;
    bool lost; /* it may concern other keys than its images have */
} RowChange;

typedef bool ChangeVisit(void *data, const RowChange *change, GError **error);
/* Sets both for a source table whose rows are wanted, and else leaves them NULL. */
typedef bool PartFinder(void *data, const TableName *name, const CheckTable **table,
                        const TablePart **part, GError **error);

typedef struct ImageReader ImageReader;
ImageReader *image_reader_new(PartFinder *find, ChangeVisit *visit, void *data);
/* For the parts that one table has on one server. */
ImageReader *image_reader_of_table(const CheckTable *table, const CheckServer *server,
                                   ChangeVisit *visit, void *data);
void image_reader_free(ImageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ImageReader, image_reader_free)

/* Takes a table map or a rows event. */
bool image_reader_read(ImageReader *reader, const Event *event, GError **error);
/* Drops all that it has found. Call it between transactions. */
void image_reader_forget(ImageReader *reader);
/* How many table IDs and maps it remembers. */
unsigned image_reader_size(const ImageReader *reader);
