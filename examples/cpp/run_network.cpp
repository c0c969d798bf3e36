// Runs an ONNX model with one float32 input on ones, and prints its first output. Run it as
// `run_network model.onnx` or `run_network model.onnx cuda`.

#include <iostream>
#include <stridon/stridon.hpp>
#include <vector>

namespace sd = stridon;

namespace {

void run_on_ones(const char* path, sd::Device device) {
  sd::Network network = sd::Network::load(path, {.device = device});
  const sd::Port& input = network.inputs().at(0);
  const sd::Port& output = network.outputs().at(0);

  sd::Dims shape;
  for (const sd::Dimension& axis : input.shape) shape.push_back(axis.extent < 0 ? 1 : axis.extent);
  const sd::Layout x_layout = sd::Layout::contiguous(sd::DType::float32, shape);
  const std::vector<float> x(x_layout.elements(), 1);
  // A tensor that names no device is in host memory. A network on a GPU copies it on each run.
  network.bind_input(input.name, {x.data(), x_layout});

  // The output's shape follows from the input's.
  const sd::Dims y_shape = network.output_layout(output.name).shape;
  const sd::Layout y_layout = sd::Layout::contiguous(sd::DType::float32, y_shape);
  std::vector<float> y(y_layout.elements());
  network.bind_output(output.name, {y.data(), y_layout});
  network.run();

  std::cout << output.name << ':';
  for (const float value : y) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw sd::ValueError("usage: run_network MODEL [DEVICE]");
    run_on_ones(argv[1], sd::Device::parse(argc > 2 ? argv[2] : "cpu"));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
