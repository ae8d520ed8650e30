#include "core/base/paged.h"

#include <string.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"

#define PAGE_RECORDS 2048

typedef struct {
    char *records;
    uint64_t page;
    bool is_changed;
} frame;

struct sonde_paged {
    size_t record_size;
    uint64_t count;
    frame *frames; // A page's place is its number, masked.
    size_t frame_mask;
    int fd;
    GError *failure;
};

sonde_paged *sonde_paged_new(size_t record_size, size_t budget)
{
    size_t frame_count = (size_t)1 << (g_bit_storage(budget / record_size / PAGE_RECORDS) - 1);
    sonde_paged *array = g_new(sonde_paged, 1);
    *array = (sonde_paged){.record_size = record_size,
                           .frames = g_new0(frame, frame_count),
                           .frame_mask = frame_count - 1,
                           .fd = -1};
    return array;
}

uint64_t sonde_paged_count(const sonde_paged *array)
{
    return array->count;
}

static void write_page(sonde_paged *array, const frame *from, size_t size)
{
    if (array->fd < 0)
        array->fd = sonde_open_scratch(&array->failure);
    if (array->fd >= 0 && (lseek(array->fd, from->page * size, SEEK_SET) < 0 ||
                           !sonde_write_all(array->fd, from->records, size)))
        sonde_fail_errno(&array->failure, "cannot write a scratch file (TMPDIR says where)");
}

static void turn_to(sonde_paged *array, frame *place, uint64_t page)
{
    size_t size = array->record_size * PAGE_RECORDS;
    if (!place->records)
        place->records = g_malloc0(size);
    if (place->is_changed && !array->failure)
        write_page(array, place, size);
    place->page = page;
    place->is_changed = false;
    if (page * PAGE_RECORDS < array->count && !array->failure &&
        !sonde_read_at(array->fd, place->records, size, page * size))
        sonde_fail_errno(&array->failure, "cannot read a scratch file");
    if (array->failure)
        memset(place->records, 0, size);
}

static inline frame *frame_of(sonde_paged *array, uint64_t index)
{
    uint64_t page = index / PAGE_RECORDS;
    frame *place = &array->frames[page & array->frame_mask];
    if (G_UNLIKELY(place->page != page || !place->records))
        turn_to(array, place, page);
    return place;
}

void *sonde_paged_append(sonde_paged *array)
{
    frame *place = frame_of(array, array->count);
    place->is_changed = true;
    return place->records + array->count++ % PAGE_RECORDS * array->record_size;
}

const void *sonde_paged_at(sonde_paged *array, uint64_t index)
{
    return frame_of(array, index)->records + index % PAGE_RECORDS * array->record_size;
}

bool sonde_paged_check(const sonde_paged *array, GError **error)
{
    if (array->failure)
        g_propagate_error(error, g_error_copy(array->failure));
    return !array->failure;
}

void sonde_paged_free(sonde_paged *array)
{
    if (!array)
        return;
    for (size_t i = 0; i <= array->frame_mask; i++)
        g_free(array->frames[i].records);
    if (array->fd >= 0)
        close(array->fd);
    g_clear_error(&array->failure);
    g_free(array->frames);
    g_free(array);
}
