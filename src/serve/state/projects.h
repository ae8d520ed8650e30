// A project is a saved `sonde profile` command with its past runs. Each is a numbered folder under
// $XDG_DATA_HOME/sonde/projects, with project.json and, per run, run-N.json, .log and .sonde.
#pragma once

#include "serve/http/call.h"

// Caller frees.
char *sonde_project_folder(int64_t id);
// The settings of the project that the call names, checked.
json_t *sonde_project_load(sonde_call *call, GError **error);
// The command line that records it into `report`. Caller frees.
GStrv sonde_project_command(json_t *project, const char *report, GError **error);

// The newest first.
json_t *sonde_runs_list(int64_t project);
bool sonde_runs_active(int64_t project);
void sonde_runs_stop_all(void);
