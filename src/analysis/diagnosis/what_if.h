// Replays a run's graph with a change, to predict its new duration.
#pragma once

#include "analysis/analysis.h"

typedef struct sonde_scenario sonde_scenario;

// For --help.
extern const char sonde_scenario_help[];

// Reads "SUBJECT=CHANGE[,SUBJECT=CHANGE...]".
sonde_scenario *sonde_scenario_parse(const char *text, GError **error);
void sonde_scenario_free(sonde_scenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_scenario, sonde_scenario_free)

typedef struct {
    int64_t run_ns, steady_ns;
    int64_t gain_ns; // In the steady state; start-up and exit stay as they were.
} sonde_prediction;

// Fails if a name matches nothing.
bool sonde_predict(sonde_report *report, const sonde_filter *filter, sonde_scenario *scenario,
                   sonde_prediction *prediction, GError **error);

// Gives the sink the table `what_if`, with a row for each of the `scenarios`.
bool sonde_what_if_show(sonde_report *report, const sonde_filter *filter,
                        const GPtrArray *scenarios, sonde_sink *sink, GError **error);
