// Hand-written kernels, and the shortest way to run them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jit/backend.hpp"
#include "jit/cpu/cpu.hpp"
#include "tests/harness/harness.hpp"

namespace accy::test {

// A kernel called `kernel`, whose `body` sees its arguments as `words`.
inline Source cpu_source(const std::string& body, const std::string& declarations = "") {
  return {"kernel", R"(
    struct Host { void (*parallel_for)(const Host*, long, void (*)(void*, long), void*); };
  )" + declarations + "\nextern \"C\" void kernel(void* const* words, const Host* host) {\n" +
                        body + "\n}\n"};
}

inline std::shared_ptr<const Kernel> build(Backend& backend, const Source& source,
                                           std::string_view target = "") {
  std::string object =
      jit_cpu::compiler().compile(source, target.empty() ? backend.info().target : target);
  return backend.load(source.name, std::move(object), nullptr);
}

inline void submit(Backend& backend, const std::function<void(Queue&)>& steps) {
  backend.submit(Steps(steps), nullptr);
}

template <class... Pointees>
void launch(Backend& backend, const Kernel& kernel, Pointees*... pointers) {
  const std::vector<std::uint64_t> words{reinterpret_cast<std::uint64_t>(pointers)...};
  submit(backend, [&](Queue& queue) { queue.launch(kernel, {}, words); });
}

// Calls `body` from the tasks of a kernel.
inline void run_tasks(Backend& backend, std::int64_t tasks, std::function<void(Index)> body) {
  static const std::shared_ptr<const Kernel> kernel = build(backend, cpu_source(R"(
    host->parallel_for(host, *(long*)words[0], (void (*)(void*, long))words[1], words[2]);)"));
  void (*call)(void*, std::int64_t) = [](void* context, std::int64_t task) {
    (*static_cast<std::function<void(Index)>*>(context))(task);
  };
  launch(backend, *kernel, &tasks, call, &body);
}

}  // namespace accy::test
