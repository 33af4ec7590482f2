/* The one validator. A table of keys says what a section may hold, and whether each key is
 * honoured, has no effect or is refused. Private to lib/config. Its errors never quote a value,
 * since a slip can put a password anywhere. */
#pragma once
#include "lib/config/syntax/node.h"

typedef enum {
    KEY_TEXT,
    KEY_PASSWORD,
    KEY_BOOL,
    KEY_NUMBER,
    KEY_DURATION, /* as Go writes them: 200ms, 1m30s */
    KEY_CHOICE,
    KEY_SECTION,
    KEY_ANYTHING,
} KeyType;

typedef enum {
    SHAPE_ONE,
    SHAPE_LIST,
    SHAPE_NAMED, /* a map from names of the user's choice */
} KeyShape;

/* A table ends with a zeroed key. */
typedef struct Key Key;
struct Key {
    const char *name;
    KeyType type;
    KeyShape shape;
    bool required;
    int64_t max;                /* of a number; 0 for any. None is negative. */
    const char *const *choices; /* ended by NULL; case is ignored */
    const Key *keys;            /* of a section */
    /* Why it is refused, or has no effect, unless it is false, 0, the first choice or absent. */
    const char *refused;
    const char *no_effect;
    bool warn_always; /* no_effect holds for those values too */
};

/* The keys of a whole file come from several tables, as some are shared. */
#define KEY_TABLES(...) ((const Key *const[]){__VA_ARGS__, NULL})
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NEVER_ANY_EFFECT(why) .no_effect = (why), .warn_always = true

/* Checks a whole file, sets each node's number and adds the document's warnings. */
bool keys_check(Document *document, const Key *const *tables, GError **error);
/* NULL if there is no such key. */
const Key *keys_find(const Key *const *tables, const char *name);
/* Sets node->number to the index of its text among choices. */
bool keys_check_choice(Node *node, const char *const *choices, GError **error);
