// The events that the program holds, and the commands that they stand for.
#pragma once

#include "collect/inject/opencl/calls.h"

// The program has just been given `event`.
void sonde_cl_remember_event(cl_event event, sonde_cl_command_id command);

// The most recent command of a wait list that is not on the stream `except`.
sonde_cl_command_id sonde_cl_latest_command(cl_uint count, const cl_event *events, int64_t except);
