// The importer of Trace Event JSON, and what the first bytes of a file say about it.
#pragma once

#include "formats/import/importer.h"
#include "formats/import/json/stream.h"

// True for any JSON object or array. Its events may begin after much else.
bool sonde_looks_like_json(sonde_text head);
// True for a timeline of msprof or torch_npu.
bool sonde_looks_like_ascend(sonde_text head);

// What sonde_trace_event_importer runs, with the tuning open to tests.
bool sonde_import_trace_events(sonde_source *source, sonde_json_tuning tuning, GError **error);
