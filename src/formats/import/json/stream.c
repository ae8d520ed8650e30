#include "formats/import/json/stream.h"

#include <sched.h>

#include "core/base/error.h"

// A block and what is made of it stay in a core's cache.
#define BLOCK_SIZE ((size_t)128 << 10)
// Reading is serial, so more threads would only wait for it.
#define MAX_THREADS 16

typedef struct {
    sonde_input *input;
    sonde_json_tuning tuning;
    const sonde_json_consumer *consumer;
    int failed; // Atomic; only a hint to stop reading.

    GMutex read_lock; // Protects these four. Never held with the other lock.
    GString *tail;    // What followed the last boundary.
    uint64_t blocks_read;
    bool at_boundary, input_ended;

    GMutex turn_lock; // Protects `turn`. The rest belongs to the thread whose turn it is.
    GCond turn_changed;
    uint64_t turn;
    sonde_json_place place;
    sonde_json_text left_over;
    size_t retry_size; // Splitting again only at twice the size keeps the cost linear.
    int64_t open_objects;
    sonde_json_outcome *outcome;
    GError *error;
} stream;

typedef struct {
    sonde_json_text text;
    sonde_json_batch batch;
    uint64_t number, first_event;
    bool is_last, is_guessed;
    sonde_json_place guessed_end;
    GError *error;
} block;

static const sonde_json_place between_events = {true, SONDE_AFTER_COMMA};

static bool read_block(stream *self, block *next)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->read_lock);
    if (self->input_ended || g_atomic_int_get(&self->failed))
        return false;
    sonde_json_text *text = &next->text;
    size_t wanted = self->tuning.block_size;
    text->size = 0;
    sonde_json_text_reserve(text, self->tail->len + wanted);
    sonde_json_text_append(text, self->tail->str, self->tail->len);
    gssize count = sonde_input_read(self->input, text->data + text->size, wanted, &next->error);
    text->size += MAX(count, 0);
    next->number = self->blocks_read++;
    next->is_last = self->input_ended = count < (gssize)wanted;
    next->is_guessed = self->at_boundary;

    size_t cut =
        next->is_last ? 0 : sonde_json_guess_boundary((sonde_text){text->data, text->size});
    self->at_boundary = cut > 0;
    g_string_truncate(self->tail, 0);
    if (cut > 0) {
        g_string_append_len(self->tail, text->data + cut, (gssize)(text->size - cut));
        text->size = cut;
    }
    return true;
}

static bool guess_holds(const stream *self, const block *next)
{
    return next->is_guessed && self->left_over.size == 0 && self->place.in_events &&
           self->place.last == between_events.last;
}

// False if it waits for more text.
static bool split_again(stream *self, block *next)
{
    if (self->left_over.size > 0) {
        sonde_json_text_append(&self->left_over, next->text.data, next->text.size);
        if (self->left_over.size < self->retry_size && !next->is_last)
            return false;
        sonde_json_text joined = self->left_over;
        self->left_over = next->text;
        next->text = joined;
    }
    sonde_json_text_seal(&next->text, self->tuning.mark);
    sonde_json_split(&next->text, next->is_last, &self->place, &next->batch);
    return true;
}

static bool check_limits(const stream *self, const block *next, GError **error)
{
    const char *label = sonde_input_label(self->input);
    if (next->batch.status == SONDE_JSON_TOO_BROKEN)
        return sonde_fail(error, SONDE_ERROR_INPUT,
                          "%s has a long stretch that is too unlike JSON to repair; check that it "
                          "is a trace, or cut that part out",
                          label);
    if (next->batch.status == SONDE_JSON_TOO_DEEP)
        return sonde_fail(error, SONDE_ERROR_LIMIT,
                          "%s has nesting deeper than %d levels, which is the limit; check that it "
                          "is a trace",
                          label, SONDE_JSON_MAX_DEPTH);
    return next->text.size - next->batch.used <= SONDE_JSON_MAX_VALUE ||
           sonde_fail(error, SONDE_ERROR_LIMIT,
                      "%s has a string, event or metadata member longer than %zu MiB, which is "
                      "the limit; check that it is a trace, or remove that value",
                      label, SONDE_JSON_MAX_VALUE >> 20);
}

static void account(stream *self, block *next)
{
    const sonde_json_batch *batch = &next->batch;
    sonde_json_outcome *outcome = self->outcome;
    size_t rest = next->text.size - batch->used;
    self->left_over.size = 0;
    sonde_json_text_append(&self->left_over, next->text.data + batch->used, rest);
    self->retry_size = MIN(2 * rest, SONDE_JSON_MAX_VALUE + 1);
    self->open_objects += batch->open_objects;
    next->first_event = outcome->events;
    outcome->events += batch->event_count;
    outcome->has_event_list |= batch->has_event_list;
    outcome->ends_early = rest > 0 || self->place.in_events || self->open_objects > 0;
    for (int i = 0; i < SONDE_REPAIR_COUNT; i++)
        outcome->repairs[i] += batch->repairs[i];
}

// Whether the block's batch is now certain.
static bool settle(stream *self, block *next)
{
    if (self->error || (self->error = g_steal_pointer(&next->error)))
        return false;
    if (guess_holds(self, next))
        self->place = next->guessed_end;
    else if (!split_again(self, next))
        return false;
    if (!check_limits(self, next, &self->error))
        return false;
    account(self, next);
    return self->consumer->in_turn(self->consumer->context, &next->batch, next->first_event,
                                   &self->error);
}

static bool take_turn(stream *self, block *next)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->turn_lock);
    while (self->turn != next->number)
        g_cond_wait(&self->turn_changed, &self->turn_lock);
    bool is_certain = settle(self, next);
    if (self->error)
        g_atomic_int_set(&self->failed, true);
    self->turn++;
    g_cond_broadcast(&self->turn_changed);
    return is_certain;
}

static gpointer work(gpointer data)
{
    stream *self = data;
    void *state = NULL;
    block next = {0};
    sonde_json_batch_init(&next.batch);
    while (read_block(self, &next)) {
        if (next.is_guessed) {
            next.guessed_end = between_events;
            sonde_json_text_seal(&next.text, self->tuning.mark);
            sonde_json_split(&next.text, next.is_last, &next.guessed_end, &next.batch);
        }
        if (take_turn(self, &next)) {
            state =
                state ? state
                      : self->consumer->begin_thread(self->consumer->context, self->tuning.threads);
            self->consumer->take(state, &next.batch, next.first_event);
        }
    }
    if (state)
        self->consumer->end_thread(state);
    g_clear_error(&next.error);
    sonde_json_batch_clear(&next.batch);
    sonde_json_text_clear(&next.text);
    return NULL;
}

// GLib's count ignores the affinity that a batch system or taskset gives.
static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MAX_THREADS;
}

bool sonde_json_read(sonde_input *input, sonde_json_tuning tuning,
                     const sonde_json_consumer *consumer, sonde_json_outcome *outcome,
                     GError **error)
{
    tuning.block_size = tuning.block_size ? tuning.block_size : BLOCK_SIZE;
    tuning.threads = MIN(tuning.threads ? tuning.threads : usable_cores(), MAX_THREADS);
    tuning.mark = tuning.mark ? tuning.mark : sonde_stops_paths()->mark;
    *outcome = (sonde_json_outcome){0};
    g_autoptr(GString) tail = g_string_new(NULL);
    stream self = {input, tuning, consumer, .tail = tail, .outcome = outcome};
    g_mutex_init(&self.read_lock);
    g_mutex_init(&self.turn_lock);
    g_cond_init(&self.turn_changed);

    GThread *others[MAX_THREADS];
    for (int i = 1; i < tuning.threads; i++)
        others[i] = g_thread_new("import", work, &self);
    work(&self);
    for (int i = 1; i < tuning.threads; i++)
        g_thread_join(others[i]);

    g_mutex_clear(&self.read_lock);
    g_mutex_clear(&self.turn_lock);
    g_cond_clear(&self.turn_changed);
    sonde_json_text_clear(&self.left_over);
    if (self.error)
        g_propagate_error(error, self.error);
    return !self.error;
}
