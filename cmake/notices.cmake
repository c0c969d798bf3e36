# Puts in the wheel the licence of each project whose code it holds.

function(stridon_install_notice name)
  file(GLOB files LIST_DIRECTORIES false ${ARGN})
  if(NOT files)
    message(WARNING "No licence of ${name} was found. Add it before you distribute this wheel.")
  endif()
  foreach(file IN LISTS files)
    # Debian's files cite this one in place of quoting it.
    file(READ ${file} text)
    string(REGEX MATCH /usr/share/common-licenses/Apache-2.0 cited "${text}")
    file(REAL_PATH ${file} file)
    install(FILES ${file} ${cited} DESTINATION ${SKBUILD_METADATA_DIR}/third_party/${name}
            COMPONENT python)
  endforeach()
endfunction()

# `name` is the one in dependencies.cmake.
function(stridon_install_dependency_notice name debian_package)
  FetchContent_GetProperties(${name} POPULATED fetched SOURCE_DIR source)
  if(fetched)
    stridon_install_notice(${name} ${source}/LICENSE*)
  else()
    stridon_install_notice(${name} /usr/share/doc/${debian_package}/copyright)
  endif()
endfunction()

stridon_install_dependency_notice(hwy libhwy-dev)
stridon_install_dependency_notice(json nlohmann-json3-dev)
stridon_install_dependency_notice(onnx libonnx-dev)
stridon_install_dependency_notice(protobuf libprotobuf-dev)
stridon_install_dependency_notice(xxhash libxxhash-dev)
# A fetched protobuf fetches Abseil.
FetchContent_GetProperties(absl)
if(absl_POPULATED)
  stridon_install_notice(absl ${absl_SOURCE_DIR}/LICENSE)
endif()
stridon_install_notice(nanobind ${NB_DIR}-*.dist-info/licenses/LICENSE)
# nanobind's wheel has this licence only at the head of the sources.
stridon_install_notice(robin_map ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h)
