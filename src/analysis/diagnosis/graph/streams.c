// Work on devices: what lets each operation start, and which calls wait for it.
#include "analysis/diagnosis/graph/builder.h"

// What a device or a woken thread commonly takes to react. A longer delay has a cause.
#define REACTION_NS (20 * SONDE_NS_PER_US)
// Drivers block a launch when about a thousand are outstanding.
#define FULL_QUEUE_LAUNCHES 256

// The stream of `process`, other than `except`, whose latest operation ended last.
static sonde_lane *latest_stream(const sonde_process *process, const sonde_lane *except)
{
    return process->ended[process->ended[0] == except];
}

static sonde_launch find_launch(sonde_builder *builder, sonde_lane *stream,
                                const sonde_open_span *work, bool *is_inferred)
{
    const sonde_launch none = {.step = SONDE_OUTSIDE_STEPS};
    if (work->correlation == SONDE_ABSENT)
        return none;
    sonde_process *process = stream->process;
    const sonde_launch *found =
        sonde_recent_find(builder->launches, process->id, work->correlation);
    if (found)
        return *found;
    // A device's clock can be behind, so that work seems to start before its launch. Correlations
    // rise, which tells this from a launch that was made before the trace began.
    sonde_lane *thread = stream->partner ? stream->partner : process->caller;
    if (!thread || work->correlation <= thread->thread.correlation ||
        work->range.start_ns > thread->extent.end_ns)
        return none;
    *is_inferred = true;
    bool waits = thread->top && thread->top->activity == SONDE_DOING_SYNC;
    return (sonde_launch){
        .thread = thread,
        .start_ns = waits ? thread->last_ns : work->range.start_ns,
        .number = thread->launches,
        .node = waits ? thread->last : sonde_lane_advance(builder, thread, work->range.start_ns),
        .name_id = SONDE_UNNAMED,
        .step = process->step,
    };
}

// The call that `event` belongs to, if it has not returned yet.
static sonde_open_span *open_call(const sonde_launch *launch)
{
    sonde_open_span *top = launch->thread ? launch->thread->top : NULL;
    return top && top->start == launch->node && top->kind == SONDE_KIND_API ? top : NULL;
}

static void note_awaited_stream(sonde_lane *stream, const sonde_event *event)
{
    int64_t number = sonde_event_int(event, SONDE_ARG_WAIT_STREAM, SONDE_ABSENT);
    for (guint i = 0; number != SONDE_ABSENT && i < stream->process->streams->len; i++) {
        sonde_lane *other = stream->process->streams->pdata[i];
        if (other != stream && other->track->info.number == number &&
            other->track->device == stream->track->device) {
            stream->stream.waits_for = other;
            stream->stream.wait_correlation =
                sonde_event_int(event, SONDE_ARG_WAIT_CORRELATION, INT64_MAX);
        }
    }
}

// A wait on a device says which stream a call, or the next operation, waits for.
static void note_wait(sonde_builder *builder, sonde_lane *stream, const sonde_event *event,
                      const sonde_open_span *span)
{
    const sonde_launch *launch =
        sonde_recent_find(builder->launches, stream->process->id, span->correlation);
    sonde_open_span *call = launch ? open_call(launch) : NULL;
    if (call && call->action == SONDE_ACTION_SYNC_STREAM && stream->last)
        call->awaited = stream;
    note_awaited_stream(stream, event);
}

// An operation that starts well after it could have, just as another stream's ends, waited for it.
static void follow_other_stream(sonde_builder *builder, sonde_lane *stream,
                                const sonde_launch *launch, int64_t now_ns)
{
    const sonde_lane *named = g_steal_pointer(&stream->stream.waits_for);
    if (named && named->ended && named->stream.ended_correlation <= stream->stream.wait_correlation)
        sonde_lane_follow(builder, stream, named, false);
    sonde_range delay = {MAX(stream->last_ns, builder->graph->run.start_ns), now_ns};
    if (launch->node)
        delay.start_ns = MAX(delay.start_ns, launch->start_ns);
    if (stream->top || sonde_range_length(delay) <= REACTION_NS)
        return;
    const sonde_lane *other = latest_stream(stream->process, stream);
    if (other &&
        (launch->node ? sonde_ends_wait(delay, other->ended_ns) : other->ended_ns > delay.start_ns))
        sonde_lane_follow(builder, stream, other, true);
}

static int64_t block_count(const sonde_event *event)
{
    int64_t blocks = sonde_event_int(event, SONDE_ARG_GRID_X, -1);
    if (__builtin_mul_overflow(blocks, sonde_event_int(event, SONDE_ARG_GRID_Y, 1), &blocks) ||
        __builtin_mul_overflow(blocks, sonde_event_int(event, SONDE_ARG_GRID_Z, 1), &blocks))
        return INT64_MAX;
    return blocks;
}

static void describe_copy(sonde_operation *copy, const sonde_event *event,
                          const sonde_launch *launch)
{
    copy->bytes = sonde_event_int(event, SONDE_ARG_BYTES, -1);
    copy->is_pageable =
        sonde_event_int(event, SONDE_ARG_SOURCE_MEMORY, -1) == SONDE_MEMORY_PAGEABLE ||
        sonde_event_int(event, SONDE_ARG_TARGET_MEMORY, -1) == SONDE_MEMORY_PAGEABLE;
    // A copy of pageable memory blocks even when it is asked for as asynchronous.
    sonde_open_span *call = open_call(launch);
    bool stays_on_device =
        sonde_event_int(event, SONDE_ARG_DIRECTION, -1) == SONDE_DEVICE_TO_DEVICE;
    bool blocks = event->kind == SONDE_KIND_COPY &&
                  ((launch->is_blocking && !stays_on_device) ||
                   (call && copy->is_pageable && event->api != SONDE_API_OPENCL));
    copy->activity = blocks ? SONDE_DOING_BLOCKING_COPY : SONDE_DOING_COPY;
    if (blocks && call && call->activity == SONDE_DOING_LAUNCH)
        call->activity = SONDE_DOING_BLOCKING_COPY;
}

static sonde_operation describe(const sonde_lane *stream, const sonde_event *event,
                                const sonde_open_span *span, const sonde_launch *launch)
{
    sonde_operation work = {.range = span->range,
                            .launch_ns = launch->start_ns,
                            .launch = launch->node,
                            .name_id = event->name_id,
                            .device = stream->track->device,
                            .step = span->step,
                            .activity = SONDE_DOING_KERNEL,
                            .is_subtask = event->kind == SONDE_KIND_SUBTASK,
                            .is_wait = event->flags & SONDE_FLAG_WAIT,
                            .follows_sync = launch->follows_sync};
    if (work.is_subtask || event->kind == SONDE_KIND_COLLECTIVE ||
        (event->kind == SONDE_KIND_KERNEL && event->flags & SONDE_FLAG_COMMUNICATION)) {
        work.activity = SONDE_DOING_COMMUNICATION;
        work.peer = sonde_event_int(event, work.is_wait ? SONDE_ARG_PEER : SONDE_ARG_BYTES, -1);
    } else if (event->kind == SONDE_KIND_COPY || event->kind == SONDE_KIND_MEMSET) {
        describe_copy(&work, event, launch);
    } else {
        work.blocks = block_count(event);
    }
    return work;
}

// Without a launch, the work may name its step, as in a table of kernels with no host side.
static int32_t step_without_launch(sonde_builder *builder, sonde_process *process,
                                   const sonde_event *event, sonde_range range)
{
    sonde_graph_step *latest = process->step == SONDE_OUTSIDE_STEPS
                                   ? NULL
                                   : sonde_graph_step_at(builder->graph, process->step);
    int64_t number = sonde_event_int(event, SONDE_ARG_STEP, SONDE_ABSENT);
    if (number == SONDE_ABSENT || process->threads[0])
        return latest && range.start_ns < latest->range.end_ns ? process->step
                                                               : SONDE_OUTSIDE_STEPS;
    if (latest && number <= latest->number) {
        latest->range = sonde_range_hull(latest->range, range);
        return process->step;
    }
    const sonde_graph_step step = {range, number, INT64_MIN, .process = process->id};
    g_array_append_val(builder->graph->steps, step);
    return process->step = builder->graph->steps->len - 1;
}

static void add_operation(sonde_builder *builder, sonde_operation operation)
{
    *(sonde_operation *)sonde_paged_append(builder->graph->operations) = operation;
}

static void begin_work(sonde_builder *builder, sonde_lane *stream, const sonde_event *event,
                       sonde_open_span *span)
{
    builder->graph->api = event->api;
    bool is_inferred = false;
    const sonde_launch launch = find_launch(builder, stream, span, &is_inferred);
    note_awaited_stream(stream, event);
    follow_other_stream(builder, stream, &launch, span->range.start_ns);
    bool was_launched_late = launch.start_ns > stream->last_ns;
    sonde_node *node = sonde_lane_append(builder, stream, span->range.start_ns,
                                         (sonde_cause){launch.node, is_inferred});
    if (!stream->top && !launch.node) {
        node->activity = SONDE_DOING_UNKNOWN_IDLE;
    } else if (!stream->top && was_launched_late) {
        node->activity = SONDE_DOING_LAUNCH;
        node->name_id = launch.name_id;
    }
    span->start = stream->last;
    span->step = launch.node ? launch.step
                             : step_without_launch(builder, stream->process, event, span->range);
    const sonde_operation work = describe(stream, event, span, &launch);
    add_operation(builder, work);
    span->activity = work.activity;
    if (launch.thread) {
        stream->partner = launch.thread;
        stream->launches = launch.number;
        launch.thread->partner = stream;
    }
    sonde_open_span *call = open_call(&launch);
    if (call && call->activity == SONDE_DOING_BLOCKING_COPY)
        call->awaited = stream;
    if (work.activity == SONDE_DOING_COMMUNICATION)
        sonde_collective_begin(builder, stream, event, span);
    sonde_lane_open(builder, stream, span);
}

void sonde_stream_begin(sonde_builder *builder, sonde_lane *stream, const sonde_event *event,
                        sonde_open_span *span)
{
    if (SONDE_BIT(event->kind) & SONDE_DEVICE_WORK)
        begin_work(builder, stream, event, span);
    else if (event->kind == SONDE_KIND_SYNC)
        note_wait(builder, stream, event, span);
    else if (event->kind == SONDE_KIND_SUBTASK)
        add_operation(builder, describe(stream, event, span, &(sonde_launch){0}));
}

void sonde_stream_end(sonde_builder *builder, sonde_lane *stream, const sonde_open_span *span)
{
    bool communicates = span->activity == SONDE_DOING_COMMUNICATION;
    sonde_cause peer = communicates ? sonde_last_arrival(builder, stream, span) : (sonde_cause){0};
    sonde_lane_append(builder, stream, span->range.end_ns, peer)->is_milestone = true;
    builder->graph->last_work = stream->last;
    sonde_process *process = stream->process;
    if (process->ended[0] != stream) {
        process->ended[1] = process->ended[0];
        process->ended[0] = stream;
    }
    if (!stream->stream.is_unsynced)
        g_ptr_array_add(process->unsynced, stream);
    stream->stream.is_unsynced = true;
    stream->stream.ended_correlation = span->correlation;
    if (span->step != SONDE_OUTSIDE_STEPS) {
        sonde_graph_step *step = sonde_graph_step_at(builder->graph, span->step);
        step->done = stream->last;
        step->done_ns = span->range.end_ns;
    }
}

// A device's clock can be ahead, so that work seems to outlast the call that waited for it.
static bool is_about_to_end(const sonde_lane *stream, sonde_range wait)
{
    if (!stream || !stream->top)
        return false;
    const sonde_range work = stream->top->range;
    return work.end_ns - wait.end_ns <= sonde_range_overlap(work, wait) / 4;
}

static bool has_just_ended(const sonde_lane *stream, sonde_range wait)
{
    return stream && stream->ended_ns > wait.start_ns &&
           wait.end_ns - stream->ended_ns <= REACTION_NS;
}

static sonde_cause end_of_wait(sonde_builder *builder, sonde_lane *thread,
                               const sonde_open_span *call)
{
    const sonde_range wait = call->range;
    sonde_lane *stream = call->awaited, *own = thread->partner;
    if (!stream)
        stream = has_just_ended(own, wait) ? own : latest_stream(thread->process, NULL);
    bool is_inferred =
        !call->awaited && call->action != SONDE_ACTION_SYNC_DEVICE &&
        (call->action != SONDE_ACTION_SYNC_STREAM || thread->process->streams->len > 1);
    sonde_lane *running = call->awaited ? call->awaited : own;
    if (!has_just_ended(stream, wait) && is_about_to_end(running, wait))
        return (sonde_cause){sonde_lane_advance(builder, running, wait.end_ns), is_inferred};
    if (stream && (stream->ended_ns > wait.start_ns || call->awaited))
        return (sonde_cause){stream->ended, is_inferred};
    // The work was done already, but a replay must still wait for it.
    if (own && !own->top && call->action == SONDE_ACTION_SYNC_STREAM)
        return (sonde_cause){own->ended, is_inferred};
    return (sonde_cause){0};
}

static void follow_whole_device(sonde_builder *builder, sonde_lane *thread)
{
    GPtrArray *streams = thread->process->unsynced;
    for (guint i = thread->partner ? streams->len : 0; i-- > 0;) {
        sonde_lane *stream = streams->pdata[i];
        if (!stream->top && stream->track->device == thread->partner->track->device) {
            stream->stream.is_unsynced = false;
            g_ptr_array_remove_index_fast(streams, i);
            sonde_lane_follow(builder, thread, stream, false);
        }
    }
}

sonde_cause sonde_awaited_work(sonde_builder *builder, sonde_lane *thread,
                               const sonde_open_span *call)
{
    if (call->activity == SONDE_DOING_SYNC || call->activity == SONDE_DOING_BLOCKING_COPY) {
        thread->thread.has_synced = true;
        if (call->action == SONDE_ACTION_SYNC_DEVICE)
            follow_whole_device(builder, thread);
        return end_of_wait(builder, thread, call);
    }
    // Other calls wait without saying so: a free drains the device, a launch meets a full queue.
    const sonde_lane *own = thread->partner;
    if (!own || sonde_range_length(call->range) < REACTION_NS ||
        own->ended_ns <= call->range.start_ns)
        return (sonde_cause){0};
    bool drained = call->action == SONDE_ACTION_FREE && !own->top;
    bool was_full = own->partner == thread && call->activity == SONDE_DOING_LAUNCH &&
                    thread->launches - own->launches >= FULL_QUEUE_LAUNCHES;
    return drained || was_full ? (sonde_cause){own->ended, .is_inferred = true} : (sonde_cause){0};
}
