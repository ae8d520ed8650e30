// Acts as a back end, for a device whose clock is far from the host's and runs 2 % fast.
#include <time.h>

#include "collect/inject/guest.h"
#include "subject.h"

static const sonde_guest *guest;
static sonde_guest_shape_id launch, kernel, range;
static sonde_guest_track_id stream;

static uint64_t device_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    uint64_t ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
    return UINT64_C(0xe000000000000000) + ns + ns / 50;
}

static sonde_guest_shape_id define_shape(const char *name, uint8_t kind)
{
    static const sonde_guest_field field = {NULL, SONDE_WIRE_ARG_CORRELATION, SONDE_WIRE_VALUE_INT};
    return guest->define_shape(
        &(sonde_guest_shape){"made", name, .kind = kind, .field_count = 1, .fields = &field});
}

static void run_kernel(int64_t correlation)
{
    sonde_guest_value value = {correlation};
    sonde_guest_call call;
    guest->enter(&call, launch);
    uint64_t start = device_ns();
    guest->leave(&call, &value, 0, 0);
    guest->observe_clock(stream, call.start, start, call.end);
    guest->emit(&(sonde_guest_event){kernel, stream, start, start + 1000, .values = &value});
}

static void *end_ranges(void *ids)
{
    for (uint64_t *id = ids; *id; id++)
        guest->end_range(*id);
    return NULL;
}

int main(void)
{
    guest = sonde_guest_find("osrt");
    if (!guest)
        return 1;
    launch = define_shape("launch", SONDE_WIRE_KIND_API);
    kernel = define_shape("kernel", SONDE_WIRE_KIND_KERNEL);
    range = define_shape("range", SONDE_WIRE_KIND_RANGE);
    sonde_guest_track device = {0, SONDE_WIRE_TRACK_DEVICE, .own_clock = true, .name = "made up"};
    stream = guest->define_track(
        &(sonde_guest_track){guest->define_track(&device), SONDE_WIRE_TRACK_STREAM});
    for (int i = 1; i <= 100; i++) {
        run_kernel(i);
        guest->suspend();
        usleep(500);
        guest->resume();
    }

    uint64_t ids[] = {guest->begin_range(&(sonde_guest_event){range, .name = "handed over"}), 0};
    pthread_join(start_thread(end_ranges, ids), NULL);
    static char long_name[100000];
    memset(long_name, 'x', sizeof long_name - 1);
    guest->begin_range(&(sonde_guest_event){range, .name = long_name});
    guest->add_pending(3);

    pid_t child = fork();
    if (child == 0)
        run_kernel(101);
    else
        wait_for_success(child);
    return 0;
}
