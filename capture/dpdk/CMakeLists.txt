# The DPDK source, or a stand-in that says how to get it. Tests build the real one wherever DPDK is installed.
if(KEYHEAT_DPDK)
  pkg_check_modules(libdpdk REQUIRED libdpdk)
elseif(KEYHEAT_TESTS)
  pkg_check_modules(libdpdk libdpdk)
endif()

add_library(dpdk_absent STATIC EXCLUDE_FROM_ALL absent.cc)
target_link_libraries(dpdk_absent PUBLIC capture)
if(libdpdk_FOUND)
  add_library(dpdk_source STATIC EXCLUDE_FROM_ALL port.cc source.cc)
  target_include_directories(dpdk_source SYSTEM PUBLIC ${libdpdk_INCLUDE_DIRS})
  target_link_libraries(dpdk_source PUBLIC capture rte_ethdev rte_mbuf rte_mempool rte_ring rte_eal)
  # DPDK's headers use SSE 4.2.
  target_compile_options(dpdk_source PUBLIC $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-msse4.2>)
endif()
add_library(dpdk INTERFACE)
target_link_libraries(dpdk INTERFACE $<IF:$<BOOL:${KEYHEAT_DPDK}>,dpdk_source,dpdk_absent>)
