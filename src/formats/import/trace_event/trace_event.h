// What the first bytes of a file say about Trace Event JSON.
#pragma once

#include "core/base/text.h"

// True for any JSON object or array. Its events may begin after much else.
bool sonde_looks_like_json(sonde_text head);
// True for a timeline of msprof or torch_npu.
bool sonde_looks_like_ascend(sonde_text head);
