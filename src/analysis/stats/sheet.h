// What the statistics share: a tally whose groups become the rows of a table.
#pragma once

#include "analysis/stats/labels.h"
#include "analysis/stats/tally.h"

// clang-format off
#define SONDE_AMOUNT_COLUMN(title, detail) {title, SONDE_COLUMN_AMOUNT, 1, detail}
#define SONDE_ID_COLUMN(title, detail) {title, SONDE_COLUMN_ID, 0, detail}
#define SONDE_TEXT_COLUMN(title, detail) {title, SONDE_COLUMN_TEXT, 0, detail}
#define SONDE_NAME_COLUMN(title) {title, SONDE_COLUMN_NAME}
#define SONDE_MB_COLUMN(title, detail) {title, SONDE_COLUMN_AMOUNT, 3, detail}

#define SONDE_TOTAL_COLUMNS(count_title)       \
    SONDE_AMOUNT_COLUMN("Time (%)", 0),        \
    SONDE_AMOUNT_COLUMN("Total Time (ns)", 0), \
    SONDE_AMOUNT_COLUMN(count_title, 0)

#define SONDE_SPREAD_COLUMNS(prefix)                           \
    SONDE_AMOUNT_COLUMN(prefix "Avg (ns)", 0),                 \
    SONDE_AMOUNT_COLUMN(prefix "Med (ns)", SONDE_MINOR),       \
    SONDE_AMOUNT_COLUMN(prefix "Min (ns)", SONDE_RARELY_READ), \
    SONDE_AMOUNT_COLUMN(prefix "Max (ns)", SONDE_MINOR),       \
    SONDE_AMOUNT_COLUMN(prefix "StdDev (ns)", SONDE_RARELY_READ)

#define SONDE_KERNEL_NAME_PARAMETERS                                                 \
    {"base", "Name kernels without namespaces, template arguments and parameters"}, \
    {"mangled", "Name kernels as the compiler did, where the trace has that name"}
#define SONDE_RANGE_NAME_PARAMETER \
    {"nvtx-name", "Put the innermost range around its launch before each kernel's name"}
// clang-format on

#define SONDE_ALIASES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SONDE_PARAMETERS(...) ((const sonde_parameter[]){__VA_ARGS__, {0}})

#define SONDE_BYTES_PER_MB 1e6

typedef struct {
    const sonde_request *request;
    sonde_tally *tally;
    sonde_labels *labels;
    size_t label_words, key_words;
    double grand_total; // Of the weights of all rows, while they are written.
} sonde_sheet;

// A key is `labels`, of which the first names the row, and then `numbers`.
typedef struct {
    size_t labels, numbers, series, sums;
} sonde_sheet_shape;

sonde_sheet sonde_sheet_new(const sonde_request *request, sonde_sheet_shape shape);
// Adds a value to the first series of the group with this key.
void sonde_sheet_add(sonde_sheet *sheet, const int64_t *key, int64_t value);
void sonde_sheet_clear(sonde_sheet *sheet);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_sheet, sonde_sheet_clear)

typedef struct {
    const sonde_column *columns;
    size_t column_count;
    // Fills in a group's cells.
    void (*fill)(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells);
    // Optional. Rows go by weight, largest first, then by the second weight, then by name. A
    // negative weight leaves the row out. By default the weight is the first series' total.
    int64_t (*weight)(const sonde_sheet *sheet, uint32_t group);
    int64_t (*second_weight)(const sonde_sheet *sheet, uint32_t group);
    // What the input lacks if there is no row, such as "kernels". NULL gives an empty table.
    const char *subject;
} sonde_sheet_form;

#define SONDE_COLUMNS(array) .columns = (array), .column_count = G_N_ELEMENTS(array)

// Finishes the tally, and gives the sink the table or a skip.
bool sonde_sheet_show(sonde_sheet *sheet, const sonde_sheet_form *form, sonde_sink *sink,
                      GError **error);

// The label in word `word` of the group's key.
sonde_cell sonde_sheet_label(const sonde_sheet *sheet, uint32_t group, size_t word);
// A weight as a percentage of all rows'.
sonde_cell sonde_sheet_share(const sonde_sheet *sheet, int64_t weight);
// These return the cell after those that they fill: SONDE_SPREAD_COLUMNS, and SONDE_TOTAL_COLUMNS
// followed by those.
sonde_cell *sonde_fill_spread(sonde_cell *cells, const sonde_figures *figures);
sonde_cell *sonde_fill_times(sonde_cell *cells, const sonde_sheet *sheet, uint32_t group);
// Those, and the labels from last to first.
void sonde_fill_named_times(const sonde_sheet *sheet, uint32_t group, sonde_cell *cells);

// Says that there is no table, since the input has no `subject`. Returns true.
bool sonde_skip_for_lack(const sonde_request *request, sonde_sink *sink, const char *subject);
// Gives the sink a paragraph, if `count` is not 0: "REMARK: COUNT."
void sonde_remark(sonde_sink *sink, const char *remark, int64_t count);

// The spans of `kinds` that the request's filter leaves, without duplicates.
sonde_cursor *sonde_spans_of(const sonde_request *request, sonde_side side, uint32_t kinds,
                             sonde_args_wanted args);
// A track's pid, tid or other number; empty if the track or its number is absent.
sonde_cell sonde_track_number(const sonde_report *report, sonde_track_id track);
