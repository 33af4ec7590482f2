/* Tells apart texts that a collation cannot take as equal. Pure.
 *
 * A text folds to its Latin letters and digits, without case or accents: `Zoë.1@x` to `zoe1x`. Two
 * texts that are equal in one of the general-purpose collations fold alike. Collations for a
 * language have rules of their own, and characters such as ß or ½ equal other letters and digits,
 * so neither has a fold. */
#pragma once
#include "target/row/binding.h"

typedef enum {
    FOLD_NONE,
    FOLD_ASCII,   /* only texts in ASCII have one */
    FOLD_UNICODE, /* the cells are UTF-8 */
} TextFold;

TextFold text_fold_of(const BoundColumn *column);
/* Sets *hash to that of the text's fold. False if it has none. */
bool text_fold_hash(TextFold fold, Slice text, uint64_t *hash);
