// What only C can get wrong. The Rust tests check each operator's results through this interface.

#include <pthread.h>

#include "expect.h"

static const stridon_device cpu = {STRIDON_DEVICE_CPU, 0};
static float source[4] = {3, 9, 4, 1};
static float target[4];

static void null_arguments_are_named(void) {
  const stridon_tensor x = host_tensor(source, "float32[1,1,4]");
  const stridon_operation relayout = {.op = STRIDON_OP_RELAYOUT};
  stridon_device device;
  stridon_layout layout;
  stridon_problem* problem = nullptr;
  stridon_plan* plan = nullptr;
  stridon_options* options = nullptr;
  char* text = nullptr;
  size_t count = 0;
  int64_t offset = 0;
  bool usable = false;
  EXPECT_OK(stridon_options_create(&options));
  EXPECT_OK(stridon_problem_create(&relayout, &x.layout, 1, nullptr, 0, &problem));
  EXPECT_OK(stridon_plan_create(cpu, problem, nullptr, &plan));

  EXPECT_BAD_VALUE(stridon_device_parse(nullptr, &device), "stridon_device_parse: text is null");
  EXPECT_BAD_VALUE(stridon_device_parse("cpu", nullptr), "device is null");
  EXPECT_BAD_VALUE(stridon_device_count(nullptr), "count is null");
  EXPECT_BAD_VALUE(stridon_device_status(0, nullptr, &usable, &text), "device is null");
  EXPECT_BAD_VALUE(stridon_device_status(0, &device, nullptr, &text), "usable is null");
  EXPECT_BAD_VALUE(stridon_device_status(0, &device, &usable, nullptr), "description is null");
  EXPECT_BAD_VALUE(stridon_thread_count(nullptr), "threads is null");
  EXPECT_BAD_VALUE(stridon_copy_bytes(cpu, nullptr, source, 4, nullptr), "is null");
  EXPECT_BAD_VALUE(stridon_buffer_create(cpu, 4, nullptr, nullptr), "buffer is null");
  EXPECT_BAD_VALUE(stridon_layout_contiguous(x.layout.dtype, x.layout.shape, nullptr),
                   "layout is null");
  EXPECT_BAD_VALUE(stridon_layout_parse(nullptr, &layout), "text is null");
  EXPECT_BAD_VALUE(stridon_layout_text(nullptr, &text), "layout is null");
  EXPECT_BAD_VALUE(stridon_layout_bytes(&x.layout, &offset, nullptr), "end is null");
  EXPECT_BAD_VALUE(stridon_options_create(nullptr), "options is null");
  EXPECT_BAD_VALUE(stridon_options_set_reproducible(nullptr, true), "options is null");
  EXPECT_BAD_VALUE(stridon_options_set_algorithm(options, nullptr), "name is null");
  EXPECT_BAD_VALUE(stridon_options_set_tuning_file(options, nullptr), "path is null");
  EXPECT_BAD_VALUE(stridon_relayout(nullptr, &x, nullptr, nullptr), "relayout: src is missing");
  EXPECT_BAD_VALUE(stridon_relayout(&x, nullptr, nullptr, nullptr), "the address of dst is null");
  EXPECT_BAD_VALUE(stridon_topk(nullptr, &x, nullptr, nullptr, &x, &x, nullptr, nullptr),
                   "args is null");
  EXPECT_BAD_VALUE(stridon_sort(nullptr, &x, nullptr, &x, &x, nullptr, nullptr), "args is null");
  EXPECT_BAD_VALUE(stridon_pool(nullptr, &x, &x, nullptr, nullptr, nullptr), "args is null");
  EXPECT_BAD_VALUE(stridon_conv(nullptr, &x, &x, nullptr, nullptr, &x, nullptr, nullptr),
                   "args is null");
  EXPECT_BAD_VALUE(stridon_conv_transpose(nullptr, &x, &x, nullptr, nullptr, &x, nullptr, nullptr),
                   "args is null");
  EXPECT_BAD_VALUE(stridon_problem_create(nullptr, nullptr, 0, nullptr, 0, &problem),
                   "operation is null");
  EXPECT_BAD_VALUE(stridon_problem_create(&relayout, nullptr, 1, nullptr, 0, &problem),
                   "inputs is null");
  EXPECT_BAD_VALUE(stridon_problem_parse("relayout src=int8[1]", nullptr), "problem is null");
  EXPECT_BAD_VALUE(stridon_problem_operand_counts(problem, &count, nullptr), "outputs is null");
  EXPECT_BAD_VALUE(stridon_problem_output(nullptr, 0, &layout), "problem is null");
  EXPECT_BAD_VALUE(stridon_explain(cpu, problem, nullptr, nullptr), "text is null");
  EXPECT_BAD_VALUE(stridon_plan_create(cpu, nullptr, nullptr, &plan), "problem is null");
  EXPECT_BAD_VALUE(stridon_plan_workspace_bytes(plan, nullptr), "bytes is null");
  EXPECT_BAD_VALUE(stridon_plan_pack(plan, nullptr, source, nullptr), "packed is null");
  EXPECT_BAD_VALUE(stridon_plan_run(nullptr, nullptr, nullptr, 0, nullptr, 0, nullptr, 0),
                   "plan is null");
  EXPECT_BAD_VALUE(stridon_plan_run(plan, nullptr, nullptr, 1, nullptr, 0, nullptr, 0),
                   "inputs is null");
  EXPECT_BAD_VALUE(stridon_plan_run(plan, nullptr, nullptr, 0, nullptr, 0, nullptr, 0),
                   "src is null");
  EXPECT(text == nullptr && stridon_buffer_data(nullptr) == nullptr);

  stridon_plan_destroy(plan);
  stridon_problem_destroy(problem);
  stridon_options_destroy(options);
  stridon_plan_destroy(nullptr);
  stridon_problem_destroy(nullptr);
  stridon_options_destroy(nullptr);
  stridon_buffer_destroy(nullptr);
  stridon_text_destroy(nullptr);
}

static void unknown_codes_are_refused(void) {
  const stridon_tensor x = host_tensor(source, "float32[1,1,4]");
  stridon_tensor y = host_tensor(target, "float32[1,1,4]");
  // Cut to C++'s one byte, this would be a good code.
  y.layout.dtype += 256;
  EXPECT_BAD_VALUE(stridon_relayout(&x, &y, nullptr, nullptr), "dtype has the unknown code 272");

  stridon_conv_args conv = stridon_conv_defaults();
  conv.activation = -1;
  EXPECT_BAD_VALUE(stridon_conv(&conv, &x, &x, nullptr, nullptr, &x, nullptr, nullptr),
                   "activation has the unknown code -1");
  stridon_pool_args pool = stridon_pool_defaults();
  pool.indices = STRIDON_INDICES_WINDOW + 1;
  EXPECT_BAD_VALUE(stridon_pool(&pool, &x, &x, nullptr, nullptr, nullptr),
                   "indices has the unknown code 3");

  stridon_problem* problem = nullptr;
  EXPECT_BAD_VALUE(
      stridon_problem_create(&(stridon_operation){.op = 99}, nullptr, 0, nullptr, 0, &problem),
      "op has the unknown code 99");
  stridon_options* options = nullptr;
  EXPECT_OK(stridon_options_create(&options));
  EXPECT_BAD_VALUE(stridon_options_set_search(options, 2), "search has the unknown code 2");
  stridon_options_destroy(options);
  EXPECT_BAD_VALUE(stridon_synchronize((stridon_device){7, 0}, nullptr), "unknown code 7");
  EXPECT_BAD_VALUE(stridon_synchronize((stridon_device){STRIDON_DEVICE_CPU, 1}, nullptr),
                   "index 1");
  EXPECT_BAD_VALUE(stridon_synchronize((stridon_device){STRIDON_DEVICE_CUDA, -1}, nullptr),
                   "index -1");
}

static void sizes_past_their_limits_are_refused(void) {
  const stridon_tensor x = host_tensor(source, "float32[4]");
  stridon_tensor y = host_tensor(target, "float32[4]");
  int64_t begin = 0;
  int64_t end = 0;
  y.layout.shape.size = STRIDON_MAX_RANK + 1;
  EXPECT_BAD_VALUE(stridon_relayout(&x, &y, nullptr, nullptr), "has 9 axes");
  y.layout.shape.size = -1;
  EXPECT_BAD_VALUE(stridon_relayout(&x, &y, nullptr, nullptr), "has -1 axes");
  y.layout.shape = (stridon_dims){2, {2, 2}};
  EXPECT_BAD_VALUE(stridon_relayout(&x, &y, nullptr, nullptr), "does not match the strides");
  y.layout.strides = (stridon_dims){2, {INT64_MIN, INT64_MAX}};
  EXPECT_BAD_VALUE(stridon_relayout(&x, &y, nullptr, nullptr), "overflow");
  EXPECT_BAD_VALUE(stridon_layout_bytes(&y.layout, &begin, &end), "overflow");

  stridon_problem* problem = nullptr;
  EXPECT_OK(stridon_problem_parse("relayout src=int8[1]", &problem));
  EXPECT_BAD_VALUE(stridon_problem_input(problem, 1, &y.layout), "place is 1");
  stridon_problem_destroy(problem);
}

static void each_kind_of_failure_has_its_status(void) {
  stridon_problem* problem = nullptr;
  stridon_buffer* buffer = nullptr;
  EXPECT_BAD_VALUE(stridon_problem_parse("topk x=int8[5] k=6", &problem), "topk: k is 6");
  EXPECT_FAILURE(stridon_problem_parse("topk x=bool[5]", &problem), STRIDON_TYPE_ERROR, "bool");
  EXPECT_FAILURE(
      stridon_buffer_create((stridon_device){STRIDON_DEVICE_CUDA, 999}, 1, nullptr, &buffer),
      STRIDON_MACHINE_ERROR, "cuda:999 cannot be used");
  EXPECT_FAILURE(
      stridon_buffer_create((stridon_device){STRIDON_DEVICE_HIP, 999}, 1, nullptr, &buffer),
      STRIDON_MACHINE_ERROR, "hip:999 cannot be used");
  EXPECT(problem == nullptr && buffer == nullptr);
}

static void* fail_on_this_thread(void* unused) {
  EXPECT(strcmp(stridon_last_error(), "") == 0);
  EXPECT_BAD_VALUE(stridon_thread_count(nullptr), "threads is null");
  return unused;
}

static void the_last_error_outlasts_successes_and_other_threads(void) {
  EXPECT_BAD_VALUE(stridon_device_count(nullptr), "count is null");
  pthread_t thread;
  EXPECT(pthread_create(&thread, nullptr, fail_on_this_thread, nullptr) == 0);
  EXPECT(pthread_join(thread, nullptr) == 0);
  EXPECT_OK(stridon_synchronize(cpu, nullptr));
  EXPECT(strcmp(stridon_last_error(), "stridon_device_count: count is null") == 0);
}

static void a_layout_filled_by_hand_promises_16_bytes(void) {
  const stridon_layout layout = {
      .dtype = STRIDON_DTYPE_FLOAT32, .shape = {1, {4}}, .strides = {1, {-1}}};
  char* text = nullptr;
  EXPECT_OK(stridon_layout_text(&layout, &text));
  EXPECT(strcmp(text, "float32[4]:(-1)") == 0);
  stridon_text_destroy(text);
}

static void defaults_are_those_of_cpp(void) {
  const stridon_layout inputs[] = {host_tensor(nullptr, "float32[1,1,4]").layout,
                                   host_tensor(nullptr, "float32[1,1,2]").layout};
  stridon_pool_args pool = stridon_pool_defaults();
  pool.window = (stridon_dims){1, {2}};
  const struct {
    stridon_operation operation;
    size_t input_count;
    const char* text;
  } cases[] = {
      {{STRIDON_OP_TOPK, {.topk = stridon_topk_defaults()}}, 1, "topk x=float32[1,1,4]"},
      {{STRIDON_OP_SORT, {.sort = stridon_sort_defaults()}}, 1, "sort x=float32[1,1,4]"},
      {{STRIDON_OP_POOL, {.pool = pool}}, 1, "pool x=float32[1,1,4] window=2"},
      {{STRIDON_OP_CONV, {.conv = stridon_conv_defaults()}},
       2,
       "conv x=float32[1,1,4] w=float32[1,1,2]"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    stridon_problem* problem = nullptr;
    char* text = nullptr;
    EXPECT_OK(stridon_problem_create(&cases[i].operation, inputs, cases[i].input_count, nullptr, 0,
                                     &problem));
    EXPECT_OK(stridon_problem_text(problem, &text));
    EXPECT(strcmp(text, cases[i].text) == 0);
    stridon_text_destroy(text);
    stridon_problem_destroy(problem);
  }
}

#ifdef __SANITIZE_ADDRESS__
// The sanitizer's interface. GCC ships no header for it.
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t),
                                              void (*)(const volatile void*));

static int allocations;

static void count_allocation(const volatile void* memory, size_t bytes) {
  (void)memory;
  (void)bytes;
  ++allocations;
}

static void ignore_release(const volatile void* memory) { (void)memory; }

static void a_cached_call_allocates_nothing(void) {
  const stridon_tensor x = host_tensor(source, "float32[4]");
  const stridon_tensor y = host_tensor(target, "float32[4]");
  EXPECT(__sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_release) != 0);
  EXPECT_OK(stridon_relayout(&x, &y, nullptr, nullptr));
  EXPECT(allocations > 0);
  allocations = 0;
  EXPECT_OK(stridon_relayout(&x, &y, nullptr, nullptr));
  EXPECT(allocations == 0 && memcmp(source, target, sizeof source) == 0);
}
#endif

int main() {
  null_arguments_are_named();
  unknown_codes_are_refused();
  sizes_past_their_limits_are_refused();
  each_kind_of_failure_has_its_status();
  the_last_error_outlasts_successes_and_other_threads();
  a_layout_filled_by_hand_promises_16_bytes();
  defaults_are_those_of_cpp();
#ifdef __SANITIZE_ADDRESS__
  a_cached_call_allocates_nothing();
#endif
  return 0;
}
