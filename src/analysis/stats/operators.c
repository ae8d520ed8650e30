// Host and device time per framework operator, counted as PyTorch's key_averages() counts.
#include "analysis/stats/origins.h"
#include "analysis/stats/sheet.h"
#include "analysis/stats/statistics.h"
#include "core/base/intervals.h"

#define OPERATORS SONDE_BIT(SONDE_KIND_OPERATOR)

enum {
    KEY_NAME,
    KEY_SHAPES,
};

// In the order of the columns.
enum {
    SELF_GPU_NS,
    TOTAL_GPU_NS,
    GPU_OPS,
    INSTANCES,
    SELF_CPU_NS,
    TOTAL_CPU_NS,
    SUM_WORDS
};

typedef struct {
    uint32_t group;
    int64_t sums[SUM_WORDS];
} call_cost;

typedef struct {
    sonde_frame frame;
    call_cost cost;
    int64_t children;
    // A first child of the same name, held back: if it stays the only one, the two are one call.
    bool holds_twin;
    call_cost twin;
} operator_frame;

static void book(sonde_sheet *sheet, const call_cost *cost)
{
    int64_t *sums = sonde_tally_sums(sheet->tally, cost->group);
    for (size_t i = 0; i < SUM_WORDS; i++)
        sonde_accumulate(&sums[i], cost->sums[i]);
}

static void open_span(void *frame, void *parent, const sonde_event *event, void *context)
{
    sonde_sheet *sheet = context;
    if (parent)
        ((operator_frame *)parent)->children++;
    if (event->kind != SONDE_KIND_OPERATOR)
        return;
    int64_t key[] = {event->name_id, 0};
    if (sheet->label_words > KEY_SHAPES)
        key[KEY_SHAPES] = sonde_label(sheet->labels, sonde_event_text(event, SONDE_ARG_SHAPES));
    ((operator_frame *)frame)->cost.group = sonde_tally_group(sheet->tally, key);
}

static void charge_operator(const sonde_nest *nest, sonde_range origin, sonde_range work,
                            void *context)
{
    operator_frame *op = sonde_nest_around(nest, NULL, OPERATORS, origin);
    if (!op)
        return;
    sonde_accumulate(&op->cost.sums[SELF_GPU_NS], sonde_range_length(work));
    sonde_accumulate(&op->cost.sums[TOTAL_GPU_NS], sonde_range_length(work));
    op->cost.sums[GPU_OPS]++;
}

static void add_host_time(operator_frame *op, sonde_range filter)
{
    const sonde_span_ref *span = &op->frame.span;
    if (span->start_ns >= filter.end_ns ||
        (span->end_ns <= filter.start_ns && span->start_ns < filter.start_ns))
        return;
    op->cost.sums[INSTANCES] = 1;
    op->cost.sums[SELF_CPU_NS] = op->frame.self_ns;
    op->cost.sums[TOTAL_CPU_NS] = sonde_span_ref_ns(span);
}

static void close_span(void *frame, void *parent_frame, void *context)
{
    sonde_sheet *sheet = context;
    operator_frame *op = frame, *parent = parent_frame;
    if (parent)
        sonde_accumulate(&parent->cost.sums[TOTAL_GPU_NS], op->cost.sums[TOTAL_GPU_NS]);
    if (op->frame.span.kind != SONDE_KIND_OPERATOR)
        return;
    add_host_time(op, sheet->request->filter.range);
    if (op->holds_twin && op->children == 1) {
        static const size_t own[] = {SELF_GPU_NS, GPU_OPS, SELF_CPU_NS};
        for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
            sonde_accumulate(&op->cost.sums[own[i]], op->twin.sums[own[i]]);
    } else if (op->holds_twin) {
        book(sheet, &op->twin);
    }
    if (parent && parent->children == 1 && parent->frame.span.kind == SONDE_KIND_OPERATOR &&
        parent->frame.span.name_id == op->frame.span.name_id) {
        parent->holds_twin = true;
        parent->twin = op->cost;
    } else {
        book(sheet, &op->cost);
    }
}

static const sonde_span_ref *operator_of(const sonde_link *link)
{
    return &link->op;
}

// A row for the rest, so that the table accounts for all device time.
static bool add_other_work(sonde_sheet *sheet, GError **error)
{
    g_autoptr(sonde_links) links = sonde_links_of(sheet->request, error);
    if (!links || !sonde_links_rewind(links, SONDE_DEVICE_WORK, error))
        return false;
    call_cost rest = {0};
    for (const sonde_link *link; (link = sonde_links_next(links));) {
        if (link->op.track)
            continue;
        sonde_accumulate(&rest.sums[SELF_GPU_NS], sonde_span_ref_ns(&link->work));
        rest.sums[GPU_OPS]++;
    }
    rest.sums[TOTAL_GPU_NS] = rest.sums[SELF_GPU_NS];
    int64_t key[] = {sonde_label(sheet->labels, sonde_text_of("[no operator]")),
                     sonde_label(sheet->labels, sonde_text_of(""))};
    rest.group = sonde_tally_group(sheet->tally, key);
    book(sheet, &rest);
    return true;
}

static int64_t weigh(const sonde_sheet *sheet, uint32_t group, size_t sum)
{
    const int64_t *sums = sonde_tally_sums(sheet->tally, group);
    return sums[INSTANCES] || sums[GPU_OPS] || sums[TOTAL_GPU_NS] ? sums[sum] : -1;
}

static int64_t self_gpu_time(const sonde_sheet *sheet, uint32_t group)
{
    return weigh(sheet, group, SELF_GPU_NS);
}

static int64_t self_cpu_time(const sonde_sheet *sheet, uint32_t group)
{
    return weigh(sheet, group, SELF_CPU_NS);
}

static void fill_sums(const sonde_sheet *sheet, uint32_t group, size_t weight, sonde_cell *cells)
{
    const int64_t *sums = sonde_tally_sums(sheet->tally, group);
    *cells++ = sonde_sheet_share(sheet, sums[weight]);
    for (size_t i = 0; i < SUM_WORDS; i++)
        *cells++ = SONDE_INT(sums[i]);
    for (size_t word = 0; word < sheet->label_words; word++)
        *cells++ = sonde_sheet_label(sheet, group, word);
}

static void fill_by_gpu(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    fill_sums(sheet, group, SELF_GPU_NS, cells);
}

static void fill_by_cpu(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    fill_sums(sheet, group, SELF_CPU_NS, cells);
}

static bool has_device_time(const sonde_sheet *sheet)
{
    for (uint32_t group = 0; group < sonde_tally_group_count(sheet->tally); group++) {
        if (self_gpu_time(sheet, group) > 0)
            return true;
    }
    return false;
}

static bool show_operators(sonde_sheet *sheet, sonde_sink *sink, GError **error)
{
    bool by_gpu = has_device_time(sheet);
    const sonde_column columns[] = {
        SONDE_AMOUNT_COLUMN("Time (%)", 0),
        SONDE_AMOUNT_COLUMN("Self GPU (ns)", by_gpu ? 0 : SONDE_RARELY_READ),
        SONDE_AMOUNT_COLUMN("Total GPU (ns)", by_gpu ? SONDE_USEFUL : SONDE_RARELY_READ),
        SONDE_AMOUNT_COLUMN("GPU Ops", SONDE_RARELY_READ),
        SONDE_AMOUNT_COLUMN("Instances", 0),
        SONDE_AMOUNT_COLUMN("Self CPU (ns)", 0),
        SONDE_AMOUNT_COLUMN("Total CPU (ns)", SONDE_MINOR),
        SONDE_NAME_COLUMN("Name"),
        SONDE_NAME_COLUMN("Input Shapes"),
    };
    sonde_sheet_form form = {
        .columns = columns,
        .column_count = G_N_ELEMENTS(columns) - (sheet->label_words <= KEY_SHAPES),
        .fill = by_gpu ? fill_by_gpu : fill_by_cpu,
        .weight = by_gpu ? self_gpu_time : self_cpu_time,
        .second_weight = self_cpu_time,
        .subject = "framework operators",
    };
    return sonde_sheet_show(sheet, &form, sink, error);
}

static bool run_op_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    if (!(sonde_report_kinds(request->report) & OPERATORS))
        return sonde_skip_for_lack(request, sink, "framework operators");
    bool by_shape = sonde_request_has(request, "shapes");
    g_auto(sonde_sheet) sheet =
        sonde_sheet_new(request, (sonde_sheet_shape){.labels = 1 + by_shape, .sums = SUM_WORDS});
    sonde_origin_walk walk = {
        // The others are walked since their time is not an operator's own.
        .selection = {.kinds = OPERATORS | SONDE_BIT(SONDE_KIND_RANGE) | SONDE_BIT(SONDE_KIND_API) |
                               SONDE_BIT(SONDE_KIND_COLLECTIVE),
                      .without_flags = SONDE_FLAG_ASYNC | SONDE_FLAG_DUPLICATE,
                      .args = by_shape ? SONDE_ARGS_CANONICAL : SONDE_ARGS_NONE},
        .visitor = {sizeof(operator_frame), open_span, close_span, &sheet},
        .origin_of = operator_of,
        .charge = charge_operator,
    };
    return sonde_walk_origins(request, &walk, error) && add_other_work(&sheet, error) &&
           show_operators(&sheet, sink, error);
}

const sonde_analysis sonde_op_sum = {
    .name = "op_sum",
    .title = "Operator Summary",
    .help = "Device and host time of each framework operator.\n"
            "Self GPU is the work that the operator launched itself, and Total GPU adds that of "
            "the operators inside it. Self CPU leaves out the operators, ranges and API calls "
            "inside. Rows and Time (%) go by Self GPU, or by Self CPU if no device did anything.",
    .parameters = SONDE_PARAMETERS({"shapes", "Give each operator a row per input shape"}),
    .run = run_op_sum,
};
