#pragma once

#include "kernel/portability.h"

namespace stridon::kernel {

struct WordCount {
  i64 words;
};

inline void clear_words(const WordCount& args, u64* words) {
  for_each_item(args.words, [&](i64 word) { words[word] = 0; });
}

}  // namespace stridon::kernel
