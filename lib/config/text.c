#include "lib/config/text.h"

#include "lib/base/error.h"
#include "lib/config/syntax/node.h"

typedef bool Rewriter(Node *scalar, const PasswordKey *key, GError **error);

/* Wider than the one key "password": session variables can hold one too. */
static bool mask(Node *scalar, G_GNUC_UNUSED const PasswordKey *key, G_GNUC_UNUSED GError **error)
{
    g_autofree char *name = g_ascii_strdown(scalar->key, -1);
    if (strstr(name, "passw") || g_str_has_prefix(name, "ssl-key-"))
        node_set_text(scalar, "******");
    return true;
}

/* Whether key makes a difference to this value, or another key would. */
static bool depends_on_key(const Node *node, const PasswordKey *key)
{
    if (g_strcmp0(node->key, "password") != 0)
        return false;
    g_autofree char *with = password_decrypt(node->text, key);
    g_autofree char *without = password_decrypt(node->text, NULL);
    return g_strcmp0(with, without) != 0 || password_needs_key(node->text);
}

static bool any_depends_on_key(const Node *node, const PasswordKey *key)
{
    for (unsigned i = 0; i < node_count(node); i++)
        if (any_depends_on_key(node_at(node, i), key))
            return true;
    return depends_on_key(node, key);
}

static bool rekey(Node *scalar, const PasswordKey *key, GError **error)
{
    if (!depends_on_key(scalar, key))
        return true;
    g_autofree char *password = password_decrypt(scalar->text, key);
    if (!password) {
        node_fail(scalar, error, "is encrypted with the key of another master's store");
        return error_set_hint(error, "give config import that key's file with --secret-key-path, "
                                     "or write the password itself in the file");
    }
    g_autofree char *sealed = password_encrypt(password, NULL, error);
    if (sealed)
        node_set_text(scalar, sealed);
    return sealed != NULL;
}

static bool seal(Node *scalar, const PasswordKey *key, GError **error)
{
    if (g_str_equal(scalar->key, "remove-meta") && !scalar->parent->parent) {
        node_set_text(scalar, "false");
        scalar->style = SCALAR_PLAIN;
    }
    if (!g_str_equal(scalar->key, "password"))
        return true;
    g_autofree char *opened = password_decrypt(scalar->text, NULL);
    g_autofree char *sealed = password_encrypt(opened ? opened : scalar->text, key, error);
    if (sealed)
        node_set_text(scalar, sealed);
    return sealed != NULL;
}

static bool rewrite_tree(Node *node, Rewriter *rewrite, const PasswordKey *key, GError **error)
{
    if (node->key && *node->text)
        return rewrite(node, key, error);
    for (unsigned i = 0; i < node_count(node); i++)
        if (!rewrite_tree(node_at(node, i), rewrite, key, error))
            return false;
    return true;
}

static char *rewrite_text(Slice text, const char *origin, Rewriter *rewrite, const PasswordKey *key,
                          GError **error)
{
    g_autoptr(Document) document = document_read_yaml(text, origin, error);
    if (!document || !rewrite_tree(document->root, rewrite, key, error))
        return NULL;
    return node_format_yaml(document->root, error);
}

char *config_text_mask(Slice text, const char *origin, GError **error)
{
    return rewrite_text(text, origin, mask, NULL, error);
}

char *config_text_rekey(Slice text, const char *origin, const PasswordKey *key, GError **error)
{
    g_autoptr(Document) document = document_read_yaml(text, origin, error);
    if (!document)
        return NULL;
    return any_depends_on_key(document->root, key) ? rewrite_text(text, origin, rekey, key, error)
                                                   : g_strndup((const char *)text.data, text.size);
}

char *config_text_graft(Slice text, const char *to, Slice other, const char *from, GError **error)
{
    g_autoptr(Document) document = document_read_yaml(text, to, error);
    g_autoptr(Document) donor = document ? document_read_yaml(other, from, error) : NULL;
    const Node *entry = donor ? node_get(donor->root, from) : NULL;
    if (!donor || (entry && !node_add_copy(document->root, to, 0, entry, error)))
        return NULL;
    return node_format_yaml(document->root, error);
}

char *config_text_export(Slice text, const char *origin, const PasswordKey *key, GError **error)
{
    return rewrite_text(text, origin, seal, key, error);
}
