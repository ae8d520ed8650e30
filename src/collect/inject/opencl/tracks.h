// The tracks under a process: device > context > stream.
#pragma once

#include "collect/inject/opencl/attach.h"

// Defines a stream, and its context and device if they are new. Streams are numbered from 1 in the
// process. Returns SONDE_GUEST_NO_TRACK if there is no room for more.
sonde_guest_track_id sonde_cl_define_stream(cl_device_id device, cl_context context,
                                            bool out_of_order, int64_t *number);
