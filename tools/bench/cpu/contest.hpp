// What the CPU's groups share: memory, random data, threads for peers, and ways to compare results.
// These groups use only accy's public interface.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <list>
#include <span>
#include <type_traits>

#include "accy/accy.hpp"
#include "tools/bench/problem.hpp"

namespace accy::bench {

// Row-major elements that a contest owns, as a span and as a tensor.
template <class T>
struct Array : std::span<T> {
  operator Tensor() const { return tensor; }

  Tensor tensor;
};

class CpuContest : public Contest {
 public:
  explicit CpuContest(int thread_count);

  // accy and its peers get memory of the same alignment and page size.
  template <class T, class Next>
  Array<T> filled(const Dims& shape, Next next) {
    const Tensor& tensor = memory_.emplace_back(empty(dtype_of<T>, shape)).tensor();
    const std::span<T> elements(static_cast<T*>(tensor.data()), tensor.size());
    std::ranges::generate(elements, next);
    return {elements, tensor};
  }
  template <class T>
  Array<T> zeros(const Dims& shape) {
    return filled<T>(shape, [] { return T{}; });
  }
  // Between -1 and 1, or for integers between -127 and 127.
  template <class T>
  Array<T> uniform(const Dims& shape) {
    return filled<T>(shape, [&] { return T(next_real() * (std::is_integral_v<T> ? 127 : 1)); });
  }
  // -1, 0 or 1, whose sums are exact in any order.
  template <class T>
  Array<T> signs(const Dims& shape) {
    return filled<T>(shape, [&] { return T(static_cast<int>(random() % 3) - 1); });
  }
  // Between -1 and 1.
  float next_real() { return static_cast<float>(static_cast<std::int32_t>(random())) * 0x1p-31F; }

  // Times `run` of the op. Its text must outlive the contest, as a problem's arguments do.
  template <Operation Op>
  Timer running(const Op& op, const std::vector<Tensor>& tensors) const {
    return timed([=, this] { runtime.run(op, tensors); });
  }

  // The peers of anything that memory limits: two ways to copy, which read and write that many
  // bytes in all. They are the contest's work too.
  void add_copies(Index bytes);

  void conclude() override;

  // Optional: whether accy's result is the definition's, where no peer computes one.
  std::function<bool()> is_right;
  const int threads;
  const Runtime runtime;
  Generator random;

 private:
  std::list<Buffer> memory_;
  std::shared_ptr<void> thread_limit_;
};

// Tuning is off, and the cache is the build's own, since the user's may hold tuning results.
Config untuned(int threads);

// A problem whose contest is made by set_up(contest, arguments...).
template <class SetUp, class... Arguments>
Problem cpu_problem(std::string kind, std::string name, SetUp set_up,
                    const Arguments&... arguments) {
  return {std::move(kind), std::move(name),
          [set_up, ... arguments = arguments](const Setting& setting) {
            auto contest = std::make_unique<CpuContest>(setting.threads);
            set_up(*contest, arguments...);
            return contest;
          }};
}

// Calls body(first, last) on equal parts of [0, count), with as many threads as accy has.
void in_parts(Index count, const std::function<void(Index, Index)>& body);

// Calls body(i) for each i below count, in that way.
template <class Body>
void in_parallel(Index count, const Body& body) {
  if (count == 1) return body(0);
  in_parts(count, [&](Index first, Index last) {
    for (Index i = first; i < last; ++i) body(i);
  });
}

// For Contender::agrees.
template <class T>
std::function<bool()> same(const Array<T>& ours, const Array<T>& theirs) {
  return [=] { return std::ranges::equal(ours, theirs); };
}

// Within `tolerance` times the largest of theirs, which is not zero.
template <class Ours, class Theirs>
std::function<bool()> close_to(const Array<Ours>& ours, const Array<Theirs>& theirs,
                               double tolerance) {
  return [=] {
    double largest = 0;
    for (const Theirs y : theirs) largest = std::max<double>(largest, std::abs(y));
    return largest > 0 && std::ranges::equal(ours, theirs, [&](Ours x, Theirs y) {
             return std::abs(Theirs(x) - y) <= tolerance * largest;
           });
  };
}

}  // namespace accy::bench
