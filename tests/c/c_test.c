/* c_test cpu|cuda. The C interface, from strict C99. */
#define _POSIX_C_SOURCE 200809L

#include <accy/accy.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static accy_device device = ACCY_CPU;
static int failures = 0;

static void expect(int holds, int line, const char* what) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; the last message is: %s\n", line, what, accy_error_message());
  ++failures;
}

#define EXPECT(condition) expect((condition) != 0, __LINE__, #condition)
#define OK(call) EXPECT((call) == ACCY_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(accy_error_message(), words))
#define REFUSED(call, words) FAILS(call, ACCY_INVALID_ARGUMENT, words)
#define HOLDS(array, type, ...) \
  EXPECT(same_bytes(array, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))

static int same_bytes(const void* a, const void* b, size_t bytes) {
  return memcmp(a, b, bytes) == 0;
}

/* Counts this thread's allocations, in accy's libraries too. */
void* __libc_malloc(size_t bytes);
static __thread long allocations = 0;
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void* malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

static const int64_t kFour[] = {4};
static const int64_t kSquare[] = {2, 2};

static accy_tensor on_host(void* data, accy_dtype dtype, int32_t rank, const int64_t* shape) {
  const accy_tensor tensor = {
      .struct_size = sizeof tensor, .data = data, .dtype = dtype, .rank = rank, .shape = shape};
  return tensor;
}

static accy_op* op_named(const char* name) {
  accy_op* op = NULL;
  OK(accy_op_create(name, &op));
  return op;
}

static accy_stats stats_of(const accy_runtime* runtime) {
  accy_stats stats = {.struct_size = sizeof stats};
  OK(accy_get_stats(runtime, &stats));
  return stats;
}

/* Small host tensors, copied to the device under test and back. */
typedef struct {
  const accy_tensor* host;
  size_t count;
  accy_buffer* buffers[3];
  accy_tensor tensors[3];
} Copies;

static Copies upload(const accy_tensor* host, size_t count) {
  Copies copies = {.host = host, .count = count};
  for (size_t i = 0; i < count; ++i) {
    OK(accy_buffer_create(device, 64, &copies.buffers[i]));
    copies.tensors[i] = host[i];
    copies.tensors[i].data = accy_buffer_data(copies.buffers[i]);
    copies.tensors[i].device = device;
    OK(accy_copy(NULL, &host[i], &copies.tensors[i], NULL));
  }
  return copies;
}

static void download(const Copies* copies) {
  OK(accy_synchronize(device, NULL));
  for (size_t i = 0; i < copies->count; ++i) {
    OK(accy_copy(NULL, &copies->tensors[i], &copies->host[i], NULL));
    accy_buffer_destroy(copies->buffers[i]);
  }
}

static void compute(const accy_op* op, const accy_tensor* host, size_t count) {
  const Copies copies = upload(host, count);
  OK(accy_run(NULL, op, copies.tensors, count, NULL));
  download(&copies);
}

static void test_each_kind_of_field_reaches_the_kernel(void) {
  float a[] = {1, 2, 3, 4}, c[4] = {0};
  const accy_tensor square = on_host(a, ACCY_F32, 2, kSquare);
  accy_tensor product[] = {square, square, on_host(c, ACCY_F32, 2, kSquare)};
  product[1].strides = (const int64_t[]){1, 2};

  accy_op* op = op_named("matmul");
  char epilogue[] = "x + 1";
  OK(accy_op_set_real(op, "alpha", 0.5));
  OK(accy_op_set_text(op, "epilogue", epilogue));
  epilogue[0] = '?'; /* it was copied */
  compute(op, product, 3);
  HOLDS(c, float, 3.5f, 6.5f, 6.5f, 13.5f);
  OK(accy_op_reset(op, "alpha"));
  compute(op, product, 3);
  HOLDS(c, float, 6, 12, 12, 26);
  accy_op_destroy(op);

  op = op_named("syrk");
  OK(accy_op_set_text(op, "uplo", "upper"));
  OK(accy_op_set_int(op, "trans", 1));
  OK(accy_op_set_int(op, "alpha", 2));
  compute(op, (accy_tensor[]){square, product[2]}, 2);
  HOLDS(c, float, 20, 28, 12, 40);
  accy_op_destroy(op);

  op = op_named("reduce");
  OK(accy_op_set_ints(op, "axes", (const int64_t[]){1}, 1));
  compute(op, (accy_tensor[]){square, on_host(c, ACCY_F32, 1, kSquare)}, 2);
  HOLDS(c, float, 3, 7);
  OK(accy_op_set_ints(op, "axes", NULL, 0));
  compute(op, (accy_tensor[]){square, on_host(c, ACCY_F32, 0, NULL)}, 2);
  HOLDS(c, float, 10);
  accy_op_destroy(op);
}

static void test_outputs_are_described(void) {
  accy_op* op = op_named("topk");
  OK(accy_op_set_int(op, "k", 3));
  const accy_tensor x = on_host(NULL, ACCY_F16, 2, (const int64_t[]){5, 9});
  accy_output outputs[2] = {{.struct_size = sizeof(accy_output)}};
  size_t count = 0;
  OK(accy_outputs_of(op, &x, 1, ACCY_DEFAULT_DTYPE, NULL, 0, &count));
  EXPECT(count == 2);
  REFUSED(accy_outputs_of(op, &x, 1, ACCY_DEFAULT_DTYPE, outputs, 1, &count), "2 outputs");
  OK(accy_outputs_of(op, &x, 1, ACCY_DEFAULT_DTYPE, outputs, 2, &count));
  EXPECT(outputs[0].dtype == ACCY_F16 && outputs[0].bytes == 30 && outputs[0].rank == 2);
  EXPECT(outputs[1].dtype == ACCY_I64 && outputs[1].bytes == 120);
  HOLDS(outputs[1].shape, int64_t, 5, 3);
  accy_op_destroy(op);

  op = op_named("copy");
  OK(accy_outputs_of(op, &x, 1, ACCY_U8, outputs, 2, &count));
  EXPECT(count == 1 && outputs[0].dtype == ACCY_U8 && outputs[0].bytes == 45);
  accy_op_destroy(op);
}

static void test_quantised_weights_are_multiplied(void) {
  /* Two blocks of q4_0. Their scales are 1 and 2, and their first codes 3 and -1; the rest are 0.
   */
  unsigned char blocks[2][18];
  memset(blocks, 0x88, sizeof blocks);
  memcpy(blocks[0], (unsigned char[]){0x00, 0x3c, 0x8b}, 3);
  memcpy(blocks[1], (unsigned char[]){0x00, 0x40, 0x87}, 3);
  signed char x[32] = {5, 6};
  float c[2] = {0};
  const int64_t shape[] = {2, 32};
  const accy_tensor product[] = {on_host(blocks, ACCY_Q4_0, 2, shape),
                                 on_host(x, ACCY_I8, 1, &shape[1]), on_host(c, ACCY_F32, 1, shape)};

  accy_op* op = op_named("matmul");
  compute(op, product, 3);
  HOLDS(c, float, 15, -10);
  const accy_tensor ragged[] = {on_host(blocks, ACCY_Q4_0, 2, kSquare),
                                on_host(x, ACCY_I8, 1, shape), product[2]};
  REFUSED(accy_run(NULL, op, ragged, 3, NULL), "whole blocks");
  accy_op_destroy(op);
}

static void test_a_plan_keeps_its_pin_and_outlives_its_op_and_runtime(void) {
  int32_t keys[] = {3, 1, 4, 2};
  accy_tensor row = on_host(NULL, ACCY_I32, 1, kFour);
  row.device = device;
  accy_runtime* runtime = NULL;
  accy_plan* plan = NULL;
  accy_op* op = op_named("sort");
  accy_run_options options = {.struct_size = sizeof options, .kernel = "nonesuch"};
  OK(accy_runtime_create(NULL, &runtime));
  REFUSED(accy_prepare(runtime, op, (accy_tensor[]){row, row}, 2, &options, &plan), "nonesuch");
  options.kernel = "merge";
  OK(accy_prepare(runtime, op, (accy_tensor[]){row, row}, 2, &options, &plan));
  EXPECT(stats_of(runtime).planned == 1);
  OK(accy_wait_for_tuning(runtime));
  OK(accy_warm_up(runtime, "/dev/null"));
  REFUSED(accy_warm_up(runtime, NULL), "workload_file");
  accy_op_destroy(op);
  accy_runtime_destroy(runtime);

  const char* text = "";
  OK(accy_plan_explain(plan, &text));
  EXPECT(strstr(text, "merge") && strstr(text, "pin"));
  const accy_tensor host[] = {on_host(keys, ACCY_I32, 1, kFour), on_host(keys, ACCY_I32, 1, kFour)};
  const Copies copies = upload(host, 2);
  OK(accy_plan_run(plan, copies.tensors, 2, NULL));
  REFUSED(accy_plan_run(plan, copies.tensors, 1, NULL), "2 tensors");
  download(&copies);
  HOLDS(keys, int32_t, 1, 2, 3, 4);
  accy_plan_destroy(plan);
}

static void test_a_workspace_is_used_if_it_suffices(void) {
  const int64_t length = 20000;
  int32_t* keys = malloc(length * sizeof *keys);
  for (int32_t i = 0; i < length; ++i) keys[i] = (int32_t)length - i;
  const accy_tensor host = on_host(keys, ACCY_I32, 1, &length);
  accy_buffer *memory = NULL, *scratch = NULL;
  OK(accy_buffer_create(device, length * sizeof *keys, &memory));
  accy_tensor row = on_host(accy_buffer_data(memory), ACCY_I32, 1, &length);
  row.device = device;
  OK(accy_copy(NULL, &host, &row, NULL));

  const accy_tensor tensors[] = {row, row};
  accy_op* op = op_named("sort");
  accy_plan* plan = NULL;
  accy_run_options options = {.struct_size = sizeof options, .kernel = "merge"};
  size_t bytes = 0;
  OK(accy_prepare(NULL, op, tensors, 2, &options, &plan));
  OK(accy_plan_workspace_bytes(plan, &bytes));
  OK(accy_buffer_create(device, bytes, &scratch));
  options.workspace = accy_buffer_data(scratch);
  options.workspace_bytes = 1;
  REFUSED(accy_plan_run(plan, tensors, 2, &options), "workspace");
  options.workspace_bytes = bytes;
  OK(accy_plan_run(plan, tensors, 2, &options));
  OK(accy_copy(NULL, &row, &host, NULL));
  EXPECT(keys[0] == 1 && keys[777] == 778 && keys[length - 1] == length);

  accy_buffer_destroy(scratch);
  accy_buffer_destroy(memory);
  accy_plan_destroy(plan);
  accy_op_destroy(op);
  free(keys);
}

static void test_a_bad_index_is_reported_by_the_call_or_the_next_wait(void) {
  float x[4] = {0}, out[4] = {0};
  int32_t indices[] = {0, 1, 7, 2};
  const accy_tensor host[] = {on_host(x, ACCY_F32, 1, kFour), on_host(indices, ACCY_I32, 1, kFour),
                              on_host(out, ACCY_F32, 1, kFour)};
  const Copies copies = upload(host, 3);
  accy_op* op = op_named("gather");
  const accy_status status = accy_run(NULL, op, copies.tensors, 3, NULL);
  REFUSED(device == ACCY_CPU ? status : accy_synchronize(device, NULL), "holds 7");
  download(&copies);
  accy_op_destroy(op);
}

static void test_a_warm_call_allocates_nothing(void) {
  float a[] = {1, 2, 3, 4}, c[4];
  const accy_tensor square = on_host(a, ACCY_F32, 2, kSquare);
  const accy_tensor tensors[] = {square, square, on_host(c, ACCY_F32, 2, kSquare)};
  const accy_run_options options = {.struct_size = sizeof options, .flags = ACCY_RUN_DETERMINISTIC};
  accy_op* op = op_named("matmul");
  accy_plan* plan = NULL;
  OK(accy_prepare(NULL, op, tensors, 3, NULL, &plan));
  for (int call = 0; call < 3; ++call) {
    const long before = allocations;
    OK(accy_plan_run(plan, tensors, 3, NULL));
    OK(accy_op_set_int(op, "alpha", 2 + call));
    OK(accy_run(NULL, op, tensors, 3, &options));
    /* The cold call does, which shows that they are counted. */
    if (call != 1) EXPECT((allocations == before) == (call == 2));
  }
  HOLDS(c, float, 28, 40, 60, 88);
  accy_plan_destroy(plan);
  accy_op_destroy(op);
}

static void count_choices(void* count, int32_t level, const char* message) {
  *(int*)count += level == ACCY_LOG_DEBUG && strstr(message, "selected by pin") != NULL;
}

static void test_settings_take_effect(void) {
  int32_t keys[] = {3, 1, 4, 2};
  const accy_tensor row = on_host(keys, ACCY_I32, 1, kFour);
  const accy_tensor tensors[] = {row, row};
  accy_op* op = op_named("sort");
  accy_runtime* runtime = NULL;
  int choices = 0;
  accy_config config = {.struct_size = sizeof config,
                        .pins = "sort=merge",
                        .log_level = ACCY_LOG_DEBUG,
                        .log_sink = count_choices,
                        .log_context = &choices};
  OK(accy_runtime_create(&config, &runtime));
  OK(accy_run(runtime, op, tensors, 2, NULL));
  const accy_stats stats = stats_of(runtime);
  EXPECT(choices == 1 && stats.planned == 1 && stats.compiled + stats.cache_hits > 0);
  accy_runtime_destroy(runtime);

  config = (accy_config){.struct_size = sizeof config, .cache_dir = "off", .jit = ACCY_OFF};
  OK(accy_runtime_create(&config, &runtime));
  FAILS(accy_run(runtime, op, tensors, 2, NULL), ACCY_MISSING_KERNEL, "sort");
  accy_runtime_destroy(runtime);

  config.tables = (const char*[]){"no-such-table.aqt", NULL};
  FAILS(accy_runtime_create(&config, &runtime), ACCY_IO, "no-such-table.aqt");
  EXPECT(runtime == NULL);
  config.tables = NULL;
  config.bundles = (const char*[]){"no-such.bundle", NULL};
  FAILS(accy_runtime_create(&config, &runtime), ACCY_IO, "no-such.bundle");
  config.threads = -1;
  REFUSED(accy_runtime_create(&config, &runtime), "threads");
  config.jit = 3;
  REFUSED(accy_runtime_create(&config, &runtime), "jit");
  accy_op_destroy(op);
}

/* As from a program built against a header that lacks the last fields. What lies there is not read.
 */
static void test_older_structs(void) {
  int32_t keys[] = {3, 1, 4, 2}, sorted[4] = {0};
  const size_t old_size = offsetof(accy_tensor, device);
  accy_tensor tensors[] = {on_host(keys, ACCY_I32, 1, kFour), on_host(sorted, ACCY_I32, 1, kFour)};
  accy_tensor packed[2];
  memset(packed, 0xff, sizeof packed);
  for (size_t i = 0; i < 2; ++i) {
    tensors[i].struct_size = old_size;
    memcpy((char*)packed + i * old_size, &tensors[i], old_size);
  }
  const accy_run_options options = {.struct_size = offsetof(accy_run_options, kernel),
                                    .kernel = "nonesuch"};
  accy_op* op = op_named("sort");
  OK(accy_run(NULL, op, packed, 2, &options));
  HOLDS(sorted, int32_t, 1, 2, 3, 4);
  accy_op_destroy(op);

  accy_stats stats = {.struct_size = offsetof(accy_stats, ptx_fallbacks), .ptx_fallbacks = 99};
  OK(accy_get_stats(NULL, &stats));
  EXPECT(stats.planned > 0 && stats.ptx_fallbacks == 99);
  EXPECT(stats.struct_size == offsetof(accy_stats, ptx_fallbacks));
}

static void test_newer_structs(void) {
  int32_t keys[] = {3, 1, 4, 2}, sorted[4] = {0};
  struct {
    accy_tensor known;
    int64_t added;
  } tensors[] = {{on_host(keys, ACCY_I32, 1, kFour), 0}, {on_host(sorted, ACCY_I32, 1, kFour), 1}};
  tensors[0].known.struct_size = tensors[1].known.struct_size = sizeof tensors[0];
  accy_op* op = op_named("sort");
  FAILS(accy_run(NULL, op, &tensors[0].known, 2, NULL), ACCY_UNSUPPORTED, "tensors[1]");
  tensors[1].added = 0;
  const accy_run_options options = {.struct_size = sizeof options, .flags = 1 << 30};
  FAILS(accy_run(NULL, op, &tensors[0].known, 2, &options), ACCY_UNSUPPORTED, "flags");
  HOLDS(sorted, int32_t, 0, 0, 0, 0);
  OK(accy_run(NULL, op, &tensors[0].known, 2, NULL));
  HOLDS(sorted, int32_t, 1, 2, 3, 4);
  accy_op_destroy(op);

  struct {
    accy_output known;
    int64_t added;
  } outputs[2] = {{{.struct_size = sizeof outputs[0]}, 99}, {{0}, 99}};
  size_t count = 0;
  op = op_named("topk");
  OK(accy_outputs_of(op, &tensors[0].known, 1, ACCY_DEFAULT_DTYPE, &outputs[0].known, 2, &count));
  EXPECT(outputs[1].known.dtype == ACCY_I64 && outputs[0].added == 0 && outputs[1].added == 0);
  accy_op_destroy(op);
}

static void test_bad_fields_are_refused(void) {
  accy_op* op = op_named("syrk");
  accy_op* other = op;
  REFUSED(accy_op_create("srot", &other), "\"srot\"; the ops are");
  EXPECT(other == NULL);
  REFUSED(accy_op_set_int(op, "axis", 0), "no field \"axis\"; it has uplo");
  REFUSED(accy_op_set_int(op, "trans", 2), "0 or 1");
  REFUSED(accy_op_set_int(op, "uplo", 1), "one of lower, upper, full");
  REFUSED(accy_op_set_text(op, "uplo", "left"), "cannot be \"left\"");
  REFUSED(accy_op_set_text(op, "alpha", "2"), "accy_op_set_real");
  REFUSED(accy_op_set_real(op, "trans", 1), "accy_op_set_int");
  REFUSED(accy_op_set_ints(op, "beta", kFour, 1), "cannot be a list");
  REFUSED(accy_op_set_ints(op, "beta", kFour, (size_t)-1), "limit");
  accy_op_destroy(op);

  accy_op_info info = {.struct_size = sizeof info};
  accy_field_info field = {.struct_size = sizeof field};
  REFUSED(accy_describe_op(accy_op_count(), &info), "there are");
  REFUSED(accy_describe_field(0, 1000, &field), "field is 1000");
}

static void test_bad_tensors_are_refused(void) {
  int32_t keys[4] = {0};
  const accy_tensor good = on_host(keys, ACCY_I32, 1, kFour);
  accy_op* op = op_named("sort");
  accy_tensor tensors[] = {good, good};
#define REFUSED_WITH(field, value, words)         \
  (tensors[1] = good, tensors[1].field = (value), \
   REFUSED(accy_run(NULL, op, tensors, 2, NULL), words))
  REFUSED_WITH(struct_size, 8, "accy_run: tensors[1]: its struct_size is 8");
  REFUSED_WITH(data, NULL, "null");
  REFUSED_WITH(dtype, 256 + ACCY_I32, "259 is no element type");
  REFUSED_WITH(dtype, -1, "-1 is no element type");
  REFUSED_WITH(rank, -1, "rank");
  REFUSED_WITH(rank, ACCY_MAX_RANK + 1, "rank");
  REFUSED_WITH(shape, NULL, "shape");
  REFUSED_WITH(shape, (const int64_t[]){-4}, "negative");
  REFUSED_WITH(device, 1, "1 is no device");
  REFUSED_WITH(device, ACCY_CUDA(0), "one device");
  REFUSED_WITH(read_only, 1, "const");
  REFUSED(accy_run(NULL, op, tensors, 0, NULL), "not 0");
  REFUSED(accy_run(NULL, op, tensors, 65, NULL), "not 65");
  const size_t sizes[] = {0, 12, 1 << 20};
  for (size_t i = 0; i < 3; ++i) {
    tensors[0].struct_size = sizes[i];
    REFUSED(accy_run(NULL, op, tensors, 1, NULL), "sizeof");
  }
  accy_op_destroy(op);

  accy_buffer* buffer = NULL;
  FAILS(accy_buffer_create(device, (size_t)-1, &buffer), ACCY_OUT_OF_MEMORY, "bytes");
  FAILS(accy_buffer_create(device, (size_t)1 << 56, &buffer), ACCY_OUT_OF_MEMORY, "accy empty");
}

static void test_null_arguments_are_refused_by_name(void) {
  const accy_tensor x = on_host(NULL, ACCY_I32, 1, kFour);
  accy_op *op = op_named("reduce"), *other = NULL;
  accy_plan* plan = NULL;
  size_t count = 0;
  const char* text = NULL;
  REFUSED(accy_op_create(NULL, &other), "accy_op_create: name is null");
  REFUSED(accy_op_create("sort", NULL), "op is null");
  REFUSED(accy_op_set_int(NULL, "axis", 0), "op is null");
  REFUSED(accy_op_set_real(op, NULL, 0), "field is null");
  REFUSED(accy_op_set_text(op, "combine", NULL), "value is null");
  REFUSED(accy_op_set_ints(op, "axes", NULL, 1), "values is null");
  REFUSED(accy_op_reset(op, NULL), "field is null");
  REFUSED(accy_describe_dtype(ACCY_F32, NULL), "info is null");
  REFUSED(accy_describe_op(0, NULL), "info is null");
  REFUSED(accy_outputs_of(op, NULL, 1, ACCY_I32, NULL, 0, &count), "inputs is null");
  REFUSED(accy_outputs_of(op, &x, 1, ACCY_I32, NULL, 1, &count), "outputs is null");
  REFUSED(accy_outputs_of(op, &x, 1, ACCY_I32, NULL, 0, NULL), "count is null");
  REFUSED(accy_runtime_create(NULL, NULL), "runtime is null");
  REFUSED(accy_get_stats(NULL, NULL), "stats is null");
  REFUSED(accy_run(NULL, NULL, &x, 1, NULL), "op is null");
  REFUSED(accy_run(NULL, op, NULL, 2, NULL), "tensors is null");
  REFUSED(accy_prepare(NULL, op, &x, 1, NULL, NULL), "plan is null");
  REFUSED(accy_prepare(NULL, NULL, &x, 1, NULL, &plan), "op is null");
  REFUSED(accy_plan_run(NULL, &x, 1, NULL), "plan is null");
  REFUSED(accy_plan_workspace_bytes(NULL, &count), "plan is null");
  REFUSED(accy_plan_explain(NULL, &text), "plan is null");
  REFUSED(accy_buffer_create(device, 1, NULL), "buffer is null");
  REFUSED(accy_copy(NULL, &x, NULL, NULL), "to is null");
  EXPECT(accy_buffer_data(NULL) == NULL);
  accy_op_destroy(op);
  accy_op_destroy(NULL);
  accy_plan_destroy(NULL);
  accy_buffer_destroy(NULL);
  accy_runtime_destroy(NULL);
}

static void* fail_and_sort(void* unused) {
  EXPECT(accy_error_message()[0] == '\0');
  REFUSED(accy_synchronize(-5, NULL), "-5");
  int32_t keys[] = {3, 1, 4, 2};
  const accy_tensor row = on_host(keys, ACCY_I32, 1, kFour);
  accy_op* op = op_named("sort");
  OK(accy_op_set_int(op, "descending", 1));
  compute(op, (accy_tensor[]){row, row}, 2);
  HOLDS(keys, int32_t, 4, 3, 2, 1);
  accy_op_destroy(op);
  return unused;
}

static void test_a_thread_has_its_own_message_and_needs_little_stack(void) {
  REFUSED(accy_synchronize(-7, NULL), "-7");
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  /* gpusim, unlike a driver, runs kernels on its caller's stack. */
  if (device == ACCY_CPU) pthread_attr_setstacksize(&attributes, 64 << 10);
  EXPECT(pthread_create(&thread, &attributes, fail_and_sort, NULL) == 0 &&
         pthread_join(thread, NULL) == 0);
  pthread_attr_destroy(&attributes);
  EXPECT(strstr(accy_error_message(), "-7"));
}

int main(int argc, char** argv) {
  if (argc == 2 && strcmp(argv[1], "cuda") == 0) device = ACCY_CUDA(0);
  test_each_kind_of_field_reaches_the_kernel();
  test_quantised_weights_are_multiplied();
  test_a_plan_keeps_its_pin_and_outlives_its_op_and_runtime();
  test_a_workspace_is_used_if_it_suffices();
  test_a_bad_index_is_reported_by_the_call_or_the_next_wait();
  test_a_thread_has_its_own_message_and_needs_little_stack();
  test_bad_tensors_are_refused();
  if (device == ACCY_CPU) {
    test_outputs_are_described();
    test_a_warm_call_allocates_nothing();
    test_settings_take_effect();
    test_older_structs();
    test_newer_structs();
    test_bad_fields_are_refused();
    test_null_arguments_are_refused_by_name();
  }
  return failures > 0;
}
