// Between the benchmark and the plugins that wrap other libraries. The plugins need nvcc and those
// libraries, which the benchmark itself does not, and may be built on the machine with the GPU.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kit {

// One call on row-major tensors in the current context.
struct Call {
  std::string_view op;  // "matmul", "syrk", "herk", "scan", "sort", "topk", "attention" or "copy"
  std::string_view dtype;  // as accy names it
  // A matmul is `batch` of m x n x k, and so is a syrk, whose b is the transpose of a, and a herk,
  // which conjugates that. The others work on m rows of n, along `axis`; a topk keeps k of each.
  // An attention is causal, with `batch` heads of m queries, n keys and k features, and a quarter
  // as many heads of keys.
  std::int64_t batch = 1;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  int axis = 1;
  bool lower = false;          // a syrk or herk that writes only that half
  bool a_transposed = false;   // a matmul whose a lies column by column
  bool bias_and_gelu = false;  // a matmul with that epilogue
  // The second input is a matmul's b, and the third its n biases. A sort's values are the second of
  // both, and a topk's i32 indices its second output.
  const void* in[3] = {};
  void* out[2] = {};

  bool squares() const { return op == "syrk" || op == "herk"; }
  bool multiplies() const { return op == "matmul" || squares(); }
};

// A call with its algorithm chosen and its scratch allocated. Failures throw std::runtime_error.
class Peer {
 public:
  virtual ~Peer() = default;
  // The library, its version and the routine.
  virtual std::string name() const = 0;
  // Asynchronous on the legacy default stream.
  virtual void run() = 0;
};

}  // namespace kit

// What each plugin exports. The caller owns the result.
extern "C" __attribute__((visibility("default"))) kit::Peer* kit_make_peer(const kit::Call& call);
