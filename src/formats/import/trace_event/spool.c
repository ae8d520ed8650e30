#include "formats/import/trace_event/spool.h"

#include <unistd.h>

#include "core/base/error.h"
#include "core/base/files.h"

// A spool that stays below this size needs no file.
#define BUFFER_SIZE ((size_t)1 << 20)
// Fetching goes along one lane at a time, so it skips forward and seldom returns.
#define PAGE_SIZE ((size_t)4 << 10)
#define PAGE_COUNT 2048

// An entry is its size, the event, its arguments, and then all their text in order.
struct sonde_spool {
    int fd;
    uint64_t written;
    GByteArray *buffer; // What follows the written bytes.
    uint8_t *pages;
    uint64_t page_ends[PAGE_COUNT]; // Where in the file each cached page would end; 0 if unused.
    GError *error;
};

sonde_spool *sonde_spool_new(void)
{
    sonde_spool *self = g_new0(sonde_spool, 1);
    self->fd = -1;
    self->buffer = g_byte_array_new();
    return self;
}

void sonde_spool_free(sonde_spool *self)
{
    if (self->fd >= 0)
        close(self->fd);
    g_byte_array_unref(self->buffer);
    g_free(self->pages);
    g_clear_error(&self->error);
    g_free(self);
}

static void write_buffer(sonde_spool *self)
{
    if (self->fd < 0 && !self->error)
        self->fd = sonde_open_scratch(&self->error);
    if (!self->error && !sonde_write_all(self->fd, self->buffer->data, self->buffer->len))
        sonde_fail_errno(&self->error,
                         "cannot write a scratch file in %s (TMPDIR chooses the folder)",
                         g_get_tmp_dir());
    self->written += self->buffer->len;
    g_byte_array_set_size(self->buffer, 0);
}

static void put(sonde_spool *self, const void *data, size_t size)
{
    if (size > 0)
        g_byte_array_append(self->buffer, data, size);
}

int64_t sonde_spool_put(sonde_spool *self, const sonde_event *event)
{
    size_t start = self->buffer->len;
    int64_t ticket = (int64_t)(self->written + start);
    uint32_t size = 0;
    put(self, &size, sizeof size);
    put(self, event, sizeof *event);
    put(self, event->args, event->arg_count * sizeof *event->args);
    put(self, event->name.data, event->name.length);
    put(self, event->category.data, event->category.length);
    for (uint32_t i = 0; i < event->arg_count; i++) {
        if (sonde_value_is_text(event->args[i].type))
            put(self, event->args[i].text.data, event->args[i].text.length);
    }
    size = self->buffer->len - start - sizeof size;
    memcpy(self->buffer->data + start, &size, sizeof size);
    if (self->buffer->len >= BUFFER_SIZE)
        write_buffer(self);
    return ticket;
}

bool sonde_spool_check(sonde_spool *self, GError **error)
{
    if (self->error)
        g_propagate_error(error, g_error_copy(self->error));
    return !self->error;
}

static bool fetch(sonde_spool *self, uint64_t offset, uint8_t *out, size_t size)
{
    if (offset >= self->written) {
        memcpy(out, self->buffer->data + (offset - self->written), size);
        return true;
    }
    self->pages = self->pages ? self->pages : g_malloc(PAGE_SIZE * PAGE_COUNT);
    for (size_t count; size > 0 && !self->error; offset += count, out += count, size -= count) {
        uint64_t start = offset - offset % PAGE_SIZE, slot = offset / PAGE_SIZE % PAGE_COUNT;
        uint8_t *page = self->pages + slot * PAGE_SIZE;
        if (self->page_ends[slot] != start + PAGE_SIZE &&
            !sonde_read_at(self->fd, page, MIN(PAGE_SIZE, self->written - start), start))
            sonde_fail_errno(&self->error, "cannot read a scratch file in %s", g_get_tmp_dir());
        self->page_ends[slot] = start + PAGE_SIZE;
        count = MIN(size, start + PAGE_SIZE - offset);
        memcpy(out, page + (offset - start), count);
    }
    return !self->error;
}

static void take_text(sonde_text *text, const char **at)
{
    text->data = *at;
    *at += text->length;
}

sonde_event sonde_spool_get(sonde_spool *self, int64_t ticket, GByteArray *memory)
{
    sonde_event event = {.name = sonde_text_of(""), .category = sonde_text_of("")};
    uint32_t size = 0;
    if (!fetch(self, ticket, (uint8_t *)&size, sizeof size) ||
        !fetch(self, ticket + sizeof size, g_byte_array_set_size(memory, size)->data, size))
        return event;
    memcpy(&event, memory->data, sizeof event);
    sonde_arg *args = (sonde_arg *)(memory->data + sizeof event);
    const char *at = (const char *)(args + event.arg_count);
    take_text(&event.name, &at);
    take_text(&event.category, &at);
    for (uint32_t i = 0; i < event.arg_count; i++) {
        if (sonde_value_is_text(args[i].type))
            take_text(&args[i].text, &at);
    }
    event.args = args;
    return event;
}
