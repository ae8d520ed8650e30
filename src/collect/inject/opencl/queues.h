// Command queues. They are all made with profiling, which is hidden if the program did not ask.
#pragma once

#include "collect/inject/opencl/pending.h"

typedef struct {
    sonde_cl_backlog *backlog;
    cl_device_id device;
    sonde_guest_track_id track;
    int64_t stream;
    bool out_of_order;
    bool profiling_hidden;
} sonde_cl_queue;

// `handle` is a queue that the driver has just accepted. One that an extension made is taken on
// now. False if there is no memory for that.
bool sonde_cl_queue_of(cl_command_queue handle, sonde_cl_queue *queue);

// These take any value as a handle.
cl_device_id sonde_cl_device_of(cl_command_queue handle);
bool sonde_cl_profiling_is_hidden(cl_command_queue handle);
