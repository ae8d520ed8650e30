// The distinct names of an open report, kept for its life. Thread-safe.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "core/base/text.h"

typedef struct sonde_names sonde_names;

sonde_names *sonde_names_new(void);
void sonde_names_free(sonde_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_names, sonde_names_free)

// Points each text, which must end in NUL, at the lasting copy. `ids` may be NULL.
void sonde_names_adopt(sonde_names *names, sonde_text *texts, uint32_t *ids, size_t count);
// "" for an unknown id.
const char *sonde_names_get(sonde_names *names, uint32_t id);
