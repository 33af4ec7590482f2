# Each MODULE/NAME_test.c is the program MODULE_NAME_test, linked with the module and with the
# other C files of its folder.
pkg_check_modules(cmocka REQUIRED QUIET IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)

file(GLOB tests CONFIGURE_DEPENDS */*_test.c)
foreach(test IN LISTS tests)
  cmake_path(GET test PARENT_PATH folder)
  cmake_path(GET folder FILENAME module)
  cmake_path(GET test STEM name)
  if(NOT TARGET ${module}_support)
    file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
    list(FILTER support EXCLUDE REGEX "_test\\.c$")
    if(support)
      add_library(${module}_support STATIC ${support})
      target_link_libraries(${module}_support PUBLIC sluice_${module} PkgConfig::cmocka)
    else()
      add_library(${module}_support INTERFACE)
      target_link_libraries(${module}_support INTERFACE sluice_${module} PkgConfig::cmocka)
    endif()
  endif()
  add_executable(${module}_${name} ${test})
  target_link_libraries(${module}_${name} PRIVATE ${module}_support)
  add_test(NAME ${module}_${name} COMMAND ${module}_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# The stream's tests read the captured binlogs through a relay.
target_link_libraries(stream_support INTERFACE binlog_support relay_support)
