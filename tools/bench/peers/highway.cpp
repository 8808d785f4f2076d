#include "tools/bench/peers/highway.hpp"

#include <array>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

const PeerLibrary& highway() {
  static const PeerLibrary library("Highway", {"libhwy_contrib.so.1"});
  return library;
}

template <class Pointer>
Pointer highway_function(const std::string& symbol) {
  const auto function = highway().find<Pointer>(symbol);
  if (function == nullptr) throw std::runtime_error("Highway is missing, or has no " + symbol);
  return function;
}

template <class T>
constexpr const char* kMangled = "NS_9uint128_tE";
template <>
constexpr const char* kMangled<std::uint32_t> = "j";
template <>
constexpr const char* kMangled<std::uint64_t> = "m";
template <>
constexpr const char* kMangled<float> = "f";

// The ascending and the descending overload. Their last parameter is an empty tag, passed in no
// register.
template <class Pointer, class T>
std::array<Pointer, 2> both_orders(const std::string& name, const char* counts) {
  const std::string stem = name + "EP" + kMangled<T> + counts;
  return {highway_function<Pointer>(stem + "NS_13SortAscendingE"),
          highway_function<Pointer>(stem + "NS_14SortDescendingE")};
}

// hwy::Sorter, the one interface that all versions have. In old ones it owns a buffer.
struct Sorter {
  Sorter() { highway_function<void (*)(Sorter*)>("_ZN3hwy6SorterC1Ev")(this); }
  void* buffer = nullptr;
};

template <class T>
using SelectFunction = void (*)(T*, std::size_t, std::size_t);

}  // namespace

template <class T>
void vqsort(T* keys, std::size_t count, bool descending) {
  static const auto sort =
      both_orders<void (*)(const Sorter*, T*, std::size_t), T>("_ZNK3hwy6Sortercl", "m");
  thread_local const Sorter sorter;
  sort[descending ? 1 : 0](&sorter, keys, count);
}

bool has_vqselect() {
  const bool has = highway().find<void*>("_ZN3hwy8VQSelectEPfmmNS_13SortAscendingE") != nullptr;
  if (!has) note_peer("Highway's vqselect", "");
  return has;
}

template <class T>
void vqselect(T* keys, std::size_t count, std::size_t k, bool descending) {
  static const auto select = both_orders<SelectFunction<T>, T>("_ZN3hwy8VQSelect", "mm");
  select[descending ? 1 : 0](keys, count, k);
}

#define ACCY_INSTANTIATE(T)                                          \
  template void vqsort<T>(std::add_pointer_t<T>, std::size_t, bool); \
  template void vqselect<T>(std::add_pointer_t<T>, std::size_t, std::size_t, bool);
ACCY_INSTANTIATE(std::uint32_t)
ACCY_INSTANTIATE(std::uint64_t)
ACCY_INSTANTIATE(float)
ACCY_INSTANTIATE(Wide128)
#undef ACCY_INSTANTIATE

}  // namespace accy::bench
