#include "formats/import/json/document.h"

#include "formats/import/json/layouts.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// How far to look to tell an event from the object that holds the events.
#define OBJECT_LOOKAHEAD 4096
// A file in which every event is broken takes about three looks at each byte.
#define PATIENCE_PER_BYTE 16
#define BASE_PATIENCE (16 << 20)

typedef struct {
    const sonde_json_text *text;
    const char *at, *end;
    bool is_last;
    sonde_json_place *place;
    sonde_json_batch *batch;
    int64_t patience;
} splitter;

static void free_mended(gpointer text)
{
    sonde_json_text_clear(text);
    g_free(text);
}

void sonde_json_batch_init(sonde_json_batch *batch)
{
    *batch = (sonde_json_batch){.layouts = g_new0(sonde_json_layouts, 1),
                                .mended = g_ptr_array_new_with_free_func(free_mended)};
}

void sonde_json_batch_clear(sonde_json_batch *batch)
{
    g_free(batch->members.items);
    g_free(batch->extras.items);
    g_free(batch->events);
    g_free(batch->layouts);
    g_ptr_array_unref(batch->mended);
}

static const char *skip_space(const char *at)
{
    while (sonde_json_is_space(*at))
        at++;
    return at;
}

// Gives the value at `*at` as valid JSON that lives as long as the batch, or NULL.
static const sonde_json_text *mend(splitter *self, const char **at)
{
    g_autoptr(GString) valid = g_string_new(NULL);
    self->batch->status = sonde_json_mend(self->text, self->is_last, at, valid,
                                          self->batch->repairs, &self->patience);
    if (self->batch->status != SONDE_JSON_DONE)
        return NULL;
    sonde_json_text *text = g_new0(sonde_json_text, 1);
    sonde_json_text_append(text, valid->str, valid->len);
    sonde_json_text_seal(text, sonde_stops_paths()->mark);
    g_ptr_array_add(self->batch->mended, text);
    return text;
}

static void begin_element(splitter *self)
{
    self->batch->repairs[SONDE_REPAIR_COMMA] += self->place->last == SONDE_AFTER_ELEMENT;
    self->place->last = SONDE_AFTER_ELEMENT;
}

static bool take_event(splitter *self)
{
    sonde_json_batch *batch = self->batch;
    uint32_t layout;
    const char *end =
        sonde_json_scan_event(self->text, self->at, batch->layouts, &batch->members, &layout);
    if (G_UNLIKELY(!end)) {
        end = self->at;
        const sonde_json_text *valid = mend(self, &end);
        if (!valid)
            return false;
        sonde_json_scan_event(valid, valid->data, batch->layouts, &batch->members, &layout);
    }
    if (G_UNLIKELY(batch->event_count == batch->event_capacity)) {
        batch->event_capacity = 2 * batch->event_count + 1;
        batch->events = g_renew(sonde_json_event, batch->events, batch->event_capacity);
    }
    batch->events[batch->event_count++] = (sonde_json_event){batch->members.count, layout};
    // Outside a list, events stand one to a line and need no commas.
    if (self->place->in_events)
        begin_element(self);
    self->place->last = SONDE_AFTER_ELEMENT;
    self->at = end;
    return true;
}

static void open_bracket(splitter *self, const char *at)
{
    begin_element(self);
    self->place->last = SONDE_AFTER_OPENING;
    self->place->in_events = *at == '[';
    self->batch->has_event_list |= *at == '[';
    self->batch->open_objects += *at == '{';
    self->at = at + 1;
}

static bool close_bracket(splitter *self)
{
    self->batch->repairs[SONDE_REPAIR_COMMA] += self->place->last == SONDE_AFTER_COMMA;
    self->batch->open_objects -= *self->at++ == '}';
    *self->place = (sonde_json_place){false, SONDE_AFTER_ELEMENT};
    return true;
}

static bool skip_stray_byte(splitter *self)
{
    self->batch->repairs[SONDE_REPAIR_STRAY] += self->place->last != SONDE_AFTER_STRAY_TEXT;
    self->place->last = SONDE_AFTER_STRAY_TEXT;
    self->at++;
    return true;
}

static bool take_extra(splitter *self, sonde_text key, const char *at)
{
    sonde_json_member value;
    const char *end = sonde_json_scan_value(self->text, at, &value);
    sonde_text json = {at, end ? end - at : 0};
    const char *next = end ? skip_space(end) : at;
    bool is_whole = end && (*next == ',' || *next == '}' || value.type == SONDE_JSON_NESTED);
    if (!is_whole) {
        const sonde_json_text *valid = mend(self, &at);
        if (!valid)
            return false;
        json = (sonde_text){valid->data, valid->size};
        end = at;
    }
    sonde_json_members *extras = &self->batch->extras;
    if (extras->count == extras->capacity) {
        extras->capacity = extras->capacity * 2 + 1;
        extras->items = g_renew(sonde_json_member, extras->items, extras->capacity);
    }
    extras->items[extras->count++] =
        (sonde_json_member){.key = key, .text = json, .digits = (int64_t)self->batch->event_count};
    begin_element(self);
    self->at = end;
    return true;
}

static bool lacks(const splitter *self, const char *at, size_t count)
{
    return !self->is_last && (size_t)(self->end - at) < count;
}

static bool take_top_member(splitter *self)
{
    if (lacks(self, self->at, OBJECT_LOOKAHEAD))
        return false;
    sonde_json_member key;
    const char *at = sonde_json_scan_value(self->text, self->at, &key);
    if (!at || *(at = skip_space(at)) != ':' || at - self->at >= OBJECT_LOOKAHEAD)
        return skip_stray_byte(self);
    at = skip_space(at + 1);
    if (*at != '[' || !sonde_text_is(key.text, "traceEvents"))
        return take_extra(self, key.text, at);
    open_bracket(self, at);
    return true;
}

// Brackets around events are passed over, but count towards the limit on nesting.
static bool opens_too_deep(splitter *self)
{
    int depth = 0;
    for (const char *at = self->at; (*at == '[' || *at == '{') && depth <= SONDE_JSON_MAX_DEPTH;
         at = skip_space(at + 1))
        depth++;
    if (depth > SONDE_JSON_MAX_DEPTH)
        self->batch->status = SONDE_JSON_TOO_DEEP;
    return depth > SONDE_JSON_MAX_DEPTH;
}

static bool take_top_object(splitter *self)
{
    if (lacks(self, self->at, OBJECT_LOOKAHEAD) || opens_too_deep(self))
        return false;
    size_t size = MIN(self->end - self->at, OBJECT_LOOKAHEAD);
    if (sonde_json_is_event_key(skip_space(self->at + 1), self->at + size)) {
        if (memmem(self->at, size, "\"ph\"", strlen("\"ph\"")) &&
            !memmem(self->at, size, "\"traceEvents\"", strlen("\"traceEvents\"")))
            return take_event(self);
    }
    open_bracket(self, self->at);
    return true;
}

// False when the text gives out.
static bool take_next(splitter *self)
{
    bool in_events = self->place->in_events;
    switch (*self->at) {
    case '{':
        return in_events ? take_event(self) : take_top_object(self);
    case ',':
        self->batch->repairs[SONDE_REPAIR_COMMA] +=
            self->place->last == SONDE_AFTER_COMMA || self->place->last == SONDE_AFTER_OPENING;
        self->place->last = SONDE_AFTER_COMMA;
        self->at++;
        return true;
    case '"':
        return in_events ? skip_stray_byte(self) : take_top_member(self);
    case '[':
        if (in_events)
            return !opens_too_deep(self) && skip_stray_byte(self);
        open_bracket(self, self->at);
        return true;
    case ']':
        return in_events ? close_bracket(self) : skip_stray_byte(self);
    case '}':
        return in_events ? skip_stray_byte(self) : close_bracket(self);
    default:
        if (*self->at == BYTE_ORDER_MARK[0] && lacks(self, self->at, strlen(BYTE_ORDER_MARK)))
            return false;
        if (memcmp(self->at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) != 0)
            return skip_stray_byte(self);
        self->at += strlen(BYTE_ORDER_MARK);
        return true;
    }
}

void sonde_json_split(const sonde_json_text *text, bool is_last, sonde_json_place *place,
                      sonde_json_batch *batch)
{
    *batch = (sonde_json_batch){
        .members = {.items = batch->members.items, .capacity = batch->members.capacity},
        .extras = {.items = batch->extras.items, .capacity = batch->extras.capacity},
        .events = batch->events,
        .event_capacity = batch->event_capacity,
        .layouts = batch->layouts,
        .mended = batch->mended,
    };
    g_ptr_array_set_size(batch->mended, 0);
    splitter self = {text,
                     text->data,
                     text->data + text->size,
                     is_last,
                     place,
                     batch,
                     BASE_PATIENCE + PATIENCE_PER_BYTE * (int64_t)text->size};
    while ((self.at = skip_space(self.at)) < self.end && take_next(&self)) {
    }
    batch->used = self.at - text->data;
}

static const char *skip_space_back(const char *start, const char *at)
{
    while (at > start && sonde_json_is_space(at[-1]))
        at--;
    return at;
}

size_t sonde_json_guess_boundary(sonde_text text)
{
    const char *start = text.data, *end = start + text.length;
    for (const char *brace = end; (brace = memrchr(start, '{', brace - start));) {
        const char *comma = skip_space_back(start, brace), *key = brace + 1;
        if (comma == start || comma[-1] != ',')
            continue;
        const char *closer = skip_space_back(start, comma - 1);
        while (key < end && sonde_json_is_space(*key))
            key++;
        if (closer > start && closer[-1] == '}' && sonde_json_is_event_key(key, end))
            return brace - start;
    }
    return 0;
}
