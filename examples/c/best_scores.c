// Finds the two best scores in each row. Build it against an installed Stridon, and run it as
// `best_scores` or `best_scores cuda`:
//   cc best_scores.c -o best_scores $(pkg-config --cflags --libs stridon)

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <stridon/stridon.h>

static void check(stridon_status status) {
  if (status == STRIDON_OK) return;
  fprintf(stderr, "%s\n", stridon_last_error());
  exit(1);
}

static stridon_tensor matrix(stridon_dtype dtype, int64_t rows, int64_t columns,
                             stridon_device device, void* data) {
  stridon_tensor tensor = {.data = data, .device = device};
  check(stridon_layout_contiguous(dtype, (stridon_dims){2, {rows, columns}}, &tensor.layout));
  return tensor;
}

int main(int argc, char** argv) {
  stridon_device device;
  check(stridon_device_parse(argc > 1 ? argv[1] : "cpu", &device));

  const float scores[2][4] = {{3, 9, 4, 1}, {8, 2, 5, 7}};
  int64_t places[2][2];
  stridon_buffer* memory[3];
  check(stridon_buffer_create(device, sizeof scores, nullptr, &memory[0]));
  check(stridon_buffer_create(device, sizeof(float[2][2]), nullptr, &memory[1]));
  check(stridon_buffer_create(device, sizeof places, nullptr, &memory[2]));
  const stridon_tensor x =
      matrix(STRIDON_DTYPE_FLOAT32, 2, 4, device, stridon_buffer_data(memory[0]));
  const stridon_tensor values =
      matrix(STRIDON_DTYPE_FLOAT32, 2, 2, device, stridon_buffer_data(memory[1]));
  const stridon_tensor indices =
      matrix(STRIDON_DTYPE_INT64, 2, 2, device, stridon_buffer_data(memory[2]));

  stridon_topk_args args = stridon_topk_defaults();
  args.k = 2;
  check(stridon_copy_bytes(device, x.data, scores, sizeof scores, nullptr));
  check(stridon_topk(&args, &x, nullptr, nullptr, &values, &indices, nullptr, nullptr));
  check(stridon_copy_bytes(device, places, indices.data, sizeof places, nullptr));

  for (int row = 0; row < 2; ++row) {
    printf("row %d: %" PRId64 " then %" PRId64 "\n", row, places[row][0], places[row][1]);
  }
  for (int i = 0; i < 3; ++i) stridon_buffer_destroy(memory[i]);
  return 0;
}
