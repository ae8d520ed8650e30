# Each test_*.c is a cmocka program. A test that needs other flags brings a *.cmake file instead.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA sonde_record sonde_serve)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

file(GLOB special CONFIGURE_DEPENDS *.cmake)
foreach(file ${special})
  include(${file})
endforeach()
