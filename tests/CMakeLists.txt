# The unit tests, in one binary, and the fuzz targets.
find_package(GTest REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS */*_test.cc)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE agent GTest::gtest_main)

foreach(target frames resp)
  if(KEYHEAT_FUZZ)
    add_executable(fuzz_${target} fuzz/${target}.cc)
    target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    # Only for its compile command, which the linter needs.
    add_library(fuzz_${target} OBJECT EXCLUDE_FROM_ALL fuzz/${target}.cc)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE agent)
endforeach()
