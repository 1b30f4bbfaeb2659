# Compiles the kernel programs with clang and wraps the objects in a library.
find_program(BPF_CLANG clang REQUIRED)
file(GLOB headers CONFIGURE_DEPENDS *.h)
string(REPLACE x86_64 x86 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 architecture ${architecture})
foreach(name tap tls)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  list(APPEND objects ${object})
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${BPF_CLANG} -O2 -g -target bpf -mcpu=v3 -Wall $<$<BOOL:${KEYHEAT_WERROR}>:-Werror> -I${PROJECT_SOURCE_DIR}
            -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -D__TARGET_ARCH_${architecture}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${object}
    DEPENDS ${name}.bpf.c ${headers}
    COMMAND_EXPAND_LISTS)
endforeach()
add_library(tap STATIC embed.S)
set_source_files_properties(embed.S PROPERTIES OBJECT_DEPENDS "${objects}" COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})
