# All of the simulator's threads are fibers on one thread, so ThreadSanitizer has nothing to see.
if(SLUICE_SANITIZE STREQUAL "thread")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(sluice-sim ${sources})
target_link_libraries(sluice-sim PRIVATE sluice_worker)

# The linker sends the product's calls of NAME to each __wrap_NAME that seams/ defines.
file(GLOB seams CONFIGURE_DEPENDS seams/*.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${seams})
foreach(seam IN LISTS seams)
  file(READ ${seam} text)
  string(REGEX MATCHALL "__wrap_[a-z0-9_]+" names "${text}")
  list(TRANSFORM names REPLACE "^__wrap_" "LINKER:--wrap=")
  target_link_options(sluice-sim PRIVATE ${names})
endforeach()

if(NOT SLUICE_TESTING)
  set_target_properties(sluice-sim PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

add_test(NAME sim_seeds COMMAND sluice-sim --seeds 300)
add_test(NAME sim_repeats_exactly COMMAND sluice-sim --seed 301 --seeds 30 --twice)
add_test(NAME sim_crash_at_every_step COMMAND sluice-sim --seed 1 --every-step)
add_test(NAME sim_finds_rows_lost_without_proof COMMAND sluice-sim --seeds 3000 --without-proof)
set_tests_properties(sim_finds_rows_lost_without_proof PROPERTIES
  PASS_REGULAR_EXPRESSION "failed: [^\n]*(target lacks|is missing from the target)")
