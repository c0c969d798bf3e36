#include "conformance/layer_trial.h"

#include <gtest/gtest.h>

#include <cmath>

#include "conformance/activity.h"
#include "conformance/compilers/compiling.h"
#include "conformance/compilers/launches.h"
#include "conformance/guarded_operands.h"
#include "conformance/settings.h"
#include "plan/program.h"

namespace stridon::test {
namespace {

/// Values takes no numbers of bool, which are bytes like any other here.
Layout as_numbers(Layout layout) {
  if (layout.dtype == DType::boolean) layout.dtype = DType::uint8;
  return layout;
}

/// Equal wherever the layout makes elements coincide.
Values make_input(const LayerCase& tested, int input) {
  const Layout layout = as_numbers(tested.inputs[input]);
  if (!layout.present()) return {};
  const bool truths = tested.inputs[input].dtype == DType::boolean;
  Values values(layout.dtype, layout.shape);
  for (std::int64_t i = 0; i < values.size(); ++i) {
    const double number = tested.data(input, i);
    values.set_number(i, truths ? number > 0 : number);
  }
  const Placement placement(layout);
  return placement.gather(placement.scatter(values, 0));
}

bool runs_on(const TestDevice& device, Emulated emulated) {
  if (device.emulator == nullptr || settings().all_candidates) return true;
  const bool narrow = device.backend->info().wave_size == 32;
  return emulated == Emulated::both || emulated == (narrow ? Emulated::wave32 : Emulated::wave64);
}

std::string describe(const LayerCase& tested) {
  std::string text = tested.text;
  for (const Layout& input : tested.inputs) text += input.present() ? " " + input.text() : " -";
  return text + " -> " + tested.y.text();
}

}  // namespace

bool agrees(double found, const Answer& answer, DType dtype) {
  if (std::isnan(answer.value)) return std::isnan(found);
  if (!is_float(dtype) || std::isinf(answer.value)) return found == answer.value;
  return found >= round_to(dtype, answer.value - answer.bound) &&
         found <= round_to(dtype, answer.value + answer.bound);
}

void expect_answers(const LayerCase& tested, Emulated emulated) {
  const auto takes_it = [&](const TestDevice& device) {
    return runs_on(device, emulated) && tested.suits(device.backend->info());
  };
  if (std::ranges::none_of(test_devices(), takes_it)) return;
  GuardedOperands operands;
  std::vector<std::vector<double>> numbers(tested.inputs.size());
  for (int input = 0; input < std::ssize(tested.inputs); ++input) {
    const Values values = make_input(tested, input);
    for (std::int64_t i = 0; i < values.size(); ++i) numbers[input].push_back(values.number(i));
    operands.add_input(std::to_string(input), as_numbers(tested.inputs[input]), values);
  }
  operands.add_output("y", as_numbers(tested.y));
  const std::vector<Answer> answers = tested.reference(numbers);
  ASSERT_EQ(std::ssize(answers), tested.y.elements());

  for (const TestDevice& device : test_devices()) {
    if (!takes_it(device)) continue;
    const std::string subject = formatted("{} on {}", describe(tested), device.name);
    SCOPED_TRACE(subject);
    const Activity activity("  " + subject);
    const TargetScope scope(device);
    try {
      const Recipe recipe = tested.recipe(device.backend->info());
      const Program program(*device.backend, recipe);
      const auto packed = device.backend->allocate(recipe.packed_bytes + 1, {});
      const auto run = [&](int round) {
        return operands.run(device, round, recipe.workspace_bytes,
                            [&](auto inputs, auto outputs, void* workspace) {
                              const RunAddresses at{inputs, outputs, workspace, packed.get()};
                              program.pack({}, at);
                              device.backend->synchronize({});
                              program.run({}, at);
                            });
      };
      const std::vector<Values> results = run(0);
      const Values& y = results[0];
      for (std::int64_t i = 0; i < y.size(); ++i) {
        if (agrees(y.number(i), answers[i], y.dtype())) continue;
        FAIL() << formatted("y{} is {}, but must be within {:.3g} of {:.9g}", y.position_text(i),
                            y.element_text(i), answers[i].bound, answers[i].value);
      }
      ASSERT_EQ(operands.find_difference(results, run(1)).value_or(""), "");
    } catch (const Error& error) {
      FAIL() << error.what();
    }
  }
}

void for_random_cases(int usual_count, const std::function<void(Random&)>& check) {
  for (int number = 0; number < settings().random_cases.value_or(usual_count); ++number) {
    Random dice{settings().seed, static_cast<std::uint64_t>(number)};
    check(dice);
  }
}

void expect_each_target_compiles(const LayerCase& tested) {
  std::string obstacle;
  for (const std::string& architecture : compiled_architectures()) {
    const DeviceInfo target = describe_target(architecture);
    if (!tested.suits(target)) continue;
    const Compiler* const compiler = find_compiler(target, obstacle);
    if (compiler == nullptr) continue;
    const std::vector<KernelLaunch> launches = launches_of(tested.recipe(target));
    EXPECT_FALSE(launches.empty());
    for (const KernelLaunch& launch : launches) {
      expect_compiles(*compiler, launch, target, true);
    }
  }
  if (!obstacle.empty()) GTEST_SKIP() << obstacle;
}

double noise(int input, std::int64_t place) {
  std::uint64_t bits = ((settings().seed * 16 + input) << 40) + place;
  for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 29)) * 0x9e3779b97f4a7c15;
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

Dims coordinates_of(const Dims& shape, std::int64_t place) {
  Dims coordinates = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    coordinates[axis] = place % shape[axis];
    place /= shape[axis];
  }
  return coordinates;
}

std::int64_t place_of(const Dims& shape, const Dims& coordinates) {
  std::int64_t place = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    place = place * shape[axis] + coordinates[axis + coordinates.size() - shape.size()];
  }
  return place;
}

}  // namespace stridon::test
