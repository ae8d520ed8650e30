// The target that "sonde doctor" records. It is a program of its own so that a driver which crashes
// or hangs cannot take the doctor with it.
//
// "sonde-probe host" sleeps inside a range. "sonde-probe opencl" writes a buffer on every device,
// and prints "loader PATH", then "device NAME" before it tries each and "failed STATUS" if it
// fails.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "sonde/markers.h"

enum {
    MAX_HANDLES = 64,
    SLEEP_NS = 20000000
};

static void *loader;

// OpenCL is optional, so it is not linked.
#define CL(name) ((__typeof__(((cl_icd_dispatch *)0)->name))dlsym(loader, #name))

static cl_int write_buffer(cl_context context, cl_command_queue queue)
{
    static char data[4096];
    cl_int status;
    cl_mem buffer = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, sizeof data, NULL, &status);
    if (!buffer)
        return status;
    status = CL(clEnqueueWriteBuffer)(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL);
    CL(clReleaseMemObject)(buffer);
    return status;
}

static cl_int use_device(cl_device_id device)
{
    cl_int status;
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, &status);
    if (!context)
        return status;
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, &status);
    if (queue) {
        status = write_buffer(context, queue);
        CL(clReleaseCommandQueue)(queue);
    }
    CL(clReleaseContext)(context);
    return status;
}

static void probe_platform(cl_platform_id platform)
{
    cl_device_id devices[MAX_HANDLES];
    cl_uint count = 0;
    CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, MAX_HANDLES, devices, &count);
    for (cl_uint i = 0; i < count && i < MAX_HANDLES; i++) {
        char name[1024] = "";
        CL(clGetDeviceInfo)(devices[i], CL_DEVICE_NAME, sizeof name - 1, name, NULL);
        printf("device %s\n", name);
        cl_int status = use_device(devices[i]);
        if (status != CL_SUCCESS)
            printf("failed %d\n", status);
    }
}

static void probe_opencl(void)
{
    Dl_info found;
    loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    if (!loader || !dladdr(dlsym(loader, "clGetPlatformIDs"), &found))
        return;
    printf("loader %s\n", found.dli_fname);
    cl_platform_id platforms[MAX_HANDLES];
    cl_uint count = 0;
    CL(clGetPlatformIDs)(MAX_HANDLES, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_HANDLES; i++)
        probe_platform(platforms[i]);
}

// Prints how long the sleep took by the system's clock, at least and at most.
static void probe_host(void)
{
    struct timespec times[4];
    sonde_mark("ready");
    clock_gettime(CLOCK_MONOTONIC_RAW, &times[0]);
    sonde_range_push("sleep");
    clock_gettime(CLOCK_MONOTONIC_RAW, &times[1]);
    nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
    clock_gettime(CLOCK_MONOTONIC_RAW, &times[2]);
    sonde_range_pop();
    clock_gettime(CLOCK_MONOTONIC_RAW, &times[3]);
    long long ns[4];
    for (int i = 0; i < 4; i++)
        ns[i] = times[i].tv_sec * 1000000000LL + times[i].tv_nsec;
    printf("%lld %lld\n", ns[2] - ns[1], ns[3] - ns[0]);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], "opencl") == 0)
        probe_opencl();
    else
        probe_host();
    return 0;
}
