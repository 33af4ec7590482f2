/* A routine, trigger, event or view, taken apart. It owns its strings, which are UTF-8. Pure. */
#pragma once
#include "lib/catalog/accounts.h"
#include "lib/sql/context.h"
#include "master/objects/objects.h"

typedef struct {
    /* As information_schema lists it. */
    ObjectKind kind;
    char *type; /* as after CREATE: PROCEDURE, FUNCTION, TRIGGER, EVENT or VIEW */
    TableName name;
    AccountName definer;
    char *table;            /* a trigger's */
    char *moment;           /* a trigger's, as "BEFORE INSERT" */
    char *status;           /* an event's, as "ENABLED" */
    char *result_collation; /* of a function that returns text */

    /* As SHOW CREATE gives it. */
    char *sql_mode;
    char *charset;
    char *collation;
    char *schema_collation; /* NULL for a view */
    char *time_zone;        /* an event's */
    bool is_aggregate;
    char *parameters; /* a routine's, with their brackets */
    char *traits;     /* a routine's RETURNS and characteristics; an event's schedule */
    char *comment;    /* an event's, as a clause */
    char *body;       /* for a view, the whole statement; NULL until it is read */
} Program;

Program *program_copy(const Program *program);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)

/* As "trigger `shop`.`audit`". g_free it. */
char *program_label(const Program *program);
/* For its texts, as that server reads them. It borrows from program. */
SqlContext program_context(const Program *program, const DbServer *server);

/* Fills the texts from what SHOW CREATE prints, given the settings. But for a view, shown is the
 * stored bytes: partly UTF-8, and partly in the character set of the client that created it. */
bool program_parse(Program *program, Slice shown, const DbServer *server, GError **error);

/* These give one statement; g_free it. An event is created disabled. precedes may be NULL. */
char *program_format_create(const Program *program, const char *precedes);
char *program_format_drop(const Program *program);

/* Whether it declares text, which takes its schema's collation, and that is not this one. */
bool program_needs_other_collation(const Program *program, const char *collation,
                                   const DbServer *server);

/* Equal for two programs that do the same, whatever their names. A collation counts as the nearest
 * that both servers have. g_free it. */
char *program_form(const Program *program, const DbServer *source, const DbServer *target);
