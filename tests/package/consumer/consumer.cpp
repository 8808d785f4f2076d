// consumer SCENARIO [ARGUMENT]: uses accy as applications do, and exits with 0 if all was right.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <accy/accy.hpp>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kLibraryMissing = 77;

void check(bool right, const char* what) {
  if (right) return;
  std::cerr << "wrong: " << what << '\n';
  std::_Exit(1);
}

template <class T>
accy::Buffer on_device(const std::vector<T>& values, const accy::Dims& shape, accy::Device device) {
  accy::Buffer buffer = accy::empty(accy::dtype_of<T>, shape, device);
  accy::copy(accy::view(values.data(), shape), buffer);
  return buffer;
}

template <class T>
std::vector<T> on_host(const accy::Buffer& buffer) {
  std::vector<T> values(buffer.tensor().size());
  accy::copy(buffer, accy::view(values.data(), buffer.shape()));
  return values;
}

void multiply(accy::Device device) {
  const accy::Buffer a = on_device<float>({1, 2, 3, 4}, {2, 2}, device);
  const accy::Buffer c = accy::empty(accy::DType::f32, {2, 2}, device);
  accy::run(accy::Matmul{}, {a, a, c});
  check(on_host<float>(c) == std::vector<float>{7, 10, 15, 22}, "matmul");
}

void sort(accy::Device device) {
  const accy::Buffer keys = on_device<int>({3, -1, 2}, {3}, device);
  accy::run(accy::Sort{.descending = true}, {keys, keys});
  check(on_host<int>(keys) == std::vector{3, 2, -1}, "sort");
}

// On the CPU, long enough to use threads. Each type has a kernel of its own.
template <class T = int>
void scan(accy::Device device = accy::cpu()) {
  const int count = device == accy::cpu() ? 1 << 20 : 100;
  const accy::Buffer x = on_device(std::vector<T>(count, 1), {count}, device);
  accy::run(accy::Scan{}, {x, x});
  T expected = 0;
  for (const T total : on_host<T>(x)) check(total == ++expected, "scan");
}

void run_each_family(accy::Device device) {
  multiply(device);
  sort(device);
  scan(device);
  std::cout << "compiled: " << accy::stats().compiled << "\n"
            << std::ifstream("/proc/self/maps").rdbuf();
}

void* load_globally(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (handle == nullptr) std::_Exit(kLibraryMissing);
  return handle;
}

template <class Result = void, class... Arguments>
Result call(void* library, const std::string& name, Arguments... arguments) {
  void* function = dlsym(library, name.c_str());
  check(function != nullptr, name.c_str());
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

// Compiles and runs a function with the application's own LLVM.
void use_llvm(void* llvm) {
#ifdef __x86_64__
  const std::string initialize = "LLVMInitializeX86";
#else
  const std::string initialize = "LLVMInitializeAArch64";
#endif
  for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
    call(llvm, initialize + part);
  }
  const std::string ir = "define i32 @twice(i32 %x) { %y = add i32 %x, %x\n ret i32 %y }";
  void* text =
      call<void*>(llvm, "LLVMCreateMemoryBufferWithMemoryRangeCopy", ir.data(), ir.size(), "ir");
  void* context = call<void*>(llvm, "LLVMContextCreate");
  void* module = nullptr;
  void* engine = nullptr;
  char* error = nullptr;
  check(call<int>(llvm, "LLVMParseIRInContext", context, text, &module, &error) == 0, "its parser");
  check(call<int>(llvm, "LLVMCreateJITCompilerForModule", &engine, module, 2, &error) == 0,
        "its compiler");
  const auto twice = call<int (*)(int)>(llvm, "LLVMGetFunctionAddress", engine, "twice");
  check(twice(21) == 42, "its code");
}

template <class Body>
void in_child(Body body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    body();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  check(status == 0, "the child's exit status");
}

void scribble_on_recycled_stacks() {
  for (const std::size_t mebibytes : {2, 4, 8}) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, mebibytes << 20);
    const auto scribble = [](void*) -> void* {
      volatile char frame[1 << 16];
      for (volatile char& byte : frame) byte = 0x55;
      return nullptr;
    };
    pthread_t thread{};
    check(pthread_create(&thread, &attributes, scribble, nullptr) == 0, "a thread in the child");
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
  }
}

void fork_after_threaded_call() {
  scan();
  in_child([] {
    const std::uint64_t compiled = accy::stats().compiled;
    scan();
    check(accy::stats().compiled == compiled, "a warm call in the child");
    scan<std::int64_t>();
    check(accy::stats().compiled > compiled, "a cold call in the child");
  });
  // These children's threads take over the stacks of the parent's sleeping workers.
  for (int child = 0; child < 20; ++child) {
    scan();
    in_child(scribble_on_recycled_stacks);
  }
}

void fork_after_cuda_call() {
  scan(accy::cuda());
  in_child([] {
    try {
      scan(accy::cuda());
    } catch (const accy::Error&) {
      return;
    }
    check(false, "CUDA in the child did not throw");
  });
  scan(accy::cuda());
}

// Made before accy's own statics, so destroyed after them.
struct LastWords {
  bool wanted = false;
  ~LastWords() {
    if (!wanted) return;
    scan();
    scan<std::int64_t>();
    std::cout << "last words\n";
  }
} last_words;

std::atomic<int> compiles_finished = 0;

void wait_for_compiles(int count) {
  for (int i = 0; i < count; ++i) compiles_finished.wait(compiles_finished);
}

// The compiling thread carries on after the exit handlers of all that accy loaded have run.
void return_while_compiling() {
  std::atexit([] { wait_for_compiles(2); });
  std::thread([] {
    const accy::Tensor x = accy::view(nullptr, accy::DType::i32, {1000});
    for (;; compiles_finished.notify_one()) {
      accy::prepare(accy::Scan{.combine = "a + b + " + std::to_string(compiles_finished)}, {x, x});
      ++compiles_finished;
    }
  }).detach();
  wait_for_compiles(1);
}

// With ACCY_TUNE=background. The first kernel is the call's own, and the next the tuner's, which
// is then at its second.
void return_while_tuning(accy::Device device) {
  multiply(device);
  while (accy::stats().compiled < 2) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  if (device == accy::cpu()) in_child([] { multiply(accy::cpu()), accy::wait_for_tuning(); });
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
}

// Each signal's handler, and whether this thread blocks it.
std::vector<std::pair<sighandler_t, int>> signal_settings() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  std::vector<std::pair<sighandler_t, int>> settings;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    settings.emplace_back(action.sa_handler, sigismember(&blocked, signal));
  }
  return settings;
}

// As under a profiler, whose signals interrupt system calls.
void run_among_signals(accy::Device device) {
  static std::atomic<int> ticks = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { ++ticks; };
  sigaction(SIGALRM, &action, nullptr);
  const auto before = signal_settings();
  ualarm(1000, 1000);
  scan(device);
  accy::wait_for_tuning();
  scan(device);
  check(ticks > 0 && accy::stats().tuned > 0, "tuning among signals");
  check(signal_settings() == before, "the application's handlers and mask");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string scenario = argc > 1 ? argv[1] : "";
  const std::string argument = argc > 2 ? argv[2] : "";
  const accy::Device device = argument == "cuda" ? accy::cuda() : accy::cpu();
  if (scenario == "families") {
    run_each_family(device);
  } else if (scenario == "llvm-before" || scenario == "llvm-after") {
    if (scenario == "llvm-after") scan();
    void* llvm = load_globally(argument);
    use_llvm(llvm);
    scan<std::int64_t>();
    use_llvm(llvm);
  } else if (scenario == "fork") {
    argument == "cuda" ? fork_after_cuda_call() : fork_after_threaded_call();
  } else if (scenario == "static-destructor") {
    last_words.wanted = true;
    if (argument == "warm") scan();
  } else if (scenario == "exit-while-compiling") {
    return_while_compiling();
  } else if (scenario == "exit-while-tuning") {
    return_while_tuning(device);
  } else if (scenario == "signals") {
    run_among_signals(device);
  } else if (scenario == "change-folder") {
    check(chdir("/") == 0, "chdir");
    scan();
  } else {
    check(false, "the scenario's name");
  }
} catch (const accy::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
