# What is installed where, as two components, and their Debian packages.
set(conf ${PROJECT_SOURCE_DIR}/conf)

if(TARGET spank_gpu_report)
    list(APPEND CPACK_COMPONENTS_ALL plugin)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME plugin)
    # In lib and never lib64, so that one plugstack.conf serves every distribution.
    install(TARGETS spank_gpu_report DESTINATION lib/gpu-report)
    install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME gpu-report-plugin.conf)
    install(FILES tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME gpu-report-plugin.conf)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/gpu-report-plugin RENAME copyright)
    # The prefix is known only now.
    install(CODE "
        file(READ ${conf}/plugstack.conf text)
        string(REPLACE \" /usr/\" \" \${CMAKE_INSTALL_PREFIX}/\" text \"\${text}\")
        file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/plugstack.conf \"\${text}\")")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/plugstack.conf DESTINATION share/gpu-report)

    math(EXPR major "${SLURM_HEADERS_VERSION} >> 16")
    math(EXPR minor "100 + (${SLURM_HEADERS_VERSION} >> 8 & 255)")
    string(SUBSTRING ${minor} 1 2 minor)
    set(release ${major}.${minor})
    set(CPACK_DEBIAN_PLUGIN_FILE_NAME gpu-report-plugin_${PROJECT_VERSION}_slurm${release}.deb)
    set(CPACK_DEBIAN_PLUGIN_DESCRIPTION "The plugin, for compute and submit hosts. Built for Slurm ${release}.")
    set(CPACK_DEBIAN_PACKAGE_RELEASE 1+slurm${release})
endif()

if(TARGET gpu-report)
    list(APPEND CPACK_COMPONENTS_ALL reporter)
    set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME reporter)
    add_custom_command(OUTPUT gpu-report.1 DEPENDS gpu-report make-manual.sh
        COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make-manual.sh $<TARGET_FILE:gpu-report> gpu-report.1)
    add_custom_target(manual ALL DEPENDS gpu-report.1)
    file(GLOB units ${conf}/*.service ${conf}/*.timer)

    install(TARGETS gpu-report DESTINATION bin)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpu-report.1 DESTINATION share/man/man1)
    install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME gpu-report)
    if(EXISTS /etc/debian_version AND NOT ZSH_COMPLETION_DIR)
        set(ZSH_COMPLETION_DIR share/zsh/vendor-completions)
    elseif(NOT ZSH_COMPLETION_DIR)
        set(ZSH_COMPLETION_DIR share/zsh/site-functions)
    endif()
    install(FILES completion.zsh DESTINATION ${ZSH_COMPLETION_DIR} RENAME _gpu-report)
    install(FILES ${units} DESTINATION lib/systemd/system)
    install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME gpu-report.conf)
    install(PROGRAMS ${conf}/gpu-report-health-check ${conf}/gpu-report-mail DESTINATION lib/gpu-report)
    install(FILES ${conf}/gpu-report.conf ${conf}/gpu_checker_config.ini ${conf}/gpu-report.pam
                  ${conf}/grafana-dashboard.json ${conf}/prometheus-alerts.yml ${conf}/gpu-report.nhc
            DESTINATION share/gpu-report)
    install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/gpu-report)
    # The docs link to the examples as conf/.
    file(GLOB examples ${conf}/*.conf ${conf}/*.ini ${conf}/*.json ${conf}/*.nhc ${conf}/*.pam ${conf}/*.yml)
    install(FILES ${examples} DESTINATION share/doc/gpu-report/conf)
    install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
            DESTINATION share/doc/gpu-report)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/gpu-report RENAME copyright)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The gpu-report project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Which GPUs are free, and who used which")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(debian ${CMAKE_CURRENT_SOURCE_DIR}/debian)
set(CPACK_DEBIAN_PLUGIN_PACKAGE_NAME gpu-report-plugin)
set(CPACK_DEBIAN_PLUGIN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PLUGIN_PACKAGE_CONTROL_EXTRA ${debian}/postinst)

set(CPACK_DEBIAN_REPORTER_PACKAGE_NAME gpu-report)
set(CPACK_DEBIAN_REPORTER_FILE_NAME gpu-report_${PROJECT_VERSION}.deb)
set(CPACK_DEBIAN_REPORTER_DESCRIPTION "The reporter, the dashboard, the sampler and the health checker.")
# The libraries among these are loaded when they are needed, so dpkg cannot see them.
set(CPACK_DEBIAN_REPORTER_PACKAGE_DEPENDS "passwd, tzdata, libcurl4, libmicrohttpd12, libpam0g, zlib1g, libzstd1, liblzma5")
set(CPACK_DEBIAN_REPORTER_PACKAGE_RECOMMENDS openssh-client)
set(CPACK_DEBIAN_REPORTER_PACKAGE_SUGGESTS libmunge2)
set(CPACK_DEBIAN_REPORTER_PACKAGE_CONTROL_EXTRA ${debian}/postinst ${debian}/prerm)
include(CPack)
