// What the examples share: a device, a compiled program, and errors that end the run.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <sonde/markers.h>
#include <stdbool.h>

typedef struct {
    cl_context context;
    cl_command_queue queue;
    cl_program program;
} example;

#define CHECK(call) example_check((call), #call)
void example_check(cl_int status, const char *what);

// Whether the command line is "--fixed". Anything else prints the usage and exits.
bool example_is_fixed(int argc, char **argv);

// Compiles `source` for the first device of the first platform.
example example_open(const char *source);
void example_close(example *cl);

cl_kernel example_kernel(const example *cl, const char *name);
// A buffer of `count` floats, each set to `value`.
cl_mem example_buffer(const example *cl, size_t count, float value);
// Runs `count` work-items from `first` on.
void example_launch(const example *cl, cl_kernel kernel, size_t first, size_t count);
// Prints the mean of a buffer, by which the two versions of an example can be compared.
void example_print_mean(const example *cl, const char *label, cl_mem buffer, size_t count);

// Zeroed. The caller frees it.
float *example_floats(size_t count);
