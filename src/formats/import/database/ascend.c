// The database of Ascend's msprof and torch_npu profilers: its tracks, metrics and metadata.
#include "formats/import/database/ascend.h"

#define TID_BITS 32

const sonde_column_rule sonde_ascend_columns[] = {
    {"startNs", SONDE_FIELD_START, SONDE_USE_CONSUMED},
    {"timestampNs", SONDE_FIELD_START, SONDE_USE_CONSUMED},
    {"timestamp", SONDE_FIELD_START, SONDE_USE_CONSUMED},
    {"endNs", SONDE_FIELD_END, SONDE_USE_CONSUMED},
    {"globalTid", ASCEND_THREAD, SONDE_USE_CONSUMED},
    {"globalPid", ASCEND_PROCESS, SONDE_USE_CONSUMED},
    {"deviceId", ASCEND_DEVICE, SONDE_USE_CONSUMED},
    {"streamId", ASCEND_STREAM},
    {"connectionId", ASCEND_CONNECTION},
    {"name", ASCEND_NAME, ASCEND_CONSUMED_STRING},
    {"operatorName", ASCEND_NAME, ASCEND_CONSUMED_STRING},
    {"value", ASCEND_VALUE, SONDE_USE_CONSUMED},
    {"groupName", ASCEND_GROUP, SONDE_USE_STRING, SONDE_ARG_COMMUNICATOR},
    {"addr", .use = SONDE_USE_ADDRESS},
    {"algType", .use = SONDE_USE_STRING},
    {"attrInfo", .use = SONDE_USE_STRING},
    {"component", .use = SONDE_USE_STRING},
    {"hf32Eligible", .use = SONDE_USE_STRING},
    {"inputDataTypes", .use = SONDE_USE_STRING},
    {"inputFormats", .use = SONDE_USE_STRING},
    {"mode", .use = SONDE_USE_STRING},
    {"opState", .use = SONDE_USE_STRING},
    {"opType", .use = SONDE_USE_STRING},
    {"outputDataTypes", .use = SONDE_USE_STRING},
    {"outputFormats", .use = SONDE_USE_STRING},
    {"outputShapes", .use = SONDE_USE_STRING},
    {"type", .use = SONDE_USE_STRING},
    {0},
};

static sonde_track_id child(sonde_ascend_reader *reader, sonde_track_id parent,
                            sonde_track_role role, int64_t number, const char *name)
{
    return sonde_track_index_get(reader->database->tracks, parent, role, number, name);
}

static sonde_track_id process(sonde_ascend_reader *reader, int64_t pid)
{
    return child(reader, reader->database->source->host, SONDE_TRACK_PROCESS, pid, NULL);
}

sonde_track_id sonde_ascend_thread(sonde_ascend_reader *reader, sonde_rows *rows)
{
    uint64_t id = sonde_rows_int(rows, ASCEND_THREAD, 0);
    return child(reader, process(reader, id >> TID_BITS), SONDE_TRACK_THREAD, (uint32_t)id, NULL);
}

sonde_track_id sonde_ascend_device(sonde_ascend_reader *reader, sonde_rows *rows)
{
    return child(reader, process(reader, sonde_rows_int(rows, ASCEND_PROCESS, reader->pid)),
                 SONDE_TRACK_DEVICE, sonde_rows_int(rows, ASCEND_DEVICE, reader->device), NULL);
}

void sonde_ascend_add_links(sonde_ascend_reader *reader, sonde_rows *rows)
{
    int64_t connection = sonde_rows_int(rows, ASCEND_CONNECTION, SONDE_ASCEND_NO_ID);
    if (connection == SONDE_ASCEND_NO_ID || connection < 0)
        return;
    sonde_database_add_arg(reader->database, sonde_arg_int(SONDE_ARG_CORRELATION, connection));
    if (SONDE_ROWS_SEEK(reader->operators, connection))
        sonde_database_add_arg(reader->database, sonde_rows_arg(reader->operators, ASCEND_VALUE,
                                                                SONDE_ARG_OPERATOR_ID));
}

static void read_overlap(sonde_ascend_reader *reader)
{
    static const char *const names[] = {"Computing", "Communication",
                                        "Communication(Not Overlapped)", "Free"};
    static const sonde_column_rule columns[] = {{"type", ASCEND_TYPE}, {0}};
    g_autoptr(sonde_rows) rows = sonde_rows_open(reader->database, columns, sonde_ascend_columns,
                                                 "SELECT * FROM OVERLAP_ANALYSIS");
    for (sonde_event event; sonde_rows_next_event(rows, &event);) {
        uint64_t type = sonde_rows_int(rows, ASCEND_TYPE, -1);
        sonde_track_id group = child(reader, sonde_ascend_device(reader, rows), SONDE_TRACK_GROUP,
                                     SONDE_NO_NUMBER, "Overlap Analysis");
        event.kind = SONDE_KIND_DERIVED;
        event.name = sonde_text_of(type < G_N_ELEMENTS(names) ? names[type] : "Unknown");
        event.track = child(reader, group, SONDE_TRACK_GROUP, SONDE_NO_NUMBER, event.name.data);
        sonde_rows_append(rows, &event);
    }
}

static void read_steps(sonde_ascend_reader *reader)
{
    static const sonde_column_rule columns[] = {{"id", ASCEND_ID, .meaning = SONDE_ARG_STEP}, {0}};
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(reader->database, columns, sonde_ascend_columns, "SELECT * FROM STEP_TIME");
    for (sonde_event event; sonde_rows_next_event(rows, &event);) {
        g_autofree char *name = g_strconcat("Step ", sonde_rows_text(rows, ASCEND_ID).data, NULL);
        event.name = sonde_text_of(name);
        event.kind = reader->has_steps ? SONDE_KIND_DERIVED : SONDE_KIND_RANGE;
        event.action = reader->has_steps ? SONDE_ACTION_NONE : SONDE_ACTION_STEP;
        event.track = child(reader, process(reader, reader->pid), SONDE_TRACK_GROUP,
                            SONDE_NO_NUMBER, "Steps");
        sonde_rows_append(rows, &event);
    }
}

// A series is named by its table, its column and the columns that tell its rows apart.
static const struct {
    const char *table;
    const char *values[4], *labels[3];
} metrics[] = {
    {"AICORE_FREQ", {"freq"}},
    {"NPU_MEM", {"hbm", "ddr"}, {"type"}},
    {"HBM", {"bandwidth"}, {"hbmId", "type"}},
    {"LLC", {"hitRate", "throughput"}, {"llcId", "mode"}},
    {"MEMORY_RECORD", {"totalAllocated", "totalReserved", "totalActive"}, {"component"}},
};

static void read_series(sonde_ascend_reader *reader, const char *table, const char *value,
                        const char *const labels[])
{
    sonde_column_rule columns[4] = {{value, ASCEND_VALUE}};
    for (int i = 0; labels[i]; i++)
        columns[i + 1] = (sonde_column_rule){
            labels[i], ASCEND_NAME + i, g_str_has_suffix(labels[i], "Id") ? 0 : SONDE_USE_STRING};
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(reader->database, columns, sonde_ascend_columns, "SELECT * FROM %s", table);
    g_autoptr(GString) name = g_string_new("");
    for (sonde_event event; sonde_rows_next_event(rows, &event);) {
        sonde_arg number = sonde_rows_arg(rows, ASCEND_VALUE, SONDE_ARG_VALUE);
        if (number.type != SONDE_VALUE_INT && number.type != SONDE_VALUE_REAL)
            continue;
        g_string_assign(name, table);
        for (int i = 0; labels[i]; i++)
            g_string_append_printf(name, " %s", sonde_rows_text(rows, ASCEND_NAME + i).data);
        g_string_append_printf(name, " %s", value);
        event.type = SONDE_COUNTER;
        event.duration_ns = 0;
        event.name = sonde_text_of(name->str);
        event.track = child(reader, sonde_ascend_device(reader, rows), SONDE_TRACK_COUNTER,
                            SONDE_NO_NUMBER, name->str);
        sonde_database_add_arg(reader->database, number);
        sonde_database_append(reader->database, &event);
    }
}

static bool read_metrics(sonde_ascend_reader *reader, const char *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (!g_str_equal(metrics[i].table, table))
            continue;
        for (const char *const *value = metrics[i].values; *value; value++)
            read_series(reader, table, *value, metrics[i].labels);
        return true;
    }
    return false;
}

// Any other table with times goes on a track named after it.
static void read_unknown(sonde_ascend_reader *reader, const char *table)
{
    g_autoptr(sonde_rows) rows = sonde_rows_open(reader->database, NULL, sonde_ascend_columns,
                                                 "SELECT * FROM \"%w\"", table);
    for (sonde_event event; sonde_rows_next_event(rows, &event);) {
        sonde_track_id parent = sonde_rows_has(rows, ASCEND_DEVICE)
                                    ? sonde_ascend_device(reader, rows)
                                    : process(reader, reader->pid);
        event.track = child(reader, parent, SONDE_TRACK_GROUP, SONDE_NO_NUMBER, table);
        event.name = sonde_rows_has(rows, ASCEND_NAME) ? sonde_rows_text(rows, ASCEND_NAME)
                                                       : sonde_text_of(table);
        sonde_rows_append(rows, &event);
    }
}

// Steps come after the operators, which may hold them already.
static const struct {
    const char *table;
    void (*read)(sonde_ascend_reader *reader);
} readers[] = {
    {"TASK", sonde_ascend_read_tasks},          {"COMMUNICATION_OP", sonde_ascend_read_collectives},
    {"CANN_API", sonde_ascend_read_cann_calls}, {"PYTORCH_API", sonde_ascend_read_pytorch},
    {"MSTX_EVENTS", sonde_ascend_read_markers}, {"OSRT_API", sonde_ascend_read_os_calls},
    {"OVERLAP_ANALYSIS", read_overlap},         {"STEP_TIME", read_steps},
};

static void read_other_table(sonde_ascend_reader *reader, const char *table)
{
    sonde_database *database = reader->database;
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        if (g_str_equal(readers[i].table, table))
            return;
    }
    if ((sonde_database_has(database, table, "timestampNs") ||
         sonde_database_has(database, table, "timestamp") ||
         sonde_database_has(database, table, "startNs")) &&
        !read_metrics(reader, table))
        read_unknown(reader, table);
}

// The first row of a table, or NULL.
static sonde_rows *first_row(sonde_database *database, const char *table)
{
    static const sonde_column_rule columns[] = {{"hostName", ASCEND_NAME}, {0}};
    if (!sonde_database_has(database, table, ""))
        return NULL;
    g_autoptr(sonde_rows) rows =
        sonde_rows_open(database, columns, sonde_ascend_columns, "SELECT * FROM %s LIMIT 1", table);
    return sonde_rows_next(rows) ? g_steal_pointer(&rows) : NULL;
}

static void find_defaults(sonde_ascend_reader *reader)
{
    g_autoptr(sonde_rows) task = first_row(reader->database, "TASK");
    g_autoptr(sonde_rows) call = first_row(reader->database, "CANN_API");
    if (call)
        reader->pid = (uint64_t)sonde_rows_int(call, ASCEND_THREAD, 0) >> TID_BITS;
    if (task) {
        reader->pid = sonde_rows_int(task, ASCEND_PROCESS, reader->pid);
        reader->device = sonde_rows_int(task, ASCEND_DEVICE, 0);
    }
}

static void describe_devices(sonde_database *database)
{
    sonde_writer *writer = database->source->writer;
    g_autoptr(sonde_rows) models = NULL;
    g_autoptr(sonde_rows) ranks = NULL;
    if (sonde_database_index(database, "NPU_INFO", "id name"))
        models = sonde_rows_open(database, NULL, sonde_ascend_columns,
                                 "SELECT name FROM NPU_INFO WHERE id = ?");
    if (sonde_database_index(database, "RANK_DEVICE_MAP", "deviceId rankId"))
        ranks = sonde_rows_open(database, NULL, sonde_ascend_columns,
                                "SELECT rankId AS value FROM RANK_DEVICE_MAP WHERE deviceId = ?");
    g_autoptr(GArray) ids = sonde_track_index_list(database->tracks);
    for (guint i = 0; i < ids->len; i++) {
        sonde_track_id id = g_array_index(ids, sonde_track_id, i);
        sonde_track_info info = sonde_writer_track(writer, id);
        if (info.role != SONDE_TRACK_DEVICE)
            continue;
        if (SONDE_ROWS_SEEK(models, info.number))
            sonde_track_set_name(writer, id, sonde_rows_text(models, ASCEND_NAME).data);
        if (SONDE_ROWS_SEEK(ranks, info.number))
            sonde_track_set_rank(writer, info.parent,
                                 sonde_rows_int(ranks, ASCEND_VALUE, SONDE_NO_RANK));
    }
}

void sonde_read_ascend_db(sonde_database *database)
{
    sonde_source *source = database->source;
    sonde_database_use_strings(database, "STRING_IDS");
    g_autoptr(sonde_rows) operators = sonde_ascend_open_operators(database);
    sonde_ascend_reader reader = {.database = database, .operators = operators};
    find_defaults(&reader);
    for (size_t i = 0; i < G_N_ELEMENTS(readers) && !database->error; i++) {
        if (sonde_database_has_spans(database, readers[i].table, "startNs endNs"))
            readers[i].read(&reader);
    }
    for (guint i = 0; i < database->tables->len; i++)
        read_other_table(&reader, database->tables->pdata[i]);
    describe_devices(database);
    g_autoptr(sonde_rows) host = first_row(database, "HOST_INFO");
    if (host)
        sonde_track_set_name(source->writer, source->host, sonde_rows_text(host, ASCEND_NAME).data);
    json_object_set_new(source->metadata, "META_DATA", sonde_rows_settings(database, "META_DATA"));
    source->has_unix_offset = true;
}
