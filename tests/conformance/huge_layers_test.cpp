// The networks' operators on more than 2^31 elements. Each fills its output from small inputs.

#include <gtest/gtest.h>

#include "conformance/settings.h"
#include "conformance/test_devices.h"
#include "conformance/values.h"
#include "ops/elementwise/problem.h"
#include "ops/gather/problem.h"
#include "ops/normalize/problem.h"
#include "ops/reduce/problem.h"
#include "ops/resize/problem.h"
#include "plan/program.h"

namespace stridon::test {
namespace {

constexpr std::int64_t rows = (std::int64_t{1} << 21) + 2;
constexpr std::int64_t columns = 1024;

/// Operands are float16 or int32.
class HugeRun {
 public:
  explicit HugeRun(Backend& backend)
      : backend_(backend), matrix_(backend.allocate(matrix.bytes().size(), {})) {}

  static inline const Layout matrix = Layout::contiguous(DType::float16, {rows, columns});

  void fill(const Recipe& recipe, const std::vector<Values>& inputs) {
    std::vector<std::shared_ptr<void>> uploads;
    std::vector<const void*> addresses;
    for (const Values& input : inputs) {
      const auto bytes = static_cast<std::size_t>(input.size() * input.width());
      uploads.push_back(backend_.allocate(bytes, {}));
      backend_.copy(uploads.back().get(), input.at(0), bytes, {});
      addresses.push_back(uploads.back().get());
    }
    run(recipe, addresses, matrix_.get());
  }

  /// Of the matrix, along its columns or rows.
  Values reduced(Reduction reduction, const Dims& shape) {
    Values results(matrix.dtype, shape);
    const auto bytes = static_cast<std::size_t>(results.size() * results.width());
    const std::shared_ptr<void> y = backend_.allocate(bytes, {});
    run(reduce_recipe({reduction, matrix, results.dense_layout()}, backend_.info()),
        {matrix_.get()}, y.get());
    backend_.copy(results.at(0), y.get(), bytes, {});
    return results;
  }

  /// Every row but the last two must be all `usual`, and those all `last`.
  void expect_rows(double usual, double last) {
    for (const Reduction reduction : {Reduction::min, Reduction::max}) {
      const Values found = reduced(reduction, {rows, 1});
      for (std::int64_t row = 0; row < rows; ++row) {
        ASSERT_EQ(found.number(row), row < rows - 2 ? usual : last) << "in row " << row;
      }
    }
  }

 private:
  void run(const Recipe& recipe, const std::vector<const void*>& inputs, void* y) {
    const std::shared_ptr<void> workspace = backend_.allocate(recipe.workspace_bytes + 1, {});
    Program(backend_, recipe).run({}, {inputs, {&y, 1}, workspace.get()});
    backend_.synchronize({});
  }

  Backend& backend_;
  std::shared_ptr<void> matrix_;
};

Values column_of(DType dtype, std::int64_t count, double usual, double last, int last_count = 2) {
  std::vector<double> numbers(count, usual);
  std::fill(numbers.end() - last_count, numbers.end(), last);
  return {dtype, {count, 1}, numbers};
}

void check_layers(Backend& backend) {
  const DeviceInfo& device = backend.info();
  const Layout& matrix = HugeRun::matrix;
  HugeRun huge(backend);

  const Values column = column_of(DType::float16, rows, 1, 2);
  Expression negated;
  negated.apply(Formula::negate, negated.input(0));
  huge.fill(elementwise_recipe({negated, {column.dense_layout()}, matrix}, device), {column});
  huge.expect_rows(-1, -2);
  EXPECT_EQ(huge.reduced(Reduction::min, {1, columns}).number(columns - 1), -2);
  EXPECT_EQ(huge.reduced(Reduction::min, {1, 1}).number(0), -2);

  const Values half = column_of(DType::float16, rows / 2, 3, 4, 1);
  huge.fill(resize_recipe({.x = half.dense_layout(), .y = matrix}, device), {half});
  huge.expect_rows(3, 4);

  const Layout table{DType::float16, {2, columns}, {1, 0}};
  huge.fill(
      gather_recipe({0, false, table, Layout::contiguous(DType::int32, {rows}), matrix}, device),
      {Values(DType::float16, {2}, {5, 6}), column_of(DType::int32, rows, 0, -1)});
  huge.expect_rows(5, 6);

  const NormalizeProblem softmax{.normalization = Normalization::softmax,
                                 .axes = {1},
                                 .x = {DType::float16, matrix.shape, {1, 0}},
                                 .scale = column.dense_layout(),
                                 .y = matrix};
  huge.fill(normalize_recipe(softmax, device), {column, column});
  huge.expect_rows(1.0 / columns, 2.0 / columns);
}

TEST(HugeLayers, ReachPast32Bits) {
  bool ran = false;
  for (const TestDevice& device : test_devices()) {
    if (!device.is_real_gpu() && !(device.is_first_cpu() && settings().huge)) continue;
    SCOPED_TRACE(device.name);
    check_layers(*device.backend);
    ran = true;
  }
  if (!ran) GTEST_SKIP() << "it needs a GPU, or STRIDON_TEST_HUGE=1";
}

}  // namespace
}  // namespace stridon::test
