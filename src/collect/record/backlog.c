#include "collect/record/backlog.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "collect/wire/ring.h"
#include "core/base/files.h"

#define MOST_BYTES (UINT64_C(2) << 30)

enum {
    DISK_SHARE = 8, // The program may need the same disk.
    RELEASE_BYTES = 16 << 20,
};

typedef struct {
    uint32_t ring, count;
} run_head;

static bool open_file(sonde_backlog *backlog)
{
    struct statvfs disk;
    backlog->fd = sonde_open_scratch(NULL);
    backlog->is_open = backlog->fd >= 0;
    if (!backlog->is_open || fstatvfs(backlog->fd, &disk) != 0)
        return false;
    backlog->most_bytes = MIN(disk.f_bavail * disk.f_frsize / DISK_SHARE, MOST_BYTES);
    return backlog->most_bytes >= RELEASE_BYTES;
}

void sonde_backlog_clear(sonde_backlog *backlog)
{
    if (backlog->is_open)
        close(backlog->fd);
    *backlog = (sonde_backlog){.has_failed = backlog->has_failed};
}

bool sonde_backlog_push(sonde_backlog *backlog, uint32_t ring, const uint64_t *words,
                        uint32_t count)
{
    run_head head = {ring, count};
    backlog->has_failed = backlog->has_failed || !(backlog->is_open || open_file(backlog)) ||
                          !sonde_write_all(backlog->fd, &head, sizeof head) ||
                          !sonde_write_all(backlog->fd, words, count * sizeof *words);
    if (!backlog->has_failed)
        backlog->write_at += sizeof head + count * sizeof *words;
    return !backlog->has_failed;
}

bool sonde_backlog_pop(sonde_backlog *backlog, uint32_t *ring, uint64_t *words, uint32_t *count)
{
    run_head head = {0};
    uint64_t start = backlog->read_at;
    bool is_read =
        sonde_read_at(backlog->fd, &head, sizeof head, start) && head.count <= SONDE_BLOCK_WORDS &&
        sonde_read_at(backlog->fd, words, head.count * sizeof *words, start + sizeof head);
    *ring = head.ring;
    *count = head.count;
    backlog->read_at += sizeof head + head.count * sizeof *words;
    if (!is_read || sonde_backlog_is_empty(backlog))
        sonde_backlog_clear(backlog);
    else if (start / RELEASE_BYTES != backlog->read_at / RELEASE_BYTES)
        fallocate(backlog->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(start / RELEASE_BYTES * RELEASE_BYTES), RELEASE_BYTES);
    return is_read;
}
