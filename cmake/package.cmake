# What is installed beside the binary, and the Debian package that scripts/package.sh makes of it.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(described ${PROJECT_BINARY_DIR}/described)

# Written from the very binary that is being installed.
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND \"${packaging}/describe.sh\" \"${described}\" ${CMAKE_CROSSCOMPILING_EMULATOR} \"$<TARGET_FILE:keyheat>\")")
install(FILES ${described}/keyheat.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${described}/keyheat.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME keyheat)

# Only the package has these, since it alone owns /etc and the service.
set(only_packaged COMPONENT host EXCLUDE_FROM_ALL)
install(FILES ${packaging}/keyheat.service DESTINATION /lib/systemd/system ${only_packaged})
install(FILES ${packaging}/rules.yaml DESTINATION /etc/keyheat ${only_packaged})
install(FILES ${packaging}/keyheat.default DESTINATION /etc/default RENAME keyheat PERMISSIONS OWNER_READ OWNER_WRITE
        ${only_packaged})
install(DIRECTORY docs/ TYPE DOC ${only_packaged})
install(FILES ${packaging}/debian/copyright TYPE DOC ${only_packaged})
install(DIRECTORY helm/keyheat/files/ DESTINATION ${CMAKE_INSTALL_DATADIR}/keyheat ${only_packaged})
install(FILES monitoring/alertmanager.yaml ${packaging}/tls.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/keyheat
        ${only_packaged})

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL Unspecified host)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                                                WORLD_EXECUTE)
set(CPACK_PACKAGE_CONTACT "The keyheat authors <keyheat@localhost>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "finds hot and big keys in Redis and Valkey traffic")
set(CPACK_PACKAGE_DESCRIPTION "A passive host agent that tells Prometheus which keys are hot or big, who is
causing it and what to do. Neither the server nor any application changes.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst postrm prerm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/${file})
endforeach()
include(CPack)
