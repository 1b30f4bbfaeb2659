# The benchmarks' own programs.
add_executable(load load.cc)
target_link_libraries(load PRIVATE core gflags PkgConfig::hiredis)
add_executable(workers workers.cc)
target_link_libraries(workers PRIVATE agent)
