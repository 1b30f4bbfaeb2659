# The benchmarks' own programs.
add_executable(load load.cc)
target_link_libraries(load PRIVATE core gflags PkgConfig::hiredis)
add_executable(workers workers.cc)
target_link_libraries(workers PRIVATE agent)
if(TARGET dpdk_source)
  add_executable(dpdk_bench EXCLUDE_FROM_ALL dpdk.cc)
  target_link_libraries(dpdk_bench PRIVATE dpdk_source agent)
endif()
