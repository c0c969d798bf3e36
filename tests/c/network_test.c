// The network's functions, on the model that is named: tests/conformance/network.textproto,
// encoded.

#include "expect.h"

static struct {
  size_t size;
  unsigned char bytes[4096];
} model;

static void read_model(const char* path) {
  FILE* file = fopen(path, "rb");
  EXPECT(file != nullptr);
  model.size = fread(model.bytes, 1, sizeof model.bytes, file);
  EXPECT(feof(file) && fclose(file) == 0);
}

static bool near(float value, double expected) {
  return value > expected - 1e-5 && value < expected + 1e-5;
}

static stridon_network* new_network(void) {
  stridon_network* network = nullptr;
  EXPECT_OK(stridon_network_from_memory(model.bytes, model.size, nullptr, &network));
  return network;
}

static void ports_are_listed(void) {
  stridon_network* network = new_network();
  size_t inputs = 0;
  size_t outputs = 0;
  stridon_port port;
  EXPECT_OK(stridon_network_port_counts(network, &inputs, &outputs));
  EXPECT(inputs == 1 && outputs == 1);
  EXPECT_OK(stridon_network_output_port(network, 0, &port));
  EXPECT(strcmp(port.name, "y") == 0 && port.dtype == STRIDON_DTYPE_FLOAT32 && port.has_shape);
  EXPECT(port.shape.size == 2 && port.shape.values[0] == -1 && port.shape.values[1] == 2);
  EXPECT(strcmp(port.symbols[0], "batch") == 0 && strcmp(port.symbols[1], "") == 0);
  EXPECT_BAD_VALUE(stridon_network_input_port(network, 1, &port), "place is 1");
  stridon_network_destroy(network);
}

static void a_shared_network_outlives_the_first_and_takes_an_output_back(void) {
  stridon_network* first = new_network();
  stridon_network* network = nullptr;
  EXPECT_OK(stridon_network_share(first, nullptr, &network));
  stridon_network_destroy(first);

  float source[32] = {0};
  float target[2] = {0};
  const stridon_tensor x = host_tensor(source, "float32[1,2,4,4]");
  stridon_tensor y = host_tensor(target, "float32[1,2]");
  EXPECT_OK(stridon_network_set_stream(network, nullptr));
  EXPECT_OK(stridon_network_bind_input(network, "x", &x));
  EXPECT_OK(stridon_network_bind_output(network, "y", &y));
  EXPECT_OK(stridon_network_start(network));
  EXPECT_OK(stridon_network_wait(network));
  // NumPy gives the same numbers.
  EXPECT(near(target[0], 0.6171875) && near(target[1], 0.7421875));

  for (int i = 0; i < 32; ++i) source[i] = 1;
  EXPECT_OK(stridon_network_bind_output(network, "y", nullptr));
  EXPECT_OK(stridon_network_run(network));
  EXPECT_OK(stridon_network_output(network, "y", &y));
  EXPECT(near(((const float*)y.data)[1], 1.0524882) && near(target[1], 0.7421875));
  stridon_network_destroy(network);
}

static void arguments_reach_the_layers(const char* model_path) {
  char path[4096];
  snprintf(path, sizeof path, "%s.tuning", model_path);
  remove(path);
  stridon_options* options = nullptr;
  EXPECT_OK(stridon_options_create(&options));
  EXPECT_OK(stridon_options_set_search(options, STRIDON_SEARCH_MEASURE));
  EXPECT_OK(stridon_options_set_tuning_file(options, path));
  stridon_network* network = nullptr;
  stridon_network_args args = {.options = options, .threads = -2};
  EXPECT_BAD_VALUE(stridon_network_load(model_path, &args, &network), "the thread count -2");
  args.threads = 1;
  EXPECT_OK(stridon_network_load(model_path, &args, &network));
  stridon_options_destroy(options);

  float source[32] = {0};
  const stridon_tensor x = host_tensor(source, "float32[1,2,4,4]");
  EXPECT_OK(stridon_network_bind_input(network, "x", &x));
  EXPECT_OK(stridon_network_run(network));
  stridon_network_destroy(network);
  char text[4096] = {0};
  FILE* file = fopen(path, "rb");
  EXPECT(file != nullptr && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
  EXPECT(strstr(text, " 1 threads") != nullptr && remove(path) == 0);
}

static void bad_arguments_are_named(void) {
  stridon_network* network = new_network();
  stridon_network* other = nullptr;
  stridon_tensor x = host_tensor(nullptr, "float32[1,2,4,4]");
  stridon_layer layer;
  size_t count = 0;
  EXPECT_BAD_VALUE(stridon_network_load(nullptr, nullptr, &other),
                   "stridon_network_load: path is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(nullptr, 1, nullptr, &other), "model is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(model.bytes, model.size, nullptr, nullptr),
                   "network is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(model.bytes, model.size,
                                               &(stridon_network_args){.precision = 99}, &other),
                   "precision has the unknown code 99");
  EXPECT(stridon_network_from_memory(nullptr, 0, nullptr, &other) == STRIDON_VALUE_ERROR);
  EXPECT(stridon_network_from_memory(model.bytes, model.size / 2, nullptr, &other) ==
         STRIDON_VALUE_ERROR);
  EXPECT(other == nullptr);

  EXPECT_BAD_VALUE(stridon_network_share(network, nullptr, nullptr), "shared is null");
  EXPECT_BAD_VALUE(stridon_network_port_counts(network, nullptr, &count), "inputs is null");
  EXPECT_BAD_VALUE(stridon_network_input_port(network, 0, nullptr), "port is null");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, nullptr, &x), "name is null");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, "x", nullptr), "tensor is null");
  EXPECT_BAD_VALUE(stridon_network_bind_output(network, "abacus", nullptr), "abacus");
  EXPECT_BAD_VALUE(stridon_network_output(network, "y", nullptr), "tensor is null");
  EXPECT_BAD_VALUE(stridon_network_output(network, "y", &x), "has not run");
  EXPECT_BAD_VALUE(stridon_network_run(network), "is not bound");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, "x", &x), "address is null");
  EXPECT_BAD_VALUE(stridon_network_start(nullptr), "network is null");
  EXPECT_BAD_VALUE(stridon_network_profile(network, 1, nullptr), "profile is null");
  EXPECT_BAD_VALUE(stridon_profile_layer(nullptr, 0, &layer), "profile is null");
  stridon_network_destroy(network);
  stridon_network_destroy(nullptr);
  stridon_profile_destroy(nullptr);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  read_model(argv[1]);
  ports_are_listed();
  a_shared_network_outlives_the_first_and_takes_an_output_back();
  arguments_reach_the_layers(argv[1]);
  bad_arguments_are_named();
  return 0;
}
