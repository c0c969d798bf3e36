// Relayout from one device to another: the result, the gaps, and the bytes that are moved and
// staged.

#include "api/transfer.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "conformance/cases.h"
#include "conformance/placement.h"
#include "conformance/settings.h"
#include "conformance/test_devices.h"
#include "stridon/plan.h"
#include "unit/throws.h"

namespace stridon::test {
namespace {

/// Another backend, with its copies and allocations counted.
class Metered final : public Backend {
 public:
  explicit Metered(Backend& inner) : inner_(inner) {}

  const DeviceInfo& info() const override { return inner_.info(); }
  void synchronize(Stream stream) override { inner_.synchronize(stream); }

  std::shared_ptr<void> allocate(std::size_t bytes, Stream stream) override {
    const std::shared_ptr<void> memory = inner_.allocate(bytes, stream);
    most_held = std::max(most_held, held_ += static_cast<std::int64_t>(bytes));
    return {memory.get(),
            [this, memory, bytes](void*) { held_ -= static_cast<std::int64_t>(bytes); }};
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    copied += static_cast<std::int64_t>(bytes);
    inner_.copy(to, from, bytes, stream);
  }

  std::int64_t copied = 0;
  std::int64_t most_held = 0;

 private:
  struct Borrowed final : LoadedKernel {
    explicit Borrowed(const LoadedKernel& loaded) : kernel(loaded) {}
    void launch(Stream stream, std::int64_t blocks, int shared_bytes,
                std::span<std::byte> parameters) const override {
      kernel.launch(stream, blocks, shared_bytes, parameters);
    }
    const LoadedKernel& kernel;
  };

  std::unique_ptr<LoadedKernel> load(const Kernel& kernel) override {
    return std::make_unique<Borrowed>(inner_.kernel(kernel));
  }

  Backend& inner_;
  std::int64_t held_ = 0;
};

struct Costs {
  std::int64_t moved = 0;
  std::int64_t staged_src = 0;
  std::int64_t staged_dst = 0;
};

Costs expect_transfer(const Problem& problem, Backend& from, Backend& to,
                      std::int64_t staging_bytes = usual_staging_bytes) {
  SCOPED_TRACE(problem.text() + " from " + from.info().name + " to " + to.info().name);
  constexpr std::uint8_t poison = 0x65;
  const Layout& src = problem.inputs()[0];
  const Layout& dst = problem.outputs()[0];
  const Placement source(src);
  const Placement target(dst);
  const Values values = make_inputs(problem, DataKind::random, settings().seed)[0];
  const Image input = source.scatter(values, 0xfe);
  Image output = target.blank(poison);
  const auto upload = [](Backend& backend, const Image& image) {
    const std::shared_ptr<void> memory = backend.allocate(image.size(), {});
    backend.copy(memory.get(), image.data(), image.size(), {});
    return std::static_pointer_cast<std::uint8_t>(memory);
  };
  const auto src_memory = upload(from, input);
  const auto dst_memory = upload(to, output);

  Metered sender(from);
  Metered receiver(to);
  transfer({sender}, {src_memory.get() + source.origin(), src}, {receiver},
           {dst_memory.get() + target.origin(), dst}, staging_bytes);

  to.copy(output.data(), dst_memory.get(), output.size(), {});
  // Values are in row-major order whatever their shape, so this is dst with its gaps intact.
  const Image expected = target.scatter(values, poison);
  EXPECT_EQ(first_difference(output.data(), expected.data(), std::ssize(output)), std::nullopt);
  const Costs costs{std::max(sender.copied, receiver.copied), sender.most_held, receiver.most_held};
  EXPECT_LE(std::max(costs.staged_src, costs.staged_dst),
            (dst.elements() * bits(dst.dtype) + 7) / 8);
  return costs;
}

class Transfer : public testing::Test {
 protected:
  void SetUp() override {
    for (const TestDevice& device : test_devices()) {
      if (!device.is_cpu()) gpus.push_back(device.backend);
    }
    if (gpus.empty()) GTEST_SKIP() << "no GPU or emulator is selected";
  }

  Backend& host = backend_of({});
  std::vector<Backend*> gpus;
};

TEST_F(Transfer, AnyLayoutsInEachDirection) {
  for (int number = 0; number < settings().random_cases.value_or(24); ++number) {
    const Problem problem = random_case("relayout", settings().seed, 2 * number + 1).problem;
    const std::int64_t bytes = problem.inputs()[0].elements() * bits(problem.inputs()[0].dtype) / 8;
    const std::int64_t staging_bytes = number % 3 == 0 ? usual_staging_bytes : bytes / 3;
    Backend& gpu = *gpus[number % gpus.size()];
    expect_transfer(problem, host, gpu, staging_bytes);
    expect_transfer(problem, gpu, host, staging_bytes);
    expect_transfer(problem, gpu, *gpus[0], staging_bytes);
  }
}

TEST_F(Transfer, StagesOnlyWhatItMust) {
  struct Expected {
    const char* operands;
    std::int64_t moved;
    std::int64_t on_host;
    std::int64_t on_gpu;
  };
  for (const Expected& expected : std::initializer_list<Expected>{
           {"src=float32[6,10] dst=float32[60]", 240, 0, 0},
           {"src=float32[6,10]:(1,-6) dst=float32[6,10]:(1,-6)", 240, 0, 0},
           {"src=float32[6,10]:(-1,6) dst=float32[6,10]", 240, 0, 240},
           {"src=float32[6,10]:(99,2) dst=float32[6,10]", 240, 240, 0},
           {"src=float32[6,10]:(2,99) dst=float32[6,10]:(11,1)", 240, 240, 240},
           {"src=float32[6,10]:(1,6) dst=float32[10,6]:(1,10)", 240, 0, 240},
           {"src=uint4[6,10] dst=uint4[6,10]", 30, 0, 0},
           {"src=uint4[6,5]:(6,1) dst=uint4[6,5]+1", 15, 15, 15},
       }) {
    const Problem up = Problem::parse(std::string("relayout ") + expected.operands);
    const Problem down(Relayout{}, up.outputs(), up.inputs());
    for (Backend* gpu : gpus) {
      EXPECT_THAT(expect_transfer(up, host, *gpu),
                  testing::FieldsAre(expected.moved, expected.on_host, expected.on_gpu))
          << up.text();
      EXPECT_THAT(expect_transfer(down, *gpu, host),
                  testing::FieldsAre(expected.moved, expected.on_gpu, expected.on_host))
          << down.text();
    }
  }
}

TEST_F(Transfer, SendsABroadcastOnce) {
  const Problem problem = Problem::parse("relayout src=float32[50,10]:(0,1)");
  EXPECT_THAT(expect_transfer(problem, host, *gpus[0]), testing::FieldsAre(40, 0, 40));
}

TEST_F(Transfer, StagesALargeCopyInPieces) {
  const Problem problem =
      Problem::parse("relayout src=float32[3,500]:(1100,2) dst=float32[3,500]:(1,3)");
  const auto bounded = testing::FieldsAre(6000, testing::Le(1024), testing::Le(1024));
  EXPECT_THAT(expect_transfer(problem, host, *gpus[0], 1024), bounded);
  EXPECT_THAT(expect_transfer(problem, *gpus[0], host, 1024), bounded);
}

TEST_F(Transfer, RefusesBadInputBeforeAnyCopy) {
  Metered gpu(*gpus[0]);
  alignas(16) std::array<float, 4> memory{};
  const auto sending = [&](void* src, const char* layout) {
    return [&, src, layout] {
      transfer({host}, {src, Layout::parse("float32[4]")}, {gpu},
               {memory.data(), Layout::parse(layout)});
    };
  };
  EXPECT_THAT(sending(memory.data(), "float32[3]"), throws("relayout: ", "dst [3] has 3"));
  EXPECT_THAT(sending(memory.data(), "int32[4]"), throws<TypeError>("relayout: ", "dst is int32"));
  EXPECT_THAT(sending(memory.data(), "float32[4]:(0)"), throws("relayout: ", "overlaps itself"));
  EXPECT_THAT(sending(nullptr, "float32[4]"), throws("relayout: ", "src is null"));
  EXPECT_EQ(gpu.copied, 0);
}

}  // namespace
}  // namespace stridon::test
