// Finds the three strongest rising edges in a signal: a convolution through a plan, then a top-k
// in one call. Run it as `strongest_edges` or `strongest_edges cuda`.

#include <array>
#include <cstdint>
#include <iostream>
#include <stridon/stridon.hpp>

namespace sd = stridon;

namespace {

template <class Array>
sd::Buffer upload(sd::Device device, const Array& host) {
  const sd::Buffer buffer(device, sizeof host);
  sd::copy_bytes(device, buffer.data(), host.data(), sizeof host);
  return buffer;
}

void print_strongest_edges(sd::Device device) {
  const sd::Buffer signal = upload(device, std::array<float, 10>{0, 2, 2, 1, 8, 8, 3, 7, 7, 6});
  const sd::Buffer filter = upload(device, std::array<float, 2>{-1, 1});

  // A problem is an operation and its layouts, with axes in the order (N, C, spatial). It works out
  // the layouts of the outputs that it is not given.
  const sd::Problem problem(sd::Conv{.activation = sd::Activation::relu},
                            {sd::Layout::contiguous(sd::DType::float32, {1, 1, 10}),
                             sd::Layout::contiguous(sd::DType::float32, {1, 1, 2})});
  const sd::Layout& rises_layout = problem.outputs()[0];
  const sd::Buffer rises(device, rises_layout.bytes().size());

  // Planning chooses an algorithm and compiles it. Running then only enqueues work, in memory that
  // the caller owns.
  const sd::Plan plan = sd::plan(device, problem);
  std::cout << plan.explain().text() << '\n';
  const sd::Buffer workspace(device, plan.workspace_bytes());
  plan.run(sd::Stream{}, {signal.data(), filter.data()}, {rises.data()},
           {workspace.data(), plan.workspace_bytes()});

  // A one-call function takes tensors, and keeps the plan and the workspace itself.
  std::array<std::int64_t, 3> places{};
  const sd::Buffer values(device, places.size() * sizeof(float));
  const sd::Buffer indices(device, sizeof places);
  sd::topk({.k = 3}, {.x = {rises.data(), rises_layout, device}},
           {values.data(), sd::Layout::contiguous(sd::DType::float32, {1, 1, 3}), device},
           {indices.data(), sd::Layout::contiguous(sd::DType::int64, {1, 1, 3}), device});

  sd::copy_bytes(device, places.data(), indices.data(), sizeof places);
  std::cout << "The strongest edges follow samples";
  for (const std::int64_t place : places) std::cout << ' ' << place;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    print_strongest_edges(sd::Device::parse(argc > 1 ? argv[1] : "cpu"));
  } catch (const sd::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
