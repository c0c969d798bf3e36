find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  src/arguments.cpp
  src/array_kind.cpp
  src/call.cpp
  src/choices.cpp
  src/conv.cpp
  src/cupy_kind.cpp
  src/dlpack.cpp
  src/jax_kind.cpp
  src/module.cpp
  src/network.cpp
  src/nibbles.cpp
  src/numpy_kind.cpp
  src/pool.cpp
  src/problems.cpp
  src/relayout.cpp
  src/results.cpp
  src/targets.cpp
  src/topk.cpp
  src/torch_kind.cpp)
target_link_libraries(_core PRIVATE stridon_static)
stridon_precompile_headers(_core <nanobind/nanobind.h>)
# Keeps this copy of the library apart from any other in the process.
target_link_options(_core PRIVATE "LINKER:--exclude-libs,ALL")
# The process may have loaded an older libstdc++, and the manylinux tags promise no newer one.
target_link_options(_core PRIVATE -static-libstdc++)
# Likewise libgcc's arithmetic, which std::format uses. The unwinder stays the process's.
target_link_libraries(_core PRIVATE gcc)

# Lets dlopen find NVRTC and cuDNN in NVIDIA's wheels for CUDA 13 and 12.
set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                      INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cuda_nvrtc/lib;$ORIGIN/../nvidia/cudnn/lib")
install(TARGETS _core LIBRARY DESTINATION stridon COMPONENT python EXCLUDE_FROM_ALL)
if(SKBUILD)
  include(../cmake/notices.cmake)
endif()
