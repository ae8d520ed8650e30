#include "collect/inject/opencl/queues.h"

#include <stdlib.h>
#include <string.h>

#include "collect/inject/opencl/handles.h"
#include "collect/inject/opencl/tracks.h"

// Far more than any driver knows of. A longer list is passed on as it is.
enum {
    MAX_PROPERTY_WORDS = 33
};

typedef struct {
    size_t count; // With the final 0; none for a NULL list.
    cl_queue_properties words[MAX_PROPERTY_WORDS];
} property_list;

// A queue can outlive its last release, so an entry stays until its address is used again.
typedef struct {
    cl_command_queue handle;
    sonde_cl_queue queue;
    sonde_cl_backlog backlog;
    bool list_replaced;
    property_list asked;
} known_queue;

static void *queues;

// `asked` is the program's own list, if the driver was given another.
static void add_queue(cl_command_queue handle, bool profiling_hidden, const property_list *asked)
{
    sonde_cl_guest->suspend();
    const cl_icd_dispatch *driver = sonde_cl_next(handle);
    cl_device_id device = NULL;
    cl_context context = NULL;
    cl_command_queue_properties bits = 0;
    driver->clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    driver->clGetCommandQueueInfo(handle, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    driver->clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL);
    sonde_cl_queue queue = {.device = device,
                            .out_of_order = bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                            .profiling_hidden = profiling_hidden};
    queue.track = sonde_cl_define_stream(device, context, queue.out_of_order, &queue.stream);

    known_queue *fresh = calloc(1, sizeof *fresh), *known = NULL;
    sonde_cl_lock();
    if (fresh) {
        fresh->handle = handle;
        known = sonde_cl_insert(&queues, fresh);
    }
    if (known) {
        known->queue = queue;
        known->queue.backlog = &known->backlog;
        known->list_replaced = asked;
        if (asked)
            known->asked = *asked;
    }
    sonde_cl_unlock();
    if (known != fresh)
        free(fresh);
    sonde_cl_guest->resume();
}

static bool look_up(cl_command_queue handle, sonde_cl_queue *queue)
{
    sonde_cl_lock();
    const known_queue *known = sonde_cl_find(&queues, handle);
    if (known)
        *queue = known->queue;
    sonde_cl_unlock();
    return known;
}

bool sonde_cl_queue_of(cl_command_queue handle, sonde_cl_queue *queue)
{
    if (look_up(handle, queue))
        return true;
    add_queue(handle, false, NULL);
    return look_up(handle, queue);
}

cl_device_id sonde_cl_device_of(cl_command_queue handle)
{
    sonde_cl_queue queue;
    return look_up(handle, &queue) ? queue.device : NULL;
}

bool sonde_cl_profiling_is_hidden(cl_command_queue handle)
{
    sonde_cl_queue queue;
    return look_up(handle, &queue) && queue.profiling_hidden;
}

cl_command_queue sonde_clCreateCommandQueue(cl_context context, cl_device_id device,
                                            cl_command_queue_properties bits, cl_int *status_ret)
{
    sonde_guest_call call;
    cl_int status = CL_SUCCESS;
    sonde_cl_enter(&call, SONDE_CL_clCreateCommandQueue);
    const cl_icd_dispatch *driver = sonde_cl_next(context);
    cl_command_queue queue = NULL;
    if (!(bits & CL_QUEUE_PROFILING_ENABLE))
        queue = driver->clCreateCommandQueue(context, device, bits | CL_QUEUE_PROFILING_ENABLE,
                                             &status);
    bool hidden = queue;
    if (!queue)
        queue = driver->clCreateCommandQueue(context, device, bits, &status);
    if (queue)
        add_queue(queue, hidden, NULL);
    sonde_cl_give_status(status_ret, sonde_cl_leave(&call, status));
    return queue;
}

// Copies `list` to `asked`, and with profiling on to `given`. False if it should stay as it is.
static bool add_profiling(const cl_queue_properties *list, property_list *asked,
                          property_list *given)
{
    size_t end = 0, bits = 0;
    for (; list && list[end]; end += 2) {
        if (end + 4 >= MAX_PROPERTY_WORDS)
            return false;
        if (list[end] == CL_QUEUE_PROPERTIES)
            bits = end + 1;
    }
    *asked = (property_list){.count = list ? end + 1 : 0};
    if (list)
        memcpy(asked->words, list, end * sizeof *list);
    *given = *asked;
    if (!bits) {
        given->words[end] = CL_QUEUE_PROPERTIES;
        bits = end + 1;
    }
    if (given->words[bits] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE))
        return false;
    given->words[bits] |= CL_QUEUE_PROFILING_ENABLE;
    return true;
}

cl_command_queue sonde_clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                          const cl_queue_properties *list,
                                                          cl_int *status_ret)
{
    sonde_guest_call call;
    cl_int status = CL_SUCCESS;
    sonde_cl_enter(&call, SONDE_CL_clCreateCommandQueueWithProperties);
    const cl_icd_dispatch *driver = sonde_cl_next(context);
    property_list asked, given;
    cl_command_queue queue = NULL;
    if (add_profiling(list, &asked, &given))
        queue = driver->clCreateCommandQueueWithProperties(context, device, given.words, &status);
    bool hidden = queue;
    if (!queue)
        queue = driver->clCreateCommandQueueWithProperties(context, device, list, &status);
    if (queue)
        add_queue(queue, hidden, hidden ? &asked : NULL);
    sonde_cl_give_status(status_ret, sonde_cl_leave(&call, status));
    return queue;
}

static bool find_replaced_list(cl_command_queue handle, property_list *asked)
{
    sonde_cl_lock();
    const known_queue *known = sonde_cl_find(&queues, handle);
    bool replaced = known && known->list_replaced;
    if (replaced)
        *asked = known->asked;
    sonde_cl_unlock();
    return replaced;
}

static cl_int give_list(const property_list *list, size_t size, void *value, size_t *size_ret)
{
    size_t needed = list->count * sizeof *list->words;
    if (value && size < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, list->words, needed);
    if (size_ret)
        *size_ret = needed;
    return CL_SUCCESS;
}

static cl_int get_info(cl_command_queue queue, cl_command_queue_info name, size_t size, void *value,
                       size_t *size_ret)
{
    const cl_icd_dispatch *driver = sonde_cl_next(queue);
    property_list asked;
    if (name == CL_QUEUE_PROPERTIES_ARRAY && find_replaced_list(queue, &asked)) {
        // A driver older than OpenCL 3.0 refuses the question.
        size_t unused;
        cl_int status = driver->clGetCommandQueueInfo(queue, name, 0, NULL, &unused);
        return status == CL_SUCCESS ? give_list(&asked, size, value, size_ret) : status;
    }
    cl_int status = driver->clGetCommandQueueInfo(queue, name, size, value, size_ret);
    if (status == CL_SUCCESS && name == CL_QUEUE_PROPERTIES && value &&
        sonde_cl_profiling_is_hidden(queue))
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

cl_int sonde_clGetCommandQueueInfo(cl_command_queue queue, cl_command_queue_info name, size_t size,
                                   void *value, size_t *size_ret)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clGetCommandQueueInfo);
    return sonde_cl_leave(&call, get_info(queue, name, size, value, size_ret));
}

// OpenCL 1.0 could change a queue after it was made.
cl_int sonde_clSetCommandQueueProperty(cl_command_queue handle, cl_command_queue_properties bits,
                                       cl_bool enable, cl_command_queue_properties *old_bits)
{
    const cl_bitfield profiling = CL_QUEUE_PROFILING_ENABLE;
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clSetCommandQueueProperty);
    cl_int status = sonde_cl_next(handle)->clSetCommandQueueProperty(
        handle, enable ? bits : bits & ~profiling, enable, old_bits);
    sonde_cl_lock();
    known_queue *known = status == CL_SUCCESS ? sonde_cl_find(&queues, handle) : NULL;
    if (known && old_bits && known->queue.profiling_hidden)
        *old_bits &= ~profiling;
    if (known && (bits & profiling))
        known->queue.profiling_hidden = !enable;
    if (known && (bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        known->queue.out_of_order = enable;
    sonde_cl_unlock();
    return sonde_cl_leave(&call, status);
}

cl_int sonde_clReleaseCommandQueue(cl_command_queue queue)
{
    // An event that is still held here would keep the queue and its context alive.
    sonde_cl_collect_all();
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clReleaseCommandQueue);
    return sonde_cl_leave(&call, sonde_cl_next(queue)->clReleaseCommandQueue(queue));
}

cl_int sonde_clFinish(cl_command_queue handle)
{
    sonde_guest_call call;
    sonde_cl_queue queue = {0};
    sonde_cl_enter(&call, SONDE_CL_clFinish);
    look_up(handle, &queue);
    cl_int status = sonde_cl_next(handle)->clFinish(handle);
    const sonde_cl_details details = {.awaited.stream = queue.stream};
    sonde_cl_leave_with(&call, status, &details);
    sonde_cl_collect_after(&call, details.awaited);
    return status;
}
