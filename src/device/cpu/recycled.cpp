#include "device/cpu/recycled.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace stridon {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{16} << 20;

/// Blocks have a power of two of bytes, and a free one starts with the address of the next.
struct FreeBlocks {
  std::array<void*, 64> first{};
  std::size_t room = most_kept_bytes;
};

// It has no destructor, since a plan may return a block after the thread's objects are gone.
thread_local FreeBlocks free_blocks;

int size_class(std::size_t bytes) { return std::bit_width(std::max<std::size_t>(bytes, 64) - 1); }

void* pop(int size) {
  return std::exchange(free_blocks.first[size], *static_cast<void**>(free_blocks.first[size]));
}

struct Sweeper {
  Sweeper() = default;
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;
  ~Sweeper() {
    free_blocks.room = 0;
    for (int size = 0; size < std::ssize(free_blocks.first); ++size) {
      while (free_blocks.first[size] != nullptr) operator delete(pop(size));
    }
  }
};

}  // namespace

void* take_block(std::size_t bytes) {
  if (bytes > most_kept_bytes) return operator new(bytes);
  const int size = size_class(bytes);
  const std::size_t whole = std::size_t{1} << size;
  const bool is_kept = free_blocks.first[size] != nullptr;
  if (is_kept) free_blocks.room += whole;
  void* const block = is_kept ? pop(size) : operator new(whole);
  ASAN_POISON_MEMORY_REGION(block, whole);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void return_block(void* block, std::size_t bytes) noexcept {
  const int size = size_class(bytes);
  const std::size_t whole = std::size_t{1} << size;
  if (whole > free_blocks.room) return operator delete(block);
  thread_local const Sweeper sweeper;
  free_blocks.room -= whole;
  ASAN_POISON_MEMORY_REGION(block, whole);
  ASAN_UNPOISON_MEMORY_REGION(block, sizeof(void*));
  *static_cast<void**>(block) = std::exchange(free_blocks.first[size], block);
}

}  // namespace stridon
