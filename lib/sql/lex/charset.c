#include "lib/sql/lex/charset.h"

#include "lib/base/error.h"

/* The encodings in which the second byte of a character may be a backslash or a backquote. */
typedef enum {
    PAIRS_NONE,
    PAIRS_BIG5,
    PAIRS_GBK,
    PAIRS_SJIS,
} Pairs;

/* Characters that iconv reads otherwise than MySQL, by their bytes. A list ends with zeros. */
typedef struct {
    uint32_t first;
    uint32_t last;
    gunichar meaning; /* MySQL's; 0 if that is not known */
} OddCharacters;

/* clang-format off */
static const OddCharacters
    ARMSCII8[] = {{0xa2, 0xa2, 0xa7}, {0xad, 0xad, 0x55f}, {0xfe, 0xfe, 0x2019}, {0}},
    BIG5[] = {
        {0xa145, 0xa145, 0x2022}, {0xa14e, 0xa14e, 0xff64}, {0xa15a, 0xa15a, 0},
        {0xa1c2, 0xa1c2, 0x203e}, {0xa1c3, 0xa1c3, 0}, {0xa1c5, 0xa1c5, 0},
        {0xa1e3, 0xa1e3, 0x223c}, {0xa1f2, 0xa1f2, 0x2641}, {0xa1f3, 0xa1f3, 0x2609},
        {0xa1fe, 0xa240, 0}, {0xa241, 0xa241, 0xff0f}, {0xa242, 0xa242, 0}, {0xa244, 0xa244, 0},
        {0xa246, 0xa247, 0}, {0xa2cc, 0xa2cc, 0}, {0xa2ce, 0xa2ce, 0}, {0xc6a1, 0xc8fe, 0}, {0}},
    CP866[] = {{0xfc, 0xfc, 0x207f}, {0xfd, 0xfd, 0xb2}, {0}},
    GB18030[] = {
        {0xa6d9, 0xa6df, 0}, {0xa6ec, 0xa6ed, 0}, {0xa6f3, 0xa6f3, 0}, {0xfe51, 0xfea0, 0},
        {0x82359037, 0x82359134, 0}, {0x84318236, 0x84318335, 0}, {0}},
    GREEK[] = {{0xa1, 0xa1, 0x2bd}, {0xa2, 0xa2, 0x2bc}, {0}},
    HEBREW[] = {{0xaf, 0xaf, 0x203e}, {0}},
    KOI8U[] = {{0x95, 0x95, 0x2022}, {0}},
    MACROMAN[] = {{0xc6, 0xc6, 0x2206}, {0xf0, 0xf0, 0xf8ff}, {0}},
    SJIS[] = {{0x815f, 0x815f, '\\'}, {0}},
    UJIS[] = {{0xa1c0, 0xa1c0, '\\'}, {0}};
/* clang-format on */

struct Charset {
    const char *name;
    const char *iconv_name;
    unsigned max_bytes;
    Pairs pairs;
    const char *verbatim; /* bytes that are their own code point to MySQL but not to iconv */
    const OddCharacters *odd;
    bool wide; /* ASCII text is not text in it */
};

#define UTF8 "UTF-8"

static const Charset CHARSETS[] = {
    {"utf8mb4", UTF8, .max_bytes = 4},
    {"utf8mb3", UTF8, .max_bytes = 3},
    {"utf8", UTF8, .max_bytes = 3},
    {"binary", UTF8, .max_bytes = 1},
    {"latin1", "CP1252", .max_bytes = 1, .verbatim = "\x81\x8d\x8f\x90\x9d"},
    {"ascii", "ASCII", .max_bytes = 1},
    {"big5", "BIG5", .max_bytes = 2, .pairs = PAIRS_BIG5, .odd = BIG5},
    {"gbk", "GBK", .max_bytes = 2, .pairs = PAIRS_GBK},
    {"gb18030", "GB18030", .max_bytes = 4, .pairs = PAIRS_GBK, .odd = GB18030},
    {"gb2312", "EUC-CN", .max_bytes = 2},
    {"sjis", "SJIS", .max_bytes = 2, .pairs = PAIRS_SJIS, .verbatim = "\\~", .odd = SJIS},
    {"cp932", "CP932", .max_bytes = 2, .pairs = PAIRS_SJIS},
    {"ujis", "EUC-JP", .max_bytes = 3, .odd = UJIS},
    {"eucjpms", "EUC-JP-MS", .max_bytes = 3},
    {"euckr", "CP949", .max_bytes = 2},
    {"ucs2", "UCS-2BE", .max_bytes = 2, .wide = true},
    {"utf16", "UTF-16BE", .max_bytes = 4, .wide = true},
    {"utf16le", "UTF-16LE", .max_bytes = 4, .wide = true},
    {"utf32", "UTF-32BE", .max_bytes = 4, .wide = true},
    {"armscii8", "ARMSCII-8", .max_bytes = 1, .odd = ARMSCII8},
    {"cp1250", "CP1250", .max_bytes = 1},
    {"cp1251", "CP1251", .max_bytes = 1},
    {"cp1256", "CP1256", .max_bytes = 1},
    {"cp1257", "CP1257", .max_bytes = 1},
    {"cp850", "CP850", .max_bytes = 1},
    {"cp852", "CP852", .max_bytes = 1},
    {"cp866", "CP866", .max_bytes = 1, .odd = CP866},
    {"dec8", "DEC-MCS", .max_bytes = 1},
    {"greek", "ISO-8859-7", .max_bytes = 1, .odd = GREEK},
    {"hebrew", "ISO-8859-8", .max_bytes = 1, .odd = HEBREW},
    {"hp8", "HP-ROMAN8", .max_bytes = 1},
    {"koi8r", "KOI8-R", .max_bytes = 1},
    {"koi8u", "KOI8-U", .max_bytes = 1, .odd = KOI8U},
    {"latin2", "ISO-8859-2", .max_bytes = 1},
    {"latin5", "ISO-8859-9", .max_bytes = 1},
    {"latin7", "ISO-8859-13", .max_bytes = 1},
    {"macce", "MAC-CENTRALEUROPE", .max_bytes = 1},
    {"macroman", "MACINTOSH", .max_bytes = 1, .odd = MACROMAN},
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

/* Where there are odd characters, the whole of each must be seen. rest is not empty. */
static size_t character_size(const Charset *charset, Slice rest)
{
    size_t size = charset_step(charset, rest);
    if (rest.data[0] >= 0x80 && charset->odd == UJIS)
        size = rest.data[0] == 0x8f ? 3 : 2;
    else if (rest.data[0] >= 0x80 && size == 1 && charset->odd == GB18030)
        size = 4;
    return MIN(size, rest.size);
}

static const OddCharacters *find_odd(const Charset *charset, Slice character)
{
    if (!charset->odd || character.data[0] < 0x80)
        return NULL;
    uint32_t code = 0;
    for (size_t i = 0; i < character.size; i++)
        code = code << 8 | character.data[i];
    for (const OddCharacters *odd = charset->odd; odd->first; odd++)
        if (code >= odd->first && code <= odd->last)
            return odd;
    return NULL;
}

/* Unless exact, iconv's reading serves where MySQL's is not known. */
static bool decode(const Charset *charset, Slice bytes, bool exact, GString *out)
{
    const uint8_t *from = bytes.data, *end = from + bytes.size;
    size_t size = 0;
    for (const uint8_t *at = from; at < end; at += size) {
        size = character_size(charset, slice_of(at, (size_t)(end - at)));
        const OddCharacters *odd = find_odd(charset, slice_of(at, size));
        gunichar meaning = odd ? odd->meaning : is_verbatim(charset, *at) ? *at : 0;
        if (odd && !meaning && exact)
            return false;
        if (!meaning)
            continue;
        if (!convert(charset, slice_of(from, (size_t)(at - from)), false, out))
            return false;
        g_string_append_unichar(out, meaning);
        from = at + size;
    }
    return convert(charset, slice_of(from, (size_t)(end - from)), false, out);
}

bool charset_decode_exactly(const char *name, Slice bytes, GString *out)
{
    /* The letters of swe7 take the bytes of ASCII's signs. */
    return bytes.size == 0 ||
           (g_strcmp0(name, "swe7") != 0 && decode(charset_find(name), bytes, true, out));
}

bool charset_decode(const Charset *charset, Slice bytes, GString *out, GError **error)
{
    return bytes.size == 0 || decode(charset, bytes, false, out) ||
           error_set(error, ERROR_UNSUPPORTED, "a character cannot be read in %s", charset->name);
}

bool charset_decode_text(const Charset *charset, const GString *bytes, GString *out)
{
    size_t start = out->len;
    return decode(charset, slice_of(bytes->str, bytes->len), false, out) &&
           g_utf8_validate_len(out->str + start, out->len - start, NULL);
}

/* The bytes of a character that iconv must not be asked for; else 0. */
static uint32_t own_bytes(const Charset *charset, gunichar code)
{
    for (const OddCharacters *odd = charset->odd; code >= 0x80 && odd && odd->first; odd++)
        if (odd->meaning == code)
            return odd->first;
    return is_verbatim(charset, code) ? code : 0;
}

static bool encode(const Charset *charset, const char *utf8, GString *out)
{
    const char *from = utf8;
    for (const char *at = utf8; *at; at = g_utf8_next_char(at)) {
        uint32_t bytes = own_bytes(charset, g_utf8_get_char(at));
        if (!bytes)
            continue;
        if (!convert(charset, slice_of(from, (size_t)(at - from)), true, out))
            return false;
        if (bytes > UINT8_MAX)
            g_string_append_c(out, (char)(bytes >> 8));
        g_string_append_c(out, (char)bytes);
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
