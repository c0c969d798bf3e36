// Runs an ONNX model whose one input and first output are float32, on the ramp 0, 1, 2, and so on.
// Build it as best_scores.c, and run it as `run_model MODEL` or `run_model MODEL cuda`.

#include <stdio.h>
#include <stdlib.h>
#include <stridon/stridon.h>

static void stop(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(stridon_status status) {
  if (status != STRIDON_OK) stop(stridon_last_error());
}

// A network on any device takes host memory.
static size_t allocate_floats(stridon_tensor* tensor) {
  int64_t begin = 0;
  int64_t end = 0;
  check(stridon_layout_bytes(&tensor->layout, &begin, &end));
  if (tensor->layout.dtype != STRIDON_DTYPE_FLOAT32 || end == 0) stop("A port holds no float32");
  tensor->data = malloc((size_t)end);
  if (tensor->data == nullptr) stop("Out of memory");
  return (size_t)end / sizeof(float);
}

int main(int argc, char** argv) {
  if (argc < 2) stop("Usage: run_model MODEL [DEVICE]");
  stridon_network_args args = {.precision = STRIDON_DTYPE_NONE};
  check(stridon_device_parse(argc > 2 ? argv[2] : "cpu", &args.device));
  stridon_network* network = nullptr;
  check(stridon_network_load(argv[1], &args, &network));
  stridon_port input;
  stridon_port output;
  check(stridon_network_input_port(network, 0, &input));
  check(stridon_network_output_port(network, 0, &output));

  // The model leaves some extents open, such as the batch's.
  for (int axis = 0; axis < input.shape.size; ++axis) {
    if (input.shape.values[axis] < 0) input.shape.values[axis] = 1;
  }
  stridon_tensor x = {.data = nullptr};
  check(stridon_layout_contiguous(input.dtype, input.shape, &x.layout));
  const size_t samples = allocate_floats(&x);
  for (size_t i = 0; i < samples; ++i) ((float*)x.data)[i] = (float)i;
  check(stridon_network_bind_input(network, input.name, &x));

  stridon_tensor y = {.data = nullptr};
  check(stridon_network_output_layout(network, output.name, &y.layout));
  const size_t results = allocate_floats(&y);
  check(stridon_network_bind_output(network, output.name, &y));
  check(stridon_network_run(network));

  const float* scores = y.data;
  size_t best = 0;
  for (size_t i = 1; i < results; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  char* layout = nullptr;
  check(stridon_layout_text(&y.layout, &layout));
  printf("%s is %s, and is greatest at %zu: %.3f\n", output.name, layout, best, scores[best]);

  stridon_text_destroy(layout);
  stridon_network_destroy(network);
  free(x.data);
  free(y.data);
  return 0;
}
