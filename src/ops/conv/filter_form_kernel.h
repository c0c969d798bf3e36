// The filter as Hopper's kernels multiply by it: a line for each output channel, which holds some
// elements for each tap. Narrow groups are merged into wider ones, with zeros between them. Few
// channels are padded, and a row of taps then counts as one.
//
// To pack it, a thread gathers 16 elements of a line.

#pragma once

#include "kernel/indexing.h"
#include "kernel/numbers.h"

namespace stridon::kernel {

struct FilterForm {
  Volume w;
  Divisor group_outputs;  ///< Before merging.
  i32 outputs;            ///< Of a merged group.
  i32 channel_bits;       ///< An element's higher bits count taps along the width.

  /// A weight's offset is the sum of its line's and its term's.
  struct Part {
    int offset;
    int channel;  ///< Within the merged group: a term's own, or the first of a line.
    bool exists;
  };

  Part line(int group, int output) const {
    const int number = group * outputs + output;
    const int first = group_outputs.quotient(output) * static_cast<int>(w.shape[1]);
    const int at[5] = {number, -first};
    return {w.offset(at), first, output < outputs && inside(number, w.shape[0])};
  }

  Part term(const int (&tap)[3], int element) const {
    const int at[5] = {0, element & ((1 << channel_bits) - 1), tap[0], tap[1],
                       tap[2] + (element >> channel_bits)};
    return {w.offset(at), at[1], inside(at[4], w.shape[4])};
  }

  /// Else a zero stands there.
  bool has_weight(const Part& line, const Part& term) const {
    return line.exists && term.exists && inside(term.channel - line.channel, w.shape[1]);
  }
};

struct PackingArgs {
  FilterForm form;
  Divisor pieces;  ///< Of 16 elements, for a tap.
  Divisor taps;
  Divisor lines;
  Divisor window[2];
  Divisor group_lines;
  i32 innermost;  ///< Which of pieces (0), taps (1) and lines (2) neighbouring threads take.
  i32 count;
};

inline void conv_pack_filter(const PackingArgs& args, const u16* w, u16* packed) {
  wait_for_earlier_launches();
  for_each_item(args.count, [&](int item) {
    int line = args.innermost == 2 ? args.lines.peel(item) : 0;
    int number = args.innermost == 1 ? args.taps.peel(item) : 0;
    const int piece = args.pieces.peel(item);
    if (args.innermost != 1) number = args.taps.peel(item);
    if (args.innermost != 2) line = item;
    u16* const to = packed + 16 * ((line * args.taps.value + number) * args.pieces.value + piece);

    int tap[3];
    tap[2] = args.window[1].peel(number);
    tap[1] = args.window[0].peel(number);
    tap[0] = number;
    const int output = args.group_lines.peel(line);
    const FilterForm::Part own = args.form.line(line, output);
    Vector<u16, 16> values;
    STRIDON_UNROLL
    for (int i = 0; i < 16; ++i) {
      const FilterForm::Part term = args.form.term(tap, 16 * piece + i);
      values[i] =
          load_or<1>(args.form.has_weight(own, term), w + (own.offset + term.offset), u16{0})[0];
    }
    store(to, values);
  });
}

}  // namespace stridon::kernel
