#include "collect/record/collectors.h"

const sonde_collector sonde_collectors[] = {
    {"osrt", "libc and pthread calls that wait, lock or do I/O"},
    {0},
};
