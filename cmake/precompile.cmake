# Parsing the standard library is a third of a typical file's compile time. A compiler cache saves
# more, and does not work with precompiled headers unless it is set up for them.
function(stridon_precompile_headers target)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <cmath> <functional> <memory>
                              <mutex> <numeric> <optional> <span> <string> <variant> <vector>
                              <fmt/format.h> ${ARGN})
  endif()
endfunction()
