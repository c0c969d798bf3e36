// MIOpen's convolutions, in its immediate mode: it ranks solutions from its databases or its
// heuristic, with nothing compiled or timed.

#include <algorithm>
#include <cstdlib>

#include "core/errors.h"
#include "device/hip/miopen.h"
#include "device/prepared_call.h"

namespace stridon::miopen {
namespace {

// As hipMalloc's memory is.
constexpr std::size_t workspace_alignment = 256;
constexpr std::size_t most_solutions = 32;
// More would only lengthen tuning, and MIOpen may take many seconds to compile one.
constexpr std::size_t most_engines = 3;
constexpr std::size_t most_answers = 1024;

bool searches_exhaustively() {
  const char* const value = std::getenv("STRIDON_MIOPEN_SEARCH");
  const std::string_view search = value == nullptr ? "" : value;
  require<Error>(search.empty() || search == "exhaustive",
                 "STRIDON_MIOPEN_SEARCH is '{}', but may only be 'exhaustive'", search);
  return !search.empty();
}

/// Null for one that does not sum plain products in float32 and round once.
const char* name_if_fit(Algorithm algorithm, const LibraryConv& conv) {
  if (algorithm == Algorithm::direct) return "direct";
  if (algorithm == Algorithm::implicit_gemm) return "implicit GEMM";
  // A gradient by GEMM passes partial sums through the tensors' own type.
  const bool rounds_once = conv.pass == ConvPass::forward || conv.x.dtype == DType::float32;
  return algorithm == Algorithm::gemm && rounds_once ? "GEMM" : nullptr;
}

/// One pass's functions. `order` gives, from x, w and y, the two that they read and the one that
/// they write.
struct Pass {
  ListSolutions list;
  Compile compile;
  Run run;
  SearchRoom room;
  Search search;
  std::array<int, 3> order;
  std::array<int, 3> search_order = order;
};

Pass functions_for(const Api& a, ConvPass pass) {
  if (pass == ConvPass::data) {
    return {a.list_data, a.compile_data, a.run_data, a.room_data, a.search_data, {2, 1, 0}};
  }
  if (pass == ConvPass::filter) {
    return {a.list_filter, a.compile_filter, a.run_filter,
            a.room_filter, a.search_filter,  {2, 0, 1}};
  }
  return {a.list_forward,   a.compile_forward, a.run_forward, a.room_forward,
          a.search_forward, {1, 0, 2},         {0, 1, 2}};
}

/// A problem in MIOpen's terms.
class Described {
 public:
  Described(Session& session, const LibraryConv& conv)
      : session_(&session),
        pass_(functions_for(session.api(), conv.pass)),
        tensors_{session.describe(conv.x), session.describe(conv.w), session.describe(conv.y)} {
    const Api& api = session.api();
    const auto check = [&](Status status) { session.check(status, "describe a convolution"); };
    Convolution* made = nullptr;
    check(api.create_convolution(&made));
    convolution_.reset(made, api.destroy_convolution);
    check(api.set_convolution(made, conv.stride.size(), as_ints(conv.before).data(),
                              as_ints(conv.stride).data(), as_ints(conv.dilation).data(),
                              cross_correlation));
    check(api.set_groups(made, static_cast<int>(conv.x.shape[1] / conv.w.shape[1])));
    // The other solutions add rounded partial sums atomically.
    check(api.set_attribute(made, Attribute::deterministic, 1));
    // A release that refuses this has no TF32 to switch off.
    if (conv.x.dtype == DType::float32 && !conv.tf32 && session.version()[1] >= 5) {
      api.set_attribute(made, Attribute::math_type, without_tf32);
    }
  }

  std::vector<Solution> solutions() const {
    std::vector<Solution> found(most_solutions);
    std::size_t count = 0;
    call({}, "list its solutions", pass_.list, found.size(), &count, found.data());
    found.resize(std::min(count, found.size()));
    return found;
  }

  void compile(const Solution& solution) const { call({}, "compile", pass_.compile, solution.id); }

  void run(const Solution& solution, Stream stream, std::span<void* const> addresses) const {
    void* const workspace = static_cast<std::byte*>(addresses[3]) +
                            -reinterpret_cast<std::uintptr_t>(addresses[3]) % workspace_alignment;
    call_on(stream, "run", pass_.run, pass_.order, addresses, workspace, solution.workspace_bytes,
            solution.id);
  }

  /// Tunes and times solutions, unless MIOpen's databases know the problem. It keeps the results in
  /// the user's, from which solutions() then answers.
  void search(const LibraryConv& conv) const {
    std::size_t room = 0;
    call({}, "size a search", pass_.room, &room);
    room = std::min(room, conv.max_workspace_bytes);
    const std::array memory{session_->scratch(conv.x.bytes().size()),
                            session_->scratch(conv.w.bytes().size()),
                            session_->scratch(conv.y.bytes().size()), session_->scratch(room)};
    Performance best{};
    int count = 0;
    call_on({}, "search", pass_.search, pass_.search_order,
            std::array{memory[0].get(), memory[1].get(), memory[2].get()}, 1, &count, &best,
            room == 0 ? nullptr : memory[3].get(), room, true);
    session_->finish_with_scratch();
  }

 private:
  template <class Function, class... Rest>
  void call(Stream stream, std::string_view action, Function function, Rest... rest) const {
    const auto tensor = [&](int place) { return tensors_.at(pass_.order.at(place)).get(); };
    session_->use(stream, [&](Handle* handle) {
      session_->check(
          function(handle, tensor(0), tensor(1), convolution_.get(), tensor(2), rest...), action);
    });
  }

  /// The same, for a function that takes each tensor's address too.
  template <class Function, class... Rest>
  void call_on(Stream stream, std::string_view action, Function function,
               const std::array<int, 3>& order, std::span<void* const> at, Rest... rest) const {
    const auto tensor = [&](int place) { return tensors_.at(order.at(place)).get(); };
    session_->use(stream, [&](Handle* handle) {
      session_->check(function(handle, tensor(0), at[order[0]], tensor(1), at[order[1]],
                               convolution_.get(), tensor(2), at[order[2]], rest...),
                      action);
    });
  }

  Session* session_;
  Pass pass_;
  std::array<std::shared_ptr<Tensor>, 3> tensors_;
  std::shared_ptr<Convolution> convolution_;
};

class Convolutions final : public ConvLibrary {
 public:
  explicit Convolutions(Session& session) : session_(session) {}

  std::vector<LibraryEngine> engines(const LibraryConv& conv) override {
    const bool exhaustive = searches_exhaustively();
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find_if(answers_, [&](const Answer& answer) {
      return answer.conv == conv && answer.exhaustive == exhaustive;
    });
    if (known != answers_.end()) return known->engines;
    Answer answer{conv, exhaustive, find_engines(conv, exhaustive)};
    if (answers_.size() == most_answers) answers_.erase(answers_.begin());
    return answers_.emplace_back(std::move(answer)).engines;
  }

 private:
  struct Answer {
    LibraryConv conv;
    bool exhaustive;
    std::vector<LibraryEngine> engines;
  };

  std::vector<LibraryEngine> find_engines(const LibraryConv& conv, bool exhaustive) const {
    const auto described = std::make_shared<const Described>(session_, conv);
    if (exhaustive) described->search(conv);
    std::vector<LibraryEngine> found;
    for (const Solution& solution : described->solutions()) {
      const char* const name = name_if_fit(solution.algorithm, conv);
      if (name == nullptr || solution.workspace_bytes > conv.max_workspace_bytes) continue;
      // Before 3.5, Composable Kernel's solutions, which may add parts of a filter's gradient
      // atomically, can be listed although deterministic ones are asked for.
      if (session_.version()[1] < 5 && conv.pass == ConvPass::filter &&
          solution.algorithm == Algorithm::implicit_gemm) {
        continue;
      }
      const PreparedCall call{[described, solution] { described->compile(solution); },
                              [described, solution](Stream stream, std::span<void* const> at) {
                                described->run(solution, stream, at);
                              }};
      // A search changes a solution's own parameters, and so its time.
      found.push_back(
          {formatted("{}, {} solution {}{}", session_.name(), name, solution.id,
                     exhaustive ? " after a search" : ""),
           solution.workspace_bytes == 0 ? 0 : solution.workspace_bytes + workspace_alignment, true,
           call});
      if (found.size() == most_engines) break;
    }
    return found;
  }

  Session& session_;
  std::mutex mutex_;
  std::vector<Answer> answers_;  // Oldest first.
};

}  // namespace

std::unique_ptr<ConvLibrary> make_convolutions(Session& session) {
  return std::make_unique<Convolutions>(session);
}

}  // namespace stridon::miopen
