// An application built with a sanitizer, around an accy built without. It has no fault to report.
#include <pthread.h>

#include <accy/accy.hpp>
#include <cstring>
#include <string_view>
#include <vector>

namespace {

// The workers call memcpy, which ThreadSanitizer watches in any code.
bool sorts_in_parallel() {
  constexpr unsigned kCount = 1 << 20;
  const accy::Runtime runtime({.threads = 2});
  for (int round = 0; round < 3; ++round) {
    std::vector<unsigned> keys(kCount);
    std::vector<unsigned> sorted(kCount);
    // An odd factor permutes them.
    for (unsigned i = 0; i < kCount; ++i) keys[i] = i * 2654435761U % kCount;
    runtime.run(accy::Sort{},
                {accy::view(keys.data(), {kCount}), accy::view(sorted.data(), {kCount})});
    if (sorted[kCount / 2] != kCount / 2) return false;
  }
  return true;
}

void make_a_bad_call() {
  float values[2] = {};
  accy::run(accy::Map{"e0 +"}, {accy::view(values, {2}), accy::view(values, {2})});
}

void reuse_the_stack() {
  char bytes[8000];
  std::memset(bytes, 0, sizeof bytes);
}

// That stack is far from any spare one.
bool catches_on_a_small_stack() {
  alignas(4096) static char stack[512 << 10];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, sizeof stack);
  const auto start = [](void* caught) -> void* {
    try {
      make_a_bad_call();
    } catch (const accy::Error&) {
      *static_cast<bool*>(caught) = true;
    }
    reuse_the_stack();
    return nullptr;
  };
  bool caught = false;
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, start, &caught) == 0) pthread_join(thread, nullptr);
  return caught;
}

}  // namespace

int main(int argc, char** argv) {
  const bool races = argc > 1 && std::string_view(argv[1]) == "thread";
  return (races ? sorts_in_parallel() : catches_on_a_small_stack()) ? 0 : 1;
}
