# Installs the library from `build`, moves the installation, and builds and runs `example` on it.

set(scratch ${build}/tests/package)
file(REMOVE_RECURSE ${scratch})

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${build} --component stridon --prefix ${scratch}/installed)
file(RENAME ${scratch}/installed ${scratch}/moved)
run(${CMAKE_COMMAND} -S ${example} -B ${scratch}/example -G ${generator}
    -DCMAKE_PREFIX_PATH=${scratch}/moved -DCMAKE_CXX_COMPILER=${compiler}
    "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror ${flags}")
run(${CMAKE_COMMAND} --build ${scratch}/example)

set(program ${scratch}/example/strongest_edges)
execute_process(COMMAND ${program} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES " chosen\n.*samples 3 6 0\n$")
  message(FATAL_ERROR "The example printed:\n${output}")
endif()

# An exception must cross the shared library's boundary with its type.
execute_process(COMMAND ${program} abacus ERROR_VARIABLE output RESULT_VARIABLE status)
if(NOT status EQUAL 1 OR NOT output MATCHES "^'abacus' is not a device")
  message(FATAL_ERROR "On a bad device, the example ended with ${status} and printed:\n${output}")
endif()

# ONNX Runtime gives the same numbers.
execute_process(COMMAND ${scratch}/example/run_network ${model} OUTPUT_VARIABLE output
                COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "^y: 0.61845[0-9]* 1.0524[89]\n$")
  message(FATAL_ERROR "The network's example printed:\n${output}")
endif()
