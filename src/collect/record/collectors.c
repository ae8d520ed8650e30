#include "collect/record/collectors.h"

const sonde_collector sonde_collectors[] = {
    {"osrt", "libc and pthread calls that wait, lock or do I/O"},
    {"nvtx", "marks and ranges of NVTX and sonde/markers.h", "libsonde-nvtx.so",
     "NVTX_INJECTION64_PATH"},
    {"nvtx", .library = "libsonde-nvtx.so", .variable = "SONDE_MARKERS_PATH"},
    {"opencl", "OpenCL calls, and the kernels and copies on each queue", "libsonde-opencl.so",
     "OPENCL_LAYERS", true},
    {"opencl", .library = "libsonde-opencl.so", .variable = "OCL_ICD_FILENAMES", .is_list = true},
    {0},
};
