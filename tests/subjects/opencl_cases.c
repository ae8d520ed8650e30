// OpenCL programs for test_opencl.py. The first argument names the case.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) require((call), __LINE__)
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define NO_EVENTS 0, NULL, NULL

enum {
    BYTES = 4096,
    THREADS = 4,
    MAX_DEVICES = 2
};

static cl_platform_id platform;
static cl_device_id devices[MAX_DEVICES];
static cl_uint device_count;
static cl_context context;
static cl_mem buffer;
static cl_kernel kernel;
static char host[BYTES];

static void require(cl_int status, int line)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "line %d: OpenCL error %d\n", line, status);
        exit(1);
    }
}

static cl_kernel build(const char *name)
{
    char text[1024];
    const char *source = text;
    snprintf(text, sizeof text, "kernel void %s(global int *out) { out[0] = 1; }", name);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel made = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(made, 0, sizeof buffer, &buffer));
    return made;
}

static void open_platform(void)
{
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &device_count));
    context = clCreateContext(NULL, device_count, devices, NULL, NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
    kernel = build("touch");
}

static cl_command_queue new_queue(unsigned device, cl_command_queue_properties bits)
{
    return clCreateCommandQueue(context, devices[device % device_count], bits, NULL);
}

static void launch(cl_command_queue queue, cl_event after, cl_event *event)
{
    const size_t one = 1;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, after ? 1 : 0,
                              after ? &after : NULL, event));
}

static void launch_many(cl_command_queue queue, int count)
{
    for (int i = 0; i < count; i++)
        launch(queue, NULL, NULL);
}

static void kernels(void)
{
    cl_command_queue queue = new_queue(0, 0);
    const size_t global[] = {64, 6, 4}, local[] = {8, 2, 1};
    OK(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, NO_EVENTS));
    OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, NULL, NO_EVENTS));
    OK(clEnqueueTask(queue, kernel, NO_EVENTS));
    OK(clFinish(queue));
}

static void long_name(void)
{
    char name[601] = "";
    kernel = build(memset(name, 'k', sizeof name - 1));
    kernels();
}

static void use_images(cl_command_queue queue)
{
    const size_t origin[] = {0, 0, 0}, region[] = {8, 4, 1};
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 16, 16};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    cl_mem other = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    size_t row;
    OK(clEnqueueFillImage(queue, image, host, origin, region, NO_EVENTS));
    OK(clEnqueueWriteImage(queue, image, CL_FALSE, origin, region, 0, 0, host, NO_EVENTS));
    OK(clEnqueueCopyImage(queue, image, other, origin, origin, region, NO_EVENTS));
    OK(clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, 0, NO_EVENTS));
    OK(clEnqueueCopyBufferToImage(queue, buffer, image, 0, origin, region, NO_EVENTS));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, host, NO_EVENTS));
    void *pixels = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin, region, &row, NULL,
                                     NO_EVENTS, NULL);
    OK(clEnqueueUnmapMemObject(queue, image, pixels, NO_EVENTS));
}

static void use_shared_memory(cl_command_queue queue)
{
    char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, BYTES, 0);
    OK(clEnqueueSVMMemFill(queue, shared, host, 1, 700, NO_EVENTS));
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, shared + 8, 800, NO_EVENTS));
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, shared, 900, NO_EVENTS));
    OK(clEnqueueSVMUnmap(queue, shared, NO_EVENTS));
    OK(clFinish(queue));
    clSVMFree(context, shared);
}

static void transfers(void)
{
    cl_command_queue queue = new_queue(0, 0);
    cl_mem staging = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, NULL);
    const size_t origin[] = {0, 0, 0}, region[] = {5, 3, 2};
    OK(clEnqueueFillBuffer(queue, buffer, host, 4, 0, 100, NO_EVENTS));
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 200, host, NO_EVENTS));
    OK(clEnqueueCopyBuffer(queue, buffer, staging, 0, 0, 300, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 400, host, NO_EVENTS));
    char *pinned =
        clEnqueueMapBuffer(queue, staging, CL_TRUE, CL_MAP_WRITE, 0, 600, NO_EVENTS, NULL);
    OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 500, pinned + 16, NO_EVENTS));
    OK(clEnqueueUnmapMemObject(queue, staging, pinned, NO_EVENTS));
    OK(clEnqueueWriteBufferRect(queue, buffer, CL_FALSE, origin, origin, region, 0, 0, 0, 0, host,
                                NO_EVENTS));
    OK(clEnqueueCopyBufferRect(queue, buffer, staging, origin, origin, region, 0, 0, 0, 0,
                               NO_EVENTS));
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin, region, 0, 0, 0, 0, host,
                               NO_EVENTS));
    OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, 0, NO_EVENTS));
    use_images(queue);
    use_shared_memory(queue);
}

static void describe_queue(cl_command_queue queue)
{
    cl_queue_properties list[8] = {0};
    cl_command_queue_properties bits = 0;
    size_t size = 99;
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    SHOW(bits);
    SHOW(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size));
    SHOW(size);
    SHOW(list[0]);
    SHOW(list[1]);
    cl_event event;
    cl_ulong time = 0;
    launch(queue, NULL, &event);
    OK(clWaitForEvents(1, &event));
    SHOW(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    SHOW(time != 0);
    OK(clReleaseEvent(event));
    OK(clReleaseCommandQueue(queue));
}

// Everything here must come out the same with and without the profiler.
static void observations(void)
{
    const cl_queue_properties lists[][3] = {
        {0},
        {CL_QUEUE_PROPERTIES, 0, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
    };
    describe_queue(new_queue(0, 0));
    describe_queue(new_queue(0, CL_QUEUE_PROFILING_ENABLE));
    describe_queue(clCreateCommandQueueWithProperties(context, devices[0], NULL, NULL));
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        describe_queue(clCreateCommandQueueWithProperties(context, devices[0], lists[i], NULL));

    cl_command_queue queue = new_queue(0, 0);
    cl_event untouched = (cl_event)host;
    cl_int status;
    SHOW(clEnqueueMarker(queue, NULL));
    SHOW(clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES, 1, host, 0, NULL, &untouched));
    SHOW(untouched == (cl_event)host);
    SHOW(clEnqueueNDRangeKernel(queue, kernel, 4, NULL, NULL, NULL, NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(NULL, kernel, 1, NULL, NULL, NULL, NO_EVENTS));
    SHOW(clEnqueueReadBufferRect(queue, buffer, 1, NULL, NULL, NULL, 0, 0, 0, 0, host, NO_EVENTS));
    SHOW(clWaitForEvents(0, NULL));
    SHOW(clFinish(NULL));
    SHOW(clCreateKernel(NULL, "none", &status) != NULL);
    SHOW(status);
}

// Correlations count from 1, in the order of these calls.
static void waits(void)
{
    cl_command_queue first = new_queue(0, 0), second = new_queue(0, 0);
    cl_event gate = clCreateUserEvent(context, NULL), events[2];
    launch(first, gate, &events[0]);
    launch(second, NULL, &events[1]);
    OK(clWaitForEvents(1, &events[1]));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(2, events));
    OK(clRetainEvent(events[0]));
    OK(clReleaseEvent(events[0]));
    OK(clEnqueueBarrierWithWaitList(second, 1, &events[0], &events[1]));
    launch(first, events[1], NULL);
    OK(clFinish(first));
}

// One command stays blocked while many after it finish.
static void out_of_order(void)
{
    cl_command_queue queue = new_queue(0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event gate = clCreateUserEvent(context, NULL), done;
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 8, 1, host, 1, &gate, NULL));
    for (int i = 0; i < 200; i++) {
        launch(queue, NULL, &done);
        OK(clWaitForEvents(1, &done));
        OK(clReleaseEvent(done));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFinish(queue));
}

static void *launch_from_thread(void *shared)
{
    static int started;
    cl_command_queue own = new_queue(__atomic_fetch_add(&started, 1, __ATOMIC_RELAXED), 0);
    for (int round = 0; round < 10; round++) {
        launch_many(own, 25);
        launch_many(shared, 25);
        OK(clFinish(round % 2 ? own : shared));
    }
    OK(clFinish(shared));
    return NULL;
}

static void threads(void)
{
    cl_command_queue shared = new_queue(0, 0);
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&workers[i], NULL, launch_from_thread, shared);
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i], NULL);
}

static void post(cl_event event, cl_int status, void *semaphore)
{
    sem_post(semaphore);
}

// Three kernels finish, but no OpenCL call waits for them and nothing is released.
static void never_waits(void)
{
    static sem_t finished;
    cl_command_queue queue = new_queue(0, 0);
    cl_event gate = clCreateUserEvent(context, NULL), last;
    sem_init(&finished, 0, 0);
    launch(queue, gate, NULL);
    launch(queue, NULL, NULL);
    launch(queue, NULL, &last);
    OK(clSetEventCallback(last, CL_COMPLETE, post, &finished));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    sem_wait(&finished);
}

static void forks(void)
{
    never_waits();
    pid_t child = fork();
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
}

// Three kernels finish and five never start.
static void leaves_work(void)
{
    cl_command_queue queue = new_queue(0, 0);
    launch_many(queue, 3);
    OK(clFinish(queue));
    launch(queue, clCreateUserEvent(context, NULL), NULL);
    launch_many(queue, 4);
}

static void is_killed(void)
{
    leaves_work();
    raise(SIGKILL);
}

static void every_platform(void)
{
    cl_platform_id platforms[4];
    cl_uint count;
    OK(clGetPlatformIDs(4, platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        platform = platforms[i];
        open_platform();
        kernels();
    }
}

static cl_icd_dispatch driver;

// Gives each device a clock of its own: days away from the host's, and 100 ppm fast or slow.
static cl_int skewed_time(cl_event event, cl_profiling_info name, size_t size, void *value,
                          size_t *size_ret)
{
    cl_command_queue queue;
    cl_device_id device;
    cl_ulong *time = value;
    cl_int status = driver.clGetEventProfilingInfo(event, name, size, value, size_ret);
    driver.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, NULL);
    driver.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    if (status == CL_SUCCESS && device == devices[0])
        *time += 500000000000000 + *time / 10000;
    else if (status == CL_SUCCESS)
        *time += 1700000000000000000 - *time / 10000;
    return status;
}

// Prints the true start and duration of each kernel. PoCL's own clock is the
// host's.
static void skewed_clocks(void)
{
    cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
    uintptr_t offset = (uintptr_t)table % (uintptr_t)sysconf(_SC_PAGESIZE);
    OK(mprotect((char *)table - offset, offset + sizeof *table, PROT_READ | PROT_WRITE));
    driver = *table;
    table->clGetEventProfilingInfo = skewed_time;
    cl_command_queue queues[] = {new_queue(0, 0), new_queue(1, 0)};
    for (int i = 0; i < 200; i++) {
        cl_event event;
        cl_ulong start, end;
        launch(queues[i % 2], NULL, &event);
        OK(clWaitForEvents(1, &event));
        OK(driver.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, NULL));
        OK(driver.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, NULL));
        printf("%llu %llu\n", (unsigned long long)start, (unsigned long long)(end - start));
        usleep(5000);
    }
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(kernels),      CASE(transfers), CASE(observations),   CASE(waits),
                 CASE(out_of_order), CASE(threads),   CASE(never_waits),    CASE(forks),
                 CASE(leaves_work),  CASE(is_killed), CASE(every_platform), CASE(skewed_clocks),
                 CASE(long_name)};
    OK(clGetPlatformIDs(1, &platform, NULL));
    open_platform();
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return 2;
}
