# The fleet's library for applications, and its installation.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Applications get a shared library that shows only FleetClient, so they need none of its dependencies' headers.
# core/ is not built for one, hence the second copy of the files that the library needs.
add_library(keyheat_client SHARED $<TARGET_OBJECTS:clients_cpp> core/address.cc core/credentials.cc core/key_name.cc)
add_library(keyheat::client ALIAS keyheat_client)
target_link_libraries(keyheat_client PRIVATE fleet_store)
set_target_properties(redis fleet_store clients_cpp keyheat_client
                      PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set(client_version 0.2)  # Changes only when programs that were built against it would break.
set_target_properties(keyheat_client PROPERTIES EXPORT_NAME client SOVERSION ${client_version})
configure_file(clients/cpp/client.h include/keyheat/client.h COPYONLY)
target_include_directories(keyheat_client INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(keyheat_client INTERFACE cxx_std_17)

if(KEYHEAT_TESTS)
  add_executable(conformance_driver tests/conformance/driver.cc)
  target_link_libraries(conformance_driver PRIVATE keyheat::client absl::strings Threads::Threads)
endif()

set(only_client COMPONENT client EXCLUDE_FROM_ALL)
set(client_config ${CMAKE_INSTALL_LIBDIR}/cmake/keyheat)
write_basic_package_version_file(keyheat-config-version.cmake VERSION ${client_version} COMPATIBILITY SameMinorVersion)
install(TARGETS keyheat_client EXPORT keyheat-config LIBRARY ${only_client})
install(EXPORT keyheat-config NAMESPACE keyheat:: DESTINATION ${client_config} ${only_client})
install(FILES ${PROJECT_BINARY_DIR}/keyheat-config-version.cmake DESTINATION ${client_config} ${only_client})
install(FILES clients/cpp/client.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/keyheat ${only_client})
