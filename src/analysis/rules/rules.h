// The six expert rules of Nsight Systems and msys. They list symptoms; findings give causes.
#pragma once

#include "analysis/analysis.h"

extern const sonde_analysis sonde_memcpy_sync_rule, sonde_memcpy_async_rule, sonde_memset_sync_rule,
    sonde_api_sync_rule, sonde_gpu_gaps_rule, sonde_gpu_time_util_rule;
