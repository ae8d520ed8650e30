// What the parts of a device do at the same time.
#pragma once

#include "analysis/analysis.h"

extern const sonde_analysis sonde_pipe_util_rule, sonde_overlap_holes_rule, sonde_pal_rule;
