// The compiler plugin: Clang from text in memory to an object file in memory.
#include <clang/Basic/Diagnostic.h>
#include <clang/Basic/DiagnosticOptions.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm-c/Target.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassPlugin.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <new>

#include "jit/cpu/plugins/bytes.hpp"
#include "jit/cpu/plugins/short_pipeline.hpp"

// Clang calls this if it was built with Polly. Kernels do not use Polly, so it is left out.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder&) {}};
}

namespace accy::jit_cpu {
namespace {

// What Clang's recursion is written for. The caller's stack may be far smaller.
constexpr std::size_t kStackBytes = std::size_t{8} << 20;

struct Job {
  llvm::ArrayRef<const char*> options;
  llvm::StringRef source;
  bool compiled = false;
  AccyBytes output{};
  bool abandoned = false;
  sem_t ended{};                 // on a thread of its own
  ucontext_t* caller = nullptr;  // on the caller's
};

thread_local Job* current_job = nullptr;

// LLVM ends the process if this returns, and its global lists point into the job's stack. So that
// stack is left as it is for good, with any thread asleep on it, and the application lives.
[[noreturn]] void abandon_job(void* /*unused*/, const char* reason, bool /*crash_report*/) {
  current_job->output = reason != nullptr ? exported(reason) : AccyBytes{};
  current_job->abandoned = true;
  if (current_job->caller != nullptr) setcontext(current_job->caller);
  sem_post(&current_job->ended);
  while (true) pause();
}

// Runs while the plugin is being opened, so compiles share nothing that is half made.
[[gnu::constructor]] void register_targets() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
  llvm::install_fatal_error_handler(abandon_job);
  llvm::install_bad_alloc_error_handler(abandon_job);
}

bool emit_object(const Job& job, llvm::SmallVectorImpl<char>& object, llvm::raw_ostream& log) {
  clang::CompilerInstance clang;
  clang.setVerboseOutputStream(log);
  clang.createDiagnostics(new clang::TextDiagnosticPrinter(log, new clang::DiagnosticOptions));
  if (!clang::CompilerInvocation::CreateFromArgs(clang.getInvocation(), job.options,
                                                 clang.getDiagnostics())) {
    return false;
  }
  // Again, now that the options have said which warnings matter.
  clang.createDiagnostics(new clang::TextDiagnosticPrinter(log, &clang.getDiagnosticOpts()));

  // The source is the only file there is.
  constexpr llvm::StringLiteral kFileName = "/kernel.cpp";
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->addFile(kFileName, 0, llvm::MemoryBuffer::getMemBufferCopy(job.source));
  clang.createFileManager(files);
  clang.getFrontendOpts().Inputs = {{kFileName, clang::Language::CXX}};

  if (job.source.contains(kShortPipelinePragma)) {
    clang.getCodeGenOpts().DisableLLVMPasses = true;
    clang.getCodeGenOpts().DisableLifetimeMarkers = true;
    clang::EmitLLVMOnlyAction action;
    if (!clang.ExecuteAction(action)) return false;
    const std::unique_ptr<llvm::Module> module = action.takeModule();
    return emit_by_short_pipeline(llvm::wrap(module.get()), object, log);
  }
  clang.setOutputStream(std::make_unique<llvm::raw_svector_ostream>(object));
  clang::EmitObjAction action;
  return clang.ExecuteAction(action);
}

void compile(Job& job) {
  llvm::SmallString<0> object;
  std::string log;
  llvm::raw_string_ostream log_stream(log);
  const bool emitted = emit_object(job, object, log_stream);
  job.output = exported(emitted ? object.str() : llvm::StringRef(log));
  job.compiled = emitted && job.output.data != nullptr;
}

void run_current_job() {
  try {
    compile(*current_job);
  } catch (const std::bad_alloc&) {
    abandon_job(nullptr, nullptr, false);
  }
}

void* serve_job(void* job) {
  current_job = static_cast<Job*>(job);
  run_current_job();
  sem_post(&current_job->ended);
  return nullptr;
}

// False if no thread can start.
bool run_on_new_thread(Job& job) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  sem_init(&job.ended, 0, 0);
  const bool started = pthread_create(&thread, &attributes, serve_job, &job) == 0;
  if (started) {
    while (sem_wait(&job.ended) != 0) {  // a signal interrupted it
    }
    job.abandoned ? pthread_detach(thread) : pthread_join(thread, nullptr);
  }
  sem_destroy(&job.ended);
  pthread_attr_destroy(&attributes);
  return started;
}

// Clang remembers where a thread's first compile began, and takes a point 8 MiB from there for the
// end of the stack. Stacks that are aligned to twice that are never so far apart by chance.
// Without memory the output stays empty, which says so.
void run_on_new_stack(Job& job) {
  constexpr std::size_t kAlignment = 2 * kStackBytes;
  constexpr std::size_t kMappedBytes = 2 * kAlignment;
  void* mapped = mmap(nullptr, kMappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return;
  const auto start = llvm::alignTo(reinterpret_cast<std::uintptr_t>(mapped) + 1, kAlignment);
  void* stack = reinterpret_cast<void*>(start);
  ucontext_t caller{};
  ucontext_t callee{};
  if (mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE) == 0 && getcontext(&callee) == 0) {
    callee.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = kStackBytes};
    callee.uc_link = job.caller = &caller;
    current_job = &job;
    makecontext(&callee, run_current_job, 0);
    swapcontext(&caller, &callee);
    current_job = nullptr;
    job.caller = nullptr;
  }
  if (!job.abandoned) munmap(mapped, kMappedBytes);
}

}  // namespace
}  // namespace accy::jit_cpu

bool accy_cpu_compile_v2(const char* const* options, std::size_t option_count, const char* source,
                         std::size_t source_size, bool may_use_thread, AccyBytes* output) noexcept {
  using namespace accy::jit_cpu;
  Job job{.options = {options, option_count}, .source = {source, source_size}};
  if (!may_use_thread || !run_on_new_thread(job)) run_on_new_stack(job);
  *output = job.output;
  return job.compiled;
}
