#include "formats/import/json/scan.h"

#include "formats/import/json/layouts.h"

#define HOT static inline __attribute__((always_inline))
// More digits than this may not fit in 64 bits.
#define MAX_DIGITS 19
// A load of eight bytes of the bitmap holds at least this many bits from any start.
#define STOPS_PER_LOAD 56
#define SLACK (2 * SONDE_JSON_PADDING + SONDE_STOPS_STRIDE)
#define REPLACEMENT_CHARACTER 0xfffd

void sonde_json_text_reserve(sonde_json_text *text, size_t size)
{
    if (text->data && size <= text->capacity)
        return;
    text->capacity = size + size / 4;
    text->data = g_realloc(text->data, text->capacity + SLACK);
    g_free(text->spare);
    g_free(text->stops);
    text->spare = g_malloc(text->capacity + SLACK);
    text->stops = g_malloc((text->capacity + SLACK) / 8 + sizeof(uint64_t));
}

void sonde_json_text_append(sonde_json_text *text, const char *data, size_t size)
{
    sonde_json_text_reserve(text, text->size + size);
    if (size > 0)
        memcpy(text->data + text->size, data, size);
    text->size += size;
}

void sonde_json_text_seal(sonde_json_text *text, sonde_mark_stops *mark)
{
    sonde_json_text_reserve(text, text->size);
    memset(text->data + text->size, 0, SLACK);
    mark(text->data, (text->size + SLACK) / SONDE_STOPS_STRIDE * SONDE_STOPS_STRIDE, text->stops);
}

void sonde_json_text_clear(sonde_json_text *text)
{
    g_free(text->data);
    g_free(text->spare);
    g_free(text->stops);
    *text = (sonde_json_text){0};
}

HOT const char *skip_space(const char *at)
{
    while (sonde_json_is_space(*at))
        at++;
    return at;
}

HOT const char *next_stop(const sonde_json_text *text, const char *at)
{
    for (;; at += STOPS_PER_LOAD) {
        size_t offset = at - text->data;
        uint64_t bits;
        memcpy(&bits, text->stops + offset / 8, sizeof bits);
        bits = GUINT64_FROM_LE(bits) >> offset % 8;
        if (G_LIKELY(bits))
            return at + __builtin_ctzll(bits);
    }
}

size_t sonde_json_escape_length(const char *at)
{
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? 2 : 0;
    for (int i = 2; i < 6; i++) {
        if (!g_ascii_isxdigit(at[i]))
            return 0;
    }
    return 6;
}

static gunichar read_hex(const char *at)
{
    gunichar code = 0;
    for (int i = 0; i < 4; i++)
        code = code * 16 + g_ascii_xdigit_value(at[i]);
    return code;
}

// Reads a valid escape, or a pair of them for one character.
static gunichar unescape(const char **cursor)
{
    const char *at = *cursor;
    *cursor += sonde_json_escape_length(at);
    if (at[1] != 'u') {
        static const char letters[] = "bfnrt";
        const char *letter = strchr(letters, at[1]);
        return letter ? "\b\f\n\r\t"[letter - letters] : at[1];
    }
    gunichar code = read_hex(at + 2);
    if (code >= 0xd800 && code < 0xdc00 && at[6] == '\\' && sonde_json_escape_length(at + 6) == 6) {
        gunichar low = read_hex(at + 8);
        if (low >= 0xdc00 && low < 0xe000) {
            *cursor += 6;
            return 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
        }
    }
    return code == 0 || (code >= 0xd800 && code < 0xe000) ? REPLACEMENT_CHARACTER : code;
}

// A string with escapes or other than ASCII. `at` is after its opening quote.
static const char *scan_rare_string(const sonde_json_text *text, const char *at, sonde_text *string)
{
    char *start = text->spare + (at - text->data), *out = start;
    for (;;) {
        const char *stop = next_stop(text, at);
        while ((uint8_t)*stop >= 0x80)
            stop++;
        if (stop > at && (uint8_t)stop[-1] >= 0x80 && !g_utf8_validate_len(at, stop - at, NULL))
            return NULL;
        out = mempcpy(out, at, stop - at);
        at = stop;
        if (*at == '"')
            break;
        if ((uint8_t)*at < ' ' || (*at == '\\' && !sonde_json_escape_length(at)))
            return NULL;
        if (*at == '\\')
            out += g_unichar_to_utf8(unescape(&at), out);
    }
    *string = (sonde_text){start, out - start};
    return at + 1;
}

HOT const char *scan_string(const sonde_json_text *text, const char *at, sonde_text *string)
{
    const char *stop = next_stop(text, ++at);
    if (G_UNLIKELY(*stop != '"'))
        return scan_rare_string(text, at, string);
    *string = (sonde_text){at, stop - at};
    return stop + 1;
}

// Loads eight bytes with each digit as its value, and returns how many digits come first.
HOT unsigned load_digits(const char *at, uint64_t *word)
{
    memcpy(word, at, sizeof *word);
    *word = GUINT64_FROM_LE(*word) ^ UINT64_C(0x3030303030303030);
    uint64_t others = (*word | (*word + UINT64_C(0x7676767676767676))) & 0x8080808080808080;
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

// Adds up the first `count` digits, from 1 to 8: pairs, then fours, then all.
HOT uint64_t sum_digits(uint64_t word, unsigned count)
{
    word <<= 64 - 8 * count;
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

// Takes up to eight digits at a time, without a branch for each.
HOT const char *scan_digits(const char *at, uint64_t *value)
{
    static const uint64_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (unsigned count = 8; count == 8; at += count) {
        uint64_t word;
        if ((count = load_digits(at, &word)) > 0)
            *value = *value * scales[count] + sum_digits(word, count);
    }
    return at;
}

static const char *skip_exponent(const char *at)
{
    at += 1 + (at[1] == '+' || at[1] == '-');
    uint64_t ignored = 0;
    const char *end = scan_digits(at, &ignored);
    return end > at ? end : NULL;
}

G_GNUC_NO_INLINE static const char *scan_any_number(const char *start, sonde_json_member *value)
{
    bool negative = *start == '-';
    const char *first = start + negative;
    uint64_t digits = 0;
    const char *at = scan_digits(first, &digits);
    size_t count = at - first, decimals = 0;
    if (G_UNLIKELY(count == 0 || (*first == '0' && count > 1)))
        return NULL;
    value->type = SONDE_JSON_INTEGER;
    if (*at == '.') {
        first = at + 1;
        at = scan_digits(first, &digits);
        decimals = at - first;
        if (decimals == 0)
            return NULL;
        value->type = SONDE_JSON_DECIMAL;
    }
    if (G_UNLIKELY(count + decimals > MAX_DIGITS || digits > INT64_MAX))
        value->type = SONDE_JSON_NUMBER;
    if (G_UNLIKELY((*at | 0x20) == 'e')) {
        value->type = SONDE_JSON_NUMBER;
        if (!(at = skip_exponent(at)))
            return NULL;
    }
    value->digits = (int64_t)(negative ? -digits : digits);
    value->decimals = decimals;
    value->text = (sonde_text){start, at - start};
    return at;
}

// Most numbers are small and whole, and end in a comma, white space or a brace.
HOT const char *scan_number(const char *at, sonde_json_member *value)
{
    uint64_t word;
    unsigned count = load_digits(at, &word);
    if (count == 0 || (at[count] >= '.' && at[count] != '}') || (*at == '0' && count > 1))
        return scan_any_number(at, value);
    value->text = (sonde_text){at, count};
    value->digits = (int64_t)sum_digits(word, count);
    value->type = SONDE_JSON_INTEGER;
    value->decimals = 0;
    return at + count;
}

static const char *scan_word(const char *at, sonde_json_member *value)
{
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    value->text = (sonde_text){at, strlen(word)};
    value->type = *at == 'n' ? SONDE_JSON_NULL : SONDE_JSON_BOOL;
    value->digits = *at == 't';
    return memcmp(at, word, value->text.length) == 0 ? at + value->text.length : NULL;
}

// Copies a string, number or word as it is written.
HOT const char *copy_scalar(const sonde_json_text *text, const char *at, char **out)
{
    if (g_ascii_isdigit(at[0]) && (at[1] == ',' || at[1] == ']')) {
        *(*out)++ = *at;
        return at + 1;
    }
    sonde_json_member value;
    const char *end = *at == '"'   ? scan_string(text, at, &value.text)
                      : *at <= '9' ? scan_number(at, &value)
                                   : scan_word(at, &value);
    if (end)
        *out = mempcpy(*out, at, end - at);
    return end;
}

// Checks an array or object and copies it without white space. The copy never overtakes `at`.
static const char *copy_nested(const sonde_json_text *text, const char *at, char **cursor,
                               int depth)
{
    char *out = *cursor, closer = *at == '{' ? '}' : ']';
    if (depth > SONDE_JSON_MAX_DEPTH)
        return NULL;
    *out++ = *at;
    at = skip_space(at + 1);
    for (bool more = *at != closer; more;) {
        if (closer == '}') {
            if (*at != '"' || !(at = copy_scalar(text, at, &out)) || *(at = skip_space(at)) != ':')
                return NULL;
            *out++ = ':';
            at = skip_space(at + 1);
        }
        at = *at == '[' || *at == '{' ? copy_nested(text, at, &out, depth + 1)
                                      : copy_scalar(text, at, &out);
        if (!at)
            return NULL;
        at = skip_space(at);
        if ((more = *at == ',')) {
            *out++ = ',';
            at = skip_space(at + 1);
        }
    }
    *out++ = closer;
    *cursor = out;
    return *at == closer ? at + 1 : NULL;
}

HOT const char *scan_value(const sonde_json_text *text, const char *at, sonde_json_member *value,
                           int depth)
{
    if (*at == '"') {
        value->type = SONDE_JSON_STRING;
        return scan_string(text, at, &value->text);
    }
    if (*at <= '9')
        return scan_number(at, value);
    if (*at != '[' && *at != '{')
        return scan_word(at, value);
    char *start = text->spare + (at - text->data), *out = start;
    at = copy_nested(text, at, &out, depth + 1);
    value->type = SONDE_JSON_NESTED;
    value->text = (sonde_text){start, out - start};
    return at;
}

const char *sonde_json_scan_value(const sonde_json_text *text, const char *at,
                                  sonde_json_member *value)
{
    return scan_value(text, at, value, 0);
}

HOT sonde_json_member *reserve_members(sonde_json_members *members, size_t count)
{
    if (G_UNLIKELY(members->count + count > members->capacity)) {
        members->capacity = 2 * (members->count + count);
        members->items = g_renew(sonde_json_member, members->items, members->capacity);
    }
    return &members->items[members->count];
}

HOT sonde_json_member *add_member(sonde_json_members *members)
{
    sonde_json_member *member = reserve_members(members, 1);
    members->count++;
    return member;
}

// Reads a key and its colon, and returns the start of the value.
HOT const char *scan_key(const sonde_json_text *text, const char *at, sonde_text *key)
{
    if (G_UNLIKELY(*at != '"' || !(at = scan_string(text, at, key))))
        return NULL;
    if (G_UNLIKELY(*at != ':') && *(at = skip_space(at)) != ':')
        return NULL;
    return skip_space(at + 1);
}

// After a member: the start of the next, or the end of the object with `*more` false.
HOT const char *scan_separator(const char *at, bool *more)
{
    if (*at != ',')
        at = skip_space(at);
    if ((*more = *at == ','))
        return skip_space(at + 1);
    return *at == '}' ? at + 1 : NULL;
}

static const char *scan_args(const sonde_json_text *text, const char *at,
                             sonde_json_members *members)
{
    at = skip_space(at + 1);
    if (*at == '}')
        return at + 1;
    for (bool more = true; more;) {
        sonde_json_member *member = add_member(members);
        if (!(at = scan_key(text, at, &member->key)) || !(at = scan_value(text, at, member, 2)) ||
            !(at = scan_separator(at, &more)))
            return NULL;
    }
    return at;
}

HOT const char *scan_event(const sonde_json_text *text, const char *at, sonde_json_members *members)
{
    at = skip_space(at + 1);
    if (*at == '}')
        return at + 1;
    for (bool more = true; more;) {
        sonde_json_member *member = add_member(members);
        if (!(at = scan_key(text, at, &member->key)))
            return NULL;
        if (*at == '{' && sonde_text_is(member->key, "args")) {
            size_t first = members->count;
            member->type = SONDE_JSON_ARGS;
            at = scan_args(text, at, members);
            members->items[first - 1].digits = (int64_t)(members->count - first);
        } else {
            at = scan_value(text, at, member, 1);
        }
        if (!at || !(at = scan_separator(at, &more)))
            return NULL;
    }
    return at;
}

HOT bool is_glue(const sonde_json_glue *glue, const char *at, uint8_t type_before)
{
    uint64_t found[2], wanted[2];
    memcpy(found, at, SONDE_QUICK_GLUE);
    memcpy(wanted, glue->text, SONDE_QUICK_GLUE);
    uint64_t difference = ((found[0] ^ wanted[0]) & glue->mask[0]) |
                          ((found[1] ^ wanted[1]) & glue->mask[1]) |
                          (type_before ^ glue->type_before);
    for (size_t done = SONDE_QUICK_GLUE; !difference && done < glue->length;
         done += SONDE_QUICK_GLUE) {
        size_t offset = MIN(done, glue->length - (size_t)SONDE_QUICK_GLUE);
        memcpy(found, at + offset, SONDE_QUICK_GLUE);
        memcpy(wanted, glue->text + offset, SONDE_QUICK_GLUE);
        difference = (found[0] ^ wanted[0]) | (found[1] ^ wanted[1]);
    }
    return !difference;
}

// Scans only the values of an event whose layout is known. NULL if it is not.
HOT const char *follow_layout(const sonde_json_text *text, const char *at,
                              const sonde_json_glue *glue, sonde_json_members *members,
                              uint32_t *layout)
{
    sonde_json_member *first = reserve_members(members, SONDE_JSON_LAYOUT_MEMBERS + 1);
    sonde_json_member *member = first;
    for (uint8_t type = 0;; type = member++->type, glue = glue->next) {
        while (glue && !is_glue(glue, at, type))
            glue = glue->other;
        if (!glue)
            return NULL;
        if (glue->opens_args) {
            member->key = (sonde_text){at, 0};
            member++->type = SONDE_JSON_ARGS;
        }
        if (glue->layout)
            break;
        member->key = (sonde_text){at + glue->key_offset, glue->key_length};
        if (!(at = scan_value(text, at + glue->length, member, 2)))
            return NULL;
    }
    first[glue->args_index].digits = glue->args_count;
    members->count += member - first;
    *layout = glue->layout;
    return at + glue->length;
}

G_GNUC_NO_INLINE static const char *scan_and_learn(const sonde_json_text *text, const char *at,
                                                   sonde_json_layouts *layouts,
                                                   sonde_json_members *members)
{
    size_t before = members->count;
    const char *end = scan_event(text, at, members);
    if (end)
        sonde_json_learn_layout(layouts, text, at, end, members->items + before,
                                members->count - before);
    else
        members->count = before;
    return end;
}

const char *sonde_json_scan_event(const sonde_json_text *text, const char *at,
                                  sonde_json_layouts *layouts, sonde_json_members *members,
                                  uint32_t *layout)
{
    *layout = 0;
    const char *end = follow_layout(text, at, layouts->first, members, layout);
    return G_LIKELY(end) ? end : scan_and_learn(text, at, layouts, members);
}
