// The tables of Nsight Systems that hold no events.
#include "formats/export/numbering.h"
#include "formats/export/sqlite/tables.h"
#include "formats/nsys_schema.h"

static void write_enum(sonde_store *store, const char *name, const char *prefix,
                       const char *const words[], const char *(*label)(int64_t id), int count)
{
    sonde_inserter *table =
        sonde_store_add_table(store, name, "id INTEGER PRIMARY KEY, name TEXT, label TEXT");
    for (int id = 0; id < count; id++) {
        g_autofree char *constant = g_strconcat(prefix, words[id], NULL);
        sonde_insert_int(table, id);
        sonde_insert_text(table, constant);
        sonde_insert_text(table, label(id));
    }
}

static void write_enums(sonde_store *store)
{
    static const char *const directions[SONDE_DIRECTION_COUNT] = {
        "UNKNOWN", "HTOD", "DTOH", "HTOA", "ATOH",     "ATOA",     "ATOD",
        "DTOA",    "DTOD", "HTOH", "PTOP", "UVM_HTOD", "UVM_DTOH", "UVM_DTOD"};
    static const char *const memories[SONDE_MEMORY_COUNT] = {
        "PAGEABLE", "PINNED",        "DEVICE",         "ARRAY",
        "MANAGED",  "DEVICE_STATIC", "MANAGED_STATIC", "UNKNOWN"};
    static const char *const syncs[SONDE_NSYS_SYNC_COUNT] = {
        "UNKNOWN", "EVENT_SYNCHRONIZE", "STREAM_WAIT_EVENT", "STREAM_SYNCHRONIZE",
        "CONTEXT_SYNCHRONIZE"};
    write_enum(store, "ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_", directions,
               sonde_direction_label, SONDE_DIRECTION_COUNT);
    write_enum(store, "ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_", memories,
               sonde_memory_label, SONDE_MEMORY_COUNT);
    write_enum(store, "ENUM_CUPTI_SYNC_TYPE", "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_", syncs,
               sonde_nsys_sync_label, SONDE_NSYS_SYNC_COUNT);
}

static void write_session(sonde_store *store, sonde_report *report)
{
    static const char *const about[][2] = {
        {"EXPORT_PRODUCT_NAME", "Sonde"},      {"EXPORT_PRODUCT_VERSION", SONDE_VERSION},
        {"EXPORT_SCHEMA_VERSION", "3.13.2"},   {"EXPORT_SCHEMA_VERSION_MAJOR", "3"},
        {"EXPORT_SCHEMA_VERSION_MINOR", "13"}, {"EXPORT_SCHEMA_VERSION_MICRO", "2"},
    };
    sonde_inserter *table =
        sonde_store_add_table(store, "META_DATA_EXPORT", "name TEXT, value TEXT");
    for (size_t i = 0; i < G_N_ELEMENTS(about); i++) {
        sonde_insert_text(table, about[i][0]);
        sonde_insert_text(table, about[i][1]);
    }
    table = sonde_store_add_table(
        store, "ANALYSIS_DETAILS",
        "globalVid INTEGER, duration INTEGER, startTime INTEGER, stopTime INTEGER");
    int64_t end_ns = sonde_report_extent(report).end_ns;
    const int64_t details[] = {(int64_t)SONDE_NSYS_FIRST_MACHINE << SONDE_NSYS_MACHINE_SHIFT,
                               end_ns, 0, end_ns};
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
        sonde_insert_int(table, details[i]);
    table = sonde_store_add_table(store, "TARGET_INFO_SESSION_START_TIME",
                                  "utcEpochNs INTEGER, utcTime TEXT, localTime TEXT");
    json_t *origin = json_object_get(sonde_report_meta(report), SONDE_META_ORIGIN_NS);
    if (!json_is_integer(origin))
        return;
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_utc(json_integer_value(origin) / SONDE_NS_PER_S);
    g_autofree char *text = g_date_time_format(start, "%Y-%m-%dT%H:%M:%S");
    sonde_insert_int(table, json_integer_value(origin));
    sonde_insert_text(table, text);
    sonde_insert_text(table, text);
}

static void insert_property(sonde_inserter *table, const sonde_track_info *info, const char *name)
{
    json_t *value = json_object_get(info->properties, name);
    if (json_is_integer(value))
        sonde_insert_int(table, json_integer_value(value));
    else
        sonde_insert_text(table, json_string_value(value));
}

// Scripts join on a GPU's id alone, so each is listed once, whichever processes used it.
static void write_devices(sonde_store *store, sonde_report *report, const int64_t *global_ids)
{
    static const char *const properties[] = {SONDE_PROPERTY_MEMORY_BYTES,
                                             SONDE_PROPERTY_COMPUTE_UNITS,
                                             "busLocation",
                                             "uuid",
                                             "chipName",
                                             "l2CacheSize",
                                             "memoryBandwidth",
                                             "clockRate",
                                             "computeMajor",
                                             "computeMinor"};
    sonde_inserter *gpus = sonde_store_add_table(
        store, "TARGET_INFO_GPU",
        "vmId INTEGER, id INTEGER, cuDevice INTEGER, name TEXT, totalMemory INTEGER, smCount "
        "INTEGER, "
        "busLocation TEXT, uuid TEXT, chipName TEXT, l2CacheSize INTEGER, memoryBandwidth INTEGER, "
        "clockRate INTEGER, computeMajor INTEGER, computeMinor INTEGER");
    sonde_inserter *uses = sonde_store_add_table(
        store, "TARGET_INFO_CUDA_DEVICE",
        "gpuId INTEGER, cudaId INTEGER, pid INTEGER, uuid TEXT, numMultiprocessors INTEGER");
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track_info *info = &sonde_report_track(report, id)->info;
        if (info->role != SONDE_TRACK_DEVICE)
            continue;
        sonde_insert_int(uses, info->number);
        sonde_insert_int(uses, info->number);
        sonde_insert_int(uses, global_ids[id] >> SONDE_NSYS_ID_BITS & SONDE_NSYS_ID_MASK);
        insert_property(uses, info, "uuid");
        insert_property(uses, info, SONDE_PROPERTY_COMPUTE_UNITS);
        if (!g_hash_table_add(listed, (gpointer)&info->number))
            continue;
        sonde_insert_int(gpus, (int64_t)SONDE_NSYS_FIRST_MACHINE << SONDE_NSYS_MACHINE_SHIFT);
        sonde_insert_int(gpus, info->number);
        sonde_insert_int(gpus, info->number);
        sonde_insert_text(gpus, info->name);
        for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
            insert_property(gpus, info, properties[i]);
    }
}

// Scripts drop the machine from an id, so all hosts share one, and a pid that repeats is replaced.
static int64_t *number_tracks(sonde_report *report)
{
    uint32_t count = sonde_report_track_count(report);
    g_autoptr(sonde_numbering) numbers = sonde_numbering_new(SONDE_NSYS_ID_MASK);
    g_autofree int64_t *pids = g_new0(int64_t, count + 1);
    int64_t *global_ids = g_new0(int64_t, count + 1);
    for (sonde_track_id id = 1; id <= count; id++) {
        const sonde_track *track = sonde_report_track(report, id);
        int64_t *pid = &pids[track->process], tid = 0;
        if (!*pid)
            *pid = sonde_numbering_claim(numbers, 0,
                                         sonde_report_track(report, track->process)->info.number);
        if (track->info.role == SONDE_TRACK_THREAD)
            tid = sonde_numbering_claim(numbers, *pid, track->info.number);
        else if (!track->device && track->event_count)
            tid = sonde_numbering_claim(numbers, *pid, SONDE_NO_NUMBER);
        global_ids[id] = (int64_t)SONDE_NSYS_FIRST_MACHINE << SONDE_NSYS_MACHINE_SHIFT |
                         *pid << SONDE_NSYS_ID_BITS | tid;
    }
    return global_ids;
}

static void write_processes(sonde_store *store, sonde_report *report, const int64_t *global_ids)
{
    sonde_inserter *processes =
        sonde_store_add_table(store, "PROCESSES", "globalPid INTEGER, pid INTEGER, name TEXT");
    sonde_inserter *threads = sonde_store_add_table(
        store, "ThreadNames", "nameId INTEGER, priority INTEGER, globalTid INTEGER");
    sonde_inserter *ranks =
        sonde_store_add_table(store, "MPI_RANKS", "globalTid INTEGER, rank INTEGER");
    for (sonde_track_id id = 1; id <= sonde_report_track_count(report); id++) {
        const sonde_track_info *info = &sonde_report_track(report, id)->info;
        int64_t pid = global_ids[id] >> SONDE_NSYS_ID_BITS & SONDE_NSYS_ID_MASK;
        if (info->role == SONDE_TRACK_THREAD && *info->name) {
            sonde_insert_int(threads, sonde_store_string(store, info->name));
            insert_property(threads, info, SONDE_PROPERTY_PRIORITY);
            sonde_insert_int(threads, global_ids[id]);
        }
        if (info->role != SONDE_TRACK_PROCESS)
            continue;
        sonde_insert_int(processes, sonde_nsys_global_pid(global_ids[id]));
        sonde_insert_int(processes, pid);
        sonde_insert_text(processes, info->name);
        if (info->rank != SONDE_NO_RANK) {
            sonde_insert_int(ranks, sonde_nsys_global_pid(global_ids[id]) | pid);
            sonde_insert_int(ranks, info->rank);
        }
    }
}

int64_t *sonde_nsys_write_targets(sonde_store *store, sonde_report *report)
{
    int64_t *global_ids = number_tracks(report);
    write_enums(store);
    write_session(store, report);
    write_processes(store, report, global_ids);
    write_devices(store, report, global_ids);
    return global_ids;
}
