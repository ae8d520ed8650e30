// Explains a slow rank by what it spent more time on than the others. Each rank is reduced to its
// time per name, and these summaries add up, so no two ranks' events are ever held together.
#pragma once

#include "analysis/ranks/matching.h"
#include "analysis/ranks/ranks.h"

// Fills in the cause of each slow rank. `summaries` parallels `members`, whose extents are the
// times to compare.
void sonde_explain_lateness(sonde_report *report, const GArray *members, GArray *summaries);
