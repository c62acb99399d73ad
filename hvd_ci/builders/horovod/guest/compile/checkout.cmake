# Included after a checkout's project(). Horovod declares a copy of Gloo and of its CUDA kernels for
# each C++ ABI. This builds a copy only where the extension links it, and every other target as usual.

function(hvd_ci_spare_copies directory)
  get_property(targets DIRECTORY "${directory}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    if(target MATCHES "^(compatible[0-9]*_)?(gloo|horovod_cuda_kernels)$")
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
  endforeach()
  get_property(children DIRECTORY "${directory}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    hvd_ci_spare_copies("${child}")
  endforeach()
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/project.cmake")
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL hvd_ci_spare_copies "${CMAKE_SOURCE_DIR}")
