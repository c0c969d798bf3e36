#pragma once

#include "ops/operator.h"
#include "stridon/blocked.h"

namespace stridon {

/// A conversion in either direction.
struct BlockedProblem {
  Layout plain;    ///< (N, C, spatial).
  Layout blocked;  ///< (N, blocks, spatial, block).
  bool to_blocked = true;

  std::int64_t channels() const { return plain.shape[1]; }
  std::int64_t block() const { return blocked.shape[plain.rank()]; }
  bool empty() const { return plain.elements() == 0; }
};

template <>
struct Operator<ToBlocked> {
  static constexpr std::string_view name = "to_blocked";
  static constexpr std::string_view inputs[] = {"x"};
  static constexpr std::string_view outputs[] = {"y"};

  static void fields(auto& op, auto&& visit) { visit("block", op.block); }
  static void check(ToBlocked& op, std::span<const Layout> in, std::span<Layout> out);
  static BlockedProblem lower(const ToBlocked& /*op*/, std::span<const Layout> in,
                              std::span<const Layout> out) {
    return {.plain = in[0], .blocked = out[0], .to_blocked = true};
  }
};

template <>
struct Operator<FromBlocked> {
  static constexpr std::string_view name = "from_blocked";
  static constexpr std::string_view inputs[] = {"y"};
  static constexpr std::string_view outputs[] = {"x"};

  static void fields(auto& op, auto&& visit) { visit("channels", op.channels); }
  static void check(FromBlocked& op, std::span<const Layout> in, std::span<Layout> out);
  static BlockedProblem lower(const FromBlocked& /*op*/, std::span<const Layout> in,
                              std::span<const Layout> out) {
    return {.plain = out[0], .blocked = in[0], .to_blocked = false};
  }
};

std::vector<Offer> offers(const BlockedProblem& problem, const DeviceInfo& device);

}  // namespace stridon
