// Keeps track of host-visible memory, and wraps the allocations whose size is an argument.
#include "collect/inject/opencl/memory.h"

#include <search.h>
#include <stdlib.h>

#include "collect/inject/opencl/enqueue.h"

typedef struct {
    uintptr_t start, end;
    uint64_t written;
} region;

// Trees of regions that do not overlap.
static void *shared_regions, *mappings;

// Regions that overlap are equal.
static int compare_regions(const void *first, const void *second)
{
    const region *a = first, *b = second;
    return (a->start >= b->end) - (b->start >= a->end);
}

static region region_at(const void *pointer, size_t size)
{
    return (region){(uintptr_t)pointer, (uintptr_t)pointer + (size ? size : 1)};
}

// With the lock held. Returns the `written` of what was there.
static uint64_t clear(void **tree, region where)
{
    uint64_t written = 0;
    for (region **node; (node = tfind(&where, tree, compare_regions));) {
        region *old = *node;
        written = old->written;
        tdelete(old, tree, compare_regions);
        free(old);
    }
    return written;
}

// The newest region wins, since memory may have been released without a word to this file.
static void add_region(void **tree, const void *pointer, size_t size, uint64_t written)
{
    region *added = malloc(sizeof *added);
    if (!added)
        return;
    *added = region_at(pointer, size);
    added->written = written;
    sonde_cl_lock();
    clear(tree, *added);
    if (!tsearch(added, tree, compare_regions))
        free(added);
    sonde_cl_unlock();
}

static uint64_t remove_region(void **tree, const void *pointer)
{
    sonde_cl_lock();
    uint64_t written = clear(tree, region_at(pointer, 1));
    sonde_cl_unlock();
    return written;
}

void sonde_cl_add_mapping(const void *pointer, size_t span, uint64_t written)
{
    add_region(&mappings, pointer, span, written);
}

uint64_t sonde_cl_remove_mapping(const void *pointer)
{
    return remove_region(&mappings, pointer);
}

uint8_t sonde_cl_host_memory(const void *pointer)
{
    region where = region_at(pointer, 1);
    uint8_t memory = SONDE_WIRE_MEMORY_PAGEABLE;
    sonde_cl_lock();
    if (tfind(&where, &shared_regions, compare_regions))
        memory = SONDE_WIRE_MEMORY_MANAGED;
    else if (tfind(&where, &mappings, compare_regions))
        memory = SONDE_WIRE_MEMORY_PINNED;
    sonde_cl_unlock();
    return memory;
}

static cl_int leave_allocation(sonde_guest_call *call, cl_int status, size_t size)
{
    return sonde_cl_leave_with(call, status, &(sonde_cl_details){.bytes = size});
}

cl_mem sonde_clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *status_ret)
{
    sonde_guest_call call;
    cl_int status = CL_SUCCESS;
    sonde_cl_enter(&call, SONDE_CL_clCreateBuffer);
    cl_mem buffer = sonde_cl_next(context)->clCreateBuffer(context, flags, size, host, &status);
    sonde_cl_give_status(status_ret, leave_allocation(&call, status, size));
    return buffer;
}

cl_mem sonde_clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                          cl_mem_flags flags, size_t size, void *host,
                                          cl_int *status_ret)
{
    sonde_guest_call call;
    cl_int status = CL_SUCCESS;
    sonde_cl_enter(&call, SONDE_CL_clCreateBufferWithProperties);
    cl_mem buffer = sonde_cl_next(context)->clCreateBufferWithProperties(context, properties, flags,
                                                                         size, host, &status);
    sonde_cl_give_status(status_ret, leave_allocation(&call, status, size));
    return buffer;
}

void *sonde_clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clSVMAlloc);
    void *pointer = sonde_cl_next(context)->clSVMAlloc(context, flags, size, alignment);
    leave_allocation(&call, pointer ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE, size);
    if (pointer)
        add_region(&shared_regions, pointer, size, 0);
    return pointer;
}

void sonde_clSVMFree(cl_context context, void *pointer)
{
    remove_region(&shared_regions, pointer);
    sonde_guest_call call;
    sonde_cl_enter(&call, SONDE_CL_clSVMFree);
    sonde_cl_next(context)->clSVMFree(context, pointer);
    sonde_cl_leave(&call, CL_SUCCESS);
}

cl_int sonde_clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void **pointers,
                              void (*release)(cl_command_queue, cl_uint, void **, void *),
                              void *data, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    // With a function of its own, the program frees the memory itself.
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMFree, queue, count, pointers, release, data)) {
        for (cl_uint i = 0; !release && i < count; i++)
            remove_region(&shared_regions, pointers[i]);
    }
    return sonde_cl_end(&call, false);
}
