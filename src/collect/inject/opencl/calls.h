// API calls as events on the calling thread.
#pragma once

#include "collect/inject/opencl/attach.h"

// The identity of a command. All zero for none.
typedef struct {
    int64_t correlation;
    int64_t stream;
} sonde_cl_command_id;

// What a call has to say besides its status. Members that are 0 are left out.
typedef struct {
    int64_t correlation;
    uint64_t bytes;
    sonde_cl_command_id awaited;
    uint16_t flags;
} sonde_cl_details;

void sonde_cl_define_calls(void);
const char *sonde_cl_function_name(sonde_cl_function function);

void sonde_cl_enter(sonde_guest_call *call, sonde_cl_function function);
// Both return `status`.
cl_int sonde_cl_leave(sonde_guest_call *call, cl_int status);
cl_int sonde_cl_leave_with(sonde_guest_call *call, cl_int status, const sonde_cl_details *details);

// For the functions that give their status through a pointer, which the program may leave NULL.
static inline void sonde_cl_give_status(cl_int *status_ret, cl_int status)
{
    if (status_ret)
        *status_ret = status;
}

// The `absent` mask that leaves out every value that is 0.
static inline uint32_t sonde_cl_zero_values(const sonde_guest_value *values, unsigned count)
{
    uint32_t mask = 0;
    for (unsigned i = 0; i < count; i++)
        mask |= (uint32_t)(values[i].integer == 0) << i;
    return mask;
}

#define SONDE_CL_FIELD(meaning)                              \
    {                                                        \
        NULL, SONDE_WIRE_ARG_##meaning, SONDE_WIRE_VALUE_INT \
    }
