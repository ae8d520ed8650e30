// Finds out what a file holds: from its tail if that is whole, and else from every whole record.
#pragma once

#include "core/report/format.h"
#include "core/report/metadata.h"

typedef struct {
    GArray *tracks;
    GArray *nodes; // The chunks by track and start, then the pyramid's levels.
    json_t *meta, *problems;
    bool has_end, has_damage;
} sonde_contents;

void sonde_contents_load(sonde_contents *contents, int fd, uint64_t file_size);
void sonde_contents_clear(sonde_contents *contents);
