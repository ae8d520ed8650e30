#include "collect/inject/opencl/tracks.h"

#include <stdlib.h>

#include "collect/inject/opencl/handles.h"

enum {
    MAX_INFO_TEXT = 1024,
    MAX_PLATFORM_DEVICES = 256
};

typedef struct {
    cl_context handle;
    sonde_guest_track_id track;
} known_context;

typedef struct known_device {
    struct known_device *next;
    cl_device_id handle;
    int64_t number;
    sonde_guest_track_id track;
    void *contexts;
} known_device;

typedef struct {
    int64_t index; // On its platform. A sub-device comes after them all.
    cl_uint compute_units, clock_mhz;
    cl_ulong memory_bytes, local_memory_bytes;
    char name[MAX_INFO_TEXT], vendor[MAX_INFO_TEXT], version[MAX_INFO_TEXT], driver[MAX_INFO_TEXT];
} device_facts;

static known_device *devices;
static int64_t context_count, stream_count;

static int64_t index_on_platform(const cl_icd_dispatch *driver, cl_device_id device)
{
    cl_platform_id platform = NULL;
    cl_device_id all[MAX_PLATFORM_DEVICES];
    cl_uint count = 0, index = 0;
    driver->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    if (driver->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_PLATFORM_DEVICES, all, &count))
        return 0;
    while (index < count && index < MAX_PLATFORM_DEVICES && all[index] != device)
        index++;
    return index;
}

static void ask_device(cl_device_id device, device_facts *facts)
{
    const cl_icd_dispatch *driver = sonde_cl_next(device);
    *facts = (device_facts){.index = index_on_platform(driver, device)};
#define ASK(what, member) \
    driver->clGetDeviceInfo(device, what, sizeof facts->member, &facts->member, NULL)
    ASK(CL_DEVICE_MAX_COMPUTE_UNITS, compute_units);
    ASK(CL_DEVICE_MAX_CLOCK_FREQUENCY, clock_mhz);
    ASK(CL_DEVICE_GLOBAL_MEM_SIZE, memory_bytes);
    ASK(CL_DEVICE_LOCAL_MEM_SIZE, local_memory_bytes);
    ASK(CL_DEVICE_NAME, name);
    ASK(CL_DEVICE_VENDOR, vendor);
    ASK(CL_DEVICE_VERSION, version);
    ASK(CL_DRIVER_VERSION, driver);
}

// Each platform counts its devices from 0, but in a report equal numbers mean one device.
static int64_t unused_number(int64_t number)
{
    for (const known_device *device = devices; device;) {
        if (device->number == number) {
            number++;
            device = devices;
        } else {
            device = device->next;
        }
    }
    return number;
}

static known_device *find_or_define_device(cl_device_id handle, const device_facts *facts)
{
    known_device *device = devices;
    while (device && device->handle != handle)
        device = device->next;
    if (device || !(device = malloc(sizeof *device)))
        return device;
    const sonde_guest_property properties[] = {
        {"compute_units", .integer = facts->compute_units},
        {"memory_bytes", .integer = (int64_t)facts->memory_bytes},
        {"local_memory_bytes", .integer = (int64_t)facts->local_memory_bytes},
        {"clock_mhz", .integer = facts->clock_mhz},
        {"vendor", facts->vendor},
        {"version", facts->version},
        {"driver_version", facts->driver},
    };
    *device = (known_device){devices, handle, unused_number(facts->index)};
    device->track = sonde_cl_guest->define_track(&(sonde_guest_track){
        .role = SONDE_WIRE_TRACK_DEVICE,
        .own_clock = true,
        .number = device->number,
        .name = facts->name,
        .property_count = sizeof properties / sizeof *properties,
        .properties = properties,
    });
    return devices = device;
}

static sonde_guest_track_id find_or_define_context(known_device *device, cl_context handle)
{
    known_context *context = sonde_cl_find(&device->contexts, handle);
    if (context)
        return context->track;
    sonde_guest_track_id track = sonde_cl_guest->define_track(&(sonde_guest_track){
        .parent = device->track, .role = SONDE_WIRE_TRACK_CONTEXT, .number = ++context_count});
    if ((context = malloc(sizeof *context))) {
        *context = (known_context){handle, track};
        if (!sonde_cl_insert(&device->contexts, context))
            free(context);
    }
    return track;
}

sonde_guest_track_id sonde_cl_define_stream(cl_device_id device, cl_context context,
                                            bool out_of_order, int64_t *number)
{
    device_facts facts;
    ask_device(device, &facts);

    sonde_cl_lock();
    *number = ++stream_count;
    const sonde_guest_property order = {"out_of_order", .integer = out_of_order};
    sonde_guest_track stream = {.role = SONDE_WIRE_TRACK_STREAM,
                                .number = *number,
                                .property_count = 1,
                                .properties = &order};
    known_device *known = find_or_define_device(device, &facts);
    sonde_guest_track_id track = SONDE_GUEST_NO_TRACK;
    if (known) {
        stream.parent = find_or_define_context(known, context);
        track = sonde_cl_guest->define_track(&stream);
    }
    sonde_cl_unlock();
    return track;
}
