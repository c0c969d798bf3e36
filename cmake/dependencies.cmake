# Each dependency comes from the system if it is there, else from a pinned release.

include(FetchContent)
find_package(Threads REQUIRED)

block()
  set(BUILD_SHARED_LIBS OFF)
  # The variables set below then override the options and the cache entries of each project.
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
  set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

  find_package(hwy 1.0.3 CONFIG QUIET)
  if(NOT hwy_FOUND)
    foreach(part CONTRIB EXAMPLES INSTALL TESTS)
      set(HWY_ENABLE_${part} OFF)
    endforeach()
    FetchContent_Declare(hwy GIT_REPOSITORY https://github.com/google/highway.git
                         GIT_TAG 1.4.0 GIT_SHALLOW ON)
    FetchContent_MakeAvailable(hwy)
    if(NOT TARGET hwy::hwy)
      add_library(hwy::hwy ALIAS hwy)
    endif()
  endif()

  find_package(nlohmann_json 3.11 CONFIG QUIET)
  if(NOT nlohmann_json_FOUND)
    FetchContent_Declare(json GIT_REPOSITORY https://github.com/nlohmann/json.git
                         GIT_TAG v3.12.0 GIT_SHALLOW ON)
    FetchContent_MakeAvailable(json)
  endif()

  add_library(xxhash_header INTERFACE IMPORTED GLOBAL)
  find_path(STRIDON_XXHASH_INCLUDE_DIR xxhash.h)
  if(STRIDON_XXHASH_INCLUDE_DIR)
    target_include_directories(xxhash_header INTERFACE ${STRIDON_XXHASH_INCLUDE_DIR})
  else()
    FetchContent_Declare(xxhash GIT_REPOSITORY https://github.com/Cyan4973/xxHash.git
                         GIT_TAG v0.8.3 GIT_SHALLOW ON)
    FetchContent_MakeAvailable(xxhash)
    target_include_directories(xxhash_header INTERFACE ${xxhash_SOURCE_DIR})
  endif()

  # Newer releases need their own package file, for Abseil. Debian 12's has none.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf 3.21 MODULE QUIET)
  endif()
  if(NOT TARGET protobuf::libprotobuf-lite OR NOT TARGET protobuf::protoc)
    foreach(part BUILD_TESTS INSTALL WITH_ZLIB)
      set(protobuf_${part} OFF)
    endforeach()
    FetchContent_Declare(protobuf GIT_REPOSITORY https://github.com/protocolbuffers/protobuf.git
                         GIT_TAG v37.1 GIT_SHALLOW ON GIT_SUBMODULES "")
    FetchContent_MakeAvailable(protobuf)
  endif()

  # Debian 12's schema has all that the importer reads.
  find_file(STRIDON_ONNX_PROTO onnx.proto PATH_SUFFIXES onnx)
  if(NOT STRIDON_ONNX_PROTO)
    FetchContent_Declare(onnx GIT_REPOSITORY https://github.com/onnx/onnx.git GIT_TAG v1.24.0
                         GIT_SHALLOW ON GIT_SUBMODULES "" SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(onnx)
    set(STRIDON_ONNX_PROTO ${onnx_SOURCE_DIR}/onnx/onnx.proto PARENT_SCOPE)
  endif()
endblock()
