// Gives each lane its place in the tree of tracks, from its events and from its names.
#include "formats/import/trace_event/lanes.h"
#include "formats/import/track_index.h"

// msprof's pid is the host's pid, a lane and a device, in these many bits.
#define ASCEND_LANE_BITS 10
#define ASCEND_DEVICE_MASK 31
#define ASCEND_HOST_DEVICE 31
#define FRAMEWORK_KINDS (SONDE_BIT(SONDE_KIND_OPERATOR) | SONDE_BIT(SONDE_KIND_RANGE))

enum {
    DEVICE_LABEL,
    TENSORFLOW_DEVICE,
    TENSORFLOW_HOST,
    MUSA_HARDWARE,
    STC_STREAM,
    STC_KERNELS,
    STC_CLUSTER,
    STC_CORE,
    STC_ENGINE,
    STREAM_NUMBER,
    DEVICE_NUMBER,
    PATTERN_COUNT
};

static const char *const patterns[PATTERN_COUNT] = {
    [DEVICE_LABEL] = "^(?:GPU|NPU|XPU|MUSA|MTIA)(?: (\\d+))?$",
    [TENSORFLOW_DEVICE] = "^/(?:device:)?gpu:(\\d+)",
    [TENSORFLOW_HOST] = "^/job:.* Compute$",
    [MUSA_HARDWARE] = "MUSA HW|^(?-i)HW\\b",
    [STC_STREAM] = "^stream_(\\d+) ?\\(cluster_",
    [STC_KERNELS] = "^tid_(\\d+) ?\\(kernel\\)",
    [STC_CLUSTER] = "cluster_(\\d+)",
    [STC_CORE] = "npc_(\\d+)",
    [STC_ENGINE] = "(?<![a-z])(MCU|MTE|MME|VME(?:-CU|-VEC)?)(?![a-z])",
    [STREAM_NUMBER] = "^(?:.*stream[ _:#]*|tid_)(\\d+)",
    [DEVICE_NUMBER] = "(?:device|gpu|HW)[ _:#(]*(\\d+)",
};

typedef struct {
    sonde_import_lanes *lanes;
    sonde_writer *writer;
    GRegex *patterns[PATTERN_COUNT];
    sonde_track_index *made;
    GHashTable *processes; // Those with lanes, by number.
    sonde_track_id last_device;
    sonde_row_label *main, spare_main;
    bool has_numbered_streams; // TensorFlow's and stc-prof's other lanes then repeat them.
    int64_t cluster;           // The lowest that stc-prof names.
} arranger;

// Where a lane goes.
typedef struct {
    bool on_device;
    int64_t device, core;
    const char *group; // Between the device and the lane.
    const char *engine;
    sonde_track_info info;
} placement;

static const char *property_of(const sonde_row_label *label, const char *name)
{
    const char *value = json_string_value(json_object_get(label->properties, name));
    return value ? value : "";
}

// An id that is no number serves as the name.
static const char *name_of(const sonde_row_label *label)
{
    const char *name = property_of(label, "name");
    return *name || label->number != SONDE_NO_NUMBER || g_str_equal(label->id, "-1") ? name
                                                                                     : label->id;
}

// Sets `*number` if the pattern captures one.
static bool matches(const arranger *self, int pattern, const char *text, int64_t *number)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!*text || !g_regex_match(self->patterns[pattern], text, 0, &match))
        return false;
    g_autofree char *digits = number ? g_match_info_fetch(match, 1) : NULL;
    if (digits)
        sonde_parse_scaled(sonde_text_of(digits), 0, number);
    return true;
}

static bool lane_matches(const arranger *self, int pattern, const sonde_import_lane *lane,
                         int64_t *number)
{
    return matches(self, pattern, name_of(lane->thread), number) ||
           matches(self, pattern, name_of(lane->thread->process), number);
}

static bool is_ascend(const arranger *self)
{
    return self->lanes->dialects & SONDE_DIALECT_ASCEND;
}

static bool is_cann(const arranger *self, const sonde_row_label *process)
{
    return is_ascend(self) &&
           (g_str_equal(name_of(process), "CANN") || g_str_equal(name_of(process), "AscendCL"));
}

static bool is_device_process(const arranger *self, const sonde_row_label *process, int64_t *device)
{
    const char *name = name_of(process);
    return matches(self, DEVICE_LABEL, property_of(process, "labels"), device) ||
           matches(self, TENSORFLOW_DEVICE, name, device) ||
           matches(self, MUSA_HARDWARE, name, NULL) || matches(self, STC_CORE, name, NULL) ||
           (is_ascend(self) && (g_str_equal(name, "Overlap Analysis") || process->has_device_lane));
}

// How surely this is a process that drives devices; 0 if its pid stands for something else.
static int host_score(const arranger *self, const sonde_row_label *process)
{
    if (is_cann(self, process))
        return 0;
    if (process->host_kinds & SONDE_BIT(SONDE_KIND_API))
        return 4;
    if (process->host_kinds & FRAMEWORK_KINDS && !is_ascend(self))
        return 3;
    bool is_kineto = self->lanes->dialects & SONDE_DIALECT_KINETO;
    if (is_device_process(self, process, NULL) || process->has_device_lane ||
        (is_kineto && process->number <= 0))
        return 0;
    return process->host_kinds & FRAMEWORK_KINDS ? 3 : process->host_kinds ? 2 : 1;
}

static void survey_lane(arranger *self, const sonde_import_lane *lane, int *best_score)
{
    sonde_row_label *process = lane->thread->process;
    int64_t cluster = INT64_MAX;
    if (lane_matches(self, STC_CLUSTER, lane, &cluster))
        self->cluster = MIN(self->cluster, cluster);
    self->has_numbered_streams |= matches(self, STC_STREAM, name_of(lane->thread), NULL) ||
                                  (matches(self, TENSORFLOW_DEVICE, name_of(process), NULL) &&
                                   matches(self, STREAM_NUMBER, name_of(process), NULL));
    g_hash_table_insert(self->processes, &process->number, process);
    int score = host_score(self, process);
    if (score > MAX(*best_score, 1) ||
        (score > 1 && score == *best_score && strverscmp(process->id, self->main->id) < 0)) {
        *best_score = score;
        self->main = process;
    }
    if (is_cann(self, process)) {
        bool is_packed = (process->number & ASCEND_DEVICE_MASK) == ASCEND_HOST_DEVICE;
        self->spare_main.number = process->number >> (is_packed ? ASCEND_LANE_BITS : 0);
    }
}

// The host process that msprof packed into this pid, or NULL.
static sonde_row_label *packed_owner(arranger *self, const sonde_row_label *process)
{
    int64_t number = process->number >> ASCEND_LANE_BITS;
    if (!is_ascend(self) || number <= 0)
        return NULL;
    return number == self->main->number ? self->main
                                        : g_hash_table_lookup(self->processes, &number);
}

static sonde_row_label *owner_of(arranger *self, sonde_row_label *process, bool on_device)
{
    bool is_bookkeeping = process->number == SONDE_NO_NUMBER && !on_device;
    if (host_score(self, process) > on_device || is_bookkeeping)
        return process;
    sonde_row_label *packed = packed_owner(self, process);
    return packed ? packed : self->main;
}

// All but the name, which the track has already.
static json_t *shown_properties(const sonde_row_label *label)
{
    json_t *properties = label->properties ? json_copy(label->properties) : json_object();
    json_object_del(properties, "name");
    return properties;
}

static sonde_track_id process_track(arranger *self, sonde_row_label *process)
{
    if (process->track)
        return process->track;
    // Kineto files its own notes under made-up pids such as "Spans".
    bool is_made_up = process != self->main && process->number == SONDE_NO_NUMBER &&
                      host_score(self, process) == 0;
    sonde_track_info info = sonde_track_new(self->lanes->source->host,
                                            is_made_up ? SONDE_TRACK_GROUP : SONDE_TRACK_PROCESS,
                                            process->number, name_of(process));
    g_autoptr(json_t) properties = info.properties = shown_properties(process);
    return process->track = sonde_writer_add_track(self->writer, &info);
}

// ROCm numbers its devices after the processors, so a machine's only model stands for any number.
static json_t *device_entry(json_t *entries, int64_t device)
{
    size_t i;
    json_t *entry, *first = json_array_get(entries, 0);
    bool are_alike = true;
    json_array_foreach (entries, i, entry) {
        json_t *id = json_object_get(entry, "id");
        if ((id ? json_integer_value(id) : (json_int_t)i) == device)
            return entry;
        are_alike &= json_equal(json_object_get(entry, "name"), json_object_get(first, "name"));
    }
    return are_alike ? first : NULL;
}

static json_t *device_properties(const arranger *self, int64_t device)
{
    static const char *const renamed[][2] = {{"numSms", SONDE_PROPERTY_COMPUTE_UNITS},
                                             {"maxComputeUnits", SONDE_PROPERTY_COMPUTE_UNITS},
                                             {"totalGlobalMem", SONDE_PROPERTY_MEMORY_BYTES}};
    json_t *entries = json_object_get(self->lanes->source->metadata, "deviceProperties");
    json_t *properties = json_object();
    json_object_update(properties, device_entry(entries, device));
    for (size_t i = 0; i < G_N_ELEMENTS(renamed); i++) {
        if (json_object_set(properties, renamed[i][1],
                            json_object_get(properties, renamed[i][0])) == 0)
            json_object_del(properties, renamed[i][0]);
    }
    json_object_del(properties, "id");
    return properties;
}

static sonde_track_id device_track(arranger *self, sonde_track_id process, int64_t device)
{
    const char *sort = is_ascend(self) || self->cluster != INT64_MAX ? "NPU" : "GPU";
    sonde_track_id track =
        sonde_track_index_get(self->made, process, SONDE_TRACK_DEVICE, device, sort);
    if (track <= self->last_device)
        return track;
    json_t *properties = device_properties(self, device);
    sonde_track_set_name(self->writer, track,
                         json_string_value(json_object_get(properties, "name")));
    json_object_del(properties, "name");
    sonde_track_set_properties(self->writer, track, properties);
    return self->last_device = track;
}

static void place_ascend(arranger *self, const sonde_import_lane *lane, placement *place)
{
    const sonde_row_label *process = lane->thread->process;
    const char *name = name_of(process);
    if (place->device == SONDE_NO_NUMBER)
        place->device = packed_owner(self, process) ? process->number & ASCEND_DEVICE_MASK : 0;
    if (!*name || g_str_equal(name, "Ascend Hardware") || g_str_equal(name, "Task Scheduler"))
        return;
    place->group = name;
    place->info.role = SONDE_TRACK_GROUP;
    place->info.number = SONDE_NO_NUMBER;
    if (!g_str_equal(name, "HCCL") && !g_str_equal(name, "Communication"))
        place->info.default_kind = SONDE_KIND_DERIVED;
}

// TensorFlow 1 makes a process of each stream, and later versions a thread.
static void place_tensorflow(const arranger *self, const sonde_import_lane *lane, placement *place)
{
    const char *process = name_of(lane->thread->process);
    bool is_numbered = lane_matches(self, STREAM_NUMBER, lane, &place->info.number);
    bool is_merged = strstr(process, "/stream:all") || strstr(process, "/memcpy");
    place->info.name = *place->info.name ? place->info.name : process;
    place->info.default_kind = is_numbered || is_merged ? SONDE_KIND_KERNEL : SONDE_KIND_DERIVED;
    if (!is_numbered) {
        place->info.role = SONDE_TRACK_GROUP;
        place->info.number = SONDE_NO_NUMBER;
    }
    if (is_merged && self->has_numbered_streams)
        place->info.default_flags = SONDE_FLAG_DUPLICATE;
}

static const char *engine_named(const arranger *self, const char *name)
{
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(self->patterns[STC_ENGINE], name, 0, &match);
    g_autofree char *word = g_match_info_fetch(match, 1);
    return sonde_stc_engine(sonde_text_of(word));
}

static bool place_stc(const arranger *self, const sonde_import_lane *lane, placement *place)
{
    const char *name = name_of(lane->thread);
    if (lane_matches(self, STC_CORE, lane, &place->core)) {
        place->engine = lane->part ? lane->part : engine_named(self, name);
        place->info.default_kind = place->engine ? SONDE_KIND_ENGINE : SONDE_KIND_DERIVED;
    } else if (matches(self, STC_STREAM, name, &place->info.number)) {
        place->info.default_kind = SONDE_KIND_KERNEL;
    } else if (matches(self, STC_KERNELS, name, &place->info.number)) {
        place->info.default_kind = SONDE_KIND_KERNEL;
        place->info.default_flags = self->has_numbered_streams ? SONDE_FLAG_DUPLICATE : 0;
    } else {
        return false;
    }
    place->device = self->cluster == INT64_MAX ? 0 : self->cluster;
    lane_matches(self, STC_CLUSTER, lane, &place->device);
    return true;
}

static placement place_lane(arranger *self, const sonde_import_lane *lane)
{
    const sonde_row_label *thread = lane->thread, *process = thread->process;
    placement place = {.device = SONDE_NO_NUMBER, .core = SONDE_NO_NUMBER};
    place.info = sonde_track_new(0, SONDE_TRACK_STREAM, thread->number, name_of(thread));
    if (thread->number == SONDE_NO_NUMBER)
        matches(self, STREAM_NUMBER, thread->id, &place.info.number);
    bool is_series = lane->class == SONDE_LANE_COUNTER;
    bool in_device_process = is_device_process(self, process, &place.device) &&
                             !(process->host_kinds & SONDE_BIT(SONDE_KIND_API));
    place.on_device = lane->class != SONDE_LANE_HOST && (lane->on_device || in_device_process);
    if (!is_series && place_stc(self, lane, &place)) {
        place.on_device = true;
    } else if (lane_matches(self, MUSA_HARDWARE, lane, NULL)) {
        place.on_device = true;
        place.info.default_kind = SONDE_KIND_KERNEL;
        matches(self, STREAM_NUMBER, name_of(thread), &place.info.number);
        place.device = 0;
        lane_matches(self, DEVICE_NUMBER, lane, &place.device);
    } else if (matches(self, TENSORFLOW_DEVICE, name_of(process), NULL)) {
        place_tensorflow(self, lane, &place);
    } else if (place.on_device && is_ascend(self)) {
        place_ascend(self, lane, &place);
    } else if (matches(self, TENSORFLOW_HOST, name_of(process), NULL)) {
        place.info.default_kind = SONDE_KIND_OPERATOR;
    }
    if (lane->device != SONDE_NO_NUMBER)
        place.device = lane->device;
    if (place.device == SONDE_NO_NUMBER)
        place.device = host_score(self, process) > 0 ? 0 : MAX(process->number, 0);
    if (!place.on_device)
        place.info.role = SONDE_TRACK_THREAD;
    else if (place.info.number == SONDE_NO_NUMBER && thread->number == SONDE_NO_NUMBER &&
             !place.info.default_kind && g_str_equal(thread->id, "-1"))
        place.info.role = SONDE_TRACK_GROUP; // Kineto's waits for a whole device.
    return place;
}

static const char *engine_class(const char *engine)
{
    return g_str_equal(engine, "MME")   ? "matrix"
           : g_str_equal(engine, "MTE") ? "transfer"
           : g_str_equal(engine, "MCU") ? "scalar"
                                        : "vector";
}

static void place_on_core(arranger *self, placement *place)
{
    g_autofree char *name = g_strdup_printf("npc_%" G_GINT64_FORMAT, place->core);
    sonde_track_info *info = &place->info;
    info->parent =
        sonde_track_index_get(self->made, info->parent, SONDE_TRACK_CORE, place->core, name);
    info->role = place->engine ? SONDE_TRACK_ENGINE : SONDE_TRACK_GROUP;
    info->name = place->engine ? place->engine : "Kernels";
    info->number = SONDE_NO_NUMBER;
    if (place->engine)
        json_object_set_new(info->properties, SONDE_PROPERTY_ENGINE,
                            json_string(engine_class(place->engine)));
}

static void arrange_lane(arranger *self, const sonde_import_lane *lane)
{
    sonde_row_label *process = lane->thread->process;
    placement place = place_lane(self, lane);
    sonde_track_info *info = &place.info;
    g_autoptr(json_t) properties = info->properties = shown_properties(lane->thread);
    info->parent = process_track(self, owner_of(self, process, place.on_device));
    if (place.on_device)
        info->parent = device_track(self, info->parent, place.device);
    if (place.group)
        info->parent = sonde_track_index_get(self->made, info->parent, SONDE_TRACK_GROUP,
                                             SONDE_NO_NUMBER, place.group);
    if (place.on_device && lane->context != SONDE_NO_NUMBER)
        info->parent = sonde_track_index_get(self->made, info->parent, SONDE_TRACK_CONTEXT,
                                             lane->context, NULL);
    g_autofree char *name =
        g_strstrip(g_strconcat(info->name, is_cann(self, process) ? " (CANN)" : "",
                               lane->class == SONDE_LANE_ENGINE ? " " : NULL, lane->part, NULL));
    info->name = name;
    if (lane->class == SONDE_LANE_COUNTER)
        *info = sonde_track_new(info->parent, SONDE_TRACK_COUNTER, SONDE_NO_NUMBER, lane->part);
    else if (place.core != SONDE_NO_NUMBER)
        place_on_core(self, &place);
    sonde_writer_set_track(self->writer, lane->track, info);
}

void sonde_import_lanes_arrange(sonde_import_lanes *lanes)
{
    g_autoptr(sonde_track_index) made = sonde_track_index_new(lanes->source->writer);
    g_autoptr(GHashTable) processes = g_hash_table_new(g_int64_hash, g_int64_equal);
    arranger self = {lanes,
                     lanes->source->writer,
                     .made = made,
                     .processes = processes,
                     .spare_main = {.id = "", .number = SONDE_NO_NUMBER},
                     .cluster = INT64_MAX};
    self.main = &self.spare_main;
    for (int i = 0; i < PATTERN_COUNT; i++)
        self.patterns[i] = g_regex_new(patterns[i], G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    int best_score = 0;
    for (guint i = 0; i < lanes->lanes->len; i++)
        survey_lane(&self, lanes->lanes->pdata[i], &best_score);
    for (guint i = 0; i < lanes->lanes->len; i++)
        arrange_lane(&self, lanes->lanes->pdata[i]);
    for (int i = 0; i < PATTERN_COUNT; i++)
        g_regex_unref(self.patterns[i]);
}
