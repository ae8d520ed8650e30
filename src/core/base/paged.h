// A growing array of fixed-size records in bounded memory. Pages past the budget go to a scratch
// file, so access is fast while it stays near earlier access. One thread at a time.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SONDE_PAGE_RECORDS 2048

// The members are private; they are here so that access can be inlined.
typedef struct {
    char *records;
    uint64_t page;
    bool is_changed;
} sonde_page_frame;

typedef struct {
    size_t record_size;
    uint64_t count;
    sonde_page_frame *frames; // A page's place is its number, masked.
    size_t frame_mask;
    int fd;
    GError *failure;
} sonde_paged;

// `budget` is in bytes.
sonde_paged *sonde_paged_new(size_t record_size, size_t budget);
// Reports a scratch file that failed. The records that were lost with it read as zeros.
bool sonde_paged_check(const sonde_paged *array, GError **error);
void sonde_paged_free(sonde_paged *array);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_paged, sonde_paged_free)

void sonde_paged_load(sonde_paged *array, sonde_page_frame *frame, uint64_t page);

static inline sonde_page_frame *sonde_paged_frame(sonde_paged *array, uint64_t index)
{
    uint64_t page = index / SONDE_PAGE_RECORDS;
    sonde_page_frame *frame = &array->frames[page & array->frame_mask];
    if (G_UNLIKELY(frame->page != page))
        sonde_paged_load(array, frame, page);
    return frame;
}

static inline uint64_t sonde_paged_count(const sonde_paged *array)
{
    return array->count;
}

// Both give a record that is valid until the next call. The caller fills in the new one.
static inline void *sonde_paged_append(sonde_paged *array)
{
    sonde_page_frame *frame = sonde_paged_frame(array, array->count);
    frame->is_changed = true;
    return frame->records + array->count++ % SONDE_PAGE_RECORDS * array->record_size;
}

static inline const void *sonde_paged_at(sonde_paged *array, uint64_t index)
{
    return sonde_paged_frame(array, index)->records +
           index % SONDE_PAGE_RECORDS * array->record_size;
}
