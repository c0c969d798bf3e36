// The network's functions, on a model that is made here and saved under the name given.

#include "expect.h"

/// A protocol buffer. Every number and length here is under 128, and so takes one byte.
typedef struct message {
  size_t size;
  unsigned char bytes[160];
} message;

static void add_number(message* to, int field, int value) {
  to->bytes[to->size++] = (unsigned char)(field << 3);
  to->bytes[to->size++] = (unsigned char)value;
}

static void add_bytes(message* to, int field, const void* bytes, size_t size) {
  EXPECT(size < 128 && to->size + 2 + size <= sizeof to->bytes);
  to->bytes[to->size++] = (unsigned char)(field << 3 | 2);
  to->bytes[to->size++] = (unsigned char)size;
  memcpy(to->bytes + to->size, bytes, size);
  to->size += size;
}

static void add_text(message* to, int field, const char* text) {
  add_bytes(to, field, text, strlen(text));
}

static void add_message(message* to, int field, message part) {
  add_bytes(to, field, part.bytes, part.size);
}

/// The ValueInfoProto of a float32[batch,3].
static message port_named(const char* name) {
  message batch = {0}, columns = {0}, shape = {0}, tensor = {0}, type = {0}, port = {0};
  add_text(&batch, 2, "batch");
  add_number(&columns, 1, 3);
  add_message(&shape, 1, batch);
  add_message(&shape, 1, columns);
  add_number(&tensor, 1, 1);
  add_message(&tensor, 2, shape);
  add_message(&type, 1, tensor);
  add_text(&port, 1, name);
  add_message(&port, 2, type);
  return port;
}

/// The ModelProto of y = x * x.
static message square_model(void) {
  message node = {0}, graph = {0}, opset = {0}, model = {0};
  add_text(&node, 1, "x");
  add_text(&node, 1, "x");
  add_text(&node, 2, "y");
  add_text(&node, 3, "square");
  add_text(&node, 4, "Mul");
  add_message(&graph, 1, node);
  add_message(&graph, 11, port_named("x"));
  add_message(&graph, 12, port_named("y"));
  add_number(&opset, 2, 17);
  add_number(&model, 1, 8);
  add_message(&model, 7, graph);
  add_message(&model, 8, opset);
  return model;
}

static stridon_network* square_network(void) {
  const message model = square_model();
  stridon_network* network = NULL;
  EXPECT_OK(stridon_network_from_memory(model.bytes, model.size, NULL, &network));
  return network;
}

static void ports_are_listed(void) {
  stridon_network* network = square_network();
  size_t inputs = 0;
  size_t outputs = 0;
  stridon_port port;
  EXPECT_OK(stridon_network_port_counts(network, &inputs, &outputs));
  EXPECT(inputs == 1 && outputs == 1);
  EXPECT_OK(stridon_network_output_port(network, 0, &port));
  EXPECT(strcmp(port.name, "y") == 0 && port.dtype == STRIDON_DTYPE_FLOAT32 && port.has_shape);
  EXPECT(port.shape.size == 2 && port.shape.values[0] == -1 && port.shape.values[1] == 3);
  EXPECT(strcmp(port.symbols[0], "batch") == 0 && strcmp(port.symbols[1], "") == 0);
  EXPECT_BAD_VALUE(stridon_network_input_port(network, 1, &port), "place is 1");
  stridon_network_destroy(network);
}

static void a_shared_network_outlives_the_first_and_takes_an_output_back(void) {
  stridon_network* first = square_network();
  stridon_network* network = NULL;
  EXPECT_OK(stridon_network_share(first, NULL, &network));
  stridon_network_destroy(first);

  float source[3] = {1, -2, 3};
  float target[3] = {0};
  const stridon_tensor x = host_tensor(source, "float32[1,3]");
  stridon_tensor y = host_tensor(target, "float32[1,3]");
  EXPECT_OK(stridon_network_set_stream(network, NULL));
  EXPECT_OK(stridon_network_bind_input(network, "x", &x));
  EXPECT_OK(stridon_network_bind_output(network, "y", &y));
  EXPECT_OK(stridon_network_start(network));
  EXPECT_OK(stridon_network_wait(network));
  EXPECT(target[0] == 1 && target[1] == 4 && target[2] == 9);

  source[2] = 5;
  EXPECT_OK(stridon_network_bind_output(network, "y", NULL));
  EXPECT_OK(stridon_network_run(network));
  EXPECT_OK(stridon_network_output(network, "y", &y));
  EXPECT(((const float*)y.data)[2] == 25 && target[2] == 9);
  stridon_network_destroy(network);
}

static void bad_arguments_are_named(void) {
  const message model = square_model();
  stridon_network* network = square_network();
  stridon_network* other = NULL;
  stridon_tensor x = host_tensor(NULL, "float32[1,3]");
  stridon_layer layer;
  size_t count = 0;
  EXPECT_BAD_VALUE(stridon_network_load(NULL, NULL, &other), "stridon_network_load: path is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(NULL, 1, NULL, &other), "model is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(model.bytes, model.size, NULL, NULL),
                   "network is null");
  EXPECT_BAD_VALUE(stridon_network_from_memory(model.bytes, model.size,
                                               &(stridon_network_args){.precision = 99}, &other),
                   "precision has the unknown code 99");
  EXPECT(stridon_network_from_memory(NULL, 0, NULL, &other) == STRIDON_VALUE_ERROR);
  EXPECT(stridon_network_from_memory(model.bytes, model.size / 2, NULL, &other) ==
         STRIDON_VALUE_ERROR);
  EXPECT(other == NULL);

  EXPECT_BAD_VALUE(stridon_network_share(network, NULL, NULL), "shared is null");
  EXPECT_BAD_VALUE(stridon_network_port_counts(network, NULL, &count), "inputs is null");
  EXPECT_BAD_VALUE(stridon_network_input_port(network, 0, NULL), "port is null");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, NULL, &x), "name is null");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, "x", NULL), "tensor is null");
  EXPECT_BAD_VALUE(stridon_network_bind_output(network, "abacus", NULL), "abacus");
  EXPECT_BAD_VALUE(stridon_network_output(network, "y", NULL), "tensor is null");
  EXPECT_BAD_VALUE(stridon_network_output(network, "y", &x), "has not run");
  EXPECT_BAD_VALUE(stridon_network_run(network), "is not bound");
  EXPECT_BAD_VALUE(stridon_network_bind_input(network, "x", &x), "address is null");
  EXPECT_BAD_VALUE(stridon_network_start(NULL), "network is null");
  EXPECT_BAD_VALUE(stridon_network_profile(network, 1, NULL), "profile is null");
  EXPECT_BAD_VALUE(stridon_profile_layer(NULL, 0, &layer), "profile is null");
  stridon_network_destroy(network);
  stridon_network_destroy(NULL);
  stridon_profile_destroy(NULL);
}

static void save_model(const char* path) {
  const message model = square_model();
  FILE* file = fopen(path, "wb");
  EXPECT(file != NULL && fwrite(model.bytes, model.size, 1, file) == 1 && fclose(file) == 0);
}

int main(int argc, char** argv) {
  ports_are_listed();
  a_shared_network_outlives_the_first_and_takes_an_output_back();
  bad_arguments_are_named();
  if (argc > 1) save_model(argv[1]);
  return 0;
}
