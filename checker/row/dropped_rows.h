/* Looks a check's row up in the record of the keys of dropped changes. The row is part's, or one of
 * the target's that may have come from it. No I/O. */
#pragma once
#include "checker/row/row.h"
#include "meta/records/filtered_rows.h"

/* Whether record, which is part's, has the row's own key under that event. */
KeyRecord dropped_rows_find(const CheckTable *table, const TablePart *part, const Row *row,
                            const FilteredTable *record, FilterRowEvent event);
/* Whether the row refers by link to a key that record, the parent's, shows to be gone from the
 * source but left on the target. */
KeyRecord dropped_rows_find_parent(const CheckTable *table, const TablePart *part, const Row *row,
                                   const FilteredTable *record, const ParentLink *link);
