/* A view's definition, as SHOW CREATE VIEW prints it. It owns its memory. */
#pragma once
#include "lib/sql/statement/statement.h"

typedef struct {
    bool invoker; /* SQL SECURITY INVOKER */
    char *body;   /* all after its name: any list of columns, the query and any CHECK OPTION */
    char *form;   /* of the body, as in canonical.h */
} ViewDef;

ViewDef *view_def_parse(const char *sql, GError **error);
void view_def_free(ViewDef *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ViewDef, view_def_free)
