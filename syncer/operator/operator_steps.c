#include "syncer/operator/operator_steps.h"

GPtrArray *operator_steps(const Operator *op, const Rules *rules, const char *schema,
                          GError **error)
{
    Router router = rules_router(rules);
    g_autoptr(GPtrArray) steps = POINTERS_FREED_BY(ddl_step_free);
    for (guint i = 0; i < op->statements->len; i++) {
        DdlStep *step = ddl_step_from_text(op->statements->pdata[i], schema,
                                           op->routed && rules ? &router : NULL, error);
        if (!step)
            return NULL;
        g_ptr_array_add(steps, step);
        schema = step->schema;
    }
    return g_steal_pointer(&steps);
}
