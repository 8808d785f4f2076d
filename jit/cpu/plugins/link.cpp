// The runner plugin's linker. Each kernel has an ORC session of its own, so kernels share no lock
// and no symbol, and unloading one returns all of its memory.
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Object/ObjectFile.h>

#include <new>

#include "jit/cpu/plugins/bytes.hpp"
#include "jit/cpu/plugins/host_symbols.hpp"

namespace accy::jit_cpu {
namespace {

namespace orc = llvm::orc;

class LinkedObject {
 public:
  explicit LinkedObject(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session_(std::move(process)), layer_(session_) {
    // The cause of a failed link comes this way, and by default is printed.
    session_.setErrorReporter(
        [this](llvm::Error error) { reported_ += llvm::toString(std::move(error)); });
  }
  ~LinkedObject() { llvm::consumeError(session_.endSession()); }

  llvm::Expected<CpuEntry> link(llvm::MemoryBufferRef object, llvm::StringRef entry_name) {
    if (llvm::Error error = check_architecture(object)) return error;
    orc::JITDylib& library = session_.createBareJITDylib("kernel");
    orc::JITDylib& host = session_.createBareJITDylib("host");
    library.addToLinkOrder(host);
    if (llvm::Error error = host.define(orc::absoluteSymbols(host_symbol_map()))) return error;
    if (llvm::Error error = layer_.add(library, llvm::MemoryBuffer::getMemBuffer(object, false))) {
      return error;
    }
    auto entry = session_.lookup({&library}, entry_name);
    if (!entry && reported_.empty()) return entry.takeError();
    if (!entry) {
      llvm::consumeError(entry.takeError());
      return llvm::createStringError(reported_);
    }
    // Nothing more will be linked against it.
    if (llvm::Error error = session_.removeJITDylib(host)) return error;
    session_.getSymbolStringPool()->clearDeadEntries();
    return entry->getAddress().toPtr<CpuEntry>();
  }

 private:
  // ORC would link another processor's code just as well.
  llvm::Error check_architecture(llvm::MemoryBufferRef object) const {
    auto file = llvm::object::ObjectFile::createELFObjectFile(object);
    if (!file) return file.takeError();
    const llvm::Triple::ArchType architecture = (*file)->getArch();
    if (architecture == session_.getTargetTriple().getArch()) return llvm::Error::success();
    return llvm::createStringError("it was compiled for " +
                                   llvm::Triple::getArchTypeName(architecture));
  }

  orc::SymbolMap host_symbol_map() {
    orc::SymbolMap symbols(host_symbols().size());
    for (const auto& [name, address] : host_symbols()) {
      symbols[session_.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                        llvm::JITSymbolFlags::Exported};
    }
    return symbols;
  }

  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  std::string reported_;
};

llvm::Expected<std::unique_ptr<LinkedObject>> link(llvm::StringRef object,
                                                   llvm::StringRef entry_name, CpuEntry& entry) {
  auto process = orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>());
  if (!process) return process.takeError();
  auto linked = std::make_unique<LinkedObject>(std::move(*process));
  if (llvm::Error error = linked->link({object, entry_name}, entry_name).moveInto(entry)) {
    return error;
  }
  return linked;
}

}  // namespace
}  // namespace accy::jit_cpu

void* accy_cpu_link_v1(const char* object, std::size_t object_size, const char* entry_name,
                       accy::CpuEntry* entry, AccyBytes* reason) noexcept {
  try {
    auto linked = accy::jit_cpu::link({object, object_size}, entry_name, *entry);
    if (linked) return linked->release();
    *reason = accy::jit_cpu::exported(llvm::toString(linked.takeError()));
  } catch (const std::bad_alloc&) {
    *reason = {};
  }
  return nullptr;
}

void accy_cpu_unlink_v1(void* handle) noexcept {
  delete static_cast<accy::jit_cpu::LinkedObject*>(handle);
}
