# What `cmake --install` and the Debian package hold besides the programs.
include(GNUInstallDirs)

# The folders keep their places, so that the manual's links hold.
install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(FILES deploy/alerts.yml DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(DIRECTORY deploy/examples deploy/systemd DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(FILES deploy/systemd/dm-master.service deploy/systemd/dm-worker.service
        DESTINATION lib/systemd/system)

# Installs what one of the programs prints as the file name in folder.
function(install_output folder name program)
  set(file ${PROJECT_BINARY_DIR}/share/${name})
  add_custom_command(OUTPUT ${file} COMMAND ${program} ${ARGN} > ${file} DEPENDS ${program})
  add_custom_target(output-${name} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
install_output(${CMAKE_INSTALL_MANDIR}/man1 dmctl.1 dmctl help --format man)
install_output(${CMAKE_INSTALL_MANDIR}/man1 dm-master.1 dm-master --print-man-page)
install_output(${CMAKE_INSTALL_MANDIR}/man1 dm-worker.1 dm-worker --print-man-page)
install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions dmctl.bash dmctl completion bash)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Sluice maintainers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "MySQL replication that proves its copy")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Sluice copies MySQL or MariaDB into MySQL, MariaDB or TiDB, follows the binlog,
merges shards and checks the data. It reads PingCAP DM's files and commands.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata) # for a task's timezone
include(CPack)
