#include "tests/runtime/scripted.hpp"
#include "runtime/tuning/check.hpp"

#include <bit>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace accy::test {

using Flaw = ScriptedKernel::Flaw;

class ScaleFamily final : public Family {
 public:
  explicit ScaleFamily(const ScriptedTest& script) : script_(script) {}

  const Info& info() const override { return info_; }

  std::vector<Role> roles(OpView op, std::size_t tensors) const override {
    if (tensors != 2) refuse("takes 2 tensors");
    const bool reads_out = classify(decode<Scale>(op).keep) != ScalarClass::zero;
    return {{"x"}, {"out", reads_out ? Role::Access::update : Role::Access::write, 0}};
  }

  void check(OpView /*op*/, std::span<const Layout> tensors) const override {
    if (tensors[0].shape != tensors[1].shape) refuse("shapes differ");
  }

  Problem analyze(Request& request) const override {
    const Index length = request.operands[0].size();
    Problem problem{.key = {.operation = "plain", .extents = {length}}};
    for (const auto& [name, kernel] : script_.kernels) {
      const std::string entry =
          formatted("scale{}", kernel.specialized_on_alignment ? request.operands[0].alignment : 0);
      const auto lower = [entry, kernel_name = name, length, extra = kernel.extra_scratch_bytes] {
        Program program;
        const BufferRef scratch = program.scratch(4 * length + extra);
        program.steps.emplace_back(
            Launch{{entry, kernel_name},
                   {},
                   {BufferRef::of_operand(0), BufferRef::of_operand(1), scratch, length,
                    ScalarRef{"factor", DType::f64}, ScalarRef{"keep", DType::f64}}});
        return program;
      };
      const bool aligned = request.operands[0].alignment >= kernel.needs_alignment;
      const char* unfit = !aligned                   ? "x is not aligned"
                          : length < kernel.shortest ? "x is too short"
                                                     : "";
      const double predicted_ns =
          kernel.predict ? kernel.predict(length, request.device.units) : kernel.predicted_ns;
      problem.candidates.push_back({name, unfit, predicted_ns, kernel.reproducible, kernel.external,
                                    lower, kernel.needs_check});
    }
    return problem;
  }

  std::vector<Layout> outputs(OpView /*op*/, std::span<const Layout> inputs,
                              std::optional<DType> /*dtype*/) const override {
    return {inputs[0]};
  }

  std::vector<Dims> labels(OpView /*op*/, std::span<const Layout> /*tensors*/) const override {
    return {{0}, {0}};
  }

  Sample sample(const DeviceInfo& /*device*/, Random& random) const override {
    const Layout vector = Layout::row_major(DType::f32, {random.between(1, 20)});
    return {Scale{.factor = 3}, {vector, vector}};
  }

  void fill(OpView op, std::span<const Tensor> tensors, Random& random) const override {
    generate(tensors[0], [&] { return random.between(1, 9); });
    if (decode<Scale>(op).keep.as<double>() != 0) generate(tensors[1], [] { return 1; });
  }

  double tolerance(OpView /*op*/, std::span<const Layout> /*tensors*/) const override {
    return script_.tolerance;
  }

  void reference(OpView op, std::span<const Tensor> tensors) const override {
    const auto* x = static_cast<const float*>(tensors[0].data());
    generate(tensors[1], [&] { return decode<Scale>(op).factor.as<float>() * *x++; });
  }

 private:
  const ScriptedTest& script_;
  Info info_ = describe_family<Scale>("");
};

class ScriptedCompiler final : public Compiler {
 public:
  explicit ScriptedCompiler(ScriptedTest& script) : script_(script) {}

  std::string identity() override {
    if (script_.compiler_identity.empty()) fail(ErrorCode::unavailable, "no compiler");
    return script_.compiler_identity;
  }
  std::vector<std::string> options(std::string_view /*target*/) const override { return {}; }
  std::string compile(const Source& source, std::string_view /*target*/) override {
    ++script_.compiles;
    script_.while_compiling();
    if (script_.kernels.at(source.text).flaw == Flaw::does_not_compile) {
      fail(ErrorCode::compile_failed, "scripted syntax error");
    }
    return source.text;
  }
  std::string extract(std::string_view product, std::string_view /*form*/) const override {
    return std::string(product);
  }

 private:
  ScriptedTest& script_;
};

struct NamedKernel final : Kernel {
  explicit NamedKernel(std::string kernel_name) : name(std::move(kernel_name)) {}
  std::string name;
};

class ScriptedBackend final : public Backend, Queue {
 public:
  explicit ScriptedBackend(ScriptedTest& script) : script_(script), info_(script.info) {}

  const DeviceInfo& info() const override { return info_; }

  std::shared_ptr<const Kernel> load(const std::string& /*name*/, std::string product,
                                     void* /*stream*/) override {
    if (script_.kernels.at(product).flaw == Flaw::does_not_load) {
      fail(ErrorCode::compile_failed, "scripted link error");
    }
    return std::make_shared<NamedKernel>(std::move(product));
  }
  void submit(const Work& work, void* /*stream*/) override {
    const std::lock_guard lock(mutex_);
    work.enqueue(*this);
  }
  double time(const Work& work, int /*repeats*/, void* stream) override {
    submit(work, stream);
    const std::vector<double>& times = script_.kernels.at(ScriptedTest::last_launched).times_ns;
    return times[timings_[ScriptedTest::last_launched]++ % times.size()];
  }
  void synchronize(void* /*stream*/) override {}
  bool capturing(void* /*stream*/) override { return script_.capturing; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    if (script_.out_of_memory) fail(ErrorCode::out_of_memory, "scripted");
    return aligned_block(bytes);
  }
  std::optional<std::size_t> free_bytes(void* /*stream*/) override {
    return script_.free_device_bytes;
  }
  void upload(void* device, const void* host, std::size_t bytes, void* /*stream*/) override {
    std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, std::size_t bytes, void* /*stream*/) override {
    std::memcpy(host, device, bytes);
  }

 private:
  static std::shared_ptr<void> aligned_block(std::size_t bytes) {
    return {std::aligned_alloc(kScratchAlignment, round_up(bytes, kScratchAlignment)), std::free};
  }

  using Backend::launch;
  void launch(const Kernel& kernel, const Geometry& /*geometry*/,
              std::span<const std::uint64_t> words) override {
    ScriptedTest::last_launched = static_cast<const NamedKernel&>(kernel).name;
    script_.while_launching();
    const ScriptedKernel& scripted = script_.kernels.at(ScriptedTest::last_launched);
    if (scripted.flaw == Flaw::faults) fail(ErrorCode::device_lost, "scripted fault");
    EXPECT_EQ(words[0] % scripted.needs_alignment, 0);
    EXPECT_EQ(words[2] % kScratchAlignment, 0);
    const auto* x = reinterpret_cast<const float*>(words[0]);
    auto* out = reinterpret_cast<float*>(words[1]);
    auto* products = reinterpret_cast<float*>(words[2]);
    const auto keep = std::bit_cast<double>(words[5]);
    const double factor = scripted.error_factor * std::bit_cast<double>(words[4]);
    for (std::uint64_t i = 0; i + (scripted.flaw == Flaw::skips_last) < words[3]; ++i) {
      products[i] = static_cast<float>(factor * x[i]);
      out[i] = products[i] + (keep != 0 ? static_cast<float>(keep * out[i]) : 0);
    }
  }
  void fill(void* data, std::uint8_t byte, std::size_t bytes) override {
    std::memset(data, byte, bytes);
  }
  void* scratch(std::size_t bytes) override { return (scratch_ = aligned_block(bytes)).get(); }

  ScriptedTest& script_;
  DeviceInfo info_;
  std::mutex mutex_;
  std::shared_ptr<void> scratch_;
  std::map<std::string, std::size_t> timings_;
};

struct ScriptedTest::Parts {
  explicit Parts(ScriptedTest& script) : family(script), compiler(script) {}

  ScaleFamily family;
  ScriptedCompiler compiler;
  const Family* families[1] = {&family};
  int tables = 0;
};

ScriptedTest::ScriptedTest() : parts_(std::make_unique<Parts>(*this)) {
  config.cache_dir = folder.path() / "cache";
  config.tune_budget = 60;  // so that the count of rounds, never the clock, ends a race
  config.log_sink = [this](LogLevel, std::string_view message) { log.append(message) += '\n'; };
  info.name = "scripted";
  info.useful_alignment = 16;
}

ScriptedTest::~ScriptedTest() = default;

std::shared_ptr<detail::Dispatcher> ScriptedTest::start() {
  return std::make_shared<detail::Dispatcher>(
      config, Platform{.families = parts_->families,
                       .open = [this](Device, int,
                                      bool) { return std::make_shared<ScriptedBackend>(*this); },
                       .compiler = [this](Device::Kind) -> Compiler& { return parts_->compiler; },
                       .shipped_tables = {folder.path()}});
}

Choice ScriptedTest::run_ones(detail::Dispatcher& dispatcher, const RunOptions& options,
                              int length) {
  const std::vector<float> x(length, 1);
  std::vector<float> out(length, 0);
  const std::vector tensors = {view(x.data(), {length}), view(out.data(), {length})};
  const OwnedOp op = Scale{.factor = 2};
  dispatcher.run(op.view(), tensors, options);
  EXPECT_THAT(out, testing::Each(2));

  Context& context = dispatcher.context();
  const Target target(context.backend(cpu()));
  Choice choice =
      plan_checked(context, Signature::of_tensors(parts_->family, op.view(), tensors, target.info),
                   target,
                   {.pinned = std::string(options.kernel), .deterministic = options.deterministic},
                   Goal::explain)
          .choice;
  choice.kernel = last_launched;
  return choice;
}

Signature ScriptedTest::signature_of(const Scale& op) const {
  return Signature::of_layouts(parts_->family, OwnedOp(op).view(),
                               std::vector(2, Layout::row_major(DType::f32, {8})), info);
}

std::filesystem::path ScriptedTest::table_naming(const std::string& kernel, Index length) {
  std::filesystem::path path = folder.path() / formatted("table{}.aqt", ++parts_->tables);
  const TuningKey key =
      TuningKey::of(info, parts_->family.info(), {.operation = "plain", .extents = {length}});
  write_table(path, {{key, {kernel, 100, 200, 5}}});
  return path;
}

}  // namespace accy::test
