#include "collect/inject/opencl/events.h"

#include <stdlib.h>

#include "collect/inject/opencl/handles.h"
#include "collect/inject/opencl/queues.h"

typedef struct {
    cl_event handle;
    sonde_cl_command_id command;
    uint32_t references; // The program's.
} known_event;

static void *known_events;

void sonde_cl_remember_event(cl_event handle, sonde_cl_command_id command)
{
    known_event *fresh = malloc(sizeof *fresh);
    if (!fresh)
        return;
    *fresh = (known_event){handle, command, .references = 1};
    sonde_cl_lock();
    known_event *known = sonde_cl_insert(&known_events, fresh);
    if (known)
        *known = *fresh;
    sonde_cl_unlock();
    if (known != fresh)
        free(fresh);
}

static void count_reference(cl_event handle, int change)
{
    sonde_cl_lock();
    known_event *known = sonde_cl_find(&known_events, handle);
    bool gone = known && (known->references += change) == 0;
    if (gone)
        sonde_cl_remove(&known_events, handle);
    sonde_cl_unlock();
    if (gone)
        free(known);
}

static sonde_cl_command_id command_of(cl_event handle)
{
    sonde_cl_lock();
    const known_event *known = sonde_cl_find(&known_events, handle);
    sonde_cl_command_id command = known ? known->command : (sonde_cl_command_id){0};
    sonde_cl_unlock();
    return command;
}

sonde_cl_command_id sonde_cl_latest_command(cl_uint count, const cl_event *events, int64_t except)
{
    sonde_cl_command_id latest = {0};
    for (cl_uint i = 0; events && i < count; i++) {
        sonde_cl_command_id command = command_of(events[i]);
        if (command.stream != except && command.correlation > latest.correlation)
            latest = command;
    }
    return latest;
}

cl_int sonde_clRetainEvent(cl_event event)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clRetainEvent);
    count_reference(event, 1);
    return sonde_cl_leave(&call, sonde_cl_next(event)->clRetainEvent(event));
}

cl_int sonde_clReleaseEvent(cl_event event)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clReleaseEvent);
    // First, because the driver may give the address to another thread at once.
    count_reference(event, -1);
    return sonde_cl_leave(&call, sonde_cl_next(event)->clReleaseEvent(event));
}

static cl_command_queue queue_of(cl_event event)
{
    cl_command_queue queue = NULL;
    sonde_cl_next(event)->clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    return queue;
}

// Of finished events, the command that ended last. Devices have clocks of their own, so between
// two of them it is the one issued later.
static sonde_cl_command_id last_to_end(cl_uint count, const cl_event *events)
{
    if (count == 1)
        return command_of(events[0]);
    sonde_cl_command_id last = {0};
    cl_device_id last_device = NULL;
    cl_ulong last_end = 0;
    sonde_cl_guest->suspend();
    for (cl_uint i = 0; i < count; i++) {
        sonde_cl_command_id command = command_of(events[i]);
        if (!command.correlation)
            continue;
        cl_ulong end = 0;
        sonde_cl_next(events[i])->clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END,
                                                          sizeof end, &end, NULL);
        cl_device_id device = sonde_cl_device_of(queue_of(events[i]));
        if (last.correlation && device == last_device ? end > last_end
                                                      : command.correlation > last.correlation) {
            last = command;
            last_device = device;
            last_end = end;
        }
    }
    sonde_cl_guest->resume();
    return last;
}

cl_int sonde_clWaitForEvents(cl_uint count, const cl_event *events)
{
    sonde_guest_call call;
    sonde_cl_details details = {0};
    sonde_cl_enter(&call, SONDE_CL_clWaitForEvents);
    cl_int status =
        sonde_cl_next(count && events ? events[0] : NULL)->clWaitForEvents(count, events);
    if (status == CL_SUCCESS && events)
        details.awaited = last_to_end(count, events);
    sonde_cl_leave_with(&call, status, &details);
    sonde_cl_collect_after(&call, details.awaited);
    return status;
}

cl_int sonde_clGetEventInfo(cl_event event, cl_event_info name, size_t size, void *value,
                            size_t *size_ret)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clGetEventInfo);
    cl_int status = sonde_cl_leave(
        &call, sonde_cl_next(event)->clGetEventInfo(event, name, size, value, size_ret));
    // Polling is a way to wait.
    if (status == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value &&
        *(const cl_int *)value == CL_COMPLETE)
        sonde_cl_collect_all();
    return status;
}

cl_int sonde_clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t size,
                                     void *value, size_t *size_ret)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clGetEventProfilingInfo);
    if (sonde_cl_profiling_is_hidden(queue_of(event)))
        return sonde_cl_leave(&call, CL_PROFILING_INFO_NOT_AVAILABLE);
    return sonde_cl_leave(
        &call, sonde_cl_next(event)->clGetEventProfilingInfo(event, name, size, value, size_ret));
}
