#include "analysis/diagnosis/budget.h"

#include "analysis/diagnosis/path.h"
#include "core/base/sorter.h"

// Layers of the sweep are the first parts.
#define LAYER(part) (1U << (part))

typedef struct {
    sonde_sweep sweep;
    sonde_budget row;
    int32_t latest_step;
} device_state;

typedef struct {
    const sonde_graph *graph;
    bool by_step, attributes;
    void (*take)(void *rows, const sonde_budget *row);
    void *rows;
} budget_pass;

static void attribute(const sonde_graph *graph, sonde_budget *row, sonde_range late,
                      sonde_node_id launch)
{
    sonde_walk walk = {graph, launch, late, SONDE_WALK_HOST};
    for (sonde_stretch stretch; sonde_walk_next(&walk, &stretch);)
        row->late_while[stretch.activity] += sonde_range_length(stretch.range);
}

static void add_gap(const budget_pass *pass, sonde_budget *row, sonde_range gap,
                    const sonde_operation *next)
{
    int64_t gap_ns = sonde_range_length(gap);
    if (!next->launch || next->launch_ns <= gap.start_ns) {
        row->parts[next->launch ? SONDE_PART_QUEUED : SONDE_PART_UNEXPLAINED] += gap_ns;
        return;
    }
    const sonde_range late = {gap.start_ns, MIN(gap.end_ns, next->launch_ns)};
    row->parts[SONDE_PART_HOST_LATE] += sonde_range_length(late);
    row->parts[SONDE_PART_LAUNCH_LATENCY] += gap_ns - sonde_range_length(late);
    row->late_after_sync_ns += next->follows_sync ? sonde_range_length(late) : 0;
    if (pass->attributes)
        attribute(pass->graph, row, late, next->launch);
}

// Counts the busy time up to `until_ns`, or up to the last end if that is sooner.
static void add_busy(device_state *device, int64_t until_ns)
{
    sonde_budget *row = &device->row;
    until_ns = MIN(until_ns, sonde_sweep_reach(&device->sweep));
    for (sonde_piece piece; sonde_sweep_next(&device->sweep, until_ns, &piece);) {
        int64_t length_ns = sonde_range_length(piece.range);
        row->parts[g_bit_nth_lsf(piece.layers, -1)] += length_ns;
        row->communication_ns += piece.layers & LAYER(SONDE_PART_COMMUNICATION) ? length_ns : 0;
        row->busy_ns += length_ns;
    }
}

static void end_row(const budget_pass *pass, device_state *device)
{
    device->row.window_ns = device->sweep.now_ns - device->row.start_ns;
    pass->take(pass->rows, &device->row);
    device->row = (sonde_budget){device->row.device, device->sweep.now_ns};
}

// Rows tile the window, so work that straggles in from an earlier step stays in the present row.
static bool begins_row(const budget_pass *pass, const device_state *device,
                       const sonde_operation *work)
{
    if (!pass->by_step || work->step == device->row.step)
        return false;
    if (work->step != SONDE_OUTSIDE_STEPS)
        return work->step > device->latest_step;
    return work->range.start_ns >= sonde_graph_step_at(pass->graph, device->row.step)->done_ns;
}

static void add_work(const budget_pass *pass, device_state *device, const sonde_operation *work)
{
    add_busy(device, work->range.start_ns);
    if (begins_row(pass, device, work)) {
        end_row(pass, device);
        device->row.step = work->step;
        device->latest_step = MAX(device->latest_step, work->step);
    }
    sonde_piece gap;
    if (sonde_sweep_next(&device->sweep, work->range.start_ns, &gap))
        add_gap(pass, &device->row, gap.range, work);
    sonde_part layer = work->activity == SONDE_DOING_KERNEL          ? SONDE_PART_COMPUTE
                       : work->activity == SONDE_DOING_COMMUNICATION ? SONDE_PART_COMMUNICATION
                                                                     : SONDE_PART_COPY;
    sonde_sweep_add(&device->sweep, layer, work->range);
    device->row.operations++;
}

static void run_pass(const budget_pass *pass, sonde_range range)
{
    size_t slots = sonde_report_track_count(pass->graph->report) + 1;
    g_autofree device_state **devices = g_new0(device_state *, slots);
    for (uint64_t i = 0; i < sonde_paged_count(pass->graph->operations); i++) {
        sonde_operation work = sonde_graph_operation(pass->graph, i);
        work.range = sonde_range_intersect(work.range, range);
        if (work.is_subtask || work.range.end_ns < work.range.start_ns)
            continue;
        if (!devices[work.device]) {
            devices[work.device] = g_new(device_state, 1);
            *devices[work.device] =
                (device_state){.row = {work.device, work.range.start_ns, .step = work.step},
                               .latest_step = work.step};
        }
        add_work(pass, devices[work.device], &work);
    }
    for (size_t id = 0; id < slots; id++) {
        if (!devices[id])
            continue;
        add_busy(devices[id], INT64_MAX);
        end_row(pass, devices[id]);
        g_free(devices[id]);
    }
}

static void keep_in_array(void *rows, const sonde_budget *row)
{
    g_array_append_vals(rows, row, 1);
}

GArray *sonde_budgets_new(const sonde_graph *graph, sonde_range range)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(sonde_budget));
    run_pass(&(budget_pass){graph, .take = keep_in_array, .rows = rows}, range);
    return rows;
}

enum {
    RANK,
    DEVICE,
    PROCESS,
    STEP,
    STEP_TIME,
    WINDOW,
    BUSY,
    IDLE,
    COMMUNICATION,
    FIRST_PART,
    LATE_INPUT = FIRST_PART + SONDE_PART_COUNT,
    LATE_PYTHON,
    LATE_OPERATORS,
    LATE_RUNTIME,
    LATE_LOCK,
    LATE_IO,
    LATE_ALLOCATION,
    LATE_SYNC,
    LATE_SLEEP,
    LATE_OTHER,
    COLUMN_COUNT
};

static const sonde_column columns[COLUMN_COUNT] = {
    {"Rank", SONDE_COLUMN_ID},
    {"Device", SONDE_COLUMN_ID},
    {"PID", SONDE_COLUMN_ID, .detail = 3},
    {"Step", SONDE_COLUMN_ID},
    {"Step (ns)", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Window (ns)", SONDE_COLUMN_AMOUNT},
    {"Busy (ns)", SONDE_COLUMN_AMOUNT},
    {"Idle (ns)", SONDE_COLUMN_AMOUNT},
    {"Communication (ns)", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Compute (ns)", SONDE_COLUMN_AMOUNT},
    {"Exposed Communication (ns)", SONDE_COLUMN_AMOUNT},
    {"Exposed Copy (ns)", SONDE_COLUMN_AMOUNT},
    {"Host Late (ns)", SONDE_COLUMN_AMOUNT},
    {"Launch Latency (ns)", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Queue Gap (ns)", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Unexplained Idle (ns)", SONDE_COLUMN_AMOUNT, .detail = 1},
    {"Late in Data Loading (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Python (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Operators (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Runtime (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Locks (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in I/O (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Allocation (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Sync (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Sleep (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
    {"Late in Other Code (ns)", SONDE_COLUMN_AMOUNT, .detail = 2},
};

// Any other activity is LATE_OTHER.
static const uint8_t column_of_activity[SONDE_DOING_COUNT] = {
    [SONDE_DOING_INPUT] = LATE_INPUT,
    [SONDE_DOING_PYTHON] = LATE_PYTHON,
    [SONDE_DOING_OPERATOR] = LATE_OPERATORS,
    [SONDE_DOING_LAUNCH] = LATE_RUNTIME,
    [SONDE_DOING_RUNTIME] = LATE_RUNTIME,
    [SONDE_DOING_SETUP] = LATE_RUNTIME,
    [SONDE_DOING_LOCK] = LATE_LOCK,
    [SONDE_DOING_IO] = LATE_IO,
    [SONDE_DOING_ALLOCATION] = LATE_ALLOCATION,
    [SONDE_DOING_SYNC] = LATE_SYNC,
    [SONDE_DOING_BLOCKING_COPY] = LATE_SYNC,
    [SONDE_DOING_COMMUNICATION] = LATE_SYNC,
    [SONDE_DOING_WAIT] = LATE_SYNC,
    [SONDE_DOING_SLEEP] = LATE_SLEEP,
};

static sonde_cell number_cell(int64_t number)
{
    return number == SONDE_NO_NUMBER ? SONDE_EMPTY : SONDE_INT(number);
}

static void fill_cells(const sonde_graph *graph, const sonde_budget *row, sonde_cell *cells)
{
    const sonde_track *device = sonde_report_track(graph->report, row->device);
    cells[RANK] = number_cell(device->info.rank);
    cells[DEVICE] = number_cell(device->info.number);
    cells[PROCESS] = number_cell(sonde_report_track(graph->report, device->process)->info.number);
    cells[STEP] = cells[STEP_TIME] = SONDE_EMPTY;
    if (row->step != SONDE_OUTSIDE_STEPS) {
        const sonde_graph_step *step = sonde_graph_step_at(graph, row->step);
        cells[STEP] = SONDE_INT(step->number);
        cells[STEP_TIME] = SONDE_INT(sonde_range_length(step->range));
    }
    cells[WINDOW] = SONDE_INT(row->window_ns);
    cells[BUSY] = SONDE_INT(row->busy_ns);
    cells[IDLE] = SONDE_INT(row->window_ns - row->busy_ns);
    cells[COMMUNICATION] = SONDE_INT(row->communication_ns);
    for (size_t i = FIRST_PART; i < COLUMN_COUNT; i++)
        cells[i] = SONDE_INT(i < LATE_INPUT ? row->parts[i - FIRST_PART] : 0);
    for (size_t i = 0; i < SONDE_DOING_COUNT; i++)
        cells[column_of_activity[i] ? column_of_activity[i] : LATE_OTHER].integer +=
            row->late_while[i];
}

static void keep_in_sorter(void *rows, const sonde_budget *row)
{
    sonde_sorter_add(rows, row);
}

bool sonde_budget_show(const sonde_graph *graph, bool by_step, const char *name, sonde_sink *sink,
                       GError **error)
{
    g_autoptr(sonde_sorter) rows = sonde_sorter_new(sizeof(sonde_budget), 2, SONDE_SORTER_BUDGET);
    run_pass(&(budget_pass){graph, by_step, true, keep_in_sorter, rows}, SONDE_ALL_TIME);
    if (!sonde_graph_check(graph, error) || !sonde_sorter_rewind(rows, error))
        return false;
    // Without steps, the later columns move up over those two.
    size_t dropped = by_step ? 0 : WINDOW - STEP, kept = COLUMN_COUNT - dropped - STEP;
    sonde_column shown[COLUMN_COUNT];
    memcpy(shown, columns, sizeof columns);
    memmove(shown + STEP, shown + STEP + dropped, kept * sizeof *shown);
    const sonde_table_head head = {
        name, "Time Budget", shown, COLUMN_COUNT - dropped, FIRST_PART - dropped, SONDE_PART_COUNT};
    sink->begin(sink, &head);
    for (const sonde_budget *row; (row = sonde_sorter_next(rows));) {
        sonde_cell cells[COLUMN_COUNT];
        fill_cells(graph, row, cells);
        memmove(cells + STEP, cells + STEP + dropped, kept * sizeof *cells);
        sink->row(sink, cells);
    }
    sink->end(sink);
    return true;
}
