// What rules that list their worst cases share: a time scope, a row limit and the ordering.
#pragma once

#include "analysis/analysis.h"
#include "core/base/sorter.h"

// clang-format off
#define SONDE_LISTING_PARAMETERS                                                          \
    {"rows", "The most rows to show, 50 by default; 0 or -1 shows all"},                  \
    {"start", "Leave out what starts before this time (ns, us, ms or s; ns by default)"}, \
    {"end", "Leave out what starts at or after this time"},                               \
    {"nvtx", "Take start and end from a marked range: NAME[@DOMAIN][/INDEX]"}
// clang-format on

// Just those, for a rule that has no others.
extern const sonde_parameter sonde_listing_parameters[];

// A listed record is a struct that begins with this. The heaviest come first, then the earliest.
typedef struct {
    int64_t negated_weight, start_ns;
} sonde_listed;

typedef struct {
    const sonde_request *request;
    int64_t rows;
    sonde_range scope;   // What the parameters ask for.
    sonde_filter filter; // The request's, narrowed to that.
    sonde_sorter *records;
} sonde_listing;

// Reads the parameters. Clear the listing even if this fails.
bool sonde_listing_init(sonde_listing *listing, const sonde_request *request, size_t record_size,
                        GError **error);
void sonde_listing_clear(sonde_listing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_listing, sonde_listing_clear)

// Ignores a record that starts outside the scope.
void sonde_listing_add(sonde_listing *listing, const sonde_listed *record);

// Gives one record to the sink as a row. `number` counts from 1.
typedef void sonde_row_writer(const sonde_listing *listing, const sonde_listed *record,
                              int64_t number, sonde_sink *sink);

// Gives the table to the sink. The request supplies the name and title of `head`.
bool sonde_listing_show(sonde_listing *listing, sonde_table_head head, sonde_row_writer *write_row,
                        sonde_sink *sink, GError **error);

#define SONDE_COLUMNS(list) \
    ((sonde_table_head){.columns = (list), .column_count = G_N_ELEMENTS(list)})

// Says that the input for the request is absent. Returns true, since that is no failure.
bool sonde_skip_request(const sonde_request *request, sonde_sink *sink, const char *reason);

// The track's pid, tid, index or id; empty if it has none.
sonde_cell sonde_number_cell(const sonde_report *report, sonde_track_id track);
sonde_cell sonde_rank_cell(const sonde_report *report, sonde_track_id track);
