#include "formats/import/json/mend.h"

#include "core/base/time.h"

#define END_OF_TEXT (-1)
#define MAX_KEY_LENGTH 256
// How far the true end of a string with stray quotes is sought.
#define SEARCH_WINDOW ((size_t)64 << 10)
#define PHASE_WINDOW 4096
#define REPLACEMENT "\xef\xbf\xbd"

typedef struct {
    const char *at, *end;
    bool starved; // Something looked at the end of the text.
    bool cut, too_deep;
    bool abandoned; // The next event has begun, so all that is open closes.
    int64_t patience;
    GString *out;
    uint64_t repairs[SONDE_REPAIR_COUNT];
} mender;

static int peek(mender *self, const char *at)
{
    if (at < self->end && self->patience-- > 0)
        return (uint8_t)*at;
    self->starved = true;
    return END_OF_TEXT;
}

static bool is_one_of(int byte, const char *set)
{
    return byte > 0 && strchr(set, byte);
}

static const char *skip_any(mender *self, const char *at, const char *set)
{
    while (is_one_of(peek(self, at), set))
        at++;
    return at;
}

static const char *skip_space(mender *self, const char *at)
{
    while (sonde_json_is_space((char)peek(self, at)))
        at++;
    return at;
}

// If `"key":` starts at `at`, the key; otherwise empty text.
static sonde_text key_at(mender *self, const char *at)
{
    if (peek(self, at) != '"')
        return sonde_text_of("");
    const char *end = ++at;
    while (end - at < MAX_KEY_LENGTH && peek(self, end) >= ' ' && *end != '"')
        end++;
    bool is_key = peek(self, end) == '"' && peek(self, skip_space(self, end + 1)) == ':';
    return (sonde_text){at, is_key ? end - at : 0};
}

// Unlike key_at, this takes any key that JSON allows: empty, long or with escapes.
static bool is_quoted_key(mender *self, const char *at)
{
    if (peek(self, at) != '"')
        return false;
    for (at++; peek(self, at) >= ' ' && *at != '"'; at++)
        at += *at == '\\' && peek(self, at + 1) != END_OF_TEXT;
    return peek(self, at) == '"' && peek(self, skip_space(self, at + 1)) == ':';
}

static bool is_event_key(sonde_text key)
{
    static const char *const keys[] = {"ph", "name", "pid", "tid", "ts", "dur", "cat", "args"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (sonde_text_is(key, keys[i]))
            return true;
    }
    return false;
}

bool sonde_json_is_event_key(const char *at, const char *end)
{
    return is_event_key(key_at(&(mender){.end = end, .patience = end - at + MAX_KEY_LENGTH}, at));
}

static sonde_text first_key(mender *self, const char *at)
{
    return peek(self, at) == '{' ? key_at(self, skip_space(self, at + 1)) : sonde_text_of("");
}

static bool is_bare_key(mender *self, const char *at)
{
    const char *end = at;
    while (end - at < MAX_KEY_LENGTH && (g_ascii_isalnum(peek(self, end)) || *end == '_'))
        end++;
    return end > at && peek(self, end) == ':';
}

static bool is_literal(mender *self, const char *at)
{
    const char *end = skip_any(self, at, "aeflnrstu");
    sonde_text word = {at, end - at};
    return (sonde_text_is(word, "true") || sonde_text_is(word, "false") ||
            sonde_text_is(word, "null")) &&
           is_one_of(peek(self, skip_space(self, end)), ",]");
}

// Whether JSON plausibly goes on at `at`, after a string in a container that `closer` ends.
static bool goes_on(mender *self, const char *at, char closer)
{
    at = skip_space(self, at);
    bool has_comma = peek(self, at) == ',';
    at = skip_any(self, at, ", \n\r\t");
    int next = peek(self, at);
    if (next == END_OF_TEXT)
        return true;
    if (next == closer) {
        at = skip_any(self, at, "]} \n\r\t");
        if (peek(self, at) != ',')
            return peek(self, at) == END_OF_TEXT || *at == '{' || key_at(self, at).length > 0;
        at = skip_any(self, at, ", \n\r\t");
        return peek(self, at) == END_OF_TEXT || is_one_of(*at, "\"{}[]-0123456789") ||
               is_literal(self, at);
    }
    if (closer == ']')
        return has_comma;
    return key_at(self, at).length > 0 || is_event_key(first_key(self, at)) ||
           (has_comma && (is_quoted_key(self, at) || is_bare_key(self, at)));
}

// The first quote that no backslash escapes, or the end of the text.
static const char *first_quote(mender *self, const char *at)
{
    while (peek(self, at) != END_OF_TEXT && *at != '"')
        at += *at == '\\' && at + 1 < self->end ? 2 : 1;
    return at;
}

// Seeks the end of a string with unescaped quotes inside, or with a backslash before its last.
// A plausible quote may still be inside if it closes an inner pair, in a list or within braces.
// The end lies before the container's end, and before the next event's phase.
static const char *search_end(mender *self, const char *start, char closer)
{
    const char *plausible = NULL, *at = start;
    int quotes = 0, braces = 0, brackets = 0;
    for (bool is_escaped = false;
         at - start < (ptrdiff_t)SEARCH_WINDOW && peek(self, at) != END_OF_TEXT;
         is_escaped = *at++ == '\\' && !is_escaped) {
        braces += (*at == '{') - (*at == '}');
        brackets += (*at == '[') - (*at == ']');
        if (plausible && (braces < 0 || brackets < 0))
            break;
        if (*at != '"' || (is_escaped && quotes > 0))
            continue;
        if (!is_escaped && sonde_text_is(key_at(self, at), "ph"))
            break;
        if (goes_on(self, at + 1, closer)) {
            if (quotes % 2 == 0 || (closer == '}' && braces <= 0)) {
                plausible = at;
                break;
            }
            plausible = plausible ? plausible : at;
        }
        quotes += !is_escaped;
    }

    return plausible;
}

// Where the string's closing quote should have been, if `quote` opens the event's next key.
static const char *missing_quote(mender *self, const char *start, const char *quote)
{
    if (!is_event_key(key_at(self, quote)))
        return NULL;
    while (quote > start && sonde_json_is_space(quote[-1]))
        quote--;
    return quote > start && quote[-1] == ',' ? quote - 1 : NULL;
}

static bool has_bad_escape(const char *at, const char *end)
{
    while ((at = memchr(at, '\\', end - at))) {
        size_t length = sonde_json_escape_length(at);
        if (length == 0 || length > (size_t)(end - at))
            return true;
        at += length;
    }
    return false;
}

// Returns the count of bytes taken. Beside a bad escape, "\n" and "\t" are parts of a path too.
static size_t put_escape(GString *out, const char *at, const char *end, bool is_path)
{
    size_t length = sonde_json_escape_length(at);
    if (length == 0 || length > (size_t)(end - at) || (is_path && is_one_of(at[1], "bfnrt/"))) {
        g_string_append(out, "\\\\");
        return 1;
    }
    g_string_append_len(out, at, (gssize)length);
    return length;
}

// Returns the count of bytes taken.
static size_t put_character(GString *out, const char *at, const char *end, bool *is_bad)
{
    gunichar code = *at ? g_utf8_get_char_validated(at, end - at) : 0;
    if (code >= ' ' && code <= 0x10ffff) {
        g_string_append_unichar(out, code);
        return g_utf8_next_char(at) - at;
    }
    *is_bad = true;
    if (is_one_of(*at, "\n\r\t"))
        g_string_append_printf(out, "\\u%04x", *at);
    else
        g_string_append(out, REPLACEMENT);
    return 1;
}

static void put_string(mender *self, const char *at, const char *end)
{
    bool bad_escape = has_bad_escape(at, end), bad_bytes = false, stray_quote = false;
    g_string_append_c(self->out, '"');
    while (at < end) {
        if (*at == '\\') {
            at += put_escape(self->out, at, end, bad_escape);
        } else if (*at == '"') {
            g_string_append(self->out, "\\\"");
            stray_quote = true;
            at++;
        } else if ((int8_t)*at >= ' ') {
            g_string_append_c(self->out, *at++);
        } else {
            at += put_character(self->out, at, end, &bad_bytes);
        }
    }
    g_string_append_c(self->out, '"');
    self->repairs[SONDE_REPAIR_ESCAPE] += bad_escape;
    self->repairs[SONDE_REPAIR_BYTES] += bad_bytes;
    self->repairs[SONDE_REPAIR_QUOTE] += stray_quote;
}

static void take_string(mender *self, const char *start, const char *end)
{
    self->cut |= end == self->end;
    if (self->cut)
        return;
    put_string(self, start, end);
    self->at = end + (*end == '"');
    self->repairs[SONDE_REPAIR_QUOTE] += *end != '"';
}

static void mend_string(mender *self, char closer)
{
    const char *start = self->at + 1, *end = first_quote(self, start);
    if (end < self->end && goes_on(self, end + 1, closer)) {
        take_string(self, start, end);
        return;
    }
    const char *better = search_end(self, start, closer);
    const char *missing = better && better < end ? NULL : missing_quote(self, start, end);
    if (missing && !memchr(start, '{', end - start))
        better = missing;
    take_string(self, start, better ? better : end);
}

static const char *word_end(mender *self, const char *at, const char *stops)
{
    const char *start = at;
    while (peek(self, at) != END_OF_TEXT && !is_one_of(*at, stops))
        at++;
    self->cut |= at == self->end;
    while (at > start && sonde_json_is_space(at[-1]))
        at--;
    return at;
}

// Writes "+1", ".5", "1." or "007" as JSON does.
static void put_number(GString *out, sonde_text word)
{
    const char *at = word.data, *end = at + word.length;
    if (*at == '-')
        g_string_append_c(out, '-');
    at += *at == '-' || *at == '+';
    while (*at == '0' && g_ascii_isdigit(at[1]))
        at++;
    if (*at == '.')
        g_string_append_c(out, '0');
    for (; at < end; at++) {
        if (*at != '.' || g_ascii_isdigit(at[1]))
            g_string_append_c(out, *at);
    }
}

static bool is_number(sonde_text word)
{
    int64_t ignored;
    return sonde_parse_scaled(word, G_MININT, &ignored);
}

// What C, Python and JavaScript print for values that JSON lacks. NULL for any other word.
static const char *translate_word(sonde_text word)
{
    static const char *const missing[] = {"inf", "nan", "1.#", "null", "none", "nil", "undefined"};
    if (word.length == 0)
        return "null";
    if (word.length == 4 && g_ascii_strncasecmp(word.data, "true", 4) == 0)
        return "true";
    if (word.length == 5 && g_ascii_strncasecmp(word.data, "false", 5) == 0)
        return "false";
    const char *at = word.data + is_one_of(word.data[0], "+-"), *end = word.data + word.length;
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++) {
        const char *rest = at + strlen(missing[i]);
        if (rest <= end && g_ascii_strncasecmp(at, missing[i], rest - at) == 0 &&
            (rest == end || *rest == '(' || rest[-1] == '#' || strncmp(rest, "inity", 5) == 0))
            return "null";
    }
    return NULL;
}

static void mend_word(mender *self)
{
    sonde_text word = {self->at, word_end(self, self->at, ",]}\"{\n") - self->at};
    // Two numbers with no comma between them are not one word.
    const char *space = memchr(word.data, ' ', word.length);
    if (space && is_number((sonde_text){word.data, space - word.data}))
        word.length = space - word.data;
    size_t before = self->out->len;
    bool is_numeric = is_number(word);
    const char *translation = is_numeric ? NULL : translate_word(word);
    if (translation)
        g_string_append(self->out, translation);
    else if (is_numeric)
        put_number(self->out, word);
    else
        put_string(self, word.data, word.data + word.length);
    self->repairs[SONDE_REPAIR_WORD] +=
        !sonde_text_equal(word, (sonde_text){self->out->str + before, self->out->len - before});
    self->at += word.length;
}

static void mend_container(mender *self, int depth);

static void mend_value(mender *self, char closer, int depth)
{
    self->at = skip_space(self, self->at);
    int first = peek(self, self->at);
    if (first == '"')
        mend_string(self, closer);
    else if (first == '{' || first == '[')
        mend_container(self, depth + 1);
    else
        mend_word(self);
}

// A key with stray quotes ends at the first quote that a colon follows.
static const char *key_end(mender *self, const char *start)
{
    const char *end = first_quote(self, start);
    for (const char *at = end; at - end < MAX_KEY_LENGTH && peek(self, at) >= ' '; at++) {
        if (*at == '"' && peek(self, skip_space(self, at + 1)) == ':')
            return at;
        if (at > end && key_at(self, at).length > 0 && is_one_of(at[-1], ", "))
            break;
    }
    return end;
}

static void mend_member(mender *self, int depth)
{
    if (*self->at == '"') {
        take_string(self, self->at + 1, key_end(self, self->at + 1));
    } else {
        const char *end = word_end(self, self->at, ":");
        put_string(self, self->at, end);
        self->repairs[SONDE_REPAIR_WORD]++;
        self->at = end;
    }
    if (self->cut)
        return;
    self->at = skip_space(self, self->at);
    bool has_colon = peek(self, self->at) == ':';
    self->at += has_colon;
    self->repairs[SONDE_REPAIR_COMMA] += !has_colon;
    g_string_append_c(self->out, ':');
    mend_value(self, '}', depth);
}

// Whether the object at `at` has a member "ph" near its start, and so is an event.
static bool has_phase(mender *self, const char *at)
{
    const char *start = at;
    for (int depth = 0; at - start < PHASE_WINDOW && peek(self, at) != END_OF_TEXT; at++) {
        depth += (*at == '{') - (*at == '}');
        if (depth == 0)
            break;
        if (*at != '"')
            continue;
        if (depth == 1 && sonde_text_is(key_at(self, at), "ph"))
            return true;
        at = first_quote(self, at + 1);
        at -= at == self->end;
    }
    return false;
}

// Goes to the next element, and says whether there is one. `commas` counts those passed.
// An object that looks like an event is the next event, unless its list began with one.
static bool find_element(mender *self, char closer, bool lists_events, int *commas)
{
    const char *comma = NULL;
    for (bool in_stray_text = false;; self->at++) {
        self->at = skip_space(self, self->at);
        int next = peek(self, self->at);
        sonde_text key = first_key(self, self->at);
        self->cut |= next == END_OF_TEXT;
        self->abandoned |=
            !lists_events && is_event_key(key) && (closer == '}' || has_phase(self, self->at));
        // A comma before the next event belongs to the list of events.
        if (self->abandoned && comma)
            self->at = comma;
        if (self->cut || self->too_deep || self->abandoned || next == '}' || next == ']')
            return false;
        // A key shows that a list was not closed.
        if (closer == ']' && key_at(self, self->at).length > 0) {
            self->at = comma ? comma : self->at;
            return false;
        }
        comma = next == ',' ? self->at : NULL;
        if (next == ',') {
            ++*commas;
        } else if (closer == ']' || next == '"' ||
                   (!in_stray_text && is_bare_key(self, self->at))) {
            return true;
        } else {
            self->repairs[SONDE_REPAIR_STRAY] += !in_stray_text;
            in_stray_text = true;
        }
    }
}

static void mend_container(mender *self, int depth)
{
    char closer = *self->at == '{' ? '}' : ']';
    self->too_deep |= depth > SONDE_JSON_MAX_DEPTH;
    g_string_append_c(self->out, *self->at++);
    const char *first = skip_space(self, self->at);
    bool lists_events = closer == ']' && peek(self, first) == '{' && has_phase(self, first);
    int commas = 0;
    for (int wanted = 0; find_element(self, closer, lists_events, &commas);
         wanted = 1, commas = 0) {
        self->repairs[SONDE_REPAIR_COMMA] += commas != wanted;
        if (wanted)
            g_string_append_c(self->out, ',');
        if (closer == '}')
            mend_member(self, depth);
        else
            mend_value(self, closer, depth);
    }
    bool is_closed = !self->abandoned && peek(self, self->at) == closer;
    self->repairs[is_closed ? SONDE_REPAIR_COMMA : SONDE_REPAIR_BRACKET] +=
        !is_closed || commas > 0;
    self->at += is_closed;
    g_string_append_c(self->out, closer);
}

sonde_json_status sonde_json_mend(const sonde_json_text *text, bool is_last, const char **at,
                                  GString *out, uint64_t repairs[SONDE_REPAIR_COUNT],
                                  int64_t *patience)
{
    mender self = {.at = *at, .patience = *patience, .end = text->data + text->size, .out = out};
    mend_value(&self, '}', 0);
    *patience = self.patience;
    if (self.patience < 0)
        return SONDE_JSON_TOO_BROKEN;
    if (self.starved && !is_last)
        return SONDE_JSON_NEEDS_MORE;
    if (self.too_deep || self.cut)
        return self.too_deep ? SONDE_JSON_TOO_DEEP : SONDE_JSON_NEEDS_MORE;
    for (int i = 0; i < SONDE_REPAIR_COUNT; i++)
        repairs[i] += self.repairs[i];
    *at = self.at;
    return SONDE_JSON_DONE;
}
