// Which of cuDNN's engines keep the contract.

#pragma once

#include <span>

#include "device/conv_library.h"
#include "device/cuda/cudnn_api.h"

namespace stridon::cudnn {

/// For the engine with this global index and these notes.
bool is_fit_for(const LibraryConv& conv, std::int64_t engine, std::span<const NumericalNote> notes);

}  // namespace stridon::cudnn
