#include "tools/bench/peers/python.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "tools/bench/peers/library.hpp"

namespace accy::bench {
namespace {

// A process that runs worker.py, which describes the messages. It ends when its socket is closed.
class Worker {
 public:
  Worker(const std::filesystem::path& python, const std::string& modules, int threads) {
    std::vector<std::string> variables{
        "ACCY_TUNE=off", "ACCY_CACHE_DIR=" + (build_folder() / "bench-cache").string()};
    for (const char* name : {"ACCY_THREADS=", "OMP_NUM_THREADS=", "OPENBLAS_NUM_THREADS=",
                             "MKL_NUM_THREADS=", "POLARS_MAX_THREADS="}) {
      variables.push_back(name + std::to_string(threads));
    }
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::runtime_error("cannot make a socket for Python");
    }
    socket_ = ends[0];
    const char* worker = ACCY_SOURCE_DIR "/tools/bench/peers/worker.py";
    process_ = spawn({python, "-BP", worker, modules, build_folder() / "python"}, variables,
                     ends[1], {STDIN_FILENO});
    close(ends[1]);
    clock_getcpuclockid(process_, &cpu_clock);
    version = read_line();
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    close(socket_);
    waitpid(process_, nullptr, 0);
  }

  // Null if no Python has the modules.
  static std::shared_ptr<Worker> of(const std::string& modules, int threads) {
    static std::map<std::pair<std::string, int>, std::shared_ptr<Worker>> started;
    const auto [entry, is_new] = started.try_emplace({modules, threads});
    if (!is_new) return entry->second;
    std::vector<std::filesystem::path> pythons = in_prefixes("bin/python");
    pythons.push_back(build_folder() / "venv/bin/python");
    for (const std::filesystem::path& python : pythons) {
      if (!exists(python)) continue;
      const auto worker = std::make_shared<Worker>(python, modules, threads);
      if (!worker->version.empty()) return entry->second = worker;
    }
    return nullptr;
  }

  bool tell(std::initializer_list<std::string_view> parts) const {
    std::string sizes;
    for (const std::string_view part : parts) sizes += std::to_string(part.size()) + ' ';
    const auto write = [&](std::string_view bytes) {
      for (ssize_t sent = 0; sent >= 0 && !bytes.empty();) {
        sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        bytes.remove_prefix(std::max<ssize_t>(sent, 0));
      }
      return bytes.empty();
    };
    return write(sizes + '\n') && std::ranges::all_of(parts, write);
  }

  double ask(std::initializer_list<std::string_view> parts) const {
    const std::string answer = tell(parts) ? read_line() : "";
    if (answer.starts_with("= ")) return std::stod(answer.substr(2));
    throw std::runtime_error("Python: " + (answer.empty() ? "its process has ended" : answer));
  }

  std::string version;  // empty if a module is missing
  clockid_t cpu_clock = CLOCK_PROCESS_CPUTIME_ID;

 private:
  std::string read_line() const {
    std::string line;
    for (char c = 0; read(socket_, &c, 1) == 1 && c != '\n';) line += c;
    return line;
  }

  int socket_ = -1;
  pid_t process_ = 0;
};

// One contender's variables in a worker.
struct Scope {
  explicit Scope(std::shared_ptr<Worker> where) : worker(std::move(where)) {}
  ~Scope() { worker->tell({id, "close"}); }

  void bind(const std::string& name, const Tensor& tensor) const {
    Index elements = 1;  // from the first to the last
    for (int i = 0; i < tensor.rank(); ++i)
      elements += (tensor.shape()[i] - 1) * tensor.strides()[i];
    const std::size_t bytes = tensor.size() == 0 ? 0 : elements * size_of(tensor.dtype());
    worker->ask({id, "bind", name, detail::type_info(tensor.dtype()).numpy_code,
                 to_string(tensor.shape()), to_string(tensor.strides()),
                 std::string_view(static_cast<const char*>(tensor.data()), bytes)});
  }

  std::shared_ptr<Worker> worker;
  std::string id = std::to_string(reinterpret_cast<std::uintptr_t>(this));
};

}  // namespace

Contender in_python(const PythonCode& code, int threads) {
  const std::shared_ptr<Worker> worker = Worker::of(code.modules, threads);
  if (worker == nullptr) return {code.name};
  const auto scope = std::make_shared<const Scope>(worker);
  for (const auto& [name, tensor] : code.arrays) scope->bind(name, tensor);
  worker->ask({scope->id, "execute", code.set_up});

  Contender contender{
      .name = code.name, .version = worker->version, .cpu_clock = worker->cpu_clock};
  contender.time = [=](int runs) {
    return worker->ask({scope->id, code.measures_itself ? "total" : "time", code.run, code.reset,
                        std::to_string(runs)});
  };
  if (!code.ours) return contender;
  contender.agrees = [=] {
    scope->bind("ours", *code.ours);
    return worker->ask({scope->id, "error", code.result.empty() ? code.run : code.result}) <=
           code.tolerance;
  };
  return contender;
}

}  // namespace accy::bench
