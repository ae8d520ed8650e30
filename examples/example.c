#include "example.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Fixed, because PoCL compiles a kernel anew for each size that it is run with.
static const size_t group_size = 64;

void example_check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with OpenCL error %d; try 'sonde doctor'\n", what, status);
        exit(1);
    }
}

bool example_is_fixed(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && strcmp(argv[1], "--fixed") != 0)) {
        fprintf(stderr, "usage: %s [--fixed]\n", argv[0]);
        exit(2);
    }
    return argc == 2;
}

example example_open(const char *source)
{
    example cl;
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    sonde_range_push("set up");
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl.context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    example_check(status, "clCreateContext");
    cl.queue = clCreateCommandQueue(cl.context, device, 0, &status);
    example_check(status, "clCreateCommandQueue");
    cl.program = clCreateProgramWithSource(cl.context, 1, &source, NULL, &status);
    example_check(status, "clCreateProgramWithSource");
    CHECK(clBuildProgram(cl.program, 1, &device, "", NULL, NULL));
    sonde_range_pop();
    return cl;
}

void example_close(example *cl)
{
    CHECK(clReleaseProgram(cl->program));
    CHECK(clReleaseCommandQueue(cl->queue));
    CHECK(clReleaseContext(cl->context));
}

cl_kernel example_kernel(const example *cl, const char *name)
{
    cl_int status;
    cl_kernel kernel = clCreateKernel(cl->program, name, &status);
    example_check(status, "clCreateKernel");
    return kernel;
}

cl_mem example_buffer(const example *cl, size_t count, float value)
{
    cl_int status;
    size_t bytes = count * sizeof value;
    cl_mem buffer = clCreateBuffer(cl->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    example_check(status, "clCreateBuffer");
    CHECK(clEnqueueFillBuffer(cl->queue, buffer, &value, sizeof value, 0, bytes, 0, NULL, NULL));
    return buffer;
}

void example_launch(const example *cl, cl_kernel kernel, size_t first, size_t count)
{
    CHECK(clEnqueueNDRangeKernel(cl->queue, kernel, 1, &first, &count, &group_size, 0, NULL, NULL));
}

void example_print_mean(const example *cl, const char *label, cl_mem buffer, size_t count)
{
    float *values = example_floats(count);
    CHECK(clEnqueueReadBuffer(cl->queue, buffer, CL_TRUE, 0, count * sizeof *values, values, 0,
                              NULL, NULL));
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    printf("%s: %.4f\n", label, sum / (double)count);
    free(values);
}

float *example_floats(size_t count)
{
    float *values = calloc(count, sizeof *values);
    if (!values) {
        perror("calloc");
        exit(1);
    }
    return values;
}
