#include "formats/import/trace_event/trace_event.h"
#include "formats/import/importer.h"
bool sonde_looks_like_json(sonde_text head)
{
    return false;
}
bool sonde_looks_like_ascend(sonde_text head)
{
    return false;
}
const sonde_importer sonde_trace_event_importer = {"trace-event", "Trace Event JSON",
                                                   sonde_looks_like_json, NULL};
