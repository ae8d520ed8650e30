// Warns of an OpenCL library that offers no way in. The back end is never loaded in that case, so
// this file is part of the guest core.
#include "collect/inject/guest.h"
#include "collect/inject/opencl/loader.h"

extern const sonde_guest sonde_guest_table;

static bool is_opencl(const char *path)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, "libOpenCL.so", strlen("libOpenCL.so")) == 0;
}

static int check_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    if (is_opencl(library->dlpi_name) && !sonde_cl_loader_reads(library, "OPENCL_LAYERS") &&
        !sonde_cl_loader_reads(library, "OCL_ICD_FILENAMES"))
        sonde_guest_table.problem(
            SONDE_WIRE_PROBLEM_WARNING, "opencl_untraced", 0,
            "OpenCL was loaded but not traced, because this libOpenCL.so takes no layers; put that "
            "of ocl-icd 2.3 or later first in LD_LIBRARY_PATH");
    return 0;
}

// dl_iterate_phdr takes a lock that a forked child may inherit as held, so it runs only where
// there is something to look at. During exit no library is unloaded.
__attribute__((destructor)) static void warn_if_unreachable(void)
{
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        if (is_opencl(library->l_name) && sonde_guest_table.enabled("opencl")) {
            dl_iterate_phdr(check_library, NULL);
            return;
        }
    }
}
