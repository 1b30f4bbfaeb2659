# Build options and compiler flags.
option(KEYHEAT_DPDK "Build the DPDK source" OFF)
option(KEYHEAT_TESTS "Build the tests and the benchmark tools" OFF)
option(KEYHEAT_WERROR "Treat warnings as errors" OFF)
option(KEYHEAT_LTO "Optimise at link time; turn it off for quicker rebuilds" ON)
option(KEYHEAT_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
set(KEYHEAT_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Wide loads of fields that were just stored one by one stall the path that every command takes.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -fno-tree-slp-vectorize")
include_directories(${PROJECT_SOURCE_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# GCC's guess at uninitialised values is wrong inside Abseil's containers; clang-tidy checks for them instead.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
add_link_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# GCC 12 sees overlapping copies in plain std::string code (its bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
string(APPEND CMAKE_CXX_FLAGS " -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # GCC clears small structures with `rep stos`, which takes longer to start than plain stores take to finish.
  add_link_options(-mtune=znver3)
  add_compile_options(-mtune=znver3)
endif()
if(KEYHEAT_WERROR)
  string(APPEND CMAKE_CXX_FLAGS " -Werror")
endif()

if(KEYHEAT_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -D_GLIBCXX_ASSERTIONS")
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=${KEYHEAT_SANITIZE} -fno-sanitize-recover=all")
else()
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ${KEYHEAT_LTO})
endif()
if(KEYHEAT_FUZZ)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=fuzzer-no-link")
endif()
