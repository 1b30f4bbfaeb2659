# Text that is built into the binary: the page, whose modules become one script, and the store's script.
find_program(ESBUILD esbuild REQUIRED)

set(page ${PROJECT_SOURCE_DIR}/ui/page)
set(script ${PROJECT_BINARY_DIR}/page.js)
file(GLOB modules CONFIGURE_DEPENDS ${page}/*.js)
add_custom_command(
  OUTPUT ${script}
  COMMAND ${ESBUILD} main.js --bundle --log-level=warning --outfile=${script}
  WORKING_DIRECTORY ${page}
  DEPENDS ${modules})

target_sources(ui PRIVATE ui/embed.S)
set_source_files_properties(
  ui/embed.S PROPERTIES OBJECT_DEPENDS "${script};${page}/index.html;${page}/page.css"
                        COMPILE_OPTIONS "-Wa,-I${PROJECT_BINARY_DIR};-Wa,-I${page}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fleet/store/fleet.lua)
file(READ fleet/store/fleet.lua fleet_script)
configure_file(fleet/store/script.cc.in generated/script.cc @ONLY)
target_sources(fleet_store PRIVATE ${PROJECT_BINARY_DIR}/generated/script.cc)
