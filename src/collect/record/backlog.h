// Records that came faster than they could be decoded, parked in a scratch file.
//
// Copying a record costs a tenth of decoding and compressing it, so rings stay empty through
// bursts, and under several busy threads.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// All zero at first.
typedef struct {
    bool is_open, has_failed;
    int fd;
    uint64_t read_at, write_at, most_bytes;
} sonde_backlog;

void sonde_backlog_clear(sonde_backlog *backlog);

static inline bool sonde_backlog_is_empty(const sonde_backlog *backlog)
{
    return backlog->read_at == backlog->write_at;
}

static inline bool sonde_backlog_is_full(const sonde_backlog *backlog)
{
    return backlog->is_open && backlog->write_at - backlog->read_at >= backlog->most_bytes;
}

// Takes a run of at most SONDE_BLOCK_WORDS. False, then and later, if it cannot be stored.
bool sonde_backlog_push(sonde_backlog *backlog, uint32_t ring, const uint64_t *words,
                        uint32_t count);
// Gives the oldest run. False if it cannot be read back, which empties the backlog.
bool sonde_backlog_pop(sonde_backlog *backlog, uint32_t *ring, uint64_t *words, uint32_t *count);
