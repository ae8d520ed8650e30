#include "formats/import/trace_event/lanes.h"

#include "core/base/secrets.h"

#define MAX_HINT 16383
#define MAX_DEVICES 64
// Recent Kineto gives a stream's waits a row of their own, numbered this much higher.
#define SYNC_ROW_OFFSET 1000000
#define KEY_SEPARATOR '\x1f'

static void free_label(gpointer data)
{
    sonde_row_label *label = data;
    g_free(label->id);
    json_decref(label->properties);
    json_decref(label->places);
    g_free(label);
}

static void free_lane(gpointer data)
{
    g_free(((sonde_import_lane *)data)->part);
    g_free(data);
}

sonde_import_lanes *sonde_import_lanes_new(sonde_source *source)
{
    sonde_import_lanes *self = g_new0(sonde_import_lanes, 1);
    self->source = source;
    self->key = g_string_new(NULL);
    g_mutex_init(&self->lock);
    self->labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_label);
    self->lanes_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->lanes = g_ptr_array_new_with_free_func(free_lane);
    return self;
}

void sonde_import_lanes_free(sonde_import_lanes *self)
{
    if (!self)
        return;
    g_mutex_clear(&self->lock);
    g_hash_table_unref(self->labels);
    g_hash_table_unref(self->lanes_by_key);
    g_ptr_array_unref(self->lanes);
    g_string_free(self->key, true);
    g_free(self);
}

static int64_t number_of(sonde_text id)
{
    int64_t number;
    return sonde_parse_scaled(id, 0, &number) ? number : SONDE_NO_NUMBER;
}

// Valid until the next call.
static GString *make_key(sonde_import_lanes *self, sonde_text pid, const sonde_text *tid)
{
    GString *key = g_string_append_c(g_string_truncate(self->key, 0), tid ? 't' : 'p');
    g_string_append_len(key, pid.data, (gssize)pid.length);
    if (tid)
        g_string_append_len(g_string_append_c(key, KEY_SEPARATOR), tid->data, (gssize)tid->length);
    return key;
}

static sonde_row_label *find_label(sonde_import_lanes *self, sonde_text pid, const sonde_text *tid)
{
    GString *key = make_key(self, pid, tid);
    sonde_row_label *label = g_hash_table_lookup(self->labels, key->str);
    if (label)
        return label;
    char *kept_key = g_strdup(key->str);
    sonde_text id = tid ? *tid : pid;
    label = g_new(sonde_row_label, 1);
    *label = (sonde_row_label){tid ? find_label(self, pid, NULL) : NULL,
                               g_strndup(id.data, id.length), number_of(id)};
    g_hash_table_insert(self->labels, kept_key, label);
    return label;
}

static sonde_import_lane *find_lane(sonde_import_lanes *self, sonde_text pid, sonde_text tid,
                                    sonde_lane_class class, const char *part)
{
    GString *key = make_key(self, pid, &tid);
    g_string_append_c(key, KEY_SEPARATOR);
    g_string_append(g_string_append_c(key, (char)('0' + class)), part ? part : "");
    sonde_import_lane *lane = g_hash_table_lookup(self->lanes_by_key, key->str);
    if (lane)
        return lane;
    char *kept_key = g_strdup(key->str);
    sonde_track_info info =
        sonde_track_new(self->source->host, SONDE_TRACK_GROUP, SONDE_NO_NUMBER, NULL);
    lane = g_new(sonde_import_lane, 1);
    *lane = (sonde_import_lane){find_label(self, pid, &tid),
                                class,
                                g_strdup(part),
                                sonde_writer_add_track(self->source->writer, &info),
                                .device = SONDE_NO_NUMBER,
                                .context = SONDE_NO_NUMBER};
    g_hash_table_insert(self->lanes_by_key, kept_key, lane);
    g_ptr_array_add(self->lanes, lane);
    return lane;
}

const sonde_import_lane *sonde_import_lanes_place(sonde_import_lanes *self, sonde_text pid,
                                                  sonde_text tid, sonde_description *description)
{
    sonde_event *event = &description->event;
    bool is_kineto = description->dialects & SONDE_DIALECT_KINETO;
    sonde_lane_class class = description->engine ? SONDE_LANE_ENGINE : SONDE_LANE_PLAIN;
    if (is_kineto && description->on_host && (uint64_t)number_of(pid) < MAX_DEVICES)
        class = SONDE_LANE_HOST;
    char stream[G_ASCII_DTOSTR_BUF_SIZE];
    if (is_kineto && event->kind == SONDE_KIND_SYNC && number_of(tid) >= SYNC_ROW_OFFSET) {
        g_snprintf(stream, sizeof stream, "%" G_GINT64_FORMAT, number_of(tid) - SYNC_ROW_OFFSET);
        tid = sonde_text_of(stream);
    }

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    sonde_import_lane *lane = find_lane(self, pid, tid, class, description->engine);
    sonde_row_label *process = lane->thread->process;
    self->dialects |= description->dialects;
    lane->on_device |= description->on_device;
    lane->device = MAX(lane->device, description->device);
    lane->context = MAX(lane->context, description->context);
    process->has_device_lane |= description->on_device;
    if (event->type == SONDE_SPAN && !description->on_device)
        process->host_kinds |= SONDE_BIT(event->kind);
    event->track = lane->track;
    event->shape_hint = lane->hints < MAX_HINT ? ++lane->hints : 0;
    return lane;
}

sonde_track_id sonde_import_lanes_counter(sonde_import_lanes *self, sonde_text pid,
                                          const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    return find_lane(self, pid, sonde_text_of(""), SONDE_LANE_COUNTER, name)->track;
}

void sonde_import_lanes_set(sonde_import_lanes *self, sonde_text pid, const sonde_text *tid,
                            const char *property, json_t *value, uint64_t place)
{
    g_autoptr(json_t) change = json_pack("{s:o?}", property, value);
    if (!self->source->options->keep_secrets)
        sonde_redact(change);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
    // More rows than a report has tracks cannot all have events.
    if (g_hash_table_size(self->labels) >= 2 * SONDE_MAX_TRACKS)
        return;
    sonde_row_label *label = find_label(self, pid, tid);
    if (!label->properties) {
        label->properties = json_object();
        label->places = json_object();
    }
    if ((uint64_t)json_integer_value(json_object_get(label->places, property)) > place)
        return;
    json_object_set_new(label->places, property, json_integer((json_int_t)place));
    json_object_update(label->properties, change);
}
