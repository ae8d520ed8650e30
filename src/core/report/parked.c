#include "core/report/parked.h"

#include <unistd.h>

#include "core/base/files.h"

enum {
    READ_AHEAD = 4096
};

// Followed by the arguments, then their texts, then padding.
typedef struct {
    uint64_t size;
    sonde_event event;
} entry;

void sonde_parked_add(sonde_parked *parked, const sonde_event *event)
{
    sonde_bytes *out = &parked->buffer;
    size_t begun = out->size;
    sonde_put_bytes(out, &(entry){.event = *event}, sizeof(entry));
    sonde_put_bytes(out, event->args, event->arg_count * sizeof *event->args);
    for (uint32_t i = 0; i < event->arg_count; i++) {
        if (sonde_value_is_text(event->args[i].type))
            sonde_put_bytes(out, event->args[i].text.data, event->args[i].text.length + 1);
    }
    sonde_bytes_extend(out, -out->size % _Alignof(entry));
    ((entry *)(out->data + begun))->size = out->size - begun;
}

void sonde_park(sonde_parking *parking, sonde_parked *parked)
{
    if (!parking->is_open)
        *parking = (sonde_parking){sonde_open_scratch(NULL), true};
    if (parking->fd < 0 || lseek(parking->fd, (off_t)parking->size, SEEK_SET) < 0 ||
        !sonde_write_all(parking->fd, parked->buffer.data, parked->buffer.size))
        return;
    parked->offset = parking->size;
    parked->end = parking->size += parked->buffer.size;
    sonde_bytes_clear(&parked->buffer);
}

// Makes `size` bytes ready at the position.
static void read_ahead(const sonde_parking *parking, sonde_parked *parked, size_t size)
{
    size_t held = parked->buffer.size - parked->position;
    if (held >= size)
        return;
    parked->offset -= held;
    parked->position = parked->buffer.size = 0;
    size = MIN(MAX(size, READ_AHEAD), parked->end - parked->offset);
    // What was written a moment ago is gone: no answer from here on could be right.
    if (!sonde_read_at(parking->fd, sonde_bytes_extend(&parked->buffer, size), size,
                       parked->offset))
        g_error("cannot read back a scratch file in %s", g_get_tmp_dir());
    parked->offset += size;
}

const sonde_event *sonde_parked_next(const sonde_parking *parking, sonde_parked *parked)
{
    if (parked->position == parked->buffer.size && parked->offset == parked->end)
        return NULL;
    read_ahead(parking, parked, sizeof(entry));
    read_ahead(parking, parked, ((entry *)(parked->buffer.data + parked->position))->size);
    entry *next = (entry *)(parked->buffer.data + parked->position);
    parked->position += next->size;

    sonde_arg *args = (sonde_arg *)(next + 1);
    const char *text = (char *)(args + next->event.arg_count);
    for (uint32_t i = 0; i < next->event.arg_count; i++) {
        if (sonde_value_is_text(args[i].type)) {
            args[i].text.data = text;
            text += args[i].text.length + 1;
        }
    }
    next->event.args = args;
    return &next->event;
}

void sonde_parking_clear(sonde_parking *parking)
{
    if (parking->is_open && parking->fd >= 0)
        close(parking->fd);
}
