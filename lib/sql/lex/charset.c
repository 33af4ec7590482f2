#include "lib/sql/lex/charset.h"

#include "lib/base/error.h"

/* The encodings in which the second byte of a character may be a backslash or a backquote. */
typedef enum {
    PAIRS_NONE,
    PAIRS_BIG5,
    PAIRS_GBK,
    PAIRS_SJIS,
} Pairs;

struct Charset {
    const char *name;
    const char *iconv_name;
    unsigned max_bytes;
    Pairs pairs;
    const char *verbatim; /* bytes that are their own code point to MySQL but not to iconv */
    bool wide;            /* ASCII text is not text in it */
};

#define UTF8 "UTF-8"

static const Charset CHARSETS[] = {
    {"utf8mb4", UTF8, .max_bytes = 4},
    {"utf8mb3", UTF8, .max_bytes = 3},
    {"utf8", UTF8, .max_bytes = 3},
    {"binary", UTF8, .max_bytes = 1},
    {"latin1", "CP1252", .max_bytes = 1, .verbatim = "\x81\x8d\x8f\x90\x9d"},
    {"ascii", "ASCII", .max_bytes = 1},
    {"big5", "BIG5", .max_bytes = 2, .pairs = PAIRS_BIG5},
    {"gbk", "GBK", .max_bytes = 2, .pairs = PAIRS_GBK},
    {"gb18030", "GB18030", .max_bytes = 4, .pairs = PAIRS_GBK},
    {"gb2312", "EUC-CN", .max_bytes = 2},
    {"sjis", "SJIS", .max_bytes = 2, .pairs = PAIRS_SJIS, .verbatim = "\\~"},
    {"cp932", "CP932", .max_bytes = 2, .pairs = PAIRS_SJIS},
    {"ujis", "EUC-JP", .max_bytes = 3},
    {"eucjpms", "EUC-JP-MS", .max_bytes = 3},
    {"euckr", "CP949", .max_bytes = 2},
    {"ucs2", "UCS-2BE", .max_bytes = 2, .wide = true},
    {"utf16", "UTF-16BE", .max_bytes = 4, .wide = true},
    {"utf16le", "UTF-16LE", .max_bytes = 4, .wide = true},
    {"utf32", "UTF-32BE", .max_bytes = 4, .wide = true},
    {"armscii8", "ARMSCII-8", .max_bytes = 1},
    {"cp1250", "CP1250", .max_bytes = 1},
    {"cp1251", "CP1251", .max_bytes = 1},
    {"cp1256", "CP1256", .max_bytes = 1},
    {"cp1257", "CP1257", .max_bytes = 1},
    {"cp850", "CP850", .max_bytes = 1},
    {"cp852", "CP852", .max_bytes = 1},
    {"cp866", "CP866", .max_bytes = 1},
    {"dec8", "DEC-MCS", .max_bytes = 1},
    {"greek", "ISO-8859-7", .max_bytes = 1},
    {"hebrew", "ISO-8859-8", .max_bytes = 1},
    {"hp8", "HP-ROMAN8", .max_bytes = 1},
    {"koi8r", "KOI8-R", .max_bytes = 1},
    {"koi8u", "KOI8-U", .max_bytes = 1},
    {"latin2", "ISO-8859-2", .max_bytes = 1},
    {"latin5", "ISO-8859-9", .max_bytes = 1},
    {"latin7", "ISO-8859-13", .max_bytes = 1},
    {"macce", "MAC-CENTRALEUROPE", .max_bytes = 1},
    {"macroman", "MACINTOSH", .max_bytes = 1},
    {"tis620", "TIS-620", .max_bytes = 1},
};

static const Charset UNKNOWN = {"an unsupported character set", "ASCII", .max_bytes = 1};

const Charset *charset_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CHARSETS); i++)
        if (!name || strcmp(name, CHARSETS[i].name) == 0)
            return &CHARSETS[i];
    return &UNKNOWN;
}

bool charset_is_foreign(const char *name)
{
    return name && !g_str_has_prefix(name, "utf8") && !g_str_equal(name, "binary");
}

const char *charset_name(const Charset *charset)
{
    return charset->name;
}

unsigned charset_max_bytes(const Charset *charset)
{
    return charset->max_bytes;
}

static bool within(uint8_t byte, uint8_t low, uint8_t high)
{
    return byte >= low && byte <= high;
}

static bool is_pair(Pairs pairs, uint8_t lead, uint8_t trail)
{
    bool ascii_trail = within(trail, 0x40, 0x7e);
    switch (pairs) {
    case PAIRS_NONE:
        break;
    case PAIRS_BIG5:
        return within(lead, 0xa1, 0xf9) && (ascii_trail || within(trail, 0xa1, 0xfe));
    case PAIRS_GBK: /* each half of a four-byte GB18030 character ends in a harmless digit */
        return within(lead, 0x81, 0xfe) && (ascii_trail || within(trail, 0x80, 0xfe));
    case PAIRS_SJIS:
        return (within(lead, 0x81, 0x9f) || within(lead, 0xe0, 0xfc)) &&
               (ascii_trail || within(trail, 0x80, 0xfc));
    }
    return false;
}

size_t charset_step(const Charset *charset, Slice text)
{
    return text.size > 1 && is_pair(charset->pairs, text.data[0], text.data[1]) ? 2 : 1;
}

static bool is_verbatim(const Charset *charset, gunichar code)
{
    return charset->verbatim && code > 0 && code < 256 && strchr(charset->verbatim, (int)code);
}

static bool is_ascii(Slice text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] >= 0x80)
            return false;
    return true;
}

static bool convert(const Charset *charset, Slice text, bool from_utf8, GString *out)
{
    if (text.size == 0 || (!charset->wide && is_ascii(text))) {
        g_string_append_len(out, (const char *)text.data, (gssize)text.size);
        return true;
    }
    gsize size = 0;
    g_autofree char *converted = g_convert(
        (const char *)text.data, (gssize)text.size, from_utf8 ? charset->iconv_name : UTF8,
        from_utf8 ? UTF8 : charset->iconv_name, NULL, &size, NULL);
    if (converted)
        g_string_append_len(out, converted, (gssize)size);
    return converted != NULL;
}

static bool decode(const Charset *charset, Slice bytes, GString *out)
{
    const uint8_t *from = bytes.data, *end = from + bytes.size;
    for (const uint8_t *at = from; at < end;
         at += charset_step(charset, slice_of(at, (size_t)(end - at)))) {
        if (!is_verbatim(charset, *at))
            continue;
        if (!convert(charset, slice_of(from, (size_t)(at - from)), false, out))
            return false;
        g_string_append_unichar(out, *at);
        from = at + 1;
    }
    return convert(charset, slice_of(from, (size_t)(end - from)), false, out);
}

bool charset_decode(const Charset *charset, Slice bytes, GString *out, GError **error)
{
    return bytes.size == 0 || decode(charset, bytes, out) ||
           error_set(error, ERROR_UNSUPPORTED, "a character cannot be read in %s", charset->name);
}

bool charset_decode_text(const Charset *charset, const GString *bytes, GString *out)
{
    size_t start = out->len;
    return decode(charset, slice_of(bytes->str, bytes->len), out) &&
           g_utf8_validate_len(out->str + start, out->len - start, NULL);
}

static bool encode(const Charset *charset, const char *utf8, GString *out)
{
    const char *from = utf8;
    for (const char *at = utf8; *at; at = g_utf8_next_char(at)) {
        gunichar code = g_utf8_get_char(at);
        if (!is_verbatim(charset, code))
            continue;
        if (!convert(charset, slice_of(from, (size_t)(at - from)), true, out))
            return false;
        g_string_append_c(out, (char)code);
        from = g_utf8_next_char(at);
    }
    return convert(charset, slice_of_string(from), true, out);
}

bool charset_encode(const Charset *charset, const char *utf8, GString *out, GError **error)
{
    if (g_utf8_validate(utf8, -1, NULL) && encode(charset, utf8, out))
        return true;
    g_autofree char *shown = g_utf8_make_valid(utf8, -1);
    return error_set(error, ERROR_UNSUPPORTED, "%s cannot be written in %s", shown, charset->name);
}
