file(GLOB sources CONFIGURE_DEPENDS *.c)
sonde_guest_library(sonde-opencl ${sources})
