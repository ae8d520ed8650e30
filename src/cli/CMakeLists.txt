file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sonde ${sources})
target_link_libraries(sonde PRIVATE sonde_record sonde_analysis sonde_formats)
install(TARGETS sonde DESTINATION bin)

# Commands with heavy dependencies are programs of their own, so that `sonde` starts fast.
add_executable(sonde-view parts/view.c command.c)
target_link_libraries(sonde-view PRIVATE sonde_serve)
set_target_properties(sonde-view PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/sonde)
install(TARGETS sonde-view DESTINATION libexec/sonde)
