// The event tables of Nsight Systems.
#include "formats/export/sqlite/tables.h"
#include "formats/nsys_schema.h"

#define NO_VALUE INT64_MIN // Written as NULL.
#define MAX_COLUMNS 32

typedef enum {
    KERNELS,
    COPIES,
    MEMSETS,
    SYNCS,
    GRAPHS,
    CALLS,
    OS_CALLS,
    MARKERS,
    OVERHEADS,
    TABLE_COUNT,
    NO_TABLE = TABLE_COUNT
} table_number;

struct sonde_nsys_tables {
    sonde_store *store;
    sonde_report *report;
    int64_t *global_ids;
    sonde_inserter *inserters[TABLE_COUNT];
    sonde_key column_keys[TABLE_COUNT][MAX_COLUMNS];
    GHashTable *domains; // "globalPid name" to id.
};

typedef struct column column;

// One cell being worked out.
typedef struct {
    sonde_nsys_tables *tables;
    const sonde_event *event;
    const sonde_track *track;
    const column *column;
    sonde_key key; // Of the column's name.
} cell;

struct column {
    const char *name;
    int64_t (*value)(const cell *at);
    sonde_meaning meaning;
    int64_t absent;
};

static int64_t start(const cell *at)
{
    return at->event->start_ns;
}

static int64_t end(const cell *at)
{
    return at->event->type == SONDE_SPAN ? sonde_event_end(at->event) : NO_VALUE;
}

static int64_t fixed(const cell *at)
{
    return at->column->absent;
}

static int64_t canonical(const cell *at)
{
    return sonde_event_int(at->event, at->column->meaning, at->column->absent);
}

// What has no neutral form is there only if the source had a column of this name too.
static int64_t original(const cell *at)
{
    for (uint32_t i = 0; i < at->event->arg_count; i++) {
        const sonde_arg *arg = &at->event->args[i];
        if (sonde_key_with_meaning(arg->key, SONDE_ARG_NONE) == at->key &&
            sonde_value_is_integer(arg->type))
            return arg->integer;
    }
    return at->column->absent;
}

static int64_t number_of(const cell *at, sonde_track_id id)
{
    int64_t number = sonde_report_track(at->tables->report, id)->info.number;
    return id && number != SONDE_NO_NUMBER ? number : at->column->absent;
}

static int64_t device(const cell *at)
{
    return number_of(at, at->track->device);
}

static int64_t context(const cell *at)
{
    return number_of(at, at->track->context);
}

static int64_t stream(const cell *at)
{
    return number_of(at, at->track->stream);
}

static int64_t global_tid(const cell *at)
{
    return at->tables->global_ids[at->event->track];
}

static int64_t global_pid(const cell *at)
{
    return sonde_nsys_global_pid(global_tid(at));
}

static int64_t name(const cell *at)
{
    return sonde_store_string(at->tables->store, at->event->name.data);
}

static int64_t other_name(const cell *at)
{
    sonde_text text = sonde_event_text(at->event, at->column->meaning);
    return text.length ? sonde_store_string(at->tables->store, text.data) : name(at);
}

static int64_t call_class(const cell *at)
{
    int64_t known = original(at);
    if (known != NO_VALUE)
        return known;
    return at->event->flags & SONDE_FLAG_DRIVER ? SONDE_NSYS_DRIVER_CALL : SONDE_NSYS_RUNTIME_CALL;
}

static int64_t sync_type(const cell *at)
{
    // Kineto's names differ from the labels only in case and in a last word.
    static const char *const openings[SONDE_NSYS_SYNC_COUNT] = {
        "Unknown", "Event sync", "Stream wait", "Stream sync", "Context sync"};
    for (int type = 0; type < SONDE_NSYS_SYNC_COUNT; type++) {
        if (g_ascii_strncasecmp(at->event->name.data, openings[type], strlen(openings[type])) == 0)
            return type;
    }
    return SONDE_NSYS_SYNC_UNKNOWN;
}

static int64_t marker_type(const cell *at)
{
    if (at->event->type != SONDE_SPAN)
        return SONDE_NSYS_MARK;
    return at->event->flags & SONDE_FLAG_ASYNC ? SONDE_NSYS_START_END : SONDE_NSYS_PUSH_POP;
}

static char *domain_key(const cell *at)
{
    sonde_text domain = sonde_event_text(at->event, SONDE_ARG_DOMAIN);
    return domain.length ? g_strdup_printf("%" G_GINT64_FORMAT " %s", global_pid(at), domain.data)
                         : NULL;
}

static int64_t domain_id(const cell *at)
{
    g_autofree char *key = domain_key(at);
    return key ? GPOINTER_TO_UINT(g_hash_table_lookup(at->tables->domains, key)) : 0;
}

#define OPTIONAL(name)                     \
    {                                      \
        name, original, .absent = NO_VALUE \
    }
#define CORRELATION                                                 \
    {                                                               \
        "correlationId", canonical, SONDE_ARG_CORRELATION, NO_VALUE \
    }
#define ON_DEVICE                                                                                  \
    {"start", start}, {"end", end}, {"deviceId", device}, {"contextId", context, .absent = 1},     \
        OPTIONAL("greenContextId"), {"streamId", stream, .absent = SONDE_NSYS_NO_ID}, CORRELATION, \
    {                                                                                              \
        "globalPid", global_pid                                                                    \
    }

// A column without a function holds the event's name as text.
static const struct {
    const char *name;
    column columns[MAX_COLUMNS];
} schema[TABLE_COUNT] = {
    [KERNELS] = {"CUPTI_ACTIVITY_KIND_KERNEL",
                 {ON_DEVICE,
                  {"demangledName", name},
                  {"shortName", other_name, SONDE_ARG_SHORT_NAME},
                  {"mangledName", other_name, SONDE_ARG_MANGLED_NAME},
                  OPTIONAL("launchType"),
                  OPTIONAL("cacheConfig"),
                  {"registersPerThread", canonical, SONDE_ARG_REGISTERS},
                  {"gridX", canonical, SONDE_ARG_GRID_X},
                  {"gridY", canonical, SONDE_ARG_GRID_Y, 1},
                  {"gridZ", canonical, SONDE_ARG_GRID_Z, 1},
                  {"blockX", canonical, SONDE_ARG_BLOCK_X},
                  {"blockY", canonical, SONDE_ARG_BLOCK_Y, 1},
                  {"blockZ", canonical, SONDE_ARG_BLOCK_Z, 1},
                  {"staticSharedMemory", canonical, SONDE_ARG_STATIC_SHARED},
                  {"dynamicSharedMemory", canonical, SONDE_ARG_DYNAMIC_SHARED},
                  {"localMemoryPerThread", original},
                  {"localMemoryTotal", original},
                  {"gridId", original},
                  OPTIONAL("sharedMemoryExecuted"),
                  OPTIONAL("graphNodeId"),
                  OPTIONAL("sharedMemoryLimitConfig"),
                  OPTIONAL("graphId")}},
    [COPIES] = {"CUPTI_ACTIVITY_KIND_MEMCPY",
                {ON_DEVICE,
                 {"bytes", canonical, SONDE_ARG_BYTES, NO_VALUE},
                 {"copyKind", canonical, SONDE_ARG_DIRECTION, SONDE_COPY_UNKNOWN},
                 OPTIONAL("deprecatedSrcId"),
                 {"srcKind", canonical, SONDE_ARG_SOURCE_MEMORY, SONDE_MEMORY_UNKNOWN},
                 {"dstKind", canonical, SONDE_ARG_TARGET_MEMORY, SONDE_MEMORY_UNKNOWN},
                 OPTIONAL("srcDeviceId"),
                 OPTIONAL("srcContextId"),
                 OPTIONAL("dstDeviceId"),
                 OPTIONAL("dstContextId"),
                 OPTIONAL("migrationCause"),
                 OPTIONAL("graphNodeId"),
                 OPTIONAL("virtualAddress")}},
    [MEMSETS] = {"CUPTI_ACTIVITY_KIND_MEMSET",
                 {ON_DEVICE,
                  {"value", original},
                  {"bytes", canonical, SONDE_ARG_BYTES, NO_VALUE},
                  OPTIONAL("graphNodeId"),
                  {"memKind", canonical, SONDE_ARG_TARGET_MEMORY, SONDE_MEMORY_UNKNOWN}}},
    [SYNCS] = {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
               {ON_DEVICE,
                {"syncType", sync_type},
                {"eventId", canonical, SONDE_ARG_OBJECT, SONDE_NSYS_NO_ID}}},
    [GRAPHS] = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
                {ON_DEVICE, {"graphId", original}, {"graphExecId", original}}},
    [CALLS] = {"CUPTI_ACTIVITY_KIND_RUNTIME",
               {{"start", start},
                {"end", end},
                {"eventClass", call_class, .absent = NO_VALUE},
                {"globalTid", global_tid},
                CORRELATION,
                {"nameId", name},
                {"returnValue", canonical, SONDE_ARG_RESULT},
                OPTIONAL("callchainId")}},
    [OS_CALLS] = {"OSRT_API",
                  {{"start", start},
                   {"end", end},
                   {"eventClass", fixed, .absent = SONDE_NSYS_OS_CALL},
                   {"globalTid", global_tid},
                   {"nameId", name},
                   {"returnValue", canonical, SONDE_ARG_RESULT},
                   {"nestingLevel", original},
                   {"callchainId", fixed}}},
    [MARKERS] = {"NVTX_EVENTS",
                 {{"start", start},
                  {"end", end},
                  {"eventType", marker_type},
                  OPTIONAL("rangeId"),
                  OPTIONAL("category"),
                  OPTIONAL("color"),
                  {"text"},
                  {"globalTid", global_tid},
                  OPTIONAL("endGlobalTid"),
                  OPTIONAL("textId"),
                  {"domainId", domain_id},
                  OPTIONAL("uint64Value"),
                  OPTIONAL("int64Value"),
                  OPTIONAL("doubleValue"),
                  OPTIONAL("uint32Value"),
                  OPTIONAL("int32Value"),
                  OPTIONAL("floatValue"),
                  OPTIONAL("jsonTextId"),
                  OPTIONAL("jsonText"),
                  OPTIONAL("binaryData")}},
    [OVERHEADS] = {"PROFILER_OVERHEAD",
                   {{"start", start},
                    {"end", end},
                    {"globalTid", global_tid},
                    {"nameId", name},
                    {"overheadType", original}}},
};

sonde_nsys_tables *sonde_nsys_tables_new(sonde_store *store, sonde_report *report)
{
    sonde_nsys_tables *tables = g_new0(sonde_nsys_tables, 1);
    tables->store = store;
    tables->report = report;
    tables->global_ids = sonde_nsys_write_targets(store, report);
    tables->domains = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (table_number table = 0; table < TABLE_COUNT; table++) {
        g_autoptr(GString) definition = g_string_new("");
        const column *columns = schema[table].columns;
        for (int i = 0; columns[i].name; i++) {
            g_string_append_printf(definition, "%s\"%s\" %s", i ? ", " : "", columns[i].name,
                                   columns[i].value ? "INTEGER" : "TEXT");
            tables->column_keys[table][i] =
                sonde_key_intern(sonde_text_of(columns[i].name), SONDE_ARG_NONE);
        }
        tables->inserters[table] =
            sonde_store_add_table(store, schema[table].name, definition->str);
    }
    return tables;
}

void sonde_nsys_tables_free(sonde_nsys_tables *tables)
{
    if (!tables)
        return;
    g_hash_table_unref(tables->domains);
    g_free(tables->global_ids);
    g_free(tables);
}

static table_number table_on_device(const sonde_event *event)
{
    switch (event->kind) {
    case SONDE_KIND_KERNEL:
        return KERNELS;
    case SONDE_KIND_COPY:
        return COPIES;
    case SONDE_KIND_MEMSET:
        return MEMSETS;
    case SONDE_KIND_SYNC:
        return SYNCS;
    case SONDE_KIND_GRAPH:
        return GRAPHS;
    default:
        return NO_TABLE;
    }
}

static table_number table_on_host(const sonde_event *event)
{
    switch (event->kind) {
    case SONDE_KIND_API:
        return CALLS;
    case SONDE_KIND_OS:
        return OS_CALLS;
    case SONDE_KIND_RANGE:
        return MARKERS;
    case SONDE_KIND_OVERHEAD:
        return OVERHEADS;
    default:
        return NO_TABLE;
    }
}

// `type` takes the place of a marker's own, unless it is NO_VALUE.
static void insert_row(cell at, table_number table, int64_t type)
{
    sonde_inserter *inserter = at.tables->inserters[table];
    for (int i = 0; schema[table].columns[i].name; i++) {
        at.column = &schema[table].columns[i];
        at.key = at.tables->column_keys[table][i];
        int64_t value = at.column->value ? at.column->value(&at) : NO_VALUE;
        if (!at.column->value)
            sonde_insert_text(inserter, at.event->name.data);
        else if (at.column->value == marker_type && type != NO_VALUE)
            sonde_insert_int(inserter, type);
        else if (value == NO_VALUE)
            sonde_insert_null(inserter);
        else
            sonde_insert_int(inserter, value);
    }
}

// A domain is named by a row of its own, before its first use in a process.
static void define_domain(cell at)
{
    g_autofree char *key = domain_key(&at);
    GHashTable *domains = at.tables->domains;
    if (!key || g_hash_table_contains(domains, key))
        return;
    guint id = g_hash_table_size(domains) + 1;
    g_hash_table_insert(domains, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    const sonde_arg *domain = sonde_event_arg(at.event, SONDE_ARG_DOMAIN);
    at.event = &(sonde_event){.start_ns = at.event->start_ns,
                              .name = domain->text,
                              .args = domain,
                              .arg_count = 1,
                              .track = at.event->track,
                              .type = SONDE_INSTANT};
    insert_row(at, MARKERS, SONDE_NSYS_DOMAIN_CREATE);
}

void sonde_nsys_tables_add(sonde_nsys_tables *tables, const sonde_event *event)
{
    cell at = {tables, event, sonde_report_track(tables->report, event->track)};
    table_number table = at.track->device ? table_on_device(event) : table_on_host(event);
    bool is_mark = table == MARKERS && event->type == SONDE_INSTANT;
    // Scripts know no duplicates of device work, and would count it twice.
    bool repeats_work = at.track->device && (event->flags & SONDE_FLAG_DUPLICATE);
    if (table == NO_TABLE || (event->type != SONDE_SPAN && !is_mark) || repeats_work)
        return;
    if (table == MARKERS)
        define_domain(at);
    insert_row(at, table, NO_VALUE);
}
