#include "core/base/paged.h"

#include <string.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"

#define NO_PAGE UINT64_MAX

sonde_paged *sonde_paged_new(size_t record_size, size_t budget)
{
    size_t frame_count = (size_t)1
                         << (g_bit_storage(budget / record_size / SONDE_PAGE_RECORDS) - 1);
    sonde_paged *array = g_new(sonde_paged, 1);
    *array = (sonde_paged){.record_size = record_size,
                           .frames = g_new(sonde_page_frame, frame_count),
                           .frame_mask = frame_count - 1,
                           .fd = -1};
    for (size_t i = 0; i < frame_count; i++)
        array->frames[i] = (sonde_page_frame){.page = NO_PAGE};
    return array;
}

static void write_page(sonde_paged *array, const sonde_page_frame *frame, size_t size)
{
    if (array->fd < 0)
        array->fd = sonde_open_scratch(&array->failure);
    if (array->fd >= 0 && (lseek(array->fd, frame->page * size, SEEK_SET) < 0 ||
                           !sonde_write_all(array->fd, frame->records, size)))
        sonde_fail_errno(&array->failure, "cannot write a scratch file (TMPDIR says where)");
}

void sonde_paged_load(sonde_paged *array, sonde_page_frame *frame, uint64_t page)
{
    size_t size = array->record_size * SONDE_PAGE_RECORDS;
    if (!frame->records)
        frame->records = g_malloc0(size);
    if (frame->is_changed && !array->failure)
        write_page(array, frame, size);
    frame->page = page;
    frame->is_changed = false;
    if (page * SONDE_PAGE_RECORDS < array->count && !array->failure &&
        !sonde_read_at(array->fd, frame->records, size, page * size))
        sonde_fail_errno(&array->failure, "cannot read a scratch file");
    if (array->failure)
        memset(frame->records, 0, size);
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
