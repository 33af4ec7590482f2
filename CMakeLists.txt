cmake_minimum_required(VERSION 3.20)
project(sluice VERSION 0.1.0 LANGUAGES C CXX)

set(SLUICE_SANITIZE "" CACHE STRING "Sanitizers: address,undefined or thread")
set(SLUICE_MYSQL_PREFIX "" CACHE PATH "Prefix that holds libmysqlclient.a; else the system's library")
option(SLUICE_TESTING "Build unit tests and compile fault points in" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

add_compile_options(-Wall -Wextra -Werror -Wshadow -Wformat=2)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 SLUICE_VERSION="${PROJECT_VERSION}")
if(SLUICE_SANITIZE)
  add_compile_options(-fsanitize=${SLUICE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
endif()
if(SLUICE_TESTING)
  add_compile_definitions(SLUICE_FAULT_POINTS)
endif()
include_directories(${PROJECT_SOURCE_DIR})

include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

foreach(folder IN ITEMS proto lib/base lib/db lib/sql lib/binlog lib/rules lib/config
                        lib/throttle lib/fit lib/catalog lib/rpc lib/daemon relay stream target meta
                        syncer shard loader checker worker master ctl)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(tests/bench)
if(SLUICE_TESTING)
  enable_testing()
  add_subdirectory(tests/unit)
else()
  include(cmake/Install.cmake)
endif()
add_subdirectory(tests/sim)
