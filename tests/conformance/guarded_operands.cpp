#include "conformance/guarded_operands.h"

#include <list>

#include "core/errors.h"
#include "emulator/sanitizer.h"

namespace stridon::test {
namespace {

// A poison for each run. No two kinds of memory share one, so a copied gap shows too. The first of
// each pair is a NaN or a huge number in every float type.
using Poisons = std::array<std::uint8_t, 2>;
constexpr Poisons output_poisons{0xfe, 0x65};
constexpr Poisons workspace_poisons{0xfd, 0x5b};
constexpr Poisons shared_poisons{0xfc, 0x47};

/// One is above the data and one below, so that a stray read wins a maximum or a minimum.
Poisons input_poisons(DType dtype) {
  if (is_float(dtype)) return {0xff, 0xfb};
  const bool is_signed = dtype == DType::int8 || dtype == DType::int16 || dtype == DType::int32 ||
                         dtype == DType::int64;
  return is_signed ? Poisons{0x7f, 0x80} : Poisons{0xff, 0x00};
}

/// An image in a device's memory.
class Upload {
 public:
  Upload(const TestDevice& device, const Placement& placement, const Image& image)
      : device_(device),
        bytes_(image.size()),
        origin_(placement.origin()),
        memory_(device.backend->allocate(bytes_, {})) {
    device.backend->copy(memory_.get(), image.data(), bytes_, {});
    if (!device.is_real_gpu()) placement.forbid_gaps(memory_.get());
  }
  ~Upload() { allow_gaps(); }
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;

  void* origin() const { return static_cast<std::uint8_t*>(memory_.get()) + origin_; }

  Image download() const {
    allow_gaps();
    Image image(bytes_);
    device_.backend->copy(image.data(), memory_.get(), bytes_, {});
    return image;
  }

 private:
  void allow_gaps() const {
    if (!device_.is_real_gpu()) allow_access(memory_.get(), bytes_);
  }

  const TestDevice& device_;
  std::size_t bytes_;
  std::int64_t origin_;
  std::shared_ptr<void> memory_;
};

void arrange_threads(const TestDevice& device, int round) {
  const bool reverse = round == 1;
  if (device.emulator != nullptr) {
    device.emulator->set_schedule({reverse, reverse, reverse, shared_poisons[round]});
  }
  if (device.is_cpu()) set_thread_count(round == 0 ? 1 : 3);
}

void require_no_stray_write(std::string_view operand, const Placement& placement,
                            const Image& image, std::uint8_t poison) {
  if (const std::optional<std::int64_t> byte = placement.find_stray_write(image, poison)) {
    fail<Error>("byte {} from the start of {} is outside it, but was written", *byte, operand);
  }
}

}  // namespace

void GuardedOperands::add_input(std::string_view name, const Layout& layout, const Values& values) {
  const Placement placement(layout);
  const Poisons poisons = input_poisons(values.dtype());
  inputs_.push_back(
      {std::string(name),
       layout,
       placement,
       {placement.scatter(values, poisons[0]), placement.scatter(values, poisons[1])}});
}

void GuardedOperands::add_output(std::string_view name, const Layout& layout) {
  outputs_.push_back({std::string(name), layout, Placement(layout)});
}

std::vector<Values> GuardedOperands::run(const TestDevice& device, int round,
                                         std::size_t scratch_bytes, const Work& work) const {
  // An operand with no elements may be anywhere, and so at null.
  const auto address = [&](const Layout& layout, const Upload& upload) {
    return !layout.present() || (layout.elements() == 0 && round == 1) ? nullptr : upload.origin();
  };
  std::list<Upload> inputs;
  std::vector<const void*> input_addresses;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    inputs.emplace_back(device, inputs_[i].placement, inputs_[i].images[round]);
    input_addresses.push_back(address(inputs_[i].layout, inputs.back()));
  }
  std::list<Upload> outputs;
  std::vector<void*> output_addresses;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    outputs.emplace_back(device, outputs_[i].placement,
                         outputs_[i].placement.blank(output_poisons[round]));
    output_addresses.push_back(address(outputs_[i].layout, outputs.back()));
  }
  const Placement scratch(
      Layout::contiguous(DType::uint8, {static_cast<std::int64_t>(scratch_bytes)}));
  const Upload workspace(device, scratch, scratch.blank(workspace_poisons[round]));

  arrange_threads(device, round);
  work(input_addresses, output_addresses, workspace.origin());
  device.backend->synchronize({});

  for (std::size_t i = 0; i < inputs_.size(); ++i, inputs.pop_front()) {
    const Image after = inputs.front().download();
    if (const auto byte =
            first_difference(after.data(), inputs_[i].images[round].data(), std::ssize(after))) {
      fail<Error>("byte {} from the start of the input {} was written",
                  *byte - inputs_[i].placement.origin(), inputs_[i].name);
    }
  }
  require_no_stray_write("the workspace", scratch, workspace.download(), workspace_poisons[round]);
  std::vector<Values> results;
  for (std::size_t i = 0; i < outputs_.size(); ++i, outputs.pop_front()) {
    const Image after = outputs.front().download();
    require_no_stray_write(outputs_[i].name, outputs_[i].placement, after, output_poisons[round]);
    results.push_back(outputs_[i].placement.gather(after));
  }
  return results;
}

std::optional<std::string> GuardedOperands::find_difference(
    const std::vector<Values>& first, const std::vector<Values>& second) const {
  for (std::size_t i = 0; i < first.size(); ++i) {
    const Values& output = first[i];
    const auto byte =
        first_difference(output.at(0), second[i].at(0), output.size() * output.width());
    if (!byte) continue;
    const std::int64_t element = *byte / output.width();
    return formatted("{}{} is {}, but {} with other poison and another order of threads",
                     outputs_[i].name, output.position_text(element), output.element_text(element),
                     second[i].element_text(element));
  }
  return std::nullopt;
}

}  // namespace stridon::test
