add_executable(stops_check ../subjects/stops_check.c)
target_link_libraries(stops_check PRIVATE sonde_formats)
add_test(NAME stops_check COMMAND stops_check)
