// What a report holds, and how far to trust it.
#pragma once

#include "analysis/analysis.h"

// Reads and verifies the whole report. docs/statistics.md lists the members of the object.
json_t *sonde_inventory(sonde_report *report);
// The same for people, as tables. Of more processes or devices than `max_rows`, the busiest.
void sonde_inventory_show(json_t *inventory, size_t max_rows, sonde_sink *sink);
