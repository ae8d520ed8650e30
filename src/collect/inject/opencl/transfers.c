// The wrappers of the commands that copy, map, migrate or fill memory.
#include "collect/inject/opencl/enqueue.h"
#include "collect/inject/opencl/memory.h"

enum {
    PAGEABLE = SONDE_WIRE_MEMORY_PAGEABLE,
    PINNED = SONDE_WIRE_MEMORY_PINNED,
    BUFFER = SONDE_WIRE_MEMORY_DEVICE,
    IMAGE = SONDE_WIRE_MEMORY_ARRAY,
    SHARED = SONDE_WIRE_MEMORY_MANAGED,
};

static uint8_t direction_between(uint8_t source, uint8_t target)
{
    enum {
        HOST,
        DEVICE,
        ARRAY,
        PLACES
    };
    static const uint8_t places[] = {
        [PAGEABLE] = HOST, [PINNED] = HOST, [BUFFER] = DEVICE, [IMAGE] = ARRAY, [SHARED] = DEVICE};
    static const uint8_t directions[PLACES][PLACES] = {
        {SONDE_WIRE_HOST_TO_HOST, SONDE_WIRE_HOST_TO_DEVICE, SONDE_WIRE_HOST_TO_ARRAY},
        {SONDE_WIRE_DEVICE_TO_HOST, SONDE_WIRE_DEVICE_TO_DEVICE, SONDE_WIRE_DEVICE_TO_ARRAY},
        {SONDE_WIRE_ARRAY_TO_HOST, SONDE_WIRE_ARRAY_TO_DEVICE, SONDE_WIRE_ARRAY_TO_ARRAY},
    };
    return directions[places[source]][places[target]];
}

static sonde_cl_work copy(uint64_t bytes, uint8_t source, uint8_t target)
{
    return (sonde_cl_work){.kind = SONDE_CL_COPY,
                           .bytes = bytes,
                           .source = source,
                           .target = target,
                           .direction = direction_between(source, target)};
}

static sonde_cl_work fill(uint64_t bytes, uint8_t target)
{
    return (sonde_cl_work){.kind = SONDE_CL_FILL, .bytes = bytes, .target = target};
}

static uint64_t volume(const size_t *region)
{
    return (uint64_t)region[0] * region[1] * region[2];
}

static uint64_t image_bytes(cl_mem image, const size_t *region)
{
    size_t pixel = 0;
    sonde_cl_next(image)->clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel, &pixel, NULL);
    return pixel * volume(region);
}

cl_int sonde_clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                 size_t offset, size_t size, void *host, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueReadBuffer, queue, buffer, blocking, offset, size, host))
        call.work = copy(size, BUFFER, sonde_cl_host_memory(host));
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                  size_t offset, size_t size, const void *host, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, host))
        call.work = copy(size, sonde_cl_host_memory(host), BUFFER);
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueCopyBuffer(cl_command_queue queue, cl_mem source, cl_mem target,
                                 size_t source_offset, size_t target_offset, size_t size,
                                 SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueCopyBuffer, queue, source, target, source_offset,
                         target_offset, size))
        call.work = copy(size, BUFFER, BUFFER);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     const size_t *origin, const size_t *host_origin,
                                     const size_t *region, size_t row, size_t slice,
                                     size_t host_row, size_t host_slice, void *host, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueReadBufferRect, queue, buffer, blocking, origin,
                         host_origin, region, row, slice, host_row, host_slice, host))
        call.work = copy(volume(region), BUFFER, sonde_cl_host_memory(host));
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                      const size_t *origin, const size_t *host_origin,
                                      const size_t *region, size_t row, size_t slice,
                                      size_t host_row, size_t host_slice, const void *host,
                                      SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueWriteBufferRect, queue, buffer, blocking, origin,
                         host_origin, region, row, slice, host_row, host_slice, host))
        call.work = copy(volume(region), sonde_cl_host_memory(host), BUFFER);
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem source, cl_mem target,
                                     const size_t *source_origin, const size_t *target_origin,
                                     const size_t *region, size_t source_row, size_t source_slice,
                                     size_t target_row, size_t target_slice, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueCopyBufferRect, queue, source, target, source_origin,
                         target_origin, region, source_row, source_slice, target_row, target_slice))
        call.work = copy(volume(region), BUFFER, BUFFER);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                const size_t *origin, const size_t *region, size_t row,
                                size_t slice, void *host, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueReadImage, queue, image, blocking, origin, region, row,
                         slice, host))
        call.work = copy(image_bytes(image, region), IMAGE, sonde_cl_host_memory(host));
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                                 const size_t *origin, const size_t *region, size_t row,
                                 size_t slice, const void *host, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueWriteImage, queue, image, blocking, origin, region, row,
                         slice, host))
        call.work = copy(image_bytes(image, region), sonde_cl_host_memory(host), IMAGE);
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueCopyImage(cl_command_queue queue, cl_mem source, cl_mem target,
                                const size_t *source_origin, const size_t *target_origin,
                                const size_t *region, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueCopyImage, queue, source, target, source_origin,
                         target_origin, region))
        call.work = copy(image_bytes(source, region), IMAGE, IMAGE);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                        const size_t *origin, const size_t *region, size_t offset,
                                        SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueCopyImageToBuffer, queue, image, buffer, origin, region,
                         offset))
        call.work = copy(image_bytes(image, region), IMAGE, BUFFER);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image,
                                        size_t offset, const size_t *origin, const size_t *region,
                                        SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueCopyBufferToImage, queue, buffer, image, offset, origin,
                         region))
        call.work = copy(image_bytes(image, region), BUFFER, IMAGE);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *target,
                                const void *source, size_t size, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMMemcpy, queue, blocking, target, source, size))
        call.work = copy(size, sonde_cl_host_memory(source), sonde_cl_host_memory(target));
    return sonde_cl_end(&call, blocking);
}

cl_int sonde_clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                                 size_t pattern_size, size_t offset, size_t size, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueFillBuffer, queue, buffer, pattern, pattern_size, offset,
                         size))
        call.work = fill(size, BUFFER);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *color,
                                const size_t *origin, const size_t *region, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueFillImage, queue, image, color, origin, region))
        call.work = fill(image_bytes(image, region), IMAGE);
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueSVMMemFill(cl_command_queue queue, void *target, const void *pattern,
                                 size_t pattern_size, size_t size, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMMemFill, queue, target, pattern, pattern_size, size))
        call.work = fill(size, SHARED);
    return sonde_cl_end(&call, false);
}

// A map brings the contents to the host unless they are to be overwritten, and its unmap takes
// them back unless they were only read.
static sonde_cl_work map(const void *pointer, size_t span, uint64_t bytes, cl_map_flags flags,
                         uint8_t source)
{
    sonde_cl_add_mapping(pointer, span, flags == CL_MAP_READ ? 0 : bytes);
    return copy(flags & CL_MAP_WRITE_INVALIDATE_REGION ? 0 : bytes, source, PINNED);
}

void *sonde_clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                               cl_map_flags flags, size_t offset, size_t size, SONDE_CL_WAITS,
                               cl_int *status_ret)
{
    sonde_cl_enqueue call;
    cl_int status = CL_SUCCESS;
    sonde_cl_begin(&call, SONDE_CL_clEnqueueMapBuffer, queue, wait_count, wait_list, event);
    void *pointer = call.driver->clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size,
                                                    wait_count, wait_list, &call.event, &status);
    if (sonde_cl_accepted(&call, status))
        call.work = map(pointer, size, size, flags, BUFFER);
    sonde_cl_give_status(status_ret, sonde_cl_end(&call, blocking));
    return pointer;
}

void *sonde_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                              cl_map_flags flags, const size_t *origin, const size_t *region,
                              size_t *row_ret, size_t *slice_ret, SONDE_CL_WAITS,
                              cl_int *status_ret)
{
    sonde_cl_enqueue call;
    cl_int status = CL_SUCCESS;
    sonde_cl_begin(&call, SONDE_CL_clEnqueueMapImage, queue, wait_count, wait_list, event);
    void *pointer =
        call.driver->clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_ret,
                                       slice_ret, wait_count, wait_list, &call.event, &status);
    // The rows of two regions may interleave, so only the first byte is claimed.
    if (sonde_cl_accepted(&call, status))
        call.work = map(pointer, 1, image_bytes(image, region), flags, IMAGE);
    sonde_cl_give_status(status_ret, sonde_cl_end(&call, blocking));
    return pointer;
}

cl_int sonde_clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags,
                             void *pointer, size_t size, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMMap, queue, blocking, flags, pointer, size))
        call.work = map(pointer, size, size, flags, SHARED);
    return sonde_cl_end(&call, blocking);
}

static uint8_t kind_of(cl_mem memory)
{
    cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
    sonde_cl_next(memory)->clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL);
    return type == CL_MEM_OBJECT_BUFFER ? BUFFER : IMAGE;
}

cl_int sonde_clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                                     SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueUnmapMemObject, queue, memory, pointer))
        call.work = copy(sonde_cl_remove_mapping(pointer), PINNED, kind_of(memory));
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueSVMUnmap(cl_command_queue queue, void *pointer, SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMUnmap, queue, pointer))
        call.work = copy(sonde_cl_remove_mapping(pointer), PINNED, SHARED);
    return sonde_cl_end(&call, false);
}

// Only the driver knows where the memory was.
static sonde_cl_work migration(uint64_t bytes, cl_mem_migration_flags flags, uint8_t memory)
{
    bool to_host = flags & CL_MIGRATE_MEM_OBJECT_HOST;
    return (sonde_cl_work){
        .kind = SONDE_CL_COPY,
        .bytes = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED ? 0 : bytes,
        .source = to_host ? memory : SONDE_WIRE_MEMORY_UNKNOWN,
        .target = to_host ? SONDE_WIRE_MEMORY_UNKNOWN : memory,
        .direction = to_host ? SONDE_WIRE_DEVICE_TO_HOST : SONDE_WIRE_HOST_TO_DEVICE,
    };
}

cl_int sonde_clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count,
                                        const cl_mem *memories, cl_mem_migration_flags flags,
                                        SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueMigrateMemObjects, queue, count, memories, flags)) {
        uint64_t bytes = 0;
        for (cl_uint i = 0; i < count; i++) {
            size_t size = 0;
            call.driver->clGetMemObjectInfo(memories[i], CL_MEM_SIZE, sizeof size, &size, NULL);
            bytes += size;
        }
        call.work = migration(bytes, flags, BUFFER);
    }
    return sonde_cl_end(&call, false);
}

cl_int sonde_clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const void **pointers,
                                    const size_t *sizes, cl_mem_migration_flags flags,
                                    SONDE_CL_WAITS)
{
    sonde_cl_enqueue call;
    if (SONDE_CL_ENQUEUE(&call, clEnqueueSVMMigrateMem, queue, count, pointers, sizes, flags)) {
        uint64_t bytes = 0;
        for (cl_uint i = 0; sizes && i < count; i++)
            bytes += sizes[i];
        call.work = migration(bytes, flags, SHARED);
    }
    return sonde_cl_end(&call, false);
}
