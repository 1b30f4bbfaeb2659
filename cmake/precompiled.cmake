# Parses the libraries' headers once for each folder. clang-tidy reads each file without them, and so finds a missing include.
function(precompile target)
  set(headers algorithm array atomic chrono condition_variable deque filesystem functional map memory mutex optional
              random set span string thread variant vector fmt/format.h ${ARGN})
  list(TRANSFORM headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
  # With a time in it, ccache could never reuse the result.
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

set(maps absl/container/flat_hash_map.h absl/container/flat_hash_set.h absl/container/node_hash_map.h)
precompile(capture)
foreach(target parser tables detect)
  precompile(${target} ${maps})
endforeach()
foreach(target exporter ui history scan fleet_store agent cli)
  precompile(${target} ${maps} nlohmann/json.hpp)
endforeach()
if(KEYHEAT_TESTS)
  precompile(unit_tests ${maps} nlohmann/json.hpp gtest/gtest.h)
endif()
