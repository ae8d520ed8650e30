#include "formats/import/trace_event/shapes.h"

#include <errno.h>
#include <math.h>

#include "core/report/dictionary.h"
#include "formats/outline.h"

#define ARENA_CHUNK ((size_t)64 << 10)
#define COPY_STEP 32
#define IN_ARGS 0x80
// A double holds integers up to this exactly, so that one division rounds correctly.
#define MAX_EXACT (INT64_C(1) << 53)

struct sonde_shapes {
    const sonde_shape_context *context;
    sonde_dictionary signatures;
    GPtrArray *shapes; // By the number of their signature.
    // By layout: a bit for each member whose value counts.
    uint64_t shaping[SONDE_JSON_MAX_LAYOUTS];
    GPtrArray *chunks; // What shapes are allocated from.
    char *free;
    size_t free_size, used, budget;
    char *signature;
    size_t capacity;
};

void sonde_read_rare_value(const sonde_json_member *member, sonde_arg *arg)
{
    static const double scales[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
    // Something other than a digit follows every number, so the C library stops in time.
    sonde_text text = member->text;
    if (member->type == SONDE_JSON_NULL || member->type == SONDE_JSON_BOOL) {
        arg->type = member->type == SONDE_JSON_NULL ? SONDE_VALUE_NULL : SONDE_VALUE_BOOL;
        arg->integer = member->digits;
    } else if (member->type == SONDE_JSON_DECIMAL && ABS(member->digits) <= MAX_EXACT) {
        double size = (double)ABS(member->digits) / scales[member->decimals];
        *arg = sonde_arg_real(arg->key, text.data[0] == '-' ? -size : size);
    } else if (strspn(text.data, "-0123456789") < text.length) {
        *arg = sonde_arg_real(arg->key, g_ascii_strtod(text.data, NULL));
        if (!isfinite(arg->real))
            *arg = (sonde_arg){arg->key, SONDE_VALUE_JSON, .text = text};
    } else {
        bool negative = text.data[0] == '-';
        errno = 0;
        arg->type = negative ? SONDE_VALUE_INT : SONDE_VALUE_UINT;
        arg->integer = negative ? g_ascii_strtoll(text.data, NULL, 10)
                                : (int64_t)g_ascii_strtoull(text.data, NULL, 10);
        if (errno != 0)
            *arg = (sonde_arg){arg->key, SONDE_VALUE_JSON, .text = text};
    }
}

sonde_shapes *sonde_shapes_new(const sonde_shape_context *context, size_t budget)
{
    sonde_shapes *self = g_new0(sonde_shapes, 1);
    self->context = context;
    self->budget = budget;
    self->shapes = g_ptr_array_new();
    self->chunks = g_ptr_array_new_with_free_func(g_free);
    self->signature = g_malloc(self->capacity = COPY_STEP);
    return self;
}

void sonde_shapes_free(sonde_shapes *self)
{
    sonde_dictionary_clear(&self->signatures);
    g_ptr_array_unref(self->shapes);
    g_ptr_array_unref(self->chunks);
    g_free(self->signature);
    g_free(self);
}

static void *allocate(sonde_shapes *self, size_t size)
{
    size += -size % sizeof(uint64_t);
    if (size >= self->free_size) {
        self->free_size = size + ARENA_CHUNK;
        g_ptr_array_add(self->chunks, self->free = g_malloc(self->free_size));
    }
    self->free += size;
    self->free_size -= size;
    self->used += size;
    return self->free - size;
}

static sonde_handling handling_of(char phase, sonde_event *event)
{
    if (phase && strchr("beSF", phase))
        event->flags |= SONDE_FLAG_ASYNC;
    switch (phase) {
    case '\0':
        return SONDE_HANDLE_BROKEN;
    case 'M':
        return SONDE_HANDLE_METADATA;
    case 'X':
        return SONDE_HANDLE_COMPLETE;
    case 'B':
    case 'b':
    case 'S':
        return SONDE_HANDLE_BEGIN;
    case 'E':
    case 'e':
    case 'F':
        return SONDE_HANDLE_END;
    case 'C':
        event->type = SONDE_COUNTER;
        return SONDE_HANDLE_COUNTER;
    case 's':
    case 't':
    case 'f':
        event->type = SONDE_FLOW;
        return SONDE_HANDLE_FLOW;
    default:
        event->type = SONDE_INSTANT;
        return SONDE_HANDLE_INSTANT;
    }
}

// The members that are no arguments.
typedef struct {
    uint32_t phase, tags, binding;
} other_members;

static uint32_t *field_for(sonde_event_shape *shape, other_members *others, sonde_text key)
{
    return sonde_text_is(key, "ph")                   ? &others->phase
           : sonde_text_is(key, "name")               ? &shape->name
           : sonde_text_is(key, "cat")                ? &shape->category
           : sonde_text_is(key, "pid")                ? &shape->pid
           : sonde_text_is(key, "tid")                ? &shape->tid
           : sonde_text_is(key, "ts")                 ? &shape->time
           : sonde_text_is(key, "dur")                ? &shape->duration
           : sonde_text_is(key, "bp")                 ? &others->binding
           : sonde_text_is(key, SONDE_OUTLINE_MEMBER) ? &others->tags
                                                      : NULL;
}

static void add_source(sonde_event_shape *shape, uint32_t member)
{
    shape->sources[shape->source_count++] = (sonde_arg_source){.member = member};
}

// Every member without a field of its own, such as "id" or "tts", becomes an argument too.
static void find_members(sonde_event_shape *shape, other_members *others, sonde_record record,
                         bool only_args)
{
    for (uint32_t i = 0; i < record.count; i++) {
        const sonde_json_member *member = &record.members[i];
        uint32_t *field = field_for(shape, others, member->key);
        if (member->type == SONDE_JSON_ARGS) {
            for (int64_t k = 0; k < member->digits; k++)
                add_source(shape, ++i);
        } else if (field) {
            *field = i;
        } else if (!only_args &&
                   !(member->type == SONDE_JSON_NULL && sonde_text_is(member->key, "args"))) {
            if (sonde_text_is(member->key, "id") || sonde_text_is(member->key, "id2"))
                shape->id = i;
            if (sonde_text_is(member->key, "scope"))
                shape->scope = i;
            shape->has_flows |= sonde_text_is(member->key, "bind_id");
            add_source(shape, i);
        }
    }
}

// Reads the next number of "[1,2,3]".
static int64_t next_tag(const char **at, const char *end)
{
    if (end - *at < 2 || !g_ascii_isdigit((*at)[1]))
        return -1;
    return g_ascii_strtoll(*at + 1, (char **)at, 10);
}

static void learn_exported(const sonde_shapes *self, sonde_event_shape *shape, sonde_record record,
                           sonde_text list)
{
    const char *at = list.data, *end = at + list.length;
    int64_t tags[SONDE_TAG_COUNT];
    for (int i = 0; i < SONDE_TAG_COUNT; i++)
        tags[i] = next_tag(&at, end);
    shape->handling = sonde_outline_apply(self->context->exported_tracks, tags, &shape->event)
                          ? SONDE_HANDLE_EXPORTED
                          : SONDE_HANDLE_BROKEN;
    for (uint32_t i = 0; i < shape->source_count; i++) {
        sonde_arg_source *source = &shape->sources[i];
        int64_t code = next_tag(&at, end);
        source->key = sonde_key_from_code(record.members[source->member].key, MAX(code, 0));
        source->type = MAX(code, 0) & SONDE_CODE_TYPE_MASK;
    }
}

static void describe_flow(sonde_event_shape *shape, sonde_description *description)
{
    for (uint32_t i = 0; i < shape->source_count; i++) {
        if (shape->sources[i].member == shape->id)
            description->args[i].key =
                sonde_key_with_meaning(description->args[i].key, SONDE_ARG_FLOW_ID);
    }
    sonde_flow_phase phase = shape->phase == 's'   ? SONDE_FLOW_START
                             : shape->phase == 't' ? SONDE_FLOW_STEP
                                                   : SONDE_FLOW_END;
    description->args[description->event.arg_count++] = sonde_arg_int(SONDE_ARG_FLOW_PHASE, phase);
    if (sonde_text_is(description->event.category, "async_npu"))
        shape->link_meaning = SONDE_ARG_OPERATOR_ID;
    if (sonde_text_is(description->event.category, "HostToDevice"))
        shape->link_meaning = SONDE_ARG_CORRELATION;
}

static void keep_constants(sonde_shapes *self, sonde_event_shape *shape, const sonde_event *event)
{
    shape->constant_count = event->arg_count - shape->source_count;
    shape->constants = allocate(self, shape->constant_count * sizeof(sonde_arg));
    for (uint32_t i = 0; i < shape->constant_count; i++) {
        sonde_arg *arg = &shape->constants[i];
        *arg = event->args[shape->source_count + i];
        if (sonde_value_is_text(arg->type))
            arg->text.data =
                memcpy(allocate(self, arg->text.length), arg->text.data, arg->text.length);
    }
}

static void learn_meaning(sonde_shapes *self, sonde_event_shape *shape, sonde_record record)
{
    g_autofree sonde_arg *args = g_new(sonde_arg, shape->source_count + SONDE_ADDED_ARGS);
    bool types_vary = false;
    for (uint32_t i = 0; i < shape->source_count; i++) {
        const sonde_json_member *member = &record.members[shape->sources[i].member];
        args[i].key = shape->sources[i].key = sonde_key_intern(member->key, SONDE_ARG_NONE);
        sonde_read_value(member, &args[i]);
        types_vary |= member->type == SONDE_JSON_NUMBER;
    }
    if (shape->handling == SONDE_HANDLE_COUNTER)
        return;
    sonde_description description = {shape->event, args, shape->phase};
    description.event.name = sonde_record_text(record, shape->name);
    description.event.category = sonde_record_text(record, shape->category);
    description.event.args = args;
    description.event.arg_count = shape->source_count;
    sonde_describe_event(&self->context->traits, &description);
    if (shape->handling == SONDE_HANDLE_FLOW)
        describe_flow(shape, &description);
    const sonde_import_lane *lane =
        sonde_import_lanes_place(self->context->lanes, sonde_record_text(record, shape->pid),
                                 sonde_record_text(record, shape->tid), &description);
    for (uint32_t i = 0; i < shape->source_count; i++)
        shape->sources[i].key = args[i].key;
    keep_constants(self, shape, &description.event);
    shape->event = description.event;
    shape->event.shape_hint = types_vary ? 0 : shape->event.shape_hint;
    shape->thread = lane->thread->number;
    shape->refinements = description.refinements;
    shape->awaits_links = description.awaits_links;
}

static void learn(sonde_shapes *self, sonde_event_shape *shape, sonde_record record)
{
    const uint32_t none = SONDE_NO_MEMBER;
    *shape = (sonde_event_shape){.name = none, none, none, none, none, none, none, none};
    shape->sources = allocate(self, record.count * sizeof(sonde_arg_source));
    other_members others = {none, none, none};
    find_members(shape, &others, record, self->context->exported_tracks);
    if (self->context->exported_tracks) {
        if (others.tags != none)
            learn_exported(self, shape, record, sonde_record_text(record, others.tags));
        return;
    }
    sonde_text phase = sonde_record_text(record, others.phase);
    shape->phase = phase.length > 0 ? phase.data[0] : '\0';
    shape->handling = handling_of(shape->phase, &shape->event);
    if (shape->handling > SONDE_HANDLE_METADATA)
        learn_meaning(self, shape, record);
}

// Text holds no NUL, so that ends each piece. Copying past the piece's end is faster.
static inline char *sign_text(char *out, sonde_text text, uint8_t type)
{
    memcpy(out, text.data, COPY_STEP);
    if (text.length > COPY_STEP)
        memcpy(out, text.data, text.length);
    out += text.length;
    out[0] = '\0';
    out[1] = (char)type;
    return out + 2;
}

static inline bool value_shapes_event(sonde_text key)
{
    return sonde_text_is(key, "ph") || sonde_text_is(key, "cat") || sonde_text_is(key, "pid") ||
           sonde_text_is(key, "tid") || sonde_text_is(key, "name") ||
           sonde_text_is(key, SONDE_OUTLINE_MEMBER);
}

static char *make_room(sonde_shapes *self, const char *out, size_t size)
{
    size_t used = out - self->signature;
    self->capacity = 2 * (used + size);
    self->signature = g_realloc(self->signature, self->capacity);
    return self->signature + used;
}

static inline char *sign(sonde_shapes *self, char *out, sonde_text text, uint8_t type)
{
    size_t size = text.length + COPY_STEP + 2;
    if (G_UNLIKELY(out - self->signature + size > self->capacity))
        out = make_room(self, out, size);
    return sign_text(out, text, type);
}

static uint64_t find_shaping_members(sonde_record record)
{
    uint64_t members = 0;
    for (uint32_t i = 0; i < record.count; i++) {
        if (record.members[i].type == SONDE_JSON_ARGS)
            i += record.members[i].digits;
        else if (value_shapes_event(record.members[i].key))
            members |= UINT64_C(1) << i;
    }
    return members;
}

static char *sign_in_full(sonde_shapes *self, char *out, sonde_record record)
{
    const sonde_json_member *member = record.members, *end = member + record.count;
    for (; member < end; member++) {
        out = sign(self, out, member->key, member->type);
        if (member->type == SONDE_JSON_ARGS) {
            for (const sonde_json_member *last = member + member->digits; member < last;) {
                member++;
                out = sign(self, out, member->key, member->type | IN_ARGS);
            }
        } else if (value_shapes_event(member->key)) {
            out = sign(self, out, member->text, 0);
        }
    }
    return out;
}

// Writes all that the shape depends on: the keys and types, or the layout that stands for them,
// and the values of a few members.
static size_t write_signature(sonde_shapes *self, sonde_record record)
{
    char *out = mempcpy(self->signature, &record.layout, sizeof record.layout);
    if (G_UNLIKELY(!record.layout))
        return sign_in_full(self, out, record) - self->signature;
    if (G_UNLIKELY(!self->shaping[record.layout]))
        self->shaping[record.layout] = find_shaping_members(record);
    for (uint64_t rest = self->shaping[record.layout]; rest; rest &= rest - 1)
        out = sign(self, out, record.members[__builtin_ctzll(rest)].text, 0);
    return out - self->signature;
}

G_GNUC_NO_INLINE static const sonde_event_shape *add_shape(sonde_shapes *self, sonde_record record,
                                                           sonde_text signature)
{
    if (self->used > self->budget) {
        sonde_dictionary_reset(&self->signatures);
        sonde_dictionary_add(&self->signatures, signature);
        g_ptr_array_set_size(self->shapes, 0);
        g_ptr_array_set_size(self->chunks, 0);
        self->free_size = self->used = 0;
    }
    sonde_event_shape *shape = allocate(self, sizeof *shape);
    learn(self, shape, record);
    g_ptr_array_add(self->shapes, shape);
    self->used += signature.length;
    return shape;
}

const sonde_event_shape *sonde_shapes_find(sonde_shapes *self, sonde_record record)
{
    size_t size = write_signature(self, record);
    sonde_text signature = {self->signature, size};
    uint32_t number = sonde_dictionary_add(&self->signatures, signature);
    return G_LIKELY(number < self->shapes->len) ? self->shapes->pdata[number]
                                                : add_shape(self, record, signature);
}
