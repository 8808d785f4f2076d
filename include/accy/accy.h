/* accy from C99, and from any language that can call C. Link with -laccy_c.
 *
 * This interface only grows: a program linked with it once runs with every later release.
 *
 * - A function that can fail returns a status, and accy_error_message() then says why.
 * - A struct starts with its own size. Zero it, and set `struct_size` to its sizeof. accy takes the
 *   fields that a smaller one lacks as zero, and refuses a larger one that sets fields it does not
 *   know. In an array, every element has the same size.
 * - accy copies what it keeps of your text and arrays. Never free the text that it gives you.
 * - A null accy_runtime is the default one, which is made from the environment.
 * - Threads may share any object, but must not use it while another changes or destroys it.
 */
#ifndef ACCY_ACCY_H
#define ACCY_ACCY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif
/* NOLINTBEGIN(modernize-use-using) */

/* Such as "0.2.0". */
const char* accy_version(void);

/* ---- Errors ---- */

/* Later releases may add codes. */
typedef int32_t accy_status;
enum {
  ACCY_OK = 0,
  ACCY_INVALID_ARGUMENT = 1, /* a wrong call, setting or index */
  ACCY_UNSUPPORTED = 2,      /* a valid request that this version or device cannot serve */
  ACCY_OUT_OF_MEMORY = 3,
  ACCY_MISSING_KERNEL = 4, /* compiling is turned off and the kernel is not at hand */
  ACCY_COMPILE_FAILED = 5,
  ACCY_UNAVAILABLE = 6, /* a device, driver, compiler or plugin is missing */
  ACCY_IO = 7,
  ACCY_DEVICE_LOST = 8, /* the device faulted; only a new process can use it again */
  ACCY_INTERNAL = 9     /* a fault in accy */
};

/* About this thread's last failure, and valid until its next. Never null. */
const char* accy_error_message(void);

/* ---- Tensors ---- */

typedef int32_t accy_dtype;
enum {
  ACCY_DEFAULT_DTYPE = -1, /* only for accy_outputs_of */
  ACCY_BOOL = 0,
  ACCY_I8 = 1,
  ACCY_I16 = 2,
  ACCY_I32 = 3,
  ACCY_I64 = 4,
  ACCY_U8 = 5,
  ACCY_U16 = 6,
  ACCY_U32 = 7,
  ACCY_U64 = 8,
  ACCY_F16 = 9,
  ACCY_BF16 = 10,
  ACCY_F32 = 11,
  ACCY_F64 = 12,
  ACCY_C64 = 13, /* a real part, and then an imaginary one */
  ACCY_C128 = 14,
  /* GGUF's weights. Shapes and strides count weights; blocks lie along the axis of stride 1. */
  ACCY_Q4_0 = 15,
  ACCY_Q4_1 = 16,
  ACCY_Q5_0 = 17,
  ACCY_Q5_1 = 18,
  ACCY_Q8_0 = 19,
  ACCY_Q4_K = 20,
  ACCY_Q5_K = 21,
  ACCY_Q6_K = 22,
  ACCY_MXFP4 = 23
};

typedef struct accy_dtype_info {
  size_t struct_size;
  const char* name; /* such as "f32" */
  /* Elements are stored in blocks, which for a plain number hold one. */
  int32_t block_elements;
  int32_t block_bytes;
} accy_dtype_info;

/* The types are those from 0 up to this count. */
int32_t accy_dtype_count(void);
accy_status accy_describe_dtype(accy_dtype dtype, accy_dtype_info* info);

typedef int32_t accy_device;
#define ACCY_CPU 0
#define ACCY_CUDA(index) (0x10000 + (index))

#define ACCY_MAX_RANK 64

/* A view of memory that you own. */
typedef struct accy_tensor {
  size_t struct_size;
  void* data; /* the address of element (0, ..., 0) */
  accy_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* in elements, and perhaps zero or negative; null for row-major */
  accy_device device;
  int32_t read_only; /* if not zero, it is refused as an output */
} accy_tensor;

/* ---- Ops ---- */

/* What a field holds, and so which functions set it. Later releases may add kinds. */
typedef int32_t accy_field_kind;
enum {
  ACCY_FIELD_BOOL = 0,   /* accy_op_set_int, to 0 or 1 */
  ACCY_FIELD_INT = 1,    /* accy_op_set_int */
  ACCY_FIELD_SCALAR = 2, /* accy_op_set_real, accy_op_set_complex, or the exact accy_op_set_int */
  ACCY_FIELD_TEXT = 3,   /* accy_op_set_text */
  ACCY_FIELD_CHOICE = 4, /* accy_op_set_text, to one of its choices */
  ACCY_FIELD_INTS = 5    /* accy_op_set_ints */
};

typedef struct accy_op_info {
  size_t struct_size;
  const char* name;
  const char* summary;
  size_t field_count;
} accy_op_info;

typedef struct accy_field_info {
  size_t struct_size;
  const char* name;
  const char* help;
  const char* default_text;   /* for people, such as "-1" or "sum"; "none" if it is optional */
  const char* const* choices; /* `choice_count` names */
  int32_t choice_count;
  accy_field_kind kind;
} accy_field_info;

/* The ops and their fields, by index. Indices may change between releases; names do not. */
size_t accy_op_count(void);
accy_status accy_describe_op(size_t op, accy_op_info* info);
accy_status accy_describe_field(size_t op, size_t field, accy_field_info* info);

/* An op and the values of its fields, which start at their defaults. */
typedef struct accy_op accy_op;

accy_status accy_op_create(const char* name, accy_op** op);
/* Like every function that destroys, it accepts null. */
void accy_op_destroy(accy_op* op);

accy_status accy_op_set_int(accy_op* op, const char* field, int64_t value);
accy_status accy_op_set_real(accy_op* op, const char* field, double value);
accy_status accy_op_set_complex(accy_op* op, const char* field, double real, double imag);
accy_status accy_op_set_text(accy_op* op, const char* field, const char* value);
accy_status accy_op_set_ints(accy_op* op, const char* field, const int64_t* values, size_t count);
/* Gives the field its default again. An optional one is then left out. */
accy_status accy_op_reset(accy_op* op, const char* field);

/* A row-major tensor that is yet to be allocated. */
typedef struct accy_output {
  size_t struct_size;
  size_t bytes;
  accy_dtype dtype;
  int32_t rank;
  int64_t shape[ACCY_MAX_RANK];
} accy_output;

/* The outputs that `op` takes after these inputs, whose data is not read. They have NumPy's types,
   unless `dtype` gives the first one's. `outputs` has room for `capacity`, and only the first needs
   its size set. With a capacity of 0 they are only counted. accy_run may still refuse the call. */
accy_status accy_outputs_of(const accy_op* op, const accy_tensor* inputs, size_t input_count,
                            accy_dtype dtype, accy_output* outputs, size_t capacity, size_t* count);

/* ---- Runtimes ---- */

enum { ACCY_OFF = 1, ACCY_ON = 2 };
enum { ACCY_TUNE_OFF = 1, ACCY_TUNE_BACKGROUND = 2, ACCY_TUNE_BLOCKING = 3 };
enum {
  ACCY_LOG_TRACE = 1,
  ACCY_LOG_DEBUG = 2,
  ACCY_LOG_INFO = 3,
  ACCY_LOG_WARN = 4,
  ACCY_LOG_ERROR = 5,
  ACCY_LOG_CRITICAL = 6,
  ACCY_LOG_OFF = 7
};

/* A field that is zero or null takes its environment variable, else the default. */
typedef struct accy_config {
  size_t struct_size;
  const char* cache_dir;      /* ACCY_CACHE_DIR; "off" for memory only */
  uint64_t cache_max;         /* ACCY_CACHE_MAX, in bytes */
  const char* const* tables;  /* ACCY_TABLE: files, and then a null */
  const char* const* bundles; /* ACCY_BUNDLE: likewise */
  const char* record;         /* ACCY_RECORD */
  const char* pins;           /* ACCY_PIN: "op=candidate,..." */
  double tune_budget;         /* ACCY_TUNE_BUDGET, in seconds for one call */
  int32_t tune;               /* ACCY_TUNE: ACCY_TUNE_OFF, ... */
  int32_t jit;                /* ACCY_JIT: ACCY_ON or ACCY_OFF */
  int32_t deterministic;      /* ACCY_DETERMINISTIC: likewise */
  int32_t vendor;             /* ACCY_VENDOR: likewise */
  int32_t threads;            /* ACCY_THREADS */
  int32_t log_level;          /* ACCY_LOG: ACCY_LOG_TRACE, ... */
  /* Takes the log instead of standard error, one call at a time, until the runtime and its plans
     are destroyed. */
  void (*log_sink)(void* context, int32_t level, const char* message);
  void* log_context;
  int64_t background_compile; /* ACCY_JIT=background: ACCY_ON or ACCY_OFF */
} accy_config;

/* Counts since a runtime was made. */
typedef struct accy_stats {
  size_t struct_size;
  uint64_t compiled;      /* kernels compiled */
  uint64_t cache_hits;    /* kernels read from a bundle or the disk cache */
  uint64_t tuned;         /* calls tuned */
  uint64_t planned;       /* plans built; a warm call builds none */
  uint64_t ptx_fallbacks; /* CUDA kernels loaded as PTX, their cubin being declined */
} accy_stats;

/* Settings, plans and loaded kernels. */
typedef struct accy_runtime accy_runtime;

/* `config` may be null. */
accy_status accy_runtime_create(const accy_config* config, accy_runtime** runtime);
void accy_runtime_destroy(accy_runtime* runtime);
accy_status accy_get_stats(const accy_runtime* runtime, accy_stats* stats);
/* Returns when the runtime has no tuning or background compile under way or waiting. */
accy_status accy_wait_for_tuning(const accy_runtime* runtime);
/* Loads or compiles, in parallel, all the kernels of a workload or of a bundle's. */
accy_status accy_warm_up(const accy_runtime* runtime, const char* workload_file);

/* ---- Running ---- */

/* Wherever these are taken, null means all zero. */
typedef struct accy_run_options {
  size_t struct_size;
  void* stream;    /* a CUstream; CPU calls ignore it */
  void* workspace; /* scratch memory on the tensors' device; without it, accy uses its own pool */
  size_t workspace_bytes;
  const char* kernel; /* pins a candidate by name */
  uint64_t flags;
} accy_run_options;

/* The same bits, whatever the threads, alignment or tuning. */
enum { ACCY_RUN_DETERMINISTIC = 1 };

/* The tensors are the op's inputs and then its outputs. CPU calls return when done. CUDA calls are
   asynchronous on the stream. */
accy_status accy_run(const accy_runtime* runtime, const accy_op* op, const accy_tensor* tensors,
                     size_t count, const accy_run_options* options);

/* An op compiled for fixed types and layouts. It may outlive its op and its runtime. */
typedef struct accy_plan accy_plan;

/* Chooses and compiles now. It reads no data, so the tensors' pointers may be null. */
accy_status accy_prepare(const accy_runtime* runtime, const accy_op* op, const accy_tensor* tensors,
                         size_t count, const accy_run_options* options, accy_plan** plan);
void accy_plan_destroy(accy_plan* plan);
/* Runs on any data of the prepared types, layouts and device. */
accy_status accy_plan_run(const accy_plan* plan, const accy_tensor* tensors, size_t count,
                          const accy_run_options* options);
/* The size of a workspace that suffices. */
accy_status accy_plan_workspace_bytes(const accy_plan* plan, size_t* bytes);
/* The key, the candidates, and which was chosen and why. The text lasts as long as the plan. */
accy_status accy_plan_explain(const accy_plan* plan, const char** text);

/* ---- Memory on any device, so that a program needs no CUDA header or library ---- */

typedef struct accy_buffer accy_buffer;

/* Uninitialised, and aligned for any type. */
accy_status accy_buffer_create(accy_device device, size_t bytes, accy_buffer** buffer);
void accy_buffer_destroy(accy_buffer* buffer);
/* Null for a null buffer. */
void* accy_buffer_data(const accy_buffer* buffer);

/* Copies between tensors of one type and shape, with any strides, on any two devices. Host memory
   may be read or reused as soon as it returns. Within one GPU it is asynchronous on `stream`. A
   copy from a GPU to another device fails where accy_synchronize would. */
accy_status accy_copy(const accy_runtime* runtime, const accy_tensor* from, const accy_tensor* to,
                      void* stream);
/* Waits for the work queued on `stream`, and fails if that work did or met a bad index. */
accy_status accy_synchronize(accy_device device, void* stream);

/* NOLINTEND(modernize-use-using) */
#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
