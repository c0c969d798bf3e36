# GCC 16 or later, or Clang on its standard library.

include(CheckSourceCompiles)
check_source_compiles(CXX [[
  #include <version>
  static_assert(_GLIBCXX_RELEASE >= 16);
  int main() {}
]] STRIDON_HAS_GCC_16_LIBRARY)
if(NOT STRIDON_HAS_GCC_16_LIBRARY)
  message(FATAL_ERROR "Stridon needs GCC 16 or later, or Clang with its libstdc++, but "
          "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} or has an "
          "older library. Set CXX, and configure again with --fresh.")
endif()
