// Events set aside in a scratch file, to be fetched in any order once all are there.
#pragma once

#include <glib.h>

#include "core/report/event.h"

typedef struct sonde_spool sonde_spool;

sonde_spool *sonde_spool_new(void);
void sonde_spool_free(sonde_spool *spool);

// Returns the event's ticket, which is not negative.
int64_t sonde_spool_put(sonde_spool *spool, const sonde_event *event);
// Reports a scratch file that could not be written or read.
bool sonde_spool_check(sonde_spool *spool, GError **error);
// The event lives in `memory` until that is next used. It is blank if the file cannot be read,
// which the check reports.
sonde_event sonde_spool_get(sonde_spool *spool, int64_t ticket, GByteArray *memory);
