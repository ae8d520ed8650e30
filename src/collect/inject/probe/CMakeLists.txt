add_executable(sonde-probe probe.c)
target_link_libraries(sonde-probe PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(sonde-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/sonde)
install(TARGETS sonde-probe DESTINATION libexec/sonde)
