file(GLOB sources CONFIGURE_DEPENDS *.c ../osrt/*.c ../../wire/*.c)
sonde_guest_library(sonde-guest ${sources})
# Cancellation and exceptions unwind through the wrappers. A fortified build would rename their calls.
target_compile_options(sonde-guest PRIVATE -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
target_link_options(sonde-guest PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
set_property(TARGET sonde-guest APPEND PROPERTY LINK_DEPENDS
  ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
