add_executable(bench-decode EXCLUDE_FROM_ALL decode.c)
target_link_libraries(bench-decode PRIVATE sluice_target)
