# The package that find_package(stridon) and pkg-config find. It has one target, stridon::stridon.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/stridon)
install(TARGETS stridon EXPORT stridon COMPONENT stridon
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/stridon TYPE INCLUDE COMPONENT stridon)
install(EXPORT stridon NAMESPACE stridon:: FILE stridon-config.cmake
        DESTINATION ${package_directory} COMPONENT stridon)
write_basic_package_version_file(stridon-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/stridon-config-version.cmake
        DESTINATION ${package_directory} COMPONENT stridon)

file(RELATIVE_PATH pkg_config_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/stridon.pc.in stridon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/stridon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT stridon)
