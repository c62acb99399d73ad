# Included after Horovod's project(). Once all its targets exist, this merges their sources into
# a few translation units, because most of a file's compile time goes into headers.
# The groups are cut so that ccache can reuse them: see unity.py.

function(hvd_ci_group_sources directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      string(REPLACE "${CMAKE_SOURCE_DIR}/" "" relative "${source}")
      string(REGEX REPLACE "^third_party/[a-z0-9]+_gloo/" "third_party/gloo/" relative "${relative}")
      if(DEFINED "HVD_CI_GROUP_${relative}")
        set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
        set_source_files_properties("${source}" TARGET_DIRECTORY ${target}
                                    PROPERTIES UNITY_GROUP "${HVD_CI_GROUP_${relative}}")
      endif()
    endforeach()
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    hvd_ci_group_sources("${child}")
  endforeach()
endfunction()

# gcc then first collects its garbage at 1 GB, which few files reach. The objects are the same.
add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=524288>")

include("${CMAKE_BINARY_DIR}/groups.cmake" OPTIONAL)
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL hvd_ci_group_sources "${CMAKE_SOURCE_DIR}")
