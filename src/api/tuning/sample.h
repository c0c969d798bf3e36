#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "device/backend.h"
#include "stridon/plan.h"

namespace stridon {

/// A copy on the host of all the bytes that an operand spans.
using Snapshot = std::vector<std::byte>;

/// A problem's operands on a device, with the same random inputs every time.
class Sample {
 public:
  Sample(Backend& backend, const Problem& problem, std::size_t workspace_bytes);

  /// Whether valid inputs can be made up for it, in memory that is in proportion to the job.
  static bool can_make(const Problem& problem);

  /// The plan, with this sample's filter if it needs one packed.
  Plan ready(const Plan& plan) const;
  /// One run's outputs. They and the workspace start as NaN.
  std::vector<Snapshot> results(const Plan& plan) const;
  /// The mean of this many runs, one after another.
  double seconds(const Plan& plan, int runs) const;

 private:
  /// Has the alignment that its layout promises, and no more.
  struct Operand {
    std::shared_ptr<void> memory;
    std::byte* lowest = nullptr;
    std::byte* origin = nullptr;
    std::size_t bytes = 0;
  };

  Operand allocate(const Layout& layout) const;
  Operand make_input(const Problem& problem, int index) const;
  void upload(const Operand& operand, const Snapshot& snapshot) const;

  Backend& backend_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  Operand workspace_;
};

}  // namespace stridon
