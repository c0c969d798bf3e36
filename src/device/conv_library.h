// A GPU vendor's convolutions, in terms that name no vendor.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stridon/device.h"
#include "stridon/layout.h"

namespace stridon {

/// Enqueues another library's work on the addresses given. Any thread may call it.
using LibraryCall = std::function<void(Stream, std::span<void* const>)>;

enum class ConvPass : std::uint8_t { forward, data, filter };

/// One pass of a 2-D or 3-D cross-correlation from x to y. The tensors are aligned to 16 bytes and
/// dense, and either all channels-first or all channels-last. The shapes imply the groups.
struct LibraryConv {
  ConvPass pass = ConvPass::forward;
  Layout x{};
  Layout w{};
  Layout y{};
  Dims stride{};
  Dims before{};
  Dims after{};
  Dims dilation{};
  bool tf32 = false;
  std::size_t max_workspace_bytes = 0;

  bool operator==(const LibraryConv&) const = default;
};

struct LibraryEngine {
  /// Holds the library's version, since a timing is kept for as long as this stays the same.
  std::string summary;
  std::size_t workspace_bytes;
  bool reproducible;
  LibraryCall call;  ///< Takes x, w, y and the workspace.
};

class ConvLibrary {
 public:
  virtual ~ConvLibrary() = default;

  /// A few ways to sum plain products in float32 and round once, best first and with nothing timed.
  /// The first call loads the library, or throws an Error that says what is missing.
  virtual std::vector<LibraryEngine> engines(const LibraryConv& conv) = 0;
};

}  // namespace stridon
