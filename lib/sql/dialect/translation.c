#include "lib/sql/dialect/translation.h"

void translation_replace(Translation *translation, unsigned from, unsigned to, const char *text)
{
    for (unsigned i = from; i < to; i++) {
        TokenEdit *edit = &translation->edits[i];
        g_free(edit->before);
        g_free(edit->instead);
        g_free(edit->after);
        *edit = (TokenEdit){.instead = g_strdup(i == from ? text : "")};
    }
}

bool translation_respell(Translation *translation, Cursor *cursor, const char *phrases,
                         const char *text)
{
    unsigned from = cursor->at;
    if (!cursor_accept(cursor, phrases))
        return false;
    translation_replace(translation, from, cursor->at, text);
    return true;
}

void translation_prepend(Translation *translation, unsigned token, const char *text)
{
    g_autofree char *earlier = translation->edits[token].before;
    translation->edits[token].before = g_strconcat(text, earlier, NULL);
}

void translation_append(Translation *translation, unsigned token, const char *text)
{
    g_autofree char *earlier = translation->edits[token].after;
    translation->edits[token].after = g_strconcat(earlier ? earlier : "", text, NULL);
}

bool translation_drop_option(Translation *translation, Cursor *cursor, const char *names)
{
    /* A server shows an engine's own options in quotes. */
    g_autofree char *name = lexer_name(&cursor->list->lexer, cursor_peek(cursor, 0), NULL);
    g_auto(GStrv) wanted = g_strsplit(names, "|", -1);
    for (char **each = wanted; name && *each; each++) {
        if (!name_equal(name, *each))
            continue;
        unsigned first = cursor->at++;
        cursor_accept(cursor, "=");
        cursor_next(cursor);
        translation_replace(translation, first, cursor->at, "");
        return true;
    }
    return false;
}

void translation_lift(Translation *translation, Cursor part, unsigned end)
{
    g_autoptr(GString) element = g_string_new(translation->adding ? ", ADD " : ", ");
    g_autofree char *earlier = g_steal_pointer(&translation->edits[end - 1].after);
    translation_write(translation, part, element);
    translation_replace(translation, part.at, part.end, "");
    translation_append(translation, end - 1, earlier ? earlier : "");
    translation_append(translation, end - 1, element->str);
}

bool translation_is_blank(const Translation *translation, Cursor tokens)
{
    for (unsigned i = tokens.at; i < tokens.end; i++)
        if (g_strcmp0(translation->edits[i].instead, "") != 0)
            return false;
    return true;
}

void translation_write(const Translation *translation, Cursor tokens, GString *out)
{
    const uint8_t *gap = NULL;
    for (unsigned i = tokens.at; i < tokens.end; i++) {
        const TokenEdit *edit = &translation->edits[i];
        Slice token = token_list_at(translation->list, i).text;
        if (gap)
            g_string_append_len(out, (const char *)gap, token.data - gap);
        gap = token.data + token.size;
        g_string_append(out, edit->before ? edit->before : "");
        if (!edit->instead)
            g_string_append_len(out, (const char *)token.data, (gssize)token.size);
        else if (g_ascii_isalnum(*token.data))
            g_string_append(out, edit->instead);
        else /* a symbol or a quoted token may touch its neighbours */
            g_string_append_printf(out, " %s ", edit->instead);
        g_string_append(out, edit->after ? edit->after : "");
    }
}

void translation_note(Translation *translation, const char *text)
{
    if (translation->notes)
        g_ptr_array_add(translation->notes, g_strdup(text));
}
