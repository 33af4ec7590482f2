#include "master/api/api.h"

#include "lib/base/log.h"
#include "lib/config/text.h"
#include "master/task/switch_record.h"

const Master *api_master(const RpcCall *call)
{
    return call->data;
}

Store *api_store(const RpcCall *call)
{
    return api_master(call)->store;
}

char *api_storable_text(RpcCall *call, char *text, const char *origin, GError **error)
{
    const PasswordKey *key = api_master(call)->key;
    g_autofree char *rekeyed = config_text_rekey(slice_of_string(text), origin, key, error);
    return rekeyed ? message_string(call->arena, rekeyed) : NULL;
}

StoredTask *api_load_task(RpcCall *call, const char *name, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    StoredTask *task = cluster ? stored_task_new(cluster, name, error) : NULL;
    if (cluster && !task)
        switch_hint_running_task(cluster, name, error);
    return task;
}

GPtrArray *api_select(RpcCall *call, const char *task, char *const *selectors,
                      size_t selector_count, GError **error)
{
    g_autoptr(Cluster) cluster = cluster_load(api_store(call), error);
    return cluster ? jobs_select(cluster, task, selectors, selector_count, error) : NULL;
}

void api_add_warnings(RpcCall *call, const GPtrArray *warnings, char **msg)
{
    g_autoptr(GString) text = g_string_new(*msg);
    FOR_EACH (const char, warning, warnings) {
        log_warn("%s", warning);
        g_string_append_printf(text, "%swarning: %s", text->len ? "\n" : "", warning);
    }
    *msg = message_string(call->arena, text->str);
}
