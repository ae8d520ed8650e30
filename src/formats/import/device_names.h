// What vendors' names for work on a device mean in the neutral model.
#pragma once

#include "core/report/event.h"

typedef struct {
    sonde_direction direction;
    sonde_memory source, target;
} sonde_transfer;

// Reads "Memcpy HtoD (Pageable -> Device)", "[MUSA memcpy Host-to-Device]", "MEMCPYDtoH" or
// "Memset (Device)". Gives SONDE_KIND_COPY or SONDE_KIND_MEMSET if the name can only be that of
// device work, and otherwise SONDE_KIND_OTHER.
sonde_kind sonde_parse_copy_name(sonde_text name, sonde_transfer *transfer);

// Sets the kind, API, action and flags of a task on an Ascend stream, from its name and task type.
void sonde_classify_ascend_task(sonde_text task_type, sonde_event *task);

// The bytes in one element of a type such as "FP32" or "BFloat16", or 0.
int sonde_element_size(sonde_text type);
