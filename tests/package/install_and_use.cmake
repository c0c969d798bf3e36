# Installs the library from `build`, moves it to `installation`, and builds and runs the C++
# examples, the C examples and the C tests on it.

set(scratch ${build}/tests/package)
file(REMOVE_RECURSE ${scratch})

function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${build} --component stridon --prefix ${scratch}/installed)
file(RENAME ${scratch}/installed ${installation})
run(${CMAKE_COMMAND} -S ${source}/examples/cpp -B ${scratch}/example -G ${generator}
    -DCMAKE_PREFIX_PATH=${installation} -DCMAKE_CXX_COMPILER=${compiler}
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

execute_process(COMMAND pkg-config --cflags --libs stridon OUTPUT_VARIABLE library_flags
                COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(library_flags UNIX_COMMAND "${library_flags}")

# Other languages' tools read the C header too.
run(${c_compiler} -std=c99 -pedantic -Werror -fsyntax-only -xc ${source}/include/stridon/stridon.h
    -Wno-pragma-once-outside-header -I${source}/include)

# Builds a C program, and checks what it prints when it is given the remaining arguments.
function(run_c file expected)
  cmake_path(GET file STEM name)
  run(${c_compiler} -std=c23 -pedantic -Wall -Wextra -Wstrict-prototypes -Werror -pthread ${flags}
      ${source}/${file} -o ${scratch}/${name} ${library_flags})
  execute_process(COMMAND ${scratch}/${name} ${ARGN} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output STREQUAL expected)
    message(FATAL_ERROR "${file} printed:\n${output}")
  endif()
endfunction()

run_c(examples/c/best_scores.c "row 0: 1 then 2\nrow 1: 0 then 3\n")
run_c(tests/c/operators_test.c "")
run_c(tests/c/network_test.c "" ${model})
run_c(examples/c/run_model.c "y is float32[1,2], and is greatest at 1: 0.029\n" ${model})
