// Moves boxes of a tensor to and from tiles of 32-bit words whose vectors run along the channels,
// so that one kernel serves every dtype and layout. Floats become float32, and integers int32.

#pragma once

#include "ops/cpu_tiles.h"
#include "stridon/layout.h"

namespace stridon::tiles {

/// The 32-bit lanes in a vector of the target that is now chosen.
int vector_lanes();

struct Tile {
  void* data = nullptr;
  /// In words. That of the channels is from one vector to the next.
  Extents pitches{};
  /// What its elements are, if they are not words: only those of a tensor in place can be.
  DType dtype = DType::float32;

  /// Each pixel's channels together, padded to whole vectors.
  static Tile by_pixel(void* data, const Extents& extents);
  /// Each vector of channels with all its pixels together.
  static Tile by_vector(void* data, const Extents& extents);

  float* floats() const { return static_cast<float*>(data); }
  float* row(i64 d, i64 h) const { return floats() + d * pitches[2] + h * pitches[3]; }
};

/// The words that a tile of either kind takes.
i64 tile_words(const Extents& extents);

/// How many of `channels` a tile of such a tensor should hold at most. Channels-last pixels are
/// best read whole, and channels-first planes few at a time unless they are small.
i64 channels_to_stream(const Layout& layout, i64 channels);

i64 offset_of(const Layout& layout, const Box& box);

/// Whether these channels lie in the tensor as whole vectors.
bool has_whole_vectors(const Layout& layout, Range channels);
/// Whether they are words too, so that any kernel can work on them where they lie.
bool is_tile_already(const Layout& layout, Range channels);
/// Whether a kernel that only reads, and ignores the lanes past the last channel, can do so too.
bool reads_as_tile(const Layout& layout, const Box& box);
/// The box of a tensor with consecutive channels, as a tile whose pitches count elements.
Tile tile_in_place(const Layout& layout, const void* tensor, const Box& box);

/// A tile to compute a box of `tensor` in: the box itself if it is one already, else `spare`.
/// Either way a pixel's channels are consecutive.
Tile tile_for_results(const Layout& layout, void* tensor, const Box& box, float* spare);
/// Unstages the tile, unless it is the box itself.
void store_results(const Tile& tile, const Layout& layout, void* tensor, const Box& box);

/// Lanes past the box's last channel become 0. An int64 must be an index, and becomes -1 if 32
/// bits cannot hold it.
void stage(const Layout& layout, const void* tensor, const Box& box, const Tile& tile);
/// Rounds to nearest even.
void unstage(const Tile& tile, const Layout& layout, void* tensor, const Box& box);

/// The general form of the above.
struct Transfer {
  struct Axis {
    i64 count = 1;
    i64 tensor_stride = 0;
    i64 tile_pitch = 0;
  };
  DType dtype = DType::none;
  i64 tensor_offset = 0;
  std::array<Axis, 4> outer{};  ///< Outermost first.
  Axis along_lanes{};           ///< Its pitch is from one vector to the next.
  /// If so, the lanes' words are consecutive, and nothing is written after the last one.
  bool packed = false;
};

void stage(const Transfer& transfer, const void* tensor, void* tile);

}  // namespace stridon::tiles
