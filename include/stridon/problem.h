#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stridon/blocked.h"
#include "stridon/conv.h"
#include "stridon/pool.h"
#include "stridon/relayout.h"
#include "stridon/topk.h"
#include "stridon/topk_backward.h"

namespace stridon {

using Operation =
    std::variant<Relayout, TopK, Sort, Pool, PoolBackward, Conv, TopKBackward, ToBlocked,
                 FromBlocked, ConvTranspose, ConvBackwardData, ConvBackwardFilter>;

/// An operation and the layouts of its operands, checked and in canonical form.
class STRIDON_API Problem {
 public:
  /// Operands come in the order that the operation's comment gives; `{}` marks one as absent, and
  /// trailing ones may be left out. An absent output is made dense, in the input's memory order.
  Problem(const Operation& operation, std::vector<Layout> inputs, std::vector<Layout> outputs = {});

  /// Reads what text() writes, such as "topk x=float32[64,128256] k=50".
  static Problem parse(std::string_view text);
  /// The operator, its operands, and the arguments that differ from their defaults.
  std::string text() const;

  std::string_view operator_name() const;
  const Operation& operation() const { return operation_; }
  /// One entry for each operand that the operator can have.
  const std::vector<Layout>& inputs() const { return inputs_; }
  const std::vector<Layout>& outputs() const { return outputs_; }
  std::span<const std::string_view> input_names() const;
  std::span<const std::string_view> output_names() const;

  bool operator==(const Problem&) const = default;

 private:
  Operation operation_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
};

}  // namespace stridon
