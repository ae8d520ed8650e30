// An Ascend folder lists each kernel twice: the timeline has its links, and op_summary or
// kernel_details has its shapes and pipe ratios. The timeline's importer adds the latter from here.
#pragma once

#include "formats/import/importer.h"

typedef struct sonde_ascend_details sonde_ascend_details;

sonde_ascend_details *sonde_ascend_details_new(void);
void sonde_ascend_details_free(sonde_ascend_details *details);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_ascend_details, sonde_ascend_details_free)

// Adds the rows of a file that sonde_ascend_csv_importer recognises. It uses the source's label,
// input and writer (for problems), and writes no tracks or events.
bool sonde_ascend_details_read(sonde_ascend_details *details, sonde_source *csv, GError **error);

// The further arguments of the task with this "Stream Id" and "Task Id" that started at about this
// Unix time, in one block that the caller frees with g_free; or NULL. Thread-safe.
sonde_arg *sonde_ascend_details_find(const sonde_ascend_details *details, int64_t stream,
                                     int64_t task, int64_t start_ns, uint32_t *count);
