// The tracks of an Nsight Systems file, and the tables that describe them.
#include "formats/import/database/nsys.h"

#define CONSUMED_STRING (SONDE_USE_CONSUMED | SONDE_USE_STRING)

const sonde_column_rule sonde_nsys_columns[] = {
    {"start", SONDE_FIELD_START, SONDE_USE_CONSUMED},
    {"timestamp", SONDE_FIELD_START, SONDE_USE_CONSUMED},
    {"end", SONDE_FIELD_END, SONDE_USE_CONSUMED},
    {"globalTid", NSYS_THREAD, SONDE_USE_CONSUMED},
    {"globalPid", NSYS_PROCESS, SONDE_USE_CONSUMED},
    {"nameId", NSYS_NAME, CONSUMED_STRING},
    {"textId", NSYS_TEXT, SONDE_USE_STRING},
    {"callchainId", NSYS_CALL_CHAIN, SONDE_USE_CONSUMED},
    {"deviceId", NSYS_DEVICE},
    {"contextId", NSYS_CONTEXT},
    {"streamId", NSYS_STREAM},
    {"eventClass", NSYS_TYPE},
    {"address", .use = SONDE_USE_ADDRESS},
    {"virtualAddress", .use = SONDE_USE_ADDRESS},
    {"endNameId", .use = SONDE_USE_STRING},
    {"srcFile", .use = SONDE_USE_STRING},
    {"funcName", .use = SONDE_USE_STRING},
    {"varName", .use = SONDE_USE_STRING},
    {"kernelName", .use = SONDE_USE_STRING},
    {"CpuInstruction", .use = SONDE_USE_STRING},
    {"module", NSYS_MODULE, SONDE_USE_STRING},
    {0},
};

static sonde_track_id child(sonde_database *database, sonde_track_id parent, sonde_track_role role,
                            int64_t number)
{
    return sonde_track_index_get(database->tracks, parent, role, number, NULL);
}

sonde_track_id sonde_nsys_process(sonde_rows *rows, sonde_database *database)
{
    uint64_t id = sonde_rows_int(rows, NSYS_THREAD, sonde_rows_int(rows, NSYS_PROCESS, 0));
    int64_t machine = id >> SONDE_NSYS_MACHINE_SHIFT;
    sonde_track_id host = database->source->host;
    if (machine > SONDE_NSYS_FIRST_MACHINE)
        host = child(database, host, SONDE_TRACK_HOST, machine);
    return child(database, host, SONDE_TRACK_PROCESS,
                 id >> SONDE_NSYS_ID_BITS & SONDE_NSYS_ID_MASK);
}

sonde_track_id sonde_nsys_thread(sonde_rows *rows, sonde_database *database)
{
    return child(database, sonde_nsys_process(rows, database), SONDE_TRACK_THREAD,
                 sonde_rows_int(rows, NSYS_THREAD, 0) & SONDE_NSYS_ID_MASK);
}

sonde_track_id sonde_nsys_stream(sonde_rows *rows, sonde_database *database)
{
    sonde_track_id track = child(database, sonde_nsys_process(rows, database), SONDE_TRACK_DEVICE,
                                 sonde_rows_int(rows, NSYS_DEVICE, 0));
    track = child(database, track, SONDE_TRACK_CONTEXT, sonde_rows_int(rows, NSYS_CONTEXT, 0));
    int64_t stream = sonde_rows_int(rows, NSYS_STREAM, SONDE_NSYS_NO_ID);
    return stream == SONDE_NSYS_NO_ID ? track : child(database, track, SONDE_TRACK_STREAM, stream);
}

// Each is NULL if the file lacks the table.
typedef struct {
    sonde_database *database;
    sonde_rows *processes, *threads, *ranks, *gpus, *gpu_of_device, *streams;
    bool devices_are_renumbered;
} descriptions;

static const sonde_column_rule description_columns[] = {
    {"name", NSYS_NAME, SONDE_USE_CONSUMED},
    {"smCount", NSYS_VALUE},
    {"totalMemory", NSYS_RESULT},
    {"gpuId", NSYS_ID},
    {"rank", NSYS_ID},
    {0},
};

static sonde_rows *open_description(sonde_database *database, const char *table,
                                    const char *columns, const char *condition)
{
    if (!sonde_database_index(database, table, columns))
        return NULL;
    return sonde_rows_open(database, description_columns, sonde_nsys_columns,
                           "SELECT * FROM %s WHERE %s", table, condition);
}

// With CUDA_VISIBLE_DEVICES, each process may call a different GPU "device 0".
static bool numbers_clash(sonde_database *database)
{
    g_autoptr(sonde_rows) clashes = sonde_rows_open(
        database, NULL, NULL,
        "SELECT 1 FROM TARGET_INFO_CUDA_DEVICE GROUP BY cudaId HAVING count(DISTINCT gpuId) > 1");
    return sonde_rows_next(clashes);
}

static descriptions open_descriptions(sonde_database *database)
{
    descriptions found = {
        .database = database,
        .processes = open_description(database, "PROCESSES", "globalPid", "globalPid = ?"),
        .threads = open_description(database, "ThreadNames", "globalTid", "globalTid = ?"),
        .ranks = open_description(database, "MPI_RANKS", "globalTid", "globalTid BETWEEN ? AND ?"),
        .gpu_of_device = open_description(database, "TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId",
                                          "pid = ? AND cudaId = ?"),
        .streams = open_description(database, "TARGET_INFO_NVTX_CUDA_STREAM", "streamId processId",
                                    "streamId = ? AND processId = ?"),
    };
    if (!found.gpu_of_device)
        found.gpus = open_description(database, "TARGET_INFO_GPU", "cuDevice", "cuDevice = ?");
    if (!found.gpus)
        found.gpus = open_description(database, "TARGET_INFO_GPU", "id", "id = ?");
    found.devices_are_renumbered = found.gpu_of_device && numbers_clash(database);
    return found;
}

static void close_descriptions(descriptions *found)
{
    sonde_rows *all[] = {found->processes, found->threads,       found->ranks,
                         found->gpus,      found->gpu_of_device, found->streams};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        sonde_rows_free(all[i]);
}

// Of the process that holds the track.
static uint64_t global_pid(sonde_database *database, sonde_track_id id)
{
    uint64_t machine = SONDE_NSYS_FIRST_MACHINE, pid = 0;
    while (id && id != database->source->host) {
        sonde_track_info info = sonde_writer_track(database->source->writer, id);
        if (info.role == SONDE_TRACK_PROCESS)
            pid = info.number;
        else if (info.role == SONDE_TRACK_HOST)
            machine = info.number;
        id = info.parent;
    }
    return machine << SONDE_NSYS_MACHINE_SHIFT | pid << SONDE_NSYS_ID_BITS;
}

static void describe_device(descriptions *found, sonde_track_id id, int64_t pid)
{
    sonde_writer *writer = found->database->source->writer;
    sonde_track_info info = sonde_writer_track(writer, id);
    int64_t gpu = info.number;
    if (SONDE_ROWS_SEEK(found->gpu_of_device, pid, info.number))
        gpu = sonde_rows_int(found->gpu_of_device, NSYS_ID, gpu);
    if (found->devices_are_renumbered) {
        info.number = gpu;
        sonde_writer_set_track(writer, id, &info);
    }
    if (!SONDE_ROWS_SEEK(found->gpus, gpu))
        return;
    json_t *properties = sonde_rows_object(found->gpus);
    if (sonde_rows_has(found->gpus, NSYS_VALUE))
        json_object_set_new(properties, SONDE_PROPERTY_COMPUTE_UNITS,
                            json_integer(sonde_rows_int(found->gpus, NSYS_VALUE, 0)));
    if (sonde_rows_has(found->gpus, NSYS_RESULT))
        json_object_set_new(properties, SONDE_PROPERTY_MEMORY_BYTES,
                            json_integer(sonde_rows_int(found->gpus, NSYS_RESULT, 0)));
    sonde_track_set_properties(writer, id, properties);
    sonde_track_set_name(writer, id, sonde_rows_text(found->gpus, NSYS_NAME).data);
}

static void describe_track(descriptions *found, sonde_track_id id)
{
    sonde_writer *writer = found->database->source->writer;
    sonde_track_info info = sonde_writer_track(writer, id);
    int64_t process = global_pid(found->database, id);
    int64_t pid = process >> SONDE_NSYS_ID_BITS & SONDE_NSYS_ID_MASK;
    bool has_name = info.name && *info.name; // The program's own, through NVTX.
    sonde_rows *named_by = NULL;
    if (info.role == SONDE_TRACK_PROCESS) {
        if (SONDE_ROWS_SEEK(found->ranks, process, process | SONDE_NSYS_ID_MASK))
            sonde_track_set_rank(writer, id, sonde_rows_int(found->ranks, NSYS_ID, SONDE_NO_RANK));
        named_by = SONDE_ROWS_SEEK(found->processes, process) ? found->processes : NULL;
    } else if (info.role == SONDE_TRACK_THREAD &&
               SONDE_ROWS_SEEK(found->threads, process | info.number)) {
        sonde_track_set_properties(writer, id, sonde_rows_object(found->threads));
        named_by = found->threads;
    } else if (info.role == SONDE_TRACK_STREAM) {
        named_by = SONDE_ROWS_SEEK(found->streams, info.number, pid) ? found->streams : NULL;
    } else if (info.role == SONDE_TRACK_DEVICE) {
        describe_device(found, id, pid);
    }
    if (named_by && !has_name)
        sonde_track_set_name(writer, id, sonde_rows_text(named_by, NSYS_NAME).data);
}

// The profiler's own messages: all are kept, and its errors are passed on.
static void read_diagnostics(sonde_database *database)
{
    enum {
        SEVERITY_ERROR = 3
    };
    static const sonde_column_rule columns[] = {{"text", NSYS_TEXT}, {"severity", NSYS_TYPE}, {0}};
    if (!sonde_database_has(database, "DIAGNOSTIC_EVENT", "text severity"))
        return;
    g_autoptr(sonde_rows) rows = sonde_rows_open(
        database, columns, NULL, "SELECT DISTINCT severity, text FROM DIAGNOSTIC_EVENT LIMIT 1000");
    json_t *messages = json_array();
    while (sonde_rows_next(rows)) {
        json_array_append_new(messages, sonde_rows_object(rows));
        if (sonde_rows_int(rows, NSYS_TYPE, 0) != SEVERITY_ERROR)
            continue;
        g_autofree char *message = g_strdup_printf("Nsight Systems reported: %.300s",
                                                   sonde_rows_text(rows, NSYS_TEXT).data);
        sonde_writer_problem(database->source->writer, SONDE_PROBLEM_WARNING, "profiler_error", 1,
                             message);
    }
    json_object_set_new(database->source->metadata, "DIAGNOSTIC_EVENT", messages);
}

static void read_metadata(sonde_database *database)
{
    static const char *const tables[] = {"META_DATA_EXPORT", "EXPORT_META_DATA",
                                         "META_DATA_CAPTURE", "TARGET_INFO_SYSTEM_ENV"};
    sonde_source *source = database->source;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        g_autoptr(json_t) settings = sonde_rows_settings(database, tables[i]);
        if (json_object_size(settings))
            json_object_set(source->metadata, tables[i], settings);
        sonde_track_set_name(source->writer, source->host,
                             json_string_value(json_object_get(settings, "Hostname")));
    }
    read_diagnostics(database);
    source->keeps_zero = true;
    if (!sonde_database_has(database, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs"))
        return;
    g_autoptr(sonde_rows) session =
        sonde_rows_open(database, NULL, sonde_nsys_columns,
                        "SELECT utcEpochNs AS start FROM TARGET_INFO_SESSION_START_TIME");
    sonde_event start = {0};
    source->has_unix_offset = sonde_rows_next_event(session, &start);
    source->unix_offset_ns = start.start_ns;
}

void sonde_nsys_describe(sonde_database *database)
{
    descriptions found = open_descriptions(database);
    g_autoptr(GArray) ids = sonde_track_index_list(database->tracks);
    for (guint i = 0; i < ids->len; i++)
        describe_track(&found, g_array_index(ids, sonde_track_id, i));
    close_descriptions(&found);
    read_metadata(database);
}
