#include "jit/cpu/plugins/short_pipeline.hpp"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <memory>

namespace accy::jit_cpu {
namespace {

// Each function is tidied once, before it is inlined. What survives is tidied once more.
constexpr const char* kPasses =
    "function(lower-expect,simplifycfg,sroa,early-cse),"
    "cgscc(inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop(loop-rotate,loop-unroll-full),sroa,early-cse),function-attrs),"
    "globaldce,"
    "function(instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),gvn,loop-unroll<O2>,"
    "instcombine<no-verify-fixpoint>,adce,simplifycfg)";

template <class T>
auto owned(T* pointer, void (*dispose)(T*)) {
  return std::unique_ptr<T, void (*)(T*)>(pointer, dispose);
}

bool report(char* message, void (*dispose)(char*), llvm::raw_ostream& log) {
  log << owned(message, dispose).get();
  return false;
}

}  // namespace

bool emit_by_short_pipeline(LLVMModuleRef module, llvm::SmallVectorImpl<char>& object,
                            llvm::raw_ostream& log) {
  const char* const triple = LLVMGetTarget(module);
  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &message) != 0) {
    return report(message, LLVMDisposeMessage, log);
  }
  // The processor and its features are attributes of each function.
  const auto machine =
      owned(LLVMCreateTargetMachine(target, triple, "", "", LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                    LLVMCodeModelDefault),
            LLVMDisposeTargetMachine);
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  if (LLVMErrorRef error = LLVMRunPasses(module, kPasses, machine.get(), options.get())) {
    return report(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage, log);
  }
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, LLVMObjectFile, &message,
                                          &buffer) != 0) {
    return report(message, LLVMDisposeMessage, log);
  }
  const auto bytes = owned(buffer, LLVMDisposeMemoryBuffer);
  object.append(LLVMGetBufferStart(buffer), LLVMGetBufferStart(buffer) + LLVMGetBufferSize(buffer));
  return true;
}

}  // namespace accy::jit_cpu
