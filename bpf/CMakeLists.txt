# Compiles the tap with clang and wraps the object in a library.
find_program(BPF_CLANG clang REQUIRED)
file(GLOB headers CONFIGURE_DEPENDS *.h)
set(object ${CMAKE_CURRENT_BINARY_DIR}/tap.bpf.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${BPF_CLANG} -O2 -g -target bpf -mcpu=v3 -Wall $<$<BOOL:${KEYHEAT_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR}
          -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${CMAKE_CURRENT_SOURCE_DIR}/tap.bpf.c -o ${object}
  DEPENDS tap.bpf.c ${headers}
  COMMAND_EXPAND_LISTS)
add_library(tap STATIC embed.S)
set_source_files_properties(embed.S PROPERTIES OBJECT_DEPENDS ${object} COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})
