// Decodes a cursor's events on a second thread while the caller works on earlier ones.
#pragma once

#include "core/report/reader.h"

typedef struct sonde_read_ahead sonde_read_ahead;

// Takes over the cursor. Events keep the arguments whose meanings are in `meanings`, a bit mask.
sonde_read_ahead *sonde_read_ahead_new(sonde_cursor *cursor, uint64_t meanings);
// As sonde_cursor_next.
const sonde_event *sonde_read_ahead_next(sonde_read_ahead *reader);
void sonde_read_ahead_free(sonde_read_ahead *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_read_ahead, sonde_read_ahead_free)
