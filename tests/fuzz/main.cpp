// stridon_fuzz FOLDER CASES SEED
//
// Tries the models in FOLDER, and then mutants of them. Each is loaded, compiled for the CPU or a
// GPU and, on the CPU, run if it is small. A mutant with an outcome not seen before joins the
// corpus. A crash, a sanitizer's report, a hang or an exception that is not the library's ends the
// program, and leaves the culprit as FOLDER/mutant.onnx, which the next run tries again.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <print>
#include <set>

#include "core/layouts.h"
#include "fuzz/mutator.h"
#include "network/instance.h"

namespace stridon::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr unsigned seconds_for_a_hang = 30;
constexpr std::int64_t most_elements = 1 << 15;

/// The CPU, or a Hopper GPU whose kernels do nothing, with little memory.
class SmallDevice final : public Backend {
 public:
  explicit SmallDevice(bool gpu)
      : info_(gpu ? DeviceInfo{.target = Target::gpu,
                               .name = "idle",
                               .architecture = "sm_90",
                               .wave_size = 32,
                               .processors = 132,
                               .max_threads = 1024,
                               .max_shared_bytes = 227 << 10,
                               .max_blocks = (1L << 31) - 1,
                               .matrix_tiles = true,
                               .hopper = true}
                  : cpu_.info()) {}

  const DeviceInfo& info() const override { return info_; }
  std::shared_ptr<void> allocate(std::size_t bytes, Stream stream) override {
    require<Error>(bytes <= 8 << 20, "out of memory");
    return cpu_.allocate(bytes, stream);
  }
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    cpu_.copy(to, from, bytes, stream);
  }
  void synchronize(Stream /*stream*/) override {}

 private:
  struct IdleKernel final : LoadedKernel {
    void launch(Stream, std::int64_t, int, std::span<std::byte>) const override {}
  };
  std::unique_ptr<LoadedKernel> load(const Kernel& /*kernel*/) override {
    return std::make_unique<IdleKernel>();
  }

  Backend& cpu_ = backend_of({});
  DeviceInfo info_;
};

/// Small numbers of any dtype, in memory of just their size.
network::Constant small_numbers(const Port& port, std::mt19937_64& random) {
  Dims shape;
  for (const Dimension& axis : port.shape) {
    shape.push_back(axis.extent >= 0 ? axis.extent : static_cast<std::int64_t>(random() % 10));
  }
  const Layout layout = Layout::contiguous(port.dtype, shape);
  require(layout.elements() <= most_elements, "too large an input");
  network::Constant input = network::Constant::uninitialized(layout);
  const std::span bytes(static_cast<char*>(input.data.get()), layout.bytes().size());
  for (std::size_t place = 0; place < bytes.size(); ++place) {
    const bool lowest = place % element_bytes(port.dtype) == 0;
    bytes[place] =
        static_cast<char>(lowest ? random() % (port.dtype == DType::boolean ? 2 : 4) : 0);
  }
  return input;
}

bool is_small(const network::Stage& stage) {
  const auto small = [](const network::Place& place) {
    return place.layout.elements() <= most_elements;
  };
  return std::ranges::all_of(stage.inputs, small) && std::ranges::all_of(stage.outputs, small);
}

/// Returns how its layers were fused and run.
std::vector<std::string> exercise(const fs::path& path, std::mt19937_64 random) {
  SmallDevice device(random() % 6 == 0);
  const DType precision = random() % 4 == 0 ? DType::float16 : DType::none;
  network::Shared shared(network::read_model(path), device, {.precision = precision, .threads = 1});
  network::Signature signature{{}, std::vector<Layout>(shared.model.outputs.size())};
  std::vector<network::Constant> held;
  std::vector<const void*> sources;
  for (const Port& port : shared.model.inputs) {
    const network::Constant& input = held.emplace_back(small_numbers(port, random));
    const auto* const first = static_cast<const std::byte*>(input.data.get());
    const std::int64_t steering = shared.steering[sources.size()] ? input.layout.bytes().size() : 0;
    signature.inputs.push_back({input.layout, false, {first, first + steering}});
    sources.push_back(first);
  }
  const auto executable = shared.executable_for(signature);
  if (!std::ranges::all_of(executable->stages, is_small)) return {"too large to run"};
  std::vector<void*> targets;
  for (const Layout& layout : executable->outputs) {
    targets.push_back(held.emplace_back(network::Constant::uninitialized(layout)).data.get());
  }
  network::Runner runner(device);
  runner.select(executable, {});
  runner.run({}, {sources, targets, runner.arena()});
  std::vector<std::string> outcomes{"ran"};
  for (const network::Stage& stage : executable->stages) {
    const Layout& y = stage.outputs[0].layout;
    outcomes.push_back(formatted("{} {} {} {}", stage.description.operators.substr(0, 24),
                                 stage.description.algorithm, y.dtype, y.rank()));
  }
  return outcomes;
}

/// Without its numbers and what it quotes.
std::string gist_of(std::string_view message) {
  std::string gist;
  bool quoted = false;
  for (const char letter : message) {
    quoted = quoted != (letter == '\'');
    if (!quoted && letter >= 'A' && letter <= 'z') gist += letter;
  }
  return gist.substr(0, 60);
}

class Campaign {
 public:
  explicit Campaign(const fs::path& folder) : path_(folder / "mutant.onnx") {}

  /// Whether it had a new outcome.
  bool attempt(const std::string& model) {
    fs::remove(path_);  // Some file systems flush a file that is rewritten.
    std::ofstream(path_, std::ios::binary) << model;
    alarm(seconds_for_a_hang);
    std::vector<std::string> found;
    try {
      found = exercise(path_, std::mt19937_64(std::hash<std::string>{}(model)));
      ++compiled_;
    } catch (const Error& error) {
      std::string_view message = error.what();
      if (message.starts_with(path_.native())) message.remove_prefix(path_.native().size());
      found = {gist_of(message)};
    }
    const std::size_t known = outcomes_.size();
    outcomes_.insert(found.begin(), found.end());
    // A model that is refused makes few mutants that are not.
    return outcomes_.size() > known && (found[0] == "ran" || outcomes_.size() % 4 == 0);
  }

  void finish() const {
    fs::remove(path_);
    std::println("{} models compiled, with {} distinct outcomes", compiled_, outcomes_.size());
  }

 private:
  fs::path path_;
  std::set<std::string> outcomes_;
  int compiled_ = 0;
};

void fuzz(const fs::path& folder, std::int64_t cases, std::uint64_t seed) {
  std::vector<std::string> corpus;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder), {})) {
    std::ifstream file(path, std::ios::binary);
    corpus.emplace_back(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  }
  require(!corpus.empty(), "there are no models in {}", folder.string());
  Campaign campaign(folder);
  for (const std::string& model : corpus) campaign.attempt(model);
  std::mt19937_64 random(seed);
  for (std::int64_t number = 0; number < cases; ++number) {
    std::string mutant = mutate(corpus, random);
    if (campaign.attempt(mutant)) corpus.push_back(std::move(mutant));
  }
  campaign.finish();
}

}  // namespace
}  // namespace stridon::fuzz

// NOLINTNEXTLINE(bugprone-exception-escape): that is a finding, and should end with a stack trace.
int main(int argc, char** argv) {
  if (argc != 4) {
    std::println(stderr, "usage: stridon_fuzz FOLDER CASES SEED");
    return 2;
  }
  stridon::fuzz::fuzz(argv[1], std::stoll(argv[2]), std::stoull(argv[3]));
  return 0;
}
