# docs/testing.md says what each of these checks.

find_package(GTest 1.12 CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# Highway works out its targets from the compiler's flags, so the tests must have the library's.
get_target_property(library_options stridon_static COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${library_options}")
include_directories(.)
if(STRIDON_SANITIZE)
  add_compile_definitions(STRIDON_SANITIZE)
  set(sanitizer_flags -fsanitize=address,undefined)
endif()

# An object library, since only the kernels that are loaded later refer to its primitives.
file(GLOB emulator_sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(stridon_emulator OBJECT ${emulator_sources})
target_link_libraries(stridon_emulator PUBLIC stridon_static Boost::context PRIVATE xxhash_header)
# The first words of the command that compiles a kernel. Under sanitizers, GCC takes less than half
# of Clang's time for these, and its checks work with Clang's runtime.
set(kernel_compiler "\"${CMAKE_CXX_COMPILER}\"")
find_program(STRIDON_GCC g++)
if(STRIDON_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang AND STRIDON_GCC)
  set(kernel_compiler "\"${STRIDON_GCC}\",\"${stridon_gcc_checks_as_calls}\"")
  string(APPEND kernel_compiler ",\"--param=asan-use-after-return=0\"")
endif()
set_property(SOURCE emulator/host_compiler.cpp PROPERTY COMPILE_DEFINITIONS
             STRIDON_HOST_COMPILER=${kernel_compiler}
             STRIDON_TESTS_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}"
             STRIDON_EMULATOR_CACHE="${CMAKE_CURRENT_BINARY_DIR}/emulated_kernels")
# Switching between threads is most of an emulated kernel's time.
set_property(SOURCE emulator/fiber.cpp emulator/matrix_cores.cpp emulator/primitives.cpp
             emulator/scheduler.cpp emulator/wide_products.cpp
             PROPERTY COMPILE_OPTIONS -O2 -fno-sanitize=all)

file(GLOB problem_files CONFIGURE_DEPENDS conformance/problems/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${problem_files})
set(problem_entries "")
foreach(file IN LISTS problem_files)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND problem_entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
configure_file(conformance/problem_files.cpp.in problem_files.cpp @ONLY)

file(GLOB driver_sources CONFIGURE_DEPENDS conformance/*.cpp conformance/compilers/*.cpp)
list(FILTER driver_sources EXCLUDE REGEX "(_test|_tool|/main)\\.cpp$")
stridon_optimize_when_sanitized(conformance/data.cpp conformance/expectation.cpp
  conformance/guarded_operands.cpp conformance/layer_trial.cpp conformance/placement.cpp
  conformance/trial.cpp conformance/values.cpp)
add_library(stridon_driver STATIC ${driver_sources} problem_files.cpp)
target_link_libraries(stridon_driver PUBLIC stridon_static GTest::gmock
                      PRIVATE nlohmann_json::nlohmann_json)

file(GLOB_RECURSE conformance_tests CONFIGURE_DEPENDS conformance/*_test.cpp)
add_executable(stridon_conformance conformance/main.cpp ${conformance_tests})
target_link_libraries(stridon_conformance PRIVATE stridon_driver stridon_emulator)
set_target_properties(stridon_conformance PROPERTIES ENABLE_EXPORTS ON)

set(test_model ${CMAKE_CURRENT_BINARY_DIR}/network.onnx)
add_custom_command(
  OUTPUT ${test_model}
  COMMAND protobuf::protoc --encode=onnx.ModelProto -I${schema_directory} onnx.proto
          < ${CMAKE_CURRENT_SOURCE_DIR}/conformance/network.textproto > ${test_model}
  DEPENDS conformance/network.textproto
  VERBATIM)
target_sources(stridon_conformance PRIVATE ${test_model})
set_property(SOURCE conformance/network_test.cpp PROPERTY COMPILE_DEFINITIONS
             STRIDON_TEST_MODEL="${test_model}")

add_library(stridon_cudnn_stand_in MODULE vendors/cudnn.cpp)
target_include_directories(stridon_cudnn_stand_in PRIVATE ../include ../src)
add_dependencies(stridon_conformance stridon_cudnn_stand_in)
set_property(SOURCE conformance/cudnn_test.cpp PROPERTY COMPILE_DEFINITIONS
             STRIDON_CUDNN_STAND_IN="$<TARGET_FILE:stridon_cudnn_stand_in>")

add_library(stridon_rocm_stand_in MODULE vendors/hip.cpp vendors/miopen.cpp)
target_include_directories(stridon_rocm_stand_in PRIVATE ../include ../src)
add_dependencies(stridon_conformance stridon_rocm_stand_in)
set(rocm $<TARGET_FILE:stridon_rocm_stand_in>)
set_property(SOURCE conformance/rocm_test.cpp PROPERTY COMPILE_DEFINITIONS
             STRIDON_ROCM_STAND_IN="${rocm}" STRIDON_TEST_MODEL="${test_model}")

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(stridon_unit ${unit_tests})
target_link_libraries(stridon_unit PRIVATE stridon_driver rapidcheck GTest::gtest_main)
target_compile_options(stridon_unit PRIVATE -Wno-deprecated-declarations)  # RapidCheck's own.

add_executable(stridon_cubin conformance/compilers/cubin_tool.cpp)
target_link_libraries(stridon_cubin PRIVATE stridon_driver)

stridon_precompile_headers(stridon_driver)
stridon_precompile_headers(stridon_conformance <gtest/gtest.h>)
stridon_precompile_headers(stridon_unit <gmock/gmock.h>)

set(shards 12)
foreach(number RANGE 1 ${shards})
  math(EXPR index "${number} - 1")
  add_test(NAME conformance_${number} COMMAND stridon_conformance --gtest_brief=1 --gtest_filter=-Rocm*:Targets*)
  # Recording where each allocation came from is slow. The command that a failure prints does it.
  set_property(TEST conformance_${number} PROPERTY ENVIRONMENT GTEST_TOTAL_SHARDS=${shards}
               GTEST_SHARD_INDEX=${index} ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=16)
endforeach()

# Apart from the shards, so that ctest shows a missing compiler as a skip.
add_test(NAME nvrtc COMMAND stridon_conformance --gtest_brief=1 --gtest_filter=Targets*/sm_*)
add_test(NAME hiprtc COMMAND stridon_conformance --gtest_brief=1 --gtest_filter=Targets*/gfx*)
set_tests_properties(nvrtc hiprtc PROPERTIES COST 1000
                     ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=0
                     SKIP_REGULAR_EXPRESSION "PASSED +. 0 tests.*SKIPPED")

add_test(NAME rocm COMMAND stridon_conformance --gtest_brief=1 --gtest_filter=Rocm*)
set_tests_properties(rocm PROPERTIES ENVIRONMENT
                     "STRIDON_HIP=${rocm};STRIDON_HIPRTC=${rocm};STRIDON_MIOPEN=${rocm};STRIDON_TEST_DEVICES=cpu")

add_test(NAME unit COMMAND stridon_unit --gtest_brief=1)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=1000")

if(TARGET stridon)
  # This target gives linters and editors the example's flags. The test below builds it.
  add_executable(strongest_edges EXCLUDE_FROM_ALL ../examples/cpp/strongest_edges.cpp)
  target_link_libraries(strongest_edges PRIVATE stridon::stridon)
  add_executable(run_network EXCLUDE_FROM_ALL ../examples/cpp/run_network.cpp)
  target_link_libraries(run_network PRIVATE stridon::stridon)
  add_executable(stridon_call_time EXCLUDE_FROM_ALL timing/call_time.cpp)
  target_link_libraries(stridon_call_time PRIVATE stridon::stridon)

  set(installation ${CMAKE_CURRENT_BINARY_DIR}/package/moved)
  add_test(NAME package
           COMMAND ${CMAKE_COMMAND} -Dbuild=${PROJECT_BINARY_DIR} -Dmodel=${test_model}
                   -Dsource=${PROJECT_SOURCE_DIR} -Dgenerator=${CMAKE_GENERATOR}
                   -Dcompiler=${CMAKE_CXX_COMPILER} -Dc_compiler=${CMAKE_C_COMPILER}
                   -Dflags=${sanitizer_flags} -Dinstallation=${installation}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/package/install_and_use.cmake)

  find_program(STRIDON_CARGO cargo)
  add_test(NAME rust COMMAND ${STRIDON_CARGO} test --locked --offline --quiet --no-fail-fast
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/rust)
  if(STRIDON_SANITIZE)
    # A sanitizer's runtime must be the first library, which only the linker's defaults arrange.
    set(rust_flags "-Clinker=${CMAKE_C_COMPILER} -Cdefault-linker-libraries -Clink-arg=${sanitizer_flags}")
  endif()
  # Without RUSTC_BOOTSTRAP, a compile_fail example would pass on any error and not just on its own.
  set(rust_environment CARGO_TARGET_DIR=${CMAKE_CURRENT_BINARY_DIR}/rust CARGO_PROFILE_DEV_DEBUG=0
      CARGO_INCREMENTAL=0 RUSTFLAGS=${rust_flags} RUSTDOCFLAGS=${rust_flags} RUSTC_BOOTSTRAP=1)
  set_tests_properties(rust PROPERTIES ENVIRONMENT "${rust_environment}" FIXTURES_REQUIRED installed)
  set_tests_properties(package PROPERTIES FIXTURES_SETUP installed)
  set(libraries ${installation}/${CMAKE_INSTALL_LIBDIR})
  set_property(TEST package rust PROPERTY ENVIRONMENT_MODIFICATION
               PKG_CONFIG_PATH=set:${libraries}/pkgconfig LD_LIBRARY_PATH=path_list_prepend:${libraries})
endif()

add_subdirectory(fuzz)
