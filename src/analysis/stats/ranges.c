// The program's own markers, and the device work that was launched inside them.
#include "analysis/stats/origins.h"
#include "analysis/stats/sheet.h"
#include "analysis/stats/statistics.h"
#include "core/base/intervals.h"

#define RANGES SONDE_BIT(SONDE_KIND_RANGE)

enum {
    KEY_RANGE,
    KEY_STYLE,
    KEY_WORDS
};

static const sonde_parameter parameters[] = {
    {"base", "Name ranges without the ids that PyTorch appends, as in \"aten::mm, op_id = 7\""},
    {0},
};

static uint32_t group_of_range(sonde_sheet *sheet, const sonde_event *range)
{
    const char *style = range->flags & SONDE_FLAG_ASYNC ? "StartEnd" : "PushPop";
    int64_t key[KEY_WORDS] = {sonde_label_of_range(sheet->labels, range),
                              sonde_label(sheet->labels, sonde_text_of(style))};
    return sonde_tally_group(sheet->tally, key);
}

static bool run_nvtx_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_TOTAL_COLUMNS("Instances"),
        SONDE_SPREAD_COLUMNS(""),
        SONDE_TEXT_COLUMN("Style", SONDE_MINOR),
        SONDE_NAME_COLUMN("Range"),
    };
    g_auto(sonde_sheet) sheet =
        sonde_sheet_new(request, (sonde_sheet_shape){.labels = KEY_WORDS, .series = 1});
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_of(request, SONDE_ON_HOSTS, RANGES, SONDE_ARGS_CANONICAL);
    for (const sonde_event *range; (range = sonde_cursor_next(cursor));)
        sonde_tally_add(sheet.tally, group_of_range(&sheet, range), 0, range->duration_ns);
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = sonde_fill_named_times,
                             .subject = "marker ranges"};
    return sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_nvtx_sum = {
    .name = "nvtx_sum",
    .aliases = SONDE_ALIASES("mttx_sum"),
    .title = "NVTX Range Summary",
    .help = "Host time in each marker range: NVTX, Sonde's markers, PyTorch's annotations.\n"
            "A range is shown as domain:name, and includes the ranges inside it.",
    .parameters = parameters,
    .run = run_nvtx_sum,
};

enum {
    SUM_RANGE_NS,
    SUM_OPERATIONS,
    SUM_LEVELS,
    SUM_CHILDREN,
    SUM_WORDS
};

typedef struct {
    sonde_frame frame;
    uint32_t group;
    int64_t pushed_below; // The push/pop ranges that are open around it.
    int64_t children, operations;
    sonde_range projection;
} range_frame;

static bool is_pushed(const range_frame *range)
{
    return !(range->frame.span.flags & SONDE_FLAG_ASYNC);
}

static void open_range(void *frame, void *parent_frame, const sonde_event *event, void *sheet)
{
    range_frame *range = frame, *parent = parent_frame;
    range->group = group_of_range(sheet, event);
    range->projection = SONDE_NO_TIME;
    if (!parent)
        return;
    range->pushed_below = parent->pushed_below + is_pushed(parent);
    parent->children += is_pushed(range);
}

static void charge_ranges(const sonde_nest *nest, sonde_range origin, sonde_range work, void *sheet)
{
    for (range_frame *range = NULL; (range = sonde_nest_around(nest, range, RANGES, origin));) {
        range->operations++;
        range->projection = sonde_range_hull(range->projection, work);
    }
}

static void book_range(void *frame, void *parent_frame, void *context)
{
    const range_frame *range = frame;
    range_frame *parent = parent_frame;
    // A start/end range is no level, so what was pushed inside it belongs to the range around.
    if (parent && !is_pushed(range))
        parent->children += range->children;
    if (!range->operations)
        return;
    sonde_tally *tally = ((sonde_sheet *)context)->tally;
    sonde_tally_add(tally, range->group, 0, sonde_range_length(range->projection));
    int64_t *sums = sonde_tally_sums(tally, range->group);
    sonde_accumulate(&sums[SUM_RANGE_NS], sonde_span_ref_ns(&range->frame.span));
    sums[SUM_OPERATIONS] += range->operations;
    sums[SUM_LEVELS] += is_pushed(range) ? range->pushed_below : 0;
    sums[SUM_CHILDREN] += is_pushed(range) ? range->children : 0;
}

static int64_t projected_total(const sonde_sheet *sheet, uint32_t group)
{
    const sonde_figures *figures = sonde_tally_figures(sheet->tally, group);
    return figures->count ? figures->total : -1;
}

static void fill_projection(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    const sonde_figures *figures = sonde_tally_figures(sheet->tally, group);
    const int64_t *sums = sonde_tally_sums(sheet->tally, group);
    *cells++ = sonde_sheet_label(sheet, group, KEY_RANGE);
    *cells++ = sonde_sheet_label(sheet, group, KEY_STYLE);
    *cells++ = SONDE_INT(figures->total);
    *cells++ = SONDE_INT(sums[SUM_RANGE_NS]);
    *cells++ = SONDE_INT(figures->count);
    cells = sonde_fill_spread(cells, figures);
    *cells++ = SONDE_INT(sums[SUM_OPERATIONS]);
    for (size_t sum = SUM_OPERATIONS; sum < SUM_WORDS; sum++)
        *cells++ = SONDE_REAL((double)sums[sum] / (double)figures->count);
}

static bool run_projection_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_NAME_COLUMN("Range"),
        SONDE_TEXT_COLUMN("Style", SONDE_MINOR),
        SONDE_AMOUNT_COLUMN("Total Proj Time (ns)", 0),
        SONDE_AMOUNT_COLUMN("Total Range Time (ns)", 0),
        SONDE_AMOUNT_COLUMN("Range Instances", 0),
        SONDE_SPREAD_COLUMNS("Proj "),
        SONDE_AMOUNT_COLUMN("Total GPU Ops", SONDE_USEFUL),
        SONDE_AMOUNT_COLUMN("Avg GPU Ops", SONDE_MINOR),
        SONDE_AMOUNT_COLUMN("Avg Range Lvl", SONDE_RARELY_READ),
        SONDE_AMOUNT_COLUMN("Avg Num Child", SONDE_RARELY_READ),
    };
    g_auto(sonde_sheet) sheet = sonde_sheet_new(
        request, (sonde_sheet_shape){.labels = KEY_WORDS, .series = 1, .sums = SUM_WORDS});
    sonde_origin_walk walk = {
        .selection = {.kinds = RANGES,
                      .without_flags = SONDE_FLAG_DUPLICATE,
                      .args = SONDE_ARGS_CANONICAL},
        .visitor = {sizeof(range_frame), open_range, book_range, &sheet},
        .origin_of = sonde_link_origin,
        .charge = charge_ranges,
    };
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = fill_projection,
                             .weight = projected_total,
                             .subject = "marker ranges that launch device work"};
    return sonde_walk_origins(request, &walk, error) &&
           sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_nvtx_gpu_proj_sum = {
    .name = "nvtx_gpu_proj_sum",
    .aliases = SONDE_ALIASES("mttx_gpu_proj_sum"),
    .title = "NVTX GPU Projection Summary",
    .help = "Each marker range projected onto the device work launched inside it.\n"
            "A projection runs from the first start to the last end of that work, and includes "
            "the ranges inside. Only launches on the range's own thread count, and ranges that "
            "launch nothing are left out.",
    .parameters = parameters,
    .run = run_projection_sum,
};
