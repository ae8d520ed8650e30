// Summaries of what devices did.
#include <inttypes.h>

#include "analysis/stats/sheet.h"
#include "analysis/stats/statistics.h"

#define KERNELS SONDE_BIT(SONDE_KIND_KERNEL)
#define MEMORY_OPERATIONS (SONDE_BIT(SONDE_KIND_COPY) | SONDE_BIT(SONDE_KIND_MEMSET))

static const sonde_sheet_shape by_name = {.labels = 1, .series = 1};
static const sonde_sheet_shape by_name_and_category = {.labels = 2, .series = 1};

static const sonde_column kernel_columns[] = {
    SONDE_TOTAL_COLUMNS("Instances"),
    SONDE_SPREAD_COLUMNS(""),
    SONDE_NAME_COLUMN("Name"),
};

// Adds the durations of device work by name and, if the sheet's key has room, by category.
static void add_work(sonde_sheet *sheet, uint32_t kinds)
{
    bool needs_args = (kinds & MEMORY_OPERATIONS) || sonde_labels_need_args(sheet->labels);
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_of(sheet->request, SONDE_ON_DEVICES, kinds,
                       needs_args ? SONDE_ARGS_CANONICAL : SONDE_ARGS_NONE);
    for (const sonde_event *work; (work = sonde_cursor_next(cursor));) {
        int64_t key[] = {sonde_label_of_work(sheet->labels, work),
                         sheet->label_words > 1 ? sonde_label_of_category(sheet->labels, work) : 0};
        sonde_sheet_add(sheet, key, work->duration_ns);
    }
}

static bool add_linked_kernels(sonde_sheet *sheet, GError **error)
{
    g_autoptr(sonde_links) links = sonde_links_of(sheet->request, error);
    if (!links || !sonde_links_rewind(links, KERNELS, error))
        return false;
    for (const sonde_link *link; (link = sonde_links_next(links));)
        sonde_sheet_add(sheet, &(int64_t){sonde_label_of_linked_kernel(sheet->labels, link)},
                        sonde_span_ref_ns(&link->work));
    return true;
}

static bool run_kern_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name);
    if (!sonde_request_has(request, "nvtx-name"))
        add_work(&sheet, KERNELS);
    else if (!add_linked_kernels(&sheet, error))
        return false;
    sonde_sheet_form form = {SONDE_COLUMNS(kernel_columns), .fill = sonde_fill_named_times,
                             .subject = "kernels"};
    return sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_gpu_kern_sum = {
    .name = "gpu_kern_sum",
    .aliases = SONDE_ALIASES("cuda_gpu_kern_sum", "musa_gpu_kern_sum"),
    .title = "GPU Kernel Summary",
    .help = "Device time of each kernel.\n"
            "Kernels that overlap each count in full. The kernels of NCCL and its like are "
            "included; comm_sum lists them alone.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS, SONDE_RANGE_NAME_PARAMETER),
    .is_default = true,
    .run = run_kern_sum,
};

// "X Y Z" from three arguments in a row, padded as Nsight Systems pads them.
static int64_t label_of_dimensions(sonde_labels *labels, const sonde_event *kernel, sonde_meaning x)
{
    char text[3 * sizeof "-9223372036854775808"] = "";
    if (sonde_event_arg(kernel, x))
        snprintf(text, sizeof text, "%4" PRId64 " %4" PRId64 " %4" PRId64,
                 sonde_event_int(kernel, x, 1), sonde_event_int(kernel, x + 1, 1),
                 sonde_event_int(kernel, x + 2, 1));
    return sonde_label(labels, sonde_text_of(text));
}

static bool run_kern_gb_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_TOTAL_COLUMNS("Instances"), SONDE_SPREAD_COLUMNS(""),
        SONDE_TEXT_COLUMN("GridXYZ", 0),  SONDE_TEXT_COLUMN("BlockXYZ", 0),
        SONDE_NAME_COLUMN("Name"),
    };
    g_auto(sonde_sheet) sheet =
        sonde_sheet_new(request, (sonde_sheet_shape){.labels = 3, .series = 1});
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_of(request, SONDE_ON_DEVICES, KERNELS, SONDE_ARGS_CANONICAL);
    for (const sonde_event *kernel; (kernel = sonde_cursor_next(cursor));) {
        int64_t key[] = {sonde_label_of_work(sheet.labels, kernel),
                         label_of_dimensions(sheet.labels, kernel, SONDE_ARG_BLOCK_X),
                         label_of_dimensions(sheet.labels, kernel, SONDE_ARG_GRID_X)};
        sonde_sheet_add(&sheet, key, kernel->duration_ns);
    }
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = sonde_fill_named_times,
                             .subject = "kernels"};
    return sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_gpu_kern_gb_sum = {
    .name = "gpu_kern_gb_sum",
    .aliases = SONDE_ALIASES("cuda_gpu_kern_gb_sum", "musa_gpu_kern_gb_sum"),
    .title = "GPU Kernel Summary by Grid and Block",
    .help = "Device time of each kernel, by grid and block size.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS),
    .is_default = true,
    .run = run_kern_gb_sum,
};

static bool run_mem_time_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_TOTAL_COLUMNS("Count"),
        SONDE_SPREAD_COLUMNS(""),
        SONDE_NAME_COLUMN("Operation"),
    };
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name);
    add_work(&sheet, MEMORY_OPERATIONS);
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = sonde_fill_named_times,
                             .subject = "device copies or memsets"};
    return sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_gpu_mem_time_sum = {
    .name = "gpu_mem_time_sum",
    .aliases = SONDE_ALIASES("cuda_gpu_mem_time_sum", "musa_gpu_mem_time_sum"),
    .title = "GPU Memory Operations by Time",
    .help = "Device time of the copies in each direction, and of memsets.",
    .is_default = true,
    .run = run_mem_time_sum,
};

static void fill_sizes(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells)
{
    const sonde_figures *bytes = sonde_tally_figures(sheet->tally, group);
    *cells++ = SONDE_REAL((double)bytes->total / SONDE_BYTES_PER_MB);
    *cells++ = SONDE_INT(bytes->count);
    const double spread[] = {bytes->mean, bytes->median, (double)bytes->min, (double)bytes->max,
                             bytes->deviation};
    for (size_t i = 0; i < G_N_ELEMENTS(spread); i++)
        *cells++ = SONDE_REAL(spread[i] / SONDE_BYTES_PER_MB);
    *cells = sonde_sheet_label(sheet, group, 0);
}

static bool run_mem_size_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    static const sonde_column columns[] = {
        SONDE_MB_COLUMN("Total (MB)", 0),
        SONDE_AMOUNT_COLUMN("Count", 0),
        SONDE_MB_COLUMN("Avg (MB)", 0),
        SONDE_MB_COLUMN("Med (MB)", SONDE_MINOR),
        SONDE_MB_COLUMN("Min (MB)", SONDE_RARELY_READ),
        SONDE_MB_COLUMN("Max (MB)", SONDE_MINOR),
        SONDE_MB_COLUMN("StdDev (MB)", SONDE_RARELY_READ),
        SONDE_NAME_COLUMN("Operation"),
    };
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name);
    g_autoptr(sonde_cursor) cursor =
        sonde_spans_of(request, SONDE_ON_DEVICES, MEMORY_OPERATIONS, SONDE_ARGS_CANONICAL);
    int64_t unsized = 0;
    for (const sonde_event *work; (work = sonde_cursor_next(cursor));) {
        int64_t bytes = sonde_event_int(work, SONDE_ARG_BYTES, -1);
        if (bytes < 0)
            unsized++;
        else
            sonde_sheet_add(&sheet, &(int64_t){sonde_label_of_work(sheet.labels, work)}, bytes);
    }
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = fill_sizes,
                             .subject = "device copies or memsets with a size"};
    if (!sonde_sheet_show(&sheet, &form, sink, error))
        return false;
    sonde_remark(sink, "Operations left out because the trace gives no size", unsized);
    return true;
}

const sonde_analysis sonde_gpu_mem_size_sum = {
    .name = "gpu_mem_size_sum",
    .aliases = SONDE_ALIASES("cuda_gpu_mem_size_sum", "musa_gpu_mem_size_sum"),
    .title = "GPU Memory Operations by Size",
    .help = "Bytes copied in each direction, and set.\nA megabyte is 1,000,000 bytes.",
    .is_default = true,
    .run = run_mem_size_sum,
};

static bool show_categories(sonde_sheet *sheet, const char *subject, sonde_sink *sink,
                            GError **error)
{
    static const sonde_column columns[] = {
        SONDE_TOTAL_COLUMNS("Instances"),
        SONDE_SPREAD_COLUMNS(""),
        SONDE_TEXT_COLUMN("Category", SONDE_USEFUL),
        SONDE_NAME_COLUMN("Operation"),
    };
    sonde_sheet_form form = {SONDE_COLUMNS(columns), .fill = sonde_fill_named_times,
                             .subject = subject};
    return sonde_sheet_show(sheet, &form, sink, error);
}

static bool run_gpu_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name_and_category);
    add_work(&sheet, SONDE_DEVICE_WORK);
    return show_categories(&sheet, "device work", sink, error);
}

const sonde_analysis sonde_gpu_sum = {
    .name = "gpu_sum",
    .aliases = SONDE_ALIASES("cuda_gpu_sum", "musa_gpu_sum"),
    .title = "GPU Summary",
    .help = "All device work in one table: kernels, copies, memsets, graphs and collectives.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS),
    .is_default = true,
    .run = run_gpu_sum,
};

static bool run_api_gpu_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name_and_category);
    add_work(&sheet, SONDE_DEVICE_WORK);
    g_autoptr(sonde_cursor) cursor = sonde_calls_of(request, SONDE_ARGS_NONE, false);
    for (const sonde_event *call; (call = sonde_cursor_next(cursor));) {
        int64_t key[] = {sonde_label_of_call(sheet.labels, call->name_id),
                         sonde_label_of_category(sheet.labels, call)};
        if (sonde_is_compute_call(call))
            sonde_sheet_add(&sheet, key, call->duration_ns);
    }
    return show_categories(&sheet, "accelerator API calls or device work", sink, error);
}

const sonde_analysis sonde_api_gpu_sum = {
    .name = "api_gpu_sum",
    .aliases = SONDE_ALIASES("cuda_api_gpu_sum", "musa_api_gpu_sum"),
    .title = "API and GPU Summary",
    .help = "The rows of api_sum and gpu_sum in one table.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS, SONDE_DISTINCT_PARAMETER),
    .is_default = true,
    .run = run_api_gpu_sum,
};

static bool run_comm_sum(const sonde_request *request, sonde_sink *sink, GError **error)
{
    g_auto(sonde_sheet) sheet = sonde_sheet_new(request, by_name);
    g_autoptr(sonde_cursor) cursor = sonde_spans_of(
        request, SONDE_ANYWHERE, KERNELS | SONDE_BIT(SONDE_KIND_COLLECTIVE), SONDE_ARGS_CANONICAL);
    for (const sonde_event *span; (span = sonde_cursor_next(cursor));) {
        if (sonde_is_communication(span->kind, span->flags) && span->api != SONDE_API_MPI)
            sonde_sheet_add(&sheet, &(int64_t){sonde_label_of_work(sheet.labels, span)},
                            span->duration_ns);
    }
    sonde_sheet_form form = {SONDE_COLUMNS(kernel_columns), .fill = sonde_fill_named_times,
                             .subject = "collectives"};
    return sonde_sheet_show(&sheet, &form, sink, error);
}

const sonde_analysis sonde_comm_sum = {
    .name = "comm_sum",
    .title = "Communication Summary",
    .help = "Time of each collective: NCCL's kernels, HCCL's operations, gloo's calls.\n"
            "It includes the wait for other ranks. MPI calls are in mpi_event_sum.",
    .parameters = SONDE_PARAMETERS(SONDE_KERNEL_NAME_PARAMETERS),
    .run = run_comm_sum,
};
