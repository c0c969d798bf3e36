find_package(GTest 1.12 CONFIG REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# Highway works out its targets from the compiler's flags, so the tests must have the library's.
get_target_property(library_options stridon_static COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${library_options}")
include_directories(.)
if(STRIDON_SANITIZE)
  add_compile_definitions(STRIDON_SANITIZE)
endif()

# An object library, since only the kernels that are loaded later refer to its primitives.
file(GLOB emulator_sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(stridon_emulator OBJECT ${emulator_sources})
target_link_libraries(stridon_emulator PUBLIC stridon_static Boost::context PRIVATE xxhash_header)
set_property(SOURCE emulator/host_compiler.cpp PROPERTY COMPILE_DEFINITIONS
             STRIDON_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
             STRIDON_TESTS_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}"
             STRIDON_EMULATOR_CACHE="${CMAKE_CURRENT_BINARY_DIR}/emulated_kernels")

file(GLOB problem_files CONFIGURE_DEPENDS conformance/problems/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${problem_files})
set(problem_entries "")
foreach(file IN LISTS problem_files)
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND problem_entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
configure_file(conformance/problem_files.cpp.in problem_files.cpp @ONLY)

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cpp)
add_executable(stridon_conformance ${conformance_sources} problem_files.cpp)
target_link_libraries(stridon_conformance PRIVATE stridon_emulator GTest::gmock)
set_target_properties(stridon_conformance PROPERTIES ENABLE_EXPORTS ON)

set(shards 12)
foreach(number RANGE 1 ${shards})
  math(EXPR index "${number} - 1")
  add_test(NAME conformance_${number} COMMAND stridon_conformance --gtest_brief=1)
  set_tests_properties(conformance_${number} PROPERTIES
                       ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()
