// A thread for each element, in row-major order. 4-bit elements take two launches, one for the
// destination's low nibbles and one for its high ones, so that no two threads write one byte.

#pragma once

#include "kernel/indexing.h"

namespace stridon::kernel {

struct ElementCopy {
  Walk<1> src;
  Walk<1> dst;
  i64 count;
  i32 src_first_nibble;
  i32 dst_first_nibble;
  i32 written_nibble;
};

/// An element is `Parts` pieces of `Bits` bits: a complex number may be aligned only as a part is.
template <int Bits, int Parts, class Index>
void relayout_general(const ElementCopy& args, const u8* src, u8* dst) {
  for_each_item(static_cast<Index>(args.count), [&](Index position) {
    Index from[1];
    Index to[1];
    args.src.offsets(position, from);
    args.dst.offsets(position, to);
    if constexpr (Bits == 4) {
      const i64 read_at = i64{from[0]} + args.src_first_nibble;
      const i64 write_at = i64{to[0]} + args.dst_first_nibble;
      if ((write_at & 1) != args.written_nibble) return;
      const int nibble = (src[read_at >> 1] >> (4 * (read_at & 1))) & 0xf;
      const int shift = 4 * args.written_nibble;
      u8& pair = dst[write_at >> 1];
      pair = static_cast<u8>((pair & ~(0xf << shift)) | (nibble << shift));
    } else {
      using Part = Raw<Bits / 8>;
      STRIDON_UNROLL
      for (int part = 0; part < Parts; ++part) {
        reinterpret_cast<Part*>(dst)[i64{to[0]} * Parts + part] =
            load(reinterpret_cast<const Part*>(src) + i64{from[0]} * Parts + part);
      }
    }
  });
}

}  // namespace stridon::kernel
