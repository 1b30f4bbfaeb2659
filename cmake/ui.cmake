# The page and the terminal view. The page's modules become one script, which is embedded with its markup and style.
pkg_check_modules(ncursesw REQUIRED IMPORTED_TARGET ncursesw)
find_program(ESBUILD esbuild REQUIRED)

set(page ${PROJECT_SOURCE_DIR}/ui/page)
set(script ${PROJECT_BINARY_DIR}/page.js)
file(GLOB modules CONFIGURE_DEPENDS ${page}/*.js)
add_custom_command(
  OUTPUT ${script}
  COMMAND ${ESBUILD} main.js --bundle --log-level=warning --outfile=${script}
  WORKING_DIRECTORY ${page}
  DEPENDS ${modules})

add_folder(ui exporter PkgConfig::ncursesw)
target_sources(ui PRIVATE ui/embed.S)
set_source_files_properties(
  ui/embed.S PROPERTIES OBJECT_DEPENDS "${script};${page}/index.html;${page}/page.css"
                        COMPILE_OPTIONS "-Wa,-I${PROJECT_BINARY_DIR};-Wa,-I${page}")
target_link_libraries(agent PUBLIC ui)
