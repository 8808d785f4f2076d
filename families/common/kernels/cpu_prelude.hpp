// The start of every CPU kernel. kVectorBytes, the machine's vector width, is defined before it.
#pragma once

#define ACCY_FN [[gnu::always_inline]] inline

// Opens the entry point. References are passed as the pointers that the runner hands over.
#define ACCY_KERNEL() \
  extern "C" void ACCY_ENTRY(const Args& args, [[maybe_unused]] const Host& host)

#include "families/common/kernels/prelude.hpp"

// The runner's CpuHost.
struct Host {
  void (*run_tasks)(const Host* host, Index tasks, void (*body)(void* context, Index task),
                    void* context);
  mutable const char* refusal;
  mutable Index refused_values[4];

  // For invalid data: the call throws once the kernel returns. Only the entry point's own thread
  // may refuse, and only before anything is written. `pattern` is a literal with a {} for each
  // value.
  template <class... Values>
  void refuse(const char* pattern, Values... values) const {
    static_assert(sizeof...(Values) <= 4);
    refusal = pattern;
    Index* next = refused_values;
    ((*next++ = values), ...);
  }

  // Calls body(task) for each task in [0, tasks). Tasks may run one after another, in any order,
  // so one may wait only for work that a running task has already claimed.
  template <class Body>
  void parallel_for(Index tasks, Body body) const {
    const auto call = [](void* context, Index task) { (*static_cast<Body*>(context))(task); };
    if (tasks == 1) return call(&body, 0);
    run_tasks(this, tasks, call, &body);
  }
};

template <class To, class From>
ACCY_FN constexpr To bit_cast(const From& from) {
  return __builtin_bit_cast(To, from);
}

// N lanes of an arithmetic type.
template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));

// N lanes of any type that has arithmetic. Those of a complex type are a vector of each part.
template <class T, int N>
using VecOf = If<kIsComplex<T>, Complex<Vec<PartOf<T>, N>>, Vec<PartOf<T>, N>>;

// How many T, or parts of one, fill a register.
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(PartOf<T>);

// Vectors move to and from memory of any alignment.
template <int N, class T>
ACCY_FN Vec<T, N> load(const T* from) {
  Vec<T, N> vector;
  __builtin_memcpy(&vector, from, sizeof(T) * N);
  return vector;
}
template <class T, int N>
ACCY_FN void store(T* to, Vec<T, N> vector) {
  __builtin_memcpy(to, &vector, sizeof(T) * N);
}
