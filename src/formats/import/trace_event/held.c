#include "formats/import/trace_event/held.h"

#include <xxhash.h>

#include "core/base/sorter.h"
#include "formats/import/trace_event/dialect.h"
#include "formats/import/trace_event/spool.h"

#define SORT_BUDGET ((size_t)8 << 20)
#define NO_TICKET (-1)
// How far down the open spans an asynchronous end looks for its name.
#define MAX_NAME_SEARCH 1024
// An event at time 0 is impossible if the rest of the trace starts this many of its own lengths
// later, and at least a day later. For device work that also has no duration, one length and a
// minute are enough.
#define IMPOSSIBLE_LENGTHS 100
#define MINUTE_NS (60 * SONDE_NS_PER_S)
#define DAY_NS (24 * 60 * MINUTE_NS)

// The first three fields are the sort key.
typedef struct {
    int64_t group, time_ns, order;
    int64_t ticket, value, tag;
} entry;

enum {
    HALVES, // value: the hash of the name. tag: sonde_half.
    // group: the flow. time_ns: the key's meaning. At the flow's start, order is 0 and value the
    // key; at its end they are the track and the time.
    LINKS,
    TASKS, // group: the track. order: -1 for a key, which is the value. tag: its meaning.
    EARLY,
    LIST_COUNT
};

struct sonde_held {
    GMutex lock;
    sonde_spool *spool;
    sonde_sorter *lists[LIST_COUNT];
};

typedef struct {
    sonde_held *held;
    sonde_appender *appender;
    sonde_range others;
    GByteArray *memory, *end_memory;
    GArray *args;
    uint64_t unclosed, unopened, impossible;
} releaser;

sonde_held *sonde_held_new(void)
{
    sonde_held *self = g_new(sonde_held, 1);
    g_mutex_init(&self->lock);
    self->spool = sonde_spool_new();
    for (int i = 0; i < LIST_COUNT; i++)
        self->lists[i] = sonde_sorter_new(sizeof(entry), 3, SORT_BUDGET);
    return self;
}

void sonde_held_free(sonde_held *self)
{
    if (!self)
        return;
    g_mutex_clear(&self->lock);
    sonde_spool_free(self->spool);
    for (int i = 0; i < LIST_COUNT; i++)
        sonde_sorter_free(self->lists[i]);
    g_free(self);
}

static void hold(sonde_held *self, int list, entry item, const sonde_event *event)
{
    g_mutex_lock(&self->lock);
    item.ticket = event ? sonde_spool_put(self->spool, event) : item.ticket;
    sonde_sorter_add(self->lists[list], &item);
    g_mutex_unlock(&self->lock);
}

void sonde_hold_half(sonde_held *self, const sonde_event *event, sonde_half half, int64_t group,
                     uint64_t place)
{
    bool is_named = event->flags & SONDE_FLAG_ASYNC && event->name.length > 0;
    int64_t name = is_named ? (int64_t)XXH3_64bits(event->name.data, event->name.length) : 0;
    hold(self, HALVES, (entry){group, event->start_ns, (int64_t)place, .value = name, .tag = half},
         event);
}

void sonde_hold_task(sonde_held *self, const sonde_event *task, uint64_t place)
{
    hold(self, TASKS, (entry){task->track, task->start_ns, (int64_t)place}, task);
}

void sonde_hold_link(sonde_held *self, const sonde_event *flow, bool is_start, int64_t flow_id,
                     sonde_meaning meaning, int64_t key)
{
    hold(self, LINKS,
         (entry){flow_id, meaning, is_start ? 0 : flow->track, NO_TICKET,
                 is_start ? key : flow->start_ns},
         NULL);
}

void sonde_hold_early(sonde_held *self, const sonde_event *event, uint64_t place)
{
    hold(self, EARLY, (entry){.order = (int64_t)place}, event);
}

static bool is_impossible(const releaser *self, const sonde_event *event)
{
    int64_t gap_ns = self->others.start_ns;
    if (event->start_ns > 0 || gap_ns > self->others.end_ns)
        return false;
    if (event->duration_ns == 0 && SONDE_BIT(event->kind) & SONDE_DEVICE_WORK)
        return gap_ns > MINUTE_NS && gap_ns > self->others.end_ns - gap_ns;
    return gap_ns > DAY_NS && gap_ns / IMPOSSIBLE_LENGTHS > self->others.end_ns - gap_ns;
}

static void release(releaser *self, const sonde_event *event)
{
    if (!is_impossible(self, event))
        sonde_append(self->appender, event);
    else if (event->type != SONDE_FLOW)
        self->impossible++;
}

static sonde_event fetch(releaser *self, const entry *item)
{
    return sonde_spool_get(self->held->spool, item->ticket, self->memory);
}

static void add_arg(releaser *self, sonde_event *event, sonde_arg arg)
{
    if (event->args != (sonde_arg *)self->args->data)
        g_array_append_vals(g_array_set_size(self->args, 0), event->args, event->arg_count);
    event->args = (sonde_arg *)g_array_append_val(self->args, arg)->data;
    event->arg_count++;
    event->shape_hint = 0;
}

static bool has_same_value(const sonde_arg *a, const sonde_arg *b)
{
    return a->type == b->type && (sonde_value_is_text(a->type) ? sonde_text_equal(a->text, b->text)
                                                               : a->integer == b->integer);
}

// Where both halves have an argument and disagree, the end's is kept as "NAME (end)".
static void merge_args(releaser *self, sonde_event *span, const sonde_event *end)
{
    uint32_t own_count = MIN(span->arg_count, MAX_NAME_SEARCH);
    for (uint32_t i = 0; i < end->arg_count; i++) {
        sonde_arg arg = end->args[i];
        uint32_t k = 0;
        while (k < own_count &&
               sonde_key_with_meaning(span->args[k].key, 0) != sonde_key_with_meaning(arg.key, 0))
            k++;
        if (!sonde_key_is_original(arg.key) ||
            (k < own_count && has_same_value(&span->args[k], &arg)))
            continue;
        if (k < own_count) {
            g_autofree char *name = g_strconcat(sonde_key_name(arg.key), " (end)", NULL);
            arg.key = sonde_key_intern(sonde_text_of(name), SONDE_ARG_NONE);
        }
        add_arg(self, span, arg);
    }
}

static void release_unfinished(releaser *self, const entry *begin)
{
    sonde_event span = fetch(self, begin);
    span.duration_ns = MAX(self->others.end_ns, MAX(span.start_ns, 0)) - span.start_ns;
    span.flags |= SONDE_FLAG_UNFINISHED;
    span.shape_hint = 0;
    self->unclosed++;
    release(self, &span);
}

static void release_end(releaser *self, GArray *open, const entry *item)
{
    sonde_event end = sonde_spool_get(self->held->spool, item->ticket, self->end_memory);
    guint index = open->len, lowest = index - MIN(index, MAX_NAME_SEARCH);
    while (index > lowest && item->value &&
           g_array_index(open, entry, index - 1).value != item->value)
        index--;
    if (index == lowest) {
        end.type = SONDE_INSTANT;
        end.shape_hint = 0;
        self->unopened++;
        release(self, &end);
        return;
    }
    sonde_event span = fetch(self, &g_array_index(open, entry, index - 1));
    g_array_remove_index(open, index - 1);
    span.duration_ns = end.start_ns - span.start_ns;
    merge_args(self, &span, &end);
    release(self, &span);
}

static void release_halves(releaser *self)
{
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(entry));
    for (const entry *item;;) {
        item = sonde_sorter_next(self->held->lists[HALVES]);
        if (open->len > 0 && (!item || item->group != g_array_index(open, entry, 0).group)) {
            for (guint i = 0; i < open->len; i++)
                release_unfinished(self, &g_array_index(open, entry, i));
            g_array_set_size(open, 0);
        }
        if (!item)
            return;
        if (item->tag == SONDE_HALF_BEGIN)
            g_array_append_vals(open, item, 1);
        else if (item->tag == SONDE_HALF_END)
            release_end(self, open, item);
        else
            release_unfinished(self, item);
    }
}

// Leaves each flow's key where the flow ends, just ahead of the task that starts there.
static void follow_links(sonde_held *self)
{
    entry start = {.order = -1};
    for (const entry *item; (item = sonde_sorter_next(self->lists[LINKS]));) {
        if (item->order == 0)
            start = *item;
        else if (start.order == 0 && start.group == item->group && start.time_ns == item->time_ns)
            sonde_sorter_add(self->lists[TASKS], &(entry){item->order, item->value, -1, NO_TICKET,
                                                          start.value, start.time_ns});
    }
}

static void release_task(releaser *self, const entry *item, const entry keys[2],
                         const sonde_ascend_details *details)
{
    sonde_event task = fetch(self, item);
    for (int i = 0; i < 2; i++) {
        if (keys[i].tag && keys[i].group == item->group && keys[i].time_ns == item->time_ns &&
            !sonde_event_arg(&task, keys[i].tag))
            add_arg(self, &task, sonde_arg_int(keys[i].tag, keys[i].value));
    }
    uint32_t count = 0;
    g_autofree sonde_arg *more = NULL;
    if (details && task.kind == SONDE_KIND_KERNEL) {
        int64_t stream = sonde_original_int(&task, "Physic Stream Id", -1);
        more = sonde_ascend_details_find(details, sonde_original_int(&task, "Stream Id", stream),
                                         sonde_original_int(&task, "Task Id", -1), task.start_ns,
                                         &count);
    }
    for (uint32_t i = 0; more && i < count; i++)
        add_arg(self, &task, more[i]);
    release(self, &task);
}

static void release_tasks(releaser *self, const sonde_ascend_details *details)
{
    entry keys[2] = {0};
    for (const entry *item; (item = sonde_sorter_next(self->held->lists[TASKS]));) {
        if (item->ticket == NO_TICKET)
            keys[item->tag == SONDE_ARG_OPERATOR_ID] = *item;
        else
            release_task(self, item, keys, details);
    }
}

static void report(const releaser *self, sonde_writer *writer)
{
    if (self->unclosed > 0)
        sonde_writer_problem(writer, SONDE_PROBLEM_WARNING, "unfinished_spans", self->unclosed,
                             "spans had no end; they are marked unfinished and last to the end of "
                             "the trace");
    if (self->unopened > 0)
        sonde_writer_problem(writer, SONDE_PROBLEM_WARNING, "unmatched_ends", self->unopened,
                             "ends of spans had no beginning; they are kept as instants");
    if (self->impossible > 0)
        sonde_writer_problem(writer, SONDE_PROBLEM_LOST, "zero_time", self->impossible,
                             "events at time 0, long before all others, were left out");
}

bool sonde_held_release(sonde_held *held, sonde_writer *writer, sonde_range others,
                        const sonde_ascend_details *details, GError **error)
{
    if (!sonde_spool_check(held->spool, error) || !sonde_sorter_rewind(held->lists[LINKS], error))
        return false;
    follow_links(held);
    for (int i = 0; i < LIST_COUNT; i++) {
        if (i != LINKS && !sonde_sorter_rewind(held->lists[i], error))
            return false;
    }
    g_autoptr(sonde_appender) appender = sonde_appender_new(writer);
    g_autoptr(GByteArray) memory = g_byte_array_new(), end_memory = g_byte_array_new();
    g_autoptr(GArray) args = g_array_new(false, false, sizeof(sonde_arg));
    releaser self = {held, appender, others, memory, end_memory, args};
    release_halves(&self);
    release_tasks(&self, details);
    for (const entry *item; (item = sonde_sorter_next(held->lists[EARLY]));) {
        sonde_event event = fetch(&self, item);
        release(&self, &event);
    }
    report(&self, writer);
    return sonde_spool_check(held->spool, error);
}
