// Prints the host's time per kernel launch, from its enqueue to the release of its event.
//
// The launches of a batch wait behind a user event, so that the device's threads do not compete
// with the host while it is timed. Thread CPU time leaves out the wait for the device.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <time.h>

enum {
    BATCH = 100,
    BATCHES = 1000
};

static double thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static cl_int run_batch(cl_context context, cl_command_queue queue, cl_kernel kernel)
{
    const size_t one = 1;
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_int status = clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
    for (int i = 0; i < BATCH; i++)
        status |= clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    return status | clFinish(queue);
}

int main(void)
{
    const char *source = "kernel void nothing(void) {}";
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);

    cl_int status = run_batch(context, queue, kernel);
    double start = thread_ns();
    for (int i = 0; i < BATCHES; i++)
        status |= run_batch(context, queue, kernel);
    printf("%.1f\n", (thread_ns() - start) / (BATCH * BATCHES));
    return status != CL_SUCCESS;
}
