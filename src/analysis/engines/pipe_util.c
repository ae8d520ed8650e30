// How busy each pipe of an Ascend core is, per operator type, and which pipe bounds it.
#include "analysis/engines/engines.h"
#include "analysis/rules/listing.h"
#include "analysis/stats/tally.h"

// Below this share no pipe explains the time: the cores mostly start up or wait on each other.
#define BOUND_SHARE 0.3

typedef enum {
    PIPE_CUBE,
    PIPE_VECTOR,
    PIPE_SCALAR,
    PIPE_MTE1,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_FIXPIPE,
    PIPE_COUNT
} pipe_id;

// A mixed kernel has some pipes on both its cube and its vector cores; the busier one counts.
static const struct {
    const char *name;
    sonde_meaning on_cube, on_vector;
} pipes[PIPE_COUNT] = {
    [PIPE_CUBE] = {"cube", SONDE_ARG_CUBE_MAC, SONDE_ARG_CUBE_MAC},
    [PIPE_VECTOR] = {"vector", SONDE_ARG_VECTOR_VEC, SONDE_ARG_VECTOR_VEC},
    [PIPE_SCALAR] = {"scalar", SONDE_ARG_CUBE_SCALAR, SONDE_ARG_VECTOR_SCALAR},
    [PIPE_MTE1] = {"mte1", SONDE_ARG_CUBE_MTE1, SONDE_ARG_CUBE_MTE1},
    [PIPE_MTE2] = {"mte2", SONDE_ARG_CUBE_MTE2, SONDE_ARG_VECTOR_MTE2},
    [PIPE_MTE3] = {"mte3", SONDE_ARG_CUBE_MTE3, SONDE_ARG_VECTOR_MTE3},
    [PIPE_FIXPIPE] = {"fixpipe", SONDE_ARG_CUBE_FIXPIPE, SONDE_ARG_CUBE_FIXPIPE},
};

static const sonde_column columns[] = {
    {"Total Time (ns)", SONDE_COLUMN_AMOUNT},      {"Instances", SONDE_COLUMN_AMOUNT},
    {"Cube (%)", SONDE_COLUMN_AMOUNT, 1},          {"Vector (%)", SONDE_COLUMN_AMOUNT, 1},
    {"Scalar (%)", SONDE_COLUMN_AMOUNT, 1},        {"MTE1 (%)", SONDE_COLUMN_AMOUNT, 1},
    {"MTE2 (%)", SONDE_COLUMN_AMOUNT, 1},          {"MTE3 (%)", SONDE_COLUMN_AMOUNT, 1},
    {"FixPipe (%)", SONDE_COLUMN_AMOUNT, 1},       {"Bound By", SONDE_COLUMN_TEXT},
    {"Core Type", SONDE_COLUMN_TEXT, .detail = 1}, {"Name", SONDE_COLUMN_NAME},
};

typedef struct {
    sonde_listed order;
    int64_t instances;
    double busy_ns[PIPE_COUNT];
    const char *name, *core_type; // Interned, so the pointers identify them.
} operator_use;

static guint hash_use(gconstpointer use)
{
    return g_direct_hash(((const operator_use *)use)->name);
}

static gboolean is_same_use(gconstpointer first, gconstpointer second)
{
    const operator_use *a = first, *b = second;
    return a->name == b->name && a->core_type == b->core_type;
}

// False for a kernel without counters, such as one on the AI CPU.
static bool read_shares(const sonde_event *kernel, double shares[PIPE_COUNT])
{
    bool any = false;
    for (size_t pipe = 0; pipe < PIPE_COUNT; pipe++) {
        double on_cube = sonde_event_real(kernel, pipes[pipe].on_cube, 0);
        double on_vector = sonde_event_real(kernel, pipes[pipe].on_vector, 0);
        shares[pipe] = MAX(on_cube, on_vector);
        any |= shares[pipe] > 0;
    }
    return any;
}

static void add_kernel(GHashTable *uses, GStringChunk *names, const sonde_event *kernel,
                       bool by_kernel)
{
    double shares[PIPE_COUNT];
    if (!read_shares(kernel, shares))
        return;
    sonde_text type = sonde_event_text(kernel, SONDE_ARG_SHORT_NAME);
    sonde_text name = by_kernel || type.length == 0 ? kernel->name : type;
    operator_use key = {
        .order.start_ns = kernel->start_ns,
        .name = g_string_chunk_insert_const(names, name.data),
        .core_type =
            g_string_chunk_insert_const(names, sonde_event_text(kernel, SONDE_ARG_CORE_TYPE).data),
    };
    operator_use *use = g_hash_table_lookup(uses, &key);
    if (!use)
        g_hash_table_add(uses, use = g_memdup2(&key, sizeof key));
    int64_t total_ns = -use->order.negated_weight;
    sonde_accumulate(&total_ns, kernel->duration_ns);
    use->order.negated_weight = -total_ns;
    use->order.start_ns = MIN(use->order.start_ns, kernel->start_ns);
    use->instances++;
    for (size_t pipe = 0; pipe < PIPE_COUNT; pipe++)
        use->busy_ns[pipe] += shares[pipe] * kernel->duration_ns;
}

static void write_use(const sonde_listing *listing, const sonde_listed *record, int64_t number,
                      sonde_sink *sink)
{
    const operator_use *use = (const operator_use *)record;
    int64_t total_ns = -record->negated_weight;
    sonde_cell cells[G_N_ELEMENTS(columns)], *cell = cells;
    *cell++ = SONDE_INT(total_ns);
    *cell++ = SONDE_INT(use->instances);
    size_t busiest = 0;
    for (size_t pipe = 0; pipe < PIPE_COUNT; pipe++) {
        *cell++ = SONDE_REAL(100 * use->busy_ns[pipe] / MAX(total_ns, 1));
        if (use->busy_ns[pipe] > use->busy_ns[busiest])
            busiest = pipe;
    }
    bool is_bound = use->busy_ns[busiest] > BOUND_SHARE * total_ns;
    *cell++ = SONDE_TEXT(is_bound ? pipes[busiest].name : "latency");
    *cell++ = SONDE_TEXT(use->core_type);
    *cell = SONDE_TEXT(use->name);
    sink->row(sink, cells);
}

static bool run(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_listing) listing = {0};
    if (!sonde_listing_init(&listing, request, sizeof(operator_use), error))
        return false;
    g_autoptr(GStringChunk) names = g_string_chunk_new(BUFSIZ);
    g_autoptr(GHashTable) uses = g_hash_table_new_full(hash_use, is_same_use, g_free, NULL);
    g_autoptr(sonde_cursor) cursor =
        sonde_filter_cursor(&listing.filter, request->report,
                            (sonde_selection){.types = SONDE_BIT(SONDE_SPAN),
                                              .kinds = SONDE_BIT(SONDE_KIND_KERNEL),
                                              .without_flags = SONDE_FLAG_DUPLICATE,
                                              .args = SONDE_ARGS_CANONICAL});
    bool by_kernel = sonde_request_has(request, "kernels");
    for (const sonde_event *kernel; (kernel = sonde_cursor_next(cursor));) {
        if (kernel->start_ns >= listing.scope.start_ns)
            add_kernel(uses, names, kernel, by_kernel);
    }
    if (g_hash_table_size(uses) == 0)
        return sonde_skip_request(request, sink,
                                  "no kernel has pipe ratios; record with msprof "
                                  "--aic-metrics=PipeUtilization, and open op_summary.csv, "
                                  "kernel_details.csv or the database");
    GHashTableIter each;
    g_hash_table_iter_init(&each, uses);
    for (gpointer use; g_hash_table_iter_next(&each, &use, NULL);)
        sonde_listing_add(&listing, use);
    return sonde_listing_show(&listing, SONDE_COLUMNS(columns), write_use, sink, error);
}

const sonde_analysis sonde_pipe_util_rule = {
    .name = "pipe_util",
    .title = "Pipe Utilisation",
    .help = "How busy each pipe of an Ascend core is, and which one bounds each operator\n"
            "A share is the pipe's cycles over the core's, averaged by kernel duration. Pipes "
            "overlap, so a row can add up to more than 100 %. MTE1 feeds the cube from L1, MTE2 "
            "loads from memory and MTE3 stores to it. The busiest pipe is the bound; it is "
            "'latency' if none passes 30 %.",
    .parameters =
        (const sonde_parameter[]){
            {"kernels", "One row per kernel name, not per operator type"},
            SONDE_LISTING_PARAMETERS,
            {0},
        },
    .run = run,
};
