cmake_minimum_required(VERSION 3.25)
project(keyheat VERSION 0.1.0 LANGUAGES CXX ASM)

include(cmake/options.cmake)
include(cmake/libraries.cmake)

# One library for each folder. scripts/check_includes.py holds their order.
function(add_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(bpf)
add_folder(core fmt::fmt absl::strings OpenSSL::Crypto PkgConfig::utf8proc)
add_folder(capture core tap PkgConfig::libbpf PkgConfig::libpcap PkgConfig::libcap ZLIB::ZLIB)
add_folder(parser capture absl::flat_hash_map absl::flat_hash_set)
add_folder(tables parser absl::node_hash_map)
add_folder(detect tables absl::inlined_vector yaml-cpp)
add_folder(http core CURL::libcurl)
add_folder(kube capture http nlohmann_json::nlohmann_json)
add_folder(exporter detect kube nlohmann_json::nlohmann_json PkgConfig::prometheus-cpp-core PkgConfig::libmicrohttpd)
add_folder(scan detect PkgConfig::hiredis OpenSSL::SSL CURL::libcurl)
add_folder(agent exporter scan gflags Threads::Threads)
target_compile_definitions(agent PRIVATE KEYHEAT_VERSION="${PROJECT_VERSION}")

add_executable(keyheat agent/main.cc)
target_link_libraries(keyheat PRIVATE agent)
install(TARGETS keyheat)

foreach(part ui fleet package)
  include(cmake/${part}.cmake OPTIONAL)
endforeach()

if(KEYHEAT_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
