#include "formats/import/trace_event/decode.h"

#include <xxhash.h>

#define SHAPE_BUDGET ((size_t)40 << 20)
#define US_TO_NS_DIGITS 3
// Beyond this, sums and differences of times could overflow. It is 146 years.
#define MAX_TIME_NS ((INT64_C(1) << 62) - 1)
// A longer span comes from a clock that was not set at one of its ends.
#define MAX_DURATION_NS (INT64_C(10) * 365 * 24 * 3600 * SONDE_NS_PER_S)
// Chrome's mark for a span that had not ended.
#define OPEN_DURATION_NS (-SONDE_NS_PER_US)

struct sonde_decoder {
    const sonde_shape_context *context;
    sonde_held *held;
    sonde_shapes *shapes;
    sonde_appender *appender;
    sonde_arg *args;
    uint32_t arg_capacity;
    GString *text;
    sonde_decode_totals totals;
    // The event in hand.
    sonde_record record;
    const sonde_event_shape *shape;
    uint64_t place;
};

sonde_decoder *sonde_decoder_new(const sonde_shape_context *context, sonde_held *held, int threads)
{
    sonde_decoder *self = g_new(sonde_decoder, 1);
    *self = (sonde_decoder){context,
                            held,
                            sonde_shapes_new(context, SHAPE_BUDGET / MAX(threads, 2)),
                            sonde_appender_new(context->lanes->source->writer),
                            .text = g_string_new(NULL),
                            .totals = SONDE_NO_TOTALS};
    return self;
}

sonde_decode_totals sonde_decoder_finish(sonde_decoder *self)
{
    sonde_decode_totals totals = self->totals;
    sonde_appender_free(self->appender);
    sonde_shapes_free(self->shapes);
    g_string_free(self->text, true);
    g_free(self->args);
    g_free(self);
    return totals;
}

json_t *sonde_load_json(sonde_text text)
{
    json_t *value = json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL);
    if (!value)
        value = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    return value ? value : json_stringn(text.data, text.length);
}

static sonde_text text_of(const sonde_decoder *self, uint32_t member)
{
    return sonde_record_text(self->record, member);
}

static bool read_rare_time(sonde_text text, int64_t *ns)
{
    while (text.length > 0 && sonde_json_is_space(text.data[text.length - 1]))
        text.length--;
    return sonde_parse_scaled(text, US_TO_NS_DIGITS, ns);
}

// Reads microseconds, as a number or as text.
static inline bool read_time(const sonde_decoder *self, uint32_t index, int64_t *ns)
{
    static const int64_t scales[US_TO_NS_DIGITS + 1] = {1000, 100, 10, 1};
    if (index == SONDE_NO_MEMBER)
        return false;
    const sonde_json_member *member = &self->record.members[index];
    if ((member->type == SONDE_JSON_INTEGER || member->type == SONDE_JSON_DECIMAL) &&
        member->decimals <= US_TO_NS_DIGITS)
        return !__builtin_mul_overflow(member->digits, scales[member->decimals], ns);
    return read_rare_time(member->text, ns);
}

static inline void read_args(sonde_decoder *self, sonde_event *event)
{
    const sonde_event_shape *shape = self->shape;
    if (G_UNLIKELY(shape->source_count + SONDE_ADDED_ARGS > self->arg_capacity)) {
        self->arg_capacity = 2 * shape->source_count + SONDE_ADDED_ARGS;
        self->args = g_renew(sonde_arg, self->args, self->arg_capacity);
    }
    sonde_arg *arg = self->args;
    for (uint32_t i = 0; i < shape->source_count; i++, arg++) {
        arg->key = shape->sources[i].key;
        sonde_read_value(&self->record.members[shape->sources[i].member], arg);
    }
    for (uint32_t i = 0; i < shape->constant_count; i++)
        *arg++ = shape->constants[i];
    event->args = self->args;
    event->arg_count = arg - self->args;
    if (shape->refinements &&
        !sonde_refine_event(shape->refinements, shape->thread, event, self->args))
        event->shape_hint = 0;
}

static inline void note_time(sonde_decoder *self, const sonde_event *event)
{
    sonde_range *extent = &self->totals.extent;
    if (G_LIKELY(event->start_ns > 0))
        extent->start_ns = MIN(extent->start_ns, event->start_ns);
    extent->end_ns = MAX(extent->end_ns, sonde_event_end(event));
}

static inline void emit(sonde_decoder *self, const sonde_event *event)
{
    note_time(self, event);
    if (G_UNLIKELY(self->shape->awaits_links))
        sonde_hold_task(self->held, event, self->place);
    else if (G_UNLIKELY(event->start_ns <= 0))
        sonde_hold_early(self->held, event, self->place);
    else
        sonde_append(self->appender, event);
}

static uint64_t hash_text(sonde_text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.data, text.length, seed);
}

// Asynchronous halves belong together by category, scope and id; others by their thread.
static void hold_half(sonde_decoder *self, const sonde_event *event, sonde_half half)
{
    const sonde_event_shape *shape = self->shape;
    sonde_text id = text_of(self, shape->id);
    uint64_t group = 0;
    if (event->flags & SONDE_FLAG_ASYNC)
        group =
            hash_text(id, hash_text(event->category, hash_text(text_of(self, shape->scope), 0)));
    else
        group = hash_text(text_of(self, shape->tid), 0);
    if (shape->phase != 'S' && shape->phase != 'F' && !sonde_text_starts(id, "{\"global\""))
        group = hash_text(text_of(self, shape->pid), group);
    note_time(self, event);
    sonde_hold_half(self->held, event, half, (int64_t)group, self->place);
}

// A span with "bind_id" is itself an end of an arrow, or of two.
static void emit_bound_flows(sonde_decoder *self, const sonde_event *span)
{
    const sonde_arg *id = sonde_find_original(span, "bind_id");
    const sonde_arg *in = sonde_find_original(span, "flow_in");
    const sonde_arg *out = sonde_find_original(span, "flow_out");
    bool enters = in && in->type == SONDE_VALUE_BOOL && in->integer;
    bool leaves = out && out->type == SONDE_VALUE_BOOL && out->integer;
    if (!id || (!enters && !leaves))
        return;
    sonde_arg args[] = {*id, sonde_arg_int(SONDE_ARG_FLOW_PHASE, !enters  ? SONDE_FLOW_START
                                                                 : leaves ? SONDE_FLOW_STEP
                                                                          : SONDE_FLOW_END)};
    args[0].key = SONDE_ARG_FLOW_ID;
    emit(self, &(sonde_event){span->start_ns, 0, span->name, sonde_text_of("bind_id"), args,
                              G_N_ELEMENTS(args), span->track, .type = SONDE_FLOW});
}

static void decode_open_span(sonde_decoder *self, sonde_event *span, bool is_open)
{
    span->duration_ns = 0;
    // Device work that lasted to the end of the trace would swamp every sum.
    if (is_open && !(SONDE_BIT(span->kind) & SONDE_DEVICE_WORK)) {
        hold_half(self, span, SONDE_HALF_ALONE);
        return;
    }
    span->flags |= SONDE_FLAG_UNFINISHED;
    span->shape_hint = 0;
    self->totals.without_duration++;
    emit(self, span);
}

static inline void decode_complete(sonde_decoder *self, sonde_event *span)
{
    const sonde_event_shape *shape = self->shape;
    bool has_duration = read_time(self, shape->duration, &span->duration_ns);
    if (G_LIKELY(has_duration && (uint64_t)span->duration_ns <= MAX_DURATION_NS))
        emit(self, span);
    else if (text_of(self, shape->duration).length == 0)
        decode_open_span(self, span, shape->duration == SONDE_NO_MEMBER);
    else if (has_duration && span->duration_ns == OPEN_DURATION_NS &&
             !(SONDE_BIT(span->kind) & SONDE_DEVICE_WORK))
        decode_open_span(self, span, true);
    else
        self->totals.impossible++;
}

// msprof gives ids as text, and repeats them in the names, which would all be distinct.
static void decode_ascend_flow(sonde_decoder *self, sonde_event *flow)
{
    const sonde_event_shape *shape = self->shape;
    sonde_text id = text_of(self, shape->id);
    sonde_arg *arg = (sonde_arg *)sonde_event_arg(flow, SONDE_ARG_FLOW_ID);
    int64_t number;
    if (arg && arg->type == SONDE_VALUE_TEXT && sonde_parse_scaled(id, 0, &number)) {
        *arg = sonde_arg_int(arg->key, number);
        flow->shape_hint = 0;
    }
    if (sonde_text_starts(flow->name, "HostToDevice"))
        flow->name = flow->category;
    sonde_hold_link(self->held, flow, shape->phase == 's', (int64_t)hash_text(id, 0),
                    shape->link_meaning, sonde_span_key(shape->thread, flow->start_ns));
}

static bool is_series_label(const sonde_decoder *self, uint32_t source)
{
    uint32_t member = self->shape->sources[source].member;
    return member == self->shape->id || sonde_text_is(self->record.members[member].key, "acc_id");
}

// Makes the argument a number if it is one, even in quotes.
static bool is_series(const sonde_decoder *self, uint32_t source, sonde_arg *arg)
{
    int64_t ignored;
    if (is_series_label(self, source) || g_str_equal(sonde_key_name(arg->key), "tts"))
        return false;
    if (arg->type == SONDE_VALUE_TEXT && sonde_parse_scaled(arg->text, 0, &ignored)) {
        g_autofree char *number = g_strndup(arg->text.data, arg->text.length);
        *arg = sonde_arg_real(arg->key, g_ascii_strtod(number, NULL));
    }
    return sonde_value_is_integer(arg->type) || arg->type == SONDE_VALUE_REAL;
}

static void append_text(GString *string, const char *separator, sonde_text text)
{
    g_string_append_len(g_string_append(string, separator), text.data, (gssize)text.length);
}

// Each number is a series on a track of its own. The other arguments go with every one.
static void decode_counter(sonde_decoder *self, sonde_event *event)
{
    uint32_t count = event->arg_count, others = 0, series_count = 0;
    g_autofree sonde_arg *series = g_new(sonde_arg, count + 1);
    append_text(g_string_truncate(self->text, 0), "", event->name);
    for (uint32_t i = 0; i < count; i++) {
        if (is_series_label(self, i))
            append_text(self->text, " ", text_of(self, self->shape->sources[i].member));
        if (is_series(self, i, &self->args[i]))
            series[series_count++] = self->args[i];
        else
            self->args[others++] = self->args[i];
    }
    size_t stem = self->text->len;
    event->type = series_count > 0 ? SONDE_COUNTER : SONDE_INSTANT;
    event->arg_count = others + (series_count > 0);
    for (uint32_t i = 0; i < MAX(series_count, 1); i++) {
        g_string_truncate(self->text, stem);
        if (series_count > 0) {
            sonde_text key = sonde_text_of(sonde_key_name(series[i].key));
            if (!sonde_text_is(key, "value") && !sonde_text_equal(key, event->name))
                append_text(self->text, " ", key);
            self->args[others] = series[i];
            self->args[others].key = sonde_key_with_meaning(series[i].key, SONDE_ARG_VALUE);
        }
        event->track = sonde_import_lanes_counter(self->context->lanes,
                                                  text_of(self, self->shape->pid), self->text->str);
        emit(self, event);
    }
}

// "thread_name" sets a thread's "name", and "process_labels" a process's "labels".
static void decode_metadata(sonde_decoder *self)
{
    const sonde_event_shape *shape = self->shape;
    sonde_text tid = text_of(self, shape->tid), name = text_of(self, shape->name);
    bool of_thread = sonde_text_starts(name, "thread_");
    size_t prefix = of_thread                             ? strlen("thread_")
                    : sonde_text_starts(name, "process_") ? strlen("process_")
                                                          : 0;
    g_autofree char *property = g_strndup(name.data + prefix, name.length - prefix);
    json_t *args = json_object();
    for (uint32_t i = 0; i < shape->source_count; i++) {
        const sonde_json_member *member = &self->record.members[shape->sources[i].member];
        bool is_text = member->type == SONDE_JSON_STRING || sonde_text_is(member->key, "name");
        json_object_setn_new(args, member->key.data, member->key.length,
                             is_text ? json_stringn(member->text.data, member->text.length)
                                     : sonde_load_json(member->text));
    }
    json_t *value = json_object_get(args, property);
    sonde_import_lanes_set(self->context->lanes, text_of(self, shape->pid), of_thread ? &tid : NULL,
                           property, json_incref(value ? value : args), self->place);
    json_decref(args);
}

// JSON has no addresses and no infinities, and does not tell 2.0 from 2 after every tool.
static void restore_type(sonde_arg *arg, sonde_value_type type, const sonde_json_member *member)
{
    bool is_number = arg->type == SONDE_VALUE_INT || arg->type == SONDE_VALUE_UINT;
    if (type == SONDE_VALUE_UINT && is_number) {
        arg->type = type;
    } else if (type == SONDE_VALUE_JSON && member->type == SONDE_JSON_NUMBER) {
        *arg = (sonde_arg){arg->key, type, .text = member->text};
    } else if ((type == SONDE_VALUE_ADDRESS || type == SONDE_VALUE_REAL) &&
               (is_number || sonde_value_is_text(arg->type))) {
        g_autofree char *text = g_strndup(member->text.data, member->text.length);
        *arg = type == SONDE_VALUE_REAL
                   ? sonde_arg_real(arg->key, g_ascii_strtod(text, NULL))
                   : sonde_arg_address(arg->key, g_ascii_strtoull(text, NULL, 0));
    }
}

static void decode_exported(sonde_decoder *self, sonde_event *event)
{
    const sonde_event_shape *shape = self->shape;
    for (uint32_t i = 0; i < shape->source_count; i++) {
        if (self->args[i].type != shape->sources[i].type)
            restore_type(&self->args[i], shape->sources[i].type,
                         &self->record.members[shape->sources[i].member]);
    }
    if (event->type != SONDE_SPAN || !read_time(self, shape->duration, &event->duration_ns))
        event->duration_ns = 0;
    sonde_append(self->appender, event);
}

static inline void decode_timed(sonde_decoder *self, sonde_event *event)
{
    const sonde_event_shape *shape = self->shape;
    event->name = text_of(self, shape->name);
    event->category = text_of(self, shape->category);
    read_args(self, event);
    if (G_UNLIKELY(shape->has_flows))
        emit_bound_flows(self, event);
    switch (shape->handling) {
    case SONDE_HANDLE_COMPLETE:
        decode_complete(self, event);
        break;
    case SONDE_HANDLE_BEGIN:
    case SONDE_HANDLE_END:
        hold_half(self, event,
                  shape->handling == SONDE_HANDLE_BEGIN ? SONDE_HALF_BEGIN : SONDE_HALF_END);
        break;
    case SONDE_HANDLE_COUNTER:
        decode_counter(self, event);
        break;
    case SONDE_HANDLE_EXPORTED:
        decode_exported(self, event);
        break;
    default:
        if (G_UNLIKELY(shape->link_meaning))
            decode_ascend_flow(self, event);
        emit(self, event);
    }
}

void sonde_decode(sonde_decoder *self, sonde_record record, uint64_t place)
{
    const sonde_event_shape *shape = sonde_shapes_find(self->shapes, record);
    self->shape = shape;
    self->record = record;
    self->place = place;
    if (G_UNLIKELY(shape->handling <= SONDE_HANDLE_METADATA)) {
        self->totals.without_phase += shape->handling == SONDE_HANDLE_BROKEN;
        if (shape->handling == SONDE_HANDLE_METADATA)
            decode_metadata(self);
        return;
    }
    sonde_event event = shape->event;
    if (G_UNLIKELY(!read_time(self, shape->time, &event.start_ns)))
        self->totals.without_time++;
    else if (G_UNLIKELY(event.start_ns > MAX_TIME_NS || event.start_ns < -MAX_TIME_NS))
        self->totals.impossible++;
    else
        decode_timed(self, &event);
}
