/* Reads one column's type and attributes. */
#include "lib/base/error.h"
#include "lib/sql/definition/column_type.h"
#include "lib/sql/definition/spelling.h"
#include "lib/sql/definition/table_internal.h"

enum {
    MAX_FLOAT_PRECISION = 24,
    MAX_MYSQL_VARCHAR_BYTES = 65535,
    MAX_MARIADB_VARCHAR_BYTES = 65532,
    FIRST_MYSQL_WITH_INLINE_REFERENCES = 90000,
};

/* What attributes say about a column's encoding, which can be settled only after the last. */
typedef struct {
    Options options;
    const char *implied_charset;
    bool binary_collation;
} Spelling;

static bool read_sizes(Cursor sizes, ColumnDef *column, GError **error)
{
    uint32_t first = 0, second = 0;
    if (!cursor_number(&sizes, &first, error))
        return false;
    bool two = cursor_accept(&sizes, ",");
    if (two && !cursor_number(&sizes, &second, error))
        return false;
    ColumnType type = column->type;
    if (type == COLUMN_INTEGER || (type != COLUMN_DECIMAL && two))
        column->display_width = first;
    if (type == COLUMN_DECIMAL && (first > 0 || second > 0)) {
        column->length = first;
        column->scale = second;
    } else if ((type == COLUMN_FLOAT || type == COLUMN_DOUBLE) && two) {
        column->has_float_scale = true;
        column->float_scale = second;
    } else if (type == COLUMN_FLOAT && first > MAX_FLOAT_PRECISION) {
        column->type = COLUMN_DOUBLE;
    } else if (type == COLUMN_TIME || type == COLUMN_DATETIME || type == COLUMN_TIMESTAMP) {
        column->scale = first;
    } else if (type == COLUMN_CHAR || type == COLUMN_VARCHAR || type == COLUMN_VECTOR ||
               type == COLUMN_TEXT || (type == COLUMN_BIT && first > 0)) {
        column->length = first;
    }
    return true;
}

/* A string is in the client's character set; hex digits are bytes of the column's. */
static bool add_member(const Lexer *lexer, Token token, ColumnDef *column, GError **error)
{
    bool binary = g_strcmp0(column->charset, "binary") == 0;
    const Charset *charset =
        token.kind == TOKEN_STRING && !binary ? lexer->charset : charset_find(column->charset);
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) member = g_string_new(NULL);
    lexer_append_value(lexer, token, bytes);
    if (!charset_decode_text(charset, bytes, member))
        return error_set(error, ERROR_UNSUPPORTED, "member %u is not text",
                         column->members->len + 1);
    while (!binary && member->len > 0 && member->str[member->len - 1] == ' ')
        g_string_truncate(member, member->len - 1);
    g_ptr_array_add(column->members, g_strdup(member->str));
    return true;
}

static bool read_members(Cursor members, ColumnDef *column, GError **error)
{
    column->members = strings_new();
    while (!cursor_done(&members)) {
        TokenKind kind = cursor_peek(&members, 0).kind;
        if (kind != TOKEN_STRING && kind != TOKEN_HEX && kind != TOKEN_BITS)
            return cursor_expected(&members, "a member", error);
        if (!add_member(&members.list->lexer, cursor_next(&members), column, error))
            return false;
        if (!cursor_done(&members) && !cursor_accept(&members, ","))
            return cursor_expected(&members, "a comma", error);
    }
    return true;
}

static bool accept_encoding(Cursor *cursor, Spelling *spelling)
{
    if (cursor_accept(cursor, CHARSET_PHRASES))
        spelling->options.charset = cursor_next(cursor);
    else if (cursor_accept(cursor, "COLLATE"))
        spelling->options.collation = cursor_next(cursor);
    else if (cursor_accept(cursor, "BINARY"))
        spelling->binary_collation = true;
    else if (cursor_accept(cursor, "BYTE"))
        spelling->implied_charset = "binary";
    else if (cursor_accept(cursor, "ASCII"))
        spelling->implied_charset = "latin1";
    else if (cursor_accept(cursor, "UNICODE"))
        spelling->implied_charset = "ucs2";
    else
        return false;
    return true;
}

static void make_serial(ColumnDef *column, ColumnExtras *extras)
{
    column->auto_increment = extras->unique = true;
    column->nullable = false;
}

bool column_references_count(bool mariadb, unsigned version)
{
    return mariadb || version >= FIRST_MYSQL_WITH_INLINE_REFERENCES;
}

/* The parent's name is never a keyword here, and ON UPDATE has another meaning. */
void column_skip_references(Cursor *cursor)
{
    do
        cursor_next(cursor);
    while (cursor_accept(cursor, "."));
    if (cursor_sees(cursor, "("))
        cursor_skip(cursor);
    while (cursor_accept(cursor, "MATCH|ON DELETE SET|ON UPDATE SET|ON DELETE NO|ON UPDATE NO|"
                                 "ON DELETE|ON UPDATE"))
        cursor_next(cursor);
}

static bool accept_extra(Cursor *cursor, ColumnExtras *extras)
{
    if (cursor_accept(cursor, "UNIQUE KEY|UNIQUE")) {
        extras->unique = true;
    } else if (cursor_accept(cursor, "PRIMARY KEY|KEY")) {
        extras->primary = true;
    } else if (cursor_accept(cursor, "FIRST")) {
        extras->first = true;
    } else if (cursor_accept(cursor, "AFTER")) {
        extras->after = cursor_next(cursor);
    } else {
        return false;
    }
    return true;
}

static bool accept_flag(Cursor *cursor, ColumnDef *column, ColumnExtras *extras)
{
    if (cursor_accept(cursor, "NOT NULL")) {
        column->nullable = false;
    } else if (cursor_accept(cursor, "NULL")) {
        column->nullable = true;
    } else if (cursor_accept(cursor, "UNSIGNED")) {
        column->is_unsigned = column->type <= COLUMN_DOUBLE;
    } else if (cursor_accept(cursor, "AUTO_INCREMENT")) {
        column->auto_increment = true;
        column->nullable = false;
    } else if (cursor_accept(cursor, "SERIAL DEFAULT VALUE")) {
        make_serial(column, extras);
    } else if (cursor_accept(cursor, "ON UPDATE")) {
        column->on_update_now = true;
        spelling_take_default(cursor);
    } else {
        return false;
    }
    return true;
}

void column_note_visibility(ColumnDef *column, const Cursor *cursor)
{
    if (cursor_sees(cursor, "VISIBLE|INVISIBLE") && name_equal(column->name, "my_row_id"))
        column->hidden_row_id = cursor_sees(cursor, "INVISIBLE");
}

static void note_assumption(ColumnDef *column, const Cursor *cursor)
{
    Slice comment = cursor_sees(cursor, "COMMENT") ? cursor_peek(cursor, 1).text : (Slice){0};
    if (slice_equal(comment, slice_of_string(ASSUMED_TYPE_COMMENT)))
        column->assumed = ASSUMED_TYPE;
    else if (slice_equal(comment, slice_of_string(ASSUMED_ENCODING_COMMENT)))
        column->assumed = ASSUMED_ENCODING;
}

/* Passes over one whole attribute, of which at most a part is tracked. */
static void read_other(Cursor *cursor, ColumnDef *column, ColumnExtras *extras)
{
    Cursor attribute = *cursor;
    column_note_visibility(column, cursor);
    note_assumption(column, cursor);
    column->stored |= cursor_sees(cursor, "STORED|PERSISTENT");
    if (cursor_accept(cursor, "CONSTRAINT") && !cursor_sees(cursor, "CHECK"))
        cursor_next(cursor);
    if (cursor_accept(cursor, "ZEROFILL")) {
        column->is_unsigned = column->zerofill = column->type <= COLUMN_DOUBLE;
    } else if (cursor_accept(cursor, "REFERENCES")) {
        extras->references = true;
        column_skip_references(cursor);
    } else if (cursor_accept(cursor, "GENERATED ALWAYS AS|AS")) {
        column->generated = true;
        cursor_skip(cursor);
    } else if (cursor_accept(cursor, "CHECK")) {
        extras->checked = true;
        cursor_skip(cursor);
        cursor_accept(cursor, "NOT ENFORCED");
    } else if (cursor->at == attribute.at) {
        cursor_accept(cursor, "COLUMN_FORMAT|STORAGE|COMMENT|SRID|ENGINE_ATTRIBUTE|"
                              "SECONDARY_ENGINE_ATTRIBUTE");
        cursor_accept(cursor, "=");
        cursor_skip(cursor);
    }
    attribute.end = cursor->at;
    if (extras->untracked)
        g_array_append_val(extras->untracked, attribute);
}

static void read_attribute(const TableEdit *edit, Cursor *cursor, ColumnDef *column,
                           ColumnExtras *extras)
{
    if (cursor_accept(cursor, "DEFAULT")) {
        extras->has_default = true;
        g_free(column->default_value);
        column->default_value =
            spelling_of_default(edit->statement, spelling_take_default(cursor), column->type);
    } else if (!accept_extra(cursor, extras) && !accept_flag(cursor, column, extras)) {
        read_other(cursor, column, extras);
    }
}

static uint64_t width_of(const char *charset)
{
    return charset ? charset_max_bytes(charset_find(charset)) : 1;
}

static uint64_t text_capacity(unsigned text_size)
{
    return (UINT64_C(1) << 8 * text_size) - 1;
}

/* Makes a column the smallest TEXT that holds so many characters. */
static void size_text(ColumnDef *column, uint64_t characters)
{
    column->type = COLUMN_TEXT;
    column->length = 0;
    column->text_size = 1;
    while (column->text_size < LARGEST_TEXT_SIZE &&
           characters * width_of(column->charset) > text_capacity(column->text_size))
        column->text_size++;
}

static void take_encoding(const TableEdit *edit, ColumnDef *column, const Encoding *encoding)
{
    g_free(column->charset);
    g_free(column->collation);
    column->charset = g_strdup(encoding->charset);
    column->collation = g_strdup(encoding->collation);
    uint64_t limit = edit->context->mariadb ? MAX_MARIADB_VARCHAR_BYTES : MAX_MYSQL_VARCHAR_BYTES;
    if ((column->type == COLUMN_VARCHAR && column->length * width_of(column->charset) > limit) ||
        (column->type == COLUMN_TEXT && column->length > 0))
        size_text(column, column->length);
}

/* The server keeps a member's bytes and reads them in the new character set. One that is not text
 * there has no label any more, and keeps its old one here. */
static void reread_member(char **member, const char *from, const char *to)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    if (charset_encode(charset_find(from), *member, bytes, NULL) &&
        charset_decode_text(charset_find(to), bytes, text)) {
        g_free(*member);
        *member = g_strdup(text->str);
    }
}

static bool is_converted(const TableEdit *edit, const char *charset)
{
    return edit->converts && g_strcmp0(charset, "binary") != 0;
}

void column_convert(const TableEdit *edit, ColumnDef *column)
{
    if (!column_type_is_string(column->type) || !is_converted(edit, column->charset))
        return;
    for (guint i = 0; column->members && i < column->members->len; i++)
        reread_member((char **)&column->members->pdata[i], column->charset,
                      edit->converted.charset);
    if (column->type == COLUMN_TEXT) /* it keeps room for as many characters */
        column->length = (uint32_t)(text_capacity(column->text_size) / width_of(column->charset));
    take_encoding(edit, column, &edit->converted);
}

static bool settle_encoding(const TableEdit *edit, const Spelling *spelling, ColumnDef *column,
                            GError **error)
{
    g_auto(Encoding) encoding = {0};
    if (spelling->implied_charset)
        encoding_set(&encoding, spelling->implied_charset, NULL);
    else
        encoding_set(&encoding, edit->defaults.charset, edit->defaults.collation);
    if (!encoding_apply(&encoding, edit->lexer, &spelling->options, NULL, error))
        return false;
    bool converted = is_converted(edit, encoding.charset);
    if (converted)
        encoding_set(&encoding, edit->converted.charset, edit->converted.collation);
    /* CONVERT TO overrides the BINARY of a column that names its own character set. */
    bool names_charset = spelling->implied_charset || spelling->options.charset.kind != TOKEN_END;
    if (spelling->binary_collation && encoding.charset && !(converted && names_charset) &&
        spelling->options.collation.kind == TOKEN_END) {
        g_autofree char *collation = g_strconcat(encoding.charset, "_bin", NULL);
        encoding_set(&encoding, encoding.charset, collation);
    }
    take_encoding(edit, column, &encoding);
    return true;
}

static bool read_type(const TableEdit *edit, Cursor *cursor, ColumnDef *column, Spelling *spelling,
                      GError **error)
{
    const TypeName *name = type_name_read(cursor);
    if (!name)
        return cursor_expected(cursor, "a supported column type", error);
    column->type = name->type;
    column->length = name->type == COLUMN_TEXT ? 0 : name->length;
    column->text_size = name->type == COLUMN_TEXT ? name->length : 0;
    column->nullable = !(name->type == COLUMN_TIMESTAMP && edit->context->legacy_timestamps);
    spelling->implied_charset = name->charset;
    if (name->type == COLUMN_JSON && edit->context->mariadb) {
        column->type = COLUMN_TEXT;
        column->text_size = LARGEST_TEXT_SIZE;
        *spelling = (Spelling){.implied_charset = "utf8mb4", .binary_collation = true};
    }
    return true;
}

bool column_read(const TableEdit *edit, Cursor cursor, ColumnDef *column, ColumnExtras *extras,
                 GError **error)
{
    Spelling spelling = {0};
    Cursor arguments = {cursor.list, 0, 0};
    bool serial = cursor_sees(&cursor, "SERIAL");
    if (!read_type(edit, &cursor, column, &spelling, error))
        return false;
    if (serial) {
        make_serial(column, extras);
        column->is_unsigned = true;
    }
    bool has_members = column->type == COLUMN_ENUM || column->type == COLUMN_SET;
    if (cursor_group(&cursor, &arguments) && !has_members && !read_sizes(arguments, column, error))
        return false;
    while (!cursor_done(&cursor))
        if (!accept_encoding(&cursor, &spelling))
            read_attribute(edit, &cursor, column, extras);
    column->nullable &= !extras->primary;
    if (!column_references_count(edit->context->mariadb, edit->lexer->server_version))
        extras->references = false;
    if (column_type_is_string(column->type) && !settle_encoding(edit, &spelling, column, error))
        return false;
    return !has_members || read_members(arguments, column, error);
}
