#include "network/device_weights.h"

#include <algorithm>
#include <cstring>
#include <optional>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stridon::network {
namespace {

using Digest = std::array<std::uint64_t, 2>;

Digest digest_of(const void* start, std::size_t bytes, std::uint64_t seed = 0) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(start, bytes, seed);
  return {hash.low64, hash.high64};
}

/// The bytes that a constant spans on the host.
struct Contents {
  explicit Contents(const Place& place)
      : range(place.layout.bytes()),
        lowest(static_cast<std::byte*>(place.constant.get()) + range.begin),
        skew(static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(lowest) % max_alignment)) {}

  Digest digest() const { return digest_of(lowest, range.size(), 1 + skew); }

  Layout::ByteRange range;
  std::byte* lowest;
  std::int64_t skew;  ///< A copy must have the same, to have the layout's alignment.
};

/// Whether the steps that pack, or else the others, read an input.
bool reads(const Recipe& recipe, bool packing, std::size_t input) {
  return std::ranges::any_of(recipe.steps, [&](const Step& step) {
    return step.packs() == packing && std::ranges::any_of(step.slots, [&](const Slot& slot) {
             return slot.kind == Slot::Kind::input && std::cmp_equal(slot.index, input);
           });
  });
}

/// Stands for what the packing would make. Only a launch can be told from another ahead of time.
std::optional<Digest> digest_of_packing(const Recipe& recipe, const std::vector<Place>& inputs) {
  std::string text = std::to_string(recipe.packed_bytes);
  for (const Step& step : recipe.steps) {
    if (!step.packs()) continue;
    const auto* launch = std::get_if<KernelLaunch>(&step.work);
    if (launch == nullptr) return std::nullopt;
    text += formatted("{} {} ", launch->kernel.source(), launch->grid.blocks);
    text.append(reinterpret_cast<const char*>(launch->arguments.data()), launch->arguments.size());
    for (const Slot& slot : step.slots) {
      text += formatted(" {} {} {}", static_cast<int>(slot.kind), slot.index, slot.offset);
    }
  }
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].constant == nullptr || !reads(recipe, true, input)) continue;
    const Contents contents(inputs[input]);
    text += formatted(" {} {}", contents.range.begin, join(contents.digest(), " "));
  }
  return digest_of(text.data(), text.size());
}

}  // namespace

std::shared_ptr<void> DeviceWeights::prepare(const Recipe& recipe, const Program& program,
                                             std::vector<Place>& inputs) {
  std::vector<Place> kept = inputs;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].constant == nullptr) continue;
    kept[input].constant = reads(recipe, false, input) ? on_device(inputs[input]) : nullptr;
  }
  std::shared_ptr<void> packed;
  if (recipe.packed_bytes != 0) {
    if (const std::optional<Digest> digest = digest_of_packing(recipe, inputs)) {
      packed = find_or_make(*digest, [&] { return pack(recipe, program, inputs); });
    } else {
      packed = pack(recipe, program, inputs);
      if (on_host()) {
        packed = find_or_make(digest_of(packed.get(), recipe.packed_bytes), [&] { return packed; });
      }
    }
  }
  inputs = std::move(kept);
  return packed;
}

void DeviceWeights::tidy() {
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
}

std::shared_ptr<void> DeviceWeights::find_or_make(
    const Digest& digest, const std::function<std::shared_ptr<void>()>& make) {
  std::shared_ptr<void> memory = known_[digest].lock();
  if (memory == nullptr) {
    memory = make();
    known_[digest] = memory;
  }
  return memory;
}

std::shared_ptr<void> DeviceWeights::on_device(const Place& constant) {
  const Contents contents(constant);
  const std::int64_t bytes = contents.range.size();
  std::shared_ptr<void> lowest = find_or_make(contents.digest(), [&] {
    if (on_host()) return std::shared_ptr<void>(constant.constant, contents.lowest);
    const std::shared_ptr<void> memory = allocate(backend_, contents.skew + bytes);
    std::byte* const start = static_cast<std::byte*>(memory.get()) + contents.skew;
    if (bytes != 0) backend_.copy(start, contents.lowest, bytes, {});
    return std::shared_ptr<void>(memory, start);
  });
  std::byte* const origin = static_cast<std::byte*>(lowest.get()) - contents.range.begin;
  return {std::move(lowest), origin};
}

std::shared_ptr<void> DeviceWeights::pack(const Recipe& recipe, const Program& program,
                                          const std::vector<Place>& inputs) {
  std::vector<std::shared_ptr<void>> held(inputs.size());
  std::vector<const void*> sources(inputs.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (inputs[input].constant == nullptr || !reads(recipe, true, input)) continue;
    held[input] = on_host() ? inputs[input].constant : on_device(inputs[input]);
    sources[input] = held[input].get();
  }
  std::shared_ptr<void> packed = allocate(backend_, static_cast<std::int64_t>(recipe.packed_bytes));
  // What the packing leaves unwritten must not tell two of them apart.
  if (on_host()) std::memset(packed.get(), 0, recipe.packed_bytes);
  program.pack({}, {.inputs = sources, .outputs = {}, .packed = packed.get()});
  backend_.synchronize({});
  return packed;
}

}  // namespace stridon::network
