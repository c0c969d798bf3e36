// For 4-bit elements. Each tile is unpacked to a byte for each element, transposed if the source
// runs the other way, and packed into the destination. A byte whose two nibbles come from different
// tiles must not have two writers at once, so a first pass writes whole bytes and lone low nibbles,
// and a second pass writes the lone high nibbles, if there can be any.

#include "ops/relayout/cpu_tiling.h"
#include "ops/relayout/cpu_vectors.h"

namespace stridon {
namespace {

using std::int64_t;
using std::uint8_t;

constexpr int64_t tile_area = 16 << 10;
constexpr double nibble_cost = 0.2;

uint8_t read_nibble(const uint8_t* src, int64_t offset) {
  return (src[offset >> 1] >> (4 * (offset & 1))) & 0xf;
}

void write_nibble(uint8_t* dst, int64_t offset, uint8_t nibble) {
  uint8_t& byte = dst[offset >> 1];
  byte = (offset & 1) != 0 ? (byte & 0x0f) | (nibble << 4) : (byte & 0xf0) | nibble;
}

void unpack_run(const uint8_t* __restrict src, int64_t offset, int64_t count,
                uint8_t* __restrict nibbles) {
  nibbles[0] = read_nibble(src, offset);
  nibbles[count - 1] = read_nibble(src, offset + count - 1);
  const int64_t lone = offset & 1;
  src += (offset + lone) >> 1;
  for (int64_t i = 0; i < (count - lone) / 2; ++i) {
    nibbles[lone + 2 * i] = src[i] & 0xf;
    nibbles[lone + 2 * i + 1] = src[i] >> 4;
  }
}

/// Leaves a lone high nibble at the start to the second pass.
void pack_run(const uint8_t* __restrict nibbles, int64_t count, uint8_t* __restrict dst,
              int64_t offset) {
  const int64_t lone = offset & 1;
  if ((count - lone) % 2 != 0) write_nibble(dst, offset + count - 1, nibbles[count - 1]);
  dst += (offset + lone) >> 1;
  for (int64_t i = 0; i < (count - lone) / 2; ++i) {
    dst[i] = static_cast<uint8_t>(nibbles[lone + 2 * i] | (nibbles[lone + 2 * i + 1] << 4));
  }
}

bool is_run(const std::vector<int64_t>& offsets) {
  return std::ranges::adjacent_find(offsets, [](int64_t a, int64_t b) { return b != a + 1; }) ==
         offsets.end();
}

/// A tile's lines follow the destination's edge.
struct NibbleCopier {
  Tiling tiling;
  bool lines_are_src_runs = is_run(along().offsets[src_side]);
  bool lines_are_dst_runs = is_run(along().offsets[dst_side]);
  bool transposes =
      !lines_are_src_runs && across().units >= block_bytes && is_run(across().offsets[src_side]);

  const TileEdge& along() const { return tiling.edges[dst_side]; }
  const TileEdge& across() const { return tiling.edges[src_side]; }

  void unpack(const uint8_t* src, const Tile& tile, uint8_t* nibbles) const {
    const auto [lines, length] = tile.units;
    const int64_t* const places = along().offsets[src_side].data();
    if (transposes) {
      std::array<uint8_t, tile_area> rows;
      for (int64_t i = 0; i < length; ++i) {
        unpack_run(src, tile.start[src_side] + places[i], lines, &rows[i * lines]);
      }
      return transpose(EvenRows{rows.data(), lines, length, lines, 1}, nibbles, length);
    }
    for (int64_t line = 0; line < lines; ++line, nibbles += length) {
      const int64_t start = tile.start[src_side] + across().offsets[src_side][line];
      if (lines_are_src_runs) {
        unpack_run(src, start, length, nibbles);
      } else {
        for (int64_t i = 0; i < length; ++i) nibbles[i] = read_nibble(src, start + places[i]);
      }
    }
  }

  void write_lone_nibbles(const uint8_t* src, uint8_t* dst, const Tile& tile, int parity) const {
    const int64_t length = lines_are_dst_runs ? 1 : tile.units[dst_side];
    for (int64_t line = 0; line < tile.units[src_side]; ++line) {
      for (int64_t i = 0; i < length; ++i) {
        const auto offset = [&](Side side) {
          return tile.start[side] + across().offsets[side][line] + along().offsets[side][i];
        };
        if ((offset(dst_side) & 1) != parity) continue;
        write_nibble(dst, offset(dst_side), read_nibble(src, offset(src_side)));
      }
    }
  }

  void copy(const uint8_t* src, uint8_t* dst, const Tile& tile, int pass) const {
    if (pass == 1 || !lines_are_dst_runs) return write_lone_nibbles(src, dst, tile, pass);
    const auto [lines, length] = tile.units;
    std::array<uint8_t, tile_area> nibbles;
    unpack(src, tile, nibbles.data());
    for (int64_t line = 0; line < lines; ++line) {
      pack_run(&nibbles[line * length], length, dst,
               tile.start[dst_side] + across().offsets[dst_side][line]);
    }
  }

  bool has_lone_high_nibbles() const {
    const auto odd = [](int64_t offset) { return (offset & 1) != 0; };
    return !lines_are_dst_runs || odd(tiling.origin[dst_side]) ||
           std::ranges::any_of(across().offsets[dst_side], odd) ||
           std::ranges::any_of(tiling.tiles, odd,
                               [](const auto& axis) { return axis.strides[dst_side]; });
  }
};

}  // namespace

Proposal cpu_nibbles(const RelayoutProblem& problem, const DeviceInfo& /*device*/) {
  if (bits(problem.src.dtype) != 4) return refuse("is for 4-bit elements");
  if (problem.axes.empty()) return refuse("needs one walk over both tensors");
  Tiling tiling = make_tiling(problem.axes, {.area = tile_area, .unit = 1, .dense = false});
  tiling.origin[src_side] += problem.origin[src_side] + problem.src.first_nibble;
  tiling.origin[dst_side] += problem.origin[dst_side] + problem.dst.first_nibble;
  const NibbleCopier copier{tiling};
  const int passes = copier.has_lone_high_nibbles() ? 2 : 1;
  Recipe recipe{formatted("tiles of {} nibbles, in {}", tiling.area(),
                          passes == 1 ? "one pass" : "two passes")};
  for (int pass = 0; pass < passes; ++pass) {
    copy_in_parallel(recipe, {Slot::input(0), Slot::output(0)}, count_positions(tiling.tiles),
                     nibble_cost * static_cast<double>(tiling.area()),
                     [copier, pass](const uint8_t* src, uint8_t* dst, int64_t first, int64_t last) {
                       for_each_tile(copier.tiling, first, last,
                                     [&](const Tile& tile) { copier.copy(src, dst, tile, pass); });
                     });
  }
  return {{recipe}};
}

}  // namespace stridon
