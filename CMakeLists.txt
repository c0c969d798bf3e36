cmake_minimum_required(VERSION 4.4)
project(stridon VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Exact, reproducible and fast deep-learning operators")

option(STRIDON_PYTHON "Build the Python extension" OFF)
option(STRIDON_TESTS "Build the C++ tests" OFF)
option(STRIDON_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/precompile.cmake)

add_compile_options(-Wall -Wextra)
include(cmake/sanitize.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
if(SKBUILD)
  list(FILTER sources EXCLUDE REGEX /src/c_api/)  # A wheel has no use for it.
endif()
stridon_optimize_when_sanitized(src/core/*.cpp src/ops/cpu_*.cpp src/ops/*reference.cpp
                                src/ops/relayout/gpu_box_choice.cpp)
file(GLOB kernel_files CONFIGURE_DEPENDS src/kernel/*.h src/ops/*/*_kernel.h)
set(embedded_kernels ${PROJECT_BINARY_DIR}/kernel_files.cpp)
add_custom_command(
  OUTPUT ${embedded_kernels}
  COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR}/src "-Dfiles=${kernel_files}"
          -Doutput=${embedded_kernels} -P ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake
  DEPENDS ${kernel_files} cmake/embed_kernels.cmake
  COMMENT "Embedding the GPU kernels"
  VERBATIM)

set(onnx_directory ${PROJECT_BINARY_DIR}/onnx)
cmake_path(GET STRIDON_ONNX_PROTO PARENT_PATH schema_directory)
file(MAKE_DIRECTORY ${onnx_directory})
add_custom_command(
  OUTPUT ${onnx_directory}/onnx.pb.cc ${onnx_directory}/onnx.pb.h
  COMMAND protobuf::protoc --cpp_out=lite:${onnx_directory} -I${schema_directory} onnx.proto
  DEPENDS ${STRIDON_ONNX_PROTO} protobuf::protoc
  COMMENT "Generating the reader of ONNX files"
  VERBATIM)
add_custom_target(stridon_onnx_header DEPENDS ${onnx_directory}/onnx.pb.h)

# The Python extension and the tests link this. The shared library is made of the same objects.
add_library(stridon_static STATIC ${sources} ${embedded_kernels} ${onnx_directory}/onnx.pb.cc)
stridon_precompile_headers(stridon_static)
target_include_directories(stridon_static PUBLIC include src)
target_include_directories(stridon_static SYSTEM PRIVATE ${onnx_directory})
target_link_libraries(stridon_static PUBLIC hwy::hwy PRIVATE xxhash_header
                      nlohmann_json::nlohmann_json protobuf::libprotobuf-lite Threads::Threads
                      ${CMAKE_DL_LIBS})
target_compile_definitions(stridon_static PUBLIC STRIDON_VERSION="${PROJECT_VERSION}")
# Only an explicit multiply-add may fuse, so that results do not depend on the compiler's choices.
target_compile_options(stridon_static PRIVATE -ffp-contract=off)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Highway then builds for SSE4, AVX2 and AVX-512, and for nothing older.
  target_compile_options(stridon_static PRIVATE -march=x86-64-v2)
  target_compile_definitions(stridon_static PUBLIC HWY_DISABLE_PCLMUL_AES)
endif()

if(STRIDON_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  add_library(stridon SHARED $<TARGET_OBJECTS:stridon_static>)
  add_library(stridon::stridon ALIAS stridon)
  set_target_properties(stridon PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  # The public headers ask for no more than nvcc has, so that CUDA files can include them.
  target_compile_features(stridon PUBLIC cxx_std_20)
  target_include_directories(stridon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(stridon PRIVATE stridon_static)
  include(cmake/install.cmake)
endif()
if(STRIDON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
