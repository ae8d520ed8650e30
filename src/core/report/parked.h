// Events parked in a scratch file, so that a merge of very many overlapping chunks stays small.
#pragma once

#include "core/report/bytes.h"
#include "core/report/event.h"

// A zeroed one is ready for use.
typedef struct {
    int fd;
    bool is_open;
    uint64_t size;
} sonde_parking;

typedef struct {
    uint64_t offset, end; // What is left in the file.
    sonde_bytes buffer;
    size_t position;
} sonde_parked;

// Adds to the events that sonde_park will write. Their names must outlive the parking.
void sonde_parked_add(sonde_parked *parked, const sonde_event *event);
// Without scratch space the events stay in memory, and still read back.
void sonde_park(sonde_parking *parking, sonde_parked *parked);
// The next event, valid until the next call, or NULL.
const sonde_event *sonde_parked_next(const sonde_parking *parking, sonde_parked *parked);

void sonde_parking_clear(sonde_parking *parking);
