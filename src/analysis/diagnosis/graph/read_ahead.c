#include "analysis/diagnosis/graph/read_ahead.h"

#define BATCHES 4
#define BATCH_EVENTS 4096
#define BATCH_ARGS (4 * BATCH_EVENTS)
#define MEANING_BITS 64
// Texts that are kept are identifiers, which this much tells apart.
#define MAX_TEXT 256

typedef struct {
    size_t event_count; // 0 ends the stream.
    sonde_event events[BATCH_EVENTS];
    sonde_arg args[BATCH_ARGS];
    GStringChunk *texts;
} batch;

struct sonde_read_ahead {
    sonde_cursor *cursor;
    uint64_t meanings;
    GThread *thread;
    GAsyncQueue *empty, *full;
    batch *batches, *current;
    size_t next;
    int is_cancelled;
};

// Keeps the first argument of each wanted meaning. Returns how many.
static uint32_t copy_args(const sonde_event *event, uint64_t wanted, sonde_arg *args,
                          GStringChunk *texts)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < event->arg_count; i++) {
        sonde_meaning meaning = sonde_key_meaning(event->args[i].key);
        if (meaning >= MEANING_BITS || !(wanted >> meaning & 1))
            continue;
        wanted ^= UINT64_C(1) << meaning;
        sonde_arg *arg = &args[count++];
        *arg = event->args[i];
        if (sonde_value_is_text(arg->type)) {
            arg->text.length = MIN(arg->text.length, MAX_TEXT);
            arg->text.data = g_string_chunk_insert_len(texts, arg->text.data, arg->text.length);
        }
    }
    return count;
}

static void fill(sonde_read_ahead *reader, batch *into)
{
    g_string_chunk_clear(into->texts);
    size_t events = 0, args = 0;
    for (const sonde_event *event; events < BATCH_EVENTS && args + MEANING_BITS <= BATCH_ARGS &&
                                   (event = sonde_cursor_next(reader->cursor));) {
        sonde_event *copy = &into->events[events++];
        *copy = *event;
        copy->args = into->args + args;
        copy->arg_count = copy_args(event, reader->meanings, into->args + args, into->texts);
        args += copy->arg_count;
    }
    into->event_count = events;
}

static gpointer produce(gpointer data)
{
    sonde_read_ahead *reader = data;
    for (bool goes_on = true; goes_on;) {
        batch *next = g_async_queue_pop(reader->empty);
        next->event_count = 0;
        if (!g_atomic_int_get(&reader->is_cancelled))
            fill(reader, next);
        goes_on = next->event_count;
        g_async_queue_push(reader->full, next);
    }
    return NULL;
}

sonde_read_ahead *sonde_read_ahead_new(sonde_cursor *cursor, uint64_t meanings)
{
    sonde_read_ahead *reader = g_new(sonde_read_ahead, 1);
    *reader = (sonde_read_ahead){cursor, meanings, .empty = g_async_queue_new(),
                                 .full = g_async_queue_new(), .batches = g_new(batch, BATCHES)};
    for (size_t i = 0; i < BATCHES; i++) {
        reader->batches[i].texts = g_string_chunk_new(MAX_TEXT);
        g_async_queue_push(reader->empty, &reader->batches[i]);
    }
    reader->thread = g_thread_new("read ahead", produce, reader);
    reader->current = g_async_queue_pop(reader->full);
    return reader;
}

const sonde_event *sonde_read_ahead_next(sonde_read_ahead *reader)
{
    if (reader->next && reader->next == reader->current->event_count) {
        g_async_queue_push(reader->empty, reader->current);
        reader->current = g_async_queue_pop(reader->full);
        reader->next = 0;
    }
    return reader->current->event_count ? &reader->current->events[reader->next++] : NULL;
}

void sonde_read_ahead_free(sonde_read_ahead *reader)
{
    g_atomic_int_set(&reader->is_cancelled, true);
    g_async_queue_push(reader->empty, reader->current);
    g_thread_join(reader->thread);
    for (size_t i = 0; i < BATCHES; i++)
        g_string_chunk_free(reader->batches[i].texts);
    g_async_queue_unref(reader->empty);
    g_async_queue_unref(reader->full);
    sonde_cursor_free(reader->cursor);
    g_free(reader->batches);
    g_free(reader);
}
